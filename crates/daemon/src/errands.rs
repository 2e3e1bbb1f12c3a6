//! Seeing errands through, each on a thread of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reveille_api::Home;
use reveille_config::Config;
use reveille_core::errand::{Brief, Checked, Errand, Outcome, Purpose, Runner};
use reveille_core::{Kind, TaskId, WorkerName};
use reveille_engine::Input;
use reveille_errands::{ErrandDir, Plan};

use crate::run::{Inbox, Message};
use crate::trackers::Rests;
use crate::{launch, walls};

/// The errand that each runner wants. Its thread sees it through for as long as its entry is kept,
/// so an older one is never started again.
#[derive(Clone, Default)]
pub(crate) struct Errands(Arc<Mutex<BTreeMap<Runner, Arc<Errand>>>>);

impl Errands {
    fn wanted(&self) -> MutexGuard<'_, BTreeMap<Runner, Arc<Errand>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The checkers that were last asked to run one of the queue's commands on this task's work.
    pub(crate) fn checkers_of(&self, task: TaskId) -> Vec<Runner> {
        let is_for_task = |errand: &Errand| match &errand.purpose {
            Purpose::Check(check) => check.of != Checked::Base && check.tasks.contains(&task),
            purpose => matches!(purpose, Purpose::Announce { .. }) && errand.task == task,
        };
        let wanted = self.wanted();
        let found = wanted
            .iter()
            .filter(|(runner, errand)| matches!(runner, Runner::Checker(_)) && is_for_task(errand));
        found.map(|(runner, _)| runner.clone()).collect()
    }

    /// Ends its errand's process. Nothing starts another until the engine asks again.
    pub(crate) fn stop(&self, runner: &Runner, home: &Home) {
        self.wanted().remove(runner);
        ErrandDir(home.runner(runner)).stop();
    }

    pub(crate) fn start(
        &self,
        plan: Plan,
        environment_of: Option<WorkerName>,
        rests: Rests,
        config: Arc<Config>,
        home: Home,
        inbox: Inbox,
    ) {
        let entry = Arc::new(plan.errand.clone());
        let wanted = Arc::downgrade(&entry);
        self.wanted().insert(plan.runner.clone(), entry);
        std::thread::spawn(move || {
            let is_wanted = || wanted.strong_count() > 0;
            let (id, runner) = (plan.errand.id, plan.runner.clone());
            // A claim runs no code of the work's, and its tracker may need the same token as a forge.
            let tokens = config.forge_variables().into_iter().filter(|_| plan.tracker.is_some());
            let tokens =
                Vec::from_iter(tokens.filter_map(|name| Some((name, std::env::var_os(name)?))));
            let command = || {
                let mut command =
                    launch::errand_command(&runner, environment_of.as_ref(), &config, &home)?;
                command.envs(tokens.clone());
                Ok::<_, launch::Error>(command)
            };
            // One that is still wanted has no outcome only if the store is older than the runner's directory.
            let superseded =
                || Outcome::Hindered("a later errand has run since the store was saved".to_owned());
            let run = || ErrandDir(home.runner(&runner)).run_to_end(&plan, is_wanted, command);
            let outcome = if let Purpose::Claim { item, .. } = &plan.errand.purpose {
                rests.claim(&item.source, run)
            } else {
                run()
            };
            if let Some(outcome) = outcome.or_else(|| is_wanted().then(superseded)) {
                inbox
                    .blocking_send(Message::Input(Input::ErrandEnded { runner, id, outcome }))
                    .ok();
            }
        });
    }
}

pub(crate) fn plan(
    runner: Runner,
    worker: Option<&WorkerName>,
    errand: Errand,
    brief: Brief,
    config: &Config,
    home: &Home,
) -> Plan {
    let tracker = if let Purpose::Claim { item, .. } = &errand.purpose {
        config.trackers.get(&item.source).cloned()
    } else {
        None
    };
    let program = worker.and_then(|worker| config.programs.get(worker));
    let own = program.map_or(config.dir(), |program| &program.workdir);
    let workdir = brief.workdir.as_ref().map_or(own.to_owned(), Into::into);
    let repo = errand.site.as_ref().map(|site| &site.repo);
    let walls = walls::for_errand(worker, repo, &workdir, config, home);
    Plan { errand, brief, runner, workdir, worktrees: home.worktrees(), tracker, walls }
}

/// Each checker that has ever run here.
pub(crate) fn checkers(home: &Home) -> Vec<Runner> {
    let dirs = std::fs::read_dir(home.checkers()).into_iter().flatten().flatten();
    dirs.filter_map(|dir| dir.file_name().to_str()?.parse().ok()).map(Runner::Checker).collect()
}

pub(crate) fn remove_workspaces(
    worker: WorkerName,
    config: Arc<Config>,
    home: &Home,
    inbox: Inbox,
) {
    let (worktrees, home) = (home.worktrees(), home.clone());
    std::thread::spawn(move || {
        for repo in config.settings.queues.values().filter_map(|queue| queue.repo.as_ref()) {
            let message = match reveille_errands::remove_workspace(
                repo,
                &Runner::Worker(worker.clone()),
                &worktrees,
                &walls::for_workspace(repo, &config, &home),
            ) {
                Ok(strays) if strays.is_empty() => continue,
                Ok(strays) => {
                    format!("what {worker} left, of no task, is in {}", strays.join(", "))
                }
                Err(error) => format!("the workspace of {worker} is left as it is: {error}"),
            };
            inbox.blocking_send(Message::Input(Input::Note(Kind::TaskSaved, message))).ok();
        }
    });
}
