//! A time in the past, as a person gives one.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use reveille_core::Timestamp;
use reveille_core::time::parse_span;

pub(crate) fn parse_since(text: &str) -> Result<Timestamp, String> {
    parse_in(text, crate::print::now(), &TimeZone::system())
}

/// A time of day is the last time that the clock showed it.
fn parse_in(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, String> {
    let why_no_span = match parse_span(text) {
        Ok(span) => return Ok(now - span),
        Err(why) => why,
    };
    let exact = |time: jiff::Timestamp| Timestamp::from_millis(time.as_millisecond());
    let local = |time: DateTime| zone.to_timestamp(time).ok().map(exact);
    let time_of_day = || {
        let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|form| Time::strptime(form, text).ok())?;
        let today = zone.to_datetime(now.to_jiff()).date();
        let on = |day: jiff::civil::Date| local(day.to_datetime(time));
        on(today).filter(|time| *time <= now).or_else(|| on(today.yesterday().ok()?))
    };
    match text.parse().ok().map(exact).or_else(|| local(text.parse().ok()?)).or_else(time_of_day) {
        Some(time) if time <= now => Ok(time),
        Some(_) => Err("that is in the future".to_owned()),
        None => {
            Err(format!("{why_no_span}; or give a time, such as 22:00 or \"2026-03-01 22:00\""))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_last_time_that_the_clock_showed_it() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let at = |text: &str| {
            Timestamp::from_millis(text.parse::<jiff::Timestamp>().unwrap().as_millisecond())
        };
        // The clocks have gone forward in the night.
        let since = |text| parse_in(text, at("2026-03-29T06:00Z"), &zone);
        assert_eq!(since("22:00"), Ok(at("2026-03-28T21:00Z")));
        assert_eq!(since("7:30"), Ok(at("2026-03-29T05:30Z")));
        assert_eq!(since("2h"), Ok(at("2026-03-29T04:00Z")));
        assert_eq!(since("2026-03-01"), Ok(at("2026-02-28T23:00Z")));
        assert_eq!(since("2026-03-01 22:00"), Ok(at("2026-03-01T21:00Z")));
        assert_eq!(since("2026-03-01T22:00:00Z"), Ok(at("2026-03-01T22:00Z")));
        assert!(["25:00", "22", "2027-01-01"].into_iter().all(|text| since(text).is_err()));
    }
}
