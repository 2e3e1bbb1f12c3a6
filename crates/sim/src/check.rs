//! The invariants that the store and the log must keep. Those about kills are in `holder`.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::remedy::Wake;
use reveille_core::time::{DAY, MINUTE};
use reveille_core::{
    AccountName, Event, Kind, Lease, TaskId, TaskState, Timestamp, WorkerName, WorkerState,
};
use reveille_store::{Page, Store};

use crate::breach::{Result, ensure};
use crate::delivery::is_for_corrections;
use crate::{Summary, World};

/// More than this is a loop that burns tokens.
const CALLS_A_MINUTE: u64 = 150;
/// And more than this in one run is a loop that burns the disk.
const MOST_EVENTS: u64 = 150_000;

/// What the world has been promised, and what it has read in the log.
#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) acknowledged: BTreeSet<TaskId>,
    pub(crate) told: BTreeSet<u64>,
    leases: BTreeMap<TaskId, u64>,
    done: BTreeSet<TaskId>,
    reviews: BTreeSet<TaskId>,
    /// When each task that is finished became so.
    finished_at: BTreeMap<TaskId, Timestamp>,
    /// The tasks whose agents have reported a failure, which alone may cost an attempt.
    reported_failure: BTreeSet<TaskId>,
    open_incidents: BTreeSet<String>,
    /// The places in the log of the events that are due to be notified, and of those that have been.
    due: BTreeSet<u64>,
    pub(crate) notified: BTreeSet<u64>,
    /// How many tasks have failed on nobody's order, and how many of those an incident has counted.
    failures: (u64, u64),
    /// Those tasks, and the ones that a breaker has named, whose failures it may tell in their place.
    failed: Vec<TaskId>,
    suspects: BTreeSet<TaskId>,
    /// The workers whose agents have started, and not exited.
    started: BTreeSet<WorkerName>,
    /// The start of the present minute, and how many model calls had been made by then.
    minute: (Timestamp, u64),
    /// For each account at a usage limit, the workers that have been chosen to try for it.
    canaries: BTreeMap<AccountName, BTreeSet<WorkerName>>,
    /// Whether the store has changed since it was checked, and if not, when its next hold is due.
    pub(crate) unchecked: bool,
    next_wake: Option<Timestamp>,
    pub(crate) summary: Summary,
}

impl World {
    pub(crate) fn check(&mut self) -> Result {
        let now = self.now;
        if !(now - MINUTE..=now).contains(&self.ledger.minute.0) {
            self.ledger.minute = (now, self.calls);
        }
        ensure(self.calls - self.ledger.minute.1 <= CALLS_A_MINUTE, || {
            "the model is being called in a loop".to_owned()
        })?;
        ensure(self.ledger.summary.events < MOST_EVENTS, || {
            "the log grows without end".to_owned()
        })?;
        let due = self.ledger.next_wake.take_if(|time| *time <= now).is_some();
        if !std::mem::take(&mut self.ledger.unchecked) && !due {
            return Ok(());
        }
        let read = self.store.as_mut().unwrap().read().unwrap();
        let events = read
            .events(&Page::After { seq: self.ledger.summary.events, limit: usize::MAX }.into())
            .unwrap();
        let mut held = BTreeSet::new();
        for worker in read.workers().unwrap() {
            let (name, state) = (worker.name(), worker.state());
            let live = self.hosts.iter().any(|host| host.workers.contains(name) && host.is_live());
            let valid = worker.lease().filter(|lease| {
                read.task(lease.task).unwrap().and_then(|task| task.lease()) == Some(*lease)
            });
            ensure(valid.is_none_or(|lease| held.insert(lease.task)), || {
                format!("{name} shares its lease")
            })?;
            let waiting = !matches!(state, WorkerState::Idle | WorkerState::Working);
            ensure(waiting == worker.hold().is_some(), || {
                format!("{name} is {state}, with the hold {:?}", worker.hold())
            })?;
            let obeyed = self.unanswered.is_empty()
                && self.hosts.len() == 1
                && live
                && self.holders[name].sent.is_some();
            if state == WorkerState::Idle && obeyed {
                self.holders.get_mut(name).unwrap().ordered.clear();
            }
            if let Some(Wake::At(time)) = worker
                .hold()
                .map(|hold| hold.wake)
                .filter(|_| live && self.holders[name].sent.is_some())
            {
                let late = time + MINUTE;
                self.ledger.next_wake =
                    Some(self.ledger.next_wake.map_or(late, |next| next.min(late)));
                ensure(late > now, || format!("{name}'s hold is overdue: {:?}", worker.hold()))?;
            }
        }
        let active = [TaskState::Running, TaskState::Verifying]
            .map(|state| read.tasks(Some(state), TaskId(0), usize::MAX).unwrap());
        for task in active.iter().flatten() {
            let has_host = self.hosts.iter().any(|host| task.delivering_host() == Some(&host.name));
            ensure(held.contains(&task.id) != has_host, || {
                format!("task {} is {}, and no worker or host has it", task.id, task.state())
            })?;
        }
        drop(read);
        events.into_iter().try_for_each(|(seq, event)| {
            self.ledger.summary.events = seq;
            if matches!(
                event.kind,
                Kind::IncidentOpened | Kind::IncidentCleared | Kind::NightReport
            ) {
                self.ledger.due.insert(seq);
                self.ledger.summary.notifications += 1;
            }
            self.check_delivery(&event)?;
            self.check_event(&event)
        })
    }

    fn check_event(&mut self, event: &Event) -> Result {
        let (ledger, id) = (&mut self.ledger, event.task.unwrap_or(TaskId(0)));
        if let Some(state) =
            event.detail::<TaskState>("state").filter(|_| event.kind.as_str().starts_with("task."))
        {
            let since = ledger.finished_at.remove(&id).unwrap_or(event.at);
            ledger.finished_at.extend(state.is_finished().then_some((id, since)));
        }
        let incident = || format!("{} {}", event.details["check"], event.details["subject"]);
        match event.kind {
            Kind::TaskAdded => {
                ledger.summary.tasks += 1;
                ledger.reviews.extend(event.details.contains_key("review_of").then_some(id));
            }
            Kind::AgentStarted => {
                ensure(ledger.started.insert(event.worker.clone().unwrap()), || {
                    "an agent's start was acted on twice".to_owned()
                })?
            }
            Kind::AgentExited => _ = ledger.started.remove(event.worker.as_ref().unwrap()),
            Kind::HostSilent => ledger.summary.hosts_given_up += 1,
            Kind::TaskLanded => ledger.summary.landings += 1,
            Kind::AgentKilled => ledger.summary.kills += 1,
            Kind::DaemonStarted => ledger.summary.daemon_starts += 1,
            // A limit on one model leaves the account's gate as it is.
            Kind::AccountClosed | Kind::AccountOpened if event.details.contains_key("model") => {}
            Kind::AccountClosed if event.details["hold"] == "usage-limit" => {
                ledger.canaries.entry(event.detail("account").unwrap()).or_default();
            }
            Kind::AccountClosed | Kind::AccountOpened => {
                ledger.canaries.remove(event.detail::<&str>("account").unwrap());
            }
            // A worker that mends its login does so as the canary.
            Kind::AccountCanary | Kind::WorkerRemedy => {
                ledger.canaries.values_mut().for_each(|chosen| chosen.extend(event.worker.clone()))
            }
            Kind::TaskClaimed => {
                let worker = event.worker.as_ref().unwrap();
                let chosen = ledger.canaries.get(&self.settings.workers[worker].account);
                ensure(chosen.is_none_or(|chosen| chosen.contains(worker)), || {
                    format!("{worker} claimed a task while its account was at its limit")
                })?;

                let token = event.detail("lease");
                ensure(ledger.leases.insert(id, token.unwrap()) < token, || {
                    format!("task {id}'s token did not grow")
                })?;
            }
            Kind::WorkerReported if event.message.starts_with("fail") => {
                ledger.reported_failure.extend([id])
            }
            Kind::TaskAttemptFailed => {
                let gave_no_verdict = event.message.contains("neither `done` nor `fail`");
                ensure(
                    ledger.reported_failure.remove(&id)
                        || is_for_corrections(event)
                        || gave_no_verdict,
                    || format!("a fault cost task {id} an attempt"),
                )?
            }
            Kind::TaskDone => {
                ensure(ledger.done.insert(id), || format!("task {id} was done twice"))?;
                let lease = Lease { task: id, token: ledger.leases[&id] };
                // Work that is reported under one lease may be delivered under another.
                let rules = &self.repository.rules;
                let delivers = rules.repo.is_some()
                    || rules.verify.is_some()
                    || rules.on_done.is_some()
                    || rules.review
                    || self.terms.is_some();
                let counts =
                    |reported: &Lease| *reported == lease || delivers && reported.task == id;
                // A person may call a task done on its agent's last words.
                let reported =
                    self.holders.values().any(|holder| holder.finished.iter().any(counts))
                        || ["OK", ""].contains(&event.message.as_str())
                        || event.message.starts_with("it objects")
                            && ledger.reported_failure.remove(&id);
                ensure(reported, || {
                    format!("task {id} was done, but not by a report under its lease")
                })?;
            }
            // The failure of a review is told as the question about the work.
            Kind::TaskFailed
                if event.details["by_order"] == false
                    && !event.details.contains_key("review_of") =>
            {
                ledger.failures.0 += 1;
                ledger.failed.push(id);
            }
            Kind::IncidentOpened if event.details["check"] == "failed" => {
                let first_word =
                    event.detail::<&str>("problem").and_then(|problem| problem.split(' ').next());
                ledger.failures.1 += first_word.and_then(|count| count.parse().ok()).unwrap_or(1);
            }
            Kind::IncidentOpened
                if event.details["severity"] == "error" && event.details["check"] != "failing" =>
            {
                if event.details["check"] == "breaker" {
                    let named =
                        event.message.split("failed alike").next().unwrap().split([' ', ',']);
                    ledger.suspects.extend(named.filter_map(|word| word.parse::<TaskId>().ok()));
                    ledger.summary.breaker_trips += 1;
                }
                ensure(ledger.open_incidents.insert(incident()), || {
                    format!("{} was told twice", incident())
                })?;
            }
            Kind::IncidentCleared => ledger.open_incidents.retain(|open| *open != incident()),
            _ => {}
        }
        Ok(())
    }

    /// Long after the last fault, nothing may be left to do, and nothing may be going on.
    pub(crate) fn check_at_rest(&mut self) -> Result {
        let (calls, read) = (self.calls, self.store.as_mut().unwrap().read().unwrap());
        let tasks = read.tasks(None, TaskId(0), 1 << 30).unwrap();
        let expired = self
            .ledger
            .finished_at
            .iter()
            .filter(|(_, at)| **at + self.settings.retention.tasks < self.now);
        let stored: BTreeSet<TaskId> =
            tasks.iter().map(|task| task.id).chain(expired.map(|(id, _)| *id)).collect();
        ensure(stored == &self.ledger.acknowledged | &self.ledger.reviews, || {
            "the tasks stored are not those that were acknowledged".to_owned()
        })?;
        for task in tasks {
            ensure(task.state().is_finished(), || {
                format!("task {} is still {}: {task:?}", task.id, task.state())
            })?;
        }
        for worker in read.workers().unwrap() {
            ensure(worker.state() == WorkerState::Idle, || {
                format!("a worker has not come to rest: {worker:?}")
            })?;
        }
        for account in read.accounts().unwrap() {
            ensure(!account.is_closed() && account.canary().is_none(), || {
                format!("an account is still held: {account:?}")
            })?;
        }
        drop(read);
        let unread: Vec<_> = self.ledger.told.difference(&self.read).collect();
        ensure(unread.is_empty(), || format!("these messages were never read: {unread:?}"))?;
        ensure(self.ledger.open_incidents.is_empty(), || {
            format!("these never cleared: {:?}", self.ledger.open_incidents)
        })?;
        let unsent: Vec<_> = self.ledger.due.difference(&self.ledger.notified).collect();
        ensure(unsent.is_empty(), || format!("these events were never notified: {unsent:?}"))?;
        let (failed, told) = self.ledger.failures;
        let named =
            self.ledger.failed.iter().filter(|id| self.ledger.suspects.contains(id)).count();
        ensure((told..=told + named as u64).contains(&failed), || {
            format!("{failed} tasks failed, and a person was told of {told}")
        })?;
        let errands = self.runners.begun;
        self.live(DAY)?;
        ensure(self.runners.begun == errands, || "the idle fleet ran an errand".to_owned())?;
        ensure(
            self.calls == calls && self.hosts.iter().all(|host| host.engine.is_healthy()),
            || "the idle fleet called a model, or is not healthy".to_owned(),
        )
    }

    pub(crate) fn timeline(&mut self) -> String {
        let length =
            std::env::var("TIMELINE").ok().and_then(|length| length.parse().ok()).unwrap_or(25);
        let events = self.read().events(&Page::Last(length).into()).unwrap();
        let line = |(_, Event { at, kind, worker, task, message, .. }): &(u64, Event)| {
            let (worker, task) = (
                worker.as_ref().map_or("", |name| name.as_str()),
                task.map_or(String::new(), |id| id.to_string()),
            );
            format!("{at} {kind:<20} {worker:<3}{task:<5}{message:.110}\n")
        };
        events.iter().map(line).collect()
    }
}
