//! GitHub issues, through its REST API. A worker is not a user there, so a claim is a pair of labels.

use std::collections::BTreeMap;

use reveille_config::ForgeKind;
use reveille_core::source::{Claim, Listing, Ready, Settlement};
use reveille_core::{Timestamp, WorkerName};
use reveille_rest::{Dialect, escaped};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Error, Result, Unclaimable, is_among, task_text};

/// The label by which claims are listed.
const CLAIMED: &str = "reveille:claimed";
/// The start of the label that names the worker.
const CLAIMED_BY: &str = "reveille:by:";
const MOST_PAGES: usize = 100;

pub(crate) struct GitHub {
    /// Its paths begin at the repository's issues.
    issues: reveille_rest::Client,
    repo: String,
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
        let token = ForgeKind::GitHub.token_among(variables).ok_or(Error::NoToken)?;
        let root = format!("{}/repos/{repo}/issues", api.trim_end_matches('/'));
        let issues = reveille_rest::Client::new(root, token, Dialect::GITHUB);
        Ok(Self { issues, repo: repo.to_owned(), label })
    }

    fn change(&self, method: &str, path: &str, body: Value) -> Result<()> {
        self.issues.send(method, path, Some(body)).map(drop).map_err(|error| self.failure(error))
    }

    fn failure(&self, error: reveille_rest::Error) -> Error {
        if error.is_not_found() {
            Error::NoAccess { repo: self.repo.clone() }
        } else {
            error.into()
        }
    }

    fn listed(&self, state: &str, label: Option<&str>) -> Result<Vec<Issue>> {
        let label = label.map_or(String::new(), |label| format!("&labels={}", escaped(label)));
        let query = format!("?state={state}&sort=created&direction=asc{label}");
        let pages =
            self.issues.pages(&query, Dialect::GITHUB.largest_page, |page: Vec<Issue>| page);
        let pages: Result<Vec<_>, _> = pages.take(MOST_PAGES).collect();
        Ok(pages.map_err(|error| self.failure(error))?.into_iter().flatten().collect())
    }

    fn issue(&self, id: &str) -> Result<Option<Issue>> {
        if_found(self.issues.get(&format!("/{}", escaped(id))))
    }

    fn unlabel(&self, issue: &Issue, label: &str) -> Result<()> {
        let path = format!("/{}/labels/{}", issue.number, escaped(label));
        if_found(self.issues.send("DELETE", &path, None)).map(drop)
    }
}

fn if_found<T>(answer: reveille_rest::Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

impl Client for GitHub {
    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for issue in self
            .listed("open", self.label.as_deref())?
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
        // A pull request closes its issue as it is merged, and the claim has then still to be settled.
        for issue in self.listed("all", Some(CLAIMED))? {
            // On a closed issue, nobody is kept from the work by a claim, however old.
            let updated_at =
                if issue.state == "open" { issue.updated_at } else { Timestamp::NEVER };
            listing.claims.extend(issue.claimed_by().map(|holder| Claim {
                id: issue.number.to_string(),
                holder: holder.to_owned(),
                updated_at,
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
        if *close && issue.state == "open" {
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
