//! Adding a task, or asking for a plan.

use maud::html;
use reveille_api::Query;
use reveille_api::view::Status;

use super::{Nothing, Result, Tab, frame, select};
use crate::fleet::Fleet;

pub(super) fn view(fleet: &mut Fleet, _: Nothing) -> Result {
    let status: Status = fleet.query(Query::Status)?;
    let places = Vec::from_iter(status.queues.iter().map(|queue| {
        let full = format!("{}/{}", queue.project, queue.name);
        (full.clone(), if status.projects.len() > 1 { full } else { queue.name.to_string() })
    }));
    let usual =
        places.iter().find(|(full, _)| full.ends_with("/default")).map(|(full, _)| full.clone());
    frame(
        fleet,
        Tab::Add,
        html! {
            main #view .narrow data-title="Add a task" {
                h1 { "Add a task" }
                form #add .card.pad.fields {
                    label { "What should be done?" textarea #text name="text" rows="5" data-draft="add" {} }
                    label { "Queue" (select("place", "Queue", &usual.unwrap_or_default(), places)) }
                    details { summary { "More terms" } div.fields {
                        label { "After these tasks" input name="after" placeholder="12, 14" pattern="[0-9, ]*"; }
                        label { "Priority" input name="priority" type="number"; }
                        label { "Model" input name="model"; }
                        label { "Only this worker" input name="worker"; }
                        label { "Base branch" input name="base"; }
                        label { "A command that must pass too" input name="verify"; }
                    } }
                    div.buttons {
                        button #do-add .primary value="add" data-text="needed" { "Add" }
                        button #do-plan value="plan" data-text="needed" { "Ask for a plan" }
                    }
                    div #outcome role="status" data-own {}
                }
            }
        },
    )
}
