//! What a person can decide about a task. An order that is refused changes nothing.

use super::{Decision, Dependencies, Failure, Note, Question, Stage, Task, TaskState, Used};
use crate::delivery::{Gate, Progress, PullRequest};
use crate::errand::Feedback;
use crate::text::quote;
use crate::worker::Message;
use crate::{Kind, Log, ModelName, Refusal};

impl Task {
    pub fn cancel(&mut self, log: &mut Log) -> Result<(), Refusal> {
        match self.state() {
            TaskState::Cancelled => {}
            TaskState::Done | TaskState::Failed => {
                return Err(Refusal::AlreadyFinished { task: self.id, state: self.state() });
            }
            TaskState::Verifying if self.landing_progress() == Some(Progress::Landing) => {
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
        if let Some(subject) = &self.terms.review_of {
            return Err(Refusal::RetryOfReview { task: id, of: subject.task });
        }
        if self.is_taken_over() {
            return Err(Refusal::TakenOver { task: id });
        }
        if self.review_again(log) {
            return Ok(());
        }
        if self.is_dropped_proposal() {
            self.enter(Stage::Proposed, Kind::TaskSettled, "a person has it proposed again", log);
            return Ok(());
        }
        let reason = match &self.stage {
            Stage::Failed { reason, .. } => reason.clone(),
            Stage::Cancelled => "a person cancelled it".to_owned(),
            Stage::Withdrawn => "its tracker took it back".to_owned(),
            Stage::NeedsHuman { question, .. } => format!("its agent {question}"),
            Stage::Queued { not_before: Some(_) } => {
                self.enqueue("a person cut its backoff short", log);
                return Ok(());
            }
            Stage::Left { .. } => {
                self.take_up(dependencies, log);
                return Ok(());
            }
            Stage::Delivering { .. } if self.obstacle().is_some() => {
                self.delivery.iter_mut().for_each(|delivery| delivery.try_now());
                self.pull_request_mut().into_iter().for_each(PullRequest::try_now);
                self.record(Kind::TaskSettled, "a person cut its wait short", log);
                return Ok(());
            }
            Stage::Proposed
            | Stage::Blocked
            | Stage::Queued { .. }
            | Stage::Running
            | Stage::Verifying
            | Stage::Delivering { .. }
            | Stage::Done { .. }
            | Stage::Objected { .. } => {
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
        self.pull_request_mut().into_iter().for_each(PullRequest::renew);
        self.used = Used::default();
        self.earlier_summaries.clear();
        // Work in git keeps its rules, or a queue that has since been renamed would drop it.
        self.rules.take_if(|_| self.work.is_none());
        self.revert_unaided(log);
        Ok(())
    }

    /// Whether an agent wrote it, and it ended before it ran. It must not run without an approval.
    pub(super) fn is_dropped_proposal(&self) -> bool {
        self.stage == Stage::Cancelled && self.terms.proposed_by.is_some() && self.token == 0
    }

    /// As [`Self::retry`], with a note for its agent, and a model that is its own from now on.
    pub fn retry_with(
        &mut self,
        note: Option<Message>,
        model: Option<ModelName>,
        dependencies: Dependencies,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        if note.as_ref().is_some_and(|note| !self.notes.has_room_for_message(&note.text)) {
            return Err(Refusal::TooManyMessages { task: self.id });
        }
        self.retry(dependencies, log)?;
        self.terms.model = model.or(self.terms.model.take());
        note.into_iter().for_each(|note| self.keep_message(note, log));
        Ok(())
    }

    /// Drops a proposal whose plan has ended without it, or has been replaced.
    pub fn drop_from_plan(&mut self, why: &str, log: &mut Log) {
        self.enter(Stage::Cancelled, Kind::TaskCancelled, why, log);
    }

    /// Approves its review, if the work is at the commit that begins with `commit`.
    pub fn approve_commit(&mut self, commit: &str, log: &mut Log) -> Result<(), Refusal> {
        const SHORTEST: usize = 4;
        let (task, state) = (self.id, self.state());
        let found = self
            .work
            .as_ref()
            .and_then(|work| work.commit.clone())
            .filter(|_| self.is_open_to_review());
        let found = found.ok_or(Refusal::NoCommitInReview { task, state })?;
        if commit.len() < SHORTEST || !found.as_str().starts_with(&commit.to_lowercase()) {
            return Err(Refusal::OtherCommitInReview { task, found });
        }
        self.approve_review(log);
        Ok(())
    }

    fn approve_review(&mut self, log: &mut Log) {
        let commit = self.work.as_ref().and_then(|work| work.commit.clone());
        let at = commit.as_ref().map(|commit| format!(", at commit {commit:.12}"));
        self.work.iter_mut().for_each(|work| work.approved.clone_from(&commit));
        self.assessment.accept();
        self.stack.iter_mut().for_each(|stack| stack.owes_review = false);
        // A secret is put to a person before the reviewer, who has still to see the work.
        self.delivery
            .iter_mut()
            .filter(|its| its.gate == Gate::Review)
            .for_each(|its| its.enter(Gate::Stack));
        let message = format!("approved by a person{}", at.unwrap_or_default());
        self.resume_delivery(Kind::TaskSettled, &message, log);
    }

    pub fn decide(
        &mut self,
        decision: Decision,
        dependencies: Dependencies,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        let id = self.id;
        let is_reviewed = self.is_open_to_review();
        let is_assuming = !is_reviewed && self.goes_on_assuming();
        let as_if_in_review = (Question::Review(String::new()), true);
        let (question, parked) = match (&self.stage, &decision) {
            (_, Decision::Approve) if is_assuming => {
                self.confirm_assumptions(log);
                return Ok(());
            }
            (Stage::NeedsHuman { question, parked }, _) => (question.clone(), *parked),
            _ if is_assuming || is_reviewed => as_if_in_review,
            // Work may wait hours for what is below it or for its merge, and a person may think better of it meanwhile.
            (_, Decision::Answer(_) | Decision::Reject(_))
                if self.awaited_lower().is_some() || self.is_with_forge() =>
            {
                as_if_in_review
            }
            (_, Decision::Approve) if self.is_with_forge() => return self.do_without_ci(log),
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
                | Stage::Left { .. }
                | Stage::Queued { .. }
                | Stage::Running
                | Stage::Verifying
                | Stage::Delivering { .. }
                | Stage::Done { .. }
                | Stage::Objected { .. }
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
            (Question::Review(_), Decision::Approve) => {
                self.approve_review(log);
                return Ok(());
            }
            // Going on would empty the directory under a person who may still be at work in it.
            (Question::TakenOver, Decision::Approve | Decision::Answer(_)) => {
                return Err(Refusal::TakenOver { task: id });
            }
            (Question::Unannounced(_), Decision::Approve) => {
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
            (Question::Review(_), Decision::Answer(answer))
                if !self.assessment.assumptions().is_empty() =>
            {
                self.correct(answer, log);
                return Ok(());
            }
            (Question::Stranded(_), Decision::Approve) => {
                self.resume_delivery(Kind::TaskSettled, "a person has it go on by itself", log);
                return Ok(());
            }
            (Question::OutOfRounds(_), Decision::Approve) => {
                self.allow_more_rounds(log);
                return Ok(());
            }
            (Question::CiFails(_), Decision::Approve) => {
                self.waive_ci(log);
                return Ok(());
            }
            (Question::OutOfRounds(_), Decision::Answer(changes)) => {
                self.allow_one_round(changes, log);
                return Ok(());
            }
            (
                Question::Review(_) | Question::Stranded(_) | Question::CiFails(_),
                Decision::Answer(changes),
            ) => {
                self.due_since = log.now();
                self.return_to_agent(Feedback::ChangesRequested(changes), Kind::TaskSettled, log);
                return Ok(());
            }
            (
                Question::Unreported(_)
                | Question::Review(_)
                | Question::Looping(_)
                | Question::Stranded(_)
                | Question::OutOfRounds(_)
                | Question::CiFails(_)
                | Question::Refused(_)
                | Question::TakenOver,
                Decision::Reject(why),
            ) => {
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
            (Question::Looping(_) | Question::Refused(_), Decision::Approve) => {
                (Note::Answer("Go on as you were.".to_owned()), "approved".to_owned())
            }
            (
                Question::Asked(_)
                | Question::Unreported(_)
                | Question::Looping(_)
                | Question::Refused(_),
                decision,
            ) => {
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
    /// An approval that comes with words. If the agent will be told of the approval in words, they
    /// are part of the answer. Otherwise they are returned.
    pub fn approval_with(text: String, question: Option<&Question>) -> (Self, Option<String>) {
        match question.is_some_and(Question::is_answered_in_words) {
            true => (Self::Answer(format!("{} {text}", Self::Approve.into_answer())), None),
            false => (Self::Approve, Some(text)),
        }
    }

    /// The same decision, as the answer to a question.
    pub(crate) fn into_answer(self) -> String {
        match self {
            Self::Answer(text) => text,
            Self::Approve => "Yes, approved.".to_owned(),
            Self::Reject(why) => format!("No. {why}").trim_end().to_owned(),
        }
    }
}
