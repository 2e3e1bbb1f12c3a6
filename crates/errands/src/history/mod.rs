//! Telling a task's own commits from the rest, and putting them on another commit.
//!
//! Nothing here moves a ref or touches a checkout.

pub(crate) mod message;
mod own_work;
mod replay;
pub(crate) mod secrets;

use std::path::PathBuf;

pub(crate) use own_work::{Others, OwnWork};
pub(crate) use replay::{Replayed, Style};

use reveille_core::CommitId;

use crate::error::Result;
use crate::git::{Config, Git, Merged, NewCommit};

/// Where new commits are made.
pub(crate) struct History<'a> {
    pub(crate) git: &'a Git,
    pub(crate) config: &'a Config,
    /// A directory for merges.
    pub(crate) scratch: PathBuf,
}

impl History<'_> {
    /// For a commit that is Reveille's own.
    pub(crate) fn describe<'a>(&'a self, message: &'a str) -> NewCommit<'a> {
        NewCommit { message: message.as_bytes(), original: None, config: self.config }
    }

    /// Merges what `theirs` has changed since `ancestors` into `ours`, and keeps the history of both.
    pub(crate) fn merge(
        &self,
        ancestors: &[CommitId],
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<Replayed> {
        Ok(match self.git.merge(&self.scratch, ancestors, ours, theirs)? {
            Merged::Clean(tree) => {
                let message = format!("Merge commit '{theirs}'\n");
                Replayed::Copied(self.git.make_commit(
                    &tree,
                    &[ours, theirs],
                    &self.describe(&message),
                )?)
            }
            Merged::Conflicted { files, .. } => Replayed::Conflict(files),
        })
    }
}
