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

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use client::{Client, Unreachable};
pub use home::Home;
pub use newer_kinds::hide_newer_kinds;
use reveille_core::AccountName;
use reveille_core::night::NightTerms;
use reveille_core::task::{Committed, Decision};
use reveille_core::text::shell_word;
use reveille_core::usage::Reading;
use reveille_core::{
    Kind, ModelName, ProjectName, QueueName, TaskId, TaskState, Timestamp, WorkerName,
};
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
    /// Replies with the project's name.
    ChangeProjects {
        caller: Caller,
        change: ProjectChange,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProjectChange {
    /// With the name of a project whose directory has gone, this is where that one now is.
    Add {
        config: PathBuf,
        name: Option<ProjectName>,
    },
    /// Serves a directory that has no config, for as long as it has tasks.
    Visit {
        dir: PathBuf,
    },
    Remove(ProjectName),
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
    /// Refuses what [`Self::Add`] would, and adds nothing. Replies with the entries' positions, in
    /// the order in which they would be added.
    CheckAdd(Vec<NewTask>),
    /// Only for a task that has not started.
    Edit {
        task: TaskId,
        changes: Changes,
    },
    Cancel(TaskId),
    Retry(TaskId),
    RetryWith {
        task: TaskId,
        note: Option<String>,
        model: Option<ModelName>,
    },
    /// A running task is taken when its agent's turn has ended, or `now`. [`Query::Takeover`] says when it has been.
    TakeOver {
        task: TaskId,
        now: bool,
    },
    /// Sends work that was taken over on through delivery. Unless it is `committed`, a worker does that.
    HandBack {
        task: TaskId,
        committed: Option<Committed>,
    },
    HandBackToAgent {
        task: TaskId,
        note: Option<String>,
    },
    TellTask {
        task: TaskId,
        text: String,
    },
    /// Retries each task of a queue that has failed, and ends the hold of its breaker. Replies with the ids.
    /// Its name may begin with its project's, as in `shop/default`.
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
    /// An approval with a person's words. The agent of a question gets them as part of the answer.
    ApproveWith {
        subject: Subject,
        text: String,
    },
    /// Adds a task that takes this one's landed work back, unless there is one. Replies with its id.
    Revert(TaskId),
    /// Carries `command` out only if the task or the worker still has the `version` that a person saw.
    IfUnchanged {
        subject: Subject,
        version: String,
        command: Box<Command>,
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
    /// Sets a night's terms, in place of any others. `usage` is what has just been read of each account's.
    BeginNight {
        terms: NightTerms,
        #[serde(default)]
        usage: BTreeMap<AccountName, Vec<Reading>>,
    },
    /// Lifts a night's terms, and takes up the tasks that one has left for later. Replies with their ids.
    EndNight,
    Down {
        now: bool,
    },
}

impl Command {
    /// Without any [`Self::IfUnchanged`] around it.
    pub fn unconditional(&self) -> &Self {
        if let Self::IfUnchanged { command, .. } = self { command.unconditional() } else { self }
    }

    /// For a person who has seen `version`.
    pub fn if_unchanged(self, subject: Subject, version: String) -> Self {
        Self::IfUnchanged { subject, version, command: Box::new(self) }
    }

    /// The worker whose host must carry it out, if it is about one.
    pub fn worker(&self) -> Option<WorkerName> {
        match self {
            Self::Tell { worker, .. }
            | Self::Pause(worker)
            | Self::Resume(worker)
            | Self::Restart { worker, .. }
            | Self::ApproveWith { subject: Subject::Worker(worker), .. }
            | Self::Decide { subject: Subject::Worker(worker), .. } => Some(worker.clone()),
            Self::Switch { name, .. } => Some(name.as_str().into()),
            Self::Add(_)
            | Self::CheckAdd(_)
            | Self::Edit { .. }
            | Self::RetryWith { .. }
            | Self::TakeOver { .. }
            | Self::HandBack { .. }
            | Self::HandBackToAgent { .. }
            | Self::TellTask { .. }
            | Self::Cancel(_)
            | Self::Retry(_)
            | Self::RetryQueue(_)
            | Self::Decide { .. }
            | Self::ApproveCommit { .. }
            | Self::ApproveWith { .. }
            | Self::Revert(_)
            | Self::IfUnchanged { .. }
            | Self::Post { .. }
            | Self::NoteRefusal { .. }
            | Self::ForgetHost(_)
            | Self::BeginNight { .. }
            | Self::EndNight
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
    /// Its name, or the absolute path of the directory that has its config. By default, that of the fleet's own config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    /// The branch that it starts from and lands on, in place of its queue's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The positions, from 0, of the other tasks in the same request that it comes after.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after_entries: Vec<usize>,
    /// The finished task whose conversation, work and terms it goes on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<TaskId>,
    /// Whether `text` is a goal, for which its agent is to propose tasks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_plan: bool,
}

/// What is left out stays as it is. An empty `model` or `verify` takes that away.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Changes {
    pub text: Option<String>,
    pub priority: Option<i32>,
    /// All that it comes after from now on.
    pub after: Option<Vec<TaskId>>,
    /// One of the same project.
    pub queue: Option<QueueName>,
    pub model: Option<ModelName>,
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
    /// The last lines of a task's transcript that are from `since` or later.
    TaskLines {
        task: TaskId,
        since: Timestamp,
        last: usize,
    },
    Takeover(TaskId),
    Details(TaskId),
    /// A list of [`view::LaterTask`]s, for a task that has landed.
    LaterTasks(TaskId),
    Search(Search),
    /// The `items` of a report, which cost much less than all of it.
    ReportItems {
        since: Timestamp,
        project: Option<ProjectName>,
    },
    Projects,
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
    /// A [`view::Report`] of one project's tasks. Worker time is still the whole fleet's.
    ProjectReport {
        since: Timestamp,
        project: ProjectName,
    },
}

/// A task must fit every part that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    /// Each word must be in its text, in any case. A number also finds the task with that id.
    pub text: String,
    pub state: Option<TaskState>,
    pub project: Option<ProjectName>,
    /// It must have one of these, if there are any.
    pub concerns: Vec<view::ConcernKind>,
    /// The `next` of the page before.
    pub before: Option<TaskId>,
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
    /// Only those from this time on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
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

    /// For a directory that has a config.
    pub fn not_served(dir: &Path) -> Self {
        let dir = dir.display().to_string();
        Self::invalid(format!(
            "{dir} has a config that this fleet does not serve\nhelp: run `reveille project add {}`, or give it a fleet of its own with REVEILLE_HOME",
            shell_word(&dir)
        ))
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
