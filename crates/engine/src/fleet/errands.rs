//! A worker's errands, and the lane in which a repository's tasks land one at a time.

use reveille_core::errand::{Brief, Outcome, Purpose};
use reveille_core::task::Milestone;
use reveille_core::{LaunchId, Settings, Task, TaskId, TaskState, WorkerName, WorkerState};
use reveille_store::{News, Result};

use super::Fleet;
use crate::Effect;
use crate::transaction::Transaction;

const TITLE_CHARS: usize = 200;

/// After a load, the daemon may never have heard of the errands that are stored.
pub(crate) fn send_all(fleet: &Fleet, tx: &mut Transaction) -> Result<()> {
    fleet.workers.iter().try_for_each(|worker| send(fleet, worker.name(), tx))
}

pub(super) fn send(fleet: &Fleet, name: &WorkerName, tx: &mut Transaction) -> Result<()> {
    let Some(worker) = fleet.workers.get(name) else { return Ok(()) };
    let Some(errand) = worker.errand().cloned() else { return Ok(()) };
    let text = tx.store.task_text(errand.task, TITLE_CHARS)?;
    let title = text.trim().lines().next().unwrap_or_default().to_owned();
    let mut brief = Brief { title, ..Brief::default() };
    if let Some(task) = tx.store.task(errand.task)? {
        // A host that comes back must not act under a lease that has gone to another.
        let holds_lease = worker.lease().is_some() && task.lease() == worker.lease();
        if !holds_lease && !matches!(errand.purpose, Purpose::Shelve { .. }) {
            return Ok(());
        }
        for id in &task.terms.after {
            let earlier = tx.store.task(*id)?;
            let earlier = earlier
                .filter(|earlier| share_a_repository(fleet.config.settings(), &task, earlier));
            brief.dependencies.extend(
                earlier.and_then(|earlier| earlier.work.filter(|work| !work.landed)?.commit),
            );
        }
        brief.added_at = Some(task.added_at);
        brief.landed = task.work.as_ref().is_some_and(|work| work.landed);
        brief.result = task.delivery.map(|delivery| delivery.result).unwrap_or_default();
    }
    tx.emit(Effect::Errand { worker: name.clone(), errand: Box::new(errand), brief });
    Ok(())
}

pub(crate) fn ended(
    fleet: &mut Fleet,
    name: &WorkerName,
    id: LaunchId,
    outcome: Outcome,
    tx: &mut Transaction,
) -> Result<()> {
    let errand = fleet.workers.get(name).and_then(|worker| worker.errand());
    let Some(task) = errand.filter(|errand| errand.id == id).map(|errand| errand.task) else {
        return Ok(());
    };
    if let Outcome::Shelved { commit, dirty } = &outcome
        && let Some(mut task) = tx.store.task(task)?
    {
        task.shelved(commit.clone(), *dirty, &mut tx.log);
        fleet.queue.save(&task, tx)?;
    }
    tx.announce(News::Urgent);
    fleet.step(name, None, tx, |worker, step| worker.errand_ended(id, outcome, step))?;
    fleet.workers.edit(name);
    Ok(())
}

/// First come, first served, among the tasks whose workers are not held.
pub(super) fn may_land(fleet: &Fleet, task: &Task, tx: &Transaction) -> Result<bool> {
    // The store's record of one of this host's own workers may be behind.
    let state_of = |name| match fleet.workers.get(name) {
        Some(worker) => Ok(Some(worker.state())),
        None => tx.store.worker(name).map(|worker| Some(worker?.state())),
    };
    for other in &tx.store.tasks(Some(TaskState::Verifying), TaskId(0), usize::MAX)? {
        let is_ahead = match (other.milestone(), &other.worker) {
            (Some(Milestone::AwaitLane), Some(name))
                if (other.since, other.id) < (task.since, task.id) =>
            {
                state_of(name)? == Some(WorkerState::Working)
            }
            (milestone, _) => milestone.is_some_and(Milestone::holds_lane),
        };
        if is_ahead && share_a_repository(fleet.config.settings(), task, other) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a worker on another host has yet to push its work on this task. On one host, a worker
/// saves another's worktree itself.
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

fn share_a_repository(settings: &Settings, one: &Task, other: &Task) -> bool {
    let path = |task: &Task| Some(&settings.queues.get(&task.terms.queue)?.repo.as_ref()?.path);
    one.terms.queue == other.terms.queue || path(one).is_some() && path(one) == path(other)
}
