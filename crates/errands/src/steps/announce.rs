//! The last step of a task: pushing its branch, running `on_done`, and deleting what has landed.

use reveille_core::CommitId;
use reveille_core::errand::{Feedback, Outcome};

use super::Job;
use crate::error::Result;
use crate::history::{Others, OwnWork};
use crate::repository::landing_mark::LandingMark;
use crate::repository::task_refs::{TaskRefs, branch_ref, pending_ref};
use crate::repository::{remote, share};
use crate::shell::Shell;
use crate::{Plan, walls};

/// For work that is not in git.
pub(crate) fn run_in_workdir(plan: &Plan, command: Option<&str>) -> Result<Outcome> {
    command.map_or(Ok(Outcome::Announced), |command| on_done(&Shell::in_workdir(plan), command))
}

pub(crate) fn run(job: &Job, command: Option<&str>, landed: bool) -> Result<Outcome> {
    let (Job { plan, repository, .. }, branch) = (job, &job.site.branch);
    let commit = plan.brief.commit.as_ref();
    let push_to = repository.remote().filter(|_| !landed && commit.is_some());
    if command.is_some() || push_to.is_some() {
        let at = match commit {
            Some(commit) if landed => landed_commit(job, commit)?,
            Some(commit) if job.obtain(branch, commit)? => commit.clone(),
            Some(_) => return Ok(Outcome::Refused(Feedback::WorkLost)),
            None => repository.known_base()?,
        };
        let (workspace, _) = job.workspace_at(branch, &at)?;
        if command.is_some() || repository.may_have_hook(&["pre-push"])? {
            // The command may well not need it, and will say so if it does.
            job.set_up()?.ok();
        }
        if push_to.is_some()
            && let Err(feedback) = job.push_branch(&workspace, &at, None)?
        {
            return Ok(Outcome::Refused(feedback));
        }
        drop(workspace);
        // The command runs outside, where it must obey no setting that `setup` or a hook has left.
        if command.is_some() && walls::are_up() {
            job.workspace_at(branch, &at)?;
        }
    }
    let outcome =
        command.map_or(Ok(Outcome::Announced), |command| on_done(&job.shell(), command))?;
    if outcome == Outcome::Announced && (landed || commit.is_none()) {
        // An error here would have the command run again, which is worse than a branch too many.
        crate::git::twice(|| delete_branch(job)).ok();
    }
    Ok(outcome)
}

/// Deletes the task's refs, unless its branch is checked out or has commits that did not land.
pub(super) fn delete_branch(job: &Job) -> Result<()> {
    let (Job { plan, site, repository }, branch) = (job, &job.site.branch);
    let refs = TaskRefs::read(repository, branch)?;
    if refs.is_checked_out() {
        return Ok(());
    }
    let mark = plan.brief.added_at.map(|added_at| LandingMark::of(plan.errand.task, added_at));
    let marks = mark.as_ref().map(|mark| repository.git.refs(&[&mark.prefix])).transpose()?;
    let (marks, base) = (marks.unwrap_or_default(), repository.base_among(&refs.all)?);
    let landed_tip =
        mark.as_ref().map_or(Ok(None), |mark| mark.landed_tip(repository, &marks, &base))?;
    let names = [branch_ref(branch), pending_ref(branch), branch.start_ref()];
    for tip in names[..2].iter().filter_map(|name| refs.all.get(name)) {
        let start = refs.start().or(site.start.as_ref());
        if landed_tip.as_ref() != Some(tip) && !is_all_in(job, &base, start, tip)? {
            return Ok(());
        }
    }
    let shared = format!("{}/", branch.shared_refs());
    let doomed = refs.all.iter().map(|(name, _)| name);
    let doomed =
        doomed.filter(|name| name.starts_with(&shared) || names.iter().any(|own| own == name));
    let mut updates: Vec<_> = doomed.filter_map(|name| refs.all.update(name, None)).collect();
    updates.extend(mark.and_then(|mark| marks.update(&mark.tip_ref(), None)));
    repository.update_refs(&updates)?;
    if !remote::is_away(repository) {
        // Refs that are left on the remote do no harm.
        share::withdraw(repository, branch).ok();
    }
    Ok(())
}

/// Whether the base has each of the task's own commits, or a copy of it.
fn is_all_in(job: &Job, base: &CommitId, start: Option<&CommitId>, tip: &CommitId) -> Result<bool> {
    let history = job.history()?;
    OwnWork::find(&history, tip, &Others::new(start, base))?.is_copied_to(&history, base)
}

/// Another host may have landed it, and a person may have purged it since.
fn landed_commit(job: &Job, commit: &CommitId) -> Result<CommitId> {
    let repository = &job.repository;
    if repository.git.has(commit)? {
        return Ok(commit.clone());
    }
    let base = remote::fetch_base(repository, &[])?.tip;
    Ok(if repository.git.has(commit)? { commit.clone() } else { base })
}

fn on_done(shell: &Shell, command: &str) -> Result<Outcome> {
    let failed = |failure: crate::CommandFailure| Outcome::CommandFailed(failure.to_string());
    Ok(shell.run_outside(command)?.map_or_else(failed, |_| Outcome::Announced))
}
