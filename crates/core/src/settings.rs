//! What the user asked for, as far as decisions depend on it. There are no secrets here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::concern::ConcernKind;
use crate::hours::Hours;
use crate::money::Price;
use crate::project::{Project, Projects};
use crate::schedule::ScheduleSpec;
use crate::time::{DAY, HOUR, MINUTE, SECOND};
use crate::usage::Reserve;
use crate::{AccountName, AgentName, ModelName, QueueName, SourceName, Usd, WorkerName, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub host: String,
    /// Who is named when only a person can help.
    pub owner: String,
    pub routes: Vec<Route>,
    pub projects: Projects,
    pub workers: BTreeMap<WorkerName, WorkerSpec>,
    /// Every queue that is declared or served, and always `default`.
    pub queues: BTreeMap<QueueName, QueueSpec>,
    pub accounts: BTreeMap<AccountName, AccountSpec>,
    pub groups: BTreeMap<String, Vec<WorkerName>>,
    pub sources: BTreeMap<SourceName, SourceSpec>,
    pub schedules: BTreeMap<String, ScheduleSpec>,
    pub proposals: ProposalSpec,
    pub retention: Retention,
    /// How long this host may be silent before others take its tasks.
    pub lease: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            host: String::new(),
            owner: "you".to_owned(),
            routes: Vec::new(),
            projects: Projects::default(),
            workers: BTreeMap::new(),
            queues: [(QueueName::default(), QueueSpec::default())].into(),
            accounts: BTreeMap::new(),
            groups: BTreeMap::new(),
            sources: BTreeMap::new(),
            schedules: BTreeMap::new(),
            proposals: ProposalSpec::default(),
            retention: Retention::default(),
            lease: MINUTE,
        }
    }
}

impl Settings {
    /// Adds what another host has, for a view of the whole fleet.
    pub fn join(mut self, other: Self) -> Self {
        self.routes.extend(other.routes);
        self.projects.join(other.projects.all);
        self.workers.extend(other.workers);
        self.queues.extend(other.queues);
        self.accounts.extend(other.accounts);
        self.sources.extend(other.sources);
        self
    }

    /// A queue that has left the config keeps its tasks, under the default rules.
    pub fn queue(&self, name: &QueueName) -> QueueSpec {
        self.queue_or_default(name).clone()
    }

    pub fn queue_or_default(&self, name: &QueueName) -> &QueueSpec {
        static DEFAULT: LazyLock<QueueSpec> = LazyLock::new(QueueSpec::default);
        self.queues.get(name).unwrap_or(&DEFAULT)
    }

    /// The paths of the repositories of a project's queues.
    pub fn repos_of(&self, project: &Project) -> BTreeSet<&str> {
        let own = self.queues.iter().filter(|(name, _)| project.has(name.as_str()));
        own.filter_map(|(_, queue)| Some(queue.repo.as_ref()?.path.as_str())).collect()
    }

    /// Whether some queue names this one as its `reviewer`.
    pub fn is_for_reviews(&self, name: &QueueName) -> bool {
        self.queues.values().any(|queue| queue.reviewer.as_ref() == Some(name))
    }

    /// The shortest `probe_every` among the workers of a queue.
    pub fn probe_every(&self, queue: &QueueName) -> Duration {
        let serving = self.workers.values().filter(|spec| spec.queues.contains(queue));
        serving.map(|spec| spec.heal.probe_every).min().unwrap_or(Heal::default().probe_every)
    }

    pub fn account(&self, name: &AccountName) -> AccountSpec {
        self.accounts.get(name).cloned().unwrap_or_default()
    }
}

words! {
    /// A way to reach a person.
    pub enum Route {
        Command = "command",
        Webhook = "webhook",
        Desktop = "desktop",
    }
}

words! {
    /// How an agent is run.
    pub enum Driver {
        Headless = "headless",
        Pane = "pane",
    }
}

/// Where an interactive agent is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PaneSpec {
    /// A pane of the user's to adopt. Without one, Reveille makes its own.
    pub target: Option<String>,
    /// As for `tmux -L`.
    pub socket: Option<String>,
}

words! {
    /// What ends a task.
    pub enum Finish {
        Report = "report",
        Turn = "turn",
    }
}

words! {
    /// Whether each task starts a conversation.
    pub enum Context {
        Fresh = "fresh",
        Keep = "keep",
    }
}

words! {
    /// What happens to a tool call outside the agent's own allow list.
    pub enum Permissions {
        Ask = "ask",
        Allow = "allow",
        Deny = "deny",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerSpec {
    pub agent: AgentName,
    /// Whether each task gets a process of its own, with no conversation.
    pub one_shot: bool,
    /// How long the agent may take to exit once its input is closed.
    pub exit_within: Duration,
    /// How a person mends its login. It ends with the kind of credential that would last.
    pub login_advice: String,
    /// For an agent that reports tokens and no cost.
    pub price: Option<Price>,
    /// For each turn that neither a task nor a queue has a model for.
    #[serde(default)]
    pub model: Option<ModelName>,
    /// The id of the way of logging in that an ACP agent is told to use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth_method: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sandboxed: bool,
    pub account: AccountName,
    pub queues: Vec<QueueName>,
    pub workdir: String,
    pub instructions: String,
    pub finish: Finish,
    pub context: Context,
    pub permissions: Permissions,
    /// How many messages and posts the agent may send in an hour.
    pub messages_per_hour: u32,
    pub heal: Heal,
    pub pane: Option<PaneSpec>,
    /// Whether it serves when it is first seen, or waits for `start`.
    pub autostart: bool,
    /// A digest of all that goes into a launch. An agent started under another is out of date.
    pub digest: u64,
}

impl WorkerSpec {
    pub fn new(agent: &str) -> Self {
        Self {
            agent: agent.into(),
            one_shot: false,
            exit_within: SECOND * 10,
            login_advice: "log the agent in again. For a lasting fix, put an API key".to_owned(),
            price: None,
            auth_method: None,
            is_sandboxed: false,
            model: None,
            account: agent.into(),
            queues: vec![QueueName::default()],
            workdir: String::new(),
            instructions: String::new(),
            finish: Finish::Report,
            context: Context::Fresh,
            permissions: Permissions::Ask,
            messages_per_hour: 30,
            heal: Heal::default(),
            pane: None,
            autostart: true,
            digest: 0,
        }
    }

    /// As its own table names them. It serves the queues of those names in every project.
    pub fn short_queues(&self) -> Vec<QueueName> {
        let mut seen = BTreeSet::new();
        self.queues.iter().map(QueueName::short).filter(|name| seen.insert(name.clone())).collect()
    }

    pub fn is_resident(&self) -> bool {
        self.queues.is_empty()
    }

    /// Such an agent stays in the directory, and with the model, that its user gave it.
    pub fn is_adopted(&self) -> bool {
        self.pane.as_ref().is_some_and(|pane| pane.target.is_some())
    }

    pub fn keeps_context(&self) -> bool {
        self.context == Context::Keep || self.is_resident()
    }
}

/// The patience of each remedy. `docs/config.md` explains every field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heal {
    pub stall_after: Duration,
    pub confirm_after: Duration,
    pub cooldown: Duration,
    pub max_relaunches: u32,
    pub max_repeats: u32,
    pub backoff: Duration,
    pub probe_every: Duration,
    pub escalate_after: Duration,
    pub park_after: Duration,
    pub tidy_after: Duration,
    pub background_for: Duration,
    pub continue_after: Option<Duration>,
    pub idle_timeout: Option<Duration>,
}

impl Default for Heal {
    fn default() -> Self {
        Self {
            stall_after: MINUTE * 10,
            confirm_after: SECOND * 30,
            cooldown: MINUTE * 2,
            max_relaunches: 3,
            max_repeats: 15,
            backoff: SECOND * 2,
            probe_every: MINUTE * 15,
            escalate_after: MINUTE * 30,
            park_after: SECOND * 30,
            tidy_after: SECOND * 5,
            background_for: HOUR,
            continue_after: None,
            idle_timeout: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueSpec {
    pub max_attempts: u32,
    /// The wait before a second attempt. It doubles with each further one.
    pub backoff: Duration,
    pub max_time: Option<Duration>,
    pub max_cost: Option<Usd>,
    /// How long the queue may have work and finish none before that is ill health.
    pub progress_within: Duration,
    /// Unless this is empty, other workers take its tasks only while all of these are held.
    pub prefer: Vec<WorkerName>,
    /// How long work in progress waits for a held worker before one on another account may take it.
    pub spill_after: Duration,
    pub repo: Option<Repo>,
    /// Shell commands.
    pub verify: Option<String>,
    pub on_done: Option<String>,
    /// For each of those, and for `setup`.
    pub verify_timeout: Duration,
    /// How often in one attempt a failure of `verify` goes back to the agent.
    pub max_fixes: u32,
    pub review: bool,
    pub land: Land,
    /// The most tasks that the merge queue tries together.
    pub batch: u32,
    /// The most runs of `verify` at once on a host.
    pub checks: Option<u32>,
    /// How often a failed `verify` is tried again on the same tree.
    pub reruns: u32,
    /// Whether work that fails waits for the base, if that fails too.
    pub wait_for_base: bool,
    /// Whether each task lands as one commit.
    pub squash: bool,
    /// Whether a task may start on a dependency that is verified, and has not landed.
    pub stack: bool,
    /// Patterns for the tests. `None` means the usual places.
    pub tests: Option<Vec<String>>,
    /// Patterns for what judges the work, besides what always does.
    pub protect: Vec<String>,
    pub hold_for: Vec<ConcernKind>,
    /// The queue whose workers review this one's work.
    pub reviewer: Option<QueueName>,
    /// How often in one attempt a reviewer's objection goes back to the agent.
    pub max_objections: u32,
    /// How many tasks must fail alike for the queue to be held. With 0 it never is.
    pub hold_after_failures: u32,
    /// For tasks that have none of their own.
    pub model: Option<ModelName>,
    /// The same, for attempts after the first.
    pub retry_model: Option<ModelName>,
    /// Where work is done if there is no `repo`, unless that is each worker's own directory.
    pub workdir: Option<String>,
    #[serde(skip_serializing_if = "PullRequestSpec::is_default")]
    pub pull_requests: PullRequestSpec,
}

/// How a queue that lands by pull request follows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequestSpec {
    /// How often its forge is polled.
    pub every: Duration,
    pub auto_merge: bool,
    /// How often a failure of CI, or people's remarks, go back to the agent before a person is asked.
    pub max_rounds: u32,
    /// Whether a commit for which CI reports nothing at all is held.
    pub wait_for_ci: bool,
    /// How long CI may take before a person is told.
    pub ci_timeout: Duration,
}

impl Default for PullRequestSpec {
    fn default() -> Self {
        let ci_timeout = MINUTE * 30;
        Self { every: MINUTE, auto_merge: false, max_rounds: 5, wait_for_ci: true, ci_timeout }
    }
}

impl PullRequestSpec {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for QueueSpec {
    fn default() -> Self {
        Self {
            max_attempts: 3,
            backoff: SECOND * 2,
            max_time: None,
            max_cost: None,
            progress_within: HOUR,
            prefer: Vec::new(),
            spill_after: MINUTE * 5,
            repo: None,
            verify: None,
            on_done: None,
            verify_timeout: MINUTE * 30,
            max_fixes: 3,
            review: false,
            land: Land::Branch,
            batch: 8,
            checks: None,
            reruns: 1,
            wait_for_base: true,
            squash: false,
            stack: false,
            tests: None,
            protect: Vec::new(),
            hold_for: vec![ConcernKind::Secret, ConcernKind::Assumed],
            reviewer: None,
            max_objections: 2,
            hold_after_failures: 5,
            model: None,
            retry_model: None,
            workdir: None,
            pull_requests: PullRequestSpec::default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AccountSpec {
    pub max_daily_cost: Option<Usd>,
    pub leave: Option<Reserve>,
    pub hours: Option<Hours>,
    /// Where its credentials are kept, for naming in a fix.
    pub env_file: Option<String>,
}

impl QueueSpec {
    /// Whether anything stands between an agent's `done` and the task's.
    pub(crate) fn has_delivery(&self) -> bool {
        self.repo.is_some() || self.verify.is_some() || self.on_done.is_some() || self.review
    }

    /// Where a worker with this directory of its own does the work, unless that is in a workspace.
    pub(crate) fn workdir_for(&self, own: &str) -> Option<String> {
        self.repo.is_none().then(|| self.workdir.as_deref().unwrap_or(own).to_owned())
    }

    /// Whether a concern of this kind waits for a person. No verdict is never an approval, so work
    /// that its reviewer has not passed always does.
    pub(crate) fn holds_for(&self, kind: ConcernKind) -> bool {
        kind == ConcernKind::Unreviewed || self.hold_for.contains(&kind)
    }

    /// Whether a run of `verify` may start on a host where so many are under way.
    pub fn allows_check(&self, running: usize) -> bool {
        self.checks.is_none_or(|most| running < most as usize)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Repo {
    pub path: String,
    pub base: Option<String>,
    /// The remote whose base is the one that counts, and to which work is pushed.
    pub push: Option<String>,
    pub setup: Option<String>,
    /// Whether work in progress is pushed too, for other hosts to go on with.
    pub shared: bool,
    /// The ignored files that each workspace gets from the user's checkout, relative to its top.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copy: Vec<String>,
}

words! {
    /// Where finished work goes.
    pub enum Land {
        Branch = "branch",
        Merge = "merge",
        PullRequest = "pr",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceSpec {
    pub queue: QueueName,
    pub every: Duration,
    pub stale_after: Duration,
    pub escalate_after: Duration,
}

impl Default for SourceSpec {
    fn default() -> Self {
        let escalate_after = Heal::default().escalate_after;
        Self { queue: QueueName::default(), every: MINUTE, stale_after: DAY, escalate_after }
    }
}

/// The bounds on work that agents file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProposalSpec {
    /// For the whole fleet, from midnight UTC.
    pub per_day: u32,
    /// A person's task has depth 0, and what is proposed during a task is one deeper than it.
    pub max_depth: u32,
}

impl Default for ProposalSpec {
    fn default() -> Self {
        Self { per_day: 20, max_depth: 2 }
    }
}

/// How long what is over is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retention {
    pub events: Duration,
    pub max_events: u32,
    pub transcripts: Duration,
    pub tasks: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { events: DAY * 30, max_events: 2_000_000, transcripts: DAY * 14, tasks: DAY * 30 }
    }
}

/// Whether this can name a branch or a remote, and git cannot take it for an option or an expression.
pub fn is_git_name(name: &str) -> bool {
    let is_special = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c);
    !name.is_empty() && !name.starts_with('-') && !name.contains(is_special)
}
