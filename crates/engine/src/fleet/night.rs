//! The night that is under way: setting its terms, keeping tasks to them, and ending it.

use std::collections::{BTreeMap, BTreeSet};

use reveille_api::Error;
use reveille_core::night::{History, LONGEST_NIGHT, Night, NightTerms, Sample};
use reveille_core::record::Record;
use reveille_core::task::Dependencies;
use reveille_core::time::span_in_words;
use reveille_core::usage::Reading;
use reveille_core::{AccountName, Kind, QueueName, Task, TaskId, TaskState, Timestamp, Usd};
use reveille_store::{News, Read, Result};
use serde::{Deserialize, Serialize};

use super::{Fleet, dependencies};
use crate::RequestError;
use crate::fact::{self, OwnFact};
use crate::transaction::Transaction;

/// How many of the tasks that wait for a person are looked at for a queue's history.
const WAITING: usize = 1000;

/// All hosts share this.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NightRecord {
    pub(crate) night: Option<Night>,
    /// The start of a night in which something has happened that no report has told.
    pub(crate) unreported_since: Option<Timestamp>,
    /// Unless this is set, no task is left for later, and none need be looked for.
    has_left_tasks: bool,
    /// The tasks that were under way when the last night ended, and may still be.
    #[serde(default)]
    pub(crate) overtime: BTreeSet<TaskId>,
    /// That night's start, until a report has told what became of them.
    #[serde(default)]
    pub(crate) overtime_since: Option<Timestamp>,
}

impl Record for NightRecord {}

impl NightRecord {
    pub(crate) fn read(store: &dyn Read) -> Result<Self> {
        fact::read(store, fact::NIGHT)
    }

    /// With no daemon, the stored one may be past its end.
    pub(crate) fn night_at(&self, now: Timestamp) -> Option<Night> {
        self.night.filter(|night| night.lasts_past(now))
    }

    pub(crate) fn left_tasks(&self, store: &dyn Read) -> Result<Vec<Task>> {
        if !self.has_left_tasks {
            return Ok(Vec::new());
        }
        let mut blocked = store.tasks(Some(TaskState::Blocked), TaskId(0), usize::MAX)?;
        blocked.retain(Task::is_left_for_later);
        Ok(blocked)
    }

    /// A person is back.
    pub(crate) fn forget_overtime(&mut self) {
        (self.overtime, self.overtime_since) = Default::default();
    }

    /// All of it that a worker's decisions depend on.
    fn as_workers_see_it(&self) -> Option<(NightTerms, bool)> {
        self.night.map(|night| (night.terms, night.is_spent()))
    }
}

pub(crate) struct Tonight {
    pub(crate) record: OwnFact<NightRecord>,
    /// Those that this step has read.
    histories: BTreeMap<QueueName, Option<History>>,
}

impl Tonight {
    pub(super) fn load(tx: &Transaction) -> Result<Self> {
        let record = OwnFact::load_named(fact::NIGHT.to_owned(), tx)?;
        Ok(Self { record, histories: BTreeMap::new() })
    }

    /// Leaves a task that is about to start for later, if there is no time for it. Returns whether it did.
    pub(super) fn turn_away(&mut self, task: &mut Task, tx: &mut Transaction) -> Result<bool> {
        let why = match self.record.night {
            _ if !task.is_new_work() => None,
            Some(night) => {
                self.history(&task.terms.queue, tx)?.and_then(|its| night.too_late(&its, tx.now()))
            }
            None => (self.record.overtime.contains(&task.id) && task.terms.schedule.is_none())
                .then(|| "the night ended before its next attempt".to_owned()),
        };
        let Some(why) = why else { return Ok(false) };
        task.leave_for_later(&why, &mut tx.log);
        self.record.overtime.remove(&task.id);
        self.record.has_left_tasks = true;
        Ok(true)
    }

    fn history(&mut self, queue: &QueueName, tx: &Transaction) -> Result<Option<History>> {
        if !self.histories.contains_key(queue) {
            self.histories.insert(queue.clone(), history(tx.read(), queue)?);
        }
        Ok(self.histories[queue])
    }

    pub(super) fn count_claim(&mut self) {
        if let Some(night) = self.record.night {
            self.record.unreported_since = Some(night.since);
        }
    }

    pub(super) fn save(&mut self, tx: &mut Transaction) -> Result<()> {
        self.histories.clear();
        self.record.save(tx)
    }
}

pub(crate) fn history(store: &dyn Read, queue: &QueueName) -> Result<Option<History>> {
    let mut tasks = store.tasks(Some(TaskState::NeedsHuman), TaskId(0), WAITING)?;
    tasks.retain(|task| task.terms.queue == *queue && task.is_in_review());
    for state in [TaskState::Done, TaskState::Failed] {
        // As many again may be reviews, which do not count.
        tasks.extend(store.latest_finished(queue, state, History::LENGTH * 2)?);
    }
    let mut samples = Vec::new();
    for task in &tasks {
        samples.extend(Sample::of(task, &store.checks(task.id)?));
    }
    Ok(History::of(samples))
}

/// Makes a change, and has every worker look again if that may concern it.
fn change(fleet: &mut Fleet, tx: &mut Transaction, change: impl FnOnce(&mut NightRecord)) {
    let before = fleet.tonight.record.as_workers_see_it();
    change(&mut fleet.tonight.record);
    if fleet.tonight.record.as_workers_see_it() != before {
        fleet.workers.schedule_all();
        tx.announce(News::Urgent);
    }
}

/// Reads what other hosts have done to it.
pub(crate) fn refresh(fleet: &mut Fleet, tx: &Transaction) -> Result<()> {
    let earlier = std::mem::replace(&mut fleet.tonight, Tonight::load(tx)?);
    if fleet.tonight.record.as_workers_see_it() != earlier.record.as_workers_see_it() {
        fleet.workers.schedule_all();
    }
    Ok(())
}

pub(super) fn spend(fleet: &mut Fleet, cost: Usd, tx: &mut Transaction) {
    if cost > Usd::ZERO && fleet.tonight.record.night.is_some() {
        change(fleet, tx, |record| record.night.iter_mut().for_each(|night| night.spent += cost));
    }
}

/// `usage` is what a check has just read, so that not even a first task starts within a reserve.
pub(crate) fn begin(
    fleet: &mut Fleet,
    terms: NightTerms,
    usage: &BTreeMap<AccountName, Vec<Reading>>,
    tx: &mut Transaction,
) -> std::result::Result<(), RequestError> {
    let now = tx.now();
    if terms.until <= now || terms.until > now + LONGEST_NIGHT {
        let longest = span_in_words(LONGEST_NIGHT);
        let why =
            format!("a night must end in the future, and within {longest}; give another --until");
        return Err(Error::invalid(why).into());
    }
    for (account, readings) in usage {
        fleet.accounts.edit(account).usage.record(readings, now);
    }
    change(fleet, tx, |record| {
        let night = Night::under(terms, record.night.as_ref(), now);
        (record.night, record.unreported_since) = (Some(night), Some(night.since));
    });
    let event = tx.log.record(Kind::NightBegan, format!("a night's terms are set: {terms}"));
    event.with("until", terms.until).with("leave", terms.leave).with("spend_usd", terms.spend);
    Ok(take_up_left_tasks(fleet, tx).map(drop)?)
}

/// A person lifts the terms. Returns the tasks that had been left for later, and now are not.
pub(crate) fn lift(fleet: &mut Fleet, tx: &mut Transaction) -> Result<Vec<TaskId>> {
    if fleet.tonight.record.night.is_some() {
        change(fleet, tx, |record| (record.night, record.unreported_since) = (None, None));
        tx.log.record(Kind::NightEnded, "a person has lifted the night's terms");
    }
    take_up_left_tasks(fleet, tx)
}

fn take_up_left_tasks(fleet: &mut Fleet, tx: &mut Transaction) -> Result<Vec<TaskId>> {
    let ids: Vec<TaskId> =
        fleet.tonight.record.left_tasks(tx.read())?.iter().map(|task| task.id).collect();
    for id in &ids {
        // Saving one may have changed those that come after it.
        let Some(mut task) = tx.store.task(*id)? else { continue };
        task.take_up(dependencies(tx.read(), &task.terms.after)?, &mut tx.log);
        fleet.queue.save(&task, tx)?;
    }
    fleet.tonight.record.has_left_tasks = false;
    fleet.tonight.record.forget_overtime();
    Ok(ids)
}

/// This comes before all else in a step, so that nothing starts after the end, and nothing that a
/// person asks for after it is left.
pub(crate) fn end_if_due(fleet: &mut Fleet, tx: &mut Transaction) -> Result<()> {
    if fleet.tonight.record.night.is_none_or(|night| night.lasts_past(tx.now())) {
        return Ok(());
    }
    tx.log.record(Kind::NightEnded, "the night has ended");
    change(fleet, tx, |record| record.night = None);
    for state in [TaskState::Blocked, TaskState::Queued] {
        for mut task in tx.store.tasks(Some(state), TaskId(0), usize::MAX)? {
            // A schedule goes on after the night, and would skip every run while its last one waited.
            if task.terms.schedule.is_none() {
                task.leave_for_later("the night ended before it could start", &mut tx.log);
            } else if task.is_left_for_later() {
                task.take_up(Dependencies::Done, &mut tx.log);
            }
            fleet.queue.save(&task, tx)?;
            fleet.tonight.record.has_left_tasks = true;
        }
    }
    for state in [TaskState::Running, TaskState::Verifying] {
        let under_way = tx.store.tasks(Some(state), TaskId(0), usize::MAX)?;
        fleet.tonight.record.overtime.extend(under_way.iter().map(|task| task.id));
    }
    Ok(())
}
