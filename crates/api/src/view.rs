//! What queries answer. Users script against these shapes, so fields are only ever added.

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use reveille_core::concern::{Concern, ConcernKind};
use reveille_core::delivery::CheckVerdict;
use reveille_core::errand::{Brief, Change, Checked, Landing, Site};
pub use reveille_core::forge::CiState;
use reveille_core::health::Finding;
pub use reveille_core::night::{Limit, QueueForecast};
use reveille_core::remedy::Reason;
pub use reveille_core::task::{Assumption, Choice, TextUse, Verb};
use reveille_core::transcript::Line;
use reveille_core::{
    AccountName, AgentName, ConversationId, ModelName, ProjectName, QueueName, TaskId, TaskState,
    Timestamp, Tokens, Usd, WorkerName, WorkerState,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub daemon: Daemon,
    pub workers: Vec<Worker>,
    pub queues: Vec<Queue>,
    pub accounts: Vec<Account>,
    /// Empty unless the store is shared.
    pub hosts: Vec<Host>,
    /// Those that are served or have unfinished tasks, with that of the fleet's own config first.
    #[serde(default)]
    pub projects: Vec<Project>,
    #[serde(default)]
    pub night: Option<Night>,
    /// How many tasks a night has had no time for. They are `blocked` until a person takes them up.
    #[serde(default)]
    pub left_for_later: u64,
}

/// The terms that are in force.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Night {
    pub since: Timestamp,
    pub until: Timestamp,
    pub leave_percent: Option<u8>,
    pub spend_usd: Option<Usd>,
    pub spent_usd: Usd,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Project {
    pub name: ProjectName,
    pub dir: PathBuf,
    pub config: Option<PathBuf>,
    /// Those of its queues.
    pub repos: Vec<PathBuf>,
    /// Whether its config is the one that has the fleet's workers.
    pub has_workers: bool,
    /// Whether its config is the one that `up` starts in any project that has been added.
    pub leads: bool,
    /// Whether a person has added it. If not, it is served only for the tasks that it has.
    pub added: bool,
    pub served: bool,
    /// Why its tasks cannot start.
    pub hold: Option<Hold>,
    pub tasks: Progress,
}

/// Every field is null while no daemon runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Daemon {
    pub pid: Option<u32>,
    pub guardian_pid: Option<u32>,
    pub version: Option<String>,
    pub since: Option<Timestamp>,
    pub config: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worker {
    pub name: WorkerName,
    pub state: WorkerState,
    pub since: Timestamp,
    pub task: Option<TaskId>,
    pub agent_pid: Option<u32>,
    pub account: AccountName,
    pub hold: Option<Hold>,
    pub host: String,
    pub agent: AgentName,
    pub in_pane: bool,
    #[serde(default)]
    pub sandboxed: bool,
    pub queues: Vec<QueueName>,
    /// These are true from the order on, while `state` waits for the work in hand to end.
    pub paused: bool,
    pub restarting: bool,
    pub messages_waiting: usize,
    /// How many messages of unknown kinds its agents have sent. They are ignored.
    pub unrecognised_messages: u64,
    /// That of its task.
    #[serde(default)]
    pub project: Option<ProjectName>,
    /// What it asks apart from any task.
    #[serde(default)]
    pub question: Option<WorkerQuestion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerQuestion {
    #[serde(flatten)]
    pub question: Question,
    /// As that of a task.
    pub version: String,
    pub choices: Vec<Choice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub kind: Reason,
    pub reason: String,
    pub ended_by: String,
    pub woken_by: String,
    pub wakes_at: Timestamp,
    pub escalates_at: Timestamp,
}

impl Hold {
    pub fn new(hold: &reveille_core::Hold, now: Timestamp) -> Self {
        let remedy = hold.kind.remedy();
        Self {
            kind: hold.kind,
            reason: hold.detail.clone(),
            ended_by: remedy.ended_by.to_owned(),
            woken_by: remedy.woken_by.to_owned(),
            wakes_at: hold.wakes_at(now),
            escalates_at: hold.escalates_at,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queue {
    pub name: QueueName,
    /// How many serve it.
    pub workers: usize,
    /// How many tasks are in each state.
    pub tasks: BTreeMap<TaskState, u64>,
    /// Since when its oldest queued task has waited.
    pub queued_since: Option<Timestamp>,
    /// That of its breaker.
    #[serde(default)]
    pub hold: Option<Hold>,
    #[serde(default)]
    pub project: ProjectName,
    /// Its name among those of all projects, which is the label of its [`Total`]s.
    #[serde(default)]
    pub full_name: QueueName,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub name: AccountName,
    pub hold: Option<Hold>,
    pub canary: Option<WorkerName>,
    /// When the limit that holds it, or that it is near, resets.
    pub resets_at: Option<Timestamp>,
    pub near_limit: bool,
    pub used_percent: Option<u8>,
    pub cost_today_usd: Usd,
    /// Each window that its agents have reported, and that has not reset since. The shortest is first.
    #[serde(default)]
    pub usage: Vec<Usage>,
    /// Its reserve, or the night's.
    #[serde(default)]
    pub leave_percent: Option<u8>,
    /// Its limits on single models, which hold only the tasks for those.
    #[serde(default)]
    pub model_limits: Vec<ModelLimit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelLimit {
    /// As a task, a queue or a worker names it; or else which worker's agent chose it, in words.
    pub model: String,
    pub resets_at: Option<Timestamp>,
    pub hold: Hold,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usage {
    /// `five-hour`, `weekly`, or else its length, such as `1d`.
    pub window: String,
    pub window_secs: u64,
    pub used_percent: u8,
    pub resets_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub state: TaskState,
    pub text: String,
    pub queue: QueueName,
    pub worker: Option<WorkerName>,
    pub attempts: u32,
    /// What it produced, or why it failed.
    pub result: Option<String>,
    pub priority: i32,
    pub key: Option<String>,
    pub after: Vec<TaskId>,
    pub pinned_to: Option<WorkerName>,
    pub proposed_by: Option<WorkerName>,
    /// The task during which it was proposed.
    pub proposed_in: Option<TaskId>,
    pub item: Option<reveille_core::source::Item>,
    pub schedule: Option<String>,
    pub work: Option<Work>,
    pub question: Option<Question>,
    pub hold: Option<Hold>,
    pub cost_usd: Usd,
    pub tokens: Tokens,
    pub added_at: Timestamp,
    pub since: Timestamp,
    /// Each run of `verify` that it waited for, oldest first. A listing leaves them out.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Its own test of done.
    #[serde(default)]
    pub verify: Option<String>,
    /// What a reviewer would want to know first about its latest work.
    #[serde(default)]
    pub concerns: Vec<Concern>,
    /// What its agent said of those. It clears none of them.
    #[serde(default)]
    pub explanation: Option<String>,
    /// The review that approved its work.
    #[serde(default)]
    pub reviewed_in: Option<TaskId>,
    /// Set if it is itself a review.
    #[serde(default)]
    pub review: Option<Review>,
    #[serde(default)]
    pub project: ProjectName,
    /// The one that it last ran on, or is to run on. Null if that is left to the agent.
    #[serde(default)]
    pub model: Option<ModelName>,
    /// Its agent's own id for it.
    #[serde(default)]
    pub conversation: Option<ConversationId>,
    /// The branch that it names in place of its queue's.
    #[serde(default)]
    pub base: Option<String>,
    #[serde(default)]
    pub follows: Option<Follows>,
    /// Set if it is a plan, to the tasks that it has proposed. A listing leaves those out.
    #[serde(default)]
    pub plan: Option<Vec<Task>>,
    #[serde(default)]
    pub messages_waiting: usize,
    /// Those of its agent that no person has settled, in full. A listing leaves them out.
    #[serde(default)]
    pub assumptions: Vec<Assumption>,
    /// The tasks whose work it is stacked on, and that are not done.
    #[serde(default)]
    pub stands_on: Vec<TaskId>,
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
    /// It changes whenever anything does that a person's decision about the task could rest on.
    #[serde(default)]
    pub version: String,
    /// The task whose landed work it takes back.
    #[serde(default)]
    pub reverts: Option<TaskId>,
    /// The task that takes its work back, or has. One that failed or was cancelled does not count.
    #[serde(default)]
    pub reverted_in: Option<TaskId>,
}

/// All that a person needs in order to decide about a task, as of one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub task: Task,
    pub choices: Vec<Choice>,
    /// Its agent's summary of work that is not yet done.
    pub summary: Option<String>,
    pub change: Option<Change>,
    /// Its commits when a person last sent it back.
    pub sent_back: Option<Landing>,
    /// The reviews of its work by other agents, oldest first.
    pub reviews: Vec<Task>,
}

impl Details {
    /// What it produced, or why it failed; or, until it is done, what its agent has said of its work.
    pub fn result(&self) -> Option<&str> {
        self.task.result.as_deref().or(self.summary.as_deref())
    }

    /// What it asks, unless that is a review, whose text only sums up its concerns and its result.
    pub fn asked(&self) -> Option<&str> {
        let question = self.task.question.as_ref().filter(|its| its.kind != QuestionKind::Review);
        question.map(|question| question.text.as_str())
    }

    /// Its concerns, but for those that only repeat its `assumptions`.
    pub fn found_concerns(&self) -> impl Iterator<Item = &Concern> {
        let Task { concerns, assumptions, .. } = &self.task;
        concerns.iter().filter(|its| its.kind != ConcernKind::Assumed || assumptions.is_empty())
    }
}

/// A task that may depend on the landed work of another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaterTask {
    pub id: TaskId,
    pub state: TaskState,
    pub title: String,
    /// Whether it comes after that task, at any remove.
    pub comes_after: bool,
    /// Its commits, if it has landed since in the same repository.
    pub landing: Option<Landing>,
}

/// One page of what a search has found: newest first, and cut short.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub tasks: Vec<Task>,
    /// The `before` of the next page, if there is one.
    pub next: Option<TaskId>,
}

/// As it was last seen. What it waits for is in its task's `hold`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: PullRequestState,
    /// The branch that it is aimed at.
    pub base: String,
    pub head: String,
    /// Those of `head`, while it is open.
    pub checks: Vec<CiCheck>,
    /// How often CI or people's remarks have sent the work back.
    pub rounds: u32,
}

reveille_core::words! {
    pub enum PullRequestState {
        Open = "open",
        Closed = "closed",
        Merged = "merged",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CiCheck {
    pub name: String,
    pub state: CiState,
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Follows {
    pub task: TaskId,
    /// Whether it got that task's conversation, and not only its text, result and diff. Null until that is known.
    pub resumed: Option<bool>,
}

/// How far a person has got with taking a task over.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Takeover {
    Unasked,
    AwaitingTurn,
    /// Its worker has yet to stop, or to save the work.
    Saving,
    Ready(Box<TakenWork>),
}

/// All that it takes to put a task's work and its conversation in a person's hands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TakenWork {
    /// For work in git. Any other is in `workdir`.
    pub site: Option<Site>,
    pub workdir: Option<PathBuf>,
    pub brief: Brief,
    pub timeout: std::time::Duration,
    pub worker: Option<WorkerName>,
    pub conversation: Option<ConversationId>,
    pub model: Option<ModelName>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    /// The task whose work it judges, and that work's last commit.
    pub of: TaskId,
    pub commit: String,
    /// Null unless it has given a verdict.
    pub approves: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub of: Checked,
    /// These two are null for work that is not in git.
    pub commit: Option<String>,
    pub tree: Option<String>,
    pub verdict: CheckVerdict,
    /// Whether it passed on a tree that had just failed.
    pub flaky: bool,
    /// When it ended.
    pub time: Timestamp,
    pub took_secs: f64,
    /// The end of what it printed.
    pub output: String,
}

impl Check {
    /// Whether the work would land as it was checked. The others are of the base, or are experiments.
    pub fn judges_the_work(&self) -> bool {
        matches!(self.of, Checked::Work | Checked::Candidate)
    }
}

/// Where a task's work is in git.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub repo: String,
    pub branch: String,
    pub commit: Option<String>,
    /// The ref that holds changes that were never committed, if there are any.
    pub saved: Option<String>,
    pub landed: bool,
    /// The commit that its own work begins after.
    #[serde(default)]
    pub start: Option<String>,
    /// The commit that a person approved.
    #[serde(default)]
    pub approved: Option<String>,
}

/// Something that waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxItem {
    pub kind: QuestionKind,
    /// What `approve` and the like take: a task's id or a worker's name. For an incident, what it is about.
    pub subject: String,
    pub text: String,
    pub fix: String,
    /// Null for what concerns the whole fleet.
    #[serde(default)]
    pub project: Option<ProjectName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub kind: QuestionKind,
    pub text: String,
    /// The commands that settle it.
    pub fix: String,
}

reveille_core::words! {
    pub enum QuestionKind {
        Question = "question",
        Permission = "permission",
        NoReport = "no-report",
        Review = "review",
        OnDone = "on-done",
        /// These three are only in the inbox.
        Proposal = "proposal",
        Incident = "incident",
        /// A pull request waits for a person on its forge.
        Merge = "merge",
    }
}

/// How many tasks are in each state.
pub type Progress = BTreeMap<TaskState, u64>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub seq: u64,
    #[serde(flatten)]
    pub event: reveille_core::Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Events {
    pub events: Vec<Event>,
    /// Where the next page starts.
    pub next: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TranscriptLine {
    pub seq: u64,
    #[serde(flatten)]
    pub line: Line,
}

/// The chain from what was asked about to what it finally waits on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Why {
    pub chain: Vec<Link>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub subject: String,
    pub state: String,
    pub explanation: String,
    pub hold: Option<Hold>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Doctor {
    pub healthy: bool,
    pub findings: Vec<Finding>,
    /// Filled in by `doctor --probe`.
    #[serde(default)]
    pub probes: Vec<Probe>,
    /// Filled in by `doctor --tonight`, whose failures are among the findings.
    #[serde(default)]
    pub tonight: Option<Tonight>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tonight {
    pub until: Timestamp,
    pub passed: Vec<Passed>,
    /// Those that have tasks left to do.
    pub queues: Vec<QueueForecast>,
}

/// Something that was tried, and works.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Passed {
    pub check: String,
    pub subject: String,
    pub detail: String,
}

/// All of one moment, so that a dashboard's verdict never contradicts its rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub status: Status,
    pub doctor: Doctor,
    pub inbox: Vec<InboxItem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub account: AccountName,
    pub worker: WorkerName,
    /// Why the turn did not run.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub since: Timestamp,
    pub until: Timestamp,
    pub done: u64,
    /// How many of those were reviews of other tasks.
    #[serde(default)]
    pub reviews: u64,
    pub failed: u64,
    /// Neither finished nor waiting for a person.
    pub open: u64,
    /// How many of those a night has had no time for.
    #[serde(default)]
    pub left_for_later: u64,
    pub cost_usd: Usd,
    /// The latest of each, with texts and results cut short.
    pub done_tasks: Vec<Task>,
    pub failed_tasks: Vec<Task>,
    /// Every task that was done in spite of a concern.
    #[serde(default)]
    pub done_with_concerns: Vec<Task>,
    /// The unfinished tasks that have one.
    #[serde(default)]
    pub pull_requests: Vec<Task>,
    pub needs_person: Vec<Finding>,
    /// Worker time, summed over workers.
    pub working_secs: f64,
    pub idle_secs: f64,
    pub lost_secs: BTreeMap<WorkerState, f64>,
    pub heals: u64,
    /// How many turns are missing from the cost, as their agents report none and have no `price`.
    #[serde(default)]
    pub unpriced_turns: u64,
    /// Those that anything has happened in.
    #[serde(default)]
    pub projects: Vec<ProjectReport>,
    /// What needs a person, riskiest first, and then the rest.
    #[serde(default)]
    pub items: Vec<ReportItem>,
    /// What the turns of that time went on. Only those that any went on are here.
    #[serde(default)]
    pub spent: Vec<Spent>,
    /// The few that cost the most or, with no costs, took the longest.
    #[serde(default)]
    pub costliest: Vec<TaskSpent>,
    #[serde(default)]
    pub accounts: Vec<AccountReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportItem {
    pub section: Section,
    /// Such as `task 3`, `worker w` or `account main`. For several tasks, it is their count.
    pub subject: String,
    /// More than one if they failed for one cause. None if it is about no task.
    pub tasks: Vec<ReportedTask>,
    /// What is asked, found or achieved, cut short.
    pub text: String,
    /// The riskiest is first.
    pub concerns: Vec<Concern>,
    /// Whether it is work that waits for an approval.
    pub is_in_review: bool,
    /// What deals with it.
    pub command: String,
    pub project: Option<ProjectName>,
}

impl ReportItem {
    /// What matters most about it. Of finished work, that is the riskiest of any concerns.
    pub fn gist(&self) -> &str {
        let is_for_review =
            self.section == Section::Concerns || self.section == Section::Held && self.is_in_review;
        self.concerns
            .first()
            .filter(|_| is_for_review)
            .map_or(&self.text, |riskiest| &riskiest.detail)
    }

    /// The worker whose own question it is.
    pub fn asking_worker(&self) -> Option<WorkerName> {
        let name =
            self.subject.strip_prefix("worker ").filter(|_| self.section == Section::Questions);
        name.map(Into::into)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportedTask {
    pub id: TaskId,
    pub state: TaskState,
    /// The first line of its text, cut short.
    pub title: String,
    pub version: String,
}

reveille_core::words! {
    /// In the order of a report.
    pub enum Section {
        Questions = "questions",
        Held = "held",
        Incidents = "incidents",
        Failures = "failures",
        Concerns = "concerns",
        Proposals = "proposals",
        Done = "done",
        Rest = "rest",
    }
}

impl Section {
    pub fn title(self) -> &'static str {
        match self {
            Self::Questions => "Questions and assumptions",
            Self::Held => "Held work",
            Self::Incidents => "What holds the fleet",
            Self::Failures => "Failed, by cause",
            Self::Concerns => "Done, with concerns",
            Self::Proposals => "Proposed",
            Self::Done => "Done",
            Self::Rest => "The rest",
        }
    }

    pub fn needs_person(self) -> bool {
        self < Self::Done
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spent {
    pub on: SpentOn,
    pub tasks: u64,
    /// The time that workers were at work on them.
    pub secs: f64,
    pub cost_usd: Usd,
}

reveille_core::words! {
    /// By what has become of each task.
    pub enum SpentOn {
        Done = "done",
        Waiting = "waiting",
        Unfinished = "unfinished",
        Failed = "failed",
        Reviews = "reviews",
        NoTask = "no-task",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskSpent {
    pub id: TaskId,
    pub title: String,
    pub secs: f64,
    pub cost_usd: Usd,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountReport {
    pub name: AccountName,
    pub turns: u64,
    pub cost_usd: Usd,
    /// As it is now.
    pub usage: Vec<Usage>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProjectReport {
    pub name: ProjectName,
    pub done: u64,
    pub failed: u64,
    pub open: u64,
    pub cost_usd: Usd,
}

/// The answer to a ping or a pulse.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pong {
    pub daemon: Daemon,
    /// Whether a `down` has been ordered, and whether every worker has since stopped.
    pub going_down: bool,
    pub down: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub heard_at: Timestamp,
    pub silent: bool,
    pub down: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    pub worker: WorkerName,
    pub spans: Vec<Span>,
}

/// A stretch of one state. A brief one that is no hold may have been folded into the one before it,
/// and a hold takes in the tries that did not end it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub state: WorkerState,
    pub from: Timestamp,
    pub to: Timestamp,
    /// The event that began it, unless that was before the time that was asked for.
    pub seq: Option<u64>,
    /// Who or what ended a hold. Null while it lasts.
    pub ended_by: Option<String>,
    /// Who or what is to end a hold that still lasts.
    #[serde(default)]
    pub to_be_ended_by: Option<String>,
    /// When it began, if that was before the time that was asked for.
    #[serde(default)]
    pub began: Option<Timestamp>,
}

impl Span {
    pub fn of(state: WorkerState, from: Timestamp, to: Timestamp) -> Self {
        Self { state, from, to, seq: None, ended_by: None, to_be_ended_by: None, began: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    /// The start of the log, if that is later than what was asked for.
    pub since: Timestamp,
    pub until: Timestamp,
    pub step_ms: u64,
    /// Only those in which something happened.
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Point {
    pub at: Timestamp,
    pub done: u64,
    pub failed: u64,
    pub cost_usd: Usd,
}

/// A count for all time, which never falls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Total {
    pub of: Measure,
    /// The queue, state, cause or account that it is for.
    pub label: String,
    pub value: f64,
}

reveille_core::words! {
    pub enum Measure {
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
        StateSeconds = "state-seconds",
        Heals = "heals",
        Refusals = "refusals",
        CostUsd = "cost-usd",
    }
}
