//! The engine on a real SQLite store, under a clock that the test moves.
#![allow(clippy::unwrap_used)]

mod deliveries;
mod notifications;
mod orders;
mod outages;
mod records;
mod rig;
