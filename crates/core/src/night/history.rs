//! What a queue's latest tasks say of its next.

use std::cmp::Reverse;
use std::time::Duration;

use crate::delivery::Check;
use crate::{Task, TaskState, Timestamp, Usd};

/// A task that has run to an end.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    ended_at: Timestamp,
    /// That of its agent and of its checks, with no wait in it.
    time: Duration,
    cost: Usd,
    has_failed: bool,
}

impl Sample {
    /// Work that only waits for a person counts as finished. A review or a plan is no guide to
    /// other tasks, and nor is a task that never ran, or that a person ended.
    pub fn of(task: &Task, checks: &[Check]) -> Option<Self> {
        let has_failed = task.state() == TaskState::Failed;
        let has_ended = has_failed
            || task.state() == TaskState::Done
            || task.is_in_review()
            || task.is_with_forge();
        let counts = has_ended && task.attempts > 0 && !task.only_reads() && !task.ended_by_order();
        let time = task.time_used() + checks.iter().map(|check| check.took).sum();
        counts.then_some(Self { ended_at: task.since, time, cost: task.cost, has_failed })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History {
    pub tasks: usize,
    pub failed: usize,
    /// The medians of those that did not fail.
    pub time: Duration,
    pub cost: Usd,
}

impl History {
    /// How many of the latest tasks it goes by.
    pub const LENGTH: usize = 20;

    /// `None` unless one of them succeeded.
    pub fn of(mut samples: Vec<Sample>) -> Option<Self> {
        samples.sort_by_key(|sample| Reverse(sample.ended_at));
        samples.truncate(Self::LENGTH);
        let good = || samples.iter().filter(|sample| !sample.has_failed);
        Some(Self {
            tasks: samples.len(),
            failed: samples.len() - good().count(),
            time: median(good().map(|sample| sample.time).collect())?,
            cost: median(good().map(|sample| sample.cost).collect())?,
        })
    }
}

fn median<T: Ord + Copy>(mut values: Vec<T>) -> Option<T> {
    values.sort();
    values.get(values.len() / 2).copied()
}
