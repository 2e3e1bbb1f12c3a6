//! Noticing that the store has been restored from a backup, or replaced by an empty one.
//!
//! People and scripts still hold the ids of the tasks that it has lost, so those are not given again.

use reveille_core::health::Rollback;
use reveille_core::record::Record;
use reveille_core::{Kind, TaskId};
use reveille_store::{Read, Result, Write};
use serde::{Deserialize, Serialize};

use crate::fact;
use crate::transaction::Transaction;

/// Only a backup has this fact, and only until it is first used as a store.
const BACKUP: &str = "backup";
/// If nothing says how many ids were given after a backup, at least this many are skipped.
const MARGIN: u64 = 10_000;

#[derive(Default, Serialize, Deserialize)]
struct Latest {
    rollback: Option<Rollback>,
}

impl Record for Latest {}

pub fn mark_as_backup(copy: &mut dyn Write) -> Result<()> {
    copy.set_fact(BACKUP, "{}")
}

/// `last_given` is the greatest id that this state directory has seen given, if it has seen any.
pub(crate) fn check(last_given: Option<TaskId>, tx: &mut Transaction) -> Result<()> {
    let (last_stored, is_backup) = (tx.store.last_id()?, tx.store.fact(BACKUP)?.is_some());
    if is_backup {
        tx.store.delete_fact(BACKUP)?;
    }
    let (skip_to, last_lost) = match last_given {
        Some(given) if given > last_stored => (given, Some(given)),
        Some(given) if given == last_stored => return Ok(()),
        Some(_) | None if is_backup => {
            (TaskId((last_stored.0 + MARGIN).next_multiple_of(MARGIN)), None)
        }
        Some(_) | None => return Ok(()),
    };
    tx.store.skip_ids(skip_to)?;
    let rollback =
        Rollback { at: tx.now(), last_stored, last_lost, next_id: TaskId(skip_to.0 + 1) };
    tracing::warn!("{rollback}");
    tx.log.record(Kind::StoreRecovered, rollback.to_string());
    tx.set_fact(fact::ROLLBACK, &Latest { rollback: Some(rollback) })
}

pub(crate) fn latest(store: &dyn Read) -> Result<Option<Rollback>> {
    Ok(fact::read::<Latest>(store, fact::ROLLBACK)?.rollback)
}
