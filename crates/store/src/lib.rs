//! The queue, the workers' records and the event log, behind transactions.
//!
//! The store keeps and finds; it decides nothing. Writers take turns, on either back end. A commit that returns `Ok` has
//! reached the disk.

#[cfg(feature = "postgres")]
mod database;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::transcript::Line;
use reveille_core::{
    Account, AccountName, Event, Kind, QueueName, Task, TaskId, TaskState, Timestamp, Worker,
    WorkerName,
};
pub use sqlite::Sqlite;
#[cfg(feature = "postgres")]
pub use {database::Database, postgres::Address, postgres::Postgres};

/// How many lines of each worker's transcript are kept.
pub const TRANSCRIPT_LINES: u64 = 10_000;
/// How many replies are kept for clients that repeat a request.
const REPLIES: u64 = 10_000;
/// So that pruning never holds up a wake for long.
const PRUNED_AT_ONCE: u64 = 2000;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// After any of these from a commit, its outcome is unknown until the store is read again.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk is full; free some space, and try again")]
    Full,
    #[error("another program has the database locked")]
    Locked,
    #[error(
        "the database is of format {found}, and this Reveille reads up to {known}; upgrade Reveille"
    )]
    TooNew { found: u32, known: u32 },
    #[error("the database cannot be reached: {0}")]
    Away(String),
    #[error("the database failed: {0}")]
    Other(String),
}

pub trait Store {
    /// A consistent view, which holds up no writer.
    fn read(&mut self) -> Result<Box<dyn Read + '_>>;
    /// Dropping it without a commit undoes it.
    fn write(&mut self) -> Result<Box<dyn Write + '_>>;
}

/// What a commit means to other hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    #[default]
    None,
    /// Something that queries can see.
    Visible,
    /// Something that their workers may have to act on.
    Urgent,
}

pub trait Read {
    /// When this transaction began, by the database's own clock if it has one.
    fn clock(&self) -> Option<Timestamp>;
    /// One of a few named records that belong to the fleet or to a host.
    fn fact(&self, name: &str) -> Result<Option<String>>;
    /// Those whose names begin so, each with the rest of its name.
    fn facts(&self, prefix: &str) -> Result<Vec<(String, String)>>;
    fn reply(&self, request: &str) -> Result<Option<String>>;

    fn task(&self, id: TaskId) -> Result<Option<Task>>;
    /// At most `chars` characters of it.
    fn task_text(&self, id: TaskId, chars: usize) -> Result<String>;
    fn task_key(&self, id: TaskId) -> Result<Option<String>>;
    fn task_with_key(&self, key: &str) -> Result<Option<TaskId>>;
    /// In order of id.
    fn tasks(&self, state: Option<TaskState>, after: TaskId, limit: usize) -> Result<Vec<Task>>;
    fn last_task(&self) -> Result<TaskId>;
    /// The tasks of a queue that most recently entered `state`, which is done or failed.
    fn latest_finished(
        &self,
        queue: &QueueName,
        state: TaskState,
        limit: usize,
    ) -> Result<Vec<Task>>;
    /// The tasks of a queue that have been done, or have failed, since a time.
    fn count_finished(&self, queue: &QueueName, state: TaskState, since: Timestamp) -> Result<u64>;
    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>>;
    fn counts(&self) -> Result<BTreeMap<QueueName, BTreeMap<TaskState, u64>>>;
    /// The earliest `due_since` among a queue's tasks in `state`, which is queued, running or verifying.
    fn due_since(&self, queue: &QueueName, state: TaskState) -> Result<Option<Timestamp>>;

    /// The queued task of the highest priority, and then the oldest, that is out of backoff and
    /// whose `only_for` is exactly this.
    fn next_task(&self, queue: &QueueName, only_for: Option<&WorkerName>) -> Result<Option<Task>>;
    /// Every `only_for` among queued tasks.
    fn awaited_workers(&self) -> Result<Vec<WorkerName>>;
    fn reserved_for(&self, worker: &WorkerName) -> Result<Vec<Task>>;
    /// The task whose backoff ends first.
    fn next_in_backoff(&self) -> Result<Option<Task>>;

    fn workers(&self) -> Result<Vec<Worker>>;
    fn worker(&self, name: &WorkerName) -> Result<Option<Worker>>;
    /// The engine's own record of a worker.
    fn link(&self, name: &WorkerName) -> Result<String>;
    fn accounts(&self) -> Result<Vec<Account>>;
    fn account(&self, name: &AccountName) -> Result<Option<Account>>;

    fn events(&self, filter: &EventFilter) -> Result<Vec<(u64, Event)>>;
    fn last_event(&self) -> Result<u64>;
    fn first_event_since(&self, time: Timestamp) -> Result<Option<u64>>;
    fn transcript(&self, worker: &WorkerName, page: Page) -> Result<Vec<(u64, Line)>>;
    fn task_transcript(&self, id: TaskId, last: usize) -> Result<Vec<Line>>;

    /// What has been tallied for all time.
    fn totals(&self) -> Result<BTreeMap<String, u64>>;
    /// What has been tallied at other times, summed over each `step`.
    fn tallies(&self, since: Timestamp, step: Duration) -> Result<Vec<(Timestamp, String, u64)>>;
}

pub trait Write: Read {
    fn set_fact(&mut self, name: &str, value: &str) -> Result<()>;
    fn delete_fact(&mut self, name: &str) -> Result<()>;
    fn remember_reply(&mut self, request: &str, reply: &str) -> Result<()>;
    /// Gives a task its id. It must be saved in the same transaction.
    fn new_task(&mut self, text: &str, key: Option<&str>, after: &[TaskId]) -> Result<TaskId>;
    /// `was` is the state that it is stored in, unless it is new.
    fn save_task(&mut self, task: &Task, was: Option<TaskState>) -> Result<()>;
    /// The newest task must be kept, or its id would be given again.
    fn delete_task(&mut self, task: &Task) -> Result<()>;
    fn save_worker(&mut self, worker: &Worker, link: &str) -> Result<()>;
    fn delete_worker(&mut self, name: &WorkerName) -> Result<()>;
    fn save_account(&mut self, account: &Account) -> Result<()>;
    /// Returns the place in the log of the last.
    fn append_events(&mut self, events: &[Event]) -> Result<u64>;
    fn append_transcript(&mut self, worker: &WorkerName, line: &Line) -> Result<()>;
    /// The default time stands for all time.
    fn tally(&mut self, name: &str, at: Timestamp, amount: u64) -> Result<()>;
    /// Each of these deletes some of what is old, but never the newest, and returns whether more is left.
    fn prune_events(&mut self, below: u64, before: Timestamp) -> Result<bool>;
    fn prune_transcripts(&mut self, before: Timestamp) -> Result<bool>;
    fn commit(self: Box<Self>, news: News) -> Result<()>;
}

/// Part of a numbered sequence, always returned oldest first.
#[derive(Clone, Copy, Debug)]
pub enum Page {
    After { seq: u64, limit: usize },
    Last(usize),
}

#[derive(Clone, Debug)]
pub struct EventFilter {
    pub page: Page,
    pub kind: Option<Kind>,
    pub worker: Option<WorkerName>,
    pub task: Option<TaskId>,
    pub since: Option<Timestamp>,
}

impl From<Page> for EventFilter {
    fn from(page: Page) -> Self {
        Self { page, kind: None, worker: None, task: None, since: None }
    }
}
