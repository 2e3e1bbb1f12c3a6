//! What one pull request shows now, and whose remarks count.

use std::collections::BTreeMap;

use reveille_core::CommitId;
use reveille_core::forge::{CiCheck, CiState, Remark, Request, Sighting, State};
use reveille_core::limits::{CI_LOGS, REMARK_BYTES, REMARKS_BYTES};
use reveille_core::text::clip;

use crate::forge::{Check, Comment, Forge, Pull, Review, Stance, User, commit_id};
use crate::{Error, Result, log, writing};

const NAME_BYTES: usize = 200;

/// The looks of one poll. What they have in common is asked only once.
pub(crate) struct Looks<'a> {
    pub(crate) forge: &'a dyn Forge,
    writers: BTreeMap<i64, bool>,
    states: BTreeMap<CommitId, Vec<(String, CiState)>>,
}

impl<'a> Looks<'a> {
    pub(crate) fn new(forge: &'a dyn Forge) -> Self {
        Self { forge, writers: BTreeMap::new(), states: BTreeMap::new() }
    }

    pub(crate) fn at(&mut self, pull: &Pull, request: &Request) -> Result<Sighting> {
        let mut seen = Sighting {
            number: pull.number,
            url: pull.html_url.clone(),
            state: pull.state()?,
            head: commit_id(&pull.head.sha)?,
            base: pull.base_name()?.to_owned(),
            updated_at: pull.updated_at,
            may_conflict_with: None,
            checks: Vec::new(),
            remarks: Vec::new(),
            objectors: Vec::new(),
        };
        if seen.state == State::Open {
            seen.may_conflict_with =
                (pull.mergeable == Some(false)).then(|| commit_id(&pull.base.sha)).transpose()?;
            seen.checks = self.checks(&seen, request)?;
            (seen.remarks, seen.objectors) = self.talk(pull, request)?;
        }
        Ok(seen)
    }

    pub(crate) fn checks(&mut self, seen: &Sighting, request: &Request) -> Result<Vec<CiCheck>> {
        let mut found = self.forge.checks(&seen.head)?;
        // Gitea links to a job of its own by the path alone.
        let host = Vec::from_iter(seen.url.split('/').take(3)).join("/");
        let link = |url: &str| {
            format!(
                "{}{}",
                if url.starts_with('/') { &host } else { "" },
                clip(url, NAME_BYTES * 5)
            )
        };
        found.sort_by(|one, other| (&one.name, &one.url).cmp(&(&other.name, &other.url)));
        let has_failure = found.iter().any(|check| check.state == CiState::Failed);
        let base = has_failure.then(|| self.forge.tip_of(&seen.base)).transpose()?;
        let earlier = request.seen.as_ref().filter(|earlier| earlier.head == seen.head);
        let (mut checks, mut logs) = (Vec::new(), 0);
        for check in found {
            let (name, url) = (clip(&check.name, NAME_BYTES).into_owned(), link(&check.url));
            let shown = checks.push_mut(CiCheck {
                name,
                state: check.state,
                url,
                log: String::new(),
                on_base: None,
                on_start: None,
            });
            if check.state != CiState::Failed {
                continue;
            }
            shown.on_base = self.state_on(base.as_ref(), &check.name)?;
            shown.on_start = self.state_on(request.start.as_ref(), &check.name)?;
            let is_same = |known: &&CiCheck| {
                (&known.name, &known.url, known.state) == (&shown.name, &shown.url, shown.state)
            };
            logs += usize::from(shown.on_base != Some(CiState::Failed));
            shown.log = match earlier.and_then(|earlier| earlier.checks.iter().find(is_same)) {
                Some(known) if !known.log.is_empty() => known.log.clone(),
                _ if logs > CI_LOGS => String::new(),
                _ => self.log(&check, &seen.head)?,
            };
        }
        Ok(checks)
    }

    /// A log may have expired, or be closed to the token. The failure is news all the same.
    fn log(&self, check: &Check, commit: &CommitId) -> Result<String> {
        Ok(log::excerpt(&match self.forge.log(check, commit) {
            Ok(log) => log.unwrap_or_else(|| check.summary.clone()),
            Err(Error::Rest(error)) if error.retry_at().is_some() => return Err(error.into()),
            Err(error) => format!("{}\n(Its log cannot be read, as {error})", check.summary),
        }))
    }

    /// How a check stands on another commit. Actions names a check for the event that started it too.
    fn state_on(&mut self, commit: Option<&CommitId>, name: &str) -> Result<Option<CiState>> {
        let Some(commit) = commit else { return Ok(None) };
        if !self.states.contains_key(commit) {
            let checks = match self.forge.checks(commit) {
                // A start that joins two histories was never pushed.
                Err(Error::Rest(error)) if matches!(error.refusal(), Some(404 | 422)) => Vec::new(),
                checks => checks?,
            };
            self.states.insert(
                commit.clone(),
                checks.into_iter().map(|check| (check.name, check.state)).collect(),
            );
        }
        let job = |name: &'_ str| {
            name.trim_end_matches(" (pull_request)").trim_end_matches(" (push)").to_owned()
        };
        let same = self.states[commit].iter().filter(|(other, _)| job(other) == job(name));
        Ok(same.map(|(_, state)| *state).max_by_key(|state| *state == CiState::Failed))
    }

    /// The remarks that the agent has yet to hear, and who asks for changes.
    fn talk(&mut self, pull: &Pull, request: &Request) -> Result<(Vec<Remark>, Vec<String>)> {
        let reviews = self.forge.reviews(pull)?;
        let (mut said, mut objectors) = (Vec::new(), Vec::new());
        for review in &reviews {
            let (Some(user), stance) = (&review.user, review.stance()) else { continue };
            if !matches!(stance, Stance::Comments | Stance::Unsent) {
                objectors.retain(|other: &User| other.id != user.id);
                objectors.extend((stance == Stance::Objects).then(|| user.clone()));
            }
            said.extend(of_review(review).map(|remark| (review.user.clone(), remark)));
        }
        let is_live =
            |review: &&Review| !matches!(review.stance(), Stance::Unsent | Stance::Dismissed);
        let on_lines =
            self.forge.line_comments(pull, &Vec::from_iter(reviews.iter().filter(is_live)))?;
        said.extend(on_lines.into_iter().map(|comment| of_comment("line", comment)));
        said.extend(
            self.forge.comments(pull)?.into_iter().map(|comment| of_comment("comment", comment)),
        );

        let (mut remarks, mut room) = (Vec::new(), REMARKS_BYTES);
        for (user, mut remark) in said {
            let is_new = !request.heard.contains(&remark.id) && !writing::is_ours(&remark.text);
            let Some(user) = user.filter(|_| is_new) else { continue };
            if !self.may_write(&user)? {
                continue;
            }
            if remark.text.len() > REMARK_BYTES {
                remark.text = format!(
                    "{}\n(The rest of this remark was cut.)",
                    clip(&remark.text, REMARK_BYTES)
                );
            }
            let Some(left) = room.checked_sub(remark.text.len() + NAME_BYTES) else { break };
            room = left;
            remarks.push(Remark { author: user.login, ..remark });
        }
        let mut names = Vec::new();
        for user in objectors {
            names.extend(self.may_write(&user)?.then_some(user.login));
        }
        Ok((remarks, names))
    }

    fn may_write(&mut self, user: &User) -> Result<bool> {
        let known = self.writers.get(&user.id).copied();
        let may_write = known.map_or_else(|| self.forge.may_write(user), Ok)?;
        self.writers.insert(user.id, may_write);
        Ok(may_write)
    }
}

/// An approval asks for nothing, whatever its words.
fn of_review(review: &Review) -> Option<Remark> {
    let (text, stance) = (review.body.clone().unwrap_or_default(), review.stance());
    let requests_changes = stance == Stance::Objects;
    (requests_changes || stance == Stance::Comments && !text.trim().is_empty()).then(|| Remark {
        id: format!("review {}", review.id),
        author: String::new(),
        url: review.html_url.clone().unwrap_or_default(),
        place: None,
        requests_changes,
        text,
    })
}

fn of_comment(kind: &str, comment: Comment) -> (Option<User>, Remark) {
    let lines = match (comment.start_line, comment.line, comment.original_line) {
        (Some(first), Some(last), _) => format!(":{first}-{last}"),
        (None, Some(line), _) => format!(":{line}"),
        (_, None, Some(line)) => format!(":{line} of an earlier commit"),
        (_, None, None) => String::new(),
    };
    let side = if comment.side.as_deref() == Some("LEFT") { ", as it is on the base" } else { "" };
    let remark = Remark {
        id: format!("{kind} {}", comment.id),
        author: String::new(),
        url: comment.html_url,
        place: comment.path.map(|path| format!("{}{lines}{side}", clip(&path, NAME_BYTES * 2))),
        requests_changes: false,
        text: comment.body,
    };
    (comment.user, remark)
}
