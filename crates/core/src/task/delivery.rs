//! From an agent's `done` to the task's: verify, review, land, announce.
//!
//! Each milestone is recorded before the errand that acts on it, so any worker can go on from it.

use super::{Note, Question, Stage, Task, summary};
use crate::errand::{Branch, Purpose, Site};
use crate::settings::{Land, QueueSpec};
use crate::text::{counted, quote};
use crate::{Kind, Log};

/// A conflict only means that another task landed first, so far more are allowed than failures of `verify`.
const CONFLICTS: u32 = 10;

/// A task's work in git.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    pub site: Site,
    /// The tip of the branch when it was last looked at.
    pub commit: Option<String>,
    /// Whether [`Branch::saved_ref`] holds changes that were never committed.
    pub dirty: bool,
    pub landed: bool,
    /// The commit that the base was at just before this work landed.
    pub landed_on: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delivery {
    pub result: String,
    pub next: Milestone,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Milestone {
    Verify,
    /// It waits until no other task of its repository is landing.
    AwaitLane,
    Rebase,
    Land {
        old: String,
        new: String,
    },
    Announce,
}

impl Milestone {
    /// Whether no other task of its repository may land meanwhile.
    pub fn holds_lane(&self) -> bool {
        matches!(self, Self::Rebase | Self::Land { .. })
    }
}

impl Task {
    pub fn milestone(&self) -> Option<&Milestone> {
        self.delivery.as_ref().map(|delivery| &delivery.next)
    }

    pub(crate) fn has_landed(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.landed)
    }

    /// The repository is the queue's as it is now, since each host may have its own path to it.
    pub(super) fn find_site(&mut self, queue: &QueueSpec) {
        let Some(repo) = queue.repo.clone() else { return self.work = None };
        match &mut self.work {
            Some(work) => (work.site.repo, work.site.token) = (repo, self.token),
            None => {
                let site = Site {
                    repo,
                    branch: Branch::of(self.id, self.added_at.as_millis() as u16),
                    token: self.token,
                };
                self.work =
                    Some(Work { site, commit: None, dirty: false, landed: false, landed_on: None });
            }
        }
    }

    /// The work is said to be done, by its agent or by a person.
    pub(crate) fn submit(&mut self, result: String, log: &mut Log) {
        let result = summary::join(std::mem::take(&mut self.earlier_summaries), result);
        if !self.needs_delivery {
            return self.finish(result, log);
        }
        self.delivery = Some(Delivery { result, next: Milestone::Verify });
        self.resume_delivery(Kind::TaskVerifying, "its work is to be verified", log);
    }

    /// Goes on with its delivery: under its lease, or by way of the queue if it was parked.
    pub(super) fn resume_delivery(&mut self, kind: Kind, message: &str, log: &mut Log) {
        let stage = if self.lease().is_some() {
            Stage::Verifying
        } else {
            Stage::Queued { not_before: None }
        };
        // Work outside git can be verified only in the directory where it was done.
        let unverified = self.milestone() == Some(&Milestone::Verify);
        self.set_reserved(self.lease().is_none() && self.work.is_none() && unverified);
        self.due_since = log.now();
        self.enter(stage, kind, message, log);
    }

    /// What the next milestone takes. `None` if there is nothing to run.
    pub(crate) fn next_errand(&self, queue: &QueueSpec) -> Option<Purpose> {
        let (command, work) = (queue.verify.clone(), self.work.as_ref());
        match self.milestone()?.clone() {
            Milestone::Verify => Some(Purpose::Verify { command }),
            Milestone::AwaitLane => None,
            Milestone::Rebase => Some(Purpose::Rebase {
                command,
                verified: work.and_then(|work| work.commit.clone()),
            }),
            Milestone::Land { old, new } => Some(Purpose::Land { old, new }),
            Milestone::Announce => Some(Purpose::Announce {
                command: queue.on_done.clone(),
                landed: work.is_some_and(|work| work.landed),
            }),
        }
    }

    pub(crate) fn reach(&mut self, milestone: Milestone) {
        self.delivery.iter_mut().for_each(|delivery| delivery.next = milestone.clone());
    }

    /// Lets other tasks land while this one cannot. If it has in fact landed, its next rebase finds
    /// nothing to add.
    pub(crate) fn leave_lane(&mut self) {
        if self.milestone().is_some_and(Milestone::holds_lane) {
            self.reach(Milestone::AwaitLane);
        }
    }

    pub(crate) fn verified(&mut self, commit: Option<String>, queue: &QueueSpec, log: &mut Log) {
        self.note_work(commit, false);
        let merges = queue.land == Land::Merge && self.work.is_some();
        self.reach(if merges { Milestone::AwaitLane } else { Milestone::Announce });
        if let Some(delivery) = self.delivery.as_ref().filter(|_| queue.review) {
            self.ask(Question::Review(quote(&delivery.result)), log);
        }
    }

    pub(crate) fn rebased(&mut self, old: String, new: String, log: &mut Log) {
        self.record(Kind::TaskLanding, format!("moving the base from {old:.12} to {new:.12}"), log);
        self.note_work(Some(new.clone()), false);
        self.reach(Milestone::Land { old, new });
    }

    pub(crate) fn landed(&mut self, log: &mut Log) {
        let Some(Milestone::Land { old, new }) = self.milestone().cloned() else { return };
        self.record(Kind::TaskLanded, format!("landed as {new}"), log);
        self.work
            .iter_mut()
            .for_each(|work| (work.landed, work.landed_on) = (true, Some(old.clone())));
        self.reach(Milestone::Announce);
    }

    /// Git shows a landing that the store has no record of, as after a backup is restored. The task
    /// goes on from there, so `on_done` still runs at least once.
    pub(crate) fn found_landed(&mut self, old: String, new: String, log: &mut Log) {
        let result = self.delivery.take().map_or_else(
            || format!("its work had already landed as {new}"),
            |delivery| delivery.result,
        );
        self.note_work(Some(new.clone()), false);
        self.delivery = Some(Delivery { result, next: Milestone::Land { old, new } });
        self.resume_delivery(Kind::TaskVerifying, "its work is already on the base", log);
        self.landed(log);
    }

    pub(crate) fn delivered(&mut self, log: &mut Log) {
        if let Some(Delivery { result, .. }) = self.delivery.take() {
            self.finish(result, log);
        }
    }

    /// Gives the work back to its agent, or fails the attempt if that has been done too often.
    pub(crate) fn send_back(&mut self, note: Note, queue: &QueueSpec, noise: u8, log: &mut Log) {
        let (used, most, why) = match &note {
            Note::Conflict { files, .. } => (
                &mut self.used.conflicts,
                CONFLICTS,
                format!("it conflicts with the base in {files}"),
            ),
            Note::VerifyFailed(output) => {
                (&mut self.used.fixes, queue.max_fixes, format!("verify failed: {output}"))
            }
            other => unreachable!("work is not sent back with {other:?}"),
        };
        let corrections = *used;
        *used += u32::from(corrections < most);
        self.reopen();
        if corrections >= most {
            let reason = format!("after {}, {why}", counted(corrections, "correction"));
            return self.fail_attempt(reason, queue, noise, log);
        }
        self.notes.add(note);
        self.enter(Stage::Running, Kind::TaskSentBack, quote(&why), log);
    }

    /// Ends the delivery so that the work can be changed, and keeps its summary for the result.
    pub(super) fn reopen(&mut self) {
        if let Some(delivery) = self.delivery.take() {
            self.earlier_summaries = delivery.result;
        }
    }

    fn note_work(&mut self, commit: Option<String>, dirty: bool) {
        if let Some(work) = self.work.as_mut().filter(|work| !work.landed && commit.is_some()) {
            (work.commit, work.dirty) = (commit, dirty);
        }
    }

    /// Records the work that a worker saved after letting go of it, unless newer work may exist.
    pub fn shelved(&mut self, commit: Option<String>, dirty: bool, log: &mut Log) {
        if self.lease().is_none() && self.delivery.is_none() && commit.is_some() {
            self.note_work(commit, dirty);
            if let Some(work) = self.work.as_ref().filter(|work| work.dirty) {
                self.record(
                    Kind::TaskSaved,
                    format!("uncommitted changes are in {}", work.site.branch.saved_ref()),
                    log,
                );
            }
        }
    }
}
