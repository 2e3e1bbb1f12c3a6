//! Why a forge could not be asked, or would not do what it was asked, and what a person can do about it.

use reveille_config::{Forge, ForgeKind};
use reveille_core::forge::Trouble;
use reveille_core::text::quote;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    EnvFile(#[from] reveille_config::Error),
    #[error("there is no token for the forge")]
    NoToken,
    #[error("the forge {0}")]
    Rest(#[from] reveille_rest::Error),
    /// A forge may take a moment to know of a branch, or of the pull request that it has just made.
    #[error("the forge does not open the pull request, and {0}")]
    NotOpened(#[source] reveille_rest::Error),
    #[error("the token may not write to the repository")]
    ReadOnly,
    #[error("the forge gave {0:?} as the name of a commit or a branch")]
    BadName(String),
    #[error(
        "a list on the forge has more than {0} pages; close the pull request, and retry the task"
    )]
    TooLong(usize),
    #[error(
        "Gitea will not tell whether {0}, who has commented, may write or only read; make the token's user an administrator of the repository"
    )]
    AccessUnknown(String),
}

impl Error {
    /// Whether no other request would fare better.
    pub(crate) fn stops_all(&self) -> bool {
        match self {
            Self::EnvFile(_) | Self::NoToken | Self::Rest(reveille_rest::Error::Unreachable(_)) => {
                true
            }
            Self::Rest(error) => {
                error.retry_at().is_some() || matches!(error.refusal(), Some(401 | 502..=504))
            }
            Self::NotOpened(_)
            | Self::ReadOnly
            | Self::BadName(_)
            | Self::TooLong(_)
            | Self::AccessUnknown(_) => false,
        }
    }

    pub fn trouble(&self, forge: &Forge) -> Trouble {
        let Forge { kind, api, repo, .. } = forge;
        let (ending, scopes) = match kind {
            ForgeKind::GitHub => (
                "",
                "may write its pull requests and contents, and read its checks, as a classic one with the scope repo may",
            ),
            ForgeKind::Gitea => {
                (", which must end in /api/v1", "has the scopes write:repository and write:issue")
            }
        };
        let rights = format!(
            "see that {repo} takes pull requests at {api}{ending}, and that the token {scopes}"
        );
        let (fix, needs_person) = match self {
            Self::NoToken => (Some(format!("put one in {}", forge.token_place())), true),
            Self::Rest(error) if error.retry_at().is_some() => {
                (Some("that is waited out".to_owned()), false)
            }
            Self::Rest(error) => match error.refusal() {
                Some(401) => (
                    Some(format!(
                        "its token may have expired, so put a new one in {}",
                        forge.token_place()
                    )),
                    true,
                ),
                Some(301..=308) => (
                    Some(format!(
                        "{repo} has moved, so correct the remote's address, or the forge's `repo` or `api`"
                    )),
                    true,
                ),
                Some(403 | 404 | 410) => (Some(rights), true),
                Some(_) | None => {
                    (Some(format!("if that lasts, see to the forge at {api}")), false)
                }
            },
            Self::NotOpened(_) => (Some(format!("see that the queue pushes to {repo}")), false),
            Self::ReadOnly => (Some(rights), true),
            Self::EnvFile(_) | Self::BadName(_) | Self::TooLong(_) | Self::AccessUnknown(_) => {
                (None, true)
            }
        };
        let why = quote(&self.to_string()) + &fix.map_or(String::new(), |fix| format!("; {fix}"));
        let until = if let Self::Rest(error) = self { error.retry_at() } else { None };
        Trouble { why: reveille_secrets::redact(&why).into_owned(), until, needs_person }
    }
}
