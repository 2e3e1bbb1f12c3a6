//! The gate at which work waits for the merge queue. Other hosts see from this what one is doing.

use crate::errand::Landing;
use crate::record::{delivery as stored, mirror};

/// How many landings that may have taken effect are remembered.
const ATTEMPTS_KEPT: usize = 8;

/// A task's place in the merge queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) progress: Progress,
    /// Each is stored before the base is moved, so that a move whose outcome is lost is found again.
    pub(crate) attempted: Vec<Landing>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Progress {
    #[default]
    Waiting,
    InBatch,
    /// The base is being moved, so it is too late to cancel.
    Landing,
}

impl Place {
    /// Returns whether this is news.
    pub(crate) fn begin_landing(&mut self, landing: &Landing) -> bool {
        if !self.attempted.contains(landing) {
            self.attempted.push(landing.clone());
            self.attempted.drain(..self.attempted.len().saturating_sub(ATTEMPTS_KEPT));
        }
        std::mem::replace(&mut self.progress, Progress::Landing) != Progress::Landing
    }

    pub(super) fn in_words(&self) -> &'static str {
        match self.progress {
            Progress::Waiting => "it waits for its turn to land",
            Progress::InBatch => "it is being checked on top of the base",
            Progress::Landing => "the base is being moved to it",
        }
    }
}

mirror!(struct Place = stored::Place { progress, attempted });
mirror!(enum Progress = stored::Progress { Waiting, InBatch, Landing });
