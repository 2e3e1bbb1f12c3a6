//! Retrying all that has failed in one queue.

use reveille_core::project::split;
use reveille_core::{QueueName, Task, TaskId, TaskState};
use reveille_store::News;

use super::configs::Configs;
use super::{Result, reverts};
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
    let (prefix, short) = split(queue.as_str());
    let project =
        prefix.map(|name| configs.project(name)).transpose()?.or(configs.projects().own());
    let queue = &project.map_or(queue.clone(), |project| project.queue(&short.into()));
    if !tx.store.counts()?.contains_key(queue) && !configs.has_queue(queue) {
        return Err(configs.no_queue(queue).into());
    }
    fleet.queue.breakers.reset(queue);
    fleet.queue.reconsider();
    tx.announce(News::Urgent);
    let mut failed = tx.store.latest_finished(queue, TaskState::Failed, usize::MAX)?;
    failed.retain(|task| !task.ended_by_order());
    failed.sort_by_key(|task| task.id);
    for Task { id, .. } in &failed {
        // Retrying one that it comes after may have brought it back.
        let still_failed = tx.store.task(*id)?.filter(|task| task.state() == TaskState::Failed);
        let Some(mut task) = still_failed else { continue };
        if reverts::renew(&task, fleet, tx)?.is_none()
            && task.retry(dependencies(tx.read(), &task.terms.after)?, &mut tx.log).is_ok()
        {
            fleet.queue.save(&task, tx)?;
        }
    }
    let mut retried = Vec::new();
    for Task { id, .. } in failed {
        retried.extend((tx.store.task_state(id)? != Some(TaskState::Failed)).then_some(id));
    }
    Ok(retried)
}
