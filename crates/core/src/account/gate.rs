//! A closed gate: what closed it, when it is next tried, and when a person is told.

use std::time::Duration;

use crate::Timestamp;
use crate::record::{account as stored, mirror};
use crate::remedy::Reason;
use crate::settings::Heal;
use crate::text::quote;
use crate::time::{DAY, HOUR, backoff};

/// No vendor's window is longer than a month, so a later reset is a mistake.
pub(super) const ABSURD_RESET: Duration = DAY.saturating_mul(32);
/// A person is notified at once of a reset that is later than this, as it costs a night's work.
const DISTANT_RESET: Duration = HOUR.saturating_mul(6);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClosedGate {
    pub(super) barrier: Barrier,
    pub(super) detail: String,
    pub(super) since: Timestamp,
    pub(super) try_at: Timestamp,
    pub(super) failed_tries: u32,
    pub(super) escalates_at: Timestamp,
}

/// What closes a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Barrier {
    UsageLimit { resets_at: Option<Timestamp> },
    LoginLost,
    NoCredential,
    NoCredit,
    UnknownError,
}

impl Barrier {
    pub(super) fn reason(self) -> Reason {
        match self {
            Self::UsageLimit { .. } => Reason::UsageLimit,
            Self::LoginLost => Reason::LoginLost,
            Self::NoCredential => Reason::NoCredential,
            Self::NoCredit => Reason::NoCredit,
            Self::UnknownError => Reason::UnknownError,
        }
    }

    pub(super) fn is_about_credentials(self) -> bool {
        matches!(self, Self::LoginLost | Self::NoCredential | Self::NoCredit)
    }

    /// The same, less a reset that has passed or cannot be right.
    fn believed(self, now: Timestamp) -> Self {
        let Self::UsageLimit { resets_at } = self else { return self };
        let likely = now + Duration::from_millis(1)..now + ABSURD_RESET;
        Self::UsageLimit { resets_at: resets_at.filter(|reset| likely.contains(reset)) }
    }
}

impl ClosedGate {
    /// With `earlier`, it was closed for the same reason already, and a try has failed.
    pub(super) fn new(
        barrier: Barrier,
        detail: &str,
        earlier: Option<&Self>,
        heal: &Heal,
        noise: u8,
        now: Timestamp,
    ) -> Self {
        let barrier = barrier.believed(now);
        let (since, failed_tries) = earlier
            .map_or((now, 0), |closed| (closed.since, closed.failed_tries.saturating_add(1)));
        let probe = now + heal.probe_every;
        let (try_at, escalates_at) = match barrier {
            Barrier::UsageLimit { resets_at: Some(reset) } if reset > now + DISTANT_RESET => {
                (probe.min(reset), since)
            }
            Barrier::UsageLimit { resets_at: Some(reset) } => {
                (probe.min(reset), reset + heal.escalate_after)
            }
            Barrier::UsageLimit { resets_at: None } | Barrier::UnknownError => (
                now + backoff(heal.backoff, failed_tries, heal.probe_every, noise),
                since + heal.escalate_after,
            ),
            Barrier::LoginLost => (probe, since + heal.escalate_after),
            Barrier::NoCredential | Barrier::NoCredit => (probe, since),
        };
        // A reset that keeps moving must not keep a person from being told.
        let latest = escalates_at.max(now + heal.escalate_after);
        let escalates_at = earlier.map_or(escalates_at, |closed| closed.escalates_at.min(latest));
        // Tries before a known reset are expected to fail, and must not lengthen the backoff after it.
        let has_reset = matches!(barrier, Barrier::UsageLimit { resets_at: Some(_) });
        let failed_tries = if has_reset { 0 } else { failed_tries };
        Self { barrier, detail: quote(detail), since, try_at, failed_tries, escalates_at }
    }

    pub(super) fn resets_at(&self) -> Option<Timestamp> {
        if let Barrier::UsageLimit { resets_at } = self.barrier { resets_at } else { None }
    }

    pub(super) fn next_try_in_words(&self) -> String {
        let try_at = self.try_at.in_words();
        match self.resets_at() {
            Some(reset) if reset == self.try_at => {
                format!("it resets at {try_at}, and one canary tries then")
            }
            Some(reset) => {
                format!("it resets at {}; one canary tries at {try_at}", reset.in_words())
            }
            None => format!("one canary tries at {try_at}"),
        }
    }
}

mirror!(struct ClosedGate = stored::ClosedGate {
    barrier, detail, since, try_at, failed_tries, escalates_at
});
mirror!(enum Barrier = stored::Barrier {
    UsageLimit { resets_at }, LoginLost, NoCredential, NoCredit, UnknownError
});
