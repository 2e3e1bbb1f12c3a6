//! Checking new tasks, and settling their terms.

use reveille_api::{Error, NewTask};
use reveille_core::limits::{COMMAND_BYTES, DEPENDENCIES, KEY_BYTES, TASK_BYTES};
use reveille_core::task::Terms;
use reveille_core::{QueueName, Settings, Task, TaskId, WorkerName};
use reveille_store::Read;

use super::configs::Configs;
use super::{Result, check_size, proposals};
use crate::RequestError;
use crate::fleet::Fleet;
use crate::hosts::whole_fleet;
use crate::transaction::Transaction;
use crate::view::no_task;

/// Adds all of them or none. `proposer` is the worker whose agent files them, if a person does not.
pub(super) fn add(
    tasks: &[NewTask],
    proposer: Option<&WorkerName>,
    configs: &Configs,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<Vec<TaskId>> {
    if proposer.is_some() && tasks.iter().any(|task| task.verify.is_some()) {
        return Err(
            Error::refused("only a person may set a task's verify; propose it without").into()
        );
    }
    let lease = proposer.and_then(|name| fleet.workers.get(name)?.lease());
    let origin = lease.map(|lease| tx.store.task(lease.task)).transpose()?.flatten();
    let mut all_terms = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let terms =
            terms(task, origin.as_ref(), configs, tx.read()).map_err(|error| match error {
                RequestError::Refused(error) => Error { item: Some(index), ..error }.into(),
                RequestError::Store(_) => error,
            })?;
        all_terms.push(Terms { proposed_by: proposer.cloned(), ..terms });
    }
    if proposer.is_some() {
        let depth =
            proposals::admit(tasks, origin.as_ref(), fleet.config.settings().proposals, tx)?;
        for terms in &mut all_terms {
            (terms.depth, terms.proposed_in) = (depth, origin.as_ref().map(|task| task.id));
        }
    }
    let add = |(task, terms): (&NewTask, Terms)| {
        fleet.queue.add(&task.text, task.key.as_deref(), terms, tx)
    };
    Ok(tasks.iter().zip(all_terms).map(add).collect::<reveille_store::Result<_>>()?)
}

/// `origin` is the task during which an agent files it.
fn terms(
    task: &NewTask,
    origin: Option<&Task>,
    configs: &Configs,
    store: &dyn Read,
) -> Result<Terms> {
    check_size("task's text", &task.text, TASK_BYTES)?;
    task.key.iter().try_for_each(|key| check_size("key", key, KEY_BYTES))?;
    task.verify.iter().try_for_each(|command| check_command(command))?;
    if task.after.len() > DEPENDENCIES {
        return Err(
            Error::invalid(format!("a task can come after at most {DEPENDENCIES} others")).into()
        );
    }
    for id in &task.after {
        store.task_state(*id)?.ok_or_else(|| no_task(*id))?;
    }
    let is_all_local = task.worker.as_ref().is_none_or(|name| configs.worker(name).is_ok())
        && task.queue.as_ref().is_none_or(|queue| configs.has_queue(queue));
    let elsewhere = if is_all_local { Settings::default() } else { whole_fleet(store)? };
    Ok(Terms {
        queue: queue(task, origin, configs, &elsewhere)?,
        priority: task.priority.unwrap_or(0),
        after: task.after.clone(),
        pinned_to: task.worker.clone(),
        verify: task.verify.clone(),
        ..Terms::default()
    })
}

fn check_command(command: &str) -> std::result::Result<(), Error> {
    if command.contains('\0') {
        return Err(Error::invalid("the verify command has a NUL byte, which no shell can run"));
    }
    check_size("verify command", command, COMMAND_BYTES)
}

/// The queue that is named, or else its worker's own, or else that of `origin`, where what an agent
/// comes across most likely belongs. `elsewhere` has the names of other hosts.
fn queue(
    task: &NewTask,
    origin: Option<&Task>,
    configs: &Configs,
    elsewhere: &Settings,
) -> std::result::Result<QueueName, Error> {
    let spec = |name| elsewhere.workers.get(name).map_or_else(|| configs.worker(name), Ok);
    let served =
        task.worker.as_ref().map(|name| spec(name).map(|spec| (name, &spec.queues))).transpose()?;
    let workers_own = served
        .and_then(|(_, queues)| queues.first().filter(|_| !queues.contains(&QueueName::default())));
    let origins = origin.map(|Task { terms, .. }| {
        terms.review_of.as_ref().map_or(&terms.queue, |work| &work.queue)
    });
    let queue = task.queue.as_ref().or(workers_own).or(origins).cloned().unwrap_or_default();
    if !configs.has_queue(&queue) && !elsewhere.queues.contains_key(&queue) {
        let unknown = configs.no_queue(&queue);
        return Err(Error::invalid(format!("{unknown} A new one goes in the config first.")));
    }
    match served.filter(|(_, queues)| !queues.contains(&queue)) {
        Some((name, _)) => Err(Error::invalid(format!(
            "{name} does not serve queue {queue}; to have it act now, use `reveille tell`"
        ))),
        None => Ok(queue),
    }
}
