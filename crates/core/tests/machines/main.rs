//! The state machines of worker, account, task and lease, in a world small enough to search whole.
//!
//! `exhaustive` visits every state that a few disturbances can lead to. `stories` follows single
//! paths through the same world, and keeps what a person would read of each.
#![allow(clippy::unwrap_used)]

mod agent;
mod exhaustive;
mod fleet;
mod moves;
mod repository;
mod stories;
mod teller;
