//! Changing the terms of a task that has not started.

use super::{Dependencies, Failure, Stage, Task, Terms};
use crate::{Kind, Log, Refusal};

impl Task {
    pub fn can_edit(&self) -> Result<(), Refusal> {
        if let Some(subject) = &self.terms.review_of {
            return Err(Refusal::OnlyAReview { task: self.id, of: subject.task });
        }
        let is_waiting = matches!(
            self.stage,
            Stage::Proposed
                | Stage::Blocked
                | Stage::Left { .. }
                | Stage::Queued { .. }
                | Stage::Failed { cause: Failure::Dependency { .. }, .. }
        );
        // The token grows whenever a worker or a person takes it.
        match (is_waiting, self.token) {
            (true, 0) => Ok(()),
            (false, 0) => Err(Refusal::AlreadyFinished { task: self.id, state: self.state() }),
            (_, 1..) => Err(Refusal::AlreadyStarted { task: self.id, state: self.state() }),
        }
    }

    /// `dependencies` are those of the new terms, and `what` names all that changes, for the log.
    pub fn edit(
        &mut self,
        terms: Terms,
        dependencies: Dependencies,
        what: &str,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        self.can_edit()?;
        self.terms = terms;
        self.record(Kind::TaskSettled, format!("a person has changed its {what}"), log);
        if matches!(self.stage, Stage::Queued { .. }) && dependencies != Dependencies::Done {
            let why = "it now comes after a task that is not done";
            self.enter(Stage::Blocked, Kind::TaskBlocked, why, log);
        }
        self.follow(dependencies, log);
        Ok(())
    }
}
