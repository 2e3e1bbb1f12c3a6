//! When an account rests because a person has planned that: off its hours, at its reserve, or once
//! a night's money is spent. No task starts meanwhile, no turn is ended, and nothing is wrong.

use crate::night::Night;
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::AccountSpec;
use crate::usage::{Reserve, Window};
use crate::{Account, Timestamp};

/// An account, with all that says when its tasks may start.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    pub account: &'a Account,
    pub spec: &'a AccountSpec,
    /// It counts only until its end.
    pub night: Option<&'a Night>,
}

impl Allowance<'_> {
    fn night_at(&self, now: Timestamp) -> Option<&Night> {
        self.night.filter(|night| night.lasts_past(now))
    }

    /// A night's own takes the place of the config's.
    pub fn reserve(&self, now: Timestamp) -> Option<Reserve> {
        self.night_at(now).and_then(|night| night.terms.leave).or(self.spec.leave)
    }

    /// Why no task may start now. Of several reasons, it gives the one that lasts longest.
    pub fn rest(&self, now: Timestamp) -> Option<Hold> {
        let reasons = [self.off_hours(now), self.at_reserve(now), self.out_of_money(now)];
        let (kind, why, until) = reasons.into_iter().flatten().max_by_key(|(.., until)| *until)?;
        Some(Hold {
            kind,
            detail: format!("account {} {why} {}", self.account.name, until.in_words()),
            since: now,
            wake: Wake::At(until),
            escalates_at: Timestamp::NEVER,
        })
    }

    /// The fault or the budget that holds it, or else its rest.
    pub fn hold(&self, now: Timestamp) -> Option<Hold> {
        self.account.hold(self.spec, now).or_else(|| self.rest(now))
    }

    /// The first time, from `time` on, at which a task could start. `None` if that needs a person.
    pub fn next_start(&self, time: Timestamp) -> Option<Timestamp> {
        if self.account.awaits_credentials() {
            return None;
        }
        let end = |hold: Option<Hold>, time| hold.map_or(time, |hold| hold.wakes_at(time));
        let time = self.account.resets_at().map_or(time, |reset| reset.max(time));
        let time = end(self.account.over_budget(self.spec, time), time);
        // A reserve may end off hours.
        let time = end(self.rest(time), time);
        Some(end(self.rest(time), time))
    }

    fn off_hours(&self, now: Timestamp) -> Option<(Reason, String, Timestamp)> {
        let hours = self.spec.hours.as_ref()?;
        let start = hours.stretch_at(now)?.start;
        let why = format!("is off its hours, which are {hours}; tasks start again at");
        (now < start).then_some((Reason::OffHours, why, start))
    }

    /// What is left of a window that resets during the night would be of no use to anyone.
    fn at_reserve(&self, now: Timestamp) -> Option<(Reason, String, Timestamp)> {
        let reserve = self.reserve(now)?;
        let counts_after = self.night_at(now).map_or(now, |night| night.terms.until);
        let is_low = |window: &&Window| window.room(reserve) < 0;
        let low = self.account.usage.windows(counts_after).filter(is_low);
        let window = low.max_by_key(|window| window.resets_at)?;
        let (left, name) = (100 - window.used_percent, window.name());
        let why = format!(
            "has {left}% of its {name} window left, and is to leave {reserve}; that resets at"
        );
        Some((Reason::Reserve, why, window.resets_at))
    }

    fn out_of_money(&self, now: Timestamp) -> Option<(Reason, String, Timestamp)> {
        let night = self.night_at(now).filter(|night| night.is_spent())?;
        let why =
            format!("rests, as the night's {} is spent; the night ends at", night.terms.spend?);
        Some((Reason::NightCost, why, night.terms.until))
    }
}
