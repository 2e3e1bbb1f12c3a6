//! The loop: observe, decide, commit, act.
//!
//! [`Engine::step`] takes a batch of [`Input`]s, makes one transaction of all that follows from
//! them, and returns the [`Effect`]s to carry out. An effect exists only once it is committed, and
//! is safe to carry out twice. So there is no separate recovery: after a crash or a failed commit,
//! the engine loads what the store has, and holders send again what it had not acknowledged.
//!
//! Apart from the store, the engine does no I/O, and it is told the time.

mod alerts;
mod batch;
mod fleet;
mod incidents;
mod link;
mod presence;
pub mod view;

use std::time::Duration;

use alerts::Alerts;
use batch::Batch;
use fleet::Fleet;
pub use link::Order;
pub use presence::{Membership, rename_host};
use reveille_api::Reply;
use reveille_core::errand::{Brief, Errand, Outcome};
use reveille_core::health::Host;
use reveille_core::settings::Route;
use reveille_core::source::{Listing, Outage as TrackerOutage, Settlement};
use reveille_core::{AccountName, Kind, LaunchId, Settings, SourceName, Timestamp, WorkerName};
use reveille_holder::protocol::{Position, Record};
use reveille_store::Store;

const STORE_RETRY: Duration = Duration::from_secs(1);

/// Pairs a request with its reply.
pub type Ticket = u64;

#[derive(Debug)]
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
        order: reveille_api::Order,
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
        why: String,
    },
    ErrandEnded {
        worker: WorkerName,
        id: LaunchId,
        outcome: Outcome,
    },
    /// A tracker that refused a settlement may still have been listed.
    Synced {
        source: SourceName,
        listing: Option<Listing>,
        outage: Option<TrackerOutage>,
    },
    /// Another host has committed something that may concern this one.
    News,
    CredentialsChanged(AccountName),
    Host(Host),
    Delivered {
        notice: u64,
        result: Result<(), String>,
    },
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

#[derive(Debug)]
pub enum Effect {
    /// Connect to the worker's holder afresh, starting one if need be, and stay connected.
    Attach(WorkerName),
    Order {
        worker: WorkerName,
        launch: LaunchId,
        number: u64,
        order: Order,
    },
    Acknowledge {
        worker: WorkerName,
        position: Position,
    },
    /// Let the worker's holder go.
    Dismiss(WorkerName),
    Reply {
        ticket: Ticket,
        reply: Reply,
    },
    /// Answer with [`Input::ErrandEnded`]. It may have been asked for before.
    Errand {
        worker: WorkerName,
        errand: Box<Errand>,
        brief: Brief,
    },
    /// Make the settlements, list the tracker, and answer with [`Input::Synced`].
    Sync {
        source: SourceName,
        settlements: Vec<Settlement>,
    },
    /// Answer with [`Input::Delivered`].
    Notify {
        notice: u64,
        route: Route,
        payload: serde_json::Value,
    },
    /// Something that queries can see has changed.
    Changed,
}

pub struct Engine<S> {
    store: S,
    /// What the store holds, and what holders have said since. `None` after a failed transaction.
    fleet: Option<Fleet>,
    surroundings: Surroundings,
    outage: Option<Outage>,
}

/// What the engine knows that is not in the store.
struct Surroundings {
    /// The path by which agents run this program. `None` if there is no daemon, and so no agents.
    reveille: Option<String>,
    rng: fastrand::Rng,
    membership: Membership,
    host: Host,
    /// For validating requests when there is no daemon to apply the config.
    draft: Option<Settings>,
}

struct Outage {
    since: Timestamp,
    retry_at: Timestamp,
    error: reveille_store::Error,
}

impl<S: Store> Engine<S> {
    pub fn new(store: S, membership: Membership, reveille: String, seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        let surroundings = Surroundings {
            reveille: Some(reveille),
            rng,
            membership,
            host: Host::default(),
            draft: None,
        };
        Self { store, fleet: None, surroundings, outage: None }
    }

    /// Admits one order while no daemon runs, by the code that a daemon would use.
    pub fn admit(
        store: S,
        membership: Membership,
        draft: Option<Settings>,
        order: reveille_api::Order,
        now: Timestamp,
    ) -> Reply {
        let mut engine = Self::new(store, membership, String::new(), 0);
        (engine.surroundings.reveille, engine.surroundings.draft) = (None, draft);
        let mut effects = engine.step(now, vec![Input::Order { ticket: 0, order }]).into_iter();
        let reply = effects.find_map(|effect| {
            if let Effect::Reply { reply, .. } = effect { Some(reply) } else { None }
        });
        reply.expect("every order is answered")
    }

    pub fn step(&mut self, now: Timestamp, inputs: Vec<Input>) -> Vec<Effect> {
        let tickets: Vec<(Ticket, Option<String>)> =
            inputs.iter().filter_map(Input::ticket).collect();
        if tickets.is_empty()
            && self.fleet.is_none()
            && self.outage.as_ref().is_some_and(|outage| now < outage.retry_at)
        {
            return Vec::new();
        }
        self.transact(now, inputs).unwrap_or_else(|error| {
            let refusal = reveille_api::Error::unavailable(format!("nothing was stored: {error}"));
            let since = self.outage.as_ref().map_or(now, |outage| outage.since);
            self.outage = Some(Outage { since, retry_at: now + STORE_RETRY, error });
            // An order that is sent again may have been stored the first time.
            let mut earlier =
                |id: String| serde_json::from_str(&self.store.read().ok()?.reply(&id).ok()??).ok();
            let answer = |(ticket, id): (_, Option<_>)| Effect::Reply {
                ticket,
                reply: id.and_then(&mut earlier).ok_or(refusal.clone()),
            };
            tickets.into_iter().map(answer).collect()
        })
    }

    fn transact(
        &mut self,
        now: Timestamp,
        inputs: Vec<Input>,
    ) -> reveille_store::Result<Vec<Effect>> {
        // Taken, so that any failure below leaves nothing in memory that the store lacks.
        let known = self.fleet.take();
        let transaction = self.store.write()?;
        let host = &self.surroundings.membership.host;
        let presence = presence::Presence::of(&*transaction, host)?;
        // Those who gave this host up have changed its workers' records.
        let known = known.filter(|_| !presence.silent);
        let mut fleet = known.map_or_else(|| Fleet::load(&*transaction, host, now), Ok)?;
        let mut batch = Batch::new(transaction, &mut fleet, &mut self.surroundings, now)?;
        batch.catch_up_with_hosts(presence)?;
        if let Some(Outage { since, error, .. }) = &self.outage {
            let message = format!(
                "the store takes writes again; from {} it did not: {error}",
                since.in_words()
            );
            batch.take(Input::Note(Kind::StoreRecovered, message))?;
        }
        inputs.into_iter().try_for_each(|input| batch.take(input))?;
        let effects = batch.commit()?;
        (self.fleet, self.outage) = (Some(fleet), None);
        Ok(effects)
    }

    /// When to call [`Engine::step`] again, if nothing happens first.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.outage
            .as_ref()
            .map(|outage| outage.retry_at)
            .or_else(|| self.fleet.as_ref()?.wake_at())
    }

    /// Since when the store has taken no writes, and why.
    pub fn outage(&self) -> Option<(Timestamp, String)> {
        self.outage.as_ref().map(|outage| (outage.since, outage.error.to_string()))
    }

    /// As of the last review.
    pub fn is_healthy(&self) -> bool {
        self.fleet.as_ref().is_some_and(|fleet| fleet.healthy && !fleet.standing.down)
    }

    pub fn is_going_down(&self) -> bool {
        self.fleet.as_ref().is_some_and(|fleet| fleet.standing.down)
    }

    /// Whether a `down` has been ordered, and every worker has stopped.
    pub fn is_down(&self) -> bool {
        self.fleet.as_ref().is_some_and(Fleet::is_down)
    }

    /// The accounts for which new credentials are worth watching.
    pub fn awaiting_credentials(&self) -> Vec<AccountName> {
        self.fleet.as_ref().map(Fleet::awaiting_credentials).unwrap_or_default()
    }

    pub fn store(&mut self) -> &mut S {
        &mut self.store
    }
}

impl Input {
    /// With the order's id, if it is one.
    fn ticket(&self) -> Option<(Ticket, Option<String>)> {
        match self {
            Self::Start { ticket, .. } | Self::Reload { ticket, .. } => Some((*ticket, None)),
            Self::Order { ticket, order } => Some((*ticket, Some(order.id.clone()))),
            Self::Attached { .. }
            | Self::Record { .. }
            | Self::Detached { .. }
            | Self::Unlaunchable { .. }
            | Self::ErrandEnded { .. }
            | Self::Synced { .. }
            | Self::News
            | Self::CredentialsChanged(_)
            | Self::Host(_)
            | Self::Delivered { .. }
            | Self::Absent { .. }
            | Self::TimeSkipped { .. }
            | Self::Note(..) => None,
        }
    }
}
