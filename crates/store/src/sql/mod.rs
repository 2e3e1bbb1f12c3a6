//! The statements that both back ends run. They are in SQLite's spelling.

mod read;
mod write;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use reveille_core::{QueueName, Task, TaskId, TaskState, Timestamp, WorkerName};
use serde::de::DeserializeOwned;

use crate::{Error, News, Result};

/// A database of format N has had the first N of these run. A released one is never edited.
pub(crate) const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];

/// A null has a type, as PostgreSQL wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
}

pub(crate) struct Row(pub(crate) Vec<Value>);

/// A back end's open transaction. Dropping it undoes it.
pub(crate) trait Session {
    fn query(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>>;
    /// For a statement whose result is not needed. Its failure may show only at a later call.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<()> {
        self.query(sql, values).map(drop)
    }
    /// What follows a `SELECT` that takes a row for this transaction.
    fn claim_clause(&self) -> &'static str;
    fn clock(&self) -> Option<Timestamp>;
    fn commit(self: Box<Self>, news: News) -> Result<()>;
}

pub(crate) struct Transaction<'a> {
    pub(crate) session: Box<dyn Session + 'a>,
    /// Written at the commit. PostgreSQL slows with each change to one row in one transaction.
    recounts: BTreeMap<(QueueName, TaskState), i32>,
    /// The last id that it has given.
    last_id: Option<TaskId>,
    /// The tasks that it has been asked for by id, as they now are. A busy one is asked for at each step.
    known: RefCell<BTreeMap<TaskId, Task>>,
    /// The workers whose transcripts have grown, and are cut to length at the commit.
    spoken: BTreeSet<WorkerName>,
}

pub(crate) fn check_format(found: u32) -> Result<u32> {
    let known = MIGRATIONS.len() as u32;
    if found > known { Err(Error::TooNew { found, known }) } else { Ok(found) }
}

impl Row {
    pub(crate) fn number(&self, column: usize) -> Option<u64> {
        if let Value::Integer(number) = self.0[column] { number?.try_into().ok() } else { None }
    }

    fn text(&self, column: usize) -> &str {
        if let Value::Text(Some(text)) = &self.0[column] { text } else { "" }
    }

    fn record<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(self.text(column))?)
    }
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(session: impl Session + 'a) -> Self {
        let (recounts, known, spoken) = Default::default();
        Self { session: Box::new(session), recounts, last_id: None, known, spoken }
    }
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::sql::Value::from($value)),*] };
}
use values;

macro_rules! conversions {
    ($($from:ty => $variant:ident($convert:expr),)+) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$from>> for Value {
            fn from(value: Option<$from>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

conversions! {
    &str => Text(str::to_owned),
    String => Text(std::convert::identity),
    i32 => Integer(i64::from),
    bool => Integer(i64::from),
    u64 => Integer(|number| number.try_into().unwrap_or(i64::MAX)),
    usize => Integer(|number| number.try_into().unwrap_or(i64::MAX)),
    TaskId => Integer(|id| id.0.try_into().unwrap_or(i64::MAX)),
    Timestamp => Integer(Timestamp::as_millis),
}
