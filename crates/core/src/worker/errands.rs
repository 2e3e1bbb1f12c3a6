//! The errands around a task: before its agent starts, after it reports, and once it is let go.
//!
//! Those of a delivery are only run here. The task says which it needs, and is given the outcome.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::Step;
use super::status::{Check, Status};
use super::step::Owner;
use crate::errand::{Errand, Feedback, Outcome, Purpose, Site};
use crate::record::{mirror, worker as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::task::{AtHand, Conditions, Note};
use crate::text::quote;
use crate::time::{MINUTE, backoff};
use crate::{Action, Kind, LaunchId, TaskId, Timestamp};

const LONGEST_RETRY: Duration = MINUTE;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Errands {
    running: Option<Errand>,
    /// Whether the task's item has been claimed in its tracker, under the present lease.
    claimed: bool,
    /// Whether the task's workspace has been made ready, under the present lease.
    prepared: bool,
    /// Where the last task was done, unless that was in the worker's own directory.
    place: Option<String>,
    /// Whether that directory was made after the agent was started, which is then in a deleted one.
    place_is_new: bool,
    unshelved: Option<Unshelved>,
    retry: Option<ErrandRetry>,
}

/// A task that errands have been run for, and whose work has yet to be shelved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Unshelved {
    task: TaskId,
    site: Option<Site>,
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
        let is_claim = matches!(self.purpose, Purpose::Claim { .. });
        if is_claim { Reason::TrackerDown } else { Reason::Worktree }
    }

    /// Whether `outcome` is that of an errand which runs before each try of this one. Its success
    /// does not show that this one will succeed.
    fn is_preceded_by(&self, outcome: &Outcome) -> bool {
        matches!((&self.purpose, outcome), (Purpose::Commit, Outcome::Prepared { .. }))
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

    fn place(&self) -> Option<&str> {
        self.place.as_deref()
    }

    pub(super) fn is_prepared(&self) -> bool {
        self.prepared
    }

    pub(super) fn is_retrying(&self) -> bool {
        self.retry.is_some()
    }

    /// Why the task's workspace could not be made ready, if that is to be tried again.
    pub(super) fn obstacle(&self) -> Option<&str> {
        let retry = self.retry.as_ref().filter(|retry| retry.purpose == Purpose::Prepare)?;
        self.running.is_none().then_some(&retry.why)
    }

    /// The task whose work has yet to be saved.
    pub(super) fn unsaved_task(&self) -> Option<TaskId> {
        let unshelved = self.unshelved.as_ref().map(|unshelved| unshelved.task);
        unshelved.or(self.running().map(|errand| errand.task))
    }

    pub(super) fn lease_ended(&mut self) {
        (self.claimed, self.prepared, self.retry) = (false, false, None);
    }

    /// Whether an agent that was started in `place` is in the task's directory.
    pub(super) fn is_place(&self, place: Option<&str>) -> bool {
        place == self.place() && !(self.place_is_new && place.is_some())
    }

    /// Where to start an agent.
    pub(super) fn enter_place(&mut self) -> Option<String> {
        self.place_is_new = false;
        self.place.clone()
    }

    /// The workspace may have been deleted, and is to be prepared again.
    pub(super) fn forget_place(&mut self) {
        (self.prepared, self.place) = (false, None);
    }

    pub(super) fn try_now(&mut self, now: Timestamp) {
        if let Some(retry) = &mut self.retry {
            retry.retry_at = retry.retry_at.min(now);
        }
    }

    /// Starts the errand that the leased task needs next. Passes once the task needs its agent, or
    /// no longer needs its worker.
    pub(super) fn run(&mut self, ids: &mut LaunchId, step: &mut Step) -> Check {
        let conditions = conditions(step);
        let Some(task) = &mut step.task else { return self.shelve(ids, step) };
        if self.running.is_some()
            || self.retry.as_ref().is_some_and(|retry| !step.alarm.reached(retry.retry_at))
        {
            return Break(self.status(step));
        }
        if task.work.is_none() {
            self.place = step.queue.workdir.clone().filter(|dir| *dir != step.spec.workdir);
        }
        let purpose = if let Some(item) = task.terms.item.clone().filter(|_| !self.claimed) {
            Purpose::Claim { item, claimants: task.claimants.clone() }
        } else {
            let need = task.deliver_at_hand(self.prepared, step.may_check, conditions, step.log);
            let is_unprepared = !self.prepared && task.work.is_some() && task.lease().is_some();
            match need {
                AtHand::Run(purpose) => purpose,
                AtHand::Wait => return Break(self.status(step)),
                AtHand::Nothing if !is_unprepared => return Continue(()),
                AtHand::Prepare | AtHand::Nothing if step.awaits_push => {
                    return Break(Status::Working);
                }
                AtHand::Prepare | AtHand::Nothing => Purpose::Prepare,
            }
        };
        let (task, site) = (task.id, task.work.as_ref().map(|work| work.site.clone()));
        self.unshelved = Some(Unshelved { task, site: site.clone() });
        self.start(task, site, purpose, ids, step);
        Break(self.status(step))
    }

    /// Saves the work of a task that has been let go. Passes once that is done.
    pub(super) fn shelve(&mut self, ids: &mut LaunchId, step: &mut Step) -> Check {
        // With no site there is nothing to save, but a command that still runs must be ended.
        if let Some(Unshelved { task, site }) = self.unshelved.take()
            && (site.is_some() || self.running.is_some())
        {
            self.start(task, site, Purpose::Shelve { landed: false }, ids, step);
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
        let conditions = conditions(step);
        let Some(task) = step.task.as_mut().filter(|_| owner.task.is_some()) else {
            if let Outcome::Hindered(why) = outcome {
                let message = quote(&format!(
                    "its workspace is left as it is, and saved before its next use: {why}"
                ));
                owner.record(Kind::TaskSaved, message, step.log).task(errand.task);
            }
            return false;
        };
        let earlier = self.retry.take_if(|retry| !retry.is_preceded_by(&outcome));
        let log = &mut *step.log;
        match outcome {
            Outcome::Claimed => self.claimed = true,
            // Work that is finished is delivered, whatever has become of its item.
            Outcome::Withdrawn(_) if task.delivery.is_some() => self.claimed = true,
            Outcome::Withdrawn(why) => task.withdraw(&why, log),
            Outcome::Prepared { dir, caveats, start, is_new, strays, followed_diff } => {
                owner.record(Kind::TaskPrepared, format!("its branch is in {dir}"), log);
                if !strays.is_empty() {
                    let message =
                        format!("changes that belong to no task are in {}", strays.join(", "));
                    owner.record(Kind::TaskSaved, message, log);
                }
                if !caveats.is_empty() {
                    task.notes.add(Note::Caveat(caveats.join("\n\n")));
                }
                if let Some((follow_up, diff)) = task.follow_up.as_mut().zip(followed_diff) {
                    follow_up.set_diff(diff);
                }
                task.prepared(start);
                (self.prepared, self.place) = (true, Some(dir));
                self.place_is_new |= is_new;
            }
            Outcome::Refused(Feedback::WorkLost) if task.is_review() => {
                task.fail("the commit that it was to review is not on this host".to_owned(), log);
            }
            Outcome::Impossible(why) => task.fail(why, log),
            Outcome::AlreadyLanded(landing) => task.found_landed(landing, log),
            // A delivery that can do without this workspace does not wait for it to be mended.
            Outcome::Hindered(_) if task.can_leave_its_worker() => task.hand_off(log),
            Outcome::Hindered(why) => {
                self.retry_later(errand.purpose, &why, earlier, step);
                return false;
            }
            outcome => {
                self.prepared &= outcome != Outcome::Refused(Feedback::WorkLost);
                task.errand_ended(&errand.purpose, outcome, conditions, log);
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
        // If the workspace may be what is wrong, it is prepared again before the next try.
        self.prepared &= retry.reason() != Reason::Worktree;
        self.retry = Some(retry);
    }
}

fn conditions<'a>(step: &Step<'a>) -> Conditions<'a> {
    Conditions {
        rules: step.queue,
        history: step.history,
        breaker: step.breaker,
        heal: &step.spec.heal,
        noise: step.noise,
    }
}

mirror!(struct Errands = stored::Errands {
    running, claimed, prepared, place, place_is_new, unshelved?, retry?
});
mirror!(struct Unshelved = stored::Unshelved { task, site });
mirror!(struct ErrandRetry = stored::ErrandRetry { purpose, why, since, retry_at, tries });
