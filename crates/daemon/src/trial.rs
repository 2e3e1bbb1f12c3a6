//! A person's command, run as a worker's agent would be.

use std::path::{Path, PathBuf};
use std::process::Command;

use reveille_api::Home;
use reveille_config::Config;
use reveille_core::WorkerName;
use reveille_core::errand::Runner;
use reveille_sandbox::{Confinement, Orphans, Policy};

use crate::launch::{self, Error};
use crate::walls;

pub struct Trial {
    pub command: Command,
    /// What it should find nothing in.
    pub hidden: Vec<PathBuf>,
}

impl Trial {
    /// It runs in the workspace of the worker's that `here` is in, or else where its agent starts.
    pub fn new(
        worker: &WorkerName,
        here: Option<&Path>,
        words: &[String],
        config: &Config,
        home: &Home,
    ) -> Result<Self, Error> {
        reveille_sandbox::check()?;
        let program = config.programs.get(worker).ok_or(Error::NotConfigured)?;
        let in_workdir = |source| Error::Workdir { path: program.workdir.clone(), source };
        program.check_workdir()?;
        std::fs::create_dir_all(&program.workdir).map_err(in_workdir)?;
        let own = home.worktrees().join(worker.as_str());
        let workspace = here.and_then(|here| {
            Some(own.join(here.strip_prefix(own.canonicalize().ok()?).ok()?.components().next()?))
        });
        let start = here.filter(|_| workspace.is_some()).unwrap_or(&program.workdir);
        let (dir, variables) =
            (workspace.as_ref().unwrap_or(&program.workdir), program.variables()?);
        let confinement = walls::for_agent(worker, dir, variables.keys().cloned(), config, home)?;
        // It is no launch of the worker's, and so cannot report for it.
        let confinement = Confinement {
            holder: None,
            orphans: Orphans::Keeper,
            ..confinement.unwrap_or_default()
        };
        let hidden = confinement.policy.as_ref().map(Policy::wholly_hidden).unwrap_or_default();

        let runner = Runner::Worker(worker.clone());
        let mut command = crate::own_command()?;
        command.arg(reveille_sandbox::KEEP_VERB).args(words).current_dir(start).env_clear();
        command.envs(launch::environment(
            variables.into_iter(),
            &runner,
            Some(worker),
            config,
            home,
        ));
        command.env(Confinement::VARIABLE, serde_json::to_string(&confinement)?);
        Ok(Self { command, hidden })
    }
}
