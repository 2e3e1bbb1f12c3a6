//! What a fleet can start with, and cannot do its work with. `check` refuses these, and `up` warns.

use std::path::{Path, PathBuf};

use reveille_core::settings::Permissions;
use reveille_core::{Settings, WorkerName};

use crate::{Config, Program, git, program, text_file};

/// Each of these in Codex's arguments or its config means that someone has chosen what it may do.
const CODEX_CHOICES: [&str; 7] = [
    "sandbox",
    "full-auto",
    "yolo",
    "profile",
    "default_permissions",
    "trust_level",
    "dangerously",
];

pub fn find(config: &Config) -> Vec<String> {
    let read_only = config
        .programs
        .iter()
        .find(|(name, program)| can_only_read(name, program, &config.settings));
    let read_only = read_only.map(|(name, _)| {
        format!(
            "{name} could only read, as Codex does by default; add args = [\"-c\", \"sandbox_mode=danger-full-access\"], \
             or say sandbox_mode=read-only there if that is meant"
        )
    });
    missing_notify_command(config)
        .into_iter()
        .chain(read_only)
        .chain(git::problem(config))
        .collect()
}

fn missing_notify_command(config: &Config) -> Option<String> {
    let command = config.notify.command.as_ref()?.first()?;
    (!program::is_installed(command, config.dir())).then(|| {
        format!("the notify command {command:?} is not a program that can be run, so nobody would be told anything; correct `command` in [notify]")
    })
}

fn can_only_read(name: &WorkerName, program: &Program, settings: &Settings) -> bool {
    let spec = &settings.workers[name];
    let is_choice = |text: &str| CODEX_CHOICES.iter().any(|word| text.contains(word));
    spec.agent.as_str() == "codex"
        && !program.adopted
        && spec.permissions != Permissions::Allow
        && !spec.queues.iter().all(|queue| settings.is_for_reviews(queue))
        && !program.args.iter().any(|arg| is_choice(arg) || arg == "-s" || arg == "-p")
        && !codex_config(program).is_some_and(|text| is_choice(&text))
}

fn codex_config(program: &Program) -> Option<String> {
    let variable = |name| program.variable(name).map(PathBuf::from);
    let dir = variable("CODEX_HOME").or_else(|| Some(variable("HOME")?.join(".codex")))?;
    text_file::read(&Path::join(&dir, "config.toml")).ok()
}
