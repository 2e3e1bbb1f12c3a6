//! Polling each queue's forge for the tasks that have a pull request.
//!
//! A poll asks for whatever the tasks' records say is still missing, so nothing is kept here that a
//! restart could lose. With no pull request open, there is no poll and no timer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use reveille_core::delivery::{Poll, PullRequest};
use reveille_core::dispatch::HostState;
use reveille_core::forge::{Answer, Change, Request};
use reveille_core::limits::RECAP_BYTES;
use reveille_core::record::Record;
use reveille_core::settings::Land;
use reveille_core::{QueueName, Settings, Task, TaskId, Timestamp};
use reveille_store::{Read, Result};
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::transaction::Transaction;
use crate::{Effect, fact, hosts};

/// A request that the last daemon had just sent is given this long to take effect, so that the
/// first poll finds what it made.
const SETTLING: Duration = Duration::from_secs(2);

/// The tasks that follow a pull request, in whatever state they are.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Followed {
    tasks: BTreeMap<QueueName, BTreeSet<TaskId>>,
}

impl Record for Followed {}

/// Keeps the index true for a task that is being saved.
pub(super) fn index(task: &Task, tx: &mut Transaction) -> Result<()> {
    set_followed(&task.terms.queue, task.id, task.follows_pull_request(), tx)
}

fn set_followed(
    queue: &QueueName,
    id: TaskId,
    is_followed: bool,
    tx: &mut Transaction,
) -> Result<()> {
    tx.update_fact(fact::PULL_REQUESTS, |followed: &mut Followed, _| {
        let ids = followed.tasks.entry(queue.clone()).or_default();
        _ = if is_followed { ids.insert(id) } else { ids.remove(&id) };
        followed.tasks.retain(|_, ids| !ids.is_empty());
        Ok(())
    })
}

pub(crate) fn followed_tasks(store: &dyn Read) -> Result<Vec<Task>> {
    let ids = fact::read::<Followed>(store, fact::PULL_REQUESTS)?.tasks.into_values().flatten();
    BTreeSet::from_iter(ids).into_iter().filter_map(|id| store.task(id).transpose()).collect()
}

pub(crate) struct Polls {
    queues: BTreeMap<QueueName, Schedule>,
    /// Whether the index is to be read again, for queues that have no schedule yet.
    must_look: bool,
    not_before: Timestamp,
}

#[derive(Default)]
struct Schedule {
    next: Timestamp,
    is_under_way: bool,
    /// The tasks that have changed since they were last asked about.
    changed: BTreeSet<TaskId>,
    /// What was last asked for each task, and whether the forge had trouble with that.
    asked: BTreeMap<TaskId, (Option<Change>, bool)>,
}

impl Polls {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { queues: BTreeMap::new(), must_look: true, not_before: now + SETTLING }
    }

    /// Another host may have opened a pull request that this one will have to follow.
    pub(crate) fn look_again(&mut self) {
        self.must_look = true;
    }

    pub(crate) fn poll_all_soon(&mut self, now: Timestamp) {
        self.queues.values_mut().for_each(|schedule| schedule.next = now);
        self.look_again();
    }

    /// It reads the store, so the step's changes must be there already.
    pub(crate) fn run(
        &mut self,
        changed: Vec<(QueueName, TaskId)>,
        settings: &Settings,
        tx: &mut Transaction,
    ) -> Result<()> {
        let now = tx.now();
        if std::mem::take(&mut self.must_look) {
            for queue in fact::read::<Followed>(tx.read(), fact::PULL_REQUESTS)?.tasks.into_keys() {
                self.queues.entry(queue).or_default();
            }
        }
        for (queue, id) in changed {
            self.queues.entry(queue).or_default().changed.insert(id);
        }
        let mut idle = Vec::new();
        for (queue, schedule) in
            self.queues.iter_mut().filter(|(_, its)| !its.is_under_way && now >= self.not_before)
        {
            if !schedule.run(queue, settings, tx)? {
                idle.push(queue.clone());
            }
        }
        self.queues.retain(|queue, _| !idle.contains(queue));
        Ok(())
    }

    pub(crate) fn answered(
        &mut self,
        fleet: &mut Fleet,
        queue: &QueueName,
        (answers, is_regular): (Vec<Answer>, bool),
        tx: &mut Transaction,
    ) -> Result<()> {
        let settings = fleet.config.settings().clone();
        let mut schedule = self.queues.get_mut(queue);
        schedule.iter_mut().for_each(|schedule| schedule.is_under_way = false);
        for answer in answers {
            let Some(was) = tx.store.task(answer.task)? else { continue };
            if let Some((_, had_trouble)) =
                schedule.as_mut().and_then(|its| its.asked.get_mut(&was.id))
            {
                *had_trouble = answer.trouble.is_some();
            }
            let worker = was.worker.as_ref().and_then(|name| settings.workers.get(name));
            let (spec, heal) = (
                &was.rules_under(&settings).pull_requests,
                &worker.map(|its| its.heal).unwrap_or_default(),
            );
            let mut task = was.clone();
            task.hear_forge(answer, Poll { spec, heal, is_regular }, &mut tx.log);
            if task != was {
                fleet.queue.save(&task, tx)?;
                super::reviews::drop_unwanted(fleet, was.awaited_review(), &task, tx)?;
            }
        }
        Ok(())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let due =
            |its: &Schedule| if its.changed.is_empty() { its.next } else { Timestamp::default() };
        let waiting = self.queues.values().filter(|schedule| !schedule.is_under_way);
        waiting.map(|schedule| due(schedule).max(self.not_before)).min()
    }
}

impl Schedule {
    /// Begins a poll if one is called for. Returns whether the queue has anything to follow.
    fn run(
        &mut self,
        queue: &QueueName,
        settings: &Settings,
        tx: &mut Transaction,
    ) -> Result<bool> {
        let (now, changed) = (tx.now(), std::mem::take(&mut self.changed));
        let is_regular = self.next <= now;
        let mut is_urgent = false;
        for id in changed.iter().filter(|_| !is_regular) {
            is_urgent |= tx
                .store
                .task(*id)?
                .map_or(Ok(false), |task| self.has_news(&task, settings, tx.read()))?;
        }
        if !is_regular && !is_urgent {
            return Ok(true);
        }
        let all = followed(queue, tx)?;
        let Some(every) = all.first().map(|task| task.rules_under(settings).pull_requests.every)
        else {
            return Ok(false);
        };
        let limit = all.iter().filter_map(|task| task.pull_request()?.trouble()?.until).max();
        if let Some(until) = limit.filter(|until| *until > now) {
            self.next = until;
            return Ok(true);
        }
        let others = hosts::others(tx)?;
        // Of the hosts that are up, the first by name stands in for one that is not, if it has the queue.
        let is_first = !others
            .iter()
            .any(|(name, state)| *state == HostState::Up && name.as_str() < tx.host());
        let stands_in = is_first && settings.queue_or_default(queue).land == Land::PullRequest;
        let is_ours = |task: &&Task| {
            task.polling_host() == tx.host()
                || stands_in && others.get(task.polling_host()) != Some(&HostState::Up)
        };
        let mut requests = Vec::new();
        for task in all.iter().filter(is_ours) {
            if is_regular
                || changed.contains(&task.id) && self.has_news(task, settings, tx.read())?
            {
                requests.extend(request(task, settings, tx.read())?);
            }
        }
        if is_regular {
            (self.next, self.asked) = (now + every, BTreeMap::new());
        }
        self.asked
            .extend(requests.iter().map(|request| (request.task, (request.change.clone(), false))));
        self.is_under_way = !requests.is_empty();
        if self.is_under_way {
            tx.emit(Effect::PollForge { queue: queue.clone(), requests, is_regular });
        }
        Ok(true)
    }

    /// Whether it has something new to ask, or a person has had it try again. What has failed once
    /// waits for a regular poll.
    fn has_news(&self, task: &Task, settings: &Settings, store: &dyn Read) -> Result<bool> {
        let (asked, had_trouble) = self.asked.get(&task.id).cloned().unwrap_or_default();
        let change = request(task, settings, store)?.and_then(|request| request.change);
        let is_retried =
            had_trouble && task.pull_request().and_then(PullRequest::trouble).is_none();
        Ok(is_retried || change.is_some() && change != asked)
    }
}

fn followed(queue: &QueueName, tx: &mut Transaction) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for id in fact::read::<Followed>(tx.read(), fact::PULL_REQUESTS)?
        .tasks
        .remove(queue)
        .unwrap_or_default()
    {
        match tx.store.task(id)? {
            Some(task) => tasks.push(task),
            None => set_followed(queue, id, false, tx)?,
        }
    }
    Ok(tasks)
}

fn request(task: &Task, settings: &Settings, store: &dyn Read) -> Result<Option<Request>> {
    let mut request = task.forge_request(&task.rules_under(settings));
    if let Some(Change::Open(description)) = request.as_mut().and_then(|its| its.change.as_mut()) {
        (description.asked, description.checks) =
            (store.task_text(task.id, RECAP_BYTES)?, store.checks(task.id)?);
    }
    Ok(request)
}
