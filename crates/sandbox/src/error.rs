//! Why a program cannot be given its sandbox.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("bwrap is not on PATH; install the package bubblewrap")]
    NoBubblewrap,
    #[error(
        "this kernel cannot keep signals inside it; that needs Linux 6.12 or later, with landlock \
         in its `lsm=` list"
    )]
    OldKernel,
    /// What the system's own program said.
    #[error("{said}; {}", crate::system::WHEN_REFUSED)]
    Refused { said: String },
    #[error("it ended as it was being set up")]
    Ended,
    #[error(
        "the agent would be free to write anywhere in {}; give its worker a `workdir` of its own, \
         or its queue a `repo`",
        .0.display()
    )]
    TooWide(PathBuf),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its description cannot be passed on: {0}")]
    Json(#[from] serde_json::Error),
}

impl Error {
    pub(crate) fn in_file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}
