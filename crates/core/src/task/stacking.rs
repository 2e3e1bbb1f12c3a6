//! The two sides of a [stack](crate::delivery::Stack): a task that starts on work which has not
//! landed, and a task whose work is built on.
//!
//! Neither holds the other. The caller tells the upper one whenever the lower one's standing changes.

use super::{Note, Question, Stage, Task, TaskState};
use crate::concern::ConcernKind;
use crate::delivery::{Gate, Lower, Reviewing, Standing};
use crate::remedy::{Hold, Reason, Wake};
use crate::{Kind, Log, TaskId, Timestamp};

/// The lower task.
impl Task {
    /// How it stands for a task that comes after it. Only work in the same repository, that lands in the
    /// same way on the same base, `is_reachable`, and any other must be done first.
    pub fn as_lower(&self, is_reachable: bool) -> Lower {
        let standing = match self.state() {
            TaskState::Done => Standing::Done,
            state if state.is_abandoned() => Standing::Abandoned,
            _ if is_reachable && self.can_be_built_on() => Standing::Verified,
            _ => Standing::Changing,
        };
        let is_firm = is_reachable && matches!(standing, Standing::Verified | Standing::Done);
        // Release 0.1.0 assessed nothing.
        let on_branch =
            self.work.as_ref().filter(|work| !work.landed).and_then(|work| work.commit.as_ref());
        // A forge may have squashed it, so what stands on it moves to the base.
        let is_merged = standing == Standing::Done && self.pull_request().is_some();
        let tip = self.assessment.commit().or(on_branch).filter(|_| is_firm && !is_merged).cloned();
        let number =
            self.pull_request().zip(tip.as_ref()).and_then(|(pull, tip)| pull.number_at(tip));
        let pull_request = number.zip(self.work.as_ref().map(|work| work.site.branch.clone()));
        // Work that turned out to add nothing is on the base as much as any.
        let has_landed =
            self.work.as_ref().is_some_and(|work| work.landed || work.commit.is_none());
        Lower { task: self.id, standing, tip, has_landed, pull_request }
    }

    fn can_be_built_on(&self) -> bool {
        let has_passed = match self.gate() {
            Some(Gate::Review) => self.is_in_review(),
            Some(
                Gate::Stack | Gate::Land(_) | Gate::PullRequest | Gate::Merged | Gate::Announce,
            ) => true,
            Some(
                Gate::Revert(_)
                | Gate::Commit
                | Gate::Verify(_)
                | Gate::Inspect(_)
                | Gate::Reviewer(_),
            )
            | None => false,
        };
        // An agent that built on a secret would send it to its vendor.
        let hides_secret = self.is_in_review() && self.assessment.has(ConcernKind::Secret);
        let is_within_reach =
            self.work.as_ref().is_some_and(|work| !work.site.repo.shared || self.is_portable());
        let is_steady =
            self.stack.as_ref().is_none_or(|stack| stack.is_firm() && !stack.is_outdated());
        has_passed && !hides_secret && is_within_reach && is_steady
    }
}

/// The upper task.
impl Task {
    /// Whether it is to be told of the tasks below it, given whether its queue has `stack`.
    pub fn follows_stack(&self, may_stack: bool) -> bool {
        let may_start = may_stack && self.stage == Stage::Blocked && !self.only_reads();
        may_start || self.stack.is_some() && !self.state().is_finished()
    }

    /// Starts it, holds it back or has it checked again, as the tasks that it comes after call for.
    pub fn stand_on(&mut self, below: Vec<Lower>, log: &mut Log) {
        let awaited = self.awaited_lower();
        let stack = self.stack.get_or_insert_default();
        // Finished work is moved by its delivery, and any other as it next goes into a workspace.
        if stack.set_below(below) && self.delivery.is_none() {
            self.work.iter_mut().for_each(|work| work.is_behind = true);
        }
        let (is_firm, is_outdated, is_all_done) =
            (stack.is_firm(), stack.is_outdated(), stack.is_all_done());
        let abandoned = stack.first(Standing::Abandoned);
        match &self.stage {
            Stage::Blocked if is_firm && !is_all_done => {
                self.enqueue("the work that it comes after is verified, and it starts on that", log)
            }
            Stage::Queued { .. } if !is_firm && self.work.is_none() => self.enter(
                Stage::Blocked,
                Kind::TaskBlocked,
                "the work that it was to start on is changing",
                log,
            ),
            Stage::NeedsHuman {
                question: Question::Review(_) | Question::OutOfRounds(_) | Question::CiFails(_),
                ..
            } if abandoned.is_some() => {
                self.resume_delivery(Kind::TaskVerifying, "the work below it will not be done", log)
            }
            Stage::NeedsHuman { question: Question::Review(_), .. } if is_firm && is_outdated => {
                self.stack.iter_mut().for_each(|stack| stack.owes_review = true);
                self.resume_delivery(
                    Kind::TaskVerifying,
                    "the work below it has changed, so it is checked again",
                    log,
                )
            }
            Stage::NeedsHuman {
                question: Question::OutOfRounds(_) | Question::CiFails(_), ..
            } if is_firm && is_outdated => {
                self.resume_delivery(Kind::TaskVerifying, "the work below it has changed", log)
            }
            Stage::NeedsHuman { question: Question::Stranded(lower), .. }
                if abandoned != Some(*lower) =>
            {
                self.resume_delivery(Kind::TaskVerifying, "the task below it has been retried", log)
            }
            _ => {}
        }
        if awaited.is_some() && self.awaited_lower().is_none() {
            self.due_since = log.now();
        }
        // One that has not started stands on nothing unless it is about to.
        let is_waiting = self.stage == Stage::Blocked || is_all_done;
        self.stack.take_if(|_| is_waiting && self.work.is_none());
    }

    /// The task below it that its finished work waits for.
    pub fn awaited_lower(&self) -> Option<TaskId> {
        self.stack.as_ref()?.awaited_at(self.gate().filter(|_| self.delivering_host().is_some())?)
    }

    /// Whether its delivery waits for its review, or for the work below it.
    pub fn awaits_another_task(&self) -> bool {
        self.awaited_review().or(self.awaited_lower()).is_some() || self.awaits_merge_below()
    }

    /// Whether it is in review, or was when it was taken to be checked again. A person may decide on either.
    pub fn is_open_to_review(&self) -> bool {
        let owes_review = self.stack.as_ref().is_some_and(|stack| stack.owes_review);
        self.is_in_review() || self.delivering_host().is_some() && owes_review
    }

    pub(super) fn hold_for_stack(&self) -> Option<Hold> {
        let lower = self.awaited_lower()?;
        let is_changing = self.stack.as_ref()?.first(Standing::Changing).is_some();
        let what = if is_changing { "is not yet ready again" } else { "must be done first" };
        Some(Hold {
            kind: Reason::Stack,
            detail: format!("its work stands on that of task {lower}, which {what}"),
            since: self.since,
            wake: Wake::OnEvent,
            escalates_at: Timestamp::NEVER,
        })
    }

    /// Before a question is put to a person. A review that was under way is dropped meanwhile.
    pub(super) fn pause_delivery(&mut self) {
        self.stack.iter_mut().for_each(|stack| stack.owes_review = false);
        if let Some(delivery) =
            self.delivery.as_mut().filter(|its| matches!(its.gate, Gate::Reviewer(_)))
        {
            delivery.enter(Gate::Reviewer(Reviewing::default()));
        }
    }

    /// Has a stranded task come after these others instead, and so go on without the abandoned work.
    pub fn do_without(&mut self, abandoned: TaskId, after: Vec<TaskId>) {
        self.notes.add(Note::Caveat(format!(
            "Your work was built on that of task {abandoned}, which will not be done. A person has \
             had its changes taken out from under yours. Do not bring them back, even to resolve a conflict."
        )));
        self.terms.after = after;
        self.work.iter_mut().for_each(|work| work.is_behind = true);
    }
}
