//! Telling what stands for a secret, in documentation or a test, from a secret.

use std::collections::BTreeSet;

/// Looked for in lower case and in capitals, as a random key is unlikely to have one in either.
const TELLING_WORDS: [&str; 9] = [
    "example",
    "sample",
    "placeholder",
    "your",
    "dummy",
    "redacted",
    "replace",
    "changeme",
    "xxxxx",
];
/// A password that is made of these words and digits is nobody's secret.
const PASSWORD_WORDS: [&str; 24] = [
    "password",
    "passwd",
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "user",
    "test",
    "admin",
    "root",
    "guest",
    "postgres",
    "mysql",
    "foo",
    "bar",
    "baz",
    "my",
    "the",
    "some",
    "api",
    "db",
    "access",
    "x-oauth-basic",
];
const SHORTEST_PASSWORD: usize = 6;
/// On a host that is no real one, only a password that looks generated counts.
const SHORTEST_GENERATED: usize = 12;

pub(crate) fn is_token_placeholder(token: &str) -> bool {
    let end: BTreeSet<char> = token.chars().rev().take(16).collect();
    let is_prose = token.split(['-', '_']).count() > 4
        && token.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    has_telling_word(token) || end.len() <= 3 || is_prose
}

/// A long name has no digit, a path begins with a slash, and `0x` begins a public address.
pub(crate) fn is_setting_placeholder(value: &str) -> bool {
    is_token_placeholder(value)
        || !value.contains(|c: char| c.is_ascii_digit())
        || value.starts_with('/')
        || value.starts_with("0x")
}

/// `url` is of the form `://USER:PASSWORD@HOST`.
pub(crate) fn is_password_placeholder(password: &str, url: &str) -> bool {
    let user = url.trim_start_matches("://").split(':').next().unwrap_or_default();
    let host = url.rsplit('@').next().unwrap_or_default();
    let is_template = password.starts_with(['$', '[', '*', '.', '\\'])
        || password.contains(['{', '<', '(', '…'])
        || password.starts_with('%') && password.ends_with(['%', 's'])
        || password.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let rest =
        PASSWORD_WORDS.iter().fold(password.to_lowercase(), |rest, word| rest.replace(word, ""));
    let looks_generated =
        password.len() >= SHORTEST_GENERATED && password.contains(|c: char| c.is_ascii_digit());
    is_template
        || password.len() < SHORTEST_PASSWORD
        || password == user
        || has_telling_word(password)
        || !rest.contains(char::is_alphabetic)
        || is_made_up(host) && !looks_generated
}

fn has_telling_word(text: &str) -> bool {
    TELLING_WORDS.iter().any(|word| text.contains(word) || text.contains(&word.to_uppercase()))
}

fn is_made_up(host: &str) -> bool {
    !host.contains('.')
        || host.starts_with("127.")
        || host.split('.').any(|label| label == "example")
        || [".test", ".invalid", ".localhost"].iter().any(|end| host.ends_with(end))
}
