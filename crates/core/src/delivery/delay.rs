//! The wait before a delivery that was hindered is tried again.

use crate::record::{delivery as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::Heal;
use crate::text::quote;
use crate::time::{MINUTE, backoff};
use crate::{Alarm, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Delay {
    why: String,
    since: Timestamp,
    escalates_at: Timestamp,
    /// `None` while it is being tried again. The hold stays on show until a try succeeds.
    until: Option<Timestamp>,
    tries: u32,
    /// Whether what is in the way concerns this work alone, so that it must hold up no batch.
    pub(crate) alone: bool,
}

impl Delay {
    pub(crate) fn after(
        earlier: Option<Self>,
        why: &str,
        heal: &Heal,
        noise: u8,
        now: Timestamp,
    ) -> Self {
        let (since, tries) =
            earlier.map_or((now, 0), |delay| (delay.since, delay.tries.saturating_add(1)));
        Self {
            why: quote(why),
            since,
            // A repository usually needs a person, so one is told sooner than of other faults.
            escalates_at: since + heal.escalate_after.min(MINUTE),
            until: Some(now + backoff(heal.backoff, tries, MINUTE, noise)),
            tries,
            alone: false,
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.until.is_none()
    }

    pub(crate) fn end(&mut self) {
        self.until = None;
    }

    pub(crate) fn end_if_due(&mut self, alarm: &mut Alarm) {
        self.until.take_if(|until| alarm.reached(*until));
    }

    pub(super) fn hold(&self) -> Hold {
        Hold {
            kind: Reason::CannotLand,
            detail: self.why.clone(),
            since: self.since,
            wake: self.until.map_or(Wake::OnEvent, Wake::At),
            escalates_at: self.escalates_at,
        }
    }
}

mirror!(struct Delay = stored::Delay { why, since, escalates_at, until, tries, alone });
