//! Moving a stacked task's own commits, and its branch, onto the work below it as that now is.

use reveille_core::CommitId;
use reveille_core::errand::{Feedback, Outcome};

use super::Job;
use super::foundation::Foundation;
use super::prepare::collect_from_others;
use crate::error::{Error, Result};
use crate::repository::remote;
use crate::repository::task_refs::{Position, TaskRefs, stray};

/// It always works from `tip`, and not from the branch, which an earlier try may have moved.
pub(crate) fn run(job: &Job, tip: &CommitId) -> Result<Outcome> {
    let (Job { site, repository, .. }, git) = (job, &job.repository.git);
    collect_from_others(job, &site.branch)?;
    if let Some(start) = &site.start {
        job.obtain(&site.branch, start)?;
    }
    if !job.obtain_with_base(tip)? {
        return Ok(Outcome::Refused(Feedback::WorkLost));
    }
    let base = remote::fetch_base_if_possible(repository, &[])?.tip;
    let foundation = Foundation::of(job, &base)?;
    if let Some(commit) = foundation.missing.first() {
        return Err(Error::LowerWorkMissing(commit.clone()));
    }
    let (own, refs) =
        (job.own_work(site.start.as_ref(), tip, &base)?, TaskRefs::read(repository, &site.branch)?);
    let elsewhere = refs.tip().filter(|current| *current != tip);
    if let Some(moved) = elsewhere
        && refs.start() == site.start.as_ref()
        && git.contains(moved, tip)?
    {
        return Ok(Outcome::BranchMoved(moved.clone()));
    }
    // Tasks that conflict with one another cannot both land, so one of them will change again.
    let stays = !foundation.conflicting.is_empty() || foundation.commit == own.start;
    let start = git.revision(if stays { &own.start } else { &foundation.commit }.as_str())?;
    let tip = match (!stays).then(|| job.move_onto(&own, &start)).transpose()? {
        None => git.revision(tip.as_str())?,
        Some(Ok(last)) => last,
        Some(Err(feedback)) => return Ok(Outcome::Refused(feedback)),
    };
    let position = Position {
        start: Some(start.commit.clone()),
        tip: tip.commit.clone(),
        saved: refs.saved().cloned(),
    };
    let replaced = Vec::from_iter(elsewhere.filter(|moved| **moved != tip.commit).map(stray));
    let is_shared = job.move_branch(&refs, &position, replaced)?;
    Ok(Outcome::Committed { start, tip, is_shared })
}
