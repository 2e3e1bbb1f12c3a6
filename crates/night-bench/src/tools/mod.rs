//! The tools that play a night. Each has the same number of agents, and the same check if it takes one.

mod peers;
mod ralph_tui;
mod ralphy;
mod reveille;
mod shell_loop;

use std::path::Path;

pub use self::peers::Peer;
pub use self::reveille::{Defence, Reveille};
use crate::task::Task;
use crate::world::World;

const AGENTS: &str = "4";

pub trait Tool {
    /// What the sandbox is to run as Reveille, which a peer does not need.
    fn program(&self) -> &Path {
        Path::new("reveille")
    }

    fn start(&mut self, world: &World, tasks: &[Task]);

    /// Whether it will do nothing more before a person comes.
    fn has_finished(&mut self, world: &World) -> bool;

    fn kill_supervisor(&mut self, world: &World);

    /// For each task, whether its morning report says that it is done.
    fn called_done(&self, world: &World, tasks: &[Task]) -> Vec<bool>;
}
