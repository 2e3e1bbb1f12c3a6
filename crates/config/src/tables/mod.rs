//! The tables of `reveille.toml`. Each file has a struct with a field for each key of one table,
//! and what turns that struct into its part of the [`Config`].
//!
//! A field's doc comment is its description in the schema, which editors show to the user.

mod account;
mod env;
mod group;
mod heal;
mod notify;
mod proposals;
mod queue;
mod references;
mod retention;
mod schedule;
mod source;
mod store;
mod worker;

use std::collections::BTreeMap;

use reveille_core::settings::Heal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Document, Place};
use crate::value::Name;
use crate::{Config, Presence, Result, warnings};

/// The config of a fleet of coding agents.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields, title = crate::FILE_NAME)]
pub(crate) struct ConfigFile {
    /// This host's name, in notifications and to other hosts. By default, the machine's.
    host: Option<String>,
    /// The workers, by name.
    #[serde(default)]
    worker: BTreeMap<String, worker::WorkerTable>,
    /// What shares a login and a rate limit, by name.
    #[serde(default)]
    account: BTreeMap<String, account::AccountTable>,
    /// The rules for each queue's tasks, by the queue's name.
    #[serde(default)]
    queue: BTreeMap<String, queue::QueueTable>,
    /// Workers that start and stop together, by the group's name.
    #[serde(default)]
    group: BTreeMap<String, group::GroupTable>,
    /// The trackers that feed a queue, by name.
    #[serde(default)]
    source: BTreeMap<String, source::SourceTable>,
    /// Tasks that are added at set times, by name.
    #[serde(default)]
    schedule: BTreeMap<String, schedule::ScheduleTable>,
    /// The patience of each remedy. A worker can set any of these keys for itself.
    #[serde(default)]
    heal: heal::HealTable,
    /// How a person is reached.
    #[serde(default)]
    notify: notify::NotifyTable,
    /// The bounds on work that agents propose.
    #[serde(default)]
    proposals: proposals::ProposalsTable,
    /// How long what is over is kept.
    #[serde(default)]
    retention: retention::RetentionTable,
    /// A PostgreSQL database that several hosts share.
    #[serde(default)]
    store: store::StoreTable,
}

impl ConfigFile {
    /// Each table is built after those that it can refer to.
    pub(crate) fn build(&self, document: &Document, missing: Presence) -> Result<Config> {
        let root = document.root();
        let mut config = Config { path: document.path.to_owned(), ..Config::default() };
        config.settings.host = self.host.clone().unwrap_or_else(reveille_os::host_name);
        config.settings.retention = self.retention.build();
        config.settings.proposals = self.proposals.build();
        self.store.add(&root.at("store"), &mut config)?;
        self.notify.add(&root.at("notify"), &mut config);

        let mut inherited =
            worker::Inherited { heal: self.heal.over(Heal::default()), accounts: BTreeMap::new() };
        for (place, account) in named(&root.at("account"), &self.account)? {
            let (spec, variables) = account.build(&place, missing)?;
            config.settings.accounts.insert(place.key().into(), spec);
            inherited.accounts.insert(place.key().into(), variables);
        }
        for (place, worker) in named(&root.at("worker"), &self.worker)? {
            worker.add(&place, &inherited, missing, &mut config)?;
        }
        for (place, queue) in named(&root.at("queue"), &self.queue)? {
            let spec = queue.build(&place, &config, missing)?;
            config.settings.queues.insert(place.key().into(), spec);
        }
        group::add_all(&named(&root.at("group"), &self.group)?, &mut config.settings)?;
        for (place, source) in named(&root.at("source"), &self.source)? {
            let (spec, tracker) = source.build(&place, &config.settings, missing)?;
            config.settings.sources.insert(place.key().into(), spec);
            config.trackers.insert(place.key().into(), tracker);
        }
        for (place, schedule) in named(&root.at("schedule"), &self.schedule)? {
            let spec = schedule.build(&place, &config.settings)?;
            config.settings.schedules.insert(place.key().to_owned(), spec);
        }
        config.warnings = warnings::find(&config);
        Ok(config)
    }
}

/// The tables `[kind.NAME]`, each with its place, whose key is the name.
fn named<'a, T>(
    kind: &Place<'a>,
    tables: &'a BTreeMap<String, T>,
) -> Result<Vec<(Place<'a>, &'a T)>> {
    if let Some(name) = tables.keys().find(|name| !Name::is_valid(name)) {
        let message = format!("{name:?} cannot name a {}", kind.key());
        return Err(kind.at(name).key_error(message).help(Name::RULE));
    }
    Ok(tables.iter().map(|(name, table)| (kind.at(name), table)).collect())
}

/// The help for a path that leads nowhere.
const CORRECT_THE_PATH: &str = "create it, or correct the path, which is relative to the config";
