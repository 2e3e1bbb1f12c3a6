//! Changes. Writers take turns, so one more than the greatest id is free, and ids are in commit order.

use reveille_core::transcript::Line;
use reveille_core::{Account, Event, Task, TaskId, TaskState, Timestamp, Worker, WorkerName};
use serde_json::to_string;

use super::{Transaction, Value, values};
use crate::{News, PRUNED_AT_ONCE, REPLIES, Result, TRANSCRIPT_LINES, Write};

impl Transaction<'_> {
    fn recount(&mut self, task: &Task, state: TaskState, by: i32) {
        *self.recounts.entry((task.terms.queue.clone(), state)).or_default() += by;
    }
}

/// All of a task's row but its record.
fn columns(task: &Task) -> Vec<Value> {
    values![
        task.id,
        task.terms.queue.as_str(),
        task.state().as_str(),
        task.terms.priority,
        task.only_for().map_or("", WorkerName::as_str),
        task.terms.pinned_to.is_some(),
        task.not_before(),
        task.since,
        task.due_since
    ]
    .to_vec()
}

impl Write for Transaction<'_> {
    fn set_fact(&mut self, name: &str, value: &str) -> Result<()> {
        self.session.execute("INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", values![name, value])
    }

    fn delete_fact(&mut self, name: &str) -> Result<()> {
        self.session.execute("DELETE FROM facts WHERE name = ?", values![name])
    }

    fn remember_reply(&mut self, request: &str, reply: &str) -> Result<()> {
        self.session.execute(
            "INSERT INTO replies VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM replies), ?, ?)",
            values![request, reply],
        )?;
        self.session.execute(
            "DELETE FROM replies WHERE seq = (SELECT max(seq) FROM replies) - ?",
            values![REPLIES],
        )
    }

    fn new_task(&mut self, text: &str, key: Option<&str>, after: &[TaskId]) -> Result<TaskId> {
        let id = TaskId(self.last_id.map_or_else(|| crate::Read::last_task(self), Ok)?.0 + 1);
        self.last_id = Some(id);
        self.session.execute("INSERT INTO texts VALUES (?, ?, ?)", values![id, key, text])?;
        for needed in after {
            self.session.execute(
                "INSERT INTO dependencies VALUES (?, ?) ON CONFLICT DO NOTHING",
                values![*needed, id],
            )?;
        }
        Ok(id)
    }

    fn save_task(&mut self, task: &Task, was: Option<TaskState>) -> Result<()> {
        was.into_iter().for_each(|was| self.recount(task, was, -1));
        self.recount(task, task.state(), 1);
        let earlier = self
            .known
            .get_mut()
            .get_mut(&task.id)
            .map(|known| columns(&std::mem::replace(known, task.clone())));
        let (mut row, record) = (columns(task), task.to_record()?);
        // To assign a column is to rewrite its indexes, even with the value that it had.
        if earlier.as_ref() == Some(&row) {
            return self
                .session
                .execute("UPDATE tasks SET record = ? WHERE id = ?", values![record, task.id]);
        }
        row.push(record.into());
        self.session.execute(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET state = excluded.state,
             only_for = excluded.only_for, not_before = excluded.not_before, since = excluded.since,
             due_since = excluded.due_since, record = excluded.record",
            &row,
        )
    }

    fn delete_task(&mut self, task: &Task) -> Result<()> {
        self.known.get_mut().remove(&task.id);
        self.recount(task, task.state(), -1);
        for needed in &task.terms.after {
            self.session.execute(
                "DELETE FROM dependencies WHERE needs = ? AND task = ?",
                values![*needed, task.id],
            )?;
        }
        self.session.execute("DELETE FROM tasks WHERE id = ?", values![task.id])?;
        self.session.execute("DELETE FROM texts WHERE id = ?", values![task.id])
    }

    fn save_worker(&mut self, worker: &Worker, link: &str) -> Result<()> {
        self.session.execute(
            "INSERT INTO workers VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE SET record = excluded.record, link = excluded.link",
            values![worker.name().as_str(), worker.to_record()?, link],
        )
    }

    fn delete_worker(&mut self, name: &WorkerName) -> Result<()> {
        self.session.execute("DELETE FROM workers WHERE name = ?", values![name.as_str()])
    }

    fn save_account(&mut self, account: &Account) -> Result<()> {
        let sql = "INSERT INTO accounts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET record = excluded.record";
        self.session.execute(sql, values![account.name.as_str(), account.to_record()?])
    }

    fn append_events(&mut self, events: &[Event]) -> Result<u64> {
        let mut seq = crate::Read::last_event(self)?;
        for event in events {
            seq += 1;
            let worker = event.worker.as_ref().map(WorkerName::as_str);
            self.session.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
                values![seq, event.at, event.kind.as_str(), worker, event.task, to_string(event)?],
            )?;
        }
        Ok(seq)
    }

    fn append_transcript(&mut self, worker: &WorkerName, line: &Line) -> Result<()> {
        self.spoken.insert(worker.clone());
        self.session.execute(
            "INSERT INTO transcripts VALUES (?, (SELECT coalesce(max(seq), 0) + 1 FROM transcripts WHERE worker = ?), ?, ?, ?)",
            values![worker.as_str(), worker.as_str(), line.at, line.task, to_string(line)?],
        )
    }

    fn tally(&mut self, name: &str, at: Timestamp, amount: u64) -> Result<()> {
        let sql = "INSERT INTO tallies VALUES (?, ?, ?) ON CONFLICT (at, name) DO UPDATE SET amount = tallies.amount + excluded.amount";
        self.session.execute(sql, values![at, name, amount])
    }

    fn prune_events(&mut self, below: u64, before: Timestamp) -> Result<bool> {
        let first = self.number("SELECT min(seq) FROM events", &[])?.unwrap_or(0);
        let below = below.min(crate::Read::last_event(self)?);
        self.session.execute(
            "DELETE FROM events WHERE seq < ?",
            values![below.min(first + PRUNED_AT_ONCE)],
        )?;
        self.session.execute("DELETE FROM tallies WHERE at > 0 AND at < ?", values![before])?;
        Ok(below > first + PRUNED_AT_ONCE)
    }

    fn prune_transcripts(&mut self, before: Timestamp) -> Result<bool> {
        let sql = "DELETE FROM transcripts WHERE (worker, seq) IN (
                       SELECT worker, seq FROM transcripts AS old INDEXED BY transcripts_by_time
                       WHERE at < ? AND seq < (SELECT max(seq) FROM transcripts WHERE worker = old.worker) LIMIT ?
                   ) RETURNING seq";
        Ok(self.session.query(sql, values![before, PRUNED_AT_ONCE])?.len() as u64 == PRUNED_AT_ONCE)
    }

    fn commit(self: Box<Self>, news: News) -> Result<()> {
        for ((queue, state), by) in self.recounts.iter().filter(|(_, by)| **by != 0) {
            let sql = "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT (queue, state) DO UPDATE SET count = counts.count + excluded.count";
            self.session.execute(sql, values![queue.as_str(), state.as_str(), *by])?;
        }
        for worker in self.spoken.iter().map(WorkerName::as_str) {
            let sql = "DELETE FROM transcripts WHERE worker = ? AND seq <= (SELECT max(seq) FROM transcripts WHERE worker = ?) - ?";
            self.session.execute(sql, values![worker, worker, TRANSCRIPT_LINES])?;
        }
        self.session.commit(news)
    }
}
