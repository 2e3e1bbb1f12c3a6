//! Moving a frozen fleet's times up to the present, so that its deadlines and its retention stand
//! as they did when it was frozen, however long ago that was.

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex_lite::{Captures, Regex};

const DAY: i64 = 24 * 60 * 60;
/// Tallies are kept in steps of this many seconds, and must stay on them.
const STEP: i64 = 10;

/// The three ways in which Reveille writes a time.
const TIMES: &str = concat!(
    r"(?<rfc3339>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)",
    r"|(?<words>[A-Z][a-z]{2} \d\d? \d\d:\d\d:\d\d UTC)",
    r"|(?<millis>\d{13,})",
);
const IN_WORDS: &str = "%b %-d %H:%M:%S UTC";

pub(super) struct Shift {
    from: Timestamp,
    to: Timestamp,
}

impl Shift {
    pub(super) fn to_now(from: Timestamp) -> Self {
        let seconds = Timestamp::now().duration_since(from).as_secs().div_euclid(STEP) * STEP;
        Self { from, to: from + SignedDuration::from_secs(seconds) }
    }

    pub(super) fn apply(&self, text: &str) -> String {
        let replace = |found: &Captures| self.rewrite(found).unwrap_or_else(|| found[0].to_owned());
        Regex::new(TIMES).unwrap().replace_all(text, replace).into_owned()
    }

    fn rewrite(&self, found: &Captures) -> Option<String> {
        if found.name("rfc3339").is_some() {
            Some(format!("{:.3}", self.moved(found[0].parse().ok()?)?))
        } else if found.name("words").is_some() {
            let dated = format!("{} {}", self.from.strftime("%Y"), &found[0]);
            let time = strtime::parse(format!("%Y {IN_WORDS}"), dated).ok()?.to_datetime().ok()?;
            Some(self.moved(TimeZone::UTC.to_timestamp(time).ok()?)?.strftime(IN_WORDS).to_string())
        } else {
            let time = Timestamp::from_millisecond(found[0].parse().ok()?).ok()?;
            Some(self.moved(time)?.as_millisecond().to_string())
        }
    }

    /// `None` for what is too far off to be one of the fleet's times, such as a process's start.
    fn moved(&self, time: Timestamp) -> Option<Timestamp> {
        let offset = time.duration_since(self.from);
        let day = |time: Timestamp| time.as_second() / DAY;
        if offset.as_secs().abs() > 7 * DAY {
            None
        } else if time.as_millisecond() % (DAY * 1000) == 0 {
            // A midnight stands for its day, as in a daily budget.
            Some(time + SignedDuration::from_secs((day(self.to) - day(self.from)) * DAY))
        } else {
            Some(self.to + offset)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_time_moves_and_other_numbers_stay() {
        let [from, to] =
            ["2026-12-26T10:00:00Z", "2031-03-01T12:30:00Z"].map(|t| t.parse().unwrap());
        for (then, now) in [
            ("2026-12-26T09:59:58.250Z", "2031-03-01T12:29:58.250Z"),
            ("resets at Dec 26 15:00:00 UTC", "resets at Mar 1 17:30:00 UTC"),
            ("launch 1798279200001", "launch 1930134600001"),
            ("2026-12-26T00:00:00.000Z", "2031-03-01T00:00:00.000Z"),
            ("1970-01-01T00:00:00.000Z", "1970-01-01T00:00:00.000Z"),
            ("started 12797001430917990660", "started 12797001430917990660"),
        ] {
            assert_eq!(Shift { from, to }.apply(then), now);
        }
    }
}
