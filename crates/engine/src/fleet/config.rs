//! What a person has asked of this host as a whole: its settings, and whether it is up.

use std::sync::Arc;

use reveille_core::project::{Project, Projects, Served};
use reveille_core::record::Record;
use reveille_core::{Settings, Timestamp, WorkerName};
use reveille_store::Result;
use serde::{Deserialize, Serialize};

use crate::fact::{self, OwnFact};
use crate::transaction::Transaction;

pub(crate) struct Config {
    /// A worker that has left the config file stays in here until it has stopped.
    settings: OwnFact<Arc<Settings>>,
    uptime: OwnFact<Uptime>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Uptime {
    /// Only `up` ends it, so a guardian that restarts the daemon does not undo a `down`.
    down: bool,
    /// Since when work could have been finishing.
    pub(crate) up_at: Timestamp,
}

impl Record for Uptime {}

impl Config {
    /// Settings that this engine has run with are preferred to the stored ones, which may be unreadable.
    pub(super) fn load(known: Option<Arc<Settings>>, tx: &Transaction) -> Result<Self> {
        let mut settings = OwnFact::load(fact::SETTINGS, tx)?;
        known.into_iter().for_each(|known| *settings = known);
        Ok(Self { settings, uptime: OwnFact::load(fact::UPTIME, tx)? })
    }

    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub(super) fn set_settings(&mut self, settings: Settings) {
        *self.settings = Arc::new(settings);
    }

    /// With no daemon, a task can be added to a project that none has yet served.
    pub(crate) fn remember_project(&mut self, project: &Project) {
        if self
            .settings
            .projects
            .named(project.name.as_str())
            .is_none_or(|its| its.served == Served::No)
        {
            let Projects { all, own, .. } = &mut Arc::make_mut(&mut self.settings).projects;
            all.retain(|known| known.name != project.name);
            all.push(project.clone());
            own.get_or_insert(project.name.clone());
        }
    }

    /// For a change that is made with no daemon. The next one reads each project's config.
    pub(crate) fn set_projects(&mut self, projects: Projects) {
        Arc::make_mut(&mut self.settings).projects = projects;
    }

    pub(super) fn forget_worker(&mut self, name: &WorkerName) {
        Arc::make_mut(&mut self.settings).workers.remove(name);
    }

    pub(crate) fn is_down(&self) -> bool {
        self.uptime.down
    }

    pub(super) fn go_down(&mut self) {
        self.uptime.down = true;
    }

    /// A daemon has started, on a person's `up` or not. Returns whether that ended a `down`.
    pub(super) fn started(&mut self, up: bool, now: Timestamp) -> bool {
        let comes_up = up && self.uptime.down;
        if comes_up || self.uptime.up_at == Timestamp::default() {
            *self.uptime = Uptime { down: self.uptime.down && !up, up_at: now };
        }
        comes_up
    }

    /// Nothing could have finished before now, so the queues are not to blame for that time.
    pub(super) fn restart_uptime(&mut self, now: Timestamp) {
        self.uptime.up_at = now;
    }

    pub(crate) fn rewrite_if_named(&mut self, name: &str) {
        self.settings.rewrite_if_named(name);
        self.uptime.rewrite_if_named(name);
    }

    pub(super) fn save(&mut self, tx: &mut Transaction) -> Result<()> {
        self.settings.save(tx)?;
        self.uptime.save(tx)
    }
}
