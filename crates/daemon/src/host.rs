//! Looking at the machine, for the health checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use reveille_agents::{AGENTS, Profile};
use reveille_api::{Home, Query, Reply, view};
use reveille_config::{Config, Presence};
use reveille_core::health::{Host, Survey};
use reveille_engine::view::{Context, answer, doctor};
use reveille_store::{Database, Store};

use crate::Supervisor;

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
    pub(crate) store_error: Option<String>,
    pub(crate) heartbeat_error: Option<String>,
}

impl Observer {
    /// `doctor` has an answer even when the store has none.
    pub(crate) fn answer(&self, query: Query, store: &mut Database, daemon: view::Daemon) -> Reply {
        let diff = |work: &_| reveille_errands::diff(work, &self.home.worktrees());
        let context = Context { now: crate::now(), daemon, host: &|| self.look(), diff: &diff };
        match (store.read(), query) {
            (Ok(read), query) => answer(query, &*read, &context),
            (Err(error), Query::Doctor) => {
                let host = Host { store_error: Some(error.to_string()), ..self.look() };
                reveille_api::reply(doctor(
                    &Survey { settings: self.config.settings.clone(), host, ..Survey::default() },
                    context.now,
                ))
            }
            (Err(error), _) => Err(crate::store::failure(error)),
        }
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
            store_error: self.store_error.clone(),
            heartbeat_error: self.heartbeat_error.clone(),
            drift: self.supervisor.and_then(|_| self.drift()),
            missing: self.missing(),
            stop_hooks: reveille_config::stop_hook::in_fleet(&self.config),
            tested_versions: AGENTS.iter().filter_map(tested).collect(),
        }
    }

    fn drift(&self) -> Option<String> {
        let path = self.config.path.display();
        let file = match Config::load(&self.config.path, Presence::Ignored) {
            Ok(file) if file == *self.config => return None,
            Ok(file) => file,
            Err(error) => return Some(format!("the config on disk cannot be applied: {error}")),
        };
        let (declared, running) = (file.programs.len(), self.config.programs.len());
        let workers = if declared == running {
            String::new()
        } else {
            format!(": it declares {declared} workers, and {running} run")
        };
        Some(format!("{path} has changed since it was applied{workers}"))
    }

    fn missing(&self) -> Vec<String> {
        let mut problems = BTreeSet::new();
        let failing = self.config.programs.iter().filter_map(|(name, program)| {
            let variables = program
                .check_workdir()
                .map_err(|error| error.to_string())
                .and_then(|()| program.variables().map_err(|error| error.to_string()));
            let problem = variables
                .and_then(|variables| program.find(&variables).map_err(|error| error.to_string()))
                .err()?;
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
        let gone = repos.filter(|(_, path)| !std::path::Path::new(path).is_dir());
        failing
            .chain(gone.map(|(name, path)| {
                format!("the repository of queue {name}, {path}, does not exist")
            }))
            .collect()
    }
}
