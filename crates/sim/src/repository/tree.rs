//! A tree is a set of pieces of work, and what git and `verify` make of it follows from those.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use reveille_core::{TaskId, TreeId};

/// Tasks whose ids are this close often run together, so their pieces are made to concern each other.
const NEIGHBOURS: u64 = 6;

/// One change. Those with a `serial` differ from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Piece {
    Sound {
        serial: u64,
    },
    Broken {
        serial: u64,
    },
    /// It passes alone, and fails beside the other half of its pair. Two tasks may make the same half.
    Half {
        pair: u64,
        is_left: bool,
    },
    /// It conflicts with any edit of the same file that it was not made on top of.
    Edit {
        file: u64,
        serial: u64,
    },
    /// The remote refuses it.
    Forbidden {
        serial: u64,
    },
    /// It cannot land while a person has changes in their checkout.
    Obstructed {
        serial: u64,
    },
}

impl Piece {
    /// What an agent makes in a storm. `None` if it changes nothing.
    pub(super) fn random(task: TaskId, serial: u64, rng: &mut Rng) -> Option<Self> {
        let group = task.0 / NEIGHBOURS;
        Some(match rng.u8(..20) {
            0 => return None,
            1..3 => Self::Broken { serial },
            3..9 => Self::Half { pair: group, is_left: rng.bool() },
            9..12 => Self::Edit { file: group, serial },
            12 => Self::Forbidden { serial },
            13 => Self::Obstructed { serial },
            14.. => Self::Sound { serial },
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Tree(BTreeSet<Piece>);

impl Tree {
    pub(super) fn id(&self) -> TreeId {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        format!("{:016x}", hasher.finish()).as_str().into()
    }

    pub(super) fn with(&self, pieces: impl IntoIterator<Item = Piece>) -> Self {
        Self(self.0.iter().copied().chain(pieces).collect())
    }

    pub(super) fn mended(&self) -> Self {
        Self(
            self.0.iter().copied().filter(|piece| !matches!(piece, Piece::Broken { .. })).collect(),
        )
    }

    /// The pieces that it has and `other` has not.
    pub(super) fn beyond(&self, other: &Self) -> Vec<Piece> {
        self.0.difference(&other.0).copied().collect()
    }

    /// Whether `verify` passes on it, when it does not flake and its environment is in order.
    pub(super) fn is_sound(&self) -> bool {
        self.0.iter().all(|piece| match *piece {
            Piece::Broken { .. } => false,
            Piece::Half { pair, is_left } => {
                !self.0.contains(&Piece::Half { pair, is_left: !is_left })
            }
            Piece::Sound { .. }
            | Piece::Edit { .. }
            | Piece::Forbidden { .. }
            | Piece::Obstructed { .. } => true,
        })
    }

    /// Whether `pieces`, which were made on `start`, cannot be put on this tree.
    pub(super) fn conflicts_with(&self, pieces: &[Piece], start: &Self) -> bool {
        let file =
            |piece: &Piece| if let Piece::Edit { file, .. } = piece { Some(*file) } else { None };
        let edited: Vec<u64> = self.beyond(start).iter().filter_map(file).collect();
        pieces.iter().filter_map(file).any(|file| edited.contains(&file))
    }
}
