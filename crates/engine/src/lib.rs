//! The loop: observe, decide, commit, act.
//!
//! [`Engine::step`] takes a batch of [`Input`]s, makes one transaction of all that follows from
//! them, and returns the [`Effect`]s to carry out. An effect exists only once it is committed, and
//! is safe to carry out twice. So there is no separate recovery: after a crash or a failed commit,
//! the engine loads what the store has, and holders send again what it had not acknowledged.
//!
//! Apart from the store, the engine does no I/O, and it is told the time. Start at `state.rs`, which
//! lists its parts and the order in which a step runs them.
//!
//! This crate is internal to Reveille. It is not offered as a library, and may change in any release.

mod effect;
mod engine;
mod error;
mod fact;
mod fleet;
#[cfg(test)]
mod frozen;
mod health;
mod hosts;
mod input;
mod night_watch;
mod orders;
mod outage;
mod repair;
mod retention;
mod rollback;
mod schedules;
mod secrets;
mod sources;
mod state;
mod tallies;
mod transaction;
mod version;
pub mod view;

pub use effect::{Assignment, Effect};
pub use engine::Engine;
pub use error::RequestError;
pub use fleet::Instruction;
pub use hosts::{Membership, allow_migration, recorded_projects, rename_host};
pub use input::{Failure, Input, Ticket};
pub use outage::Outage;
pub use repair::audit;
pub use rollback::mark_as_backup;
