//! Finding out whether a tree passes `verify`, and if not, whose fault that is.
//!
//! A failure is run again, in case it is a flake. Then the base is checked, in case that fails too.
//! A tree that has passed is not checked again, with the one exception in [`Precedents`].

use serde::{Deserialize, Serialize};

use super::CheckHistory;
use crate::errand::{CheckRequest, Checked, Revision};
use crate::record::{delivery as stored, mirror};
use crate::settings::QueueSpec;
use crate::{TaskId, Timestamp, TreeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "stored::Trial", into = "stored::Trial")]
pub(crate) struct Trial {
    of: Checked,
    /// The command that the runs so far were of. If the config changes it, they no longer count.
    command: Option<String>,
    subject: Runs,
    base: Runs,
}

/// The runs on one tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Runs {
    /// `None` if there is no repository.
    revision: Option<Revision>,
    passed: bool,
    failures: u32,
    /// That of the last failure.
    output: String,
}

/// What is known from before a trial.
#[derive(Clone, Copy)]
pub(crate) struct Precedents<'a> {
    pub(crate) history: &'a dyn CheckHistory,
    /// A tree that need not be run again to be called failing, unless it has ever passed.
    pub(crate) red_base: Option<&'a TreeId>,
    /// An older pass of the base is no grounds for blame. Something outside the repository may have
    /// broken since, so the base is run again before a failure costs a task an attempt.
    pub(crate) trusted_since: Timestamp,
}

pub(crate) enum Finding {
    Passed,
    /// This check must be run before more can be said.
    Open(CheckRequest),
    /// The work is at fault, and this is the check's output.
    Faulty(String),
    RedBase(RedBase),
}

/// Work failed with this output, and so did the base that it was on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RedBase {
    pub(crate) base: Revision,
    pub(crate) output: String,
}

impl Trial {
    pub(crate) fn new(of: Checked, subject: Revision, base: Revision) -> Self {
        let [subject, base] =
            [subject, base].map(|at| Runs { revision: Some(at), ..Runs::default() });
        Self { of, command: None, subject, base }
    }

    pub(super) fn outside_git() -> Self {
        Self { of: Checked::Work, command: None, subject: Runs::default(), base: Runs::default() }
    }

    pub(super) fn is_of_own_work(&self) -> bool {
        self.of == Checked::Work
    }

    /// Whether its subject is `tree`, and has failed.
    pub(crate) fn has_failed_on(&self, tree: &TreeId) -> bool {
        self.subject.tree() == Some(tree) && self.subject.failures > 0 && !self.subject.passed
    }

    /// Counts the failures of an earlier trial of the same tree.
    pub(crate) fn go_on_from(&mut self, earlier: &Self) {
        self.command.clone_from(&earlier.command);
        self.subject = Runs { revision: self.subject.revision.take(), ..earlier.subject.clone() };
    }

    pub(crate) fn judge(
        &mut self,
        tasks: Vec<TaskId>,
        rules: &QueueSpec,
        Precedents { history, red_base, trusted_since }: Precedents,
    ) -> Finding {
        let Some(command) = &rules.verify else { return Finding::Passed };
        if self.command != rules.verify {
            self.command.clone_from(&rules.verify);
            for runs in [&mut self.subject, &mut self.base] {
                *runs = Runs { revision: runs.revision.take(), ..Runs::default() };
            }
        }
        let last_pass = |runs: &Runs| history.last_pass(runs.tree()?, command);
        let run = |runs: &Runs, of| {
            let (command, revision) = (command.clone(), runs.revision.clone());
            Finding::Open(CheckRequest {
                command,
                revision,
                of,
                tasks,
                is_rerun: runs.failures > 0,
            })
        };
        if self.subject.passed || last_pass(&self.subject).is_some() {
            return Finding::Passed;
        }
        if self.subject.failures <= rules.reruns {
            return run(&self.subject, self.of);
        }
        let output = self.subject.output.clone();
        let Some(base) = self.base.revision.clone().filter(|_| rules.wait_for_base) else {
            return Finding::Faulty(output);
        };
        let base_passed_at = last_pass(&self.base);
        let is_known_red =
            base_passed_at.is_none() && [red_base, self.subject.tree()].contains(&Some(&base.tree));
        if self.base.passed || base_passed_at >= Some(trusted_since) {
            Finding::Faulty(output)
        } else if self.base.failures <= rules.reruns && !is_known_red {
            run(&self.base, Checked::Base)
        } else {
            Finding::RedBase(RedBase { base, output })
        }
    }

    pub(crate) fn hear(&mut self, request: &CheckRequest, passed: bool, output: String) {
        let runs = if request.of == Checked::Base { &mut self.base } else { &mut self.subject };
        if self.command.as_ref() != Some(&request.command) || runs.revision != request.revision {
            return;
        }
        if passed {
            runs.passed = true;
        } else {
            (runs.failures, runs.output) = (runs.failures.saturating_add(1), output);
        }
    }
}

impl Runs {
    fn tree(&self) -> Option<&TreeId> {
        self.revision.as_ref().map(|revision| &revision.tree)
    }
}

mirror!(struct Trial = stored::Trial { of, command, subject, base });
mirror!(struct Runs = stored::Runs { revision, passed, failures, output });
mirror!(struct RedBase = stored::RedBase { base, output });
