//! What becomes of a task when its own record, or its worker's, cannot be read.

use super::{Dependencies, Failure, Note, Stage, Task, TaskState, Terms};
use crate::{Log, TaskId, Timestamp};

impl Task {
    /// Takes the place of a task whose record is lost, given what else the store knows of it.
    ///
    /// One that was unfinished fails, because only a person can tell whether it is safe to run again.
    pub fn stand_in(id: TaskId, terms: Terms, was: TaskState, since: Timestamp) -> Self {
        const LOST: &str = "its record in the store cannot be read";
        let stage = match was {
            TaskState::Done => Stage::Done { result: format!("({LOST})") },
            TaskState::Cancelled => Stage::Cancelled,
            TaskState::Proposed
            | TaskState::Blocked
            | TaskState::Queued
            | TaskState::Running
            | TaskState::NeedsHuman
            | TaskState::Verifying
            | TaskState::Failed => Stage::Failed {
                reason: format!("set aside: {LOST}. It was {was}; a retry runs it from the start"),
                cause: Failure::Own,
            },
        };
        Self { stage, ..Self::add(id, terms, Dependencies::Pending, &mut Log::at(since)) }
    }

    /// Its worker's record is lost, so it goes back to the queue at no cost.
    pub fn lose_worker(&mut self, log: &mut Log) {
        const WHY: &str = "its worker's record could not be read";
        if self.has_begun() && self.delivery.is_none() {
            self.notes.add(Note::Interrupted { by: WHY.to_owned() });
        }
        self.withdraw_request(log);
        self.release(WHY, true, log);
    }
}
