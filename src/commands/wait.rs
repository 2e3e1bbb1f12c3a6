//! `wait`, and the loop that every command which waits is built on.

use std::time::{Duration, Instant};

use reveille_api::{Query, view};
use reveille_core::time::span_in_words;
use reveille_core::{TaskId, TaskState};

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;
use crate::progress::Progress;

/// Paces a loop that looks at the fleet: once now, and then at each change until a timeout.
pub(crate) struct Pace {
    started: Instant,
    timeout: Option<Duration>,
    first: bool,
}

impl Pace {
    pub(crate) fn new(timeout: Option<Duration>) -> Self {
        Self { started: Instant::now(), timeout, first: true }
    }

    /// Returns false once the time is up.
    pub(crate) fn next(&mut self, fleet: &mut Fleet) -> bool {
        let left = self
            .timeout
            .map_or(Duration::MAX, |timeout| timeout.saturating_sub(self.started.elapsed()));
        if std::mem::take(&mut self.first) {
            return true;
        }
        // A terminal shows the seconds passing. Otherwise only a change is worth waking for.
        let longest_sleep =
            Duration::from_secs(if print::columns(std::io::stderr()).is_some() { 1 } else { 60 });
        if !left.is_zero() {
            fleet.await_change(left.min(longest_sleep));
        }
        !left.is_zero()
    }

    pub(crate) fn elapsed(&self) -> String {
        span_in_words(Duration::from_secs(self.started.elapsed().as_secs()))
    }
}

/// With no ids, waits for all.
pub(super) fn wait(
    fleet: &mut Fleet,
    ids: Vec<TaskId>,
    timeout: Option<Duration>,
    json: bool,
) -> Result {
    let (mut pace, mut line, mut counts) =
        (Pace::new(timeout), Progress::default(), view::Progress::new());
    let mut finished = false;
    while !finished && pace.next(fleet) {
        let Some(latest) = fleet.poll(Query::Progress { ids: ids.clone() })? else { continue };
        counts = latest;
        finished = counts
            .keys()
            .all(|state| state.is_finished() || ids.is_empty() && *state == TaskState::Proposed);
        let down = if fleet.is_up() { "" } else { "; the daemon is not running" };
        line.show(|| format!("{} · {}{down}", pace.elapsed(), in_words(&counts)));
    }
    line.clear();
    super::present(&counts, json, |counts| {
        // A count, as in "1 done", reads like an id to someone who has just given one.
        let state = |id: &TaskId| Some(fleet.query::<view::Task>(Query::Task(*id)).ok()?.state);
        match ids.iter().map(state).collect::<Option<Vec<_>>>().filter(|_| !ids.is_empty()) {
            Some(states) => ids
                .iter()
                .zip(states)
                .for_each(|(id, state)| print::say(format!("task {id} is {state}"))),
            None => print::say(in_words(counts)),
        }
    });
    if !finished {
        return Err(Exit::timeout(
            "the time ran out; `reveille why ID` says what a task is waiting for",
        ));
    }
    let unsuccessful =
        [TaskState::Failed, TaskState::Cancelled].iter().any(|state| counts.contains_key(state));
    if unsuccessful { Err(Exit::FAILED) } else { Ok(()) }
}

pub(super) fn in_words(counts: &view::Progress) -> String {
    let parts: Vec<String> = counts
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(state, count)| format!("{count} {state}"))
        .collect();
    if parts.is_empty() { "no tasks".to_owned() } else { parts.join(", ") }
}
