//! The worker's side of a lease: the agent's report on the task, and the task's limits.

use super::Step;
use super::step::Owner;
use crate::action::Grounds;
use crate::observation::Report;
use crate::record::{mirror, worker as stored};
use crate::settings::QueueSpec;
use crate::task::{Note, Question, summary};
use crate::text::quote;
use crate::time::span_in_words;
use crate::{Kind, Lease, Log, Task, Timestamp};

/// How often an agent is reminded to report before a person is asked.
const NUDGES: u8 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Job {
    lease: Lease,
    /// What the agent has reported. It takes effect when the turn ends.
    report: Option<Ending>,
    /// When a turn last ended well and without a report.
    unreported_since: Option<Timestamp>,
    nudges: u8,
    /// Since when the task's time has been running.
    clock: Option<Timestamp>,
    /// Whether messages were waiting for their model when it was claimed. They are not about this task.
    is_ahead_of_messages: bool,
}

/// What a turn says of its task.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Ending {
    Done(String),
    Fail(String),
    Ask(String),
    /// The agent reported nothing, and the turn itself failed. To a review, that is no objection.
    Broken(String),
}

/// Where the agent's report leaves the task.
pub(super) enum Conclusion {
    /// The agent has finished, and the worker keeps the lease to deliver the work.
    Delivering,
    /// The agent waits for a person's answer.
    Asking,
    LeaseEnded,
}

impl Job {
    pub(super) fn new(lease: Lease, is_ahead_of_messages: bool) -> Self {
        let (report, unreported_since, nudges, clock) = Default::default();
        Self { lease, report, unreported_since, nudges, clock, is_ahead_of_messages }
    }

    pub(super) fn is_ahead_of_messages(&self) -> bool {
        self.is_ahead_of_messages
    }

    pub(super) fn lease(&self) -> Lease {
        self.lease
    }

    /// The verb of the report that has yet to take effect.
    pub(super) fn pending_verb(&self) -> Option<&'static str> {
        Some(match self.report.as_ref()? {
            Ending::Done(_) => "done",
            Ending::Fail(_) | Ending::Broken(_) => "fail",
            Ending::Ask(_) => "ask",
        })
    }

    /// What the agent has reported as done, if that has yet to take effect.
    pub(super) fn pending_summary(&self) -> Option<String> {
        if let Ending::Done(summary) = self.report.as_ref()? { Some(summary.clone()) } else { None }
    }

    /// A later report takes the place of an earlier one, except that a second `done` adds to the first.
    pub(super) fn set_report(&mut self, report: Report) {
        self.report = Some(match (self.report.take(), report) {
            (Some(Ending::Done(earlier)), Report::Done(latest)) => {
                Ending::Done(summary::join(earlier, latest))
            }
            (_, Report::Done(result)) => Ending::Done(result),
            (_, Report::Fail(reason)) => Ending::Fail(reason),
            (_, Report::Ask(question)) => Ending::Ask(question),
            (earlier, Report::Assume(_)) => return self.report = earlier,
        });
    }

    /// With `is_report`, the end of the turn counts as `done` if the agent has said nothing else.
    pub(super) fn turn_completed(&mut self, last_words: String, is_report: bool, now: Timestamp) {
        match &mut self.report {
            Some(Ending::Done(result)) if result.is_empty() => *result = last_words,
            Some(Ending::Done(_) | Ending::Fail(_) | Ending::Ask(_) | Ending::Broken(_)) => {}
            None if is_report => self.report = Some(Ending::Done(last_words)),
            None => self.unreported_since = Some(now),
        }
    }

    /// As [`Self::turn_completed`], for a review. Only a report is a verdict, so a turn that ends
    /// without one is followed by a nudge, and if none is left, fails the attempt.
    pub(super) fn review_turn_completed(
        &mut self,
        last_words: String,
        one_shot: bool,
        now: Timestamp,
    ) {
        if one_shot || self.nudges >= NUDGES {
            let reason = format!("it ended with neither `done` nor `fail`. {}", quote(&last_words));
            self.turn_failed(reason.trim_end().to_owned());
        }
        self.turn_completed(last_words, false, now);
    }

    pub(super) fn turn_failed(&mut self, reason: String) {
        self.report.get_or_insert(Ending::Broken(reason));
    }

    /// Applies the agent's report to the task, now that the turn is over.
    pub(super) fn conclude(&mut self, step: &mut Step) -> Option<Conclusion> {
        let task = step.task.as_mut()?;
        let report = self.report.take()?;
        (self.unreported_since, self.nudges) = (None, 0);
        Some(match report {
            Ending::Done(result) => {
                let result = if result.is_empty() { task.last_words.clone() } else { result };
                if task.stays_open_for_correction(&result) {
                    return None;
                }
                task.submit(result, step.log);
                if task.lease().is_some() { Conclusion::Delivering } else { Conclusion::LeaseEnded }
            }
            Ending::Fail(objection) if task.is_review() => {
                task.object(objection, step.log);
                Conclusion::LeaseEnded
            }
            Ending::Fail(reason) | Ending::Broken(reason) => {
                task.fail_attempt(reason, step.queue, step.breaker, step.noise, step.log);
                Conclusion::LeaseEnded
            }
            Ending::Ask(question) => {
                task.ask(Question::Asked(question), step.log);
                Conclusion::Asking
            }
        })
    }

    pub(super) fn unreported_since(&self) -> Option<Timestamp> {
        self.unreported_since
    }

    /// The task is going on for another reason, so the last turn needs no nudge.
    pub(super) fn cancel_nudge(&mut self) {
        self.unreported_since = None;
    }

    /// Follows up a turn that ended without a report: twice with the agent, and then with a
    /// person. Returns whether a person was asked.
    pub(super) fn nudge(&mut self, owner: &Owner, step: &mut Step) -> bool {
        let Some(task) = &mut step.task else { return false };
        if self.unreported_since.take().is_none() {
            return false;
        }
        if self.nudges >= NUDGES {
            self.nudges = 0;
            task.ask(Question::Unreported(task.last_words.clone()), step.log);
            return true;
        }
        self.nudges += 1;
        task.notes.add(Note::Nudge);
        let message = format!("the turn ended without a report; nudge {} of {NUDGES}", self.nudges);
        owner.record(Kind::TaskNudged, message, step.log);
        false
    }

    /// Limits apply to a task until its agent reports it done.
    fn is_limited(&self, task: &Task) -> bool {
        task.lease() == Some(self.lease)
            && !matches!(self.report, Some(Ending::Done(_)))
            && task.delivery.is_none()
    }

    pub(super) fn time_limit(&self, task: &Task, queue: &QueueSpec) -> Option<Timestamp> {
        let limit = self.clock? + queue.max_time?.saturating_sub(task.time_used());
        self.is_limited(task).then_some(limit)
    }

    /// Fails the task if it has passed a limit, and returns the grounds for stopping its turn.
    pub(super) fn enforce_limits(&self, step: &mut Step) -> Option<Grounds> {
        let task = step.task.as_mut().filter(|task| self.is_limited(task))?;
        let cost = task.cost_used();
        if let Some(limit) = step.queue.max_cost.filter(|limit| cost > *limit) {
            task.fail(format!("it cost {cost}, over its queue's max_cost of {limit}"), step.log);
            return Some(Grounds::CostLimit);
        }
        let due = step.alarm.reached(self.time_limit(task, step.queue)?);
        (due && self.fail_if_out_of_time(task, step.queue, step.log)).then_some(Grounds::TimeLimit)
    }

    /// Returns whether the task failed.
    pub(super) fn fail_if_out_of_time(
        &self,
        task: &mut Task,
        queue: &QueueSpec,
        log: &mut Log,
    ) -> bool {
        let running = self.clock.map(|since| log.now().since(since)).unwrap_or_default();
        let used = task.time_used().saturating_add(running);
        let passed = queue.max_time.filter(|limit| used >= *limit && self.is_limited(task));
        let Some(limit) = passed else { return false };
        task.fail(format!("it ran past its queue's max_time of {}", span_in_words(limit)), log);
        true
    }

    /// Counts time against the task only while it is worked on, so that a hold costs it nothing.
    pub(super) fn run_clock(&mut self, running: bool, step: &mut Step) {
        let now = step.now();
        let Some(task) = &mut step.task else { return };
        if running && task.delivery.is_none() {
            let since = *self.clock.get_or_insert(now);
            if let Some(limit) = step.queue.max_time {
                step.alarm.set(since + limit.saturating_sub(task.time_used()));
            }
        } else if let Some(since) = self.clock.take() {
            task.spend_time(now.since(since));
        }
    }

    /// Stops the clock without charging the task, because nobody knows when its agent stopped.
    pub(super) fn discard_clock(&mut self) {
        self.clock = None;
    }

    /// Keeps the time that the clock had counted at `then`.
    pub(super) fn skip_time(&mut self, then: Timestamp, now: Timestamp) {
        self.clock = self.clock.map(|since| now - then.since(since));
    }
}

mirror!(struct Job = stored::Job {
    lease, report?, unreported_since, nudges, clock, is_ahead_of_messages
});
mirror!(enum Ending = stored::Ending { Done(result), Fail(reason), Ask(question), Broken(reason) });
