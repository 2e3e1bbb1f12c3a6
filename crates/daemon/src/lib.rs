//! The real world behind the engine: the socket, holders, notifications, the clock and the machine.
//!
//! The daemon is never an agent's parent, and keeps nothing that matters only in memory, so it may
//! be killed or replaced at any moment.
//!
//! This crate is internal to Reveille. It is not offered as a library, and may change in any release.

pub mod applied;
pub mod awake;
mod brake;
pub mod changes;
mod errands;
mod fingerprint;
mod forges;
pub mod guardian;
mod holders;
mod host;
mod launch;
pub mod leftovers;
mod limits;
pub mod log;
mod mending;
mod notify;
pub mod offline;
mod ports;
mod projects;
mod run;
mod server;
pub mod service;
pub mod stops;
pub mod store;
pub mod takeover;
pub mod tonight;
mod trackers;
mod trial;
mod walls;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

pub use applied::recorded_config;
use reveille_api::{Error, Home};
use reveille_config::{Config, MissingPaths};
use reveille_core::Timestamp;
use reveille_os::{Lock, Process};
pub use trial::Trial;
pub use walls::TRIAL_PREFIX;

/// How long a command that works without a daemon may keep one from starting.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Options {
    pub home: Home,
    pub config: PathBuf,
    pub supervisor: Supervisor,
    /// Whether this start replaces a daemon that ended, and so must respect a stored `down`.
    pub replacing: bool,
}

reveille_core::words! {
    /// What restarts the daemon if it dies.
    pub enum Supervisor {
        None = "none",
        Guardian = "guardian",
        Service = "service",
    }
}

/// Why the daemon has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every worker has stopped.
    Down,
    /// The workers carry on, for the next daemon to find.
    Terminated,
    Restart,
}

pub fn run(options: &Options) -> Result<Ending, Error> {
    options.home.create()?;
    let lock = take_lock(&options.home)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .map_err(Error::unavailable)?;
    let ending = runtime.block_on(run::run(options, &lock));
    std::fs::remove_file(options.home.socket()).ok();
    runtime.shutdown_background();
    ending.iter().for_each(|ending| tracing::info!(?ending, "the daemon has ended"));
    match ending? {
        // With no guardian to start the next daemon, this process becomes it.
        Ending::Restart if options.supervisor != Supervisor::Guardian => Err(Error::unavailable(
            Options { replacing: true, ..options.clone() }.command("daemon")?.exec(),
        )),
        ending => Ok(ending),
    }
}

/// Whether this program could take over the fleet: whether it reads the config and the store.
pub fn preflight(home: &Home, config: &Path) -> Result<(), Error> {
    let config = Config::load(config, MissingPaths::Refuse).map_err(Error::invalid)?;
    store::check_unchanged(applied::load(home).as_ref().unwrap_or(&config), &config)?;
    limits::allow_files_for(config.programs.len()).map_err(Error::refused)?;
    store::check_usable(home, &config)?;
    applied::keep_first_release_store(home)
}

fn take_lock(home: &Home) -> Result<Lock, Error> {
    let (path, started) = (home.daemon_lock(), Instant::now());
    let failed =
        |error| Error::unavailable(format!("{} cannot be written: {error}", path.display()));
    loop {
        if let Some(lock) = Lock::try_take(&path).map_err(failed)? {
            return lock.sign().map(|()| lock).map_err(failed);
        }
        let owner = Lock::owner(&path).filter(|owner| Some(*owner) != Process::current());
        if owner.is_some() || started.elapsed() > LOCK_PATIENCE {
            let pid = owner.map_or(String::new(), |owner| format!(" (process {})", owner.pid));
            return Err(Error::refused(format!(
                "a daemon is already running for {}{pid}",
                home.path().display()
            )));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Options {
    /// This program, as the daemon or the guardian of the same fleet.
    fn command(&self, role: &str) -> Result<Command, Error> {
        let mut command = own_command()?;
        command.arg(role).arg("--config").arg(&self.config).env(Home::VARIABLE, self.home.path());
        if role == "daemon" {
            command.args(["--supervisor", self.supervisor.as_str()]);
        }
        command.args(self.replacing.then_some("--replacing"));
        Ok(command)
    }
}

fn own_command() -> Result<Command, Error> {
    let path = reveille_os::own_path()
        .map_err(|error| Error::unavailable(format!("this program cannot find itself: {error}")))?;
    let mut command = Command::new(path);
    command.stdin(Stdio::null());
    Ok(command)
}

/// Sends a background process's output to `log`, and keeps it from pinning a directory.
fn in_background(command: &mut Command, log: &Path) {
    let file =
        || reveille_os::private_file().append(true).open(log).map_or(Stdio::null(), Stdio::from);
    command.stdout(file()).stderr(file()).current_dir("/");
}

fn now() -> Timestamp {
    SystemTime::now().into()
}
