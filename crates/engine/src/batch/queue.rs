//! The queue: what follows from a task's change, and pushing work to those who wait for it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use reveille_core::task::{Dependencies, Terms};
use reveille_core::{QueueName, Task, TaskId, TaskState, WorkerName};
use reveille_store::{News, Result};

use super::Batch;

/// What this batch has learnt about claimable work, so that idle workers cost one look between them.
#[derive(Default)]
pub(super) struct Offers {
    /// Whether hungry workers might now find something.
    changed: bool,
    empty: BTreeSet<QueueName>,
    awaited: Option<Vec<WorkerName>>,
}

impl Offers {
    pub(super) fn reconsider(&mut self) {
        *self = Self { changed: true, ..Self::default() };
    }
}

impl Batch<'_> {
    /// A key that is known gives its task's id, and adds nothing.
    pub(super) fn add_task(
        &mut self,
        text: &str,
        key: Option<&str>,
        terms: Terms,
    ) -> Result<TaskId> {
        if let Some(id) = key.map(|key| self.store.task_with_key(key)).transpose()?.flatten() {
            return Ok(id);
        }
        let (id, dependencies) =
            (self.store.new_task(text, key, &terms.after)?, self.dependencies(&terms.after)?);
        let task = Task::add(id, terms, dependencies, &mut self.log);
        self.save_task(&task, None).map(|()| id)
    }

    /// Saves a task, and brings the tasks that come after it into line.
    pub(super) fn save_task(&mut self, task: &Task, was: Option<TaskState>) -> Result<()> {
        let mut settled = VecDeque::new();
        self.store_task(task, was, &mut settled)?;
        while let Some(id) = settled.pop_front() {
            for dependent in self.store.dependents(id)? {
                let Some(mut task) = self.store.task(dependent)? else { continue };
                let was = task.state();
                task.follow(self.dependencies(&task.terms.after)?, &mut self.log);
                if task.state() != was {
                    self.store_task(&task, Some(was), &mut settled)?;
                }
            }
        }
        Ok(())
    }

    fn store_task(
        &mut self,
        task: &Task,
        was: Option<TaskState>,
        settled: &mut VecDeque<TaskId>,
    ) -> Result<()> {
        self.store.save_task(task, was)?;
        let wakes_others = task.state() == TaskState::Queued || was == Some(TaskState::Verifying);
        self.announce(if wakes_others { News::Urgent } else { News::Visible });
        if was != Some(task.state()) {
            self.tally_task(task);
        }
        if was.is_some_and(|was| was.is_finished() != task.state().is_finished()) {
            settled.push_back(task.id);
            task.terms.item.iter().for_each(|item| self.poll_soon(&item.source));
        }
        if was == Some(TaskState::Verifying) {
            self.stir_landers();
        }
        match task.not_before() {
            Some(time) => {
                self.fleet.backoff_ends =
                    Some(self.fleet.backoff_ends.map_or(time, |next| next.min(time)))
            }
            None if task.state() == TaskState::Queued => self.offers.reconsider(),
            None => {}
        }
        Ok(())
    }

    pub(super) fn dependencies(&self, after: &[TaskId]) -> Result<Dependencies> {
        let mut standing = Dependencies::Done;
        for id in after {
            match self.store.task(*id)?.filter(|task| task.state() != TaskState::Done) {
                None => {}
                Some(task) if task.state().is_finished() => {
                    return Ok(Dependencies::Broken { id: *id, by_order: task.ended_by_order() });
                }
                Some(_) => standing = Dependencies::Pending,
            }
        }
        Ok(standing)
    }

    pub(super) fn end_backoffs(&mut self) -> Result<()> {
        while self.fleet.backoff_ends.is_some_and(|time| time <= self.now) {
            let task = self.store.next_in_backoff()?;
            self.fleet.backoff_ends = task.as_ref().and_then(Task::not_before);
            if let Some(mut task) = task.filter(|task| task.not_before() <= Some(self.now)) {
                task.end_backoff(self.now);
                self.save_task(&task, Some(TaskState::Queued))?;
            }
        }
        Ok(())
    }

    /// Wakes hungry workers for as long as there is work for them. Returns whether any work was new.
    pub(super) fn hand_out_work(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.offers.changed) {
            return Ok(false);
        }
        for name in self.awaited()?.to_vec() {
            self.free_reservations(&name)?;
        }
        for name in self.fleet.hungry.clone() {
            if self.next_task(&name)?.is_some() {
                self.advance(&name)?;
            }
        }
        Ok(true)
    }

    /// A task waits for its own worker only while that worker can be expected.
    fn free_reservations(&mut self, name: &WorkerName) -> Result<()> {
        // Its own host sees to one that it can.
        if !self.fleet.seats.contains_key(name)
            && self.store.worker(name)?.is_some_and(|worker| worker.is_dependable())
        {
            return Ok(());
        }
        let settings = self.fleet.settings.clone();
        let dependable = self.fleet.seats.get(name).is_some_and(|seat| seat.worker.is_dependable());
        let queues =
            settings.workers.get(name).filter(|_| dependable).map_or(&[][..], |spec| &spec.queues);
        for mut task in self
            .store
            .reserved_for(name)?
            .into_iter()
            .filter(|task| !queues.contains(&task.terms.queue))
        {
            task.unreserve(&mut self.log);
            self.save_task(&task, Some(TaskState::Queued))?;
        }
        Ok(())
    }

    /// The best task that the worker may take: the highest priority, and then the oldest.
    pub(super) fn next_task(&mut self, name: &WorkerName) -> Result<Option<Task>> {
        let settings = self.fleet.settings.clone();
        let awaited = self.awaited()?.contains(name);
        let mut candidates = Vec::new();
        for queue in settings.workers.get(name).iter().flat_map(|spec| &spec.queues) {
            if awaited {
                candidates.extend(self.store.next_task(queue, Some(name))?);
            }
            if !self.offers.empty.contains(queue) && self.fleet.may_serve(name, queue) {
                match self.store.next_task(queue, None)? {
                    Some(task) => candidates.push(task),
                    None => self.offers.empty.extend([queue.clone()]),
                }
            }
        }
        Ok(candidates.into_iter().min_by_key(|task| (Reverse(task.terms.priority), task.id)))
    }

    fn awaited(&mut self) -> Result<&[WorkerName]> {
        let awaited =
            self.offers.awaited.take().map_or_else(|| self.store.awaited_workers(), Ok)?;
        Ok(self.offers.awaited.insert(awaited))
    }
}
