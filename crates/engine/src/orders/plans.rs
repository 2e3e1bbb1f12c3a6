//! Taking a plan's proposals, and deciding about all of them at once.

use reveille_api::{Error, NewTask};
use reveille_core::limits::PLAN_TASKS;
use reveille_core::task::{Decision, Dependencies};
use reveille_core::{Task, TaskId};
use reveille_store::Read;

use super::Result;
use crate::fleet::plans::proposals_of;
use crate::fleet::{Fleet, dependencies};
use crate::transaction::Transaction;

/// Returns the id of each that the plan has proposed already, as its agent may do twice after a crash.
pub(super) fn admit(
    tasks: &[NewTask],
    plan: &Task,
    store: &dyn Read,
) -> Result<Vec<Option<TaskId>>> {
    let mut known = Vec::new();
    for task in proposals_of(plan.id, store)? {
        known.push((store.task_text(task.id, usize::MAX)?, task.id));
    }
    let id_of =
        |task: &NewTask| known.iter().find(|(text, _)| *text == task.text).map(|(_, id)| *id);
    let ids: Vec<_> = tasks.iter().map(id_of).collect();
    if known.len() + ids.iter().filter(|id| id.is_none()).count() > PLAN_TASKS {
        let why = format!("a plan has at most {PLAN_TASKS} tasks; propose fewer and larger ones");
        return Err(Error::refused(why).into());
    }
    Ok(ids)
}

/// For a plan that is done.
pub(super) fn decide(
    plan: TaskId,
    decision: Decision,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<()> {
    let proposals = proposals_of(plan, tx.read())?;
    match decision {
        Decision::Answer(_) => {
            let why =
                format!("task {plan} is a plan; `reveille followup {plan} TEXT` asks for another");
            return Err(Error::refused(why).into());
        }
        Decision::Approve | Decision::Reject(_) if proposals.is_empty() => {
            return Err(
                Error::refused(format!("plan {plan} has no task that is still proposed")).into()
            );
        }
        Decision::Approve => {
            proposals.iter().try_for_each(|task| check_can_run(task, tx.read()))?
        }
        Decision::Reject(_) => {}
    }
    for mut task in proposals {
        task.decide(decision.clone(), dependencies(tx.read(), &task.terms.after)?, &mut tx.log)?;
        fleet.queue.save(&task, tx)?;
    }
    Ok(())
}

/// A person who rejects one task of a plan may not have seen what comes after it.
fn check_can_run(Task { id: task, terms, .. }: &Task, store: &dyn Read) -> Result<()> {
    let Dependencies::Broken { id, .. } = dependencies(store, &terms.after)? else { return Ok(()) };
    let why = format!(
        "task {task} comes after task {id}, which will not be done; change that with `reveille edit {task} --after`, or reject it"
    );
    Err(Error::refused(why).into())
}
