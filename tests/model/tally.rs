//! What really happened over all the seeds, by the scripts' own records.

use std::collections::BTreeMap;
use std::fmt;

use crate::judge::Problem;
use crate::scenario::{Act, Change, Habit, Mischief};
use crate::world::World;

/// What the ledger records besides the choices of a scenario.
const OTHER_EVENTS: [&str; 7] =
    ["GitFails", "FailOnce", "Ask", "FailedCheck", "ResolveConflict", "ClearTheWay", "Landing"];

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) seeds: usize,
    happened: BTreeMap<String, usize>,
    /// Over the seeds that count git's calls.
    counted_calls: usize,
    counted_tasks: usize,
    /// The seeds that showed each kind of problem.
    pub(crate) failures: BTreeMap<&'static str, Vec<u64>>,
}

impl Tally {
    pub(crate) fn add_events(&mut self, world: &World) {
        for event in world.recorded("did") {
            *self.happened.entry(event).or_default() += 1;
        }
        if !world.scenario.planned_calls().is_empty() {
            self.counted_calls += world.path("calls").read_dir().unwrap().count() - 1;
            self.counted_tasks += world.scenario.tasks.len();
        }
    }

    pub(crate) fn add_verdict(&mut self, seed: u64, problems: &[Problem]) {
        self.seeds += 1;
        for problem in problems {
            let seeds = self.failures.entry(problem.kind).or_default();
            if let Err(index) = seeds.binary_search(&seed) {
                seeds.insert(index, seed);
            }
        }
    }

    pub(crate) fn saw(&self, event: &str) -> bool {
        self.happened.contains_key(event)
    }

    /// All that could have happened and never did.
    pub(crate) fn missing(&self) -> Vec<String> {
        let others = OTHER_EVENTS.map(str::to_owned).into();
        let all =
            [names(Change::ALL), names(Habit::ALL), names(Mischief::ALL), names(Act::ALL), others];
        all.concat().into_iter().filter(|event| !self.saw(event)).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "in {} seeds: {:?}", self.seeds, self.happened)?;
        if let Some(calls) = self.counted_calls.checked_div(self.counted_tasks) {
            writeln!(f, "git calls for each task: {calls}")?;
        }
        self.failures.iter().try_for_each(|(kind, seeds)| writeln!(f, "{kind}: seeds {seeds:?}"))
    }
}

fn names(choices: &[impl fmt::Debug]) -> Vec<String> {
    choices.iter().map(|choice| format!("{choice:?}")).collect()
}
