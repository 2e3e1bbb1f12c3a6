//! When a scheduled task is due.

use croner::Cron;
use croner::errors::CronError;
use croner::parser::CronParser;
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
        let cron = parse(&self.cron)?;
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

/// `5/15` means from 5 to the end in steps of 15, as it does to Kubernetes and Quartz.
///
/// For them a week ends on Saturday. The library counts Sunday again as 7, and so would run
/// `MON/2` on Sundays too.
fn parse(cron: &str) -> Result<Cron, CronError> {
    let up_to_saturday = |entry: &str| match entry.split_once('/') {
        Some((day, step)) if !day.is_empty() && day.chars().all(char::is_alphanumeric) => {
            format!("{day}-6/{step}")
        }
        Some(_) | None => entry.to_owned(),
    };
    let mut fields: Vec<String> = cron.split_whitespace().map(str::to_owned).collect();
    let position = if fields.len() == 5 { 4 } else { 5 };
    if let Some(weekdays) = fields.get_mut(position) {
        *weekdays = weekdays.split(',').map(up_to_saturday).collect::<Vec<_>>().join(",");
    }
    CronParser::builder().sloppy_ranges(true).build().parse(&fields.join(" "))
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
    fn a_step_from_one_value_runs_to_the_end_of_its_field() {
        // It is a Friday, and noon in New York.
        const FROM: &str = "2027-01-01T17:00:00Z";
        assert_eq!(times("5/15 * * * *", FROM), ["01-01T17:05", "01-01T17:20", "01-01T17:35"]);
        for (short, long) in [
            ("/20 * * * *", "0,20,40 * * * *"),
            ("1,40/15 * * * *", "1,40,55 * * * *"),
            ("0 3/8 * * *", "0 3,11,19 * * *"),
            ("0 0 2/10 * *", "0 0 2,12,22 * *"),
            ("0 0 1 feb/5 *", "0 0 1 2,7,12 *"),
            ("0 0 * * MON/2", "0 0 * * 1,3,5"),
            ("0 0 0 ? * 1/3", "0 0 * * 1,4"),
            ("0 0 * * */2", "0 0 * * 0,2,4,6"),
        ] {
            assert_eq!(times(short, FROM), times(long, FROM), "{short}");
        }
        for wrong in ["60/5 * * * *", "5/0 * * * *", "5/ * * * *", "0 22-2 * * *", "@reboot", ""] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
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
