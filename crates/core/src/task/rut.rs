//! Fixes that fail in the same way, one after another.

use crate::gist::gist;
use crate::record::{mirror, task as stored};

/// By default an attempt ends at its fourth failure, so the fifth is that of a fresh conversation.
const STOP_AT: u32 = 5;

/// The latest failure of a task's work. It outlasts an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Rut {
    gist: u64,
    /// How many times in a row it has failed so.
    pub(super) times: u32,
}

impl Rut {
    pub(super) fn after(earlier: Option<Self>, output: &str) -> Self {
        let gist = gist(output);
        let before = earlier.filter(|earlier| earlier.gist == gist).map_or(0, |it| it.times);
        Self { gist, times: before.saturating_add(1) }
    }

    pub(super) fn calls_for_warning(self) -> bool {
        self.times > 1
    }

    pub(super) fn is_loop(self) -> bool {
        self.times >= STOP_AT
    }
}

mirror!(struct Rut = stored::Rut { gist, times });
