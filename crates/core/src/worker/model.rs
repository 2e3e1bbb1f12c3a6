//! Keeping to the limits that an account has on single models.

use std::ops::ControlFlow::{Break, Continue};

use super::status::{Check, Status};
use super::{Next, Step, Worker};
use crate::account::Model;
use crate::remedy::Hold;

impl Worker {
    /// Answers [`Next::Offer`] if the only tasks that it could have are for limited models, of
    /// which `model` is the first to be tried again.
    pub fn wait_for_model(&mut self, model: &Model, step: &mut Step) -> Next {
        let limit = step.account.model_limits.against(model, &self.name, step.now());
        let hold = limit.map(|limit| limit.hold(&step.account.name));
        self.rest_without_task(hold, step)
    }

    /// The model of its next turn, or of the one under way.
    pub(super) fn model(&self, step: &mut Step) -> Model {
        Model::of(self.wanted_model(step), &self.name, step.spec)
    }

    /// Why its next turn must wait for its model. If it need not, and a try is due, this is that try.
    pub(super) fn ask_for_model(&self, step: &mut Step) -> Option<Hold> {
        // Every other worker may be waiting for the account's canary, so that tries in any case.
        if step.account.model_limits.is_empty() || step.account.is_canary(&self.name) {
            return None;
        }
        let (model, now) = (self.model(step), step.now());
        step.account.model_limits.begin_try(&model, &self.name, &step.spec.heal, now);
        let limit = step.account.model_limits.against(&model, &self.name, now)?;
        Some(limit.hold(&step.account.name))
    }

    /// Passes once the worker has no task, or one whose model it may use.
    pub(super) fn pass_model_limit(&mut self, step: &mut Step) -> Check {
        const WHY: &str = "its model is at a limit";
        let Some(hold) = self.job.as_ref().and_then(|_| self.ask_for_model(step)) else {
            return Continue(());
        };
        // A kept conversation is the only one that its agent has, so it cannot move on.
        if step.spec.keeps_context() {
            self.offer_to_others(WHY, hold.since, step);
        } else {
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
