//! The sandbox on Linux. bubblewrap's mounts decide what is seen and written, Landlock what is
//! signalled and connected to, and a seccomp filter closes the few ways round both.
//!
//! Process ids are not hidden. Agents key their lock files by them, and a holder follows an
//! agent's tools by their parents, so a namespace of ids would break both.

mod bubblewrap;
mod rights;
mod seccomp;

use std::path::PathBuf;
use std::process::Command;

pub(crate) use self::bubblewrap::command;
pub use self::rights::fenced;
use crate::Error;
use crate::layout::Layout;

pub(crate) const WHEN_REFUSED: &str = "bubblewrap must be allowed to make user namespaces: on Ubuntu \
    give it an AppArmor profile, and in a container turn off seccomp and AppArmor (docs/sandbox.md)";

/// Where the program finds its own temporary directory.
pub(crate) fn temporary_dir(_own: PathBuf) -> PathBuf {
    "/tmp".into()
}

/// A command that succeeds if a sandbox can be made.
pub(crate) fn trial() -> Result<Command, Error> {
    rights::scoped()?;
    let mut command = bubblewrap::bare()?;
    command.args(["--", "/bin/sh", "-c", ":"]);
    Ok(command)
}

/// What is left to do from inside.
pub(crate) fn restrict(layout: &Layout, sockets: &[PathBuf]) -> Result<(), Error> {
    rights::restrict(layout, sockets)?;
    Ok(seccomp::restrict().map_err(std::io::Error::other)?)
}
