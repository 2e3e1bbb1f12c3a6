//! The queue, the workers' records and the event log, behind transactions.
//!
//! The store keeps and finds; it decides nothing. On either back end there is one writer at a time,
//! and a commit that returns `Ok` has reached the disk.
//!
//! This crate is internal to Reveille. It is not offered as a library, and may change in any release.

mod copy;
#[cfg(feature = "postgres")]
mod database;
mod error;
mod migration;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;
mod unreadable;

use std::collections::BTreeMap;
use std::time::Duration;

pub use error::{Error, Result};
pub use migration::{FORMAT, backup_path};
use reveille_core::concern::ConcernKind;
use reveille_core::delivery::Check;
use reveille_core::health::SetAside;
use reveille_core::record;
use reveille_core::task::Terms;
use reveille_core::transcript::Line;
use reveille_core::{
    Account, AccountName, Event, Kind, QueueName, Task, TaskId, TaskState, Timestamp, TreeId,
    Worker, WorkerName,
};
pub use sqlite::Sqlite;
pub use unreadable::{Key, Unreadable};
#[cfg(feature = "postgres")]
pub use {database::Database, postgres::Address, postgres::Postgres};

/// How many lines of each worker's transcript are kept.
pub const TRANSCRIPT_LINES: u64 = 10_000;
/// How many replies are kept for clients that repeat a request.
const REPLIES: u64 = 10_000;
/// So that pruning never holds up a wake for long.
const PRUNED_AT_ONCE: u64 = 2000;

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

/// A task whose record cannot be read is given as a [`Task::stand_in`], except to a claim, and an
/// event or a line as one that says so. Any other such record is left out.
pub trait Read {
    fn format(&self) -> u32;
    /// When this transaction began, by the database's own clock if it has one.
    fn clock(&self) -> Option<Timestamp>;
    /// One of a few named records that belong to the fleet or to a host.
    fn fact(&self, name: &str) -> Result<Option<String>>;
    /// Those whose names begin so, each with the rest of its name.
    fn facts(&self, prefix: &str) -> Result<Vec<(String, String)>>;
    fn reply(&self, request: &str) -> Result<Option<String>>;

    fn task(&self, id: TaskId) -> Result<Option<Task>>;
    /// Cheaper than reading the task.
    fn task_state(&self, id: TaskId) -> Result<Option<TaskState>>;
    /// At most `chars` characters of it.
    fn task_text(&self, id: TaskId, chars: usize) -> Result<String>;
    fn task_key(&self, id: TaskId) -> Result<Option<String>>;
    fn task_with_key(&self, key: &str) -> Result<Option<TaskId>>;
    /// In order of id.
    fn tasks(&self, state: Option<TaskState>, after: TaskId, limit: usize) -> Result<Vec<Task>>;
    /// The newest, in order of id.
    fn newest_tasks(&self, limit: usize) -> Result<Vec<Task>>;
    /// The newest that fit, newest first.
    fn search(&self, filter: &TaskFilter) -> Result<Vec<Task>>;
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
    fn has_dependents(&self, id: TaskId) -> Result<bool>;
    /// The tasks that come after it, in order of id.
    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>>;
    fn counts(&self) -> Result<BTreeMap<QueueName, BTreeMap<TaskState, u64>>>;
    /// The earliest `due_since` among a queue's tasks in `state`, which is queued, running or verifying.
    fn due_since(&self, queue: &QueueName, state: TaskState) -> Result<Option<Timestamp>>;

    /// The queued task of the highest priority, and then the oldest, that is out of backoff and
    /// whose `only_for` is exactly this.
    fn next_task(&self, queue: &QueueName, only_for: Option<&WorkerName>) -> Result<Option<Task>> {
        self.next_task_that(queue, only_for, &|_| true)
    }
    /// The same among those that `fits`. It reads each one that it passes over.
    fn next_task_that(
        &self,
        queue: &QueueName,
        only_for: Option<&WorkerName>,
        fits: &dyn Fn(&Task) -> bool,
    ) -> Result<Option<Task>>;
    /// Every `only_for` among queued tasks.
    fn awaited_workers(&self) -> Result<Vec<WorkerName>>;
    fn reserved_for(&self, worker: &WorkerName) -> Result<Vec<Task>>;
    /// The task whose backoff ends first.
    fn next_in_backoff(&self) -> Result<Option<Task>>;

    /// Oldest first.
    fn checks(&self, task: TaskId) -> Result<Vec<Check>>;
    fn last_pass(&self, tree: &TreeId, command: &str) -> Result<Option<Timestamp>>;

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
    fn task_transcript(&self, id: TaskId, since: Timestamp, last: usize) -> Result<Vec<Line>>;

    /// What has been tallied for all time.
    fn totals(&self) -> Result<BTreeMap<String, u64>>;
    /// What has been tallied at other times, summed over each `step`.
    fn tallies(&self, since: Timestamp, step: Duration) -> Result<Vec<(Timestamp, String, u64)>>;

    /// For a record that its reader decodes, such as a fact.
    fn note_unreadable(&self, key: Key, why: &record::Error, text: &str);
    /// The records that this transaction could not read, since this was last called.
    fn take_unreadable(&self) -> Vec<Unreadable>;
    /// Oldest first.
    fn set_aside_since(&self, since: Timestamp) -> Result<Vec<SetAside>>;
}

pub trait Write: Read {
    fn set_fact(&mut self, name: &str, value: &str) -> Result<()>;
    fn delete_fact(&mut self, name: &str) -> Result<()>;
    fn remember_reply(&mut self, request: &str, reply: &str) -> Result<()>;
    /// Gives a task its id. It must be saved in the same transaction.
    fn new_task(&mut self, text: &str, key: Option<&str>, after: &[TaskId]) -> Result<TaskId>;
    /// The greatest id that has been given or skipped.
    fn last_id(&self) -> Result<TaskId>;
    /// No id up to this one will be given.
    fn skip_ids(&mut self, up_to: TaskId) -> Result<()>;
    fn save_task(&mut self, task: &Task) -> Result<Saved>;
    /// Gives a stored task these terms, and with `text` another text. Nothing else may change them.
    fn edit_task(&mut self, task: &Task, terms: &Terms, text: Option<&str>) -> Result<()>;
    /// The newest task must be kept, or its id would be given again.
    fn delete_task(&mut self, task: &Task) -> Result<()>;
    /// It is kept for as long as the task is.
    fn add_check(&mut self, task: TaskId, check: &Check) -> Result<()>;
    fn save_worker(&mut self, worker: &Worker, link: &str) -> Result<()>;
    fn delete_worker(&mut self, name: &WorkerName) -> Result<()>;
    fn save_account(&mut self, account: &Account) -> Result<()>;
    /// Keeps a copy. The record itself is for the caller to replace.
    fn set_aside(&mut self, record: &Unreadable, at: Timestamp) -> Result<()>;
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

/// What follows from saving a task.
#[derive(Debug, PartialEq, Eq)]
pub struct Saved {
    /// The state that it was stored in, unless it is new.
    pub was: Option<TaskState>,
    /// Those of the tasks that come after it that now can run, now cannot, or must wait again.
    pub affected: Vec<TaskId>,
}

/// Part of a numbered sequence, always returned oldest first.
#[derive(Clone, Copy, Debug)]
pub enum Page {
    After {
        seq: u64,
        limit: usize,
    },
    /// The last ones before this.
    Before {
        seq: u64,
        limit: usize,
    },
    Last(usize),
}

/// A task must fit every part that is given.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    /// Each must be in its text, in any case.
    pub words: Vec<String>,
    pub state: Option<TaskState>,
    /// It must be in one of these.
    pub queues: Option<Vec<QueueName>>,
    /// It must have one of these.
    pub concerns: Option<Vec<ConcernKind>>,
    pub before: Option<TaskId>,
    pub limit: usize,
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
