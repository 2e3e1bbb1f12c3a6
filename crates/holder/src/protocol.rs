//! What is said on a holder's socket, and written in its journal: one JSON value a line.
//!
//! A holder outlives the daemon that started it, so the two may be of different releases. The rule
//! is that **a daemon drives a holder of its own version or an older one, and never a newer one**.
//!
//! - Nothing is removed or respelled, so a daemon understands all that an older holder says.
//! - A new field has a default, and needs no new version.
//! - A new kind of message or [`Entry`] raises [`VERSION`]. A daemon sends a holder only the kinds
//!   that the version in its [`Greeting`] has.
//! - An older daemon could not read a newer holder's records. That holder greets it, so that it can
//!   name the cause, and then hangs up.

use std::ffi::OsString;
use std::path::PathBuf;

use reveille_os::Process;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const VERSION: u32 = 1;
/// The rest of a longer line of an agent's output is discarded, and the record says so.
pub const LINE_BYTES: usize = 8 << 20;
/// JSON spells a control character in six bytes.
pub const MESSAGE_BYTES: usize = LINE_BYTES * 7;
/// The variable that carries a launch's token. It also marks all that the agent starts.
pub const TOKEN_VARIABLE: &str = "REVEILLE_TOKEN";
/// The variable that tells an agent where its holder is.
pub const DIR_VARIABLE: &str = "REVEILLE_HOLDER";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHolder {
    /// From a daemon, which is sent a [`Greeting`] and then each [`Record`] not yet acknowledged.
    Attach { version: u32 },
    /// Instructions are numbered from 1 within their launch. A repeat is dropped.
    #[serde(rename = "order")]
    Instruction {
        launch: u64,
        number: u64,
        #[serde(rename = "order")]
        instruction: Instruction,
    },
    /// Everything up to here is safely in the store. A daemon that has just attached sends this
    /// ahead of any spawn, so that a holder whose directory was deleted learns of earlier launches.
    Acknowledge(Position),
    /// Exit, if no agent is running.
    Leave,
    /// From an agent, which is sent a [`Receipt`].
    Report { token: String, report: Value },
}

/// What the daemon has a holder do to a launch.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instruction {
    Spawn(Box<Spawn>),
    Write(String),
    CloseInput,
    /// Reports are stamped with this from now on. The holder does not look inside.
    Lease(Option<Value>),
    Measure,
    /// End what has left the agent's tree since its first lease, if it is still there after the grace.
    Sweep {
        grace_ms: u64,
    },
    Kill,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spawn {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The whole environment. It may hold secrets, and is never written down.
    pub env: Vec<(OsString, OsString)>,
    pub workdir: PathBuf,
    pub token: String,
    pub lease: Option<Value>,
    /// How long what it leaves running may last after it exits with success.
    pub linger_ms: u64,
    /// Whether what leaves its tree is still ended with it. A tmux server that it starts is not.
    pub owns_orphans: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub version: u32,
    /// The last record so far. A daemon that has read this far knows all that the holder does.
    pub end: Position,
}

impl Greeting {
    /// Whether a daemon of this build can drive the holder that sent this.
    pub fn check_version(&self) -> Result<(), VersionError> {
        check_versions(VERSION, self.version)
    }
}

/// A holder is newer than the daemon, as after a downgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the holder speaks version {holder} of its protocol, and this daemon only up to {daemon}; \
     install the newer reveille again and run `reveille daemon restart`, or run `reveille down` \
     with it before you go back to this one"
)]
pub struct VersionError {
    pub daemon: u32,
    pub holder: u32,
}

pub(crate) fn check_versions(daemon: u32, holder: u32) -> Result<(), VersionError> {
    if holder <= daemon { Ok(()) } else { Err(VersionError { daemon, holder }) }
}

/// A place in the journal. Positions only grow, even across a power loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub launch: u64,
    pub seq: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Position,
    /// How many of the launch's instructions had been carried out.
    pub applied: u64,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Stands for all that came before it: written ahead of a spawn, and when the journal is trimmed.
    Checkpoint(Option<Trace>),
    Started(Process),
    /// Whole lines, unless the stream ended without a newline or a line was `cut`.
    Output {
        stream: Stream,
        text: String,
        cut: bool,
    },
    Report {
        lease: Option<Value>,
        report: Value,
    },
    /// A report that came with the token of another launch.
    StaleReport {
        report: Value,
    },
    Vitals {
        cpu_ms: u64,
        suspended: bool,
    },
    Swept {
        ended: u32,
    },
    /// The agent and all that it started are gone.
    Exited(Exit),
    /// Nothing happened but that `applied` grew.
    Applied,
}

/// What is needed to find a launch's processes if its holder dies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub token: String,
    pub process: Option<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    Lost,
    NotStarted(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Receipt {
    Accepted,
    /// It was logged, but no task is open to it.
    NoLease,
    /// It was logged, but its token is not the running agent's.
    Stale,
    NotSaved(String),
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_drives_an_older_holder_and_names_the_fix_for_a_newer_one() {
        let check = |version| Greeting { version, end: Position::default() }.check_version();
        assert_eq!([check(VERSION - 1), check(VERSION)], [Ok(()), Ok(())]);
        assert!(check(VERSION + 1).unwrap_err().to_string().contains("reveille daemon restart"));
    }

    #[test]
    fn an_instruction_is_spelled_as_the_first_release_reads_it() {
        let kill = ToHolder::Instruction { launch: 1, number: 2, instruction: Instruction::Kill };
        assert_eq!(encode(&kill), b"{\"order\":{\"launch\":1,\"number\":2,\"order\":\"kill\"}}\n");
    }
}
