//! The bar at the foot of a review, with what can be done.

use maud::{Markup, html};
use reveille_api::Query;
use reveille_api::view::{Choice, Details, Task, TextUse, Verb};
use reveille_core::TaskState;
use reveille_core::text::harmless;

use super::{Nothing, Result, part, task_id, task_link, task_state};
use crate::action::key_of;
use crate::change::Dependent;
use crate::fleet::Fleet;

/// How many choices have a button in sight. The rest are under "More".
const IN_SIGHT: usize = 3;

pub(super) fn button(Choice { verb, label, text }: &Choice) -> Markup {
    let is_grave = matches!(verb, Verb::Reject | Verb::Cancel | Verb::Revert);
    html! {
        button id={ "do-" (verb) } .primary[*verb == Verb::Approve] .grave[is_grave] value=(verb)
            data-text=(text) aria-keyshortcuts=(key_of(*verb)) { (label) }
    }
}

/// `post` is the path of its task or its worker, and `more` goes under "More".
pub(super) fn bar(
    post: &str,
    version: Option<&str>,
    choices: &[Choice],
    more: Option<Markup>,
) -> Markup {
    let takes_text = choices.iter().any(|choice| choice.text != TextUse::Unused);
    let placeholder =
        match choices.iter().find(|choice| choice.text == TextUse::Needed).map(|its| its.verb) {
            Some(Verb::Answer) => "Your answer, or what to change",
            Some(Verb::Followup) => "A note, or what more to do",
            Some(_) | None => "A message for its agent",
        };
    html! {
        form #decide .bar data-post=(post) data-version=[version] aria-label="Decide" {
            div #outcome role="status" data-own {}
            ul #notes data-own {}
            div.controls {
                textarea #text .unused[!takes_text] name="text" rows="1" data-draft=(post) placeholder=(placeholder) aria-label=(placeholder) {}
                span #onward data-own {}
                div.buttons {
                    @for choice in choices { (button(choice)) }
                    @if let Some(more) = more { details #more .more { summary.button { "More" } div.menu { (more) } } }
                }
            }
        }
    }
}

/// What cannot be undone, or needs more than a note, is never the button that happens to be in sight.
pub(super) fn for_task(Details { task, choices, .. }: &Details) -> Markup {
    let is_apart = |choice: &Choice| {
        matches!(choice.verb, Verb::Edit | Verb::Takeover | Verb::Revert | Verb::Cancel)
    };
    let (apart, mut usual): (Vec<Choice>, Vec<Choice>) =
        choices.iter().cloned().partition(is_apart);
    let others = [usual.split_off(usual.len().min(IN_SIGHT)), apart].concat();
    let has = |verb| choices.iter().any(|choice| choice.verb == verb);
    let more = html! {
        @for choice in &others {
            @match choice.verb {
                Verb::Edit => (edit_fields(task)),
                Verb::Revert => (part("dependents", &format!("tasks/{}/dependents", task.id))),
                Verb::Takeover if task.state == TaskState::Running => (flag("now", "Take over at once, and interrupt its agent")),
                _ => {}
            }
            (button(choice))
        }
        @if !has(Verb::Edit) && (has(Verb::Retry) || has(Verb::Followup)) {
            label #other-model { "Another model, for a retry or a follow-up" input name="model"; }
        }
        @if !has(Verb::Edit) && has(Verb::Followup) { label #own-verify { "A command that a follow-up must pass too" input name="verify"; } }
        @if has(Verb::Handback) { (flag("agent", "Hand it back to an agent, even with no note")) }
    };
    bar(
        &format!("tasks/{}", task.id),
        Some(&task.version),
        &usual,
        Some(more).filter(|more| !more.0.is_empty()),
    )
}

fn flag(name: &str, words: &str) -> Markup {
    html! { label.everything id={ "flag-" (name) } { input type="checkbox" data-flag=(name); " " (words) } }
}

fn edit_fields(task: &Task) -> Markup {
    let after = Vec::from_iter(task.after.iter().map(ToString::to_string)).join(", ");
    html! {
        div #edit .fields {
            // A newline that begins the box is dropped as it is read, so one is added.
            label { "Text" textarea name="new-text" rows="4" { "\n" (task.text) } }
            label { "Priority" input name="priority" type="number" value=(task.priority); }
            label { "After these tasks" input name="after" value=(after) pattern="[0-9, ]*"; }
            label { "Queue" input name="queue" value=(task.queue); }
            label { "Model" input name="model" value=[&task.model]; }
            label { "Its own verify" input name="verify" value=[&task.verify]; }
        }
    }
}

/// What a person should know before they revert it.
pub(super) fn dependents(fleet: &mut Fleet, id: &str, _: Nothing) -> Result {
    let details: Details = fleet.query(Query::Details(task_id(id)?))?;
    let all = Dependent::all_of(&details, fleet)?;
    Ok(html! {
        @if all.is_empty() { p.faint { "No later task depends on it." } } @else {
            p { "These may depend on it, and a revert leaves them as they are:" }
            ul { @for task in &all {
                li { (task_link(task.id)) " " (task_state(task.state)) " " (harmless(&task.why())) }
            } }
        }
    })
}
