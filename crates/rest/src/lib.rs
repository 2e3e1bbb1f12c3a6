//! Calling a REST API of GitHub's kind: tokens, paging, conditional requests and rate limits.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! Every call blocks. It knows no endpoint, and it never waits out a limit: its error says until when.

mod error;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Read;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Body;
use ureq::config::RedirectAuthHeaders;
use ureq::http::{HeaderMap, Request, Response, StatusCode};

pub use crate::error::Error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const MOST_BYTES: u64 = 64 << 20;

/// How one service differs from another.
#[derive(Clone, Copy)]
pub struct Dialect {
    headers: &'static [(&'static str, &'static str)],
    page_size_key: &'static str,
    pub largest_page: usize,
    /// The least time between two requests that change something.
    pause: Duration,
}

impl Dialect {
    pub const GITHUB: Self = Self {
        headers: &[
            ("accept", "application/vnd.github+json"),
            ("x-github-api-version", "2022-11-28"),
        ],
        page_size_key: "per_page",
        largest_page: 100,
        pause: Duration::ZERO,
    };
    pub const GITEA: Self =
        Self { headers: &[], page_size_key: "limit", largest_page: 50, pause: Duration::ZERO };

    /// GitHub asks this of a program that makes many changes.
    pub const fn unhurried(self) -> Self {
        Self { pause: SECOND, ..self }
    }
}

pub struct Client {
    agent: ureq::Agent,
    /// What each path is added to.
    root: String,
    token: String,
    pub dialect: Dialect,
    /// Each answer that has an ETag, by its path. GitHub does not count a request that finds one unchanged.
    kept: RefCell<BTreeMap<String, (Page, Instant)>>,
    changed_at: Cell<Option<Instant>>,
}

#[derive(Clone)]
struct Page {
    body: String,
    etag: Option<String>,
    has_next: bool,
    total: Option<usize>,
}

impl Client {
    pub fn new(root: String, token: String, dialect: Dialect) -> Self {
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(MINUTE))
            .http_status_as_error(false)
            .user_agent(concat!("reveille/", env!("CARGO_PKG_VERSION")))
            // A repository that has been renamed is on the same host. A job's log is not.
            .redirect_auth_headers(RedirectAuthHeaders::SameHost);
        let (kept, changed_at) = Default::default();
        Self { agent: config.build().into(), root, token, dialect, kept, changed_at }
    }

    /// For a client that is kept, before each spell of use. Answers that were not wanted lately are dropped.
    pub fn renew(&mut self, token: String) {
        self.token = token;
        self.kept.get_mut().retain(|_, (_, used_at)| used_at.elapsed() < HOUR * 3);
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.page(path)?.body)?)
    }

    /// The pages of a list, each of which is fetched only if it is read. `items` takes them out of an answer.
    ///
    /// They are asked for by number. Following the `link` header could send the token to another host.
    pub fn pages<'a, P: DeserializeOwned + 'a, T: 'a>(
        &'a self,
        path: &str,
        size: usize,
        items: fn(P) -> Vec<T>,
    ) -> impl Iterator<Item = Result<Vec<T>>> + 'a {
        let joint = if path.contains('?') { '&' } else { '?' };
        let path = format!("{path}{joint}{}={size}", self.dialect.page_size_key);
        let (mut count, mut has_more) = (0, true);
        (1..).map_while(move |number: usize| {
            std::mem::take(&mut has_more).then(|| {
                let Page { body, has_next, total, .. } =
                    self.page(&format!("{path}&page={number}"))?;
                let found = items(serde_json::from_str(&body)?);
                count += found.len();
                // A page that is full and unchanged may have gained a next since it was kept.
                has_more = match total {
                    Some(total) => count < total && (!found.is_empty() || number * size < total),
                    None => has_next || found.len() >= size,
                };
                Ok(found)
            })
        })
    }

    /// `Value::Null` stands for an empty answer.
    pub fn send(&self, method: &str, path: &str, body: Option<Value>) -> Result<Value> {
        let since = self.changed_at.get().map_or(Duration::MAX, |time| time.elapsed());
        std::thread::sleep(self.dialect.pause.saturating_sub(since));
        let response = self.call(method, path, body, None);
        self.changed_at.set(Some(Instant::now()));
        let text = text_of(&mut response?)?;
        Ok(if text.trim().is_empty() { Value::Null } else { serde_json::from_str(&text)? })
    }

    /// The last `bytes` or more of a text that may be very long.
    pub fn end_of(&self, path: &str, bytes: usize) -> Result<String> {
        let (mut reader, mut end) =
            (self.call("GET", path, None, None)?.into_body().into_reader(), Vec::new());
        while reader.by_ref().take(bytes as u64).read_to_end(&mut end).map_err(ureq::Error::from)?
            > 0
        {
            end.drain(..end.len().saturating_sub(bytes));
        }
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    fn page(&self, path: &str) -> Result<Page> {
        let known = self.kept.borrow().get(path).map(|(page, _)| page.clone());
        let mut response =
            self.call("GET", path, None, known.as_ref().and_then(|page| page.etag.as_deref()))?;
        let page = match known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            Some(known) => known,
            None => {
                let (body, headers) = (text_of(&mut response)?, response.headers());
                Page {
                    body,
                    etag: header(headers, "etag").map(str::to_owned),
                    has_next: header(headers, "link")
                        .is_some_and(|link| link.contains("rel=\"next\"")),
                    total: header(headers, "x-total-count").and_then(|count| count.parse().ok()),
                }
            }
        };
        if page.etag.is_some() {
            self.kept.borrow_mut().insert(path.to_owned(), (page.clone(), Instant::now()));
        }
        Ok(page)
    }

    fn call(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
        etag: Option<&str>,
    ) -> Result<Response<Body>> {
        let authorization = format!("Bearer {}", self.token.trim());
        let own = [
            ("authorization", Some(&*authorization)),
            ("if-none-match", etag),
            ("content-type", body.as_ref().map(|_| "application/json")),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let request = Request::builder().method(method).uri(format!("{}{path}", self.root));
        let headers = own.chain(self.dialect.headers.iter().copied());
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let mut response = match body {
            // A change that is redirected would be sent on as a GET, and so seem to have been made.
            Some(body) => {
                let request = self.agent.configure_request(request.body(body.to_string())?);
                self.agent.run(request.max_redirects(0).build())?
            }
            None => self.agent.run(request.body(())?)?,
        };
        match response.status().as_u16() {
            200..300 | 304 => Ok(response),
            status => {
                let body = text_of(&mut response).unwrap_or_default();
                Err(Error::of_status(status, response.headers(), &body))
            }
        }
    }
}

fn text_of(response: &mut Response<Body>) -> Result<String> {
    Ok(response.body_mut().with_config().limit(MOST_BYTES).read_to_string()?)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// As one part of a path, or one value of a query.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}
