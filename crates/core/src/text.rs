//! Handling text that someone else wrote.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::limits::QUOTE_BYTES;

/// At most `bytes` of `text`, with a mark where something was left out.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// As much of `text` as belongs in an event or a hold.
pub fn quote(text: &str) -> String {
    clip(text.trim(), QUOTE_BYTES).into_owned()
}

/// A command's output, short enough for evidence.
pub fn ends_of(output: &str) -> String {
    ends_within(output, QUOTE_BYTES * 3 / 4)
}

/// About `bytes` of some output. Its first line says how it ended, and its last lines usually say why.
pub(crate) fn ends_within(output: &str, bytes: usize) -> String {
    let Some((first, rest)) = output.split_once('\n').filter(|_| output.len() > bytes) else {
        return clip(output.trim_end(), bytes).into_owned();
    };
    let first = clip(first, bytes / 2);
    let room = bytes.saturating_sub(first.len());
    let end = tail(rest, room);
    let mark = if end.len() < rest.len() { "…" } else { "" };
    format!("{first}\n{mark}{end}").trim_end().to_owned()
}

/// Spells out whatever a terminal would obey instead of showing. Newlines and tabs stay.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if steers_terminal(c) && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Control characters, and those that reorder the text around them.
pub fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What to tell someone who wrote `word` where one of `choices` belongs.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 24;
    let word = clip(word, 64).to_lowercase();
    let choices: Vec<&str> = choices.into_iter().collect();
    let distance = |choice: &&str| strsim::osa_distance(&word, &choice.to_lowercase());
    let nearest = choices.iter().copied().min_by_key(distance);
    match nearest {
        Some(near) if distance(&near) <= (near.len() / 3).max(1) => {
            format!("did you mean {near:?}?")
        }
        Some(_) if choices.len() > LISTED => {
            format!("expected one of: {}, …", choices[..LISTED].join(", "))
        }
        Some(_) => format!("expected one of: {}", choices.join(", ")),
        None => "there are none".to_owned(),
    }
}

/// Whether four in five of all their words are in both.
pub(crate) fn share_most_words(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    one.intersection(other).count() * 5 >= one.union(other).count() * 4
}

/// FNV-1a. The standard hasher may change with the compiler, and a stored digest must not.
pub fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// `1 task`, `3 tasks`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("ch") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// `word` as one word of a POSIX shell's command.
pub fn shell_word(word: &str) -> String {
    let plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_never_splits_a_character() {
        assert_eq!(clip("a·b", 2), "a…");
        assert_eq!(clip("a·b", 4), "a·b");
    }

    #[test]
    fn long_output_keeps_its_first_line_and_its_end() {
        assert_eq!(ends_within("exit 1\nnoise\nnoise\n1 failed", 16), "exit 1\n…e\n1 failed");
        assert_eq!(ends_within("exit 1\n1 failed\n", 16), "exit 1\n1 failed");
    }

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(
            harmless("\x1b[2J\u{9b}\u{202e}\rx\r\n\té"),
            "\\u{1b}[2J\\u{9b}\\u{202e}\\rx\n\té"
        );
    }

    #[test]
    fn a_near_miss_gets_its_word_and_a_far_one_the_list() {
        assert_eq!(suggest("mian", ["main", "spare"]), "did you mean \"main\"?");
        assert_eq!(suggest("zebra", ["main", "spare"]), "expected one of: main, spare");
    }
}
