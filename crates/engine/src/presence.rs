//! What the store holds for each host.

use std::time::Duration;

use reveille_api::Command;
use reveille_core::{Settings, Timestamp, WorkerName};
use reveille_store::{Read, Result, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fleet::fact;

pub(crate) const SETTINGS: &str = "settings";
pub(crate) const STANDING: &str = "standing";
pub(crate) const ALERTS: &str = "alerts";
pub(crate) const PRESENCE: &str = "presence";
pub(crate) const HOST_FACTS: [&str; 4] = [SETTINGS, STANDING, ALERTS, PRESENCE];

/// Who a daemon is to the others. The default is for one that has its store to itself, where a
/// machine's change of name must not make it another host.
#[derive(Clone, Debug, Default)]
pub struct Membership {
    pub host: String,
    /// Tells it from another daemon that has been given the same name.
    pub place: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Presence {
    /// By the database's clock.
    pub(crate) heard_at: Timestamp,
    pub(crate) lease: Duration,
    pub(crate) place: String,
    pub(crate) silent: bool,
    /// Whether it has stopped, on a person's order.
    pub(crate) down: bool,
    pub(crate) mail: Vec<Mail>,
}

/// What one host leaves for another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mail {
    /// The worker's task has changed.
    Stir(WorkerName),
    Order {
        from: String,
        command: Command,
    },
}

impl Presence {
    pub(crate) fn of(store: &dyn Read, host: &str) -> Result<Self> {
        if host.is_empty() { Ok(Self::default()) } else { fact(store, &of_host(PRESENCE, host)) }
    }
}

pub(crate) fn of_host(name: &str, host: &str) -> String {
    format!("{name} {host}")
}

/// One fact of every host, each with the host's name.
pub(crate) fn of_all<T: DeserializeOwned>(
    store: &dyn Read,
    name: &str,
) -> Result<Vec<(String, T)>> {
    store
        .facts(&of_host(name, ""))?
        .into_iter()
        .map(|(host, json)| Ok((host, serde_json::from_str(&json)?)))
        .collect()
}

pub(crate) fn whole_fleet(store: &dyn Read) -> Result<Settings> {
    Ok(of_all(store, SETTINGS)?
        .into_iter()
        .map(|(_, settings)| settings)
        .reduce(Settings::join)
        .unwrap_or_default())
}

/// Makes a fleet that had its store to itself one host of a shared one, or the reverse.
pub fn rename_host(store: &mut dyn Write, from: &str, to: &str) -> Result<()> {
    for name in HOST_FACTS {
        let value = store.fact(&of_host(name, from))?.filter(|_| name != PRESENCE);
        store.delete_fact(&of_host(name, from))?;
        value.map(|value| store.set_fact(&of_host(name, to), &value)).transpose()?;
    }
    for mut worker in store.workers()?.into_iter().filter(|worker| worker.host == from) {
        to.clone_into(&mut worker.host);
        store.save_worker(&worker, &store.link(worker.name())?)?;
    }
    Ok(())
}
