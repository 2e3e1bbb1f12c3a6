//! Finding a Claude Code Stop hook that hands out work. Beside Reveille it is a second dispatcher.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Config, text_file};

/// Text that shows that a hook keeps an agent going, or looks for its next task.
const SIGNS: [&str; 5] = ["\"block\"", "'block'", "\\\"block\\\"", "exit 2", "bd ready"];

/// The settings files with such a hook that the fleet's Claude Code workers would read.
pub fn in_fleet(config: &Config) -> Vec<String> {
    let mut places = BTreeSet::new();
    for (name, spec) in
        config.settings.workers.iter().filter(|(_, spec)| spec.agent.as_str() == "claude")
    {
        let Some(program) = config.programs.get(name) else { continue };
        let repos = spec
            .queues
            .iter()
            .filter_map(|queue| config.settings.queue(queue).repo)
            .map(|repo| PathBuf::from(repo.path));
        let own =
            program.variables().unwrap_or_default().remove("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        places.extend(repos.chain([program.workdir.clone()]).map(|dir| (dir, own.clone())));
    }
    let found: BTreeSet<String> =
        places.into_iter().flat_map(|(dir, own)| for_workdir(&dir, own)).collect();
    found.into_iter().collect()
}

/// The settings files with such a hook that an agent in `workdir` would read.
pub(crate) fn for_workdir(workdir: &Path, user_dir: Option<PathBuf>) -> Vec<String> {
    let usual = || {
        std::env::var_os("CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".claude")))
    };
    let files =
        ["settings.json", "settings.local.json"].map(|name| workdir.join(".claude").join(name));
    let files =
        files.into_iter().chain(user_dir.or_else(usual).map(|dir| dir.join("settings.json")));
    files
        .filter(|file| hands_out_work(file, workdir))
        .map(|file| file.display().to_string())
        .collect()
}

fn hands_out_work(file: &Path, workdir: &Path) -> bool {
    let settings: Value = text_file::read(file)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default();
    let groups = settings["hooks"]["Stop"].as_array().into_iter().flatten();
    let commands = groups
        .flat_map(|group| group["hooks"].as_array().into_iter().flatten())
        .filter_map(|hook| hook["command"].as_str());
    let mut texts = commands.flat_map(|command| {
        command
            .split_whitespace()
            .filter_map(|word| script(word, workdir))
            .chain([command.to_owned()])
    });
    texts.any(|text| SIGNS.iter().any(|sign| text.contains(sign)))
}

/// The text of the script that a word of a command names, if it names one.
fn script(word: &str, workdir: &Path) -> Option<String> {
    let word = word
        .replace(['"', '\'', '{', '}'], "")
        .replace("$CLAUDE_PROJECT_DIR", ".")
        .replace("$HOME", "~");
    let path = word
        .strip_prefix("~/")
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)))
        .unwrap_or(workdir.join(word));
    path.metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() < 1 << 20)
        .and_then(|_| text_file::read(&path).ok())
}
