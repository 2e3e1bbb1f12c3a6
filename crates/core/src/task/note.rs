//! What a task's agent must be told, and what a person may be asked.

use std::fmt;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::WorkerName;
use crate::observation::Call;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// An earlier attempt failed, and may have left changes in `workdir`.
    Retry {
        reason: String,
        workdir: Option<String>,
    },
    /// Work was under way in a conversation that cannot go on.
    HandOver {
        from: Option<WorkerName>,
        last_words: String,
        workdir: Option<String>,
    },
    /// The last turn was cut short by something other than the agent.
    Interrupted {
        by: String,
    },
    /// The last turn ended without a report.
    Nudge,
    Answer(String),
    Approved(Call),
    Rejected {
        call: Call,
        why: String,
    },
    /// Something about the state in which its branch was handed to it.
    Caveat(String),
    VerifyFailed(String),
    Conflict {
        onto: String,
        files: String,
    },
    ChangesRequested(String),
    /// Go on with the standing instructions.
    Continue,
    /// Say anything, to show that a turn can run.
    Probe,
}

impl Note {
    /// Whether it only asks the agent to go on, and so has served its purpose once the model answers.
    fn is_prod(&self) -> bool {
        match self {
            Self::Interrupted { .. } | Self::Nudge | Self::Continue | Self::Probe => true,
            Self::Retry { .. }
            | Self::HandOver { .. }
            | Self::Answer(_)
            | Self::Approved(_)
            | Self::Rejected { .. }
            | Self::Caveat(_)
            | Self::VerifyFailed(_)
            | Self::Conflict { .. }
            | Self::ChangesRequested(_) => false,
        }
    }

    /// Whether `earlier` need not be said once this is.
    fn replaces(&self, earlier: &Self) -> bool {
        match self {
            // A person who says "yes" twice has answered two questions.
            Self::Answer(_) => false,
            Self::Rejected { .. }
            | Self::Caveat(_)
            | Self::VerifyFailed(_)
            | Self::Conflict { .. }
            | Self::ChangesRequested(_) => self == earlier,
            // Each of these says how things stand now. Only the latest approval is in force.
            Self::Retry { .. }
            | Self::HandOver { .. }
            | Self::Interrupted { .. }
            | Self::Nudge
            | Self::Approved(_)
            | Self::Continue
            | Self::Probe => discriminant(self) == discriminant(earlier),
        }
    }
}

/// The notes for a task's agent, oldest first.
///
/// An agent saves its conversation a moment late. So a note is kept until the turn that answered it
/// has ended, and is said again if the agent dies before that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Notes(Vec<(Note, Progress)>);

/// How far a note has got towards the agent's saved conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Progress {
    Unsent,
    Sent,
    Answered,
}

impl Notes {
    const MOST: usize = 16;
    const LEFT_OUT: &str =
        "Some earlier notes about this task were left out, as there were too many.";

    pub(crate) fn add(&mut self, note: Note) {
        self.0.retain(|(earlier, _)| !note.replaces(earlier));
        self.0.push((note, Progress::Unsent));
        if self.0.len() > Self::MOST {
            let left_out = Note::Caveat(Self::LEFT_OUT.to_owned());
            self.0.retain(|(note, _)| *note != left_out);
            self.0
                .splice(..self.0.len().saturating_sub(Self::MOST), [(left_out, Progress::Unsent)]);
        }
    }

    /// All of them, for the prompt that opens a turn.
    pub(crate) fn send(&mut self) -> Vec<Note> {
        self.0.iter_mut().for_each(|(_, progress)| *progress = Progress::Sent);
        self.0.iter().map(|(note, _)| note.clone()).collect()
    }

    /// The model has answered the prompt.
    pub(crate) fn mark_answered(&mut self) {
        self.0.retain(|(note, _)| !note.is_prod());
        for (_, progress) in self.0.iter_mut().filter(|(_, progress)| *progress == Progress::Sent) {
            *progress = Progress::Answered;
        }
    }

    /// The agent has saved what its model answered.
    pub(crate) fn mark_saved(&mut self) {
        self.0.retain(|(_, progress)| *progress != Progress::Answered);
    }

    /// The agent has gone, and what it had not saved with it.
    pub(crate) fn mark_unsent(&mut self) {
        self.0.iter_mut().for_each(|(_, progress)| *progress = Progress::Unsent);
    }

    /// The approved call has been made.
    pub(crate) fn remove_approval(&mut self) {
        self.0.retain(|(note, _)| !matches!(note, Note::Approved(_)));
    }

    /// Why a person last rejected `call`, for an agent that is still waiting to hear.
    pub(crate) fn take_rejection(&mut self, call: &Call) -> Option<String> {
        let (index, why) = self.0.iter().enumerate().rev().find_map(|(index, (note, _))| {
            let Note::Rejected { call: rejected, why } = note else { return None };
            (rejected == call).then(|| (index, why.clone()))
        })?;
        self.0.remove(index);
        Some(why)
    }

    pub(super) fn has_unanswered_hand_over(&self) -> bool {
        self.0.iter().any(|(note, progress)| {
            matches!(note, Note::HandOver { .. }) && *progress != Progress::Answered
        })
    }
}

/// What a person is asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Asked(String),
    Permission(Call),
    /// The agent would not report. These were its last words.
    Unreported(String),
    /// Verified work, with its agent's summary.
    Review(String),
    /// The work is delivered, and `on_done` printed this as it failed.
    Unannounced(String),
}

impl Question {
    /// The commands that settle it for `subject`, a task's id or a worker's name.
    pub fn fix(&self, subject: impl fmt::Display) -> String {
        match self {
            Self::Asked(_) => format!("reveille answer {subject} \"…\""),
            Self::Permission(_) => {
                format!("reveille approve {subject}, or reveille reject {subject}")
            }
            Self::Review(_) => format!(
                "reveille approve {subject}, reveille answer {subject} \"what to change\", or reveille reject {subject}"
            ),
            Self::Unannounced(_) => format!(
                "reveille approve {subject} to run it again, or reveille reject {subject} to do without"
            ),
            Self::Unreported(_) => {
                format!(
                    "reveille answer {subject} \"…\", or reveille approve {subject} to call it done"
                )
            }
        }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asked(question) => write!(f, "asks: {question}"),
            Self::Permission(call) => write!(f, "wants permission for {call}"),
            Self::Review(summary) => write!(f, "has work for review: {summary}"),
            Self::Unannounced(output) => write!(f, "has finished, but on_done failed: {output}"),
            Self::Unreported(last_words) => {
                write!(f, "stopped without reporting; its last words: {last_words}")
            }
        }
    }
}

/// What a person says to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Answer(String),
    Approve,
    Reject(String),
}
