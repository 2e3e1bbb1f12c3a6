//! An ordinary month of a busy fleet, and how much of it is spent working.

use std::time::Duration;

use reveille_api::{Command, NewTask};
use reveille_core::observation::Fault;
use reveille_core::time::{DAY, HOUR, MINUTE, SECOND};
use reveille_core::{TaskState, Timestamp};
use reveille_holder::protocol::Exit;

use crate::World;
use crate::weather::Odds;

const ROUND: Duration = MINUTE.saturating_mul(10);
/// A person looks in every eight hours, on average.
const ROUNDS_BETWEEN_VISITS: u32 = 48;
const WEEK: Duration = DAY.saturating_mul(7);
/// More than the fleet could start in a round.
const BACKLOG: usize = 30;

impl World {
    /// Returns how long it is until the next.
    pub(crate) fn everyday_round(&mut self) -> Duration {
        let (now, mut rng, mut faults) = (self.now, self.rng.fork(), 0);
        let mut once_in = |span: Duration| {
            let struck = Odds::strike(span.div_duration_f64(ROUND) as u32, &mut rng);
            faults += u64::from(struck);
            struck
        };
        for vendor in self.vendors.iter_mut().filter(|vendor| vendor.fault(now).is_none()) {
            if once_in(DAY) {
                let reset = now + MINUTE * self.rng.u32(30..300);
                vendor.outage = Some((Fault::UsageLimit { resets_at: Some(reset) }, reset));
            } else if once_in(WEEK) {
                vendor.outage = Some((Fault::Overloaded, now + SECOND * self.rng.u32(1..600)));
            } else if once_in(HOUR * 28) {
                vendor.logins_from = now;
            }
        }
        for worker in self.holders.keys().cloned().collect::<Vec<_>>() {
            if once_in(WEEK) {
                self.holder(&worker).end_agent(Exit::Signal(9));
            } else if once_in(DAY * 30) {
                self.kill_holder(&worker);
            }
        }
        if once_in(WEEK) {
            self.end_daemon(0, SECOND, false);
        }
        self.ledger.summary.faults += faults;
        if Odds::strike(ROUNDS_BETWEEN_VISITS, &mut rng) {
            self.attend();
        }
        self.keep_backlog(BACKLOG);
        ROUND
    }

    /// Adds so many tasks, if fewer than that are queued.
    pub(crate) fn keep_backlog(&mut self, count: usize) {
        let counts = self.read().counts().unwrap();
        let queued: u64 = counts.values().filter_map(|queue| queue.get(&TaskState::Queued)).sum();
        if queued < count as u64 {
            let task = NewTask { text: "work".to_owned(), ..NewTask::default() };
            self.order(Command::Add(vec![task; count]));
        }
    }

    /// Accounts for the time up to `until`, in which nothing changes but that an outage may end.
    pub(crate) fn spend_time(&mut self, until: Timestamp) {
        let summary = &mut self.ledger.summary;
        for holder in self.holders.values() {
            let outage_ends = self.vendors[holder.account].outage.map(|(_, end)| end);
            let usable = until.since(outage_ends.unwrap_or_default().max(self.now));
            summary.usable_time += usable;
            if holder.agent.as_ref().is_some_and(|agent| agent.is_working_on_task()) {
                summary.working_time += usable;
            }
        }
    }
}
