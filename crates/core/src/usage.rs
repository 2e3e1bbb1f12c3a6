//! How much of its usage windows an account has used, as its agents report that.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::record::{account as stored, mirror};
use crate::time::{DAY, HOUR, MINUTE, span_in_words};

pub const FIVE_HOURS: Duration = HOUR.saturating_mul(5);
pub const WEEK: Duration = DAY.saturating_mul(7);
/// No vendor has more than a few.
const MOST_WINDOWS: usize = 8;
/// Two resets that are this close are the same one.
const SAME_RESET: Duration = MINUTE.saturating_mul(10);
/// Reports from several agents come a little out of order, so a smaller fall is not believed.
const REAL_FALL: u8 = 5;
/// After this many tasks, the earlier ones count for half in what a task is taken to use.
const REMEMBERED_TASKS: u32 = 200;
/// After this many tasks with no report, an account's agents are taken to give none.
const ENOUGH_TO_TELL: u32 = 3;

/// The part of each window that is kept for its owner, in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Reserve(u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a whole percentage below 100, such as \"40%\"")]
pub struct ReserveError;

impl Reserve {
    pub fn percent(self) -> u8 {
        self.0
    }
}

impl TryFrom<u8> for Reserve {
    type Error = ReserveError;

    fn try_from(percent: u8) -> Result<Self, ReserveError> {
        (percent < 100).then_some(Self(percent)).ok_or(ReserveError)
    }
}

impl FromStr for Reserve {
    type Err = ReserveError;

    fn from_str(text: &str) -> Result<Self, ReserveError> {
        let number = text.trim().strip_suffix('%').unwrap_or(text).trim();
        number.parse::<u8>().map_err(|_| ReserveError)?.try_into()
    }
}

impl fmt::Display for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

/// What an agent has said of one window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub length: Duration,
    pub used_percent: u8,
    pub resets_at: Option<Timestamp>,
    /// When the agent said it, by its own word. A journal may be read long afterwards.
    pub at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub length: Duration,
    pub used_percent: u8,
    pub resets_at: Timestamp,
    changed_at: Timestamp,
    /// How many points the fleet has been seen to use, and over how many tasks. These outlast a reset.
    points: u32,
    tasks: u32,
}

impl Window {
    pub fn name(&self) -> String {
        match self.length {
            FIVE_HOURS => "five-hour".to_owned(),
            WEEK => "weekly".to_owned(),
            length => span_in_words(length),
        }
    }

    /// How many points there are before the reserve. It is negative once less than that is left.
    pub(crate) fn room(&self, reserve: Reserve) -> i32 {
        100 - i32::from(reserve.0) - i32::from(self.used_percent)
    }

    /// `None` until a task has been seen to use any.
    pub(crate) fn points_per_task(&self) -> Option<f64> {
        (self.points > 0 && self.tasks > 0).then(|| f64::from(self.points) / f64::from(self.tasks))
    }

    fn update(&mut self, used_percent: u8, resets_at: Timestamp, at: Timestamp, now: Timestamp) {
        let apart = resets_at.since(self.resets_at).max(self.resets_at.since(resets_at));
        let is_same = self.resets_at > now && apart < SAME_RESET;
        let has_fallen = used_percent + REAL_FALL <= self.used_percent && at > self.changed_at;
        if is_same && used_percent <= self.used_percent && !has_fallen {
            return;
        }
        // A leap after a long silence is its owner's own use.
        let rise = used_percent.saturating_sub(self.used_percent);
        if is_same && (rise == 1 || at < self.changed_at + HOUR) {
            self.points = self.points.saturating_add(rise.into());
        }
        (self.used_percent, self.resets_at, self.changed_at) = (used_percent, resets_at, at);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    /// The shortest comes first.
    windows: Vec<Window>,
    /// Whether a person may have changed the account, so that it is worth a turn to read it again.
    is_doubted: bool,
    /// How many tasks have started with no window ever reported.
    unmeasured_tasks: u32,
}

impl Usage {
    /// Each window that has ever been reported. The use of one that has since reset is out of date.
    pub(crate) fn known(&self) -> &[Window] {
        &self.windows
    }

    /// Those that have yet to reset.
    pub fn windows(&self, now: Timestamp) -> impl Iterator<Item = &Window> {
        self.windows.iter().filter(move |window| window.resets_at > now)
    }

    /// Whether tasks have run, and no agent has reported any window.
    pub(crate) fn is_unreported(&self) -> bool {
        self.unmeasured_tasks >= ENOUGH_TO_TELL
    }

    /// Whether a reserve could apply differently than under `earlier`.
    pub(crate) fn differs(&self, earlier: &Self) -> bool {
        let use_of = |window: &Window| (window.used_percent, window.resets_at);
        self.is_doubted != earlier.is_doubted
            || !self.windows.iter().map(use_of).eq(earlier.windows.iter().map(use_of))
    }

    pub fn record(&mut self, readings: &[Reading], now: Timestamp) {
        for &Reading { length, used_percent, resets_at, at } in readings {
            let at = at.map_or(now, |at| at.min(now));
            // No window lasts longer than its length, which is also the safest guess.
            let latest = now + length + SAME_RESET;
            let resets_at = resets_at.filter(|reset| *reset <= latest).unwrap_or(now + length);
            let used_percent = used_percent.min(100);
            match self.windows.binary_search_by_key(&length, |window| window.length) {
                _ if resets_at <= now => {}
                Ok(index) => self.windows[index].update(used_percent, resets_at, at, now),
                Err(index) if self.windows.len() < MOST_WINDOWS => {
                    let (changed_at, points, tasks) = (at, 0, 0);
                    let window =
                        Window { length, used_percent, resets_at, changed_at, points, tasks };
                    self.windows.insert(index, window);
                }
                Err(_) => {}
            }
            (self.is_doubted, self.unmeasured_tasks) = (false, 0);
        }
    }

    pub(crate) fn count_task(&mut self) {
        if self.windows.is_empty() {
            // Counting further would have the account saved for every task.
            self.unmeasured_tasks = (self.unmeasured_tasks + 1).min(ENOUGH_TO_TELL);
        }
        for window in &mut self.windows {
            window.tasks += 1;
            if window.tasks > REMEMBERED_TASKS {
                (window.points, window.tasks) = (window.points / 2, window.tasks / 2);
            }
        }
    }

    pub(crate) fn doubt(&mut self) {
        self.is_doubted = !self.windows.is_empty();
    }

    pub(crate) fn is_doubted(&self) -> bool {
        self.is_doubted
    }

    /// A turn has begun, whose agent will report the usage if that has changed.
    pub(crate) fn end_doubt(&mut self) {
        self.is_doubted = false;
    }
}

impl From<Usage> for stored::Usage {
    fn from(Usage { windows, is_doubted, unmeasured_tasks }: Usage) -> Self {
        Self {
            windows: windows.into_iter().map(Into::into).collect(),
            is_doubted,
            unmeasured_tasks,
        }
    }
}

impl From<stored::Usage> for Usage {
    fn from(stored::Usage { windows, is_doubted, unmeasured_tasks }: stored::Usage) -> Self {
        Self {
            windows: windows.into_iter().map(Into::into).collect(),
            is_doubted,
            unmeasured_tasks,
        }
    }
}

mirror!(struct Window = stored::Window { length, used_percent, resets_at, changed_at, points, tasks });
