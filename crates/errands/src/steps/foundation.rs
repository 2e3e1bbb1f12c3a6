//! The commit that a task's own work goes on: the base, with the work of the tasks that it comes
//! after and that have not landed.

use reveille_core::CommitId;

use super::Job;
use crate::error::Result;
use crate::git::twice;
use crate::history::Replayed;
use crate::repository::remote;

pub(super) struct Foundation {
    pub(super) commit: CommitId,
    /// The work that it lacks, because that cannot be found or cannot be merged with the rest.
    pub(super) missing: Vec<CommitId>,
    pub(super) conflicting: Vec<CommitId>,
}

impl Foundation {
    pub(super) fn of(job: &Job, base: &CommitId) -> Result<Self> {
        let mut found = Self { commit: base.clone(), missing: Vec::new(), conflicting: Vec::new() };
        for commit in &job.plan.brief.dependencies {
            if !obtain(job, commit)? {
                found.missing.push(commit.clone());
            } else if job.plan.brief.stands_on_one {
                // The base may have copies of what is under that work, and a merge would bring
                // back whatever the work has undone of those.
                found.commit = commit.clone();
            } else {
                found.add(job, commit, base)?;
            }
        }
        Ok(found)
    }

    fn add(&mut self, job: &Job, commit: &CommitId, base: &CommitId) -> Result<()> {
        let (history, git) = (job.history()?, &job.repository.git);
        let ancestors = git.common_ancestors(commit, &self.commit)?;
        if ancestors.contains(commit) {
            return Ok(());
        }
        if ancestors.contains(&self.commit) {
            self.commit = commit.clone();
            return Ok(());
        }
        match history.merge(&ancestors, &self.commit, commit)? {
            Replayed::Copied(merge) | Replayed::Squashed(merge) => self.commit = merge.commit,
            // Its conflict with the base can wait until this task lands.
            Replayed::Conflict(_) if self.commit == *base => self.commit = commit.clone(),
            Replayed::Conflict(_) => self.conflicting.push(commit.clone()),
        }
        Ok(())
    }
}

/// A dependency that was done on another host is on the remote.
fn obtain(job: &Job, commit: &CommitId) -> Result<bool> {
    let repository = &job.repository;
    if job.obtain_locally(commit)? {
        return Ok(true);
    }
    let Some(name) = repository.remote().filter(|_| !remote::is_away(repository)) else {
        return Ok(false);
    };
    Ok(twice(|| repository.git.fetch_objects(name, &[commit.as_str()])).is_ok())
}
