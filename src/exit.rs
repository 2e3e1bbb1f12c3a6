//! How a command ends when it does not succeed.

use reveille_api::ErrorKind;

pub(crate) type Result<T = ()> = std::result::Result<T, Exit>;

#[derive(Debug, Default)]
pub(crate) struct Exit {
    pub(crate) code: u8,
    pub(crate) message: Option<String>,
}

impl Exit {
    /// A failure that what has been printed already explains.
    pub(crate) const FAILED: Self = Self { code: 1, message: None };

    pub(crate) fn failure(message: impl ToString) -> Self {
        Self { code: 1, message: Some(message.to_string()) }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { code: 2, ..Self::failure(message) }
    }

    pub(crate) fn timeout(message: impl ToString) -> Self {
        Self { code: 3, ..Self::failure(message) }
    }
}

impl From<reveille_api::Error> for Exit {
    fn from(error: reveille_api::Error) -> Self {
        match error.kind {
            ErrorKind::Invalid => Self::usage(error),
            ErrorKind::Refused | ErrorKind::Unavailable => Self::failure(error),
        }
    }
}

impl From<reveille_config::Error> for Exit {
    fn from(error: reveille_config::Error) -> Self {
        Self::usage(error)
    }
}

impl From<std::io::Error> for Exit {
    fn from(error: std::io::Error) -> Self {
        Self::failure(error)
    }
}
