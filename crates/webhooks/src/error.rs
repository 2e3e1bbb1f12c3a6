//! Why a request did not get through.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use reveille_core::text::{clip, harmless};
use serde_json::Value;

/// A shorter part of a URL is no secret, and may well be a word of the message.
const SHORTEST_SECRET: usize = 4;
/// A part this long is taken out even from the middle of a word.
const UNMISTAKABLE: usize = 8;
const REASON_BYTES: usize = 200;

/// None has a source, because a library's error may hold the URL.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unreachable(String),
    #[error("{why}; {advice}")]
    UnknownAuthority { why: String, advice: String },
    #[error(
        "it answered {0}, a redirect, so nothing was delivered; put the address that it leads to in the config"
    )]
    Redirected(u16),
    /// `wait` is zero if the service did not say for how long.
    #[error("it answered {status}, and asks for fewer requests")]
    Throttled { status: u16, wait: Duration },
    #[error("it answered {status}{}", reason.as_ref().map_or(String::new(), |why| format!(": {why}")))]
    Refused { status: u16, reason: Option<String> },
}

impl Error {
    /// How long the service wants to be left alone, if that is why it refused.
    pub fn wait(&self) -> Option<Duration> {
        if let Self::Throttled { wait, .. } = self { Some(*wait) } else { None }
    }

    pub(crate) fn of_transport(error: &ureq::Error, url: &str) -> Self {
        let why = without_url(&error.to_string(), url);
        // The library wraps this in more than one way, and always with these words.
        if why.contains("UnknownIssuer") {
            return Self::UnknownAuthority { why, advice: reveille_tls::advice() };
        }
        Self::Unreachable(why)
    }

    /// Slack gives its reason as plain text, and the others in JSON. A page of HTML says nothing of use.
    pub(crate) fn of_refusal(status: u16, body: &str, url: &str) -> Self {
        let reason = match serde_json::from_str::<Value>(body) {
            Ok(json) => [&json["message"], &json["error"], &json["error"]["message"]]
                .into_iter()
                .find_map(|field| Some(field.as_str()?.to_owned())),
            Err(_) => body.trim().lines().next().filter(|line| !line.contains('<')).map(Into::into),
        };
        let shown = |reason: String| harmless(&clip(&without_url(&reason, url), REASON_BYTES));
        Self::Refused { status, reason: reason.map(shown) }
    }
}

/// A server may repeat any part of a URL, and even the host's name can be the secret.
fn without_url(text: &str, url: &str) -> String {
    let written = url.split_once("://").map_or(url, |(_, rest)| rest);
    let decoded = percent_decode_str(written).decode_utf8_lossy();
    let mut parts: Vec<&str> = [written, &decoded]
        .into_iter()
        .flat_map(|url| url.split(['/', '?', '&', '=', ':', '@', '.', '#']))
        .filter(|part| part.len() >= SHORTEST_SECRET)
        .collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    parts.into_iter().fold(text.replace(url, "the URL"), |text, part| without_part(&text, part))
}

/// "Unknown Webhook" must survive a URL with `/hook/` in it.
fn without_part(text: &str, part: &str) -> String {
    let (mut shown, mut from) = (String::new(), 0);
    for (at, _) in text.match_indices(part) {
        let end = at + part.len();
        let is_in_word = text[..at].ends_with(char::is_alphabetic)
            || text[end..].starts_with(char::is_alphabetic);
        if part.len() >= UNMISTAKABLE || !is_in_word {
            shown.extend([&text[from..at], "…"]);
            from = end;
        }
    }
    shown + &text[from..]
}
