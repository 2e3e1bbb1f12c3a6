//! The bounds on work that agents file: no repeats, a depth, and a budget for each day.

use reveille_api::{Error, NewTask};
use reveille_core::proposal::{COMPARED_CHARS, Gist};
use reveille_core::task::Terms;
use reveille_core::text::counted;
use reveille_core::time::DAY;
use reveille_core::{Task, TaskId, TaskState, Timestamp, WorkerName};

use super::Batch;
use super::orders::Result;
use crate::fleet::fact;

const PROPOSED: &str = "proposed";
/// A proposal is compared with this many of the newest tasks, and as many that are still proposed.
const COMPARED: usize = 2000;
/// What was done longer ago than this may need doing again.
const DONE_FOR_DAYS: u32 = 7;

impl Batch<'_> {
    /// Gives each its origin, and charges them to the budget.
    pub(super) fn admit_proposals(
        &mut self,
        worker: &WorkerName,
        tasks: &[NewTask],
        terms: &mut [Terms],
    ) -> Result<()> {
        let (limits, origin) = (self.fleet.settings.proposals, self.task_of(worker)?);
        let depth = origin.as_ref().map_or(0, |task| task.terms.depth) + 1;
        if depth > limits.max_depth {
            let why = "this task is itself too far from one that a person wrote (max_depth); mention the work in your report";
            return Err(Error::refused(why).into());
        }
        let (day, earlier): (Timestamp, usize) = fact(&*self.store, PROPOSED)?;
        let count = tasks.len() + if day == self.now.midnight() { earlier } else { 0 };
        if count > limits.per_day as usize {
            let budget = counted(limits.per_day, "proposal");
            return Err(Error::refused(format!(
                "the fleet's budget of {budget} a day is spent (per_day); propose no more today"
            ))
            .into());
        }
        let mut known = self.comparable()?;
        for (index, task) in tasks.iter().enumerate() {
            let gist = Gist::of(&task.text);
            if let Some((what, _)) = known.iter().find(|(_, other)| gist.repeats(other)) {
                return Err(Error {
                    item: Some(index),
                    ..Error::refused(format!("this repeats {what}, and is not stored"))
                }
                .into());
            }
            known.push(("another in this request".to_owned(), gist));
        }
        terms.iter_mut().for_each(|terms| {
            (terms.depth, terms.proposed_in) = (depth, origin.as_ref().map(|task| task.id))
        });
        Ok(self.set_fact(PROPOSED, &(self.now.midnight(), count))?)
    }

    pub(super) fn task_of(&self, worker: &WorkerName) -> reveille_store::Result<Option<Task>> {
        let lease = self.fleet.seats.get(worker).and_then(|seat| seat.worker.lease());
        lease.map_or(Ok(None), |lease| self.store.task(lease.task))
    }

    fn comparable(&self) -> reveille_store::Result<Vec<(String, Gist)>> {
        let oldest = TaskId(self.store.last_task()?.0.saturating_sub(COMPARED as u64));
        let proposed = self
            .store
            .tasks(Some(TaskState::Proposed), TaskId(0), COMPARED)?
            .into_iter()
            .filter(|task| task.id <= oldest);
        let tasks = proposed.chain(self.store.tasks(None, oldest, COMPARED)?);
        let current = tasks.filter(|task| {
            task.state() != TaskState::Done || self.now < task.since + DAY * DONE_FOR_DAYS
        });
        let describe = |task: Task| {
            Ok((
                format!("task {}, which is {}", task.id, task.state()),
                Gist::of(&self.store.task_text(task.id, COMPARED_CHARS)?),
            ))
        };
        current.map(describe).collect()
    }
}
