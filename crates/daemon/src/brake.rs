//! Ending a worker's processes without the engine, when the store is failing or does not answer.
//!
//! It works from any thread, so a step that is stuck on the store cannot hold it up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reveille_api::{Command, Home, Order};
use reveille_core::action::Grounds;
use reveille_core::errand::Runner;
use reveille_core::{Timestamp, WorkerName};
use reveille_engine::Input;
use reveille_holder::Dir;
use reveille_os::{Lock, Signal};

use crate::errands::{self, Errands};
use crate::stops::{self, Stops};

const HOLDER_EXITS_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Brake {
    home: Home,
    errands: Errands,
    /// Whether another host could be running a task that this one is not.
    store_is_shared: bool,
    state: Arc<Mutex<State>>,
}

struct State {
    stops: Stops,
    store_is_failing: bool,
    down: Down,
}

/// How far a `down --now` has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Down {
    NotOrdered,
    /// The store has it, and the engine is seeing it through.
    Stored,
    /// The brake has ended every worker, and the store has yet to hear of it.
    Braked,
}

impl Brake {
    /// With `up`, a `down --now` that an earlier daemon could not record is over.
    pub(crate) fn new(home: &Home, errands: Errands, store_is_shared: bool, up: bool) -> Self {
        let stops = Stops::load(home);
        stops.save(home).ok();
        let down = if stops.has_down() && !up { Down::Braked } else { Down::NotOrdered };
        let state = Arc::new(Mutex::new(State { stops, store_is_failing: false, down }));
        Self { home: home.clone(), errands, store_is_shared, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn with_stops<T>(&self, change: impl FnOnce(&mut Stops) -> T) -> T {
        change(&mut self.state().stops)
    }

    pub(crate) fn set_store_failing(&self, failing: bool) {
        self.state().store_is_failing = failing;
    }

    pub(crate) fn store_is_failing(&self) -> bool {
        self.state().store_is_failing
    }

    pub(crate) fn has_brought_fleet_down(&self) -> bool {
        self.state().down == Down::Braked
    }

    /// If the store fails before every worker has stopped, the brake finishes the job.
    pub(crate) fn down_was_stored(&self) {
        let mut state = self.state();
        if state.down == Down::NotOrdered {
            state.down = Down::Stored;
        }
    }

    /// Carries out a stop, and keeps it to be recorded. Returns whether it could, once all that the
    /// order must end has ended.
    pub(crate) fn stop(&self, order: &Order) -> bool {
        // With no store, no version can be compared, and a stop must work all the same.
        let order = &Order { command: order.command.unconditional().clone(), ..order.clone() };
        let mut state = self.state();
        let (Some(grounds), Some(workers)) =
            (stops::grounds_of(order), state.stops.targets(&order.command, &self.home))
        else {
            return false;
        };
        let checkers = match order.command {
            Command::Cancel(task) => self.errands.checkers_of(task),
            _ => Vec::new(),
        };
        // A task that is not running here can be kept from starting, but only on this host. And
        // while the store may only be slow, it is the better judge of whether there is such a task.
        let is_idle_task =
            grounds == Grounds::Cancelled && workers.is_empty() && checkers.is_empty();
        if is_idle_task && (self.store_is_shared || !state.store_is_failing) {
            return false;
        }
        state.stops.note_order(order.clone());
        self.halt(state, &workers, grounds);
        checkers.iter().for_each(|checker| self.errands.stop(checker, &self.home));
        true
    }

    /// Ends the tasks that are past their `max_time`, and finishes a `down --now` that was stored.
    pub(crate) fn enforce(&self, now: Timestamp) {
        let state = self.state();
        let (workers, grounds) = match state.down {
            Down::Stored => {
                let all = state.stops.targets(&Command::Down { now: true }, &self.home);
                (all.unwrap_or_default(), Grounds::DownNow)
            }
            Down::NotOrdered | Down::Braked => (state.stops.out_of_time(now), Grounds::TimeLimit),
        };
        if !workers.is_empty() || grounds == Grounds::DownNow {
            self.halt(state, &workers, grounds);
        }
    }

    /// The halt is noted first, so that the engine hears of it before it hears of any exit.
    fn halt(&self, mut state: MutexGuard<State>, workers: &[WorkerName], grounds: Grounds) {
        tracing::warn!(%grounds, workers = workers.len(), "stopping work without the store");
        state.stops.note_halt(workers, grounds);
        if grounds == Grounds::DownNow {
            state.down = Down::Braked;
        }
        if let Err(error) = state.stops.save(&self.home) {
            tracing::error!(%error, "a stop will be recorded only if this daemon lives until the store is back");
        }
        drop(state);
        let checkers =
            if grounds == Grounds::DownNow { errands::checkers(&self.home) } else { Vec::new() };
        std::thread::scope(|scope| {
            workers.iter().for_each(|worker| _ = scope.spawn(|| self.end_processes(worker)));
            checkers
                .iter()
                .for_each(|checker| _ = scope.spawn(|| self.errands.stop(checker, &self.home)));
        });
    }

    /// Ends a worker's errand, and its holder, which takes the agent and all that it started with it.
    pub(crate) fn end_processes(&self, worker: &WorkerName) {
        let dir = self.home.worker(worker);
        self.errands.stop(&Runner::Worker(worker.clone()), &self.home);
        if let Some(holder) = Lock::owner(&Dir(dir.clone()).lock()) {
            holder.signal(Signal::TERM);
            holder.signal(Signal::CONT);
            holder.wait(HOLDER_EXITS_WITHIN);
        }
        reveille_panes::stop_agent(&dir);
    }

    /// Runs a step that begins with the unrecorded stops. `step` returns whether it was committed.
    pub(crate) fn record_with<T>(&self, step: impl FnOnce(Vec<Input>) -> (T, bool)) -> T {
        let (inputs, count) = self.state().stops.inputs();
        let (outcome, committed) = step(inputs);
        if committed && count > 0 {
            let mut state = self.state();
            state.stops.recorded(count);
            state.stops.save(&self.home).ok();
            if state.down == Down::Braked && !state.stops.has_down() {
                state.down = Down::Stored;
            }
        }
        outcome
    }
}
