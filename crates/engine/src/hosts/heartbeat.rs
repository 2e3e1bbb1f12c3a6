//! Showing the other hosts that this one lives, and taking the tasks of one that does not.

use reveille_core::time::span_in_words;
use reveille_core::{Kind, Timestamp};
use reveille_store::{News, Result};

use super::{Presence, own_presence};
use crate::fact;
use crate::fleet::Fleet;
use crate::transaction::Transaction;

const BEATS_IN_A_LEASE: u32 = 4;

pub(crate) struct Heartbeat {
    /// `None` if the store is not shared.
    due: Option<Timestamp>,
    /// These two are by the database's clock.
    unbroken_since: Timestamp,
    last: Timestamp,
}

impl Heartbeat {
    pub(crate) fn new(tx: &Transaction) -> Self {
        let (unbroken_since, last) = Default::default();
        Self { due: (!tx.host().is_empty()).then_some(tx.now()), unbroken_since, last }
    }

    pub(crate) fn bring_forward(&mut self, now: Timestamp) {
        self.due = self.due.map(|_| now);
    }

    /// Another host is given up only after this one has been connected for the whole of that host's
    /// lease, so an outage of the database expires nobody.
    pub(crate) fn beat(&mut self, fleet: &mut Fleet, tx: &mut Transaction) -> Result<()> {
        if self.due.is_none_or(|time| time > tx.now()) {
            return Ok(());
        }
        let (clock, lease) = (tx.shared_clock(), fleet.config.settings().lease);
        if !(self.last..self.last + lease / 2).contains(&clock) {
            self.unbroken_since = clock;
        }
        (self.last, self.due) = (clock, Some(tx.now() + lease / BEATS_IN_A_LEASE));

        let (Presence { silent, mail, .. }, own) = (own_presence(tx)?, tx.membership);
        if silent {
            tx.log.record(Kind::HostBack, format!("host {} is back", own.host));
        }
        let place = own.place.clone();
        Presence { heard_at: clock, lease, place, silent: false, down: false, mail }
            .save_as(&own.host, tx)?;
        for (host, presence) in fact::of_all_hosts::<Presence>(tx.read(), fact::PRESENCE)? {
            let unheard_for = clock.since(presence.heard_at.max(self.unbroken_since));
            if !presence.silent && !presence.down && unheard_for > presence.lease {
                let silence = span_in_words(clock.since(presence.heard_at));
                let message = format!(
                    "host {host} has been silent for {silence}; its tasks go to the others"
                );
                tx.log.record(Kind::HostSilent, message);
                Presence { silent: true, ..presence }.save_as(&host, tx)?;
                take_tasks_of(&host, fleet, tx)?;
            }
        }
        // The database may have lost a notification.
        fleet.look_for_work(tx.now());
        Ok(())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.due
    }
}

fn take_tasks_of(host: &str, fleet: &mut Fleet, tx: &mut Transaction) -> Result<()> {
    for mut worker in tx.store.workers()?.into_iter().filter(|worker| worker.host == host) {
        let task = worker.lease().map(|lease| tx.store.task(lease.task)).transpose()?.flatten();
        if let Some(mut task) = task.filter(|task| task.lease() == worker.lease()) {
            task.expire(&mut tx.log);
            fleet.queue.save(&task, tx)?;
        }
        worker.fall_silent(&mut tx.log);
        let link = tx.store.link(worker.name())?;
        tx.store.save_worker(&worker, &link)?;
        fleet.accounts.stand_down(worker.name());
    }
    tx.announce(News::Urgent);
    Ok(())
}
