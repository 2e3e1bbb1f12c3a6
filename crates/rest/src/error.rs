//! Why a call failed, and when it is worth trying again.

use std::time::{Duration, SystemTime};

use reveille_core::Timestamp;
use reveille_core::text::quote;
use serde_json::Value;
use ureq::http::HeaderMap;

use crate::header;

/// Each message follows the service's name, as in "GitHub cannot be reached".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot be asked: {0}; check its `api` and its token")]
    Request(#[from] ureq::http::Error),
    #[error("cannot be reached: {0}")]
    Unreachable(#[from] ureq::Error),
    #[error("answered {status}: {message}")]
    Status { status: u16, message: String, retry_at: Option<Timestamp> },
    #[error("gave an answer that is not understood: {0}")]
    Output(#[from] serde_json::Error),
}

impl Error {
    /// `usual_wait` is for a limit that does not say when it ends.
    pub(crate) fn of_status(
        status: u16,
        headers: &HeaderMap,
        body: &str,
        usual_wait: Duration,
    ) -> Self {
        let said = serde_json::from_str::<Value>(body).unwrap_or_default();
        let details = said["errors"].as_array().into_iter().flatten();
        let details = details.filter_map(|each| each["message"].as_str().or(each.as_str()));
        let message =
            quote(&Vec::from_iter(said["message"].as_str().into_iter().chain(details)).join("; "));

        let now = Timestamp::from(SystemTime::now());
        let seconds = |name| header(headers, name)?.parse().ok().map(Duration::from_secs);
        // GitHub's secondary limits may come with no header at all.
        let is_limit =
            status == 429 || status == 403 && message.to_lowercase().contains("rate limit");
        let is_spent =
            matches!(status, 403 | 429) && header(headers, "x-ratelimit-remaining") == Some("0");
        let reset = seconds("x-ratelimit-reset")
            .filter(|_| is_spent)
            .map(|reset| Timestamp::default() + reset);
        let retry_at = seconds("retry-after")
            .map(|wait| now + wait)
            .or(reset)
            .or(is_limit.then(|| now + usual_wait));
        Self::Status { status, message, retry_at }
    }

    /// When the service says that it will answer again.
    pub fn retry_at(&self) -> Option<Timestamp> {
        if let Self::Status { retry_at, .. } = self { *retry_at } else { None }
    }

    /// The status of a refusal, which a limit is not.
    pub fn refusal(&self) -> Option<u16> {
        if let Self::Status { status, retry_at: None, .. } = self { Some(*status) } else { None }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self.refusal(), Some(404 | 410))
    }
}

#[cfg(test)]
mod tests {
    use reveille_core::time::MINUTE;

    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &'static str)], body: &str) -> Option<u64> {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let retry_at = Error::of_status(status, &headers.collect(), body, MINUTE).retry_at()?;
        Some(retry_at.since(SystemTime::now().into()).as_secs().div_ceil(30) * 30)
    }

    #[test]
    fn each_kind_of_limit_says_when_it_ends_and_a_refusal_does_not() {
        let (spent, reset) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1000"));
        assert_eq!(wait(403, &[spent, reset], ""), Some(0));
        assert_eq!(wait(403, &[spent, reset, ("retry-after", "120")], ""), Some(120));
        assert_eq!(
            wait(403, &[], r#"{"message": "You have exceeded a secondary rate limit"}"#),
            Some(60)
        );
        assert_eq!(wait(429, &[], "<html>"), Some(60));
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "9"), reset], ""), None);
        assert_eq!(wait(404, &[spent, reset], ""), None);
    }
}
