//! Running the core's dispatcher over the tasks that are being delivered.

use reveille_core::delivery::CheckHistory;
use reveille_core::dispatch::{Dispatcher, Round};
use reveille_core::errand::{Outcome, Purpose, Runner};
use reveille_core::{Alarm, LaunchId, TaskId, TaskState, Timestamp, TreeId, Worker};
use reveille_store::{Read, Result};

use super::agenda::Waiting;
use super::{Fleet, errands, reviews};
use crate::fact::{self, OwnFact};
use crate::hosts;
use crate::transaction::Transaction;

pub(crate) struct Deliveries {
    pub(super) dispatcher: OwnFact<Dispatcher>,
    /// When to advance it, if nothing happens first.
    due: Option<Timestamp>,
}

impl Deliveries {
    pub(super) fn load(tx: &Transaction) -> Result<Self> {
        Ok(Self {
            dispatcher: OwnFact::load(fact::DISPATCHER, tx)?,
            due: Some(Timestamp::default()),
        })
    }

    pub(super) fn schedule(&mut self) {
        self.due = Some(Timestamp::default());
    }

    pub(super) fn edit(&mut self) -> &mut Dispatcher {
        self.schedule();
        &mut self.dispatcher
    }

    pub(crate) fn rewrite_if_named(&mut self, name: &str) {
        self.dispatcher.rewrite_if_named(name);
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.due
    }
}

/// The stored checks. If the store cannot be read, the step's commit will fail too.
pub(super) struct StoredChecks<'a>(pub(super) &'a dyn Read);

impl CheckHistory for StoredChecks<'_> {
    fn last_pass(&self, tree: &TreeId, command: &str) -> Option<Timestamp> {
        self.0.last_pass(tree, command).ok()?
    }
}

/// Advances the dispatcher if it is due, and returns whether it was.
pub(super) fn advance(fleet: &mut Fleet, tx: &mut Transaction) -> Result<bool> {
    if fleet.deliveries.due.is_none_or(|time| time > tx.now()) {
        return Ok(false);
    }
    let (started, alarm) =
        in_round(fleet, tx, |dispatcher, round| (dispatcher.advance(round), round.alarm.next()))?;
    // It has seen its own changes to the tasks, but not what those have done to the tasks above them.
    fleet.queue.take_delivery_moved();
    fleet.deliveries.due = if fleet.queue.take_stack_moved() { Some(tx.now()) } else { alarm };
    fleet.workers.wake(Waiting::Delivery);
    started.iter().try_for_each(|runner| errands::send(fleet, runner, tx)).map(|()| true)
}

pub(super) fn errand_ended(
    fleet: &mut Fleet,
    runner: &Runner,
    id: LaunchId,
    outcome: Outcome,
    tx: &mut Transaction,
) -> Result<()> {
    fleet.deliveries.schedule();
    in_round(fleet, tx, |dispatcher, round| dispatcher.errand_ended(runner, id, outcome, round))
}

/// Cuts short each wait of this host's deliveries, because a person says so or the clock was set.
pub(crate) fn try_now(fleet: &mut Fleet, tx: &mut Transaction) -> Result<()> {
    fleet.deliveries.schedule();
    in_round(fleet, tx, |dispatcher, round| {
        dispatcher.look_now();
        let ours = round.tasks.iter_mut().filter(|task| task.delivering_host() == Some(round.host));
        ours.for_each(|task| task.end_delay());
    })
}

pub(super) fn checks_by_workers(fleet: &Fleet) -> usize {
    let errands = fleet.workers.iter().filter_map(Worker::errand);
    errands.filter(|errand| matches!(errand.purpose, Purpose::Check(_))).count()
}

/// Runs `run` with the tasks that are being delivered, and keeps what it changes.
fn in_round<T>(
    fleet: &mut Fleet,
    tx: &mut Transaction,
    run: impl FnOnce(&mut Dispatcher, &mut Round) -> T,
) -> Result<T> {
    let stored = tx.store.tasks(Some(TaskState::Verifying), TaskId(0), usize::MAX)?;
    let other_hosts = if stored.is_empty() { Default::default() } else { hosts::others(tx)? };
    let mut tasks = stored.clone();
    let host = tx.host();
    for task in tasks.iter_mut().filter(|task| task.delivering_host() == Some(host)) {
        reviews::pass_on_verdict(task, tx)?;
    }
    let mut round = Round {
        settings: fleet.config.settings(),
        host,
        other_hosts: &other_hosts,
        tasks: &mut tasks,
        history: &StoredChecks(&*tx.store),
        breakers: &fleet.queue.breakers,
        checks_by_workers: checks_by_workers(fleet),
        alarm: Alarm::at(tx.log.now()),
        log: &mut tx.log,
        noise: fleet.rng.u8(..),
    };
    let outcome = run(&mut fleet.deliveries.dispatcher, &mut round);
    for (mut task, stored) in tasks.into_iter().zip(stored).filter(|(task, stored)| task != stored)
    {
        reviews::add(fleet, &mut task, tx)?;
        fleet.queue.save(&task, tx)?;
        reviews::drop_unwanted(fleet, stored.awaited_review(), &task, tx)?;
    }
    Ok(outcome)
}
