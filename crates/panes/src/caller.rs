//! Which pane's agent, if any, is running this process.
//!
//! There are two kinds of evidence: descent from the agent, and Codex's thread. `TMUX_PANE` is none,
//! since a person's shell has it too, and a shared server hands one pane's to the tools of all.

use std::env;
use std::path::{Path, PathBuf};

use reveille_agents::screen::Manifests;
use reveille_os::Process;

use crate::Location;
use crate::codex::{is_in_a_thread, is_shared_server};
use crate::liveness::agent_name;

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
         anything; use the conversation that has the task, or start Codex with --no-daemon"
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
    let whole_lineage: Vec<Process> = current.lineage().collect();
    let server = whole_lineage.iter().position(|each| is_shared_server(*each));
    let lineage = &whole_lineage[..server.unwrap_or(whole_lineage.len())];
    let here = env::var("TMUX").ok().zip(env::var("TMUX_PANE").ok());
    let is_here = |location: &Location| here.is_some() && here == location.address;
    if is_in_a_thread() {
        // A quick tool can get here before the bridge has found the thread.
        live.iter_mut().flat_map(|(_, its)| &mut its.thread).for_each(|its| _ = its.catch_up());
    }
    let those = |test: &dyn Fn(&Location) -> bool| {
        live.iter().filter(|(_, location)| test(location)).collect::<Vec<_>>()
    };
    let runs_this = |location: &Location| {
        location.agent.is_some_and(|agent| lineage.contains(&agent))
            || location.thread.as_ref().is_some_and(|thread| thread.runs(current))
    };
    let name = |dir: &Path| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match those(&runs_this)[..] {
        [only] => Ok(credentials(only)),
        [(one, _), (other, _), ..] => Err(Unattributed::Ambiguous(name(one), name(other))),
        [] if server.is_some() => {
            // A bridge of release 0.1.0 keeps no thread, so its own rule is all that there is to go by.
            let passed_then = |location: &Location| {
                location.agent.is_some_and(|agent| whole_lineage.contains(&agent))
                    || is_here(location)
            };
            let mut sharers = those(&may_share_a_server);
            if sharers.is_empty() {
                return Err(Unattributed::Stranger);
            }
            sharers.retain(|(_, location)| location.bridge.is_none());
            match sharers[..] {
                [only] if passed_then(&only.1) => Ok(credentials(only)),
                _ => Err(Unattributed::UnknownThread),
            }
        }
        [] => {
            // A person's commands descend from tmux, so this one was left behind by something in that pane.
            let is_detached_from = |location: &Location| {
                is_here(location) && location.server.is_some_and(|tmux| !lineage.contains(&tmux))
            };
            let detached = those(&is_detached_from).first().copied().map(credentials);
            Err(detached.map_or(Unattributed::Stranger, Unattributed::Detached))
        }
    }
}

/// Whether its agent is a Codex whose tools may be run by the shared server.
fn may_share_a_server(location: &Location) -> bool {
    location.agent.filter(|agent| agent.is_alive()).map(Process::program).is_some_and(|program| {
        let is_codex = location.thread.is_some()
            || agent_name(&program, &Manifests::default()) == Some("codex");
        is_codex && !program.args.iter().any(|arg| arg == "--no-daemon")
    })
}

fn credentials((dir, location): &(PathBuf, Location)) -> (PathBuf, String) {
    (dir.clone(), location.token.clone().unwrap_or_default())
}
