//! What the caller gives a worker for one step, and what it gets back.

use crate::account::Barrier;
use crate::breaker::Breaker;
use crate::delivery::CheckHistory;
use crate::night::Night;
use crate::remedy::Hold;
use crate::rest::Allowance;
use crate::settings::{AccountSpec, QueueSpec, WorkerSpec};
use crate::{Account, Action, Alarm, Event, Kind, Log, Task, TaskId, Timestamp, WorkerName};

/// All that one step of one worker may read and change, besides the worker itself.
pub struct Step<'a> {
    pub spec: &'a WorkerSpec,
    pub account: &'a mut Account,
    pub account_spec: &'a AccountSpec,
    pub night: Option<&'a Night>,
    /// The task of [`Worker::lease`](super::Worker::lease), or for
    /// [`Worker::offer`](super::Worker::offer) the one to claim.
    pub task: Option<&'a mut Task>,
    /// The rules of that task's queue.
    pub queue: &'a QueueSpec,
    /// That queue's breaker.
    pub breaker: &'a Breaker,
    /// Whether that task must wait, because of its project.
    pub is_project_held: bool,
    /// Whether an idle worker on another account could take that task over.
    pub relief: bool,
    /// Whether the queue's `checks` lets another run of `verify` start.
    pub may_check: bool,
    pub history: &'a dyn CheckHistory,
    /// Whether a worker on another host has yet to push its work on that task.
    pub awaits_push: bool,
    pub log: &'a mut Log,
    pub alarm: Alarm,
    /// Jitter for backoffs.
    pub noise: u8,
    /// What the caller must carry out, once it has stored the step.
    pub actions: Vec<Action>,
}

impl Step<'_> {
    pub(super) fn now(&self) -> Timestamp {
        self.alarm.now()
    }

    /// Why no task may start on the account, though nothing is wrong with it.
    pub(super) fn rest(&mut self) -> Option<Hold> {
        self.wake_when_hours_end();
        let (account, spec, night) = (&*self.account, self.account_spec, self.night);
        Allowance { account, spec, night }.rest(self.now())
    }

    /// A worker that is idle when the account's hours end must show that they have.
    pub(super) fn wake_when_hours_end(&mut self) {
        let hours = self.account_spec.hours.as_ref();
        let stretch = hours.and_then(|hours| hours.stretch_at(self.now()));
        stretch.into_iter().for_each(|stretch| self.alarm.set(stretch.end));
    }

    /// Whether a limit on cost applies, so that cost should be reported during a turn.
    pub(super) fn is_metered(&self) -> bool {
        let of_night = self.night.and_then(|night| night.terms.spend);
        self.queue.max_cost.or(self.account_spec.max_daily_cost).or(of_night).is_some()
    }

    /// Holds every worker of the account, because of what the worker `by` has met.
    pub(super) fn close_gate(&mut self, barrier: Barrier, detail: &str, by: &WorkerName) {
        self.account.close(barrier, detail, by, &self.spec.heal, self.noise, self.log);
    }
}

/// What the caller of [`Worker::advance`](super::Worker::advance) must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Next {
    /// Nothing, until an observation, an order, a change to the account, or the alarm.
    Rest,
    /// Call [`Worker::offer`](super::Worker::offer) with the best task that it may take, or with none.
    Offer,
}

/// The worker that a part acts for, and the task that it holds. A part's events name both.
pub(crate) struct Owner {
    pub(super) name: WorkerName,
    pub(super) task: Option<TaskId>,
}

impl Owner {
    pub(super) fn record<'l>(
        &self,
        kind: Kind,
        message: impl Into<String>,
        log: &'l mut Log,
    ) -> &'l mut Event {
        log.record(kind, message).worker(&self.name).task(self.task)
    }
}
