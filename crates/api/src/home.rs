//! The state directory, and where things are in it.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reveille_core::WorkerName;
use reveille_core::errand::Runner;

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub const VARIABLE: &str = "REVEILLE_HOME";

    pub fn at(path: &Path) -> Self {
        Self(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }

    pub fn from_env() -> Result<Self, Error> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let default =
            || set("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
        let path = set(Self::VARIABLE).or_else(|| Some(default()?.join("reveille")));
        path.map(|path| Self::at(&path))
            .ok_or_else(|| Error::invalid("there is no home directory; set REVEILLE_HOME"))
    }

    /// Whoever can reach the socket can run code as this user, so the directory is made private.
    pub fn create(&self) -> Result<(), Error> {
        // Others would be locked out of one such as /tmp. A new tmpfs is sticky too, but empty.
        let sticky =
            self.0.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o1000 != 0);
        if sticky && self.0.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::invalid(format!(
                "{} is shared with others; set REVEILLE_HOME to a directory inside it",
                self.0.display()
            )));
        }
        let private = PermissionsExt::from_mode(0o700);
        reveille_os::create_private_dir(&self.0)
            .and_then(|()| std::fs::set_permissions(&self.0, private))
            .map_err(|error| {
                Error::unavailable(format!(
                    "the state directory {} cannot be used: {error}; set REVEILLE_HOME to another",
                    self.0.display()
                ))
            })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    pub fn guardian_lock(&self) -> PathBuf {
        self.0.join("guardian.lock")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("reveille.db")
    }

    /// The config that was last applied, with its path.
    pub fn applied_config(&self) -> PathBuf {
        self.0.join("applied.json")
    }

    /// The config that `run` writes where there is none.
    pub fn implicit_config(&self) -> PathBuf {
        self.0.join("implicit.toml")
    }

    /// Texts that a person is editing, and those that came too late for their task.
    pub fn drafts(&self) -> PathBuf {
        self.0.join("drafts")
    }

    /// Copies of the files that were given with tasks.
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    /// Its time is when a daemon was last known to be running.
    pub fn last_seen(&self) -> PathBuf {
        self.0.join("daemon.seen")
    }

    /// The greatest id that has been given to a task.
    pub fn last_id(&self) -> PathBuf {
        self.0.join("last-id")
    }

    /// The stops that were made while the store took no writes.
    pub fn stops(&self) -> PathBuf {
        self.0.join("stops.json")
    }

    /// The log of the daemon and its guardian.
    pub fn log(&self) -> PathBuf {
        self.0.join("daemon.log")
    }

    /// Put first on each agent's `PATH`. It holds a link to this program.
    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub fn workers(&self) -> PathBuf {
        self.0.join("workers")
    }

    pub fn worker(&self, name: &WorkerName) -> PathBuf {
        self.workers().join(name.as_str())
    }

    pub fn checkers(&self) -> PathBuf {
        self.0.join("checkers")
    }

    /// Where its errand keeps a lock and its outcome.
    pub fn runner(&self, runner: &Runner) -> PathBuf {
        match runner {
            Runner::Worker(name) => self.worker(name),
            Runner::Checker(number) => self.checkers().join(number.to_string()),
            Runner::Person(task) => self.0.join("takeovers").join(task.to_string()),
        }
    }

    /// What sandboxes keep: each launch's temporary directory, and each account's caches.
    pub fn sandboxes(&self) -> PathBuf {
        self.0.join("sandboxes")
    }

    /// It exists only as an agent sees this directory from inside its sandbox.
    pub fn door(&self) -> PathBuf {
        self.0.join("door")
    }

    /// Which runner has which range of ports.
    pub fn ports(&self) -> PathBuf {
        self.0.join("ports")
    }
}
