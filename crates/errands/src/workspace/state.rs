//! What a workspace's files are, which is kept beside it so that any step can be killed.

use std::fs;
use std::path::Path;

use reveille_core::CommitId;
use reveille_core::errand::Branch;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::git::Setting;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) phase: Phase,
    /// Each tip of the base that the workspace has been given since work last moved in.
    pub(crate) bases: Vec<CommitId>,
    /// The queue's `copy`, as it was when work last moved in.
    pub(crate) copy: Vec<String>,
    /// What `setup` and the submodules have added to the user's settings.
    pub(crate) settings: Vec<Setting>,
    /// Where things have been kept since a task was last told that it could start.
    pub(crate) strays: Vec<String>,
    /// Whether the directory has been made since then.
    pub(crate) is_new: bool,
    /// A task whose saved work other hosts have yet to get.
    pub(crate) unshared: Option<Branch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Nothing in it is work. It may be half made.
    #[default]
    Scratch,
    /// It was left clean at this commit, so any change belongs to no task.
    Idle(Option<CommitId>),
    /// This begins only when all of a task's work has been restored, and ends only when all of it
    /// has been saved.
    Holding(Held),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Held {
    pub(crate) branch: Branch,
    /// Where the branch was in the user's repository when this workspace last agreed with it.
    pub(crate) published: Option<CommitId>,
    pub(crate) stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Working,
    /// The work has been handed over, and may land at any moment.
    Committed,
    /// A check is running on the committed work, and its changes to files are not work.
    Checking,
}

impl State {
    /// `None` if there is none that can be read.
    pub(super) fn read(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(dir.with_added_extension("json")).ok()?).ok()
    }

    pub(super) fn write(&self, dir: &Path) -> Result<()> {
        let file = dir.with_added_extension("json");
        let json = serde_json::to_vec(self).map_err(std::io::Error::from);
        let written = json.and_then(|json| reveille_os::replace_file(&file, &json));
        written.map(drop).map_err(Error::in_file(&file))
    }

    pub(crate) fn held(&self, branch: &Branch) -> Option<&Held> {
        match &self.phase {
            Phase::Holding(held) => Some(held).filter(|held| held.branch == *branch),
            Phase::Scratch | Phase::Idle(_) => None,
        }
    }
}
