//! Why a tracker could not be read or changed.

use std::io;

use reveille_core::Timestamp;
use reveille_core::source::Outage;
use reveille_core::text::quote;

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
    #[error("no request can be made of GitHub: {0}; check the source's `api` and its token")]
    Request(#[from] ureq::http::Error),
    #[error("GitHub cannot be reached: {0}")]
    Unreachable(#[from] ureq::Error),
    #[error("{}", quote(&format!("GitHub answered {status}: {message}")))]
    Status { status: u16, message: String, retry_at: Option<Timestamp> },
    #[error("GitHub has no {repo}, or the token may not use its issues")]
    NoAccess { repo: String },
    #[error("GitHub's answer is not understood: {0}")]
    GitHubOutput(#[source] serde_json::Error),
}

impl Error {
    /// When the tracker says that it will answer again.
    pub fn retry_at(&self) -> Option<Timestamp> {
        if let Self::Status { retry_at, .. } = self { *retry_at } else { None }
    }
}

/// The form in which the engine stores it.
impl From<Error> for Outage {
    fn from(error: Error) -> Self {
        Self { why: error.to_string(), until: error.retry_at() }
    }
}
