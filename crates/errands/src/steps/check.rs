//! One run of `verify`.

use std::time::Instant;

use reveille_core::CommitId;
use reveille_core::errand::{CheckRequest, Checked, Feedback, Outcome, Runner};

use super::Job;
use crate::Plan;
use crate::disk;
use crate::error::Result;
use crate::repository::task_refs::{TaskRefs, stray};
use crate::shell::{CommandFailure, Shell};
use crate::workspace::{Held, Phase, Stage, Workspace, repair};

/// For work that is not in git.
pub(crate) fn run_in_workdir(plan: &Plan, request: &CheckRequest) -> Result<Outcome> {
    let began = Instant::now();
    Ok(verdict(Shell::in_workdir(plan).run(&request.command)?, &[], began))
}

pub(crate) fn run(job: &Job, request: &CheckRequest) -> Result<Outcome> {
    let (plan, branch) = (job.plan, &job.site.branch);
    let Some(commit) = request.revision.as_ref().map(|revision| &revision.commit) else {
        return run_in_workdir(plan, request);
    };
    let is_workers_own = matches!(plan.runner, Runner::Worker(_)) && request.of == Checked::Work;
    let (mut missing, mut set_up) = (Vec::new(), Ok(()));
    if !is_workers_own || !begin_in_place(job, commit)? {
        if !job.obtain_with_base(commit)? {
            return Ok(Outcome::Refused(Feedback::WorkLost));
        }
        let mut workspace;
        (workspace, missing) = job.workspace_at(branch, commit)?;
        set_up = job.set_up()?;
        if is_workers_own {
            hold_again(job, &mut workspace, commit)?;
        }
    }
    // The workspace is not locked meanwhile, so that the task can be taken up by another worker.
    let began = Instant::now();
    let ran = match set_up {
        Ok(()) => job.shell().run(&request.command)?,
        Err(failure) => Err(failure),
    };
    if ran.is_err() {
        disk::check_space(&plan.worktrees)?;
    }
    let has_failed = ran.is_err();
    let outcome = verdict(ran, &missing, began);
    // Opening it discards what the check has left, before the agent looks. Work that has passed does
    // not wait for that, as the errand that frees the worker opens it next.
    if is_workers_own && has_failed {
        job.workspace().ok();
    }
    Ok(outcome)
}

/// Whether the worker's workspace has just this commit, so that the check can run where the build
/// is warm.
fn begin_in_place(job: &Job, commit: &CommitId) -> Result<bool> {
    let (mut workspace, branch) = (job.workspace()?, &job.site.branch);
    repair::retrying(&mut workspace, |workspace| {
        let held = workspace.state.held(branch).cloned();
        let Some(held) = held.filter(|held| held.published.as_ref() == Some(commit)) else {
            return Ok(false);
        };
        let is_there = workspace.is_exactly_at(branch, commit)?;
        if is_there {
            workspace.enter(Phase::Holding(Held { stage: Stage::Checking, ..held }))?;
        }
        Ok(is_there)
    })
}

/// Changes that were made after the commit have been saved, and are no part of what is checked.
fn hold_again(job: &Job, workspace: &mut Workspace, commit: &CommitId) -> Result<()> {
    let branch = &job.site.branch;
    let refs = TaskRefs::read(&job.repository, branch)?;
    if let Some(kept) = refs.saved().map(stray) {
        let updates = [Some(kept.clone()), refs.all.update(&branch.saved_ref(), None)];
        job.repository.update_refs(&Vec::from_iter(updates.into_iter().flatten()))?;
        workspace.state.strays.push(kept.name);
    }
    workspace.state.unshared = None;
    workspace.hold(Held {
        branch: branch.clone(),
        published: Some(commit.clone()),
        stage: Stage::Checking,
    })
}

/// `missing` says which submodules could not be fetched, as that may be why it failed.
fn verdict(ran: Result<String, CommandFailure>, missing: &[String], began: Instant) -> Outcome {
    let passed = ran.is_ok();
    let output =
        ran.unwrap_or_else(|failure| [&[failure.to_string()], missing].concat().join("\n"));
    Outcome::Checked { passed, output, took: began.elapsed() }
}
