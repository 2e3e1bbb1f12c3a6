//! The stored form of a task's pull request. Its fields mean what they do in
//! [`PullRequest`](crate::delivery::PullRequest).

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::errand::Published;
use crate::forge::{Prompt, Reply, Sighting, Trouble};
use crate::{CommitId, Timestamp};

#[derive(Serialize, Deserialize)]
pub(crate) struct PullRequest {
    pub branch: Published,
    pub taken_in: Option<CommitId>,
    pub base: String,
    pub template: String,
    pub phase: Phase,
    pub earlier: Option<u64>,
    pub stale_head: Option<CommitId>,
    pub false_conflict: Option<CommitId>,
    pub ci: Ci,
    pub dialogue: Dialogue,
    pub merging: Merging,
    pub setbacks: u32,
    pub waiting: Waiting,
    pub outage: Option<Outage>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Unpushed,
    Pushed,
    Seen(Box<Sighting>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outage {
    pub trouble: Trouble,
    pub since: Timestamp,
    pub escalates_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ci {
    pub since: Timestamp,
    pub is_overdue: bool,
    pub quiet_polls: u8,
    pub blame: Blame,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Blame {
    Open,
    Base,
    UpToDate,
    Told,
    Waived,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Dialogue {
    pub answered: BTreeSet<String>,
    pub rounds: u32,
    pub more_rounds: u32,
    pub round: Option<Round>,
    pub outbox: Vec<Reply>,
    pub notice: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Round {
    pub remarks: BTreeSet<String>,
    pub prompt: Prompt,
    pub answer: Option<String>,
    pub has_pushed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Merging {
    Idle,
    Due,
    TriedOn(CommitId),
    Behind,
    Outdated,
    Refused { why: String, at: Timestamp },
    FoundInGit(CommitId),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Waiting {
    Forge,
    Ci(Vec<String>),
    SilentCi(Vec<String>),
    RedBase(Vec<String>),
    Turn,
    Merge,
    Person(String),
    Below,
}
