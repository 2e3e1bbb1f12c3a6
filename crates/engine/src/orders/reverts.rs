//! Adding the task that takes another's work back.

use reveille_api::Error;
use reveille_core::errand::Landing;
use reveille_core::settings::Land;
use reveille_core::task::RevertOf;
use reveille_core::{Task, TaskId};

use super::Result;
use super::configs::Configs;
use crate::fleet::Fleet;
use crate::transaction::Transaction;
use crate::view::{standing_revert, title_of};

/// If a revert of it is under way or done, that is the one.
pub(super) fn add(
    mut landed: Task,
    configs: &Configs,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<TaskId> {
    if let Some(revert) = standing_revert(&landed, tx.read())? {
        return Ok(revert.id);
    }
    let (terms, id) = (landed.terms_for_revert()?, landed.id);
    let queue = configs.newest().queues.get(&terms.queue);
    let Some(queue) = queue.filter(|queue| queue.repo.is_some() && queue.land != Land::Branch)
    else {
        let name = &terms.queue;
        let why = format!(
            "queue {name} lands no work from this host now, so task {id} cannot be reverted; give it a `repo`, and `land = \"merge\"` or \"pr\""
        );
        return Err(Error::refused(why).into());
    };
    let title = title_of(id, tx.read())?;
    let text = terms.revert_of.as_ref().map(|of| text_for(of, &title)).unwrap_or_default();
    let host = tx.host();
    let revert = fleet.queue.add_and(&text, None, terms, tx, |task, log| {
        let rules = task.rules(queue).into_owned();
        task.begin_revert(host, &rules, log);
    })?;
    landed.revert_added(revert, &mut tx.log);
    fleet.queue.save(&landed, tx)?;
    Ok(revert)
}

/// For a task that is about to be retried. A revert that had ended becomes the one that stands again,
/// unless another has taken its place, which is returned.
pub(super) fn renew(
    task: &Task,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<Option<TaskId>> {
    let of = task.terms.revert_of.as_ref().filter(|_| task.state().is_abandoned());
    let Some(mut landed) = of.map(|of| tx.store.task(of.task)).transpose()?.flatten() else {
        return Ok(None);
    };
    let other = standing_revert(&landed, tx.read())?.map(|it| it.id).filter(|id| *id != task.id);
    if other.is_none() {
        landed.revert_added(task.id, &mut tx.log);
        fleet.queue.save(&landed, tx)?;
    }
    Ok(other)
}

/// An agent reads it only if the revert conflicts, or fails its check.
fn text_for(RevertOf { task, landing: Landing { old, new } }: &RevertOf, title: &str) -> String {
    format!(
        "Revert task {task}: {title}\n\nTake back all that the commits {old}..{new} changed, and keep all the \
         work that has landed since. This branch already has a commit that takes them back. Where later \
         work relies on what is taken back, change as little as makes that work without it."
    )
}
