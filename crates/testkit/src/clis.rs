//! Setting each real agent up to run in a sandbox, against its model, with a made-up key.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::Sandbox;

/// Whose API an agent calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    Google,
    Bedrock,
    Vertex,
}

impl Sandbox {
    /// Whether `scripts/conformance` has the latest releases run in place of the pinned ones.
    pub fn has_latest_agents() -> bool {
        std::env::var_os("REVEILLE_TEST_LATEST_AGENTS").is_some()
    }

    /// Puts the pinned Claude Code on the sandbox's PATH, with no credential.
    pub fn with_claude(self) -> Self {
        self.link("claude");
        self
    }

    /// Sets an agent up with a key. With `trusted`, it asks nothing as it starts in a terminal.
    pub fn with_agent(mut self, agent: &str, trusted: bool) -> Self {
        self.link(agent);
        let (url, work) = (
            self.model.url(),
            self.path("").components().collect::<std::path::PathBuf>().display().to_string(),
        );
        match agent {
            "claude" => {
                self.set("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-made-up");
                let settings = json!({"hasCompletedOnboarding": true, "projects": {&work: {"hasTrustDialogAccepted": trusted}}});
                self.write_home(".claude.json", &settings.to_string());
            }
            "codex" => {
                self.set("MADE_UP_KEY", "made-up");
                let trust = if trusted {
                    format!("[projects.{work:?}]\ntrust_level = \"trusted\"")
                } else {
                    String::new()
                };
                let provider = format!(
                    "base_url = \"{url}/v1\"\nenv_key = \"MADE_UP_KEY\"\nrequest_max_retries = 0\nstream_max_retries = 0"
                );
                let general = "model_provider = \"mock\"\ncheck_for_update_on_startup = false\nsandbox_mode = \"danger-full-access\"";
                let config = format!(
                    "{general}\napproval_policy = \"on-request\"\n[model_providers.mock]\nname = \"mock\"\nwire_api = \"responses\"\n{provider}\n{trust}"
                );
                self.write_home(".codex/config.toml", &config);
                self.write_home(
                    ".codex/rules/default.rules",
                    r#"prefix_rule(pattern = ["touch"], decision = "prompt")"#,
                );
            }
            "gemini" => {
                self.set("GOOGLE_GEMINI_BASE_URL", &url)
                    .set("GEMINI_API_KEY", "made-up")
                    .set("GEMINI_MODEL", "gemini-2.5-pro");
                if trusted {
                    self.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
                }
                self.write_gemini_settings("gemini-api-key", 10);
            }
            "opencode" => {
                self.set("MADE_UP_KEY", "made-up").set("OPENCODE_DISABLE_MODELS_FETCH", "1");
                // Its last tier of compiler takes a sixth of its time in a test, and never repays that.
                self.set("BUN_JSC_useFTLJIT", "0");
                self.set_opencode_model("anthropic", "/v1", "claude-sonnet-4-5");
            }
            _ => panic!("{agent} is not an agent that the tests know"),
        }
        self
    }

    /// Points every agent that can call this vendor at the model as that, with no retries of its own.
    pub fn on(mut self, vendor: Vendor) -> Self {
        let url = self.model.url();
        // The clouds' libraries would otherwise look for a login at a metadata address.
        self.set("AWS_EC2_METADATA_DISABLED", "true").set("METADATA_SERVER_DETECTION", "none");
        match vendor {
            Vendor::Anthropic => {}
            Vendor::OpenAi => self.set_opencode_model("openai", "/v1", "gpt-5"),
            Vendor::Google => {
                self.write_gemini_settings("gemini-api-key", 1);
                self.set_opencode_model("google", "/v1beta", "gemini-2.5-pro");
            }
            Vendor::Bedrock => {
                self.set("AWS_BEARER_TOKEN_BEDROCK", "made-up").set("AWS_REGION", "us-east-1");
                self.set("CLAUDE_CODE_USE_BEDROCK", "1").set("ANTHROPIC_BEDROCK_BASE_URL", &url);
                let model = "anthropic.claude-sonnet-4-5-20250929-v1:0";
                self.set_opencode_model("amazon-bedrock", "", model);
            }
            Vendor::Vertex => {
                self.set("CLAUDE_CODE_USE_VERTEX", "1").set("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1");
                self.set("ANTHROPIC_VERTEX_BASE_URL", format!("{url}/v1"));
                self.set("ANTHROPIC_VERTEX_PROJECT_ID", "made-up").set("CLOUD_ML_REGION", "global");
                self.set("GOOGLE_VERTEX_BASE_URL", &url).set("GOOGLE_API_KEY", "made-up");
                self.set("GOOGLE_VERTEX_PROJECT", "made-up");
                self.write_gemini_settings("vertex-ai", 1);
                self.set_opencode_model("google-vertex", "/v1beta", "gemini-2.5-pro");
            }
        }
        self
    }

    fn write_gemini_settings(&self, login: &str, attempts: u32) {
        let settings = json!({
            "security": {"auth": {"selectedType": login}},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": attempts},
            "privacy": {"usageStatisticsEnabled": false},
        });
        self.write_home(".gemini/settings.json", &settings.to_string());
    }

    fn set_opencode_model(&mut self, provider: &str, path: &str, model: &str) {
        let options = json!({"baseURL": self.model.url() + path, "apiKey": "{env:MADE_UP_KEY}"});
        let config = json!({
            "provider": {provider: {"options": options}},
            "permission": {"bash": {"*": "allow", "*needs-approval*": "ask"}},
            "model": format!("{provider}/{model}"),
            "enabled_providers": [provider],
            "autoupdate": false,
        });
        self.set("OPENCODE_CONFIG_CONTENT", config.to_string());
    }

    /// An agent is never looked for on PATH. Some need Node beside them.
    fn link(&self, agent: &str) {
        let set = if Self::has_latest_agents() { "latest-agents" } else { "agents" };
        let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target");
        let installed = target.join(set).join("node_modules/.bin");
        for name in [agent, "node"] {
            let program = installed
                .join(name)
                .canonicalize()
                .unwrap_or_else(|_| panic!("{name} is not installed; run scripts/test"));
            symlink(program, self.path("../bin").join(name)).ok();
        }
    }

    pub fn write_home(&self, name: &str, contents: &str) {
        let path = self.path("../home").join(name);
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, contents))
            .unwrap();
    }
}
