//! Sharing a store with other hosts: heartbeats, mail, and taking the tasks of one that is silent.

use reveille_api::Error;
use reveille_core::text::{clip, suggest};
use reveille_core::time::span_in_words;
use reveille_core::{Kind, Settings, WorkerName, WorkerState};
use reveille_store::{News, Result};

use super::Batch;
use super::orders::{self, Sender, Stop};
use crate::fleet::fact;
use crate::presence::{HOST_FACTS, Mail, PRESENCE, Presence, SETTINGS, of_all, of_host};

const BEATS_IN_A_LEASE: u32 = 4;
const MOST_MAIL: usize = 1000;

impl Batch<'_> {
    fn is_shared(&self) -> bool {
        !self.around.membership.host.is_empty()
    }

    /// Accounts belong to all hosts, so each transaction begins from what the store has of them.
    pub(crate) fn catch_up_with_hosts(&mut self, mut presence: Presence) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        for account in self.store.accounts()? {
            let name = account.name.clone();
            let earlier = self.fleet.accounts.insert(name.clone(), account);
            let (account, spec) = (&self.fleet.accounts[&name], self.fleet.settings.account(&name));
            if earlier.is_none_or(|earlier| {
                account.gate_differs(&earlier)
                    || account.hold(&spec, self.now) != earlier.hold(&spec, self.now)
            }) {
                self.fleet.workers_of(&name).iter().for_each(|worker| self.stir(worker));
            }
        }
        let mail = std::mem::take(&mut presence.mail);
        if !mail.is_empty() {
            self.set_fact(&self.own(PRESENCE), &presence)?;
        }
        for letter in mail {
            match letter {
                Mail::Stir(name) => self.stir(&name),
                Mail::Order { from, command } => {
                    match self.obey(command, &Sender { name: from, worker: None }) {
                        Ok(_) => {}
                        Err(Stop::Refused(error)) => {
                            _ = self.log.record(Kind::RequestRefused, error.message)
                        }
                        Err(Stop::Store(error)) => return Err(error),
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn hear_news(&mut self) {
        self.offers.reconsider();
        self.fleet.backoff_ends = Some(self.now);
        self.stir_landers();
        self.review_soon();
    }

    /// Another host is given up only after this one has been connected for the whole of its lease,
    /// so an outage of the database expires nobody.
    pub(super) fn beat(&mut self) -> Result<()> {
        if self.fleet.beat_at.is_none_or(|time| time > self.now) {
            return Ok(());
        }
        let (clock, lease) = (self.store.clock().unwrap_or(self.now), self.fleet.settings.lease);
        let (since, last) = self.fleet.connected;
        let since = if (last..last + lease / 2).contains(&clock) { since } else { clock };
        (self.fleet.connected, self.fleet.beat_at) =
            ((since, clock), Some(self.now + lease / BEATS_IN_A_LEASE));

        let own = self.around.membership.clone();
        let Presence { silent, mail, .. } = Presence::of(&*self.store, &own.host)?;
        if silent {
            self.log.record(Kind::HostBack, format!("host {} is back", own.host));
        }
        self.set_fact(
            &self.own(PRESENCE),
            &Presence {
                heard_at: clock,
                lease,
                place: own.place,
                silent: false,
                down: false,
                mail,
            },
        )?;
        for (host, presence) in of_all::<Presence>(&*self.store, PRESENCE)? {
            if !presence.silent
                && !presence.down
                && clock.since(presence.heard_at.max(since)) > presence.lease
            {
                let silence = span_in_words(clock.since(presence.heard_at));
                self.log.record(
                    Kind::HostSilent,
                    format!(
                        "host {host} has been silent for {silence}; its tasks go to the others"
                    ),
                );
                self.set_fact(&of_host(PRESENCE, &host), &Presence { silent: true, ..presence })?;
                self.give_up_on(&host)?;
            }
        }
        // In case a notification was lost.
        self.offers.reconsider();
        self.stir_landers();
        Ok(())
    }

    pub(super) fn take_leave(&mut self) -> Result<()> {
        let presence = Presence::of(&*self.store, &self.around.membership.host)?;
        if self.is_shared() {
            self.set_fact(&self.own(PRESENCE), &Presence { down: true, ..presence })
        } else {
            Ok(())
        }
    }

    fn give_up_on(&mut self, host: &str) -> Result<()> {
        for mut worker in self.store.workers()?.into_iter().filter(|worker| worker.host == host) {
            let task =
                worker.lease().map(|lease| self.store.task(lease.task)).transpose()?.flatten();
            if let Some(mut task) = task.filter(|task| task.lease() == worker.lease()) {
                let was = task.state();
                task.expire(&mut self.log);
                self.save_task(&task, Some(was))?;
            }
            worker.fall_silent(&mut self.log);
            self.store.save_worker(&worker, &self.store.link(worker.name())?)?;
            self.stand_down(worker.name());
        }
        self.announce(News::Urgent);
        Ok(())
    }

    pub(super) fn forget_host(&mut self, host: &str) -> orders::Result<()> {
        let hosts: Vec<(String, Presence)> = of_all(&*self.store, PRESENCE)?;
        let Some((_, presence)) = hosts.iter().find(|(name, _)| name == host) else {
            let hint = suggest(host, hosts.iter().map(|(name, _)| name.as_str()));
            return Err(
                Error::invalid(format!("there is no host {:?}; {hint}", clip(host, 64))).into()
            );
        };
        if !presence.silent && !presence.down || host == self.around.membership.host {
            return Err(Error::refused(format!("host {host} is running, or is this one; run `reveille down` there, and this on another")).into());
        }
        for worker in self.store.workers()?.iter().filter(|worker| worker.host == host) {
            self.store.delete_worker(worker.name())?;
        }
        HOST_FACTS.iter().try_for_each(|name| self.store.delete_fact(&of_host(name, host)))?;
        self.log.record(Kind::HostForgotten, format!("host {host} is forgotten"));
        self.offers.reconsider();
        Ok(())
    }

    /// Why these settings cannot be this host's. A worker that has stopped elsewhere is taken over.
    pub(super) fn conflict_with_hosts(
        &mut self,
        settings: &Settings,
        starting: bool,
    ) -> Result<Option<Error>> {
        let own = self.around.membership.clone();
        let (earlier, clock) =
            (Presence::of(&*self.store, &own.host)?, self.store.clock().unwrap_or(self.now));
        if starting
            && earlier.place != own.place
            && !earlier.down
            && clock.since(earlier.heard_at) < earlier.lease
        {
            return Ok(Some(Error::invalid(format!(
                "host {} is running already, at {}; give this one another `host`",
                own.host, earlier.place
            ))));
        }
        let mut taken = self.store.workers()?;
        taken.retain(|worker| {
            worker.host != own.host && settings.workers.contains_key(worker.name())
        });
        for worker in &taken {
            if worker.state() != WorkerState::Stopped
                || !Presence::of(&*self.store, &worker.host)?.down
            {
                let (name, host) = (worker.name(), &worker.host);
                return Ok(Some(Error::invalid(format!(
                    "worker {name} belongs to host {host}; rename it here, or run `reveille down` there first"
                ))));
            }
        }
        for worker in taken {
            let mut theirs: Settings = fact(&*self.store, &of_host(SETTINGS, &worker.host))?;
            theirs.workers.remove(worker.name());
            self.set_fact(&of_host(SETTINGS, &worker.host), &theirs)?;
            self.store.delete_worker(worker.name())?;
        }
        Ok(None)
    }

    pub(super) fn other_host_of(&self, name: &WorkerName) -> Result<Option<String>> {
        if !self.is_shared() || self.fleet.seats.contains_key(name) {
            return Ok(None);
        }
        Ok(self.store.worker(name)?.map(|worker| worker.host))
    }

    pub(super) fn mail(&mut self, host: &str, letter: Mail) -> orders::Result<()> {
        let mut presence = Presence::of(&*self.store, host)?;
        match letter {
            // It looks at every worker when it comes back.
            Mail::Stir(_) if presence.silent || presence.down => return Ok(()),
            Mail::Order { .. } if presence.mail.len() >= MOST_MAIL => {
                return Err(Error::refused(format!(
                    "host {host} has {MOST_MAIL} orders waiting already; bring it back first"
                ))
                .into());
            }
            Mail::Stir(_) | Mail::Order { .. } => presence.mail.push(letter),
        }
        self.announce(News::Urgent);
        Ok(self.set_fact(&of_host(PRESENCE, host), &presence)?)
    }
}
