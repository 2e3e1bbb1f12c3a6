//! The sums behind the metrics and the plots, kept in the transaction that makes them true.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_api::view::Measure;
use reveille_core::{Event, Kind, Task, TaskState, Timestamp, Usd};
use reveille_store::Result;

use super::Batch;

/// The finest step of a plot.
pub(crate) const SLOT: Duration = Duration::from_secs(10);

/// Time is in milliseconds, and cost in millionths.
pub(super) type Tallies = BTreeMap<(Measure, String), u64>;

impl Batch<'_> {
    pub(super) fn tally_task(&mut self, task: &Task) {
        let measures = [
            (TaskState::Done, Measure::Done),
            (TaskState::Failed, Measure::Failed),
            (TaskState::Cancelled, Measure::Cancelled),
        ];
        for (_, measure) in measures.into_iter().filter(|(state, _)| *state == task.state()) {
            *self.tallies.entry((measure, task.terms.queue.to_string())).or_default() += 1;
        }
    }

    pub(super) fn tally_event(&mut self, event: &Event) {
        let word = |key| event.detail::<String>(key).unwrap_or_default();
        let (measure, label, amount) = match event.kind {
            Kind::WorkerState => (
                Measure::StateSeconds,
                word("from"),
                event.at.since(event.detail("from_since").unwrap_or(event.at)).as_millis() as u64,
            ),
            Kind::TurnEnded => (
                Measure::CostUsd,
                word("account"),
                event.detail("cost_usd").map_or(0, Usd::millionths),
            ),
            Kind::WorkerHealed => (Measure::Heals, word("cause"), 1),
            Kind::AccountOpened => (Measure::Heals, "account".to_owned(), 1),
            Kind::RequestRefused
            | Kind::ReportRefused
            | Kind::MessageRefused
            | Kind::ConfigRefused => (Measure::Refusals, event.kind.to_string(), 1),
            _ => return,
        };
        *self.tallies.entry((measure, label)).or_default() += amount;
    }

    pub(super) fn save_tallies(&mut self) -> Result<()> {
        let slot = self.now
            - Duration::from_millis(self.now.as_millis().unsigned_abs() % SLOT.as_millis() as u64);
        for ((measure, label), amount) in
            std::mem::take(&mut self.tallies).into_iter().filter(|(_, amount)| *amount > 0)
        {
            self.store.tally(&format!("{measure} {label}"), Timestamp::default(), amount)?;
            if [Measure::Done, Measure::Failed, Measure::CostUsd].contains(&measure) {
                self.store.tally(measure.as_str(), slot, amount)?;
            }
        }
        Ok(())
    }
}
