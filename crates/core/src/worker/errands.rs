//! The errands around a task: before its agent starts, after it reports, and once it is let go.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::Step;
use super::status::{Check, Status};
use super::step::Owner;
use crate::errand::{Errand, Outcome, Purpose, Site};
use crate::record::{mirror, worker as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::task::{Milestone, Note, Question};
use crate::text::quote;
use crate::time::{MINUTE, backoff};
use crate::{Action, Kind, LaunchId, Task, TaskId, Timestamp};

const LONGEST_RETRY: Duration = MINUTE;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Errands {
    running: Option<Errand>,
    /// Whether the task's item has been claimed in its tracker, under the present lease.
    claimed: bool,
    /// Whether the task's worktree has been made ready, under the present lease.
    prepared: bool,
    /// The worktree that was last prepared, unless a task since has needed none.
    place: Option<String>,
    unshelved: Option<Unshelved>,
    retry: Option<ErrandRetry>,
}

/// A task that errands have been run for, and whose work has yet to be shelved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Unshelved {
    task: TaskId,
    site: Option<Site>,
    /// Whether its work has landed, so that its branch can be deleted.
    landed: bool,
}

/// An errand that could not be done, and is to be tried again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct ErrandRetry {
    purpose: Purpose,
    why: String,
    since: Timestamp,
    retry_at: Timestamp,
    tries: u32,
}

impl ErrandRetry {
    fn reason(&self) -> Reason {
        match self.purpose {
            Purpose::Claim { .. } => Reason::TrackerDown,
            Purpose::Prepare | Purpose::Verify { .. } | Purpose::Shelve { .. } => Reason::Worktree,
            Purpose::Rebase { .. } | Purpose::Land { .. } | Purpose::Announce { .. } => {
                Reason::CannotLand
            }
        }
    }

    /// Whether `outcome` is that of an errand which runs before each try of this one. Its success
    /// does not show that this one will succeed.
    fn is_preceded_by(&self, outcome: &Outcome) -> bool {
        matches!(
            (&self.purpose, outcome),
            (Purpose::Verify { .. }, Outcome::Prepared { .. })
                | (Purpose::Land { .. }, Outcome::Rebased { .. })
        )
    }

    fn hold(&self, step: &Step) -> Hold {
        let (kind, since) = (self.reason(), self.since);
        let wake = if self.retry_at > step.now() { Wake::At(self.retry_at) } else { Wake::OnEvent };
        // A tracker usually comes back by itself. A repository usually needs a person.
        let patience = step.spec.heal.escalate_after;
        let patience = if kind == Reason::TrackerDown { patience } else { patience.min(MINUTE) };
        Hold { kind, detail: self.why.clone(), since, wake, escalates_at: since + patience }
    }
}

impl Errands {
    pub(super) fn running(&self) -> Option<&Errand> {
        self.running.as_ref()
    }

    pub(super) fn place(&self) -> Option<&str> {
        self.place.as_deref()
    }

    pub(super) fn is_prepared(&self) -> bool {
        self.prepared
    }

    pub(super) fn is_retrying(&self) -> bool {
        self.retry.is_some()
    }

    /// The task whose work has yet to be saved.
    pub(super) fn unsaved_task(&self) -> Option<TaskId> {
        let unshelved = self.unshelved.as_ref().map(|unshelved| unshelved.task);
        unshelved.or(self.running().map(|errand| errand.task))
    }

    pub(super) fn lease_ended(&mut self, task: Option<&Task>) {
        (self.claimed, self.prepared, self.retry) = (false, false, None);
        if let (Some(unshelved), Some(task)) = (&mut self.unshelved, task) {
            unshelved.landed = task.has_landed() && task.delivery.is_none();
        }
    }

    /// The worktree may have been deleted, and is to be prepared again.
    pub(super) fn forget_place(&mut self) {
        (self.prepared, self.place) = (false, None);
    }

    pub(super) fn try_now(&mut self, now: Timestamp) {
        if let Some(retry) = &mut self.retry {
            retry.retry_at = retry.retry_at.min(now);
        }
    }

    /// Starts the errand that the leased task needs next. Passes once the task needs its agent.
    pub(super) fn run(&mut self, ids: &mut LaunchId, step: &mut Step) -> Check {
        let Some(task) = &mut step.task else { return self.shelve(ids, step) };
        if self.running.is_some()
            || self.retry.as_ref().is_some_and(|retry| !step.alarm.reached(retry.retry_at))
        {
            return Break(self.status(step));
        }
        if task.milestone() == Some(&Milestone::AwaitLane) && self.prepared && step.may_land {
            task.reach(Milestone::Rebase);
        }
        let site = task.work.as_ref().map(|work| work.site.clone());
        if site.is_none() {
            self.place = None;
        }
        let purpose = if let Some(item) = task.terms.item.clone().filter(|_| !self.claimed) {
            Purpose::Claim { item, claimants: task.claimants.clone() }
        } else if !self.prepared && step.awaits_push {
            return Break(Status::Working);
        } else if !self.prepared && site.is_some() {
            Purpose::Prepare
        } else if let Some(purpose) = task.next_errand(step.queue) {
            purpose
        } else if task.delivery.is_some() {
            // Another task of its repository is landing.
            return Break(self.status(step));
        } else {
            return Continue(());
        };
        let task = task.id;
        self.unshelved = Some(Unshelved { task, site: site.clone(), landed: false });
        self.start(task, site, purpose, ids, step);
        Break(self.status(step))
    }

    /// Saves the work of a task that has been let go. Passes once that is done.
    pub(super) fn shelve(&mut self, ids: &mut LaunchId, step: &mut Step) -> Check {
        // With no site there is nothing to save, but a command that still runs must be ended.
        if let Some(Unshelved { task, site, landed }) = self.unshelved.take()
            && (site.is_some() || self.running.is_some())
        {
            self.start(task, site, Purpose::Shelve { landed }, ids, step);
        }
        if self.running.is_some() { Break(Status::Working) } else { Continue(()) }
    }

    fn start(
        &mut self,
        task: TaskId,
        site: Option<Site>,
        purpose: Purpose,
        ids: &mut LaunchId,
        step: &mut Step,
    ) {
        let (id, timeout) = (ids.advance(step.now()), step.queue.verify_timeout);
        let errand = self.running.insert(Errand { id, task, site, purpose, timeout });
        step.actions.push(Action::Errand(errand.clone()));
    }

    /// An errand that failed stays on show as a hold while it is tried again.
    fn status(&self, step: &Step) -> Status {
        self.retry.as_ref().map_or(Status::Working, |retry| Status::Held(retry.hold(step)))
    }

    /// Takes in an errand's outcome, and returns whether it moved the leased task on. The outcome
    /// of an errand that has been replaced is ignored.
    pub(super) fn end(
        &mut self,
        id: LaunchId,
        outcome: Outcome,
        owner: &Owner,
        step: &mut Step,
    ) -> bool {
        let Some(errand) = self.running.take_if(|errand| errand.id == id) else { return false };
        let Some(task) = step.task.as_mut().filter(|_| owner.task.is_some()) else {
            if let Outcome::Hindered(why) = outcome {
                let message = quote(&format!(
                    "its worktree is left as it is, and saved before its next use: {why}"
                ));
                owner.record(Kind::TaskSaved, message, step.log).task(errand.task);
            }
            return false;
        };
        let earlier = self.retry.take_if(|retry| !retry.is_preceded_by(&outcome));
        let (queue, log) = (step.queue, &mut *step.log);
        match outcome {
            Outcome::Claimed => self.claimed = true,
            // Work that is finished is delivered, whatever has become of its item.
            Outcome::Withdrawn(_) if task.delivery.is_some() => self.claimed = true,
            Outcome::Withdrawn(why) => task.withdraw(&why, log),
            Outcome::Prepared { dir, caveats } => {
                owner.record(Kind::TaskPrepared, format!("its branch is in {dir}"), log);
                if !caveats.is_empty() {
                    task.notes.add(Note::Caveat(caveats.join("\n\n")));
                }
                (self.prepared, self.place) = (true, Some(dir));
            }
            Outcome::Verified { commit } => task.verified(commit, queue, log),
            Outcome::Rebased { old, new } => task.rebased(old, new, log),
            Outcome::BaseMoved => task.reach(Milestone::Rebase),
            Outcome::Landed => task.landed(log),
            Outcome::AlreadyLanded { old, new } => task.found_landed(old, new, log),
            Outcome::Announced => task.delivered(log),
            Outcome::CommandFailed(output) if task.milestone() == Some(&Milestone::Announce) => {
                task.ask(Question::Unannounced(quote(&output)), log)
            }
            Outcome::CommandFailed(output) => {
                task.send_back(Note::VerifyFailed(output), queue, step.noise, log)
            }
            Outcome::Conflict { onto, files } => {
                task.send_back(Note::Conflict { onto, files }, queue, step.noise, log)
            }
            Outcome::Shelved { .. } => {}
            Outcome::Hindered(why) => {
                task.leave_lane();
                self.retry_later(errand.purpose, &why, earlier, step);
                return false;
            }
        }
        true
    }

    fn retry_later(
        &mut self,
        purpose: Purpose,
        why: &str,
        earlier: Option<ErrandRetry>,
        step: &Step,
    ) {
        let now = step.now();
        let (since, tries) =
            earlier.map_or((now, 0), |retry| (retry.since, retry.tries.saturating_add(1)));
        let retry_at = now + backoff(step.spec.heal.backoff, tries, LONGEST_RETRY, step.noise);
        let retry = ErrandRetry { purpose, why: quote(why), since, retry_at, tries };
        // If the worktree may be what is wrong, it is prepared again before the next try.
        self.prepared &= retry.reason() != Reason::Worktree;
        self.retry = Some(retry);
    }
}

mirror!(struct Errands = stored::Errands { running, claimed, prepared, place, unshelved?, retry? });
mirror!(struct Unshelved = stored::Unshelved { task, site, landed });
mirror!(struct ErrandRetry = stored::ErrandRetry { purpose, why, since, retry_at, tries });
