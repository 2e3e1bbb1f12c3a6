//! Carrying out a worker's [`Errand`]s: worktrees, `verify`, landing, and claims.
//!
//! Each runs in a process of its own, which outlives the daemon and leaves its outcome in a file.
//! This crate decides nothing about tasks. No text of a task ever becomes an argument or a name.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

mod error;
mod git;
mod land;
mod landing_mark;
mod repository;
mod runner;
mod share;
mod shell;
mod worktree;

use std::path::PathBuf;

pub use error::Error;
pub use repository::diff;
use reveille_config::Tracker;
use reveille_core::WorkerName;
use reveille_core::errand::{Brief, Errand, Outcome, Purpose};
pub use runner::{ErrandDir, serve};
use serde::{Deserialize, Serialize};
pub use shell::CommandFailure;

use crate::error::Result;
use crate::landing_mark::LandingMark;
use crate::shell::Shell;
use crate::worktree::Worktree;

/// All that an errand's process is given. It may hold secrets, and is never written down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub errand: Errand,
    pub brief: Brief,
    pub worker: WorkerName,
    /// Where commands run for a task with no repository.
    pub workdir: PathBuf,
    pub worktrees: PathBuf,
    pub tracker: Option<Tracker>,
}

fn carry_out(plan: &Plan) -> Result<Outcome> {
    let Plan { errand, brief, worker, .. } = plan;
    if let Purpose::Claim { item, claimants } = &errand.purpose {
        let Some(tracker) = &plan.tracker else {
            return Ok(Outcome::Withdrawn(format!("source {} has left the config", item.source)));
        };
        let claimed = reveille_trackers::open(tracker)
            .and_then(|tracker| tracker.claim(&item.id, worker, claimants));
        return Ok(claimed
            .map_err(Error::Tracker)?
            .map_or_else(|why| Outcome::Withdrawn(why.to_string()), |()| Outcome::Claimed));
    }
    let tree = errand
        .site
        .as_ref()
        .map(|site| Worktree::open(site, &plan.worktrees, worker))
        .transpose()?;
    let shell = Shell::new(plan, tree.as_ref());
    let mark = tree.as_ref().and_then(|tree| LandingMark::of(plan, &tree.repository));
    match (&errand.purpose, &tree) {
        (Purpose::Prepare, Some(tree)) => tree.prepare(&brief.dependencies, mark.as_ref(), &shell),
        (Purpose::Verify { command }, Some(tree)) => {
            land::verify(tree, brief, command.as_deref(), &shell)
        }
        (Purpose::Verify { command }, None) => Ok(shell
            .run(command.as_deref())?
            .map_or_else(Outcome::from, |()| Outcome::Verified { commit: None })),
        (Purpose::Rebase { command, verified }, Some(tree)) => {
            land::rebase(tree, command.as_deref(), verified.as_deref(), mark.as_ref(), &shell)
        }
        (Purpose::Land { old, new }, Some(tree)) => {
            land::land(&tree.repository, old, new, mark.as_ref())
        }
        (Purpose::Announce { command, landed }, tree) => {
            tree.iter().filter(|_| !landed).try_for_each(Worktree::push_branch)?;
            Ok(shell.run(command.as_deref())?.map_or_else(Outcome::from, |()| Outcome::Announced))
        }
        (Purpose::Shelve { landed }, Some(tree)) => tree.shelve(*landed),
        (Purpose::Shelve { .. }, None) => Ok(Outcome::Shelved { commit: None, dirty: false }),
        (
            Purpose::Claim { .. }
            | Purpose::Prepare
            | Purpose::Rebase { .. }
            | Purpose::Land { .. },
            _,
        ) => Err(Error::NoRepo),
    }
}
