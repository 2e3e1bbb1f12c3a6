//! What Reveille and a forge say to each other about a task's pull request.
//!
//! A [`Request`] is worked out from the task's record alone, and each is safe to send twice. So a
//! crash needs no recovery: the next poll asks for whatever is still missing.
//!
//! A [`Sighting`] and a [`Reply`] are stored with their task, so their JSON is only ever added to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::concern::Concern;
use crate::delivery::Check;
use crate::source::Item;
use crate::{CommitId, ModelName, TaskId, Timestamp, Usd, words};

/// What one task needs of its forge now.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub task: TaskId,
    /// No pull request of its own is older than this.
    pub added_at: Timestamp,
    pub branch: String,
    pub seen: Option<Sighting>,
    /// The number of an earlier one from the same branch, which has ended and no longer counts.
    pub earlier: Option<u64>,
    pub pushed: CommitId,
    /// The commit that its own work begins after.
    pub start: Option<CommitId>,
    /// The ids of the remarks that its agent has been given.
    pub heard: BTreeSet<String>,
    /// Whether CI is expected to report soon. A forge does not count that as a change.
    pub awaits_ci: bool,
    pub change: Option<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Open(Box<Description>),
    Retarget(String),
    Reply(Reply),
    /// Only while the pull request is at `head` and its base at `base`, as those were verified together.
    Merge {
        head: CommitId,
        base: CommitId,
        squash: bool,
    },
    /// Tell its readers that the agent has stopped. The comment carries this id, as a reply does.
    Stopped(u64),
    Close,
    /// Git shows that this commit has merged it, and the forge has not noticed.
    CloseAsMerged(CommitId),
}

/// All that a new pull request says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    pub base: String,
    /// The repository's own, if it has one.
    pub template: String,
    pub asked: String,
    pub done: String,
    pub checks: Vec<Check>,
    pub concerns: Vec<Concern>,
    /// What its agent said of those.
    pub explanation: Option<String>,
    pub cost: Usd,
    pub model: Option<ModelName>,
    pub item: Option<Item>,
    /// The pull request that it is stacked on.
    pub stands_on: Option<u64>,
}

/// What is posted after each time that the agent has had the work back.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reply {
    /// The comment carries this, so that it is never posted twice.
    pub id: u64,
    pub prompt: Prompt,
    pub answer: String,
    pub commit: CommitId,
    pub is_new_commit: bool,
    pub concerns: Vec<Concern>,
}

/// What a reply is in answer to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Prompt {
    /// The names of checks.
    pub failed: Vec<String>,
    /// The addresses of remarks.
    pub remarks: Vec<String>,
}

/// What came of one [`Request`].
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub task: TaskId,
    pub seen: Option<Sighting>,
    /// Set if the sighting does not show what came of the change.
    pub changed: Option<Changed>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Changed {
    /// The comment with this id is there.
    Commented(u64),
    /// There was none to close.
    NeverOpened,
    NotMerged(NotMerged),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotMerged {
    /// It has changed, or the forge is still working out whether it merges.
    Outdated,
    BaseMoved,
    /// The forge wants the branch to have all of the base first.
    Behind,
    Refused(String),
}

/// Why a forge could not be asked, or would not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trouble {
    /// With its fix.
    pub why: String,
    /// When the forge says that it will answer again.
    pub until: Option<Timestamp>,
    /// Whether it will not pass by itself, as with a token that has expired.
    pub needs_person: bool,
}

/// A pull request as it was last seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sighting {
    pub number: u64,
    pub url: String,
    pub state: State,
    pub head: CommitId,
    /// The branch that it is to be merged into.
    pub base: String,
    pub updated_at: Timestamp,
    /// The commit of the base that it may conflict with. Only git can say for certain.
    pub may_conflict_with: Option<CommitId>,
    /// Those of `head`.
    pub checks: Vec<CiCheck>,
    /// Those of people who may write to the repository, and that its agent has not been given.
    pub remarks: Vec<Remark>,
    /// Those of the same people whose latest review asks for changes.
    pub objectors: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Closed,
    /// With the last commit that the merge put on its base.
    Merged(CommitId),
}

/// A status or a check run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CiCheck {
    pub name: String,
    pub state: CiState,
    pub url: String,
    /// For a failure, the useful part of what it printed.
    pub log: String,
    /// For a failure, how the check of that name stands on the base's tip, and on the task's start.
    pub on_base: Option<CiState>,
    pub on_start: Option<CiState>,
}

words! {
    pub enum CiState {
        Pending = "pending",
        Passed = "passed",
        Failed = "failed",
        /// It was cancelled, or waits for a person's leave to run. That says nothing of the work.
        NoVerdict = "no-verdict",
    }
}

/// A comment, a review or a review's comment on a line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Remark {
    pub id: String,
    pub author: String,
    pub url: String,
    /// A file, with its line if there is one.
    pub place: Option<String>,
    pub requests_changes: bool,
    pub text: String,
}

/// Whether this is a task's branch, as the base of a stacked pull request is.
pub(crate) fn is_task_branch(name: &str) -> bool {
    name.starts_with("reveille/")
}
