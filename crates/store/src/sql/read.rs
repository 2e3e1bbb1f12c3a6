//! Queries. Those on the engine's path name their index, so that in SQLite a bad plan is an error.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::transcript::Line;
use reveille_core::{
    Account, AccountName, Event, QueueName, Task, TaskId, TaskState, Timestamp, Worker, WorkerName,
    record,
};
use serde::de::DeserializeOwned;

use super::{Row, Transaction, Value, values};
use crate::{Error, EventFilter, Page, Read, Result};

trait Stored: Sized {
    const READ: fn(&str) -> std::result::Result<Self, record::Error>;
}

macro_rules! stored {
    ($($kind:ty => $read:expr),+) => {$(
        impl Stored for $kind {
            const READ: fn(&str) -> std::result::Result<Self, record::Error> = $read;
        }
    )+};
}

stored!(
    Task => Task::from_record,
    Worker => Worker::from_record,
    Account => Account::from_record,
    Line => |text| Ok(serde_json::from_str(text)?)
);

impl From<record::Error> for Error {
    fn from(error: record::Error) -> Self {
        Self::Other(format!("a record is damaged: {error}"))
    }
}

impl Transaction<'_> {
    pub(super) fn number(&self, sql: &str, values: &[Value]) -> Result<Option<u64>> {
        Ok(self.session.query(sql, values)?.first().and_then(|row| row.number(0)))
    }

    fn text(&self, sql: &str, values: &[Value]) -> Result<Option<String>> {
        let value = self.session.query(sql, values)?.pop().and_then(|Row(mut values)| values.pop());
        Ok(if let Some(Value::Text(text)) = value { text } else { None })
    }

    fn records<T: Stored>(&self, sql: &str, values: &[Value]) -> Result<Vec<T>> {
        self.session.query(sql, values)?.iter().map(|row| Ok(T::READ(row.text(0))?)).collect()
    }

    /// `select` gives a `seq` and a record, and ends in a condition that more can be added to.
    fn page<T: DeserializeOwned>(
        &self,
        select: &str,
        values: &[Value],
        page: Page,
    ) -> Result<Vec<(u64, T)>> {
        let (after, order, limit) = match page {
            Page::After { seq, limit } => (seq, "ASC", limit),
            Page::Last(limit) => (0, "DESC", limit),
        };
        let sql = format!("{select} AND seq > ? ORDER BY seq {order} LIMIT ?");
        let mut rows = self.session.query(&sql, &[values, values![after, limit]].concat())?;
        rows.sort_by_key(|row| row.number(0));
        rows.iter().map(|row| Ok((row.number(0).unwrap_or(0), row.record(1)?))).collect()
    }
}

impl Read for Transaction<'_> {
    fn clock(&self) -> Option<Timestamp> {
        self.session.clock()
    }

    fn fact(&self, name: &str) -> Result<Option<String>> {
        self.text("SELECT value FROM facts WHERE name = ?", values![name])
    }

    fn facts(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let rows = self.session.query(
            "SELECT name, value FROM facts WHERE name >= ? AND name < ? ORDER BY name",
            values![prefix, format!("{prefix}{}", char::MAX)],
        )?;
        Ok(rows
            .iter()
            .map(|row| (row.text(0)[prefix.len()..].to_owned(), row.text(1).to_owned()))
            .collect())
    }

    fn reply(&self, request: &str) -> Result<Option<String>> {
        self.text("SELECT reply FROM replies WHERE request = ?", values![request])
    }

    fn task(&self, id: TaskId) -> Result<Option<Task>> {
        if let Some(task) = self.known.borrow().get(&id) {
            return Ok(Some(task.clone()));
        }
        let task: Option<Task> =
            self.records("SELECT record FROM tasks WHERE id = ?", values![id])?.pop();
        self.known.borrow_mut().extend(task.clone().map(|task| (id, task)));
        Ok(task)
    }

    fn task_text(&self, id: TaskId, chars: usize) -> Result<String> {
        // SQLite's own substr() stops at a NUL.
        let text =
            self.text("SELECT text FROM texts WHERE id = ?", values![id])?.unwrap_or_default();
        Ok(if chars < text.len() { text.chars().take(chars).collect() } else { text })
    }

    fn task_key(&self, id: TaskId) -> Result<Option<String>> {
        self.text("SELECT key FROM texts WHERE id = ?", values![id])
    }

    fn task_with_key(&self, key: &str) -> Result<Option<TaskId>> {
        Ok(self
            .number("SELECT id FROM texts INDEXED BY texts_by_key WHERE key = ?", values![key])?
            .map(TaskId))
    }

    fn tasks(&self, state: Option<TaskState>, after: TaskId, limit: usize) -> Result<Vec<Task>> {
        match state {
            None => self.records("SELECT record FROM tasks WHERE id > ? ORDER BY id LIMIT ?", values![after, limit]),
            Some(state) => self.records(
                &format!("SELECT record FROM tasks INDEXED BY tasks_by_state WHERE state = '{state}' AND id > ? ORDER BY id LIMIT ?"),
                values![after, limit],
            ),
        }
    }

    fn last_task(&self) -> Result<TaskId> {
        Ok(TaskId(self.number("SELECT max(id) FROM tasks", &[])?.unwrap_or(0)))
    }

    fn latest_finished(
        &self,
        queue: &QueueName,
        state: TaskState,
        limit: usize,
    ) -> Result<Vec<Task>> {
        self.records(
            "SELECT record FROM tasks INDEXED BY tasks_finished
             WHERE state IN ('done', 'failed') AND queue = ? AND state = ? ORDER BY since DESC LIMIT ?",
            values![queue.as_str(), state.as_str(), limit],
        )
    }

    fn count_finished(&self, queue: &QueueName, state: TaskState, since: Timestamp) -> Result<u64> {
        let sql = "SELECT count(*) FROM tasks INDEXED BY tasks_finished
                   WHERE state IN ('done', 'failed') AND queue = ? AND state = ? AND since >= ?";
        Ok(self.number(sql, values![queue.as_str(), state.as_str(), since])?.unwrap_or(0))
    }

    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>> {
        let rows = self
            .session
            .query("SELECT task FROM dependencies WHERE needs = ? ORDER BY task", values![id])?;
        Ok(rows.iter().filter_map(|row| row.number(0)).map(TaskId).collect())
    }

    fn counts(&self) -> Result<BTreeMap<QueueName, BTreeMap<TaskState, u64>>> {
        let mut counts: BTreeMap<QueueName, BTreeMap<_, _>> = BTreeMap::new();
        for row in
            self.session.query("SELECT queue, state, count FROM counts WHERE count > 0", &[])?
        {
            let state = row.text(1).parse().map_err(Error::Other)?;
            counts.entry(row.text(0).into()).or_default().insert(state, row.number(2).unwrap_or(0));
        }
        for ((queue, state), by) in &self.recounts {
            let count: &mut u64 =
                counts.entry(queue.clone()).or_default().entry(*state).or_default();
            *count = count.saturating_add_signed((*by).into());
        }
        counts.values_mut().for_each(|states| states.retain(|_, count| *count > 0));
        counts.retain(|_, states| !states.is_empty());
        Ok(counts)
    }

    fn due_since(&self, queue: &QueueName, state: TaskState) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(due_since) FROM tasks INDEXED BY tasks_due WHERE state IN ('queued', 'running', 'verifying') AND queue = ? AND state = ?";
        Ok(self.number(sql, values![queue.as_str(), state.as_str()])?.map(time))
    }

    fn next_task(&self, queue: &QueueName, only_for: Option<&WorkerName>) -> Result<Option<Task>> {
        let sql = format!(
            "SELECT record FROM tasks INDEXED BY tasks_to_claim
             WHERE state = 'queued' AND not_before IS NULL AND queue = ? AND only_for = ?
             ORDER BY priority DESC, id LIMIT 1 {}",
            self.session.claim_clause()
        );
        Ok(self
            .records(&sql, values![queue.as_str(), only_for.map_or("", WorkerName::as_str)])?
            .pop())
    }

    fn awaited_workers(&self) -> Result<Vec<WorkerName>> {
        // Stepping from name to name reads one entry for each, where DISTINCT would read them all.
        let sql = "SELECT min(only_for) FROM tasks INDEXED BY tasks_awaiting WHERE state = 'queued' AND only_for <> '' AND only_for > ?";
        let mut names: Vec<WorkerName> = Vec::new();
        while let Some(name) =
            self.text(sql, values![names.last().map_or("", WorkerName::as_str)])?
        {
            names.push(name.as_str().into());
        }
        Ok(names)
    }

    fn reserved_for(&self, worker: &WorkerName) -> Result<Vec<Task>> {
        self.records(
            "SELECT record FROM tasks INDEXED BY tasks_awaiting WHERE state = 'queued' AND only_for <> '' AND only_for = ? AND pinned = 0",
            values![worker.as_str()],
        )
    }

    fn next_in_backoff(&self) -> Result<Option<Task>> {
        let sql = "SELECT record FROM tasks INDEXED BY tasks_in_backoff WHERE not_before IS NOT NULL ORDER BY not_before LIMIT 1";
        Ok(self.records(sql, &[])?.pop())
    }

    fn workers(&self) -> Result<Vec<Worker>> {
        self.records("SELECT record FROM workers ORDER BY name", &[])
    }

    fn worker(&self, name: &WorkerName) -> Result<Option<Worker>> {
        Ok(self.records("SELECT record FROM workers WHERE name = ?", values![name.as_str()])?.pop())
    }

    fn link(&self, name: &WorkerName) -> Result<String> {
        Ok(self
            .text("SELECT link FROM workers WHERE name = ?", values![name.as_str()])?
            .unwrap_or_default())
    }

    fn accounts(&self) -> Result<Vec<Account>> {
        self.records("SELECT record FROM accounts ORDER BY name", &[])
    }

    fn account(&self, name: &AccountName) -> Result<Option<Account>> {
        Ok(self
            .records("SELECT record FROM accounts WHERE name = ?", values![name.as_str()])?
            .pop())
    }

    fn events(&self, filter: &EventFilter) -> Result<Vec<(u64, Event)>> {
        let conditions = [
            (" AND worker = ?", filter.worker.as_ref().map(|name| Value::from(name.as_str()))),
            (" AND task = ?", filter.task.map(Value::from)),
            (" AND at + 0 >= ?", filter.since.map(Value::from)),
        ];
        let (sql, values): (String, Vec<_>) =
            conditions.into_iter().filter_map(|(sql, value)| Some((sql, value?))).unzip();
        // The kind is spelled out, so that an index for one kind can be chosen.
        let kind = filter.kind.map_or("true".to_owned(), |kind| format!("kind = '{kind}'"));
        let of_state =
            filter.kind == Some(reveille_core::Kind::WorkerState) && filter.worker.is_some();
        let index = if of_state { "INDEXED BY events_of_state" } else { "" };
        self.page(
            &format!("SELECT seq, record FROM events {index} WHERE {kind}{sql}"),
            &values,
            filter.page,
        )
    }

    fn last_event(&self) -> Result<u64> {
        Ok(self.number("SELECT max(seq) FROM events", &[])?.unwrap_or(0))
    }

    fn first_event_since(&self, time: Timestamp) -> Result<Option<u64>> {
        self.number("SELECT seq FROM events INDEXED BY events_by_time WHERE at >= ? ORDER BY at, seq LIMIT 1", values![time])
    }

    fn transcript(&self, worker: &WorkerName, page: Page) -> Result<Vec<(u64, Line)>> {
        self.page(
            "SELECT seq, record FROM transcripts WHERE worker = ?",
            values![worker.as_str()],
            page,
        )
    }

    fn task_transcript(&self, id: TaskId, last: usize) -> Result<Vec<Line>> {
        let sql = "SELECT record FROM transcripts INDEXED BY transcripts_by_task WHERE task = ? ORDER BY at DESC, seq DESC LIMIT ?";
        Ok(self.records(sql, values![id, last])?.into_iter().rev().collect())
    }

    fn totals(&self) -> Result<BTreeMap<String, u64>> {
        let rows = self.session.query("SELECT name, amount FROM tallies WHERE at = 0", &[])?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.number(1).unwrap_or(0))).collect())
    }

    fn tallies(&self, since: Timestamp, step: Duration) -> Result<Vec<(Timestamp, String, u64)>> {
        let sql = "SELECT at - at % ?, name, CAST(sum(amount) AS BIGINT) FROM tallies WHERE at > 0 AND at >= ? GROUP BY 1, 2 ORDER BY 1, 2";
        let rows = self.session.query(sql, values![(step.as_millis() as u64).max(1), since])?;
        Ok(rows
            .iter()
            .map(|row| {
                (
                    time(row.number(0).unwrap_or(0)),
                    row.text(1).to_owned(),
                    row.number(2).unwrap_or(0),
                )
            })
            .collect())
    }
}

fn time(millis: u64) -> Timestamp {
    Timestamp::default() + Duration::from_millis(millis)
}
