//! Finding keys and tokens in a text, and taking them out.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

mod placeholders;
mod rules;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use regex_lite::Regex;

use crate::placeholders::{is_password_placeholder, is_setting_placeholder, is_token_placeholder};
use crate::rules::{Form, RULES, Rule};

/// No pattern is tried on more than this, which is enough for the longest private key.
const LONGEST_BYTES: usize = 16 << 10;

/// Finds every rule's prefixes in one pass, which is all that ordinary text costs.
static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(RULES.iter().flat_map(|rule| rule.prefixes))
        .expect("the prefixes are few and short")
});
static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

pub struct Secret {
    rule: &'static Rule,
    pub span: Range<usize>,
}

impl Secret {
    /// The name of its format, such as `github-token`.
    pub fn name(&self) -> &'static str {
        self.rule.name
    }

    /// What it is in the `text` where it was found. A private key is the same key when its lines
    /// are indented or ended in another way, so those are left out.
    pub fn value<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let value = &text[self.span.clone()];
        match self.rule.form {
            Form::Token | Form::Password | Form::Setting => value.into(),
            Form::KeyBlock => {
                let value = value.replace("\\n", "").replace("\\r", "");
                value.chars().filter(char::is_ascii_alphanumeric).collect()
            }
        }
    }
}

/// Replaces each secret with a mark, such as `[secret: github-token]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    let (mut redacted, mut done) = (String::new(), 0);
    for Secret { rule, span } in secrets_in(text) {
        redacted.extend([&text[done..span.start], "[secret: ", rule.name, "]"]);
        done = span.end;
    }
    if done == 0 { text.into() } else { (redacted + &text[done..]).into() }
}

/// They come in order, and do not overlap.
pub fn secrets_in(text: &str) -> impl Iterator<Item = Secret> {
    let mut done = 0;
    PREFIXES.find_iter(text).filter_map(move |prefix| {
        let (rule, pattern) = rule_of(prefix.pattern().as_usize())?;
        let start = prefix.start();
        let is_word = matches!(rule.form, Form::Token | Form::Setting);
        if start < done || is_word && !may_begin_token(&text[..start]) {
            return None;
        }
        let pattern = pattern.get_or_init(|| {
            Regex::new(&format!("^(?:{})", rule.pattern)).expect("each rule has a test")
        });
        let window = &text[start..text.floor_char_boundary(start + LONGEST_BYTES)];
        let groups = pattern.captures(window)?;
        let (whole, secret) = (groups.get(0)?, groups.iter().flatten().last()?);
        let is_placeholder = match rule.form {
            Form::Token => is_token_placeholder(secret.as_str()),
            Form::Password => is_password_placeholder(secret.as_str(), whole.as_str()),
            Form::Setting => is_setting_placeholder(secret.as_str()),
            Form::KeyBlock => false,
        };
        if is_placeholder {
            return None;
        }
        done = start + secret.end();
        Some(Secret { rule, span: start + secret.start()..done })
    })
}

/// `prefix` counts through the prefixes of all rules.
fn rule_of(prefix: usize) -> Option<(&'static Rule, &'static OnceLock<Regex>)> {
    let rules = RULES.iter().zip(&PATTERNS);
    rules.flat_map(|found| std::iter::repeat_n(found, found.0.prefixes.len())).nth(prefix)
}

/// The middle of a word is no place for a token, unless those letters are an escape: `\n`, `%3D`,
/// or a terminal's change of colour.
fn may_begin_token(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [colour @ .., b'm'] => {
            let code = colour.iter().rev().take(32);
            code.copied().find(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(b'[')
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}
