//! A task that takes another's landed work back. It begins in delivery, so it waits for no worker
//! and no account, and reaches an agent only if a gate sends it to one.

use super::{Stage, Task, TaskState, Terms};
use crate::delivery::{Delivery, Gate};
use crate::errand::Landing;
use crate::record::{mirror, task as stored};
use crate::settings::QueueSpec;
use crate::{Kind, Log, Refusal, TaskId};

/// What a revert takes back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RevertOf {
    pub task: TaskId,
    pub landing: Landing,
}

/// The task whose work is taken back.
impl Task {
    /// Its own commits on the base, if it has landed and those are known.
    pub fn landing(&self) -> Option<Landing> {
        let work = self.work.as_ref().filter(|work| work.landed)?;
        Some(Landing { old: work.landed_on.clone()?, new: work.commit.clone()? })
    }

    pub fn terms_for_revert(&self) -> Result<Terms, Refusal> {
        let Some(landing) = self.landing() else {
            return Err(Refusal::CannotRevert { task: self.id, why: self.why_not_landed() });
        };
        Ok(Terms {
            queue: self.terms.queue.clone(),
            // If it needs an agent, it must not wait behind the work that is queued on top of the fault.
            priority: self.terms.priority.saturating_add(1),
            base: self.terms.base.clone(),
            revert_of: Some(RevertOf { task: self.id, landing }),
            ..Terms::default()
        })
    }

    fn why_not_landed(&self) -> String {
        let work = self.work.as_ref().filter(|_| !self.only_reads());
        match (self.state(), work) {
            (state, _) if !state.is_finished() => {
                format!("it has not landed; `reveille cancel {}` stops it", self.id)
            }
            (_, None) => "its work is not in git".to_owned(),
            (_, Some(work)) if work.landed => {
                "its first commit on the base was not recorded; use `git revert`".to_owned()
            }
            (TaskState::Done, Some(work)) if work.commit.is_some() => {
                format!("Reveille has not landed it; its work is on {}", work.site.branch.name())
            }
            (_, Some(_)) => "nothing of it has landed".to_owned(),
        }
    }

    /// The last task that was added to take its work back, whatever has become of that.
    pub fn reverted_in(&self) -> Option<TaskId> {
        self.work.as_ref()?.reverted_in
    }

    pub fn revert_added(&mut self, revert: TaskId, log: &mut Log) {
        self.work.iter_mut().for_each(|work| work.reverted_in = Some(revert));
        self.record(Kind::TaskSettled, format!("a person has it taken back in task {revert}"), log);
    }
}

/// The task that takes it back.
impl Task {
    /// For one that has just been added, and before it is saved. `host` is the person's.
    pub fn begin_revert(&mut self, host: &str, queue: &QueueSpec, log: &mut Log) {
        host.clone_into(&mut self.host);
        self.change_hands(queue);
        self.revert_unaided(log);
    }

    /// Starts its delivery from the beginning, if it is a revert that has not landed, and that
    /// no agent or person has had.
    pub(super) fn revert_unaided(&mut self, log: &mut Log) {
        let Some(RevertOf { task, landing }) = self.terms.revert_of.clone() else { return };
        if self.token > 1 || self.has_landed() {
            return;
        }
        let result = format!("It takes back the work of task {task}.");
        self.delivery = Some(Delivery { result, gate: Gate::Revert(landing), delay: None });
        let (stage, message) = (
            Stage::Delivering { host: self.host.clone() },
            format!("the work of task {task} is being taken back, with no agent"),
        );
        self.enter(stage, Kind::TaskVerifying, message, log);
    }
}

mirror!(struct RevertOf = stored::RevertOf { task, landing });
