//! The stored form of a worker. Its fields mean what they do in [`crate::worker`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::task::Question;
use super::{Record, Upgrade, v1};
use crate::action::Grounds;
use crate::errand::{self, Errand, Site};
use crate::observation::{EndedCall, Fingerprint, Obstacle, Remains, Request};
use crate::remedy::Reason;
use crate::worker::Cause;
use crate::{
    AccountName, ConversationId, LaunchId, Lease, ModelName, TaskId, Timestamp, Usd, WorkerName,
    WorkerState,
};

impl Record for Worker {
    const UPGRADES: &[Upgrade] = &[v1::upgrade_worker];
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Worker {
    pub name: WorkerName,
    pub host: String,
    pub last_launch: LaunchId,
    pub orders: Orders,
    pub slot: Slot,
    pub job: Option<Job>,
    pub errands: Errands,
    pub chat: Chat,
    pub inbox: Inbox,
    pub budget: MessageBudget,
    pub healing: Healing,
    #[serde(default)]
    pub loops: Option<LoopWatch>,
    pub status: Status,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub service: Service,
    pub paused: bool,
    pub restart: Option<Restart>,
    pub stop_now: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Service {
    Serving,
    Down,
    Off,
    Leaving { off: bool },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Restart {
    AfterTurn,
    Now,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Slot {
    pub agent: Option<Agent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vacancy: Option<Vacancy>,
    pub dormant: bool,
    pub version: Option<String>,
    pub unrecognised: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Vacancy {
    pub launch: LaunchId,
    pub ending_since: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Agent {
    pub launch: Launch,
    pub launched_at: Timestamp,
    pub pid: Option<u32>,
    pub phase: Phase,
    pub memory: Memory,
    pub background: Background,
    pub obstruction: Option<Obstruction>,
    pub proven: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub id: LaunchId,
    pub one_shot: bool,
    pub exit_within: Duration,
    pub account: AccountName,
    pub place: Option<String>,
    pub shared: bool,
    pub digest: u64,
    pub credentials: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Starting,
    Idle,
    Busy(Box<Turn>),
    Retiring { since: Timestamp },
    Killed { since: Timestamp },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Turn {
    pub purpose: Purpose,
    pub course: Course,
    pub replied: bool,
    pub tools_running: bool,
    pub tool_denied: bool,
    pub cost: Usd,
    pub watch: Watch,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Task,
    Chat,
    Probe,
    Clear,
    Compact,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Course {
    Running(Requests),
    Interrupted { since: Timestamp, grounds: Grounds },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Requests {
    pub asked: Option<Request>,
    pub waiting: Vec<Request>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Watch {
    pub heard_at: Timestamp,
    pub measured: Option<(Timestamp, Duration)>,
    pub state: WatchState,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WatchState {
    Listening,
    Measuring,
    Stalled,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Memory {
    pub loaded: Loaded,
    pub knows: Option<TaskId>,
    pub cannot_clear: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Loaded {
    Blank,
    Used(Option<ConversationId>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Background {
    pub jobs: u32,
    pub calm_at: Timestamp,
    pub leftovers: Leftovers,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Leftovers {
    None,
    Lingering { until: Timestamp },
    Stopping { until: Timestamp },
    Sweeping,
    Swept,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Obstruction {
    pub obstacle: Obstacle,
    pub detail: String,
    pub since: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done(String),
    Fail(String),
    Ask(String),
    Broken(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub lease: Lease,
    pub report: Option<Ending>,
    pub unreported_since: Option<Timestamp>,
    pub nudges: u8,
    pub clock: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ahead_of_messages: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Errands {
    pub running: Option<Errand>,
    pub claimed: bool,
    pub prepared: bool,
    pub place: Option<String>,
    #[serde(default)]
    pub place_is_new: bool,
    pub unshelved: Option<Unshelved>,
    pub retry: Option<ErrandRetry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Unshelved {
    pub task: TaskId,
    pub site: Option<Site>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ErrandRetry {
    pub purpose: errand::Purpose,
    pub why: String,
    pub since: Timestamp,
    pub retry_at: Timestamp,
    pub tries: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Chat {
    pub conversation: Option<ConversationId>,
    pub interrupted_by: Option<String>,
    pub last_turn: Timestamp,
    pub inquiry: Option<Inquiry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Inquiry {
    Open { question: Question, since: Timestamp },
    Ruled(Ruling),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ruling {
    Allow,
    Deny { why: String },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Inbox {
    pub messages: Vec<Message>,
    pub sent: usize,
    pub opening: usize,
    pub delayed: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Message {
    pub from: String,
    pub text: String,
    #[serde(default)]
    pub is_repeat: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MessageBudget {
    pub since: Timestamp,
    pub used: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Healing {
    pub trouble: Option<Trouble>,
    pub tries: Tries,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub cause: Cause,
    pub detail: String,
    pub since: Timestamp,
    pub stage: Stage,
    pub gave_up: bool,
    pub remains: Option<Remains>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Relaunch,
    Retry { at: Timestamp },
    Compact,
    Confirm,
    Answering,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tries {
    pub relaunches: u32,
    pub last_relaunch: Option<Timestamp>,
    pub retries: u32,
    pub stalls: u32,
    pub overflows: u32,
    pub replies_since_overflow: u32,
    pub excused: bool,
    pub deaths: Deaths,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Deaths {
    pub count: u32,
    pub expire_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LoopWatch {
    pub task: Option<TaskId>,
    pub calls: RecentCalls,
    pub stage: LoopStage,
    pub fingerprint: Option<Fingerprint>,
    pub comparison: Comparison,
    pub own_stops: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecentCalls {
    pub calls: Vec<(EndedCall, u32)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LoopStage {
    Counting,
    Warned,
    Heard,
    Stopped,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Comparison {
    Waiting { from: u32 },
    Asked(LaunchId),
    Begun,
    Unchanged,
    CatchingUp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    pub state: WorkerState,
    pub since: Timestamp,
    pub hold: Option<Hold>,
    pub recovered_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hold {
    pub kind: Reason,
    pub detail: String,
    pub since: Timestamp,
    pub wake: Wake,
    pub escalates_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wake {
    At(Timestamp),
    OnEvent,
}
