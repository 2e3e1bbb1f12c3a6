//! Gathering all that health is judged from.

use reveille_core::breaker::Breakers;
use reveille_core::health::{
    FAILURE_WINDOW, FAILURES_IN_A_ROW, Host, LOSS_WINDOW, QueueSurvey, RECURRENCE_WINDOW, Survey,
};
use reveille_core::{Kind, QueueName, Task, TaskId, TaskState, Timestamp};
use reveille_store::{EventFilter, Page, Read, Result};

use super::PAGE;
use crate::fleet::night::NightRecord;
use crate::fleet::{Uptime, breakers};
use crate::health::Outbox;
use crate::hosts::{Presence, whole_fleet};
use crate::sources::Conditions;
use crate::{fact, rollback};

/// How many of the tasks that wait for a person are findings of their own. One more counts the rest.
const WAITING: usize = 100;

pub(crate) fn survey(store: &dyn Read, host: Host, now: Timestamp) -> Result<Survey> {
    let (mut queues, settings) = (Vec::new(), whole_fleet(store)?);
    let breakers: Breakers = fact::read(store, fact::BREAKERS)?;
    let verifying = store.tasks(Some(TaskState::Verifying), TaskId(0), usize::MAX)?;
    for (name, counts) in store.counts()? {
        let last_done =
            store.latest_finished(&name, TaskState::Done, 1)?.pop().map(|task| task.since);
        let failures = latest_failures(store, &name, FAILURES_IN_A_ROW, now)?;
        let delivering = verifying.iter().filter(|task| {
            task.terms.queue == name && !task.awaits_another_task() && !task.is_with_forge()
        });
        let due = [TaskState::Queued, TaskState::Running]
            .into_iter()
            .filter(|state| counts.contains_key(state));
        let due_since = due
            .map(|state| store.due_since(&name, state))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .chain(delivering.map(|task| task.due_since))
            .min();
        let trip = breakers::in_force(breakers.trip(&name, &settings), &name, store)?;
        queues.push(QueueSurvey { due_since, last_done, failures, trip, name, counts });
    }
    let recent = |kind| {
        let filter = EventFilter {
            kind: Some(kind),
            since: Some(now - RECURRENCE_WINDOW),
            ..Page::Last(PAGE).into()
        };
        store.events(&filter).map(|events| events.into_iter().map(|(_, event)| event).collect())
    };
    let (obstructed, mut unmerged): (_, Vec<_>) =
        verifying.into_iter().partition(|task| task.obstacle().is_some());
    unmerged.retain(|task| task.awaited_merge().is_some());
    Ok(Survey {
        settings,
        workers: store.workers()?,
        accounts: store.accounts()?,
        night: NightRecord::read(store)?.night,
        queues,
        waiting: store.tasks(Some(TaskState::NeedsHuman), TaskId(0), WAITING)?,
        obstructed,
        unmerged,
        awaited: store.awaited_workers()?,
        heals: recent(Kind::WorkerHealed)?,
        refusals: recent(Kind::MessageRefused)?,
        failing_routes: fact::of_all_hosts::<Outbox>(store, fact::OUTBOX)?
            .iter()
            .flat_map(|(_, outbox)| outbox.failing_routes())
            .collect(),
        sources: fact::read::<Conditions>(store, fact::SOURCES)?.sources,
        set_aside: store.set_aside_since(now - LOSS_WINDOW)?,
        rollback: rollback::latest(store)?,
        silent_hosts: fact::of_all_hosts::<Presence>(store, fact::PRESENCE)?
            .into_iter()
            .filter(|(_, presence)| presence.silent)
            .map(|(host, _)| host)
            .collect(),
        up_at: fact::of_all_hosts::<Uptime>(store, fact::UPTIME)?
            .iter()
            .map(|(_, uptime)| uptime.up_at)
            .max()
            .unwrap_or_default(),
        host,
    })
}

/// Up to `most` of a queue's failures, newest first, but for those that a person ordered. It stops
/// looking for more once it is past the [`FAILURE_WINDOW`].
pub(super) fn latest_failures(
    store: &dyn Read,
    queue: &QueueName,
    most: usize,
    now: Timestamp,
) -> Result<Vec<Task>> {
    let mut limit = FAILURES_IN_A_ROW;
    loop {
        let mut failed = store.latest_finished(queue, TaskState::Failed, limit)?;
        let has_all = failed.len() < limit
            || failed.last().is_some_and(|task| task.since + FAILURE_WINDOW <= now);
        failed.retain(|task| !task.ended_by_order());
        if has_all || failed.len() >= most {
            failed.truncate(most);
            return Ok(failed);
        }
        limit *= 8;
    }
}
