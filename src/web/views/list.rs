//! Finding any task, and acting on many at once.

use maud::{Markup, html};
use reveille_api::Query;
use reveille_api::view::{Choice, ConcernKind, Project, Search, Task, TextUse, Verb};
use reveille_core::text::harmless;
use reveille_core::{TaskId, TaskState};
use reveille_markup::time;

use super::decision::button;
use super::{Result, Tab, address, concern_chips, frame, select, task_state};
use crate::fleet::Fleet;
use crate::web::api::Searched;

pub(super) struct Row<'a> {
    pub(super) id: TaskId,
    pub(super) version: &'a str,
    pub(super) title: &'a str,
    pub(super) below: Markup,
}

impl Row<'_> {
    /// It has no button of its own, as a row can move under the pointer.
    pub(super) fn render(self) -> Markup {
        let Self { id, version, title, below } = self;
        html! {
            li.row id={ "task-" (id) } {
                label.pick { input.one type="checkbox" value=(id) data-version=(version) aria-label={ "Pick task " (id) }; }
                a id={ "open-" (id) } href={ "#/tasks/" (id) } {
                    span.title { span.faint { "#" (id) } " " (harmless(title)) }
                    (below)
                }
            }
        }
    }
}

pub(super) fn view(fleet: &mut Fleet, searched: Searched) -> Result {
    let (found, projects): (Search, Vec<Project>) =
        (fleet.query(searched.query()?)?, fleet.query(Query::Projects)?);
    let Searched { q, state, project, concern, .. } = &searched;
    let plain = |word: &str| (word.to_owned(), word.to_owned());
    let unset = |words: &str| (String::new(), words.to_owned());
    let states = [unset("Any state")]
        .into_iter()
        .chain(TaskState::ALL.iter().map(|its| plain(its.as_str())));
    let concerns = [unset("Concern or none"), ("any".to_owned(), "Any concern".to_owned())];
    let concerns =
        concerns.into_iter().chain(ConcernKind::ALL.iter().map(|its| plain(its.as_str())));
    let older = |id: TaskId| {
        address(
            "#/tasks",
            &[
                ("q", q),
                ("state", state),
                ("project", project),
                ("concern", concern),
                ("before", &id.to_string()),
            ],
        )
    };
    frame(
        fleet,
        Tab::Tasks,
        html! {
            main #view data-title="Tasks" data-list {
                h1 { "Tasks" }
                form #filters data-go="#/tasks" role="search" {
                    input #q name="q" type="search" value=(q) placeholder="Words, or an id" aria-label="Search";
                    (select("state", "State", state, states))
                    (project_select(&projects, project))
                    (select("concern", "Concern", concern, concerns))
                }
                @if found.tasks.is_empty() {
                    p #none .card.pad { "No task fits." }
                } @else {
                    label.everything { input.all type="checkbox"; " Pick all " (found.tasks.len()) }
                    ul #found .card.rows { @for task in &found.tasks { (row(task, projects.len() > 1)) } }
                }
                @if let Some(next) = found.next { a #older .button href=(older(next)) { "Older tasks" } }
                (bulk_form())
            }
        },
    )
}

fn row(task: &Task, with_project: bool) -> Markup {
    let below = html! {
        span.gist {
            (task_state(task.state)) " " (concern_chips(&task.concerns))
            @if with_project { (task.project) " · " }
            @if let Some(worker) = &task.worker { (worker) " · " }
            (time(task.since))
        }
    };
    let title = task.text.trim().lines().next().unwrap_or_default();
    Row { id: task.id, version: &task.version, title, below }.render()
}

/// Nothing, for a fleet with one project.
pub(super) fn project_select(projects: &[Project], chosen: &str) -> Markup {
    let names = projects.iter().map(|project| (project.name.to_string(), project.name.to_string()));
    let choices = [(String::new(), "Any project".to_owned())].into_iter().chain(names);
    html! { @if projects.len() > 1 { (select("project", "Project", chosen, choices)) } }
}

/// It shows once a row is picked. Each task is ordered by itself, so one refusal stops no other.
pub(super) fn bulk_form() -> Markup {
    let choice = |(verb, label, text)| Choice::new(verb, label, text);
    let usual = [
        (Verb::Approve, "Approve", TextUse::Unused),
        (Verb::Answer, "Answer", TextUse::Needed),
        (Verb::Retry, "Retry", TextUse::Optional),
    ];
    let others = [
        (Verb::Reject, "Reject", TextUse::Optional),
        (Verb::Tell, "Tell", TextUse::Needed),
        (Verb::Followup, "Follow up", TextUse::Needed),
        (Verb::Takeover, "Take over", TextUse::Unused),
        (Verb::Handback, "Hand back", TextUse::Optional),
        (Verb::Revert, "Revert", TextUse::Unused),
        (Verb::Cancel, "Cancel", TextUse::Unused),
    ];
    html! {
        form #decide .bar.bulk data-post="tasks" aria-label="For the tasks that are picked" {
            div #outcome role="status" data-own {}
            div.controls {
                strong #picked data-own {}
                textarea #text name="text" rows="1" data-draft="picked" placeholder="A note for each" aria-label="A note for each" {}
                div.buttons {
                    @for choice in usual.map(choice) { (button(&choice)) }
                    details #more .more { summary.button { "More" } div.menu {
                        @for choice in others.map(choice) { (button(&choice)) }
                        label { "Priority" input name="priority" type="number"; }
                        label { "Model" input name="model"; }
                        label { "Queue" input name="queue"; }
                        (button(&Choice::new(Verb::Edit, "Set these", TextUse::Unused)))
                    } }
                }
            }
        }
    }
}
