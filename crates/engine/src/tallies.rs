//! The sums behind the metrics and the plots, kept in the transaction that makes them true.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_api::view::Measure;
use reveille_core::{Event, Kind, TaskState, Timestamp, Usd};
use reveille_store::Result;

use crate::fleet::StateChange;
use crate::transaction::Transaction;

/// The finest step of a plot.
pub(crate) const SLOT: Duration = Duration::from_secs(10);

/// What one step adds, by measure and label. Time is in milliseconds, and cost in millionths.
#[derive(Default)]
pub(crate) struct Tallies(BTreeMap<(Measure, String), u64>);

impl Tallies {
    pub(crate) fn count_task(&mut self, change: &StateChange) {
        let measures = [
            (TaskState::Done, Measure::Done),
            (TaskState::Failed, Measure::Failed),
            (TaskState::Cancelled, Measure::Cancelled),
        ];
        for (_, measure) in measures.into_iter().filter(|(state, _)| *state == change.state) {
            *self.0.entry((measure, change.queue.to_string())).or_default() += 1;
        }
    }

    pub(crate) fn count_event(&mut self, event: &Event) {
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
        *self.0.entry((measure, label)).or_default() += amount;
    }

    pub(crate) fn save(self, tx: &mut Transaction) -> Result<()> {
        let slot = tx.now()
            - Duration::from_millis(tx.now().as_millis().unsigned_abs() % SLOT.as_millis() as u64);
        for ((measure, label), amount) in self.0.into_iter().filter(|(_, amount)| *amount > 0) {
            tx.store.tally(&format!("{measure} {label}"), Timestamp::default(), amount)?;
            if [Measure::Done, Measure::Failed, Measure::CostUsd].contains(&measure) {
                tx.store.tally(measure.as_str(), slot, amount)?;
            }
        }
        Ok(())
    }
}
