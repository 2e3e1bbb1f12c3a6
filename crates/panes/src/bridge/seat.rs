//! Where a worker's agent is, kept in the worker's directory for the next bridge and for `attach`.
//!
//! It is also how an agent that was started without our environment finds its token.

use std::path::Path;

use reveille_agents::pane::Setup;
use reveille_core::settings::PaneSpec;
use reveille_os::{Process, end_all};
use serde::{Deserialize, Serialize};

use crate::Tmux;

const FILE: &str = "pane.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Seat {
    pub socket: Option<String>,
    /// A target until the pane has been found, and then its id.
    pub pane: String,
    /// While a bridge is running.
    pub token: Option<String>,
    pub(super) agent: Option<Process>,
    /// The session that Reveille makes for it, unless it adopts a pane.
    made: Option<String>,
    /// The config under which the pane was last found. Only a pane that was once there is replaced.
    pub(super) found_under: Option<PaneSpec>,
    /// Where the agent last worked.
    pub(super) directory: Option<String>,
    /// The agent that was started with our hooks, if there is one.
    pub(super) hooked: Option<Process>,
    /// The agent's `$TMUX` and `$TMUX_PANE`.
    pub(super) address: Option<(String, String)>,
}

impl Seat {
    pub fn load(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(dir.join(FILE)).ok()?).ok()
    }

    pub(super) fn resume(dir: &Path, setup: &Setup, token: String) -> Self {
        let earlier = Self::load(dir)
            .filter(|seat| seat.found_under.as_ref() == Some(&setup.pane))
            .unwrap_or_default();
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
        let pane = setup.pane.target.clone().unwrap_or_else(|| own_session(setup));
        let made = setup.pane.target.is_none().then(|| own_session(setup));
        Self { made, socket, pane, token: Some(token), agent: None, address: None, ..earlier }
    }

    pub(super) fn save(&self, dir: &Path) -> Result<(), String> {
        let json = serde_json::to_vec(self).map_err(|error| error.to_string())?;
        reveille_os::replace_file(&dir.join(FILE), &json)
            .map(drop)
            .map_err(|error| format!("{}: {error}", dir.display()))
    }

    /// Ends the pane that was made for a worker that has stopped, with or without an agent in it.
    pub fn vacate(dir: &Path) {
        let Some(Self { made: Some(session), socket, .. }) = Self::load(dir) else { return };
        let tmux = Tmux { socket, withheld: vec!["TMUX".to_owned()] };
        if let Ok(pane) = tmux.snapshot(&session) {
            let root = Process::with_pid(pane.pid).filter(|_| !pane.dead);
            end_all(super::TERM_GRACE, |_| Vec::from_iter(root));
            tmux.run(&["kill-pane", "-t", &pane.id], "").ok();
        }
    }

    /// Whether this process was started by the agent. Some agents run their tools from a server.
    pub fn is_current_agent(&self) -> bool {
        let here = std::env::var("TMUX").ok().zip(std::env::var("TMUX_PANE").ok());
        self.agent.is_some_and(|agent| {
            agent.is_ancestor_of_current()
                || agent.is_alive() && here.is_some() && here == self.address
        })
    }
}

pub(super) fn own_session(setup: &Setup) -> String {
    format!("reveille-{}", setup.worker).replace('.', "_")
}
