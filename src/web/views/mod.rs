//! What the page shows, as HTML. Each view is drawn whole here, and the page's scripts make only the
//! changes that it takes to match that.
//!
//! The scripts go by these attributes:
//!
//! | | |
//! |---|---|
//! | `data-src` | The element's content is at this address, and is fetched once it is in sight. |
//! | `data-own` | Its content is the scripts' own, and no redraw touches it. |
//! | `data-post` | A form's orders go below this path, with its `data-version`. |
//! | `data-asks` | The view offers an approval, so no newer version of it takes its place unasked. |

mod add;
mod decision;
mod diff;
mod fleet;
mod list;
mod morning;
mod task;
mod timeline;
mod worker;

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::response::Html;
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reveille_api::view::{Concern, ConcernKind, Doctor};
use reveille_api::{Error, Query};
use reveille_core::text::harmless;
use reveille_core::{TaskId, TaskState, WorkerState};
use serde::de::DeserializeOwned;

use super::Web;
use super::routes::{Params, Shared, with_fleet};
use crate::fleet::Fleet;
use crate::print;

type Result<T = Markup> = std::result::Result<T, Error>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Morning,
    Tasks,
    Fleet,
    Add,
}

pub(super) fn routes() -> Router<Arc<Web>> {
    Router::new()
        .route("/morning", whole(morning::view))
        .route("/spending", whole(morning::spending))
        .route("/tasks", whole(list::view))
        .route("/add", whole(add::view))
        .route("/fleet", whole(fleet::view))
        .route("/timeline", whole(timeline::part))
        .route("/tasks/{id}", about(task::view))
        .route("/tasks/{id}/conversation", about(task::conversation))
        .route("/tasks/{id}/history", about(task::history))
        .route("/tasks/{id}/dependents", about(decision::dependents))
        .route("/tasks/{id}/diff", about(diff::part))
        .route("/tasks/{id}/file", about(diff::file))
        .route("/workers/{name}", about(worker::view))
        .route("/workers/{name}/hold", about(worker::hold))
}

fn whole<P: DeserializeOwned + Send + 'static>(
    view: fn(&mut Fleet, P) -> Result,
) -> MethodRouter<Arc<Web>> {
    get(async move |web: Shared, Params(params): Params<P>| {
        with_fleet(web, move |fleet| Ok(Html(view(fleet, params)?.into_string()))).await
    })
}

/// A view of the task or the worker that its path names.
fn about<P: DeserializeOwned + Send + 'static>(
    view: fn(&mut Fleet, &str, P) -> Result,
) -> MethodRouter<Arc<Web>> {
    get(async move |web: Shared, Path(name): Path<String>, Params(params): Params<P>| {
        with_fleet(web, move |fleet| Ok(Html(view(fleet, &name, params)?.into_string()))).await
    })
}

/// For a view that takes no parameters.
#[derive(serde::Deserialize)]
struct Nothing {}

fn task_id(word: &str) -> Result<TaskId> {
    word.parse().map_err(Error::invalid)
}

/// Puts the navigation and the fleet's health above a view's `main`.
fn frame(fleet: &mut Fleet, tab: Tab, main: Markup) -> Result {
    let doctor: Doctor = fleet.query(Query::Doctor)?;
    let is_down = doctor.findings.iter().any(|finding| finding.check == "daemon-down");
    let (tone, verdict) = if doctor.healthy { ("good", "healthy") } else { ("bad", "NOT healthy") };
    let tabs = [
        (Tab::Morning, "#/", "Morning"),
        (Tab::Tasks, "#/tasks", "Tasks"),
        (Tab::Fleet, "#/fleet", "Fleet"),
        (Tab::Add, "#/add", "Add"),
    ];
    Ok(html! {
        header #top {
            strong.brand { "Reveille" }
            nav aria-label="Views" {
                @for (each, address, name) in tabs {
                    a href=(address) aria-current=[(each == tab).then_some("page")] { (name) }
                }
            }
            a #verdict .state.(tone) href="#/fleet" { (verdict) }
            span #no-verdict .state.quiet { "cannot tell" }
            button #show-keys type="button" aria-keyshortcuts="?" { "Keys" }
        }
        @if is_down {
            p #down .banner role="alert" { "The daemon is not running, so this is what it last recorded. " code { "reveille up" } " starts it." }
        }
        (main)
    })
}

/// `path` with those of the parameters that are not empty.
fn address(path: &str, params: &[(&str, &str)]) -> String {
    let given = params.iter().filter(|(_, value)| !value.is_empty());
    let pairs = given
        .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
    let query = Vec::from_iter(pairs).join("&");
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// An element whose content is fetched once it is in sight, and again whenever `address` changes.
fn part(id: &str, address: &str) -> Markup {
    html! { div id=(id) data-src=(address) { p.faint.pad { "Loading…" } } }
}

/// Words of Reveille's own, which may have times in them, and quote what a command has printed.
fn message(text: &str) -> Markup {
    reveille_markup::with_times(text, print::now())
}

/// Someone's words, exactly.
fn words(text: &str) -> Markup {
    html! { p.words { (harmless(text.trim_end())) } }
}

fn task_link(id: TaskId) -> Markup {
    html! { a href={ "#/tasks/" (id) } { "task " (id) } }
}

fn task_state(state: TaskState) -> Markup {
    let tone = match state {
        TaskState::Running | TaskState::Verifying | TaskState::Done => "good",
        TaskState::Queued | TaskState::Blocked | TaskState::Cancelled => "quiet",
        TaskState::NeedsHuman | TaskState::Proposed => "person",
        TaskState::Failed => "bad",
    };
    html! { span.state.(tone) { (state) } }
}

fn tone_of(state: WorkerState) -> &'static str {
    use WorkerState::*;
    match state {
        Working => "good",
        Idle | Starting | Stopping | Stopped => "quiet",
        NeedsInput | Paused => "person",
        RateLimited | OverBudget | Retrying | ContextFull | Blocked => "wait",
        NoCredit | AuthDead | Stalled | Dead | DeadShell | Absent | Unknown | GaveUp => "bad",
    }
}

fn concern_chips(concerns: &[Concern]) -> Markup {
    let mut kinds = Vec::from_iter(concerns.iter().map(|concern| concern.kind));
    kinds.dedup();
    html! { @for kind in kinds { (concern_chip(kind)) " " } }
}

fn concern_chip(kind: ConcernKind) -> Markup {
    let is_grave =
        matches!(kind, ConcernKind::Secret | ConcernKind::Protected | ConcernKind::TestsBent);
    html! { span.chip.(if is_grave { "bad" } else { "wait" }) { (kind) } }
}

/// `choices` are values, each with its words.
fn select(
    name: &str,
    label: &str,
    chosen: &str,
    choices: impl IntoIterator<Item = (String, String)>,
) -> Markup {
    html! {
        select id=(name) name=(name) aria-label=(label) {
            @for (value, words) in choices { option value=(value) selected[value == chosen] { (words) } }
        }
    }
}

/// How far back a view looks.
fn period(chosen: &str) -> Markup {
    let known = [
        ("1h", "Last hour"),
        ("12h", "Last 12 hours"),
        ("24h", "Last day"),
        ("3d", "Last 3 days"),
        ("7d", "Last week"),
    ];
    let other = known.iter().all(|(span, _)| *span != chosen).then_some((chosen, chosen));
    let choices =
        known.into_iter().chain(other).map(|(span, words)| (span.to_owned(), words.to_owned()));
    select("since", "How far back to look", chosen, choices)
}
