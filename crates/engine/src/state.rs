//! The parts that the engine keeps between steps, which part takes each input, and the order in
//! which a step runs them. Each part owns its data, and is given only what else it needs.

use std::sync::Arc;

use reveille_api::{Reply, reply};
use reveille_core::health::Host;
use reveille_core::{Kind, Settings, Timestamp};
use reveille_store::{Key, News, Result};

use crate::fleet::night;
use crate::fleet::pull_requests::Polls;
use crate::fleet::{Fleet, errands, journal, lifecycle};
use crate::health::{Notifications, Review, gather_failures};
use crate::hosts::{self, Heartbeat, Mail, Presence};
use crate::night_watch::NightWatch;
use crate::orders::Orders;
use crate::repair::Repairs;
use crate::retention::Pruning;
use crate::schedules::Schedules;
use crate::sources::Sources;
use crate::tallies::Tallies;
use crate::transaction::Transaction;
use crate::{Effect, Input};

/// On whose behalf the engine runs.
pub(crate) enum Role {
    Daemon {
        /// The path by which agents run this program.
        program: String,
        machine: Host,
    },
    /// A command that found no daemon. It takes orders, and leaves the workers as they are.
    Command { draft: Option<Box<Settings>> },
    /// A daemon that must do nothing in its host's name, because another has that name.
    Refused,
}

pub(crate) struct State {
    pub(crate) fleet: Fleet,
    heartbeat: Heartbeat,
    schedules: Schedules,
    sources: Sources,
    forges: Polls,
    pruning: Pruning,
    repairs: Repairs,
    review: Review,
    night_watch: NightWatch,
    notifications: Notifications,
}

impl State {
    /// `settings` are those that this engine last ran with, if it has run.
    pub(crate) fn load(
        role: &Role,
        settings: Option<Arc<Settings>>,
        rng: fastrand::Rng,
        tx: &mut Transaction,
    ) -> Result<Self> {
        let program = if let Role::Daemon { program, .. } = role { program.as_str() } else { "" };
        let mut state = Self {
            fleet: Fleet::load(settings, program, rng, tx)?,
            heartbeat: Heartbeat::new(tx),
            schedules: Schedules::due_at(tx.now()),
            sources: Sources::default(),
            forges: Polls::new(tx.now()),
            pruning: Pruning::default(),
            repairs: Repairs::default(),
            review: Review::new(tx.now()),
            night_watch: NightWatch::new(tx.now()),
            notifications: Notifications::load(tx)?,
        };
        if let Role::Daemon { machine, .. } = role {
            state.fleet.set_shortage(machine.shortage);
        }
        state.repair(role, tx)?;
        errands::send_all(&state.fleet, tx)?;
        Ok(state)
    }

    /// What must come before a step's inputs.
    pub(crate) fn begin_step(&mut self, presence: Presence, tx: &mut Transaction) -> Result<()> {
        // These belong to all hosts, so each step begins from what the store has of them.
        if !tx.host().is_empty() {
            self.fleet.refresh_accounts(tx)?;
            self.fleet.queue.refresh_breakers(tx)?;
            night::refresh(&mut self.fleet, tx)?;
        }
        night::end_if_due(&mut self.fleet, tx)?;
        for letter in hosts::take_mail(presence, tx)? {
            match letter {
                Mail::Advance(name) => self.fleet.workers.schedule_advance(&name),
                Mail::Order { from, command } => {
                    Orders::new(&mut self.fleet, None, tx).take_forwarded(from, command)?
                }
            }
        }
        Ok(())
    }

    pub(crate) fn take(
        &mut self,
        input: Input,
        role: &mut Role,
        tx: &mut Transaction,
    ) -> Result<()> {
        let fleet = &mut self.fleet;
        match input {
            Input::Start { ticket, settings, up } => {
                let reply = self.start(*settings, up, tx)?;
                if reply.is_err() {
                    *role = Role::Refused;
                }
                tx.emit(Effect::Reply { ticket, reply });
            }
            Input::Reload { ticket, settings } => {
                let reply = self.reload(*settings, tx)?;
                tx.emit(Effect::Reply { ticket, reply });
            }
            Input::Order { ticket, order } => {
                let draft =
                    if let Role::Command { draft } = role { draft.as_deref() } else { None };
                let reply = Orders::new(fleet, draft, tx).take(order)?;
                tx.emit(Effect::Reply { ticket, reply });
            }
            Input::Projects(projects) => fleet.config.set_projects(projects),
            Input::Halted { worker, grounds } => journal::expect_halt(fleet, &worker, grounds),
            Input::Attached { worker, end } => journal::attached(fleet, &worker, end, tx)?,
            Input::Record { worker, record } => journal::read(fleet, &worker, record, tx)?,
            Input::Detached { worker } => journal::detached(fleet, &worker, tx.now()),
            Input::Unlaunchable { worker, launch, why } => {
                journal::unlaunchable(fleet, &worker, launch, why.to_string(), tx)?
            }
            Input::ErrandEnded { runner, id, outcome } => {
                errands::ended(fleet, &runner, id, outcome, tx)?
            }
            Input::Fingerprinted { worker, id, found } => {
                if let Some(member) = fleet.workers.edit(&worker) {
                    member.worker.fingerprint_taken(id, found);
                }
            }
            Input::Synced { source, synced } => {
                self.night_watch.look_soon(tx.now());
                let spec = fleet.config.settings().sources.get(&source);
                self.sources.synced(&source, spec, synced, &mut fleet.queue, tx)?
            }
            Input::ForgeAnswered { queue, answers, is_regular } => {
                self.night_watch.look_soon(tx.now());
                self.review.run_soon(tx.now());
                self.forges.answered(fleet, &queue, (answers, is_regular), tx)?
            }
            Input::News => {
                self.forges.look_again();
                fleet.look_for_work(tx.now());
                self.review.run_soon(tx.now());
                self.night_watch.look_soon(tx.now());
            }
            Input::CredentialsChanged(account) => {
                lifecycle::credentials_changed(fleet, &account, tx)
            }
            Input::ProgramChanged(worker) => lifecycle::program_changed(fleet, &worker, tx),
            Input::Host(seen) => {
                fleet.set_shortage(seen.shortage);
                if let Role::Daemon { machine, .. } = role {
                    *machine = seen;
                }
                self.review.run_at(tx.now());
            }
            Input::Delivered { notice, result } => {
                self.notifications.delivered(notice, result, &mut tx.log)
            }
            Input::Unreadable(records) => self.repairs.suspect(records, tx.now()),
            Input::Absent { since } => lifecycle::was_absent(since, tx),
            Input::TimeSkipped { from } => {
                lifecycle::time_skipped(fleet, from, tx)?;
                self.restart_timers(tx.now());
            }
            Input::Note(kind, message) => _ = tx.log.record(kind, message),
        }
        Ok(())
    }

    fn start(&mut self, settings: Settings, up: bool, tx: &mut Transaction) -> Result<Reply> {
        let conflict = hosts::name_conflict(tx)?;
        if let Some(refusal) = conflict
            .map_or_else(|| hosts::take_over_workers(&settings, tx), |found| Ok(Some(found)))?
        {
            return Ok(Err(refusal));
        }
        lifecycle::start(&mut self.fleet, up, tx);
        self.configure(settings, tx)?;
        Ok(reply(()))
    }

    fn reload(&mut self, settings: Settings, tx: &mut Transaction) -> Result<Reply> {
        if let Some(refusal) = hosts::take_over_workers(&settings, tx)? {
            tx.log.record(Kind::ConfigRefused, &refusal.message);
            return Ok(Err(refusal));
        }
        let changes = self.configure(settings, tx)?;
        self.fleet.queue.try_now();
        tx.log.record(Kind::ConfigApplied, &changes);
        Ok(reply(changes))
    }

    /// Returns what changed, in words.
    fn configure(&mut self, mut settings: Settings, tx: &mut Transaction) -> Result<String> {
        lifecycle::keep_projects_with_tasks(&self.fleet, &mut settings, tx)?;
        self.notifications.reroute(&settings.routes, tx.now());
        self.restart_timers(tx.now());
        let changes = lifecycle::configure(&mut self.fleet, settings, tx);
        self.fleet.queue.configure(self.fleet.config.settings().clone(), tx).map(|()| changes)
    }

    fn restart_timers(&mut self, now: Timestamp) {
        self.schedules = Schedules::due_at(now);
        self.pruning = Pruning::default();
        self.heartbeat.bring_forward(now);
        self.sources.poll_all_soon(now);
        self.forges.poll_all_soon(now);
    }

    /// Does all that follows from the inputs and the time, and stores it.
    pub(crate) fn commit(&mut self, role: &Role, mut tx: Transaction) -> Result<Vec<Effect>> {
        let mut tallies = Tallies::default();
        let Role::Daemon { machine, .. } = role else {
            self.save(&mut tallies, &mut tx)?;
            self.notifications.save(&mut tx)?;
            tallies.save(&mut tx)?;
            // With no daemon of its own, it must not touch the holders.
            let mut effects = tx.commit()?;
            effects.retain(|effect| matches!(effect, Effect::Reply { .. }));
            return Ok(effects);
        };
        self.run_workers(role, &mut tx)?;
        self.review.take_note_of(tx.log.events(), tx.now());
        if !tx.log.events().is_empty() {
            self.night_watch.look_soon(tx.now());
        }
        self.pruning.prune(self.fleet.config.settings().retention, &mut tx)?;
        self.save(&mut tallies, &mut tx)?;
        self.sources.poll(self.fleet.config.settings(), &mut tx);
        let changed = self.fleet.queue.take_pull_requests_changed();
        self.forges.run(changed, self.fleet.config.settings(), &mut tx)?;
        if self.fleet.is_down() {
            hosts::sign_off(&mut tx)?;
        }

        self.review.run(&self.fleet, machine, &self.notifications, &mut tx)?;
        self.night_watch.run(&mut self.fleet, machine, self.sources.are_unread(), &mut tx)?;
        self.notifications.report_overflow(self.fleet.config.settings(), &mut tx.log);
        self.save_events(&mut tallies, &mut tx)?;
        self.notifications.send_due(&mut tx);
        self.notifications.save(&mut tx)?;
        tallies.save(&mut tx)?;
        // What the review could not read is repaired in the next step.
        self.repairs.defer(&tx);
        tx.commit()
    }

    fn run_workers(&mut self, role: &Role, tx: &mut Transaction) -> Result<()> {
        let settings = self.fleet.config.settings().clone();
        self.heartbeat.beat(&mut self.fleet, tx)?;
        if self.fleet.config.is_down() {
            self.schedules.suspend();
        }
        self.schedules.run(&settings, &mut self.fleet.queue, tx)?;
        self.fleet.settle(tx)?;
        while self.repair(role, tx)? {
            self.fleet.settle(tx)?;
        }
        Ok(())
    }

    /// Sets aside the records that could not be read. Returns whether there were any.
    fn repair(&mut self, role: &Role, tx: &mut Transaction) -> Result<bool> {
        // Only a daemon can end what a lost worker was running.
        let Role::Daemon { .. } = role else { return Ok(false) };
        let repaired = self.repairs.run(&mut self.fleet, tx)?;
        for key in &repaired {
            if let Key::Fact(name) = key {
                self.fleet.config.rewrite_if_named(name);
                self.fleet.deliveries.rewrite_if_named(name);
                self.fleet.queue.breakers.rewrite_if_named(name);
                self.fleet.tonight.record.rewrite_if_named(name);
                self.notifications.rewrite_if_named(name);
            }
        }
        Ok(!repaired.is_empty())
    }

    fn save(&mut self, tallies: &mut Tallies, tx: &mut Transaction) -> Result<()> {
        for change in self.fleet.queue.end_step() {
            tallies.count_task(&change);
            change
                .source_to_settle
                .iter()
                .for_each(|source| self.sources.poll_soon(source, tx.now()));
        }
        self.fleet.save(tx)?;
        self.save_events(tallies, tx)
    }

    fn save_events(&mut self, tallies: &mut Tallies, tx: &mut Transaction) -> Result<()> {
        let mut events = tx.log.take();
        if events.is_empty() {
            return Ok(());
        }
        events.iter_mut().for_each(|event| crate::secrets::remove_from(&mut event.message));
        let last = tx.store.append_events(&events)?;
        tx.announce(News::Visible);
        gather_failures(&events, tx)?;
        for (seq, event) in (last + 1 - events.len() as u64..).zip(events) {
            // Its message may quote a task or an agent, so that stays out of the daemon's log.
            let (worker, task) = (event.worker.as_ref().map(|name| name.as_str()), event.task);
            tracing::debug!(seq, worker, task = task.map(|id| id.0), "{}", event.kind);
            tallies.count_event(&event);
            if matches!(
                event.kind,
                Kind::IncidentOpened | Kind::IncidentCleared | Kind::NightReport
            ) {
                self.notifications.enqueue(seq, event, &self.fleet.config.settings().routes);
            }
        }
        Ok(())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let times = [
            self.fleet.wake_at(),
            self.heartbeat.wake_at(),
            self.schedules.wake_at(),
            self.sources.wake_at(),
            self.forges.wake_at(),
            self.pruning.wake_at(),
            self.repairs.wake_at(),
            self.review.wake_at(),
            self.night_watch.wake_at(),
            self.notifications.wake_at(),
        ];
        times.into_iter().flatten().min()
    }

    pub(crate) fn has_night_work(&self) -> bool {
        self.night_watch.has_work()
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.review.found_healthy()
    }
}
