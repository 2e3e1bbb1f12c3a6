//! What a person can decide about a task. An order that is refused changes nothing.

use super::{
    Decision, Dependencies, Failure, Milestone, Note, Question, Stage, Task, TaskState, Used,
};
use crate::text::quote;
use crate::{Kind, Log, Refusal};

impl Task {
    pub fn cancel(&mut self, log: &mut Log) -> Result<(), Refusal> {
        match self.state() {
            TaskState::Cancelled => {}
            TaskState::Done | TaskState::Failed => {
                return Err(Refusal::AlreadyFinished { task: self.id, state: self.state() });
            }
            TaskState::Verifying if matches!(self.milestone(), Some(Milestone::Land { .. })) => {
                return Err(Refusal::Landing { task: self.id });
            }
            TaskState::Proposed
            | TaskState::Blocked
            | TaskState::Queued
            | TaskState::Running
            | TaskState::Verifying
            | TaskState::NeedsHuman => {
                self.enter(Stage::Cancelled, Kind::TaskCancelled, "cancelled by a person", log);
            }
        }
        Ok(())
    }

    /// Starts it again, with all of its attempts and limits restored.
    pub fn retry(&mut self, dependencies: Dependencies, log: &mut Log) -> Result<(), Refusal> {
        let id = self.id;
        let reason = match &self.stage {
            Stage::Failed { reason, .. } => reason.clone(),
            Stage::Cancelled => "a person cancelled it".to_owned(),
            Stage::Withdrawn => "its tracker took it back".to_owned(),
            Stage::NeedsHuman { question, .. } => format!("its agent {question}"),
            Stage::Queued { not_before: Some(_) } => {
                self.enqueue("a person cut its backoff short", log);
                return Ok(());
            }
            Stage::Proposed
            | Stage::Blocked
            | Stage::Queued { .. }
            | Stage::Running
            | Stage::Verifying
            | Stage::Done { .. } => {
                return Err(Refusal::NotRetriable { task: id, state: self.state() });
            }
        };
        match dependencies {
            Dependencies::Broken { id: dependency, .. } => {
                return Err(Refusal::BrokenDependency { task: id, dependency });
            }
            Dependencies::Pending => {
                self.enter(Stage::Blocked, Kind::TaskBlocked, "retried by a person", log)
            }
            Dependencies::Done => self.enqueue("retried by a person", log),
        }
        self.close_attempt(&reason);
        self.used = Used::default();
        self.earlier_summaries.clear();
        Ok(())
    }

    pub fn decide(
        &mut self,
        decision: Decision,
        dependencies: Dependencies,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        let id = self.id;
        let (question, parked) = match (&self.stage, &decision) {
            (Stage::NeedsHuman { question, parked }, _) => (question.clone(), *parked),
            (Stage::Proposed, Decision::Approve) => {
                self.enter(Stage::Blocked, Kind::TaskSettled, "approved by a person", log);
                self.follow(dependencies, log);
                return Ok(());
            }
            (Stage::Proposed, Decision::Reject(_)) => return self.cancel(log),
            (Stage::Proposed, Decision::Answer(_)) => {
                return Err(Refusal::AnswerToProposal { task: id });
            }
            (
                Stage::Blocked
                | Stage::Queued { .. }
                | Stage::Running
                | Stage::Verifying
                | Stage::Done { .. }
                | Stage::Failed { .. }
                | Stage::Cancelled
                | Stage::Withdrawn,
                _,
            ) => return Err(Refusal::TaskAsksNothing { task: id, state: self.state() }),
        };
        let (note, message) = match (question, decision) {
            (Question::Unreported(last_words), Decision::Approve) => {
                self.submit(last_words, log);
                return Ok(());
            }
            (Question::Review(_) | Question::Unannounced(_), Decision::Approve) => {
                self.resume_delivery(Kind::TaskSettled, "approved by a person", log);
                return Ok(());
            }
            (Question::Unannounced(_), Decision::Reject(_)) => {
                self.delivered(log);
                return Ok(());
            }
            (Question::Unannounced(_), Decision::Answer(_)) => {
                return Err(Refusal::AnswerToFailedOnDone { task: id });
            }
            (Question::Review(_), Decision::Answer(changes)) => {
                self.reopen();
                let message = format!("changes requested: {}", quote(&changes));
                (Note::ChangesRequested(changes), message)
            }
            (Question::Unreported(_) | Question::Review(_), Decision::Reject(why)) => {
                let reason = format!("rejected by a person. {why}").trim_end().to_owned();
                self.fail_for(Failure::Rejected, reason, log);
                return Ok(());
            }
            (Question::Permission(call), Decision::Approve) => {
                self.approved = Some(call.clone());
                (Note::Approved(call), "approved".to_owned())
            }
            (Question::Permission(call), Decision::Reject(why) | Decision::Answer(why)) => {
                (Note::Rejected { call, why }, "rejected".to_owned())
            }
            (Question::Asked(_) | Question::Unreported(_), decision) => {
                let answer = decision.into_answer();
                let message = format!("answered: {}", quote(&answer));
                (Note::Answer(answer), message)
            }
        };
        self.notes.add(note);
        self.due_since = log.now();
        let stage = if parked { Stage::Queued { not_before: None } } else { Stage::Running };
        self.enter(stage, Kind::TaskSettled, message, log);
        Ok(())
    }
}

impl Decision {
    /// The same decision, as the answer to a question.
    pub(crate) fn into_answer(self) -> String {
        match self {
            Self::Answer(text) => text,
            Self::Approve => "Yes, approved.".to_owned(),
            Self::Reject(why) => format!("No. {why}").trim_end().to_owned(),
        }
    }
}
