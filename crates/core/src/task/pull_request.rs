//! A task's side of its [`PullRequest`]: what it asks of its forge, and what it makes of the answer.
//!
//! The forge is polled whatever state the task is in, since a person can merge or close at any time.

use super::{Failure, Note, Question, Stage, Task, TaskState};
use crate::delivery::{Delivery, Gate, Poll, PullRequest, Waiting};
use crate::errand::{Feedback, Occasion, Outcome};
use crate::forge::{
    Answer, Change, Changed, CiState, Description, NotMerged, Request, Sighting, State,
};
use crate::remedy::{Hold, Reason};
use crate::settings::QueueSpec;
use crate::text::quote;
use crate::{Kind, Log, Refusal, Timestamp};

const PUSHED_TO: &str = "People have pushed commits of their own to this branch, and those are now in your \
    working directory. Keep what they did, and do not amend, rebase or drop their commits.";

impl Task {
    pub fn pull_request(&self) -> Option<&PullRequest> {
        self.work.as_ref()?.pull_request.as_ref()
    }

    pub(crate) fn pull_request_mut(&mut self) -> Option<&mut PullRequest> {
        self.work.as_mut()?.pull_request.as_mut()
    }

    /// Its pull request, if that has all of its work and no worker or person has the task.
    pub(crate) fn awaited_pull_request(&self) -> Option<&PullRequest> {
        let is_at_gate =
            self.delivering_host().is_some() && self.gate() == Some(&Gate::PullRequest);
        let commit = self.work.as_ref()?.commit.as_ref().filter(|_| is_at_gate)?;
        self.pull_request().filter(|pull| pull.is_live() && pull.branch.pushed == *commit)
    }

    /// Whether it waits for what happens on its forge, and so is no sign that the fleet is stuck.
    pub fn is_with_forge(&self) -> bool {
        self.awaited_pull_request().is_some()
    }

    /// Its hold, if only a person on the forge can end that.
    pub fn awaited_merge(&self) -> Option<Hold> {
        let is_ready = self.obstacle().is_none() && self.awaited_lower().is_none();
        let pull = self.awaited_pull_request().filter(|_| is_ready)?;
        matches!(pull.waiting(), Waiting::Person(_)).then(|| self.hold_for_pull_request())?
    }

    pub(super) fn hold_for_pull_request(&self) -> Option<Hold> {
        Some(self.awaited_pull_request()?.hold(Reason::PullRequest, self.since, Timestamp::NEVER))
    }

    /// Whether anything that happens on its forge could still concern it.
    pub fn follows_pull_request(&self) -> bool {
        let has_to_hear = |pull: &PullRequest| {
            pull.is_live() || !self.state().is_finished() && pull.seen().is_some()
        };
        self.state() != TaskState::Done
            && !self.has_landed()
            && self.pull_request().is_some_and(has_to_hear)
    }

    /// The host whose daemon polls for it.
    pub fn polling_host(&self) -> &str {
        self.delivering_host().unwrap_or(&self.host)
    }

    /// A [`Description`] lacks the task's text and its checks, which only the store has.
    pub fn forge_request(&self, rules: &QueueSpec) -> Option<Request> {
        let (work, pull) = (self.work.as_ref()?, self.pull_request()?);
        self.follows_pull_request().then(|| Request {
            task: self.id,
            added_at: self.added_at,
            branch: work.site.branch.name(),
            seen: pull.seen().cloned(),
            earlier: pull.earlier,
            pushed: pull.branch.pushed.clone(),
            start: work.site.start.clone(),
            heard: pull.heard(),
            awaits_ci: self.is_with_forge() && pull.awaits_ci(),
            change: self.change_on_forge(pull, rules),
        })
    }

    fn change_on_forge(&self, pull: &PullRequest, rules: &QueueSpec) -> Option<Change> {
        if self.ended_by_order() {
            return pull.state().is_none_or(|state| *state == State::Open).then_some(Change::Close);
        }
        let stack = self.stack.as_ref().filter(|stack| !stack.is_all_done());
        let below = stack.and_then(|stack| stack.pull_request_below());
        let target = match (stack, below) {
            (None, _) => pull.base().to_owned(),
            (Some(_), Some((_, branch))) => branch.name(),
            // It stays as it is aimed while the work below it is being changed.
            (Some(_), None) => pull.seen()?.base.clone(),
        };
        let is_due = self.is_with_forge() && self.awaited_lower().is_none();
        if pull.seen().is_some() {
            let has_stopped = self.state() == TaskState::Failed || self.is_stuck_on_forge();
            let notice = pull.notice().filter(|_| has_stopped);
            return pull.upkeep(&target).or(notice).or(pull.merge(rules.squash).filter(|_| is_due));
        }
        is_due.then(|| {
            Change::Open(Box::new(Description {
                base: target,
                template: pull.template().to_owned(),
                done: self.delivery.as_ref().map(|its| its.result.clone()).unwrap_or_default(),
                concerns: self.assessment.concerns().to_vec(),
                explanation: self.assessment.explanation().map(str::to_owned),
                cost: self.cost,
                model: self.model.clone(),
                item: self.terms.item.clone(),
                stands_on: below.map(|(number, _)| *number),
                ..Description::default()
            }))
        })
    }

    fn is_stuck_on_forge(&self) -> bool {
        matches!(self.question(), Some(Question::OutOfRounds(_) | Question::CiFails(_)))
    }

    /// Whether its pull request waits only for that of the task below it.
    pub(super) fn awaits_merge_below(&self) -> bool {
        self.awaited_pull_request().is_some_and(|pull| *pull.waiting() == Waiting::Below)
    }

    pub fn hear_forge(&mut self, answer: Answer, poll: Poll, log: &mut Log) {
        let (obstacle, changed) = (self.obstacle().map(|hold| hold.kind), answer.changed.clone());
        // It may have landed while the poll was under way.
        let is_followed = self.follows_pull_request();
        let Some(pull) = self.pull_request_mut().filter(|_| is_followed) else { return };
        let earlier = pull.seen().cloned();
        pull.take(answer, poll, log.now());
        let seen = pull.seen().cloned();
        self.log_obstacle(obstacle, log);
        let Some(seen) = seen else { return };
        for message in news(earlier.as_ref(), &seen, changed) {
            self.record(Kind::TaskPullRequest, message, log);
        }
        let is_stuck = self.is_stuck_on_forge();
        // An agent's turn is never cut short for this, and nor is a person's takeover.
        let is_at_rest =
            self.lease().is_none() && self.delivering_host().is_none() && !self.is_taken_over();
        match seen.state {
            State::Open
                if is_stuck && earlier.is_some_and(|earlier| is_relieved(&earlier, &seen)) =>
            {
                self.resume_delivery(Kind::TaskSettled, "its pull request has changed", log);
            }
            State::Closed if is_stuck => {
                self.resume_delivery(Kind::TaskSettled, "its pull request has been closed", log);
            }
            State::Closed if is_at_rest && !self.state().is_finished() => {
                self.reject_by_forge(&format!("{} was closed without a merge", seen.url), log);
            }
            State::Merged(_)
                if is_at_rest && (self.state().is_finished() || !self.needs_its_workspace()) =>
            {
                let summary = std::mem::take(&mut self.earlier_summaries);
                self.delivery.get_or_insert(Delivery::new(summary)).enter(Gate::PullRequest);
                self.resume_delivery(Kind::TaskVerifying, "its pull request has been merged", log);
            }
            State::Open | State::Closed | State::Merged(_) => {}
        }
    }

    pub(super) fn reject_by_forge(&mut self, why: &str, log: &mut Log) {
        self.fail_for(Failure::Rejected, format!("rejected by a person. {why}"), log);
    }

    pub(super) fn note_publishing(
        &mut self,
        occasion: &Occasion,
        outcome: &Outcome,
        log: &mut Log,
    ) {
        let pushed = self.pull_request().map(|pull| &pull.branch.pushed);
        let message = match outcome {
            Outcome::Published { branch, .. } if pushed != Some(&branch.pushed) => {
                format!("its branch on the remote is at {:.12}", branch.pushed)
            }
            Outcome::TookIn { tip, .. } => {
                self.notes.add(Note::Caveat(PUSHED_TO.to_owned()));
                format!(
                    "someone has added to its branch, so it is verified again at {:.12}",
                    tip.commit
                )
            }
            Outcome::Committed { tip, .. } if *occasion == Occasion::Behind => {
                format!("the base is merged into its branch, as {:.12}", tip.commit)
            }
            Outcome::NothingToPublish => {
                "it changes nothing, so no pull request is opened".to_owned()
            }
            _ => return,
        };
        self.record(Kind::TaskPullRequest, message, log);
    }

    /// A person approves a task that waits on its forge, which is of use only if CI is what holds it.
    pub(super) fn do_without_ci(&mut self, log: &mut Log) -> Result<(), Refusal> {
        if !matches!(
            self.obstacle().map(|hold| hold.kind),
            Some(Reason::CiSilent | Reason::RedBase)
        ) {
            let seen = self.pull_request().and_then(PullRequest::seen);
            let url = seen.map_or("it is being opened", |seen| &seen.url).to_owned();
            return Err(Refusal::OnForge { task: self.id, url });
        }
        self.waive_ci(log);
        Ok(())
    }

    pub(super) fn waive_ci(&mut self, log: &mut Log) {
        self.pull_request_mut().into_iter().for_each(PullRequest::waive_ci);
        self.resume_delivery(
            Kind::TaskSettled,
            "a person has this commit go on whatever CI says",
            log,
        );
    }

    pub(super) fn allow_more_rounds(&mut self, log: &mut Log) {
        let rounds = self.rules.as_ref().map_or(1, |rules| rules.pull_requests.max_rounds);
        self.pull_request_mut().into_iter().for_each(|pull| pull.allow_rounds(rounds));
        self.resume_delivery(Kind::TaskSettled, "a person allows more rounds", log);
    }

    /// The agent gets what has been waiting for it, and then the person's words.
    pub(super) fn allow_one_round(&mut self, changes: String, log: &mut Log) {
        let waiting = self.pull_request_mut().and_then(PullRequest::begin_extra_round);
        waiting.into_iter().for_each(|feedback| self.notes.add(Note::Feedback(feedback)));
        self.due_since = log.now();
        self.return_to_agent(Feedback::ChangesRequested(changes), Kind::TaskSettled, log);
    }

    pub(crate) fn wants_turn_to_merge(&self) -> bool {
        let is_ready = self.obstacle().is_none() && self.awaited_lower().is_none();
        is_ready && self.awaited_pull_request().is_some_and(|pull| *pull.waiting() == Waiting::Turn)
    }

    /// One that is held keeps no other waiting.
    pub(crate) fn has_turn_to_merge(&self) -> bool {
        let is_moving = matches!(self.stage, Stage::Delivering { .. }) && self.obstacle().is_none();
        is_moving && self.pull_request().is_some_and(PullRequest::has_turn_to_merge)
    }
}

/// Whether someone has pushed to it, or a check that failed no longer does.
fn is_relieved(earlier: &Sighting, seen: &Sighting) -> bool {
    let failures =
        |seen: &Sighting| seen.checks.iter().filter(|its| its.state == CiState::Failed).count();
    earlier.head != seen.head || failures(seen) < failures(earlier)
}

/// For the log.
fn news(earlier: Option<&Sighting>, seen: &Sighting, changed: Option<Changed>) -> Vec<String> {
    let Sighting { url, base, state, .. } = seen;
    let of_change = match changed {
        Some(Changed::Commented(_)) => Some(format!("a comment is posted on {url}")),
        Some(Changed::NotMerged(NotMerged::Refused(why))) => {
            Some(format!("the forge will not merge {url}: {}", quote(&why)))
        }
        Some(
            Changed::NeverOpened
            | Changed::NotMerged(NotMerged::Outdated | NotMerged::BaseMoved | NotMerged::Behind),
        )
        | None => None,
    };
    let of_state = match state {
        _ if earlier.is_some_and(|its| (&its.state, &its.base) == (state, base)) => None,
        State::Open => Some(format!("{url} is open, against {base}")),
        State::Closed => Some(format!("{url} is closed")),
        State::Merged(_) => Some(format!("{url} is merged into {base}")),
    };
    of_change.into_iter().chain(of_state).collect()
}
