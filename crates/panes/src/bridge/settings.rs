//! The settings that give Claude Code our hooks.
//!
//! It reads only the last `--settings` that it is given, so ours must include the user's.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use reveille_agents::records::HOOKS;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Error;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(default)]
    hooks: BTreeMap<String, Vec<Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// The value that Claude Code would take for `flag`.
pub(super) fn last_value(args: &[String], flag: &str) -> Option<String> {
    args.iter().enumerate().rev().find_map(|(index, arg)| match arg.strip_prefix(flag)? {
        "" => args.get(index + 1).cloned(),
        rest => rest.strip_prefix('=').map(str::to_owned),
    })
}

impl Settings {
    /// Those that the user's arguments give, as JSON or as a file under `workdir`.
    pub(super) fn from_args(args: &[String], workdir: &Path) -> Result<Self, Error> {
        let Some(given) = last_value(args, "--settings") else { return Ok(Self::default()) };
        let json = match given.trim_start().starts_with('{') {
            true => Ok(given),
            false => std::fs::read_to_string(workdir.join(given)),
        };
        let parse = |json: String| -> io::Result<Self> {
            Ok(serde_json::from_str(json.trim_start_matches('\u{feff}'))?)
        };
        json.and_then(parse).map_err(Error::Settings)
    }

    /// Runs `command` at the start and the end of each turn, after the user's own hooks.
    pub(super) fn with_hooks(mut self, command: &str) -> Self {
        for name in HOOKS {
            let hook = json!({"hooks": [{"type": "command", "command": command}]});
            self.hooks.entry(name.to_owned()).or_default().push(hook);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_hooks_are_added_to_the_users_settings_however_those_are_given() {
        let dir = tempfile::tempdir().unwrap();
        let theirs = r#"{"model": "theirs", "hooks": {"Stop": ["theirs"]}}"#;
        std::fs::write(dir.path().join("mine.json"), theirs).unwrap();
        let read = |args: [&str; 2]| Settings::from_args(&args.map(str::to_owned), dir.path());

        for args in [["--settings", theirs], ["--settings={}", "--settings=mine.json"]] {
            let merged = json!(read(args).unwrap().with_hooks("ours"));
            assert_eq!([&merged["model"], &merged["hooks"]["Stop"][0]], ["theirs", "theirs"]);
            assert_eq!(merged["hooks"]["Stop"][1]["hooks"][0]["command"], "ours");
        }
        assert!(matches!(read(["--settings", "missing.json"]), Err(Error::Settings(_))));
    }
}
