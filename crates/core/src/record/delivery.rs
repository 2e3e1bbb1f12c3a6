//! The stored form of a task's work and its delivery, and of a check. Their fields mean what they
//! do in [`crate::delivery`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Record;
use super::pull_request::PullRequest;
use crate::concern::{Concern, ConcernKind};
use crate::delivery::CheckVerdict;
use crate::errand::{Branch, Checked, Landing, Revision, Site};
use crate::task::Assumption;
use crate::{CommitId, TaskId, Timestamp, TreeId};

#[derive(Serialize, Deserialize)]
pub(crate) struct Work {
    pub site: Site,
    pub commit: Option<CommitId>,
    pub dirty: bool,
    pub landed: bool,
    pub landed_on: Option<CommitId>,
    pub approved: Option<CommitId>,
    pub is_behind: bool,
    pub is_shared: bool,
    pub red_base: Option<TreeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_back: Option<Landing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted_in: Option<TaskId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub result: String,
    pub gate: Gate,
    pub delay: Option<Delay>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gate {
    Revert(Landing),
    Commit,
    Verify(Verifying),
    Inspect(Inspecting),
    Reviewer(Reviewing),
    Review,
    Stack,
    Land(Place),
    PullRequest,
    Merged,
    Announce,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Verifying {
    pub step: VerifyStep,
    pub held: Option<Held>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum VerifyStep {
    Try(Trial),
    TryOwn(Trial),
    Confirm(RedBase),
    Combine,
    Wait { base: Revision, since: Timestamp },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Held {
    pub since: Timestamp,
    pub detail: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Trial {
    pub of: Checked,
    pub command: Option<String>,
    pub subject: Runs,
    pub base: Runs,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Runs {
    pub revision: Option<Revision>,
    pub passed: bool,
    pub failures: u32,
    pub output: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RedBase {
    pub base: Revision,
    pub output: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Inspecting {
    Diff,
    Experiments(Vec<PendingExperiment>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PendingExperiment {
    pub trial: Trial,
    pub files: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reviewing {
    Diff,
    Wanted(String),
    Asked(TaskId),
    Ended { review: TaskId, opinion: Opinion },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Opinion {
    Approves,
    Objects(String),
    NoVerdict(String),
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Assessment {
    pub findings: Findings,
    pub told: Vec<ConcernKind>,
    pub explanation: Response,
    pub dispute: Option<Dispute>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<Assumption>,
}

impl Assessment {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub commit: Option<CommitId>,
    pub tree: Option<TreeId>,
    pub concerns: Vec<Concern>,
    pub is_inspected: bool,
    pub accepted: Vec<ConcernKind>,
    pub approved_in: Option<TaskId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_plain_revert: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Response {
    #[default]
    Unasked,
    Awaited,
    Given(String),
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Dispute {
    pub rounds: u32,
    pub objection: String,
    pub reply: Response,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Place {
    pub progress: Progress,
    pub attempted: Vec<Landing>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Progress {
    Waiting,
    InBatch,
    Landing,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Delay {
    pub why: String,
    pub since: Timestamp,
    pub escalates_at: Timestamp,
    pub until: Option<Timestamp>,
    pub tries: u32,
    pub alone: bool,
}

impl Record for Check {}

#[derive(Serialize, Deserialize)]
pub(crate) struct Check {
    pub command: String,
    pub of: Checked,
    pub commit: Option<CommitId>,
    pub tree: Option<TreeId>,
    pub verdict: CheckVerdict,
    pub flaky: bool,
    pub ended_at: Timestamp,
    pub took: Duration,
    pub output: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stack {
    pub below: Vec<Lower>,
    pub built_on: Vec<CommitId>,
    pub targets: Vec<CommitId>,
    pub owes_review: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_base: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Lower {
    pub task: TaskId,
    pub standing: Standing,
    pub tip: Option<CommitId>,
    pub has_landed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<(u64, Branch)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Changing,
    Verified,
    Done,
    Abandoned,
}
