//! Starting, stopping and replacing the daemon.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use reveille_api::view::{Pong, Project, Status};
use reveille_api::{Command, ErrorKind, Query, Request};
use reveille_config::{Config, MissingPaths, defects};
use reveille_core::WorkerState;
use reveille_core::text::{counted, shell_word};
use reveille_daemon::{Ending, Options, Supervisor, guardian, recorded_config};
use reveille_os::{Lock, Process};
use serde_json::json;

use super::place::{self, Place, Surroundings};
use super::wait::Pace;
use crate::exit::{Exit, Result};
use crate::fleet::{Fleet, decode};
use crate::print::{aside, say};
use crate::progress::Progress;

const START_WITHIN: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(5);
/// `EX_TEMPFAIL`, which asks the guardian for another daemon.
const REPLACE_ME: u8 = 75;

/// The config of the fleet that the user means, or failing that the one that last ran here.
pub(super) fn config_path(fleet: &mut Fleet) -> Result<PathBuf> {
    let path = match fleet.is_config_named {
        true => fleet.config.clone(),
        false => {
            let around = Surroundings::of(fleet);
            let of_worktree = around.config_of_worktree(fleet).filter(|_| !fleet.is_up());
            of_worktree.or_else(|| around.fleet_config(fleet))
        }
    };
    path.ok_or_else(|| {
        Exit::usage(
            "there is no reveille.toml here; `reveille init` writes one, or name one with --config",
        )
    })
}

pub(super) fn options(
    fleet: &mut Fleet,
    supervisor: Supervisor,
    replacing: bool,
) -> Result<Options> {
    Ok(Options { home: fleet.home.clone(), config: config_path(fleet)?, supervisor, replacing })
}

pub(super) fn daemon(fleet: &mut Fleet, supervisor: Supervisor, replacing: bool) -> Result {
    let options = options(fleet, supervisor, replacing)?;
    if supervisor == Supervisor::None && !replacing {
        aside(format!("running {}; Ctrl-C stops the fleet", options.config.display()));
    }
    match reveille_daemon::run(&options)? {
        Ending::Terminated | Ending::Restart if supervisor == Supervisor::Guardian => {
            Err(Exit { code: REPLACE_ME, message: None })
        }
        Ending::Down | Ending::Terminated | Ending::Restart => Ok(()),
    }
}

pub(super) fn preflight(fleet: &mut Fleet) -> Result {
    let config = config_path(fleet)?;
    reveille_daemon::preflight(&fleet.home, &config)?;
    say("ready");
    Ok(())
}

pub(super) fn up(fleet: &mut Fleet, json: bool) -> Result {
    let started = ensure_up(fleet)?;
    let mut status: Status = fleet.query(Query::Status)?;
    let taken_up = super::night::take_up_left_tasks(fleet, &status)?;
    if !taken_up.is_empty() {
        status = fleet.query(Query::Status)?;
    }
    super::present(&status, json, |status| {
        say(format!(
            "{}, with {}",
            if started { "up" } else { "already up" },
            counted(status.workers.len(), "worker")
        ));
        if let [own, _, ..] = &status.projects[..] {
            say(format!(
                "they are those of project {}, and serve {} projects",
                own.name,
                status.projects.len()
            ));
        }
        status.night.iter().for_each(|night| {
            say(format!("a night is under way, {}", super::night::in_words(night)))
        });
        super::night::say_taken_up(&taken_up);
        mention_held(&status.projects);
        for worker in status.workers.iter().filter(|worker| !worker.state.is_available()) {
            aside(format!(
                "{} is {}: {}",
                worker.name,
                worker.state,
                worker.hold.as_ref().map_or("", |hold| &hold.reason)
            ));
        }
    });
    Ok(())
}

/// Returns whether the fleet had to be started.
pub(crate) fn ensure_up(fleet: &mut Fleet) -> Result<bool> {
    let options = options(fleet, Supervisor::Guardian, false)?;
    let running = fleet.ping();
    let started = running.is_none();
    let pong = match running {
        Some(pong) => pong,
        None => {
            let config = Config::load(&options.config, MissingPaths::Refuse)?;
            let warnings = [defects::find(&config), config.warnings].concat();
            warnings.iter().for_each(|warning| aside(format!("warning: {warning}")));
            start(fleet, &options)?
        }
    };
    same_config(fleet, &pong, &options.config)?;
    if pong.going_down {
        return Err(Exit::failure(
            "the fleet is going down; `reveille down` waits for that, and then `up` will work",
        ));
    }
    let mut pace = Pace::new(Some(Duration::from_secs(15)));
    let starting =
        |status: Status| status.workers.iter().any(|worker| worker.state == WorkerState::Starting);
    while started && pace.next(fleet) && starting(fleet.query(Query::Status)?) {}
    Ok(started)
}

/// Another file in the directory of the running config is no project, but another fleet's config.
fn same_config(fleet: &mut Fleet, pong: &Pong, wanted: &Path) -> Result {
    let Some(running) = pong.daemon.config.as_deref().filter(|running| *running != wanted) else {
        return Ok(());
    };
    let help = match (Surroundings::of(fleet).place, wanted.parent()) {
        (Place::Served(project), _)
            if project.added && !project.has_workers
                || project.config.as_deref().is_none_or(|its| its == wanted) =>
        {
            return Ok(());
        }
        (Place::Unserved(_), Some(dir)) => {
            format!(
                "`reveille project add {}` has that fleet serve it too. Otherwise, ",
                shell_word(&dir.to_string_lossy())
            )
        }
        (Place::Served(_) | Place::Unserved(_) | Place::Nowhere, _) => String::new(),
    };
    Err(Exit::usage(format!(
        "the daemon is running {}, and not {}\nhelp: {help}run `reveille down` first, or give each fleet a REVEILLE_HOME of its own",
        running.display(),
        wanted.display()
    )))
}

pub(super) fn start(fleet: &mut Fleet, options: &Options) -> Result<Pong> {
    fleet.home.create()?;
    let (started, logged) =
        (Instant::now(), fleet.home.log().metadata().map_or(0, |log| log.len()));
    let mut guardian: Child = guardian::spawn(options)?;
    while started.elapsed() < START_WITHIN {
        if let Some(pong) = fleet.ping() {
            return Ok(pong);
        }
        match guardian.try_wait()? {
            Some(status) if !status.success() => {
                return Err(Exit::failure(why_not_started(&fleet.home.log(), logged)));
            }
            // It gave way to another guardian, which has since gone.
            Some(_) if !fleet.is_up() => guardian = guardian::spawn(options)?,
            Some(_) | None => {}
        }
        std::thread::sleep(GLANCE);
    }
    Err(Exit::timeout(format!("the daemon has not answered; see {}", fleet.home.log().display())))
}

fn why_not_started(log: &Path, from: u64) -> String {
    let bytes = std::fs::read(log).unwrap_or_default();
    // The log may have been rotated since.
    let new = usize::try_from(from).ok().and_then(|from| bytes.get(from..)).unwrap_or(&bytes);
    match format!("\n{}", String::from_utf8_lossy(new)).split("\nerror: ").nth(1) {
        Some(first) => first.trim().to_owned(),
        None => format!(
            "the daemon did not start, and wrote nothing to {}; is the disk full?",
            log.display()
        ),
    }
}

pub(crate) fn stop(fleet: &mut Fleet, now: bool) -> Result<bool> {
    if processes(fleet).is_empty() {
        return Ok(false);
    }
    fleet.order::<()>(Command::Down { now }).map_err(|error| match error.kind {
        ErrorKind::Unavailable if !now => {
            Exit::failure(format!("{error}\nhelp: `reveille down --now` works without the store"))
        }
        ErrorKind::Unavailable | ErrorKind::Invalid | ErrorKind::Refused => error.into(),
    })?;
    let (mut line, mut known) = (Progress::default(), Vec::new());
    loop {
        known.extend(processes(fleet));
        known.sort();
        known.dedup();
        known.retain(|process| process.is_alive());
        let Some(first) = known.first() else { return Ok(true) };
        // Holders that outlived their daemon need another to see their turns out.
        if !first.wait(Duration::from_millis(200)) && !fleet.is_up() && !processes(fleet).is_empty()
        {
            let config = recorded_config(&fleet.home).map_or_else(|| config_path(fleet), Ok)?;
            let mut guardian = guardian::spawn(&Options {
                home: fleet.home.clone(),
                config,
                supervisor: Supervisor::Guardian,
                replacing: true,
            })?;
            while !fleet.is_up() && guardian.try_wait()?.is_none() {
                std::thread::sleep(GLANCE);
            }
        }
        line.show(|| {
            let workers =
                fleet.query(Query::Status).map(|status: Status| status.workers).unwrap_or_default();
            let busy: Vec<&str> = workers
                .iter()
                .filter(|w| w.state != WorkerState::Stopped)
                .map(|w| w.name.as_str())
                .collect();
            format!(
                "waiting for {}; `reveille down --now` ends their turns",
                if busy.is_empty() { "the daemon".to_owned() } else { busy.join(", ") }
            )
        });
    }
}

pub(super) fn down(fleet: &mut Fleet, now: bool, json: bool) -> Result {
    let was_up = stop(fleet, now)?;
    super::present(&json!({"was_up": was_up}), json, |_| {
        say(if was_up { "down" } else { "already down" })
    });
    if reveille_daemon::stops::are_unrecorded(&fleet.home) {
        aside("the store takes no writes, so this will be recorded when it does");
    }
    Ok(())
}

/// The fleet's guardian, daemon, holders and errands.
fn processes(fleet: &Fleet) -> Vec<Process> {
    let dirs = [fleet.home.workers(), fleet.home.checkers()].map(std::fs::read_dir);
    let holders = dirs.into_iter().flatten().flatten().flatten().flat_map(|dir| {
        [reveille_holder::Dir(dir.path()).lock(), reveille_errands::ErrandDir(dir.path()).lock()]
    });
    [fleet.home.guardian_lock(), fleet.home.daemon_lock()]
        .into_iter()
        .chain(holders)
        .filter_map(|lock| Lock::owner(&lock))
        .collect()
}

/// Sends a request that needs a daemon, waiting for one that is being replaced.
fn ask_daemon<T: serde::de::DeserializeOwned>(fleet: &mut Fleet, request: &Request) -> Result<T> {
    let started = Instant::now();
    loop {
        match fleet.call(request, START_WITHIN) {
            Ok(reply) => return Ok(decode(reply)?),
            Err(_) if fleet.is_up() && started.elapsed() < START_WITHIN => {
                std::thread::sleep(GLANCE)
            }
            Err(unreachable) => {
                return Err(Exit::failure(format!("{unreachable}; `reveille up` starts it")));
            }
        }
    }
}

/// It fails if the config that the user is looking at is not one that has been applied.
pub(super) fn reload(fleet: &mut Fleet, json: bool) -> Result {
    let around = Surroundings::of(fleet);
    if let Place::Unserved(config) = &around.place
        && !around.projects.is_empty()
        && fleet.is_up()
    {
        return Err(around.not_served(config));
    }
    let changes: String = ask_daemon(fleet, &Request::Reload { caller: fleet.caller() })?;
    let path = recorded_config(&fleet.home).unwrap_or_default();
    let mut held = Surroundings::of(fleet).projects;
    held.retain(|project| project.hold.is_some() && (project.added || project.has_workers));
    super::present(
        &json!({"config": path, "message": changes, "held_projects": held}),
        json,
        |_| {
            say(format!("{changes} ({})", path.display()));
            mention_held(&held);
        },
    );
    if let Some(unused) = around.config_of_worktree(fleet) {
        aside(format!("note: {}", place::unused_config(&unused)));
    }
    match around.place {
        Place::Served(here) if held.iter().any(|project| project.name == here.name) => {
            Err(Exit::usage(format!("the config of project {} was not applied", here.name)))
        }
        Place::Served(_) | Place::Unserved(_) | Place::Nowhere => Ok(()),
    }
}

fn mention_held(projects: &[Project]) {
    let holds = projects.iter().filter_map(|project| project.hold.as_ref());
    holds.for_each(|hold| aside(format!("warning: {}", hold.reason)));
}

pub(super) fn restart(fleet: &mut Fleet, json: bool) -> Result {
    let (old, started): (Pong, _) =
        (ask_daemon(fleet, &Request::Restart { caller: fleet.caller() })?, Instant::now());
    while started.elapsed() < START_WITHIN {
        if let Some(Pong { daemon, .. }) =
            fleet.ping().filter(|new| new.daemon.since != old.daemon.since)
        {
            let (pid, version) =
                (daemon.pid.unwrap_or_default(), daemon.version.clone().unwrap_or_default());
            super::present(&daemon, json, |_| {
                say(format!("the daemon is now process {pid}, version {version}"))
            });
            return Ok(());
        }
        std::thread::sleep(GLANCE);
    }
    Err(Exit::timeout(format!(
        "the new daemon has not answered; see {}",
        fleet.home.log().display()
    )))
}
