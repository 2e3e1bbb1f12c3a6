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
use crate::tmux::Snapshot;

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
    /// Where it worked.
    pub(crate) directory: Option<String>,
    /// The agent that was started with our hooks, if there is one.
    pub(crate) hooked: Option<Process>,
    /// The agent's `$TMUX` and `$TMUX_PANE`.
    pub(crate) address: Option<(String, String)>,
    pub(crate) thread: Option<Thread>,

    /// How a person last started an agent here.
    pub(crate) command: Option<CommandLine>,
    /// What a person had left unsent in the last agent's input box.
    pub(crate) draft: Option<String>,
    /// What the shell drew when the last agent exited.
    pub(crate) prompt: Option<ShellLine>,
}

impl Location {
    pub fn load(dir: &Path) -> Option<Self> {
        let mut location: Self =
            serde_json::from_slice(&std::fs::read(dir.join(FILE)).ok()?).ok()?;
        // Release 0.1.0 knew the server only by its id in `$TMUX`.
        if location.server.is_none() {
            let pid = location.address.as_ref().and_then(|(tmux, _)| tmux.rsplit(',').nth(1));
            location.server = pid.and_then(|pid| Process::with_pid(pid.parse().ok()?));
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
            .unwrap_or_else(|| Self { pane: target(setup), ..Self::default() });
        let own_session = setup.pane.target.is_none().then(|| own_session(setup));
        Self { own_session, socket, token: None, bridge: None, ..earlier }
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

    /// Whether `pane` was made after this one had gone. An older one has only moved into its place.
    pub(crate) fn is_succeeded_by(&self, pane: &Snapshot) -> bool {
        self.server != pane.server || pane.number() > self.newest_neighbour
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
