//! A state directory for trying things in, which leaves nothing behind, even after a Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reveille_api::Home;
use reveille_config::Config;
use reveille_daemon::{Options, Supervisor, applied};
use signal_hook::SigId;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use super::lifecycle;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;

pub(super) struct Scratch {
    pub(super) home: Home,
    is_interrupted: Arc<AtomicBool>,
    handlers: Vec<SigId>,
    _dir: TempDir,
}

impl Scratch {
    /// It is inside the fleet's own if there is one, since a build may not fit in a temporary directory.
    pub(super) fn beside(real: &Home) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(reveille_daemon::TRIAL_PREFIX);
        let dir = builder.tempdir_in(real.path()).or_else(|_| builder.tempdir())?;
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let register = |signal| signal_hook::flag::register(signal, is_interrupted.clone());
        let handlers =
            [SIGINT, SIGTERM, SIGHUP].into_iter().map(register).collect::<std::io::Result<_>>()?;
        Ok(Self { home: Home::at(dir.path()), is_interrupted, handlers, _dir: dir })
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    pub(super) fn check_interrupted(&self) -> Result {
        if self.is_interrupted() { Err(Exit::failure("it was interrupted")) } else { Ok(()) }
    }

    /// Runs a fleet here for as long as `run` takes. If this command is killed outright, that fleet
    /// is left with no relaunches and nothing to do.
    pub(super) fn with_fleet<T>(
        &self,
        config: &Config,
        run: impl FnOnce(&mut Fleet) -> Result<T>,
    ) -> Result<T> {
        let (home, path) = (self.home.clone(), config.path.clone());
        let mut fleet = Fleet::new(home.clone(), Some(path.clone()));
        applied::save(&home, config)?;
        let options =
            Options { home, config: path, supervisor: Supervisor::Guardian, replacing: true };
        let outcome = lifecycle::start(&mut fleet, &options).and_then(|_| run(&mut fleet));
        lifecycle::stop(&mut fleet, true)?;
        outcome
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.handlers.drain(..).for_each(|handler| _ = signal_hook::low_level::unregister(handler));
    }
}
