//! The calls that are made about one repository's issues, and what is read from their answers.

use reveille_core::Timestamp;
use reveille_rest::{Client, Dialect, escaped};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{Error, Result};

const MOST_PAGES: usize = 1000;

pub(super) struct Issues {
    /// Its paths begin at the repository.
    pub(super) api: Client,
    pub(super) repo: String,
}

#[derive(Deserialize)]
pub(super) struct Issue {
    pub(super) number: u64,
    pub(super) title: String,
    pub(super) body: Option<String>,
    pub(super) labels: Vec<Label>,
    pub(super) updated_at: Timestamp,
    /// Its author, unless that account has been deleted.
    pub(super) user: Option<User>,
    state: String,
    state_reason: Option<String>,
    assignee: Option<IgnoredAny>,
    pull_request: Option<IgnoredAny>,
    issue_dependencies_summary: Option<Dependencies>,
    sub_issues_summary: Option<SubIssues>,
}

#[derive(Deserialize)]
pub(super) struct Label {
    pub(super) name: String,
}

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) login: String,
}

#[derive(Deserialize)]
struct Dependencies {
    /// It counts only those that are open.
    blocked_by: u64,
}

#[derive(Deserialize)]
struct SubIssues {
    total: u64,
    completed: u64,
}

impl Issue {
    pub(super) fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub(super) fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.is(name))
    }

    /// Whether work on it could start, for all that GitHub itself knows.
    pub(super) fn is_actionable(&self) -> bool {
        let is_blocked =
            self.issue_dependencies_summary.as_ref().is_some_and(|its| its.blocked_by > 0);
        let has_open_parts =
            self.sub_issues_summary.as_ref().is_some_and(|its| its.completed < its.total);
        let is_free = self.assignee.is_none() && self.pull_request.is_none();
        self.is_open() && is_free && !is_blocked && !has_open_parts
    }
}

impl Label {
    pub(super) fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

impl Issues {
    pub(super) fn new(api: &str, repo: &str, token: String) -> Self {
        let dialect = Dialect::GITHUB.unhurried().following_moves();
        Self {
            api: Client::new(format!("{api}/repos/{repo}"), token, dialect),
            repo: repo.to_owned(),
        }
    }

    pub(super) fn list(&self, state: &str, label: Option<&str>) -> Result<Vec<Issue>> {
        let label = label.map_or(String::new(), |label| format!("&labels={}", escaped(label)));
        self.all(&format!("/issues?state={state}&sort=created&direction=asc{label}"))
    }

    /// `None` if it has been deleted, or transferred. GitHub then redirects to an issue of another
    /// repository, whose number means something else in this one.
    pub(super) fn get(&self, id: &str) -> Result<Option<Issue>> {
        let found = if_found(self.api.get::<Issue>(&format!("/issues/{}", escaped(id))))?;
        Ok(found.filter(|issue| issue.number.to_string() == id))
    }

    /// Whether it is open because someone has reopened it since it last got `label`.
    pub(super) fn is_reopened_since(&self, issue: &Issue, label: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Event {
            event: String,
            label: Option<Label>,
        }
        if !issue.is_open() || issue.state_reason.as_deref() != Some("reopened") {
            return Ok(false);
        }
        let events: Vec<Event> = self.all(&format!("/issues/{}/events", issue.number))?;
        let gives_label = |its: &Event| {
            its.event == "labeled" && its.label.as_ref().is_some_and(|given| given.is(label))
        };
        Ok(events
            .iter()
            .rev()
            .take_while(|its| !gives_label(its))
            .any(|its| its.event == "reopened"))
    }

    pub(super) fn has_comment_with(&self, issue: &Issue, mark: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Comment {
            body: Option<String>,
        }
        let comments: Vec<Comment> = self.all(&format!("/issues/{}/comments", issue.number))?;
        Ok(comments.iter().flat_map(|comment| &comment.body).any(|body| body.starts_with(mark)))
    }

    pub(super) fn comment(&self, issue: &Issue, body: &str) -> Result<()> {
        self.change("POST", issue, "/comments", json!({"body": body}))
    }

    pub(super) fn close(&self, issue: &Issue) -> Result<()> {
        self.change("PATCH", issue, "", json!({"state": "closed", "state_reason": "completed"}))
    }

    pub(super) fn label(&self, issue: &Issue, labels: &[&str]) -> Result<()> {
        self.change("POST", issue, "/labels", json!({"labels": labels}))
    }

    pub(super) fn unlabel(&self, issue: &Issue, label: &str) -> Result<()> {
        let path = format!("/issues/{}/labels/{}", issue.number, escaped(label));
        if_found(self.api.send("DELETE", &path, None)).map(drop)
    }

    fn change(&self, method: &str, issue: &Issue, part: &str, body: Value) -> Result<()> {
        let path = format!("/issues/{}{part}", issue.number);
        self.api.send(method, &path, Some(body)).map(drop).map_err(|error| self.failure(error))
    }

    fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut found = Vec::new();
        let pages = self.api.pages(path, self.api.dialect.largest_page, |page: Vec<T>| page);
        for (index, page) in pages.enumerate() {
            if index == MOST_PAGES {
                return Err(Error::TooLong(MOST_PAGES));
            }
            found.extend(page.map_err(|error| self.failure(error))?);
        }
        Ok(found)
    }

    fn failure(&self, error: reveille_rest::Error) -> Error {
        if error.is_not_found() {
            Error::NoAccess { repo: self.repo.clone() }
        } else {
            error.into()
        }
    }
}

fn if_found<T>(answer: reveille_rest::Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
