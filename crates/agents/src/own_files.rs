//! What each agent keeps under the user's home, for a sandbox to give it no more than that.

use std::collections::BTreeSet;

/// Unless it says otherwise, each name is of something beside the agent's
/// [login file](crate::Profile::login_file).
#[derive(Debug)]
pub struct OwnFiles {
    /// What says how it behaves. It can be read. A name that ends in a slash is of a directory.
    pub settings: &'static [&'static str],
    /// The directories that have its conversations, which other workers and a person may resume.
    pub conversations: &'static [&'static str],
    /// Directories among those from which it runs programs.
    pub programs: &'static [&'static str],
    /// Directories by which a program outside could be reached, and told to run things.
    pub hidden: &'static [&'static str],
    /// A file that has both settings and what it notes down, and the table of it that has the
    /// directories that are trusted. It is in the home directory until its own directory is moved.
    pub notes: Option<[&'static str; 2]>,
    /// A directory of settings among the user's configs, which must exist.
    pub config_dir: Option<&'static str>,
    /// A file, with its text, that it writes in that directory and in the hidden one of the same
    /// name where it is started. It exits if the file is missing and cannot be written.
    pub required_file: Option<[&'static str; 2]>,
    /// Whether the directory that its variable moves is used by other programs too.
    pub shares_its_directory: bool,
    /// The inherited variables that are meant for it. A `*` stands for any ending.
    pub variables: &'static [&'static str],
}

/// What any of them runs or obeys, in the directory where it is started.
pub const PROJECT_SETTINGS: [&str; 8] = [
    ".claude",
    ".mcp.json",
    ".codex",
    ".agents",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
];

pub(crate) const NONE: OwnFiles = OwnFiles {
    settings: &[],
    conversations: &[],
    programs: &[],
    hidden: &[],
    notes: None,
    config_dir: None,
    required_file: None,
    shares_its_directory: false,
    variables: &[],
};

#[rustfmt::skip]
pub(crate) const CLAUDE: OwnFiles = OwnFiles {
    settings: &[
        "settings.json", "CLAUDE.md", "keybindings.json", "agents/", "commands/", "hooks/",
        "output-styles/", "plugins/", "rules/", "skills/",
    ],
    conversations: &["projects"],
    hidden: &["ide"],
    notes: Some([".claude.json", "projects"]),
    variables: &[
        "ANTHROPIC_*", "CLAUDE_*", "AWS_BEARER_TOKEN_BEDROCK", "CLOUD_ML_REGION", "VERTEX_REGION_*",
        "API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_*", "MAX_THINKING_TOKENS",
    ],
    ..NONE
};

#[rustfmt::skip]
pub(crate) const CODEX: OwnFiles = OwnFiles {
    settings: &[
        "config.toml", "hooks.json", ".env", "AGENTS.md", "AGENTS.override.md", "agents/",
        "plugins/", "prompts/", "rules/", "skills/",
    ],
    conversations: &["sessions"],
    hidden: &["app-server-control", "app-server-daemon"],
    variables: &["OPENAI_*", "CODEX_*", "AZURE_OPENAI_*"],
    ..NONE
};

#[rustfmt::skip]
pub(crate) const GEMINI: OwnFiles = OwnFiles {
    settings: &[
        "settings.json", ".env", "GEMINI.md", "trustedFolders.json", "gemini-credentials.json",
        "agents/", "commands/", "extensions/", "policies/", "skills/",
    ],
    conversations: &["tmp"],
    programs: &["tmp/bin"],
    variables: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_CLOUD_*", "GOOGLE_GE*", "GOOGLE_VERTEX_*"],
    ..NONE
};

/// Its conversations are in one database with much else, so a sandbox has its own.
#[rustfmt::skip]
pub(crate) const OPENCODE: OwnFiles = OwnFiles {
    config_dir: Some("opencode"),
    required_file: Some([".gitignore", ".gitignore\nbun.lock\nnode_modules\npackage*.json\n"]),
    shares_its_directory: true,
    variables: &[
        "OPENCODE_*", "ANTHROPIC_*", "OPENAI_*", "OPENROUTER_*", "GEMINI_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_VERTEX_*", "AWS_BEARER_TOKEN_BEDROCK",
    ],
    ..NONE
};

/// The variables that a text of an agent's settings takes a value from, such as a provider's key.
pub fn variables_named_in(settings: &str) -> BTreeSet<&str> {
    const NAMING_KEYS: [&str; 3] = ["env_key", "env_vars", "bearer_token_env_var"];
    let is_outside_a_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let lines = settings.lines().filter(|line| !line.trim_start().starts_with(['#', '/']));
    let mut names = BTreeSet::new();
    for line in lines {
        let substituted =
            ["$", "${", "{env:"].into_iter().flat_map(|mark| line.split(mark).skip(1));
        names.extend(substituted.filter_map(|rest| rest.split(is_outside_a_name).next()));
        let values = NAMING_KEYS.iter().filter_map(|key| Some(line.split_once(key)?.1));
        names.extend(values.flat_map(|value| value.split(is_outside_a_name)));
    }
    names.remove("");
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_named_only_where_its_value_is_taken() {
        let settings = r#"
            env_key = "ONE"
            # env_key = "NOT_ANY_MORE"
            exclude = ["NOT_THIS"]
            {"apiKey": "{env:TWO}", "headers": ["Bearer ${THREE:-none}", "$FOUR"]}"#;
        assert_eq!(variables_named_in(settings), ["ONE", "TWO", "THREE", "FOUR"].into());
    }
}
