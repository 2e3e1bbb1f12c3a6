//! Trying, in a throwaway checkout of the base, what a queue's tasks will depend on.

use std::time::Instant;

use reveille_core::errand::{Outcome, Rehearsal};
use reveille_secrets::redact;

use super::Job;
use crate::error::Result;
use crate::git::{Offered, Push};
use crate::repository::remote;
use crate::workspace::Workspace;

pub(crate) fn run(
    job: &Job,
    verify: Option<&str>,
    merges: bool,
    needs_base: bool,
) -> Result<Outcome> {
    let (repository, branch) = (&job.repository, &job.site.branch);
    let fetch =
        if needs_base { remote::fetch_published_base } else { remote::fetch_base_if_possible };
    let base = fetch(repository, &[])?.tip;
    let (workspace, _) = job.workspace_at(branch, &base)?;
    let setup = job.set_up()?.map_err(|failure| failure.to_string());
    let began = Instant::now();
    let verify =
        verify.filter(|_| setup.is_ok()).map(|command| job.shell().run(command)).transpose()?;
    let verify =
        verify.map(|ran| ran.map(|_| began.elapsed()).map_err(|failure| failure.to_string()));
    let push = repository.remote().map(|remote| {
        try_push(job, &workspace, remote, merges)
            .map_err(|error| redact(&error.to_string()).into_owned())
    });
    Ok(Outcome::Rehearsed(Rehearsal {
        dir: workspace.dir().display().to_string(),
        base: repository.base.clone(),
        setup: job.site.repo.setup.as_ref().map(|_| setup),
        verify,
        push,
    }))
}

/// A dry run would ask none of the remote's rules. So an empty commit is really pushed, together
/// with two branches that cannot both exist. The remote judges each ref, and then takes none.
fn try_push(job: &Job, workspace: &Workspace, remote: &str, merges: bool) -> Result<bool> {
    let (repository, history) = (&job.repository, job.history()?);
    // The base may have moved while `verify` ran.
    let base = repository.git.revision(remote::fetch_base(repository, &[])?.tip.as_str())?;
    let message = history.describe("chore: check the right to push\n");
    let commit = repository.git.make_commit(&base.tree, &[&base.commit], &message)?.commit;
    let branch = format!("refs/heads/{}", job.site.branch.name());
    let clashing = [format!("{branch}/clash"), branch];
    let push = |source: &str, also: Option<String>, hook_time| {
        let refspecs =
            also.iter().chain(&clashing).map(|name| format!("{source}:{name}")).collect();
        Push { remote, refspecs, lease: None, hook_time }
    };
    let offer =
        |also| job.offer(workspace, &push(commit.as_str(), also, Some(job.plan.errand.timeout)));
    // The base is named only to a remote that has shown that it takes none.
    match offer(None)? {
        Offered::Clashed if merges => offer(Some(repository.base_ref())).map(|_| true),
        Offered::Clashed => Ok(true),
        Offered::NotAtomic => Ok(false),
        Offered::Taken => job.push(workspace, &push("", None, None)).map(|_| !merges),
    }
}
