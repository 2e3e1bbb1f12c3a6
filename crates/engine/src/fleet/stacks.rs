//! Telling a stacked task how the tasks below it stand.

use reveille_core::delivery::{Lower, Standing};
use reveille_core::task::{Decision, Question};
use reveille_core::{Settings, Task, TaskId};
use reveille_store::{Read, Result};

use super::errands::share_a_repository;
use crate::transaction::Transaction;

pub(super) fn are_in_use(settings: &Settings) -> bool {
    settings.queues.values().any(|queue| queue.stack)
}

pub(super) fn is_followed_by(task: &Task, settings: &Settings) -> bool {
    task.follows_stack(settings.queue_or_default(&task.terms.queue).stack)
}

/// Does nothing unless the task is stacked, or could start so.
pub(super) fn tell(task: &mut Task, settings: &Settings, tx: &mut Transaction) -> Result<()> {
    if is_followed_by(task, settings) {
        let below = below(task, settings, tx.read())?;
        task.stand_on(below, &mut tx.log);
    }
    Ok(())
}

fn below(task: &Task, settings: &Settings, store: &dyn Read) -> Result<Vec<Lower>> {
    let target = |task: &Task| {
        let rules = task.rules_under(settings);
        (rules.repo.as_ref().map(|repo| repo.base.clone()), rules.land)
    };
    let mut below = Vec::new();
    for id in &task.terms.after {
        // One that has been pruned was done.
        let Some(lower) = store.task(*id)? else { continue };
        let is_reachable =
            share_a_repository(settings, task, &lower) && target(task) == target(&lower);
        let lower = below.push_mut(lower.as_lower(is_reachable));
        // This is enough to keep a task from starting, however many others it comes after.
        if lower.standing == Standing::Changing && task.stack.is_none() {
            break;
        }
    }
    Ok(below)
}

/// A stranded task with each abandoned task taken out from under it, if this decision has it go on.
/// What those came after takes their place.
pub(crate) fn freed_by(decision: &Decision, task: &Task, store: &dyn Read) -> Result<Option<Task>> {
    let (Some(&Question::Stranded(abandoned)), Decision::Approve | Decision::Answer(_)) =
        (task.question(), decision)
    else {
        return Ok(None);
    };
    let (mut after, mut unseen) = (Vec::<TaskId>::new(), task.terms.after.clone());
    while let Some(id) = unseen.pop() {
        match store.task(id)? {
            Some(lower) if lower.state().is_abandoned() => unseen.extend(lower.terms.after),
            Some(_) | None => after.push(id),
        }
    }
    after.sort();
    after.dedup();
    let mut freed = task.clone();
    freed.do_without(abandoned, after);
    Ok(Some(freed))
}
