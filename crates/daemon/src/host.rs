//! Looking at the machine, for the health checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use reveille_agents::{AGENTS, Profile};
use reveille_api::{Home, Query, Reply, view};
use reveille_config::{Config, MissingPaths};
use reveille_core::errand::Change;
use reveille_core::health::{Host, Shortage, StoreError, Survey};
use reveille_engine::view::{Context, answer, doctor};
use reveille_engine::{RequestError, recorded_projects};
use reveille_store::{Database, Store, Unreadable};

use crate::Supervisor;
use crate::changes::TaskChange;
use crate::store::Location;

/// Free space is rounded down to this, so that each write does not count as news.
const DISK_STEP: u64 = 16 << 20;
const AMPLE_DISK: u64 = 2 << 30;

/// What is needed to look, from any thread.
#[derive(Clone, Debug)]
pub(crate) struct Observer {
    pub(crate) home: Home,
    pub(crate) config: Arc<Config>,
    /// `None` if no daemon is running.
    pub(crate) supervisor: Option<Supervisor>,
    pub(crate) store_error: Option<StoreError>,
    pub(crate) heartbeat_error: Option<String>,
}

/// A query's reply, and what it found wrong with the store on the way.
pub(crate) struct Answer {
    pub(crate) reply: Reply,
    pub(crate) unreadable: Vec<Unreadable>,
    pub(crate) failure: Option<reveille_store::Error>,
}

pub(crate) fn describe(error: &reveille_store::Error) -> StoreError {
    StoreError { why: error.to_string(), needs_a_person: error.needs_a_person() }
}

pub(crate) fn shortage(home: &Home) -> Option<Shortage> {
    let rooms = [
        (Shortage::Disk, reveille_os::disk_room(home.path()).ok()),
        (Shortage::Memory, reveille_os::memory_room()),
    ];
    rooms
        .into_iter()
        .find_map(|(of, room)| room.filter(|it| of.applies(it.free, it.total)).map(|_| of))
}

impl Observer {
    pub(crate) fn new(home: Home, config: Arc<Config>, supervisor: Option<Supervisor>) -> Self {
        Self { home, config, supervisor, store_error: None, heartbeat_error: None }
    }

    /// `store` is a connection that has been kept, or is given a new one that may be.
    pub(crate) fn answer(
        &self,
        query: Query,
        store: &mut Option<Database>,
        daemon: view::Daemon,
    ) -> Answer {
        let diff = |change: Change| TaskChange::open(change, &self.home)?.text();
        let now = crate::now();
        let (is_doctor, mut unreadable) = (matches!(query, Query::Doctor), Vec::new());
        let ask = || {
            let location = || Location::of(&self.home, &self.config);
            let open = || Ok::<_, RequestError>(location()?.open_to_read()?);
            let database = store.take().map_or_else(open, Ok)?;
            let read = store.insert(database).read()?;
            // With no daemon, they may have changed since its config was applied.
            let mut projects = &self.config.settings.projects;
            let recorded = match self.supervisor {
                Some(_) => Default::default(),
                None => recorded_projects(&*read, &location()?.membership().host)?,
            };
            if !recorded.all.is_empty() {
                projects = &recorded;
            }
            let context = Context { now, daemon, projects, host: &|| self.look(), diff: &diff };
            let answered = answer(query, &*read, &context);
            unreadable = read.take_unreadable();
            answered
        };
        let (reply, failure) = match ask() {
            Ok(value) => (Ok(value), None),
            Err(RequestError::Refused(refusal)) => (Err(refusal), None),
            // `doctor` has an answer even when the store has none.
            Err(RequestError::Store(error)) if is_doctor => {
                let seen = self.look();
                let host = Host {
                    store_error: seen.store_error.clone().or(Some(describe(&error))),
                    ..seen
                };
                let survey =
                    Survey { settings: self.config.settings.clone(), host, ..Survey::default() };
                (reveille_api::reply(doctor(&survey, now)), Some(error))
            }
            Err(RequestError::Store(error)) => (Err(crate::store::failure(&error)), Some(error)),
        };
        store.take_if(|_| failure.is_some());
        Answer { reply, unreadable, failure }
    }

    pub(crate) fn look(&self) -> Host {
        let tested = |agent: &&Profile| Some((agent.name.into(), agent.tested_version?.to_owned()));
        let free = reveille_os::free_bytes(self.home.path()).ok();
        Host {
            daemon_running: self.supervisor.is_some(),
            guarded: self.supervisor == Some(Supervisor::Guardian),
            service: self.supervisor == Some(Supervisor::Service)
                || crate::service::is_installed(&self.home),
            free_bytes: free.map(|free| (free - free % DISK_STEP).min(AMPLE_DISK)),
            shortage: shortage(&self.home),
            store_error: self.store_error.clone(),
            heartbeat_error: self.heartbeat_error.clone(),
            drift: self.supervisor.and_then(|_| self.drift()),
            missing: self.missing(),
            stop_hooks: reveille_config::stop_hook::in_fleet(&self.config),
            tested_versions: AGENTS.iter().filter_map(tested).collect(),
        }
    }

    fn drift(&self) -> Option<String> {
        let file = match crate::projects::read_again(&self.home, &self.config, MissingPaths::Allow)
        {
            Ok(file) => file,
            Err(error) => return Some(format!("the config on disk cannot be applied: {error}")),
        };
        let path = self.config.first_difference(&file)?;
        let (declared, running) = (file.programs.len(), self.config.programs.len());
        let workers = if declared == running {
            String::new()
        } else {
            format!(": it declares {declared} workers, and {running} run")
        };
        Some(format!("{} has changed since it was applied{workers}", path.display()))
    }

    fn missing(&self) -> Vec<String> {
        let mut problems = BTreeSet::new();
        let failing = self.config.programs.iter().filter_map(|(name, program)| {
            let problem = crate::launch::find(program).err()?.to_string();
            problems
                .insert(problem.clone())
                .then(|| format!("worker {name} could not be launched: {problem}"))
        });
        let repos = self
            .config
            .settings
            .queues
            .iter()
            .filter_map(|(name, queue)| Some((name, &queue.repo.as_ref()?.path)));
        // A project that is held for this has a finding of its own.
        let gone = repos.filter(|(name, path)| {
            !std::path::Path::new(path).is_dir()
                && !self.config.settings.projects.holds(name.as_str())
        });
        failing
            .chain(gone.map(|(name, path)| {
                format!("the repository of queue {name}, {path}, does not exist")
            }))
            .chain(reveille_config::git::problem(&self.config))
            .collect()
    }
}
