//! The gates that a task's work passes, in order, between its agent's `done` and its own.
//!
//! | Gate | It passes when | Otherwise |
//! |---|---|---|
//! | Commit | All of the work is committed. | Feedback, if a hook refuses it or git is in mid-operation. |
//! | Verify | `verify` passes on its tree. | Feedback, or a wait for a base that fails too. |
//! | Review | A person approves its commit, if the queue asks for that. | Feedback, or rejection. |
//! | Land | The [merge queue](crate::merge_queue) has put it on the base, if the queue merges. | Feedback, or a delay. |
//! | Announce | Its branch is pushed, and `on_done` has run. | Feedback, or a question. |
//!
//! A gate says which errand it needs, and is told the outcome. It does not know who runs that, so a
//! new gate is a new variant of `Gate`, and changes no worker.

mod check;
mod delay;
mod land;
mod trial;
mod verify;
mod work;

pub use check::{Check, CheckHistory, CheckVerdict};
pub(crate) use delay::Delay;
pub(crate) use land::{Place, Progress};
pub(crate) use trial::{Finding, Precedents, RedBase, Trial};
pub(crate) use verify::Verifying;
pub use work::Work;

use crate::errand::{Checked, Feedback, Landing, Outcome, Purpose};
use crate::record::{delivery as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{Land, QueueSpec};
use crate::task::Question;
use crate::text::quote;
use crate::{TaskId, Timestamp};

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
    Commit,
    Verify(Verifying),
    Review,
    Land(Place),
    Announce,
}

/// What a gate makes of the work.
pub(crate) enum Verdict {
    Pass,
    Run(Purpose),
    /// It has nothing to do until something else happens.
    Wait,
    Feedback(Feedback),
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
    pub(crate) rules: &'a QueueSpec,
    pub(crate) history: &'a dyn CheckHistory,
    /// As in [`Precedents`].
    pub(crate) trusted_since: Timestamp,
    pub(crate) now: Timestamp,
}

impl Delivery {
    pub(crate) fn new(result: String) -> Self {
        Self { result, gate: Gate::Commit, delay: None }
    }

    pub(crate) fn enter(&mut self, gate: Gate) {
        (self.gate, self.delay) = (gate, None);
    }

    /// Moves on to the next gate. Returns whether there is one.
    pub(crate) fn pass(&mut self) -> bool {
        self.enter(match self.gate {
            Gate::Commit => Gate::Verify(Verifying::of(Trial::outside_git())),
            Gate::Verify(_) => Gate::Review,
            Gate::Review => Gate::Land(Place::default()),
            Gate::Land(_) => Gate::Announce,
            Gate::Announce => return false,
        });
        true
    }

    /// What the present gate makes of the recorded facts. Asking again changes nothing.
    pub(crate) fn judge(&mut self, case: &mut Case) -> Verdict {
        let (rules, work) = (case.rules, case.work.as_deref());
        match &mut self.gate {
            Gate::Commit if work.is_some() => Verdict::Run(Purpose::Commit),
            Gate::Verify(verifying) => verifying.judge(case),
            Gate::Review if rules.review && !work.is_some_and(Work::is_approved) => {
                Verdict::Ask(Question::Review(quote(&self.result)))
            }
            Gate::Land(_) if rules.land == Land::Merge && work.is_some() => Verdict::Wait,
            Gate::Announce if rules.on_done.is_some() || work.is_some() => {
                let landed = work.is_some_and(|work| work.landed);
                Verdict::Run(Purpose::Announce { command: rules.on_done.clone(), landed })
            }
            Gate::Commit | Gate::Review | Gate::Land(_) | Gate::Announce => Verdict::Pass,
        }
    }

    /// Takes in the outcome of an errand. One that the present gate did not ask for is ignored.
    pub(crate) fn hear(&mut self, purpose: &Purpose, outcome: Outcome, case: &mut Case) -> Verdict {
        match (&mut self.gate, outcome) {
            (_, Outcome::Hindered(why)) => Verdict::Hindered(why),
            (_, Outcome::Refused(feedback)) => Verdict::Feedback(feedback),
            (Gate::Commit, Outcome::Committed { start, tip, is_shared }) => {
                let Some(work) = &mut case.work else { return Verdict::Wait };
                work.committed(start.commit.clone(), tip.commit.clone(), is_shared);
                let trial = Trial::new(Checked::Work, tip, start);
                self.enter(Gate::Verify(Verifying::of(trial)));
                Verdict::Wait
            }
            (Gate::Verify(verifying), outcome) => {
                self.delay = None;
                verifying.hear(purpose, outcome, case)
            }
            (Gate::Announce, Outcome::Announced) => Verdict::Pass,
            (Gate::Announce, Outcome::CommandFailed(output)) => {
                self.delay = None;
                Verdict::Ask(Question::Unannounced(quote(&output)))
            }
            (Gate::Commit | Gate::Review | Gate::Land(_) | Gate::Announce, _) => Verdict::Wait,
        }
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
        let red_base = match &self.gate {
            Gate::Verify(verifying) => verifying.hold(),
            Gate::Commit | Gate::Review | Gate::Land(_) | Gate::Announce => None,
        };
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
            Gate::Verify(_) => Some(routine(Reason::Check, "it waits for the verdict of verify")),
            Gate::Land(place) => Some(routine(Reason::MergeQueue, place.in_words())),
            Gate::Commit | Gate::Review | Gate::Announce => None,
        })
    }

    /// What is being done to the work, as in "it is being verified".
    pub fn activity(&self) -> &'static str {
        match self.gate {
            Gate::Commit | Gate::Verify(_) | Gate::Review => "verifying it",
            Gate::Land(_) => "landing it",
            Gate::Announce => "pushing it, or running on_done",
        }
    }
}

mirror!(struct Delivery = stored::Delivery { result, gate, delay? });
mirror!(enum Gate = stored::Gate { Commit, Verify(state), Review, Land(place), Announce });
