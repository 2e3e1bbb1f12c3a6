//! The requests and replies that every front end uses, and their client.
//!
//! Each is one line of JSON on the daemon's socket. A daemon must serve older clients, so fields
//! and variants are added, and never changed. The types in [`view`] are what `--json` prints.
//!
//! This is the one crate of Reveille that is offered as a library. A program that compiles against
//! one release of it compiles against the later ones.

mod client;
mod home;
mod newer_kinds;
pub mod view;

pub use client::{Client, Unreachable};
pub use home::Home;
pub use newer_kinds::hide_newer_kinds;
use reveille_core::task::Decision;
use reveille_core::{Kind, QueueName, TaskId, TaskState, Timestamp, WorkerName};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered from the store, beside the engine rather than through it.
    Query(Query),
    /// Answered once the store has changed since `seen`, with the value to pass next time.
    Watch {
        seen: Option<u64>,
    },
    Command(Order),
    /// Answered once the engine has gone round its loop.
    Ping,
    /// Answered at the engine's next tick. The guardian always has one waiting.
    Pulse,
    Reload {
        caller: Caller,
    },
    Restart {
        caller: Caller,
    },
}

/// A command, under an id that makes it safe to send again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub caller: Caller,
    pub command: Command,
}

impl Order {
    pub fn new(caller: Caller, command: Command) -> Self {
        Self { id: uuid::Uuid::new_v4().to_string(), caller, command }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Person {
        name: String,
    },
    /// An agent may write and propose, but not decide.
    Agent {
        token: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// All or nothing. Replies with the ids.
    Add(Vec<NewTask>),
    Cancel(TaskId),
    Retry(TaskId),
    /// Retries each task of a queue that has failed, and ends the hold of its breaker. Replies with the ids.
    RetryQueue(QueueName),
    Decide {
        subject: Subject,
        decision: Decision,
    },
    /// Approves a task's review only if its work is at the commit whose id begins so.
    ApproveCommit {
        task: TaskId,
        commit: String,
    },
    /// Replies with the host that it is passed on to, if the worker is on another.
    Tell {
        worker: WorkerName,
        text: String,
    },
    Post {
        text: String,
    },
    /// Logs that `pane tell` would not type into a pane.
    NoteRefusal {
        target: String,
        state: String,
        evidence: String,
    },
    Pause(WorkerName),
    Resume(WorkerName),
    /// Starts or stops a group or a worker. With `only`, every other worker is stopped. Replies with the names.
    Switch {
        name: String,
        on: bool,
        only: bool,
    },
    Restart {
        worker: WorkerName,
        now: bool,
    },
    /// Drops a host that is silent or down, with its workers.
    ForgetHost(String),
    Down {
        now: bool,
    },
}

impl Command {
    /// The worker whose host must carry it out, if it is about one.
    pub fn worker(&self) -> Option<WorkerName> {
        match self {
            Self::Tell { worker, .. }
            | Self::Pause(worker)
            | Self::Resume(worker)
            | Self::Restart { worker, .. }
            | Self::Decide { subject: Subject::Worker(worker), .. } => Some(worker.clone()),
            Self::Switch { name, .. } => Some(name.as_str().into()),
            Self::Add(_)
            | Self::Cancel(_)
            | Self::Retry(_)
            | Self::RetryQueue(_)
            | Self::Decide { .. }
            | Self::ApproveCommit { .. }
            | Self::Post { .. }
            | Self::NoteRefusal { .. }
            | Self::ForgetHost(_)
            | Self::Down { .. } => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    pub text: String,
    pub queue: Option<QueueName>,
    pub key: Option<String>,
    pub priority: Option<i32>,
    #[serde(default)]
    pub after: Vec<TaskId>,
    pub worker: Option<WorkerName>,
    /// A shell command that must pass as well as its queue's `verify`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Task(TaskId),
    Worker(WorkerName),
}

impl From<&str> for Subject {
    fn from(word: &str) -> Self {
        word.parse().map_or_else(|_| Self::Worker(word.into()), Self::Task)
    }
}

/// Each is answered with the type of its name in [`view`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Status,
    Task(TaskId),
    /// One page. With `brief`, texts and results are cut to what a listing shows.
    Tasks {
        state: Option<TaskState>,
        after: TaskId,
        brief: bool,
    },
    /// Of these tasks; or, with none, of all.
    Progress {
        ids: Vec<TaskId>,
    },
    Events(EventQuery),
    Transcript {
        worker: WorkerName,
        after: Option<u64>,
        last: usize,
    },
    /// The newest tasks, cut short.
    Latest {
        count: usize,
    },
    TaskTranscript(TaskId),
    Diff(TaskId),
    Timeline {
        since: Timestamp,
        workers: Vec<WorkerName>,
    },
    Series {
        since: Timestamp,
    },
    Totals,
    Why(Subject),
    Doctor,
    Inbox,
    Overview,
    Report {
        since: Timestamp,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventQuery {
    pub after: u64,
    /// Instead of the page after `after`, this many of the newest.
    pub last: Option<usize>,
    pub kind: Option<Kind>,
    pub worker: Option<WorkerName>,
    pub task: Option<TaskId>,
}

pub type Reply = Result<serde_json::Value, Error>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// Which of the tasks in an `Add` is at fault, from 0.
    pub item: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Bad usage or input.
    Invalid,
    /// Well formed, but not possible or not allowed as things stand.
    Refused,
    /// The store or the daemon failed, and the same request may work later.
    Unavailable,
}

impl Error {
    pub fn invalid(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Invalid, message: message.to_string(), item: None }
    }

    pub fn refused(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Refused, ..Self::invalid(message) }
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Unavailable, ..Self::invalid(message) }
    }
}

pub fn reply(value: impl Serialize) -> Reply {
    serde_json::to_value(value).map_err(Error::unavailable)
}
