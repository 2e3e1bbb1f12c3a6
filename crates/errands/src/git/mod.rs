//! The only place that runs git.
//!
//! An answer is always read from what a successful git printed, so a failure is never taken for a
//! "no". Nothing here waits for a terminal, an editor or a password, and no hook runs unless a
//! method says so.

mod call;
mod commits;
mod config;
mod diffs;
mod files;
mod hooks;
mod index;
mod layout;
mod merge;
mod network;
mod objects;
mod refs;

use std::path::{Path, PathBuf};

pub(crate) use call::STEP_VARIABLE;
pub(crate) use commits::{Commit, NewCommit, Node};
pub(crate) use config::{Config, Setting};
pub use diffs::{ChangedFile, How};
pub(crate) use files::Status;
pub(crate) use hooks::{COMMIT_HOOKS, Refusal};
pub(crate) use index::Index;
pub(crate) use layout::{Layout, read_id, read_reflog};
pub(crate) use merge::Merged;
pub(crate) use network::{Listing, Offered, Push, Pushed};
pub(crate) use objects::{Sizes, TreeChange, TreeEntry};
pub(crate) use refs::{RefUpdate, Refs};

use self::call::Call;
use crate::error::{Error, Result};

const OLDEST_VERSION: (u32, u32) = reveille_config::git::OLDEST;

/// One repository. Git never looks for another in the directories above it.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    /// The top of its files, or the repository itself if it is bare.
    dir: PathBuf,
    /// Given where git would not find it at `dir/.git`.
    git_dir: Option<PathBuf>,
    /// The value of [`STEP_VARIABLE`] for the processes that are started.
    step: Option<PathBuf>,
    /// The workspace in whose sandbox it runs.
    walled_in: Option<PathBuf>,
}

impl Git {
    pub(crate) fn at(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self { walled_in: crate::walls::workspace_of(&dir), dir, git_dir: None, step: None }
    }

    pub(crate) fn with_git_dir(self, git_dir: impl Into<PathBuf>) -> Self {
        Self { git_dir: Some(git_dir.into()), ..self }
    }

    /// The same, with a mark on its processes by which any that outlive this one can be found.
    pub(crate) fn in_step(&self, step: &Path) -> Self {
        Self { step: Some(step.to_owned()), ..self.clone() }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// A git for a person to run, with their own terminal and settings.
    pub(crate) fn for_person(&self) -> std::process::Command {
        let mut command = call::in_repository(self);
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        command
    }

    fn call(&self, args: &[&str]) -> Call {
        Call::new(self, args)
    }
}

pub(crate) fn check_version() -> Result<()> {
    let said = Git::at("/").call(&["version"]).text()?;
    let found = said.trim_start_matches("git version ");
    let mut numbers = found.split('.').map(|number| number.parse::<u32>().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(version) if version < OLDEST_VERSION => {
            Err(Error::GitTooOld { found: found.to_owned(), oldest: OLDEST_VERSION })
        }
        Some(_) | None => Ok(()),
    }
}

/// Tries again after a failure. Use it before acting on a failure as if it were going to last.
pub(crate) fn twice<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    attempt().or_else(|error| if error.is_timeout() { Err(error) } else { attempt() })
}
