//! Times, as elements that the browser shows in its reader's own zone.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use regex_lite::Regex;
use reveille_core::Timestamp;

use crate::terminal;

/// As [`Timestamp::in_words`] writes one.
static IN_WORDS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"[A-Z][a-z]{2} \d{1,2} \d\d:\d\d:\d\d UTC").ok());

pub fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at.to_jiff()) { (at.in_words()) } }
}

/// A message of Reveille's own. Its times have no year, so each is taken to be the one nearest to `now`.
pub fn with_times(message: &str, now: Timestamp) -> Markup {
    let year = now.to_jiff().to_zoned_datetime(TimeZone::UTC).year();
    let read = |words: &str| {
        let in_year = |year: i16| {
            let time =
                DateTime::strptime("%Y %b %d %H:%M:%S UTC", format!("{year} {words}")).ok()?;
            Some(Timestamp::from_millis(TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond()))
        };
        (year - 1..=year + 1)
            .filter_map(in_year)
            .min_by_key(|at| at.as_millis().abs_diff(now.as_millis()))
    };
    let found = IN_WORDS.iter().flat_map(|pattern| pattern.find_iter(message));
    let (mut parts, mut done) = (Vec::new(), 0);
    for (range, at) in found.filter_map(|words| Some((words.range(), read(words.as_str())?))) {
        parts.extend([terminal(&message[done..range.start]), time(at)]);
        done = range.end;
    }
    html! { @for part in parts { (part) } (terminal(&message[done..])) }
}

#[cfg(test)]
mod tests {
    use reveille_core::time::HOUR;

    use super::*;

    #[test]
    fn a_time_in_a_message_is_found_even_in_the_next_year() {
        let new_years_eve = Timestamp::from_millis(1_798_758_000_000);
        let message = format!("it <resets> at {}; wait", (new_years_eve + HOUR * 2).in_words());
        assert_eq!(
            with_times(&message, new_years_eve).into_string(),
            "it &lt;resets&gt; at <time datetime=\"2027-01-01T01:00:00Z\">Jan 1 01:00:00 UTC</time>; wait"
        );
    }
}
