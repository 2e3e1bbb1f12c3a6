//! Facts: the few named records that belong to the fleet or to one host.
//!
//! A fact that cannot be read counts as absent, and the store notes it for `repair`.

use std::ops::{Deref, DerefMut};

use reveille_core::record::{self, Record};
use reveille_store::{Key, Read, Result};

use crate::transaction::Transaction;

/// Those of each host. The names are part of the store's format.
pub(crate) const SETTINGS: &str = "settings";
pub(crate) const UPTIME: &str = "standing";
pub(crate) const OUTBOX: &str = "alerts";
pub(crate) const PRESENCE: &str = "presence";
pub(crate) const DISPATCHER: &str = "dispatcher";
pub(crate) const OF_EACH_HOST: [&str; 5] = [SETTINGS, UPTIME, OUTBOX, PRESENCE, DISPATCHER];

/// Those of the whole fleet.
pub(crate) const INCIDENTS: &str = "incidents";
pub(crate) const BREAKERS: &str = "breakers";
pub(crate) const GATHERED: &str = "gathered";
pub(crate) const NIGHT: &str = "night";
pub(crate) const PROPOSED: &str = "proposed";
pub(crate) const PULL_REQUESTS: &str = "pull-requests";
pub(crate) const SCHEDULES: &str = "schedules";
pub(crate) const SOURCES: &str = "sources";
pub(crate) const ROLLBACK: &str = "rollback";

pub(crate) fn of_host(name: &str, host: &str) -> String {
    format!("{name} {host}")
}

pub(crate) fn read<R: Record + Default>(store: &dyn Read, name: &str) -> Result<R> {
    Ok(store.fact(name)?.and_then(|text| decode(store, name, &text)).unwrap_or_default())
}

/// One fact of every host, each with the host's name.
pub(crate) fn of_all_hosts<R: Record>(store: &dyn Read, name: &str) -> Result<Vec<(String, R)>> {
    let found = store.facts(&of_host(name, ""))?.into_iter();
    let read = |(host, text): (String, String)| {
        decode(store, &of_host(name, &host), &text).map(|value| (host, value))
    };
    Ok(found.filter_map(read).collect())
}

fn decode<R: Record>(store: &dyn Read, name: &str, text: &str) -> Option<R> {
    let note = |error: &_| store.note_unreadable(Key::Fact(name.to_owned()), error, text);
    record::decode(text).inspect_err(note).ok()
}

/// An upgrade for a fact that was a bare map, and is now a struct with that map in `field`.
pub(crate) fn nest(fields: &mut serde_json::Map<String, serde_json::Value>, field: &str) {
    let map = std::mem::take(fields);
    fields.insert(field.to_owned(), map.into());
}

/// A fact that is kept in memory, usually one of this host's own. Any change to it is saved with the step.
pub(crate) struct OwnFact<R> {
    name: String,
    value: R,
    stored: Stored<R>,
}

enum Stored<R> {
    Same,
    /// It has been borrowed for a change, when it was this.
    Was(R),
    Missing,
}

impl<R: Record + Clone + Default + PartialEq> OwnFact<R> {
    pub(crate) fn load(name: &str, tx: &Transaction) -> Result<Self> {
        Self::load_named(of_host(name, tx.host()), tx)
    }

    /// One of the whole fleet must be loaded again for each step, if other hosts may change it.
    pub(crate) fn load_named(name: String, tx: &Transaction) -> Result<Self> {
        Ok(Self { value: read(tx.read(), &name)?, name, stored: Stored::Same })
    }

    /// If this is the fact that `name` means, it is written again from memory.
    pub(crate) fn rewrite_if_named(&mut self, name: &str) {
        if self.name == name {
            self.stored = Stored::Missing;
        }
    }

    pub(crate) fn save(&mut self, tx: &mut Transaction) -> Result<()> {
        match std::mem::replace(&mut self.stored, Stored::Same) {
            Stored::Same => Ok(()),
            Stored::Was(old) if old == self.value => Ok(()),
            Stored::Was(_) | Stored::Missing => tx.set_fact(&self.name, &self.value),
        }
    }
}

impl<R> Deref for OwnFact<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.value
    }
}

impl<R: Clone> DerefMut for OwnFact<R> {
    fn deref_mut(&mut self) -> &mut R {
        if let Stored::Same = self.stored {
            self.stored = Stored::Was(self.value.clone());
        }
        &mut self.value
    }
}
