//! What a forge must be able to do. Gitea's API follows GitHub's, so much of it is the same for both.

use reveille_core::forge::{CiState, NotMerged, State};
use reveille_core::settings::is_git_name;
use reveille_core::{CommitId, Timestamp};
use reveille_rest::{Client, escaped};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

const MOST_PAGES: usize = 100;

pub(crate) trait Forge: Send {
    /// Its paths begin at the repository.
    fn api(&self) -> &Client;

    fn api_mut(&mut self) -> &mut Client;

    /// The list of all pull requests, with the one that changed last at its head.
    fn by_last_change(&self) -> &'static str;

    /// Those that are from this branch of the repository itself. Any from before `since` may be left out.
    fn pulls_from(&self, branch: &str, since: Timestamp) -> Result<Vec<Pull>>;

    /// The latest status or check run of each name.
    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>>;

    /// What a failed check printed, if the forge has more of that than its summary.
    fn log(&self, check: &Check, commit: &CommitId) -> Result<Option<String>>;

    /// The comments on lines that belong to these reviews, or to none.
    fn line_comments(&self, pull: &Pull, reviews: &[&Review]) -> Result<Vec<Comment>>;

    /// The comments that are part of no review.
    fn comments(&self, pull: &Pull) -> Result<Vec<Comment>>;

    fn may_write(&self, user: &User) -> Result<bool>;

    /// The forge must refuse it unless the pull request is still at `pull.head`.
    fn merge(&self, pull: &Pull, squash: bool) -> Result<Result<(), NotMerged>>;

    /// Paths at which a post with nothing in it changes nothing, and shows whether the token may post there.
    fn harmless_changes(&self) -> &'static [&'static str] {
        &["/pulls"]
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.api().get(&format!("/pulls/{number}"))?)
    }

    fn reviews(&self, pull: &Pull) -> Result<Vec<Review>> {
        all(self.api(), &format!("/pulls/{}/reviews", pull.number), |page| page)
    }

    fn tip_of(&self, branch: &str) -> Result<CommitId> {
        let path = Vec::from_iter(branch.split('/').map(escaped)).join("/");
        let commit = &self.api().get::<Value>(&format!("/branches/{path}"))?["commit"];
        commit_id(commit["sha"].as_str().or(commit["id"].as_str()).unwrap_or_default())
    }
}

/// Every page of a list.
pub(crate) fn all<P: DeserializeOwned, T>(
    api: &Client,
    path: &str,
    items: fn(P) -> Vec<T>,
) -> Result<Vec<T>> {
    let mut found = Vec::new();
    for (index, page) in api.pages(path, api.dialect.largest_page, items).enumerate() {
        if index == MOST_PAGES {
            return Err(Error::TooLong(MOST_PAGES));
        }
        found.extend(page?);
    }
    Ok(found)
}

/// Both forges give the latest status of each name in this way.
pub(crate) fn statuses(api: &Client, commit: &CommitId) -> Result<Vec<Check>> {
    #[derive(Deserialize)]
    struct Combined {
        statuses: Option<Vec<Status>>,
    }
    #[derive(Deserialize)]
    struct Status {
        context: String,
        #[serde(alias = "status")]
        state: String,
        description: Option<String>,
        target_url: Option<String>,
    }
    let check = |status: Status| Check {
        name: status.context,
        state: match status.state.as_str() {
            "success" | "skipped" | "warning" => CiState::Passed,
            "failure" | "error" => CiState::Failed,
            _ => CiState::Pending,
        },
        url: status.target_url.unwrap_or_default(),
        summary: status.description.unwrap_or_default(),
        run: None,
    };
    let found = all(api, &format!("/commits/{commit}/status"), |page: Combined| {
        page.statuses.unwrap_or_default()
    })?;
    Ok(found.into_iter().map(check).collect())
}

/// What a forge says goes to git as an argument, so it is checked.
pub(crate) fn commit_id(text: &str) -> Result<CommitId> {
    let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| text.into()).ok_or_else(|| Error::BadName(text.to_owned()))
}

#[derive(Deserialize)]
pub(crate) struct Pull {
    pub(crate) number: u64,
    pub(crate) html_url: String,
    state: String,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    pub(crate) head: End,
    pub(crate) base: End,
    /// GitHub has `None` while it works this out, and Gitea has `false`.
    pub(crate) mergeable: Option<bool>,
    pub(crate) mergeable_state: Option<String>,
    pub(crate) merge_base: Option<String>,
    /// GitHub's listings have neither count.
    pub(crate) comments: Option<u64>,
    pub(crate) review_comments: Option<u64>,
}

#[derive(Deserialize)]
pub(crate) struct End {
    #[serde(rename = "ref")]
    name: String,
    /// Gitea keeps the name of a deleted branch only here.
    pub(crate) label: Option<String>,
    pub(crate) sha: String,
    pub(crate) repo_id: Option<i64>,
}

impl Pull {
    pub(crate) fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub(crate) fn state(&self) -> Result<State> {
        Ok(match self.merged_at {
            Some(_) => {
                State::Merged(commit_id(self.merge_commit_sha.as_deref().unwrap_or_default())?)
            }
            None if self.is_open() => State::Open,
            None => State::Closed,
        })
    }

    pub(crate) fn base_name(&self) -> Result<&str> {
        let name = self.base.name.as_str();
        is_git_name(name).then_some(name).ok_or_else(|| Error::BadName(name.to_owned()))
    }
}

pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) state: CiState,
    pub(crate) url: String,
    pub(crate) summary: String,
    /// Set for a check run.
    pub(crate) run: Option<Run>,
}

pub(crate) struct Run {
    pub(crate) id: u64,
    pub(crate) is_of_actions: bool,
    pub(crate) has_annotations: bool,
}

#[derive(Clone, Deserialize)]
pub(crate) struct User {
    pub(crate) id: i64,
    pub(crate) login: String,
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Review {
    pub(crate) id: u64,
    /// `None` if the account has been deleted.
    pub(crate) user: Option<User>,
    state: String,
    pub(crate) body: Option<String>,
    pub(crate) html_url: Option<String>,
    dismissed: Option<bool>,
    pub(crate) comments_count: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stance {
    Approves,
    Objects,
    Comments,
    Dismissed,
    /// It is a draft, or only a request for a review.
    Unsent,
}

impl Review {
    pub(crate) fn stance(&self) -> Stance {
        match self.state.as_str() {
            _ if self.dismissed == Some(true) => Stance::Dismissed,
            "DISMISSED" => Stance::Dismissed,
            "APPROVED" => Stance::Approves,
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Stance::Objects,
            "COMMENTED" | "COMMENT" => Stance::Comments,
            _ => Stance::Unsent,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Comment {
    pub(crate) id: u64,
    pub(crate) user: Option<User>,
    #[serde(default)]
    pub(crate) body: String,
    pub(crate) html_url: String,
    /// The rest are for a comment on a line.
    pub(crate) pull_request_review_id: Option<u64>,
    pub(crate) path: Option<String>,
    pub(crate) start_line: Option<u64>,
    pub(crate) line: Option<u64>,
    /// Its line when it was written, if the file has changed there since.
    pub(crate) original_line: Option<u64>,
    /// `LEFT` for a line that the work has removed.
    pub(crate) side: Option<String>,
}
