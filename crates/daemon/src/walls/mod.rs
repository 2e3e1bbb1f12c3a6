//! The sandbox that the config gives an agent, and the one for the commands that run its code.
//!
//! The workers of one account share their caches and their agent's directory, as they share a
//! login. So the walls stand between accounts, and between all of them and the user.

mod agent_home;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reveille_agents::own_files::PROJECT_SETTINGS;
use reveille_api::Home;
use reveille_config::{Config, Program, Sandbox};
use reveille_core::WorkerName;
use reveille_core::settings::{Repo, Settings, WorkerSpec};
use reveille_errands::Walls;
use reveille_sandbox::{Access, Confinement, Orphans, Policy};

use self::agent_home::AgentHome;
use crate::launch::Error;

/// How the name begins of a state directory for trying things in, which may be inside the real one.
pub const TRIAL_PREFIX: &str = "reveille-trial-";

#[derive(Clone, Copy)]
struct Worker<'a> {
    spec: &'a WorkerSpec,
    program: &'a Program,
}

impl<'a> Worker<'a> {
    fn named(name: &WorkerName, config: &'a Config) -> Option<Self> {
        let spec = config.settings.workers.get(name)?;
        Some(Self { spec, program: config.programs.get(name)? })
    }
}

fn workers(config: &Config) -> impl Iterator<Item = Worker<'_>> {
    config.settings.workers.keys().filter_map(|name| Worker::named(name, config))
}

/// For an agent that is started in `dir`, and is `given` these variables. `None` if its worker has
/// neither `sandbox` nor `memory`.
pub(crate) fn for_agent(
    name: &WorkerName,
    dir: &Path,
    given: impl Iterator<Item = String>,
    config: &Config,
    home: &Home,
) -> Result<Option<Confinement>, Error> {
    let worker = Worker::named(name, config).ok_or(Error::NotConfigured)?;
    let Worker { spec, program } = worker;
    let policy = |sandbox| {
        let mut policy = common(Some(worker), dir, given.collect(), config, home);
        policy.door_link = Some(home.door());
        policy.made.push(home.files());
        policy.set(Access::Read, [home.files()]);
        if let Some(agent) = AgentHome::of(spec, program) {
            let users_dir = Some(dir).filter(|dir| !dir.starts_with(home.path()));
            agent.give(&mut policy, &account_dir(spec, home), users_dir);
        }
        if spec.pane.is_some() {
            let [hooks, settings, role] = reveille_panes::claude_files(&home.worker(name));
            policy.set(Access::Write, [hooks]);
            policy.set(Access::Read, [settings, role]);
        }
        if dir.starts_with(home.worktrees()) {
            policy.set(Access::Write, [dir]);
            policy.made.extend(reveille_errands::kept_beside(dir));
            policy.set(Access::Read, reveille_errands::kept_beside(dir));
        } else if dir.starts_with(home.path()) {
            // Its own directory has gone, and it waits here for a task.
            policy.set(Access::Temporary, [dir]);
        } else if has_work_in(dir, spec, &config.settings) {
            policy.share(dir)?;
        }
        Ok::<_, Error>(as_configured(policy, sandbox))
    };
    let policy = program.sandbox.as_ref().map(policy).transpose()?;
    // A pane's agent is tmux's child, and no holder is above it.
    let orphans = if spec.pane.is_some() { Orphans::Keeper } else { Orphans::Parent };
    let (memory, holder) = (program.memory, Some(home.worker(name)));
    let is_kept = policy.is_some() || memory.is_some();
    Ok(is_kept.then_some(Confinement { policy, memory, orphans, holder }))
}

/// Whether a directory that is no workspace is the agent's to change. Its own `workdir` is often the
/// user's checkout, in which it only waits for a task.
fn has_work_in(dir: &Path, spec: &WorkerSpec, settings: &Settings) -> bool {
    let is_done_here = |name| {
        let queue = settings.queue_or_default(name);
        let is_here = queue.workdir.as_ref().is_none_or(|its| *its == spec.workdir);
        queue.repo.is_none() && is_here && !settings.is_for_reviews(name)
    };
    dir != Path::new(&spec.workdir) || spec.is_resident() || spec.queues.iter().any(is_done_here)
}

/// For an errand that has the variables of `worker`. Work moves between the workers and checkers of
/// a repository, so if one of its workers has a sandbox, all of its errands do.
pub(crate) fn for_errand(
    worker: Option<&WorkerName>,
    repo: Option<&Repo>,
    workdir: &Path,
    config: &Config,
    home: &Home,
) -> Walls {
    let own = worker.and_then(|name| Worker::named(name, config));
    let is_in_repo = |queue| {
        let its = config.settings.queue_or_default(queue).repo.as_ref();
        its.zip(repo).is_some_and(|(its, repo)| its.path == repo.path)
    };
    let others = workers(config).filter(|each| each.spec.queues.iter().any(is_in_repo));
    let sandboxed =
        own.into_iter().chain(others).find_map(|it| Some((it, it.program.sandbox.as_ref()?)));
    let policy = sandboxed.map(|(sandboxed, sandbox)| {
        let variables = own.and_then(|own| own.program.variables().ok()).unwrap_or_default();
        let dir = if repo.is_some() { &home.worktrees() } else { workdir };
        let given = variables.into_keys().collect();
        let mut policy = common(Some(sandboxed), dir, given, config, home);
        policy.set(Access::Needed, repo.map(|repo| &repo.path));
        as_configured(policy, sandbox)
    });
    Walls { policy, memory: own.and_then(|own| own.program.memory) }
}

/// For reading or saving what is in any workspace of `repo`. Its runner may have gone, and the config
/// of that with it.
pub(crate) fn for_workspace(repo: &Repo, config: &Config, home: &Home) -> Walls {
    let has_had_one = home.sandboxes().exists() && reveille_sandbox::check().is_ok();
    let usual = || has_had_one.then(|| common(None, &home.worktrees(), Vec::new(), config, home));
    let mut policy = for_errand(None, Some(repo), config.dir(), config, home).policy.or_else(usual);
    policy.iter_mut().for_each(|policy| policy.set(Access::Needed, [&repo.path]));
    Walls { policy, memory: None }
}

/// What every sandbox of the fleet has. Nothing is writable yet but its caches.
fn common(
    worker: Option<Worker>,
    dir: &Path,
    given: Vec<String>,
    config: &Config,
    home: &Home,
) -> Policy {
    let users = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
    let its = worker.and_then(|worker| worker.program.variable("HOME")).map(PathBuf::from);
    let mut policy = Policy::new(its.as_ref().unwrap_or(&users), home.sandboxes().join("launches"));
    policy.hide_credentials_in(&users);
    policy.environment.own = given;

    policy.set(Access::Hidden, state_directories(home, &users));
    policy.set(Access::Hidden, config.secret_files());
    policy.set(Access::Hidden, agent_home::all(config, &users));
    policy.set(Access::Read, [home.bin()]);

    let repos = config.settings.queues.values().filter_map(|queue| queue.repo.as_ref());
    let projects = config.settings.projects.all.iter().map(|project| &project.dir);
    let mut places =
        BTreeSet::from_iter(repos.map(|repo| &repo.path).chain(projects).map(PathBuf::from));
    // These may be below a directory that the agent works in.
    let path = std::env::var_os("PATH").unwrap_or_default();
    policy.set(Access::Protected, std::env::split_paths(&path).filter(|it| it.is_absolute()));
    policy.set(Access::Protected, &places);
    places.extend([dir, config.dir(), &users].map(Path::to_owned));
    places.extend(worker.into_iter().flat_map(|worker| what_runs(worker.program)));
    let of_others = workers(config).map(|other| &other.program.workdir);
    let of_others = of_others.filter(|dir| !places.iter().any(|needed| needed.starts_with(dir)));
    policy.set(Access::Hidden, BTreeSet::from_iter(of_others));
    policy.set(Access::Needed, places);
    if !dir.starts_with(home.path()) {
        policy.set(Access::Protected, PROJECT_SETTINGS.map(|name| dir.join(name)));
    }

    if let Some(Worker { spec, .. }) = worker {
        policy.build_in(dir, &account_dir(spec, home).join(CACHE));
    }
    policy
}

/// This fleet's, the usual one, and the real one around a trial's.
fn state_directories(home: &Home, users_home: &Path) -> Vec<PathBuf> {
    let name = home.path().file_name().unwrap_or_default().to_string_lossy();
    let is_real =
        |dir: &&Path| name.starts_with(TRIAL_PREFIX) && Home::at(dir).applied_config().exists();
    let own = [home.path()].into_iter().chain(home.path().parent().filter(is_real));
    own.map(Path::to_owned).chain([users_home.join(".local/state/reveille")]).collect()
}

fn account_dir(spec: &WorkerSpec, home: &Home) -> PathBuf {
    accounts_dir(home).join(spec.account.as_str())
}

pub(crate) fn accounts_dir(home: &Home) -> PathBuf {
    home.sandboxes().join("accounts")
}

/// In an account's directory, what builds download.
pub(crate) const CACHE: &str = "cache";

/// The agent's program, with its npm package, any file among its arguments, and all of its PATH.
fn what_runs(program: &Program) -> Vec<PathBuf> {
    let found = program.variables().ok().and_then(|variables| program.find(&variables).ok());
    let real = found.as_ref().and_then(|path| path.canonicalize().ok()).map(|real| {
        let packages = real.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
        packages.unwrap_or(&real).to_owned()
    });
    let path = program.variable("PATH").unwrap_or_default();
    let all = std::env::split_paths(&path).chain(program.args.iter().map(PathBuf::from));
    let all = all.chain(found).chain(real).chain([program.workdir.clone()]);
    all.filter(|path| path.is_absolute()).collect()
}

/// The user has the last word.
fn as_configured(mut policy: Policy, Sandbox { writable, readable, hidden }: &Sandbox) -> Policy {
    policy.set(Access::Read, readable);
    policy.set(Access::Write, writable);
    policy.set(Access::Hidden, hidden);
    policy.sockets.extend(readable.iter().chain(writable).cloned());
    policy
}
