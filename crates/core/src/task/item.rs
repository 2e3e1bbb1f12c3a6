//! A task that stands for an item in a tracker.

use super::{Stage, Task, TaskState};
use crate::source::Version;
use crate::{Kind, Log, WorkerName};

impl Task {
    /// Its item is ready in its tracker.
    pub fn reinstate(&mut self, log: &mut Log) {
        if self.stage == Stage::Withdrawn {
            self.enqueue("its item is ready again", log);
        }
    }

    /// Whether its next start would read its text. One that has failed is read again on `retry`.
    pub fn can_follow_item(&self) -> bool {
        let is_at_rest = match self.state() {
            TaskState::Proposed
            | TaskState::Blocked
            | TaskState::Queued
            | TaskState::Failed
            | TaskState::Cancelled => true,
            TaskState::Running | TaskState::NeedsHuman | TaskState::Verifying | TaskState::Done => {
                false
            }
        };
        is_at_rest && self.delivery.is_none()
    }

    /// Takes in what has changed in its item from `old` to `new`. The caller stores the text. What
    /// has not changed there is left as it is, since a person may have edited the task itself.
    pub fn follow_item(&mut self, old: Version, new: Version, log: &mut Log) {
        self.item_version = Some(new);
        let mut changed = Vec::new();
        if new.text != old.text {
            // An agent that is resumed would go on with the old text.
            self.restart_conversation();
            changed.push("text");
        }
        if new.priority != old.priority {
            self.terms.priority = new.priority;
            changed.push("priority");
        }
        if !changed.is_empty() {
            let message = format!("its item has a new {}", changed.join(" and "));
            self.record(Kind::TaskSettled, message, log);
        }
    }

    /// The digest of the text that its item must still have to be claimed. Work that is finished is
    /// delivered whatever the item says now.
    pub fn item_text(&self) -> Option<u64> {
        self.item_version.filter(|_| self.delivery.is_none()).map(|version| version.text)
    }

    /// The worker in whose name its item should be claimed, if work on it is under way. `listed` is
    /// what the item says now.
    pub fn item_holder(&self, listed: Version) -> Option<&WorkerName> {
        // A command gives no sign that it has begun, so its worker may have yet to make the claim. If
        // the item has been edited, that claim is to fail, and no other must be made in its place.
        let may_be_running = self.lease().is_some() && self.item_text() == Some(listed.text);
        let has_run = self.has_begun() || self.delivery.is_some() || self.question().is_some();
        self.worker.as_ref().filter(|_| (has_run || may_be_running) && !self.state().is_finished())
    }
}
