//! tmux, and the processes below a pane.
//!
//! [`Inspector`] looks at a pane and types into it, and needs no daemon. The [`bridge`] does both on
//! a worker's behalf. Nothing here knows of tasks, or decides on a remedy.
//!
//! This crate is internal to Reveille, and is not offered as a library.

pub mod bridge;
mod caller;
mod codex;
mod command_line;
mod deliver;
mod dialog;
mod inspect;
mod liveness;
mod location;
mod manifests;
mod records;
mod shell;
mod stop;
mod tmux;

pub use bridge::claude_files;
pub use caller::{Unattributed, calling_agent};
pub use deliver::Undelivered;
pub use inspect::{Inspection, Inspector};
pub use location::Location;
pub use manifests::{LoadError, load_manifests};
pub use stop::{close_pane, stop_agent};
pub use tmux::{Tmux, TmuxError};

fn now() -> reveille_core::Timestamp {
    std::time::SystemTime::now().into()
}
