//! Changes to the fleet as a whole: its start, its settings, its end, and its clock.

use std::sync::Arc;

use reveille_core::settings::WorkerSpec;
use reveille_core::time::span_in_words;
use reveille_core::worker::Duty;
use reveille_core::{AccountName, Kind, Settings, Timestamp, Worker, WorkerName};
use reveille_store::{News, Result};

use super::Batch;
use crate::fleet::{Seat, Standing};
use crate::link::Link;
use crate::presence::{SETTINGS, STANDING};

impl Batch<'_> {
    pub(super) fn start(&mut self, settings: Settings, up: bool) -> Result<()> {
        let Standing { down, up_at } = self.fleet.standing;
        if up && down || up_at == Timestamp::default() {
            self.set_standing(Standing { down: down && !up, up_at: self.now })?;
        }
        let message = format!("the daemon started, version {}", env!("CARGO_PKG_VERSION"));
        self.log.record(Kind::DaemonStarted, message);
        // Nobody was watching the credentials, and a person who has just mended them says `up`.
        for account in self
            .fleet
            .accounts
            .values_mut()
            .filter(|account| up && down && account.awaits_credentials())
        {
            account.try_now(self.now);
            self.unsaved_accounts.insert(account.name.clone());
        }
        self.configure(settings).map(drop)
    }

    /// Returns what changed, in words. No turn is touched: each worker follows when it is next free.
    pub(super) fn configure(&mut self, mut settings: Settings) -> Result<String> {
        let old = self.fleet.settings.clone();
        let (mut added, mut changed, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for (name, spec) in &settings.workers {
            let seat = self.seat(name, spec.autostart);
            let (was, returning) = (old.workers.get(name), seat.worker.duty() == Duty::Leave);
            if was.is_none() || returning {
                added.push(name.to_string());
            } else if was != Some(spec) {
                changed.push(name.to_string());
            }
            if was.is_some_and(|was| was.digest != spec.digest) {
                self.try_now(name, &spec.account);
            }
        }
        for (name, seat) in &mut self.fleet.seats {
            if !settings.workers.contains_key(name) {
                removed.extend((seat.worker.duty() != Duty::Leave).then(|| name.to_string()));
                seat.worker.leave();
                let spec = old.workers.get(name).cloned();
                settings
                    .workers
                    .insert(name.clone(), spec.unwrap_or_else(|| WorkerSpec::new("command")));
            } else if self.fleet.standing.down {
                seat.worker.stop(false);
            } else {
                seat.worker.serve(&mut self.log);
            }
            self.unsaved.insert(name.clone());
        }
        self.fleet.alerts.reroute(&settings.routes, self.now);
        self.set_settings(settings)?;
        self.restart_timers();
        self.free_canaries();
        self.stir_all();
        self.offers.reconsider();

        let groups = [("added", added), ("changed", changed), ("removed", removed)].into_iter();
        let groups = groups
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb} {}", names.join(", ")));
        let changes = groups.collect::<Vec<_>>().join("; ");
        Ok(format!(
            "config applied: {}",
            if changes.is_empty() { "no worker changed" } else { &changes }
        ))
    }

    pub(super) fn seat(&mut self, name: &WorkerName, autostart: bool) -> &mut Seat {
        self.fleet.seats.entry(name.clone()).or_insert_with(|| {
            let mut worker = Worker::new(name.clone(), self.now);
            worker.host.clone_from(&self.around.membership.host);
            worker.switch(autostart, false, &mut self.log);
            Seat::new(worker, Link::default(), self.now)
        })
    }

    fn restart_timers(&mut self) {
        self.fleet.schedules_at = Some(self.now);
        self.fleet.beat_at = self.fleet.beat_at.map(|_| self.now);
        self.fleet.pruning = Default::default();
        self.fleet.settings.clone().sources.keys().for_each(|name| self.poll_soon(name));
    }

    /// A worker that has moved to another account cannot go on trying for its old one.
    fn free_canaries(&mut self) {
        for account in self.fleet.accounts.values_mut() {
            let moved = |name: &WorkerName| {
                self.fleet
                    .settings
                    .workers
                    .get(name)
                    .is_some_and(|spec| spec.account != account.name)
            };
            if let Some(canary) = account.canary().cloned().filter(moved) {
                account.stand_down(&canary);
                self.unsaved_accounts.insert(account.name.clone());
            }
        }
    }

    /// For a worker that can no longer do so itself.
    pub(super) fn stand_down(&mut self, name: &WorkerName) {
        let trying =
            self.fleet.accounts.values_mut().filter(|account| account.canary() == Some(name));
        let freed: Vec<_> = trying
            .map(|account| {
                account.stand_down(name);
                account.name.clone()
            })
            .collect();
        for account in freed {
            self.gate_changed(&account);
            self.unsaved_accounts.insert(account);
        }
    }

    pub(super) fn gate_changed(&mut self, account: &AccountName) {
        self.announce(News::Urgent);
        self.fleet.workers_of(account).iter().for_each(|name| self.stir(name));
    }

    pub(super) fn forget(&mut self, name: &WorkerName) -> Result<()> {
        self.fleet.seats.remove(name);
        self.fleet.stranded.remove(name);
        self.stand_down(name);
        let mut settings = Settings::clone(&self.fleet.settings);
        settings.workers.remove(name);
        self.set_settings(settings)?;
        self.store.delete_worker(name)
    }

    pub(super) fn go_down(&mut self, now: bool) -> Result<()> {
        self.set_standing(Standing { down: true, ..self.fleet.standing })?;
        self.log.record(
            Kind::DaemonStopping,
            if now { "down --now" } else { "down, once the turns under way have ended" },
        );
        for (name, seat) in &mut self.fleet.seats {
            seat.worker.stop(now);
            self.unsaved.insert(name.clone());
        }
        self.stir_all();
        Ok(())
    }

    pub(super) fn credentials_changed(&mut self, account: &AccountName) {
        self.log
            .record(
                Kind::WorkerRemedy,
                format!("the credentials of account {account} have changed; trying them"),
            )
            .account(account);
        for name in self.fleet.workers_of(account) {
            self.try_now(&name, account);
        }
    }

    /// Brings forward whatever remedy the worker or its account is waiting on.
    pub(super) fn try_now(&mut self, name: &WorkerName, account: &AccountName) {
        let mut workers = vec![name.clone()];
        self.announce(News::Urgent);
        if let Some(account) = self.fleet.accounts.get_mut(account) {
            account.try_now(self.now);
            workers.extend(account.canary().cloned());
            self.unsaved_accounts.insert(account.name.clone());
        }
        for name in workers {
            if let Some(seat) = self.fleet.seats.get_mut(&name) {
                seat.worker.try_now(self.now);
                self.stir(&name);
                self.unsaved.insert(name);
            }
        }
    }

    pub(super) fn absent(&mut self, since: Timestamp) {
        let message = format!(
            "no daemon was running, or awake, for {}",
            span_in_words(self.now.since(since))
        );
        self.log
            .record(Kind::DaemonAbsent, message)
            .with("since", since)
            .with("host", &self.around.membership.host);
    }

    pub(super) fn time_skipped(&mut self, from: Timestamp) -> Result<()> {
        let (way, span) = if self.now < from {
            ("back", from.since(self.now))
        } else {
            ("on", self.now.since(from))
        };
        self.log.record(
            Kind::ClockJumped,
            format!("time moved {way} by {}; timers start again", span_in_words(span)),
        );
        for (name, seat) in &mut self.fleet.seats {
            seat.worker.skip_time(from, self.now);
            self.unsaved.insert(name.clone());
        }
        for account in self.fleet.accounts.values_mut().filter(|_| self.now < from) {
            account.try_now(self.now);
            self.unsaved_accounts.insert(account.name.clone());
        }
        self.stir_all();
        self.restart_timers();
        // Nothing could have finished meanwhile, which is no news about the queues.
        self.set_standing(Standing { up_at: self.now, ..self.fleet.standing })
    }

    fn set_settings(&mut self, settings: Settings) -> Result<()> {
        self.set_fact(&self.own(SETTINGS), &settings)?;
        self.fleet.settings = Arc::new(settings);
        Ok(())
    }

    fn set_standing(&mut self, standing: Standing) -> Result<()> {
        self.fleet.standing = standing;
        self.set_fact(&self.own(STANDING), &standing)
    }
}
