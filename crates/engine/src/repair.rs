//! Setting aside a record that cannot be read, so that it stops nothing else.
//!
//! | Record | What takes its place |
//! |---|---|
//! | Any that this engine has in memory | That copy. |
//! | A task | One that has failed and can be retried, unless it was done or cancelled. |
//! | A worker | A new one. What the old one ran is ended, and its task goes back to the queue. |
//! | An account | An open one. If it is still limited, the next turn shows that. |
//! | A fact | Nothing. Settings come back with the next start, and the rest are worked out again. |

use std::collections::BTreeMap;

use reveille_core::{Kind, TaskId, TaskState, Timestamp, WorkerName};
use reveille_store::{Key, Read, Result, Store, Unreadable};

use crate::fleet::Fleet;
use crate::transaction::Transaction;
use crate::{Effect, fact};

const PAGE: usize = 1000;

#[derive(Default)]
pub(crate) struct Repairs {
    /// Records that were unreadable in another transaction, and may have been replaced since.
    suspects: BTreeMap<Key, Unreadable>,
    /// Facts that the last step could not read. It may have written over them, so these are the
    /// only copies.
    lost_facts: BTreeMap<Key, Unreadable>,
    due: Option<Timestamp>,
}

impl Repairs {
    pub(crate) fn suspect(&mut self, records: Vec<Unreadable>, now: Timestamp) {
        self.due = self.due.or(records.first().map(|_| now));
        self.suspects.extend(records.into_iter().map(|record| (record.key.clone(), record)));
    }

    /// Leaves what this transaction has met since the last [`Repairs::run`] to the next step.
    pub(crate) fn defer(&mut self, tx: &Transaction) {
        let records = tx.store.take_unreadable();
        let facts = records.iter().filter(|record| matches!(record.key, Key::Fact(_)));
        self.lost_facts.extend(facts.map(|record| (record.key.clone(), record.clone())));
        self.suspect(records, tx.now());
    }

    /// Sets aside those that this transaction has met, and the suspects that are still unreadable.
    /// Returns their keys.
    pub(crate) fn run(&mut self, fleet: &mut Fleet, tx: &mut Transaction) -> Result<Vec<Key>> {
        let mut found = std::mem::take(&mut self.lost_facts);
        self.due = None;
        for (key, suspect) in std::mem::take(&mut self.suspects) {
            // Reading a record again has the store note it, if it is still unreadable.
            match &key {
                Key::Task(id) => drop(tx.store.task(*id)?),
                Key::Worker(name) => drop(tx.store.worker(name)?),
                Key::Account(name) => drop(tx.store.account(name)?),
                Key::Fact(name) if tx.store.fact(name)?.as_ref() == Some(&suspect.text) => {
                    found.insert(key, suspect);
                }
                Key::Fact(_) => {}
            }
        }
        found.extend(
            tx.store.take_unreadable().into_iter().map(|record| (record.key.clone(), record)),
        );
        found.retain(|key, _| is_ours(key, fleet, tx.host()));
        for record in found.values() {
            tracing::warn!(record = %record.key, "a record cannot be read, and is set aside");
            tx.store.set_aside(record, tx.now())?;
            replace(record, fleet, tx)?;
        }
        // Replacing a record reads it once more.
        let unrepaired = tx
            .store
            .take_unreadable()
            .into_iter()
            .filter(|record| !found.contains_key(&record.key));
        self.suspect(unrepaired.collect(), tx.now());
        Ok(found.into_keys().collect())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.due
    }
}

/// Another host's own records are left to it, because it has sound copies in memory.
fn is_ours(key: &Key, fleet: &Fleet, host: &str) -> bool {
    match key {
        Key::Task(_) | Key::Account(_) => true,
        Key::Worker(name) => host.is_empty() || fleet.config.settings().workers.contains_key(name),
        Key::Fact(name) => {
            name.split_once(' ').is_none_or(|(kind, owner)| owner == host || kind == fact::PRESENCE)
        }
    }
}

fn replace(
    Unreadable { key, why, text }: &Unreadable,
    fleet: &mut Fleet,
    tx: &mut Transaction,
) -> Result<()> {
    let message = format!("the record of {key} could not be read, and is set aside: {why}");
    let event = tx.log.record(Kind::StoreRecovered, message);
    match key {
        Key::Task(id) => {
            event.task(*id);
            let was = tx.store.task_state(*id)?;
            let Some(mut task) = tx.store.task(*id)? else { return Ok(()) };
            if was != Some(task.state()) && task.state() == TaskState::Failed {
                task.since = tx.now();
                let event = tx.log.record(Kind::TaskFailed, task.result().unwrap_or_default());
                event.task(*id).with("state", task.state()).with("by_order", false);
            }
            let holder = fleet
                .workers
                .iter()
                .find(|worker| worker.lease().is_some_and(|lease| lease.task == *id));
            if let Some(name) = holder.map(|worker| worker.name().clone()) {
                fleet.workers.schedule_advance(&name);
            }
            fleet.queue.save(&task, tx)
        }
        Key::Worker(name) => {
            event.worker(name);
            if fleet.workers.edit(name).is_some() {
                Ok(())
            } else {
                replace_worker(name, fleet, tx)
            }
        }
        Key::Account(name) => {
            fleet.accounts.rewrite(name);
            Ok(())
        }
        Key::Fact(name) if tx.store.fact(name)?.as_ref() == Some(text) => {
            tx.store.delete_fact(name)
        }
        Key::Fact(_) => Ok(()),
    }
}

fn replace_worker(name: &WorkerName, fleet: &mut Fleet, tx: &mut Transaction) -> Result<()> {
    tx.store.delete_worker(name)?;
    tx.emit(Effect::Reset(name.clone()));
    fleet.accounts.stand_down(name);
    for state in [TaskState::Running, TaskState::Verifying, TaskState::NeedsHuman] {
        for mut task in tx.store.tasks(Some(state), TaskId(0), usize::MAX)? {
            if task.lease().is_some() && task.worker.as_ref() == Some(name) {
                task.lose_worker(&mut tx.log);
                fleet.queue.save(&task, tx)?;
            }
        }
    }
    if let Some(spec) = fleet.config.settings().workers.get(name) {
        let worker = fleet.workers.ensure(name, spec.autostart, tx);
        if fleet.config.is_down() {
            worker.stop(false);
        }
    }
    Ok(())
}

/// Reads every task that is unfinished, and returns the records that cannot be read. Without this,
/// one that waits behind a long queue would be found only when its time came.
pub fn audit(store: &mut dyn Store) -> Result<Vec<Unreadable>> {
    let mut found = Vec::new();
    for &state in TaskState::ALL.iter().filter(|state| !state.is_finished()) {
        let mut after = Some(TaskId(0));
        while let Some(id) = after {
            // A transaction for each page, so that none is open for long.
            let read: Box<dyn Read> = store.read()?;
            after = read.tasks(Some(state), id, PAGE)?.last().map(|task| task.id);
            found.extend(read.take_unreadable());
        }
    }
    Ok(found)
}
