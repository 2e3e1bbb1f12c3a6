//! How far the engine has got with a worker's holder, in each direction. It is stored with the worker.

use std::collections::VecDeque;
use std::time::Duration;

use reveille_agents::{Invocation, Session};
use reveille_core::{LaunchId, Lease, Warrant};
use reveille_holder::protocol::Position;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Link {
    /// The last record that has been acted on.
    pub(crate) read: Position,
    pub(crate) run: Option<Run>,
}

/// The present launch.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) launch: LaunchId,
    pub(crate) token: String,
    pub(crate) session: Session,
    /// How many orders the holder has carried out, and those that follow.
    pub(crate) applied: u64,
    pub(crate) orders: VecDeque<Order>,
    /// The number of the last order sent on the present connection.
    #[serde(skip)]
    pub(crate) sent: u64,
}

/// An order for a holder, without the secrets that the daemon adds to a spawn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Spawn {
        invocation: Invocation,
        place: Option<String>,
        token: String,
        lease: Option<Lease>,
        linger: Duration,
    },
    Write(String),
    CloseInput,
    Lease(Option<Lease>),
    Measure,
    Sweep {
        grace: Duration,
    },
    Kill(Warrant),
}

impl Run {
    pub(crate) fn confirm(&mut self, applied: u64) {
        while self.applied < applied && self.orders.pop_front().is_some() {
            self.applied += 1;
        }
    }

    pub(crate) fn take_unsent(&mut self) -> Vec<(u64, Order)> {
        let numbered =
            (self.applied + 1..).zip(&self.orders).filter(|(number, _)| *number > self.sent);
        let unsent = numbered.map(|(number, order)| (number, order.clone())).collect();
        self.sent = self.applied + self.orders.len() as u64;
        unsent
    }
}
