//! Adding the review that a task's work waits for, and carrying its verdict back.

use reveille_agents::review::{self, Submission};
use reveille_core::delivery::Opinion;
use reveille_core::{Task, TaskId, TaskState};
use reveille_store::Result;

use super::Fleet;
use crate::transaction::Transaction;

/// Tells the task how its review ended, if it waits for one that has.
pub(super) fn pass_on_verdict(task: &mut Task, tx: &mut Transaction) -> Result<()> {
    let Some(id) = task.awaited_review() else { return Ok(()) };
    if tx.store.task_state(id)?.is_none_or(TaskState::is_finished) {
        let gone = || Opinion::NoVerdict("it is no longer in the store".to_owned());
        let opinion = tx.store.task(id)?.and_then(|review| review.opinion()).unwrap_or_else(gone);
        task.review_ended(opinion, &mut tx.log);
    }
    Ok(())
}

/// Adds the review that the task wants, if it wants one.
pub(super) fn add(fleet: &mut Fleet, task: &mut Task, tx: &mut Transaction) -> Result<()> {
    let rules = task.rules(fleet.config.settings().queue_or_default(&task.terms.queue));
    let Some((terms, diff)) = task.wanted_review(&rules) else { return Ok(()) };
    let (text, checks) = (tx.store.task_text(task.id, usize::MAX)?, tx.store.checks(task.id)?);
    let text = review::text(&Submission { task, text: &text, checks: &checks, diff });
    let review = fleet.queue.add(&text, None, terms, tx)?;
    task.review_added(review, &mut tx.log);
    Ok(())
}

/// Cancels the review that the task had been waiting for, if it no longer is.
pub(crate) fn drop_unwanted(
    fleet: &mut Fleet,
    awaited: Option<TaskId>,
    task: &Task,
    tx: &mut Transaction,
) -> Result<()> {
    let unwanted = awaited.filter(|_| task.awaited_review() != awaited);
    let review = unwanted.map(|id| tx.store.task(id)).transpose()?.flatten();
    let Some(mut review) = review.filter(|review| !review.state().is_finished()) else {
        return Ok(());
    };
    review.drop_review(&mut tx.log);
    fleet.save_and_tell_worker(&review, tx)
}
