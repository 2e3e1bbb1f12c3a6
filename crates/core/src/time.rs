//! Wall-clock time, and the alarm through which all waiting is done.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(60 * 60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A moment, to the millisecond; RFC 3339 in JSON.
///
/// Agents supply times too, so arithmetic saturates where other time types would panic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The start of the year 9999, which every time zone can still print.
    const LATEST: i64 = 253_370_764_800_000;

    /// For a deadline that is not meant to come.
    pub const NEVER: Self = Self(Self::LATEST);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::LATEST))
    }

    pub fn as_millis(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }

    /// The start of this day in UTC.
    pub fn midnight(self) -> Self {
        Self(self.0 - self.0 % millis(DAY))
    }

    pub fn to_jiff(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }

    /// For a sentence that is stored, and read later from any time zone.
    pub fn in_words(self) -> String {
        self.to_jiff().strftime("%b %-d %H:%M:%S UTC").to_string()
    }
}

fn millis(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::default() + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis(span)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.to_jiff())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time: jiff::Timestamp =
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)?;
        Ok(Self::from_millis(time.as_millisecond()))
    }
}

/// Tells a state machine's caller when to run it next.
///
/// Code checks a deadline with [`Alarm::reached`], which also remembers the deadline if it is still
/// to come. After `if !alarm.reached(retry_at) { return; }`, for example, [`Alarm::next`] is
/// `retry_at` at the latest. So nothing can wait for a time without a timer being set for it.
#[derive(Clone, Copy, Debug)]
pub struct Alarm {
    now: Timestamp,
    next: Option<Timestamp>,
}

impl Alarm {
    pub fn at(now: Timestamp) -> Self {
        Self { now, next: None }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Whether `deadline` has come. If not, the alarm is set for it.
    pub fn reached(&mut self, deadline: Timestamp) -> bool {
        self.set(deadline);
        deadline <= self.now
    }

    /// Asks to be run again at `deadline`, if that is still to come.
    pub fn set(&mut self, deadline: Timestamp) {
        if deadline > self.now {
            self.next = Some(self.next.map_or(deadline, |next| next.min(deadline)));
        }
    }

    /// The earliest deadline that was asked about and is still to come.
    pub fn next(&self) -> Option<Timestamp> {
        self.next
    }
}

/// `base`, doubled for each earlier try up to `cap`, less up to a quarter chosen by `noise`.
pub fn backoff(base: Duration, earlier_tries: u32, cap: Duration, noise: u8) -> Duration {
    let full = base.saturating_mul(1 << earlier_tries.min(24)).min(cap);
    full - full * u32::from(noise) / 1024
}

/// Why a text is not taken as a duration.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SpanError {
    #[error(r#"{text:?} is not a duration; write one like "30s", "10m" or "1h30m""#)]
    Malformed { text: String, source: jiff::Error },
    #[error("{text:?} is longer than a year")]
    TooLong { text: String },
}

/// Reads `90s`, `10m`, `1h30m`, `2 hours` or `7d`, up to a year.
pub fn parse_span(text: &str) -> Result<Duration, SpanError> {
    let span = text
        .trim()
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|source| SpanError::Malformed { text: text.to_owned(), source })?;
    if span > DAY * 366 { Err(SpanError::TooLong { text: text.to_owned() }) } else { Ok(span) }
}

/// A span to two units at most: `250ms`, `45s`, `12m`, `8h46m`, `3d2h`.
pub fn span_in_words(span: Duration) -> String {
    let both = |large, unit, small, part| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small}{part}"),
    };
    match span.as_secs() {
        0 if !span.is_zero() => format!("{}ms", span.as_millis()),
        s @ ..60 => format!("{s}s"),
        s @ ..600 => both(s / 60, 'm', s % 60, 's'),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86400 => both(s / 3600, 'h', s / 60 % 60, 'm'),
        s => both(s / 86400, 'd', s / 3600 % 24, 'h'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alarm_is_set_for_the_earliest_deadline_still_to_come() {
        let now = Timestamp::from_millis(5_000);
        let mut alarm = Alarm::at(now);
        assert!(alarm.reached(now));
        assert_eq!(alarm.next(), None);
        assert!(!alarm.reached(now + MINUTE));
        assert!(!alarm.reached(now + SECOND));
        assert!(!alarm.reached(now + HOUR));
        assert_eq!(alarm.next(), Some(now + SECOND));
    }

    #[test]
    fn absurd_times_saturate_and_still_print() {
        assert_eq!(
            (Timestamp::from_millis(i64::MAX) + Duration::MAX).to_string(),
            "9999-01-01T00:00:00.000Z"
        );
        assert_eq!(
            (Timestamp::from_millis(i64::MIN) - DAY).to_string(),
            "1970-01-01T00:00:00.000Z"
        );
    }

    #[test]
    fn backoff_doubles_up_to_its_cap_and_jitter_only_shortens_it() {
        assert_eq!(backoff(SECOND, 0, MINUTE, 0), SECOND);
        assert_eq!(backoff(SECOND, 3, MINUTE, 0), SECOND * 8);
        assert_eq!(backoff(SECOND, u32::MAX, MINUTE, 0), MINUTE);
        assert_eq!(backoff(SECOND, 9, SECOND * 1024, 128), SECOND * 448);
    }

    #[test]
    fn spans_read_and_print_as_people_write_them() {
        for text in ["250ms", "45s", "1m30s", "12m", "8h46m", "3d2h"] {
            assert_eq!(span_in_words(parse_span(text).unwrap()), text);
        }
        for bad in ["10", "-5s", "soon", "400d", "1 month"] {
            assert!(parse_span(bad).is_err(), "{bad}");
        }
    }
}
