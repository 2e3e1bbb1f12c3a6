//! Where the time went: lanes, plots and totals. None of them reads the whole log.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_api::view::{Lane, Measure, Point, Series, Span, Total};
use reveille_core::remedy::Reason;
use reveille_core::{Kind, Timestamp, Worker, WorkerName};
use reveille_store::{EventFilter, Page, Read, Result};

use super::PAGE;
use super::absences::Absences;
use crate::tallies::SLOT;

/// A lane is about this many pixels wide, and a plot has about this many bars.
const GRAINS: u32 = 1000;
const BARS: u32 = 48;

pub(super) fn timeline(
    store: &dyn Read,
    since: Timestamp,
    now: Timestamp,
    names: &[WorkerName],
) -> Result<Vec<Lane>> {
    let after = store
        .first_event_since(since)?
        .map_or_else(|| store.last_event(), |first| Ok(first - 1))?;
    let (absences, mut lanes) = (Absences::since(store, since)?, Vec::new());
    for name in names {
        if let Some(worker) = store.worker(name)? {
            let recorded = spans(store, &worker, after, since, now)?.into_iter();
            let spans = recorded.flat_map(|span| absences.split(&worker.host, span)).collect();
            lanes.push(Lane { worker: name.clone(), spans });
        }
    }
    Ok(lanes)
}

fn spans(
    store: &dyn Read,
    worker: &Worker,
    mut after: u64,
    since: Timestamp,
    now: Timestamp,
) -> Result<Vec<Span>> {
    let (mut spans, grain) = (Vec::<Span>::new(), now.since(since) / GRAINS);
    let mut close = |span: Span| match spans.last_mut() {
        Some(last)
            if last.state.is_available()
                && span.state.is_available()
                && (last.state == span.state || span.to.since(span.from) < grain) =>
        {
            last.to = span.to
        }
        Some(_) | None => spans.extend((span.to > span.from).then_some(span)),
    };
    let (mut seq, mut hold) = (None, None::<Reason>);
    loop {
        let filter = EventFilter {
            kind: Some(Kind::WorkerState),
            worker: Some(worker.name().clone()),
            ..Page::After { seq: after, limit: PAGE }.into()
        };
        let page = store.events(&filter)?;
        for (place, event) in &page {
            if let (Some(state), Some(from)) =
                (event.detail("from"), event.detail::<Timestamp>("from_since"))
            {
                close(Span {
                    state,
                    from: from.max(since),
                    to: event.at,
                    seq,
                    ended_by: ended_by(hold),
                });
            }
            (seq, hold, after) = (Some(*place), event.detail("hold"), *place);
        }
        if page.len() < PAGE {
            break;
        }
    }
    close(Span {
        state: worker.state(),
        from: worker.since().max(since),
        to: now,
        seq,
        ended_by: ended_by(worker.hold().map(|hold| hold.kind)),
    });
    Ok(spans)
}

fn ended_by(hold: Option<Reason>) -> Option<String> {
    hold.map(|reason| reason.remedy().ended_by.to_owned())
}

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
