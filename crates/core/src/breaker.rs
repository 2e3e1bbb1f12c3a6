//! Holding a queue whose tasks fail alike, before the cause has used up every task's attempts.
//!
//! The first `hold_after_failures` tasks to fail in one way may use all of their attempts, since the
//! fault could still be theirs. While they are the last word, every other task waits, but for one that
//! is tried now and then at no cost. Any task that gets through ends the hold.
//!
//! Where workers serve many projects, a queue is held in the same way while its workspaces cannot be
//! made ready. Otherwise each of its tasks would take a worker from the others, and wait with it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::record::Record;
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::QueueSpec;
use crate::task::Question;
use crate::text::{clip, quote, share_most_words};
use crate::time::{MINUTE, backoff};
use crate::{QueueName, Settings, Task, TaskId, TaskState, Timestamp};

/// The greatest `hold_after_failures`.
pub const MOST_FAILURES: u32 = 100;
/// How many different causes are remembered at once.
const CAUSES: usize = 16;

/// Those of the queues that have had a failure since their last success.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakers {
    queues: BTreeMap<QueueName, Breaker>,
}

impl Record for Breakers {}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breaker {
    causes: Vec<Cause>,
    /// The last task to be claimed that had not failed in the commonest way, and when.
    last_try: Option<(TaskId, Timestamp)>,
    /// How many of those there have been since another task was last charged for a known cause.
    tries: u32,
    /// Whether the next try is due now, whatever the time.
    is_hurried: bool,
    /// Why no workspace can be made ready, and since when.
    #[serde(default)]
    obstacle: Option<(String, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Cause {
    /// That of the first failure.
    reason: String,
    /// Each task that has failed so, and when it first did.
    failures: Vec<(TaskId, Timestamp)>,
}

/// A breaker that holds its queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trip {
    /// The tasks whose failures tripped it. They are not held.
    pub suspects: Vec<TaskId>,
    /// The task that was last tried. It may go on with its attempt, as after feedback.
    pub last_try: Option<TaskId>,
    pub next_try_at: Timestamp,
    pub hold: Hold,
}

impl Breakers {
    pub fn of(&self, queue: &QueueName) -> &Breaker {
        static CLOSED: Breaker = Breaker {
            causes: Vec::new(),
            last_try: None,
            tries: 0,
            is_hurried: false,
            obstacle: None,
        };
        self.queues.get(queue).unwrap_or(&CLOSED)
    }

    pub fn has_failures(&self, queue: &QueueName) -> bool {
        self.queues.contains_key(queue)
    }

    pub fn trip(&self, queue: &QueueName, settings: &Settings) -> Option<Trip> {
        self.queues.get(queue)?.trip(settings.queue_or_default(queue), settings.probe_every(queue))
    }

    /// Whether [`Self::observe`] could change anything. It is asked of every task, so it is cheap.
    pub fn is_concerned_by(&self, task: &Task) -> bool {
        task.failure().is_some() || self.has_failures(&task.terms.queue)
    }

    /// Takes in a task that has just left the state `was`.
    pub fn observe(&mut self, task: &Task, was: TaskState, now: Timestamp) {
        let queue = &task.terms.queue;
        let has_got_through =
            task.state() == TaskState::Done || matches!(task.question(), Some(Question::Review(_)));
        if let Some(reason) = task.failure() {
            self.queues.entry(queue.clone()).or_default().count(task.id, reason, now);
        } else if has_got_through && self.of(queue).obstacle.is_none() {
            self.reset(queue);
        } else if let Some(breaker) = self.queues.get_mut(queue)
            && was == TaskState::Queued
            && task.lease().is_some()
        {
            breaker.claimed(task, now);
        }
    }

    /// Holds the queue, because a workspace for one of its tasks could not be made ready.
    pub fn obstruct(&mut self, queue: &QueueName, why: &str, now: Timestamp) {
        let obstacle = &mut self.queues.entry(queue.clone()).or_default().obstacle;
        let since = obstacle.take().map_or(now, |(_, since)| since);
        *obstacle = Some((why.to_owned(), since));
    }

    pub fn reset(&mut self, queue: &QueueName) {
        self.queues.remove(queue);
    }

    /// Has each held queue try a task at once, because a person may have mended the cause.
    pub fn hurry(&mut self) {
        self.queues.values_mut().for_each(|breaker| breaker.is_hurried = true);
    }
}

impl Breaker {
    pub fn is_obstructed(&self) -> bool {
        self.obstacle.is_some()
    }

    fn count(&mut self, task: TaskId, reason: &str, now: Timestamp) {
        let reason = quote(reason);
        let Some(cause) = self.causes.iter_mut().find(|cause| are_alike(&cause.reason, &reason))
        else {
            if self.causes.len() >= CAUSES {
                let rarest = (0..CAUSES).min_by_key(|index| self.causes[*index].failures.len());
                self.causes.remove(rarest.unwrap_or(0));
            }
            return self.causes.push(Cause { reason, failures: vec![(task, now)] });
        };
        if !cause.has(task) && cause.failures.len() < MOST_FAILURES as usize {
            cause.failures.push((task, now));
            (self.tries, self.is_hurried) = (0, false);
        }
    }

    fn claimed(&mut self, task: &Task, now: Timestamp) {
        let goes_on = task.has_begun() && self.last_try.is_some_and(|(last, _)| last == task.id);
        let commonest = self.causes.iter().max_by_key(|cause| cause.failures.len());
        if !goes_on && !commonest.is_some_and(|cause| cause.has(task.id)) {
            self.last_try = Some((task.id, now));
            (self.tries, self.is_hurried) = (self.tries.saturating_add(1), false);
        }
    }

    /// The cause for which it holds the queue, with the failures that tripped it.
    fn tripped_by(&self, rules: &QueueSpec) -> Option<(&str, &[(TaskId, Timestamp)])> {
        let needed = Some(rules.hold_after_failures as usize).filter(|needed| *needed > 0)?;
        self.causes.iter().find_map(|cause| Some((&*cause.reason, cause.failures.get(..needed)?)))
    }

    /// Whether a task's failure is the queue's, and so is not to be charged to the task.
    pub(crate) fn excuses(&self, task: TaskId, reason: &str, rules: &QueueSpec) -> bool {
        self.tripped_by(rules).is_some_and(|(cause, suspects)| {
            suspects.iter().all(|(suspect, _)| *suspect != task) && are_alike(cause, &quote(reason))
        })
    }

    /// Why it holds the queue, since when, and which tasks are let through.
    fn grounds(&self, rules: &QueueSpec) -> Option<(String, Timestamp, Vec<TaskId>)> {
        if let Some((why, since)) = &self.obstacle {
            let detail =
                format!("the queue is held, because no workspace can be made ready: {why}");
            return Some((detail, *since, Vec::new()));
        }
        let (reason, failures) = self.tripped_by(rules)?;
        let suspects: Vec<TaskId> = failures.iter().map(|(task, _)| *task).collect();
        let ids: Vec<String> = suspects.iter().map(TaskId::to_string).collect();
        let detail = format!(
            "the queue is held (hold_after_failures), because tasks {} failed alike: {}",
            ids.join(", "),
            clip(reason, 1500)
        );
        Some((detail, failures.last()?.1, suspects))
    }

    fn trip(&self, rules: &QueueSpec, probe_every: Duration) -> Option<Trip> {
        let (detail, since, suspects) = self.grounds(rules)?;
        let rested_from = self.last_try.map_or(since, |(_, time)| time.max(since));
        let rest = if self.is_hurried {
            Duration::ZERO
        } else {
            backoff(MINUTE, self.tries, probe_every, 0)
        };
        let next_try_at = rested_from + rest;
        Some(Trip {
            suspects,
            last_try: self.last_try.map(|(task, _)| task),
            next_try_at,
            hold: Hold {
                kind: Reason::Breaker,
                detail,
                since,
                wake: Wake::At(next_try_at),
                escalates_at: since,
            },
        })
    }
}

impl Cause {
    fn has(&self, task: TaskId) -> bool {
        self.failures.iter().any(|(failed, _)| *failed == task)
    }
}

impl Trip {
    /// Whether a task may be claimed without counting as the next try.
    pub fn lets_through(&self, task: &Task) -> bool {
        self.suspects.contains(&task.id) || self.last_try == Some(task.id) && task.has_begun()
    }

    /// Whether a task waits because of this.
    pub fn holds(&self, task: &Task) -> bool {
        task.state() == TaskState::Queued && !self.lets_through(task)
    }
}

fn are_alike(one: &str, other: &str) -> bool {
    Symptom::of(one).is_like(&Symptom::of(other))
}

/// The words of a failure's reason. A word with a digit in it is left out, since that is how one
/// task's id, branch or time differs from another's.
pub struct Symptom(BTreeSet<String>);

impl Symptom {
    pub fn of(reason: &str) -> Self {
        let all = reason.split(|c: char| !c.is_alphanumeric() && c != '_');
        let plain = all.filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
        Self(plain.map(str::to_lowercase).collect())
    }

    /// Whether they share four in five of their words.
    pub fn is_like(&self, other: &Self) -> bool {
        share_most_words(&self.0, &other.0)
    }
}
