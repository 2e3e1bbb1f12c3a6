//! Setting each real agent up to run in a sandbox, against its model, with a made-up key.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::Sandbox;

impl Sandbox {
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
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                    "privacy": {"usageStatisticsEnabled": false},
                });
                self.write_home(".gemini/settings.json", &settings.to_string());
            }
            "opencode" => {
                let config = json!({
                    "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1"), "apiKey": "{env:MADE_UP_KEY}"}}},
                    "permission": {"bash": {"*": "allow", "*needs-approval*": "ask"}},
                    "model": "anthropic/claude-sonnet-4-5",
                "enabled_providers": ["anthropic"],
                "autoupdate": false,
                });
                self.set("MADE_UP_KEY", "made-up")
                    .set("OPENCODE_CONFIG_CONTENT", config.to_string())
                    .set("OPENCODE_DISABLE_MODELS_FETCH", "1");
            }
            _ => panic!("{agent} is not an agent that the tests know"),
        }
        self
    }

    /// An agent is never looked for on PATH. Some need Node beside them.
    fn link(&self, agent: &str) {
        let installed =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/agents/node_modules/.bin");
        for name in [agent, "node"] {
            let program = installed
                .join(name)
                .canonicalize()
                .unwrap_or_else(|_| panic!("{name} is not installed; run scripts/test"));
            symlink(program, self.path("../bin").join(name)).ok();
        }
    }

    fn write_home(&self, name: &str, contents: &str) {
        let path = self.path("../home").join(name);
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, contents))
            .unwrap();
    }
}
