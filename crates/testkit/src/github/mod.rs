//! One GitHub repository, `acme/app`, as the description of its REST API has it.
//!
//! As on GitHub, each answer to a GET has an ETag, and one that finds it unchanged is not charged.

mod issues;
mod pulls;

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use reveille_core::text::digest;
use serde_json::{Value, json};

pub use self::pulls::Pulls;
use crate::http;

const LAST_NUMBERED_PAGE: usize = 99;

pub struct GitHub {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Issue N is at N - 1, with its `comments` and its `events`.
    pub issues: Vec<Value>,
    pub pulls: Pulls,
    /// In seconds since the epoch.
    pub limited_until: u64,
    /// How many requests the limit has refused.
    pub refused: u32,
    /// Each other request's method and path, with whether it counts towards the hourly allowance.
    pub requests: Vec<(String, bool)>,
    /// Each is used up by the next request that it fits.
    pub scripted: Vec<Scripted>,
}

/// An answer that is given in place of the true one. The request has no effect.
pub struct Scripted {
    /// How the request's method and path begin.
    pub request: String,
    pub status: u16,
    pub header: Option<(&'static str, String)>,
    pub message: &'static str,
}

/// A request, with its path split up and decoded from after the repository's name.
struct Call {
    method: String,
    parts: Vec<String>,
    query: Vec<(String, String)>,
    body: Value,
}

enum Answer {
    One(u16, Value),
    /// It is paged. With a name, it is in that field of an object.
    List(Option<&'static str>, Vec<Value>),
    /// One page of a list, and the link to the next.
    Page(Value, Option<String>),
    Redirect(String),
}

impl GitHub {
    pub const TOKEN: &str = "made-up-token";
    /// The author of an issue, unless a test says otherwise. They may write to the repository.
    const OWNER: &str = "owner";

    pub fn start() -> Self {
        let mut state = State::default();
        state.pulls.permissions.insert(Self::OWNER.to_owned(), "admin");
        let state = Arc::new(Mutex::new(state));
        Self { address: http::listen(&state, serve), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// `more` has any fields other than the usual ones.
    pub fn open(&self, title: &str, label: &str, more: &[(&str, Value)]) {
        let issues = &mut self.state().issues;
        let issue = json!({
            "number": issues.len() + 1, "state": "open", "title": title, "body": null, "labels": [],
            "assignee": null, "user": {"login": Self::OWNER}, "comments": [], "events": [],
        });
        let issue = issues.push_mut(issue);
        issues::add_label(issue, label);
        more.iter().for_each(|(field, value)| issue[field] = value.clone());
    }

    /// A person changes an issue's `title` or its `body`.
    pub fn edit(&self, number: usize, field: &str, text: &str) {
        let issue = &mut self.state().issues[number - 1];
        issue[field] = text.into();
        issues::record(issue, if field == "title" { "renamed" } else { "edited" });
    }

    /// A person takes a label off, and puts it back.
    pub fn relabel(&self, number: usize, label: &str) {
        let issue = &mut self.state().issues[number - 1];
        issues::remove_label(issue, label).unwrap();
        issues::add_label(issue, label);
    }

    /// A person makes an issue `open` or `closed`.
    pub fn set_state(&self, number: usize, state: &str) {
        issues::set_state(&mut self.state().issues[number - 1], state);
    }

    pub fn issue(&self, number: usize) -> Value {
        self.state().issues[number - 1].clone()
    }
}

impl Call {
    fn of(request: &http::Incoming) -> Option<Self> {
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
        };
        let path = request.path.strip_prefix("/repos/acme/app")?;
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Some(Self {
            method: request.method.clone(),
            parts: path.split('/').skip(1).map(decode).collect(),
            query: pairs.map(|(name, value)| (decode(name), decode(value))).collect(),
            body: serde_json::from_slice(&request.body).unwrap_or_default(),
        })
    }

    fn parts(&self) -> Vec<&str> {
        self.parts.iter().map(String::as_str).collect()
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(each, _)| each == name).map(|(_, value)| value.as_str())
    }

    /// The page of a list that it asks for, and the link to the next, which must not be followed.
    fn page_of(&self, all: &[&Value], has_cursors: bool) -> (Value, Option<String>) {
        let number = |name| self.value(name).map(|number| number.parse::<usize>().unwrap());
        let (size, page) = (number("per_page").unwrap_or(30).min(100), number("page").unwrap_or(1));
        let start = number("after").unwrap_or((page - 1) * size).min(all.len());
        let end = (start + size).min(all.len());
        let cursor = if has_cursors { format!("&after={end}") } else { String::new() };
        let link = format!("<http://127.0.0.1:1/next?page={}{cursor}>; rel=\"next\"", page + 1);
        (json!(all[start..end]), (end < all.len()).then_some(link))
    }

    fn is_past_numbered_pages(&self) -> bool {
        let is_high = |page: &str| page.parse::<usize>().unwrap() > LAST_NUMBERED_PAGE;
        self.value("after").is_none() && self.value("page").is_some_and(is_high)
    }

    /// Whether a list that it asks for has this item, by its `state`.
    fn wants(&self, item: &Value) -> bool {
        let state = self.value("state").unwrap_or("open");
        state == "all" || item["state"] == state
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (request, state) = (http::read(stream)?, &mut *state.lock().unwrap());
    let (mut headers, token) = (Vec::new(), request.headers.get("authorization"));
    let mut header = |name: &str, value: &str| headers.push((name.to_owned(), value.to_owned()));
    // This stands for the other host that a job's log is on, which refuses GitHub's token.
    if let Some(log) = request
        .path
        .strip_prefix("/storage/")
        .and_then(|id| state.pulls.logs.get(&id.parse().ok()?))
    {
        http::respond(stream, if token.is_some() { 400 } else { 200 }, "text/plain", &[])?;
        return stream.write_all(log.as_bytes());
    }
    let line = format!("{} {}", request.method, request.path);
    let (mut status, body) = if token != Some(&format!("Bearer {}", GitHub::TOKEN)) {
        (401, json!({"message": "Bad credentials"}))
    } else if let Some(at) = state.scripted.iter().position(|its| line.starts_with(&its.request)) {
        let scripted = state.scripted.remove(at);
        scripted.header.iter().for_each(|(name, value)| header(name, value));
        (scripted.status, json!({"message": scripted.message}))
    } else if let Some(path) = request.path.strip_prefix("/repos/acme/old-name") {
        header("location", &format!("/repos/acme/app{path}"));
        (if request.method == "GET" { 301 } else { 307 }, json!({"message": "Moved Permanently"}))
    } else if SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() < state.limited_until {
        state.refused += 1;
        header("x-ratelimit-remaining", "0");
        header("x-ratelimit-reset", &state.limited_until.to_string());
        (403, json!({"message": "API rate limit exceeded"}))
    } else if line == "POST /graphql" {
        (200, issues::history(&serde_json::from_slice(&request.body)?, &state.issues))
    } else {
        let call = Call::of(&request);
        let mut answer = |call| {
            state
                .pulls
                .permission(call)
                .or_else(|| state.pulls.answer(call, &mut state.issues))
                .or_else(|| issues::answer(call, &mut state.issues))
        };
        match call.as_ref().and_then(|call| Some((call, answer(call)?))) {
            Some((_, Answer::One(status, body))) => (status, body),
            Some((call, Answer::List(name, all))) => {
                let (items, link) = call.page_of(&Vec::from_iter(&all), false);
                link.iter().for_each(|link| header("link", link));
                (
                    200,
                    name.map_or(
                        items.clone(),
                        |name| json!({"total_count": all.len(), name: items}),
                    ),
                )
            }
            Some((_, Answer::Page(items, link))) => {
                link.iter().for_each(|link| header("link", link));
                (200, items)
            }
            Some((_, Answer::Redirect(path))) => {
                header(
                    "location",
                    &format!("http://localhost:{}{path}", stream.local_addr()?.port()),
                );
                (302, Value::Null)
            }
            None => (404, json!({"message": "Not Found"})),
        }
    };
    let mut body = body.to_string();
    if status == 200 && request.method == "GET" {
        let etag = format!("W/\"{:x}\"", digest(body.as_bytes()));
        header("etag", &etag);
        if request.headers.get("if-none-match") == Some(&etag) {
            (status, body) = (304, String::new());
        }
    }
    state.requests.push((line, status != 304));
    http::respond(stream, status, "application/json", &headers)
        .and_then(|()| stream.write_all(body.as_bytes()))
}
