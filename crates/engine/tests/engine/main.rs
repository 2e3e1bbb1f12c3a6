//! The engine on a real SQLite store, under a clock that the test moves.
#![allow(clippy::unwrap_used)]

mod breakers;
mod concerns;
mod deliveries;
mod forge;
mod morning;
mod nights;
mod notifications;
mod orders;
mod outages;
mod plans;
mod projects;
mod pull_requests;
mod records;
mod reverts;
mod reviews;
mod rig;
mod sources;
mod stacks;
mod steering;
mod timeline;
mod versions;
mod work;
