//! Carrying out [`Errand`]s: workspaces, commits, checks, landings, and claims.
//!
//! Each runs in a process of its own, which outlives the daemon and leaves its outcome in a file.
//! This crate decides nothing about tasks. No text of a task ever becomes an argument or a name.
//!
//! | Module | Its job |
//! |---|---|
//! | `steps` | One file for each purpose of an errand. |
//! | `workspace` | A runner's private clone, and moving work in and out of it. |
//! | `history` | Which commits are a task's own, and copying them onto the base. |
//! | `repository` | The user's repository, its base and its remote. |
//! | `change` | Reading a task's change, for a person. |
//! | `kept` | The refs that are left in the user's repository, for `clean`. |
//! | `walls` | The sandbox for all that runs in a workspace. |
//! | `git` | Running git, and telling its answers from its failures. |
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

mod change;
mod checkouts;
mod disk;
mod error;
mod git;
mod history;
mod kept;
mod removal;
mod repository;
mod runner;
mod shell;
mod steps;
mod walls;
mod workspace;

use std::path::PathBuf;

pub use change::{ChangeReader, Found};
pub use checkouts::{default_branch_of, in_main_checkout, top_of};
pub use error::Error;
pub use git::{ChangedFile, How};
pub use kept::{KeptRef, KeptRefs, OnBase, RefKind};
pub use removal::remove_workspace;
use reveille_config::Tracker;
use reveille_core::WorkerName;
use reveille_core::errand::{Brief, Errand, Outcome, Purpose, Runner, Site};
use reveille_core::source::Item;
use reveille_trackers::ClaimRequest;
pub use runner::{ErrandDir, serve};
use serde::{Deserialize, Serialize};
pub use shell::CommandFailure;
pub use walls::Walls;
pub use workspace::{is_workspace, kept_beside};

use crate::error::Result;
use crate::steps::{
    Job, announce, check, combine, commit, find_merge, inspect, move_base, prepare, publish,
    rehearse, restack, revert, review, shelve, throwaway,
};

/// All that an errand's process is given. It may hold secrets, and is never written down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub errand: Errand,
    pub brief: Brief,
    pub runner: Runner,
    /// Where commands run for a task with no repository.
    pub workdir: PathBuf,
    pub worktrees: PathBuf,
    pub tracker: Option<Tracker>,
    #[serde(default)]
    pub walls: Walls,
}

fn carry_out(plan: &Plan) -> Outcome {
    let error = match plan.walls.around(&plan.worktrees, || dispatch(plan)) {
        Ok(outcome) => return outcome,
        // Tasks on the queue's own base can still be done, so this must hold no worker.
        Err(error @ Error::NoBase { .. }) if plan.brief.has_own_base => {
            return Outcome::Impossible(error.to_string());
        }
        Err(error) => error,
    };
    // A full disk or an old git makes git fail in many ways, none of which names the cause.
    let too_old =
        || git::check_version().err().filter(|why| matches!(why, Error::GitTooOld { .. }));
    let cause =
        error.is_from_git().then(|| disk::check_space(&plan.worktrees).err().or_else(too_old));
    let why = cause.flatten().unwrap_or(error).to_string();
    Outcome::Hindered(reveille_secrets::redact(&why).into_owned())
}

fn dispatch(plan: &Plan) -> Result<Outcome> {
    let Errand { site, purpose, .. } = &plan.errand;
    if plan.walls.policy.is_some() {
        reveille_sandbox::check_installed().map_err(walls::unavailable)?;
    }
    let job = || Job::new(plan, site.as_ref().ok_or(Error::NoRepo)?);
    match purpose {
        Purpose::Claim { item, claimants } => claim(plan, item, claimants),
        Purpose::Prepare => match site {
            Some(Site { review_of: Some(reviewed), .. }) => {
                throwaway::for_review(&job()?, reviewed)
            }
            Some(Site { is_for_plan: true, .. }) => throwaway::for_plan(&job()?),
            Some(_) | None => prepare::run(&job()?),
        },
        Purpose::Diff { tip } => review::diff(&job()?, tip),
        Purpose::Commit => commit::run(&job()?),
        Purpose::Revert(landing) => revert::run(&job()?, landing),
        Purpose::Check(request) if site.is_none() => check::run_in_workdir(plan, request),
        Purpose::Check(request) => check::run(&job()?, request),
        Purpose::Inspect(rules) => inspect::run(&job()?, rules),
        Purpose::Shelve { .. } if site.is_none() => {
            Ok(Outcome::Shelved { commit: None, dirty: false })
        }
        Purpose::Shelve { landed } => shelve::run(&job()?, *landed),
        Purpose::Restack { tip, .. } => restack::run(&job()?, tip),
        Purpose::Rehearse { verify, merges, needs_base } => {
            rehearse::run(&job()?, verify.as_deref(), *merges, *needs_base)
        }
        Purpose::FindBase => combine::find_base(&job()?),
        Purpose::Combine { entries } => combine::run(&job()?, entries),
        Purpose::MoveBase { landings } => move_base::run(&job()?, landings),
        Purpose::Publish { tip, occasion } => publish::run(&job()?, tip, occasion),
        Purpose::FindMerge { commit, number, head, into } => {
            find_merge::run(&job()?, commit.as_ref(), (*number, head), into)
        }
        Purpose::Announce { command, .. } if site.is_none() => {
            announce::run_in_workdir(plan, command.as_deref())
        }
        Purpose::Announce { command, landed } => {
            announce::run(&job()?, command.as_deref(), *landed)
        }
        Purpose::Stop | Purpose::Verify { .. } | Purpose::Rebase { .. } | Purpose::Land { .. } => {
            Ok(Outcome::Stopped)
        }
    }
}

fn claim(plan: &Plan, item: &Item, claimants: &[WorkerName]) -> Result<Outcome> {
    let Runner::Worker(worker) = &plan.runner else { return Err(Error::ClaimWithoutWorker) };
    let Some(tracker) = &plan.tracker else {
        return Ok(Outcome::Withdrawn(format!("source {} has left the config", item.source)));
    };
    let request = ClaimRequest { id: &item.id, worker, claimants, text: plan.brief.item_text };
    match reveille_trackers::open(tracker).and_then(|tracker| tracker.claim(&request)) {
        Ok(Ok(())) => Ok(Outcome::Claimed),
        Ok(Err(why)) => Ok(Outcome::Withdrawn(why.to_string())),
        Err(error) => match error.retry_at() {
            Some(until) => Ok(Outcome::Limited { why: error.to_string(), until }),
            None => Err(Error::Tracker(error)),
        },
    }
}
