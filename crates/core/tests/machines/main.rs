//! The state machines of worker, account, task, delivery and merge queue, in a world small enough to search whole.
//!
//! `exhaustive` visits every state that a few disturbances can lead to. `stories` follows single
//! paths through the same world, and keeps what a person would read of each. The other tests
//! move one worker by hand, with `solo`, to the edges that this world does not reach.
#![allow(clippy::unwrap_used)]

mod agent;
mod assumptions;
mod blame;
mod crash_loops;
mod exhaustive;
mod fleet;
mod forecasts;
mod halts;
mod health;
mod hosts;
mod loops;
mod merge_queue;
mod messages;
mod moves;
mod notes;
mod panes;
mod records;
mod remedies;
mod repository;
mod rests;
mod solo;
mod stories;
mod tasks;
mod teller;
mod workers;
