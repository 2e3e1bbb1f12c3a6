//! Telling that a proposal repeats a task.

use std::collections::BTreeSet;

use crate::text::share_most_words;

/// How much of a text is compared.
pub const COMPARED_CHARS: usize = 2000;

/// Words that two reports of one thing are free to differ in.
const FILLER: [&str; 24] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "in", "is", "it", "its", "of",
    "on", "please", "should", "that", "the", "this", "to", "we", "with",
];

/// What a text is about, without its case, order, punctuation and word endings.
#[derive(Debug)]
pub struct Gist {
    words: BTreeSet<String>,
    /// Numbers, paths and identifiers. Tasks that differ in one are different tasks.
    names: BTreeSet<String>,
}

impl Gist {
    pub fn of(text: &str) -> Self {
        let text: String = text.chars().take(COMPARED_CHARS).flat_map(char::to_lowercase).collect();
        let tokens =
            text.split_whitespace().map(|token| token.trim_matches(|c: char| !c.is_alphanumeric()));
        let is_name = |token: &&str| token.contains(|c: char| c.is_numeric() || "/._:".contains(c));
        let (names, words): (Vec<_>, Vec<_>) = tokens.partition(is_name);
        let words = words.into_iter().flat_map(|word| word.split('-'));
        Self {
            words: words
                .filter(|word| !word.is_empty() && !FILLER.contains(word))
                .map(stem)
                .collect(),
            names: names.into_iter().map(str::to_owned).collect(),
        }
    }

    /// Whether they name the same things, and share four in five of their words.
    pub fn repeats(&self, other: &Self) -> bool {
        self.names == other.names && share_most_words(&self.words, &other.words)
    }
}

fn stem(word: &str) -> String {
    let shortened =
        ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| word.strip_suffix(ending));
    shortened.filter(|stem| stem.len() >= 3).unwrap_or(word).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewording_is_a_repeat_and_another_subject_is_not() {
        let task = Gist::of("Fix the flaky login test in tests/auth.rs");
        let cases = [
            ("FIX the flaky login test in tests/auth.rs.", true),
            ("Please fix flaky login-tests (tests/auth.rs)", true),
            ("tests/auth.rs: the login test is flaky, and needs fixing", true),
            ("Fix the flaky logout test in tests/auth.rs", false),
            ("Fix the flaky login test in tests/admin.rs", false),
            ("Delete tests/auth.rs", false),
        ];
        for (text, repeats) in cases {
            assert_eq!(Gist::of(text).repeats(&task), repeats, "{text}");
        }
    }
}
