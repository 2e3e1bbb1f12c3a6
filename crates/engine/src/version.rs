//! A short name for all that a person saw of a task, so that an order can be refused once any of that has changed.

use reveille_core::text::digest;
use reveille_core::{Task, TaskState, Worker};
use reveille_store::{Read, Result};

use crate::fleet::plans::proposals_of;

/// What only counts up, such as its cost, is left out. So is the work of a task that is running.
pub(crate) fn of_task(task: &Task, text: &str, store: &dyn Read) -> Result<String> {
    let mut planned = Vec::new();
    if task.terms.is_plan && task.state() == TaskState::Done {
        for proposal in proposals_of(task.id, store)? {
            planned.push(of_task(&proposal, &store.task_text(proposal.id, usize::MAX)?, store)?);
        }
    }
    let commit = task.change().filter(|change| change.is_final).map(|change| change.commit);
    // A verifying task enters that state anew at several gates, and is no different for that.
    let since = Some(task.since).filter(|_| task.state() != TaskState::Verifying);
    let (concerns, terms) = (task.assessment.concerns(), &task.terms);
    let seen = (task.id, task.state(), since, task.question(), commit, concerns, terms, planned);
    Ok(name(&format!("{seen:?} {}", digest(text.as_bytes()))))
}

/// That of what it asks apart from any task. If it has a task, a decision would be about that.
pub(crate) fn of_worker(worker: &Worker) -> String {
    name(&format!("{:?}", (worker.question_with_time(), worker.lease())))
}

fn name(seen: &str) -> String {
    format!("{:016x}", digest(seen.as_bytes()))
}
