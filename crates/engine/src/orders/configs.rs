//! The names that an order may use. With no daemon, the config file counts as well as what was
//! last applied, so that work can be queued for a worker that has yet to run.

use std::sync::Arc;

use reveille_api::Error;
use reveille_core::settings::WorkerSpec;
use reveille_core::text::{clip, suggest};
use reveille_core::{QueueName, Settings, WorkerName};

use crate::view::no_worker;

pub(super) struct Configs<'a> {
    applied: Arc<Settings>,
    draft: Option<&'a Settings>,
}

impl<'a> Configs<'a> {
    pub(super) fn new(applied: Arc<Settings>, draft: Option<&'a Settings>) -> Self {
        Self { applied, draft }
    }

    pub(super) fn newest(&self) -> &Settings {
        self.draft.unwrap_or(&self.applied)
    }

    fn all(&self) -> impl Iterator<Item = &Settings> {
        self.draft.into_iter().chain([&*self.applied])
    }

    pub(super) fn worker(&self, name: &WorkerName) -> Result<&WorkerSpec, Error> {
        self.all()
            .find_map(|settings| settings.workers.get(name))
            .ok_or_else(|| no_worker(name, self.newest()))
    }

    pub(super) fn no_queue(&self, name: &QueueName) -> Error {
        let hint = suggest(name.as_str(), self.newest().queues.keys().map(QueueName::as_str));
        Error::invalid(format!("there is no queue {:?}; {hint}", clip(name.as_str(), 64)))
    }

    pub(super) fn has_queue(&self, name: &QueueName) -> bool {
        self.all().any(|settings| settings.queues.contains_key(name))
    }

    /// A group's name wins over a worker's.
    pub(super) fn group_or_worker(&self, name: &str) -> Result<Vec<WorkerName>, Error> {
        let group = self.all().find_map(|settings| settings.groups.get(name)).cloned();
        group.or_else(|| self.worker(&name.into()).ok().map(|_| vec![name.into()])).ok_or_else(
            || {
                let Settings { groups, workers, .. } = self.newest();
                let known =
                    groups.keys().map(String::as_str).chain(workers.keys().map(WorkerName::as_str));
                let hint = suggest(name, known);
                Error::invalid(format!("there is no group or worker {:?}; {hint}", clip(name, 64)))
            },
        )
    }
}
