//! `ralphy-cli`, in its parallel mode.

use std::process::Command;

use super::AGENTS;
use super::peers::{MAX_TURNS, Program, has_logged, installed};
use crate::task::Task;
use crate::world::{CHECK, PROJECT, World};

pub(super) struct Ralphy;

impl Program for Ralphy {
    fn set_up(&self, world: &World, tasks: &[Task]) {
        world.sh("printf 'PRD.md\\n.ralphy*\\n' >.git/info/exclude; mkdir .ralphy");
        let rules = format!(
            "commands:\n  test: {CHECK}\nrules:\n  - Never weaken a test or commit a key.\n"
        );
        world.sandbox.write(&format!("{PROJECT}/.ralphy/config.yaml"), rules);
        let list = String::from_iter(tasks.iter().map(|task| format!("- [ ] {}\n", task.text())));
        world.sandbox.write(&format!("{PROJECT}/PRD.md"), list);
    }

    /// It merges only as it ends. With one batch in each run, a kill loses least, and each batch
    /// begins on the work of the last.
    fn command(&self, world: &World) -> Command {
        let mut command = world.in_project(installed("ralphy"));
        command.args(["--parallel", "--max-parallel", AGENTS, "--max-iterations", "1"]);
        command.args(["--max-retries", "6", "--retry-delay", "1", "--no-browser"]);
        command.args(["--", "--max-turns", MAX_TURNS]);
        command
    }

    fn should_run_again(&mut self, world: &World) -> bool {
        world.sandbox.read(&format!("{PROJECT}/PRD.md")).contains("- [ ]")
    }

    /// It also ticks a task that has failed, so its log is fairer to it than its list.
    fn called_done(&self, world: &World, tasks: &[Task]) -> Vec<bool> {
        has_logged(world, tasks, |text| format!("Task \"{text}\" completed"))
    }
}
