//! What a person can do with a task as it stands, in words that say what will follow.
//!
//! Each order is tried on a copy of the task, so nothing is offered that would be refused.

use serde::{Deserialize, Serialize};

use super::{Decision, Dependencies, Question, Stage, Task, TaskState};
use crate::settings::QueueSpec;
use crate::worker::Message;
use crate::{Log, Timestamp, words};

words! {
    /// Each is the name of a command.
    pub enum Verb {
        Approve = "approve",
        Answer = "answer",
        Reject = "reject",
        Handback = "handback",
        Retry = "retry",
        Tell = "tell",
        Followup = "followup",
        Edit = "edit",
        Takeover = "takeover",
        Revert = "revert",
        Cancel = "cancel",
    }
}

words! {
    /// What an order does with a person's words.
    pub enum TextUse {
        Needed = "needed",
        Optional = "optional",
        /// Nobody would read them.
        Unused = "unused",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub verb: Verb,
    pub label: String,
    pub text: TextUse,
}

impl Choice {
    pub fn new(verb: Verb, label: &str, text: TextUse) -> Self {
        Self { verb, label: label.to_owned(), text }
    }

    /// Those for all the tasks that a plan has proposed.
    pub fn for_plan() -> [Self; 2] {
        [(Verb::Approve, "Approve the plan"), (Verb::Reject, "Reject the plan")]
            .map(|(verb, label)| Self::new(verb, label, TextUse::Unused))
    }
}

impl Question {
    /// What `approve`, `answer` and `reject` mean for it.
    pub fn choices(&self) -> [Choice; 3] {
        let [approve, answer, reject] = match self {
            Self::Asked(_) => ["Yes", "Answer", "No"],
            Self::Permission(_) => ["Allow it", "Refuse, and say why", "Refuse"],
            Self::Unreported(_) => ["Call it done", "Answer", "Reject"],
            Self::Review(_) => ["Approve", "Send back", "Reject"],
            Self::Unannounced(_) => ["Run on_done again", "Answer", "Finish without on_done"],
            Self::Looping(_) => ["Let it go on", "Say what to do", "Reject"],
            Self::TakenOver => ["Approve", "Answer", "Reject"],
            Self::Stranded(_) => ["Go on by itself", "Send back", "Reject"],
            Self::OutOfRounds(_) => ["Allow more rounds", "Send back", "Reject"],
            Self::CiFails(_) => ["Pass over the failure", "Send back", "Reject"],
            Self::Refused(_) => ["Try again", "Say what to do", "Reject"],
        };
        let optional_if = |is_read| if is_read { TextUse::Optional } else { TextUse::Unused };
        [
            Choice::new(Verb::Approve, approve, optional_if(self.is_answered_in_words())),
            Choice::new(Verb::Answer, answer, TextUse::Needed),
            Choice::new(Verb::Reject, reject, optional_if(!matches!(self, Self::Unannounced(_)))),
        ]
    }
}

impl Task {
    /// Whether the person is on the host that has its work is left for a takeover itself to find out.
    pub fn choices(
        &self,
        queue: &QueueSpec,
        dependencies: Dependencies,
        now: Timestamp,
    ) -> Vec<Choice> {
        let is_possible = |choice: &Choice| {
            let (mut copy, log) = (self.clone(), &mut Log::at(now));
            let mut decide = |decision| copy.decide(decision, dependencies, log).is_ok();
            match choice.verb {
                Verb::Approve => decide(Decision::Approve),
                Verb::Answer => decide(Decision::Answer(String::new())),
                Verb::Reject => decide(Decision::Reject(String::new())),
                Verb::Handback => self.is_taken_over(),
                Verb::Retry => copy.retry(dependencies, log).is_ok(),
                // One that waits for a person reads no message until it has its answer.
                Verb::Tell => {
                    self.question().is_none() && self.can_tell(&Message::new("", "")).is_ok()
                }
                Verb::Followup => self.terms_for_follow_up().is_ok(),
                Verb::Edit => self.can_edit().is_ok(),
                Verb::Takeover => {
                    !self.is_taken_over()
                        && copy.take_over(false, "", queue, dependencies, log).is_ok()
                }
                Verb::Revert => self.terms_for_revert().is_ok(),
                Verb::Cancel => !self.state().is_finished() && copy.cancel(log).is_ok(),
            }
        };
        self.decisions().into_iter().chain(self.other_choices()).filter(is_possible).collect()
    }

    fn decisions(&self) -> [Choice; 3] {
        let mut all = self.question().unwrap_or(&Question::Review(String::new())).choices();
        let [approve, answer, reject] = &mut all;
        if self.stage == Stage::Proposed {
            reject.text = TextUse::Unused;
        } else if self.goes_on_assuming() && !self.is_open_to_review() {
            (approve.label, answer.label) = ("Confirm".to_owned(), "Correct it".to_owned());
        } else if self.is_with_forge() {
            "Go on without CI".clone_into(&mut approve.label);
        }
        all
    }

    fn other_choices(&self) -> [Choice; 8] {
        let (retry, note) = match self.state() {
            _ if self.is_dropped_proposal() => ("Propose it again", TextUse::Unused),
            TaskState::NeedsHuman => ("Start again", TextUse::Optional),
            TaskState::Verifying => ("Try again now", TextUse::Unused),
            TaskState::Blocked | TaskState::Queued => ("Start it now", TextUse::Optional),
            TaskState::Proposed
            | TaskState::Running
            | TaskState::Done
            | TaskState::Failed
            | TaskState::Cancelled => ("Retry", TextUse::Optional),
        };
        [
            Choice::new(Verb::Handback, "Hand back", TextUse::Optional),
            Choice::new(Verb::Retry, retry, note),
            Choice::new(Verb::Tell, "Tell its agent", TextUse::Needed),
            Choice::new(Verb::Followup, "Follow up", TextUse::Needed),
            Choice::new(Verb::Edit, "Edit", TextUse::Unused),
            Choice::new(Verb::Takeover, "Take over", TextUse::Unused),
            Choice::new(Verb::Revert, "Revert", TextUse::Unused),
            Choice::new(Verb::Cancel, "Cancel the task", TextUse::Unused),
        ]
    }
}
