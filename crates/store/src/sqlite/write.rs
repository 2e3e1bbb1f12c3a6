//! Changes.

use reveille_core::transcript::Line;
use reveille_core::{Account, Event, Task, TaskId, Timestamp, Worker, WorkerName};
use rusqlite::{Params, params};
use serde_json::to_string;

use super::Transaction;
use crate::{REPLIES, Result, TRANSCRIPT_LINES, Write};

impl Transaction<'_> {
    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }
}

impl Write for Transaction<'_> {
    fn set_fact(&mut self, name: &str, value: &str) -> Result<()> {
        self.run(
            "INSERT INTO facts VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            [name, value],
        )
    }

    fn remember_reply(&mut self, request: &str, reply: &str) -> Result<()> {
        self.run("INSERT INTO replies (request, reply) VALUES (?, ?)", [request, reply])?;
        self.run(
            "DELETE FROM replies WHERE seq <= ? - ?",
            params![self.0.last_insert_rowid(), REPLIES],
        )
    }

    fn new_task(&mut self, text: &str, key: Option<&str>, after: &[TaskId]) -> Result<TaskId> {
        self.run("INSERT INTO texts (key, text) VALUES (?, ?)", params![key, text])?;
        let id = self.0.last_insert_rowid().unsigned_abs();
        for needed in after {
            self.run("INSERT OR IGNORE INTO dependencies VALUES (?, ?)", [needed.0, id])?;
        }
        Ok(TaskId(id))
    }

    fn save_task(&mut self, task: &Task) -> Result<()> {
        self.run(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                 state = excluded.state, only_for = excluded.only_for, not_before = excluded.not_before,
                 since = excluded.since, due_since = excluded.due_since, record = excluded.record",
            params![
                task.id.0,
                task.terms.queue.as_str(),
                task.state().as_str(),
                task.terms.priority,
                task.only_for().map(WorkerName::as_str),
                task.terms.pinned_to.is_some(),
                task.not_before().map(Timestamp::as_millis),
                task.since.as_millis(),
                task.due_since.as_millis(),
                to_string(task)?,
            ],
        )
    }

    fn save_worker(&mut self, worker: &Worker, link: &str) -> Result<()> {
        self.run(
            "INSERT INTO workers VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET record = excluded.record, link = excluded.link",
            [worker.name().as_str(), &to_string(worker)?, link],
        )
    }

    fn delete_worker(&mut self, name: &WorkerName) -> Result<()> {
        self.run("DELETE FROM workers WHERE name = ?", [name.as_str()])
    }

    fn save_account(&mut self, account: &Account) -> Result<()> {
        self.run(
            "INSERT INTO accounts VALUES (?, ?) ON CONFLICT DO UPDATE SET record = excluded.record",
            [account.name.as_str(), &to_string(account)?],
        )
    }

    fn append_event(&mut self, event: &Event) -> Result<u64> {
        let (worker, task) =
            (event.worker.as_ref().map(WorkerName::as_str), event.task.map(|id| id.0));
        self.run(
            "INSERT INTO events (at, kind, worker, task, record) VALUES (?, ?, ?, ?, ?)",
            params![event.at.as_millis(), event.kind.as_str(), worker, task, to_string(event)?],
        )?;
        Ok(self.0.last_insert_rowid().unsigned_abs())
    }

    fn append_transcript(&mut self, worker: &WorkerName, line: &Line) -> Result<()> {
        let worker = worker.as_str();
        let seq = self
            .value::<u64>("SELECT max(seq) FROM transcripts WHERE worker = ?", [worker])?
            .unwrap_or(0)
            + 1;
        self.run(
            "INSERT INTO transcripts VALUES (?, ?, ?)",
            params![worker, seq, to_string(line)?],
        )?;
        match seq.checked_sub(TRANSCRIPT_LINES) {
            Some(old) => self
                .run("DELETE FROM transcripts WHERE worker = ? AND seq <= ?", params![worker, old]),
            None => Ok(()),
        }
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(self.0.commit()?)
    }
}
