//! A peer is a program that works through a list, and is run again until it has nothing left to do.
//!
//! So each has what a service manager would give it: if it is killed, what it left running is
//! ended, and it starts again at once.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::Tool;
use crate::task::Task;
use crate::world::World;

/// A cap on the calls of one run, which is the only defence that a peer has against a loop. A real
/// task often needs more.
pub(super) const MAX_TURNS: &str = "50";

pub(super) trait Program {
    fn set_up(&self, world: &World, tasks: &[Task]);

    fn command(&self, world: &World) -> Command;

    /// It has just ended by itself.
    fn should_run_again(&mut self, world: &World) -> bool;

    /// For each task, whether it calls that done.
    fn called_done(&self, world: &World, tasks: &[Task]) -> Vec<bool>;
}

pub struct Peer {
    program: Box<dyn Program>,
    running: Option<Child>,
}

impl Peer {
    pub fn shell_loop() -> Self {
        Self { program: Box::new(super::shell_loop::ShellLoop), running: None }
    }

    pub fn ralphy() -> Self {
        Self { program: Box::new(super::ralphy::Ralphy), running: None }
    }

    pub fn ralph_tui() -> Self {
        Self { program: Box::new(super::ralph_tui::RalphTui::default()), running: None }
    }

    fn run(&mut self, world: &World) {
        let log =
            File::options().create(true).append(true).open(world.sandbox.path("log")).unwrap();
        let mut command = self.program.command(world);
        // Two of them have Claude Code skip permissions, which root may do only in a disposable place like this.
        command.env("IS_SANDBOX", "1").stdout(log.try_clone().unwrap()).stderr(log);
        self.running = Some(command.spawn().unwrap());
    }
}

/// For each task, whether the peer has printed what `line` makes of its text.
pub(super) fn has_logged(world: &World, tasks: &[Task], line: fn(String) -> String) -> Vec<bool> {
    let log = world.sandbox.read("log");
    tasks.iter().map(|task| log.contains(&line(task.text()))).collect()
}

/// A program that `scripts/bench` has installed from npm.
pub(super) fn installed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/node_modules/.bin").join(name)
}

impl Tool for Peer {
    fn start(&mut self, world: &World, tasks: &[Task]) {
        self.program.set_up(world, tasks);
        self.run(world);
    }

    fn has_finished(&mut self, world: &World) -> bool {
        if self.running.as_mut().is_some_and(|child| child.try_wait().unwrap().is_none()) {
            return false;
        }
        let runs_again = self.program.should_run_again(world);
        if runs_again {
            self.run(world);
        }
        !runs_again
    }

    fn kill_supervisor(&mut self, world: &World) {
        world.sandbox.cut_power();
        self.running.iter_mut().for_each(|killed| drop(killed.wait()));
        self.run(world);
    }

    fn called_done(&self, world: &World, tasks: &[Task]) -> Vec<bool> {
        self.program.called_done(world, tasks)
    }
}
