//! Adding scheduled tasks as they fall due.

use std::collections::BTreeMap;

use reveille_core::record::{Record, Upgrade};
use reveille_core::schedule::ScheduleSpec;
use reveille_core::{Alarm, Kind, Settings, TaskId, Timestamp};
use reveille_store::Result;
use serde::{Deserialize, Serialize};

use crate::fact;
use crate::fleet::Queue;
use crate::transaction::Transaction;

pub(crate) struct Schedules {
    due: Option<Timestamp>,
}

/// All hosts share this, so each run is added once.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AllProgress {
    schedules: BTreeMap<String, Progress>,
}

impl Record for AllProgress {
    const UPGRADES: &[Upgrade] = &[|fields| fact::nest(fields, "schedules")];
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Progress {
    /// Its cron and zone. One that is changed starts from then, and misses nothing.
    timing: (String, Option<String>),
    /// Nothing up to this time is due again, even if the clock is set back.
    seen_to: Timestamp,
    task: Option<TaskId>,
}

impl Schedules {
    pub(crate) fn due_at(time: Timestamp) -> Self {
        Self { due: Some(time) }
    }

    /// Nothing is added until the next start.
    pub(crate) fn suspend(&mut self) {
        self.due = None;
    }

    pub(crate) fn run(
        &mut self,
        settings: &Settings,
        queue: &mut Queue,
        tx: &mut Transaction,
    ) -> Result<()> {
        if self.due.is_none_or(|time| time > tx.now()) {
            return Ok(());
        }
        let mut alarm = Alarm::at(tx.now());
        tx.update_fact(fact::SCHEDULES, |all: &mut AllProgress, tx| {
            let specs = settings.schedules.iter();
            for (name, spec) in specs.filter(|(name, _)| !settings.projects.holds(name)) {
                let timing = (spec.cron.clone(), spec.zone.clone());
                let fresh = || Progress { timing: timing.clone(), seen_to: tx.now(), task: None };
                let progress = all.schedules.entry(name.clone()).or_insert_with(fresh);
                if progress.timing != timing {
                    (progress.timing, progress.seen_to) = (timing, tx.now());
                }
                while spec.next(progress.seen_to).is_ok_and(|due| alarm.reached(due)) {
                    progress.run(name, spec, queue, tx)?;
                }
            }
            Ok(())
        })?;
        self.due = alarm.next();
        Ok(())
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.due
    }
}

impl Progress {
    /// However many runs were missed, one is made up. None is added while the last is unfinished.
    fn run(
        &mut self,
        name: &str,
        spec: &ScheduleSpec,
        queue: &mut Queue,
        tx: &mut Transaction,
    ) -> Result<()> {
        self.seen_to = tx.now();
        let last = self.task.map(|id| tx.store.task_state(id)).transpose()?.flatten();
        match last.filter(|state| !state.is_finished()) {
            Some(state) => {
                let message =
                    format!("schedule {name} is skipped, as its last task is still {state}");
                tx.log.record(Kind::ScheduleSkipped, message).task(self.task);
            }
            None => self.task = Some(queue.add(&spec.text, None, spec.terms.clone(), tx)?),
        }
        Ok(())
    }
}
