//! Deleting what is old, a little at a time. A pass begins only in a step that logs something, so an
//! idle fleet does none.

use std::time::Duration;

use reveille_core::settings::Retention;
use reveille_core::time::HOUR;
use reveille_core::{TaskId, Timestamp};
use reveille_store::{News, Result};

use crate::transaction::Transaction;

const TASKS_AT_ONCE: usize = 200;
/// Between the pieces of one pass, so that other steps get their time.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(crate) struct Pruning {
    not_before: Timestamp,
    /// How far a pass that is under way has got through the tasks.
    under_way: Option<TaskId>,
}

impl Pruning {
    pub(crate) fn prune(&mut self, keep: Retention, tx: &mut Transaction) -> Result<()> {
        let now = tx.now();
        if now < self.not_before || self.under_way.is_none() && tx.log.events().is_empty() {
            return Ok(());
        }
        let (last, oldest) = (tx.store.last_event()?, now - keep.events);
        let first_kept = tx.store.first_event_since(oldest)?.unwrap_or(last);
        let first_kept = first_kept.max(last.saturating_sub(keep.max_events.into()));
        let more = tx.store.prune_events(first_kept, oldest)?
            | tx.store.prune_transcripts(now - keep.transcripts)?;

        let (cursor, cutoff) = (self.under_way.unwrap_or(TaskId(0)), now - keep.tasks);
        let (mut old, newest) =
            (tx.store.tasks(None, cursor, TASKS_AT_ONCE)?, tx.store.last_task()?);
        old.truncate(old.iter().take_while(|task| task.added_at < cutoff).count());
        for task in old.iter().rev() {
            // A tracker's item would be run again without its task, and others would take a missing one for done.
            let is_over =
                task.state().is_finished() && task.since < cutoff && task.terms.item.is_none();
            if is_over && task.id != newest && !tx.store.has_dependents(task.id)? {
                tx.store.delete_task(task)?;
                tx.announce(News::Visible);
            }
        }
        self.under_way =
            (more || old.len() == TASKS_AT_ONCE).then(|| old.last().map_or(cursor, |task| task.id));
        self.not_before = now + if self.under_way.is_some() { PAUSE } else { HOUR.min(keep.tasks) };
        Ok(())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.under_way.map(|_| self.not_before)
    }
}
