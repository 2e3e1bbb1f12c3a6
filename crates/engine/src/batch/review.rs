//! The daemon's own run of `doctor`'s checks, so that nobody has to remember to ask.

use std::time::Duration;

use reveille_core::{Alarm, Event, Kind, WorkerState, health};
use reveille_store::Result;

use super::Batch;
use crate::fleet::{Contact, fact};
use crate::incidents::Incidents;
use crate::view::survey;

/// Routine progress is reviewed no more often than this.
const ROUTINE: Duration = Duration::from_secs(5);

const INCIDENTS: &str = "incidents";

impl Batch<'_> {
    pub(super) fn review_soon(&mut self) {
        let due = self.now + ROUTINE;
        self.fleet.review_at = Some(self.fleet.review_at.map_or(due, |planned| planned.min(due)));
    }

    pub(super) fn review(&mut self) -> Result<()> {
        if !self.log.events().iter().all(is_routine) {
            self.fleet.review_at = Some(self.now);
        } else if !self.log.events().is_empty() {
            self.review_soon();
        }
        let fleet = &mut *self.fleet;
        // Holds vanish as workers stop, which is not the same as their clearing.
        if fleet.standing.down {
            fleet.review_at = None;
        }
        if fleet.review_at.is_none_or(|time| time > self.now) {
            return Ok(());
        }
        // Just after a start, workers have yet to find out how they stand.
        let unsure = || {
            fleet
                .seats
                .values()
                .any(|seat| !matches!(seat.contact, Contact::Live | Contact::Dismissed))
        };
        if self.now < fleet.loaded_at + ROUTINE && self.now >= fleet.loaded_at && unsure() {
            fleet.review_at = Some(self.now + ROUTINE / 50);
            return Ok(());
        }
        self.save_events()?;
        let mut survey = survey(&*self.store, self.around.host.clone(), self.now)?;
        survey.failing_routes = self.fleet.alerts.failing_routes();
        let mut alarm = Alarm::at(self.now);
        let findings = health::examine(&survey, &mut alarm);
        let mut incidents: Incidents = fact(&*self.store, INCIDENTS)?;
        if incidents.review(
            &findings,
            &self.around.membership.host,
            &self.fleet.settings,
            &mut self.log,
        ) {
            self.set_fact(INCIDENTS, &incidents)?;
        }
        (self.fleet.healthy, self.fleet.review_at) = (health::is_healthy(&findings), alarm.next());
        Ok(())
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
