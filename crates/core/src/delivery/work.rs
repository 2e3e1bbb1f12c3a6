//! What is known of a task's work in git.

use super::PullRequest;
use crate::errand::{Entry, Landing, Site};
use crate::record::{delivery as stored, mirror};
use crate::{CommitId, TaskId, Timestamp, TreeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    pub site: Site,
    /// The tip of its branch when that was last looked at, or once it has landed, its last commit on
    /// the base. `None` if it turned out to have nothing to land.
    pub commit: Option<CommitId>,
    /// Whether its branch's saved ref holds changes that were never committed.
    pub dirty: bool,
    pub landed: bool,
    /// The commit of the base that this work landed on.
    pub landed_on: Option<CommitId>,
    /// The commit that a person approved. The approval counts for no other.
    pub approved: Option<CommitId>,
    /// Whether it failed on a newer base than its own, which its agent will need in order to see that.
    pub is_behind: bool,
    /// Whether other hosts can fetch `commit`.
    pub(crate) is_shared: bool,
    /// The last tree of the base that was found to fail. Its agent is told only of the first.
    pub(crate) red_base: Option<TreeId>,
    /// Set once its branch has been pushed for one.
    pub pull_request: Option<PullRequest>,
    /// Its commits when a person last sent it back, so that they can be shown what has changed since.
    pub sent_back: Option<Landing>,
    /// The last task that was added to take it back, once it had landed.
    pub(crate) reverted_in: Option<TaskId>,
}

impl Work {
    pub(crate) fn at(site: Site) -> Self {
        Self {
            site,
            commit: None,
            dirty: false,
            landed: false,
            landed_on: None,
            approved: None,
            is_behind: false,
            is_shared: false,
            red_base: None,
            pull_request: None,
            sent_back: None,
            reverted_in: None,
        }
    }

    pub(super) fn is_approved(&self) -> bool {
        self.approved.is_some() && self.approved == self.commit
    }

    pub(super) fn committed(&mut self, start: CommitId, tip: CommitId, is_shared: bool) {
        self.site.start = Some(start);
        (self.commit, self.dirty, self.is_shared) = (Some(tip), false, is_shared);
    }

    pub(crate) fn note_sent_back(&mut self) {
        let commits = self.site.start.clone().zip(self.commit.clone());
        self.sent_back = commits.map(|(old, new)| Landing { old, new });
    }

    pub(super) fn changed(&mut self, tip: CommitId) {
        (self.commit, self.is_shared) = (Some(tip), false);
    }

    pub(crate) fn landed(&mut self, Landing { old, new }: Landing) {
        (self.landed, self.landed_on, self.commit) = (true, Some(old), Some(new));
    }

    /// Its commits as they stand, with no history of landings.
    pub(crate) fn entry(&self, task: TaskId, added_at: Timestamp) -> Option<Entry> {
        Some(Entry {
            task,
            added_at,
            branch: self.site.branch.clone(),
            start: self.site.start.clone(),
            tip: self.commit.clone()?,
            squash: false,
            attempted: Vec::new(),
        })
    }
}

mirror!(struct Work = stored::Work {
    site, commit, dirty, landed, landed_on, approved, is_behind, is_shared, red_base,
    pull_request?, sent_back, reverted_in
});
