//! The program that a person is put in when they take a task over.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use reveille_agents::{Profile, Reopening};
use reveille_api::Home;
use reveille_api::view::TakenWork;
use reveille_core::ConversationId;

use crate::exit::{Exit, Result};

pub(super) struct Interactive {
    pub(super) command: Command,
    /// Why the agent starts without the task's conversation, if it does.
    pub(super) caveat: Option<String>,
}

/// The agent's own interactive program, with its worker's arguments and login. `None` if it has none.
pub(super) fn of(work: &TakenWork, home: &Home) -> Result<Option<Interactive>> {
    let config = reveille_daemon::applied::load(home).unwrap_or_default();
    let found = work.worker.as_ref().and_then(|name| {
        let profile =
            reveille_agents::profile(config.settings.workers.get(name)?.agent.as_str()).ok()?;
        Some((config.programs.get(name)?, profile, profile.reopening?))
    });
    let Some((program, profile, reopening)) = found else { return Ok(None) };
    let variables = program.variables()?;
    let mut command = Command::new(program.find(&variables).map_err(Exit::failure)?);
    command.args(&program.args).args(work.model.iter().map(|model| format!("--model={model}")));
    let variable = |name: &str| program.variable(name).map(PathBuf::from);
    let resumed = match (&work.conversation, reopening) {
        (None, _) => Err("the task has no conversation of its own"),
        (Some(id), Reopening::ById(args)) => Ok(command.args(args).arg(id.as_str())),
        (Some(id), Reopening::ByFile(flag)) => match session_file(profile, id, variable) {
            Some(file) => Ok(command.arg(flag).arg(file)),
            None => Err("the file of its conversation has gone"),
        },
        (Some(_), Reopening::Never) => Err("its conversations cannot move to another directory"),
    };
    let caveat = resumed.err().map(|why| format!("{} starts afresh, because {why}", profile.name));
    command.envs(&variables);
    Ok(Some(Interactive { command, caveat }))
}

/// Gemini CLI has a folder for each directory that it has run in, and ends a file's name with the
/// start of its conversation's id.
fn session_file(
    profile: &Profile,
    id: &ConversationId,
    variable: impl Fn(&str) -> Option<PathBuf>,
) -> Option<PathBuf> {
    let home =
        profile.login_file.and_then(|[name, ..]| variable(name)).or_else(|| variable("HOME"))?;
    let entries =
        |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let ending = format!("-{id:.8}");
    let files = entries(&home.join(".gemini/tmp")).flat_map(|dir| entries(&dir.join("chats")));
    // A conversation that has been loaded again has a second file, which may have none of it.
    let own = files.filter(|path| {
        path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(&ending))
    });
    own.max_by_key(|path| path.metadata().map_or(0, |file| file.len()))
}

pub(super) fn shell() -> Command {
    Command::new(env::var_os("SHELL").unwrap_or("sh".into()))
}
