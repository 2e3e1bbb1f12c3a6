//! Turning the engine's orders into a holder's. This is where a launch gets its secrets.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use reveille_agents::Invocation;
use reveille_agents::pane::Launcher;
use reveille_api::Home;
use reveille_config::{Config, SharedStore};
use reveille_core::{Lease, WorkerName};
use reveille_engine::Order;
use reveille_holder::protocol::{self, DIR_VARIABLE, Spawn};

/// What a service manager says to the daemon, which an agent must not answer in its place.
const SERVICE_VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];

pub(crate) fn translate(
    order: Order,
    worker: &WorkerName,
    config: &Config,
    home: &Home,
) -> Result<protocol::Order, String> {
    let stamp = |lease: Option<Lease>| lease.and_then(|lease| serde_json::to_value(lease).ok());
    let millis = |span: Duration| span.as_millis().try_into().unwrap_or(u64::MAX);
    Ok(match order {
        Order::Spawn { invocation: Invocation { args, mut env }, place, token, lease, linger } => {
            let program = config.programs.get(worker).ok_or("its worker has left the config")?;
            if program.creates_workdir {
                std::fs::create_dir_all(&program.workdir)
                    .map_err(|error| format!("{}: {error}", program.workdir.display()))?;
            }
            program.check_workdir().map_err(|error| error.to_string())?;
            let variables = program.variables().map_err(|error| error.to_string())?;
            let (mut path, mut args) = (
                program.find(&variables).map_err(|error| error.to_string())?,
                [program.args.clone(), args].concat(),
            );
            let in_pane =
                config.settings.workers.get(worker).is_some_and(|spec| spec.pane.is_some());
            if in_pane {
                // The holder runs a bridge, which runs the agent in tmux.
                let launcher = Launcher {
                    program: path,
                    args,
                    relaunch: program.relaunch.clone(),
                    variables: variables.keys().cloned().collect(),
                };
                env.push((
                    Launcher::VARIABLE.to_owned(),
                    serde_json::to_string(&launcher).map_err(|error| error.to_string())?,
                ));
                (path, args) =
                    (home.bin().join("reveille"), vec!["pane".to_owned(), "bridge".to_owned()]);
            }
            protocol::Order::Spawn(Box::new(Spawn {
                program: path,
                args,
                env: environment(variables.into_iter().chain(env), worker, config, home),
                workdir: place.map_or(program.workdir.clone(), PathBuf::from),
                token,
                lease: stamp(lease),
                linger_ms: millis(linger),
                owns_orphans: !in_pane,
            }))
        }
        Order::Write(text) => protocol::Order::Write(text),
        Order::CloseInput => protocol::Order::CloseInput,
        Order::Lease(lease) => protocol::Order::Lease(stamp(lease)),
        Order::Measure => protocol::Order::Measure,
        Order::Sweep { grace } => protocol::Order::Sweep { grace_ms: millis(grace) },
        Order::Kill(_warrant) => protocol::Order::Kill,
    })
}

pub(crate) fn environment(
    added: impl Iterator<Item = (String, String)>,
    worker: &WorkerName,
    config: &Config,
    home: &Home,
) -> Vec<(OsString, OsString)> {
    let withheld = |name: &str| {
        reveille_agents::marks_parent_agent(name)
            || SERVICE_VARIABLES.contains(&name)
            || name == SharedStore::PASSWORD_VARIABLE && config.store.is_some()
    };
    let mut all: BTreeMap<OsString, OsString> =
        env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(withheld)).collect();
    all.extend(added.map(|(name, value)| (name.into(), value.into())));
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
    all.insert(DIR_VARIABLE.into(), home.worker(worker).into());
    all.insert("REVEILLE_WORKER".into(), worker.as_str().into());
    all.into_iter().collect()
}

/// Makes `reveille` a command for agents, wherever the program is and whatever it is called.
pub(crate) fn link_program(home: &Home) -> io::Result<PathBuf> {
    let (link, draft, target) =
        (home.bin().join("reveille"), home.bin().join("new"), reveille_os::own_path()?);
    if std::fs::read_link(&link).ok().as_ref() != Some(&target) {
        reveille_os::create_private_dir(&home.bin())?;
        std::fs::remove_file(&draft).ok();
        std::os::unix::fs::symlink(target, &draft)?;
        std::fs::rename(draft, &link)?;
    }
    Ok(link)
}
