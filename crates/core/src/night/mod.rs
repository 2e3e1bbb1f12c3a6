//! The terms that a person sets for one night.
//!
//! What they mean for an account is in [`crate::rest`]. A task that the night has no time for is
//! [left](crate::Task::leave_for_later) until a person says so, as it would otherwise start the
//! moment that the terms had ended, and use what they were meant to keep.

mod forecast;
mod history;

use serde::{Deserialize, Serialize};

pub use self::forecast::{Evening, Forecast, Limit, QueueForecast};
pub use self::history::{History, Sample};
use crate::text::counted;
use crate::time::{DAY, span_in_words};
use crate::usage::Reserve;
use crate::{Timestamp, Usd};

/// A later end is more likely a mistake than a holiday.
pub const LONGEST_NIGHT: std::time::Duration = DAY.saturating_mul(7);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NightTerms {
    pub until: Timestamp,
    /// For every account, in place of its own.
    pub leave: Option<Reserve>,
    /// For all accounts together.
    pub spend: Option<Usd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Night {
    pub terms: NightTerms,
    pub since: Timestamp,
    pub spent: Usd,
}

impl Night {
    /// New terms for a night that is under way go on from its start, and from what it has spent.
    pub fn under(terms: NightTerms, earlier: Option<&Self>, now: Timestamp) -> Self {
        let fresh = Self { terms, since: now, spent: Usd::ZERO };
        earlier
            .filter(|night| night.lasts_past(now))
            .map_or(fresh, |night| Self { terms, ..*night })
    }

    pub fn lasts_past(&self, time: Timestamp) -> bool {
        time < self.terms.until
    }

    pub fn is_spent(&self) -> bool {
        self.terms.spend.is_some_and(|most| self.spent >= most)
    }

    /// Why a task from a queue with this history is not to start, if it is unlikely to finish.
    pub fn too_late(&self, history: &History, now: Timestamp) -> Option<String> {
        (now + history.time > self.terms.until).then(|| {
            format!(
                "the night had {} left, and a task of its queue takes {}, going by the last {}",
                span_in_words(self.terms.until.since(now)),
                span_in_words(history.time),
                counted(history.tasks, "task")
            )
        })
    }
}

impl std::fmt::Display for NightTerms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "until {}", self.until.in_words())?;
        self.leave.iter().try_for_each(|reserve| write!(f, ", leaving {reserve}"))?;
        self.spend.iter().try_for_each(|most| write!(f, ", spending up to {most}"))
    }
}
