//! The state of each worker, queue, account and host.

use std::collections::BTreeSet;

use reveille_api::view;
use reveille_core::AccountName;
use reveille_core::account::ModelLimit;
use reveille_core::night::Night;
use reveille_core::rest::Allowance;
use reveille_core::task::Question;
use reveille_core::usage::{Reserve, Window};
use reveille_core::{Account, QueueName, Settings, TaskState, Worker};

use super::{Reader, Result, inbox};
use crate::fleet::breakers;
use crate::fleet::night::NightRecord;
use crate::hosts::Presence;
use crate::{fact, version};

impl Reader<'_> {
    pub(super) fn status(&self, daemon: view::Daemon, workers: &[Worker]) -> Result<view::Status> {
        let settings = self.settings()?;
        let serving = |queue: &QueueName| {
            let specs = workers.iter().filter_map(|worker| settings.workers.get(worker.name()));
            specs.filter(|spec| spec.queues.contains(queue)).count()
        };
        let shown = workers.iter().filter_map(|worker| self.worker(worker, settings).transpose());
        let mut workers: Vec<view::Worker> = shown.collect::<Result<_>>()?;
        // builder-2 comes before builder-10.
        workers.sort_by_cached_key(|worker| {
            let stem = worker.name.as_str().trim_end_matches(|c: char| c.is_ascii_digit());
            (stem.to_owned(), worker.name.as_str().len())
        });
        let mut counts = self.store.counts()?;
        let names: BTreeSet<_> = settings.queues.keys().chain(counts.keys()).cloned().collect();
        let (listed, idle): (Vec<_>, Vec<_>) = self.projects()?.into_iter().partition(|project| {
            project.has_workers
                || project.added
                || project.tasks.keys().any(|state| !state.is_finished())
        });
        let place = |queue: &QueueName, among: &[view::Project]| {
            let name = settings.projects.name_of(queue);
            among.iter().position(|project| project.name == name)
        };
        let mut names: Vec<_> =
            names.into_iter().filter(|name| place(name, &idle).is_none()).collect();
        names.sort_by_key(|name| place(name, &listed));
        let queues = names.into_iter().map(|name| {
            let counts = counts.remove(&name).unwrap_or_default();
            let tasks = TaskState::ALL
                .iter()
                .map(|state| (*state, counts.get(state).copied().unwrap_or(0)))
                .collect();
            let trip = breakers::in_force(self.trip(&name)?, &name, self.store)?;
            Ok(view::Queue {
                hold: self.hold(trip.map(|trip| trip.hold).as_ref()),
                queued_since: self.store.due_since(&name, TaskState::Queued)?,
                workers: serving(&name),
                project: settings.projects.name_of(&name),
                name: name.short(),
                full_name: name,
                tasks,
            })
        });
        let queues = queues.collect::<Result<_>>()?;
        let host = |(name, Presence { heard_at, silent, down, .. })| view::Host {
            name,
            heard_at,
            silent,
            down,
        };
        let hosts = fact::of_all_hosts(self.store, fact::PRESENCE)?.into_iter().map(host).collect();
        let record = NightRecord::read(self.store)?;
        let night = record.night_at(self.now).map(|Night { terms, since, spent }| view::Night {
            since,
            until: terms.until,
            leave_percent: terms.leave.map(Reserve::percent),
            spend_usd: terms.spend,
            spent_usd: spent,
        });
        let (accounts, left_for_later) =
            (self.accounts()?, record.left_tasks(self.store)?.len() as u64);
        Ok(view::Status {
            daemon,
            workers,
            queues,
            accounts,
            hosts,
            projects: listed,
            night,
            left_for_later,
        })
    }

    pub(super) fn accounts(&self) -> Result<Vec<view::Account>> {
        let (night, now) = (NightRecord::read(self.store)?.night, self.now);
        let show = |(name, spec): (&AccountName, _)| {
            let account = &self.store.account(name)?.unwrap_or_else(|| Account::new(name.clone()));
            let allowance = Allowance { account, spec, night: night.as_ref() };
            let warning = account.warning.filter(|warning| warning.resets_at > now);
            let window = |window: &Window| view::Usage {
                window: window.name(),
                window_secs: window.length.as_secs(),
                used_percent: window.used_percent,
                resets_at: window.resets_at,
            };
            let model_limit = |limit: &ModelLimit| view::ModelLimit {
                model: limit.model.to_string(),
                resets_at: limit.resets_at(),
                hold: view::Hold::new(&limit.hold(name), now),
            };
            Ok(view::Account {
                name: name.clone(),
                hold: self.hold(allowance.hold(now).as_ref()),
                canary: account.canary().cloned(),
                resets_at: account.resets_at().or(warning.map(|warning| warning.resets_at)),
                near_limit: warning.is_some(),
                used_percent: warning.and_then(|warning| warning.used_percent),
                cost_today_usd: account.spent_today(now),
                usage: account.usage.windows(now).map(window).collect(),
                leave_percent: allowance.reserve(now).map(Reserve::percent),
                model_limits: account.model_limits.in_force(now).map(model_limit).collect(),
            })
        };
        self.settings()?.accounts.iter().map(show).collect()
    }

    fn worker(&self, worker: &Worker, settings: &Settings) -> Result<Option<view::Worker>> {
        let Some(spec) = settings.workers.get(worker.name()) else { return Ok(None) };
        let task = worker.lease().filter(|_| !worker.is_out_of_touch()).map(|lease| lease.task);
        let in_hand = task.map(|id| self.store.task(id)).transpose()?.flatten();
        let asked = |question: &Question| view::WorkerQuestion {
            question: inbox::question(question, worker.name(), usize::MAX),
            version: version::of_worker(worker),
            choices: question.choices().into(),
        };
        Ok(Some(view::Worker {
            question: worker.question().map(asked),
            project: in_hand.map(|task| self.project_of(&task)).transpose()?,
            name: worker.name().clone(),
            state: worker.state(),
            since: worker.since(),
            task,
            host: if worker.host.is_empty() { &settings.host } else { &worker.host }.clone(),
            agent_pid: worker.agent_pid(),
            account: worker.account(spec).clone(),
            hold: self.hold(worker.hold()),
            agent: spec.agent.clone(),
            in_pane: spec.pane.is_some(),
            sandboxed: worker.is_sandboxed(spec),
            queues: spec.short_queues(),
            paused: worker.is_paused(),
            restarting: worker.is_restarting(),
            messages_waiting: worker.messages_waiting(),
            unrecognised_messages: worker.unrecognised(),
        }))
    }
}
