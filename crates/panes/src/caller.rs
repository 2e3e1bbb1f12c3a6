//! Which pane's agent, if any, is running this process.
//!
//! There are two kinds of evidence: descent from the agent, and Codex's thread. `TMUX_PANE` is none,
//! since a person's shell has it too, and a shared server hands one pane's to the tools of all.

use std::path::{Path, PathBuf};

use reveille_os::Process;

use crate::Location;
use crate::codex::is_shared_server;

/// Why a process cannot be taken for any one worker's agent.
#[derive(Debug, thiserror::Error)]
pub enum Unattributed {
    #[error("it was not run by an agent that Reveille runs")]
    Stranger,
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
    live.retain_mut(|(_, location)| {
        location.agent.is_some_and(|agent| lineage.contains(&agent))
            || location.thread.as_mut().is_some_and(|thread| {
                // A quick tool can get here before the bridge has found the thread.
                thread.catch_up();
                thread.runs(current)
            })
    });
    let name = |dir: &Path| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match &live[..] {
        [] if server.is_some() => Err(Unattributed::UnknownThread),
        [] => Err(Unattributed::Stranger),
        [(dir, location)] => Ok((dir.clone(), location.token.clone().unwrap_or_default())),
        [(one, _), (other, _), ..] => Err(Unattributed::Ambiguous(name(one), name(other))),
    }
}
