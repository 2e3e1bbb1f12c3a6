//! Retrying all that has failed in one queue.

use reveille_core::{QueueName, Task, TaskId, TaskState};
use reveille_store::News;

use super::Result;
use super::configs::Configs;
use crate::fleet::{Fleet, dependencies};
use crate::transaction::Transaction;

/// Ends the hold of its breaker too, and returns the tasks that were retried. Those that a person
/// rejected stay as they are, as do reviews, and those that come after a task which is still not done.
pub(super) fn whole_queue(
    queue: &QueueName,
    configs: &Configs,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<Vec<TaskId>> {
    if !tx.store.counts()?.contains_key(queue) && !configs.has_queue(queue) {
        return Err(configs.no_queue(queue).into());
    }
    fleet.queue.breakers.reset(queue);
    fleet.queue.reconsider();
    tx.announce(News::Urgent);
    let mut failed = tx.store.latest_finished(queue, TaskState::Failed, usize::MAX)?;
    failed.retain(|task| !task.ended_by_order());
    // A task comes only after older ones, and retrying one of those brings it back.
    failed.sort_by_key(|task| task.id);
    let mut retried = Vec::new();
    for Task { id, .. } in failed {
        let Some(mut task) = tx.store.task(id)? else { continue };
        let dependencies = dependencies(tx.read(), &task.terms.after)?;
        if task.state() != TaskState::Failed {
            retried.push(id);
        } else if task.retry(dependencies, &mut tx.log).is_ok() {
            fleet.queue.save(&task, tx)?;
            retried.push(id);
        }
    }
    Ok(retried)
}
