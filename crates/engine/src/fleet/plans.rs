//! The tasks that a plan has proposed.

use reveille_core::{Task, TaskId, TaskState};
use reveille_store::{Read, Result};

/// Those that still wait for approval.
pub(crate) fn proposals_of(plan: TaskId, store: &dyn Read) -> Result<Vec<Task>> {
    let mut proposed = store.tasks(Some(TaskState::Proposed), plan, usize::MAX)?;
    proposed.retain(|task| task.terms.proposed_in == Some(plan));
    Ok(proposed)
}

/// The plan whose proposals no longer count now that this task is as it is, and why.
pub(super) fn outdated_by(task: &Task) -> Option<(TaskId, &'static str)> {
    match task.state() {
        _ if !task.terms.is_plan => None,
        TaskState::Done => Some((task.follow_up.as_ref()?.of(), "its plan has been replaced")),
        state if state.is_finished() || task.not_before().is_some() => {
            Some((task.id, "its plan was never finished"))
        }
        _ => None,
    }
}
