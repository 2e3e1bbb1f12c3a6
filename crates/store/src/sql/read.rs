//! Queries. Those on the engine's path name their index, so that in SQLite a bad plan is an error.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::TreeId;
use reveille_core::delivery::Check;
use reveille_core::health::SetAside;
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{
    Account, AccountName, Event, Kind, Log, QueueName, Task, TaskId, TaskState, Timestamp, Worker,
    WorkerName, record,
};

use super::{Row, Transaction, Value, values};
use crate::{EventFilter, Key, Page, Read, Result, TaskFilter, Unreadable};

impl Transaction<'_> {
    fn select_checks(&self, condition: &str, values: &[Value]) -> Result<Vec<Check>> {
        // The first format has no such table.
        if self.format == 1 {
            return Ok(Vec::new());
        }
        let rows =
            self.session.query(&format!("SELECT record FROM checks WHERE {condition}"), values)?;
        Ok(rows.iter().filter_map(|row| Check::from_record(row.text(0)).ok()).collect())
    }

    pub(super) fn number(&self, sql: &str, values: &[Value]) -> Result<Option<u64>> {
        Ok(self.session.query(sql, values)?.first().and_then(|row| row.number(0)))
    }

    fn text(&self, sql: &str, values: &[Value]) -> Result<Option<String>> {
        let value = self.session.query(sql, values)?.pop().and_then(|Row(mut values)| values.pop());
        Ok(if let Some(Value::Text(text)) = value { text } else { None })
    }

    /// With a stand-in for each that cannot be read.
    fn all_tasks(&self, rest: &str, values: &[Value]) -> Result<Vec<Task>> {
        let found = self.select_tasks(rest, values)?.into_iter();
        Ok(found.map(|task| task.unwrap_or_else(|stand_in| *stand_in)).collect())
    }

    /// `sql` gives names and records. Those that cannot be read are left out.
    fn named<T>(
        &self,
        sql: &str,
        values: &[Value],
        key: fn(&str) -> Key,
        decode: fn(&str) -> Result<T, record::Error>,
    ) -> Result<Vec<T>> {
        let read = |row: &Row| {
            let note = |error: &_| self.note_unreadable(key(row.text(0)), error, row.text(1));
            decode(row.text(1)).inspect_err(note).ok()
        };
        Ok(self.session.query(sql, values)?.iter().filter_map(read).collect())
    }

    fn select_workers(&self, rest: &str, values: &[Value]) -> Result<Vec<Worker>> {
        let sql = format!("SELECT name, record FROM workers {rest}");
        self.named(&sql, values, |name| Key::Worker(name.into()), Worker::from_record)
    }

    fn select_accounts(&self, rest: &str, values: &[Value]) -> Result<Vec<Account>> {
        let sql = format!("SELECT name, record FROM accounts {rest}");
        self.named(&sql, values, |name| Key::Account(name.into()), Account::from_record)
    }

    /// `select` gives a `seq` first, and ends in a condition that more can be added to.
    fn page<T>(
        &self,
        select: &str,
        values: &[Value],
        page: Page,
        read: fn(&Row) -> T,
    ) -> Result<Vec<(u64, T)>> {
        let (side, seq, order, limit) = match page {
            Page::After { seq, limit } => (">", seq, "ASC", limit),
            Page::Before { seq, limit } => ("<", seq, "DESC", limit),
            Page::Last(limit) => (">", 0, "DESC", limit),
        };
        let sql = format!("{select} AND seq {side} ? ORDER BY seq {order} LIMIT ?");
        let mut rows = self.session.query(&sql, &[values, values![seq, limit]].concat())?;
        rows.sort_by_key(|row| row.number(0));
        Ok(rows.iter().map(|row| (row.number(0).unwrap_or(0), read(row))).collect())
    }
}

/// From `seq, record, at, kind`.
fn event(row: &Row) -> Event {
    serde_json::from_str(row.text(1)).unwrap_or_else(|_| {
        let kind = row.text(3).parse().unwrap_or(Kind::Post);
        Log::at(row.time(2)).record(kind, "(this event's record cannot be read)").clone()
    })
}

/// From `seq, record, at`.
fn line(row: &Row) -> Line {
    serde_json::from_str(row.text(1)).unwrap_or_else(|_| {
        Line::new(row.time(2), None, Speaker::System, "(this line's record cannot be read)")
    })
}

impl Read for Transaction<'_> {
    fn format(&self) -> u32 {
        self.format
    }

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
        if let Some(task) = self.cache.borrow().tasks.get(&id) {
            return Ok(Some(task.clone()));
        }
        let found = self.select_tasks("WHERE id = ?", values![id])?.pop();
        Ok(found.map(|task| {
            task.inspect(|task| self.remember(task)).unwrap_or_else(|stand_in| *stand_in)
        }))
    }

    fn task_state(&self, id: TaskId) -> Result<Option<TaskState>> {
        if let Some(state) = self.cache.borrow().states.get(&id) {
            return Ok(*state);
        }
        let word = self.text("SELECT state FROM tasks WHERE id = ?", values![id])?;
        let state = word.map(|word| word.parse().unwrap_or(TaskState::Failed));
        self.cache.borrow_mut().states.insert(id, state);
        Ok(state)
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
            None => self.all_tasks("WHERE id > ? ORDER BY id LIMIT ?", values![after, limit]),
            Some(state) => self.all_tasks(
                &format!("INDEXED BY tasks_by_state WHERE state = '{state}' AND id > ? ORDER BY id LIMIT ?"),
                values![after, limit],
            ),
        }
    }

    fn newest_tasks(&self, limit: usize) -> Result<Vec<Task>> {
        Ok(self.all_tasks("ORDER BY id DESC LIMIT ?", values![limit])?.into_iter().rev().collect())
    }

    fn search(&self, filter: &TaskFilter) -> Result<Vec<Task>> {
        let ids = self.search_ids(filter)?.into_iter();
        ids.filter_map(|id| self.task(id).transpose()).collect()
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
        self.all_tasks(
            "INDEXED BY tasks_finished
             WHERE state IN ('done', 'failed') AND queue = ? AND state = ? ORDER BY since DESC LIMIT ?",
            values![queue.as_str(), state.as_str(), limit],
        )
    }

    fn count_finished(&self, queue: &QueueName, state: TaskState, since: Timestamp) -> Result<u64> {
        let sql = "SELECT count(*) FROM tasks INDEXED BY tasks_finished
                   WHERE state IN ('done', 'failed') AND queue = ? AND state = ? AND since >= ?";
        Ok(self.number(sql, values![queue.as_str(), state.as_str(), since])?.unwrap_or(0))
    }

    fn has_dependents(&self, id: TaskId) -> Result<bool> {
        let sql = "SELECT task FROM dependencies WHERE needs = ? LIMIT 1";
        Ok(self.number(sql, values![id])?.is_some())
    }

    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT task FROM dependencies WHERE needs = ? ORDER BY task";
        Ok(self.session.query(sql, values![id])?.iter().filter_map(Row::task_id).collect())
    }

    fn counts(&self) -> Result<BTreeMap<QueueName, BTreeMap<TaskState, u64>>> {
        let mut counts: BTreeMap<QueueName, BTreeMap<_, _>> = BTreeMap::new();
        for row in
            self.session.query("SELECT queue, state, count FROM counts WHERE count > 0", &[])?
        {
            let Ok(state) = row.text(1).parse() else { continue };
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
        let rows = self.session.query(sql, values![queue.as_str(), state.as_str()])?;
        Ok(rows.first().filter(|row| row.number(0).is_some()).map(|row| row.time(0)))
    }

    fn next_task_that(
        &self,
        queue: &QueueName,
        only_for: Option<&WorkerName>,
        fits: &dyn Fn(&Task) -> bool,
    ) -> Result<Option<Task>> {
        self.first_task(
            "INDEXED BY tasks_to_claim WHERE state = 'queued' AND not_before IS NULL AND queue = ? AND only_for = ?
             ORDER BY priority DESC, id",
            self.session.claim_clause(),
            values![queue.as_str(), only_for.map_or("", WorkerName::as_str)],
            fits,
        )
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
        let rest = "INDEXED BY tasks_awaiting WHERE state = 'queued' AND only_for <> '' AND only_for = ? AND pinned = 0";
        Ok(self.select_tasks(rest, values![worker.as_str()])?.into_iter().flatten().collect())
    }

    fn next_in_backoff(&self) -> Result<Option<Task>> {
        let rest = "INDEXED BY tasks_in_backoff WHERE not_before IS NOT NULL ORDER BY not_before";
        self.first_task(rest, "", &[], &|_| true)
    }

    fn checks(&self, task: TaskId) -> Result<Vec<Check>> {
        self.select_checks("task = ? ORDER BY seq", values![task])
    }

    fn last_pass(&self, tree: &TreeId, command: &str) -> Result<Option<Timestamp>> {
        let passes = self.select_checks("passed_tree = ?", values![tree.as_str()])?;
        Ok(passes.iter().filter(|check| check.command == command).map(|check| check.ended_at).max())
    }

    fn workers(&self) -> Result<Vec<Worker>> {
        self.select_workers("ORDER BY name", &[])
    }

    fn worker(&self, name: &WorkerName) -> Result<Option<Worker>> {
        Ok(self.select_workers("WHERE name = ?", values![name.as_str()])?.pop())
    }

    fn link(&self, name: &WorkerName) -> Result<String> {
        Ok(self
            .text("SELECT link FROM workers WHERE name = ?", values![name.as_str()])?
            .unwrap_or_default())
    }

    fn accounts(&self) -> Result<Vec<Account>> {
        self.select_accounts("ORDER BY name", &[])
    }

    fn account(&self, name: &AccountName) -> Result<Option<Account>> {
        Ok(self.select_accounts("WHERE name = ?", values![name.as_str()])?.pop())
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
        let of_state = filter.kind == Some(Kind::WorkerState) && filter.worker.is_some();
        let index = if of_state { "INDEXED BY events_of_state" } else { "" };
        self.page(
            &format!("SELECT seq, record, at, kind FROM events {index} WHERE {kind}{sql}"),
            &values,
            filter.page,
            event,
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
            "SELECT seq, record, at FROM transcripts WHERE worker = ?",
            values![worker.as_str()],
            page,
            line,
        )
    }

    fn task_transcript(&self, id: TaskId, since: Timestamp, last: usize) -> Result<Vec<Line>> {
        let sql = "SELECT seq, record, at FROM transcripts INDEXED BY transcripts_by_task WHERE task = ? AND at >= ? ORDER BY at DESC, seq DESC LIMIT ?";
        Ok(self.session.query(sql, values![id, since, last])?.iter().rev().map(line).collect())
    }

    fn totals(&self) -> Result<BTreeMap<String, u64>> {
        let rows = self.session.query("SELECT name, amount FROM tallies WHERE at = 0", &[])?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.number(1).unwrap_or(0))).collect())
    }

    fn tallies(&self, since: Timestamp, step: Duration) -> Result<Vec<(Timestamp, String, u64)>> {
        let sql = "SELECT at - at % ?, name, CAST(sum(amount) AS BIGINT) FROM tallies WHERE at > 0 AND at >= ? GROUP BY 1, 2 ORDER BY 1, 2";
        let rows = self.session.query(sql, values![(step.as_millis() as u64).max(1), since])?;
        let tally = |row: &Row| (row.time(0), row.text(1).to_owned(), row.number(2).unwrap_or(0));
        Ok(rows.iter().map(tally).collect())
    }

    fn note_unreadable(&self, key: Key, why: &record::Error, text: &str) {
        let (why, text) = (why.to_string(), text.to_owned());
        self.unreadable.borrow_mut().insert(key.clone(), Unreadable { key, why, text });
    }

    fn take_unreadable(&self) -> Vec<Unreadable> {
        self.unreadable.take().into_values().collect()
    }

    fn set_aside_since(&self, since: Timestamp) -> Result<Vec<SetAside>> {
        // The first format has no such table.
        if self.format == 1 {
            return Ok(Vec::new());
        }
        let sql = "SELECT at, subject, why FROM set_aside WHERE at >= ? ORDER BY seq";
        let read = |row: &Row| SetAside {
            at: row.time(0),
            subject: row.text(1).to_owned(),
            why: row.text(2).to_owned(),
        };
        Ok(self.session.query(sql, values![since])?.iter().map(read).collect())
    }
}
