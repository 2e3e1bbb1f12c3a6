//! A mistake in a file: what it is, where it is, and what to do.

use std::fmt;
use std::path::Path;

use reveille_core::text::clip;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    /// `file`, or `file:line:column`.
    place: String,
    help: Option<String>,
}

impl Error {
    pub(crate) fn in_file(path: &Path, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: path.display().to_string(), help: None }
    }

    pub(crate) fn at(path: &Path, text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Self {
            place: format!("{}:{line}:{column}", path.display()),
            ..Self::in_file(path, message)
        }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// The line itself is not shown. It may hold a secret, and this text goes into the log.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  ┌─ {}", clip(&self.message, 1024), self.place)?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}
