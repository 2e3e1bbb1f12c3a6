//! What the caller gives the dispatcher for one step.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Base;
use crate::breaker::Breakers;
use crate::delivery::{CheckHistory, Precedents};
use crate::merge_queue::Rulings;
use crate::settings::{Heal, QueueSpec};
use crate::task::Conditions;
use crate::{Alarm, Log, Settings, Task, TaskId, WorkerName};

/// All that one step of the dispatcher may read and change, besides the dispatcher itself.
pub struct Round<'a> {
    /// This host's own.
    pub settings: &'a Settings,
    /// Empty unless the store is shared.
    pub host: &'a str,
    /// A host that is not among these has fallen silent, or has been forgotten.
    pub other_hosts: &'a BTreeMap<String, HostState>,
    /// Every task that is `verifying`, on any host.
    pub tasks: &'a mut [Task],
    pub history: &'a dyn CheckHistory,
    pub breakers: &'a Breakers,
    /// How many of this host's workers are running `verify`.
    pub checks_by_workers: usize,
    pub log: &'a mut Log,
    pub alarm: Alarm,
    /// Jitter for backoffs.
    pub noise: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostState {
    Up,
    /// A person has stopped it.
    Down,
}

impl Round<'_> {
    pub(super) fn find(&self, id: TaskId) -> Option<usize> {
        self.tasks.iter().position(|task| task.id == id)
    }

    /// Whether this host's dispatcher has the task.
    pub(super) fn is_ours(&self, index: usize) -> bool {
        self.tasks[index].delivering_host() == Some(self.host)
    }

    pub(super) fn ours_on(&self, base: &Base) -> Vec<usize> {
        let is_on =
            |index: &usize| self.is_ours(*index) && self.base(*index).as_ref() == Some(base);
        (0..self.tasks.len()).filter(is_on).collect()
    }

    /// Whether this host could deliver a task that another has.
    pub(super) fn can_reach(&self, index: usize) -> bool {
        let task = &self.tasks[index];
        let queue = self.settings.queues.get(&task.terms.queue);
        task.delivering_host().is_some()
            && task.is_portable()
            && queue.is_some_and(|queue| {
                queue.has_delivery() && queue.repo.is_some() == task.work.is_some()
            })
    }

    /// The state of the other host that has the task, unless that has gone.
    pub(super) fn host_of(&self, index: usize) -> Option<HostState> {
        self.other_hosts.get(self.tasks[index].delivering_host()?).copied()
    }

    pub(super) fn take_over_if_abandoned(&mut self, index: usize) {
        let owner = self.tasks[index].delivering_host().filter(|owner| *owner != self.host);
        let Some(owner) = owner else { return };
        // An empty name on either side means that the store has been copied to or from a shared one.
        let was_copied = owner.is_empty() || self.host.is_empty();
        let state = self.host_of(index);
        if was_copied || state != Some(HostState::Up) && self.can_reach(index) {
            self.tasks[index].move_to(self.host);
        } else if state.is_none() && !self.tasks[index].is_portable() {
            self.tasks[index].lose_host(self.log);
        }
    }

    pub(super) fn rules(&self, index: usize) -> Cow<'_, QueueSpec> {
        let task = &self.tasks[index];
        task.rules(self.settings.queue_or_default(&task.terms.queue))
    }

    /// The worker whose environment and patience a task's errands have: its own, if that is here.
    pub(super) fn worker(&self, index: usize) -> Option<&WorkerName> {
        let (task, workers) = (&self.tasks[index], &self.settings.workers);
        let own = task.worker.as_ref().and_then(|name| workers.get_key_value(name));
        let serving = || workers.iter().find(|(_, spec)| spec.queues.contains(&task.terms.queue));
        own.or_else(serving).map(|(name, _)| name)
    }

    pub(super) fn heal(&self, index: usize) -> Heal {
        let spec = self.worker(index).and_then(|name| self.settings.workers.get(name));
        spec.map(|spec| spec.heal).unwrap_or_default()
    }

    pub(super) fn precedents(&self, index: usize) -> Precedents<'_> {
        let (rules, heal, now) = (self.rules(index), self.heal(index), self.alarm.now());
        let trusted_since = self.tasks[index].trusts_base_since(&rules, &heal, now);
        Precedents { history: self.history, red_base: None, trusted_since }
    }

    pub(super) fn base(&self, index: usize) -> Option<Base> {
        let rules = self.rules(index);
        let repo = rules.repo.as_ref()?;
        Some(Base { repo: repo.path.clone(), branch: repo.base.clone(), remote: repo.push.clone() })
    }

    /// The bases of those tasks that this host has or could take, and of which `is_wanted` holds.
    pub(super) fn bases(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<Base> {
        let counts = |index: &usize| {
            is_wanted(&self.tasks[*index]) && (self.is_ours(*index) || self.can_reach(*index))
        };
        (0..self.tasks.len()).filter(counts).filter_map(|index| self.base(index)).collect()
    }

    pub(super) fn with_task<T>(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Task, Conditions, &mut Log) -> T,
    ) -> T {
        let (rules, heal) = (&self.rules(index).into_owned(), &self.heal(index));
        let breaker = self.breakers.of(&self.tasks[index].terms.queue);
        let conditions =
            Conditions { rules, history: self.history, breaker, heal, noise: self.noise };
        change(&mut self.tasks[index], conditions, self.log)
    }

    /// A task that has been cancelled or taken over meanwhile gets no ruling.
    pub(super) fn apply(&mut self, rulings: Rulings) {
        for (id, ruling) in rulings {
            let is_landing =
                |at: &usize| self.is_ours(*at) && self.tasks[*at].landing_progress().is_some();
            if let Some(index) = self.find(id).filter(is_landing) {
                self.with_task(index, |task, conditions, log| {
                    task.take_ruling(ruling, conditions, log)
                });
            }
        }
    }
}
