//! The stored form of a task. Its fields mean what they do in [`crate::task`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::delivery::{Assessment, Delivery, Stack, Work};
use super::{Record, Upgrade, v1, v2};
use crate::errand::{Feedback, Landing, Site};
use crate::observation::Call;
use crate::settings::QueueSpec;
use crate::source::{Item, Version};
use crate::task::Assumption;
use crate::{
    AccountName, CommitId, ConversationId, ModelName, QueueName, TaskId, Timestamp, Tokens, Usd,
    WorkerName,
};

impl Record for Task {
    const UPGRADES: &[Upgrade] = &[v1::upgrade_task, v2::upgrade_task];
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub id: TaskId,
    pub terms: Terms,
    pub added_at: Timestamp,
    pub stage: Stage,
    pub since: Timestamp,
    pub due_since: Timestamp,
    pub worker: Option<WorkerName>,
    pub workdir: Option<String>,
    pub host: String,
    pub token: u64,
    pub attempts: u32,
    pub attempt: Option<Attempt>,
    pub used: Used,
    pub cost: Usd,
    pub tokens: Tokens,
    pub conversation: Option<Conversation>,
    pub notes: Vec<PendingNote>,
    pub approved: Option<Call>,
    pub last_words: String,
    pub earlier_summaries: String,
    pub work: Option<Work>,
    pub delivery: Option<Delivery>,
    #[serde(default, skip_serializing_if = "Assessment::is_empty")]
    pub assessment: Assessment,
    pub rules: Option<Box<QueueSpec>>,
    pub claimants: Vec<WorkerName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item_version: Option<Version>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_wanted_by_person: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FollowUp {
    pub recap: Recap,
    pub conversation: Option<ConversationId>,
    pub unread_commits: Option<Landing>,
    pub resumed: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Recap {
    pub task: TaskId,
    pub text: String,
    pub result: String,
    pub diff: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    pub queue: QueueName,
    pub priority: i32,
    pub after: Vec<TaskId>,
    pub pinned_to: Option<WorkerName>,
    pub proposed_by: Option<WorkerName>,
    pub proposed_in: Option<TaskId>,
    pub depth: u32,
    pub item: Option<Item>,
    pub schedule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review_of: Option<ReviewOf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revert_of: Option<RevertOf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_plan: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RevertOf {
    pub task: TaskId,
    pub landing: Landing,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ReviewOf {
    pub task: TaskId,
    pub queue: QueueName,
    pub site: Box<Site>,
    pub commit: CommitId,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Proposed,
    Blocked,
    Left { why: String },
    Queued { not_before: Option<Timestamp> },
    Running,
    Verifying,
    Delivering { host: String },
    NeedsHuman { question: Question, parked: bool },
    Done { result: String },
    Objected { objection: String },
    Failed { reason: String, cause: Failure },
    Cancelled,
    Withdrawn,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Failure {
    Own,
    Rejected,
    Dependency { by_order: bool },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    Asked(String),
    Permission(Call),
    Unreported(String),
    Review(String),
    Unannounced(String),
    Looping(String),
    TakenOver,
    Stranded(TaskId),
    OutOfRounds(String),
    CiFails(String),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub begun: bool,
    pub reserved: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Used {
    pub failures: u32,
    pub deaths: u32,
    pub fixes: u32,
    pub conflicts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rut: Option<Rut>,
    pub time: Duration,
    pub cost: Usd,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Rut {
    pub gist: u64,
    pub times: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub id: ConversationId,
    pub account: AccountName,
    pub briefed: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PendingNote {
    pub note: Note,
    pub progress: Progress,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Retry { reason: String, workdir: Option<String> },
    HandOver { from: Option<WorkerName>, last_words: String, workdir: Option<String> },
    Interrupted { by: String },
    Nudge,
    Answer(String),
    Message { from: String, text: String },
    Correction { assumptions: Vec<Assumption>, answer: String },
    Approved(Call),
    Rejected { call: Call, why: String },
    Caveat(String),
    Feedback(Feedback),
    SameFailure,
    Continue,
    Probe,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Progress {
    Unsent,
    Sent,
    Joined,
    Answered,
    Read,
}
