//! The worker's side of a lease: claiming a task, and every way of letting it go.

use std::ops::ControlFlow::{Break, Continue};

use serde::{Deserialize, Serialize};

use super::decide::Check;
use super::tidy::Leftovers;
use super::turn::Purpose;
use super::{Standing, Step, Worker};
use crate::action::Grounds;
use crate::observation::Report;
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::QueueSpec;
use crate::task::{Note, Question};
use crate::text::quote;
use crate::time::span_in_words;
use crate::{Action, Kind, Lease, Task, Timestamp};

const NUDGES: u8 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) lease: Lease,
    /// What the agent has reported. It takes effect when the turn ends.
    pub(super) report: Option<Report>,
    /// When a turn last ended well and without a report.
    pub(super) unreported_since: Option<Timestamp>,
    nudges: u8,
    /// Since when the task's time has been running.
    pub(super) clock: Option<Timestamp>,
}

impl Job {
    /// Limits apply to a task until its agent reports it done.
    fn is_limited(&self, task: &Task) -> bool {
        task.lease() == Some(self.lease)
            && !matches!(self.report, Some(Report::Done(_)))
            && task.delivery.is_none()
    }
}

impl Worker {
    pub(super) fn claim(&mut self, step: &mut Step) {
        assert!(self.job.is_none(), "a worker holds one task at a time");
        let Some(task) = &mut step.task else { return };
        let lease = task.claim(&self.name, &self.host, &step.spec.workdir, step.queue, step.log);
        self.job =
            Some(Job { lease, report: None, unreported_since: None, nudges: 0, clock: None });
        self.tries.overflows = 0;
        if !step.spec.keeps_context() {
            self.chat.conversation = None;
        }
        // Only its own account can see a conversation, and a worker that keeps one has no other.
        let usable = task.conversation.as_ref().is_none_or(|conversation| {
            conversation.account == step.spec.account
                && (!step.spec.keeps_context()
                    || self.chat.conversation.as_ref() == Some(&conversation.id))
        });
        if !usable {
            task.restart_conversation();
        }
    }

    /// Notices that a person has taken the task away.
    pub(super) fn follow_task(&mut self, step: &mut Step) {
        if self.job.is_some() && self.lease() != step.task.as_ref().and_then(|task| task.lease()) {
            self.abandon(Grounds::Cancelled, step);
        }
    }

    /// When the task in hand passes its queue's `max_time`, if its clock is running.
    pub fn time_limit(&self, task: &Task, queue: &QueueSpec) -> Option<Timestamp> {
        let job = self.job.as_ref().filter(|job| job.is_limited(task))?;
        Some(job.clock? + queue.max_time?.saturating_sub(task.used.time))
    }

    pub(super) fn enforce_limits(&mut self, step: &mut Step) {
        let (Some(job), Some(task)) = (&self.job, &mut step.task) else { return };
        if !job.is_limited(task) {
            return;
        }
        if let Some(limit) = step.queue.max_cost.filter(|limit| task.used.cost > *limit) {
            let reason =
                format!("it cost {}, over its queue's max_cost of {limit}", task.used.cost);
            task.fail(reason, step.log);
            self.abandon(Grounds::CostLimit, step);
        } else if self.time_limit(task, step.queue).is_some_and(|time| step.alarm.reached(time))
            && self.fail_if_out_of_time(step)
        {
            self.abandon(Grounds::TimeLimit, step);
        }
    }

    pub(super) fn fail_if_out_of_time(&mut self, step: &mut Step) -> bool {
        let now = step.now();
        let (Some(job), Some(task), Some(limit)) = (&self.job, &mut step.task, step.queue.max_time)
        else {
            return false;
        };
        let used = task.used.time + now.since(job.clock.unwrap_or(now));
        let out_of_time = job.is_limited(task) && used >= limit;
        if out_of_time {
            task.fail(
                format!("it ran past its queue's max_time of {}", span_in_words(limit)),
                step.log,
            );
        }
        out_of_time
    }

    /// Counts time against the task only while it is worked on, so that a hold costs it nothing.
    pub(super) fn run_clock(&mut self, running: bool, step: &mut Step) {
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else { return };
        let now = step.alarm.now();
        if running && task.delivery.is_none() {
            let since = *job.clock.get_or_insert(now);
            if let Some(limit) = step.queue.max_time {
                step.alarm.reached(since + limit.saturating_sub(task.used.time));
            }
        } else if let Some(since) = job.clock.take() {
            task.used.time += now.since(since);
        }
    }

    /// Acts on the agent's report, now that its turn is over.
    pub(super) fn conclude(&mut self, step: &mut Step) {
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else { return };
        let Some(report) = job.report.take() else { return };
        (job.unreported_since, job.nudges) = (None, 0);
        match report {
            Report::Done(result) => {
                task.submit(
                    if result.is_empty() { task.last_words.clone() } else { result },
                    step.log,
                );
                if task.lease().is_some() {
                    return self.dismiss_agent(step);
                }
            }
            Report::Fail(reason) => task.fail_attempt(reason, step.queue, step.noise, step.log),
            Report::Ask(question) => return task.ask(Question::Asked(question), step.log),
        }
        self.drop_job(step);
    }

    /// Waits a little for an answer, and then parks the task so that the worker can move on.
    pub(super) fn await_person(&mut self, step: &mut Step) -> Check {
        let Some((question, since)) = self.open_question(step) else { return Continue(()) };
        match self.patience(since, step) {
            Some(wake) => Break(self.needs_input(&question, since, wake)),
            None => {
                self.release("its worker has moved on", true, step);
                Continue(())
            }
        }
    }

    pub(super) fn open_question(&self, step: &Step) -> Option<(Question, Timestamp)> {
        match (&self.job, &step.task) {
            (Some(_), Some(task)) => Some((task.question()?.clone(), task.since)),
            (None, _) | (_, None) => self.chat.question.clone(),
        }
    }

    /// What ends the wait for an answer, or `None` if it is over.
    pub(super) fn patience(&self, asked_at: Timestamp, step: &mut Step) -> Option<Wake> {
        let deadline = asked_at + step.spec.heal.park_after;
        if self.duty != super::Duty::Serve {
            None
        } else if step.spec.keeps_context() && !self.is_one_shot(step) {
            Some(Wake::OnEvent)
        } else {
            (!step.alarm.reached(deadline)).then_some(Wake::At(deadline))
        }
    }

    pub(super) fn needs_input(
        &self,
        question: &Question,
        since: Timestamp,
        wake: Wake,
    ) -> Standing {
        let subject =
            self.lease().map_or(self.name.to_string(), |lease| format!("task {}", lease.task));
        let detail = quote(&format!("{subject} {question}"));
        Standing::Held(Hold { kind: Reason::Question, detail, since, wake, escalates_at: since })
    }

    /// A turn that ends while its work runs on in the background has not stopped short.
    pub(super) fn await_background(&mut self, step: &mut Step) -> Check {
        let Some(agent) = &self.agent else { return Continue(()) };
        let unreported_since = self.job.as_ref().and_then(|job| job.unreported_since);
        let patient = unreported_since.is_some_and(|since| {
            agent.background > 0 && !step.alarm.reached(since + step.spec.heal.background_for)
        });
        if patient && !self.inbox.has_unsent() {
            return Break(Standing::Working);
        }
        if patient { Continue(()) } else { self.nudge(step) }
    }

    /// Follows up a turn that ended without a report: twice with the agent, then with a person.
    fn nudge(&mut self, step: &mut Step) -> Check {
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else { return Continue(()) };
        if job.unreported_since.take().is_none() {
            return Continue(());
        }
        if job.nudges == NUDGES {
            job.nudges = 0;
            task.ask(Question::Unreported(task.last_words.clone()), step.log);
            self.await_person(step)?;
            return self.clear_up(step);
        }
        job.nudges += 1;
        task.notes.add(Note::Nudge);
        let message = format!("the turn ended without a report; nudge {} of {NUDGES}", job.nudges);
        self.record(Kind::TaskNudged, message, step.log);
        Continue(())
    }

    /// Offers the task to other workers. Work in progress moves only to one that can go on with it
    /// now, and only once the hold, which began at `since`, has shown that it is no passing one.
    pub(super) fn shed(&mut self, why: &str, since: Timestamp, step: &mut Step) {
        let Some(task) = &step.task else { return };
        if !task.begun || step.relief && step.alarm.reached(since + step.queue.spill_after) {
            self.release(why, false, step);
        }
    }

    pub(super) fn release(&mut self, why: &str, reserve: bool, step: &mut Step) {
        if self.job.is_none() {
            self.chat.question = None;
        } else if let Some(task) = &mut step.task {
            task.release(why, reserve, step.log);
            self.drop_job(step);
        }
    }

    /// Lets go of a task that is no longer this worker's, and stops the turn that is working on it.
    pub(super) fn abandon(&mut self, grounds: Grounds, step: &mut Step) {
        if let Some(report) = self.job.as_ref().and_then(|job| job.report.as_ref()) {
            let message =
                format!("`{}` was refused: the lease ended before the turn did", report.verb());
            self.record(Kind::ReportRefused, message, step.log);
        }
        self.drop_job(step);
        if let Some(agent) = &mut self.agent {
            agent.leftovers = Leftovers::Lingering { until: step.now() };
        }
        if self.turn().is_some_and(|turn| matches!(turn.purpose, Purpose::Task | Purpose::Compact))
        {
            self.interrupt(grounds, step);
        }
    }

    pub(super) fn drop_job(&mut self, step: &mut Step) {
        self.run_clock(false, step);
        self.job = None;
        self.errands.lease_ended();
        if let (Some((_, _, landed)), Some(task)) = (&mut self.errands.unshelved, &step.task) {
            *landed = task.work.as_ref().is_some_and(|work| work.landed) && task.delivery.is_none();
        }
        self.dismiss_agent(step);
    }

    /// The agent's part is over: its reports are refused, and what it left running is ended.
    fn dismiss_agent(&mut self, step: &mut Step) {
        if let Some(agent) = &mut self.agent {
            agent.leftovers =
                Leftovers::Lingering { until: step.now() + step.spec.heal.tidy_after };
            step.actions.push(Action::Lease(None));
        }
    }
}
