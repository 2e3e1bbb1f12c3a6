//! Why an errand could not be done. These messages are shown to people, as a hold.

use std::io;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;
use reveille_os::RunError;

use crate::shell::CommandFailure;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Something in the way that is no fault of the task's work, and so costs the task nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the disk that holds {} is full; free some space on it", .0.display())]
    DiskFull(PathBuf),
    #[error("git cannot be run: {0}")]
    GitNotStarted(#[source] io::Error),
    #[error("git {found} is too old; install git {}.{} or later", oldest.0, oldest.1)]
    GitTooOld { found: String, oldest: (u32, u32) },
    #[error(transparent)]
    Git(#[from] RunError),
    #[error("{what} gave an answer that cannot be used: {said}")]
    Garbled { what: String, said: String },
    #[error("the remote {remote} cannot be reached; check its address and your login: {source}")]
    RemoteAway { remote: String, source: Box<Self> },
    #[error("the remote {0} changes faster than it can be fetched")]
    RemoteUnsettled(String),
    #[error("{} exists; if no git is running there, remove it", .0.display())]
    Locked(PathBuf),
    #[error("a command cannot be run in {}: {source}", dir.display())]
    CommandNotStarted { dir: PathBuf, source: io::Error },
    #[error("setup fails on the base: {0}")]
    SetupFailsOnBase(#[source] CommandFailure),
    #[error("{} is not a git repository; put it back, or change `repo`", .0.display())]
    NoRepository(PathBuf),
    #[error("{} has no branch {base} with a commit on it", repo.display())]
    NoBase { repo: PathBuf, base: String },
    #[error("{} has no default branch with a commit on it; commit, or set `base`", repo.display())]
    NoDefaultBranch { repo: PathBuf },
    #[error(
        "the remote {remote} has no branch {base} to open a pull request against; push it, or set `base`"
    )]
    NoRemoteBase { remote: String, base: String },
    #[error("commit {0}, of the task that it stands on, is neither here nor on the remote")]
    LowerWorkMissing(CommitId),
    #[error(
        "the forge says that it has merged the work as {commit}, which {base} on the remote does not have; see that `push` and the forge's `repo` are one repository"
    )]
    MergeMissing { commit: CommitId, base: String },
    #[error(
        "commit {0} is neither here nor on the remote; it may have been purged, or be on another host"
    )]
    CommitMissing(CommitId),
    #[error(
        "its first commit was not recorded; `git log -p {0}` shows its work, from the last one"
    )]
    StartUnknown(CommitId),
    #[error("the push is refused: {0}")]
    PushRefused(String),
    #[error("its queue no longer has a repo; restore that, or cancel the task")]
    NoRepo,
    #[error("{0}")]
    NoSandbox(String),
    #[error("only a worker can claim an item")]
    ClaimWithoutWorker,
    #[error(transparent)]
    Tracker(reveille_trackers::Error),
    #[error(transparent)]
    ProcessNotStarted(io::Error),
    #[error("a later errand has run in its place, as happens when a backup is restored")]
    Overtaken,
    #[error("its process keeps dying; is the disk full?")]
    ProcessKeepsDying,
    #[error("the program has been upgraded under its daemon; run `reveille daemon restart`")]
    Upgraded,
}

impl Error {
    /// For `map_err`, to name the file that an I/O error is about.
    pub(crate) fn in_file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }

    /// Whether a git that failed printed any of these phrases, which are given in lower case.
    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        let Self::Git(RunError::Failed { output, .. }) = self else { return false };
        let output = output.to_lowercase();
        phrases.iter().any(|phrase| output.contains(phrase))
    }

    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self, Self::Git(RunError::TimedOut { .. }))
    }

    /// Whether git ran, and failed or made no sense.
    pub(crate) fn is_from_git(&self) -> bool {
        matches!(self, Self::Git(RunError::Failed { .. }) | Self::Garbled { .. })
    }
}
