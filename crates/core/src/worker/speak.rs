//! Starting a turn: getting the right conversation loaded, and choosing what to say in it.

use std::ops::ControlFlow::{Break, Continue};

use super::agent::Loaded;
use super::decide::Check;
use super::turn::Purpose;
use super::{Standing, Step, Worker};
use crate::action::Prompt;
use crate::task::Note;
use crate::{Action, ConversationId};

impl Worker {
    pub(super) fn speak_for_task(&mut self, step: &mut Step) -> Standing {
        let Some(task) = &step.task else { return Standing::Unchanged };
        let brief = !task.conversation.as_ref().is_some_and(|conversation| conversation.briefed);
        let reminder =
            !brief && self.agent.as_ref().is_none_or(|agent| agent.knows != Some(task.id));
        if let Break(standing) = self.load(self.wanted_conversation(step), step) {
            return standing;
        }
        if let Some(job) = &mut self.job {
            job.unreported_since = None;
        }
        let notes = step.task.as_mut().map(|task| task.notes.send()).unwrap_or_default();
        let metered = step.queue.max_cost.is_some() || step.account_spec.max_daily_cost.is_some();
        self.say(
            Purpose::Task,
            Prompt { brief, reminder, notes, messages: Vec::new(), metered },
            step,
        )
    }

    /// With no task, a turn is run only for a message, for unfinished business, or to confirm a heal.
    pub(super) fn without_task(&mut self, step: &mut Step) -> Standing {
        let one_shot = self.is_one_shot(step);
        let has_mail = self.inbox.has_unsent() && (!one_shot || step.spec.is_resident());
        let rested = step.spec.heal.continue_after.filter(|_| step.spec.is_resident());
        let (purpose, note) = if let Some(by) = &self.chat.interrupted_by {
            (Purpose::Chat, Some(Note::Interrupted { by: by.clone() }))
        } else if has_mail {
            (Purpose::Chat, None)
        } else if rested.is_some_and(|rest| step.alarm.reached(self.chat.last_turn + rest)) {
            (Purpose::Chat, Some(Note::Continue))
        } else if !one_shot && (self.needs_proof() || step.account.is_canary(&self.name)) {
            (Purpose::Probe, Some(Note::Probe))
        } else {
            step.account.stand_down(&self.name);
            return self.warm_up(step).break_value().unwrap_or_else(|| self.rest(step));
        };
        if let Break(standing) = self.load(self.wanted_conversation(step), step) {
            return standing;
        }
        self.say(purpose, Prompt { notes: Vec::from_iter(note), ..Prompt::default() }, step)
    }

    /// An agent in a pane is a person's too, and stays.
    fn rest(&mut self, step: &mut Step) -> Standing {
        let spare = self.agent.as_ref().filter(|agent| agent.background == 0 && !agent.shared);
        let deadline = spare
            .zip(step.spec.heal.idle_timeout)
            .map(|(agent, timeout)| agent.launched_at.max(self.chat.last_turn) + timeout);
        self.dormant |= deadline.is_some_and(|deadline| step.alarm.reached(deadline));
        if self.dormant && self.agent.is_some() {
            self.retire("it has been idle for idle_timeout", step)
        } else {
            Standing::Idle
        }
    }

    /// Keeps an agent running, so that work finds it warm.
    pub(super) fn warm_up(&mut self, step: &mut Step) -> Check {
        if self.agent.is_some()
            || self.is_one_shot(step)
            || self.dormant && step.spec.heal.idle_timeout.is_some()
        {
            return Continue(());
        }
        Break(self.start(self.chat.conversation.clone(), None, step))
    }

    pub(super) fn wanted_conversation(&self, step: &Step) -> Option<ConversationId> {
        match &step.task {
            Some(task) if self.job.is_some() && !step.spec.keeps_context() => {
                task.conversation.as_ref().map(|conversation| conversation.id.clone())
            }
            Some(_) | None => self.chat.conversation.clone(),
        }
    }

    /// Passes once the agent has `wanted` in memory, or an empty conversation if that is `None`.
    pub(super) fn load(&mut self, wanted: Option<ConversationId>, step: &mut Step) -> Check {
        if self.is_one_shot(step) {
            return Continue(());
        }
        let Some(agent) = &self.agent else { return Break(self.start(wanted, None, step)) };
        if agent.place != self.errands.place {
            return Break(self.retire("its task is in another directory", step));
        }
        match (&agent.loaded, wanted) {
            (Loaded::Blank, None) => Continue(()),
            (Loaded::Used(Some(loaded)), Some(wanted)) if *loaded == wanted => Continue(()),
            (Loaded::Used(_), None) => {
                Break(self.begin_turn(Purpose::Clear, [Action::Clear], step))
            }
            (Loaded::Blank | Loaded::Used(_), Some(_)) => {
                Break(self.retire("another conversation is to be resumed", step))
            }
        }
    }

    fn say(&mut self, purpose: Purpose, mut prompt: Prompt, step: &mut Step) -> Standing {
        prompt.messages = self.send_mail(step);
        if self.is_one_shot(step) {
            let _starting = self.start(None, Some(prompt), step);
            return self.begin_turn(purpose, [], step);
        }
        self.begin_turn(purpose, [Action::Lease(self.lease()), Action::Say(prompt)], step)
    }
}
