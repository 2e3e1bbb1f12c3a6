//! Saving all that a worker's workspace holds, and letting go of the branch.

use reveille_core::errand::Outcome;

use super::{Job, announce};
use crate::error::Result;
use crate::repository::share;
use crate::repository::task_refs::TaskRefs;
use crate::workspace::save;

pub(crate) fn run(job: &Job, landed: bool) -> Result<Outcome> {
    let Job { site, repository, .. } = job;
    let mut workspace = job.workspace()?;
    save::release(&mut workspace, site)?;
    let is_unshared = site.repo.shared && workspace.state.unshared.as_ref() == Some(&site.branch);
    drop(workspace);

    let refs = TaskRefs::read(repository, &site.branch)?;
    if landed {
        announce::delete_branch(job)?;
    } else if let Some(position) = refs.position().filter(|_| is_unshared) {
        // A remote that refuses the work would refuse it again, so only its absence is an error.
        share::push(repository, site, &position)?;
        let mut workspace = job.workspace()?;
        workspace.state.unshared = None;
        workspace.record()?;
    }
    Ok(Outcome::Shelved { commit: refs.tip().cloned(), dirty: refs.saved().is_some() })
}
