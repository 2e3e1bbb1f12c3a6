//! Settling the terms of one task, and refusing those that could not be kept.

use reveille_api::{Error, NewTask};
use reveille_core::limits::{COMMAND_BYTES, DEPENDENCIES, KEY_BYTES, TASK_BYTES};
use reveille_core::settings::is_git_name;
use reveille_core::task::Terms;
use reveille_core::{ModelName, QueueName, Settings, Task, WorkerName};
use reveille_store::Read;

use super::configs::Configs;
use super::{Result, check_size};
use crate::hosts::whole_fleet;
use crate::view::no_task;

/// `origin` is the task during which an agent files it.
pub(super) fn of(
    task: &NewTask,
    origin: Option<&Task>,
    configs: &Configs,
    store: &dyn Read,
) -> Result<Terms> {
    check_text(&task.text)?;
    task.key.iter().try_for_each(|key| check_size("key", key, KEY_BYTES))?;
    if task.after.len() + task.after_entries.len() > DEPENDENCIES {
        return Err(too_many_dependencies().into());
    }
    let inherited = match (task.follows, origin) {
        (Some(id), _) => Some(store.task(id)?.ok_or_else(|| no_task(id))?.terms_for_follow_up()?),
        (None, Some(origin)) => Some(terms_for_proposal(origin)),
        (None, None) => None,
    };
    let queue = queue(task, inherited.as_ref().map(|terms| &terms.queue), configs, store)?;
    let inherited = inherited.unwrap_or_default();
    let terms = Terms {
        queue,
        priority: task.priority.unwrap_or(inherited.priority),
        after: [inherited.after, task.after.clone()].concat(),
        pinned_to: task.worker.clone(),
        verify: task.verify.clone().or(inherited.verify),
        model: task.model.clone().or(inherited.model),
        base: task.base.clone().or(inherited.base),
        is_plan: task.is_plan || inherited.is_plan,
        ..Terms::default()
    };
    check(&terms, configs, store).map(|()| terms)
}

/// What an agent comes across most likely belongs with the work that it is doing or reviewing.
fn terms_for_proposal(Task { terms, .. }: &Task) -> Terms {
    let queue = terms.review_of.as_ref().map_or(&terms.queue, |work| &work.queue).clone();
    match terms.is_plan {
        true => {
            Terms { queue, priority: terms.priority, base: terms.base.clone(), ..Terms::default() }
        }
        false => Terms { queue, ..Terms::default() },
    }
}

/// The queue that is named, or else its worker's own, or else `inherited`. If there is such a
/// queue, the task is in that one's project whatever it names.
fn queue(
    task: &NewTask,
    inherited: Option<&QueueName>,
    configs: &Configs,
    store: &dyn Read,
) -> Result<QueueName> {
    let default = QueueName::default();
    let usual = match (inherited, &task.project) {
        (Some(queue), _) => queue.clone(),
        (None, Some(wanted)) => configs.project(wanted)?.queue(&default),
        (None, None) => configs.projects().own().map_or(default.clone(), |own| own.queue(&default)),
    };
    let served = task.worker.as_ref().map(|name| queues_of(name, configs, store)).transpose()?;
    let served: Vec<QueueName> = served.iter().flatten().map(QueueName::short).collect();
    let workers_own = served.first().filter(|_| !served.contains(&default));
    let named = task.queue.as_ref().or(workers_own);
    Ok(named.map_or(Ok(usual.clone()), |short| sibling(&usual, short))?)
}

/// The worker may be on another host.
fn queues_of(name: &WorkerName, configs: &Configs, store: &dyn Read) -> Result<Vec<QueueName>> {
    match configs.worker(name) {
        Ok(spec) => Ok(spec.queues.clone()),
        Err(unknown) => Ok(whole_fleet(store)?.workers.remove(name).ok_or(unknown)?.queues),
    }
}

/// The queue that a person calls `short`, in the project of `queue`.
pub(super) fn sibling(
    queue: &QueueName,
    short: &QueueName,
) -> std::result::Result<QueueName, Error> {
    match short.prefix() {
        Some(_) => Err(Error::invalid("a queue's name has no slash; --project names its project")),
        None => Ok(queue.sibling(short)),
    }
}

pub(super) fn check_text(text: &str) -> std::result::Result<(), Error> {
    check_size("task's text", text, TASK_BYTES)
}

pub(super) fn check_model(model: Option<&ModelName>) -> std::result::Result<(), Error> {
    model.is_none_or(ModelName::is_valid).then_some(()).ok_or(Error::invalid(ModelName::RULE))
}

fn too_many_dependencies() -> Error {
    Error::invalid(format!("a task can come after at most {DEPENDENCIES} others"))
}

pub(super) fn check(terms: &Terms, configs: &Configs, store: &dyn Read) -> Result<()> {
    let Terms { queue, pinned_to, .. } = terms;
    terms.verify.iter().try_for_each(|command| check_command(command))?;
    check_model(terms.model.as_ref())?;
    if terms.is_plan && terms.verify.is_some() {
        return Err(Error::invalid("a plan changes nothing, so it has no verify of its own").into());
    }
    if terms.after.len() > DEPENDENCIES {
        return Err(too_many_dependencies().into());
    }
    for id in &terms.after {
        store.task_state(*id)?.ok_or_else(|| no_task(*id))?;
    }
    let elsewhere =
        if configs.has_queue(queue) { Settings::default() } else { whole_fleet(store)? };
    if !configs.has_queue(queue) && !elsewhere.queues.contains_key(queue) {
        let unknown = configs.no_queue(queue);
        return Err(Error::invalid(format!("{unknown} A new one goes in the config first.")).into());
    }
    if let Some(name) = pinned_to
        && !queues_of(name, configs, store)?.contains(queue)
    {
        let why =
            format!("{name} does not serve queue {queue}; to have it act now, use `reveille tell`");
        return Err(Error::invalid(why).into());
    }
    let rules = configs.newest().queues.get(queue).or(elsewhere.queues.get(queue));
    Ok(check_base(terms.base.as_deref(), rules.is_none_or(|rules| rules.repo.is_some()))?)
}

fn check_base(base: Option<&str>, has_repo: bool) -> std::result::Result<(), Error> {
    match base {
        Some(name) if !is_git_name(name) => {
            Err(Error::invalid("the base must be the name of a branch"))
        }
        Some(_) if !has_repo => Err(Error::invalid("a base is for a queue with a `repo`")),
        Some(_) | None => Ok(()),
    }
}

fn check_command(command: &str) -> std::result::Result<(), Error> {
    if command.contains('\0') {
        return Err(Error::invalid("the verify command has a NUL byte, which no shell can run"));
    }
    check_size("verify command", command, COMMAND_BYTES)
}
