//! Which task each worker is offered, and when a task stops waiting for one worker in particular.

use std::cell::Cell;

use reveille_core::account::{Model, ModelLimit};
use reveille_core::remedy::Reason;
use reveille_core::settings::WorkerSpec;
use reveille_core::{
    AccountName, QueueName, Settings, Task, Timestamp, Worker, WorkerName, WorkerState,
};
use reveille_store::Result;

use super::Fleet;
use super::agenda::Waiting;
use super::workers::Workers;
use crate::transaction::Transaction;

pub(super) enum Offer {
    Task(Box<Task>),
    /// Its only tasks are for limited models, of which this is the first to be tried again, and when.
    Limited(Model, Timestamp),
    Nothing,
}

impl Fleet {
    /// Advances the workers that want a task, for as long as there is one for them. Returns whether
    /// there was any new work.
    pub(super) fn hand_out_work(&mut self, tx: &mut Transaction) -> Result<bool> {
        if !self.queue.take_new_work() {
            return Ok(false);
        }
        for name in self.queue.awaited_workers(tx.read())?.to_vec() {
            self.free_reservations(&name, tx)?;
        }
        for name in self.workers.agenda.waiting(Waiting::Task).cloned().collect::<Vec<_>>() {
            let hold = self.workers.get(&name).and_then(Worker::hold);
            let wakes_at = hold.map(|hold| hold.wakes_at(tx.now()));
            let is_short = hold.is_some_and(|hold| hold.kind == Reason::MachineShort);
            let is_news = match self.offer_for(&name, tx)? {
                Offer::Task(_) => !is_short,
                Offer::Limited(_, try_at) => wakes_at != Some(try_at),
                Offer::Nothing => is_short,
            };
            if is_news {
                self.advance(&name, tx)?;
            }
        }
        Ok(true)
    }

    /// A task waits for its own worker only while that worker can be expected to take it.
    fn free_reservations(&mut self, name: &WorkerName, tx: &mut Transaction) -> Result<()> {
        let spec = self.config.settings().workers.get(name);
        let served = match self.workers.get(name) {
            Some(worker) => {
                spec.filter(|_| worker.is_dependable()).map_or(&[][..], |spec| &spec.queues)
            }
            // The host of a dependable worker checks which queues it serves.
            None if tx.store.worker(name)?.is_some_and(|worker| worker.is_dependable()) => {
                return Ok(());
            }
            None => &[],
        };
        for mut task in tx.store.reserved_for(name)? {
            if !served.contains(&task.terms.queue) || self.should_move_on(name, &task, tx.now()) {
                task.unreserve(&mut tx.log);
                self.queue.save(&task, tx)?;
            }
        }
        Ok(())
    }

    /// Whether a task that waits for a resting worker, or for its model there, is better off with a
    /// worker of another account.
    fn should_move_on(&self, name: &WorkerName, task: &Task, now: Timestamp) -> bool {
        let (settings, queue) = (self.config.settings(), &task.terms.queue);
        let rests_until = self.workers.get(name).and_then(Worker::rests_until);
        let could = |other: &Worker| {
            other.state().is_available()
                && self.account_of(other.name()) != self.account_of(name)
                && settings
                    .workers
                    .get(other.name())
                    .is_some_and(|spec| spec.queues.contains(queue))
        };
        let spill_after = settings.queue_or_default(queue).spill_after;
        let account = self.account_of(name).and_then(|account| self.accounts.get(account));
        let limit =
            account.and_then(|its| its.model_limits.against_task(task, name, settings, now));
        (rests_until > Some(now + spill_after)
            || limit.is_some_and(|limit| limit.is_longer_than(spill_after, now)))
            && self.workers.iter().any(could)
    }

    pub(super) fn offer_for(&mut self, name: &WorkerName, tx: &mut Transaction) -> Result<Offer> {
        let (settings, now) = (self.config.settings(), tx.now());
        let may_serve = |queue: &QueueName| may_serve(name, queue, settings, &self.workers);
        let account = self.account_of(name).and_then(|account| self.accounts.get(account));
        let first_tried: Cell<Option<&ModelLimit>> = Cell::default();
        let fits = |task: &Task| {
            let limit =
                account.and_then(|its| its.model_limits.against_task(task, name, settings, now));
            first_tried
                .update(|so_far| so_far.into_iter().chain(limit).min_by_key(|its| its.try_at()));
            limit.is_none()
        };
        while let Some(mut task) = self.queue.best_for(name, settings, may_serve, &fits, tx)? {
            if !self.tonight.turn_away(&mut task, tx)? {
                return Ok(Offer::Task(Box::new(task)));
            }
            self.queue.save(&task, tx)?;
        }
        Ok(first_tried
            .get()
            .map_or(Offer::Nothing, |limit| Offer::Limited(limit.model.clone(), limit.try_at())))
    }

    /// Whether an idle worker on another account than `held` could take a task over.
    pub(super) fn has_relief(&self, task: &Task, held: &AccountName) -> bool {
        let (settings, queue) = (self.config.settings(), &task.terms.queue);
        let fits = |spec: &WorkerSpec| spec.account != *held && spec.queues.contains(queue);
        let could = |name: &WorkerName| {
            self.workers.get(name).is_some_and(|worker| worker.state() == WorkerState::Idle)
                && settings.workers.get(name).is_some_and(fits)
                && may_serve(name, queue, settings, &self.workers)
        };
        task.terms.pinned_to.is_none() && self.workers.agenda.waiting(Waiting::Task).any(could)
    }
}

/// Whether the queue prefers this worker, or all that it prefers are held.
fn may_serve(name: &WorkerName, queue: &QueueName, settings: &Settings, workers: &Workers) -> bool {
    let preferred = settings.queues.get(queue).map_or(&[][..], |queue| &queue.prefer);
    let is_available = |name| workers.get(name).is_some_and(|worker| worker.state().is_available());
    preferred.contains(name) || !preferred.iter().any(is_available)
}
