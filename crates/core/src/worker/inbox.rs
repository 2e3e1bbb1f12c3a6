//! Messages that wait for a worker. Each is delivered at least once.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::permission::Ruling;
use super::{Step, Worker};
use crate::limits::{INBOX_BYTES, INBOX_MESSAGES};
use crate::task::Question;
use crate::text::quote;
use crate::time::HOUR;
use crate::{Kind, Log, Refusal, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub from: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inbox {
    /// Oldest first, until the model has certainly read them.
    messages: VecDeque<Message>,
    /// How many have been given to the agent, and how many of those as its turn opened.
    sent: usize,
    opening: usize,
    /// How many are known to have been logged as delayed.
    delayed: usize,
    /// A person's word on a permission request made outside any task.
    pub(super) ruling: Option<Ruling>,
    /// The start of the hour in which the agent last wrote to others, and how often it has.
    written: (Timestamp, u32),
}

impl Inbox {
    pub(super) fn has_unsent(&self) -> bool {
        self.sent < self.messages.len()
    }

    /// The model has read what the turn opened with, and the turn has ended, so that is saved.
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

    pub(super) fn unsend(&mut self) {
        (self.sent, self.opening) = (0, 0);
    }

    pub(super) fn take_ruling(&mut self) -> Ruling {
        self.ruling.take().unwrap_or(Ruling::Deny(String::new()))
    }
}

impl Worker {
    /// Whether [`Worker::tell`] would take `message`.
    pub fn can_tell(&self, message: &Message) -> Result<(), Refusal> {
        let waiting = &self.inbox.messages;
        let bytes: usize =
            waiting.iter().chain([message]).map(|each| each.from.len() + each.text.len()).sum();
        if waiting.len() >= INBOX_MESSAGES || bytes > INBOX_BYTES {
            return Err(Refusal::InboxFull { worker: self.name.clone() });
        }
        Ok(())
    }

    pub fn tell(&mut self, message: Message, log: &mut Log) -> Result<(), Refusal> {
        self.can_tell(&message)?;
        log.record(Kind::MessageStored, quote(&message.text))
            .worker(&self.name)
            .with("from", &message.from);
        self.inbox.messages.push_back(message);
        self.chat.question.take_if(|(question, _)| matches!(question, Question::Asked(_)));
        Ok(())
    }

    pub fn messages_waiting(&self) -> usize {
        self.inbox.messages.len() - self.inbox.sent
    }

    /// Counts a message that the agent sends against its hourly budget.
    pub fn spend_budget(&mut self, budget: u32, now: Timestamp) -> Result<(), Refusal> {
        let (since, used) = &mut self.inbox.written;
        if now.since(*since) >= HOUR || now < *since {
            (*since, *used) = (now, 0);
        }
        if *used >= budget {
            let (worker, renews_at) = (self.name.clone(), *since + HOUR);
            return Err(Refusal::MessageBudgetSpent { worker, budget, renews_at });
        }
        *used += 1;
        Ok(())
    }

    pub(super) fn send_mail(&mut self, step: &mut Step) -> Vec<Message> {
        let unsent: Vec<Message> =
            self.inbox.messages.iter().skip(self.inbox.sent).cloned().collect();
        self.inbox.sent = self.inbox.messages.len();
        if self.turn().is_none() {
            self.inbox.opening = self.inbox.sent;
        }
        for message in &unsent {
            self.record(Kind::MessageDelivered, quote(&message.text), step.log)
                .with("from", &message.from);
        }
        unsent
    }

    /// A refusal to deliver belongs in the log that people read, not only with the sender.
    pub(super) fn note_delay(&mut self, step: &mut Step) {
        let why = match &self.hold {
            Some(hold) => format!("the worker is {}: {}", self.state, hold.detail),
            None if self.is_one_shot(step) => {
                "a command gets its messages when it next runs".to_owned()
            }
            None => return,
        };
        for message in self.inbox.messages.iter().skip(self.inbox.sent.max(self.inbox.delayed)) {
            self.record(Kind::MessageDelayed, format!("a message waits, because {why}"), step.log)
                .with("from", &message.from);
        }
        if self.inbox.has_unsent() {
            self.inbox.delayed = self.inbox.messages.len();
        }
    }
}
