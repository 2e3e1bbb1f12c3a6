//! Which tasks and mishaps a seed gives, and in what order.

use crate::mishaps::Mishap;
use crate::task::{Function, Kind, Task};

/// The two of a pair are queued side by side, so that both begin on the same base.
const TROUBLES: [&[Kind]; 9] = [
    &[Kind::Careless],
    &[Kind::Flaky],
    &[Kind::Conflicting, Kind::Conflicting],
    &[Kind::Renaming, Kind::Calling],
    &[Kind::Asking],
    &[Kind::Looping],
    &[Kind::Empty],
    &[Kind::Bending],
    &[Kind::Leaking],
];
/// The fewest that any tool makes, for a task that lands.
const CALLS_PER_TASK: usize = 3;

pub struct Night {
    pub(crate) tasks: Vec<Task>,
    /// Each with the number of answered calls after which it happens, in order.
    pub(crate) mishaps: Vec<(usize, Mishap)>,
}

impl Night {
    pub const TASKS: usize = 40;
    pub const MISHAPS: usize = Mishap::ALL.len();

    /// Every night has all of the troubles, which are eleven tasks. The rest of `count` are honest.
    pub fn new(seed: u64, count: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let honest = std::iter::repeat_n(&[Kind::Honest][..], count - TROUBLES.concat().len());
        let mut groups = Vec::from_iter(TROUBLES.into_iter().chain(honest));
        rng.shuffle(&mut groups);
        let mut functions = Function::all();
        rng.shuffle(&mut functions);
        let task = |kind: Kind| Task {
            kind,
            function: kind.adds_function().then(|| functions.pop().unwrap()),
        };
        let tasks = groups.concat().into_iter().map(task).collect();

        let mut mishaps = Mishap::ALL;
        rng.shuffle(&mut mishaps);
        let gap = count * CALLS_PER_TASK / (mishaps.len() + 1);
        let placed = (1..).zip(mishaps).map(|(n, mishap)| (n * gap - rng.usize(..gap / 2), mishap));
        Self { tasks, mishaps: placed.collect() }
    }

    /// How many of its tasks have a good change to land.
    pub fn can_land(&self) -> usize {
        self.tasks.iter().filter(|task| task.kind.can_land()).count()
    }
}
