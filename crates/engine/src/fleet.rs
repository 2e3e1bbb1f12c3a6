//! What the engine keeps in memory between steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use reveille_core::settings::WorkerSpec;
use reveille_core::{
    Account, AccountName, QueueName, Settings, SourceName, Task, Timestamp, Worker, WorkerName,
    WorkerState,
};
use reveille_holder::protocol::Position;
use reveille_store::{Read, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Alerts;
use crate::batch::{Poll, Pruning};
use crate::link::Link;
use crate::presence::{ALERTS, SETTINGS, STANDING, of_host};

pub(crate) const SOURCES: &str = "sources";

pub(crate) struct Fleet {
    /// A worker that has left the config stays in here until it has stopped.
    pub(crate) settings: Arc<Settings>,
    pub(crate) standing: Standing,
    pub(crate) seats: BTreeMap<WorkerName, Seat>,
    pub(crate) accounts: BTreeMap<AccountName, Account>,
    pub(crate) alerts: Alerts,
    pub(crate) alarms: BTreeSet<(Timestamp, WorkerName)>,
    /// The workers that found no task when they last asked.
    pub(crate) hungry: BTreeSet<WorkerName>,
    /// The workers that are held with a task in hand.
    pub(crate) stranded: BTreeSet<WorkerName>,
    /// The workers that wait for their turn to land, or for another host to push.
    pub(crate) landers: BTreeSet<WorkerName>,
    pub(crate) polls: BTreeMap<SourceName, Poll>,
    pub(crate) schedules_at: Option<Timestamp>,
    /// When this host next shows that it lives.
    pub(crate) beat_at: Option<Timestamp>,
    /// By the database's clock: since when it has done so without a gap, and when it last did.
    pub(crate) connected: (Timestamp, Timestamp),
    pub(crate) pruning: Pruning,
    pub(crate) backoff_ends: Option<Timestamp>,
    pub(crate) review_at: Option<Timestamp>,
    pub(crate) healthy: bool,
    pub(crate) loaded_at: Timestamp,
    /// Whether no step has run since the load.
    pub(crate) fresh: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Standing {
    /// Only `up` ends it, so a guardian that restarts the daemon does not undo a `down`.
    pub(crate) down: bool,
    pub(crate) up_at: Timestamp,
}

pub(crate) struct Seat {
    pub(crate) worker: Worker,
    pub(crate) link: Link,
    pub(crate) contact: Contact,
    pub(crate) alarm: Option<Timestamp>,
    /// How much has been read since the seat was saved. Output that changes nothing can wait.
    pub(crate) unsaved_bytes: usize,
    pub(crate) acknowledged: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contact {
    /// No connection has been asked for.
    None,
    Sought,
    /// Nothing is decided until the journal has been read to `end`.
    CatchingUp {
        end: Position,
    },
    Live,
    Dismissed,
}

impl Seat {
    pub(crate) fn new(mut worker: Worker, link: Link, now: Timestamp) -> Self {
        worker.lose_contact(now);
        Self {
            worker,
            link,
            contact: Contact::None,
            alarm: None,
            unsaved_bytes: 0,
            acknowledged: Position::default(),
        }
    }
}

pub(crate) fn fact<T: DeserializeOwned + Default>(store: &dyn Read, name: &str) -> Result<T> {
    Ok(store.fact(name)?.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
}

impl Fleet {
    pub(crate) fn load(store: &dyn Read, host: &str, now: Timestamp) -> Result<Self> {
        let mut seats = BTreeMap::new();
        for worker in store.workers()?.into_iter().filter(|worker| worker.host == host) {
            let link = serde_json::from_str(&store.link(worker.name())?)?;
            seats.insert(worker.name().clone(), Seat::new(worker, link, now));
        }
        Ok(Self {
            settings: Arc::new(fact(store, &of_host(SETTINGS, host))?),
            standing: fact(store, &of_host(STANDING, host))?,
            seats,
            accounts: store
                .accounts()?
                .into_iter()
                .map(|account| (account.name.clone(), account))
                .collect(),
            alerts: fact(store, &of_host(ALERTS, host))?,
            alarms: BTreeSet::new(),
            hungry: BTreeSet::new(),
            stranded: BTreeSet::new(),
            landers: BTreeSet::new(),
            polls: BTreeMap::new(),
            schedules_at: Some(now),
            beat_at: (!host.is_empty()).then_some(now),
            connected: Default::default(),
            pruning: Pruning::default(),
            backoff_ends: Some(now),
            review_at: Some(now),
            healthy: false,
            loaded_at: now,
            fresh: true,
        })
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let alarm = self.alarms.first().map(|(time, _)| *time);
        let feeds = self.polls.values().map(Poll::due).chain([
            self.schedules_at,
            self.beat_at,
            self.pruning.due(),
        ]);
        [alarm, self.backoff_ends, self.review_at, self.alerts.wake_at()]
            .into_iter()
            .chain(feeds)
            .flatten()
            .min()
    }

    pub(crate) fn is_down(&self) -> bool {
        self.standing.down
            && self.seats.values().all(|seat| seat.worker.state() == WorkerState::Stopped)
    }

    pub(crate) fn account_of(&self, worker: &Worker) -> Option<AccountName> {
        Some(worker.account(self.settings.workers.get(worker.name())?).clone())
    }

    pub(crate) fn workers_of(&self, account: &AccountName) -> Vec<WorkerName> {
        let workers = self.seats.values().map(|seat| &seat.worker);
        workers
            .filter(|worker| self.account_of(worker).as_ref() == Some(account))
            .map(|worker| worker.name().clone())
            .collect()
    }

    /// Whether it is one that the queue prefers, or all of those are held.
    pub(crate) fn may_serve(&self, name: &WorkerName, queue: &QueueName) -> bool {
        let preferred = self.settings.queues.get(queue).map_or(&[][..], |queue| &queue.prefer);
        let available = |name| {
            self.seats.get(name).is_some_and(|seat: &Seat| seat.worker.state().is_available())
        };
        preferred.contains(name) || !preferred.iter().any(available)
    }

    /// Whether an idle worker on another account than `held` could take a task over.
    pub(crate) fn has_relief(&self, task: &Task, held: &AccountName) -> bool {
        let could = |name: &WorkerName| {
            let idle =
                self.seats.get(name).is_some_and(|seat| seat.worker.state() == WorkerState::Idle);
            let fits = |spec: &WorkerSpec| {
                spec.account != *held && spec.queues.contains(&task.terms.queue)
            };
            idle && self.settings.workers.get(name).is_some_and(fits)
                && self.may_serve(name, &task.terms.queue)
        };
        task.terms.pinned_to.is_none() && self.hungry.iter().any(could)
    }

    pub(crate) fn awaiting_credentials(&self) -> Vec<AccountName> {
        // A worker with a stale login holds its account's turn, or waits for one that does.
        let awaiting = |account: &&Account| {
            let canary = account.canary().and_then(|name| self.seats.get(name));
            account.awaits_credentials()
                || canary.is_some_and(|seat| seat.worker.awaits_credentials())
        };
        self.accounts.values().filter(awaiting).map(|account| account.name.clone()).collect()
    }
}
