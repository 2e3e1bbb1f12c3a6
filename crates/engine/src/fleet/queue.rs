//! The tasks: saving one with all that follows from that, and finding the next for a worker.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use reveille_core::breaker::Breakers;
use reveille_core::settings::QueueSpec;
use reveille_core::task::{Dependencies, Terms};
use reveille_core::{
    Log, QueueName, Settings, SourceName, Task, TaskId, TaskState, Timestamp, WorkerName,
};
use reveille_store::{News, Read, Result};

use super::{breakers, plans, pull_requests, stacks};
use crate::fact::{self, OwnFact};
use crate::transaction::Transaction;

pub(crate) struct Queue {
    /// For the rules of stacks.
    settings: Arc<Settings>,
    last_id: TaskId,
    /// No backoff ends before this.
    check_backoffs_at: Option<Timestamp>,
    offers: Offers,
    /// Whether a task that is or was being delivered has changed, or the review of one has ended.
    delivery_moved: bool,
    /// Whether such a task has changed because one below it has, which its dispatcher cannot have seen.
    stack_moved: bool,
    changes: Vec<StateChange>,
    /// The tasks that have changed while they follow a pull request.
    pull_requests_changed: Vec<(QueueName, TaskId)>,
    pub(crate) breakers: OwnFact<Breakers>,
    /// When a held queue may next try a task that a worker has asked for.
    next_try_at: Option<Timestamp>,
    /// How many claims there have been, and which of those was each project's last.
    claims: u64,
    last_claims: BTreeMap<String, u64>,
}

/// What this step has learnt about claimable work, so that idle workers cost one look between them.
#[derive(Default)]
struct Offers {
    /// Whether workers that found nothing might now find something.
    has_new_work: bool,
    empty: BTreeSet<QueueName>,
    awaited: Option<Vec<WorkerName>>,
}

/// A task has entered a state.
pub(crate) struct StateChange {
    pub(crate) queue: QueueName,
    pub(crate) state: TaskState,
    /// The source of its item, if the tracker now needs to hear of it.
    pub(crate) source_to_settle: Option<SourceName>,
}

impl Queue {
    pub(super) fn load(settings: Arc<Settings>, tx: &Transaction) -> Result<Self> {
        Ok(Self {
            settings,
            last_id: tx.store.last_id()?,
            check_backoffs_at: Some(tx.now()),
            offers: Offers::default(),
            delivery_moved: false,
            stack_moved: false,
            changes: Vec::new(),
            pull_requests_changed: Vec::new(),
            breakers: OwnFact::load_named(fact::BREAKERS.to_owned(), tx)?,
            next_try_at: None,
            claims: 0,
            last_claims: BTreeMap::new(),
        })
    }

    /// Follows new settings. In a queue that has been given `stack`, tasks may now be able to start.
    pub(crate) fn configure(
        &mut self,
        settings: Arc<Settings>,
        tx: &mut Transaction,
    ) -> Result<()> {
        let earlier = std::mem::replace(&mut self.settings, settings);
        let is_new = |(name, queue): (&QueueName, &QueueSpec)| {
            queue.stack && !earlier.queue_or_default(name).stack
        };
        if !self.settings.queues.iter().any(is_new) {
            return Ok(());
        }
        let blocked = tx.store.tasks(Some(TaskState::Blocked), TaskId(0), usize::MAX)?;
        self.bring_into_line(blocked.iter().map(|task| task.id).collect(), tx)
    }

    /// Reads what other hosts have done to the breakers.
    pub(crate) fn refresh_breakers(&mut self, tx: &Transaction) -> Result<()> {
        OwnFact::load_named(fact::BREAKERS.to_owned(), tx).map(|stored| self.breakers = stored)
    }

    /// Has each held queue try a task at once, because a person may have mended the cause.
    pub(crate) fn try_now(&mut self) {
        self.breakers.hurry();
        self.reconsider();
    }

    /// Holds a queue whose workspace could not be made ready.
    pub(super) fn obstruct(&mut self, queue: &QueueName, why: &str, tx: &mut Transaction) {
        self.breakers.obstruct(queue, why, tx.now());
        tx.announce(News::Urgent);
    }

    /// One of its workspaces has been made ready.
    pub(super) fn clear_obstacle(&mut self, queue: &QueueName, tx: &mut Transaction) {
        if self.breakers.of(queue).is_obstructed() {
            self.breakers.reset(queue);
            self.reconsider();
            tx.announce(News::Urgent);
        }
    }

    /// The greatest id that this host knows to have been given.
    pub(crate) fn last_id(&self) -> TaskId {
        self.last_id
    }

    /// A key that is known gives its task's id, and adds nothing.
    pub(crate) fn add(
        &mut self,
        text: &str,
        key: Option<&str>,
        terms: Terms,
        tx: &mut Transaction,
    ) -> Result<TaskId> {
        self.add_and(text, key, terms, tx, |_, _| {})
    }

    /// `begin` changes the task before it is first saved.
    pub(crate) fn add_and(
        &mut self,
        text: &str,
        key: Option<&str>,
        terms: Terms,
        tx: &mut Transaction,
        begin: impl FnOnce(&mut Task, &mut Log),
    ) -> Result<TaskId> {
        if let Some(id) = key.map(|key| tx.store.task_with_key(key)).transpose()?.flatten() {
            return Ok(id);
        }
        self.last_id = tx.store.new_task(text, key, &terms.after)?;
        let dependencies = dependencies(tx.read(), &terms.after)?;
        let mut task = Task::add(self.last_id, terms, dependencies, &mut tx.log);
        begin(&mut task, &mut tx.log);
        self.save(&task, tx).map(|()| task.id)
    }

    /// Saves a task, and brings the tasks that come after it into line.
    pub(crate) fn save(&mut self, task: &Task, tx: &mut Transaction) -> Result<()> {
        let mut affected = VecDeque::from(self.save_one(task, tx)?);
        if let Some((plan, why)) = plans::outdated_by(task) {
            for mut proposal in plans::proposals_of(plan, tx.read())? {
                proposal.drop_from_plan(why, &mut tx.log);
                affected.extend(self.save_one(&proposal, tx)?);
            }
        }
        // It may have been changed from a copy that had yet to hear of the tasks below it.
        if stacks::is_followed_by(task, &self.settings) {
            affected.push_front(task.id);
        }
        self.bring_into_line(affected, tx)
    }

    /// Has each follow the tasks that it comes after, and then those that come after it in turn.
    fn bring_into_line(
        &mut self,
        mut affected: VecDeque<TaskId>,
        tx: &mut Transaction,
    ) -> Result<()> {
        while let Some(id) = affected.pop_front() {
            let Some(was) = tx.store.task(id)? else { continue };
            let (mut task, dependencies) =
                (was.clone(), dependencies(tx.read(), &was.terms.after)?);
            task.follow(dependencies, &mut tx.log);
            stacks::tell(&mut task, &self.settings, tx)?;
            // That may have blocked it.
            task.follow(dependencies, &mut tx.log);
            if task != was {
                self.stack_moved |= task.state() == TaskState::Verifying;
                affected.extend(self.save_one(&task, tx)?);
            }
        }
        Ok(())
    }

    /// Returns the tasks after it that this affects.
    fn save_one(&mut self, task: &Task, tx: &mut Transaction) -> Result<Vec<TaskId>> {
        let may_bear_work = task.work.is_some() && stacks::are_in_use(&self.settings);
        let stored = if may_bear_work { tx.store.task(task.id)? } else { None };
        let (mut saved, state) = (tx.store.save_task(task)?, task.state());
        if stored.is_some_and(|stored| stored.as_lower(true) != task.as_lower(true)) {
            saved.affected = tx.store.dependents(task.id)?;
        }
        if task.pull_request().is_some() {
            pull_requests::index(task, tx)?;
            self.pull_requests_changed.push((task.terms.queue.clone(), task.id));
        }
        let in_delivery = [saved.was, Some(state)].contains(&Some(TaskState::Verifying))
            || task.is_review() && state.is_finished();
        self.delivery_moved |= in_delivery;
        tx.announce(if state == TaskState::Queued || in_delivery {
            News::Urgent
        } else {
            News::Visible
        });
        if saved.was != Some(state) {
            let crosses_finish =
                saved.was.is_some_and(|was| was.is_finished() != state.is_finished());
            let item = task.terms.item.as_ref().filter(|_| crosses_finish);
            self.changes.push(StateChange {
                queue: task.terms.queue.clone(),
                state,
                source_to_settle: item.map(|item| item.source.clone()),
            });
        }
        if let Some(was) = saved.was.filter(|was| *was != state)
            && breakers::observe(&mut self.breakers, task, was, tx)?
        {
            self.reconsider();
        }
        if saved.was == Some(TaskState::Queued) && task.lease().is_some() {
            self.claims += 1;
            self.last_claims.insert(project_of(task).to_owned(), self.claims);
        }
        match task.not_before() {
            Some(time) => self.check_backoffs_at(time),
            None if state == TaskState::Queued => self.reconsider(),
            None => {}
        }
        Ok(saved.affected)
    }

    pub(super) fn check_backoffs_at(&mut self, time: Timestamp) {
        self.check_backoffs_at = Some(self.check_backoffs_at.map_or(time, |next| next.min(time)));
    }

    pub(super) fn end_backoffs(&mut self, tx: &mut Transaction) -> Result<()> {
        if self.next_try_at.take_if(|time| *time <= tx.now()).is_some() {
            self.reconsider();
        }
        while self.check_backoffs_at.is_some_and(|time| time <= tx.now()) {
            let task = tx.store.next_in_backoff()?;
            self.check_backoffs_at = task.as_ref().and_then(Task::not_before);
            if let Some(mut task) = task.filter(|task| task.not_before() <= Some(tx.now())) {
                task.end_backoff(tx.now());
                self.save(&task, tx)?;
            }
        }
        Ok(())
    }

    /// Forgets which queues were empty, because something has changed who may take what.
    pub(crate) fn reconsider(&mut self) {
        self.offers = Offers { has_new_work: true, ..Offers::default() };
    }

    pub(super) fn take_new_work(&mut self) -> bool {
        std::mem::take(&mut self.offers.has_new_work)
    }

    pub(super) fn take_delivery_moved(&mut self) -> bool {
        std::mem::take(&mut self.delivery_moved)
    }

    pub(crate) fn take_pull_requests_changed(&mut self) -> Vec<(QueueName, TaskId)> {
        std::mem::take(&mut self.pull_requests_changed)
    }

    pub(super) fn take_stack_moved(&mut self) -> bool {
        std::mem::take(&mut self.stack_moved)
    }

    /// The best task that a worker may take. Projects take turns, so that none can starve another.
    /// Within one it is the highest priority, and then the oldest. Tasks that are for this worker
    /// alone are its own whatever `may_serve` says of their queue. It passes over any but those that `fits`.
    pub(super) fn best_for(
        &mut self,
        name: &WorkerName,
        settings: &Settings,
        may_serve: impl Fn(&QueueName) -> bool,
        fits: &dyn Fn(&Task) -> bool,
        tx: &Transaction,
    ) -> Result<Option<Task>> {
        let is_awaited = self.awaited_workers(tx.read())?.contains(name);
        let mut candidates = Vec::new();
        let served = settings.workers.get(name).map_or(&[][..], |spec| &spec.queues);
        for queue in served.iter().filter(|queue| !settings.projects.holds(queue.as_str())) {
            let mut best = None;
            if is_awaited {
                best = tx.store.next_task_that(queue, Some(name), fits)?;
            }
            if !self.offers.empty.contains(queue) && may_serve(queue) {
                let is_empty = Cell::new(true);
                let seen = |task: &Task| {
                    is_empty.set(false);
                    fits(task)
                };
                let found = tx.store.next_task_that(queue, None, &seen)?;
                best = best.into_iter().chain(found).min_by_key(rank);
                self.offers.empty.extend(is_empty.get().then(|| queue.clone()));
            }
            let Some(best) = best else { continue };
            let Some(trip) = self.breakers.trip(queue, settings) else {
                candidates.push(best);
                continue;
            };
            let may_try = trip.next_try_at <= tx.now();
            if !may_try {
                self.next_try_at = self.next_try_at.into_iter().chain([trip.next_try_at]).min();
            }
            candidates.extend(breakers::let_through(&trip, best, name, may_try, fits, tx.read())?);
        }
        let last_claim = |task: &Task| self.last_claims.get(project_of(task)).copied();
        Ok(candidates.into_iter().min_by_key(|task| (last_claim(task), rank(task))))
    }

    /// The workers that some queued task must have.
    pub(super) fn awaited_workers(&mut self, store: &dyn Read) -> Result<&[WorkerName]> {
        let awaited = self.offers.awaited.take().map_or_else(|| store.awaited_workers(), Ok)?;
        Ok(self.offers.awaited.insert(awaited))
    }

    /// Forgets what other hosts may change before the next step, and returns what this one changed.
    pub(crate) fn end_step(&mut self) -> Vec<StateChange> {
        self.offers = Offers::default();
        std::mem::take(&mut self.changes)
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.check_backoffs_at.into_iter().chain(self.next_try_at).min()
    }
}

fn project_of(task: &Task) -> &str {
    task.terms.queue.prefix().unwrap_or_default()
}

fn rank(task: &Task) -> (Reverse<i32>, TaskId) {
    (Reverse(task.terms.priority), task.id)
}

/// Whether the tasks that a task comes after let it run. One that has been pruned was done.
pub(crate) fn dependencies(store: &dyn Read, after: &[TaskId]) -> Result<Dependencies> {
    let mut outlook = Dependencies::Done;
    for &id in after {
        match store.task_state(id)? {
            None | Some(TaskState::Done) => {}
            Some(state) if state.is_finished() => {
                let by_order = store.task(id)?.is_some_and(|task| task.ended_by_order());
                return Ok(Dependencies::Broken { id, by_order });
            }
            Some(_) => outlook = Dependencies::Pending,
        }
    }
    Ok(outlook)
}
