//! Running the errands around a task: before its agent starts, after it reports, and once it is let go.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::decide::Check;
use super::{Standing, Step, Worker};
use crate::errand::{Errand, Outcome, Purpose, Site};
use crate::remedy::{Hold, Reason, Wake};
use crate::task::{Milestone, Note, Question};
use crate::text::quote;
use crate::time::{MINUTE, backoff};
use crate::{Action, Kind, LaunchId, TaskId, Timestamp};

const LONGEST_RETRY: Duration = MINUTE;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Errands {
    running: Option<Errand>,
    /// What has been done for the present lease.
    claimed: bool,
    prepared: bool,
    /// The worktree that was last prepared, unless a task since has needed none.
    pub(super) place: Option<String>,
    /// The task that errands have been run for, until they have been cleared up after.
    /// With whether its branch has served its purpose.
    pub(super) unshelved: Option<(TaskId, Option<Site>, bool)>,
    snag: Option<Snag>,
}

/// An errand that could not be done, and is to be tried again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Snag {
    purpose: Purpose,
    why: String,
    since: Timestamp,
    retry_at: Timestamp,
    tries: u32,
}

impl Snag {
    fn kind(&self) -> Reason {
        match self.purpose {
            Purpose::Claim { .. } => Reason::TrackerDown,
            Purpose::Prepare | Purpose::Verify { .. } | Purpose::Shelve { .. } => Reason::Worktree,
            Purpose::Rebase { .. } | Purpose::Land { .. } | Purpose::Announce { .. } => {
                Reason::CannotLand
            }
        }
    }

    /// Some errands are run again on the way to each try, which is no sign that the snag has passed.
    fn is_approached_by(&self, outcome: &Outcome) -> bool {
        matches!(
            (&self.purpose, outcome),
            (Purpose::Verify { .. }, Outcome::Prepared { .. })
                | (Purpose::Land { .. }, Outcome::Rebased { .. })
        )
    }
}

impl Errands {
    pub(super) fn lease_ended(&mut self) {
        (self.claimed, self.prepared, self.snag) = (false, false, None);
    }

    /// Its worktree may have been deleted, and is to be prepared again.
    pub(super) fn forget_place(&mut self) {
        (self.prepared, self.place) = (false, None);
    }

    pub(super) fn try_now(&mut self, now: Timestamp) {
        self.snag.iter_mut().for_each(|snag| snag.retry_at = snag.retry_at.min(now));
    }
}

impl Worker {
    pub fn errand(&self) -> Option<&Errand> {
        self.errands.running.as_ref()
    }

    /// Whether it has work on this task that it has yet to save.
    pub fn has_unsaved(&self, task: TaskId) -> bool {
        let unshelved = self.errands.unshelved.as_ref().map(|(id, ..)| *id);
        !self.is_out_of_touch()
            && unshelved.or(self.errand().map(|errand| errand.task)) == Some(task)
    }

    pub fn is_prepared(&self) -> bool {
        self.errands.prepared
    }

    /// Whether a stop should wait, as it would for a turn.
    pub(super) fn is_delivering(&self, step: &Step) -> bool {
        let delivering = step.task.as_ref().is_some_and(|task| task.delivery.is_some());
        self.job.is_some() && delivering && self.errands.snag.is_none()
    }

    /// Passes once the agent has something to do, or there is no task.
    pub(super) fn run_errands(&mut self, step: &mut Step) -> Check {
        let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) else {
            return self.shelve(step);
        };
        if let Some(snag) = &self.errands.snag
            && (self.errands.running.is_some() || !step.alarm.reached(snag.retry_at))
        {
            return Break(self.busy_or_snagged(step));
        }
        if self.errands.running.is_some() {
            return Break(Standing::Working);
        }
        if task.milestone() == Some(&Milestone::AwaitTurn) && self.errands.prepared && step.may_land
        {
            task.reach(Milestone::Rebase);
        }
        let site = task.work.as_ref().map(|work| work.site.clone());
        if site.is_none() {
            self.errands.place = None;
        }
        let purpose = match task.terms.item.clone() {
            Some(item) if !self.errands.claimed => {
                Purpose::Claim { item, claimants: task.claimants.clone() }
            }
            Some(_) | None if !self.errands.prepared && step.awaits_push => {
                return Break(Standing::Working);
            }
            Some(_) | None if site.is_some() && !self.errands.prepared => Purpose::Prepare,
            Some(_) | None => match task.next_errand(step.queue) {
                Some(purpose) => purpose,
                // The task ahead of it is at work, or has stood aside.
                None if task.delivery.is_some() => return Break(self.busy_or_snagged(step)),
                None => return Continue(()),
            },
        };
        let id = task.id;
        self.errands.unshelved = Some((id, site.clone(), false));
        self.send_on_errand(id, site, purpose, step);
        Break(self.busy_or_snagged(step))
    }

    /// For a worker that may just have let its task go.
    pub(super) fn clear_up(&mut self, step: &mut Step) -> Check {
        self.tidy(step)?;
        if self.job.is_none() { self.shelve(step) } else { Continue(()) }
    }

    fn shelve(&mut self, step: &mut Step) -> Check {
        // With no site there is nothing to save, but a command that still runs must be ended.
        let owed = self
            .errands
            .unshelved
            .take()
            .filter(|(_, site, _)| site.is_some() || self.errand().is_some());
        if let Some((task, site, landed)) = owed {
            self.send_on_errand(task, site, Purpose::Shelve { landed }, step);
        }
        if self.errand().is_some() { Break(Standing::Working) } else { Continue(()) }
    }

    fn send_on_errand(
        &mut self,
        task: TaskId,
        site: Option<Site>,
        purpose: Purpose,
        step: &mut Step,
    ) {
        self.last_launch = self.last_launch.next(step.now());
        let errand = Errand {
            id: self.last_launch,
            task,
            site,
            purpose,
            timeout: step.queue.verify_timeout,
        };
        self.errands.running = Some(errand.clone());
        step.actions.push(Action::Errand(errand));
    }

    /// A snag stays on show while it is tried again.
    fn busy_or_snagged(&self, step: &Step) -> Standing {
        let Some(snag) = &self.errands.snag else { return Standing::Working };
        let (kind, Snag { why, since, retry_at, .. }) = (snag.kind(), snag.clone());
        let wake = if retry_at > step.now() { Wake::At(retry_at) } else { Wake::OnEvent };
        // A tracker comes back by itself. A repository seldom does.
        let patience = step.spec.heal.escalate_after;
        let patience = if kind == Reason::TrackerDown { patience } else { patience.min(MINUTE) };
        Standing::Held(Hold { kind, detail: why, since, wake, escalates_at: since + patience })
    }

    /// The answer to an errand that has been replaced is ignored.
    pub fn errand_ended(&mut self, id: LaunchId, outcome: Outcome, step: &mut Step) {
        self.follow_task(step);
        let Some(errand) = self.errands.running.take_if(|errand| errand.id == id) else { return };
        let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) else {
            if let Outcome::Hindered(why) = outcome {
                let message = quote(&format!(
                    "its worktree is left as it is, and saved before its next use: {why}"
                ));
                self.record(Kind::TaskSaved, message, step.log).task(errand.task);
            }
            return;
        };
        let earlier = self.errands.snag.take_if(|snag| !snag.is_approached_by(&outcome));
        let (queue, log) = (step.queue, &mut *step.log);
        match outcome {
            Outcome::Claimed => self.errands.claimed = true,
            // Work that is finished is delivered, whatever has become of its item.
            Outcome::Withdrawn(_) if task.delivery.is_some() => self.errands.claimed = true,
            Outcome::Withdrawn(why) => task.withdraw(&why, log),
            Outcome::Prepared { dir, caveats } => {
                log.record(Kind::TaskPrepared, format!("its branch is in {dir}"))
                    .worker(&self.name)
                    .task(task.id);
                if !caveats.is_empty() {
                    task.notes.add(Note::Caveat(caveats.join("\n\n")));
                }
                (self.errands.prepared, self.errands.place) = (true, Some(dir));
            }
            Outcome::Verified { commit } => task.verified(commit, queue, log),
            Outcome::Rebased { old, new } => task.rebased(old, new, log),
            Outcome::BaseMoved => task.reach(Milestone::Rebase),
            Outcome::Landed => task.landed(log),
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
            Outcome::Hindered(why) => return self.snagged(errand.purpose, &why, earlier, step),
        }
        self.job.iter_mut().for_each(|job| job.unreported_since = None);
        if task.question().is_some() {
            self.release("nobody is kept waiting for it", false, step);
        } else if task.lease().is_none() {
            self.drop_job(step);
        }
    }

    fn snagged(&mut self, purpose: Purpose, why: &str, earlier: Option<Snag>, step: &mut Step) {
        step.task.iter_mut().for_each(|task| task.leave_lane());
        let (since, tries) = earlier.map_or((step.now(), 0), |snag| (snag.since, snag.tries + 1));
        let retry_at =
            step.now() + backoff(step.spec.heal.backoff, tries, LONGEST_RETRY, step.noise);
        let snag = Snag { purpose, why: quote(why), since, retry_at, tries };
        // The worktree may be what is wrong.
        self.errands.prepared &= snag.kind() != Reason::Worktree;
        self.errands.snag = Some(snag);
    }
}
