//! The tables of `reveille.toml`. Each file has a struct with a field for each key of one table,
//! and what turns that struct into its part of the [`Config`].
//!
//! A field's doc comment is its description in the schema, which editors show to the user.

mod account;
mod env;
mod forge;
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
use crate::{Config, MissingPaths, Result, warnings};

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
    /// The forges on which queues open pull requests, by name.
    #[serde(default)]
    forge: BTreeMap<String, forge::ForgeTable>,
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
    pub(crate) fn build(&self, document: &Document, missing: MissingPaths) -> Result<Config> {
        let root = document.root();
        let mut config = Config { path: document.path.to_owned(), ..Config::default() };
        config.settings.host = self.host.clone().unwrap_or_else(reveille_os::host_name);
        config.settings.retention = self.retention.build();
        config.settings.proposals = self.proposals.build();
        self.store.add(&root.at("store"), &mut config)?;
        self.notify.add(&root.at("notify"), &mut config);

        self.add_workers(&root, missing, &mut config)?;
        self.add_work(&root, missing, &mut config)?;
        group::add_all(&named(&root.at("group"), &self.group)?, &mut config.settings)?;
        config.warnings = warnings::find(&config, |queue| self.queue.contains_key(queue));
        Ok(config)
    }

    /// Its own workers are never run, and are only there for its other tables to name.
    pub(crate) fn build_project(&self, document: &Document, fleet: &Config) -> Result<Config> {
        let (root, path) = (document.root(), document.path.to_owned());
        let mut config = Config { path, store: fleet.store.clone(), ..Config::default() };
        self.add_workers(&root, MissingPaths::Allow, &mut config)?;
        config.programs.retain(|_, program| !program.adopted);
        for (name, spec) in fleet.settings.workers.iter().filter(|(_, spec)| !spec.is_adopted()) {
            let known = config.settings.workers.entry(name.clone()).or_insert(spec.clone());
            known.queues.extend(spec.short_queues());
        }
        self.add_work(&root, MissingPaths::Refuse, &mut config)?;
        let queues = &mut config.settings.queues;
        for reviews in Vec::from_iter(queues.values().filter_map(|queue| queue.reviewer.clone())) {
            queues.entry(reviews).or_default();
        }
        Ok(config)
    }

    fn add_workers<'a>(
        &'a self,
        root: &Place<'a>,
        missing: MissingPaths,
        config: &mut Config,
    ) -> Result<()> {
        let mut inherited =
            worker::Inherited { heal: self.heal.over(Heal::default()), accounts: BTreeMap::new() };
        for (place, account) in named(&root.at("account"), &self.account)? {
            let (spec, variables) = account.build(&place, missing)?;
            config.settings.accounts.insert(place.key().into(), spec);
            inherited.accounts.insert(place.key().into(), variables);
        }
        for (place, worker) in named(&root.at("worker"), &self.worker)? {
            worker.add(&place, &inherited, missing, config)?;
        }
        if config.programs.values().any(|program| program.sandbox.is_some()) {
            let files = inherited.accounts.values().flat_map(|variables| variables.files());
            config.account_env_files = files.map(Into::into).collect();
        }
        Ok(())
    }

    /// The tables that each project has for itself.
    fn add_work<'a>(
        &'a self,
        root: &Place<'a>,
        missing: MissingPaths,
        config: &mut Config,
    ) -> Result<()> {
        let mut forges = BTreeMap::new();
        for (place, forge) in named(&root.at("forge"), &self.forge)? {
            forges.insert(place.key().to_owned(), forge.build(&place, missing)?);
        }
        for (place, queue) in named(&root.at("queue"), &self.queue)? {
            let mut spec = queue.build(&place, config, missing)?;
            let forge = queue.forge(&place, &forges, &mut spec, missing)?;
            config.forges.extend(forge.map(|forge| (place.key().into(), forge)));
            config.settings.queues.insert(place.key().into(), spec);
        }
        for (place, source) in named(&root.at("source"), &self.source)? {
            let (spec, tracker) = source.build(&place, &config.settings, missing)?;
            config.settings.sources.insert(place.key().into(), spec);
            config.trackers.insert(place.key().into(), tracker);
        }
        for (place, schedule) in named(&root.at("schedule"), &self.schedule)? {
            let spec = schedule.build(&place, &config.settings)?;
            config.settings.schedules.insert(place.key().to_owned(), spec);
        }
        Ok(())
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
