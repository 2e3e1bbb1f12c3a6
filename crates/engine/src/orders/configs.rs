//! The names that an order may use. With no daemon, the config file counts as well as what was
//! last applied, so that work can be queued for a worker that has yet to run.

use std::path::Path;
use std::sync::Arc;

use reveille_api::Error;
use reveille_core::project::{Project, Projects, Served, split};
use reveille_core::settings::WorkerSpec;
use reveille_core::text::{clip, suggest};
use reveille_core::{QueueName, Settings, WorkerName};

use crate::view::{no_project, no_worker};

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

    pub(super) fn projects(&self) -> &Projects {
        &self.newest().projects
    }

    /// By its name, or by the directory of its config.
    pub(super) fn project(&self, wanted: &str) -> Result<&Project, Error> {
        let projects = self.projects();
        let with_config = projects.at(wanted).filter(|project| project.config.is_some());
        let found = projects.named(wanted).or(with_config);
        match found {
            Some(project) if project.served != Served::No => Ok(project),
            Some(project) => Err(Error::not_served(Path::new(&project.dir))),
            None if wanted.starts_with('/') => Err(Error::not_served(Path::new(wanted))),
            None => Err(no_project(wanted, projects)),
        }
    }

    pub(super) fn no_queue(&self, name: &QueueName) -> Error {
        let siblings = self.newest().queues.keys().filter(|queue| queue.prefix() == name.prefix());
        let (short, known) =
            (split(name.as_str()).1, siblings.map(|queue| split(queue.as_str()).1));
        let place = match self.projects().are_many() {
            false => String::new(),
            true => format!(" in project {}", self.projects().name_of(name)),
        };
        let hint = suggest(short, known);
        Error::invalid(format!("there is no queue {:?}{place}; {hint}", clip(short, 64)))
    }

    pub(super) fn has_queue(&self, name: &QueueName) -> bool {
        // A project whose config cannot be read has no queues, and is no reason to turn work away.
        name.short() == QueueName::default() && self.projects().holds(name.as_str())
            || self.all().any(|settings| settings.queues.contains_key(name))
    }

    /// A group's name wins over a worker's, and that over the name of a table with `count`.
    pub(super) fn group_or_worker(&self, name: &str) -> Result<Vec<WorkerName>, Error> {
        let Settings { groups, workers, .. } = self.newest();
        let group = self.all().find_map(|settings| settings.groups.get(name)).cloned();
        let worker = || self.worker(&name.into()).ok().map(|_| vec![name.into()]);
        let numbered = || {
            let found = workers.keys().filter(|worker| worker.is_meant_by(name));
            Some(Vec::from_iter(found.cloned())).filter(|found| !found.is_empty())
        };
        group.or_else(worker).or_else(numbered).ok_or_else(|| {
            let known =
                groups.keys().map(String::as_str).chain(workers.keys().map(WorkerName::as_str));
            let hint = suggest(name, known);
            Error::invalid(format!("there is no group or worker {:?}; {hint}", clip(name, 64)))
        })
    }
}
