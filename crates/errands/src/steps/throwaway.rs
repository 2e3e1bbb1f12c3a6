//! A checkout for an agent that only reads. The workspace is left holding no task, so nothing that
//! the agent does in it is ever saved.

use reveille_core::CommitId;
use reveille_core::errand::{Branch, Feedback, Outcome};

use super::Job;
use crate::disk;
use crate::error::Result;
use crate::repository::remote;

pub(crate) fn for_review(job: &Job, reviewed: &Branch) -> Result<Outcome> {
    disk::check_space(&job.plan.worktrees)?;
    let commit = match &job.site.start {
        Some(commit) if job.obtain(reviewed, commit)? => commit,
        Some(_) | None => return Ok(Outcome::Refused(Feedback::WorkLost)),
    };
    // On a host that has done no other work, the base may never have been fetched.
    remote::fetch_base_if_possible(&job.repository, &[])?;
    check_out(job, commit)
}

pub(crate) fn for_plan(job: &Job) -> Result<Outcome> {
    disk::check_space(&job.plan.worktrees)?;
    check_out(job, &remote::fetch_base_if_possible(&job.repository, &[])?.tip)
}

fn check_out(job: &Job, commit: &CommitId) -> Result<Outcome> {
    let (mut workspace, mut caveats) = job.workspace_at(&job.site.branch, commit)?;
    if let Err(failure) = job.set_up()? {
        caveats.push(format!("Setting this checkout up failed: {failure}"));
    }
    let state = &mut workspace.state;
    let (is_new, strays) = (std::mem::take(&mut state.is_new), std::mem::take(&mut state.strays));
    workspace.record()?;
    let (dir, start) = (workspace.dir().display().to_string(), Some(commit.clone()));
    Ok(Outcome::Prepared { dir, caveats, start, is_new, strays, followed_diff: None })
}
