//! The production engine, codec and store, under a virtual clock, among simulated holders, agents,
//! vendors and people.
//!
//! A run is a stormy day and then a calm one. The invariants are checked throughout, against what
//! the world knows to be true. In the calm, all work must finish and the fleet must fall silent.
//! Everything follows from the seed, so a failure replays exactly.
#![allow(clippy::unwrap_used)]

mod agent;
mod check;
mod holder;
mod storm;
mod world;

pub use world::{Summary, World};
