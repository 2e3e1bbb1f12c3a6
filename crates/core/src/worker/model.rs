//! Keeping to the limits that an account has on single models.

use std::ops::ControlFlow::{Break, Continue};

use super::status::{Check, Status};
use super::{Next, Step, Worker};
use crate::account::{Model, ModelLimit};

impl Worker {
    /// Answers [`Next::Offer`] if the only tasks that it could have are for limited models, of
    /// which `model` is the first to be tried again. It is not shown as idle while that is limited.
    pub fn wait_for_model(&mut self, model: &Model, step: &mut Step) -> Next {
        step.wake_when_hours_end();
        let limit = step.account.model_limits.against(model, &self.name, step.now());
        let hold = limit.map(|limit| limit.hold(&step.account.name));
        limit.into_iter().for_each(|limit| step.alarm.set(limit.try_at()));
        let status = match (self.speak_without_task(step), hold) {
            (Status::Idle, Some(hold)) => Status::Held(hold),
            (status, _) => status,
        };
        self.show(status, step);
        Next::Rest
    }

    /// The model of its next turn, or of the one under way.
    pub(super) fn model(&self, step: &mut Step) -> Model {
        Model::of(self.wanted_model(step), &self.name, step.spec)
    }

    /// The limit that its next turn must wait for. If a try of its model is due, this is that try.
    pub(super) fn ask_for_model(&self, step: &mut Step) -> Option<ModelLimit> {
        // Every other worker may be waiting for the account's canary, so that tries in any case.
        if step.account.model_limits.is_empty() || step.account.is_canary(&self.name) {
            return None;
        }
        let (model, now) = (self.model(step), step.now());
        step.account.model_limits.begin_try(&model, &self.name, &step.spec.heal, now);
        step.account.model_limits.against(&model, &self.name, now).cloned()
    }

    /// Passes once the worker has no task, or one whose model it may use.
    pub(super) fn pass_model_limit(&mut self, step: &mut Step) -> Check {
        const WHY: &str = "its model is at a limit";
        let Some(limit) = self.job.as_ref().and_then(|_| self.ask_for_model(step)) else {
            return Continue(());
        };
        let (hold, patience) = (limit.hold(&step.account.name), step.spec.heal.park_after);
        self.offer_to_others(WHY, hold.since, step);
        // Coming back to a parked task takes a relaunch, so a short limit is waited out. A kept
        // conversation is the only one that its agent has, so that cannot move on at all.
        if self.job.is_some()
            && !step.spec.keeps_context()
            && (limit.is_longer_than(patience, step.now())
                || step.alarm.reached(hold.since + patience))
        {
            self.park(WHY, step);
        }
        if self.job.is_some() { Break(Status::Held(hold)) } else { self.clear_up(step) }
    }

    /// A model has answered, which may be what the account or a limit was waiting to hear.
    pub(super) fn tell_account_of_reply(&self, step: &mut Step) {
        step.account.replied(&self.name, step.log);
        if !step.account.model_limits.is_empty() {
            let (model, account) = (self.model(step), &mut *step.account);
            account.model_limits.replied(&model, &self.name, &account.name, step.log);
        }
    }
}
