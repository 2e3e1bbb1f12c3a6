//! Whether the store takes writes, and since when it has not.
//!
//! A store can take a small write and fail the next large one, over and over. That is one outage,
//! whose clock runs until the store has worked for a while.

use std::time::Duration;

use reveille_core::Timestamp;
use reveille_store::Error;

const RETRY_EVERY: Duration = Duration::from_secs(1);
const SOUND_AFTER: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Outage {
    pub since: Timestamp,
    pub error: Error,
}

#[derive(Debug, Default)]
pub(crate) enum StoreHealth {
    #[default]
    Sound,
    Failing {
        outage: Outage,
        retry_at: Timestamp,
        /// Whether the store has come back, and failed again, during this outage.
        relapsed: bool,
    },
    Recovering {
        outage: Outage,
        sound_at: Timestamp,
        relapsed: bool,
    },
    /// Writing to a damaged database can damage it further, so it is never tried again.
    Damaged(Outage),
}

impl StoreHealth {
    /// An order is always worth a try, because its sender is waiting.
    pub(crate) fn is_worth_trying(&self, now: Timestamp, has_order: bool) -> bool {
        match self {
            Self::Sound | Self::Recovering { .. } => true,
            // The second case is a clock that has been set back.
            Self::Failing { retry_at, .. } => {
                has_order || now >= *retry_at || now + RETRY_EVERY < *retry_at
            }
            Self::Damaged(_) => false,
        }
    }

    pub(crate) fn failed(&mut self, error: Error, now: Timestamp) {
        let (since, relapsed) = match self {
            Self::Sound => {
                tracing::error!(%error, "the store takes no writes");
                (now, false)
            }
            Self::Failing { outage, relapsed, .. } => (outage.since.min(now), *relapsed),
            Self::Recovering { outage, .. } => (outage.since.min(now), true),
            Self::Damaged(_) => return,
        };
        *self = match error {
            Error::Damaged(_) => Self::Damaged(Outage { since, error }),
            _ => Self::Failing {
                outage: Outage { since, error },
                retry_at: now + RETRY_EVERY,
                relapsed,
            },
        };
    }

    pub(crate) fn succeeded(&mut self, now: Timestamp) {
        *self = match std::mem::take(self) {
            Self::Failing { outage, relapsed, .. } => {
                Self::Recovering { outage, sound_at: now + SOUND_AFTER, relapsed }
            }
            Self::Recovering { sound_at, .. } if now >= sound_at => {
                tracing::info!("the store takes writes again");
                Self::Sound
            }
            unchanged @ (Self::Sound | Self::Recovering { .. } | Self::Damaged(_)) => unchanged,
        };
    }

    /// What a step that succeeds at `now` should log. A store that comes and goes is logged at its
    /// first return and at its last, and not at each.
    pub(crate) fn recovery_to_log(&self, now: Timestamp) -> Option<String> {
        let Outage { since, error } = match self {
            Self::Failing { outage, relapsed: false, .. } => outage,
            Self::Recovering { outage, sound_at, relapsed: true } if now >= *sound_at => outage,
            Self::Sound | Self::Failing { .. } | Self::Recovering { .. } | Self::Damaged(_) => {
                return None;
            }
        };
        Some(format!("the store takes writes again; from {} it did not: {error}", since.in_words()))
    }

    pub(crate) fn outage(&self) -> Option<&Outage> {
        match self {
            Self::Failing { outage, .. } | Self::Damaged(outage) => Some(outage),
            Self::Sound | Self::Recovering { .. } => None,
        }
    }

    pub(crate) fn is_sound(&self) -> bool {
        matches!(self, Self::Sound)
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        match self {
            Self::Failing { retry_at: time, .. } | Self::Recovering { sound_at: time, .. } => {
                Some(*time)
            }
            Self::Sound | Self::Damaged(_) => None,
        }
    }
}
