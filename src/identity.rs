//! Whether this process was started by one of a fleet's agents.

use std::env;
use std::path::PathBuf;

use reveille_api::Home;
use reveille_holder::protocol::{DIR_VARIABLE, TOKEN_VARIABLE};
use reveille_panes::{Unattributed, calling_agent};

/// The token of an agent that cannot be told from another.
pub(crate) const NO_LAUNCH: &str = "unattributed";

/// An agent in an adopted pane has none of our variables. It runs the link in the state directory.
pub(crate) fn home() -> Result<Home, reveille_api::Error> {
    let called = env::args_os()
        .next()
        .map(PathBuf::from)
        .filter(|path| path.is_absolute() && path.ends_with("bin/reveille"));
    let beside = called
        .and_then(|path| Some(Home::at(path.parent()?.parent()?)))
        .filter(|home| home.daemon_lock().exists() || home.door().exists());
    beside.map_or_else(Home::from_env, Ok)
}

/// The directory of the agent's holder, and the token of its launch.
///
/// A process that may be any of several agents' has the directory of them all, and a token that no
/// launch has. So it gets the rights of neither a person nor a worker.
pub(crate) fn agent() -> Option<(PathBuf, String)> {
    match attribute() {
        Ok(agent) | Err(Unattributed::Detached(agent)) => Some(agent),
        Err(Unattributed::UnknownThread | Unattributed::Ambiguous(..)) => {
            Some((home().ok()?.workers(), NO_LAUNCH.to_owned()))
        }
        Err(Unattributed::Stranger) => None,
    }
}

/// As [`agent`], but only on evidence that is good enough for a report.
pub(crate) fn attribute() -> Result<(PathBuf, String), Unattributed> {
    // An MCP server may be given only the worker's name.
    let named = || Some(home().ok()?.worker(&env::var("REVEILLE_WORKER").ok()?.as_str().into()));
    let given = env::var_os(DIR_VARIABLE)
        .map(PathBuf::from)
        .or_else(named)
        .zip(env::var(TOKEN_VARIABLE).ok());
    let in_pane = || calling_agent(&home().map_err(|_| Unattributed::Stranger)?.workers());
    given.map_or_else(in_pane, Ok)
}
