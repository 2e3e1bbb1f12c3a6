//! A question that an agent has answered for itself, so as not to stop, and what a person says to that.

use serde::{Deserialize, Serialize};

use super::{Note, Stage, Task, summary};
use crate::delivery::Progress;
use crate::text::{clip, quote};
use crate::{Kind, Log};

/// So that both parts fit in one concern.
const PART_BYTES: usize = 900;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assumption {
    pub question: String,
    pub choice: String,
}

impl std::fmt::Display for Assumption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [question, choice] =
            [&self.question, &self.choice].map(|part| clip(part.trim(), PART_BYTES));
        write!(f, "{question} Its agent chose: {choice}")
    }
}

impl Task {
    pub(crate) fn assume(&mut self, assumption: Assumption) {
        self.assessment.assume(assumption);
    }

    /// Whether a person could settle its assumptions now, though it does not wait for that.
    pub fn goes_on_assuming(&self) -> bool {
        let is_under_way = !self.state().is_finished() && self.question().is_none();
        let can_change = !self.has_landed() && self.landing_progress() != Some(Progress::Landing);
        is_under_way && can_change && !self.assessment.assumptions().is_empty()
    }

    /// For a task that [goes on assuming](Self::goes_on_assuming).
    pub(super) fn confirm_assumptions(&mut self, log: &mut Log) {
        self.assessment.take_assumptions();
        self.record(Kind::TaskSettled, "a person has confirmed what its agent assumed", log);
    }

    /// For work that changes hands, which must not shed what was assumed in it, or said to that.
    pub(super) fn inherit_assumptions(&mut self, earlier: &Self) {
        earlier.assessment.assumptions().iter().for_each(|its| self.assume(its.clone()));
        earlier.notes.corrections().for_each(|(note, _)| self.notes.add_message(note.clone()));
    }

    /// Gives its agent a person's answer to what it has assumed. Finished work goes back for that.
    pub(super) fn correct(&mut self, answer: String, log: &mut Log) {
        let message = format!("answered: {}", quote(&answer));
        let assumptions = self.assessment.take_assumptions();
        self.notes.add_message(Note::Correction { assumptions, answer });
        let has_yet_to_start = matches!(self.stage, Stage::Blocked | Stage::Left { .. });
        if self.delivery.is_none() || has_yet_to_start {
            self.reopen();
            return self.record(Kind::TaskSettled, message, log);
        }
        self.due_since = log.now();
        self.resume_with_agent(Kind::TaskSettled, message, log);
    }

    /// Keeps the task open, with its summary, if its agent has reported it done before it could read
    /// a correction. Returns whether it has.
    pub(crate) fn stays_open_for_correction(&mut self, result: &str) -> bool {
        let is_unread = self.notes.corrections().any(|(_, is_unread)| is_unread);
        if is_unread {
            let earlier = std::mem::take(&mut self.earlier_summaries);
            self.earlier_summaries = summary::join(earlier, result.to_owned());
        }
        is_unread
    }
}
