//! What is said on a holder's socket, and written in its journal: one JSON value a line.
//!
//! A holder may be older than the daemon that drives it, so this format is only ever added to.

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
    /// Orders are numbered from 1 within their launch. A repeat is dropped.
    Order { launch: u64, number: u64, order: Order },
    /// Everything up to here is safely in the store.
    Acknowledge(Position),
    /// Exit, if no agent is running.
    Leave,
    /// From an agent, which is sent a [`Receipt`].
    Report { token: String, report: Value },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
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

/// A place in the journal. Positions only grow, even across a power loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub launch: u64,
    pub seq: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Position,
    /// How many of the launch's orders had been carried out.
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
