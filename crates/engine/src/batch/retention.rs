//! Deleting what is old, a little at a time. It rides on other work, so an idle fleet does none.

use std::time::Duration;

use reveille_core::time::HOUR;
use reveille_core::{TaskId, Timestamp};
use reveille_store::{News, Result};

use super::Batch;

const TASKS_AT_ONCE: usize = 200;
const BREATH: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(crate) struct Pruning {
    not_before: Timestamp,
    /// How far a pass that is under way has got through the tasks.
    under_way: Option<TaskId>,
}

impl Pruning {
    pub(crate) fn due(&self) -> Option<Timestamp> {
        self.under_way.map(|_| self.not_before)
    }
}

impl Batch<'_> {
    pub(super) fn prune(&mut self) -> Result<()> {
        let Pruning { not_before, under_way } = self.fleet.pruning;
        if self.now < not_before || under_way.is_none() && self.log.events().is_empty() {
            return Ok(());
        }
        let keep = self.fleet.settings.retention;
        let (last, oldest) = (self.store.last_event()?, self.now - keep.events);
        let below = self
            .store
            .first_event_since(oldest)?
            .unwrap_or(last)
            .max(last.saturating_sub(keep.max_events.into()));
        let more = self.store.prune_events(below, oldest)?
            | self.store.prune_transcripts(self.now - keep.transcripts)?;

        let (cursor, cutoff, newest) =
            (under_way.unwrap_or(TaskId(0)), self.now - keep.tasks, self.store.last_task()?);
        let old: Vec<_> = self
            .store
            .tasks(None, cursor, TASKS_AT_ONCE)?
            .into_iter()
            .take_while(|task| task.added_at < cutoff)
            .collect();
        for task in old.iter().rev() {
            // A tracker's item would be run again without its task, and others would take a missing one for done.
            let is_over =
                task.state().is_finished() && task.since < cutoff && task.terms.item.is_none();
            if is_over && task.id != newest && self.store.dependents(task.id)?.is_empty() {
                self.store.delete_task(task)?;
                self.announce(News::Visible);
            }
        }
        let under_way =
            (more || old.len() == TASKS_AT_ONCE).then(|| old.last().map_or(cursor, |task| task.id));
        let rest = if under_way.is_some() { BREATH } else { HOUR.min(keep.tasks) };
        self.fleet.pruning = Pruning { not_before: self.now + rest, under_way };
        Ok(())
    }
}
