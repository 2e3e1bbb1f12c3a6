//! What a person may be asked, and what they can say to it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::TaskId;
use crate::observation::Call;
use crate::remedy::Reason;

/// What a person is asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    Asked(String),
    Permission(Call),
    /// The agent would not report. These were its last words.
    Unreported(String),
    /// Verified work, with its agent's summary.
    Review(String),
    /// The work is delivered, and `on_done` printed this as it failed.
    Unannounced(String),
    /// The agent kept repeating itself. The text shows the loop.
    Looping(String),
    /// They have the work themselves, and the task waits for them to hand it back.
    TakenOver,
    /// Its work stands on that of this task, which will not be done.
    Stranded(TaskId),
    /// Its pull request has more for the agent, and `max_rounds` is used up. The text says what.
    OutOfRounds(String),
    /// CI fails on its pull request, and the agent has made no new commit. The text says where.
    CiFails(String),
    /// The vendor's policy stopped the turn, with these words.
    Refused(String),
}

impl Question {
    /// The kind of hold that a task is under while this is open.
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Looping(_) => Reason::Looping,
            Self::TakenOver => Reason::TakenOver,
            Self::Asked(_)
            | Self::Permission(_)
            | Self::Unreported(_)
            | Self::Review(_)
            | Self::Unannounced(_)
            | Self::Stranded(_)
            | Self::OutOfRounds(_)
            | Self::CiFails(_)
            | Self::Refused(_) => Reason::NeedsHuman,
        }
    }

    /// Whether an approval does nothing but tell the agent so.
    pub(super) fn is_answered_in_words(&self) -> bool {
        matches!(self, Self::Asked(_) | Self::Looping(_) | Self::Refused(_))
    }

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
            Self::Looping(_) => format!(
                "reveille answer {subject} \"what to do instead\", reveille approve {subject} to let it go on, or reveille reject {subject}"
            ),
            Self::TakenOver => format!(
                "reveille handback {subject} to deliver it, or reveille handback {subject} \"what is left\" for an agent to go on"
            ),
            Self::Stranded(lower) => format!(
                "reveille retry {lower}, and this goes on by itself; or, without that task's work, reveille approve {subject} or reveille answer {subject} \"what to change\"; or reveille reject {subject}"
            ),
            Self::OutOfRounds(_) => format!(
                "reveille approve {subject} for as many rounds again, or reveille answer {subject} \"what to do\" for one more; or merge it, or reveille reject {subject}"
            ),
            Self::CiFails(_) => format!(
                "push a fix, or run CI again; or reveille answer {subject} \"what to do\", reveille approve {subject} to pass over the failure, or reveille reject {subject}"
            ),
            Self::Refused(_) => format!(
                "reveille answer {subject} \"what to do instead\", reveille approve {subject} to try again, or reveille reject {subject}"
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
            Self::OutOfRounds(why) => write!(f, "has used up max_rounds, and {why}"),
            Self::CiFails(why) => write!(f, "has made no new commit, and {why}"),
            Self::Refused(why) => write!(f, "was refused under its vendor's policy: {why}"),
            Self::Looping(shown) => write!(f, "is in a loop: {shown}"),
            Self::Stranded(lower) => {
                write!(
                    f,
                    "built on task {lower}, which will not be done; the work is kept on its branch"
                )
            }
            Self::TakenOver => {
                f.write_str("has given way to a person, who has taken the task over")
            }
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
