//! Turning the engine's instructions into a holder's. This is where a launch gets its secrets.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reveille_agents::Invocation;
use reveille_agents::pane::Launcher;
use reveille_api::Home;
use reveille_config::{Config, Program, ProgramError, SharedStore};
use reveille_core::errand::Runner;
use reveille_core::observation::NO_SANDBOX;
use reveille_core::{Lease, WorkerName};
use reveille_engine::Instruction;
use reveille_holder::protocol::{self, DIR_VARIABLE, Spawn};
use reveille_sandbox::{Confinement, KEEP_VERB};

use crate::walls;

/// What a service manager says to the daemon, which an agent must not answer in its place.
pub(crate) const SERVICE_VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];

/// Why a worker's agent or errand cannot be started.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its worker has left the config")]
    NotConfigured,
    #[error("{}: {source}", path.display())]
    Workdir { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    EnvFile(#[from] reveille_config::Error),
    #[error("its command cannot be passed to a pane: {0}")]
    Launcher(#[from] serde_json::Error),
    #[error(transparent)]
    OwnProgram(#[from] reveille_api::Error),
    #[error("{NO_SANDBOX}: {0}")]
    Sandbox(#[from] reveille_sandbox::Error),
}

/// The path of a worker's program, and the variables that the config gives it.
pub(crate) fn find(program: &Program) -> Result<(PathBuf, BTreeMap<String, String>), Error> {
    program.check_workdir()?;
    find_for_anywhere(program)
}

/// The same for an agent that is not to run in its worker's own directory.
fn find_for_anywhere(program: &Program) -> Result<(PathBuf, BTreeMap<String, String>), Error> {
    let variables = program.variables()?;
    if program.sandbox.is_some() {
        reveille_sandbox::check()?;
    }
    Ok((program.find(&variables)?, variables))
}

/// This program, as the process of one of the runner's errands, with the variables of `worker`.
pub(crate) fn errand_command(
    runner: &Runner,
    worker: Option<&WorkerName>,
    config: &Config,
    home: &Home,
) -> Result<Command, Error> {
    let program = worker.and_then(|worker| config.programs.get(worker));
    let variables = program.map(Program::variables).transpose()?.into_iter().flatten();
    let mut command = crate::own_command()?;
    command.arg("errand").env_clear().envs(environment(variables, runner, worker, config, home));
    crate::in_background(&mut command, &home.log());
    Ok(command)
}

pub(crate) fn translate(
    instruction: Instruction,
    worker: &WorkerName,
    config: &Config,
    home: &Home,
) -> Result<protocol::Instruction, Error> {
    let stamp = |lease: Option<Lease>| lease.and_then(|lease| serde_json::to_value(lease).ok());
    let millis = |span: Duration| span.as_millis().try_into().unwrap_or(u64::MAX);
    Ok(match instruction {
        Instruction::Spawn {
            invocation: Invocation { args, mut env },
            place,
            token,
            lease,
            linger,
        } => {
            let program = config.programs.get(worker).ok_or(Error::NotConfigured)?;
            // Its directory may have gone with the fleet's own project, and it can still serve the others.
            let is_homeless =
                config.settings.projects.own().is_some_and(|own| own.problem.is_some());
            let place =
                place.map(PathBuf::from).or_else(|| is_homeless.then(|| home.worker(worker)));
            if program.creates_workdir && !is_homeless {
                std::fs::create_dir_all(&program.workdir)
                    .map_err(|source| Error::Workdir { path: program.workdir.clone(), source })?;
            }
            let (mut path, variables) =
                if is_homeless { find_for_anywhere(program)? } else { find(program)? };
            let mut args = [program.args.clone(), args].concat();
            let spec = config.settings.workers.get(worker);
            let in_pane = spec.is_some_and(|spec| spec.pane.is_some());
            env.extend(spec.filter(|_| !in_pane).and_then(|spec| {
                let [name, copy] =
                    reveille_agents::profile(spec.agent.as_str()).ok()?.copied_variable?;
                Some((copy.to_owned(), variables.get(name)?.clone()))
            }));
            let workdir = place.unwrap_or(program.workdir.clone());
            let given = variables.keys().chain(env.iter().map(|(name, _)| name)).cloned();
            let given = given.chain([protocol::TOKEN_VARIABLE.to_owned()]);
            let confinement = walls::for_agent(worker, &workdir, given, config, home)?;
            let confinement = confinement.as_ref().map(serde_json::to_string).transpose()?;
            if in_pane {
                // The holder runs a bridge, which runs the agent in tmux.
                let launcher = Launcher {
                    program: path,
                    args,
                    relaunch: program.relaunch.clone(),
                    variables: variables.keys().cloned().collect(),
                    withheld: forge_secrets(config),
                    confinement,
                    needs_sandbox: program.sandbox.is_some(),
                };
                env.push((Launcher::VARIABLE.to_owned(), serde_json::to_string(&launcher)?));
                (path, args) =
                    (home.bin().join("reveille"), vec!["pane".to_owned(), "bridge".to_owned()]);
            } else if let Some(confinement) = confinement {
                env.push((Confinement::VARIABLE.to_owned(), confinement));
                args.splice(..0, [KEEP_VERB.to_owned(), path.display().to_string()]);
                path = home.bin().join("reveille");
            }
            protocol::Instruction::Spawn(Box::new(Spawn {
                program: path,
                args,
                env: environment(
                    variables.into_iter().chain(env),
                    &Runner::Worker(worker.clone()),
                    Some(worker),
                    config,
                    home,
                ),
                workdir,
                token,
                lease: stamp(lease),
                linger_ms: millis(linger),
                owns_orphans: !in_pane,
            }))
        }
        Instruction::Write(text) => protocol::Instruction::Write(text),
        Instruction::CloseInput => protocol::Instruction::CloseInput,
        Instruction::Lease(lease) => protocol::Instruction::Lease(stamp(lease)),
        Instruction::Measure => protocol::Instruction::Measure,
        Instruction::Sweep { grace } => protocol::Instruction::Sweep { grace_ms: millis(grace) },
        Instruction::Kill(_warrant) => protocol::Instruction::Kill,
    })
}

pub(crate) fn environment(
    added: impl Iterator<Item = (String, String)>,
    runner: &Runner,
    worker: Option<&WorkerName>,
    config: &Config,
    home: &Home,
) -> Vec<(OsString, OsString)> {
    let forge_secrets = forge_secrets(config);
    let withheld = |name: &str| {
        reveille_agents::marks_parent_agent(name)
            || SERVICE_VARIABLES.contains(&name)
            || forge_secrets.iter().any(|secret| secret == name)
            || name == SharedStore::PASSWORD_VARIABLE && config.store.is_some()
    };
    let mut all: BTreeMap<OsString, OsString> =
        env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(withheld)).collect();
    let added = crate::ports::variables(runner, home).into_iter().chain(added);
    all.extend(added.map(|(name, value)| (name.into(), value.into())));
    // A worker may share an env file with a forge.
    let tokens = forge_tokens(config);
    all.retain(|_, value| !tokens.iter().any(|token| value == token.as_str()));
    let inherited = all
        .remove(&OsString::from("PATH"))
        .unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    // A state directory with a colon in its name cannot be on PATH, but the program's own may.
    let beside = || reveille_os::own_path().ok()?.parent().map(PathBuf::from);
    let with =
        |dir: PathBuf| env::join_paths([dir].into_iter().chain(env::split_paths(&inherited))).ok();
    all.insert(
        "PATH".into(),
        with(home.bin()).or_else(|| with(beside()?)).unwrap_or_else(|| inherited.clone()),
    );
    all.insert(Home::VARIABLE.into(), home.path().into());
    if let Some(worker) = worker {
        all.insert(DIR_VARIABLE.into(), home.worker(worker).into());
        all.insert("REVEILLE_WORKER".into(), worker.as_str().into());
    }
    all.into_iter().collect()
}

fn forge_tokens(config: &Config) -> Vec<String> {
    config.forges.values().filter_map(|forge| forge.token().ok()?).collect()
}

/// The names of the variables that could hold a forge's token, and of any others of ours that do.
fn forge_secrets(config: &Config) -> Vec<String> {
    let tokens = forge_tokens(config);
    let holding =
        env::vars_os().filter(|(_, value)| tokens.iter().any(|token| value == token.as_str()));
    let usual = config.forge_variables().into_iter().map(str::to_owned);
    usual.chain(holding.filter_map(|(name, _)| name.into_string().ok())).collect()
}

/// Makes `reveille` a command for agents, wherever the program is and whatever it is called.
pub(crate) fn link_program(home: &Home) -> io::Result<PathBuf> {
    let (link, draft, target) =
        (home.bin().join("reveille"), home.bin().join("new"), reveille_os::own_path()?);
    if std::fs::read_link(&link).ok().as_ref() != Some(&target) {
        reveille_os::create_private_subdir(&home.bin(), 0)?;
        std::fs::remove_file(&draft).ok();
        std::os::unix::fs::symlink(target, &draft)?;
        std::fs::rename(draft, &link)?;
    }
    Ok(link)
}
