//! Why a bridge cannot start, or cannot go on.

use std::io;
use std::path::PathBuf;

use reveille_agents::screen::ManifestError;

use crate::{LoadError, TmuxError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a bridge is started by the daemon")]
    NotFromDaemon,
    #[error("the daemon's command for the agent cannot be read: {0}")]
    Launcher(#[source] serde_json::Error),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("{}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("the agent's working directory cannot be found: {0}")]
    Workdir(#[source] io::Error),
    #[error("the `--settings` in the agent's arguments cannot be read: {0}")]
    Settings(#[source] io::Error),
    #[error("the `--append-system-prompt-file` in the agent's arguments cannot be read: {0}")]
    Role(#[source] io::Error),
    #[error("pane {pane} is that of worker {worker}; give each worker a `pane` of its own")]
    Taken { pane: String, worker: String },
    #[error("the agent in pane {pane} has no sandbox; quit it, and Reveille starts one that has")]
    Unconfined { pane: String },
    #[error(transparent)]
    Tmux(#[from] TmuxError),
}
