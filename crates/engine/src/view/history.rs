//! The plots and the totals, which come from the tallies and not from the log.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_api::view::{Measure, Point, Series, Total};
use reveille_core::Timestamp;
use reveille_store::{Page, Read, Result};

use crate::tallies::SLOT;

/// A plot has about this many.
const BARS: u32 = 48;

pub(super) fn series(store: &dyn Read, since: Timestamp, now: Timestamp) -> Result<Series> {
    let first = store
        .events(&Page::After { seq: 0, limit: 1 }.into())?
        .pop()
        .map_or(now, |(_, event)| event.at);
    let since = since.max(first);
    let step = SLOT * (now.since(since).div_duration_f64(SLOT * BARS).ceil() as u32).max(1);
    let mut points: BTreeMap<Timestamp, Point> = BTreeMap::new();
    for (at, name, amount) in store.tallies(since - (SLOT - Duration::from_millis(1)), step)? {
        let point = points.entry(at).or_insert(Point { at, ..Point::default() });
        match name.parse() {
            Ok(Measure::Done) => point.done = amount,
            Ok(Measure::Failed) => point.failed = amount,
            Ok(Measure::CostUsd) => point.cost_usd = in_units(Measure::CostUsd, amount).into(),
            Ok(Measure::Cancelled | Measure::StateSeconds | Measure::Heals | Measure::Refusals)
            | Err(_) => {}
        }
    }
    Ok(Series {
        since,
        until: now,
        step_ms: step.as_millis() as u64,
        points: points.into_values().collect(),
    })
}

/// The time of each worker's present state counts too.
pub(super) fn totals(store: &dyn Read, now: Timestamp) -> Result<Vec<Total>> {
    let mut sums = store.totals()?;
    for worker in store.workers()? {
        *sums.entry(format!("{} {}", Measure::StateSeconds, worker.state())).or_default() +=
            now.since(worker.since()).as_millis() as u64;
    }
    let total = |(name, amount): (String, u64)| {
        let (measure, label) = name.split_once(' ')?;
        let of = measure.parse().ok()?;
        Some(Total { of, label: label.to_owned(), value: in_units(of, amount) })
    };
    Ok(sums.into_iter().filter_map(total).collect())
}

fn in_units(measure: Measure, amount: u64) -> f64 {
    match measure {
        Measure::StateSeconds => amount as f64 / 1e3,
        Measure::CostUsd => amount as f64 / 1e6,
        Measure::Done
        | Measure::Failed
        | Measure::Cancelled
        | Measure::Heals
        | Measure::Refusals => amount as f64,
    }
}
