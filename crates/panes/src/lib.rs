//! tmux, and the processes below a pane.
//!
//! [`Inspector`] looks at a pane and types into it, and needs no daemon. The [`bridge`] does both on
//! a worker's behalf. Nothing here knows of tasks, or decides on a remedy.

pub mod bridge;
mod deliver;
mod inspect;
mod liveness;
mod location;
mod records;
mod stop;
mod tmux;

pub use deliver::Undelivered;
pub use inspect::{Inspector, Sight, load_manifests};
pub use location::Location;
pub use stop::{close_pane, stop_agent};
pub use tmux::Tmux;

fn now() -> reveille_core::Timestamp {
    std::time::SystemTime::now().into()
}
