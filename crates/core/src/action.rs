//! What a worker asks its caller to carry out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::errand::Errand;
use crate::task::{Note, Recap};
use crate::worker::Message;
use crate::{ConversationId, LaunchId, Lease, ModelName, words};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Start the agent. A one-shot agent is given its `prompt` and `lease` as it starts.
    Launch {
        launch: LaunchId,
        /// Where, if not in its worker's own directory.
        place: Option<String>,
        resume: Option<ConversationId>,
        /// For an agent that can be given one only as it starts.
        model: Option<ModelName>,
        prompt: Option<Prompt>,
        lease: Option<Lease>,
    },
    /// The lease that reports are made under from now on.
    Lease(Option<Lease>),
    /// Give the agent input. This starts a turn, or joins the one under way.
    Say(Prompt),
    Allow {
        request: String,
    },
    /// Decline a tool call, and with `stop` the rest of the turn too.
    Deny {
        request: String,
        why: String,
        stop: bool,
    },
    /// Ask the agent to end its turn. The process lives on.
    Interrupt,
    /// Start an empty conversation in the same process.
    Clear,
    Compact,
    /// Ask the agent to stop its background jobs.
    StopBackground,
    /// End, after `grace`, the processes that the agent's tools have left behind.
    Sweep {
        grace: Duration,
    },
    MeasureVitals,
    /// Take a fingerprint of the directory that the agent works in.
    Fingerprint {
        id: LaunchId,
        dir: String,
    },
    /// Close an idle agent's input, so that it exits by itself. With `for_good`, no other follows it.
    Retire {
        for_good: bool,
    },
    /// End the agent and everything that it started.
    Kill(Warrant),
    /// Start an errand, in place of any that still runs. The agent has no part in it.
    Errand(Errand),
}

/// What to say, before it is put into words.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    /// Whether to include the text of the worker's task.
    pub brief: bool,
    /// Whether to repeat that text. An agent saves its conversation a moment late, so one that has
    /// been resumed may have lost the task that it was given.
    pub reminder: bool,
    /// For a follow-up that is not in the conversation of the task that it follows.
    pub recap: Option<Recap>,
    /// For a prompt that opens a turn. With none, the agent's own choice stands.
    pub model: Option<ModelName>,
    /// Whether it joins a turn that is under way.
    pub joins_turn: bool,
    pub notes: Vec<Note>,
    pub messages: Vec<Message>,
    /// The calls that the agent keeps repeating, if it is to be warned of that.
    pub loop_seen: Option<String>,
    /// Whether a cost limit applies, so that cost should be reported during the turn.
    pub metered: bool,
}

/// The recorded reason that allows a kill.
///
/// It names its launch, so that one replayed after a crash misses the next agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warrant {
    launch: LaunchId,
    grounds: Grounds,
}

impl Warrant {
    pub(crate) fn issue(launch: LaunchId, grounds: Grounds) -> Self {
        Self { launch, grounds }
    }

    pub fn launch(&self) -> LaunchId {
        self.launch
    }

    pub fn grounds(&self) -> Grounds {
        self.grounds
    }
}

words! {
    /// A confirmed fault, an exceeded limit or a person's order. There are no other grounds.
    pub enum Grounds {
        StaleLogin = "stale-login",
        Stall = "stall",
        Loop = "loop",
        RepeatedError = "repeated-error",
        WouldNotExit = "would-not-exit",
        TimeLimit = "time-limit",
        CostLimit = "cost-limit",
        Cancelled = "cancelled",
        RestartNow = "restart-now",
        DownNow = "down-now",
        /// A person ordered a restart, which waits for the turn, and the turn is stuck behind an obstacle.
        RestartObstructed = "restart-obstructed",
        /// The same, for an order to stop.
        StopObstructed = "stop-obstructed",
    }
}

impl Grounds {
    /// Whether the worker is stopping, so that no other agent follows this one.
    pub fn is_for_good(self) -> bool {
        matches!(self, Self::DownNow | Self::StopObstructed)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::StaleLogin => "its login was refused",
            Self::Stall => "it stalled",
            Self::Loop => "it kept repeating the same tool calls",
            Self::RepeatedError => "its turns keep ending in an error",
            Self::WouldNotExit => "it did not exit when its input was closed",
            Self::TimeLimit => "its task ran past max_time",
            Self::CostLimit => "its task cost more than max_cost",
            Self::Cancelled => "its task was cancelled or taken over, or has gone to another host",
            Self::RestartNow => "a person ordered `restart --now`",
            Self::DownNow => "a person ordered `down --now`",
            Self::RestartObstructed => "a person ordered a restart, and its turn could not go on",
            Self::StopObstructed => "a person ordered it to stop, and its turn could not go on",
        }
    }
}
