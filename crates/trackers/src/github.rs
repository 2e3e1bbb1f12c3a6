//! GitHub issues, through its REST API. A worker is not a user there, so a claim is a pair of labels.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reveille_core::source::{Claim, Listing, Ready, Settlement};
use reveille_core::time::MINUTE;
use reveille_core::{Timestamp, WorkerName};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::{Request, Response};

use crate::{Client, Error, Result, Unclaimable, is_among, task_text};

/// The label by which claims are listed.
const CLAIMED: &str = "reveille:claimed";
/// The start of the label that names the worker.
const CLAIMED_BY: &str = "reveille:by:";
const TOKEN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const PER_PAGE: usize = 100;
const MOST_PAGES: usize = 100;

pub(crate) struct GitHub {
    agent: ureq::Agent,
    repo: String,
    /// The URL of the repository's issues.
    issues: String,
    token: String,
    label: Option<String>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    state: String,
    title: String,
    body: Option<String>,
    labels: Vec<Label>,
    assignee: Option<Value>,
    updated_at: Timestamp,
    pull_request: Option<Value>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl Issue {
    fn claimed_by(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter_map(|label| label.name.strip_prefix(CLAIMED_BY))
    }

    fn is_ready(&self, approval: Option<&str>) -> bool {
        let approved = approval.is_none_or(|approval| {
            self.labels.iter().any(|label| label.name.eq_ignore_ascii_case(approval))
        });
        let free = self.assignee.is_none() && self.claimed_by().next().is_none();
        approved && free && self.state == "open" && self.pull_request.is_none()
    }
}

impl GitHub {
    pub(crate) fn new(
        api: &str,
        repo: &str,
        label: Option<String>,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let given = TOKEN_VARIABLES.iter().find_map(|name| variables.get(*name).cloned());
        let token =
            given.or_else(|| TOKEN_VARIABLES.iter().find_map(|name| std::env::var(name).ok()));
        let token = token.ok_or(Error::NoToken)?;
        let config =
            ureq::Agent::config_builder().timeout_global(Some(MINUTE)).http_status_as_error(false);
        let issues = format!("{}/repos/{repo}/issues", api.trim_end_matches('/'));
        Ok(Self { agent: config.build().into(), repo: repo.to_owned(), issues, token, label })
    }

    /// `None` if GitHub has nothing at `path`.
    fn call(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<Option<Response<String>>> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.issues));
        let request = request.header("authorization", format!("Bearer {}", self.token));
        let request = request
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let request = request.body(body.map_or(String::new(), |body| body.to_string()))?;
        let (head, mut body) = self.agent.run(request)?.into_parts();
        let response =
            Response::from_parts(head, body.with_config().limit(64 << 20).read_to_string()?);
        match response.status().as_u16() {
            200..300 => Ok(Some(response)),
            404 | 410 => Ok(None),
            status => {
                let said = serde_json::from_str::<Value>(response.body()).unwrap_or_default();
                let message = said["message"].as_str().unwrap_or_default().to_owned();
                Err(Error::Status { status, message, retry_at: limited_until(&response) })
            }
        }
    }

    fn change(&self, method: &str, path: &str, body: Value) -> Result<()> {
        self.call(method, path, Some(body))?.map(drop).ok_or_else(|| self.no_access())
    }

    fn no_access(&self) -> Error {
        Error::NoAccess { repo: self.repo.clone() }
    }

    /// Pages are asked for by number. Following the `link` header could send the token to another host.
    fn open_issues(&self, label: Option<&str>) -> Result<Vec<Issue>> {
        let (mut issues, label) = (
            Vec::new(),
            label.map_or(String::new(), |label| format!("&labels={}", escaped(label))),
        );
        for page in 1..=MOST_PAGES {
            let query = format!(
                "?state=open&sort=created&direction=asc&per_page={PER_PAGE}&page={page}{label}"
            );
            let response = self.call("GET", &query, None)?.ok_or_else(|| self.no_access())?;
            issues.extend(parse::<Vec<Issue>>(&response)?);
            if !header(&response, "link").is_some_and(|link| link.contains("rel=\"next\"")) {
                break;
            }
        }
        Ok(issues)
    }

    fn issue(&self, id: &str) -> Result<Option<Issue>> {
        self.call("GET", &format!("/{}", escaped(id)), None)?.as_ref().map(parse).transpose()
    }

    fn unlabel(&self, issue: &Issue, label: &str) -> Result<()> {
        self.call("DELETE", &format!("/{}/labels/{}", issue.number, escaped(label)), None).map(drop)
    }
}

impl Client for GitHub {
    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for issue in self
            .open_issues(self.label.as_deref())?
            .iter()
            .filter(|issue| issue.is_ready(self.label.as_deref()))
        {
            let text = task_text(
                &format!("{}#{}", self.repo, issue.number),
                &issue.title,
                &[issue.body.as_deref().unwrap_or_default()],
            );
            listing.ready.push(Ready { id: issue.number.to_string(), text, priority: 0 });
        }
        for issue in self.open_issues(Some(CLAIMED))? {
            listing.claims.extend(issue.claimed_by().map(|holder| Claim {
                id: issue.number.to_string(),
                holder: holder.to_owned(),
                updated_at: issue.updated_at,
                release_by: format!("remove its label {CLAIMED_BY}{holder}"),
            }));
        }
        Ok(listing)
    }

    fn claim(
        &self,
        id: &str,
        worker: &WorkerName,
        claimants: &[WorkerName],
    ) -> Result<Result<(), Unclaimable>> {
        let item = format!("#{id}");
        let Some(issue) = self.issue(id)?.filter(|issue| issue.state == "open") else {
            return Ok(Err(Unclaimable::Closed { item }));
        };
        if let Some(holder) = issue.claimed_by().find(|holder| !is_among(claimants, holder)) {
            return Ok(Err(Unclaimable::Taken { item, by: holder.to_owned() }));
        }
        if issue.claimed_by().next().is_none() && !issue.is_ready(self.label.as_deref()) {
            return Ok(Err(Unclaimable::NotReady { item }));
        }
        self.change(
            "POST",
            &format!("/{}/labels", issue.number),
            json!({"labels": [CLAIMED, format!("{CLAIMED_BY}{worker}")]}),
        )?;
        let mut earlier = issue.claimed_by().filter(|holder| *holder != worker.as_str());
        earlier
            .try_for_each(|holder| self.unlabel(&issue, &format!("{CLAIMED_BY}{holder}")))
            .map(Ok)
    }

    fn settle(&self, Settlement { id, holder, close, comment }: &Settlement) -> Result<()> {
        let Some(issue) =
            self.issue(id)?.filter(|issue| issue.claimed_by().any(|each| each == holder))
        else {
            return Ok(());
        };
        // GitHub shows indented text as code, so an @name in an agent's words notifies nobody.
        let quoted: String =
            comment.lines().map(|line| format!("    {}\n", line.replace('\r', " "))).collect();
        self.change("POST", &format!("/{}/comments", issue.number), json!({"body": quoted}))?;
        if *close {
            self.change(
                "PATCH",
                &format!("/{}", issue.number),
                json!({"state": "closed", "state_reason": "completed"}),
            )?;
        }
        self.unlabel(&issue, &format!("{CLAIMED_BY}{holder}"))
            .and_then(|()| self.unlabel(&issue, CLAIMED))
    }
}

fn parse<T: serde::de::DeserializeOwned>(response: &Response<String>) -> Result<T> {
    serde_json::from_str(response.body()).map_err(Error::GitHubOutput)
}

fn header<'a>(response: &'a Response<String>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn limited_until(response: &Response<String>) -> Option<Timestamp> {
    let (now, seconds) = (Timestamp::from(SystemTime::now()), |name| {
        header(response, name)?.parse().ok().map(Duration::from_secs)
    });
    match (seconds("retry-after"), header(response, "x-ratelimit-remaining")) {
        (Some(wait), _) => Some(now + wait),
        (None, Some("0")) => seconds("x-ratelimit-reset").map(|reset| Timestamp::default() + reset),
        (None, _) => (response.status() == 429).then_some(now + MINUTE),
    }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

#[cfg(test)]
mod tests {
    use reveille_core::source::Outage;

    use super::*;

    fn response(status: u16, headers: &[(&str, &str)]) -> Response<String> {
        let start = Response::builder().status(status);
        let built = headers.iter().fold(start, |all, (name, value)| all.header(*name, *value));
        built.body(String::new()).unwrap()
    }

    #[test]
    fn a_spent_rate_limit_is_an_outage_that_ends_at_its_reset() {
        let reset = ("x-ratelimit-reset", "1000");
        let retry_at = limited_until(&response(403, &[("x-ratelimit-remaining", "0"), reset]));
        let outage = Outage::from(Error::Status { status: 403, message: "no".into(), retry_at });
        assert_eq!(outage.why, "GitHub answered 403: no");
        assert_eq!(outage.until, Some(Timestamp::from_millis(1_000_000)));
        assert_eq!(limited_until(&response(403, &[("x-ratelimit-remaining", "9"), reset])), None);
    }
}
