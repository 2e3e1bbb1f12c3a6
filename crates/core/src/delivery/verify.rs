//! The gate at which one task's work is verified, by its queue's command and then by its own. It
//! waits here if the base is what fails.

use super::pull_request::gate::already_landed;
use super::{Case, Finding, Precedents, RedBase, Trial, Verdict};
use crate::Timestamp;
use crate::concern::ConcernKind;
use crate::errand::{Checked, Feedback, Outcome, Placement, Purpose, Revision};
use crate::record::{delivery as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::text::quote;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Verifying {
    step: Step,
    /// Set from its first wait for the base until it leaves this gate. A base that moves and still
    /// fails is then one incident, and not one for each commit.
    held: Option<Held>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Step {
    Try(Trial),
    /// The task's own command is run. The base is expected to fail that.
    TryOwn(Trial),
    /// The commit that it started from fails, and the base may have been mended since.
    Confirm(RedBase),
    /// It is to be tried on the base's tip.
    Combine,
    /// It waits for the base to leave this commit, or to pass on it.
    Wait {
        base: Revision,
        since: Timestamp,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Held {
    since: Timestamp,
    detail: String,
}

impl Verifying {
    pub(super) fn of(trial: Trial) -> Self {
        Self { step: Step::Try(trial), held: None }
    }

    pub(crate) fn on_the_base() -> Self {
        Self { step: Step::Combine, held: None }
    }

    pub(super) fn judge(&mut self, case: &mut Case) -> Verdict {
        let Case { rules, history, trusted_since, .. } = *case;
        match &mut self.step {
            Step::Try(trial) => {
                let red_base = case.work.as_ref().and_then(|work| work.red_base.as_ref());
                match trial.judge(
                    vec![case.task],
                    rules,
                    Precedents { history, red_base, trusted_since },
                ) {
                    Finding::Passed => {
                        note_flake(trial, case);
                        self.step = Step::TryOwn(trial.again());
                        self.judge(case)
                    }
                    Finding::Open(request) => Verdict::Run(Purpose::Check(request)),
                    Finding::Faulty(output) if trial.is_of_own_work() => {
                        Verdict::Feedback(Feedback::CheckFailed(output))
                    }
                    Finding::Faulty(output) => Self::fails_on_the_base(&output, case),
                    Finding::RedBase(red) if trial.is_of_own_work() => {
                        self.step = Step::Confirm(red);
                        let stands_on_work =
                            case.stack.as_ref().is_some_and(|its| !its.is_all_done());
                        if stands_on_work { Verdict::Wait } else { self.judge(case) }
                    }
                    Finding::RedBase(red) => self.base_is_red(red, case),
                }
            }
            Step::TryOwn(trial) => {
                let Some(command) = case.own_verify else { return Verdict::Pass };
                match trial.judge_alone(vec![case.task], command, rules.reruns, history) {
                    Finding::Passed => {
                        note_flake(trial, case);
                        Verdict::Pass
                    }
                    Finding::Open(request) => Verdict::Run(Purpose::Check(request)),
                    Finding::Faulty(output) | Finding::RedBase(RedBase { output, .. }) => {
                        case.work
                            .iter_mut()
                            .for_each(|its| its.is_behind |= !trial.is_of_own_work());
                        Verdict::Feedback(Feedback::CheckFailed(output))
                    }
                }
            }
            Step::Confirm(_) | Step::Combine => {
                match case.work.as_ref().and_then(|work| work.entry(case.task, case.added_at)) {
                    Some(entry) => Verdict::Run(Purpose::Combine { entries: vec![entry] }),
                    None => Verdict::Feedback(Feedback::WorkLost),
                }
            }
            Step::Wait { base, since } => {
                let fails =
                    |command: &String| history.last_pass(&base.tree, command) < Some(*since);
                if rules.wait_for_base && rules.verify.as_ref().is_some_and(fails) {
                    return Verdict::Wait;
                }
                self.step = Step::Combine;
                self.judge(case)
            }
        }
    }

    pub(super) fn hear(&mut self, purpose: &Purpose, outcome: Outcome, case: &mut Case) -> Verdict {
        match (&mut self.step, purpose, outcome) {
            (
                Step::Try(trial) | Step::TryOwn(trial),
                Purpose::Check(request),
                Outcome::Checked { passed, output, .. },
            ) => {
                trial.hear(request, passed, output);
                Verdict::Wait
            }
            (Step::Confirm(_) | Step::Combine, _, Outcome::Combined { base, mut placements }) => {
                placements.pop().map_or(Verdict::Wait, |placed| self.combined(base, placed, case))
            }
            (
                Step::Try(_)
                | Step::TryOwn(_)
                | Step::Confirm(_)
                | Step::Combine
                | Step::Wait { .. },
                _,
                _,
            ) => Verdict::Wait,
        }
    }

    fn combined(&mut self, base: Revision, placement: Placement, case: &mut Case) -> Verdict {
        let pull_request = case.work.iter_mut().flat_map(|work| &mut work.pull_request);
        pull_request.for_each(|pull| pull.tried_on(&base.commit));
        let candidate = match placement {
            Placement::Applied(candidate) => candidate,
            Placement::Empty => base.clone(),
            Placement::AlreadyLanded(landing) => return already_landed(landing, case),
            Placement::Refused(feedback) => return Verdict::Feedback(feedback),
            Placement::Changed(tip) => {
                case.work_changed(tip);
                self.step = Step::Combine;
                return Verdict::Wait;
            }
        };
        if let Step::Confirm(red) = &self.step
            && red.base.tree == base.tree
        {
            return self.base_is_red(RedBase { base, output: red.output.clone() }, case);
        }
        self.step = Step::Try(Trial::new(Checked::Candidate, candidate, base));
        Verdict::Wait
    }

    /// The work fails on the base's tip, which passes without it.
    pub(crate) fn fails_on_the_base(output: &str, case: &mut Case) -> Verdict {
        case.work.iter_mut().for_each(|work| work.is_behind = true);
        let words = format!("on top of the work that has landed since, {output}");
        Verdict::Feedback(Feedback::CheckFailed(words))
    }

    /// The agent is told once, because mending the base may be its task. After that the work waits.
    pub(crate) fn base_is_red(&mut self, red: RedBase, case: &mut Case) -> Verdict {
        let RedBase { base, output } = red;
        if let Some(work) = &mut case.work
            && work.red_base.replace(base.tree.clone()).is_none()
        {
            work.is_behind = true;
            return Verdict::Feedback(Feedback::RedBase(output));
        }
        let detail = quote(&format!(
            "verify fails on the base too, at {:.12}; wait_for_base = false would blame the task: {output}",
            base.commit
        ));
        let since = self.held.as_ref().map_or(case.now, |held| held.since);
        (self.step, self.held) =
            (Step::Wait { base, since: case.now }, Some(Held { since, detail }));
        Verdict::Wait
    }

    /// The failing commit of the base, if it is waiting for that to change.
    pub(crate) fn awaited_base(&self) -> Option<&Revision> {
        if let Step::Wait { base, .. } = &self.step { Some(base) } else { None }
    }

    /// Whether the work is to be tried on the base's tip.
    pub(super) fn needs_the_base(&self) -> bool {
        matches!(self.step, Step::Confirm(_) | Step::Combine)
    }

    pub(crate) fn stop_waiting(&mut self) {
        if self.awaited_base().is_some() {
            self.step = Step::Combine;
        }
    }

    /// A candidate exists only on the host that made it, so another host makes its own.
    pub(super) fn move_to_another_host(&mut self) {
        if matches!(&self.step, Step::Try(trial) | Step::TryOwn(trial) if !trial.is_of_own_work()) {
            self.step = Step::Combine;
        }
    }

    pub(super) fn hold(&self) -> Option<Hold> {
        let Held { since, detail } = self.held.clone()?;
        Some(Hold {
            kind: Reason::RedBase,
            detail,
            since,
            wake: Wake::OnEvent,
            escalates_at: since,
        })
    }
}

fn note_flake(trial: &Trial, case: &mut Case) {
    trial
        .flake()
        .iter()
        .for_each(|evidence| _ = case.assessment.raise(ConcernKind::Flaky, evidence));
}

mirror!(struct Verifying = stored::Verifying { step, held? });
mirror!(enum Step = stored::VerifyStep {
    Try(trial), TryOwn(trial), Confirm(red), Combine, Wait { base, since }
});
mirror!(struct Held = stored::Held { since, detail });
