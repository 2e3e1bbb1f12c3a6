//! `[queue.NAME]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use reveille_concerns::check_pattern;
use reveille_core::QueueName;
use reveille_core::breaker::MOST_FAILURES;
use reveille_core::concern::ConcernKind;
use reveille_core::settings::{Land, PullRequestSpec, QueueSpec, Repo, WorkerSpec};
use reveille_core::text::suggest;
use schemars::JsonSchema;
use serde::Deserialize;

use super::forge::{self, Declared};
use super::references;
use crate::document::Place;
use crate::value::{Dollars, Invalid, Model, OneOf, Span, SpanOrZero};
use crate::{Config, Forge, MissingPaths, Result};

const ADD_REPO: &str = "add repo = \".\"";
const NEED_PULL_REQUESTS: [&str; 5] =
    ["forge", "auto_merge", "max_rounds", "wait_for_ci", "ci_timeout"];
const NEED_A_REPO: [&str; 8] =
    ["base", "push", "setup", "copy", "stack", "tests", "protect", "reviewer"];

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct QueueTable {
    /// How many reported failures fail a task, and how many agent deaths set it aside.
    #[schemars(range(min = 1, max = 1_000_000))]
    max_attempts: Option<u32>,
    /// The wait before the second attempt. It doubles, up to 10 minutes.
    backoff: Option<SpanOrZero>,
    /// The limit on time worked on a task, over all attempts.
    max_time: Option<Span>,
    /// The limit on a task's cost, over all attempts.
    max_cost: Option<Dollars>,
    /// A queue that has work and finishes none for this long is unhealthy.
    progress_within: Option<Span>,
    /// Workers, or tables with `count`. Others take its tasks only while all of these are held.
    #[serde(default)]
    prefer: Vec<String>,
    /// How long work in progress waits for its held worker before another account may take it.
    spill_after: Option<SpanOrZero>,
    /// The top of a git repository. Each task gets a branch, in a private clone of it.
    repo: Option<String>,
    /// The branch that tasks start from. By default, the repository's default branch.
    base: Option<GitName>,
    /// A remote to fetch the base from, and to push to.
    push: Option<GitName>,
    /// A shell command that is run as work moves into a workspace.
    setup: Option<String>,
    /// A shell command that must pass before a task is done.
    verify: Option<String>,
    /// A shell command that is run last of all.
    on_done: Option<String>,
    /// The time limit for each of `setup`, `verify` and `on_done`.
    verify_timeout: Option<Span>,
    /// How often in one attempt a failure of `verify` goes back to the agent.
    #[schemars(range(max = 1000))]
    max_fixes: Option<u32>,
    /// Whether verified work waits for `approve`.
    review: Option<bool>,
    /// Whether finished work stays on its branch, is merged into the base, or gets a pull request.
    #[schemars(with = "Option<OneOf<Land>>")]
    land: Option<Land>,
    /// The forge for its pull requests. A remote on github.com needs none.
    forge: Option<String>,
    /// Whether Reveille merges a pull request once CI has passed and the forge allows it.
    auto_merge: Option<bool>,
    /// How often a failure of CI, or people's remarks, go back to the agent before a person is asked.
    #[schemars(range(max = 1000))]
    max_rounds: Option<u32>,
    /// Whether a pull request for which CI reports nothing at all is held. Turn it off if there is no CI.
    wait_for_ci: Option<bool>,
    /// How long CI may take before a person is told.
    ci_timeout: Option<Span>,
    /// The most tasks that the merge queue tries together.
    #[schemars(range(min = 1, max = 1000))]
    batch: Option<u32>,
    /// The most runs of `verify` at once on a host. By default there is no limit.
    #[schemars(range(min = 1, max = 1000))]
    checks: Option<u32>,
    /// How often a failed `verify` is tried again on the same tree.
    #[schemars(range(max = 100))]
    reruns: Option<u32>,
    /// Whether work that fails `verify` waits for the base, if that fails too.
    wait_for_base: Option<bool>,
    /// Whether each task is merged as one commit.
    squash: Option<bool>,
    /// Whether a task may start on a dependency that is verified, and has not landed.
    stack: Option<bool>,
    /// Ignored files and directories that each workspace gets from your checkout. They are never committed.
    #[serde(default)]
    copy: Vec<InnerPath>,
    /// Patterns for the tests, such as "tests/**". By default, the usual places of the common languages.
    tests: Option<Vec<Pattern>>,
    /// Patterns for what judges the work, besides this config, CI definitions and files that `verify` names.
    #[serde(default)]
    protect: Vec<Pattern>,
    /// The kinds of concern that wait for a person.
    #[schemars(with = "Option<Vec<OneOf<ConcernKind>>>")]
    hold_for: Option<Vec<ConcernKind>>,
    /// A queue whose workers review this one's work.
    reviewer: Option<String>,
    /// How often in one attempt a reviewer's objection goes back to the agent, before a person is asked.
    #[schemars(range(max = 100))]
    max_objections: Option<u32>,
    /// How many tasks must fail alike for the queue to be held. With 0 it never is.
    #[schemars(range(max = MOST_FAILURES))]
    hold_after_failures: Option<u32>,
    /// The model for tasks that name none. It wins over a worker's.
    model: Option<Model>,
    /// The same, for attempts after the first.
    retry_model: Option<Model>,
}

impl QueueTable {
    pub(super) fn build(
        &self,
        table: &Place,
        config: &Config,
        missing: MissingPaths,
    ) -> Result<QueueSpec> {
        let name = table.key();
        let serves = |worker: &WorkerSpec| worker.queues.contains(&name.into());
        let base = QueueSpec::default();
        let spec = QueueSpec {
            max_attempts: self.max_attempts.unwrap_or(base.max_attempts),
            backoff: self.backoff.map_or(base.backoff, Into::into),
            max_time: self.max_time.map(Into::into),
            max_cost: self.max_cost.map(Into::into),
            progress_within: self.progress_within.map_or(base.progress_within, Into::into),
            prefer: references::workers(
                &table.at("prefer"),
                &self.prefer,
                &config.settings,
                serves,
                &format!("serves queue {name}"),
            )?,
            spill_after: self.spill_after.map_or(base.spill_after, Into::into),
            repo: self.repo(table, config, missing)?,
            verify: self.verify.clone(),
            on_done: self.on_done.clone(),
            verify_timeout: self.verify_timeout.map_or(base.verify_timeout, Into::into),
            max_fixes: self.max_fixes.unwrap_or(base.max_fixes),
            review: self.review.unwrap_or(base.review),
            land: self.land.unwrap_or(base.land),
            batch: self.batch.unwrap_or(base.batch),
            checks: self.checks,
            reruns: self.reruns.unwrap_or(base.reruns),
            wait_for_base: self.wait_for_base.unwrap_or(base.wait_for_base),
            squash: self.squash.unwrap_or(base.squash),
            stack: self.stack.unwrap_or(base.stack),
            tests: self.tests.as_deref().map(Pattern::texts),
            protect: Pattern::texts(&self.protect),
            hold_for: self.hold_for.clone().unwrap_or(base.hold_for),
            reviewer: self.reviewer.as_deref().map(Into::into),
            max_objections: self.max_objections.unwrap_or(base.max_objections),
            hold_after_failures: self.hold_after_failures.unwrap_or(base.hold_after_failures),
            model: self.model.as_ref().map(Model::name),
            retry_model: self.retry_model.as_ref().map(Model::name),
            workdir: None,
            pull_requests: self.pull_requests(),
        };
        if let Some(reviews) = &spec.reviewer {
            check_reviewers(reviews, &table.at("reviewer"), config)?;
        }
        if spec.squash && spec.land == Land::Branch {
            return Err(table
                .at("squash")
                .error("work is squashed as it is merged, and this queue leaves it on its branch")
                .help("add land = \"merge\", or land = \"pr\""));
        }
        if spec.land != Land::Branch && spec.repo.is_none() {
            return Err(table
                .at("land")
                .error("there is no repository to merge in")
                .help(ADD_REPO));
        }
        let adopted = config
            .programs
            .iter()
            .find(|(worker, program)| program.adopted && serves(&config.settings.workers[*worker]));
        if let (Some((worker, _)), Some(_)) = (adopted, &spec.repo) {
            return Err(table
                .at("repo")
                .error(format!("{worker} is in an adopted pane, which cannot move to a workspace"))
                .help("give it another queue, or let Reveille make its pane"));
        }
        Ok(spec)
    }

    fn pull_requests(&self) -> PullRequestSpec {
        let base = PullRequestSpec::default();
        PullRequestSpec {
            every: base.every,
            auto_merge: self.auto_merge.unwrap_or(base.auto_merge),
            max_rounds: self.max_rounds.unwrap_or(base.max_rounds),
            wait_for_ci: self.wait_for_ci.unwrap_or(base.wait_for_ci),
            ci_timeout: self.ci_timeout.map_or(base.ci_timeout, Into::into),
        }
    }

    /// Its forge, if it opens pull requests. `spec` is given that forge's pace.
    pub(super) fn forge(
        &self,
        table: &Place,
        declared: &BTreeMap<String, Declared>,
        spec: &mut QueueSpec,
        missing: MissingPaths,
    ) -> Result<Option<Forge>> {
        let Some(repo) = spec.repo.as_ref().filter(|_| spec.land == Land::PullRequest) else {
            let mut places = NEED_PULL_REQUESTS.into_iter().map(|key| table.at(key));
            return places.find(|place| place.value().is_some()).map_or(Ok(None), |place| {
                let error = place
                    .error(format!("`{}` is for a queue that opens pull requests", place.key()));
                Err(error.help("add land = \"pr\", or remove this"))
            });
        };
        if repo.push.is_none() {
            let error =
                table.at("land").error("a pull request needs a remote to push its branch to");
            return Err(error.help("add push = \"origin\""));
        }
        let find = |name: &String| {
            declared.get(name).ok_or_else(|| {
                let error = table.at("forge").error(format!("there is no [forge.{name}]"));
                error.help(format!(
                    "add that table; {}",
                    suggest(name, declared.keys().map(String::as_str))
                ))
            })
        };
        let named = self.forge.as_ref().map(find).transpose()?;
        spec.pull_requests.every =
            named.and_then(|forge| forge.every).unwrap_or(spec.pull_requests.every);
        forge::of_queue(named, repo, table, missing)
    }

    fn repo(&self, table: &Place, config: &Config, missing: MissingPaths) -> Result<Option<Repo>> {
        let Some(path) = self.repo.as_ref().map(|path| table.resolve(path)) else {
            let mut places = NEED_A_REPO.into_iter().map(|key| table.at(key));
            return match places.find(|place| place.value().is_some()) {
                Some(place) => Err(place
                    .error(format!("`{}` is for a queue with a repository", place.key()))
                    .help(ADD_REPO)),
                None => Ok(None),
            };
        };
        // A bare repository has its HEAD at the top.
        let is_repository = || [".git", "HEAD"].iter().any(|name| path.join(name).exists());
        if missing == MissingPaths::Refuse && !is_repository() {
            return Err(table
                .at("repo")
                .error(format!("{} is not the top of a git repository", path.display()))
                .help(
                    "correct the path, which is relative to the config, or run `git init` there",
                ));
        }
        Ok(Some(Repo {
            path: path.canonicalize().unwrap_or(path).display().to_string(),
            base: self.base.as_ref().map(|GitName(name)| name.clone()),
            push: self.push.as_ref().map(|GitName(name)| name.clone()),
            setup: self.setup.clone(),
            shared: config.store.is_some() && self.push.is_some(),
            copy: self.copy.iter().map(|InnerPath(path)| path.clone()).collect(),
        }))
    }
}

/// A review needs a worker that can start a fresh conversation in a checkout of the work.
fn check_reviewers(reviews: &QueueName, place: &Place, config: &Config) -> Result<()> {
    let workers = &config.settings.workers;
    let mut reviewers = workers.iter().filter(|(_, spec)| spec.queues.contains(reviews)).peekable();
    // With a shared store, they may all be on other hosts.
    if reviewers.peek().is_none() && config.store.is_none() {
        let served: BTreeSet<&str> =
            workers.values().flat_map(|spec| &spec.queues).map(QueueName::as_str).collect();
        return Err(place.error(format!("no worker serves queue {:?}", reviews.as_str())).help(
            format!(
                "add it to a worker's `queues`, or name another queue; {}",
                suggest(reviews.as_str(), served)
            ),
        ));
    }
    for (name, spec) in reviewers {
        let why = if config.programs.get(name).is_some_and(|program| program.adopted) {
            "is in an adopted pane, which cannot move to a checkout of the work"
        } else if spec.keeps_context() && !spec.one_shot {
            "keeps its conversation, and each review needs a fresh one"
        } else {
            continue;
        };
        return Err(place
            .error(format!("{name} {why}"))
            .help(format!("let another worker serve queue {reviews}")));
    }
    Ok(())
}

/// A glob for paths in a repository.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Pattern(String);

impl Pattern {
    fn texts(patterns: &[Self]) -> Vec<String> {
        patterns.iter().map(|Self(text)| text.clone()).collect()
    }
}

impl TryFrom<String> for Pattern {
    type Error = Invalid;

    fn try_from(pattern: String) -> Result<Self, Invalid> {
        let invalid = |error| {
            Invalid::new(format!("has {pattern:?}, which is not a pattern for paths"), error)
        };
        check_pattern(&pattern).map_err(invalid)?;
        Ok(Self(pattern))
    }
}

/// A branch or a remote, which git cannot take for an option or a revision expression.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct GitName(String);

impl TryFrom<String> for GitName {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        if !reveille_core::settings::is_git_name(&name) {
            // It is not quoted, since `push` may have been given a URL with a token in it.
            return Err(Invalid::new(
                "is not a name that git allows",
                "`base` names a branch, such as \"main\", and `push` a remote, such as \"origin\"",
            ));
        }
        Ok(Self(name))
    }
}

/// A path below the top of a repository, and outside its `.git`.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct InnerPath(String);

impl TryFrom<String> for InnerPath {
    type Error = Invalid;

    fn try_from(path: String) -> Result<Self, Invalid> {
        let parts = Path::new(&path).components().filter(|part| *part != Component::CurDir);
        let plain: PathBuf = parts.collect();
        let is_inner = |part| matches!(part, Component::Normal(name) if name != ".git");
        if plain.as_os_str().is_empty() || !plain.components().all(is_inner) {
            return Err(Invalid::new(
                "is not a file or directory inside the repository",
                "give its path from the top of the repository, such as \".env\"",
            ));
        }
        Ok(Self(plain.display().to_string()))
    }
}
