//! Plays a scenario: adds its tasks, acts at its gates, and waits for the fleet to come to rest.

use std::fs;
use std::time::{Duration, Instant};

use reveille_api::{Command, NewTask, Subject};
use reveille_core::task::Decision;
use reveille_testkit::until;
use serde_json::Value;

use crate::fleet::Fleet;
use crate::judge::{self, Problem};
use crate::people::User;
use crate::scenario::{Act, Gate, Task};
use crate::world::{QUEUE, World};

const STUCK_AFTER: Duration = Duration::from_secs(40);
/// How often the gates are looked at, and the least time between two queries.
const PAUSE: Duration = Duration::from_millis(25);

struct Driver<'a> {
    world: &'a World<'a>,
    fleet: Fleet,
    user: User<'a>,
    /// Those whose gate has not been reached.
    acts: Vec<(Gate, Act)>,
    wants_rename: bool,
}

/// Returns all that went wrong.
pub(crate) fn play(world: &World) -> Vec<Problem> {
    let (user, acts) = (User::new(world), world.scenario.acts.clone());
    let fleet = Fleet::up(&world.sandbox);
    let mut driver = Driver { world, fleet, user, acts, wants_rename: false };
    driver.add_tasks();
    let mut problems = Vec::from_iter(driver.run_to_rest().err());
    problems.extend(judge::problems(world, &driver.fleet.tasks()));
    problems.extend(driver.user.complaints());
    problems
}

impl Driver<'_> {
    fn add_tasks(&mut self) {
        let tasks = self.world.scenario.numbered_tasks().map(|(number, task)| {
            let Task { change, habit, mischief, ending } = task;
            let text = format!(
                ": Task {number}\nexec sh \"$MODEL_SCRIPTS/agent.sh\" \
                 {number} {change:?} {habit:?} {mischief:?} {ending:?} </dev/null"
            );
            NewTask { text, queue: Some(QUEUE.into()), ..NewTask::default() }
        });
        self.fleet.order(Command::Add(tasks.collect()));
    }

    fn run_to_rest(&mut self) -> Result<(), Problem> {
        let started = Instant::now();
        while started.elapsed() < STUCK_AFTER {
            self.act_at_gates();
            if self.fleet.has_changed(PAUSE) {
                if self.attend_to_tasks() {
                    return Ok(());
                }
                std::thread::sleep(PAUSE);
            }
        }
        let states = |all: Vec<Value>| -> Vec<String> {
            all.iter().map(|each| format!("{} {}", each["state"], each["hold"]["reason"])).collect()
        };
        let (tasks, workers) = (states(self.fleet.tasks()), states(self.fleet.workers()));
        Err(Problem::new(
            "stuck",
            format!("tasks: {}; workers: {}", tasks.join(", "), workers.join(", ")),
        ))
    }

    /// Does what the fleet waits for a person to do, and says whether it is at rest.
    fn attend_to_tasks(&mut self) -> bool {
        let tasks = self.fleet.tasks();
        for task in tasks.iter().filter(|task| task["state"] == "needs-human") {
            if task["question"]["kind"] == "question" {
                let subject = Subject::from(task["id"].as_str().unwrap());
                let decision = Decision::Answer("That one.".to_owned());
                self.fleet.order(Command::Decide { subject, decision });
                self.world.record("did Ask");
            }
        }
        if self.user.is_in_the_way()
            && tasks.iter().any(|task| task["hold"]["kind"] == "cannot-land")
        {
            self.user.clear_the_way();
            self.world.record("did ClearTheWay");
        }
        tasks.iter().all(|task| task["state"] == "done" || task["state"] == "failed")
            && self.fleet.workers().iter().all(|worker| worker["state"] == "idle")
    }

    fn act_at_gates(&mut self) {
        let world = self.world;
        let is_reached = |gate: &Gate| world.path(&format!("reached/{gate}")).exists();
        while let Some(gate) = self.acts.iter().map(|(gate, _)| *gate).find(is_reached) {
            let acts: Vec<_> = self.acts.extract_if(.., |(at, _)| *at == gate).collect();
            acts.into_iter().for_each(|(_, act)| self.act(act));
            self.rename_if_wanted();
            fs::remove_file(world.path(&format!("gates/{gate}"))).unwrap();
        }
        self.rename_if_wanted();
    }

    fn act(&mut self, act: Act) {
        match act {
            Act::CommitToBase | Act::BumpBaseSubmodule | Act::PurgeCommit | Act::RewindBase => {
                self.user.move_base(act);
            }
            Act::DirtyCheckout => self.user.dirty_checkout(),
            Act::CutPower => self.cut_power(),
            Act::RenameQueue => {
                self.wants_rename = true;
                return;
            }
        }
        self.world.record(&format!("did {act:?}"));
    }

    /// A task that has not begun would get the default rules, so this waits until all have.
    fn rename_if_wanted(&mut self) {
        let has_begun = |(number, _)| !self.world.recorded(&format!("began {number}")).is_empty();
        if self.wants_rename && self.world.scenario.numbered_tasks().all(has_begun) {
            self.wants_rename = false;
            self.world.write_config("renamed");
            self.world.sandbox.ok(&["reload"]);
            self.world.record("did RenameQueue");
        }
    }

    fn cut_power(&mut self) {
        let world = self.world;
        world.write("cutting", "");
        until("no agent is running git", || world.path("busy").read_dir().unwrap().count() == 0);
        world.sandbox.cut_power();
        fs::remove_file(world.path("cutting")).unwrap();
        self.user.remove_own_locks();
        self.fleet = Fleet::up(&world.sandbox);
    }
}
