//! Why a tracker could not be read or changed.

use std::io;

use reveille_core::Timestamp;
use reveille_core::source::Outage;
use reveille_os::RunError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    EnvFile(#[from] reveille_config::Error),

    #[error("its command is empty")]
    EmptyCommand,
    #[error("{program} cannot be run: {source}")]
    Spawn { program: String, source: io::Error },
    #[error(transparent)]
    Command(#[from] RunError),
    #[error("bd {verb} printed no list of issues: {source}")]
    BeadsOutput { verb: String, source: serde_json::Error },

    #[error("there is no GITHUB_TOKEN; put one in the source's env_file")]
    NoToken,
    #[error("GitHub {0}")]
    GitHub(#[from] reveille_rest::Error),
    #[error("GitHub has no {repo}, or the token may not use its issues")]
    NoAccess { repo: String },
    #[error("a list on GitHub has more than {0} pages; approve fewer issues at a time")]
    TooLong(usize),
}

impl Error {
    /// When the tracker says that it will answer again.
    pub fn retry_at(&self) -> Option<Timestamp> {
        if let Self::GitHub(error) = self { error.retry_at() } else { None }
    }

    /// Whether it is the tracker's answer about one item, and no sign that the tracker is down.
    pub(crate) fn is_refusal(&self) -> bool {
        match self {
            // `bd` exits with 1 for both. Each of its rules about an item begins in one of these ways.
            Self::Command(RunError::Failed { output, .. }) => {
                ["cannot close", "cannot modify"].iter().any(|words| output.contains(words))
            }
            Self::GitHub(error) => matches!(error.refusal(), Some(403 | 422)),
            Self::Command(RunError::TimedOut { .. })
            | Self::EnvFile(_)
            | Self::EmptyCommand
            | Self::Spawn { .. }
            | Self::BeadsOutput { .. }
            | Self::NoToken
            | Self::NoAccess { .. }
            | Self::TooLong(_) => false,
        }
    }
}

/// The form in which the engine stores it.
impl From<Error> for Outage {
    fn from(error: Error) -> Self {
        Self { why: error.to_string(), until: error.retry_at() }
    }
}
