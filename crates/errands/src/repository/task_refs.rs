//! The refs that hold one task's work in the user's repository.

use reveille_core::CommitId;
use reveille_core::errand::Branch;

use super::Repository;
use crate::error::Result;
use crate::git::{RefUpdate, Refs};

pub(crate) struct TaskRefs {
    branch: Branch,
    /// The task's refs, and those of the base.
    pub(crate) all: Refs,
}

/// Where a task's refs are to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) start: Option<CommitId>,
    pub(crate) tip: CommitId,
    /// What is uncommitted, as a commit.
    pub(crate) saved: Option<CommitId>,
}

pub(crate) fn branch_ref(branch: &Branch) -> String {
    format!("refs/heads/{}", branch.name())
}

/// Moving a branch under a person who has it checked out would make their files look changed. So
/// for as long as they do, this ref moves in its place.
pub(crate) fn pending_ref(branch: &Branch) -> String {
    format!("refs/reveille/pending/{}", short_name(branch))
}

/// The part of a branch's name that is the task's own.
pub(crate) fn short_name(branch: &Branch) -> String {
    branch.name().trim_start_matches("reveille/").to_owned()
}

/// Keeps a commit that belongs on no branch.
pub(crate) fn stray(commit: &CommitId) -> RefUpdate {
    RefUpdate::set(format!("refs/reveille/stray/{commit:.12}"), commit)
}

impl TaskRefs {
    pub(crate) fn read(repository: &Repository, branch: &Branch) -> Result<Self> {
        let own = [branch.saved_ref(), branch.start_ref(), branch.shared_refs()];
        let names = [&[branch_ref(branch), pending_ref(branch)], &own[..], &repository.base_refs()];
        Ok(Self { branch: branch.clone(), all: repository.git.refs(&names.concat())? })
    }

    pub(crate) fn tip(&self) -> Option<&CommitId> {
        self.all.get(&pending_ref(&self.branch)).or(self.all.get(&branch_ref(&self.branch)))
    }

    pub(crate) fn start(&self) -> Option<&CommitId> {
        self.all.get(&self.branch.start_ref())
    }

    pub(crate) fn saved(&self) -> Option<&CommitId> {
        self.all.get(&self.branch.saved_ref())
    }

    pub(crate) fn position(&self) -> Option<Position> {
        let (start, saved) = (self.start().cloned(), self.saved().cloned());
        Some(Position { start, tip: self.tip()?.clone(), saved })
    }

    pub(crate) fn is_checked_out(&self) -> bool {
        self.all.checkout(&branch_ref(&self.branch)).is_some()
    }

    /// What takes the refs to `position`. It fails if any that it changes has moved since the read.
    pub(crate) fn updates(
        &self,
        repository: &Repository,
        position: &Position,
    ) -> Result<Vec<RefUpdate>> {
        let (name, pending, tip) =
            (branch_ref(&self.branch), pending_ref(&self.branch), &position.tip);
        let mut updates = Vec::new();
        if self.is_checked_out() {
            let ahead = Some(tip).filter(|_| self.all.get(&name) != Some(tip));
            updates.extend(self.all.update(&pending, ahead));
        } else {
            // The person may have committed while they had it.
            if let Some(theirs) = self.all.get(&pending).and(self.all.get(&name))
                && !repository.git.contains(tip, theirs)?
            {
                updates.push(stray(theirs));
            }
            updates.extend(self.all.update(&name, Some(tip)));
            updates.extend(self.all.update(&pending, None));
        }
        updates.extend(self.all.update(&self.branch.start_ref(), position.start.as_ref()));
        updates.extend(self.all.update(&self.branch.saved_ref(), position.saved.as_ref()));
        Ok(updates)
    }
}
