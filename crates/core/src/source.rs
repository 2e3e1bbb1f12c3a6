//! Trackers that feed a queue.

use serde::{Deserialize, Serialize};

use crate::{SourceName, Timestamp};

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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ready {
    pub id: String,
    pub text: String,
    pub priority: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub holder: String,
    pub updated_at: Timestamp,
    /// How a person ends it.
    pub release_by: String,
}

/// Ends a claim of ours whose task has finished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settlement {
    pub id: String,
    pub holder: String,
    /// Whether the item is closed, or only released.
    pub close: bool,
    pub comment: String,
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
}
