//! A task that a night had no time for. It waits until a person starts the fleet on it again.

use super::{Dependencies, Stage, Task};
use crate::{Kind, Log};

impl Task {
    pub fn is_left_for_later(&self) -> bool {
        matches!(self.stage, Stage::Left { .. })
    }

    /// Whether to start it is to begin new work, and not to finish some.
    pub fn is_new_work(&self) -> bool {
        !self.has_begun() && self.delivery.is_none() && !self.is_review()
    }

    /// Does nothing unless it waits to start.
    pub fn leave_for_later(&mut self, why: &str, log: &mut Log) {
        if matches!(self.stage, Stage::Queued { .. } | Stage::Blocked) {
            let message = format!("left for later: {why}");
            self.enter(Stage::Left { why: why.to_owned() }, Kind::TaskBlocked, message, log);
        }
    }

    /// Ends the wait of a task that was left for later.
    pub fn take_up(&mut self, dependencies: Dependencies, log: &mut Log) {
        const WHY: &str = "a person has taken it up after the night";
        if dependencies == Dependencies::Done || !self.is_new_work() {
            return self.enqueue(WHY, log);
        }
        self.enter(Stage::Blocked, Kind::TaskBlocked, WHY, log);
        self.follow(dependencies, log);
    }
}
