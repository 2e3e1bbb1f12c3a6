//! What git says happened to the base.

use std::path::Path;

use crate::world::World;

/// A move of the base that no person made.
pub(crate) struct Move {
    pub(crate) old: String,
    pub(crate) new: String,
    /// The commits that it added, oldest first.
    pub(crate) commits: Vec<Commit>,
}

pub(crate) struct Commit {
    pub(crate) id: String,
    pub(crate) parents: String,
    /// The value of each of its `Reveille-Task` trailers.
    pub(crate) trailers: Vec<String>,
    pub(crate) files: Vec<ChangedFile>,
}

pub(crate) struct ChangedFile {
    pub(crate) path: String,
    pub(crate) removed: Vec<String>,
    pub(crate) added: Vec<String>,
}

/// One entry of a reflog.
pub(crate) struct Step {
    pub(crate) old: String,
    pub(crate) new: String,
    by_person: bool,
}

/// Each move of `main` in a repository since the run began, oldest first.
pub(crate) fn steps(world: &World, repo: &Path) -> Vec<Step> {
    let git_dir = if repo == world.checkout { repo.join(".git") } else { repo.to_owned() };
    let log = std::fs::read_to_string(git_dir.join("logs/refs/heads/main")).unwrap_or_default();
    let mut position = world.git(repo, &["rev-parse", "main"]).trim().to_owned();
    let mut steps = Vec::new();
    for line in log.lines().rev() {
        let mut ids = line.split(' ').map(str::to_owned);
        let (old, new) = (ids.next().unwrap(), ids.next().unwrap());
        // Git writes the log first, so a kill can leave an entry for a move that was never made.
        if new == position && old != new {
            position.clone_from(&old);
            steps.insert(0, Step { old, new, by_person: line.ends_with("\tperson") });
        }
    }
    steps
}

/// Leaves out the one wrong move that Reveille cannot prevent: a fast-forward of the user's checkout
/// that lost a race with a person's rewind. It is excused only if the next move takes it back.
pub(crate) fn without_lost_race(world: &World, mut steps: Vec<Step>) -> Vec<Step> {
    let is_lost_race = |[rewind, forward, back]: &[Step; 3]| {
        rewind.by_person && !forward.by_person && !back.by_person && back.new == rewind.new
    };
    if let Some(at) = steps.array_windows().position(is_lost_race) {
        steps.drain(at + 1..=at + 2);
        world.record("did LostRace");
    }
    steps
}

pub(crate) fn moves(world: &World, steps: &[Step]) -> Vec<Move> {
    let format = "--format=%x00%H%n%P%n%(trailers:key=Reveille-Task,valueonly,separator=%x20)";
    let read = |Step { old, new, .. }: &Step| {
        let range = format!("{old}..{new}");
        let args = ["log", "--reverse", "--no-renames", "--patch", "--unified=0", format, &range];
        let log = world.git(&world.base_repo, &args);
        let commits = log.split('\0').skip(1).map(parse_commit).collect();
        Move { old: old.clone(), new: new.clone(), commits }
    };
    steps.iter().filter(|step| !step.by_person).map(read).collect()
}

fn parse_commit(text: &str) -> Commit {
    let mut parts = text.split("\ndiff --git a/");
    let mut header = parts.next().unwrap().lines().map(str::to_owned);
    let [id, parents, trailers] = std::array::from_fn(|_| header.next().unwrap_or_default());
    let trailers = trailers.split_whitespace().map(str::to_owned).collect();
    Commit { id, parents, trailers, files: parts.map(parse_file).collect() }
}

fn parse_file(patch: &str) -> ChangedFile {
    let lines = |sign| {
        let hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
        hunks.filter_map(|line| line.strip_prefix(sign)).map(str::to_owned).collect()
    };
    let path = patch.split(' ').next().unwrap().to_owned();
    ChangedFile { path, removed: lines('-'), added: lines('+') }
}
