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

/// After this many, a person is shown that it cannot keep up with its base.
const MOST_LOST_RACES: u32 = 20;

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

    pub(super) fn after(why: NotMerged, lost_races: u32, now: Timestamp) -> Self {
        match why {
            NotMerged::BaseMoved | NotMerged::Behind if lost_races >= MOST_LOST_RACES => {
                Self::Refused {
                    why: "its base keeps moving before its checks have ended".to_owned(),
                    at: now,
                }
            }
            NotMerged::Outdated | NotMerged::BaseMoved => Self::Outdated,
            NotMerged::Behind => Self::Behind,
            NotMerged::Refused(why) => Self::Refused { why: quote(&why), at: now },
        }
    }

    pub(super) fn polled(&mut self, has_news: bool, heal: &Heal, now: Timestamp) {
        let is_over = match self {
            Self::Outdated => true,
            Self::Refused { at, .. } => has_news || now >= *at + heal.probe_every,
            Self::Idle | Self::Due | Self::TriedOn(_) | Self::Behind => false,
        };
        if is_over {
            *self = Self::Idle;
        }
    }
}

mirror!(enum Merging = stored::Merging { Idle, Due, TriedOn(base), Behind, Outdated, Refused { why, at } });
