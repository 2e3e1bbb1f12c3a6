//! Sending errands to this host's runners, and taking in their outcomes.

use reveille_core::delivery::{Check, PullRequest, Stack};
use reveille_core::errand::{Brief, Errand, Outcome, Purpose, Runner};
use reveille_core::{LaunchId, Settings, Task, Worker, WorkerName};
use reveille_store::{News, Read, Result};

use super::{Fleet, deliveries};
use crate::Effect;
use crate::transaction::Transaction;

const TITLE_CHARS: usize = 200;

/// After a load, the daemon may never have heard of the errands that are stored.
pub(crate) fn send_all(fleet: &Fleet, tx: &mut Transaction) -> Result<()> {
    let workers = fleet.workers.iter().map(|worker| Runner::Worker(worker.name().clone()));
    let checkers = fleet.deliveries.dispatcher.busy_checkers();
    workers.chain(checkers).try_for_each(|runner| send(fleet, &runner, tx))
}

/// A runner's errand, with the worker whose environment it has.
fn errand_of<'a>(
    fleet: &'a Fleet,
    runner: &Runner,
) -> Option<(&'a Errand, Option<&'a WorkerName>)> {
    match runner {
        Runner::Worker(name) => {
            let worker = fleet.workers.get(name)?;
            Some((worker.errand()?, Some(worker.name())))
        }
        Runner::Checker(_) => {
            let assignment = fleet.deliveries.dispatcher.assignment(runner)?;
            Some((&assignment.errand, assignment.worker.as_ref()))
        }
        Runner::Person(_) => None,
    }
}

pub(super) fn send(fleet: &Fleet, runner: &Runner, tx: &mut Transaction) -> Result<()> {
    let Some((errand, worker)) = errand_of(fleet, runner) else { return Ok(()) };
    let task = tx.store.task(errand.task)?;
    // A host that comes back must not act on a task that has gone to another.
    let is_stale = |task: &Task| match runner {
        Runner::Worker(name) => {
            let lease = fleet.workers.get(name).and_then(Worker::lease);
            !matches!(errand.purpose, Purpose::Shelve { .. })
                && (lease.is_none() || lease != task.lease())
        }
        // Its other errands change nothing outside its own workspace.
        Runner::Checker(_) | Runner::Person(_) => {
            matches!(
                errand.purpose,
                Purpose::MoveBase { .. }
                    | Purpose::Announce { .. }
                    | Purpose::Restack { .. }
                    | Purpose::Publish { .. }
            ) && task.delivering_host() != Some(tx.host())
        }
    };
    if task.as_ref().is_some_and(is_stale) {
        return Ok(());
    }
    let brief = task.map(|task| brief(task, fleet.config.settings(), tx.read())).transpose()?;
    tx.emit(Effect::Errand {
        runner: runner.clone(),
        environment_of: worker.cloned(),
        errand: Box::new(errand.clone()),
        brief: brief.unwrap_or_default(),
    });
    Ok(())
}

pub(crate) fn brief(task: Task, settings: &Settings, store: &dyn Read) -> Result<Brief> {
    let text = store.task_text(task.id, TITLE_CHARS)?;
    let stack = task.stack.as_ref();
    let mut dependencies = stack.map(Stack::unlanded_tips).unwrap_or_default();
    for id in task.terms.after.iter().filter(|_| stack.is_none()) {
        let earlier =
            store.task(*id)?.filter(|earlier| share_a_repository(settings, &task, earlier));
        dependencies
            .extend(earlier.and_then(|earlier| earlier.work.filter(|work| !work.landed)?.commit));
    }
    let work = task.work.as_ref();
    let followed = task.follow_up.as_ref().map(|its| store.task(its.of())).transpose()?.flatten();
    let inherited = followed.as_ref().and_then(Task::abandoned_work);
    Ok(Brief {
        inherited: inherited.map(|work| work.site.branch.clone()),
        title: text.trim().lines().next().unwrap_or_default().to_owned(),
        stands_on_one: dependencies.len() == 1
            && stack.is_some_and(|stack| stack.below().len() == 1),
        foreign: stack.map(Stack::foreign_commits).unwrap_or_default(),
        dependencies,
        added_at: Some(task.added_at),
        commit: work.and_then(|work| work.commit.clone()),
        landed: work.is_some_and(|work| work.landed),
        is_behind: work.is_some_and(|work| work.is_behind),
        has_own_base: task.terms.base.is_some(),
        followed: task.follow_up.as_ref().and_then(|its| its.unread_commits()).cloned(),
        workdir: task.rules_under(settings).workdir.clone(),
        published: task.pull_request().map(PullRequest::published),
        item_text: task.item_text(),
        result: task.delivery.map(|delivery| delivery.result).unwrap_or_default(),
    })
}

pub(crate) fn ended(
    fleet: &mut Fleet,
    runner: &Runner,
    id: LaunchId,
    outcome: Outcome,
    tx: &mut Transaction,
) -> Result<()> {
    let found = errand_of(fleet, runner).filter(|(errand, _)| errand.id == id);
    let Some(errand) = found.map(|(errand, _)| errand.clone()) else { return Ok(()) };
    if let Some((check, tasks)) = Check::of(&errand, &outcome, tx.now()) {
        for task in tasks {
            tx.store.add_check(task, &check)?;
            check.log_flake(task, &mut tx.log);
        }
        // That leaves room for another.
        fleet.deliveries.schedule();
    }
    if let Outcome::Shelved { commit, dirty } = &outcome
        && let Some(mut task) = tx.store.task(errand.task)?
    {
        task.shelved(commit.clone(), *dirty, &mut tx.log);
        fleet.queue.save(&task, tx)?;
    }
    tx.announce(News::Urgent);
    let Runner::Worker(name) = runner else {
        return deliveries::errand_ended(fleet, runner, id, outcome, tx);
    };
    fleet.step(name, None, tx, |worker, step| worker.errand_ended(id, outcome, step))?;
    fleet.workers.edit(name);
    Ok(())
}

/// Whether a worker on another host has yet to push its work on this task. On one host, a worker
/// saves another's workspace itself.
pub(super) fn awaits_push(task: &Task, tx: &Transaction) -> Result<bool> {
    let is_shared = task.work.as_ref().is_some_and(|work| work.site.repo.shared);
    if !is_shared || task.lease().is_some_and(|lease| lease.token == 1) {
        return Ok(false);
    }
    Ok(tx
        .store
        .workers()?
        .iter()
        .any(|worker| worker.host != tx.host() && worker.has_unsaved(task.id)))
}

pub(crate) fn share_a_repository(settings: &Settings, one: &Task, other: &Task) -> bool {
    let path = |task: &Task| Some(&settings.queues.get(&task.terms.queue)?.repo.as_ref()?.path);
    one.terms.queue == other.terms.queue || path(one).is_some() && path(one) == path(other)
}
