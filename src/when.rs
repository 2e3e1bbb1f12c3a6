//! A time in the past or the future, as a person gives one.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use reveille_core::Timestamp;
use reveille_core::night::LONGEST_NIGHT;
use reveille_core::time::{parse_span, span_in_words};

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Past,
    Future,
}

pub(crate) fn parse_since(text: &str) -> Result<Timestamp, String> {
    parse_in(text, Direction::Past, crate::print::now(), &TimeZone::system())
}

pub(crate) fn parse_until(text: &str) -> Result<Timestamp, String> {
    let now = crate::print::now();
    let time = parse_in(text, Direction::Future, now, &TimeZone::system())?;
    let too_far = || format!("a night lasts {} at most", span_in_words(LONGEST_NIGHT));
    (time <= now + LONGEST_NIGHT).then_some(time).ok_or_else(too_far)
}

/// A time of day is the last time that the clock showed it, or the next time that it will.
fn parse_in(
    text: &str,
    direction: Direction,
    now: Timestamp,
    zone: &TimeZone,
) -> Result<Timestamp, String> {
    let is_past = direction == Direction::Past;
    let exact = |time: jiff::Timestamp| Timestamp::from_millis(time.as_millisecond());
    let local = |time: DateTime| zone.to_timestamp(time).ok().map(exact);
    let fits = |time: &Timestamp| (*time <= now) == is_past;
    let time_of_day = || {
        let forms = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"];
        let time = forms.iter().find_map(|form| Time::strptime(form, text).ok())?;
        let today = zone.to_datetime(now.to_jiff()).date();
        let other_day = if is_past { today.yesterday() } else { today.tomorrow() };
        let on = |day: Date| local(day.to_datetime(time));
        on(today).filter(fits).or_else(|| on(other_day.ok()?))
    };
    let time = parse_span(text).map(|span| if is_past { now - span } else { now + span }).or_else(
        |why_no_span| {
            let time = text
                .parse()
                .ok()
                .map(exact)
                .or_else(|| local(text.parse().ok()?))
                .or_else(time_of_day);
            time.ok_or(format!(
                "{why_no_span}; or give a time, such as 22:00 or \"2026-03-01 22:00\""
            ))
        },
    )?;
    let misfit = if is_past { "that is in the future" } else { "that is not in the future" };
    fits(&time).then_some(time).ok_or(misfit.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_nearest_at_which_the_clock_shows_it() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let at = |text: &str| {
            Timestamp::from_millis(text.parse::<jiff::Timestamp>().unwrap().as_millisecond())
        };
        // The clocks have gone forward in the night.
        let since = |text| parse_in(text, Direction::Past, at("2026-03-29T06:00Z"), &zone);
        assert_eq!(since("22:00"), Ok(at("2026-03-28T21:00Z")));
        assert_eq!(since("7:30"), Ok(at("2026-03-29T05:30Z")));
        assert_eq!(since("2h"), Ok(at("2026-03-29T04:00Z")));
        assert_eq!(since("2026-03-01"), Ok(at("2026-02-28T23:00Z")));
        assert_eq!(since("2026-03-01 22:00"), Ok(at("2026-03-01T21:00Z")));
        assert_eq!(since("2026-03-01T22:00:00Z"), Ok(at("2026-03-01T22:00Z")));
        assert!(["25:00", "22", "2027-01-01"].into_iter().all(|text| since(text).is_err()));

        let until = |text| parse_in(text, Direction::Future, at("2026-03-28T21:00Z"), &zone);
        for text in ["07:30", "7:30am", "8h30m", "2026-03-29 07:30"] {
            assert_eq!(until(text), Ok(at("2026-03-29T05:30Z")), "{text}");
        }
        assert_eq!(until("23:00"), Ok(at("2026-03-28T22:00Z")));
        assert!(["25:00", "7", "0s", "2026-03-28"].into_iter().all(|text| until(text).is_err()));
    }
}
