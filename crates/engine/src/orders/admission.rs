//! Checking a request's new tasks, and adding all of them or none.

use reveille_api::{Error, NewTask};
use reveille_core::project::{Served, stored_key};
use reveille_core::task::Terms;
use reveille_core::{Task, TaskId, WorkerName};

use super::configs::Configs;
use super::{Result, plans, proposals, terms};
use crate::RequestError;
use crate::fleet::Fleet;
use crate::transaction::Transaction;

/// A request that has passed every check which any sender must.
pub(super) struct Admitted {
    terms: Vec<Terms>,
    /// Each entry comes after those that it needs, and is otherwise where it was given.
    pub(super) order: Vec<usize>,
}

/// `origin` is the task during which an agent files them.
pub(super) fn check(
    tasks: &[NewTask],
    origin: Option<&Task>,
    configs: &Configs,
    tx: &Transaction,
) -> Result<Admitted> {
    let settle = |(index, task)| {
        terms::of(task, origin, configs, tx.read()).map_err(|error| match error {
            RequestError::Refused(error) => Error { item: Some(index), ..error }.into(),
            RequestError::Store(_) => error,
        })
    };
    let terms = tasks.iter().enumerate().map(settle).collect::<Result<_>>()?;
    Ok(Admitted { terms, order: order(tasks)? })
}

/// `proposer` is the worker whose agent files them, if a person does not.
pub(super) fn add(
    tasks: &[NewTask],
    proposer: Option<&WorkerName>,
    configs: &Configs,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<Vec<TaskId>> {
    let lease = proposer.and_then(|name| fleet.workers.get(name)?.lease());
    let origin = lease.map(|lease| tx.store.task(lease.task)).transpose()?.flatten();
    let plan = origin.as_ref().filter(|task| task.terms.is_plan);
    if proposer.is_some() {
        tasks.iter().try_for_each(|task| proposals::check_powers(task, plan.is_some()))?;
    }
    let Admitted { mut terms, order } = check(tasks, origin.as_ref(), configs, tx)?;
    let (mut ids, depth) = match (proposer, plan) {
        (_, Some(plan)) => (plans::admit(tasks, plan, tx.read())?, plan.terms.depth),
        (Some(_), None) => {
            let limits = fleet.config.settings().proposals;
            (vec![None; tasks.len()], proposals::admit(tasks, origin.as_ref(), limits, tx)?)
        }
        (None, None) => (vec![None; tasks.len()], 0),
    };
    for index in order {
        if ids[index].is_some() {
            continue;
        }
        let (task, mut terms) = (&tasks[index], std::mem::take(&mut terms[index]));
        terms.after.extend(task.after_entries.iter().filter_map(|entry| ids[*entry]));
        (terms.proposed_by, terms.depth) = (proposer.cloned(), depth);
        terms.proposed_in = origin.as_ref().map(|task| task.id);
        let project =
            configs.projects().of(terms.queue.as_str()).filter(|its| its.served != Served::No);
        project.into_iter().for_each(|project| fleet.config.remember_project(project));
        let key = task.key.as_ref().map(|key| stored_key(key, &terms.queue));
        let earlier = task.follows.map(|id| tx.store.task(id)).transpose()?.flatten();
        let its_text = task.follows.map(|id| tx.store.task_text(id, usize::MAX)).transpose()?;
        let id = fleet.queue.add_and(&task.text, key.as_deref(), terms, tx, |added, _| {
            earlier
                .iter()
                .zip(&its_text)
                .for_each(|(earlier, text)| added.go_on_from(earlier, text));
        })?;
        ids[index] = Some(id);
    }
    Ok(ids.into_iter().flatten().collect())
}

fn order(tasks: &[NewTask]) -> std::result::Result<Vec<usize>, Error> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        Unseen,
        OnPath,
        Placed,
    }
    let refuse = |item, why| Err(Error { item: Some(item), ..Error::invalid(why) });
    let (mut marks, mut order) = (vec![Mark::Unseen; tasks.len()], Vec::new());
    for first in 0..tasks.len() {
        let mut path = Vec::from_iter((marks[first] == Mark::Unseen).then_some(first));
        while let Some(&entry) = path.last() {
            marks[entry] = Mark::OnPath;
            let mut needs = tasks[entry].after_entries.iter().map(|at| (*at, marks.get(*at)));
            match needs.find(|(_, mark)| *mark != Some(&Mark::Placed)) {
                Some((_, None)) => {
                    return refuse(entry, "it comes after an entry that is not there");
                }
                Some((needed, Some(Mark::Unseen))) => path.push(needed),
                Some((_, Some(Mark::OnPath | Mark::Placed))) => {
                    return refuse(
                        entry,
                        "it comes after a task that comes after it; break that cycle",
                    );
                }
                None => {
                    marks[entry] = Mark::Placed;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
}
