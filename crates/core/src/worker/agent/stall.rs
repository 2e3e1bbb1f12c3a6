//! Telling a stall from patient work.
//!
//! Silence is not death. A stall is no output, no running tool and no CPU, all at once.

use std::time::Duration;

use crate::record::{mirror, worker as stored};
use crate::worker::Step;
use crate::{Action, Timestamp};

/// A silent agent that uses CPU has stalled after this many times `stall_after`, as it may be spinning.
const BUSY_PATIENCE: u32 = 3;
/// An idle runtime uses a little CPU. Work uses more than one part in this many.
const BUSY_SHARE: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Watch {
    /// When the agent last did something.
    heard_at: Timestamp,
    /// The last measurement since then, and the CPU time that it found.
    measured: Option<(Timestamp, Duration)>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum State {
    Listening,
    /// The holder has been asked for the agent's vitals.
    Measuring,
    Stalled,
}

impl Watch {
    pub(super) fn new(heard_at: Timestamp) -> Self {
        Self { heard_at, measured: None, state: State::Listening }
    }

    pub(super) fn is_measuring(&self) -> bool {
        self.state == State::Measuring
    }

    /// Returns how long the agent has been silent, once that is known to be a stall.
    ///
    /// A rate of CPU use takes two measurements, so one is made every half of `stall_after`.
    pub(super) fn check(&mut self, step: &mut Step) -> Option<Duration> {
        match self.state {
            State::Listening => {
                let last = self.measured.map_or(self.heard_at, |(at, _)| at);
                if step.alarm.reached(last + step.spec.heal.stall_after / 2) {
                    self.state = State::Measuring;
                    step.actions.push(Action::MeasureVitals);
                }
                None
            }
            State::Measuring => None,
            State::Stalled => {
                let silence = step.now().since(self.heard_at);
                *self = Self::new(step.now());
                Some(silence)
            }
        }
    }

    /// Takes in the CPU time of an agent that has no tool running.
    pub(super) fn measured(&mut self, cpu: Duration, stall_after: Duration, now: Timestamp) {
        let stalled = self.measured.replace((now, cpu)).is_some_and(|(then, earlier)| {
            let busy = cpu.saturating_sub(earlier) > now.since(then) / BUSY_SHARE;
            !busy || now.since(self.heard_at) >= stall_after.saturating_mul(BUSY_PATIENCE)
        });
        self.state = if stalled { State::Stalled } else { State::Listening };
    }
}

mirror!(struct Watch = stored::Watch { heard_at, measured, state });
mirror!(enum State = stored::WatchState { Listening, Measuring, Stalled });
