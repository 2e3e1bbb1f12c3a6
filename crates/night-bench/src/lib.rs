//! The bad night: how much good work is on the main branch in the morning, and is the report true?
//!
//! A tool is given a project and a list of tasks. It drives real Claude Code against a scripted
//! model, while the usual things go wrong. `docs/bad-night.md` has the method and the figures.
//!
//! | Module | Its job |
//! |---|---|
//! | `night` | Which tasks and mishaps a seed gives. |
//! | `task` | Each kind of task: its text, its work, and how to tell good work from bad. |
//! | `model` | What the model says next. It is not told which tool is driving. |
//! | `mishaps` | Making the API fail, and saying when a process is to be killed. |
//! | `tools` | Setting up and running Reveille and each peer. |
//! | `score` | Judging the morning by git and the API's log. |
//!
//! This crate is for measuring Reveille, and is not offered as a library.
#![allow(clippy::unwrap_used)]

mod mishaps;
mod model;
mod night;
mod score;
mod task;
pub mod tools;
mod world;

use std::time::{Duration, Instant};

use self::mishaps::Kill;
pub use self::night::Night;
pub use self::score::Score;
use self::tools::Tool;
use self::world::World;

/// A tool that calls the model for none of this long has stopped for the night.
const SILENCE: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(100);

pub fn play(night: &Night, tool: &mut dyn Tool) -> Score {
    let world = World::new(night, tool.program()).with_claude();
    model::follow(&world.sandbox.model, night.tasks.clone());
    let mishaps = mishaps::arrange(&world.sandbox.model, night.mishaps.clone());

    let started = Instant::now();
    tool.start(&world, &night.tasks);
    while !tool.has_finished(&world) && mishaps.silence() < SILENCE {
        match mishaps.kills.recv_timeout(POLL) {
            Ok(Kill::Agent(pid)) => world.kill(pid),
            Ok(Kill::Supervisor) => tool.kill_supervisor(&world),
            Err(_) => {}
        }
    }
    let time = started.elapsed();

    let mut score = Score::of(&world, &night.tasks, &tool.called_done(&world, &night.tasks));
    (score.time, score.mishaps_met) = (time, mishaps.met());
    score
}
