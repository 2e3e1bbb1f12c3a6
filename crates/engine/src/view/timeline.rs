//! A lane for each worker, with a span for each stretch of one state. It does not read the whole log.

use std::time::Duration;

use reveille_api::view::{Lane, Span};
use reveille_core::remedy::{Reason, Subject};
use reveille_core::time::MINUTE;
use reveille_core::{Event, Kind, Timestamp, Worker, WorkerName};
use reveille_store::{EventFilter, Page};

use super::absences::Absences;
use super::{PAGE, Reader, Result};

/// A lane is about this many pixels wide.
const GRAINS: u32 = 1000;
/// A try at ending a hold takes no longer than this, whether a canary makes it or a person orders it.
const LONGEST_TRY: Duration = MINUTE.saturating_mul(2);

/// A span, with the hold that it was under.
struct Stretch {
    span: Span,
    /// The hold's kind, and when it began. Release 0.1.0 did not log that time.
    hold: Option<(Reason, Option<Timestamp>)>,
    /// When the last try that did not end the hold was over.
    last_try: Timestamp,
}

impl Reader<'_> {
    pub(super) fn timeline(&self, since: Timestamp, names: &[WorkerName]) -> Result<Vec<Lane>> {
        let store = self.store;
        let after = store
            .first_event_since(since)?
            .map_or_else(|| store.last_event(), |first| Ok(first - 1))?;
        let (absences, mut orders, mut lanes) =
            (Absences::since(store, since)?, Vec::new(), Vec::new());
        self.each_event(Kind::WorkerOrdered, since, |event| orders.push(event.clone()))?;
        orders.retain(|order| !["pause", "stop"].contains(&&*order.message));
        for name in names {
            let Some(worker) = store.worker(name)? else { continue };
            let mut spans = Vec::new();
            for stretch in self.stretches(&worker, after, since)? {
                spans.extend(absences.split(&worker.host, self.explain(stretch, name, &orders)?));
            }
            lanes.push(Lane { worker: name.clone(), spans });
        }
        Ok(lanes)
    }

    fn stretches(&self, worker: &Worker, mut after: u64, since: Timestamp) -> Result<Vec<Stretch>> {
        let changes = |page: Page| {
            let (kind, worker) = (Some(Kind::WorkerState), Some(worker.name().clone()));
            self.store.events(&EventFilter { kind, worker, ..page.into() })
        };
        let (mut all, grain) = (Vec::new(), self.now.since(since) / GRAINS);
        let mut opening = changes(Page::Before { seq: after + 1, limit: 1 })?.pop();
        loop {
            let page = changes(Page::After { seq: after, limit: PAGE })?;
            let is_last = page.len() < PAGE;
            for (seq, event) in page {
                if let Some((state, from)) = event.detail("from").zip(event.detail("from_since")) {
                    let stretch =
                        Stretch::new(Span::of(state, from, event.at), opening.as_ref(), since);
                    append(&mut all, stretch, grain);
                }
                (after, opening) = (seq, Some((seq, event)));
            }
            if is_last {
                break;
            }
        }
        let mut last = Stretch::new(
            Span::of(worker.state(), worker.since(), self.now),
            opening.as_ref(),
            since,
        );
        last.hold = worker.hold().map(|hold| (hold.kind, Some(hold.since)));
        append(&mut all, last, grain);
        Ok(all)
    }

    /// Says what ended a hold, or what is to.
    fn explain(&self, stretch: Stretch, worker: &WorkerName, orders: &[Event]) -> Result<Span> {
        let Stretch { span, hold: Some((kind, _)), last_try } = stretch else {
            return Ok(stretch.span);
        };
        let (remedy, workers) = (kind.remedy(), &self.settings()?.workers);
        if span.to == self.now {
            return Ok(Span { to_be_ended_by: Some(remedy.ended_by.to_owned()), ..span });
        }
        let account = |name| workers.get(name).map(|spec| &spec.account);
        let reaches = |name| {
            name == worker || remedy.subject == Subject::Account && account(name) == account(worker)
        };
        let order = orders.iter().rev().find_map(|order| {
            let is_in_time = (last_try.max(span.to - LONGEST_TRY)..=span.to).contains(&order.at);
            let name = order.worker.as_ref().filter(|name| is_in_time && reaches(name))?;
            Some(format!("a person, with `reveille {} {name}`", order.message))
        });
        Ok(Span { ended_by: Some(order.unwrap_or_else(|| remedy.ended_by.to_owned())), ..span })
    }
}

impl Stretch {
    /// `opening` is the event that began it, if the log still has that.
    fn new(mut span: Span, opening: Option<&(u64, Event)>, since: Timestamp) -> Self {
        let hold = opening
            .and_then(|(_, event)| Some((event.detail("hold")?, event.detail("hold_since"))));
        let (last_try, seq) = (span.from, opening.map(|(seq, _)| *seq));
        if span.from < since {
            // Earlier tries may have broken it up, and the hold itself knows when it began.
            let began = hold
                .filter(|(kind, _): &(Reason, _)| !kind.is_rest() && *kind != Reason::DailyCost);
            let began = began.and_then(|(_, since)| since).unwrap_or(span.from).min(span.from);
            (span.began, span.from) = (Some(began), since);
        } else {
            span.seq = seq;
        }
        Self { span, hold, last_try }
    }

    fn is_same_hold(&self, later: &Self) -> bool {
        let is_known = self.hold.is_some_and(|(_, since)| since.is_some());
        is_known && self.hold == later.hold && later.span.from.since(self.span.to) <= LONGEST_TRY
    }
}

/// A stretch that is too brief to be seen is folded into the one before it, unless it is a hold. A
/// hold that comes back after a try goes on where it was.
fn append(all: &mut Vec<Stretch>, next: Stretch, grain: Duration) {
    let is_held = |stretch: &Stretch| !stretch.span.state.is_available();
    let length = next.span.to.since(next.span.from);
    if let Some(index) = is_held(&next).then(|| all.iter().rposition(is_held)).flatten()
        && all[index].is_same_hold(&next)
    {
        all.truncate(index + 1);
        (all[index].span.to, all[index].last_try) = (next.span.to, next.span.from);
        return;
    }
    match all.last_mut().filter(|last| !is_held(last) && !is_held(&next)) {
        Some(last) if last.span.state == next.span.state || length < grain => {
            last.span.to = next.span.to
        }
        Some(_) | None => all.extend((!length.is_zero()).then_some(next)),
    }
}
