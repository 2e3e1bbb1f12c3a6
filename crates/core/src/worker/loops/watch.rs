//! Deciding that repeated calls are a loop, and what follows from that.
//!
//! ```text
//! Counting ─▶ Warned ─▶ Heard ─▶ Stopped
//! ```
//!
//! The agent is warned, interrupted or stopped only when two fingerprints of its workspace are equal,
//! and it has been round its whole cycle between them. A new call, a wait, a changed workspace or a
//! fingerprint that cannot be taken all lead back to `Counting`.

use super::recent::RecentCalls;
use crate::observation::{EndedCall, Fingerprint};
use crate::record::{mirror, worker as stored};
use crate::{LaunchId, TaskId};

/// The fewest repeats between two fingerprints. An agent may fairly try once or twice more after a warning.
const SHORTEST_ROUND: u32 = 3;
/// How often a task goes on after its agent has stopped itself for repeating calls.
const MOST_OWN_STOPS: u32 = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LoopWatch {
    /// The task that the calls were made for.
    task: Option<TaskId>,
    calls: RecentCalls,
    stage: Stage,
    /// The workspace as it was found since the calls began to repeat.
    fingerprint: Option<Fingerprint>,
    comparison: Comparison,
    /// How often the agent has stopped itself for repeating calls.
    own_stops: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Stage {
    #[default]
    Counting,
    /// A warning has been sent, and the agent has yet to read it.
    Warned,
    Heard,
    /// Its turn has been interrupted, and a person is asked once that has ended.
    Stopped,
}

/// How far the next comparison of the workspace has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Comparison {
    /// The repeats after the first `from` were certainly made since the last fingerprint.
    Waiting {
        from: u32,
    },
    Asked(LaunchId),
    /// The first fingerprint has come, and has yet to be acted on.
    Begun,
    /// A later one has come, equal to the first, and has yet to be acted on.
    Unchanged,
    /// The agent's output is read a little late, so the calls that are seen now may be older than the
    /// fingerprint. They are not counted until a mark has come back through that output.
    CatchingUp,
}

impl Default for Comparison {
    fn default() -> Self {
        Self::Waiting { from: 0 }
    }
}

/// What the watch needs its worker to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// Have a fingerprint taken, and pass its id to [`LoopWatch::asked`].
    Fingerprint,
    /// Put a mark in the agent's output, and call [`LoopWatch::caught_up`] when it is read.
    Mark,
    /// Send the warning, and a mark after it.
    Warn,
    /// The agent cannot read the warning in this turn, so end the turn.
    InterruptToWarn,
    Stop,
}

impl LoopWatch {
    pub(crate) fn call_ended(&mut self, call: EndedCall, task: Option<TaskId>) {
        self.follow(task);
        self.calls.add(call);
        if self.calls.repeats() == 0 {
            self.restart_count();
        }
    }

    /// Returns whether the task is to go on, now that its agent has stopped itself.
    pub(super) fn overrule_own_stop(&mut self, task: TaskId) -> bool {
        self.follow(Some(task));
        self.own_stops = self.own_stops.saturating_add(1);
        self.own_stops <= MOST_OWN_STOPS
    }

    fn follow(&mut self, task: Option<TaskId>) {
        if self.task != task {
            *self = Self { task, ..Self::default() };
        }
    }

    pub(crate) fn reset(&mut self) {
        *self = Self::default();
    }

    fn restart_count(&mut self) {
        self.calls.restart_count();
        (self.stage, self.fingerprint, self.comparison) = Default::default();
    }

    pub(super) fn asked(&mut self, id: LaunchId) {
        self.comparison = Comparison::Asked(id);
    }

    /// `None` means that it could not be taken, which is never evidence of a loop.
    pub(super) fn fingerprint_taken(&mut self, id: LaunchId, found: Option<Fingerprint>) {
        if self.comparison != Comparison::Asked(id) {
            return;
        }
        match (self.fingerprint, found) {
            (None, Some(_)) => (self.fingerprint, self.comparison) = (found, Comparison::Begun),
            (Some(first), Some(found)) if first == found => self.comparison = Comparison::Unchanged,
            (Some(_), Some(_)) | (_, None) => self.restart_count(),
        }
    }

    /// All that the agent did before the last fingerprint has been seen.
    pub(crate) fn caught_up(&mut self) {
        if self.comparison == Comparison::CatchingUp {
            self.count_from_here();
        }
    }

    /// What has been asked for may never be answered, as after a restart of the daemon.
    pub(crate) fn stop_waiting_for_answers(&mut self) {
        if matches!(self.comparison, Comparison::Asked(_) | Comparison::CatchingUp) {
            self.count_from_here();
        }
    }

    /// The agent has read all that it has been sent. Returns whether a warning was among that.
    pub(crate) fn input_read(&mut self) -> bool {
        let was_warned = self.stage == Stage::Warned;
        if was_warned {
            self.stage = Stage::Heard;
            self.count_from_here();
        }
        was_warned
    }

    fn count_from_here(&mut self) {
        self.comparison = Comparison::Waiting { from: self.calls.repeats() };
    }

    pub(super) fn next_need(&mut self, max_repeats: u32) -> Option<Need> {
        let (stage, need) = match (self.comparison, self.stage) {
            (Comparison::Waiting { from }, _) => {
                let due = self.fingerprint_due(from, max_repeats)?;
                return (self.calls.repeats() >= due).then_some(Need::Fingerprint);
            }
            (Comparison::Asked(_) | Comparison::CatchingUp, _) | (_, Stage::Stopped) => {
                return None;
            }
            (Comparison::Begun, stage) => (stage, Need::Mark),
            (Comparison::Unchanged, Stage::Counting) => (Stage::Warned, Need::Warn),
            (Comparison::Unchanged, Stage::Warned) => (Stage::Warned, Need::InterruptToWarn),
            (Comparison::Unchanged, Stage::Heard) => (Stage::Stopped, Need::Stop),
        };
        (self.stage, self.comparison) = (stage, Comparison::CatchingUp);
        Some(need)
    }

    /// After how many repeats the next fingerprint is taken.
    fn fingerprint_due(&self, from: u32, max_repeats: u32) -> Option<u32> {
        // The first call that is counted may have begun before the last fingerprint.
        let round = SHORTEST_ROUND.max(self.calls.cycle_length() + 1);
        match (self.stage, self.fingerprint) {
            (Stage::Counting, None) => Some(max_repeats.div_ceil(3)),
            (Stage::Counting, Some(_)) => Some(max_repeats.max(from.saturating_add(round))),
            (Stage::Warned, _) => Some(from.saturating_add(round + SHORTEST_ROUND)),
            (Stage::Heard, _) => Some(from.saturating_add(round)),
            (Stage::Stopped, _) => None,
        }
    }

    pub(super) fn task(&self) -> Option<TaskId> {
        self.task
    }

    pub(super) fn has_stopped_agent(&self) -> bool {
        self.stage == Stage::Stopped
    }

    /// The calls, their results, and how often each was made.
    pub(super) fn show(&self) -> String {
        self.calls.to_string()
    }
}

mirror!(struct LoopWatch = stored::LoopWatch {
    task, calls, stage, fingerprint, comparison, own_stops
});
mirror!(enum Stage = stored::LoopStage { Counting, Warned, Heard, Stopped });
mirror!(enum Comparison = stored::Comparison {
    Waiting { from }, Asked(id), Begun, Unchanged, CatchingUp
});
