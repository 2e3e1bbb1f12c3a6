//! The process that stands for a pane's agent under a holder: it reports what the agent does, and
//! does to it what it is told.
//!
//! The agent is tmux's child and not the bridge's, so a bridge that dies takes nothing with it. The
//! next one finds the agent where it was.

mod error;
mod launch;
mod settings;
mod turn;

use std::collections::VecDeque;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

pub use error::Error;
pub use launch::exec_plan;
use reveille_agents::pane::{FromBridge, Launcher, Setup, ToBridge};
use reveille_agents::screen::{Manifest, Manifests, PaneState};
use reveille_core::Observation;
use reveille_core::observation::{Exit, Obstacle, Remains};
use reveille_os::Process;

use crate::stop::end_process;
use crate::{Inspection, Inspector, LoadError, Location, Tmux};

/// Between looks while something is happening, and while something is in the way.
const BUSY_POLL: Duration = Duration::from_millis(150);
const HELD_POLL: Duration = Duration::from_secs(1);
/// While nothing is, tmux is left alone. What prints nothing when it happens is looked for this often.
const IDLE_POLL: Duration = Duration::from_secs(5);
/// A screen is unreadable for a moment whenever it is drawn, and for longer as its agent starts.
const REDRAW: Duration = Duration::from_secs(3);
const STARTUP: Duration = Duration::from_secs(30);

enum Wake {
    Message(ToBridge),
    Changed,
    Closed,
}

struct Bridge {
    setup: Setup,
    launcher: Launcher,
    /// The worker's directory.
    dir: PathBuf,
    inspector: Inspector,
    manifest: Manifest,
    location: Location,
    /// What has yet to be typed, and how much has been dealt with before it.
    pending: VecDeque<ToBridge>,
    taken: u64,
    tracker: turn::TurnTracker,
    ready: bool,
    started: Instant,
    /// What seems to be in the way and since when; and what was last reported to be.
    obstacle: Option<(Obstacle, Instant)>,
    reported: Option<Obstacle>,
}

/// Serves one launch. `token` is what the agent's reports must carry.
pub fn serve(
    dir: &Path,
    token: String,
    withheld: &[&str],
    manifests: Result<Manifests, LoadError>,
) -> Result<(), Error> {
    let (sender, wakes) = mpsc::channel();
    listen(sender.clone());
    let Ok(Wake::Message(ToBridge::Start(setup))) = wakes.recv() else {
        return Err(Error::NotFromDaemon);
    };
    let exit = manifests
        .map_err(Error::from)
        .and_then(|manifests| Bridge::new(*setup, dir, token, withheld, manifests))
        .and_then(|mut bridge| {
            let exit = bridge.run(&wakes, &sender);
            bridge.location.token = None;
            bridge.location.save(dir).and(exit)
        });
    emit(&FromBridge::Gone(exit.unwrap_or_else(|error| Exit::NotStarted(error.to_string()))));
    Ok(())
}

fn listen(sender: Sender<Wake>) {
    std::thread::spawn(move || {
        let messages = io::stdin()
            .lock()
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str(&line).ok());
        messages
            .map(Wake::Message)
            .chain([Wake::Closed])
            .try_for_each(|wake| sender.send(wake))
            .ok();
    });
}

fn emit(message: &FromBridge) {
    // With its holder gone, a bridge has nobody to work for.
    if serde_json::to_string(message).is_ok_and(|line| writeln!(io::stdout(), "{line}").is_err()) {
        std::process::exit(0);
    }
}

fn observe(observation: Observation) {
    emit(&FromBridge::Seen(observation));
}

/// Replaces a file with one that only its owner can read.
pub(crate) fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), Error> {
    let written = serde_json::to_vec(value)
        .map_err(io::Error::from)
        .and_then(|json| reveille_os::replace_file(path, &json));
    written.map(drop).map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// A control-mode client, which is ended with the bridge.
struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Bridge {
    fn new(
        setup: Setup,
        dir: &Path,
        token: String,
        withheld: &[&str],
        manifests: Manifests,
    ) -> Result<Self, Error> {
        let launcher: Launcher =
            serde_json::from_str(&std::env::var(Launcher::VARIABLE).unwrap_or_default())
                .map_err(Error::Launcher)?;
        let location = Location::resume(dir, &setup, token);
        // A server that is started here may serve other panes, which must get none of this worker's secrets.
        let secrets = launcher
            .variables
            .iter()
            .map(String::as_str)
            .filter(|name| !["PATH", "TMUX_TMPDIR"].contains(name));
        let withheld = withheld
            .iter()
            .copied()
            .chain([Launcher::VARIABLE, "TMUX"])
            .chain(secrets)
            .map(str::to_owned)
            .collect();
        let mut inspector = Inspector::new(
            Tmux { socket: location.socket.clone(), socket_path: None, withheld },
            manifests,
        );
        let manifest = inspector.reader(setup.agent.as_str())?.manifest.clone();
        let (pending, tracker, started) =
            (VecDeque::new(), turn::TurnTracker::default(), Instant::now());
        let dir = dir.to_owned();
        Ok(Self {
            setup,
            launcher,
            dir,
            inspector,
            manifest,
            location,
            pending,
            taken: 0,
            tracker,
            ready: false,
            started,
            obstacle: None,
            reported: None,
        })
    }

    fn run(&mut self, wakes: &Receiver<Wake>, sender: &Sender<Wake>) -> Result<Exit, Error> {
        let (dirty, mut watcher, mut launched) =
            (Arc::new(AtomicBool::new(false)), None::<Watcher>, None);
        loop {
            dirty.store(false, Ordering::Relaxed);
            let (inspection, looked) = (self.inspector.look(&self.location.pane), Instant::now());
            match (self.location.agent.filter(|agent| agent.is_alive()), self.location.agent) {
                (Some(_), _) => self.follow(&inspection),
                (None, Some(_)) => return Ok(self.exit()),
                (None, None) => {
                    if let Some(exit) = self.find_or_start_agent(&inspection, &mut launched)? {
                        return Ok(exit);
                    }
                }
            }
            self.report_obstacle(&inspection);
            watcher.take_if(|watcher| !matches!(watcher.0.try_wait(), Ok(None)));
            if let Some(pane) = inspection
                .pane
                .as_ref()
                .filter(|_| watcher.is_none() && self.location.agent.is_some())
            {
                let (dirty, sender) = (dirty.clone(), sender.clone());
                let changed = move || {
                    drop((!dirty.swap(true, Ordering::Relaxed)).then(|| sender.send(Wake::Changed)))
                };
                watcher = self.inspector.tmux.watch(pane, changed).map(Watcher);
            }
            let busy = self.tracker.is_busy() || !self.pending.is_empty() || !self.ready;
            let rest = match (self.obstacle, self.reported) {
                (_, Some(_)) => HELD_POLL,
                (Some(_), None) => BUSY_POLL,
                (None, None) if busy => BUSY_POLL,
                (None, None) if watcher.is_none() || self.tracker.suspects_fault() => HELD_POLL,
                (None, None) => Duration::MAX,
            };
            let server = || {
                Process::with_pid(
                    Process::with_pid(inspection.pane.as_ref()?.pid)?.sample()?.parent,
                )
            };
            let watched: Vec<Process> = self.location.agent.into_iter().chain(server()).collect();
            if let Some(exit) = self.wait(wakes, &watched, looked, rest) {
                return Ok(exit);
            }
        }
    }

    /// Until it is time for another look, or one of `watched` stops. Returns the bridge's exit, if it is told to end.
    fn wait(
        &mut self,
        wakes: &Receiver<Wake>,
        watched: &[Process],
        looked: Instant,
        mut rest: Duration,
    ) -> Option<Exit> {
        loop {
            let left = rest.saturating_sub(looked.elapsed());
            match wakes.recv_timeout(left.min(IDLE_POLL)) {
                Ok(Wake::Changed) => rest = rest.min(BUSY_POLL),
                Ok(Wake::Closed) => return Some(Exit::Lost),
                Ok(Wake::Message(ToBridge::End { for_good })) => return Some(self.end(for_good)),
                Ok(Wake::Message(message)) => {
                    self.handle(message);
                    rest = Duration::ZERO;
                }
                Err(_)
                    if left <= IDLE_POLL
                        || watched
                            .iter()
                            .any(|process| process.sample().is_none_or(|seen| seen.suspended)) =>
                {
                    break;
                }
                Err(_) => {}
            }
        }
        None
    }

    fn handle(&mut self, message: ToBridge) {
        match message {
            ToBridge::Say(_) | ToBridge::Clear | ToBridge::Compact => {
                self.pending.push_back(message)
            }
            ToBridge::Interrupt => self.interrupt(),
            ToBridge::Measure => self.measure(),
            ToBridge::Echo(observation) => observe(observation),
            ToBridge::Start(_) | ToBridge::End { .. } => {}
        }
    }

    fn report_obstacle(&mut self, inspection: &Inspection) {
        let starting =
            !self.ready && self.started.elapsed() < STARTUP && inspection.reading.rule != "tmux";
        let (found, detail, patience) = match (inspection.reading.state, inspection.person()) {
            (PaneState::NeedsInput, _) => (
                Some(Obstacle::Dialog),
                format!("its pane shows a dialog: {}", inspection.evidence()),
                BUSY_POLL * 3,
            ),
            (
                PaneState::Unknown | PaneState::DeadShell | PaneState::Absent | PaneState::Dead,
                _,
            ) if !starting => (
                Some(Obstacle::Unreadable),
                format!("its pane cannot be read: {}", inspection.evidence()),
                REDRAW,
            ),
            (_, Some(doing)) if inspection.agent.is_some() && !self.tracker.is_busy() => {
                (Some(Obstacle::Person), doing.to_owned(), REDRAW)
            }
            (_, _) => (None, String::new(), Duration::ZERO),
        };
        let since = self
            .obstacle
            .filter(|(kind, _)| Some(*kind) == found)
            .map_or_else(Instant::now, |(_, since)| since);
        self.obstacle = found.map(|kind| (kind, since));
        if self.reported != found && since.elapsed() >= patience {
            self.reported = found;
            observe(Observation::Obstructed(found.map(|kind| (kind, detail))));
        }
    }

    fn press(&self, keys: &[String]) {
        self.inspector.press(&self.location.pane, keys);
    }

    /// Ends the agent and its tools, and nothing else in the pane. An adopted agent outlives its
    /// worker, but must not go on with a task that is about to be given to another.
    fn end(&mut self, for_good: bool) -> Exit {
        if !(for_good && self.setup.pane.target.is_some()) {
            self.location.agent.into_iter().for_each(end_process);
        } else if self.tracker.is_in_our_turn() {
            self.inspector.stop_turn(&self.location);
        }
        Exit::Code(0)
    }

    /// What the agent has left behind, once the pane has settled.
    fn exit(&mut self) -> Exit {
        std::thread::sleep(BUSY_POLL);
        let inspection = self.inspector.look(&self.location.pane);
        let shown = self
            .inspector
            .tmux
            .run(&["capture-pane", "-p", "-J", "-t", &self.location.pane], "")
            .unwrap_or_default();
        let last_words: Vec<&str> =
            shown.lines().rev().filter(|line| !line.trim().is_empty()).take(3).collect();
        last_words.iter().rev().for_each(|line| eprintln!("{}", line.trim()));
        Exit::Left(match inspection.reading.state {
            PaneState::Absent => Remains::Nothing,
            PaneState::Dead => Remains::DeadPane,
            _ => Remains::Shell,
        })
    }
}
