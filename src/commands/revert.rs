//! `revert`: taking a landed task back.

use reveille_api::view::{Details, Verb};
use reveille_api::{Command, Error, Query};
use reveille_core::TaskId;
use serde_json::json;

use crate::change::Dependent;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, aside, say};

/// With `dry_run`, it only names the later tasks.
pub(super) fn revert(fleet: &mut Fleet, id: TaskId, dry_run: bool, json: bool) -> Result {
    let details: Details = fleet.query(Query::Details(id))?;
    let can_be = details.choices.iter().any(|choice| choice.verb == Verb::Revert);
    if dry_run && !can_be && details.task.reverted_in.is_none() {
        return Err(Error::refused(format!(
            "task {id} has no landed work that Reveille can take back"
        ))
        .into());
    }
    let dependents =
        if can_be || dry_run { Dependent::all_of(&details, fleet)? } else { Vec::new() };
    let revert: Option<TaskId> =
        (!dry_run).then(|| fleet.order(Command::Revert(id))).transpose()?;
    super::present(&json!({"id": revert, "reverts": id, "dependents": dependents}), json, |_| {
        revert.into_iter().for_each(|revert| say(revert.to_string()));
        match &dependents[..] {
            [] if dry_run => aside(format!("no later task depends on task {id}")),
            [] => {}
            _ => aside(format!(
                "These may depend on the work of task {id}, and are left as they are:"
            )),
        }
        for task in &dependents {
            let title = print::one_line(&task.title, 50);
            aside(format!("  task {} ({}) {}: {title}", task.id, task.state, task.why()));
        }
        if let Some(earlier) = details.task.reverted_in {
            aside(format!("note: task {earlier} already takes it back"));
        } else if !dry_run && !fleet.is_up() {
            aside("note: the daemon is not running; `reveille up` starts the work");
        }
    });
    Ok(())
}
