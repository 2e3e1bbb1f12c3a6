//! Running a program behind walls, and within a bound on its memory.
//!
//! ```text
//!  keeper, outside            serves the door, shares the login, watches the memory
//!    └─ the system's sandbox  bubblewrap, or sandbox-exec
//!         └─ `enter`          makes links, takes the last restrictions, and becomes the program
//! ```
//!
//! A [`Policy`] says what is wanted, and a `Layout` is what that comes to among the files that
//! exist at a launch. This crate knows nothing of agents, tasks or configs.
//!
//! It is internal to Reveille. It is not offered as a library, and any release may change it.

mod confinement;
mod environment;
mod error;
mod inside;
mod keeper;
mod layout;
mod login;
mod memory;
mod places;
mod policy;
mod scratch;
#[cfg(all(test, target_os = "linux"))]
mod seatbelt;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "seatbelt.rs")]
mod system;
mod toolchains;

pub use confinement::{Confinement, Orphans, check, check_installed};
pub use environment::Environment;
pub use error::Error;
pub use inside::{Furnishing, enter};
pub use keeper::{Outside, keep};
pub use login::Login;
pub use policy::{Access, Policy};
pub use system::fenced;

/// The hidden commands that must lead to [`keep`] and to [`enter`].
pub const KEEP_VERB: &str = "keep";
pub const ENTER_VERB: &str = "enter";
/// Set inside every sandbox.
pub const INSIDE_VARIABLE: &str = "REVEILLE_SANDBOX";
/// Names the door's socket, inside a sandbox that has one.
pub const DOOR_VARIABLE: &str = "REVEILLE_DOOR";
