//! The daemon's own run of `doctor`'s checks, so that nobody has to remember to ask.

use std::time::Duration;

use reveille_core::health::{self, Host};
use reveille_core::{Alarm, Event, Kind, Timestamp, WorkerState};
use reveille_store::Result;

use super::Notifications;
use super::gathered::Gathered;
use super::incidents::Incidents;
use crate::fact;
use crate::fleet::Fleet;
use crate::transaction::Transaction;
use crate::view::survey;

/// Routine progress is reviewed no more often than this.
const ROUTINE: Duration = Duration::from_secs(5);

pub(crate) struct Review {
    due: Option<Timestamp>,
    healthy: bool,
    loaded_at: Timestamp,
}

impl Review {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { due: Some(now), healthy: false, loaded_at: now }
    }

    pub(crate) fn run_at(&mut self, time: Timestamp) {
        self.due = Some(self.due.map_or(time, |planned| planned.min(time)));
    }

    pub(crate) fn run_soon(&mut self, now: Timestamp) {
        self.run_at(now + ROUTINE);
    }

    pub(crate) fn take_note_of(&mut self, events: &[Event], now: Timestamp) {
        if !events.iter().all(is_routine) {
            self.run_at(now);
        } else if !events.is_empty() {
            self.run_soon(now);
        }
    }

    /// It reads the store, so the step's changes and events must be there already.
    pub(crate) fn run(
        &mut self,
        fleet: &Fleet,
        machine: &Host,
        notifications: &Notifications,
        tx: &mut Transaction,
    ) -> Result<()> {
        let (now, settings) = (tx.now(), fleet.config.settings());
        // Holds vanish as workers stop, which is not the same as their clearing.
        if fleet.config.is_down() {
            self.due = None;
        }
        if self.due.is_none_or(|time| time > now) {
            return Ok(());
        }
        // Just after a load, workers have yet to hear from their holders.
        if (self.loaded_at..self.loaded_at + ROUTINE).contains(&now)
            && !fleet.workers.are_all_heard_from()
        {
            self.due = Some(now + ROUTINE / 50);
            return Ok(());
        }
        let mut survey = survey(tx.read(), machine.clone(), now)?;
        survey.failing_routes = notifications.failing_routes();
        let mut alarm = Alarm::at(now);
        let findings = health::examine(&survey, &mut alarm);
        tx.update_fact(fact::GATHERED, |gathered: &mut Gathered, tx| {
            gathered.tell(&survey, settings, &mut alarm, tx)
        })?;
        tx.update_fact(fact::INCIDENTS, |incidents: &mut Incidents, tx| {
            incidents.review(&findings, tx.host(), settings, &mut tx.log);
            Ok(())
        })?;
        (self.healthy, self.due) = (health::is_healthy(&findings), alarm.next());
        Ok(())
    }

    pub(crate) fn found_healthy(&self) -> bool {
        self.healthy
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.due
    }
}

/// Whether an event is of the kind that a healthy fleet makes all the time.
fn is_routine(event: &Event) -> bool {
    let available = |key| event.detail(key).is_some_and(WorkerState::is_available);
    let kinds = [
        Kind::TaskAdded,
        Kind::TaskClaimed,
        Kind::TaskDone,
        Kind::TaskQueued,
        Kind::TaskPrepared,
        Kind::TaskVerifying,
        Kind::TaskLanding,
        Kind::TaskLanded,
        Kind::TurnEnded,
        Kind::AgentStarted,
        Kind::AgentRetired,
        Kind::LeftoversEnded,
        Kind::MessageDelivered,
        Kind::Post,
    ];
    kinds.contains(&event.kind)
        || event.kind == Kind::WorkerReported && event.task.is_some()
        || event.kind == Kind::WorkerState && available("state") && available("from")
}
