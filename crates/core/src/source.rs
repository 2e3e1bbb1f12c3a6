//! Trackers that feed a queue.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::digest;
use crate::{SourceName, Timestamp, WorkerName};

/// What a task stands for in a tracker.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Item {
    pub source: SourceName,
    pub id: String,
}

/// What a tracker held at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// Approved, unblocked and unclaimed.
    pub ready: Vec<Ready>,
    pub claims: Vec<Claim>,
    pub unapproved: Vec<Unapproved>,
    /// How often a claim must be renewed, if this tracker can let one lapse.
    pub renew_every: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ready {
    pub id: String,
    pub text: String,
    pub priority: i32,
}

impl Ready {
    pub fn version(&self) -> Version {
        Version { text: digest(self.text.as_bytes()), priority: self.priority }
    }
}

/// What an item said when it was listed. Its task keeps this, to tell an edit in the tracker from
/// one that a person has made to the task itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// A digest.
    pub text: u64,
    pub priority: i32,
}

/// An item that has the approving label, though that does not show that a person has approved it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unapproved {
    pub id: String,
    pub why: String,
    /// How a person approves it.
    pub approve_by: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub holder: String,
    pub updated_at: Timestamp,
    /// How a person ends it.
    pub release_by: String,
}

/// Whether `holder`, as a tracker gives it, names this worker. GitHub ignores the case of a label.
pub fn is_holder(holder: &str, worker: &WorkerName) -> bool {
    holder.eq_ignore_ascii_case(worker.as_str()) || holder.eq_ignore_ascii_case(&short_name(worker))
}

/// The most characters of a [`short_name`].
pub const SHORT_NAME_CHARS: usize = 38;

/// A worker's name, for a tracker that has little room. A long one ends in a digest of the whole.
pub fn short_name(worker: &WorkerName) -> String {
    let name = worker.as_str();
    if name.chars().count() <= SHORT_NAME_CHARS {
        return name.to_owned();
    }
    let end = format!("~{:08x}", digest(name.as_bytes()) as u32);
    name.chars().take(SHORT_NAME_CHARS - end.len()).chain(end.chars()).collect()
}

/// What is to be done in a tracker before it is next listed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Upkeep {
    pub renewals: Vec<Renewal>,
    pub settlements: Vec<Settlement>,
}

/// Keeps a claim of ours from lapsing, or makes it again if it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Renewal {
    pub id: String,
    pub worker: WorkerName,
}

/// Ends a claim of ours whose task has finished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settlement {
    pub id: String,
    pub holder: String,
    /// Whether the item is closed, or only released.
    pub close: bool,
    pub comment: String,
    /// When the task finished. It tells a repeat of this settlement from the item's next one.
    pub finished_at: Timestamp,
}

/// What came of a [`Settlement`] in a tracker that answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settled {
    Closed,
    Released,
    /// Someone has reopened the item since it was claimed, so it is released and not closed.
    Reopened,
    /// The claim had already ended, or passed to someone else.
    NotOurs,
    /// The tracker's rules forbid it for now, in these words. The claim stays.
    Refused(String),
}

/// What came of an [`Upkeep`], and of the listing after it. One that failed in part may have both
/// a listing and an outage.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Synced {
    /// Each with its item's id.
    pub settled: Vec<(String, Settled)>,
    pub listing: Option<Listing>,
    pub outage: Option<Outage>,
}

impl From<Outage> for Synced {
    fn from(outage: Outage) -> Self {
        Self { outage: Some(outage), ..Self::default() }
    }
}

/// Why a tracker could not be read or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage {
    pub why: String,
    /// When it says that it will answer again.
    pub until: Option<Timestamp>,
}

impl From<String> for Outage {
    fn from(why: String) -> Self {
        Self { why, until: None }
    }
}

/// What the health checks need to know of a source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub down: Option<(Timestamp, String)>,
    /// Claims of others that have not been touched for `stale_after`.
    pub stale: Vec<Claim>,
    pub unapproved: Vec<Unapproved>,
    /// The items that the tracker will not close or release, each with its words.
    pub refused: BTreeMap<String, String>,
}
