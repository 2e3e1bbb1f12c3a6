//! Changing a task that has not started.

use std::collections::BTreeSet;

use reveille_api::{Changes, Error};
use reveille_core::task::Terms;
use reveille_core::{TaskId, TaskState};
use reveille_store::Read;

use super::configs::Configs;
use super::{Result, terms};
use crate::fleet::{Fleet, dependencies};
use crate::transaction::Transaction;
use crate::view::no_task;

pub(super) fn edit(
    id: TaskId,
    changes: Changes,
    configs: &Configs,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<()> {
    let mut task = tx.store.task(id)?.ok_or_else(|| no_task(id))?;
    task.can_edit()?;
    let what = in_words(&changes)?;
    let Changes { text, priority, after, queue, model, verify } = changes;
    text.iter().try_for_each(|text| terms::check_text(text))?;
    let old = task.terms.clone();
    let new = Terms {
        queue: queue.map_or(Ok(old.queue.clone()), |short| terms::sibling(&old.queue, &short))?,
        priority: priority.unwrap_or(old.priority),
        after: after.unwrap_or(old.after),
        model: model.or(old.model).filter(|model| !model.as_str().is_empty()),
        verify: verify.or(old.verify).filter(|command| !command.is_empty()),
        ..old
    };
    terms::check(&new, configs, tx.read())?;
    check_for_cycle(id, &new.after, tx.read())?;
    tx.store.edit_task(&task, &new, text.as_deref())?;
    let dependencies = dependencies(tx.read(), &new.after)?;
    task.edit(new, dependencies, &what, &mut tx.log)?;
    Ok(fleet.queue.save(&task, tx)?)
}

fn in_words(changes: &Changes) -> std::result::Result<String, Error> {
    let Changes { text, priority, after, queue, model, verify } = changes;
    let parts = [
        ("text", text.is_some()),
        ("priority", priority.is_some()),
        ("dependencies", after.is_some()),
        ("queue", queue.is_some()),
        ("model", model.is_some()),
        ("verify", verify.is_some()),
    ];
    let changed: Vec<&str> =
        parts.into_iter().filter_map(|(name, is)| is.then_some(name)).collect();
    (!changed.is_empty())
        .then(|| changed.join(", "))
        .ok_or(Error::invalid("name something to change"))
}

fn check_for_cycle(id: TaskId, after: &[TaskId], store: &dyn Read) -> Result<()> {
    let mut seen = BTreeSet::new();
    for &first in after {
        let mut unseen = vec![first];
        while let Some(next) = unseen.pop() {
            if next == id {
                let why = match first == id {
                    true => format!("task {id} cannot come after itself"),
                    false => {
                        format!("task {first} comes after task {id}, so that would be a cycle")
                    }
                };
                return Err(Error::invalid(why).into());
            }
            // What is done came only after what was done, and this task has not started.
            if seen.insert(next) && store.task_state(next)? != Some(TaskState::Done) {
                unseen.extend(store.task(next)?.into_iter().flat_map(|task| task.terms.after));
            }
        }
    }
    Ok(())
}
