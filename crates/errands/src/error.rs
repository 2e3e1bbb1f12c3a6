//! Why an errand could not be done. These messages are shown to people, as a worker's hold.

use std::io;
use std::path::{Path, PathBuf};

use reveille_os::RunError;

use crate::shell::CommandFailure;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Something in the way that is no fault of the task's work, and so costs the task nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("git cannot be run: {0}")]
    GitNotStarted(#[source] io::Error),
    #[error(transparent)]
    Git(#[from] RunError),
    #[error("a command cannot be run in {}: {source}", dir.display())]
    CommandNotStarted { dir: PathBuf, source: io::Error },
    #[error("setup fails on the base: {0}")]
    SetupFailsOnBase(#[source] CommandFailure),
    #[error("{} has no branch {base} with a commit on it", repo.display())]
    NoBase { repo: PathBuf, base: String },
    #[error("{} has no default branch with a commit on it; commit, or set `base`", repo.display())]
    NoDefaultBranch { repo: PathBuf },
    #[error("{base} is checked out in {checkout}, with something in the way: {source}")]
    CheckoutInTheWay { base: String, checkout: String, source: Box<Self> },
    #[error("{} is no longer a worktree; move what it holds away", dir.display())]
    NotAWorktree { dir: PathBuf },
    #[error("the worktree {} has gone", dir.display())]
    WorktreeGone { dir: PathBuf },
    #[error("its queue no longer has a repo; restore that, or cancel the task")]
    NoRepo,
    #[error(transparent)]
    Tracker(reveille_trackers::Error),
    #[error(transparent)]
    ProcessNotStarted(io::Error),
    #[error("a later errand has run in its place, as happens when a backup is restored")]
    Overtaken,
    #[error("its process keeps dying; is the disk full?")]
    ProcessKeepsDying,
}

impl Error {
    /// For `map_err`, to name the file that an I/O error is about.
    pub(crate) fn in_file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}
