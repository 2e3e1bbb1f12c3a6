//! Every commit that was ever made, and which hosts have it.

use std::ops::Index;

use reveille_core::errand::Revision;
use reveille_core::{CommitId, TaskId};

use super::tree::{Piece, Tree};

/// All of one task's work is one commit here.
#[derive(Default)]
pub(super) struct Commit {
    pub(super) tree: Tree,
    pub(super) parent: Option<CommitId>,
    /// `None` for a person's commit on the base.
    pub(super) task: Option<TaskId>,
    /// The one host that has it, until it is pushed.
    pub(super) only_on: Option<usize>,
    /// For a part of a candidate, the tip of the branch that it was made from.
    pub(super) copy_of: Option<CommitId>,
}

#[derive(Default)]
pub(super) struct Commits(Vec<Commit>);

impl Commits {
    pub(super) fn add(&mut self, commit: Commit) -> CommitId {
        self.0.push(commit);
        format!("{:012}", self.0.len() - 1).as_str().into()
    }

    pub(super) fn revision(&self, id: &CommitId) -> Revision {
        Revision { commit: id.clone(), tree: self[id].tree.id() }
    }

    /// The pieces of `start..tip`.
    pub(super) fn between(&self, start: &CommitId, tip: &CommitId) -> Vec<Piece> {
        self[tip].tree.beyond(&self[start].tree)
    }

    pub(super) fn push(&mut self, id: &CommitId) {
        self.0[place(id)].only_on = None;
    }

    pub(super) fn is_on(&self, id: &CommitId, host: usize) -> bool {
        self[id].only_on.is_none_or(|only| only == host)
    }
}

impl Index<&CommitId> for Commits {
    type Output = Commit;

    fn index(&self, id: &CommitId) -> &Commit {
        &self.0[place(id)]
    }
}

fn place(id: &CommitId) -> usize {
    id.as_str().parse().unwrap()
}
