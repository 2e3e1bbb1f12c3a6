//! Starting a turn: getting the right conversation and model loaded, and choosing what to say.

use std::ops::ControlFlow::{Break, Continue};

use super::agent::{Agent, Load, Purpose, starting_hold};
use super::status::{Check, Status};
use super::{Step, Worker};
use crate::action::Prompt;
use crate::task::Note;
use crate::{Action, ConversationId, ModelName};

impl Worker {
    pub(super) fn speak_for_task(&mut self, step: &mut Step) -> Status {
        if let Break(status) = self.load_conversation(step) {
            return status;
        }
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else {
            return Status::Unchanged;
        };
        job.cancel_nudge();
        let brief = !task.is_briefed();
        let prompt = Prompt {
            brief,
            reminder: !brief
                && !self.slot.agent().is_some_and(|agent| agent.memory().knows(task.id)),
            recap: if brief { task.recap(step.log) } else { None },
            notes: task.send_notes(false, step.log),
            metered: step.is_metered(),
            ..Prompt::default()
        };
        self.say(Purpose::Task, prompt, step)
    }

    /// With no task, a turn is run only to finish one that was cut short, for a message, for a
    /// resident's own work, or to see whether a fault has passed.
    pub(super) fn speak_without_task(&mut self, step: &mut Step) -> Status {
        let one_shot = self.slot.is_one_shot(step.spec);
        let continue_after = step.spec.heal.continue_after.filter(|_| step.spec.is_resident());
        let (purpose, note) = if let Some(by) = self.chat.interrupted_by() {
            (Purpose::Chat, Some(Note::Interrupted { by: by.to_owned() }))
        } else if self.inbox.has_unsent() && (!one_shot || step.spec.is_resident()) {
            (Purpose::Chat, None)
        } else if continue_after
            .is_some_and(|rest| step.alarm.reached(self.chat.last_turn() + rest))
        {
            (Purpose::Chat, Some(Note::Continue))
        } else if !one_shot && (self.healing.needs_probe() || step.account.is_canary(&self.name)) {
            (Purpose::Probe, Some(Note::Probe))
        } else {
            step.account.stand_down(&self.name);
            return self.rest(step);
        };
        self.open_turn(purpose, note, step)
    }

    pub(super) fn open_turn(
        &mut self,
        purpose: Purpose,
        note: Option<Note>,
        step: &mut Step,
    ) -> Status {
        if let Some(limit) = self.ask_for_model(step) {
            return Status::Held(limit.hold(&step.account.name));
        }
        if let Break(status) = self.load_conversation(step) {
            return status;
        }
        self.say(purpose, Prompt { notes: Vec::from_iter(note), ..Prompt::default() }, step)
    }

    fn rest(&mut self, step: &mut Step) -> Status {
        if let Break(status) = self.warm_up(step) {
            status
        } else if self.slot.time_out_idle(self.chat.last_turn(), &step.spec.heal, &mut step.alarm) {
            self.retire("it has been idle for idle_timeout", step)
        } else {
            Status::Idle
        }
    }

    pub(super) fn warm_up(&mut self, step: &mut Step) -> Check {
        if !self.slot.wants_warm_agent(step.spec) {
            return Continue(());
        }
        self.start_agent(self.chat.conversation().cloned(), None, step);
        Break(Status::Held(starting_hold(step.now())))
    }

    /// The conversation that the next turn belongs in. `None` is a new one.
    pub(super) fn wanted_conversation(&self, step: &mut Step) -> Option<ConversationId> {
        match self.leased(&mut step.task).filter(|_| !step.spec.keeps_context()) {
            Some(task) => task.conversation.as_ref().map(|conversation| conversation.id.clone()),
            None => self.chat.conversation().cloned(),
        }
    }

    pub(super) fn wanted_model(&self, step: &mut Step) -> Option<ModelName> {
        let of_task = self.leased(&mut step.task).and_then(|task| task.model.clone());
        of_task.or_else(|| step.spec.model.clone())
    }

    /// Passes once there is an agent in the right directory, with the wanted conversation in memory.
    pub(super) fn load_conversation(&mut self, step: &mut Step) -> Check {
        if self.slot.is_one_shot(step.spec) {
            return Continue(());
        }
        let wanted = self.wanted_conversation(step);
        let Some(agent) = self.slot.agent() else {
            self.start_agent(wanted, None, step);
            return Break(Status::Held(starting_hold(step.now())));
        };
        if !self.errands.is_place(agent.launch().place.as_deref()) {
            return Break(self.retire("its task is in another directory", step));
        }
        if !agent.launch().can_use(self.wanted_model(step).as_ref()) {
            return Break(self.retire("another model is wanted", step));
        }
        match agent.memory().to_load(wanted.as_ref()) {
            Load::Nothing => Continue(()),
            Load::Clear => Break(self.begin_turn(Purpose::Clear, [Action::Clear], step)),
            Load::Relaunch => Break(self.retire("another conversation is to be resumed", step)),
        }
    }

    fn say(&mut self, purpose: Purpose, mut prompt: Prompt, step: &mut Step) -> Status {
        if purpose != Purpose::Probe && !self.must_keep_messages() {
            prompt.messages = self.inbox.send_opening(&self.owner(), step.log);
        }
        prompt.model = self.wanted_model(step);
        prompt.loop_seen = self.carry_loop_into_turn(&prompt);
        if self.slot.is_one_shot(step.spec) {
            self.start_agent(None, Some(prompt), step);
            return self.begin_turn(purpose, [], step);
        }
        self.begin_turn(purpose, [Action::Lease(self.lease()), Action::Say(prompt)], step)
    }

    fn start_agent(
        &mut self,
        resume: Option<ConversationId>,
        prompt: Option<Prompt>,
        step: &mut Step,
    ) {
        let launch = self.last_launch.advance(step.now());
        let (place, model) = (self.errands.enter_place(), self.wanted_model(step));
        self.slot.fill(Agent::new(launch, place.clone(), resume.clone(), model.clone(), step));
        self.orders.mark_restarted();
        let lease = self.lease().filter(|_| prompt.is_some());
        step.actions.push(Action::Launch { launch, place, resume, model, prompt, lease });
    }
}
