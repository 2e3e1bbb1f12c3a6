//! One poll of a forge, which costs little however many pull requests are open.
//!
//! One listing shows which have changed, and only those are read in full. A forge does not count CI
//! or a move of the base as a change. So the checks are read while CI is expected, and a few of the
//! quiet ones are read in turn.

use std::collections::BTreeMap;

use reveille_config::ForgeKind;
use reveille_core::forge::{Answer, Change, Changed, Request, Sighting, State};
use reveille_core::source::Item;
use reveille_core::{TaskId, Timestamp};
use reveille_rest::{Client, Dialect};
use serde_json::{Value, json};

use crate::forge::{Forge, Pull};
use crate::gitea::Gitea;
use crate::github::GitHub;
use crate::look::Looks;
use crate::{Error, Result, change};

/// How many of the pull requests that show no change are read at each poll.
const QUIET_LOOKS: usize = 3;
const LISTING_SIZE: usize = 30;
/// If more has changed than fits in this many pages, all of ours are read instead.
const LISTING_PAGES: usize = 10;

/// For one repository.
pub struct Follower {
    config: reveille_config::Forge,
    forge: Box<dyn Forge>,
    polls: u64,
    /// The poll that last read each pull request, if that found nothing new and nor has a listing since.
    quiet_since: BTreeMap<TaskId, u64>,
    /// The last change that a listing has shown, by the forge's own clock.
    listed_until: Option<Timestamp>,
}

impl Follower {
    pub fn new(config: reveille_config::Forge) -> Self {
        let client = |dialect| {
            Client::new(format!("{}/repos/{}", config.api, config.repo), String::new(), dialect)
        };
        let forge: Box<dyn Forge> = match config.kind {
            ForgeKind::Gitea => Box::new(Gitea { api: client(Dialect::GITEA) }),
            ForgeKind::GitHub => {
                let owner = config.repo.split('/').next().unwrap_or_default().to_owned();
                Box::new(GitHub { api: client(Dialect::GITHUB.unhurried()), owner })
            }
        };
        Self { config, forge, polls: 0, quiet_since: BTreeMap::new(), listed_until: None }
    }

    pub fn config(&self) -> &reveille_config::Forge {
        &self.config
    }

    /// Whether the token may read and write pull requests there, and read checks. It changes nothing.
    pub fn try_access(&mut self) -> Result<()> {
        self.renew_token()?;
        self.forge
            .api()
            .pages(self.forge.by_last_change(), 1, |page: Vec<Pull>| page)
            .next()
            .transpose()?;
        for path in self.forge.harmless_changes() {
            match self.forge.api().send("POST", path, Some(json!({}))) {
                Err(error) if !matches!(error.refusal(), Some(404 | 422)) => {
                    return Err(error.into());
                }
                Ok(_) | Err(_) => {}
            }
        }
        let repository: Value = self.forge.api().get("")?;
        if let Some(branch) = repository["default_branch"].as_str() {
            self.forge.checks(&self.forge.tip_of(branch)?)?;
        }
        (repository["permissions"]["push"] != false).then_some(()).ok_or(Error::ReadOnly)
    }

    /// A regular poll has every task's request. Any other has only those that cannot wait for one.
    /// `issue_of` names a tracker's item, if that is an issue on this forge.
    pub fn poll(
        &mut self,
        requests: &[Request],
        is_regular: bool,
        issue_of: impl Fn(&Item) -> Option<String>,
    ) -> Vec<Answer> {
        self.polls += 1;
        let begun = self
            .renew_token()
            .and_then(|()| if is_regular { self.choose(requests) } else { Ok(()) });
        let mut outage = begun.err().map(|error| error.trouble(&self.config));
        let mut looks = Looks::new(&*self.forge);
        let answer = |request: &Request| {
            let mut answer =
                Answer { task: request.task, seen: None, changed: None, trouble: outage.clone() };
            if outage.is_some() {
                return answer;
            }
            let is_quiet = is_regular
                && request.change.is_none()
                && self.quiet_since.contains_key(&request.task);
            let closes = match &request.change {
                Some(Change::Open(description)) => description.item.as_ref().and_then(&issue_of),
                Some(_) | None => None,
            };
            let served = match request.seen.as_ref().filter(|_| is_quiet) {
                Some(seen) => glance(&mut looks, request, seen)
                    .map(|seen| answer.seen = Some(seen))
                    .map(|()| Certainty::Sure),
                None => serve(&mut looks, request, closes.as_deref(), &mut answer),
            };
            // A forge's times are in whole seconds, so a change can hide behind the one just seen.
            if !matches!(served, Ok(Certainty::Sure)) || answer.seen != request.seen && !is_quiet {
                self.quiet_since.remove(&request.task);
            } else if !is_quiet && is_regular {
                self.quiet_since.insert(request.task, self.polls);
            }
            if let Err(error) = served {
                answer.trouble = Some(error.trouble(&self.config));
                outage = answer.trouble.clone().filter(|_| error.stops_all());
            }
            answer
        };
        requests.iter().map(answer).collect()
    }

    fn renew_token(&mut self) -> Result<()> {
        let token = self.config.token()?.ok_or(Error::NoToken)?;
        self.forge.api_mut().renew(token);
        Ok(())
    }

    /// Leaves as quiet only those that need not be read in this poll.
    fn choose(&mut self, requests: &[Request]) -> Result<()> {
        let changed = self.list_changes()?;
        let is_unchanged = |request: &&Request| {
            let (Some(changed), Some(seen)) = (&changed, &request.seen) else { return false };
            let is_as_seen = |pull: &Pull| {
                pull.updated_at == seen.updated_at && pull.head.sha == seen.head.as_str()
            };
            seen.head == request.pushed
                && changed.iter().filter(|pull| pull.number == seen.number).all(is_as_seen)
        };
        let since = |request: &Request| Some((*self.quiet_since.get(&request.task)?, request.task));
        let mut quiet: Vec<(u64, TaskId)> =
            requests.iter().filter(is_unchanged).filter_map(since).collect();
        quiet.sort();
        self.quiet_since =
            quiet.into_iter().skip(QUIET_LOOKS).map(|(since, task)| (task, since)).collect();
        Ok(())
    }

    /// All that have changed since the last listing, and perhaps more. `None` if they are too many.
    fn list_changes(&mut self) -> Result<Option<Vec<Pull>>> {
        let (mut found, mut is_whole) = (Vec::<Pull>::new(), true);
        let pages =
            self.forge
                .api()
                .pages(self.forge.by_last_change(), LISTING_SIZE, |page: Vec<Pull>| page);
        for (page, number) in pages.zip(1..) {
            found.extend(page?);
            let has_enough = found
                .last()
                .zip(self.listed_until)
                .is_none_or(|(oldest, until)| oldest.updated_at < until);
            if has_enough || number == LISTING_PAGES {
                is_whole = has_enough;
                break;
            }
        }
        self.listed_until = found.iter().map(|pull| pull.updated_at).max().or(self.listed_until);
        Ok(is_whole.then_some(found))
    }
}

/// For a pull request that the listing shows unchanged.
fn glance(looks: &mut Looks, request: &Request, seen: &Sighting) -> Result<Sighting> {
    let is_expected = request.awaits_ci && seen.state == State::Open;
    let checks = if is_expected { looks.checks(seen, request)? } else { seen.checks.clone() };
    Ok(Sighting { checks, ..seen.clone() })
}

enum Certainty {
    Sure,
    /// GitHub works out whether a pull request conflicts only once it has been asked.
    AskAgain,
}

/// A change that is refused is no reason to miss a merge, so the pull request is read all the same.
fn serve(
    looks: &mut Looks,
    request: &Request,
    closes: Option<&str>,
    answer: &mut Answer,
) -> Result<Certainty> {
    let known = request.seen.as_ref().map(|seen| seen.number);
    let made = request.change.as_ref().map(|change| change::make(looks, request, change, closes));
    let ((number, changed), refusal): ((Option<u64>, Option<Changed>), _) = match made {
        Some(Ok(made)) => (made, None),
        Some(Err(error)) if error.stops_all() => return Err(error),
        Some(Err(error)) => ((known, None), Some(error)),
        None => ((known, None), None),
    };
    answer.changed = changed;
    let pull = number.map(|number| looks.forge.pull(number)).transpose()?;
    answer.seen = pull.as_ref().map(|pull| looks.at(pull, request)).transpose()?;
    let is_undecided = pull.is_some_and(|pull| pull.is_open() && pull.mergeable.is_none());
    refusal.map_or(Ok(if is_undecided { Certainty::AskAgain } else { Certainty::Sure }), Err)
}
