//! Work that is done for a worker, and not by its agent: git, `verify`, and claims in a tracker.
//!
//! A worker has one errand at a time, and a newer one takes the place of any that still runs. Each
//! is safe to run twice, so after a crash it is simply asked for again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::settings::Repo;
use crate::source::Item;
use crate::{LaunchId, TaskId, Timestamp, WorkerName};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Errand {
    /// From the same series as the worker's launches.
    pub id: LaunchId,
    pub task: TaskId,
    /// Where the task's work is, if it is in git.
    pub site: Option<Site>,
    pub purpose: Purpose,
    /// For the queue's own command.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub repo: Repo,
    pub branch: Branch,
    /// That of the task's latest lease, which says whose copy of the work is the newest.
    pub token: u64,
}

/// A task's branch. Its name has nothing of the task's text in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Branch(String);

impl Branch {
    /// Ids start again with each new store, and `salt` keeps those apart in one repository.
    pub fn of(task: TaskId, salt: u16) -> Self {
        Self(format!("{task}-{salt:04x}"))
    }

    pub fn name(&self) -> String {
        format!("reveille/{}", self.0)
    }

    /// Where each lease's work is put for other hosts.
    pub fn shared_refs(&self) -> String {
        format!("refs/reveille/shared/{}", self.0)
    }

    /// The ref that holds what was uncommitted, as one commit on top of the rest.
    pub fn saved_ref(&self) -> String {
        format!("refs/reveille/saved/{}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Take the item in its tracker, from nobody or from one of `claimants`.
    Claim { item: Item, claimants: Vec<WorkerName> },
    /// Put the task's work so far in the worker's worktree, or else a new branch from the base.
    Prepare,
    /// Commit what is uncommitted, and run the command.
    Verify { command: Option<String> },
    /// Put the branch on top of the base, and run the command unless the result is `verified`.
    Rebase { command: Option<String>, verified: Option<String> },
    /// Move the base to `new`, if it is at `old`.
    Land { old: String, new: String },
    /// Push the branch unless it has landed, and run the command.
    Announce { command: Option<String>, landed: bool },
    /// Save all that the worktree holds, and let go of the branch. One that has `landed` is deleted.
    Shelve { landed: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Claimed,
    /// The item is not ours to work on, for this reason.
    Withdrawn(String),
    /// `caveats` are for the agent.
    Prepared {
        dir: String,
        caveats: Vec<String>,
    },
    Verified {
        commit: Option<String>,
    },
    Rebased {
        old: String,
        new: String,
    },
    Landed,
    /// Git shows that the task moved the base from `old` to `new`, though the store does not.
    AlreadyLanded {
        old: String,
        new: String,
    },
    BaseMoved,
    Announced,
    Shelved {
        commit: Option<String>,
        dirty: bool,
    },
    /// The queue's own command failed, and this is the end of its output.
    CommandFailed(String),
    Conflict {
        onto: String,
        files: String,
    },
    /// It could not be done, through no fault of the work.
    Hindered(String),
}

/// What an errand needs to know of its task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    /// The first line of its text.
    pub title: String,
    pub result: String,
    /// The commits of the tasks that it comes after.
    pub dependencies: Vec<String>,
    /// With its id, this names the task in git. An older daemon sends neither this nor `landed`.
    #[serde(default)]
    pub added_at: Option<Timestamp>,
    /// Whether the store has it as landed.
    #[serde(default)]
    pub landed: bool,
}
