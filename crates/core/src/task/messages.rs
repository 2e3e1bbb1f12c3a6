//! Messages for one task. They are kept with it, so none can reach another.

use super::{Note, Task, TaskState};
use crate::text::quote;
use crate::worker::Message;
use crate::{Kind, Log, Refusal};

impl Task {
    pub fn can_tell(&self, message: &Message) -> Result<(), Refusal> {
        let (task, state) = (self.id, self.state());
        if state.is_finished() || state == TaskState::Verifying {
            return Err(Refusal::NobodyToTell { task, state });
        }
        let has_room = self.notes.has_room_for_message(&message.text);
        has_room.then_some(()).ok_or(Refusal::TooManyMessages { task })
    }

    pub fn tell(&mut self, message: Message, log: &mut Log) -> Result<(), Refusal> {
        self.can_tell(&message)?;
        self.keep_message(message, log);
        Ok(())
    }

    pub(super) fn keep_message(&mut self, Message { from, text, .. }: Message, log: &mut Log) {
        log.record(Kind::MessageStored, quote(&text)).task(self.id).with("from", &from);
        self.notes.add_message(Note::Message { from, text });
    }

    pub fn messages_waiting(&self) -> usize {
        self.notes.unsent_messages().count()
    }

    /// The notes for a prompt: all of them if it opens a turn, and else only new messages.
    pub(crate) fn send_notes(&mut self, joins_turn: bool, log: &mut Log) -> Vec<Note> {
        for (from, text) in self.notes.unsent_messages() {
            let event = log.record(Kind::MessageDelivered, quote(text)).task(self.id);
            event.with("from", from).worker.clone_from(&self.worker);
        }
        let is_fresh = !self.is_briefed();
        if joins_turn { self.notes.send_messages() } else { self.notes.send(is_fresh) }
    }

    pub(super) fn log_unread_messages(&self, log: &mut Log) {
        for (from, text) in self.notes.unsent_messages() {
            let message =
                quote(&format!("the task ended before its agent could read this: {text}"));
            log.record(Kind::MessageRefused, message).task(self.id).with("from", from);
        }
    }
}
