//! One worker, and the story of one of its holds.

use maud::{Markup, html};
use reveille_api::view::{
    Choice, Events, Lane, Status, TextUse, TranscriptLine, Verb, Why, Worker,
};
use reveille_api::{Error, EventQuery, Query, Subject};
use reveille_core::time::{SECOND, span_in_words};
use reveille_core::{Kind, Timestamp, WorkerState};
use reveille_markup::time;
use serde::Deserialize;

use super::{Nothing, Result, Tab, decision, frame, message, task, task_link, tone_of, words};
use crate::fleet::Fleet;

const TRANSCRIPT_LINES: usize = 40;
/// Of a long story, this many events at each end are told.
const STORY_ENDS: usize = 30;

#[derive(Deserialize)]
pub(super) struct Began {
    /// In milliseconds.
    from: i64,
}

pub(super) fn view(fleet: &mut Fleet, name: &str, _: Nothing) -> Result {
    let Why { chain } = fleet.query(Query::Why(Subject::Worker(name.into())))?;
    let worker = fleet
        .query::<Status>(Query::Status)?
        .workers
        .into_iter()
        .find(|its| its.name.as_str() == name);
    let worker = worker.ok_or_else(|| Error::invalid(format!("{name} has yet to run")))?;
    let lines: Vec<TranscriptLine> = fleet.query(Query::Transcript {
        worker: name.into(),
        after: None,
        last: TRANSCRIPT_LINES,
    })?;
    let (asked, tell) =
        (worker.question.as_ref(), [Choice::new(Verb::Tell, "Tell", TextUse::Needed)]);
    let (choices, version) =
        (asked.map_or(&tell[..], |its| &its.choices), asked.map(|its| &*its.version));
    frame(
        fleet,
        Tab::Fleet,
        html! {
            main #view .narrow data-title=(name) data-version=[version] data-asks[asked.is_some()] {
                h1 { (name) }
                p #about .about {
                    span.state.(tone_of(worker.state)) { (worker.state) } span { "since " (time(worker.since)) }
                    span { (worker.agent) } span { "account " (worker.account) }
                    @if let Some(id) = worker.task { (task_link(id)) }
                }
                div #orders .buttons { (orders(&worker)) }
                @if let Some(asked) = asked { section #asks .card.pad.urgent { h2 { "It asks" } (words(&asked.question.text)) } }
                section #why .card.pad {
                    h2 { "Why" }
                    ul.parted { @for link in &chain { li { strong { (link.subject) } " (" (link.state) ")" p.words { (message(&link.explanation)) } } } }
                }
                section #talk .card {
                    h2.pad { "The last that was said" }
                    (task::transcript(&Vec::from_iter(lines.into_iter().map(|its| its.line))))
                }
                (decision::bar(&format!("workers/{name}"), version, choices, None))
            }
        },
    )
}

/// Only those that would do something.
fn orders(worker: &Worker) -> Markup {
    let is_stopped = matches!(worker.state, WorkerState::Stopped | WorkerState::Stopping);
    let is_held = worker.hold.as_ref().is_some_and(|hold| !hold.kind.is_rest())
        && !worker.state.is_available();
    let all = [
        ("start", "Start", is_stopped),
        (
            "resume",
            if worker.paused { "Resume" } else { "Try again now" },
            !is_stopped && (worker.paused || is_held),
        ),
        ("pause", "Pause", !is_stopped && !worker.paused),
        ("restart", "Restart its agent", !is_stopped),
        ("stop", "Stop", !is_stopped),
    ];
    html! { @for (verb, label, applies) in all { @if applies { button id={ "do-" (verb) } form="decide" value=(verb) { (label) } } } }
}

/// A heal is confirmed by a good turn, so the story runs on past the hold's end to that turn.
pub(super) fn hold(fleet: &mut Fleet, name: &str, Began { from }: Began) -> Result {
    let from = Timestamp::from_millis(from);
    let lanes: Vec<Lane> =
        fleet.query(Query::Timeline { since: from, workers: vec![name.into()] })?;
    let span =
        lanes.into_iter().flat_map(|lane| lane.spans).find(|span| !span.state.is_available());
    let span = span.ok_or_else(|| Error::invalid(format!("the log has no such hold of {name}")))?;
    let query = EventQuery {
        worker: Some(name.into()),
        since: Some(from - SECOND),
        ..EventQuery::default()
    };
    let mut story = Vec::from_iter(
        fleet.query::<Events>(Query::Events(query))?.events.into_iter().map(|its| its.event),
    );
    let end = story.iter().position(|event| event.kind == Kind::TurnEnded && event.at > span.to);
    story.truncate(end.map_or(story.len(), |end| end + 1));
    let (opening, rest) = story.split_at(story.len().min(STORY_ENDS));
    let (left_out, closing) = rest.split_at(rest.len().saturating_sub(STORY_ENDS));
    let tense = if span.to_be_ended_by.is_some() { "has been" } else { "was" };
    let title = format!(
        "{name} {tense} {} for {}",
        span.state,
        span_in_words(span.to.since(span.began.unwrap_or(span.from)))
    );
    frame(
        fleet,
        Tab::Fleet,
        html! {
            main #view .narrow data-title=(title) {
                h1 { (title) }
                p #about .about { span { "from " (time(span.began.unwrap_or(span.from))) } a href={ "#/workers/" (name) } { "See " (name) } }
                @if let Some(remedy) = &span.to_be_ended_by { p #ending .card.pad { "It still holds. It is to be ended by " (remedy) "." } }
                @if let Some(remedy) = &span.ended_by { p #ending .card.pad { "Ended by " (remedy) "." } }
                section.card {
                    h2.pad { "What happened" }
                    (task::events(opening.iter()))
                    @if !left_out.is_empty() { p.faint.pad { (left_out.len()) " events are left out here." } }
                    @if !closing.is_empty() { (task::events(closing.iter())) }
                }
            }
        },
    )
}
