//! Evidence in git that a task has landed, for a store that has forgotten it.
//!
//! A restored backup can hold a task as queued that has landed since. So before the base moves, two
//! refs record the move: `refs/reveille/landed/ID-TIME/old` and `new`. They are only a statement of
//! intent. The task has landed if the base contains `new`.

use reveille_core::errand::Outcome;

use crate::Plan;
use crate::error::Result;
use crate::repository::Repository;
use crate::worktree::remove_locks;

pub(crate) struct LandingMark<'a> {
    repository: &'a Repository,
    /// The refs are under this.
    prefix: String,
}

impl<'a> LandingMark<'a> {
    /// `None` if there is nothing to record or to find out, as for a task that is known to have landed.
    ///
    /// The name has the whole time of adding. Ids start again with each new store, and a task that
    /// took another's mark for its own would be called done without being run.
    pub(crate) fn of(plan: &Plan, repository: &'a Repository) -> Option<Self> {
        let added_at = plan.brief.added_at.filter(|_| !plan.brief.landed)?.as_millis();
        let prefix = format!("refs/reveille/landed/{}-{added_at}", plan.errand.task);
        Some(Self { repository, prefix })
    }

    /// For pushing it to the remote.
    pub(crate) fn refspec(&self) -> String {
        format!("+{0}/*:{0}/*", self.prefix)
    }

    /// `new` goes last, so that it is never there without its `old`.
    pub(crate) fn write(&self, old: &str, new: &str) -> Result<()> {
        let (git, [old_ref, new_ref]) = (&self.repository.git, self.refs());
        remove_locks(git, &self.refs())?;
        git.run(&["update-ref", &old_ref, old])?;
        git.run(&["update-ref", &new_ref, new]).map(drop)
    }

    /// The task's landing, if `base` has it. With `ask_remote`, it may have been made from another clone.
    pub(crate) fn find(&self, base: &str, ask_remote: bool) -> Result<Option<Outcome>> {
        let found = self.find_here(base)?;
        if found.is_some() || !ask_remote || self.repository.remote.is_none() {
            return Ok(found);
        }
        let refs = format!("{}/*", self.prefix);
        remove_locks(&self.repository.git, &self.refs())?;
        self.repository.fetch(&refs, &refs).and_then(|()| self.find_here(base))
    }

    fn find_here(&self, base: &str) -> Result<Option<Outcome>> {
        let git = &self.repository.git;
        // Unlike `rev-parse`, this tells a missing ref from a git that failed.
        let commit = |name| git.run(&["for-each-ref", "--format=%(objectname)", name]);
        let [old_ref, new_ref] = self.refs();
        let new = commit(&new_ref)?;
        if new.is_empty() || !git.run(&["rev-list", "-1", &new, "--not", base])?.is_empty() {
            return Ok(None);
        }
        Ok(Some(Outcome::AlreadyLanded { old: commit(&old_ref)?, new }))
    }

    fn refs(&self) -> [String; 2] {
        ["old", "new"].map(|name| format!("{}/{name}", self.prefix))
    }
}
