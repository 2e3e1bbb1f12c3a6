//! Gitea, and Forgejo.

use std::collections::BTreeMap;

use reveille_core::forge::NotMerged;
use reveille_core::time::DAY;
use reveille_core::{CommitId, Timestamp};
use reveille_rest::{Client, escaped};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::{Check, Comment, Forge, Pull, Review, User, statuses};
use crate::{Error, Result, log};

pub(crate) struct Gitea {
    pub(crate) api: Client,
}

/// Gitea's positions are lines of the file, new and old. The one that does not apply is 0.
#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: Comment,
    position: u64,
    original_position: u64,
}

#[derive(Deserialize)]
struct Team {
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

fn allows_writing(access: &str) -> bool {
    matches!(access, "write" | "admin" | "owner")
}

/// Each way of merging, with the setting that allows it.
const STYLES: [(&str, &str); 5] = [
    ("merge", "allow_merge_commits"),
    ("squash", "allow_squash_merge"),
    ("rebase", "allow_rebase"),
    ("rebase-merge", "allow_rebase_explicit"),
    ("fast-forward-only", "allow_fast_forward_only_merge"),
];

impl Gitea {
    fn merge_as(&self, pull: &Pull, style: &str) -> Result<Result<(), NotMerged>> {
        let body = json!({"Do": style, "head_commit_id": pull.head.sha});
        let Err(error) =
            self.api.send("POST", &format!("/pulls/{}/merge", pull.number), Some(body))
        else {
            return Ok(Ok(()));
        };
        let says = |words| error.to_string().contains(words);
        Ok(Err(match error.refusal() {
            Some(405) if says("behind the base") => NotMerged::Behind,
            Some(405 | 409) if says("try again later") || says("out of date") => {
                NotMerged::Outdated
            }
            Some(409) => {
                NotMerged::Refused(format!("the style {style} meets a conflict, and it {error}"))
            }
            Some(403 | 405 | 422) => NotMerged::Refused(format!("it {error}")),
            Some(_) | None => return Err(error.into()),
        }))
    }

    /// Whether some team has the repository, and may not write its code.
    fn has_readers(&self) -> Result<bool> {
        let may_write = |team: &Team| {
            let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
            matches!(&*team.permission, "admin" | "owner")
                || code.is_some_and(|access| allows_writing(access))
        };
        match self.api.get::<Vec<Team>>("/teams") {
            // It belongs to a person, and not to an organisation.
            Err(error) if error.refusal() == Some(405) => Ok(false),
            teams => Ok(!teams?.iter().all(may_write)),
        }
    }
}

impl Forge for Gitea {
    fn api(&self) -> &Client {
        &self.api
    }

    fn api_mut(&mut self) -> &mut Client {
        &mut self.api
    }

    fn by_last_change(&self) -> &'static str {
        "/pulls?state=all&sort=recentupdate"
    }

    /// Gitea cannot pick them by their branch, so the newest are read. Its clock may not be ours.
    fn pulls_from(&self, branch: &str, since: Timestamp) -> Result<Vec<Pull>> {
        let mut found = Vec::new();
        for page in
            self.api
                .pages("/pulls?state=all", self.api.dialect.largest_page, |page: Vec<Pull>| page)
        {
            let page = page?;
            let is_far_enough = page.last().is_none_or(|oldest| oldest.created_at + DAY < since);
            let is_ours = |pull: &Pull| {
                pull.head.label.as_deref() == Some(branch) && pull.head.repo_id == pull.base.repo_id
            };
            found.extend(page.into_iter().filter(is_ours));
            if is_far_enough {
                break;
            }
        }
        Ok(found)
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>> {
        statuses(&self.api, commit)
    }

    /// A status of Gitea's own Actions links to its job. Only the repository's owners may list runs.
    fn log(&self, check: &Check, commit: &CommitId) -> Result<Option<String>> {
        let Some((run_path, _)) =
            check.url.split_once("/jobs/").filter(|(run, _)| run.contains("/actions/runs/"))
        else {
            return Ok(None);
        };
        let id_at = |path: &str, list: &str, url: &str| -> Result<Option<u64>> {
            let answer: Value = self.api.get(path)?;
            let is_it =
                |each: &&Value| each["html_url"].as_str().is_some_and(|its| its.ends_with(url));
            Ok(answer[list]
                .as_array()
                .into_iter()
                .flatten()
                .find(is_it)
                .and_then(|found| found["id"].as_u64()))
        };
        let Some(run) =
            id_at(&format!("/actions/runs?head_sha={commit}"), "workflow_runs", run_path)?
        else {
            return Ok(None);
        };
        let Some(job) = id_at(&format!("/actions/runs/{run}/jobs"), "jobs", &check.url)? else {
            return Ok(None);
        };
        Ok(Some(self.api.end_of(&format!("/actions/jobs/{job}/logs"), log::READ_BYTES)?))
    }

    fn line_comments(&self, pull: &Pull, reviews: &[&Review]) -> Result<Vec<Comment>> {
        let mut found = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count != Some(0)) {
            found.extend(self.api.get::<Vec<LineComment>>(&format!(
                "/pulls/{}/reviews/{}/comments",
                pull.number, review.id
            ))?);
        }
        let placed = |LineComment { comment, position, original_position }| Comment {
            line: Some(position.max(original_position)).filter(|line| *line > 0),
            side: (original_position > 0).then(|| "LEFT".to_owned()),
            ..comment
        };
        Ok(found.into_iter().map(placed).collect())
    }

    /// Gitea gives these all at once.
    fn comments(&self, pull: &Pull) -> Result<Vec<Comment>> {
        Ok(self.api.get(&format!("/issues/{}/comments", pull.number))?)
    }

    /// Only a repository's administrators may ask what another user may do. Anyone may ask who can be
    /// assigned, which is all who may write, and also the members of a team that may only read.
    fn may_write(&self, user: &User) -> Result<bool> {
        match self.api.get::<Value>(&format!("/collaborators/{}/permission", escaped(&user.login)))
        {
            Err(error) if error.is_not_found() => return Ok(false),
            Err(error) if error.refusal() == Some(403) => {}
            answer => return Ok(answer?["permission"].as_str().is_some_and(allows_writing)),
        }
        if !self.api.get::<Vec<User>>("/assignees")?.iter().any(|other| other.id == user.id) {
            return Ok(false);
        }
        if self.has_readers()? { Err(Error::AccessUnknown(user.login.clone())) } else { Ok(true) }
    }

    fn merge(&self, pull: &Pull, squash: bool) -> Result<Result<(), NotMerged>> {
        let repository: Value = self.api.get("")?;
        let allowed = STYLES.iter().filter(|(_, setting)| repository[setting] == true);
        let mut styles: Vec<&str> = allowed.map(|(style, _)| *style).collect();
        styles.sort_by_key(|style| repository["default_merge_style"] != *style);
        let style = styles.first().filter(|_| !squash).unwrap_or(&"squash");
        // Gitea would only say that it has had an error.
        if *style == "fast-forward-only" && pull.merge_base.as_ref() != Some(&pull.base.sha) {
            return Ok(Err(NotMerged::Behind));
        }
        match self.merge_as(pull, style)? {
            // A rebase drops each merge, and so meets any conflict that was resolved in one.
            Err(NotMerged::Refused(_))
                if style.starts_with("rebase") && styles.contains(&"squash") =>
            {
                self.merge_as(pull, "squash")
            }
            merged => Ok(merged),
        }
    }

    fn harmless_changes(&self) -> &'static [&'static str] {
        &["/pulls", "/issues/0/comments"]
    }
}
