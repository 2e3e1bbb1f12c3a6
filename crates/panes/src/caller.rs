//! Which pane's agent, if any, is running this process.
//!
//! There are two kinds of evidence: descent from the agent, and Codex's thread. `TMUX_PANE` is none,
//! since a person's shell has it too, and a shared server hands one pane's to the tools of all.

use std::env;
use std::path::{Path, PathBuf};

use reveille_os::Process;

use crate::Location;
use crate::codex::{is_in_a_thread, is_shared_server};

/// Why a process cannot be taken for any one worker's agent.
#[derive(Debug, thiserror::Error)]
pub enum Unattributed {
    #[error("it was not run by an agent that Reveille runs")]
    Stranger,
    /// It is most likely this agent's, which is enough to deny it a person's rights.
    #[error("it no longer descends from its agent; run it in the foreground")]
    Detached((PathBuf, String)),
    #[error(
        "it was run by Codex's shared server, for a conversation in which no worker has been given \
         anything; report from the conversation that has the task, or start Codex with --no-daemon"
    )]
    UnknownThread,
    #[error(
        "workers {0} and {1} are in one conversation, so it could be from either; \
         start a new conversation in one of their panes"
    )]
    Ambiguous(String, String),
}

/// The directory under `workers` of the agent that is running this process, and its launch's token.
pub fn calling_agent(workers: &Path) -> Result<(PathBuf, String), Unattributed> {
    let mut live: Vec<(PathBuf, Location)> = Location::all(workers).collect();
    live.retain(|(_, location)| location.token.is_some());
    let Some(current) = Process::current().filter(|_| !live.is_empty()) else {
        return Err(Unattributed::Stranger);
    };
    let mut lineage: Vec<Process> = current.lineage().collect();
    let server = lineage.iter().position(|each| is_shared_server(*each));
    lineage.truncate(server.unwrap_or(usize::MAX));
    // A person's commands descend from tmux, so this one was left behind by something in that pane.
    let here = env::var("TMUX").ok().zip(env::var("TMUX_PANE").ok());
    let is_detached_from = |location: &Location| {
        here.is_some()
            && here == location.address
            && location.server.is_some_and(|tmux| !lineage.contains(&tmux))
    };
    let detached = live.iter().find(|(_, location)| is_detached_from(location)).map(credentials);
    live.retain_mut(|(_, location)| {
        location.agent.is_some_and(|agent| lineage.contains(&agent))
            || location.thread.as_mut().filter(|_| is_in_a_thread()).is_some_and(|thread| {
                // A quick tool can get here before the bridge has found the thread.
                thread.catch_up();
                thread.runs(current)
            })
    });
    let name = |dir: &Path| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match &live[..] {
        [] if server.is_some() => Err(Unattributed::UnknownThread),
        [] if is_in_a_thread() => Err(Unattributed::Stranger),
        [] => Err(detached.map_or(Unattributed::Stranger, Unattributed::Detached)),
        [only] => Ok(credentials(only)),
        [(one, _), (other, _), ..] => Err(Unattributed::Ambiguous(name(one), name(other))),
    }
}

fn credentials((dir, location): &(PathBuf, Location)) -> (PathBuf, String) {
    (dir.clone(), location.token.clone().unwrap_or_default())
}
