//! The hours of the day in which an account's tasks may start.

use std::fmt;
use std::ops::Range;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hours {
    from: TimeOfDay,
    /// If this is the earlier of the two, it is on the next day.
    to: TimeOfDay,
    /// By default, the machine's.
    zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct TimeOfDay {
    hour: i8,
    minute: i8,
}

#[derive(Debug, thiserror::Error)]
pub enum HoursError {
    #[error("they are not two times of day")]
    Malformed,
    #[error("they begin and end at the same time; leave them out for the whole day")]
    Empty,
    #[error("there is no time zone {name:?}")]
    UnknownZone { name: String, source: jiff::Error },
}

impl Hours {
    pub fn new(text: &str, zone: Option<&str>) -> Result<Self, HoursError> {
        let times = text.split_once(['-', '–']);
        let times = times.and_then(|(from, to)| TimeOfDay::parse(from).zip(TimeOfDay::parse(to)));
        let (from, to) = times.ok_or(HoursError::Malformed)?;
        if from == to {
            return Err(HoursError::Empty);
        }
        if let Some(name) = zone {
            TimeZone::get(name)
                .map_err(|source| HoursError::UnknownZone { name: name.to_owned(), source })?;
        }
        Ok(Self { from, to, zone: zone.map(str::to_owned) })
    }

    /// The stretch that `time` is in, or else the next. A local time that the clocks skip counts
    /// as it would have without the change, and one that they repeat counts the first time.
    pub fn stretch_at(&self, time: Timestamp) -> Option<Range<Timestamp>> {
        let named = self.zone.as_ref().and_then(|name| TimeZone::get(name).ok());
        let zone = named.unwrap_or_else(TimeZone::system);
        let at = |day: Date, TimeOfDay { hour, minute }| {
            let exact = zone.to_timestamp(day.to_datetime(Time::new(hour, minute, 0, 0).ok()?));
            Some(Timestamp::from_millis(exact.ok()?.as_millisecond()))
        };
        let stretch = |day: Date| {
            let last_day = if self.to < self.from { day.tomorrow().ok()? } else { day };
            Some(at(day, self.from)?..at(last_day, self.to)?)
        };
        let yesterday = zone.to_datetime(time.to_jiff()).date().yesterday().ok()?;
        let days = std::iter::successors(Some(yesterday), |day| day.tomorrow().ok()).take(4);
        days.filter_map(stretch).find(|stretch| !stretch.is_empty() && stretch.end > time)
    }
}

impl TimeOfDay {
    fn parse(text: &str) -> Option<Self> {
        let text = if text.trim() == "24:00" { "00:00" } else { text.trim() };
        let time = Time::strptime("%H:%M", text).ok()?;
        Some(Self { hour: time.hour(), minute: time.minute() })
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, zone } = self;
        write!(f, "{:02}:{:02}-{:02}:{:02}", from.hour, from.minute, to.hour, to.minute)?;
        zone.iter().try_for_each(|zone| write!(f, " in {zone}"))
    }
}
