//! Where a worker's agent is, kept in the worker's directory for the next bridge and for `attach`.
//!
//! It is also how an agent that was started without our environment finds its token.

use std::path::Path;

use reveille_agents::pane::Setup;
use reveille_core::settings::PaneSpec;
use reveille_os::Process;
use serde::{Deserialize, Serialize};

use crate::Tmux;
use crate::bridge::{Error, write_json};

const FILE: &str = "pane.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    pub socket: Option<String>,
    /// A target until the pane has been found, and then its id.
    pub pane: String,
    /// While a bridge is running.
    pub token: Option<String>,
    pub(crate) agent: Option<Process>,
    /// The session that Reveille makes for it, unless it adopts a pane.
    #[serde(rename = "made")]
    pub(crate) own_session: Option<String>,
    /// The config under which the pane was last found. Only a pane that was once there is replaced.
    pub(crate) found_under: Option<PaneSpec>,
    /// Where the agent last worked.
    pub(crate) directory: Option<String>,
    /// The agent that was started with our hooks, if there is one.
    pub(crate) hooked: Option<Process>,
    /// The agent's `$TMUX` and `$TMUX_PANE`.
    pub(crate) address: Option<(String, String)>,
}

impl Location {
    pub fn load(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(dir.join(FILE)).ok()?).ok()
    }

    pub(crate) fn resume(dir: &Path, setup: &Setup, token: String) -> Self {
        let earlier = Self::load(dir)
            .filter(|location| location.found_under.as_ref() == Some(&setup.pane))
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
        let own_session = setup.pane.target.is_none().then(|| own_session(setup));
        Self {
            own_session,
            socket,
            pane,
            token: Some(token),
            agent: None,
            address: None,
            ..earlier
        }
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

    /// Whether this process was started by the agent. Some agents run their tools from a server.
    pub fn is_current_agent(&self) -> bool {
        let here = std::env::var("TMUX").ok().zip(std::env::var("TMUX_PANE").ok());
        self.agent.is_some_and(|agent| {
            agent.is_ancestor_of_current()
                || agent.is_alive() && here.is_some() && here == self.address
        })
    }
}

pub(crate) fn own_session(setup: &Setup) -> String {
    format!("reveille-{}", setup.worker).replace('.', "_")
}
