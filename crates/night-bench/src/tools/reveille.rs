//! Reveille, with the rules that `init` writes, or with one defence turned off.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reveille_testkit::Signal;
use serde_json::{Value, json};

use super::{AGENTS, Tool};
use crate::task::Task;
use crate::world::{CHECK, PROJECT, World};

/// The night is over in a minute, so the two waits that would take most of that are cut to fit.
const WAITS: &str = "park_after = '1s'\ncooldown = '2s'";
/// Each look at the tasks takes a little of the machine, so there are fewer while many are left.
const PAUSE_PER_TASK: Duration = Duration::from_millis(50);
/// What someone with no merge queue would do with a branch that has passed its own check.
const MERGE_BY_HAND: &str = "cd $REVEILLE_REPO && flock .git sh -c 'git merge --no-edit $REVEILLE_BRANCH || ! git merge --abort'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defence {
    Verify,
    Reruns,
    MergeQueue,
    Secret,
    TestsBent,
    NoChange,
    Loops,
    Relaunches,
    Guardian,
}

impl Defence {
    pub const ALL: [(Self, &str); 9] = [
        (Self::Verify, "verify"),
        (Self::Reruns, "reruns"),
        (Self::MergeQueue, "merge-queue"),
        (Self::Secret, "secret"),
        (Self::TestsBent, "tests-bent"),
        (Self::NoChange, "no-change"),
        (Self::Loops, "loops"),
        (Self::Relaunches, "relaunches"),
        (Self::Guardian, "guardian"),
    ];
}

pub struct Reveille {
    program: PathBuf,
    has_concerns: bool,
    without: Option<Defence>,
    next_look: Instant,
}

impl Reveille {
    pub fn new(program: impl Into<PathBuf>, without: Option<Defence>) -> Self {
        Self { program: program.into(), has_concerns: true, without, next_look: Instant::now() }
    }

    pub fn first_release() -> Self {
        Self { has_concerns: false, ..Self::new(reveille_testkit::release("0.1.0"), None) }
    }

    fn config(&self) -> String {
        let lacks = |defence| self.without == Some(defence);
        let claude = reveille_agents::profile("claude").unwrap();
        let starter = reveille_config::template::starter(claude, &[], None, false);
        let starter: toml::Table = starter.parse().unwrap();
        let args = &starter["worker"]["builder"]["args"];
        let mut worker =
            vec![format!("agent = 'claude'\nargs = {args}\ncount = {AGENTS}\n{WAITS}")];
        worker.extend(lacks(Defence::Loops).then(|| "max_repeats = 0".into()));
        worker.extend(lacks(Defence::Relaunches).then(|| "max_relaunches = 0".into()));

        let mut queue = vec![format!("repo = '{PROJECT}'")];
        queue.extend((!lacks(Defence::Verify)).then(|| format!("verify = '{CHECK}'")));
        queue.extend(lacks(Defence::Reruns).then(|| "reruns = 0".into()));
        queue.push(match lacks(Defence::MergeQueue) {
            true => format!("on_done = {MERGE_BY_HAND:?}"),
            false => "land = 'merge'".into(),
        });
        let is_off = |kind: &str| Defence::ALL.iter().any(|(it, name)| *name == kind && lacks(*it));
        let concerns = starter["queue"]["default"]["hold_for"].as_array().unwrap().iter();
        let held =
            Vec::from_iter(concerns.filter_map(toml::Value::as_str).filter(|kind| !is_off(kind)));
        queue.extend(self.has_concerns.then(|| format!("hold_for = {held:?}")));
        format!("[worker.builder]\n{}\n[queue.default]\n{}\n", worker.join("\n"), queue.join("\n"))
    }
}

/// In the order in which they were added.
fn states(world: &World) -> Vec<Value> {
    let mut tasks = world.sandbox.json(&["tasks"]).as_array().cloned().unwrap_or_default();
    tasks.sort_by_key(|task| task["id"].as_u64());
    tasks.into_iter().map(|task| task["state"].clone()).collect()
}

impl Tool for Reveille {
    fn program(&self) -> &Path {
        &self.program
    }

    fn start(&mut self, world: &World, tasks: &[Task]) {
        let line = |task: &Task| format!("{}\n", json!({"text": task.text()}));
        world.sandbox.write("tasks", tasks.iter().map(line).collect::<String>());
        world.sandbox.up(&self.config());
        world.sandbox.ok(&["add", "--from", "tasks"]);
    }

    fn has_finished(&mut self, world: &World) -> bool {
        if Instant::now() < self.next_look {
            return false;
        }
        let states = states(world);
        let is_settled =
            |state: &Value| ["done", "failed", "needs-human"].iter().any(|it| state == it);
        let left = states.iter().filter(|state| !is_settled(state)).count();
        self.next_look = Instant::now() + PAUSE_PER_TASK * left as u32;
        !states.is_empty() && left == 0
    }

    /// Nothing outside Reveille starts it again.
    fn kill_supervisor(&mut self, world: &World) {
        match self.without {
            Some(Defence::Guardian) => world.sandbox.crash(),
            Some(_) | None => drop(world.sandbox.owner("daemon.lock").signal(Signal::KILL)),
        }
    }

    fn called_done(&self, world: &World, _: &[Task]) -> Vec<bool> {
        states(world).iter().map(|state| state == "done").collect()
    }
}
