//! Charging each fault to its cause, and carrying out the remedy that `healing` chooses.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::agent::Purpose;
use super::healing::{Due, OverflowRemedy, StallRemedy};
use super::status::{Check, Status};
use super::{Cause, Step, Worker};
use crate::account::Barrier;
use crate::action::Grounds;
use crate::observation::{Fault, Remains};
use crate::remedy::Wake;
use crate::task::Question;
use crate::text::quote;
use crate::time::span_in_words;
use crate::{Action, Kind};

/// A task is not offered to other workers to save a wait of this long or less.
const SHORT_WAIT: Duration = Duration::from_secs(5);

impl Worker {
    /// Applies the remedy that is due. Passes once a turn may be tried.
    pub(super) fn heal(&mut self, step: &mut Step) -> Check {
        match self.healing.next_remedy(&self.owner(), step) {
            Due::Wait(wake) => self.await_remedy(wake, step),
            Due::Compact => self.compact(step),
            Due::NewLogin if self.slot.agent().is_some() => {
                self.kill(Grounds::StaleLogin, step);
                Break(self.slot.await_exit(step.now()))
            }
            Due::NewLogin | Due::Nothing => Continue(()),
        }
    }

    fn await_remedy(&mut self, wake: Wake, step: &mut Step) -> Check {
        let is_long = match wake {
            Wake::At(time) => time.since(step.now()) > SHORT_WAIT,
            Wake::OnEvent => step.account.is_closed(),
        };
        if self.gave_up_on().is_some() {
            self.release("its worker has given up", step);
        } else if let Some(since) = self.healing.since().filter(|_| is_long) {
            self.offer_to_others("its worker is waiting out a fault", since, step);
        }
        self.clear_up(step)?;
        let hold = self.healing.hold(wake, &self.owner(), step);
        hold.map_or(Continue(()), |hold| Break(Status::Held(hold)))
    }

    fn compact(&mut self, step: &mut Step) -> Check {
        // A conversation that the agent never named cannot be loaded to be compacted.
        if self.wanted_conversation(step).is_none() {
            self.compaction_ended(false, step);
            return Continue(());
        }
        self.load_conversation(step)?;
        self.healing.mark_applied();
        self.record(Kind::WorkerRemedy, "compacting the conversation", step.log);
        Break(self.begin_turn(Purpose::Compact, [Action::Compact], step))
    }

    pub(super) fn compaction_ended(&mut self, worked: bool, step: &mut Step) {
        if worked {
            self.healing.mark_applied();
        } else {
            self.healing.compaction_failed();
            self.start_afresh(step);
        }
    }

    /// A turn could not run.
    pub(super) fn fault(&mut self, fault: Fault, detail: &str, step: &mut Step) {
        match fault {
            Fault::UsageLimit { resets_at } => {
                self.account_fault(Barrier::UsageLimit { resets_at }, detail, step)
            }
            Fault::ModelLimit { resets_at } => {
                self.record_fault("account", detail, step);
                let (limit, heal) = ((self.model(step), resets_at), &step.spec.heal);
                step.account.limit_model(limit, detail, &self.name, heal, step.noise, step.log);
            }
            Fault::NoCredential => self.account_fault(Barrier::NoCredential, detail, step),
            Fault::NoCredit => self.account_fault(Barrier::NoCredit, detail, step),
            Fault::ContextFull => self.overflowed(detail, step),
            Fault::Overloaded => self.worker_fault(Cause::Overload, detail, step),
            Fault::StaleLogin => {
                self.worker_fault(Cause::Login, detail, step);
                // This agent was started to read the credentials again, so they are what is wrong.
                let is_fresh = self.slot.agent().is_some_and(|agent| !agent.is_proven());
                if is_fresh && step.account.is_canary(&self.name) {
                    step.close_gate(Barrier::LoginLost, detail, &self.name);
                }
            }
            Fault::UnknownModel => self.unknown_model(detail, step),
            // A refusal comes here only from a turn that asked nothing of the model.
            Fault::Other | Fault::Refused => self.unknown_error(detail, step),
        }
    }

    /// Retries in place, and then has the account probed to learn whose fault the error is.
    fn unknown_error(&mut self, detail: &str, step: &mut Step) {
        let was_probe = step.account.has_unknown_error() && step.account.is_canary(&self.name);
        if was_probe {
            step.close_gate(Barrier::UnknownError, detail, &self.name);
        }
        self.worker_fault(Cause::Error, detail, step);
        if !was_probe && !self.healing.use_up_retries() {
            return;
        }
        self.kill(Grounds::RepeatedError, step);
        // The next probe must not be in a conversation that could be the cause.
        if self.job.is_none() || step.spec.keeps_context() {
            self.restart_conversation(step);
        }
        if was_probe {
            // The error may be this worker's alone, so any other is to make the next try.
            let next_try = step.account.next_try().unwrap_or(step.now());
            return self.healing.retry_no_sooner(next_try + step.spec.heal.backoff);
        }
        let task = self.owner().task;
        let cannot_probe = self.slot.is_one_shot(step.spec) || self.gave_up_on().is_some();
        if step.account.take_suspect(task) || cannot_probe {
            // The account works, so the conversation, the agent or the task is what is broken. The first
            // two are replaced, and the task is charged a death, so that it is set aside if this goes on.
            self.restart_conversation(step);
            self.crashed(&format!("its turns kept failing: {}", quote(detail)), true, None, step);
        } else {
            step.close_gate(Barrier::UnknownError, detail, &self.name);
            step.account.suspect(task);
        }
    }

    /// The same conversation would be refused again, so it is left, and a person is asked at once.
    pub(super) fn refused(&mut self, detail: String, step: &mut Step) {
        self.record_fault("refusal", &detail, step);
        self.restart_conversation(step);
        // Work that has been reported on goes its way, whatever became of the agent's last words.
        if self.job.as_ref().is_some_and(|job| job.pending_verb().is_some()) {
            return;
        }
        match self.leased(&mut step.task) {
            Some(task) => task.ask(Question::Refused(detail), step.log),
            None => self.chat.ask(Question::Refused(detail), &self.owner(), step.log),
        }
    }

    /// A model that a task or its queue chose fails that task. Any other would fail every task.
    fn unknown_model(&mut self, detail: &str, step: &mut Step) {
        if let Some(task) = self.leased(&mut step.task)
            && let Some(model) = task.model.clone().filter(|_| task.model != step.spec.model)
        {
            let problem = format!("{} cannot use the model {model}", step.spec.agent);
            let fix = format!("`reveille retry {} --model NAME` runs it with another", task.id);
            task.fail(format!("{problem} ({}); {fix}", quote(detail)), step.log);
            return self.drop_job(step);
        }
        self.worker_fault(Cause::Model, detail, step);
        self.healing.give_up(&self.owner(), step);
    }

    fn account_fault(&mut self, barrier: Barrier, detail: &str, step: &mut Step) {
        self.record_fault("account", detail, step);
        step.close_gate(barrier, detail, &self.name);
    }

    fn worker_fault(&mut self, cause: Cause, detail: &str, step: &mut Step) {
        self.record_fault(cause.as_str(), detail, step);
        self.healing.turn_failed(cause, detail, &self.owner(), step);
    }

    /// The agent went down unasked. With `on_task`, its task may be why.
    pub(super) fn crashed(
        &mut self,
        how: &str,
        on_task: bool,
        remains: Option<Remains>,
        step: &mut Step,
    ) {
        self.healing.crashed(how, remains, &self.owner(), step);
        if on_task {
            // A command is started for each task anyway, so only one that cannot start cools down.
            if self.slot.is_one_shot(step.spec) {
                self.healing.skip_cooldown();
            }
            self.charge_death(how, step);
        }
    }

    pub(super) fn stalled(&mut self, silence: Duration, step: &mut Step) {
        let detail =
            format!("no output, no running tool and no progress for {}", span_in_words(silence));
        self.record_fault(Cause::Stall.as_str(), &detail, step);
        let one_shot = self.slot.is_one_shot(step.spec);
        let remedy = match self.healing.stalled(&detail, one_shot, &self.owner(), step) {
            StallRemedy::Interrupt => {
                self.interrupt(Grounds::Stall, step);
                "interrupting the turn, to retry in place"
            }
            StallRemedy::Relaunch => {
                self.kill(Grounds::Stall, step);
                "relaunching, to resume the conversation"
            }
            StallRemedy::FreshConversation => {
                self.kill(Grounds::Stall, step);
                self.restart_conversation(step);
                "relaunching, with a fresh conversation"
            }
            StallRemedy::GiveUp => {
                self.kill(Grounds::Stall, step);
                self.charge_death("it stalled", step);
                return self.healing.give_up(&self.owner(), step);
            }
        };
        self.record(Kind::WorkerRemedy, remedy, step.log);
    }

    fn overflowed(&mut self, detail: &str, step: &mut Step) {
        self.record_fault(Cause::Context.as_str(), detail, step);
        let remedy = self.healing.overflowed(detail, &self.owner(), step);
        match (remedy, self.leased(&mut step.task)) {
            (OverflowRemedy::Compact, _) => {}
            (OverflowRemedy::FreshConversation, _) => self.start_afresh(step),
            (OverflowRemedy::NoneLeft, Some(task)) => {
                let why = "it does not fit in the model's context, even in a fresh conversation";
                task.fail(format!("{why}: {detail}"), step.log);
                self.drop_job(step);
                self.chat.forget_conversation();
                self.healing.excuse_overflow();
            }
            (OverflowRemedy::NoneLeft, None) => {
                self.restart_conversation(step);
                self.healing.give_up(&self.owner(), step);
            }
        }
    }

    /// Counts the agent's death against its task, unless it had already reported on that.
    fn charge_death(&mut self, how: &str, step: &mut Step) {
        let (Some(job), Some(task)) = (&self.job, &mut step.task) else { return };
        if job.pending_verb().is_some() {
            return;
        }
        task.count_death(how, step.queue, step.breaker, step.log);
        if task.lease().is_none() {
            self.drop_job(step);
            self.healing.excuse_deaths(&step.spec.heal);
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
        self.chat.forget_conversation();
        if let Some(task) = self.leased(&mut step.task) {
            task.restart_conversation();
        }
    }

    pub(super) fn record_fault(&self, cause: &str, detail: &str, step: &mut Step) {
        let age = self.slot.agent().map(|agent| step.now().since(agent.launched_at()).as_secs());
        self.record(Kind::WorkerFault, quote(detail), step.log)
            .account(&step.account.name)
            .with("cause", cause)
            .with("agent_age_secs", age);
    }
}
