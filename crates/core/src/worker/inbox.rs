//! Messages that wait for a worker. Each is delivered at least once.

use std::collections::VecDeque;

use super::step::Owner;
use crate::limits::{INBOX_BYTES, INBOX_MESSAGES};
use crate::record::{self, mirror, worker as stored};
use crate::text::quote;
use crate::time::HOUR;
use crate::{Kind, Log, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub from: String,
    pub text: String,
    /// Whether it was sent before, in a turn that was cut short. The agent may have acted on it.
    pub is_repeat: bool,
}

impl Message {
    pub fn new(from: impl Into<String>, text: impl Into<String>) -> Self {
        Self { from: from.into(), text: text.into(), is_repeat: false }
    }
}

/// A message stays until the model has read it in a turn that has ended, because an agent that
/// dies in mid-turn may not have saved it. The counts are all from the oldest message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Inbox {
    messages: VecDeque<Message>,
    /// How many have been given to the agent.
    sent: usize,
    /// How many of those were in the prompt that opened its turn.
    opening: usize,
    /// How many need no `message.delayed` event, as they have had one or have been sent.
    delayed: usize,
}

impl Inbox {
    pub(super) fn unsent(&self) -> usize {
        self.messages.len() - self.sent
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.unsent() > 0
    }

    pub(super) fn has_room_for(&self, message: &Message) -> bool {
        let all = self.messages.iter().chain([message]);
        let bytes: usize = all.map(|each| each.from.len() + each.text.len()).sum();
        self.messages.len() < INBOX_MESSAGES && bytes <= INBOX_BYTES
    }

    pub(super) fn push(&mut self, message: Message) {
        self.messages.push_back(message);
    }

    /// The unsent messages, for the prompt that opens a turn.
    pub(super) fn send_opening(&mut self, owner: &Owner, log: &mut Log) -> Vec<Message> {
        self.opening = self.messages.len();
        self.send(owner, log)
    }

    /// The unsent messages, to join the turn under way.
    pub(super) fn send(&mut self, owner: &Owner, log: &mut Log) -> Vec<Message> {
        let unsent: Vec<Message> = self.messages.range(self.sent..).cloned().collect();
        self.sent = self.messages.len();
        for Message { from, text, .. } in &unsent {
            owner.record(Kind::MessageDelivered, quote(text), log).with("from", from);
        }
        unsent
    }

    /// Drops what the turn opened with. Any reply shows that the model has read that much.
    pub(super) fn confirm_opening(&mut self) {
        self.confirm(self.opening);
    }

    pub(super) fn confirm_all(&mut self) {
        self.confirm(self.sent);
    }

    fn confirm(&mut self, count: usize) {
        self.messages.drain(..count);
        self.sent -= count;
        self.opening = 0;
        self.delayed = self.delayed.saturating_sub(count);
    }

    /// All that has not been confirmed is to be sent again.
    pub(super) fn unsend(&mut self) {
        self.messages.range_mut(..self.sent).for_each(|message| message.is_repeat = true);
        (self.sent, self.opening) = (0, 0);
    }

    /// Logs once why each message waits, so that people other than its sender can see that.
    pub(super) fn log_delay(&mut self, why: &str, owner: &Owner, log: &mut Log) {
        for message in self.messages.iter().skip(self.sent.max(self.delayed)) {
            owner
                .record(Kind::MessageDelayed, format!("a message waits, because {why}"), log)
                .with("from", &message.from);
        }
        self.delayed = self.messages.len();
    }
}

/// How many messages a worker's agent has sent to others in the present hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct MessageBudget {
    since: Timestamp,
    used: u32,
}

impl MessageBudget {
    /// Counts one message, unless `per_hour` have been sent.
    pub(super) fn try_spend(&mut self, per_hour: u32, now: Timestamp) -> bool {
        // A clock that was set back must not make the hour longer.
        if !(self.since..self.renews_at()).contains(&now) {
            *self = Self { since: now, used: 0 };
        }
        let allowed = self.used < per_hour;
        self.used += u32::from(allowed);
        allowed
    }

    pub(super) fn renews_at(&self) -> Timestamp {
        self.since + HOUR
    }
}

impl From<Inbox> for stored::Inbox {
    fn from(Inbox { messages, sent, opening, delayed }: Inbox) -> Self {
        Self { messages: messages.into_iter().map(Into::into).collect(), sent, opening, delayed }
    }
}

impl TryFrom<stored::Inbox> for Inbox {
    type Error = record::Error;

    fn try_from(inbox: stored::Inbox) -> Result<Self, record::Error> {
        let stored::Inbox { messages, sent, opening, delayed } = inbox;
        if opening > sent || sent.max(delayed) > messages.len() {
            return Err(record::Error::Inconsistent("its inbox counts more messages than it has"));
        }
        Ok(Self {
            messages: messages.into_iter().map(Into::into).collect(),
            sent,
            opening,
            delayed,
        })
    }
}

mirror!(struct Message = stored::Message { from, text, is_repeat });
mirror!(struct MessageBudget = stored::MessageBudget { since, used });
