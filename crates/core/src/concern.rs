//! What a reviewer would want to know first about a task's work.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::errand::{Checked, Revision};
use crate::{CommitId, words};

words! {
    pub enum ConcernKind {
        NoChange = "no-change",
        TestsBent = "tests-bent",
        TestsProveNothing = "tests-prove-nothing",
        Protected = "protected",
        Secret = "secret",
        Bulky = "bulky",
        Flaky = "flaky",
        Assumed = "assumed",
        Unreviewed = "unreviewed",
        MergedEarly = "merged-early",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Concern {
    pub kind: ConcernKind,
    /// The evidence: a file and line, or a command and its output. It never has a secret in it.
    pub detail: String,
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

/// What to look at in one task's work, and by which of its queue's rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inspection {
    /// The work's last commit. It begins after its site's `start`.
    pub tip: CommitId,
    /// Whether its commits will reach the base only as one, so that none of them is ever pushed.
    pub squash: bool,
    /// Patterns for the tests. `None` means the usual places.
    pub tests: Option<Vec<String>>,
    /// Patterns for what judges the work, besides what always does.
    pub protect: Vec<String>,
    /// The queue's `verify`. Without one, there is nothing to run an [`Experiment`] with.
    pub verify: Option<String>,
    /// The task's own.
    pub own_verify: Option<String>,
}

/// A tree that is made of the tests from one side of a change and the code from the other. Running
/// `verify` on it shows what the diff alone cannot.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Experiment {
    /// [`Checked::OldTests`] or [`Checked::NewTests`].
    pub of: Checked,
    pub revision: Revision,
    /// The files whose tests it is about, in words, such as `tests/a.py and 2 more`.
    pub files: String,
}
