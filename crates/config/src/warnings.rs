//! What a config may say, but probably does not mean.

use std::collections::BTreeMap;
use std::path::Path;

use reveille_core::settings::WorkerSpec;
use reveille_core::{AccountName, QueueName, Settings, WorkerName};

use crate::{Config, Program, SharedStore};

pub(crate) fn find(config: &Config, has_table: impl Fn(&str) -> bool) -> Vec<String> {
    let no_worker = config
        .programs
        .is_empty()
        .then(|| "there is no worker; add [worker.NAME] with agent = \"claude\"".to_owned());
    ignored_prompts(config)
        .chain(queues_outside_git(&config.settings, has_table))
        .chain(shared_workdirs(config))
        .chain(partly_sandboxed_queues(&config.settings))
        .chain(unknown_cost(&config.settings))
        .chain(unkept_reserves(config))
        .chain(unpushed_queues(config))
        .chain(config.store.as_ref().and_then(SharedStore::warning))
        .chain(no_worker)
        .collect()
}

/// A queue takes nothing from `default`, so one with no table has no repository and no check.
fn queues_outside_git(settings: &Settings, has_table: impl Fn(&str) -> bool) -> Vec<String> {
    let Some((model, _)) = settings.queues.iter().find(|(_, queue)| queue.repo.is_some()) else {
        return Vec::new();
    };
    let bare = settings
        .queues
        .keys()
        .filter(|name| !has_table(name.as_str()) && !settings.is_for_reviews(name));
    let warn = |name: &QueueName| {
        let (worker, spec) =
            settings.workers.iter().find(|(_, spec)| spec.queues.contains(name))?;
        Some(format!(
            "queue {name} has no table, so {worker} does its tasks in {}, with no branch and no verify. \
             Give [queue.{name}] the keys of [queue.{model}], or none if that is meant",
            spec.workdir
        ))
    };
    bare.filter_map(warn).collect()
}

/// A task that has begun can go to any worker of its queue.
fn partly_sandboxed_queues(settings: &Settings) -> impl Iterator<Item = String> {
    settings.queues.keys().filter_map(|queue| {
        let serving = || settings.workers.iter().filter(|(_, spec)| spec.queues.contains(queue));
        let one = |wanted| serving().find(|(_, spec)| spec.is_sandboxed == wanted).map(|it| it.0);
        let (inside, outside) = one(true).zip(one(false))?;
        Some(format!(
            "{outside} has no sandbox, and may run what {inside} has written for queue {queue}; \
             give both `sandbox = true`"
        ))
    })
}

/// An adopted agent has the arguments and the directory that its user gave it.
fn launched(config: &Config) -> impl Iterator<Item = (&WorkerName, &Program)> {
    config.programs.iter().filter(|(_, program)| !program.adopted)
}

fn ignored_prompts(config: &Config) -> impl Iterator<Item = String> {
    launched(config)
        .filter(|(_, program)| {
            program.args.iter().any(|arg| arg.starts_with("--append-system-prompt"))
        })
        .map(|(name, _)| {
            format!(
                "{name}'s --append-system-prompt has no effect; move its text to `instructions`"
            )
        })
}

fn shared_workdirs(config: &Config) -> impl Iterator<Item = String> {
    let mut users: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
    for (name, program) in launched(config) {
        let queues = &config.settings.workers[name].queues;
        let always_in_workspace = !queues.is_empty()
            && queues.iter().all(|queue| config.settings.queue(queue).repo.is_some());
        if !always_in_workspace {
            users.entry(&program.workdir).or_default().push(name.as_str());
        }
    }
    users.into_iter().filter(|(_, names)| names.len() > 1).map(|(dir, names)| {
        let shown = if names.len() > 4 {
            format!("{} and {} more", names[..3].join(", "), names.len() - 3)
        } else {
            names.join(", ")
        };
        format!(
            "{shown} share the workdir {}, and can undo each other's edits; workdir = \"work/{{name}}\" gives each its own",
            dir.display()
        )
    })
}

/// Only the first such worker is named, since one table can make thousands.
fn unknown_cost(settings: &Settings) -> Option<String> {
    let has_limit = |spec: &WorkerSpec| {
        settings.account(&spec.account).max_daily_cost.is_some()
            || spec.queues.iter().any(|queue| settings.queue(queue).max_cost.is_some())
    };
    let mut workers = settings.workers.iter();
    let (name, spec) = workers.find(|(_, spec)| has_limit(spec) && !has_known_cost(spec))?;
    Some(format!(
        "{name} has a cost limit, and {} may report no cost; give the worker a `price`",
        spec.agent
    ))
}

fn unkept_reserves(config: &Config) -> impl Iterator<Item = String> {
    let with_reserve = config.settings.accounts.iter().filter(|(_, spec)| spec.leave.is_some());
    with_reserve.filter_map(|(account, _)| {
        let why = config.why_no_usage(account)?;
        Some(format!("account {account} has `leave`, which cannot be promised: {why}; max_daily_cost can bound it instead"))
    })
}

impl Config {
    /// Why some worker of an account will not report how much of its usage windows is used.
    pub fn why_no_usage(&self, account: &AccountName) -> Option<String> {
        let mut workers = self.settings.workers.iter().filter(|(_, spec)| spec.account == *account);
        workers.find_map(|(name, spec)| {
            let (agent, program) =
                (reveille_agents::profile(spec.agent.as_str()).ok()?, self.programs.get(name)?);
            let is_set =
                |variable: &&str| program.variable(variable).is_some_and(|key| !key.is_empty());
            let why = match agent.api_key_variable.filter(is_set) {
                _ if !agent.reports_usage => format!("its agent, {}, gives none", agent.name),
                _ if spec.pane.is_some() => "it is in a pane".to_owned(),
                Some(variable) => format!("it has {variable}, and an API key has no such windows"),
                None => return None,
            };
            Some(format!("{name} reports no usage, because {why}"))
        })
    }
}

/// Whether a limit on cost can be kept for such a worker. A command is taken to cost nothing.
pub fn has_known_cost(spec: &WorkerSpec) -> bool {
    spec.one_shot
        || spec.price.is_some()
        || reveille_agents::profile(spec.agent.as_str()).is_ok_and(|agent| agent.reports_cost)
}

fn unpushed_queues(config: &Config) -> impl Iterator<Item = String> {
    let queues = config.settings.queues.iter().filter(|_| config.store.is_some());
    queues.filter(|(_, queue)| queue.repo.as_ref().is_some_and(|repo| !repo.shared)).map(
        |(name, _)| format!("queue {name} has no `push`, so its work cannot move between hosts"),
    )
}
