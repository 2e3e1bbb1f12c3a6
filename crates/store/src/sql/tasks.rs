//! A task's row, and the counts that follow from its state.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::task::Terms;
use reveille_core::{QueueName, Task, TaskId, TaskState, WorkerName};

use super::{Row, Transaction, Value, values};
use crate::{Key, Read, Result, Saved};

const LONGEST_PAGE: usize = 1024;

/// What a transaction knows of the tasks that it has touched. A busy one is asked for at each step.
#[derive(Default)]
pub(super) struct Cache {
    pub(super) tasks: BTreeMap<TaskId, Task>,
    /// The state in each row. `None` if there is no row.
    pub(super) states: BTreeMap<TaskId, Option<TaskState>>,
}

/// Changes to the `counts` table, which are written at the commit. PostgreSQL slows with each
/// change to one row in one transaction.
pub(super) type Recounts = BTreeMap<(QueueName, TaskState), i32>;

/// A row of the `waits` table, or what one task adds to the row of each that comes after it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Wait {
    unfinished: i32,
    broken: i32,
}

impl Wait {
    /// A task that has been pruned was done.
    fn for_one(state: Option<TaskState>) -> Self {
        let state = state.unwrap_or(TaskState::Done);
        let broken = state.is_abandoned();
        Self { unfinished: (!state.is_finished()).into(), broken: broken.into() }
    }

    /// All that a waiting task's own state depends on: whether it cannot run, and else whether it can.
    fn outlook(self) -> (bool, bool) {
        (self.broken > 0, self == Self::default())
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

impl Transaction<'_> {
    /// `rest` follows `FROM tasks`. A record that cannot be read gives an `Err` with its stand-in.
    pub(super) fn select_tasks(
        &self,
        rest: &str,
        values: &[Value],
    ) -> Result<Vec<Result<Task, Box<Task>>>> {
        let rows = self.session.query(&format!("SELECT id, record FROM tasks {rest}"), values)?;
        let read = |row: &Row| {
            let id = TaskId(row.number(0).unwrap_or(0));
            let own = |task: Task| match task.id == id {
                true => Ok(task),
                false => Err(reveille_core::record::Error::Inconsistent("it is another task's")),
            };
            match Task::from_record(row.text(1)).and_then(own) {
                Ok(task) => Ok(Ok(task)),
                Err(error) => {
                    self.note_unreadable(Key::Task(id), &error, row.text(1));
                    self.stand_in(id).map(|task| Err(task.into()))
                }
            }
        };
        rows.iter().map(read).collect()
    }

    /// The first task that can be read and that `fits`, in the order that `rest` gives. `lock` ends
    /// the statement.
    pub(super) fn first_task(
        &self,
        rest: &str,
        lock: &str,
        values: &[Value],
        fits: &dyn Fn(&Task) -> bool,
    ) -> Result<Option<Task>> {
        // It is nearly always the very first, so pages start at one row, and double.
        let mut passed = 0;
        loop {
            let limit = (passed + 1).min(LONGEST_PAGE);
            let page =
                self.select_tasks(&format!("{rest} LIMIT {limit} OFFSET {passed} {lock}"), values)?;
            let is_last = page.len() < limit;
            let found = page.into_iter().flatten().find(|task| fits(task));
            if found.is_some() || is_last {
                return Ok(found.inspect(|task| self.remember(task)));
            }
            passed += limit;
        }
    }

    pub(super) fn remember(&self, task: &Task) {
        let mut cache = self.cache.borrow_mut();
        cache.states.insert(task.id, Some(task.state()));
        cache.tasks.insert(task.id, task.clone());
    }

    /// What the other columns of its row say of a task whose record cannot be read.
    fn stand_in(&self, id: TaskId) -> Result<Task> {
        let sql = "SELECT queue, state, priority, only_for, pinned, since FROM tasks WHERE id = ?";
        let row = self.session.query(sql, values![id])?.pop().unwrap_or(Row(Vec::new()));
        let needs = "SELECT needs FROM dependencies WHERE task = ? ORDER BY needs";
        let terms = Terms {
            queue: row.text(0).into(),
            priority: row.small_number(2),
            pinned_to: (row.number(4) == Some(1)).then(|| row.text(3).into()),
            after: self
                .session
                .query(needs, values![id])?
                .iter()
                .filter_map(Row::task_id)
                .collect(),
            ..Terms::default()
        };
        Ok(Task::stand_in(id, terms, row.text(1).parse().unwrap_or(TaskState::Failed), row.time(5)))
    }

    pub(super) fn insert_dependencies(&mut self, id: TaskId, after: &[TaskId]) -> Result<()> {
        if after.is_empty() {
            return Ok(());
        }
        let mut total = Wait::default();
        for needed in BTreeSet::from_iter(after) {
            let Wait { unfinished, broken } = Wait::for_one(self.task_state(*needed)?);
            total =
                Wait { unfinished: total.unfinished + unfinished, broken: total.broken + broken };
            self.session.execute("INSERT INTO dependencies VALUES (?, ?)", values![*needed, id])?;
        }
        let row = values![id, total.unfinished, total.broken];
        self.session.execute("INSERT INTO waits VALUES (?, ?, ?)", row)
    }

    pub(super) fn write_task(&mut self, task: &Task) -> Result<Saved> {
        let was = self.task_state(task.id)?;
        was.into_iter().for_each(|was| self.recount(task, was, -1));
        self.recount(task, task.state(), 1);
        self.index_concerns(task, was.is_none())?;
        let earlier = self.cache.get_mut().tasks.get(&task.id).map(columns);
        self.remember(task);

        let (mut row, record) = (columns(task), task.to_record()?);
        // To assign a column is to rewrite its indexes, even with the value that it had.
        if earlier.as_ref() == Some(&row) {
            let sql = "UPDATE tasks SET record = ? WHERE id = ?";
            self.session.execute(sql, values![record, task.id])?;
        } else {
            row.push(record.into());
            self.session.execute(
                "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET state = excluded.state,
                 only_for = excluded.only_for, not_before = excluded.not_before, since = excluded.since,
                 due_since = excluded.due_since, record = excluded.record",
                &row,
            )?;
        }
        let affected = match was {
            Some(was) => self.update_waits(task, was)?,
            None => Vec::new(),
        };
        Ok(Saved { was, affected })
    }

    /// Returns those of its dependents for which this changes the outlook.
    fn update_waits(&self, task: &Task, was: TaskState) -> Result<Vec<TaskId>> {
        let (old, new) = (Wait::for_one(Some(was)), Wait::for_one(Some(task.state())));
        if old == new {
            return Ok(Vec::new());
        }
        let (unfinished, broken) = (new.unfinished - old.unfinished, new.broken - old.broken);
        let rows = self.session.query(
            "UPDATE waits SET unfinished = unfinished + ?, broken = broken + ?
             WHERE task IN (SELECT task FROM dependencies WHERE needs = ?) RETURNING task, unfinished, broken",
            values![unfinished, broken, task.id],
        )?;
        let is_affected = |row: &&Row| {
            let now = Wait { unfinished: row.small_number(1), broken: row.small_number(2) };
            let before =
                Wait { unfinished: now.unfinished - unfinished, broken: now.broken - broken };
            now.outlook() != before.outlook()
        };
        let mut affected: Vec<_> =
            rows.iter().filter(is_affected).filter_map(Row::task_id).collect();
        affected.sort();
        Ok(affected)
    }

    pub(super) fn remove_task(&mut self, task: &Task) -> Result<()> {
        self.remove_row(task)?;
        self.session.execute("DELETE FROM checks WHERE task = ?", values![task.id])?;
        self.session.execute("DELETE FROM texts WHERE id = ?", values![task.id])
    }

    /// With all that is counted or indexed from it.
    pub(super) fn remove_row(&mut self, task: &Task) -> Result<()> {
        self.task_state(task.id)?.into_iter().for_each(|state| self.recount(task, state, -1));
        self.cache.get_mut().tasks.remove(&task.id);
        self.cache.get_mut().states.insert(task.id, None);
        for needed in &task.terms.after {
            let sql = "DELETE FROM dependencies WHERE needs = ? AND task = ?";
            self.session.execute(sql, values![*needed, task.id])?;
        }
        self.session.execute("DELETE FROM concerns WHERE task = ?", values![task.id])?;
        self.session.execute("DELETE FROM waits WHERE task = ?", values![task.id])?;
        self.session.execute("DELETE FROM tasks WHERE id = ?", values![task.id])
    }

    fn recount(&mut self, task: &Task, state: TaskState, by: i32) {
        *self.recounts.entry((task.terms.queue.clone(), state)).or_default() += by;
    }
}
