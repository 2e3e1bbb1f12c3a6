//! The lanes: one for each worker, where a hold is a stripe that leads to its story.

use std::time::Duration;

use maud::{Markup, html};
use reveille_api::Query;
use reveille_api::view::{Lane, Series, Span, Status, Worker};
use reveille_core::time::span_in_words;
use reveille_core::{Timestamp, WorkerState};
use reveille_markup::time;
use serde::Deserialize;

use super::{Result, address, tone_of};
use crate::fleet::Fleet;
use crate::print;
use crate::web::api::ago;

const LANES_AT_A_TIME: usize = 50;

#[derive(Deserialize)]
pub(super) struct Params {
    pub(super) since: Option<String>,
    /// How many are shown.
    lanes: Option<usize>,
}

impl Params {
    pub(super) fn span(&self) -> &str {
        self.since.as_deref().unwrap_or("12h")
    }
}

pub(super) fn part(fleet: &mut Fleet, params: Params) -> Result {
    let (status, series) = (
        fleet.query(Query::Status)?,
        fleet.query(Query::Series { since: ago(Some(params.span()))? })?,
    );
    lanes(fleet, &status, &series, &params)
}

/// In a fleet too large to show whole, those in trouble come first.
pub(super) fn lanes(
    fleet: &mut Fleet,
    status: &Status,
    series: &Series,
    params: &Params,
) -> Result {
    let (mut workers, most) =
        (Vec::from_iter(&status.workers), params.lanes.unwrap_or(LANES_AT_A_TIME));
    if workers.len() > most {
        workers.sort_by_key(|worker| ["good", "quiet"].contains(&tone_of(worker.state)));
        workers.truncate(most);
    }
    let (start, names) = (series.since, workers.iter().map(|worker| worker.name.clone()).collect());
    let mut lanes: Vec<Lane> = fleet.query(Query::Timeline { since: start, workers: names })?;
    let (now, lost_at) = (print::now(), last_seen(fleet).filter(|_| status.daemon.pid.is_none()));
    if let Some(lost_at) = lost_at {
        lanes.iter_mut().for_each(|lane| end_in_doubt(&mut lane.spans, lost_at));
    }
    let more = address(
        "#/fleet",
        &[("since", params.span()), ("lanes", &most.saturating_add(LANES_AT_A_TIME).to_string())],
    );
    Ok(html! {
        div.lanes {
            p.axis.faint { @for half in 0..=2 { (time(start + now.since(start) / 2 * half)) } }
            @for worker in &workers {
                @let spans = lanes.iter().find(|lane| lane.worker == worker.name).map_or(&[][..], |lane| &lane.spans);
                (lane(worker, spans, (start, now), lost_at.is_some()))
            }
        }
        @if workers.len() < status.workers.len() {
            a.button href=(more) { "Show more (" (workers.len()) " of " (status.workers.len()) ")" }
        }
        ul.legend.faint {
            @for (tone, meaning) in [("good", "working"), ("quiet", "idle"), ("person", "needs you"), ("wait", "limited"), ("bad", "fault")] {
                li.state.(tone) { (meaning) }
            }
        }
    })
}

/// When a daemon was last known to run, unless it was stopped in good order.
fn last_seen(fleet: &Fleet) -> Option<Timestamp> {
    Some(fleet.home.last_seen().metadata().ok()?.modified().ok()?.into())
}

/// With no daemon, the last state that was recorded says nothing about the time since.
fn end_in_doubt(spans: &mut Vec<Span>, lost_at: Timestamp) {
    if let Some(last) = spans.last_mut() {
        let (from, to) = (lost_at.clamp(last.from, last.to), last.to);
        last.to = from;
        spans.push(Span::of(WorkerState::Unknown, from, to));
    }
}

fn lane(
    worker: &Worker,
    spans: &[Span],
    (start, now): (Timestamp, Timestamp),
    is_lost: bool,
) -> Markup {
    let percent = |length: Duration| {
        100.0 * length.div_duration_f64(now.since(start).max(Duration::from_millis(1)))
    };
    let state = if is_lost { WorkerState::Unknown } else { worker.state };
    html! {
        div.lane id={ "lane-" (worker.name) } {
            a href={ "#/workers/" (worker.name) } { (worker.name) }
            span.state.(tone_of(state)) { (state) @if !is_lost { " " span.faint { (print::age(worker.since)) } } }
            svg.track role="group" aria-label={ "The states of " (worker.name) } {
                @for span in spans {
                    @let (tone, x) = (tone_of(span.state), percent(span.from.since(start)));
                    @let width = format!("{:.2}%", percent(span.to.since(span.from)));
                    @if ["good", "quiet"].contains(&tone) {
                        rect class=(tone) x=(format!("{x:.2}%")) width=(width) height="100%" {}
                    } @else {
                        @let began = span.began.unwrap_or(span.from);
                        @let words = format!("{} for {}", span.state, span_in_words(span.to.since(began)));
                        a.hold href={ "#/workers/" (worker.name) "/hold?from=" (began.as_millis()) } aria-label=(words) {
                            title { (words) }
                            rect class=(tone) x=(format!("{x:.2}%")) width=(width) height="100%" {}
                        }
                    }
                }
            }
        }
    }
}
