//! A mistake in a file: what it is, where it is, and what to do.

use std::fmt;
use std::path::{Path, PathBuf};

use reveille_core::text::clip;

use crate::text_file::ReadError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A message may quote a key, which can be of any length.
const MESSAGE_BYTES: usize = 1024;

/// It never shows the line itself, which may hold a secret: this text goes into the log.
#[derive(Debug, thiserror::Error)]
#[error(
    "{}\n  ┌─ {location}{}",
    clip(message, MESSAGE_BYTES),
    help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default()
)]
pub struct Error {
    message: String,
    location: Location,
    help: Option<String>,
    source: Option<Cause>,
}

#[derive(Debug)]
struct Location {
    file: PathBuf,
    line_and_column: Option<(usize, usize)>,
}

impl Error {
    pub(crate) fn in_file(path: &Path, message: impl Into<String>) -> Self {
        let location = Location { file: path.to_owned(), line_and_column: None };
        Self { message: message.into(), location, help: None, source: None }
    }

    /// `offset` counts bytes of `text`, which is what the file holds.
    pub(crate) fn at(path: &Path, text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let location = Location { file: path.to_owned(), line_and_column: Some((line, column)) };
        Self { location, ..Self::in_file(path, message) }
    }

    /// `help` says how to name the right file. It is left out if the file was read and is not text,
    /// since that error names its own fix.
    pub(crate) fn unreadable(path: &Path, error: ReadError, help: &str) -> Self {
        let help = matches!(error, ReadError::Io(_)).then(|| help.to_owned());
        Self { help, ..Self::in_file(path, error.to_string()) }.caused_by(error)
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn caused_by(self, cause: impl Into<Cause>) -> Self {
        Self { source: Some(cause.into()), ..self }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line_and_column {
            Some((line, column)) => write!(f, "{}:{line}:{column}", self.file.display()),
            None => self.file.display().fmt(f),
        }
    }
}
