//! One task, laid out for a review: its diff, beside all that is known and said of it.

use maud::{Markup, html};
use reveille_api::view::{Check, Details, Events, Task, Verb};
use reveille_api::{EventQuery, Query};
use reveille_core::delivery::CheckVerdict;
use reveille_core::errand::Checked;
use reveille_core::text::harmless;
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{Event, TaskState, Usd};
use reveille_markup::{markdown, terminal, time};

use super::diff::{self, Looked};
use super::{
    Nothing, Result, Tab, concern_chip, decision, frame, message, part, task_id, task_link,
    task_state, words,
};
use crate::fleet::Fleet;
use crate::print;

const HISTORY_EVENTS: usize = 200;

pub(super) fn view(fleet: &mut Fleet, id: &str, looked: Looked) -> Result {
    let mut details: Details = fleet.query(Query::Details(task_id(id)?))?;
    let (diff, task) = (diff::section(fleet, &mut details, &looked), &details.task);
    let first_line = task.text.trim().lines().next().unwrap_or_default();
    let title = print::one_line(first_line, 160);
    let rest = task.text.trim();
    let rest = if title == first_line {
        rest[title.len()..].trim_start_matches(['\r', '\n'])
    } else {
        rest
    };
    let asks = details.choices.iter().any(|choice| choice.verb == Verb::Approve);
    // A part is fetched again when its address changes, and nothing more is said in a finished task.
    let at = if task.state.is_finished() { task.since } else { print::now() }.as_millis();
    frame(
        fleet,
        Tab::Tasks,
        html! {
            main #view .review data-title={ "#" (task.id) " " (title) } data-task=(task.id) data-version=(task.version) data-asks[asks] {
                h1 { span.faint { "#" (task.id) } " " (title) }
                p #about .about { (about(task)) }
                div.columns.alone[diff.is_none()] {
                    div #evidence .stack {
                        @if !rest.is_empty() { (card("task-text", "Task", words(rest))) }
                        (what_it_waits_for(&details))
                        (evidence(&details))
                        details #talk .card open[task.state == TaskState::Running] {
                            summary { h2 { "Conversation" } }
                            (part("conversation", &format!("tasks/{}/conversation?at={at}", task.id)))
                        }
                        details #log .card {
                            summary { h2 { "History" } }
                            (part("history", &format!("tasks/{}/history?at={at}", task.id)))
                        }
                    }
                    @if let Some(diff) = diff { (diff) }
                }
                (decision::for_task(&details))
            }
        },
    )
}

fn card(id: &str, title: &str, content: Markup) -> Markup {
    html! { section.card.pad id=(id) { h2 { (title) } (content) } }
}

fn about(task: &Task) -> Markup {
    let work = task.work.as_ref();
    let commit = work.and_then(|work| Some((work.landed, work.commit.as_ref()?.get(..12)?)));
    html! {
        (task_state(task.state))
        span { "since " (time(task.since)) }
        span { (task.project) "/" (task.queue) }
        @if let Some(name) = &task.proposed_by {
            span { "proposed by " a href={ "#/workers/" (name) } { (name) } @if let Some(id) = task.proposed_in { " during " (task_link(id)) } }
        }
        @if let Some(name) = &task.worker { span { "by " a href={ "#/workers/" (name) } { (name) } } }
        @if let Some(model) = &task.model { span { (model) } }
        @if task.attempts > 1 { span { "attempt " (task.attempts) } }
        @if task.cost_usd > Usd::ZERO { span { (task.cost_usd) } }
        @if let Some((is_landed, commit)) = commit { span { @if is_landed { "landed as " } @else { "at " } code { (commit) } } }
        @if let Some(work) = work.filter(|work| !work.landed) { span { code { (work.branch) } } }
        @if !task.after.is_empty() { span { "after " @for id in &task.after { (task_link(*id)) " " } } }
        @if let Some(follows) = &task.follows { span { "follows " (task_link(follows.task)) } }
        @if let Some(review) = &task.review { span { "a review of " (task_link(review.of)) } }
        @if let Some(id) = task.reverts { span { "takes back " (task_link(id)) } }
        @if let Some(id) = task.reverted_in { strong { "its revert is " (task_link(id)) } }
    }
}

fn what_it_waits_for(details: &Details) -> Markup {
    let task = &details.task;
    let is_yours = details.choices.iter().any(|choice| choice.verb == Verb::Handback);
    html! {
        @if is_yours {
            (card("asks", "It is yours", html! { p { code { "reveille takeover " (task.id) } " opens its work in a terminal. Hand it back to have it checked and delivered, or with a note for an agent to go on." } }))
        } @else if let Some(question) = details.asked() {
            section #asks .card.pad.urgent { h2 { "It asks" } (words(question)) }
        } @else if let Some(hold) = task.hold.as_ref().filter(|_| task.question.is_none() && task.state != TaskState::Proposed) {
            (card("waits", "It waits", html! { p.words { (message(&hold.reason)) } p.faint { "To be ended by " (hold.ended_by) "." } }))
        }
        @if !task.assumptions.is_empty() {
            section #assumed .card.pad.urgent {
                h2 { "Its agent has assumed" }
                @for assumption in &task.assumptions { (words(&assumption.question)) p.words { "It chose: " strong { (harmless(&assumption.choice)) } } }
            }
        }
        @if let Some(tasks) = task.plan.as_ref().filter(|tasks| !tasks.is_empty()) {
            (card("plan", "Its plan", html! { ul.parted { @for task in tasks { li {
                p { (task_link(task.id)) " " (task_state(task.state)) @for id in &task.after { " · after " (id) } }
                (words(&task.text))
                @if let Some(command) = &task.verify { pre { "verify: " (harmless(command)) } }
            } } } }))
        }
    }
}

fn evidence(details: &Details) -> Markup {
    let (task, concerns) = (&details.task, Vec::from_iter(details.found_concerns()));
    html! {
        @if !concerns.is_empty() {
            section #concerns .card.pad.urgent {
                h2 { "Concerns" }
                ul.parted { @for concern in concerns { li { (concern_chip(concern.kind)) pre { (terminal(&concern.detail)) } } } }
                @if let Some(words) = &task.explanation { h3 { "Its agent explains" } div.prose { (markdown(words)) } }
            }
        }
        @if let Some(result) = details.result().filter(|result| !result.trim().is_empty() && Some(*result) != task.explanation.as_deref()) {
            @if task.state == TaskState::Failed {
                (card("result", "Why it failed", html! { pre { (message(result)) } }))
            } @else {
                (card("result", "Result", html! { div.prose { (markdown(result)) } }))
            }
        }
        @if !details.reviews.is_empty() {
            (card("reviews", "Reviewer", html! { ul.parted { @for review in &details.reviews { li { (verdict(review, task)) } } } }))
        }
        @if let Some(command) = &task.verify { (card("own-verify", "Its own verify", html! { pre { (harmless(command)) } })) }
        @if !task.checks.is_empty() { (card("checks", "Checks", checks(&task.checks))) }
        @if let Some(pull) = &task.pull_request {
            (card("pull-request", "Pull request", html! {
                p { (outside_link(&pull.url, &format!("#{}", pull.number))) " is " (pull.state) ", for " code { (harmless(&pull.base)) } }
                ul { @for check in &pull.checks { li { (outside_link(&check.url, &check.name)) ": " (check.state) } } }
            }))
        }
    }
}

/// To an address that a forge has given.
fn outside_link(url: &str, words: &str) -> Markup {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    html! { @if is_web { a href=(url) rel="noreferrer" { (harmless(words)) } } @else { (harmless(words)) } }
}

fn verdict(review: &Task, of: &Task) -> Markup {
    let (tone, verdict) = match review.review.as_ref().and_then(|its| its.approves) {
        Some(true) => ("good", "approves"),
        Some(false) => ("bad", "objects"),
        None if review.state.is_finished() => ("wait", "gave no verdict"),
        None => ("quiet", "is reading"),
    };
    let commit = review.review.as_ref().map(|its| &its.commit);
    let is_earlier =
        of.work.as_ref().is_some_and(|work| !work.landed && work.commit.as_ref() != commit);
    html! {
        p {
            span.state.(tone) { @if let Some(name) = &review.worker { (name) " " } (verdict) }
            span.faint { " in " (task_link(review.id)) @if is_earlier { ", of an earlier version" } }
        }
        @if let Some(result) = &review.result { div.prose { (markdown(result)) } }
    }
}

/// Newest first. The last word on the work itself is open.
fn checks(all: &[Check]) -> Markup {
    let latest = all.iter().rposition(Check::judges_the_work);
    html! {
        @for (index, check) in all.iter().enumerate().rev() {
            @let (what, is_wanted) = match check.of {
                Checked::Work => ("The work", true),
                Checked::Candidate => ("The work, on the base's tip", true),
                Checked::Base => ("The base alone", true),
                Checked::OldTests => ("Its code, with the old tests", true),
                Checked::NewTests => ("Its tests, without its code", false),
            };
            @let has_passed = check.verdict == CheckVerdict::Pass;
            details.check id={ "check-" (index) } open[Some(index) == latest] {
                summary {
                    span.state.(if has_passed != is_wanted { "bad" } else if check.flaky { "wait" } else { "good" }) {
                        (what) ": "
                        @if check.flaky { "passed a rerun" } @else if has_passed { "passed" } @else if is_wanted { "failed" } @else { "failed, as they should" }
                    }
                    span.faint { " · " (format!("{:.1}s", check.took_secs)) }
                }
                pre { span.faint { "$ " (harmless(&check.command)) } "\n" (terminal(&check.output)) }
                p.faint { (time(check.time)) @if let Some(commit) = &check.commit { " · " code { (format!("{commit:.12}")) } } }
            }
        }
    }
}

pub(super) fn conversation(fleet: &mut Fleet, id: &str, _: Nothing) -> Result {
    Ok(transcript(&fleet.query::<Vec<Line>>(Query::TaskTranscript(task_id(id)?))?))
}

pub(super) fn transcript(lines: &[Line]) -> Markup {
    html! {
        @if lines.is_empty() { p.faint.pad { "Nothing has been said." } } @else {
            ol.log { @for line in lines { li {
                p.faint { strong { (print::speaker(line.speaker)) } " " (time(line.at)) }
                @match line.speaker {
                    Speaker::Agent => div.prose { (markdown(&line.text)) },
                    Speaker::Prompt => (words(&line.text)),
                    Speaker::Tool | Speaker::Output | Speaker::System => pre { (terminal(&line.text)) },
                }
            } } }
        }
    }
}

pub(super) fn history(fleet: &mut Fleet, id: &str, _: Nothing) -> Result {
    let query = EventQuery {
        task: Some(task_id(id)?),
        last: Some(HISTORY_EVENTS),
        ..EventQuery::default()
    };
    let all = fleet.query::<Events>(Query::Events(query))?.events;
    Ok(html! {
        @if all.len() == HISTORY_EVENTS { p.faint.pad { "These are the last " (HISTORY_EVENTS) "; " code { "reveille events --task " (id) } " has all." } }
        (events(all.iter().map(|its| &its.event)))
    })
}

pub(super) fn events<'a>(all: impl Iterator<Item = &'a Event>) -> Markup {
    html! { ol.log { @for event in all {
        li { p.faint { strong { (event.kind) } " " (time(event.at)) } p.words { (message(&event.message)) } }
    } } }
}
