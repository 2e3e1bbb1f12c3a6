//! This host's workers, and the tasks and accounts that they work with.
//!
//! [`Fleet`] runs the core's state machine for each worker that may have something to do, and
//! passes on to other workers what one's step has changed.

mod accounts;
mod agenda;
pub(crate) mod breakers;
mod config;
pub(crate) mod deliveries;
pub(crate) mod errands;
pub(crate) mod journal;
pub(crate) mod lifecycle;
mod link;
pub(crate) mod night;
mod offers;
pub(crate) mod plans;
pub(crate) mod pull_requests;
mod queue;
pub(crate) mod reviews;
mod speech;
pub(crate) mod stacks;
mod workers;

use std::sync::Arc;

use reveille_core::errand::Runner;
use reveille_core::health::Shortage;
use reveille_core::settings::QueueSpec;
use reveille_core::worker::{Next, Step};
use reveille_core::{
    AccountName, Action, Alarm, Settings, Task, Timestamp, Worker, WorkerName, WorkerState,
};
use reveille_store::{News, Result};

use self::accounts::Accounts;
use self::agenda::Waiting;
use self::config::Config;
pub(crate) use self::config::Uptime;
use self::deliveries::{Deliveries, StoredChecks};
pub use self::link::Instruction;
#[cfg(test)]
pub(crate) use self::link::Stored as StoredLink;
use self::offers::Offer;
pub(crate) use self::queue::{Queue, StateChange, dependencies};
use self::speech::Translator;
use self::workers::Workers;
use crate::Assignment;
use crate::hosts::{self, Mail};
use crate::transaction::Transaction;

pub(crate) struct Fleet {
    pub(crate) config: Config,
    pub(crate) workers: Workers,
    pub(crate) accounts: Accounts,
    pub(crate) queue: Queue,
    pub(crate) deliveries: Deliveries,
    pub(crate) tonight: night::Tonight,
    shortage: Option<Shortage>,
    translator: Translator,
    /// For the jitter of backoffs.
    rng: fastrand::Rng,
}

impl Fleet {
    pub(crate) fn load(
        settings: Option<Arc<Settings>>,
        program: &str,
        mut rng: fastrand::Rng,
        tx: &Transaction,
    ) -> Result<Self> {
        let config = Config::load(settings, tx)?;
        Ok(Self {
            queue: Queue::load(config.settings().clone(), tx)?,
            shortage: None,
            config,
            workers: Workers::load(tx)?,
            accounts: Accounts::load(tx)?,
            deliveries: Deliveries::load(tx)?,
            tonight: night::Tonight::load(tx)?,
            translator: Translator::new(program, rng.fork()),
            rng,
        })
    }

    /// Advances workers and deliveries until none has anything more to do.
    pub(crate) fn settle(&mut self, tx: &mut Transaction) -> Result<()> {
        self.workers.schedule_due(tx.now());
        loop {
            while let Some(name) = self.workers.agenda.next_to_advance() {
                self.advance(&name, tx)?;
            }
            self.pass_on_changes(tx);
            let delivered = deliveries::advance(self, tx)?;
            self.queue.end_backoffs(tx)?;
            let had_new_work = self.hand_out_work(tx)?;
            self.pass_on_changes(tx);
            if !delivered && !had_new_work && self.workers.agenda.is_clear() {
                return Ok(());
            }
        }
    }

    fn advance(&mut self, name: &WorkerName, tx: &mut Transaction) -> Result<()> {
        let Some(before) = self.workers.get(name).cloned() else { return Ok(()) };
        self.workers.agenda.stop_waiting(Waiting::Task, name);
        let mut step =
            self.step(name, None, tx, |worker, step| (worker.advance(step), step.alarm.next()))?;
        while let Some((Next::Offer, _)) = step {
            let (task, limited) = match self.offer_for(name, tx)? {
                Offer::Task(task) => (Some(*task), None),
                Offer::Limited(model, _) => (None, Some(model)),
                Offer::Nothing => (None, None),
            };
            let shortage = self.shortage.filter(|_| task.is_some());
            let task = task.filter(|_| shortage.is_none());
            if task.is_none() {
                self.workers.agenda.wait(Waiting::Task, name);
            } else {
                self.tonight.count_claim();
            }
            step = self.step(name, task, tx, |worker, step| {
                let next = match (&limited, shortage) {
                    (Some(model), _) => worker.wait_for_model(model, step),
                    (None, Some(shortage)) => worker.wait_for_room(shortage, step),
                    (None, None) => worker.offer(step),
                };
                (next, step.alarm.next())
            })?;
        }
        self.workers.agenda.set_timer(name, step.and_then(|(_, alarm)| alarm));

        let Some(worker) = self.workers.get(name) else { return Ok(()) };
        let prospects = |worker: &Worker| (worker.is_dependable(), worker.state().is_available());
        let (changed, prospects_changed) =
            (*worker != before, prospects(worker) != prospects(&before));
        let is_held_with_task = worker.lease().is_some() && !worker.state().is_available();
        if changed {
            self.workers.save_with_step(name);
        }
        if !is_held_with_task {
            self.workers.agenda.stop_waiting(Waiting::Relief, name);
        } else if self.workers.agenda.wait(Waiting::Relief, name) {
            self.workers.schedule_advance(name);
        }
        if prospects_changed {
            self.queue.reconsider();
            self.workers.wake(Waiting::Delivery);
            tx.announce(News::Urgent);
        }
        if self.workers.agenda.is_waiting(Waiting::Task, name) {
            self.workers.schedule_waiting(Waiting::Relief);
        }
        self.pass_on_changes(tx);
        Ok(())
    }

    /// Schedules the workers that a change to an account or to another's task may concern.
    fn pass_on_changes(&mut self, tx: &mut Transaction) {
        for account in self.accounts.take_changed_gates() {
            tx.announce(News::Urgent);
            self.workers_of(&account).iter().for_each(|name| self.workers.schedule_advance(name));
        }
        if self.queue.take_delivery_moved() {
            self.deliveries.schedule();
            self.workers.wake(Waiting::Delivery);
        }
    }

    /// Runs `run` on a worker with its account and its task, or the one `offered`, keeps what that
    /// changes, and carries out its actions. `None` if there is no such worker.
    fn step<T>(
        &mut self,
        name: &WorkerName,
        offered: Option<Task>,
        tx: &mut Transaction,
        run: impl FnOnce(&mut Worker, &mut Step) -> T,
    ) -> Result<Option<T>> {
        let settings = self.config.settings().clone();
        let (Some(worker), Some(spec)) = (self.workers.get(name), settings.workers.get(name))
        else {
            return Ok(None);
        };
        let stored = match worker.lease() {
            Some(lease) => tx.store.task(lease.task)?,
            None => offered,
        };
        let account_name = worker.account(spec).clone();
        let unlisted = QueueSpec::default();
        let queue = stored.as_ref().map(|task| &task.terms.queue).or(spec.queues.first());
        let breaker = queue.map(|queue| self.queue.breakers.of(queue).clone()).unwrap_or_default();
        let (task_queue, was_prepared) =
            (stored.as_ref().map(|task| &task.terms.queue), worker.is_prepared());
        let obstacle = worker.workspace_obstacle().filter(|_| settings.projects.are_many());
        if let Some((queue, why)) = task_queue.zip(obstacle) {
            self.queue.obstruct(queue, why, tx);
        }
        let is_project_held = obstacle.is_some()
            || task_queue.is_some_and(|queue| settings.projects.holds(queue.as_str()));
        let of_task = stored.as_ref().map(|task| task.rules_under(&settings));
        let queue = of_task.as_deref().or(queue.map(|queue| settings.queue_or_default(queue)));
        let queue = queue.unwrap_or(&unlisted);
        let (mut relief, mut may_check, mut awaits_push) = (false, true, false);
        if let Some(task) = &stored {
            relief = self.workers.agenda.is_waiting(Waiting::Relief, name)
                && self.has_relief(task, &account_name);
            may_check = queue.checks.is_none() || queue.allows_check(self.checks_running());
            awaits_push = !worker.is_prepared() && errands::awaits_push(task, tx)?;
        }

        let Some(member) = self.workers.edit_from_journal(name) else { return Ok(None) };
        let mut task = stored.clone();
        let account = self.accounts.edit(&account_name);
        let (account_before, logged) = (account.clone(), tx.log.events().len());
        let mut step = Step {
            spec,
            account,
            account_spec: &settings.account(&account_name),
            night: self.tonight.record.night.as_ref(),
            queue,
            breaker: &breaker,
            is_project_held,
            relief,
            may_check,
            history: &StoredChecks(&*tx.store),
            awaits_push,
            task: task.as_mut(),
            alarm: Alarm::at(tx.log.now()),
            log: &mut tx.log,
            noise: self.rng.u8(..),
            actions: Vec::new(),
        };
        let outcome = run(&mut member.worker, &mut step);
        let actions = step.actions;
        if let Some(queue) = task_queue.filter(|_| !was_prepared && member.worker.is_prepared()) {
            self.queue.clear_obstacle(queue, tx);
        }
        if member.worker.launch().is_none() {
            member.link.end_launch();
        }
        let held = task
            .as_ref()
            .filter(|task| task.lease().is_some() && task.lease() == member.worker.lease());
        member.assignment = held.map(|task| Assignment {
            task: task.id,
            time_limit: member.worker.time_limit(task, queue),
        });

        let cost =
            account.spent_today(tx.now()).saturating_sub(account_before.spent_today(tx.now()));
        // A step that touched nothing but the worker can be run again from the journal.
        if *account != account_before
            || task != stored
            || !actions.is_empty()
            || tx.log.events().len() > logged
        {
            self.workers.save_with_step(name);
        }
        if let Some(task) = task.as_ref().filter(|_| task != stored) {
            self.queue.save(task, tx)?;
        }
        night::spend(self, cost, tx);
        if awaits_push || !may_check {
            self.workers.agenda.wait(Waiting::Delivery, name);
        }
        for action in actions {
            match (action, self.workers.edit_from_journal(name)) {
                (Action::Errand(_), _) => errands::send(self, &Runner::Worker(name.clone()), tx)?,
                (action, Some(member)) => {
                    self.translator.perform(&action, name, spec, held, &mut member.link, tx)?
                }
                (_, None) => {}
            }
        }
        Ok(Some(outcome))
    }

    /// Saves a task that has been changed behind its worker's back, and lets that worker see it.
    pub(crate) fn save_and_tell_worker(&mut self, task: &Task, tx: &mut Transaction) -> Result<()> {
        if let Some(name) = &task.worker {
            self.workers.schedule_advance(name);
            if let Some(host) = self.other_host_of(name, tx)? {
                hosts::send_mail(&host, Mail::Advance(name.clone()), tx)?;
            }
        }
        self.queue.save(task, tx)
    }

    pub(crate) fn other_host_of(
        &self,
        name: &WorkerName,
        tx: &Transaction,
    ) -> Result<Option<String>> {
        if tx.host().is_empty() || self.workers.get(name).is_some() {
            return Ok(None);
        }
        Ok(tx.store.worker(name)?.map(|worker| worker.host))
    }

    fn checks_running(&self) -> usize {
        deliveries::checks_by_workers(self) + self.deliveries.dispatcher.checks_running()
    }

    /// For when another host may have queued a task, finished a landing, or fallen silent.
    pub(crate) fn look_for_work(&mut self, now: Timestamp) {
        self.queue.reconsider();
        self.queue.check_backoffs_at(now);
        self.deliveries.schedule();
        self.workers.wake(Waiting::Delivery);
    }

    pub(crate) fn set_shortage(&mut self, shortage: Option<Shortage>) {
        if std::mem::replace(&mut self.shortage, shortage) != shortage {
            self.workers.schedule_all();
        }
    }

    /// Reads what other hosts have done to the accounts.
    pub(crate) fn refresh_accounts(&mut self, tx: &Transaction) -> Result<()> {
        for account in self.accounts.refresh(self.config.settings(), tx)? {
            self.workers_of(&account).iter().for_each(|name| self.workers.schedule_advance(name));
        }
        Ok(())
    }

    pub(crate) fn save(&mut self, tx: &mut Transaction) -> Result<()> {
        for name in self.workers.save(tx)? {
            self.config.forget_worker(&name);
            self.accounts.stand_down(&name);
        }
        // The workers that this schedules are advanced in the next step, which is due at once.
        self.pass_on_changes(tx);
        self.accounts.save(tx)?;
        self.queue.breakers.save(tx)?;
        self.deliveries.dispatcher.save(tx)?;
        self.tonight.save(tx)?;
        self.config.save(tx)
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let night_ends = self.tonight.record.night.map(|night| night.terms.until);
        let times = [
            self.workers.agenda.wake_at(),
            self.queue.wake_at(),
            self.deliveries.wake_at(),
            night_ends,
        ];
        times.into_iter().flatten().min()
    }

    pub(crate) fn is_down(&self) -> bool {
        self.config.is_down()
            && self.deliveries.dispatcher.is_idle()
            && self.workers.iter().all(|worker| worker.state() == WorkerState::Stopped)
    }

    pub(crate) fn account_of(&self, name: &WorkerName) -> Option<&AccountName> {
        Some(self.workers.get(name)?.account(self.config.settings().workers.get(name)?))
    }

    fn workers_of(&self, account: &AccountName) -> Vec<WorkerName> {
        let names = self.workers.iter().map(Worker::name);
        names.filter(|name| self.account_of(name) == Some(account)).cloned().collect()
    }

    pub(crate) fn awaiting_programs(&self) -> Vec<WorkerName> {
        let awaiting = self.workers.iter().filter(|worker| worker.awaits_program());
        awaiting.map(|worker| worker.name().clone()).collect()
    }

    pub(crate) fn awaiting_credentials(&self) -> Vec<AccountName> {
        // A worker with a stale login is its account's canary, or waits for the one that is.
        let awaiting = self.accounts.iter().filter(|account| {
            let canary = account.canary().and_then(|name| self.workers.get(name));
            account.awaits_credentials()
                || account.has_unknown_error()
                || canary.is_some_and(Worker::awaits_credentials)
        });
        awaiting.map(|account| account.name.clone()).collect()
    }
}
