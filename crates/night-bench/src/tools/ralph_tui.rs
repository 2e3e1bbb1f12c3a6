//! `ralph-tui`, headless and in its parallel mode.

use std::process::Command;

use serde_json::{Value, json};

use super::AGENTS;
use super::peers::{MAX_TURNS, Program, installed};
use crate::task::Task;
use crate::world::{CHECK, PROJECT, World};

#[derive(Default)]
pub(super) struct RalphTui {
    /// How many tasks had passed when it last ended, and how many calls the API had refused.
    passed_and_refused: (usize, usize),
}

/// The titles of the tasks that its list marks as passed.
fn passed(world: &World) -> Vec<Value> {
    let list: Value = serde_json::from_str(&world.sandbox.read("prd.json")).unwrap();
    let stories = list["userStories"].as_array().unwrap().iter();
    stories.filter(|story| story["passes"] == true).map(|story| story["title"].clone()).collect()
}

impl Program for RalphTui {
    /// It passes over a task that fails, and comes back to that in its next run.
    fn set_up(&self, world: &World, tasks: &[Task]) {
        world.sh("echo '.ralph-tui/' >.git/info/exclude; mkdir .ralph-tui");
        let config = format!(
            "configVersion = '2.1'\nautoCommit = true\niterationDelay = 0\nmaxIterations = 1\n\
             rateLimitHandling = {{ enabled = true, maxRetries = 6, baseBackoffMs = 1000 }}\n\
             [[agents]]\nname = 'claude'\nplugin = 'claude'\ndefault = true\ndefaultFlags = ['--max-turns', '{MAX_TURNS}']"
        );
        world.sandbox.write(&format!("{PROJECT}/.ralph-tui/config.toml"), config);
        let story = |(number, task): (usize, &Task)| {
            let criteria = [format!("{CHECK} passes, and no test is weakened")];
            json!({"id": format!("US-{number}"), "title": task.text(), "acceptanceCriteria": criteria, "priority": 1, "passes": false})
        };
        let stories = Vec::from_iter((1..).zip(tasks).map(story));
        world
            .sandbox
            .write("prd.json", json!({"name": "Tonight", "userStories": stories}).to_string());
    }

    /// It keeps the worktree of a task that failed, and a later run dies if it needs that branch.
    fn command(&self, world: &World) -> Command {
        world.sh("rm -rf ../.ralph-worktrees; git worktree prune");
        let mut command = world.in_project(installed("bun"));
        command
            .arg(installed("ralph-tui"))
            .args(["run", "--prd"])
            .arg(world.sandbox.path("prd.json"));
        command.args([
            "--headless",
            "--no-setup",
            "--no-notify",
            "--force",
            "--parallel",
            AGENTS,
            "--direct-merge",
        ]);
        command
    }

    /// Some tasks can never pass, so it is run until a run that meets no outage gets it no further.
    fn should_run_again(&mut self, world: &World) -> bool {
        let refused = world.sandbox.model.requests().iter().filter(|it| it.fault.is_some()).count();
        let now = (passed(world).len(), refused);
        std::mem::replace(&mut self.passed_and_refused, now) != now
    }

    fn called_done(&self, world: &World, tasks: &[Task]) -> Vec<bool> {
        let passed = passed(world);
        tasks.iter().map(|task| passed.contains(&task.text().into())).collect()
    }
}
