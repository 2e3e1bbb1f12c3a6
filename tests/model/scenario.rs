//! What a seed stands for. The scripts know each choice by its name here.

use std::fmt;

use fastrand::Rng;

/// About how often Reveille runs git for one task. A fault planned past the last call never happens.
const CALLS_PER_TASK: usize = 90;

/// Declares an enum with a list of all its variants.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident: $($variant:ident),+ $(,)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name { $($variant),+ }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}

choices! {
    /// What a task changes. All but `Nothing` also add a file of their own.
    Change: AddFile, EditSharedLine, BreakAlone, BreakTogether, IgnoreFile, BumpSubmodule, Nothing
}

choices! {
    /// How an agent leaves its change.
    Habit: Commit, CommitSome, Amend, LeaveUncommitted
}

choices! {
    /// What else an agent does in its first run.
    Mischief: Behave, PopOnCleanTree, StashAndPop, LeaveStash, AmendBase, StayOnSideBranch,
    MergeSideBranch, DetachHead, MergeBase, RebaseOntoBase, NestEmptyRepo, NestRepo,
    CommitNestedRepo, InitSubmodule, HalfRebase, HalfCherryPick, HalfMerge, LeaveRefusedFile,
    LockIndex, LockHead, LockCherryPick, LockBranch, ChangeConfig, PlantHook, DeleteWorkspace,
    DeleteGitDir
}

choices! {
    /// What happens to the fleet from outside. `PurgeCommit` forces one commit out of the base and
    /// keeps those after it, while `RewindBase` drops them too.
    Act: CommitToBase, BumpBaseSubmodule, PurgeCommit, RewindBase, DirtyCheckout, RenameQueue,
    CutPower
}

/// How an agent's first run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Done,
    FailOnce,
    Ask,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    pub(crate) change: Change,
    pub(crate) habit: Habit,
    pub(crate) mischief: Mischief,
    pub(crate) ending: Ending,
}

/// A point at which a script waits for the test. Tasks, checks and git calls count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    AgentStart(usize),
    AgentEnd(usize),
    Check(usize),
    BeforeCall(usize),
    AfterCall(usize),
}

#[derive(Debug)]
pub(crate) struct Scenario {
    pub(crate) workers: usize,
    pub(crate) remote: bool,
    pub(crate) squash: bool,
    pub(crate) batch: Option<usize>,
    pub(crate) submodule: bool,
    pub(crate) hook: bool,
    pub(crate) stash: bool,
    pub(crate) tasks: Vec<Task>,
    pub(crate) acts: Vec<(Gate, Act)>,
    /// The git call that fails, and its exit status.
    pub(crate) git_failure: Option<(Gate, u8)>,
}

impl Scenario {
    pub(crate) fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut scenario = Self {
            workers: rng.usize(1..=3),
            remote: rng.bool(),
            squash: one_in(4, rng),
            batch: one_in(3, rng).then(|| rng.usize(1..=3)),
            submodule: one_in(5, rng),
            hook: one_in(3, rng),
            stash: rng.bool(),
            tasks: Vec::new(),
            acts: Vec::new(),
            git_failure: None,
        };
        // Some changes only matter when several tasks make them, so a seed has a favourite.
        let favourite =
            pick(&[Change::AddFile, Change::EditSharedLine, Change::BreakTogether], rng);
        for _ in 0..pick(&[2, 2, 3, 3, 4], rng) {
            let task = scenario.choose_task(favourite, rng);
            scenario.tasks.push(task);
        }
        scenario.choose_fault(rng);
        scenario.choose_people(rng);
        scenario
    }

    /// Tasks are numbered from 1, as a new store numbers them.
    pub(crate) fn numbered_tasks(&self) -> impl Iterator<Item = (usize, &Task)> {
        (1..).zip(&self.tasks)
    }

    /// The git calls at which something is planned. With none, git needs no stand-in.
    pub(crate) fn planned_calls(&self) -> Vec<usize> {
        let gates = self.acts.iter().map(|(gate, _)| *gate);
        gates.chain(self.git_failure.map(|(gate, _)| gate)).filter_map(Gate::call).collect()
    }

    pub(crate) fn has_fault(&self) -> bool {
        self.git_failure.is_some() || self.plans(Act::CutPower)
    }

    pub(crate) fn plans(&self, act: Act) -> bool {
        self.acts.iter().any(|(_, planned)| *planned == act)
    }

    fn choose_task(&self, favourite: Change, rng: &mut Rng) -> Task {
        loop {
            let task = Task {
                change: if rng.bool() { favourite } else { pick(Change::ALL, rng) },
                habit: pick(Habit::ALL, rng),
                mischief: match rng.usize(..6) {
                    0 | 1 => Mischief::Behave,
                    2 if self.submodule => Mischief::InitSubmodule,
                    _ => pick(Mischief::ALL, rng),
                },
                ending: match rng.usize(..8) {
                    0 => Ending::FailOnce,
                    1 => Ending::Ask,
                    _ => Ending::Done,
                },
            };
            if self.allows(task) {
                return task;
            }
        }
    }

    fn allows(&self, task: Task) -> bool {
        use Mischief::{AmendBase, Behave, InitSubmodule, LeaveRefusedFile, PopOnCleanTree};
        match (task.change, task.mischief) {
            (_, InitSubmodule) if !self.submodule => false,
            (_, LeaveRefusedFile) if !self.hook => false,
            (Change::BumpSubmodule, _) => self.may_bump(),
            (Change::Nothing, mischief) => {
                matches!(mischief, Behave | PopOnCleanTree | InitSubmodule)
            }
            // To resolve a conflict, it would replay the base's commit as its own work.
            (Change::EditSharedLine, AmendBase) => false,
            _ => true,
        }
    }

    /// The submodule has one newer version, so it is bumped at most once.
    fn may_bump(&self) -> bool {
        self.submodule
            && !self.plans(Act::BumpBaseSubmodule)
            && self.tasks.iter().all(|task| task.change != Change::BumpSubmodule)
    }

    fn choose_fault(&mut self, rng: &mut Rng) {
        match rng.usize(..10) {
            0..4 => self.git_failure = Some((self.choose_call(rng), pick(&[1, 128], rng))),
            4..7 => self.acts.push((self.choose_call(rng), Act::CutPower)),
            7 => self.acts.push((self.choose_script_gate(rng), Act::CutPower)),
            _ => {}
        }
    }

    fn choose_people(&mut self, rng: &mut Rng) {
        let takes_in_base: Vec<usize> = self
            .numbered_tasks()
            .filter(|(_, task)| {
                matches!(task.mischief, Mischief::MergeBase | Mischief::RebaseOntoBase)
            })
            .map(|(number, _)| number)
            .collect();
        if one_in(4, rng) {
            let act = pick(&[Act::PurgeCommit, Act::RewindBase], rng);
            // If an agent fetches commits that are then purged before Reveille has seen them, nothing
            // can tell them from the agent's own. So the purge comes before any such fetch.
            match takes_in_base[..] {
                [] => self.acts.push((self.choose_gate(rng), act)),
                [task] => self.acts.push((Gate::AgentStart(task), act)),
                _ => {}
            }
        }
        // These agents are given something to take in.
        self.acts.extend(takes_in_base.iter().map(|n| (Gate::AgentStart(*n), Act::CommitToBase)));
        for (odds, act) in [(4, Act::CommitToBase), (4, Act::DirtyCheckout)] {
            if one_in(odds, rng) {
                self.acts.push((self.choose_gate(rng), act));
            }
        }
        if self.may_bump() && rng.bool() {
            self.acts.push((self.choose_gate(rng), Act::BumpBaseSubmodule));
        }
        if one_in(8, rng) {
            self.acts.push((Gate::AgentStart(self.tasks.len()), Act::RenameQueue));
        }
    }

    fn choose_gate(&self, rng: &mut Rng) -> Gate {
        let counts_calls = !self.planned_calls().is_empty();
        if counts_calls && rng.bool() {
            self.choose_call(rng)
        } else {
            self.choose_script_gate(rng)
        }
    }

    fn choose_script_gate(&self, rng: &mut Rng) -> Gate {
        let number = rng.usize(1..=self.tasks.len());
        pick(&[Gate::AgentStart(number), Gate::AgentEnd(number), Gate::Check(number)], rng)
    }

    fn choose_call(&self, rng: &mut Rng) -> Gate {
        // The seed gives a fraction, so that a change of the constant alters nothing else in it.
        let call = 1 + rng.usize(..10_000) * CALLS_PER_TASK * self.tasks.len() / 10_000;
        pick(&[Gate::BeforeCall(call), Gate::AfterCall(call)], rng)
    }
}

impl Gate {
    fn call(self) -> Option<usize> {
        match self {
            Self::BeforeCall(call) | Self::AfterCall(call) => Some(call),
            Self::AgentStart(_) | Self::AgentEnd(_) | Self::Check(_) => None,
        }
    }
}

/// The name by which the scripts know it.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AgentStart(task) => write!(f, "start-{task}"),
            Self::AgentEnd(task) => write!(f, "end-{task}"),
            Self::Check(number) => write!(f, "check-{number}"),
            Self::BeforeCall(call) => write!(f, "before-call-{call}"),
            Self::AfterCall(call) => write!(f, "after-call-{call}"),
        }
    }
}

fn one_in(odds: usize, rng: &mut Rng) -> bool {
    rng.usize(..odds) == 0
}

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())]
}
