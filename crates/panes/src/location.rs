//! Where a worker's agent is, kept in the worker's directory for the next bridge and for `attach`.
//!
//! A target such as `fleet:0.0` names another pane after a split, and a new server gives out the ids
//! of an old one again. So a target is used once, and from then on a pane is its id and its server.

use std::path::{Path, PathBuf};

use reveille_agents::pane::Setup;
use reveille_core::settings::PaneSpec;
use reveille_os::Process;
use serde::{Deserialize, Serialize};

use crate::Tmux;
use crate::bridge::{Error, write_json};
use crate::codex::Thread;
use crate::command_line::CommandLine;
use crate::shell::ShellLine;
use crate::tmux::{Snapshot, names_session};

const FILE: &str = "pane.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    pub socket: Option<String>,
    /// A target until the pane has been found, and then its id.
    pub pane: String,
    /// The tmux server that gave that id.
    pub(crate) server: Option<Process>,
    /// The number of the newest pane that has been seen there beside this one.
    pub(crate) newest_neighbour: u32,
    /// That of the newest on the server when this one was first seen to have gone.
    pub(crate) newest_at_end: Option<u32>,
    /// The number of the session in which the config's target was last found.
    pub(crate) session: Option<u32>,
    /// The config under which the pane was found. Only a pane that was once there is replaced.
    pub(crate) found_under: Option<PaneSpec>,
    /// The session that Reveille makes for it, unless it adopts a pane.
    #[serde(rename = "made")]
    pub(crate) own_session: Option<String>,
    /// No other worker may have the pane while this lives.
    pub(crate) bridge: Option<Process>,
    /// While a bridge is following an agent.
    pub token: Option<String>,

    /// The latest agent, which may have gone.
    pub(crate) agent: Option<Process>,
    /// A person started it, and it has yet to show an input box. It may only be logging in, so the
    /// directory, thread, command and draft are still those of the agent before it.
    pub(crate) is_unproven: bool,
    /// Where it worked.
    pub(crate) directory: Option<String>,
    /// The agent that was started with our hooks, if there is one.
    pub(crate) hooked: Option<Process>,
    /// The agent's `$TMUX` and `$TMUX_PANE`.
    pub(crate) address: Option<(String, String)>,
    pub(crate) thread: Option<Thread>,

    /// The config's `agent`, to which the command and the thread belong.
    kind: Option<String>,
    /// How a person last started an agent here.
    pub(crate) command: Option<CommandLine>,
    /// What a person had left unsent in the last agent's input box.
    pub(crate) draft: Option<String>,
    /// What the shell drew when the last agent exited.
    pub(crate) prompt: Option<ShellLine>,
}

impl Location {
    /// That of the launch which has the pane now.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub fn load(dir: &Path) -> Option<Self> {
        let mut location: Self =
            serde_json::from_slice(&std::fs::read(dir.join(FILE)).ok()?).ok()?;
        // Release 0.1.0 knew the server and the session only by their ids in `$TMUX`.
        if location.server.is_none() {
            let pid = location.address.as_ref().and_then(|(tmux, _)| tmux.rsplit(',').nth(1));
            location.server = pid.and_then(|pid| Process::with_pid(pid.parse().ok()?));
        }
        if location.session.is_none() {
            let id = location.address.as_ref().and_then(|(tmux, _)| tmux.rsplit(',').next());
            location.session = id.and_then(|id| id.parse().ok());
        }
        Some(location)
    }

    /// Those of a whole fleet, each with its worker's directory.
    pub(crate) fn all(workers: &Path) -> impl Iterator<Item = (PathBuf, Self)> {
        let dirs = std::fs::read_dir(workers).into_iter().flatten().flatten();
        dirs.filter_map(|dir| Some((dir.path(), Self::load(&dir.path())?)))
    }

    pub(crate) fn resume(dir: &Path, setup: &Setup) -> Self {
        // Two fleets on one machine may have workers of one name.
        let digest = dir
            .parent()
            .unwrap_or(dir)
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .fold(0u32, |sum, byte| sum.wrapping_mul(31).wrapping_add((*byte).into()));
        let socket = setup
            .pane
            .socket
            .clone()
            .or_else(|| setup.pane.target.is_none().then(|| format!("reveille-{digest:08x}")));
        let earlier = Self::load(dir)
            .filter(|location| location.found_under.as_ref() == Some(&setup.pane))
            .unwrap_or_else(|| Self { pane: target(setup), ..Self::default() })
            .for_agent(setup.agent.as_str());
        let own_session = setup.pane.target.is_none().then(|| own_session(setup));
        Self { own_session, socket, token: None, bridge: None, ..earlier }
    }

    /// One agent's flags and conversation mean nothing to another.
    fn for_agent(mut self, agent: &str) -> Self {
        if self.kind.replace(agent.to_owned()).is_some_and(|earlier| earlier != agent) {
            (self.command, self.thread) = (None, None);
        }
        self
    }

    pub(crate) fn save(&self, dir: &Path) -> Result<(), Error> {
        write_json(&dir.join(FILE), self)
    }

    /// The server that has the pane.
    pub fn tmux(&self) -> Tmux {
        // `$TMUX` is the socket's path, the server's id and the session's. Unlike a name, that path
        // does not depend on this process's `TMUX_TMPDIR`.
        let path = self.address.as_ref().and_then(|(tmux, _)| tmux.rsplitn(3, ',').nth(2));
        Tmux {
            socket: self.socket.clone(),
            socket_path: path.map(Into::into),
            // tmux refuses to attach from inside another tmux, unless it cannot tell that it is.
            withheld: vec!["TMUX".to_owned()],
        }
    }

    pub(crate) fn is(&self, pane: &Snapshot) -> bool {
        self.server.is_some() && (self.server, &self.pane) == (pane.server, &pane.id)
    }

    /// Whether `pane`, which is now at the config's target, is certain to have been made after this
    /// one had gone. Any other may only have moved into its place.
    pub(crate) fn is_succeeded_by(&self, pane: &Snapshot) -> bool {
        // No two sessions have one name, so a newer one got this name after the old one had lost it.
        let target = self.found_under.as_ref().and_then(|spec| spec.target.as_deref());
        let is_in_new_session = target.is_none_or(names_session)
            && self.session.is_some_and(|session| pane.session_number() > session)
            && pane.number() > self.newest_neighbour;
        self.server != pane.server
            || is_in_new_session
            || self.newest_at_end.is_some_and(|newest| pane.number() > newest)
    }

    /// Whether the server that gave the pane its id is still running.
    pub fn has_server(&self) -> bool {
        self.server.is_some_and(Process::is_alive)
    }
}

pub(crate) fn own_session(setup: &Setup) -> String {
    format!("reveille-{}", setup.worker).replace('.', "_")
}

/// Where the config says that the pane is.
pub(crate) fn target(setup: &Setup) -> String {
    setup.pane.target.clone().unwrap_or_else(|| own_session(setup))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// As release 0.1.0 left it, for pane `%1` of session `$2`. This process stands for the server.
    fn from_first_release() -> Location {
        let dir = tempfile::tempdir().unwrap();
        let tmux = format!("/tmp/socket,{},2", std::process::id());
        write_json(&dir.path().join(FILE), &json!({"pane": "%1", "address": [tmux, "%1"]}))
            .unwrap();
        Location::load(dir.path()).unwrap()
    }

    fn pane(id: &str, session: &str) -> Snapshot {
        let (id, session) = (id.to_owned(), session.to_owned());
        Snapshot { id, session, server: Process::current(), ..Snapshot::default() }
    }

    #[test]
    fn a_successor_is_on_a_new_server_or_in_a_new_session_or_newer_than_the_old_panes_end() {
        let mut old = from_first_release();
        assert!(!old.is_succeeded_by(&pane("%5", "$2")) && !old.is_succeeded_by(&pane("%5", "$0")));
        assert!(old.is_succeeded_by(&pane("%5", "$3")));
        assert!(old.is_succeeded_by(&Snapshot { server: None, ..pane("%0", "$0") }));

        old.newest_at_end = Some(5);
        assert!(!old.is_succeeded_by(&pane("%5", "$2")) && old.is_succeeded_by(&pane("%6", "$2")));
        assert!(old.is_succeeded_by(&pane("%5", "$3")));

        old.newest_neighbour = 5;
        assert!(!old.is_succeeded_by(&pane("%5", "$3")), "its session has only been renamed");
    }

    #[test]
    fn a_command_and_a_thread_are_kept_only_for_the_same_agent() {
        let thread = serde_json::from_value(json!({"home": "/codex", "id": "one"})).unwrap();
        let command = Some(CommandLine::default());
        let codex = Location { thread, command, ..Location::default() }.for_agent("codex");
        let kept = |agent| {
            let next = codex.clone().for_agent(agent);
            (next.command.is_some(), next.thread.is_some())
        };
        assert_eq!(["codex", "claude"].map(kept), [(true, true), (false, false)]);
    }
}
