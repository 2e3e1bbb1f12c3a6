//! The statements that both back ends run. They are in SQLite's spelling.
//!
//! `schema-1.sql` here is SQLite's first schema. The others are beside their back ends.

mod read;
mod search;
mod tasks;
mod write;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use reveille_core::{TaskId, Timestamp, WorkerName};

use crate::{Key, News, Result, Unreadable};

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
    /// Several statements, with no values.
    fn run_script(&self, sql: &str) -> Result<()>;
    fn set_format(&self, format: u32) -> Result<()>;
    /// What follows a `SELECT` that takes a row for this transaction.
    fn claim_clause(&self) -> &'static str;
    /// The operator that matches a pattern whatever the case of its ASCII letters.
    fn like(&self) -> &'static str;
    fn clock(&self) -> Option<Timestamp>;
    fn commit(self: Box<Self>, news: News) -> Result<()>;
}

pub(crate) struct Transaction<'a> {
    pub(crate) session: Box<dyn Session + 'a>,
    format: u32,
    recounts: tasks::Recounts,
    /// The last id that it has given.
    last_id: Option<TaskId>,
    cache: RefCell<tasks::Cache>,
    unreadable: RefCell<BTreeMap<Key, Unreadable>>,
    /// The workers whose transcripts have grown, and are cut to length at the commit.
    longer_transcripts: BTreeSet<WorkerName>,
}

impl Row {
    fn integer(&self, column: usize) -> Option<i64> {
        if let Value::Integer(number) = self.0.get(column)? { *number } else { None }
    }

    pub(crate) fn number(&self, column: usize) -> Option<u64> {
        self.integer(column)?.try_into().ok()
    }

    fn small_number(&self, column: usize) -> i32 {
        self.integer(column).and_then(|number| number.try_into().ok()).unwrap_or(0)
    }

    pub(crate) fn time(&self, column: usize) -> Timestamp {
        Timestamp::from_millis(self.integer(column).unwrap_or(0))
    }

    /// From the first column.
    fn task_id(&self) -> Option<TaskId> {
        self.number(0).map(TaskId)
    }

    pub(crate) fn text(&self, column: usize) -> &str {
        if let Some(Value::Text(Some(text))) = self.0.get(column) { text } else { "" }
    }
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(session: impl Session + 'a, format: u32) -> Self {
        let (recounts, cache, unreadable, longer_transcripts) = Default::default();
        let session = Box::new(session);
        Self { session, format, recounts, last_id: None, cache, unreadable, longer_transcripts }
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
