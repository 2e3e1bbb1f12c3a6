//! From a fault to its remedy: whose fault it is, and what is to be tried.

use std::time::Duration;

use super::heal::{Cause, Stage};
use super::{Step, Worker};
use crate::Kind;
use crate::account::Barrier;
use crate::action::Grounds;
use crate::observation::Fault;
use crate::text::quote;
use crate::time::{MINUTE, backoff};

const LONGEST_RETRY: Duration = MINUTE.saturating_mul(2);
/// An error of no known kind is retried in place this often before the agent is replaced.
const ERROR_RETRIES: u32 = 3;

impl Worker {
    pub(super) fn fault(&mut self, fault: Fault, detail: &str, step: &mut Step) {
        let heal = &step.spec.heal;
        let retry = Stage::Retry {
            at: step.now() + backoff(heal.backoff, self.tries.retries, LONGEST_RETRY, step.noise),
        };
        let (cause, stage) = match fault {
            Fault::UsageLimit { resets_at } => {
                return self.close_gate(Barrier::UsageLimit { resets_at }, detail, step);
            }
            Fault::NoCredential => return self.close_gate(Barrier::NoCredential, detail, step),
            Fault::NoCredit => return self.close_gate(Barrier::NoCredit, detail, step),
            Fault::ContextFull => return self.overflowed(detail, step),
            Fault::StaleLogin => (Cause::Login, Stage::Relaunch),
            Fault::UnknownModel => (Cause::Model, Stage::Confirm),
            Fault::Overloaded => (Cause::Overload, retry),
            Fault::Other => (Cause::Error, retry),
        };
        self.record_fault(cause.as_str(), detail, step);
        let repeated = self.trouble.as_ref().is_some_and(|trouble| trouble.cause == cause);
        self.tries.retries = if repeated { self.tries.retries + 1 } else { 1 };
        self.enter_trouble(cause, detail, stage, step);
        let fresh = self.agent.as_ref().is_some_and(|agent| !agent.proven);
        match cause {
            Cause::Login if fresh && step.account.is_canary(&self.name) => {
                step.account.close(
                    Barrier::LoginLost,
                    detail,
                    &self.name,
                    &step.spec.heal,
                    step.noise,
                    step.log,
                );
            }
            Cause::Model => self.give_up(step),
            // Either the conversation or the agent is broken, and a death is how those are told apart.
            Cause::Error if self.tries.retries > ERROR_RETRIES => {
                self.tries.retries = 0;
                self.kill(Grounds::RepeatedError, step);
                self.restart_conversation(step);
                self.crashed(&format!("its turns kept failing: {}", quote(detail)), true, step);
            }
            Cause::Login
            | Cause::Error
            | Cause::Overload
            | Cause::Crash
            | Cause::Stall
            | Cause::Context => {}
        }
    }

    fn close_gate(&mut self, barrier: Barrier, detail: &str, step: &mut Step) {
        self.record_fault("account", detail, step);
        step.account.close(barrier, detail, &self.name, &step.spec.heal, step.noise, step.log);
    }

    /// The agent went down unasked. With `on_task`, its task may be why.
    pub(super) fn crashed(&mut self, how: &str, on_task: bool, step: &mut Step) {
        self.enter_trouble(Cause::Crash, how, Stage::Relaunch, step);
        self.tries.deaths.add(&step.spec.heal, step.now());
        if on_task {
            // A command is started for each task anyway, so only one that cannot start cools down.
            if self.is_one_shot(step) {
                self.tries.last_relaunch = None;
            }
            self.blame_task(how, step);
        }
    }

    pub(super) fn blame_task(&mut self, how: &str, step: &mut Step) {
        let Some(task) = step
            .task
            .as_mut()
            .filter(|_| self.job.as_ref().is_some_and(|job| job.report.is_none()))
        else {
            return;
        };
        task.count_death(how, step.queue, step.log);
        if task.lease().is_none() {
            self.drop_job(step);
            // The task explains the deaths, once. A broken agent must not set a whole queue aside.
            if !std::mem::replace(&mut self.tries.excused, true) {
                self.tries.relaunches =
                    self.tries.relaunches.min(step.spec.heal.max_relaunches.saturating_sub(1));
                self.tries.last_relaunch = None;
            }
        }
    }

    fn overflowed(&mut self, detail: &str, step: &mut Step) {
        self.record_fault(Cause::Context.as_str(), detail, step);
        self.tries.overflows += 1;
        self.tries.replies_since_overflow = 0;
        self.enter_trouble(Cause::Context, detail, Stage::Confirm, step);
        match (self.tries.overflows, step.task.as_mut().filter(|_| self.job.is_some())) {
            (1, _) => self.set_stage(Stage::Compact),
            (2, _) => self.start_afresh(step),
            (_, Some(task)) => {
                task.fail(format!("it does not fit in the model's context, even in a fresh conversation: {detail}"), step.log);
                self.drop_job(step);
                self.chat.conversation = None;
                self.trouble.take_if(|trouble| !trouble.gave_up);
            }
            (_, None) => {
                self.restart_conversation(step);
                self.give_up(step);
            }
        }
    }

    pub(super) fn compacted(&mut self, worked: bool, step: &mut Step) {
        self.set_stage(Stage::Confirm);
        if !worked {
            self.tries.overflows = 2;
            self.start_afresh(step);
        }
    }

    fn start_afresh(&mut self, step: &mut Step) {
        self.record(
            Kind::WorkerRemedy,
            "starting a fresh conversation, with a hand-over",
            step.log,
        );
        self.restart_conversation(step);
    }

    pub(super) fn restart_conversation(&mut self, step: &mut Step) {
        self.chat.conversation = None;
        if let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) {
            task.restart_conversation();
        }
    }

    pub(super) fn record_fault(&self, cause: &str, detail: &str, step: &mut Step) {
        let age = self.agent.as_ref().map(|agent| step.now().since(agent.launched_at).as_secs());
        self.record(Kind::WorkerFault, quote(detail), step.log)
            .account(&step.account.name)
            .with("cause", cause)
            .with("agent_age_secs", age);
    }
}
