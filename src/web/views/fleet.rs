//! The fleet as a whole: its health, its lanes, what it has finished, and its queues and accounts.

use maud::{Markup, html};
use reveille_api::Query;
use reveille_api::view::{Account, Doctor, Overview, Point, Series, Status};
use reveille_core::health::{Finding, Severity};
use reveille_core::remedy::Reason;
use reveille_core::time::span_in_words;
use reveille_core::{Timestamp, Usd};
use reveille_markup::time;

use super::timeline::{self, Params};
use super::{Result, Tab, address, frame, message, period};
use crate::fleet::Fleet;
use crate::web::api::ago;

pub(super) fn view(fleet: &mut Fleet, params: Params) -> Result {
    let Overview { status, doctor, .. } = fleet.query(Query::Overview)?;
    let series: Series = fleet.query(Query::Series { since: ago(Some(params.span()))? })?;
    let lanes = timeline::lanes(fleet, &status, &series, &params)?;
    let total = |part: fn(&Point) -> u64| series.points.iter().map(part).sum::<u64>();
    let finished = format!("{} done, {} failed", total(|it| it.done), total(|it| it.failed));
    let cost = Usd::from(total(|it| it.cost_usd.millionths()) as f64 / 1e6).to_string();
    frame(
        fleet,
        Tab::Fleet,
        html! {
            main #view data-title="Fleet" {
                div.heading { h1 { "Fleet" } form #filters data-go="#/fleet" { (period(params.span())) } }
                (findings(&doctor, Severity::Error))
                section #timeline { h2 { "Where the time went" } div.card.pad { (lanes) } }
                div.pair {
                    (plot("Finished", &finished, &series, &[("good", |it| it.done), ("bad", |it| it.failed)]))
                    (plot("Cost", &cost, &series, &[("person", |it| it.cost_usd.millionths())]))
                }
                div.pair { (queues(&status)) (accounts(&status)) }
            (findings(&doctor, Severity::Warning))
            }
        },
    )
}

/// What waits for a person is left to the morning's view.
fn findings(doctor: &Doctor, severity: Severity) -> Markup {
    let is_for_person = |its: &Finding| {
        [Reason::NeedsHuman, Reason::Proposed].map(Reason::as_str).contains(&&*its.check)
    };
    let all = Vec::from_iter(
        doctor.findings.iter().filter(|its| its.severity == severity && !is_for_person(its)),
    );
    let (title, tone) =
        if severity == Severity::Error { ("Errors", "bad") } else { ("Warnings", "wait") };
    html! {
        @if !all.is_empty() { section id=(title.to_lowercase()) {
            h2 { (title) }
            ul.card.rows { @for finding in all { li.pad {
                span.state.(tone) { (finding.subject) }
                p.words { (message(&finding.problem)) }
                p.faint.words { "Fix: " (message(&finding.fix)) }
            } } }
        } }
    }
}

type Layer = (&'static str, fn(&Point) -> u64);

/// Each bar is its `layers`, one on top of another.
fn plot(title: &str, total: &str, series: &Series, layers: &[Layer]) -> Markup {
    let step = series.step_ms.max(1) as i64;
    let slot =
        |at: Timestamp| at.as_millis().div_euclid(step) - series.since.as_millis().div_euclid(step);
    let height = |point: &Point, count: usize| {
        layers[..count].iter().map(|(_, part)| part(point)).sum::<u64>()
    };
    let most =
        series.points.iter().map(|point| height(point, layers.len())).max().unwrap_or(0).max(1);
    let summary = format!(
        "{total}; each bar is {}",
        span_in_words(std::time::Duration::from_millis(series.step_ms))
    );
    html! {
        section id=(title.to_lowercase()) {
            h2 { (title) " " span.faint { (summary) } }
            div.card.pad {
                svg.plot role="img" aria-label=(summary) viewBox={ "0 0 " (slot(series.until) + 1) " " (most) } preserveAspectRatio="none" {
                    @for point in &series.points { @for (index, (tone, part)) in layers.iter().enumerate() {
                        rect class=(tone) x=(slot(point.at)) width="0.85" y=(most - height(point, index + 1)) height=(part(point)) {}
                    } }
                }
            }
        }
    }
}

fn queues(status: &Status) -> Markup {
    html! {
        section #queues {
            h2 { "Queues" }
            ul.card.rows { @for queue in &status.queues { li.pad {
                strong { @if status.projects.len() > 1 { (queue.project) "/" } (queue.name) }
                p.about {
                    @for (state, count) in queue.tasks.iter().filter(|(_, count)| **count > 0) {
                        a href=(address("#/tasks", &[("state", state.as_str()), ("project", queue.project.as_str())])) { (count) " " (state) }
                    }
                }
                @if let Some(hold) = &queue.hold { p.words { (message(&hold.reason)) } }
            } } }
        }
    }
}

fn accounts(status: &Status) -> Markup {
    html! {
        section #accounts {
            h2 { "Accounts" @if !status.hosts.is_empty() { " and hosts" } }
            ul.card.rows {
                @for Account { name, hold, cost_today_usd, usage, .. } in &status.accounts { li.pad {
                    strong { (name) }
                    p.faint { @if *cost_today_usd > Usd::ZERO { (cost_today_usd) " today" } @else { "no cost reported today" } }
                    @for window in usage { p { (window.used_percent) "% of its " (window.window) " window is used; it resets at " (time(window.resets_at)) } }
                    @if let Some(hold) = hold { p.words { (message(&hold.reason)) } }
                } }
                @for host in &status.hosts {
                    li.pad { strong { "host " (host.name) } " is " @if host.silent { "silent" } @else if host.down { "down" } @else { "up" } }
                }
            }
        }
    }
}
