//! The process that stands for a pane's agent under a holder: it reports what the agent does, and
//! does to it what it is told.
//!
//! The agent is tmux's child and not the bridge's, so a bridge that dies takes nothing with it. The
//! next one finds the agent where it was.

mod error;
mod find;
mod launch;
mod obstacle;
mod plan;
mod settings;
mod turn;
mod vacancy;

use std::collections::VecDeque;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

pub use error::Error;
pub use plan::{claude_files, exec_plan};
use reveille_agents::pane::{FromBridge, Launcher, Setup, ToBridge};
use reveille_agents::screen::{Manifest, Manifests};
use reveille_core::Observation;
use reveille_core::observation::Exit;
use reveille_os::Process;

use crate::stop::end_agent;
use crate::{Inspection, Inspector, LoadError, Location, Tmux};

/// Between looks while something is happening, and while something is in the way.
const BUSY_POLL: Duration = Duration::from_millis(150);
const HELD_POLL: Duration = Duration::from_secs(1);
/// While nothing is, tmux is left alone. What prints nothing when it happens is looked for this often.
const IDLE_POLL: Duration = Duration::from_secs(5);
/// How long a screen may be unreadable as its agent starts.
const STARTUP: Duration = Duration::from_secs(30);

enum Wake {
    Message(ToBridge),
    Changed,
    Closed,
}

/// How a bridge stops following an agent.
enum Ending {
    /// It has nothing more to do.
    Exit(Exit),
    /// The agent has gone, and its pane is to be watched.
    Vacated { exit: Exit, last_words: String },
}

/// What cuts a bridge's wait short for good.
enum Stop {
    HolderGone,
    Ordered { for_good: bool },
}

struct Bridge {
    setup: Setup,
    launcher: Launcher,
    /// The worker's directory.
    dir: PathBuf,
    inspector: Inspector,
    manifest: Manifest,
    location: Location,
    token: String,
    /// When this bridge started an agent, if it has.
    launched_at: Option<Instant>,
    /// Whether it has found one, which is then that of `location`.
    has_agent: bool,
    /// Whether that is loading an earlier conversation.
    is_resuming: bool,
    /// What has yet to be typed, and how much has been dealt with before it.
    pending: VecDeque<ToBridge>,
    taken: u64,
    tracker: turn::TurnTracker,
    ready: bool,
    started: Instant,
    obstacles: obstacle::Obstacles,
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
            let ending = bridge.run(&wakes, &sender);
            bridge.location.token = None;
            match bridge.location.save(dir).and(ending)? {
                Ending::Exit(exit) => Ok(exit),
                Ending::Vacated { exit, last_words } => {
                    bridge.watch_vacancy(exit, last_words, &wakes);
                    Ok(Exit::Code(0))
                }
            }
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
        let location = Location::resume(dir, &setup);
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
            token,
            launched_at: None,
            has_agent: false,
            is_resuming: false,
            pending,
            taken: 0,
            tracker,
            ready: false,
            started,
            obstacles: obstacle::Obstacles::default(),
        })
    }

    fn is_adopted(&self) -> bool {
        self.setup.pane.target.is_some()
    }

    fn look(&mut self) -> Inspection {
        self.inspector.look_at(&self.location)
    }

    /// For what only helps a later bridge, and is no reason to abandon a living agent.
    fn save(&self) {
        if let Err(error) = self.location.save(&self.dir) {
            eprintln!("{error}");
        }
    }

    fn run(&mut self, wakes: &Receiver<Wake>, sender: &Sender<Wake>) -> Result<Ending, Error> {
        let (dirty, mut watcher) = (Arc::new(AtomicBool::new(false)), None::<Watcher>);
        loop {
            dirty.store(false, Ordering::Relaxed);
            let inspection = if self.has_agent { self.look() } else { self.find_pane()? };
            let looked = Instant::now();
            self.note_neighbours(&inspection);
            if !self.has_agent {
                if let Some(ending) = self.find_or_start_agent(&inspection)? {
                    return Ok(ending);
                }
            } else if self.location.agent.is_some_and(Process::is_alive) {
                self.note_persons_agent(&inspection);
                self.note_draft(&inspection);
                self.follow(&inspection);
            } else {
                return Ok(self.departure());
            }
            self.report_obstacle(&inspection);
            watcher.take_if(|watcher| !matches!(watcher.0.try_wait(), Ok(None)));
            if let Some(pane) =
                inspection.pane.as_ref().filter(|_| watcher.is_none() && self.has_agent)
            {
                let (dirty, sender) = (dirty.clone(), sender.clone());
                let changed = move || {
                    drop((!dirty.swap(true, Ordering::Relaxed)).then(|| sender.send(Wake::Changed)))
                };
                watcher = self.inspector.tmux.watch(pane, changed).map(Watcher);
            }
            let busy = self.tracker.is_busy() || !self.pending.is_empty() || !self.ready;
            let rest = match (self.obstacles.seen, self.obstacles.reported) {
                (_, Some(_)) => HELD_POLL,
                (Some(_), None) => BUSY_POLL,
                (None, None) if busy => BUSY_POLL,
                (None, None) if watcher.is_none() || self.tracker.suspects_fault() => HELD_POLL,
                (None, None) => Duration::MAX,
            };
            let server = self.location.server.filter(|_| inspection.pane.is_some());
            let agent = self.location.agent.filter(|_| self.has_agent);
            let watched: Vec<Process> = agent.into_iter().chain(server).collect();
            match self.wait(wakes, &watched, looked, rest) {
                Some(Stop::HolderGone) => return Ok(Ending::Exit(Exit::Lost)),
                Some(Stop::Ordered { for_good }) => return Ok(self.end(for_good)),
                None => {}
            }
        }
    }

    /// Until it is time for another look, or one of `watched` stops.
    fn wait(
        &mut self,
        wakes: &Receiver<Wake>,
        watched: &[Process],
        looked: Instant,
        mut rest: Duration,
    ) -> Option<Stop> {
        loop {
            let left = rest.saturating_sub(looked.elapsed());
            match wakes.recv_timeout(left.min(IDLE_POLL)) {
                Ok(Wake::Changed) => rest = rest.min(BUSY_POLL),
                Ok(Wake::Closed) => return Some(Stop::HolderGone),
                Ok(Wake::Message(ToBridge::End { for_good })) => {
                    return Some(Stop::Ordered { for_good });
                }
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

    /// Ends the agent and its tools, and nothing else in the pane. An adopted agent outlives its
    /// worker, but must not go on with a task that is about to be given to another.
    fn end(&mut self, for_good: bool) -> Ending {
        if !self.has_agent {
            // One that has outlived its pane would keep any other from being started.
            if !for_good {
                end_agent(&self.location);
            }
            return Ending::Exit(Exit::Code(0));
        }
        let is_kept = for_good && self.is_adopted();
        // Codex's shared server would go on with a turn after the agent had gone.
        let must_interrupt = match is_kept {
            true => self.tracker.is_in_our_turn(),
            false => self.is_adopted() && self.location.thread.is_some(),
        };
        let inspection = self.look();
        self.note_draft(&inspection);
        let has_stopped = !must_interrupt || self.inspector.stop_turn(&self.location);
        if is_kept && has_stopped {
            self.location.draft = None;
        } else {
            end_agent(&self.location);
        }
        if for_good {
            return Ending::Exit(Exit::Code(0));
        }
        self.settle();
        Ending::Vacated { exit: Exit::Code(0), last_words: String::new() }
    }
}
