//! The gates that a task's work passes, in order, between its agent's `done` and its own.
//!
//! | Gate | It passes when | Otherwise |
//! |---|---|---|
//! | Revert | For a revert alone, in place of the next: the commit that takes the work back is made. | Feedback, if it conflicts. |
//! | Commit | All of the work is committed. | Feedback, if a hook refuses it or git is in mid-operation. |
//! | Verify | The queue's `verify` passes on its tree, and the task's own. | Feedback, or a wait for a base that fails too. |
//! | Inspect | Its [concerns](crate::concern) are recorded. | Feedback, once for each kind that would hold it. |
//! | Reviewer | Another agent has had its say, if the queue names a `reviewer`. | Feedback, within `max_objections`. |
//! | Review | A person approves its commit, if the queue asks for that or a concern holds it. | Feedback, or rejection. |
//! | Stack | Each task that it stands on is done, if it started before they were. | A rebase if one changes; a question if one is abandoned. |
//! | Land | The [merge queue](crate::merge_queue) has put it on the base, if the queue merges. | Feedback, or a delay. |
//! | Pull request | Its [pull request](PullRequest) is merged, if the queue opens them. | Feedback, within `max_rounds`; or rejection, if it is closed. |
//! | Merged | Git shows that merge on the base. | A delay. |
//! | Announce | Its branch is pushed, and `on_done` has run. | Feedback, or a question. |
//!
//! A gate says which errand it needs, and is told the outcome. It does not know who runs that, so a
//! new gate is a new variant of `Gate`, and changes no worker.

mod approval;
mod assessment;
mod check;
mod delay;
mod inspect;
mod land;
mod pull_request;
mod reviewer;
mod stack;
mod trial;
mod verify;
mod work;

pub use assessment::Assessment;
pub use check::{Check, CheckHistory, CheckVerdict};
pub(crate) use delay::Delay;
pub(crate) use inspect::Inspecting;
pub(crate) use land::{Place, Progress};
pub(crate) use pull_request::Waiting;
pub use pull_request::{Poll, PullRequest};
pub use reviewer::Opinion;
pub(crate) use reviewer::Reviewing;
pub use stack::{Lower, Stack, Standing};
pub(crate) use trial::{Finding, Precedents, RedBase, Trial};
pub(crate) use verify::Verifying;
pub use work::Work;

use crate::concern::ConcernKind;
use crate::errand::{Checked, Feedback, Landing, Outcome, Purpose};
use crate::record::{delivery as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{Land, QueueSpec};
use crate::task::{Committed, Question};
use crate::text::quote;
use crate::{CommitId, TaskId, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delivery {
    /// Its agent's summary of the work.
    pub result: String,
    pub(crate) gate: Gate,
    /// Set while the gate's errands are hindered.
    pub(crate) delay: Option<Delay>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Gate {
    Revert(Landing),
    Commit,
    Verify(Verifying),
    Inspect(Inspecting),
    Reviewer(Reviewing),
    Review,
    Stack,
    Land(Place),
    PullRequest,
    Merged,
    Announce,
}

/// What a gate makes of the work.
pub(crate) enum Verdict {
    Pass,
    Run(Purpose),
    /// It has nothing to do until something else happens.
    Wait,
    /// It is for this other gate to go on with.
    Enter(Gate),
    Feedback(Feedback),
    /// A person has turned it down, in a way that these words tell.
    Rejected(String),
    /// It can never pass, for this reason.
    Failed(String),
    Ask(Question),
    /// Its errand could not be done, through no fault of the work.
    Hindered(String),
    /// The work is on the base, so no gate but the last applies to it.
    Landed(Landing),
}

/// All that a gate may look at.
pub(crate) struct Case<'a> {
    pub(crate) task: TaskId,
    pub(crate) added_at: Timestamp,
    /// `None` if the work is not in git.
    pub(crate) work: Option<&'a mut Work>,
    pub(crate) assessment: &'a mut Assessment,
    pub(crate) stack: Option<&'a mut Stack>,
    pub(crate) rules: &'a QueueSpec,
    pub(crate) own_verify: Option<&'a str>,
    pub(crate) history: &'a dyn CheckHistory,
    /// As in [`Precedents`].
    pub(crate) trusted_since: Timestamp,
    pub(crate) now: Timestamp,
}

impl Case<'_> {
    /// Someone has added to the task's branch, on this host.
    pub(crate) fn work_changed(&mut self, tip: CommitId) {
        self.assessment.follow(tip.clone(), None);
        self.work.iter_mut().for_each(|work| work.changed(tip.clone()));
    }
}

impl Delivery {
    pub(crate) fn new(result: String) -> Self {
        Self { result, gate: Gate::Commit, delay: None }
    }

    pub(crate) fn enter(&mut self, gate: Gate) {
        (self.gate, self.delay) = (gate, None);
    }

    /// Moves on to the next gate. Returns whether there is one.
    pub(crate) fn pass(&mut self, land: Land) -> bool {
        self.enter(match self.gate {
            Gate::Revert(_) | Gate::Commit => {
                Gate::Verify(Verifying::of(Trial::alone(Checked::Work, None)))
            }
            Gate::Verify(_) => Gate::Inspect(Inspecting::default()),
            Gate::Inspect(_) => Gate::Reviewer(Reviewing::default()),
            Gate::Reviewer(_) => Gate::Review,
            Gate::Review => Gate::Stack,
            Gate::Stack | Gate::Land(_) if land == Land::PullRequest => Gate::PullRequest,
            Gate::Stack => Gate::Land(Place::default()),
            // Its queue has been changed before its branch was pushed.
            Gate::PullRequest if land != Land::PullRequest => Gate::Stack,
            Gate::Land(_) | Gate::PullRequest | Gate::Merged => Gate::Announce,
            Gate::Announce => return false,
        });
        true
    }

    /// What the present gate makes of the recorded facts. Asking again changes nothing.
    pub(crate) fn judge(&mut self, case: &mut Case) -> Verdict {
        let ending = pull_request::gate::judge_ending(&self.gate, case);
        if let Some(verdict) = ending.or_else(|| stack::judge(&self.gate, case)) {
            return verdict;
        }
        let (rules, work) = (case.rules, case.work.as_deref());
        match &mut self.gate {
            Gate::Revert(landing) => Verdict::Run(Purpose::Revert(landing.clone())),
            Gate::Commit if work.is_some() => Verdict::Run(Purpose::Commit),
            Gate::Verify(verifying) => verifying.judge(case),
            Gate::Inspect(inspecting) => inspecting.judge(case),
            Gate::Reviewer(reviewing) => reviewing.judge(&self.result, case),
            Gate::Review => approval::judge(&self.result, case),
            Gate::Land(_) if rules.land == Land::Merge && work.is_some() => Verdict::Wait,
            Gate::PullRequest => {
                let verdict = pull_request::gate::judge(case);
                // What was in the way of an errand is no hold once that is not needed.
                self.delay.take_if(|_| !matches!(verdict, Verdict::Run(_)));
                verdict
            }
            Gate::Announce if rules.on_done.is_some() || work.is_some() => {
                let landed = work.is_some_and(|work| work.landed);
                Verdict::Run(Purpose::Announce { command: rules.on_done.clone(), landed })
            }
            Gate::Commit | Gate::Stack | Gate::Land(_) | Gate::Merged | Gate::Announce => {
                Verdict::Pass
            }
        }
    }

    /// Takes in the outcome of an errand. One that the present gate did not ask for is ignored.
    pub(crate) fn hear(&mut self, purpose: &Purpose, outcome: Outcome, case: &mut Case) -> Verdict {
        if let Purpose::Restack { below, .. } = purpose {
            return self.hear_restack(below, outcome, case);
        }
        match (&mut self.gate, outcome) {
            (Gate::Revert(_), Outcome::Impossible(why)) => Verdict::Failed(why),
            (_, Outcome::Hindered(why) | Outcome::Impossible(why)) => Verdict::Hindered(why),
            (_, Outcome::Refused(feedback)) => Verdict::Feedback(feedback),
            (_, Outcome::FoundMerge { landing, is_whole, head }) => {
                pull_request::gate::merge_found(is_whole, &head, case);
                Verdict::Landed(landing)
            }
            (_, Outcome::NoMerge) => {
                self.delay = None;
                pull_request::gate::no_merge(case)
            }
            (Gate::Revert(_) | Gate::Commit, Outcome::Committed { start, tip, is_shared }) => {
                let Some(work) = &mut case.work else { return Verdict::Wait };
                self.committed(Committed { start, tip, is_shared }, work, case.assessment);
                if matches!(purpose, Purpose::Revert(_)) {
                    case.assessment.mark_plain_revert();
                }
                Verdict::Wait
            }
            (Gate::Verify(verifying), outcome) => {
                self.delay = None;
                verifying.hear(purpose, outcome, case)
            }
            (Gate::Inspect(inspecting), outcome) => {
                self.delay = None;
                inspecting.hear(purpose, outcome, case);
                Verdict::Wait
            }
            (Gate::Reviewer(reviewing), outcome) => {
                self.delay = None;
                reviewing.hear(outcome);
                Verdict::Wait
            }
            (Gate::PullRequest, outcome) => self.hear_publish(purpose, outcome, case),
            (Gate::Announce, Outcome::Announced) => Verdict::Pass,
            (Gate::Announce, Outcome::CommandFailed(output)) => {
                self.delay = None;
                Verdict::Ask(Question::Unannounced(quote(&output)))
            }
            (
                Gate::Revert(_)
                | Gate::Commit
                | Gate::Review
                | Gate::Stack
                | Gate::Land(_)
                | Gate::Merged
                | Gate::Announce,
                _,
            ) => Verdict::Wait,
        }
    }

    fn hear_publish(&mut self, purpose: &Purpose, outcome: Outcome, case: &mut Case) -> Verdict {
        let Purpose::Publish { occasion, .. } = purpose else { return Verdict::Wait };
        self.delay = None;
        match (outcome, &mut case.work) {
            (Outcome::Published { branch, base, template }, _) => {
                pull_request::gate::published(occasion, branch, (base, template), case);
            }
            (Outcome::NothingToPublish, _) => return pull_request::gate::nothing_to_publish(case),
            (Outcome::TookIn { theirs, start, tip, is_shared }, Some(work)) => {
                work.pull_request.iter_mut().for_each(|pull| pull.took_in(theirs.clone()));
                case.assessment.bypass_agent();
                self.committed(Committed { start, tip, is_shared }, work, case.assessment);
            }
            (Outcome::Committed { start, tip, is_shared }, Some(work)) => {
                self.moved(Committed { start, tip, is_shared }, work, case.assessment);
            }
            (_, _) => {}
        }
        Verdict::Wait
    }

    /// The same change is now on other work. It keeps its approvals, and is verified again.
    fn moved(&mut self, moved: Committed, work: &mut Work, assessment: &mut Assessment) {
        if work.is_approved() {
            work.approved = Some(moved.tip.commit.clone());
        }
        assessment.follow_rebase(moved.tip.commit.clone(), moved.tip.tree.clone());
        self.committed(moved, work, assessment);
    }

    fn hear_restack(&mut self, below: &[CommitId], outcome: Outcome, case: &mut Case) -> Verdict {
        match (outcome, &mut case.work) {
            (Outcome::Committed { start, tip, is_shared }, Some(work)) => {
                self.moved(Committed { start, tip, is_shared }, work, case.assessment);
                stack::restacked(below, case);
            }
            (Outcome::BranchMoved(tip), _) => case.work_changed(tip),
            (Outcome::Refused(feedback), _) => {
                if let (
                    Feedback::Conflict { onto, .. } | Feedback::MergeConflict { with: onto, .. },
                    Some(stack),
                ) = (&feedback, &mut case.stack)
                {
                    stack.note_target(onto);
                }
                return Verdict::Feedback(feedback);
            }
            (Outcome::Hindered(why) | Outcome::Impossible(why), _) => {
                return Verdict::Hindered(why);
            }
            (_, _) => {}
        }
        Verdict::Wait
    }

    /// Passes the first gate.
    pub(crate) fn committed(
        &mut self,
        Committed { start, tip, is_shared }: Committed,
        work: &mut Work,
        assessment: &mut Assessment,
    ) {
        work.committed(start.commit.clone(), tip.commit.clone(), is_shared);
        assessment.follow(tip.commit.clone(), Some(tip.tree.clone()));
        self.enter(Gate::Verify(Verifying::of(Trial::new(Checked::Work, tip, start))));
    }

    /// What exists only on the host that made it is made again on another.
    pub(crate) fn move_to_another_host(&mut self) {
        match &mut self.gate {
            Gate::Verify(verifying) => verifying.move_to_another_host(),
            Gate::Inspect(inspecting) => *inspecting = Inspecting::default(),
            Gate::Revert(_)
            | Gate::Commit
            | Gate::Reviewer(_)
            | Gate::Review
            | Gate::Stack
            | Gate::Land(_)
            | Gate::PullRequest
            | Gate::Merged
            | Gate::Announce => {}
        }
    }

    /// Records a concern that has come up after the gates which act on one. If it holds the work,
    /// that goes back through them, and this returns true.
    pub(crate) fn raise_late(&mut self, kind: ConcernKind, detail: &str, case: &mut Case) -> bool {
        let goes_back = case.assessment.raise(kind, detail) && case.rules.holds_for(kind);
        if goes_back {
            self.enter(Gate::Inspect(Inspecting::default()));
        }
        goes_back
    }

    /// Cuts short any wait for a timer or for the base.
    pub(crate) fn try_now(&mut self) {
        self.delay.iter_mut().for_each(Delay::end);
        if let Gate::Verify(verifying) = &mut self.gate {
            verifying.stop_waiting();
        }
    }

    /// The hold that is more than its place in a line, and that a person may have to end.
    pub(crate) fn obstacle(&self) -> Option<Hold> {
        let red_base = if let Gate::Verify(gate) = &self.gate { gate.hold() } else { None };
        red_base.or_else(|| self.delay.as_ref().map(Delay::hold))
    }

    /// What it waits for, given that no worker has it.
    pub(crate) fn hold(&self, since: Timestamp, escalates_at: Timestamp) -> Option<Hold> {
        let routine = |kind, detail: &str| Hold {
            kind,
            detail: detail.to_owned(),
            since,
            wake: Wake::OnEvent,
            escalates_at,
        };
        self.obstacle().or_else(|| match &self.gate {
            Gate::Revert(_) => Some(routine(Reason::Check, "its commit is being made")),
            Gate::Verify(_) => Some(routine(Reason::Check, "it waits for the verdict of verify")),
            Gate::Inspect(_) => Some(routine(Reason::Check, "it is being looked at for concerns")),
            Gate::Reviewer(reviewing) => Some(routine(Reason::Reviewer, &reviewing.in_words())),
            Gate::Land(place) => Some(routine(Reason::MergeQueue, place.in_words())),
            Gate::Commit
            | Gate::Review
            | Gate::Stack
            | Gate::PullRequest
            | Gate::Merged
            | Gate::Announce => None,
        })
    }

    /// What is being done to the work, as in "it is being verified".
    pub fn activity(&self) -> &'static str {
        match self.gate {
            Gate::Revert(_) => "making its commit",
            Gate::Commit | Gate::Verify(_) | Gate::Inspect(_) => "verifying it",
            Gate::Reviewer(_) | Gate::Review => "having it reviewed",
            Gate::Stack => "putting it on the work below it",
            Gate::Land(_) => "landing it",
            Gate::PullRequest => "pushing it for its pull request",
            Gate::Merged => "looking for its pull request's merge on the base",
            Gate::Announce => "pushing it, or running on_done",
        }
    }
}

mirror!(struct Delivery = stored::Delivery { result, gate, delay? });
mirror!(enum Gate = stored::Gate {
    Revert(landing), Commit, Verify(state), Inspect(state), Reviewer(state), Review, Stack, Land(place), PullRequest,
    Merged, Announce
});
