//! What an agent has running outside its turn, and ending all of that between tasks.
//!
//! Nothing that one task started is left running, so nothing of it can report on the next task.

use std::time::Duration;

use crate::record::{mirror, worker as stored};
use crate::worker::Step;
use crate::{Action, Alarm, Timestamp};

/// How long after its background jobs have ended an agent may still start a turn about them.
const LATE_TURN_WITHIN: Duration = Duration::from_secs(2);
/// How long an agent has to stop its background jobs when it is asked to.
const STOP_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Background {
    jobs: u32,
    /// An agent may start a turn by itself just after its background jobs end. Until this time it
    /// is left alone, so that such a turn is neither cut short nor taken for the next task's.
    calm_at: Timestamp,
    leftovers: Leftovers,
}

/// How far the ending of what the last task left running has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Leftovers {
    #[default]
    None,
    /// They may finish by themselves until then.
    Lingering {
        until: Timestamp,
    },
    /// The agent has been asked to stop its background jobs.
    Stopping {
        until: Timestamp,
    },
    /// The holder is ending those that the agent does not know of.
    Sweeping,
    Swept,
}

pub(crate) enum Tidying {
    NotNeeded,
    UnderWay,
    /// The agent would not stop its jobs, so they can be ended only with it.
    Refused,
    JustFinished,
}

impl Background {
    pub(crate) fn has_jobs(&self) -> bool {
        self.jobs > 0
    }

    pub(crate) fn set_jobs(&mut self, jobs: u32, now: Timestamp) {
        if self.has_jobs() && jobs == 0 {
            self.calm_at = now + LATE_TURN_WITHIN;
        }
        self.jobs = jobs;
    }

    /// Whether it is too late for the agent to start a turn about jobs that have ended.
    pub(crate) fn is_calm(&self, alarm: &mut Alarm) -> bool {
        alarm.reached(self.calm_at)
    }

    pub(super) fn restart_timers(&mut self, now: Timestamp) {
        self.calm_at = self.calm_at.min(now + LATE_TURN_WITHIN);
    }

    pub(crate) fn is_tidying(&self) -> bool {
        self.leftovers != Leftovers::None
    }

    /// What is still running at `until` is to be ended.
    pub(crate) fn begin_tidying(&mut self, until: Timestamp) {
        self.leftovers = Leftovers::Lingering { until };
    }

    pub(crate) fn mark_swept(&mut self) {
        if self.leftovers == Leftovers::Sweeping {
            self.leftovers = Leftovers::Swept;
        }
    }

    /// Takes the next step in ending the leftovers: first the agent's own jobs, then all the rest.
    pub(crate) fn tidy(&mut self, step: &mut Step) -> Tidying {
        let now = step.now();
        match self.leftovers {
            Leftovers::None => return Tidying::NotNeeded,
            Leftovers::Lingering { until } if self.has_jobs() => {
                if step.alarm.reached(until) {
                    self.leftovers = Leftovers::Stopping { until: now + STOP_WITHIN };
                    step.alarm.set(now + STOP_WITHIN);
                    step.actions.push(Action::StopBackground);
                }
            }
            Leftovers::Stopping { until } if self.has_jobs() => {
                if step.alarm.reached(until) {
                    return Tidying::Refused;
                }
            }
            Leftovers::Lingering { until } => self.sweep(until.since(now), step),
            Leftovers::Stopping { .. } => self.sweep(Duration::ZERO, step),
            Leftovers::Sweeping => {}
            Leftovers::Swept => {
                self.leftovers = Leftovers::None;
                return Tidying::JustFinished;
            }
        }
        Tidying::UnderWay
    }

    fn sweep(&mut self, grace: Duration, step: &mut Step) {
        self.leftovers = Leftovers::Sweeping;
        step.actions.push(Action::Sweep { grace });
    }
}

mirror!(struct Background = stored::Background { jobs, calm_at, leftovers });
mirror!(enum Leftovers = stored::Leftovers {
    None, Lingering { until }, Stopping { until }, Sweeping, Swept
});
