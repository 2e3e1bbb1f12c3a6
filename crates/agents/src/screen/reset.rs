//! The time at which a banner says that a limit resets.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use regex_lite::Regex;
use reveille_core::Timestamp;
use reveille_core::time::{DAY, HOUR, parse_span};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const LEAD: &str = r"(?i)\b(?:resets?|again|retrying|automatically)\s+";
const SPAN: &str = r"in\s+((?:\d+\s*[dhms][a-z]*,?\s*){1,4})";
const CLOCK: &str = r"(?:(?:at|on)\s+)?(?:(?<month>[a-z]{3})[a-z]*\.?\s+(?<day>\d{1,2})(?:st|nd|rd|th)?\b(?:,?\s+(?<year>\d{4}))?,?\s*(?:at\s+)?)?(?:(?<hour>\d{1,2})(?::(?<minute>\d\d))?\s*(?<half>[ap]m)?\b)?(?:\s*\((?<zone>[\w/+\- ]+)\))?";

pub(crate) fn find(text: &str, now: Timestamp, local: impl Fn() -> TimeZone) -> Option<Timestamp> {
    if let Some(span) = Regex::new(&format!("{LEAD}{SPAN}")).ok()?.captures(text) {
        return parse_span(span[1].trim_end_matches([',', ' '])).ok().map(|span| now + span);
    }
    let pattern = Regex::new(&format!("{LEAD}{CLOCK}")).ok()?;
    let found = pattern
        .captures_iter(text)
        .find(|found| ["day", "minute", "half"].iter().any(|part| found.name(part).is_some()))?;
    let part = |name| found.name(name).map(|part| part.as_str().to_lowercase());
    let number = |name| part(name).and_then(|digits| digits.parse::<i8>().ok());
    // A narrow pane may have wrapped the zone's name. One that is unknown is not guessed at.
    let zone = found.name("zone").map_or_else(
        || Some(local()),
        |name| TimeZone::get(&name.as_str().replace(' ', "")).ok(),
    )?;
    let hour = match (number("hour").unwrap_or(0), part("half")) {
        (hour @ 1..=12, Some(half)) => hour % 12 + if half == "pm" { 12 } else { 0 },
        (_, Some(_)) => return None,
        (hour, None) => hour,
    };
    let time = Time::new(hour, number("minute").unwrap_or(0), 0, 0).ok()?;
    let on = |date: Date| {
        Some(Timestamp::from_millis(
            zone.to_timestamp(date.to_datetime(time)).ok()?.as_millisecond(),
        ))
    };
    let today = zone.to_datetime(now.to_jiff()).date();
    let Some(month) = part("month") else {
        // A time that has only just gone by is a reset that is late, and not tomorrow's.
        return [today.yesterday().ok()?, today, today.tomorrow().ok()?]
            .into_iter()
            .filter_map(on)
            .find(|time| *time + HOUR > now);
    };
    let (month, day) = (MONTHS.iter().position(|name| *name == month)? as i8 + 1, number("day")?);
    match part("year") {
        Some(year) => on(Date::new(year.parse().ok()?, month, day).ok()?),
        None => (-1..=1)
            .filter_map(|ahead| on(Date::new(today.year() + ahead, month, day).ok()?))
            .find(|time| *time + DAY * 30 > now),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(text: &str) -> Option<String> {
        let now = serde_json::from_str("\"2026-12-30T12:00:00Z\"").unwrap();
        find(text, now, || TimeZone::get("Europe/Paris").unwrap())
            .map(|time| time.to_string()[..16].to_owned())
    }

    #[test]
    fn every_wording_gives_its_time_in_its_zone() {
        let cases = [
            ("5-hour limit reached ∙ resets 5:30am", Some("2026-12-31T04:30")),
            (
                "You've hit your session limit · resets 8pm (America/New_York)",
                Some("2026-12-31T01:00"),
            ),
            (
                "Weekly limit reached · resets 10am (Asia/ Seoul) · /upgrade",
                Some("2026-12-31T01:00"),
            ),
            ("resets 12am (UTC)", Some("2026-12-31T00:00")),
            ("resets 12:15pm (UTC)", Some("2026-12-30T12:15")),
            ("resets 11:30am (UTC)", Some("2026-12-30T11:30")),
            ("resets Jan 2, 3pm (UTC)", Some("2027-01-02T15:00")),
            ("resets Jan 2 (UTC)", Some("2027-01-02T00:00")),
            ("or try again at 6:15 AM.", Some("2026-12-31T05:15")),
            ("try again at Jul 3rd, 2027 6:15 PM.", Some("2027-07-03T16:15")),
            ("Your limit will reset at 14:00", Some("2026-12-30T13:00")),
            ("try again in 2 days 3 hours 5 minutes.", Some("2027-01-01T15:05")),
            ("You've hit your monthly spend limit.", None),
            ("resets 8pm (Nowhere/Land)", None),
            ("resets 25pm", None),
            ("resets 11am (UTC)", Some("2026-12-31T11:00")),
            ("resets Dec 29 (UTC)", Some("2026-12-29T00:00")),
            ("resets Nov 30, 12pm (UTC)", Some("2027-11-30T12:00")),
        ];
        for (text, time) in cases {
            assert_eq!(read(text).as_deref(), time, "{text}");
        }
    }

    #[test]
    fn a_date_that_has_just_gone_by_may_be_last_years() {
        let now = serde_json::from_str("\"2027-01-01T12:00:00Z\"").unwrap();
        let reset = find("resets Dec 31", now, || TimeZone::UTC).unwrap();
        assert_eq!(reset.to_string(), "2026-12-31T00:00:00.000Z");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_time_of_day_is_read_back_and_falls_within_a_day(hour in 1..=12, minute in 0..60, pm: bool) {
            let time = read(&format!("resets {hour}:{minute:02}{} (UTC)", if pm { "pm" } else { "am" })).unwrap();
            let expected = format!("T{:02}:{minute:02}", hour % 12 + if pm { 12 } else { 0 });
            prop_assert!(time.ends_with(&expected) && ("2026-12-30T11:00".."2026-12-31T11:01").contains(&time.as_str()));
        }
    }
}
