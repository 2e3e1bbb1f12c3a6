//! Watching whether a night has anything left that can run, and sending its report once it has not.

use std::time::Duration;

use reveille_core::health::Host;
use reveille_core::night::Night;
use reveille_core::remedy::{Hold, Reason};
use reveille_core::rest::Allowance;
use reveille_core::{Account, Task, TaskId, TaskState, Timestamp, Worker};
use reveille_store::{Read, Result};

use crate::fact::OwnFact;
use crate::fleet::Fleet;
use crate::fleet::night::NightRecord;
use crate::hosts::whole_fleet;
use crate::transaction::Transaction;
use crate::view::{self, Occasion};

/// A busy fleet is looked at no more often than this.
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct NightWatch {
    due: Option<Timestamp>,
    has_work: bool,
}

impl NightWatch {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { due: Some(now + PAUSE), has_work: false }
    }

    /// Something has happened that may have changed what can run.
    pub(crate) fn look_soon(&mut self, now: Timestamp) {
        self.due = Some(self.due.map_or(now + PAUSE, |due| due.min(now + PAUSE)));
    }

    /// It reads the store, so the step's changes must be there already. While `awaits_tracker`, a
    /// tracker may be about to bring work.
    pub(crate) fn run(
        &mut self,
        fleet: &mut Fleet,
        machine: &Host,
        awaits_tracker: bool,
        tx: &mut Transaction,
    ) -> Result<()> {
        let (now, record) = (tx.now(), &mut fleet.tonight.record);
        let is_due = self.due.take_if(|due| *due <= now).is_some();
        let has_ended = record.night.is_none() && record.unreported_since.is_some();
        match record.night {
            _ if fleet.config.is_down() => {
                (self.due, self.has_work) = (None, false);
                record.forget_overtime();
                return record.save(tx);
            }
            None if !has_ended && record.overtime.is_empty() => {
                (self.due, self.has_work) = (None, false)
            }
            None if is_due || has_ended => self.has_work = look_at_overtime(record, tx.read())?,
            Some(night) if is_due => {
                self.has_work = awaits_tracker || has_work(tx.read(), &night, now)?
            }
            Some(_) | None => return Ok(()),
        }
        let report = match (record.night, self.has_work) {
            (Some(_), true) => None,
            (Some(_), false) => {
                record.unreported_since.take().map(|since| (since, Occasion::NothingLeft))
            }
            (None, _) if has_ended => {
                let since = record.unreported_since.take();
                record.overtime_since = since.filter(|_| self.has_work);
                since.map(|since| (since, Occasion::End))
            }
            (None, true) => None,
            (None, false) => record.overtime_since.take().map(|since| (since, Occasion::Overtime)),
        };
        record.save(tx)?;
        report.map_or(Ok(()), |(since, occasion)| {
            view::log_night_report(since, occasion, fleet.config.settings(), machine, tx)
        })
    }

    /// Whether a night has something left that can run, or that was running when it ended.
    pub(crate) fn has_work(&self) -> bool {
        self.has_work
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.due
    }
}

/// Forgets the tasks that have come to an end since the night did. Returns whether any is still at work.
fn look_at_overtime(record: &mut OwnFact<NightRecord>, store: &dyn Read) -> Result<bool> {
    let mut is_at_work = false;
    for id in record.overtime.clone() {
        let Some(task) =
            store.task(id)?.filter(|task| !task.state().is_finished() && task.question().is_none())
        else {
            record.overtime.remove(&id);
            continue;
        };
        let review = task.awaited_review().map(|id| store.task_state(id)).transpose()?.flatten();
        is_at_work |= match review.unwrap_or(task.state()) {
            TaskState::Verifying => is_moving(&task),
            state => state == TaskState::Running,
        };
    }
    Ok(is_at_work)
}

/// Whether anything is under way, or can start before the night ends with no help from a person.
fn has_work(store: &dyn Read, night: &Night, now: Timestamp) -> Result<bool> {
    let (settings, until) = (whole_fleet(store)?, night.terms.until);
    let schedules = settings.schedules.values();
    if schedules.filter_map(|spec| spec.next(now).ok()).any(|due| due < until)
        || store.next_in_backoff()?.is_some()
        || store.tasks(Some(TaskState::Verifying), TaskId(0), usize::MAX)?.iter().any(is_moving)
    {
        return Ok(true);
    }
    for worker in store.workers()? {
        let Some(spec) = settings.workers.get(worker.name()) else { continue };
        let name = worker.account(spec);
        let account = &store.account(name)?.unwrap_or_else(|| Account::new(name.clone()));
        let allowance = Allowance { account, spec: &settings.account(name), night: Some(night) };
        let can_start =
            worker.is_dependable() && allowance.next_start(now).is_some_and(|start| start < until);
        if worker.lease().is_some()
            && (worker.state().is_available() || can_start && !waits_for_answer(&worker))
        {
            return Ok(true);
        }
        let fits = |task: &Task| {
            let limit = account.model_limits.against_task(task, worker.name(), &settings, now);
            limit.and_then(|limit| limit.resets_at()).is_none_or(|reset| reset < until)
        };
        for queue in
            spec.queues.iter().filter(|queue| can_start && !settings.projects.holds(queue.as_str()))
        {
            if store
                .next_task_that(queue, None, &fits)?
                .or(store.next_task_that(queue, Some(worker.name()), &fits)?)
                .is_some()
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether a delivery goes on by itself. One that waits for another task does if that one does.
fn is_moving(task: &Task) -> bool {
    let is_refused =
        task.pull_request().and_then(|pull| pull.trouble()).is_some_and(|its| its.needs_person);
    let needs_person =
        |hold: Hold| is_refused || matches!(hold.kind, Reason::RedBase | Reason::CiSilent);
    !task.awaits_another_task()
        && task.awaited_merge().is_none()
        && !task.obstacle().is_some_and(needs_person)
}

fn waits_for_answer(worker: &Worker) -> bool {
    worker.hold().is_some_and(|hold| hold.kind == Reason::Question)
}
