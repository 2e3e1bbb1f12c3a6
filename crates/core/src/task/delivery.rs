//! A task's side of its [`Delivery`]: acting on each gate's verdict.
//!
//! The worker keeps the lease only while the work needs its workspace. From then on the task is
//! with its host's [dispatcher](crate::dispatch), and waiting holds no worker.

use std::borrow::Cow;

use super::{Question, Stage, Task, TaskState, summary};
use crate::breaker::Breaker;
use crate::concern::Concern;
use crate::delivery::{
    Case, CheckHistory, Delay, Delivery, Gate, PullRequest, Stack, Verdict, Work,
};
use crate::errand::{Branch, Change, Checked, Landing, Outcome, Purpose, Site};
use crate::remedy::{Hold, Reason};
use crate::settings::{Heal, Land, QueueSpec};
use crate::text::quote;
use crate::{CommitId, Kind, Log, Settings, Timestamp};

/// What a step of a delivery may read, besides the task.
#[derive(Clone, Copy)]
pub(crate) struct Conditions<'a> {
    pub(crate) rules: &'a QueueSpec,
    pub(crate) history: &'a dyn CheckHistory,
    pub(crate) breaker: &'a Breaker,
    /// That of the task's worker.
    pub(crate) heal: &'a Heal,
    pub(crate) noise: u8,
}

/// What a delivery needs of the worker that has its task.
pub(crate) enum AtHand {
    Run(Purpose),
    /// Its workspace must be made ready first.
    Prepare,
    /// A check that can run nowhere else waits for the queue's `checks`.
    Wait,
    /// The task has gone back to its agent, or its lease has ended.
    Nothing,
}

impl Task {
    /// The rules that it is under. A queue that is renamed or removed does not take them from a task
    /// that has begun. Any other change to the queue applies to it.
    pub fn rules<'a>(&'a self, configured: &'a QueueSpec) -> Cow<'a, QueueSpec> {
        let has_gone = |kept: &&QueueSpec| match kept.repo {
            Some(_) => configured.repo.is_none(),
            None => kept.has_delivery() && !configured.has_delivery(),
        };
        let mut rules = Cow::Borrowed(self.rules.as_deref().filter(has_gone).unwrap_or(configured));
        if self.terms.base.is_some() {
            rules.to_mut().repo.iter_mut().for_each(|repo| repo.base.clone_from(&self.terms.base));
        }
        // Landing it in another way would pass over whatever its reviewers have asked for.
        if rules.land != Land::PullRequest && self.pull_request().is_some_and(PullRequest::is_live)
        {
            rules.to_mut().land = Land::PullRequest;
        }
        rules
    }

    /// All that applies to it in a worker's hands.
    pub fn rules_under<'a>(&'a self, settings: &'a Settings) -> Cow<'a, QueueSpec> {
        let of_queue = || self.rules(settings.queue_or_default(&self.terms.queue));
        self.rules_of_review(settings).map_or_else(of_queue, Cow::Owned)
    }

    /// Whether it is a review or a plan, whose workspace is thrown away and whose result is its words.
    pub fn only_reads(&self) -> bool {
        self.is_review() || self.terms.is_plan
    }

    pub(crate) fn has_landed(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.landed)
    }

    /// `None` unless it has work of its own in git.
    pub fn change(&self) -> Option<Change> {
        let work = self.work.as_ref().filter(|_| !self.only_reads())?;
        let is_committed =
            self.gate().is_some_and(|gate| !matches!(gate, Gate::Revert(_) | Gate::Commit));
        let is_done = self.state() == TaskState::Done;
        let has_any = !is_done || work.commit.is_some();
        has_any.then(|| Change {
            queue: self.terms.queue.clone(),
            site: work.site.clone(),
            start: work.landed_on.clone().or(work.site.start.clone()),
            commit: work.commit.clone(),
            is_final: work.landed || is_done || is_committed && !self.state().is_abandoned(),
        })
    }

    /// The hold on its delivery that a person may have to end.
    pub fn obstacle(&self) -> Option<Hold> {
        let delivery = self.delivery.as_ref().filter(|_| self.delivering_host().is_some())?;
        delivery.obstacle().or_else(|| self.awaited_pull_request()?.obstacle())
    }

    /// The host whose dispatcher has it, if one does.
    pub fn delivering_host(&self) -> Option<&str> {
        if let Stage::Delivering { host } = &self.stage { Some(host) } else { None }
    }

    pub(crate) fn gate(&self) -> Option<&Gate> {
        self.delivery.as_ref().map(|delivery| &delivery.gate)
    }

    /// Whether finished work is only in its worker's directory, so that nothing else can go on with it.
    pub(super) fn needs_its_workspace(&self) -> bool {
        match self.gate() {
            Some(Gate::Commit) => true,
            Some(Gate::Verify(_)) => self.work.is_none(),
            Some(
                Gate::Revert(_)
                | Gate::Inspect(_)
                | Gate::Reviewer(_)
                | Gate::Review
                | Gate::Stack
                | Gate::Land(_)
                | Gate::PullRequest
                | Gate::Merged
                | Gate::Announce,
            )
            | None => false,
        }
    }

    /// Whether it is leased, and its delivery could go on without that.
    pub(crate) fn can_leave_its_worker(&self) -> bool {
        self.stage == Stage::Verifying && !self.needs_its_workspace()
    }

    pub(super) fn branch(&self) -> Branch {
        Branch::of(self.id, self.added_at.as_millis() as u16)
    }

    /// The repository is the queue's as it is now, since each host may have its own path to it.
    pub(super) fn find_site(&mut self, queue: &QueueSpec) {
        let Some(repo) = queue.repo.clone() else { return self.work = None };
        match &mut self.work {
            Some(work) => (work.site.repo, work.site.token) = (repo, self.token),
            None => {
                self.stack.iter_mut().for_each(Stack::mark_built);
                let branch = self.branch();
                let subject = self.terms.review_of.as_ref();
                let start = subject.map(|subject| subject.commit.clone());
                let review_of = subject.map(|subject| subject.site.branch.clone());
                let (token, is_for_plan) = (self.token, self.terms.is_plan);
                let site = Site { repo, branch, token, start, review_of, is_for_plan };
                self.work = Some(Work::at(site));
            }
        }
    }

    /// Its workspace is ready, and its own work there begins after `start`.
    pub(crate) fn prepared(&mut self, start: Option<CommitId>) {
        if let Some(work) = &mut self.work {
            (work.site.start, work.is_behind) = (start, false);
        }
    }

    /// The work is said to be done, by its agent or by a person.
    pub(crate) fn submit(&mut self, result: String, log: &mut Log) {
        self.assessment.hear_agent(&result);
        self.pull_request_mut().into_iter().for_each(|pull| pull.hear_agent(&result));
        let result = summary::join(std::mem::take(&mut self.earlier_summaries), result);
        let has_gates = self.rules.is_some() || !self.assessment.assumptions().is_empty();
        if !has_gates || self.only_reads() {
            return self.finish(result, log);
        }
        self.delivery = Some(Delivery::new(result));
        self.resume_delivery(Kind::TaskVerifying, "its work is to be verified", log);
    }

    /// Goes on with its delivery: under its lease if it has one, and else with no worker if it can.
    pub(super) fn resume_delivery(&mut self, kind: Kind, message: &str, log: &mut Log) {
        let stage = match (self.lease(), self.needs_its_workspace()) {
            (Some(_), _) => Stage::Verifying,
            (None, true) => Stage::Queued { not_before: None },
            (None, false) => Stage::Delivering { host: self.host.clone() },
        };
        // Work outside git can be verified only in the directory where it was done.
        self.set_reserved(matches!(stage, Stage::Queued { .. }) && self.work.is_none());
        self.due_since = log.now();
        self.enter(stage, kind, message, log);
    }

    /// Ends the lease, and leaves the rest of the delivery to the dispatcher.
    pub(crate) fn hand_off(&mut self, log: &mut Log) {
        let stage = Stage::Delivering { host: self.host.clone() };
        self.enter(stage, Kind::TaskVerifying, "its work goes on without its worker", log);
    }

    /// Takes a leased task's delivery as far as it goes. The first check runs in the worker's own
    /// workspace if it can start at once, because the build there is warm and the agent is at hand.
    pub(crate) fn deliver_at_hand(
        &mut self,
        is_prepared: bool,
        may_check: bool,
        conditions: Conditions,
        log: &mut Log,
    ) -> AtHand {
        match self.advance_delivery(conditions, log) {
            Some(Purpose::Commit) if !is_prepared => return AtHand::Prepare,
            Some(Purpose::Check(_)) if self.work.is_none() && !may_check => return AtHand::Wait,
            Some(purpose) if purpose == Purpose::Commit || self.work.is_none() => {
                return AtHand::Run(purpose);
            }
            Some(Purpose::Check(check))
                if check.of == Checked::Work && is_prepared && may_check =>
            {
                return AtHand::Run(Purpose::Check(check));
            }
            Some(_) | None => {}
        }
        if self.stage == Stage::Verifying {
            self.hand_off(log);
        }
        AtHand::Nothing
    }

    /// Passes each gate that it can. Returns the errand that the next one needs.
    pub(crate) fn advance_delivery(
        &mut self,
        conditions: Conditions,
        log: &mut Log,
    ) -> Option<Purpose> {
        while self.state() == TaskState::Verifying {
            let gate = self.gate().cloned();
            let purpose = self.apply(conditions, log, Delivery::judge);
            if purpose.is_some() || self.gate() == gate.as_ref() {
                return purpose;
            }
        }
        None
    }

    pub(crate) fn errand_ended(
        &mut self,
        purpose: &Purpose,
        outcome: Outcome,
        conditions: Conditions,
        log: &mut Log,
    ) {
        if let (Purpose::Restack { tip: old, .. }, Outcome::Committed { tip, .. }) =
            (purpose, &outcome)
            && tip.commit != *old
        {
            let message =
                format!("its work is moved onto what is now below it, as {:.12}", tip.commit);
            self.record(Kind::TaskVerifying, message, log);
        }
        if let Purpose::Publish { occasion, .. } = purpose {
            self.note_publishing(occasion, &outcome, log);
        }
        self.apply(conditions, log, |delivery, case| delivery.hear(purpose, outcome, case));
    }

    /// Gets a verdict, and acts on it. Returns the errand that it asks for.
    pub(super) fn apply(
        &mut self,
        conditions: Conditions,
        log: &mut Log,
        rule: impl FnOnce(&mut Delivery, &mut Case) -> Verdict,
    ) -> Option<Purpose> {
        let Conditions { rules, history, heal, noise, .. } = conditions;
        let (task, added_at, now) = (self.id, self.added_at, log.now());
        let obstacle = self.obstacle().map(|hold| hold.kind);
        let was_with_forge = self.is_with_forge();
        let trusted_since = self.trusts_base_since(rules, heal, now);
        let (delivery, work) = (self.delivery.as_mut()?, self.work.as_mut());
        let known = self.assessment.concerns().to_vec();
        let (assessment, own_verify) = (&mut self.assessment, self.terms.verify.as_deref());
        let mut case = Case {
            task,
            added_at,
            work,
            assessment,
            stack: self.stack.as_mut(),
            rules,
            own_verify,
            history,
            trusted_since,
            now,
        };
        let verdict = rule(delivery, &mut case);
        self.log_concerns(&known, log);
        let delivery = self.delivery.as_mut()?;
        match verdict {
            Verdict::Run(purpose) => return Some(purpose),
            Verdict::Wait => {}
            Verdict::Enter(gate) => delivery.enter(gate),
            Verdict::Rejected(why) => self.reject_by_forge(&why, log),
            Verdict::Failed(why) => self.fail(why, log),
            Verdict::Pass if delivery.pass(rules.land) => {}
            Verdict::Pass => self.delivered(log),
            Verdict::Feedback(feedback) => self.send_back(feedback, conditions, log),
            Verdict::Landed(landing) => self.landed(landing, log),
            Verdict::Hindered(why) => {
                delivery.delay = Some(Delay::after(delivery.delay.take(), &why, heal, noise, now));
            }
            Verdict::Ask(question) => {
                self.pause_delivery();
                self.ask_and_park(question, false, log);
            }
        }
        // However long it has waited for people and for CI, the fleet has only now got it back.
        if was_with_forge && !self.is_with_forge() {
            self.due_since = now;
        }
        self.log_obstacle(obstacle, log);
        None
    }

    /// `earlier` is the kind of obstacle that it had before the change that has just been made.
    pub(super) fn log_obstacle(&mut self, earlier: Option<Reason>, log: &mut Log) {
        match self.obstacle() {
            Some(hold) if Some(hold.kind) != earlier => {
                self.record(
                    Kind::TaskParked,
                    format!("held as {}: {}", hold.kind, hold.detail),
                    log,
                );
            }
            // The time that it was held is that hold's incident, and not its queue's.
            None if earlier.is_some() => self.due_since = log.now(),
            Some(_) | None => {}
        }
    }

    /// With `reserve`, its worker is the one to go on with it once a person has answered.
    pub(super) fn ask_and_park(&mut self, question: Question, reserve: bool, log: &mut Log) {
        let is_leased = self.lease().is_some();
        self.ask(question, log);
        if is_leased {
            self.release("nobody is kept waiting for it", reserve, log);
        }
    }

    fn log_concerns(&self, known: &[Concern], log: &mut Log) {
        for concern in self.assessment.concerns().iter().filter(|each| !known.contains(each)) {
            let event = log.record(Kind::TaskVerifying, quote(&format!("a concern, {concern}")));
            event.task(self.id).with("state", self.state()).with("concern", concern.kind);
        }
    }

    /// How recent a pass of the base must be for this task to be blamed. Any will do, unless the
    /// blame would cost an attempt.
    pub(crate) fn trusts_base_since(
        &self,
        rules: &QueueSpec,
        heal: &Heal,
        now: Timestamp,
    ) -> Timestamp {
        if self.used.fixes < rules.max_fixes {
            Timestamp::default()
        } else {
            now - heal.probe_every
        }
    }

    fn landed(&mut self, landing: Landing, log: &mut Log) {
        self.record(Kind::TaskLanded, format!("landed as {}", landing.new), log);
        self.work.iter_mut().for_each(|work| work.landed(landing.clone()));
        self.delivery.iter_mut().for_each(|delivery| delivery.enter(Gate::Announce));
    }

    /// Git shows a landing that the store has no record of, as after a backup is restored. The task
    /// goes on from there, so `on_done` still runs at least once.
    pub(crate) fn found_landed(&mut self, landing: Landing, log: &mut Log) {
        let result = format!("its work had already landed as {}", landing.new);
        self.delivery.get_or_insert(Delivery::new(result));
        self.resume_delivery(Kind::TaskVerifying, "its work is already on the base", log);
        self.landed(landing, log);
    }

    pub(super) fn delivered(&mut self, log: &mut Log) {
        if let Some(Delivery { result, .. }) = self.delivery.take() {
            self.finish(result, log);
        }
    }

    /// Records the work that a worker saved after letting go of it, unless newer work may exist.
    pub fn shelved(&mut self, commit: Option<CommitId>, dirty: bool, log: &mut Log) {
        let is_newest =
            self.lease().is_none() && self.delivery.is_none() && self.state() != TaskState::Done;
        let work = self.work.as_mut().filter(|work| is_newest && !work.landed && commit.is_some());
        let Some(work) = work else { return };
        (work.commit, work.dirty) = (commit, dirty);
        if dirty {
            let message = format!("uncommitted changes are in {}", work.site.branch.saved_ref());
            self.record(Kind::TaskSaved, message, log);
        }
    }
}
