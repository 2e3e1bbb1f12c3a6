//! The conversation that belongs to the worker rather than to a task.

use super::step::Owner;
use crate::record::{mirror, worker as stored};
use crate::task::{Decision, Question};
use crate::text::quote;
use crate::{ConversationId, Kind, Log, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Chat {
    conversation: Option<ConversationId>,
    /// What cut its last turn short, if the agent has yet to be told to go on.
    interrupted_by: Option<String>,
    /// When the agent last ended a turn of any kind.
    last_turn: Timestamp,
    inquiry: Option<Inquiry>,
}

/// Something that the agent has put to a person outside any task.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Inquiry {
    Open {
        question: Question,
        since: Timestamp,
    },
    /// It was a request for permission, and the agent has yet to hear the ruling.
    Ruled(Ruling),
}

/// What a person says to a request for permission.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Ruling {
    Allow,
    Deny { why: String },
}

impl Chat {
    pub(super) fn conversation(&self) -> Option<&ConversationId> {
        self.conversation.as_ref()
    }

    pub(super) fn set_conversation(&mut self, id: ConversationId) {
        self.conversation = Some(id);
    }

    pub(super) fn forget_conversation(&mut self) {
        self.conversation = None;
    }

    pub(super) fn interrupted_by(&self) -> Option<&str> {
        self.interrupted_by.as_deref()
    }

    /// A turn that was cut short can be taken up again only in its own conversation.
    pub(super) fn mark_interrupted(&mut self, by: &str) {
        if self.conversation.is_some() {
            self.interrupted_by = Some(by.to_owned());
        }
    }

    pub(super) fn mark_resumed(&mut self) {
        self.interrupted_by = None;
    }

    pub(super) fn last_turn(&self) -> Timestamp {
        self.last_turn
    }

    pub(super) fn mark_turn_ended(&mut self, now: Timestamp) {
        self.last_turn = now;
    }

    /// The question that waits for a person, and since when.
    pub(super) fn question(&self) -> Option<(&Question, Timestamp)> {
        match self.inquiry.as_ref()? {
            Inquiry::Open { question, since } => Some((question, *since)),
            Inquiry::Ruled(_) => None,
        }
    }

    pub(super) fn ask(&mut self, question: Question, owner: &Owner, log: &mut Log) {
        owner.record(Kind::WorkerReported, quote(&question.to_string()), log);
        self.inquiry = Some(Inquiry::Open { question, since: log.now() });
    }

    /// Stops waiting for an answer, if the question is one that `applies` picks.
    pub(super) fn close_question(&mut self, applies: impl FnOnce(&Question) -> bool) {
        if self.question().is_some_and(|(question, _)| applies(question)) {
            self.inquiry = None;
        }
    }

    /// Settles a request for permission. Anything but an approval denies it.
    pub(super) fn rule(&mut self, decision: Decision, owner: &Owner, log: &mut Log) {
        let (ruling, order) = match decision {
            Decision::Approve => (Ruling::Allow, "approve"),
            Decision::Reject(why) | Decision::Answer(why) => (Ruling::Deny { why }, "reject"),
        };
        owner.record(Kind::WorkerOrdered, order, log);
        self.inquiry = Some(Inquiry::Ruled(ruling));
    }

    pub(super) fn take_ruling(&mut self) -> Option<Ruling> {
        let Some(Inquiry::Ruled(ruling)) = self.inquiry.clone() else { return None };
        self.inquiry = None;
        Some(ruling)
    }
}

mirror!(struct Chat = stored::Chat { conversation, interrupted_by, last_turn, inquiry? });
mirror!(enum Inquiry = stored::Inquiry { Open { question, since }, Ruled(ruling) });
mirror!(enum Ruling = stored::Ruling { Allow, Deny { why } });
