//! The first view: the report, as rows that lead to each item.

use maud::{Markup, html};
use reveille_api::Query;
use reveille_api::view::{Project, Report, ReportItem, Section};
use reveille_core::text::{counted, harmless};
use serde::Deserialize;

use super::list::{Row, bulk_form, project_select};
use super::{Result, Tab, address, concern_chips, frame, message, part, period, task_state};
use crate::commands::report;
use crate::fleet::Fleet;
use crate::print;
use crate::web::api::ago;

/// The figures of time and cost take a pass over the log, so they are read again only this often.
const SPENDING_EVERY_MS: i64 = 30_000;

#[derive(Deserialize)]
pub(super) struct Params {
    since: Option<String>,
    #[serde(default)]
    project: String,
}

pub(super) fn view(fleet: &mut Fleet, Params { since, project }: Params) -> Result {
    let (span, only) =
        (since.as_deref().unwrap_or("24h"), Some(&*project).filter(|name| !name.is_empty()));
    let items: Vec<ReportItem> = fleet
        .query(Query::ReportItems { since: ago(Some(span))?, project: only.map(Into::into) })?;
    let projects: Vec<Project> = fleet.query(Query::Projects)?;
    let size =
        |items: &[ReportItem]| items.iter().map(|item| item.tasks.len().max(1)).sum::<usize>();
    let (waiting, rest) = items.split_at(items.partition_point(|item| item.section.needs_person()));
    let heading = match size(waiting) {
        0 => "Nothing needs you".to_owned(),
        1 => "1 thing needs you".to_owned(),
        count => format!("{count} things need you"),
    };
    let sections = |items: &[ReportItem]| {
        html! {
            @for items in items.chunk_by(|one, other| one.section == other.section) {
                section id=(items[0].section) {
                    h2 { (items[0].section.title()) " " span.count { (size(items)) } }
                    ul.card.rows { @for item in items { (rows(item, projects.len() > 1)) } }
                }
            }
        }
    };
    let at = (print::now().as_millis() / SPENDING_EVERY_MS).to_string();
    let later = |path| address(path, &[("since", span), ("project", &project), ("at", &at)]);
    frame(
        fleet,
        Tab::Morning,
        html! {
            main #view data-title=(heading) data-list {
                div.heading {
                    h1 { (heading) }
                    form #filters data-go="#/" { (project_select(&projects, &project)) (period(span)) }
                }
                div.beside {
                    div #items { (sections(waiting)) (sections(rest)) }
                    div.stack {
                        section { h2 { "Where the time went" } div.card.pad { (part("timeline", &later("timeline"))) } }
                        (part("spending", &later("spending")))
                    }
                }
                (bulk_form())
            }
        },
    )
}

fn rows(item: &ReportItem, with_project: bool) -> Markup {
    let project = item.project.as_ref().filter(|_| with_project);
    let row = |task: &'_ reveille_api::view::ReportedTask, below: Markup| {
        Row { id: task.id, version: &task.version, title: &task.title, below }.render()
    };
    match &item.tasks[..] {
        [] => {
            let place = item
                .asking_worker()
                .map_or("#/fleet".to_owned(), |name| format!("#/workers/{name}"));
            html! {
                li.row { a href=(place) {
                    span.title { (item.subject) }
                    span.gist { (message(&item.text)) }
                    @if item.section == Section::Incidents { span.faint { "Fix: " (message(&item.command)) } }
                } }
            }
        }
        [task] => row(
            task,
            html! {
                span.gist {
                    @if let Some(name) = project { span.chip.quiet { (name) } " " }
                    @if item.section == Section::Rest { (task_state(task.state)) " " }
                    (concern_chips(&item.concerns)) (message(item.gist()))
                }
            },
        ),
        tasks => html! {
            li.cause id={ "cause-" (tasks[0].id) } {
                label.pick { input.all type="checkbox" aria-label={ "Pick all " (tasks.len()) }; }
                p { strong { (counted(tasks.len(), "task")) " failed alike" } span.gist { (message(&item.text)) } }
                ul { @for task in tasks { (row(task, html! {})) } }
            }
        },
    }
}

pub(super) fn spending(fleet: &mut Fleet, Params { since, project }: Params) -> Result {
    let since = ago(since.as_deref())?;
    let report: Report = fleet.query(match &*project {
        "" => Query::Report { since },
        name => Query::ProjectReport { since, project: name.into() },
    })?;
    Ok(html! {
        @for (title, rows) in report::tables(&report) {
            section {
                h2 { (title) }
                table.card.figures { @for [what, amount, cost] in rows {
                    tr { th scope="row" { (harmless(&what)) } td { (amount) } td { (cost) } }
                } }
            }
        }
    })
}
