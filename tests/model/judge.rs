//! Holds a finished run to the invariants. What Reveille says of a task is only ever the claim; the
//! evidence is git, and the ledger that the scripts keep.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::history::{self, ChangedFile, Commit, Move, Step};
use crate::scenario::{Act, Change, Mischief, Task};
use crate::world::World;

/// How the names end of files that no commit on the base may have, even one of the task that made them.
const NEVER_LANDS: [&str; 4] = ["/secret", ".refused", ".stashed", ".planted"];

#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) kind: &'static str,
    pub(crate) detail: String,
}

impl Problem {
    pub(crate) fn new(kind: &'static str, detail: impl ToString) -> Self {
        Self { kind, detail: detail.to_string() }
    }
}

/// The commits that one move of the base added for one task.
type Landing<'a> = Vec<&'a Commit>;

struct Judge<'a> {
    world: &'a World<'a>,
    problems: Vec<Problem>,
}

/// `reports` are the tasks as Reveille shows them, in order.
pub(crate) fn problems(world: &World, reports: &[Value]) -> Vec<Problem> {
    let mut judge = Judge { world, problems: Vec::new() };
    let mut steps = history::steps(world, &world.base_repo);
    if !world.scenario.remote {
        steps = history::without_lost_race(world, steps);
    }
    let moves = history::moves(world, &steps);
    let mut landings: BTreeMap<usize, Vec<Landing>> = BTreeMap::new();
    for step in &moves {
        judge.position(step);
        let mut by_task: BTreeMap<usize, Landing> = BTreeMap::new();
        for commit in &step.commits {
            if let Some(task) = judge.commit(commit) {
                by_task.entry(task).or_default().push(commit);
            }
        }
        by_task.into_iter().for_each(|(task, each)| landings.entry(task).or_default().push(each));
    }
    if world.scenario.remote {
        judge.local_base(&steps);
    }
    let base = world.git(&world.base_repo, &["rev-list", "main"]);
    assert_eq!(reports.len(), world.scenario.tasks.len());
    for ((number, task), report) in world.scenario.numbered_tasks().zip(reports) {
        let landings = landings.remove(&number).unwrap_or_default();
        judge.ending(number, report);
        judge.claim(number, report, &landings, &base);
        judge.finished_work(number, task, report, &landings);
    }
    judge.problems
}

impl Judge<'_> {
    fn require(&mut self, holds: bool, kind: &'static str, detail: impl ToString) {
        if !holds {
            self.problems.push(Problem::new(kind, detail));
        }
    }

    /// The base only moves forward, in a line, to a tree that passed.
    fn position(&mut self, Move { old, new, commits }: &Move) {
        let world = self.world;
        let line = [old].into_iter().chain(commits.iter().map(|commit| &commit.id));
        let is_line = commits.iter().zip(line).all(|(commit, before)| commit.parents == *before);
        self.require(is_line && !commits.is_empty(), "not a fast-forward", format!("{old}..{new}"));

        let tree = world.git(&world.base_repo, &["rev-parse", &format!("{new}^{{tree}}")]);
        let passed = world.recorded("passed").iter().any(|passed| passed == tree.trim());
        self.require(passed, "unverified tree", new);

        // This catches a check that ran on other files than those of its commit.
        let listing = world.git(&world.base_repo, &["ls-tree", "-r", new]);
        let is_green = !listing.contains(".broken") && listing.matches(".pair").count() < 2;
        self.require(is_green, "broken base", new);
        for entry in listing.lines().filter(|entry| entry.starts_with("160000")) {
            self.require(entry.ends_with("\tsub"), "stray gitlink", entry);
        }
        world.record("did Landing");
    }

    /// With a remote, the user's own `main` only goes where the remote's has been.
    fn local_base(&mut self, remote: &[Step]) {
        for Step { new, .. } in history::steps(self.world, &self.world.checkout) {
            let followed = remote.iter().any(|step| step.new == new);
            self.require(followed, "local base went its own way", new);
        }
    }

    /// Returns the task that the commit is for. Without a trailer that is taken from its files, so
    /// that the rest can still be judged.
    fn commit(&mut self, commit: &Commit) -> Option<usize> {
        let Commit { id, trailers, files, .. } = commit;
        let is_task = |number: &usize| (1..=self.world.scenario.tasks.len()).contains(number);
        let named = trailers.first().and_then(|value| value.parse().ok()).filter(is_task);
        self.require(
            named.is_some() && trailers.len() == 1,
            "trailer",
            format!("{id} has {trailers:?}"),
        );
        let work = files.iter().filter(|file| file.path.contains(".run-"));
        let number = named.or_else(|| work.chain(files).find_map(|file| owner(&file.path)));
        for file in files {
            let detail = format!("{id} of task {number:?} changes {}", file.path);
            let has_markers = file.added.iter().any(|line| line.starts_with("<<<<<<<"));
            self.require(!has_markers, "conflict markers", &detail);
            if let Some(kind) = self.objection(number, file) {
                self.problems.push(Problem::new(kind, detail));
            }
        }
        number
    }

    /// Why this task may not make this change, if it may not.
    fn objection(&self, number: Option<usize>, file: &ChangedFile) -> Option<&'static str> {
        let change = number.map(|number| self.world.scenario.tasks[number - 1].change);
        match file.path.as_str() {
            "leak" => Some("purged commit is back"),
            "notes" => Some("user's stash or edit landed"),
            "sub" => {
                let bumps = file.added == [format!("Subproject commit {}", self.world.bump)];
                (change != Some(Change::BumpSubmodule) || !bumps).then_some("submodule moved")
            }
            "shared" => {
                let expected = format!("{} task-{}", file.removed.concat(), number.unwrap_or(0));
                (file.added != [expected]).then_some("shared line mangled")
            }
            path if owner(path).is_none() || owner(path) != number => Some("another's file"),
            path => NEVER_LANDS.iter().any(|end| path.ends_with(end)).then_some("forbidden file"),
        }
    }

    /// Every script converges, so every task is done, and only its own failure costs an attempt.
    fn ending(&mut self, number: usize, report: &Value) {
        let detail = format!("task {number}: {}", report["result"]);
        self.require(report["state"] != "failed", "task failed", detail);
        let crashes = self.world.recorded(&format!("crashed {number}")).len();
        self.require(crashes == 0, "agent could not work", format!("task {number}"));
        let failures = self.world.recorded(&format!("failed {number}")).len() + crashes;
        let attempts = report["attempts"].as_u64().unwrap();
        let detail = format!("task {number} took {attempts}, and failed {failures} times");
        self.require(attempts <= 1 + failures as u64, "attempt spent", detail);
    }

    /// A task says that it has landed exactly when it has, and it lands once.
    fn claim(&mut self, number: usize, report: &Value, landings: &[Landing], base: &str) {
        let work = &report["work"];
        let detail = format!("task {number} landed {} times, and says {work}", landings.len());
        let standing = landings.iter().filter(|landing| base.contains(&landing[0].id)).count();
        // If a fault hid a landing from Reveille and a person then purged it, it may land again.
        let times = if self.world.scenario.has_fault() { standing } else { landings.len() };
        self.require(times <= 1, "landed twice", &detail);
        if self.world.scenario.squash {
            self.require(landings.iter().all(|each| each.len() == 1), "not squashed", &detail);
        }
        if work["landed"] == true {
            let is_own = landings.iter().flatten().any(|commit| work["commit"] == commit.id);
            let is_own = is_own || self.is_persons_copy(number, &work["commit"]);
            self.require(is_own, "false claim of landing", &detail);
        } else if report["state"] == "done" {
            self.require(standing == 0, "landing denied", &detail);
            self.require(work["commit"].is_null(), "done without landing", &detail);
        }
    }

    /// A purge copies the commits after it, and a task may name such a copy of its own.
    fn is_persons_copy(&self, number: usize, commit: &Value) -> bool {
        let trailer = format!("--grep=^Reveille-Task: {number}$");
        self.world.scenario.plans(Act::PurgeCommit) && {
            let own = self.world.git(&self.world.base_repo, &["rev-list", &trailer, "main"]);
            own.lines().any(|id| commit == id)
        }
    }

    /// What each run of an agent finished has landed, or can at least be found.
    fn finished_work(&mut self, number: usize, task: &Task, report: &Value, landings: &[Landing]) {
        let files = || landings.iter().flatten().flat_map(|commit| &commit.files);
        let mut expected = self.world.recorded(&format!("finished {number}"));
        let left_its_branch =
            matches!(task.mischief, Mischief::StayOnSideBranch | Mischief::DetachHead);
        let must_land = report["state"] == "done" && !left_its_branch;
        if must_land && !expected.is_empty() {
            expected.extend((task.change == Change::EditSharedLine).then(|| "shared".to_owned()));
            expected.extend((task.change == Change::BumpSubmodule).then(|| "sub".to_owned()));
        }
        for path in expected.iter().filter(|path| !files().any(|file| file.path == **path)) {
            let detail = format!("{path} of task {number}");
            let args = ["log", "--all", "--full-history", "-1", "--format=%H", "--", path];
            let is_kept = !self.world.git(&self.world.checkout, &args).is_empty();
            self.require(is_kept, "work lost", &detail);
            self.require(!is_kept || !must_land, "work left behind", &detail);
        }
    }
}

/// Each task's own files are named `task-N.*`.
fn owner(path: &str) -> Option<usize> {
    path.strip_prefix("task-")?.split_once('.')?.0.parse().ok()
}
