//! Putting a task's own commits on top of another commit.

use std::path::PathBuf;

use reveille_core::errand::Revision;
use reveille_core::{TaskId, TreeId};

use super::{History, OwnWork, message};
use crate::error::Result;
use crate::git::{Commit, Merged, NewCommit};

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) squash: bool,
    /// The task that each commit's trailer is to name.
    pub(crate) trailer: Option<TaskId>,
}

pub(crate) enum Replayed {
    /// Each commit was copied, and this is the last. It is `onto` if none added anything.
    Copied(Revision),
    /// Several commits were made into this one, which no hook has seen.
    Squashed(Revision),
    Conflict(Vec<PathBuf>),
}

impl OwnWork {
    pub(crate) fn replay(
        &self,
        history: &History,
        onto: &Revision,
        style: Style,
    ) -> Result<Replayed> {
        let commits = history.git.read_commits(self.commits.iter().map(|node| &node.id))?;
        // Copying a merge's parents one by one would lose the conflicts that were resolved in it.
        let copied = if self.has_merges() {
            self.as_one_change(history, &commits, onto, style)?
        } else {
            self.one_by_one(history, &commits, onto, style)?
        };
        Ok(match copied {
            Replayed::Copied(last) | Replayed::Squashed(last) if last.tree == onto.tree => {
                Replayed::Copied(onto.clone())
            }
            Replayed::Copied(_) | Replayed::Squashed(_) | Replayed::Conflict(_) => copied,
        })
    }

    fn one_by_one(
        &self,
        history: &History,
        commits: &[Commit],
        onto: &Revision,
        style: Style,
    ) -> Result<Replayed> {
        let (git, is_squashed) = (history.git, style.squash && commits.len() > 1);
        // `twin` has the same tree as `last`, so a child of it needs no merge.
        let (mut last, mut twin) = (onto.clone(), Some(&onto.commit));
        for commit in commits {
            let parent = commit.parents.first().unwrap_or(&self.start);
            let merged = if twin == Some(parent) {
                Merged::Clean(commit.tree.clone())
            } else {
                git.merge(&history.scratch, std::slice::from_ref(parent), &last.commit, &commit.id)?
            };
            let tree = match merged {
                Merged::Clean(tree) => tree,
                // What conflicts in one commit may have been taken back in the next.
                Merged::Conflicted { .. } if is_squashed && self.is_unbroken(commits) => {
                    return self.as_one_change(history, commits, onto, style);
                }
                Merged::Conflicted { files, .. } => return Ok(Replayed::Conflict(files)),
            };
            twin = (tree == commit.tree).then_some(&commit.id);
            if tree == last.tree {
                continue;
            }
            last = if is_squashed {
                let step = git.record_tree(&tree, &[&last.commit], &history.describe("Step\n"))?;
                Revision { commit: step, tree }
            } else {
                let message = style.apply(&commit.message);
                let new =
                    NewCommit { message: &message, original: Some(commit), config: history.config };
                git.make_commit(&tree, &[&last.commit], &new)?
            };
        }
        if is_squashed {
            return squashed(history, commits, &last.tree, onto, style);
        }
        Ok(Replayed::Copied(last))
    }

    fn as_one_change(
        &self,
        history: &History,
        commits: &[Commit],
        onto: &Revision,
        style: Style,
    ) -> Result<Replayed> {
        let start = std::slice::from_ref(&self.start);
        match history.git.merge(&history.scratch, start, &onto.commit, &self.tip)? {
            Merged::Clean(tree) => squashed(history, commits, &tree, onto, style),
            Merged::Conflicted { files, .. } => Ok(Replayed::Conflict(files)),
        }
    }

    /// Whether no copy of someone else's commit has been left out from among them.
    fn is_unbroken(&self, commits: &[Commit]) -> bool {
        commits.last().is_some_and(|last| last.id == self.tip)
            && commits.windows(2).all(|pair| pair[1].parents == [pair[0].id.clone()])
    }
}

impl Style {
    fn apply(self, message: &[u8]) -> Vec<u8> {
        self.trailer.map_or_else(|| message.to_owned(), |task| message::with_trailer(message, task))
    }
}

fn squashed(
    history: &History,
    commits: &[Commit],
    tree: &TreeId,
    onto: &Revision,
    style: Style,
) -> Result<Replayed> {
    let message = style.apply(&message::combined(commits));
    let new = NewCommit { message: &message, original: commits.first(), config: history.config };
    history.git.make_commit(tree, &[&onto.commit], &new).map(Replayed::Squashed)
}
