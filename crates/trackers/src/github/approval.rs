//! Whether an issue's label approves what the issue says now.
//!
//! Those who may write to the repository can edit any issue, and can label it too. But an issue's
//! author can edit it whoever they are. So if the author may not write, the label must be newer than
//! the last edit. Only the GraphQL API says when a body was edited.

use std::cell::RefCell;
use std::collections::BTreeMap;

use reveille_core::Timestamp;
use reveille_core::source::Unapproved;
use reveille_core::text::{digest, quote};
use reveille_rest::{Client, Dialect, escaped};
use serde::Deserialize;
use serde_json::{Value, json};

use super::issues::{Issue, Issues, Label};
use crate::Result;

const HISTORY: &str = "query($owner: String!, $name: String!, $number: Int!) {
    repository(owner: $owner, name: $name) { issue(number: $number) {
        lastEditedAt
        timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes {
            ... on LabeledEvent { labelledAt: createdAt label { name } }
            ... on RenamedTitleEvent { renamedAt: createdAt }
        } }
    } }
}";

pub(super) struct Approvals {
    pub(super) label: String,
    pub(super) graphql: Client,
    /// By an issue's number: how it stood when it was last judged, and whether it was approved.
    judged: RefCell<BTreeMap<u64, (Revision, bool)>>,
}

/// When an issue was last touched, and a digest of its text. GitHub's times are in whole seconds.
type Revision = (Timestamp, u64);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    last_edited_at: Option<Timestamp>,
    timeline_items: Timeline,
}

#[derive(Deserialize)]
struct Timeline {
    nodes: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    labelled_at: Option<Timestamp>,
    label: Option<Label>,
    renamed_at: Option<Timestamp>,
}

impl Approvals {
    pub(super) fn new(api: &str, label: String, token: String) -> Self {
        // GitHub Enterprise Server has the two APIs at /api/v3 and /api/graphql.
        let root = format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(api));
        Self {
            label,
            graphql: Client::new(root, token, Dialect::GITHUB),
            judged: RefCell::default(),
        }
    }

    /// For an issue that has the label. The outer error means that GitHub could not answer.
    pub(super) fn check(&self, issue: &Issue, issues: &Issues) -> Result<Result<(), Unapproved>> {
        let unapproved =
            |why, approve_by| Unapproved { id: issue.number.to_string(), why, approve_by };
        let text = [&issue.title, "\0", issue.body.as_deref().unwrap_or_default()].concat();
        let revision = (issue.updated_at, digest(text.as_bytes()));
        let known =
            self.judged.borrow().get(&issue.number).filter(|(at, _)| *at == revision).copied();
        let is_approved = match known {
            Some((_, is_approved)) => is_approved,
            None if author_may_write(issue, issues)? => true,
            None => match self.history(issue, &issues.repo)? {
                Ok(history) => history.is_unedited_since(&self.label),
                Err(said) => {
                    let why = format!(
                        "it is not run, because GitHub will not say whether its author has edited it: {said}"
                    );
                    return Ok(Err(unapproved(
                        why,
                        "let the token read issues through GraphQL".to_owned(),
                    )));
                }
            },
        };
        self.judged.borrow_mut().insert(issue.number, (revision, is_approved));
        if is_approved {
            return Ok(Ok(()));
        }
        Ok(Err(unapproved(
            "it is not run, because it was edited after it was labelled, and its author may not write to the repository".to_owned(),
            format!("read it, take its label {} off, and put that back", self.label),
        )))
    }

    /// Forgets each issue but these.
    pub(super) fn keep_only(&self, issues: &[Issue]) {
        let mut old = self.judged.take();
        self.judged
            .replace(issues.iter().filter_map(|its| old.remove_entry(&its.number)).collect());
    }

    /// The inner error is GitHub's reason for not giving it.
    fn history(&self, issue: &Issue, repo: &str) -> Result<Result<History, String>> {
        let (owner, name) = repo.split_once('/').unwrap_or_default();
        let variables = json!({"owner": owner, "name": name, "number": issue.number});
        let answer = match self.graphql.send(
            "POST",
            "",
            Some(json!({"query": HISTORY, "variables": variables})),
        ) {
            Err(error) if matches!(error.refusal(), Some(400..500)) => {
                return Ok(Err(error.to_string()));
            }
            answer => answer?,
        };
        if let Some(message) = answer["errors"][0]["message"].as_str() {
            return Ok(Err(quote(message)));
        }
        Ok(History::deserialize(&answer["data"]["repository"]["issue"])
            .map_err(|why| why.to_string()))
    }
}

impl History {
    /// An edit in the same second as the label may have come after it.
    fn is_unedited_since(&self, label: &str) -> bool {
        let events = &self.timeline_items.nodes;
        let gives_label =
            |event: &&Event| event.label.as_ref().is_some_and(|given| given.is(label));
        let labelled =
            events.iter().filter(gives_label).filter_map(|event| event.labelled_at).max();
        let edited =
            events.iter().filter_map(|event| event.renamed_at).chain(self.last_edited_at).max();
        edited.is_none() || edited < labelled
    }
}

/// `author_association` would not do, as a member or a collaborator may have the right only to read.
fn author_may_write(issue: &Issue, issues: &Issues) -> Result<bool> {
    let Some(author) = &issue.user else { return Ok(false) };
    match issues.api.get::<Value>(&format!("/collaborators/{}/permission", escaped(&author.login)))
    {
        Ok(answer) => Ok(matches!(answer["permission"].as_str(), Some("admin" | "write"))),
        Err(error) if matches!(error.refusal(), Some(403 | 404)) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
