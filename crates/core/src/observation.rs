//! What the world can tell a worker, in terms that hold for every agent.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::task::Assumption;
use crate::usage::Reading;
use crate::{ConversationId, Lease, Timestamp, Tokens, Usd};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    /// The agent's process exists.
    Started {
        pid: u32,
    },
    /// The agent can take input.
    Ready,
    Version(String),
    /// The conversation that the present turn is part of.
    Conversation(ConversationId),
    /// The conversation that the agent was to resume does not exist.
    ResumeRefused,
    /// A turn began, whether or not it was asked for.
    TurnStarted,
    /// The agent itself did something. An echo of our own input is not activity.
    Activity,
    /// The model answered.
    Replied,
    ToolsRunning(bool),
    CallEnded(EndedCall),
    /// A tool call has ended whose purpose was to wait, or to poll a background job.
    Waited,
    /// All that the agent has been told is now in its conversation.
    InputRead,
    /// How many jobs the agent has running in the background.
    Background(u32),
    PermissionAsked(Request),
    PermissionWithdrawn {
        id: String,
    },
    /// The agent's own rules denied a tool without asking.
    ToolDenied {
        tool: String,
    },
    Spent(Usd),
    /// `cached` is the part of the input that was read from a cache.
    Used {
        tokens: Tokens,
        cached: u64,
    },
    /// The agent sent a message of a kind that its codec does not know.
    Unrecognised,
    /// How much of the account's usage windows is used.
    Usage(Vec<Reading>),
    /// The vendor warns that the account is near its limit.
    NearLimit {
        used_percent: Option<u8>,
        resets_at: Option<Timestamp>,
    },
    ModelFallback {
        from: String,
        to: String,
    },
    /// `more` says that the agent has input waiting, and goes straight on to another turn.
    TurnEnded {
        outcome: Outcome,
        more: bool,
    },
    /// The agent reported, while `lease` was the one open.
    Reported {
        lease: Option<Lease>,
        report: Report,
    },
    Vitals(Vitals),
    /// One of the agent's processes is being ended for its memory. This says which, and why.
    OverMemory(String),
    /// With the evidence, in words. `None` means that the way is clear again.
    Obstructed(Option<(Obstacle, String)>),
    /// What the last task left running is gone; `ended` processes had to be signalled.
    Swept {
        ended: u32,
    },
    /// The agent and all that it started are gone.
    Exited {
        exit: Exit,
        last_words: String,
    },
    /// As `Exited`, for an agent in a pane. Its launch stays, only to watch that pane for another.
    Vacated {
        exit: Exit,
        last_words: String,
    },
    /// The pane that was vacated has an agent again, which Reveille did not start.
    Reoccupied,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed {
        last_words: String,
    },
    /// The work itself failed, as when a command exits with an error.
    Failed {
        reason: String,
    },
    /// The agent's own check for repeated tool calls ended the turn.
    StoppedForRepeats,
    Interrupted,
    Fault {
        fault: Fault,
        detail: String,
    },
}

impl Outcome {
    /// As the log spells it.
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::Completed { .. } => "completed",
            Self::Failed { .. } | Self::StoppedForRepeats => "failed",
            Self::Interrupted => "interrupted",
            Self::Fault { .. } => "fault",
        }
    }
}

/// Why a turn could not run, read from the agent's report of an error and never from a model's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    StaleLogin,
    NoCredential,
    /// It cannot be paid for: the credit or a limit on spending is used up.
    NoCredit,
    UsageLimit {
        resets_at: Option<Timestamp>,
    },
    /// A limit on the turn's model alone.
    ModelLimit {
        resets_at: Option<Timestamp>,
    },
    /// The API is overloaded or out of reach.
    Overloaded,
    ContextFull,
    UnknownModel,
    /// The vendor's policy forbids what is in the conversation, and would again.
    Refused,
    /// An error that has no remedy of its own. It is never taken for success.
    Other,
}

impl Fault {
    /// Gives a limit that has no reset the one that `find` finds.
    pub fn or_reset(self, find: impl FnOnce() -> Option<Timestamp>) -> Self {
        match self {
            Self::UsageLimit { resets_at: None } => Self::UsageLimit { resets_at: find() },
            Self::ModelLimit { resets_at: None } => Self::ModelLimit { resets_at: find() },
            other => other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Done(String),
    Fail(String),
    Ask(String),
    /// Unlike the others, it ends nothing, and takes effect at once.
    Assume(Assumption),
}

impl Report {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Done(_) => "done",
            Self::Fail(_) => "fail",
            Self::Ask(_) => "ask",
            Self::Assume(_) => "ask --assume",
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Done(text) | Self::Fail(text) | Self::Ask(text) => text,
            Self::Assume(assumption) => &assumption.question,
        }
    }
}

/// What a keeper says, and the status that it exits with, if it could not run its program.
pub const NO_SANDBOX: &str = "the sandbox cannot be had";
pub const NO_SANDBOX_STATUS: u8 = 125;

/// Whether a program that seems to have ended in this way never ran.
pub fn had_no_sandbox(status: Option<i32>, stderr: &str) -> bool {
    status == Some(NO_SANDBOX_STATUS.into()) && stderr.contains(NO_SANDBOX)
}

/// How a keeper sends [`Observation::OverMemory`]. A holder journals it as it does any report.
#[derive(Debug, Serialize, Deserialize)]
pub struct OverMemory {
    pub over_memory: String,
}

/// An agent's request to make a tool call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub call: Call,
}

/// A tool call. Two are equal if they would do the same thing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub input: String,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.tool, self.input)
    }
}

/// A tool call with its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EndedCall {
    /// Two calls have the same digest if they did the same thing, with the same result.
    pub digest: u64,
    /// These two are short, and only for showing.
    pub call: String,
    pub result: String,
}

/// A digest of the files in a directory. It is only ever compared with another of the same directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub u64);

/// What can be measured of an agent that says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vitals {
    /// The CPU time of the whole process tree so far.
    pub cpu: Duration,
    /// Whether a signal has suspended the agent.
    pub suspended: bool,
}

/// What keeps a living agent in a pane from being spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Dialog,
    /// A person is typing there, or reading in copy mode.
    Person,
    Unreadable,
}

/// What is where an agent in a pane used to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remains {
    Shell,
    DeadPane,
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Its holder was killed, or the machine went down.
    Lost,
    NotStarted(String),
    /// It was in a pane, where no status is to be had.
    Left(Remains),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Left(Remains::Shell) => f.write_str("has exited, and left its pane at a shell"),
            Self::Left(Remains::DeadPane) => f.write_str("has exited, and its pane is dead"),
            Self::Left(Remains::Nothing) => {
                f.write_str("has gone with its pane, or with its tmux server")
            }
            Self::Lost => f.write_str("was lost with its holder"),
            Self::NotStarted(why) => write!(f, "could not be started: {why}"),
        }
    }
}
