//! What the engine is told.

use std::sync::Arc;
use std::time::Duration;

use reveille_api::Order;
use reveille_core::action::Grounds;
use reveille_core::errand::{Outcome, Runner};
use reveille_core::forge::Answer;
use reveille_core::health::Host;
use reveille_core::observation::Fingerprint;
use reveille_core::project::Projects;
use reveille_core::source::Synced;
use reveille_core::{
    AccountName, Kind, LaunchId, QueueName, Settings, SourceName, Timestamp, WorkerName,
};
use reveille_holder::protocol::{Position, Record};
use reveille_store::Unreadable;

/// Pairs a request with its reply.
pub type Ticket = u64;

/// Why the daemon could not carry out an effect. The engine only puts it into words.
pub type Failure = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug)]
pub enum Input {
    /// A daemon's first input. With `up`, it also ends a stored `down`.
    Start {
        ticket: Ticket,
        settings: Box<Settings>,
        up: bool,
    },
    Reload {
        ticket: Ticket,
        settings: Box<Settings>,
    },
    Order {
        ticket: Ticket,
        order: Order,
    },
    /// With no daemon, a person has changed which projects the next one is to serve.
    Projects(Projects),
    /// The daemon ended this worker's agent by itself, because no step could be stored.
    Halted {
        worker: WorkerName,
        grounds: Grounds,
    },
    /// A holder has answered. It has more to tell until its records reach `end`.
    Attached {
        worker: WorkerName,
        end: Position,
    },
    Record {
        worker: WorkerName,
        record: Record,
    },
    Detached {
        worker: WorkerName,
    },
    /// The daemon could not put a launch's command line and environment together.
    Unlaunchable {
        worker: WorkerName,
        launch: LaunchId,
        why: Failure,
    },
    ErrandEnded {
        runner: Runner,
        id: LaunchId,
        outcome: Outcome,
    },
    /// `found` is `None` if the fingerprint could not be taken.
    Fingerprinted {
        worker: WorkerName,
        id: LaunchId,
        found: Option<Fingerprint>,
    },
    Synced {
        source: SourceName,
        synced: Synced,
    },
    ForgeAnswered {
        queue: QueueName,
        answers: Vec<Answer>,
        is_regular: bool,
    },
    /// Another host has committed something that may concern this one.
    News,
    CredentialsChanged(AccountName),
    /// The program of a worker whose agent has died is back, or is another.
    ProgramChanged(WorkerName),
    Host(Host),
    Delivered {
        notice: u64,
        result: Result<(), Failure>,
    },
    /// A query could not read these records.
    Unreadable(Vec<Unreadable>),
    /// The last moment before the machine slept, or its clock was set.
    TimeSkipped {
        from: Timestamp,
    },
    /// No daemon has been running on this host, or awake, since then.
    Absent {
        since: Timestamp,
    },
    /// Something for the log that the daemon did by itself.
    Note(Kind, String),
}

/// A failure to notify, from a service that has asked not to be tried again for a while.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub(crate) struct Throttled {
    pub(crate) wait: Duration,
    why: Failure,
}

impl Input {
    /// The [`Self::Delivered`] of a notice that must not be tried again within `wait`.
    pub fn throttled(notice: u64, wait: Duration, why: Failure) -> Self {
        Self::Delivered { notice, result: Err(Arc::new(Throttled { wait, why })) }
    }
}

/// What must be done about an input if its step is not committed.
pub(crate) enum Fallback {
    /// Its sender is told, and may send it again.
    Refuse { ticket: Ticket, order_id: Option<String> },
    /// Nobody would say it again, so the engine keeps it for the next step.
    Keep(Box<Input>),
}

impl Fallback {
    /// `None` for an input that comes again once the engine has loaded the store, or that its
    /// sender repeats until then.
    pub(crate) fn of(input: &Input) -> Option<Self> {
        match *input {
            Input::Start { ticket, .. } | Input::Reload { ticket, .. } => {
                Some(Self::Refuse { ticket, order_id: None })
            }
            Input::Order { ticket, ref order } => {
                Some(Self::Refuse { ticket, order_id: Some(order.id.clone()) })
            }
            Input::CredentialsChanged(_)
            | Input::ProgramChanged(_)
            | Input::Host(_)
            | Input::Delivered { .. }
            | Input::TimeSkipped { .. }
            | Input::Absent { .. }
            | Input::Note(..) => Some(Self::Keep(Box::new(input.clone()))),
            Input::Halted { .. }
            | Input::Attached { .. }
            | Input::Record { .. }
            | Input::Detached { .. }
            | Input::Unlaunchable { .. }
            | Input::ErrandEnded { .. }
            | Input::Fingerprinted { .. }
            | Input::Synced { .. }
            | Input::ForgeAnswered { .. }
            | Input::News
            | Input::Projects(_)
            | Input::Unreadable(_) => None,
        }
    }
}
