//! For one host: moving on the deliveries that no worker has, and finding runners for their errands.
//!
//! Each delivery, merge queue and watch on a failing base says which errand it wants now. The
//! [`Dispatcher`] compares that with what its checkers are running, ends what is no longer wanted,
//! and starts what there is room for. So a cancel, a new config and a restart need no handling of
//! their own.

mod batches;
mod checkers;
mod merges;
mod round;
mod watch;

use serde::{Deserialize, Serialize};

pub use checkers::Assignment;
use checkers::{Checkers, Client, Wanted};
pub use round::{HostState, Round};
use watch::BaseWatch;

use crate::LaunchId;
use crate::errand::{Outcome, Purpose, Runner};
use crate::merge_queue::{MergeQueue, Ruling};
use crate::record::Record;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dispatcher {
    checkers: Checkers,
    /// Only the bases that some task waits for have these.
    queues: Vec<(Base, MergeQueue)>,
    watches: Vec<(Base, BaseWatch)>,
    mode: Mode,
}

/// The tasks have all that matters, so one that cannot be read is replaced by an empty one.
impl Record for Dispatcher {}

/// A branch that work lands on, as a queue's config names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Base {
    repo: String,
    branch: Option<String>,
    remote: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Serving,
    /// After `down`, deliveries with nothing in their way are finished, as turns are.
    Finishing,
    /// After `down --now`, only a move of the base is.
    Stopping,
}

impl Dispatcher {
    /// Does whatever the facts now call for. Returns the checkers that have a new errand.
    pub fn advance(&mut self, round: &mut Round) -> Vec<Runner> {
        let mut wanted = Vec::new();
        // A ruling moves a task to another gate, and passing a gate can bring it to a merge queue.
        loop {
            wanted.clear();
            let of_tasks = self.advance_tasks(round);
            let has_given_turn = self.mode == Mode::Serving && merges::give_turns(round);
            if !self.advance_queues(round, &mut wanted) && !has_given_turn {
                wanted.extend(of_tasks);
                break;
            }
        }
        wanted.extend(self.advance_watches(round));
        if self.mode == Mode::Stopping {
            wanted.retain(|each| matches!(each.purpose, Purpose::MoveBase { .. }));
        }
        self.checkers.follow(wanted, round)
    }

    fn advance_tasks(&self, round: &mut Round) -> Vec<Wanted> {
        let mut wanted = Vec::new();
        for index in 0..round.tasks.len() {
            if self.mode == Mode::Serving {
                round.take_over_if_abandoned(index);
            }
            if !round.is_ours(index) {
                continue;
            }
            if self.mode == Mode::Serving {
                round.tasks[index].end_delay_if_due(&mut round.alarm);
            }
            let purpose = round.with_task(index, |task, conditions, log| {
                task.advance_delivery(conditions, log).filter(|_| !task.is_delayed())
            });
            let client = Client::Task(round.tasks[index].id);
            wanted.extend(purpose.map(|purpose| Wanted { client, purpose, task: index }));
        }
        wanted
    }

    /// Returns whether any task was ruled on.
    fn advance_queues(&mut self, round: &mut Round, wanted: &mut Vec<Wanted>) -> bool {
        let bases = round.bases(|task| task.landing_progress().is_some());
        keep_only(&mut self.queues, &bases, MergeQueue::default);
        let mut has_ruled = false;
        for (base, queue) in &mut self.queues {
            batches::choose(queue, base, self.mode, round);
            let mut rulings = Vec::new();
            if let Some(task) = queue.entries().first().and_then(|entry| round.find(entry.task)) {
                let purpose =
                    queue.advance(&round.rules(task), round.precedents(task), &mut rulings);
                let client = Client::Queue(base.clone());
                wanted.extend(purpose.map(|purpose| Wanted { client, purpose, task }));
            }
            batches::show_progress(queue, base, round);
            has_ruled |= !rulings.is_empty();
            round.apply(rulings);
        }
        has_ruled
    }

    fn advance_watches(&mut self, round: &mut Round) -> Vec<Wanted> {
        let waits = |round: &Round, index: usize| {
            self.mode == Mode::Serving
                && round.is_ours(index)
                && round.tasks[index].awaited_base().is_some()
        };
        let waiting: Vec<usize> = (0..round.tasks.len()).filter(|at| waits(round, *at)).collect();
        let bases: Vec<Base> = waiting.iter().filter_map(|task| round.base(*task)).collect();
        let now = round.alarm.now();
        keep_only(&mut self.watches, &bases, || BaseWatch::new(now));
        let advance = |(base, watch): &mut (Base, BaseWatch)| {
            let task = *waiting.iter().find(|task| round.base(**task).as_ref() == Some(base))?;
            let (id, heal) = (round.tasks[task].id, round.heal(task));
            let command = round.rules(task).verify.clone()?;
            let purpose = watch.advance(id, command, &heal, &mut round.alarm)?;
            Some(Wanted { client: Client::Watch(base.clone()), purpose, task })
        };
        self.watches.iter_mut().filter_map(advance).collect()
    }

    /// Takes in the outcome of an errand. That of one which has been replaced is ignored.
    pub fn errand_ended(
        &mut self,
        runner: &Runner,
        id: LaunchId,
        outcome: Outcome,
        round: &mut Round,
    ) {
        let Some((client, purpose)) = self.checkers.end(runner, id) else { return };
        let now = round.alarm.now();
        match client {
            Client::Task(id) => {
                if let Some(index) = round.find(id).filter(|index| round.is_ours(*index)) {
                    round.with_task(index, |task, conditions, log| {
                        task.errand_ended(&purpose, outcome, conditions, log)
                    });
                }
            }
            Client::Queue(base) => {
                let mut rulings = Vec::new();
                if let Some(queue) = find(&mut self.queues, &base) {
                    queue.hear(&purpose, outcome, &mut rulings);
                }
                if rulings.iter().any(|(_, ruling)| matches!(ruling, Ruling::Landed(_))) {
                    find(&mut self.watches, &base).into_iter().for_each(BaseWatch::look_now);
                }
                round.apply(rulings);
                if let Some(queue) = find(&mut self.queues, &base) {
                    batches::show_progress(queue, &base, round);
                }
            }
            Client::Watch(base) => {
                let seen =
                    find(&mut self.watches, &base).and_then(|watch| watch.hear(outcome, now));
                let Some(seen) = seen else { return };
                for index in round.ours_on(&base) {
                    round.tasks[index].base_seen(&seen);
                }
            }
            Client::Nobody => {}
        }
    }

    pub fn assignment(&self, runner: &Runner) -> Option<&Assignment> {
        self.checkers.get(runner)
    }

    pub fn busy_checkers(&self) -> Vec<Runner> {
        self.checkers.busy().map(|(runner, _)| runner).collect()
    }

    pub fn checks_running(&self) -> usize {
        self.checkers.checks_running()
    }

    pub fn is_idle(&self) -> bool {
        self.checkers.busy().next().is_none()
    }

    /// The fleet is going down, once the deliveries under way have ended, or `now`.
    pub fn stop(&mut self, now: bool) {
        if self.mode != Mode::Stopping {
            self.mode = if now { Mode::Stopping } else { Mode::Finishing };
        }
    }

    pub fn serve(&mut self) {
        self.mode = Mode::Serving;
    }

    /// Looks at each failing base at once, because a person says so or the clock was set.
    pub fn look_now(&mut self) {
        self.watches.iter_mut().for_each(|(_, watch)| watch.look_now());
    }
}

fn find<'a, T>(all: &'a mut [(Base, T)], base: &Base) -> Option<&'a mut T> {
    all.iter_mut().find(|(each, _)| each == base).map(|(_, found)| found)
}

/// Leaves one for each of `bases`, and no other.
fn keep_only<T>(all: &mut Vec<(Base, T)>, bases: &[Base], new: impl Fn() -> T) {
    all.retain(|(base, _)| bases.contains(base));
    for base in bases {
        if find(all, base).is_none() {
            all.push((base.clone(), new()));
        }
    }
}
