//! The production engine, codec and store, under a virtual clock, among simulated holders, agents,
//! vendors and people.
//!
//! A run is a spell of faults and then a calm. The invariants are checked throughout, against what
//! the world knows to be true. In the calm, all work must finish and the fleet must fall silent.
//! Everything follows from the seed, so a failure replays exactly.
//!
//! This crate is for testing Reveille, and is not offered as a library.
#![allow(clippy::unwrap_used)]

mod agent;
mod breach;
mod check;
mod delivery;
mod dialect;
mod everyday;
mod holder;
mod host;
mod repository;
mod runners;
mod storm;
mod terms;
mod weather;
mod world;

pub use breach::Breach;
pub use weather::Climate;
pub use world::{Summary, World};
