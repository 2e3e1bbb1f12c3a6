//! GitHub, and GitHub Enterprise.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use reveille_core::forge::{CiState, NotMerged};
use reveille_core::{CommitId, Timestamp};
use reveille_rest::{Client, escaped};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::{Check, Comment, Forge, Pull, Review, Run, User, all, statuses};
use crate::{Error, Result, log};

pub(crate) struct GitHub {
    pub(crate) api: Client,
    pub(crate) owner: String,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    app: Option<Value>,
    check_suite: Option<Value>,
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    check_suite_id: Option<u64>,
    workflow_id: u64,
    event: String,
}

impl GitHub {
    /// The workflow that each check suite of a commit is a run of, with the event that started it.
    fn workflows(&self, commit: &CommitId) -> Result<BTreeMap<u64, (u64, String)>> {
        let runs =
            all(&self.api, &format!("/actions/runs?head_sha={commit}"), |page: WorkflowRuns| {
                page.workflow_runs
            });
        let runs = match runs {
            // Actions is turned off, or closed to the token.
            Err(Error::Rest(error)) if matches!(error.refusal(), Some(403 | 404)) => Vec::new(),
            runs => runs?,
        };
        Ok(runs
            .into_iter()
            .filter_map(|run| Some((run.check_suite_id?, (run.workflow_id, run.event))))
            .collect())
    }
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
    annotations_count: u64,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u64,
    annotation_level: Option<String>,
    message: Option<String>,
}

impl From<CheckRun> for Check {
    fn from(CheckRun { id, name, conclusion, html_url, output, app, .. }: CheckRun) -> Self {
        let state = match conclusion.as_deref() {
            None => CiState::Pending,
            Some("success" | "neutral" | "skipped") => CiState::Passed,
            Some("failure" | "timed_out") => CiState::Failed,
            Some(_) => CiState::NoVerdict,
        };
        let is_of_actions = app.is_some_and(|app| app["slug"] == "github-actions");
        let run = Some(Run { id, is_of_actions, has_annotations: output.annotations_count > 0 });
        let summary =
            Vec::from_iter([output.title, output.summary, output.text].into_iter().flatten())
                .join("\n");
        Self { name, state, url: html_url.unwrap_or_default(), summary, run }
    }
}

impl Forge for GitHub {
    fn api(&self) -> &Client {
        &self.api
    }

    fn api_mut(&mut self) -> &mut Client {
        &mut self.api
    }

    fn by_last_change(&self) -> &'static str {
        "/pulls?state=all&sort=updated&direction=desc"
    }

    fn pulls_from(&self, branch: &str, _: Timestamp) -> Result<Vec<Pull>> {
        let head = escaped(&format!("{}:{branch}", self.owner));
        all(&self.api, &format!("/pulls?state=all&head={head}"), |page| page)
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>> {
        let mut runs =
            all(&self.api, &format!("/commits/{commit}/check-runs"), |page: CheckRuns| {
                page.check_runs
            })?;
        runs.sort_by_key(|run| Reverse(run.id));
        let names: BTreeSet<&str> = runs.iter().map(|run| run.name.as_str()).collect();
        let workflows =
            if names.len() < runs.len() { self.workflows(commit)? } else { BTreeMap::new() };
        // A workflow that is started again for the same commit leaves its earlier jobs in the list.
        // Two workflows may each have a job of one name, though, and then both count.
        let mut latest = BTreeSet::new();
        runs.retain(|run| {
            let suite = run.check_suite.as_ref().and_then(|suite| suite["id"].as_u64());
            let workflow = suite.and_then(|suite| workflows.get(&suite)).ok_or(suite);
            latest.insert((run.name.clone(), workflow))
        });
        Ok(statuses(&self.api, commit)?
            .into_iter()
            .chain(runs.into_iter().map(Check::from))
            .collect())
    }

    fn log(&self, check: &Check, _: &CommitId) -> Result<Option<String>> {
        match check.run {
            // A job of Actions has the id of its check run.
            Some(Run { id, is_of_actions: true, .. }) => {
                Ok(Some(self.api.end_of(&format!("/actions/jobs/{id}/logs"), log::READ_BYTES)?))
            }
            Some(Run { id, has_annotations: true, .. }) => {
                let notes: Vec<Annotation> =
                    self.api.get(&format!("/check-runs/{id}/annotations"))?;
                let line = |Annotation { path, start_line, annotation_level, message }| {
                    format!(
                        "{path}:{start_line}: {}: {}",
                        annotation_level.unwrap_or_default(),
                        message.unwrap_or_default()
                    )
                };
                Ok(Some(
                    Vec::from_iter(
                        [check.summary.clone()].into_iter().chain(notes.into_iter().map(line)),
                    )
                    .join("\n"),
                ))
            }
            Some(_) | None => Ok(None),
        }
    }

    fn line_comments(&self, pull: &Pull, reviews: &[&Review]) -> Result<Vec<Comment>> {
        if pull.review_comments == Some(0) {
            return Ok(Vec::new());
        }
        let mut found: Vec<Comment> =
            all(&self.api, &format!("/pulls/{}/comments", pull.number), |page| page)?;
        found.retain(|comment| {
            comment
                .pull_request_review_id
                .is_none_or(|id| reviews.iter().any(|review| review.id == id))
        });
        Ok(found)
    }

    fn comments(&self, pull: &Pull) -> Result<Vec<Comment>> {
        if pull.comments == Some(0) {
            return Ok(Vec::new());
        }
        all(&self.api, &format!("/issues/{}/comments", pull.number), |page| page)
    }

    /// A comment's `author_association` is no guide, as a member of an organisation may only read.
    fn may_write(&self, user: &User) -> Result<bool> {
        if user.kind.as_deref() == Some("Bot") {
            return Ok(false);
        }
        match self.api.get::<Value>(&format!("/collaborators/{}/permission", escaped(&user.login)))
        {
            Err(error) if error.is_not_found() => Ok(false),
            answer => Ok(matches!(answer?["permission"].as_str(), Some("admin" | "write"))),
        }
    }

    fn merge(&self, pull: &Pull, squash: bool) -> Result<Result<(), NotMerged>> {
        if pull.mergeable_state.as_deref() == Some("behind") {
            return Ok(Err(NotMerged::Behind));
        }
        let repository: Value = self.api.get("")?;
        let methods = [
            ("merge", "allow_merge_commit"),
            ("squash", "allow_squash_merge"),
            ("rebase", "allow_rebase_merge"),
        ];
        let allowed = methods.into_iter().find(|(_, setting)| repository[setting] != false);
        let method = allowed.filter(|_| !squash).map_or("squash", |(method, _)| method);
        let body = json!({"sha": pull.head.sha, "merge_method": method});
        match self.api.send("PUT", &format!("/pulls/{}/merge", pull.number), Some(body)) {
            Ok(_) => Ok(Ok(())),
            Err(error) => match error.refusal() {
                Some(409) => Ok(Err(NotMerged::Outdated)),
                Some(405) if error.to_string().contains("Base branch was modified") => {
                    Ok(Err(NotMerged::BaseMoved))
                }
                Some(403 | 405 | 422) => Ok(Err(NotMerged::Refused(format!("it {error}")))),
                Some(_) | None => Err(error.into()),
            },
        }
    }
}
