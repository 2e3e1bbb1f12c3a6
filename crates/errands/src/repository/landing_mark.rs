//! Evidence in git that a task has landed, for a store that has forgotten it.
//!
//! A restored backup can hold a task as queued that has landed since. So before the base moves, two
//! refs record the move: `refs/reveille/landed/ID-TIME/old` and `new`. They are only a statement of
//! intent. The task has landed if the base contains `new`.
//!
//! What lands is a copy of the task's commits. A third ref, `tip`, says of what, until the branch
//! is deleted. It is never pushed, as its history may have commits that were purged from the base.

use reveille_core::errand::Landing;
use reveille_core::{CommitId, TaskId, Timestamp};

use super::Repository;
use super::remote::Base;
use crate::error::Result;
use crate::git::{RefUpdate, Refs};

pub(crate) struct LandingMark {
    /// The refs are under this.
    pub(crate) prefix: String,
}

impl LandingMark {
    /// The name has the whole time of adding. Ids start again with each new store, and a task that
    /// took another's mark for its own would be called done without being run.
    pub(crate) fn of(task: TaskId, added_at: Timestamp) -> Self {
        Self { prefix: format!("refs/reveille/landed/{task}-{}", added_at.as_millis()) }
    }

    /// For asking the remote.
    pub(crate) fn pattern(&self) -> String {
        self.name("*")
    }

    pub(crate) fn tip_ref(&self) -> String {
        self.name("tip")
    }

    /// `new` goes last, so that it is never there without the others.
    pub(crate) fn updates(&self, tip: &CommitId, landing: &Landing) -> [RefUpdate; 3] {
        [("tip", tip), ("old", &landing.old), ("new", &landing.new)]
            .map(|(part, commit)| RefUpdate::set(self.name(part), commit))
    }

    pub(crate) fn refspecs(&self, landing: &Landing) -> [String; 2] {
        [("old", &landing.old), ("new", &landing.new)]
            .map(|(part, commit)| format!("+{commit}:{}", self.name(part)))
    }

    /// The task's landing, if the base has it. It may have been made from another clone.
    pub(crate) fn find(
        &self,
        repository: &Repository,
        local: &Refs,
        base: &Base,
    ) -> Result<Option<Landing>> {
        let [old, new] = ["old", "new"].map(|part| self.name(part));
        let here = local.get(&old).zip(local.get(&new));
        let there = base.listing.get(&old).zip(base.listing.get(&new));
        for (old, new) in here.into_iter().chain(there) {
            if repository.is_on(&base.tip, new)? {
                return Ok(Some(Landing { old: old.clone(), new: new.clone() }));
            }
        }
        Ok(None)
    }

    /// The tip of the task's branch whose copy is on the base.
    pub(crate) fn landed_tip(
        &self,
        repository: &Repository,
        local: &Refs,
        base: &CommitId,
    ) -> Result<Option<CommitId>> {
        match local.get(&self.tip_ref()).zip(local.get(&self.name("new"))) {
            Some((tip, new)) if repository.git.contains(base, new)? => Ok(Some(tip.clone())),
            Some(_) | None => Ok(None),
        }
    }

    fn name(&self, part: &str) -> String {
        format!("{}/{part}", self.prefix)
    }
}
