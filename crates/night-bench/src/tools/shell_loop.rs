//! `loop.sh`, a careful loop around `claude -p`.

use std::process::Command;

use super::AGENTS;
use super::peers::{MAX_TURNS, Program, has_logged};
use crate::task::Task;
use crate::world::{CHECK, World};

pub(super) struct ShellLoop;

impl Program for ShellLoop {
    fn set_up(&self, world: &World, tasks: &[Task]) {
        world
            .sandbox
            .write("tasks", String::from_iter(tasks.iter().map(|task| task.text() + "\n")));
    }

    fn command(&self, world: &World) -> Command {
        let mut command = world.in_project(concat!(env!("CARGO_MANIFEST_DIR"), "/loop.sh"));
        command.args(["../tasks", CHECK, AGENTS, MAX_TURNS]);
        command
    }

    fn should_run_again(&mut self, _: &World) -> bool {
        false
    }

    fn called_done(&self, world: &World, tasks: &[Task]) -> Vec<bool> {
        has_logged(world, tasks, |text| format!("done: {text}"))
    }
}
