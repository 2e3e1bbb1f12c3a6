//! Showing a task's change to a person.

use std::path::Path;

use reveille_core::CommitId;
use reveille_core::errand::Site;
use reveille_core::text::clip;

use crate::error::Result;
use crate::repository::Repository;
use crate::repository::task_refs::TaskRefs;

const SHOWN_BYTES: usize = 1 << 20;

/// What a task has committed. If it has landed, that is from `landed_on` to `commit`. Otherwise it
/// is from its start to its branch's tip, or to `commit` if the branch has gone.
pub fn diff(
    site: &Site,
    commit: Option<&CommitId>,
    landed_on: Option<&CommitId>,
    worktrees: &Path,
) -> Result<String> {
    let repository = Repository::open(&site.repo, worktrees)?;
    let refs = TaskRefs::read(&repository, &site.branch)?;
    let Some(tip) = refs.tip().filter(|_| landed_on.is_none()).or(commit) else {
        return Ok(String::new());
    };
    let diff = match landed_on.or(refs.start()).or(site.start.as_ref()) {
        Some(start) => repository.git.diff(start, tip, false)?,
        None => repository.git.diff(&repository.base_among(&refs.all)?, tip, true)?,
    };
    Ok(clip(&diff, SHOWN_BYTES).into_owned())
}
