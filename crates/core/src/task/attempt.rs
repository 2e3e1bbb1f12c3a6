//! What a worker does to a task, from claiming it to each way of letting it go.

use std::time::Duration;

use super::{Conversation, Failure, Note, Question, Stage, Task};
use crate::breaker::Breaker;
use crate::observation::Call;
use crate::settings::QueueSpec;
use crate::text::{counted, quote};
use crate::time::{MINUTE, backoff};
use crate::{AccountName, ConversationId, Kind, Lease, Log, ModelName, Usd, WorkerName};

const LONGEST_BACKOFF: Duration = MINUTE.saturating_mul(10);

/// One try at a task, which may span many leases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Attempt {
    /// Whether a model has answered during it, so that there is work to lose.
    pub(super) begun: bool,
    /// Whether the task waits for its last worker, whose directory holds the work so far.
    pub(super) reserved: bool,
}

impl Task {
    pub(crate) fn has_begun(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt.begun)
    }

    /// Whether its conversation has been given the task's text.
    pub fn is_briefed(&self) -> bool {
        self.conversation.as_ref().is_some_and(|conversation| conversation.briefed)
    }

    /// What counts towards its queue's `max_time`.
    pub fn time_used(&self) -> Duration {
        self.used.time
    }

    /// What counts towards its queue's `max_cost`.
    pub(crate) fn cost_used(&self) -> Usd {
        self.used.cost
    }

    pub(crate) fn spend_time(&mut self, time: Duration) {
        self.used.time = self.used.time.saturating_add(time);
    }

    pub(crate) fn spend(&mut self, cost: Usd) {
        self.cost += cost;
        self.used.cost += cost;
    }

    /// Its agent has named the conversation that it works in. A resumed one may get a new id.
    pub(crate) fn set_conversation(&mut self, id: ConversationId, account: AccountName) {
        self.conversation = Some(Conversation { id, account, briefed: self.is_briefed() });
    }

    /// A model has answered a prompt about it.
    pub(crate) fn mark_answered(&mut self) {
        self.notes.mark_answered();
        if let Some(attempt) = &mut self.attempt {
            attempt.begun = true;
        }
        if let Some(conversation) = &mut self.conversation {
            conversation.briefed = true;
        }
    }

    /// Whether a person has approved `call`. An approval is good for one use.
    pub(crate) fn use_approval(&mut self, call: &Call) -> bool {
        let approved = self.approved.take_if(|approved| approved == call).is_some();
        if approved {
            self.notes.remove_approval();
        }
        approved
    }

    pub(super) fn set_reserved(&mut self, reserved: bool) {
        if let Some(attempt) = &mut self.attempt {
            attempt.reserved = reserved;
        }
    }

    pub(crate) fn claim(
        &mut self,
        worker: &WorkerName,
        host: &str,
        workdir: &str,
        queue: &QueueSpec,
        log: &mut Log,
    ) -> Lease {
        assert_eq!(
            self.stage,
            Stage::Queued { not_before: None },
            "only a queued task can be claimed"
        );
        let earlier = std::mem::replace(&mut self.host, host.to_owned());
        let other_worker = self.worker.as_ref() != Some(worker);
        let moved = other_worker && earlier != host;
        // A conversation cannot be resumed on another host. Nor is it resumed when work in git moves
        // to another worker, because it would go on naming the old workspace.
        let workdir = queue.workdir_for(workdir);
        if moved || other_worker && workdir.is_none() {
            self.restart_conversation();
        } else if self.has_begun() && self.workdir != workdir {
            self.hand_over();
        }
        let unverified = self.needs_its_workspace();
        let out_of_reach = match &queue.repo {
            None => unverified && (moved || self.workdir != workdir),
            Some(repo) => moved && (unverified || !repo.shared) && !self.has_landed(),
        };
        // Work that was reported done, and that this worker cannot reach, is done again.
        self.delivery.take_if(|_| out_of_reach);
        if self.terms.item.is_some() && !self.claimants.contains(worker) {
            self.claimants.push(worker.clone());
        }
        self.model = self.model_when_claimed(queue);
        self.attempts = self.attempts_when_claimed();
        self.attempt.get_or_insert_default().reserved = false;
        self.change_hands(queue);
        self.worker = Some(worker.clone());
        self.workdir = workdir;
        let stage = if self.delivery.is_some() { Stage::Verifying } else { Stage::Running };
        self.enter(stage, Kind::TaskClaimed, format!("attempt {}", self.attempts), log);
        Lease { task: self.id, token: self.token }
    }

    fn attempts_when_claimed(&self) -> u32 {
        // A follow-up has an attempt from the start, by which it waits for the worker of its conversation.
        let is_new_attempt = self.attempt.is_none() || self.attempts == 0;
        self.attempts.saturating_add(is_new_attempt.into())
    }

    /// The model that it or its queue chooses for it, once it is next claimed.
    pub fn model_when_claimed(&self, queue: &QueueSpec) -> Option<ModelName> {
        let attempts = self.attempts_when_claimed();
        let for_retry = queue.retry_model.as_ref().filter(|_| attempts > 1);
        // A conversation that is resumed goes on with its model, whatever the config now leaves out.
        let so_far = self.model.as_ref().filter(|_| attempts == self.attempts);
        self.terms.model.as_ref().or(for_retry).or(queue.model.as_ref()).or(so_far).cloned()
    }

    /// Someone else has it from now on, whose copy of the work is the newest.
    pub(super) fn change_hands(&mut self, queue: &QueueSpec) {
        let has_delivery = queue.has_delivery() || self.terms.verify.is_some();
        self.rules = has_delivery.then(|| Box::new(queue.clone()));
        self.token = self.token.saturating_add(1);
        self.find_site(queue);
    }

    /// Gives up the lease at no cost to the task. With `reserve`, work in progress waits for its worker.
    pub(crate) fn release(&mut self, why: &str, reserve: bool, log: &mut Log) {
        if self.can_leave_its_worker() {
            return self.hand_off(log);
        }
        let is_under_way = self.has_begun() || self.is_in_followed_conversation();
        self.set_reserved(reserve && is_under_way);
        if !is_under_way {
            self.conversation = None;
        }
        if let Stage::NeedsHuman { parked, .. } = &mut self.stage {
            *parked = true;
            self.record(Kind::TaskParked, format!("parked until a person answers: {why}"), log);
        } else {
            self.enter(
                Stage::Queued { not_before: None },
                Kind::TaskReleased,
                format!("back in the queue: {why}"),
                log,
            );
        }
    }

    /// Its worker's host has fallen silent.
    pub fn expire(&mut self, log: &mut Log) {
        if self.has_begun() && self.delivery.is_none() {
            self.notes.add(Note::Interrupted {
                by: "its machine fell silent, and work that was only there is missing".to_owned(),
            });
        }
        self.withdraw_request(log);
        self.release("its host has fallen silent", false, log);
    }

    pub(crate) fn withdraw(&mut self, why: &str, log: &mut Log) {
        self.enter(Stage::Withdrawn, Kind::TaskCancelled, quote(why), log);
    }

    pub(super) fn finish(&mut self, result: String, log: &mut Log) {
        (self.delivery, self.rules) = (None, None);
        self.log_unread_messages(log);
        let message = quote(&result);
        self.enter(Stage::Done { result }, Kind::TaskDone, message, log);
    }

    pub(crate) fn fail(&mut self, reason: String, log: &mut Log) {
        self.fail_for(Failure::Own, reason, log);
    }

    pub(super) fn fail_for(&mut self, cause: Failure, reason: String, log: &mut Log) {
        let message = quote(&reason);
        self.enter(Stage::Failed { reason, cause }, Kind::TaskFailed, message, log);
    }

    /// Charges the task an attempt, and queues the next if one is left. A failure for which its whole
    /// queue is held costs it nothing.
    pub(crate) fn fail_attempt(
        &mut self,
        reason: String,
        queue: &QueueSpec,
        breaker: &Breaker,
        noise: u8,
        log: &mut Log,
    ) {
        if breaker.excuses(self.id, &reason, queue) {
            return self.excuse(&reason, log);
        }
        self.used.failures = self.used.failures.saturating_add(1);
        if self.used.failures >= queue.max_attempts {
            return self.fail(reason, log);
        }
        let wait = backoff(queue.backoff, self.used.failures - 1, LONGEST_BACKOFF, noise);
        self.close_attempt(&reason);
        let message = format!("attempt {} failed: {}", self.attempts, quote(&reason));
        self.enter(
            Stage::Queued { not_before: Some(log.now() + wait) },
            Kind::TaskAttemptFailed,
            message,
            log,
        );
    }

    fn excuse(&mut self, reason: &str, log: &mut Log) {
        self.close_attempt(reason);
        (self.attempts, self.used.rut) = (self.attempts.saturating_sub(1), None);
        let message =
            format!("back in the queue at no cost, as others fail alike: {}", quote(reason));
        self.enter(Stage::Queued { not_before: None }, Kind::TaskReleased, message, log);
    }

    /// Why its last attempt failed or was stopped, if that is what put it in its present state.
    pub(crate) fn failure(&self) -> Option<&str> {
        if let Stage::Failed { reason, cause: Failure::Own }
        | Stage::NeedsHuman { question: Question::Looping(reason), .. } = &self.stage
        {
            return Some(reason);
        }
        self.not_before().and_then(|_| self.notes.reason_for_retry())
    }

    /// Counts an agent that went down with this task, and sets the task aside after too many. That
    /// costs it nothing if its whole queue is held for the same cause.
    pub(crate) fn count_death(
        &mut self,
        how: &str,
        queue: &QueueSpec,
        breaker: &Breaker,
        log: &mut Log,
    ) {
        self.used.deaths = self.used.deaths.saturating_add(1);
        if self.used.deaths < queue.max_attempts {
            return;
        }
        let agents = counted(self.used.deaths, "agent");
        let reason =
            format!("set aside: {agents} went down while working on it; the last time, {how}");
        if breaker.excuses(self.id, &reason, queue) {
            self.used.deaths = 0;
            return self.excuse(&reason, log);
        }
        self.fail(reason, log);
    }

    pub(crate) fn ask(&mut self, question: Question, log: &mut Log) {
        let message = quote(&question.to_string());
        self.enter(
            Stage::NeedsHuman { question, parked: self.lease().is_none() },
            Kind::TaskNeedsHuman,
            message,
            log,
        );
    }

    /// The agent that wanted a permission no longer does.
    pub(crate) fn withdraw_request(&mut self, log: &mut Log) {
        if let Stage::NeedsHuman { question: Question::Permission(_), parked: false } = self.stage {
            self.enter(Stage::Running, Kind::TaskSettled, "the permission request has lapsed", log);
        }
    }

    /// Leaves the conversation behind. The next one is told what this one had reached.
    pub(crate) fn restart_conversation(&mut self) {
        self.conversation = None;
        if self.has_begun() {
            self.hand_over();
        }
    }

    fn hand_over(&mut self) {
        if !self.notes.has_unanswered_hand_over() {
            self.notes.add(Note::HandOver {
                from: self.worker.clone(),
                last_words: self.last_words.clone(),
                workdir: self.workdir.clone(),
            });
        }
    }
}
