//! What a review needs from git: the diff for its text, and a throwaway checkout of the work.

use reveille_core::CommitId;
use reveille_core::errand::{Branch, Feedback, Outcome};
use reveille_core::limits::REVIEWED_DIFF_BYTES;
use reveille_secrets::redact;

use super::Job;
use crate::disk;
use crate::error::Result;
use crate::repository::remote;

pub(crate) fn diff(job: &Job, tip: &CommitId) -> Result<Outcome> {
    let (site, git) = (job.site, &job.repository.git);
    if !job.obtain_with_base(tip)? {
        return Ok(Outcome::Refused(Feedback::WorkLost));
    }
    let (start, from_fork) = match &site.start {
        Some(start) => (start.clone(), false),
        None => (job.repository.known_base()?, true),
    };
    let mut diff = redact(&git.diff(&start, tip, from_fork)?).into_owned();
    if diff.len() > REVIEWED_DIFF_BYTES {
        let cut = diff.floor_char_boundary(REVIEWED_DIFF_BYTES);
        let rest =
            format!("\n[{} more bytes; `git diff {start}...{tip}` shows all]", diff.len() - cut);
        diff.replace_range(cut.., &rest);
    }
    Ok(Outcome::Diffed(diff))
}

/// The workspace is left holding no task, so nothing that the reviewer does in it is ever saved.
pub(crate) fn check_out(job: &Job, reviewed: &Branch) -> Result<Outcome> {
    let Job { plan, site, .. } = job;
    disk::check_space(&plan.worktrees)?;
    let commit = match &site.start {
        Some(commit) if job.obtain(reviewed, commit)? => commit,
        Some(_) | None => return Ok(Outcome::Refused(Feedback::WorkLost)),
    };
    // On a host that has done no other work, the base may never have been fetched.
    remote::fetch_base_if_possible(&job.repository, &[])?;
    let (mut workspace, mut caveats) = job.workspace_at(&site.branch, commit)?;
    if let Err(failure) = job.set_up()? {
        caveats.push(format!("Setting this checkout up failed: {failure}"));
    }
    let state = &mut workspace.state;
    let (is_new, strays) = (std::mem::take(&mut state.is_new), std::mem::take(&mut state.strays));
    workspace.record()?;
    let dir = workspace.dir().display().to_string();
    Ok(Outcome::Prepared { dir, caveats, start: Some(commit.clone()), is_new, strays })
}
