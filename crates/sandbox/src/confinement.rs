//! Asking for a command to be run under a keeper.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, KEEP_VERB, Policy, system};

const CHECK_WITHIN: Duration = Duration::from_secs(10);

/// All that a keeper is told. It has no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// `None` for a program that is only to keep within `memory`.
    pub policy: Option<Policy>,
    /// In bytes, for the program and all that it starts.
    pub memory: Option<u64>,
    pub orphans: Orphans,
    /// What the keeper's caller needs to pass reports on. Without it there is no door.
    pub holder: Option<PathBuf>,
}

/// Who becomes the parent of a process that leaves the program's tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Orphans {
    /// The keeper's parent, which runs nothing else meanwhile, and ends them.
    #[default]
    Parent,
    /// The keeper, which ends them when the program has ended.
    Keeper,
}

impl Confinement {
    pub const VARIABLE: &str = "REVEILLE_CONFINEMENT";

    /// The same command, under a keeper. The variables that it sets count as its own.
    pub fn around(mut self, reveille: &Path, inner: &Command) -> Result<Command, Error> {
        let mut command = Command::new(reveille);
        command.arg(KEEP_VERB).arg(inner.get_program()).args(inner.get_args());
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
            let own = self.policy.iter_mut().map(|policy| &mut policy.environment.own);
            own.for_each(|own| own.push(name.to_string_lossy().into_owned()));
        }
        inner.get_current_dir().map(|dir| command.current_dir(dir));
        command.env(Self::VARIABLE, serde_json::to_string(&self)?);
        Ok(command)
    }
}

/// The part of [`check`] that starts no process.
pub fn check_installed() -> Result<(), Error> {
    system::trial().map(drop)
}

/// Whether this machine can give a sandbox. The error names the fix.
pub fn check() -> Result<(), Error> {
    static HAS_WORKED: AtomicBool = AtomicBool::new(false);
    let mut trial = system::trial()?;
    if !HAS_WORKED.load(Ordering::Relaxed) {
        let ran = reveille_os::run(&mut trial, "", CHECK_WITHIN)?;
        if !ran.status.is_some_and(|status| status.success()) {
            return Err(Error::Refused { said: ran.stderr.trim().to_owned() });
        }
        HAS_WORKED.store(true, Ordering::Relaxed);
    }
    Ok(())
}
