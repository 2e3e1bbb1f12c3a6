//! Changes. There is one writer at a time, so one more than the greatest id is free, and ids are in
//! the order of commits.

use reveille_core::delivery::{Check, CheckVerdict};
use reveille_core::task::Terms;
use reveille_core::transcript::Line;
use reveille_core::{Account, Event, Task, TaskId, Timestamp, TreeId, Worker, WorkerName};
use serde_json::to_string;

use super::{Transaction, values};
use crate::{News, PRUNED_AT_ONCE, REPLIES, Result, Saved, TRANSCRIPT_LINES, Unreadable, Write};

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
        let id = TaskId(self.last_id()?.0 + 1);
        self.last_id = Some(id);
        self.cache.get_mut().states.insert(id, None);
        self.session.execute("INSERT INTO texts VALUES (?, ?, ?)", values![id, key, text])?;
        self.insert_dependencies(id, after).map(|()| id)
    }

    fn last_id(&self) -> Result<TaskId> {
        let sql = "SELECT max(id) FROM (SELECT max(id) AS id FROM tasks UNION ALL SELECT max(up_to) FROM skipped_ids) AS given";
        self.last_id.map_or_else(|| Ok(TaskId(self.number(sql, &[])?.unwrap_or(0))), Ok)
    }

    fn skip_ids(&mut self, up_to: TaskId) -> Result<()> {
        self.last_id = None;
        self.session
            .execute("INSERT INTO skipped_ids VALUES (?) ON CONFLICT DO NOTHING", values![up_to])
    }

    fn save_task(&mut self, task: &Task) -> Result<Saved> {
        self.write_task(task)
    }

    fn edit_task(&mut self, task: &Task, terms: &Terms, text: Option<&str>) -> Result<()> {
        if let Some(text) = text {
            self.session
                .execute("UPDATE texts SET text = ? WHERE id = ?", values![text, task.id])?;
        }
        // Its queue, its priority and what it comes after are written only with a new row.
        self.remove_row(task)?;
        let mut edited = task.clone();
        edited.terms.clone_from(terms);
        self.insert_dependencies(task.id, &terms.after)?;
        self.write_task(&edited).map(drop)
    }

    fn delete_task(&mut self, task: &Task) -> Result<()> {
        self.remove_task(task)
    }

    fn add_check(&mut self, task: TaskId, check: &Check) -> Result<()> {
        let passed_tree = check.tree.as_ref().filter(|_| check.verdict == CheckVerdict::Pass);
        self.session.execute(
            "INSERT INTO checks VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM checks), ?, ?, ?)",
            values![task, passed_tree.map(TreeId::as_str), check.to_record()?],
        )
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

    fn set_aside(
        &mut self,
        Unreadable { key, why, text }: &Unreadable,
        at: Timestamp,
    ) -> Result<()> {
        self.session.execute(
            "INSERT INTO set_aside VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM set_aside), ?, ?, ?, ?)",
            values![at, key.to_string(), why.as_str(), text.as_str()],
        )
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
        self.longer_transcripts.insert(worker.clone());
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
        self.session.execute("DELETE FROM set_aside WHERE at < ?", values![before])?;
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
        for worker in self.longer_transcripts.iter().map(WorkerName::as_str) {
            let sql = "DELETE FROM transcripts WHERE worker = ? AND seq <= (SELECT max(seq) FROM transcripts WHERE worker = ?) - ?";
            self.session.execute(sql, values![worker, worker, TRANSCRIPT_LINES])?;
        }
        self.session.commit(news)
    }
}
