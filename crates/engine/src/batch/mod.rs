//! One transaction: its inputs, all that follows from them, and its commit.

mod admission;
mod configure;
mod errands;
mod hosts;
mod orders;
mod proposals;
mod queue;
mod records;
mod retention;
mod review;
mod schedules;
mod sources;
mod tallies;
mod work;

use std::collections::BTreeSet;

use reveille_core::worker::Duty;
use reveille_core::{AccountName, Kind, Log, Timestamp, WorkerName, WorkerState};
use reveille_store::{News, Result, Write};

pub(crate) use self::retention::Pruning;
pub(crate) use self::sources::Poll;
pub(crate) use self::tallies::SLOT;
use crate::fleet::{Contact, Fleet};
use crate::presence::{ALERTS, of_host};
use crate::{Effect, Input, Surroundings};

pub(crate) struct Batch<'a> {
    store: Box<dyn Write + 'a>,
    fleet: &'a mut Fleet,
    around: &'a mut Surroundings,
    now: Timestamp,
    log: Log,
    effects: Vec<Effect>,
    /// The workers to advance. Those with a task sort first, so that one of them is the canary.
    stirred: BTreeSet<(bool, WorkerName)>,
    /// The workers whose holders may have something coming.
    visited: BTreeSet<WorkerName>,
    unsaved: BTreeSet<WorkerName>,
    unsaved_accounts: BTreeSet<AccountName>,
    offers: queue::Offers,
    news: News,
    tallies: tallies::Tallies,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(
        store: Box<dyn Write + 'a>,
        fleet: &'a mut Fleet,
        around: &'a mut Surroundings,
        now: Timestamp,
    ) -> Result<Self> {
        let (effects, stirred, visited, unsaved, unsaved_accounts, offers) = Default::default();
        let log = Log::at(now);
        let mut batch = Self {
            store,
            fleet,
            around,
            now,
            log,
            effects,
            stirred,
            visited,
            unsaved,
            unsaved_accounts,
            offers,
            news: News::None,
            tallies: Default::default(),
        };
        if std::mem::take(&mut batch.fleet.fresh) {
            batch.stir_all();
            batch
                .fleet
                .seats
                .keys()
                .cloned()
                .collect::<Vec<_>>()
                .iter()
                .try_for_each(|name| batch.send_errand(name))?;
        }
        Ok(batch)
    }

    pub(crate) fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Start { ticket, settings, up } => {
                let refusal = self.conflict_with_hosts(&settings, true)?;
                let reply = match refusal {
                    Some(refusal) => {
                        // It is to do nothing in that host's name.
                        self.around.reveille = None;
                        Err(refusal)
                    }
                    None => self.start(*settings, up).map(reveille_api::reply)?,
                };
                self.effects.push(Effect::Reply { ticket, reply });
            }
            Input::Reload { ticket, settings } => {
                let outcome = self.conflict_with_hosts(&settings, false)?.map_or_else(
                    || self.configure(*settings).map(Ok),
                    |refusal| Ok(Err(refusal)),
                )?;
                match &outcome {
                    Ok(changes) => self.log.record(Kind::ConfigApplied, changes),
                    Err(refusal) => self.log.record(Kind::ConfigRefused, &refusal.message),
                };
                self.effects
                    .push(Effect::Reply { ticket, reply: outcome.and_then(reveille_api::reply) });
            }
            Input::News => self.hear_news(),
            Input::Order { ticket, order } => {
                let reply = self.order(order)?;
                self.effects.push(Effect::Reply { ticket, reply });
            }
            Input::Attached { worker, end } => self.attached(&worker, end)?,
            Input::Record { worker, record } => self.record(&worker, record)?,
            Input::Detached { worker } => self.detached(&worker),
            Input::Unlaunchable { worker, launch, why } => {
                self.unlaunchable(&worker, launch, why)?
            }
            Input::ErrandEnded { worker, id, outcome } => {
                self.errand_ended(&worker, id, outcome)?
            }
            Input::Synced { source, listing, outage } => self.synced(&source, listing, outage)?,
            Input::CredentialsChanged(account) => self.credentials_changed(&account),
            Input::Host(host) => {
                self.around.host = host;
                self.fleet.review_at = Some(self.now);
            }
            Input::Delivered { notice, result } => {
                self.fleet.alerts.delivered(notice, result, &mut self.log)
            }
            Input::Absent { since } => self.absent(since),
            Input::TimeSkipped { from } => self.time_skipped(from)?,
            Input::Note(kind, message) => {
                self.log.record(kind, message);
            }
        }
        Ok(())
    }

    pub(crate) fn commit(mut self) -> Result<Vec<Effect>> {
        let running = self.around.reveille.is_some();
        if running {
            self.beat()?;
            self.run_schedules()?;
            self.settle()?;
            self.poll_sources();
            self.prune()?;
        }
        self.save_seats()?;
        if running && self.fleet.is_down() {
            self.take_leave()?;
        }
        for name in &self.unsaved_accounts {
            self.store.save_account(&self.fleet.accounts[name])?;
        }
        if running {
            self.review()?;
        }
        self.save_events()?;
        if running {
            self.fleet.alerts.send_due(self.now, &mut self.effects);
        }
        if std::mem::take(&mut self.fleet.alerts.changed) {
            self.store.set_fact(&self.own(ALERTS), &serde_json::to_string(&self.fleet.alerts)?)?;
        }
        self.save_tallies()?;
        self.store.commit(self.news)?;
        // A daemon whose start is refused must not touch the holders either.
        self.effects.retain(|effect| running || matches!(effect, Effect::Reply { .. }));
        self.effects.extend((self.news > News::None).then_some(Effect::Changed));
        Ok(self.effects)
    }

    /// Advances workers until none has anything more to do.
    fn settle(&mut self) -> Result<()> {
        while let Some((_, name)) =
            self.fleet.alarms.first().filter(|(time, _)| *time <= self.now).cloned()
        {
            self.fleet.alarms.pop_first();
            self.stir(&name);
        }
        loop {
            while let Some((_, name)) = self.stirred.pop_first() {
                self.advance(&name)?;
            }
            self.end_backoffs()?;
            if !self.hand_out_work()? && self.stirred.is_empty() {
                return Ok(());
            }
        }
    }

    fn stir(&mut self, name: &WorkerName) {
        if let Some(seat) = self.fleet.seats.get(name) {
            self.stirred.insert((seat.worker.lease().is_none(), name.clone()));
        }
    }

    fn stir_all(&mut self) {
        self.stirred.extend(
            self.fleet
                .seats
                .iter()
                .map(|(name, seat)| (seat.worker.lease().is_none(), name.clone())),
        );
    }

    /// Saves the workers that changed, and turns what they ordered into effects.
    fn save_seats(&mut self) -> Result<()> {
        if !self.unsaved.is_empty() {
            self.announce(News::Visible);
        }
        for name in self.visited.union(&self.unsaved).cloned().collect::<Vec<_>>() {
            let Some(seat) = self.fleet.seats.get_mut(&name) else { continue };
            let worker = || name.clone();
            if let Some(run) = seat.link.run.as_mut().filter(|_| seat.contact == Contact::Live) {
                let (launch, unsent) = (run.launch, run.take_unsent().into_iter());
                self.effects.extend(unsent.map(|(number, order)| Effect::Order {
                    worker: worker(),
                    launch,
                    number,
                    order,
                }));
            }
            if self.unsaved.contains(&name) {
                self.store.save_worker(&seat.worker, &serde_json::to_string(&seat.link)?)?;
                seat.unsaved_bytes = 0;
                if std::mem::replace(&mut seat.acknowledged, seat.link.read) != seat.link.read {
                    self.effects
                        .push(Effect::Acknowledge { worker: worker(), position: seat.link.read });
                }
            }
            let stopped = seat.worker.state() == WorkerState::Stopped;
            match (stopped, seat.contact) {
                (true, Contact::Dismissed)
                | (false, Contact::Sought | Contact::CatchingUp { .. } | Contact::Live) => {}
                (
                    true,
                    Contact::None | Contact::Sought | Contact::CatchingUp { .. } | Contact::Live,
                ) => {
                    seat.contact = Contact::Dismissed;
                    self.effects.push(Effect::Dismiss(worker()));
                }
                (false, Contact::None | Contact::Dismissed) => {
                    seat.contact = Contact::Sought;
                    self.effects.push(Effect::Attach(worker()));
                }
            }
            if stopped && seat.worker.duty() == Duty::Leave {
                self.forget(&name)?;
            }
        }
        Ok(())
    }

    fn announce(&mut self, news: News) {
        self.news = self.news.max(news);
    }

    /// The name of this host's own fact.
    fn own(&self, name: &str) -> String {
        of_host(name, &self.around.membership.host)
    }

    fn set_fact(&mut self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        self.store.set_fact(name, &serde_json::to_string(value)?)
    }

    fn save_events(&mut self) -> Result<()> {
        let events = self.log.take();
        if events.is_empty() {
            return Ok(());
        }
        let last = self.store.append_events(&events)?;
        self.announce(News::Visible);
        for (seq, event) in (last + 1 - events.len() as u64..).zip(events) {
            self.tally_event(&event);
            if matches!(event.kind, Kind::IncidentOpened | Kind::IncidentCleared) {
                self.fleet.alerts.enqueue(seq, &event, &self.fleet.settings.routes);
            }
        }
        Ok(())
    }
}
