//! Between tasks: ending what the last one left running, and emptying the conversation.
//!
//! Nothing of one task outlives this, so nothing of it can report on the next.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::agent::Loaded;
use super::decide::Check;
use super::turn::Purpose;
use super::{Duty, Standing, Step, Worker};
use crate::{Action, Timestamp};

const STOP_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Leftovers {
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

impl Worker {
    pub(super) fn tidy(&mut self, step: &mut Step) -> Check {
        let Some(agent) = &mut self.agent else { return Continue(()) };
        let now = step.now();
        match agent.leftovers {
            Leftovers::None => return Continue(()),
            Leftovers::Lingering { until } if agent.background > 0 => {
                if step.alarm.reached(until) {
                    agent.leftovers = Leftovers::Stopping { until: now + STOP_WITHIN };
                    step.alarm.reached(now + STOP_WITHIN);
                    step.actions.push(Action::StopBackground);
                }
            }
            Leftovers::Stopping { until } if agent.background > 0 => {
                if step.alarm.reached(until) {
                    return Break(self.retire("it would not stop its background jobs", step));
                }
            }
            Leftovers::Lingering { until } => {
                agent.leftovers = Leftovers::Sweeping;
                step.actions.push(Action::Sweep { grace: until.since(now) });
            }
            Leftovers::Stopping { .. } => {
                agent.leftovers = Leftovers::Sweeping;
                step.actions.push(Action::Sweep { grace: Duration::ZERO });
            }
            Leftovers::Sweeping => {}
            Leftovers::Swept => {
                agent.leftovers = Leftovers::None;
                // Clearing now, and not when the next task comes, keeps it off that task's path.
                if step.spec.keeps_context()
                    || self.job.is_some()
                    || agent.loaded == Loaded::Blank
                    || self.duty != Duty::Serve
                {
                    return Continue(());
                }
                self.chat.conversation = None;
                return Break(self.begin_turn(Purpose::Clear, [Action::Clear], step));
            }
        }
        Break(Standing::Working)
    }
}
