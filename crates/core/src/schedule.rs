//! When a scheduled task is due.

use croner::Cron;
use croner::errors::CronError;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::task::Terms;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScheduleSpec {
    pub cron: String,
    /// By default, the machine's.
    pub zone: Option<String>,
    pub text: String,
    pub terms: Terms,
}

/// Why a schedule has no next time.
#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error("there is no time zone {name:?}")]
    UnknownZone { name: String, source: jiff::Error },
    #[error(transparent)]
    Malformed(#[from] CronError),
    #[error("it is never due")]
    NeverDue(#[source] CronError),
    #[error(transparent)]
    OutOfRange(#[from] jiff::Error),
}

impl ScheduleSpec {
    /// The first time that it is due after `time`. A local time that the clocks skip is due when
    /// they have jumped, and one that they repeat is due once.
    pub fn next(&self, time: Timestamp) -> Result<Timestamp, ScheduleError> {
        let zone = match &self.zone {
            Some(name) => TimeZone::get(name)
                .map_err(|source| ScheduleError::UnknownZone { name: name.clone(), source })?,
            None => TimeZone::system(),
        };
        let cron: Cron = self.cron.parse()?;
        let mut local = zone.to_datetime(time.to_jiff()).with().subsec_nanosecond(0).build()?;
        loop {
            local = cron.find_next_occurrence(&local, false).map_err(ScheduleError::NeverDue)?;
            let due = zone.to_timestamp(local)?;
            let due = Timestamp::from_millis(due.as_millisecond());
            if due > time {
                return Ok(due);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(cron: &str, from: &str) -> [String; 3] {
        let (cron, zone) = (cron.to_owned(), Some("America/New_York".to_owned()));
        let spec = ScheduleSpec { cron, zone, text: String::new(), terms: Terms::default() };
        let mut time = serde_json::from_value(from.into()).unwrap();
        [(); 3].map(|()| {
            time = spec.next(time).unwrap();
            time.to_string()[5..16].to_owned()
        })
    }

    #[test]
    fn a_skipped_time_runs_late_and_a_repeated_one_runs_once() {
        assert_eq!(
            times("30 2 * * *", "2027-03-13T00:00:00Z"),
            ["03-13T07:30", "03-14T07:30", "03-15T06:30"]
        );
        assert_eq!(
            times("30 1 * * *", "2027-11-06T00:00:00Z"),
            ["11-06T05:30", "11-07T05:30", "11-08T06:30"]
        );
        assert_eq!(
            times("30 * * * *", "2027-11-07T06:10:00.5Z"),
            ["11-07T07:30", "11-07T08:30", "11-07T09:30"]
        );
        assert_eq!(
            times("0 * * * *", "2027-03-14T06:30:00Z"),
            ["03-14T07:00", "03-14T08:00", "03-14T09:00"]
        );
        assert_eq!(
            times("0 9 * * MON-FRI", "2027-01-01T14:00:00Z"),
            ["01-04T14:00", "01-05T14:00", "01-06T14:00"]
        );
    }
}
