//! All output goes through here, so that nobody's text can steer the terminal.

use std::io::{self, IsTerminal, Write};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use reveille_core::Timestamp;
use reveille_core::text::{harmless, steers_terminal};
use reveille_core::time::span_in_words;
use reveille_core::transcript::Speaker;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A line of a command's result, on stdout.
pub(crate) fn say(text: impl AsRef<str>) {
    emit(&harmless(text.as_ref()));
}

/// A line about the command itself, on stderr.
pub(crate) fn aside(text: impl AsRef<str>) {
    writeln!(io::stderr(), "{}", harmless(text.as_ref())).ok();
}

pub(crate) fn json(value: &impl Serialize) {
    emit(&to_json(value));
}

/// JSON allows some characters that terminals obey. Those are escaped too.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    let raw = serde_json::to_string(value).unwrap_or_default();
    let mut safe = String::with_capacity(raw.len());
    for c in raw.chars() {
        if steers_terminal(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            safe.push(c)
        }
    }
    safe
}

/// For text that is already harmless. A reader that has gone, such as `head`, ends the command.
pub(crate) fn emit(line: &str) {
    match writeln!(io::stdout(), "{line}") {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            aside(format!("error: the output cannot be written: {error}"));
            std::process::exit(1);
        }
    }
}

/// `text` on one line of at most `columns`.
pub(crate) fn one_line(text: &str, columns: usize) -> String {
    let flat = harmless(&text.split_whitespace().take(columns).collect::<Vec<_>>().join(" "));
    if flat.width() <= columns {
        return flat;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    flat.chars().take_while(fits).chain(['…']).collect()
}

/// Later lines are indented, so that none can pass for an entry of its own.
pub(crate) fn hanging(text: &str, indent: usize) -> String {
    text.trim_end().replace('\n', &format!("\n{:indent$}", ""))
}

pub(crate) fn table<const N: usize>(rows: &[[String; N]]) {
    aligned(rows).for_each(say);
}

/// A line for each row. The last column is left as long as it is.
pub(crate) fn aligned<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    rows.iter().map(move |row| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{:1$}", "", width - cell.width() + 2));
        padded.collect::<String>().trim_end().to_owned()
    })
}

/// The terminal's width, or `None` if it is not a terminal.
pub(crate) fn columns(terminal: impl IsTerminal + std::os::fd::AsFd) -> Option<usize> {
    let size = terminal.is_terminal().then(|| rustix::termios::tcgetwinsize(terminal).ok())?;
    Some(size.map(|size| size.ws_col.into()).filter(|columns| *columns > 0).unwrap_or(80))
}

/// How a transcript labels a line. A prompt is labelled "told", as in what the agent was told.
pub(crate) fn speaker(speaker: Speaker) -> &'static str {
    if speaker == Speaker::Prompt { "told" } else { speaker.as_str() }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(crate) fn age(since: Timestamp) -> String {
    span_in_words(std::time::Duration::from_secs(now().since(since).as_secs()))
}

/// A time that is still to come, and how far off it is.
pub(crate) fn clock_and_wait(time: Timestamp) -> String {
    let wait = std::time::Duration::from_secs(time.since(now()).as_secs());
    format!("{}, in {}", clock(time), span_in_words(wait))
}

/// In the local time zone, with the date unless it is today.
pub(crate) fn clock(time: Timestamp) -> String {
    let [time, today] =
        [time, now()].map(|time| time.to_jiff().to_zoned_datetime(TimeZone::system()));
    time.strftime(if time.date() == today.date() { "%H:%M:%S" } else { "%b %d %H:%M:%S" })
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_by_the_columns_that_it_takes() {
        assert_eq!(one_line("日本語 の\nテキスト", 8), "日本語 …");
        assert_eq!(one_line("a\n\x1b b", 12), "a \\u{1b} b");
    }

    #[test]
    fn json_keeps_its_meaning_without_its_escapes() {
        let text = "\u{9b}2J\u{202e}\x7f";
        assert!(to_json(&text).is_ascii());
        assert_eq!(serde_json::from_str::<String>(&to_json(&text)).unwrap(), text);
    }
}
