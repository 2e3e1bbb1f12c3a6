//! How far `auto_merge` has got with a pull request.
//!
//! A merge of Reveille's moves the base only to a tree that has passed `verify`. So the work is first
//! tried on the base's tip, and the forge is then asked to merge only if the base is still there.
//! Pull requests take turns at this, as each merge would waste the others' checks.

use crate::forge::NotMerged;
use crate::record::{mirror, pull_request as stored};
use crate::settings::Heal;
use crate::text::quote;
use crate::{CommitId, Timestamp};

/// After this many, a person is shown that trying again does not get it merged.
const MOST_SETBACKS: u32 = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Merging {
    Idle,
    /// It has its turn, and is to be tried on the base.
    Due,
    /// It is being tried on this commit of the base. Once it is back at its gate, it has passed.
    TriedOn(CommitId),
    /// The base must first be merged into the branch.
    Behind,
    /// It is not asked for again before the next poll.
    Outdated,
    /// It is not asked for again until something changes, or `probe_every` has passed.
    Refused {
        why: String,
        at: Timestamp,
    },
    /// Its work came onto the base with this commit, and the forge still shows it open. Gitea leaves
    /// it so if the request for a merge is cut off, or if a person merges it in git.
    FoundInGit(CommitId),
}

impl Merging {
    pub(super) fn has_turn(&self) -> bool {
        matches!(self, Self::Due | Self::TriedOn(_))
    }

    pub(super) fn tried_on(&mut self, base: &CommitId) {
        if self.has_turn() {
            *self = Self::TriedOn(base.clone());
        }
    }

    pub(super) fn verified_base(&self) -> Option<&CommitId> {
        if let Self::TriedOn(base) = self { Some(base) } else { None }
    }

    pub(super) fn found_in_git(&self) -> Option<&CommitId> {
        if let Self::FoundInGit(commit) = self { Some(commit) } else { None }
    }

    pub(super) fn after(why: NotMerged, setbacks: u32, now: Timestamp) -> Self {
        let refused = |why: &str| Self::Refused { why: quote(why), at: now };
        match why {
            NotMerged::BaseMoved | NotMerged::Behind if setbacks >= MOST_SETBACKS => {
                refused("its base keeps moving before its checks have ended")
            }
            NotMerged::Outdated if setbacks >= MOST_SETBACKS => {
                refused("the forge is never ready to merge it")
            }
            NotMerged::Outdated | NotMerged::BaseMoved => Self::Outdated,
            NotMerged::Behind => Self::Behind,
            NotMerged::Refused(why) => refused(&why),
        }
    }

    pub(super) fn polled(&mut self, has_news: bool, heal: &Heal, now: Timestamp) {
        let is_over = match self {
            Self::Outdated => true,
            Self::Refused { at, .. } => has_news || now >= *at + heal.probe_every,
            Self::Idle | Self::Due | Self::TriedOn(_) | Self::Behind | Self::FoundInGit(_) => false,
        };
        if is_over {
            *self = Self::Idle;
        }
    }
}

mirror!(enum Merging = stored::Merging {
    Idle, Due, TriedOn(base), Behind, Outdated, Refused { why, at }, FoundInGit(commit)
});
