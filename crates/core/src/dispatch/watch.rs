//! Watching a base that fails `verify`, on behalf of all the tasks that wait for it.
//!
//! Git cannot say when a branch moves, so the base is looked at on a timer. Now and then it is also
//! checked again, because what made it fail may have been outside the repository.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::errand::{CheckRequest, Checked, Outcome, Purpose, Revision};
use crate::settings::Heal;
use crate::time::backoff;
use crate::{Alarm, TaskId, Timestamp};

const LONGEST_REST: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct BaseWatch {
    step: Step,
    looks: u32,
    checked_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Resting { since: Timestamp },
    Looking,
    Found(Revision),
    Checking(CheckRequest),
}

impl BaseWatch {
    /// The base has just been found to fail.
    pub(super) fn new(now: Timestamp) -> Self {
        Self { step: Step::Resting { since: now }, looks: 0, checked_at: now }
    }

    /// The errand that it needs now. `task` is one of those that wait.
    pub(super) fn advance(
        &mut self,
        task: TaskId,
        command: String,
        heal: &Heal,
        alarm: &mut Alarm,
    ) -> Option<Purpose> {
        let now = alarm.now();
        if let Step::Found(base) = &self.step {
            self.step = if now.since(self.checked_at) >= heal.probe_every {
                let (revision, tasks) = (Some(base.clone()), vec![task]);
                Step::Checking(CheckRequest {
                    command,
                    revision,
                    of: Checked::Base,
                    tasks,
                    is_rerun: false,
                })
            } else {
                Step::Resting { since: now }
            };
        }
        let rest = backoff(heal.backoff, self.looks, LONGEST_REST.max(heal.backoff), 0);
        if matches!(self.step, Step::Resting { since } if alarm.reached(since + rest)) {
            self.step = Step::Looking;
        }
        match &self.step {
            Step::Looking => Some(Purpose::FindBase),
            Step::Checking(request) => Some(Purpose::Check(request.clone())),
            Step::Resting { .. } | Step::Found(_) => None,
        }
    }

    /// Returns where the base is, if the errand found that out. A verdict needs no passing on,
    /// because each task finds it among the stored checks.
    pub(super) fn hear(&mut self, outcome: Outcome, now: Timestamp) -> Option<Revision> {
        self.looks = self.looks.saturating_add(1);
        if let Outcome::FoundBase(base) = outcome {
            self.step = Step::Found(base.clone());
            return Some(base);
        }
        if matches!(self.step, Step::Checking(_)) {
            self.checked_at = now;
        }
        self.step = Step::Resting { since: now };
        None
    }

    pub(super) fn look_now(&mut self) {
        if let Step::Resting { .. } = self.step {
            self.step = Step::Looking;
        }
    }
}
