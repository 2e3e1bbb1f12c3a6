//! Gathering all that health is judged from.

use reveille_core::health::{FAILURES_IN_A_ROW, Host, QueueSurvey, RECURRENCE_WINDOW, Survey};
use reveille_core::{Kind, TaskId, TaskState, Timestamp};
use reveille_store::{EventFilter, Page, Read, Result};

use super::PAGE;
use crate::Alerts;
use crate::fleet::{SOURCES, Standing, fact};
use crate::presence::{ALERTS, PRESENCE, Presence, STANDING, of_all, whole_fleet};

/// How many of the tasks that wait for a person are findings at one time.
const WAITING: usize = 100;

pub(crate) fn survey(store: &dyn Read, host: Host, now: Timestamp) -> Result<Survey> {
    let mut queues = Vec::new();
    for (name, counts) in store.counts()? {
        let last_done =
            store.latest_finished(&name, TaskState::Done, 1)?.pop().map(|task| task.since);
        let failures = store.latest_finished(&name, TaskState::Failed, FAILURES_IN_A_ROW)?;
        let due = [TaskState::Queued, TaskState::Running, TaskState::Verifying]
            .into_iter()
            .filter(|state| counts.contains_key(state));
        let due_since = due
            .map(|state| store.due_since(&name, state))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .min();
        queues.push(QueueSurvey { due_since, last_done, failures, name, counts });
    }
    let recent = |kind| {
        let filter = EventFilter {
            kind: Some(kind),
            since: Some(now - RECURRENCE_WINDOW),
            ..Page::Last(PAGE).into()
        };
        store.events(&filter).map(|events| events.into_iter().map(|(_, event)| event).collect())
    };
    Ok(Survey {
        settings: whole_fleet(store)?,
        workers: store.workers()?,
        accounts: store.accounts()?,
        queues,
        waiting: store.tasks(Some(TaskState::NeedsHuman), TaskId(0), WAITING)?,
        awaited: store.awaited_workers()?,
        heals: recent(Kind::WorkerHealed)?,
        refusals: recent(Kind::MessageRefused)?,
        failing_routes: of_all::<Alerts>(store, ALERTS)?
            .iter()
            .flat_map(|(_, alerts)| alerts.failing_routes())
            .collect(),
        sources: fact(store, SOURCES)?,
        silent_hosts: of_all::<Presence>(store, PRESENCE)?
            .into_iter()
            .filter(|(_, presence)| presence.silent)
            .map(|(host, _)| host)
            .collect(),
        up_at: of_all::<Standing>(store, STANDING)?
            .iter()
            .map(|(_, standing)| standing.up_at)
            .max()
            .unwrap_or_default(),
        host,
    })
}
