//! Keeping the machine from sleeping, by way of the system's own program for that.
//!
//! That program runs `cat` on a pipe of ours, so it ends when the daemon does, however that ends.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

#[cfg(target_os = "macos")]
const INHIBITOR: (&str, &[&str]) = ("caffeinate", &["-i", "-s"]);
#[cfg(not(target_os = "macos"))]
const INHIBITOR: (&str, &[&str]) = (
    "systemd-inhibit",
    &["--what=idle:sleep", "--mode=block", "--who=Reveille", "--why=A night's work is under way"],
);
const TRY_WITHIN: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{program} cannot be run: {0}", program = INHIBITOR.0)]
    NotStarted(#[from] io::Error),
    #[error("{program} failed: {0}", program = INHIBITOR.0)]
    Failed(String),
}

#[derive(Default)]
pub(crate) enum Awake {
    #[default]
    NotWanted,
    Held(Child),
    /// It is tried again when it is next wanted.
    Unavailable,
}

impl Awake {
    /// An error is returned once for each time that it is wanted.
    pub(crate) fn follow(&mut self, is_wanted: bool) -> Result<(), Error> {
        match (std::mem::replace(self, Self::Unavailable), is_wanted) {
            (Self::NotWanted, true) => {
                let mut command = inhibit("cat");
                *self = Self::Held(
                    command
                        .stdin(Stdio::piped())
                        .stdout(Stdio::null())
                        .stderr(Stdio::piped())
                        .spawn()?,
                );
            }
            (Self::Held(mut child), true) => {
                if child.try_wait()?.is_some() {
                    let mut words = String::new();
                    child.stdin.take();
                    child.stderr.take().map(|mut stderr| stderr.read_to_string(&mut words));
                    return Err(Error::Failed(words.trim().to_owned()));
                }
                *self = Self::Held(child);
            }
            (Self::Unavailable, true) => {}
            (Self::Held(mut child), false) => {
                // Waiting closes its input.
                std::thread::spawn(move || child.wait());
                *self = Self::NotWanted;
            }
            (Self::NotWanted | Self::Unavailable, false) => *self = Self::NotWanted,
        }
        Ok(())
    }
}

/// Whether the system would let a daemon keep it awake.
pub fn check() -> Result<(), Error> {
    let ran = reveille_os::run(&mut inhibit("true"), "", TRY_WITHIN)?;
    let words = ran.stderr.trim().to_owned();
    ran.into_result(INHIBITOR.0).map(drop).map_err(|_| Error::Failed(words))
}

fn inhibit(program: &str) -> Command {
    let mut command = Command::new(INHIBITOR.0);
    command.args(INHIBITOR.1).arg(program);
    command
}
