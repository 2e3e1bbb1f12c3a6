//! One stretch of an agent's work.

use std::time::Duration;

use super::requests::Requests;
use super::stall::Watch;
use crate::action::Grounds;
use crate::observation::Vitals;
use crate::record::{mirror, worker as stored};
use crate::settings::Heal;
use crate::worker::Step;
use crate::{Action, Timestamp, Usd};

/// How long an agent has to honour an interrupt before it is killed.
const INTERRUPT_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Turn {
    purpose: Purpose,
    course: Course,
    replied: bool,
    tools_running: bool,
    tool_denied: bool,
    cost: Usd,
    watch: Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    Task,
    /// Messages, a resident's own work, or a turn that the agent began by itself with no task.
    Chat,
    /// To see whether a turn can run.
    Probe,
    Clear,
    Compact,
}

impl Purpose {
    /// Whether the turn only maintains the conversation, and so shows nothing about a fault.
    pub(crate) fn is_upkeep(self) -> bool {
        match self {
            Self::Clear | Self::Compact => true,
            Self::Task | Self::Chat | Self::Probe => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Course {
    Running(Requests),
    /// It has been told to stop, and is killed on `grounds` if it does not.
    Interrupted {
        since: Timestamp,
        grounds: Grounds,
    },
}

impl Turn {
    pub(super) fn new(purpose: Purpose, now: Timestamp) -> Self {
        Self {
            purpose,
            course: Course::Running(Requests::default()),
            replied: false,
            tools_running: false,
            tool_denied: false,
            cost: Usd::ZERO,
            watch: Watch::new(now),
        }
    }

    pub(crate) fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(crate) fn has_replied(&self) -> bool {
        self.replied
    }

    pub(crate) fn had_tool_denied(&self) -> bool {
        self.tool_denied
    }

    pub(crate) fn cost(&self) -> Usd {
        self.cost
    }

    /// Returns whether this is its first reply.
    pub(super) fn mark_replied(&mut self) -> bool {
        !std::mem::replace(&mut self.replied, true)
    }

    pub(crate) fn mark_active(&mut self, now: Timestamp) {
        self.watch = Watch::new(now);
    }

    pub(crate) fn mark_tool_denied(&mut self) {
        self.tool_denied = true;
    }

    pub(crate) fn set_tools_running(&mut self, running: bool) {
        self.tools_running = running;
    }

    pub(crate) fn spend(&mut self, cost: Usd) {
        self.cost += cost;
    }

    /// Why it has been told to stop, if it has.
    pub(crate) fn interrupted_for(&self) -> Option<Grounds> {
        if let Course::Interrupted { grounds, .. } = self.course { Some(grounds) } else { None }
    }

    /// When it is killed for not having stopped, and on what grounds.
    pub(crate) fn kill_deadline(&self, heal: &Heal) -> Option<(Timestamp, Grounds)> {
        let Course::Interrupted { since, grounds } = self.course else { return None };
        Some((since + INTERRUPT_WITHIN.min(heal.stall_after), grounds))
    }

    /// Tells the agent to stop, unless it has been told already.
    pub(crate) fn interrupt(&mut self, grounds: Grounds, step: &mut Step) {
        if self.interrupted_for().is_none() {
            self.course = Course::Interrupted { since: step.now(), grounds };
            step.actions.push(Action::Interrupt);
        }
    }

    /// `None` once it has been told to stop, as it is then allowed no more tool calls.
    pub(crate) fn requests_mut(&mut self) -> Option<&mut Requests> {
        if let Course::Running(requests) = &mut self.course { Some(requests) } else { None }
    }

    /// Gives the agent the answer to its first request. The wait for that was not its silence.
    pub(crate) fn answer_request(&mut self, answer: Action, step: &mut Step) {
        self.requests_mut().and_then(Requests::take_first);
        self.mark_active(step.now());
        if let Action::Deny { stop, .. } = answer {
            self.mark_tool_denied();
            // A denial that stops the turn is an interrupt. An agent that ignores it has stalled.
            if stop {
                self.course = Course::Interrupted { since: step.now(), grounds: Grounds::Stall };
            }
        }
        step.actions.push(answer);
    }

    /// Returns how long the agent has been silent, once that is known to be a stall.
    pub(crate) fn check_for_stall(&mut self, step: &mut Step) -> Option<Duration> {
        match self.course {
            Course::Running(_) => self.watch.check(step),
            Course::Interrupted { .. } => None,
        }
    }

    pub(crate) fn measured(&mut self, vitals: Vitals, one_shot: bool, step: &Step) {
        if !self.watch.is_measuring() {
            return;
        }
        // A running tool is a sign of life, and a command counts as one. But an agent that is
        // suspended will never collect its tool's result.
        if (one_shot || self.tools_running) && !vitals.suspended {
            self.mark_active(step.now());
        } else {
            self.watch.measured(vitals.cpu, step.spec.heal.stall_after, step.now());
        }
    }

    pub(super) fn restart_timers(&mut self, now: Timestamp) {
        self.mark_active(now);
        if let Course::Interrupted { since, .. } = &mut self.course {
            *since = now;
        }
    }
}

mirror!(struct Turn = stored::Turn {
    purpose, course, replied, tools_running, tool_denied, cost, watch
});
mirror!(enum Purpose = stored::Purpose { Task, Chat, Probe, Clear, Compact });
mirror!(enum Course = stored::Course { Running(requests), Interrupted { since, grounds } });
