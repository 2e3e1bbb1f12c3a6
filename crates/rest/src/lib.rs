//! Calling a REST API of GitHub's kind: tokens, paging, redirects, conditional requests and rate limits.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! Every call blocks. It knows no endpoint, and it never waits out a limit: its error says until when.

mod error;
mod links;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Read;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Body;
use ureq::http::{HeaderMap, Request, Response, StatusCode, Uri};

pub use crate::error::Error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const MOST_BYTES: u64 = 64 << 20;
const MOST_REDIRECTS: usize = 5;

/// How one service differs from another.
#[derive(Clone, Copy)]
pub struct Dialect {
    headers: &'static [(&'static str, &'static str)],
    page_size_key: &'static str,
    pub largest_page: usize,
    /// The least time between two requests that change something.
    pause: Duration,
    /// Whether a change is made in a repository that has moved, or is an error there.
    changes_follow_moves: bool,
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
        changes_follow_moves: false,
    };
    pub const GITEA: Self =
        Self { headers: &[], page_size_key: "limit", largest_page: 50, ..Self::GITHUB };

    /// GitHub asks this of a program that makes many changes.
    pub const fn unhurried(self) -> Self {
        Self { pause: SECOND, ..self }
    }

    /// A change that is redirected within the service is then made at its new address.
    pub const fn following_moves(self) -> Self {
        Self { changes_follow_moves: true, ..self }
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
    /// When a limit was last met, and how often that has happened with less than an hour between.
    limits_met: Cell<Option<(Instant, u32)>>,
}

#[derive(Clone)]
struct Page {
    body: String,
    etag: Option<String>,
    has_next: bool,
    /// Where the next page begins, in a list that is not to be paged by number alone.
    cursor: Option<String>,
    total: Option<usize>,
}

impl Client {
    pub fn new(root: String, token: String, dialect: Dialect) -> Self {
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(MINUTE))
            .http_status_as_error(false)
            .tls_config(reveille_tls::for_http())
            .user_agent(concat!("reveille/", env!("CARGO_PKG_VERSION")))
            // `call` follows them. This agent would turn a change into a GET, which would seem to succeed.
            .max_redirects(0);
        let (kept, changed_at, limits_met) = Default::default();
        Self { agent: config.build().into(), root, token, dialect, kept, changed_at, limits_met }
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
    /// They are asked for by number, and with the cursor in the `link` header if it has one, as GitHub
    /// refuses a high number alone. The rest of that link is not used, so it cannot misdirect the token.
    pub fn pages<'a, P: DeserializeOwned + 'a, T: 'a>(
        &'a self,
        path: &str,
        size: usize,
        items: fn(P) -> Vec<T>,
    ) -> impl Iterator<Item = Result<Vec<T>>> + 'a {
        let joint = if path.contains('?') { '&' } else { '?' };
        let path = format!("{path}{joint}{}={size}", self.dialect.page_size_key);
        let (mut count, mut has_more, mut after) = (0, true, None);
        (1..).map_while(move |number: usize| {
            std::mem::take(&mut has_more).then(|| {
                let from = after.as_ref().map_or(String::new(), |after| format!("&after={after}"));
                let path = format!("{path}{from}&page={number}");
                let Page { body, has_next, cursor, total, .. } = self.page(&path)?;
                let found = items(serde_json::from_str(&body)?);
                count += found.len();
                // A page that is full and unchanged may have gained a next since it was kept.
                let may_gain_next = !has_next && found.len() >= size;
                has_more = match total {
                    Some(total) => count < total && (!found.is_empty() || number * size < total),
                    None => has_next || may_gain_next && after.is_none(),
                };
                // The cursor of such a next cannot be guessed, so this page is to be read afresh.
                if may_gain_next && after.is_some() {
                    self.kept.borrow_mut().remove(&path);
                }
                after = cursor;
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
                let next = header(headers, "link").and_then(links::next_page);
                Page {
                    body,
                    etag: header(headers, "etag").map(str::to_owned),
                    has_next: next.is_some(),
                    cursor: next.and_then(links::cursor).map(str::to_owned),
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
        let first =
            Uri::try_from(format!("{}{path}", self.root)).map_err(ureq::http::Error::from)?;
        let (mut address, mut redirects) = (first.clone(), 0);
        let mut response = loop {
            // A repository that has been renamed is on the same host. A job's log is not.
            let has_token = links::share_origin(&first, &address);
            let response = self.request(method, &address, has_token, body.as_ref(), etag)?;
            let may_follow = |next: &Uri| {
                method == "GET"
                    || self.dialect.changes_follow_moves && links::share_origin(&first, next)
            };
            match links::redirect(&address, &response).filter(may_follow) {
                Some(next) if redirects < MOST_REDIRECTS => {
                    (address, redirects) = (next, redirects + 1)
                }
                Some(_) | None => break response,
            }
        };
        match response.status().as_u16() {
            200..300 | 304 => Ok(response),
            status => {
                let body = text_of(&mut response).unwrap_or_default();
                let earlier_limits = self
                    .limits_met
                    .get()
                    .filter(|(at, _)| at.elapsed() < HOUR)
                    .map_or(0, |(_, count)| count);
                // GitHub asks for a minute, and for longer each time that the limit is met again.
                let wait = MINUTE.saturating_mul(2_u32.saturating_pow(earlier_limits)).min(HOUR);
                let error = Error::of_status(status, response.headers(), &body, wait);
                if error.retry_at().is_some() {
                    self.limits_met.set(Some((Instant::now(), earlier_limits.saturating_add(1))));
                }
                Err(error)
            }
        }
    }

    fn request(
        &self,
        method: &str,
        address: &Uri,
        has_token: bool,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Response<Body>> {
        let authorization = format!("Bearer {}", self.token.trim());
        let own = [
            ("authorization", has_token.then_some(&*authorization)),
            ("if-none-match", etag),
            ("content-type", body.map(|_| "application/json")),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let request = Request::builder().method(method).uri(address);
        let headers = own.chain(self.dialect.headers.iter().copied());
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        Ok(match body {
            Some(body) => self.agent.run(request.body(body.to_string())?)?,
            None => self.agent.run(request.body(())?)?,
        })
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
