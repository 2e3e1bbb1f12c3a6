//! The diff of a task's work, for the text of its review or of its follow-up.

use reveille_core::CommitId;
use reveille_core::errand::{Feedback, Landing, Outcome};
use reveille_core::limits::{RECAP_BYTES, REVIEWED_DIFF_BYTES};
use reveille_secrets::redact;

use super::Job;
use crate::error::Result;

pub(crate) fn diff(job: &Job, tip: &CommitId) -> Result<Outcome> {
    if !job.obtain_with_base(tip)? {
        return Ok(Outcome::Refused(Feedback::WorkLost));
    }
    let (start, from_fork) = match &job.site.start {
        Some(start) => (start.clone(), false),
        None => (job.repository.known_base()?, true),
    };
    let diff = job.repository.git.diff(&start, tip, from_fork)?;
    Ok(Outcome::Diffed(for_agent(&diff, REVIEWED_DIFF_BYTES, &start, tip)))
}

/// That of the task which the job's own follows up, if it is wanted and its commits are still there.
pub(super) fn followed_diff(job: &Job) -> Result<Option<String>> {
    let (Some(Landing { old, new }), git) = (&job.plan.brief.followed, &job.repository.git) else {
        return Ok(None);
    };
    if !git.has(old)? || !git.has(new)? {
        return Ok(None);
    }
    Ok(Some(for_agent(&git.diff(old, new, false)?, RECAP_BYTES, old, new)))
}

fn for_agent(diff: &str, bytes: usize, start: &CommitId, tip: &CommitId) -> String {
    let mut diff = redact(diff).into_owned();
    if diff.len() > bytes {
        let cut = diff.floor_char_boundary(bytes);
        let rest =
            format!("\n[{} more bytes; `git diff {start}...{tip}` shows all]", diff.len() - cut);
        diff.replace_range(cut.., &rest);
    }
    diff
}
