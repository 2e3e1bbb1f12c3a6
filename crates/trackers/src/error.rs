//! Why a tracker could not be read or changed.

use std::io;

use reveille_core::Timestamp;
use reveille_core::source::Outage;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    EnvFile(#[from] reveille_config::Error),

    #[error("its command is empty")]
    EmptyCommand,
    #[error("{program} cannot be run: {source}")]
    Spawn { program: String, source: io::Error },
    #[error(transparent)]
    Command(#[from] reveille_os::RunError),
    #[error("bd {verb} printed no list of issues: {source}")]
    BeadsOutput { verb: String, source: serde_json::Error },

    #[error("there is no GITHUB_TOKEN; put one in the source's env_file")]
    NoToken,
    #[error("GitHub {0}")]
    GitHub(#[from] reveille_rest::Error),
    #[error("GitHub has no {repo}, or the token may not use its issues")]
    NoAccess { repo: String },
}

impl Error {
    /// When the tracker says that it will answer again.
    pub fn retry_at(&self) -> Option<Timestamp> {
        if let Self::GitHub(error) = self { error.retry_at() } else { None }
    }
}

/// The form in which the engine stores it.
impl From<Error> for Outage {
    fn from(error: Error) -> Self {
        Self { why: error.to_string(), until: error.retry_at() }
    }
}
