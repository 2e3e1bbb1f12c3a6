//! Queries. Those on the engine's path name their index, so that a bad plan is an error.

use std::collections::BTreeMap;

use reveille_core::transcript::Line;
use reveille_core::{
    Account, AccountName, Event, QueueName, Task, TaskId, TaskState, Timestamp, Worker, WorkerName,
};
use rusqlite::types::{FromSql, ToSql};
use rusqlite::{OptionalExtension, Params, params};
use serde::de::DeserializeOwned;

use super::Transaction;
use crate::{Error, EventFilter, Page, Read, Result};

impl Transaction<'_> {
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        let value = self.0.prepare_cached(sql)?.query_row(params, |row| row.get::<_, Option<T>>(0));
        Ok(value.optional()?.flatten())
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&rusqlite::Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| record(row, 0))
    }

    /// `select` gives a `seq` and a record, and ends in a condition that more can be added to.
    fn page<T: DeserializeOwned>(
        &self,
        select: &str,
        values: &[&dyn ToSql],
        page: Page,
    ) -> Result<Vec<(u64, T)>> {
        let (after, order, limit) = match page {
            Page::After { seq, limit } => (seq, "ASC", limit),
            Page::Last(limit) => (0, "DESC", limit),
        };
        let [after, limit] =
            [after, limit as u64].map(|number| i64::try_from(number).unwrap_or(i64::MAX));
        let sql = format!("{select} AND seq > ? ORDER BY seq {order} LIMIT ?");
        let values = [values, &[&after, &limit]].concat();
        let mut rows =
            self.rows(&sql, values.as_slice(), |row| Ok((row.get(0)?, record(row, 1)?)))?;
        rows.sort_by_key(|(seq, _)| *seq);
        Ok(rows)
    }
}

fn record<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<T> {
    let json = row.get_ref(column)?.as_str().map_err(|error| Error::Other(error.to_string()))?;
    Ok(serde_json::from_str(json)?)
}

impl Read for Transaction<'_> {
    fn fact(&self, name: &str) -> Result<Option<String>> {
        self.value("SELECT value FROM facts WHERE name = ?", [name])
    }

    fn reply(&self, request: &str) -> Result<Option<String>> {
        self.value("SELECT reply FROM replies WHERE request = ?", [request])
    }

    fn task(&self, id: TaskId) -> Result<Option<Task>> {
        Ok(self.records("SELECT record FROM tasks WHERE id = ?", [id.0])?.pop())
    }

    fn task_text(&self, id: TaskId, chars: usize) -> Result<String> {
        // SQLite's own substr() stops at a NUL.
        let mut text: String =
            self.value("SELECT text FROM texts WHERE id = ?", [id.0])?.unwrap_or_default();
        if chars < text.len() {
            text = text.chars().take(chars).collect();
        }
        Ok(text)
    }

    fn task_key(&self, id: TaskId) -> Result<Option<String>> {
        self.value("SELECT key FROM texts WHERE id = ?", [id.0])
    }

    fn task_with_key(&self, key: &str) -> Result<Option<TaskId>> {
        Ok(self
            .value("SELECT id FROM texts INDEXED BY texts_by_key WHERE key = ?", [key])?
            .map(TaskId))
    }

    fn tasks(&self, state: Option<TaskState>, after: TaskId, limit: usize) -> Result<Vec<Task>> {
        match state {
            None => self.records("SELECT record FROM tasks WHERE id > ? ORDER BY id LIMIT ?", params![after.0, limit]),
            Some(state) => self.records(
                "SELECT record FROM tasks INDEXED BY tasks_by_state WHERE state = ? AND id > ? ORDER BY id LIMIT ?",
                params![state.as_str(), after.0, limit],
            ),
        }
    }

    fn last_task(&self) -> Result<TaskId> {
        Ok(TaskId(self.value("SELECT max(id) FROM tasks", [])?.unwrap_or(0)))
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
            params![queue.as_str(), state.as_str(), limit],
        )
    }

    fn count_finished(&self, queue: &QueueName, state: TaskState, since: Timestamp) -> Result<u64> {
        let count = self.value(
            "SELECT count(*) FROM tasks INDEXED BY tasks_finished
             WHERE state IN ('done', 'failed') AND queue = ? AND state = ? AND since >= ?",
            params![queue.as_str(), state.as_str(), since.as_millis()],
        );
        Ok(count?.unwrap_or(0))
    }

    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>> {
        self.rows("SELECT task FROM dependencies WHERE needs = ?", [id.0], |row| {
            Ok(TaskId(row.get(0)?))
        })
    }

    fn counts(&self) -> Result<BTreeMap<QueueName, BTreeMap<TaskState, u64>>> {
        let mut counts: BTreeMap<QueueName, BTreeMap<_, _>> = BTreeMap::new();
        let read = |row: &rusqlite::Row| Ok(<(String, String, u64)>::try_from(row)?);
        for (queue, state, count) in
            self.rows("SELECT queue, state, count FROM counts WHERE count > 0", [], read)?
        {
            counts
                .entry(queue.as_str().into())
                .or_default()
                .insert(state.parse().map_err(Error::Other)?, count);
        }
        Ok(counts)
    }

    fn due_since(&self, queue: &QueueName) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(due_since) FROM tasks INDEXED BY tasks_due WHERE state IN ('queued', 'running', 'verifying') AND queue = ?";
        Ok(self.value(sql, [queue.as_str()])?.map(Timestamp::from_millis))
    }

    fn next_task(&self, queue: &QueueName, only_for: Option<&WorkerName>) -> Result<Option<Task>> {
        let tasks = self.records(
            "SELECT record FROM tasks INDEXED BY tasks_to_claim
             WHERE state = 'queued' AND not_before IS NULL AND queue = ? AND only_for IS ?
             ORDER BY priority DESC, id LIMIT 1",
            params![queue.as_str(), only_for.map(WorkerName::as_str)],
        );
        Ok(tasks?.pop())
    }

    fn awaited_workers(&self) -> Result<Vec<WorkerName>> {
        // Stepping from name to name reads one entry for each, where DISTINCT would read them all.
        let sql = "SELECT min(only_for) FROM tasks INDEXED BY tasks_awaiting WHERE state = 'queued' AND only_for > ?";
        let mut names: Vec<WorkerName> = Vec::new();
        while let Some(name) =
            self.value::<String>(sql, [names.last().map_or("", WorkerName::as_str)])?
        {
            names.push(name.as_str().into());
        }
        Ok(names)
    }

    fn reserved_for(&self, worker: &WorkerName) -> Result<Vec<Task>> {
        self.records(
            "SELECT record FROM tasks INDEXED BY tasks_awaiting WHERE state = 'queued' AND only_for = ? AND pinned = 0",
            [worker.as_str()],
        )
    }

    fn next_in_backoff(&self) -> Result<Option<Task>> {
        let sql = "SELECT record FROM tasks INDEXED BY tasks_in_backoff WHERE not_before IS NOT NULL ORDER BY not_before LIMIT 1";
        Ok(self.records(sql, [])?.pop())
    }

    fn workers(&self) -> Result<Vec<(Worker, String)>> {
        self.rows("SELECT record, link FROM workers ORDER BY name", [], |row| {
            Ok((record(row, 0)?, row.get(1)?))
        })
    }

    fn accounts(&self) -> Result<Vec<Account>> {
        self.records("SELECT record FROM accounts ORDER BY name", [])
    }

    fn account(&self, name: &AccountName) -> Result<Option<Account>> {
        Ok(self.records("SELECT record FROM accounts WHERE name = ?", [name.as_str()])?.pop())
    }

    fn events(&self, filter: &EventFilter) -> Result<Vec<(u64, Event)>> {
        let (kind, worker) =
            (filter.kind.map(|kind| kind.as_str()), filter.worker.as_ref().map(WorkerName::as_str));
        let (task, since) = (filter.task.map(|id| id.0), filter.since.map(Timestamp::as_millis));
        let conditions: [(&str, Option<&dyn ToSql>); 4] = [
            (" AND kind = ?", kind.as_ref().map(|value| value as _)),
            (" AND worker = ?", worker.as_ref().map(|value| value as _)),
            (" AND task = ?", task.as_ref().map(|value| value as _)),
            (" AND at >= ?", since.as_ref().map(|value| value as _)),
        ];
        let (sql, values): (String, Vec<_>) =
            conditions.into_iter().filter_map(|(sql, value)| Some((sql, value?))).unzip();
        self.page(&format!("SELECT seq, record FROM events WHERE true{sql}"), &values, filter.page)
    }

    fn last_event(&self) -> Result<u64> {
        Ok(self.value("SELECT max(seq) FROM events", [])?.unwrap_or(0))
    }

    fn transcript(&self, worker: &WorkerName, page: Page) -> Result<Vec<(u64, Line)>> {
        self.page("SELECT seq, record FROM transcripts WHERE worker = ?", &[&worker.as_str()], page)
    }
}
