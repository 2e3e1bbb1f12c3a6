//! Who heals the healer: a small process that restarts the daemon when it dies or hangs.
//!
//! The daemon, in turn, replaces a missing guardian. So a guardian is not always the daemon's
//! parent, and it watches through the socket: a dead daemon closes it, and a hung one falls silent.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use reveille_api::view::Pong;
use reveille_api::{Client, Error, Request, Unreachable};
use reveille_core::time::{MINUTE, backoff};
use reveille_os::{Lock, Process, Signal};

use crate::run::TICK;
use crate::{Options, Supervisor};

/// How often a silent daemon is checked for having been suspended.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Counted in looks, so that a machine's sleep is not taken for the daemon's silence.
const HUNG_AFTER_LOOKS: u64 = TICK.as_secs() * 4 / LOOK_EVERY.as_secs();
const START_WITHIN: Duration = MINUTE.saturating_mul(2);

/// Starts a guardian in the background. It starts the daemon, unless one is running.
pub fn spawn(options: &Options) -> Result<Child, Error> {
    let mut command = options.command("guardian")?;
    crate::in_background(&mut command, &options.home.log());
    command
        .spawn()
        .map_err(|error| Error::unavailable(format!("the guardian cannot be started: {error}")))
}

/// Returns when the fleet is down, or at once if it has a guardian already.
pub fn run(options: &Options) -> Result<(), Error> {
    reveille_os::detach();
    let Some(lock) = Lock::try_take(&options.home.guardian_lock()).map_err(Error::unavailable)?
    else {
        return Ok(());
    };
    lock.sign().map_err(Error::unavailable)?;
    let mut options = Options { supervisor: Supervisor::Guardian, ..options.clone() };
    let mut quick_deaths = 0;
    while !lock.is_deleted() {
        let started = Instant::now();
        let running = Lock::owner(&options.home.daemon_lock());
        let mut child = match running.is_none().then(|| start(&options)).transpose() {
            Err(error) if !options.replacing => return Err(error),
            started => started
                .inspect_err(|error| tracing::error!(%error, "no daemon is running"))
                .unwrap_or_default(),
        };
        let daemon = running.or_else(|| Process::with_pid(child.as_ref()?.id()));
        let outcome = daemon.map_or(Outcome::NeverServed, |daemon| watch(daemon, &options));
        // Its lock must be free before another is started.
        if let Some(daemon) =
            daemon.filter(|daemon| outcome == Outcome::Hung || !has_ended(*daemon, &mut child))
        {
            tracing::error!(pid = daemon.pid, "the daemon has hung, and is being replaced");
            daemon.signal(Signal::KILL);
            has_ended(daemon, &mut child);
        }
        let status: Option<ExitStatus> = child.and_then(|mut child| child.wait().ok());
        if outcome == Outcome::Down || status.is_some_and(|status| status.success()) {
            return Ok(());
        }
        // Whoever ran `up` is waiting to hear why.
        if outcome == Outcome::NeverServed && !options.replacing && running.is_none() {
            return Err(Error::unavailable("the daemon did not start"));
        }
        tracing::info!(
            status = status.map(|status| status.to_string()),
            "the daemon has ended; starting another"
        );
        options.replacing = true;
        quick_deaths =
            if outcome == Outcome::NeverServed || started.elapsed() < Duration::from_secs(1) {
                quick_deaths + 1
            } else {
                0
            };
        if quick_deaths > 1 {
            std::thread::sleep(backoff(Duration::from_millis(25), quick_deaths - 2, LOOK_EVERY, 0));
        }
    }
    Ok(())
}

fn start(options: &Options) -> Result<Child, Error> {
    let mut command = options.command("daemon")?;
    // The guardian's own output may be a file that has since been rotated away.
    crate::in_background(&mut command, &options.home.log());
    command
        .spawn()
        .map_err(|error| Error::unavailable(format!("the daemon cannot be started: {error}")))
}

/// Waits a while for a daemon that is on its way out. A child is reaped here, so that its status is kept.
fn has_ended(daemon: Process, child: &mut Option<Child>) -> bool {
    let deadline = Instant::now() + TICK;
    while child
        .as_mut()
        .map_or_else(|| daemon.is_alive(), |child| matches!(child.try_wait(), Ok(None)))
    {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Down,
    Ended,
    Hung,
    NeverServed,
}

fn watch(daemon: Process, options: &Options) -> Outcome {
    let started = Instant::now();
    let mut client = loop {
        match Client::connect(&options.home) {
            _ if !daemon.is_alive() => return Outcome::NeverServed,
            Ok(client) => break client,
            Err(_) if started.elapsed() > START_WITHIN || daemon.is_suspended() => {
                return Outcome::Hung;
            }
            Err(_) => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let (mut answer, mut looks) = (client.call(&Request::Pulse, LOOK_EVERY), 1);
    loop {
        (answer, looks) = match answer {
            Ok(Ok(pong))
                if serde_json::from_value(pong.clone()).is_ok_and(|pong: Pong| pong.down) =>
            {
                return Outcome::Down;
            }
            Ok(_) => (client.call(&Request::Pulse, LOOK_EVERY), 1),
            Err(Unreachable::Gone) => return Outcome::Ended,
            Err(Unreachable::Silent) if looks >= HUNG_AFTER_LOOKS || daemon.is_suspended() => {
                return Outcome::Hung;
            }
            Err(Unreachable::Silent) => (client.await_reply(LOOK_EVERY), looks + 1),
        };
    }
}
