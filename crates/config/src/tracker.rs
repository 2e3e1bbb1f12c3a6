//! How a tracker is reached.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::program::Variables;

pub(crate) const GITHUB_LABEL_CHARS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracker {
    pub kind: TrackerKind,
    /// What marks an item as approved. With none, all are.
    pub label: Option<String>,
    pub(crate) env: Variables,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackerKind {
    Beads { command: Vec<String>, dir: PathBuf },
    GitHub { api: String, repo: String },
}

impl Tracker {
    /// Its credentials. The env file is read again at each call.
    pub fn variables(&self) -> Result<BTreeMap<String, String>> {
        self.env.read()
    }
}
