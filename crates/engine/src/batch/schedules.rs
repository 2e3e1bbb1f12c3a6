//! Adding scheduled tasks as they fall due.

use std::collections::BTreeMap;

use reveille_core::{Alarm, Kind, TaskId, Timestamp};
use reveille_store::Result;
use serde::{Deserialize, Serialize};

use super::Batch;
use crate::fleet::fact;

const SCHEDULES: &str = "schedules";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Progress {
    /// Its cron and zone. One that is changed starts from then, and misses nothing.
    timing: (String, Option<String>),
    /// Nothing up to this time is due again, even if the clock is set back.
    seen_to: Timestamp,
    task: Option<TaskId>,
}

impl Batch<'_> {
    /// However many runs were missed, one is made up. None is added while the last is unfinished.
    pub(super) fn run_schedules(&mut self) -> Result<()> {
        if self.fleet.schedules_at.take_if(|time| *time <= self.now).is_none()
            || self.fleet.standing.down
        {
            return Ok(());
        }
        let stored: BTreeMap<String, Progress> = fact(&*self.store, SCHEDULES)?;
        let (mut all, mut alarm) = (stored.clone(), Alarm::at(self.now));
        for (name, spec) in &self.fleet.settings.clone().schedules {
            let timing = (spec.cron.clone(), spec.zone.clone());
            let progress = all.entry(name.clone()).or_insert(Progress {
                timing: timing.clone(),
                seen_to: self.now,
                task: None,
            });
            if progress.timing != timing {
                (progress.timing, progress.seen_to) = (timing, self.now);
            }
            while spec.next(progress.seen_to).is_ok_and(|due| alarm.reached(due)) {
                progress.seen_to = self.now;
                match progress
                    .task
                    .map(|id| self.store.task(id))
                    .transpose()?
                    .flatten()
                    .filter(|task| !task.state().is_finished())
                {
                    Some(last) => {
                        let message = format!(
                            "schedule {name} is skipped, as its last task is still {}",
                            last.state()
                        );
                        self.log.record(Kind::ScheduleSkipped, message).task(last.id);
                    }
                    None => {
                        progress.task = Some(self.add_task(&spec.text, None, spec.terms.clone())?)
                    }
                }
            }
        }
        self.fleet.schedules_at = alarm.next();
        if all == stored { Ok(()) } else { self.set_fact(SCHEDULES, &all) }
    }
}
