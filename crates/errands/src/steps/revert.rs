//! Making the commit that takes a task's landed work back.
//!
//! It is first made directly on top of that work, where it cannot conflict, and then moved to the
//! base's tip like any other task's commit. So a conflict reaches an agent as an ordinary rebase.

use reveille_core::errand::{Landing, Outcome};

use super::Job;
use crate::error::Result;
use crate::history::message;
use crate::repository::remote;
use crate::repository::task_refs::{Position, TaskRefs};

pub(crate) fn run(job: &Job, Landing { old, new }: &Landing) -> Result<Outcome> {
    let (Job { site, repository, .. }, history) = (job, job.history()?);
    // Work that was merged on a forge, or landed by another host, may not be here yet.
    let (git, base) = (history.git, remote::fetch_base(repository, &[])?.tip);
    if !git.has_all([old, new].into_iter())? {
        return Ok(Outcome::Impossible(format!(
            "the repository no longer has the commits {old:.12}..{new:.12}, so they cannot be taken back"
        )));
    }
    let commits = git.read_commits(git.history(&[new], &[old])?.iter().map(|node| &node.id))?;
    let message = message::for_revert(&commits);
    let inverse =
        git.make_commit(&git.revision(old.as_str())?.tree, &[new], &history.describe(&message))?;
    let own = job.own_work(Some(new), &inverse.commit, &base)?;
    let (refs, start) = (TaskRefs::read(repository, &site.branch)?, git.revision(base.as_str())?);
    match job.move_onto(&own, &start)? {
        Ok(tip) => {
            let position = Position { start: Some(base), tip: tip.commit.clone(), saved: None };
            let is_shared = job.move_branch(&refs, &position, Vec::new())?;
            Ok(Outcome::Committed { start, tip, is_shared })
        }
        Err(conflict) => {
            let position = Position { start: Some(own.start), tip: own.tip, saved: None };
            job.move_branch(&refs, &position, Vec::new()).map(|_| Outcome::Refused(conflict))
        }
    }
}
