//! Telling a stall from patient work, and the ladder of remedies for one.
//!
//! Silence is not death. A stall is no output, no running tool and no CPU, all at once.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::heal::Cause;
use super::{Step, Worker};
use crate::action::Grounds;
use crate::observation::Vitals;
use crate::time::span_in_words;
use crate::{Action, Kind, Timestamp};

/// CPU alone puts the ladder off for no more than this many times `stall_after`.
const CPU_BUYS: u32 = 3;
/// An idle runtime uses a little CPU. Work uses more than one part in this many.
const BUSY_SHARE: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Watch {
    /// When the agent last did something.
    heard_at: Timestamp,
    /// The last measurement since then, and the CPU time that it found.
    measured: Option<(Timestamp, Duration)>,
    measuring: bool,
    confirmed: bool,
}

impl From<Timestamp> for Watch {
    fn from(heard_at: Timestamp) -> Self {
        Self { heard_at, measured: None, measuring: false, confirmed: false }
    }
}

impl Worker {
    /// Measures halfway to `stall_after`, so that the verdict at the end has a CPU rate to go on.
    pub(super) fn watch_for_stall(&mut self, step: &mut Step) {
        let Some(turn) = self.turn_mut() else { return };
        let watch = &mut turn.watch;
        if watch.confirmed {
            let silence = step.now().since(watch.heard_at);
            *watch = Watch::from(step.now());
            return self.climb_ladder(silence, step);
        }
        let last = watch.measured.map_or(watch.heard_at, |(at, _)| at);
        if !watch.measuring && step.alarm.reached(last + step.spec.heal.stall_after / 2) {
            watch.measuring = true;
            step.actions.push(Action::MeasureVitals);
        }
    }

    pub(super) fn measured(&mut self, vitals: Vitals, step: &mut Step) {
        let (now, one_shot) = (step.now(), self.is_one_shot(step));
        let Some(turn) = self.turn_mut().filter(|turn| turn.watch.measuring) else { return };
        // A command is itself the tool. A suspended agent will never collect its tool's result.
        if (one_shot || turn.tools_running) && !vitals.suspended {
            turn.watch = Watch::from(now);
            return;
        }
        let watch = &mut turn.watch;
        watch.measuring = false;
        if let Some((at, cpu)) = watch.measured.replace((now, vitals.cpu)) {
            let busy = vitals.cpu.saturating_sub(cpu) > now.since(at) / BUSY_SHARE;
            watch.confirmed =
                !busy || now.since(watch.heard_at) >= step.spec.heal.stall_after * CPU_BUYS;
        }
    }

    fn climb_ladder(&mut self, silence: Duration, step: &mut Step) {
        let detail =
            format!("no output, no running tool and no progress for {}", span_in_words(silence));
        self.tries.stalls += 1;
        self.record_fault(Cause::Stall.as_str(), &detail, step);
        self.enter_trouble(Cause::Stall, &detail, super::heal::Stage::Confirm, step);
        let one_shot = self.is_one_shot(step);
        let remedy = match self.tries.stalls {
            1 if !one_shot => {
                self.interrupt(Grounds::Stall, step);
                "interrupting the turn, to retry in place"
            }
            ..=2 => {
                self.kill(Grounds::Stall, step);
                "relaunching, to resume the conversation"
            }
            3 => {
                self.kill(Grounds::Stall, step);
                self.restart_conversation(step);
                "relaunching, with a fresh conversation"
            }
            _ => {
                self.kill(Grounds::Stall, step);
                self.blame_task("it stalled", step);
                return self.give_up(step);
            }
        };
        self.record(Kind::WorkerRemedy, remedy, step.log);
    }
}
