//! Making a request, and judging its answer.

use std::io::Read;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use ureq::config::ConfigBuilder;
use ureq::http::Response;
use ureq::typestate::AgentScope;
use ureq::{Agent, Body};

use crate::{Error, Post};

const MOST_ANSWER_BYTES: u64 = 16 << 10;
/// Google Apps Script runs the script first, and then redirects to its output here.
const SCRIPT_OUTPUT: &str = "https://script.googleusercontent.com/";

impl Post {
    /// No redirect is followed. As a GET it would lose the body, and as a POST it may well lead to
    /// a login page, and either would answer with success.
    pub fn send(&self, within: Duration) -> Result<(), Error> {
        let config = agent(within).max_redirects(0);
        let request = Agent::from(config.build()).post(&self.url).content_type(self.content_type);
        judge(request.send(&self.body), &self.url)
    }
}

/// Fetches a URL for the sake of being seen to. This has no body to lose, so redirects are followed.
pub fn ping(url: &str, within: Duration) -> Result<(), Error> {
    judge(Agent::from(agent(within).build()).get(url).call(), url)
}

fn agent(within: Duration) -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .timeout_global(Some(within))
        .http_status_as_error(false)
        .tls_config(reveille_tls::for_http())
        .user_agent(concat!("reveille/", env!("CARGO_PKG_VERSION")))
}

fn judge(answer: Result<Response<Body>, ureq::Error>, url: &str) -> Result<(), Error> {
    let (head, body) = answer.map_err(|error| Error::of_transport(&error, url))?.into_parts();
    let header = |name| head.headers.get(name)?.to_str().ok();
    let text = || {
        let mut bytes = Vec::new();
        // The status is the verdict, so it does not matter if the reason is cut off.
        body.into_reader().take(MOST_ANSWER_BYTES).read_to_end(&mut bytes).ok();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    match (head.status.as_u16(), header("retry-after").and_then(parse_wait)) {
        (200..300, _) => Ok(()),
        (302, _) if header("location").is_some_and(|to| to.starts_with(SCRIPT_OUTPUT)) => Ok(()),
        (status @ 300..400, _) => Err(Error::Redirected(status)),
        (status @ (429 | 503), Some(wait)) => Err(Error::Throttled { status, wait }),
        (status @ 429, None) => {
            Err(Error::Throttled { status, wait: wait_in(&text()).unwrap_or_default() })
        }
        (status, _) => Err(Error::of_refusal(status, &text(), url)),
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn parse_wait(text: &str) -> Option<Duration> {
    match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

/// Discord also says it in the body.
fn wait_in(body: &str) -> Option<Duration> {
    let seconds = serde_json::from_str::<Value>(body).ok()?["retry_after"].as_f64()?;
    Duration::try_from_secs_f64(seconds).ok()
}
