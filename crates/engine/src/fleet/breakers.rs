//! Keeping each queue's breaker in step with its tasks, and finding the tasks that it lets through.

use reveille_core::breaker::{Breakers, Trip};
use reveille_core::{QueueName, Task, TaskId, TaskState, WorkerName};
use reveille_store::{News, Read, Result};

use crate::fact::OwnFact;
use crate::transaction::Transaction;

/// How far past the last try the next one is looked for, before starting again at the queue's head.
const LOOKED_AT: usize = 1000;
const UNDER_WAY: [TaskState; 3] = [TaskState::Queued, TaskState::Running, TaskState::Verifying];

/// Takes in a task that has left the state `was`. Returns whether that changed a breaker.
pub(super) fn observe(
    breakers: &mut OwnFact<Breakers>,
    task: &Task,
    was: TaskState,
    tx: &mut Transaction,
) -> Result<bool> {
    if !breakers.is_concerned_by(task) {
        return Ok(false);
    }
    let queue = &task.terms.queue;
    let before = breakers.of(queue).clone();
    breakers.observe(task, was, tx.now());
    // With no backlog left there is nothing to protect, and the next task deserves a fresh start.
    if task.state().is_finished() && under_way(tx.read(), queue)? == 0 {
        breakers.reset(queue);
    }
    let has_changed = *breakers.of(queue) != before;
    tx.announce(if has_changed { News::Urgent } else { News::None });
    Ok(has_changed)
}

fn under_way(store: &dyn Read, queue: &QueueName) -> Result<u64> {
    let counts = store.counts()?.remove(queue).unwrap_or_default();
    Ok(UNDER_WAY.iter().filter_map(|state| counts.get(state)).sum())
}

/// A trip is worth telling of only if the queue has other tasks than those that caused it.
pub(crate) fn in_force(
    trip: Option<Trip>,
    queue: &QueueName,
    store: &dyn Read,
) -> Result<Option<Trip>> {
    let Some(trip) = trip else { return Ok(None) };
    let mut suspects = 0;
    for id in &trip.suspects {
        let state = store.task_state(*id)?;
        suspects += u64::from(state.is_some_and(|state| UNDER_WAY.contains(&state)));
    }
    Ok((under_way(store, queue)? > suspects).then_some(trip))
}

/// The tasks of a held queue that `worker` may claim, given the best that it could otherwise have.
/// With `may_try`, they include one that the breaker has been holding.
pub(super) fn let_through(
    trip: &Trip,
    best: Task,
    worker: &WorkerName,
    may_try: bool,
    fits: &dyn Fn(&Task) -> bool,
    store: &dyn Read,
) -> Result<Vec<Task>> {
    let is_claimable = |task: &Task| {
        task.state() == TaskState::Queued
            && task.not_before().is_none()
            && task.terms.queue == best.terms.queue
            && task.only_for().is_none_or(|only| only == worker)
            && fits(task)
    };
    let mut found = Vec::new();
    for id in trip.suspects.iter().chain(&trip.last_try) {
        found.extend(store.task(*id)?.filter(|task| is_claimable(task) && trip.lets_through(task)));
    }
    if may_try && found.is_empty() {
        // Each try is of another task, so that one which fails by its own fault cannot keep the hold on.
        let later =
            store.tasks(Some(TaskState::Queued), trip.last_try.unwrap_or(TaskId(0)), LOOKED_AT)?;
        let next = later.into_iter().find(is_claimable);
        found.push(next.unwrap_or(best));
    }
    Ok(found)
}
