//! The gate at which work is looked at for concerns, and its agent gets one chance at those that
//! would hold it.

use super::{Case, Finding, Trial, Verdict};
use crate::concern::{ConcernKind, Experiment, Inspection};
use crate::errand::{Checked, Feedback, Outcome, Purpose};
use crate::record::{delivery as stored, mirror};
use crate::settings::Land;
use crate::text::ends_of;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Inspecting {
    #[default]
    Diff,
    /// The diff calls for these runs of `verify`. The first is under way.
    Experiments(Vec<Pending>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pending {
    trial: Trial,
    /// As in [`Experiment`].
    files: String,
}

impl Inspecting {
    pub(super) fn judge(&mut self, case: &mut Case) -> Verdict {
        match self.next_errand(case) {
            Some(purpose) => Verdict::Run(purpose),
            None => {
                case.assessment.mark_inspected();
                let untold = case.assessment.tell_agent(case.rules);
                untold.map_or(Verdict::Pass, |held| Verdict::Feedback(Feedback::Concerns(held)))
            }
        }
    }

    fn next_errand(&mut self, case: &mut Case) -> Option<Purpose> {
        let rules = case.rules;
        let tip = case.work.as_ref()?.commit.clone().filter(|_| !case.assessment.is_inspected())?;
        let Self::Experiments(pending) = self else {
            return Some(Purpose::Inspect(Inspection {
                tip,
                squash: rules.squash && rules.land == Land::Merge,
                tests: rules.tests.clone(),
                protect: rules.protect.clone(),
                verify: rules.verify.clone(),
                own_verify: case.own_verify.map(str::to_owned),
            }));
        };
        let command = rules.verify.as_ref()?;
        while let Some(Pending { trial, files }) = pending.first_mut() {
            let is_old = trial.of() == Checked::OldTests;
            // New tests are meant to fail, so that needs no second opinion.
            let reruns = if is_old { rules.reruns } else { 0 };
            match trial.judge_alone(vec![case.task], command, reruns, case.history) {
                Finding::Open(request) => return Some(Purpose::Check(request)),
                Finding::Faulty(output) if is_old => case.assessment.add(
                    ConcernKind::TestsBent,
                    &format!("with {files} as on the base, the work fails: {}", ends_of(&output)),
                ),
                Finding::Passed if !is_old => case.assessment.add(
                    ConcernKind::TestsProveNothing,
                    &format!("`{command}` passes with {files} and none of the change to the code"),
                ),
                Finding::Passed | Finding::Faulty(_) | Finding::RedBase(_) => {}
            }
            pending.remove(0);
        }
        None
    }

    pub(super) fn hear(&mut self, purpose: &Purpose, outcome: Outcome, case: &mut Case) {
        match (&mut *self, purpose, outcome) {
            (Self::Diff, Purpose::Inspect(_), Outcome::Inspected { concerns, experiments }) => {
                concerns.iter().for_each(|each| case.assessment.add(each.kind, &each.detail));
                let begin = |Experiment { of, revision, files }| Pending {
                    trial: Trial::alone(of, Some(revision)),
                    files,
                };
                *self = Self::Experiments(experiments.into_iter().map(begin).collect());
            }
            (
                Self::Experiments(pending),
                Purpose::Check(request),
                Outcome::Checked { passed, output, .. },
            ) => {
                if let Some(first) = pending.first_mut() {
                    first.trial.hear(request, passed, output);
                }
            }
            (Self::Diff | Self::Experiments(_), _, _) => {}
        }
    }
}

impl From<Inspecting> for stored::Inspecting {
    fn from(inspecting: Inspecting) -> Self {
        match inspecting {
            Inspecting::Diff => Self::Diff,
            Inspecting::Experiments(all) => {
                Self::Experiments(all.into_iter().map(Into::into).collect())
            }
        }
    }
}

impl From<stored::Inspecting> for Inspecting {
    fn from(inspecting: stored::Inspecting) -> Self {
        match inspecting {
            stored::Inspecting::Diff => Self::Diff,
            stored::Inspecting::Experiments(all) => {
                Self::Experiments(all.into_iter().map(Into::into).collect())
            }
        }
    }
}

mirror!(struct Pending = stored::PendingExperiment { trial, files });
