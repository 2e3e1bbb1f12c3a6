//! The issues of one GitHub repository, `acme/app`, as its REST API is documented.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::http;

pub struct GitHub {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Issue N is at N - 1, with its `comments`.
    pub issues: Vec<Value>,
    /// In seconds since the epoch.
    pub limited_until: u64,
    /// How many requests the limit has refused.
    pub refused: u32,
}

impl GitHub {
    pub const TOKEN: &str = "made-up-token";

    pub fn start() -> Self {
        let state = Arc::default();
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
        let mut issue = json!({
            "number": issues.len() + 1, "state": "open", "title": title, "body": null, "labels": [{"name": label}],
            "assignee": null, "updated_at": "2026-01-01T00:00:00Z", "comments": [],
        });
        more.iter().for_each(|(field, value)| issue[field] = value.clone());
        issues.push(issue);
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (request, mut state) = (http::read(stream)?, state.lock().unwrap());
    let header = |name: &str, value: &str| (name.to_owned(), value.to_owned());
    let mut headers = Vec::new();
    let (status, body) = if request.headers["authorization"] != format!("Bearer {}", GitHub::TOKEN)
    {
        (401, json!({"message": "Bad credentials"}))
    } else if SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() < state.limited_until {
        state.refused += 1;
        headers = vec![
            header("x-ratelimit-remaining", "0"),
            header("x-ratelimit-reset", &state.limited_until.to_string()),
        ];
        (403, json!({"message": "API rate limit exceeded"}))
    } else if let Some((body, more)) = answer(&request, &mut state.issues) {
        headers.extend(more.then(|| header("link", "<http://127.0.0.1:1/next>; rel=\"next\"")));
        (200, body)
    } else {
        (404, json!({"message": "Not Found"}))
    };
    http::respond(stream, status, "application/json", &headers)
        .and_then(|()| write!(stream, "{body}"))
}

/// With whether there is another page.
fn answer(request: &http::Incoming, issues: &mut [Value]) -> Option<(Value, bool)> {
    let path = request
        .path
        .strip_prefix("/repos/acme/app/issues")?
        .replace("%3A", ":")
        .replace("%2D", "-")
        .replace("%20", " ");
    if let Some(query) = path.strip_prefix('?') {
        let value = |name: &str| {
            query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        let [size, page] = [("per_page", 30), ("page", 1)].map(|(name, usual)| {
            value(name).map_or(usual, |n| n.parse::<usize>().unwrap().min(100))
        });
        let labelled = |issue: &Value| {
            value("labels").is_none_or(|name| {
                issue["labels"].as_array().unwrap().contains(&json!({"name": name}))
            })
        };
        let open: Vec<_> = issues
            .iter()
            .filter(|issue| issue["state"] == "open" && labelled(issue))
            .cloned()
            .collect();
        return Some((
            open.chunks(size).nth(page - 1).unwrap_or_default().into(),
            open.len() > page * size,
        ));
    }
    let (parts, body): (Vec<&str>, Value) = (
        path.split('/').skip(1).collect(),
        serde_json::from_slice(&request.body).unwrap_or_default(),
    );
    let issue = issues.get_mut(parts.first()?.parse::<usize>().ok()? - 1)?;
    match (request.method.as_str(), &parts[1..]) {
        ("GET", []) => {}
        ("PATCH", []) => issue["state"] = body["state"].clone(),
        ("POST", ["comments"]) => issue["comments"].as_array_mut()?.push(body["body"].clone()),
        ("POST", ["labels"]) => {
            let labels = issue["labels"].as_array_mut()?;
            labels.retain(|label| !body["labels"].as_array().unwrap().contains(&label["name"]));
            labels.extend(body["labels"].as_array()?.iter().map(|name| json!({"name": name})));
        }
        ("DELETE", ["labels", name]) => {
            _ = issue["labels"]
                .as_array_mut()?
                .extract_if(.., |label| label["name"] == *name)
                .next()?
        }
        _ => return None,
    }
    Some((issue.clone(), false))
}
