//! Finding out whether a tree passes `verify`, and if not, whose fault that is.
//!
//! A failure is run again, in case it is a flake. Then the base is checked, in case that fails too.
//! A tree that has passed is not checked again, with the one exception in [`Precedents`].

use serde::{Deserialize, Serialize};

use super::CheckHistory;
use crate::errand::{CheckRequest, Checked, Revision};
use crate::record::{delivery as stored, mirror};
use crate::settings::QueueSpec;
use crate::text::ends_of;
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

    /// One with no base to share the blame. Work outside git has no `subject` either.
    pub(super) fn alone(of: Checked, subject: Option<Revision>) -> Self {
        let subject = Runs { revision: subject, ..Runs::default() };
        Self { of, command: None, subject, base: Runs::default() }
    }

    /// A trial of the same tree, for another command.
    pub(super) fn again(&self) -> Self {
        Self::alone(self.of, self.subject.revision.clone())
    }

    pub(super) fn of(&self) -> Checked {
        self.of
    }

    /// The evidence, if its subject has passed only on a rerun.
    pub(crate) fn flake(&self) -> Option<String> {
        let Runs { passed, failures, output, .. } = &self.subject;
        (*passed && *failures > 0)
            .then(|| format!("it passed a rerun on the same files, after: {}", ends_of(output)))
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
        let output = match self.judge_alone(tasks.clone(), command, rules.reruns, history) {
            Finding::Faulty(output) => output,
            settled_or_open => return settled_or_open,
        };
        let Some(base) = self.base.revision.clone().filter(|_| rules.wait_for_base) else {
            return Finding::Faulty(output);
        };
        let base_passed_at = self.base.last_pass(command, history);
        let is_known_red =
            base_passed_at.is_none() && [red_base, self.subject.tree()].contains(&Some(&base.tree));
        if self.base.passed || base_passed_at >= Some(trusted_since) {
            Finding::Faulty(output)
        } else if self.base.failures <= rules.reruns && !is_known_red {
            Finding::Open(self.base.request(Checked::Base, command, tasks))
        } else {
            Finding::RedBase(RedBase { base, output })
        }
    }

    /// As [`Self::judge`], with no regard to the base.
    pub(super) fn judge_alone(
        &mut self,
        tasks: Vec<TaskId>,
        command: &str,
        reruns: u32,
        history: &dyn CheckHistory,
    ) -> Finding {
        if self.command.as_deref() != Some(command) {
            self.command = Some(command.to_owned());
            for runs in [&mut self.subject, &mut self.base] {
                *runs = Runs { revision: runs.revision.take(), ..Runs::default() };
            }
        }
        if self.subject.passed || self.subject.last_pass(command, history).is_some() {
            Finding::Passed
        } else if self.subject.failures <= reruns {
            Finding::Open(self.subject.request(self.of, command, tasks))
        } else {
            Finding::Faulty(self.subject.output.clone())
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

    fn last_pass(&self, command: &str, history: &dyn CheckHistory) -> Option<Timestamp> {
        history.last_pass(self.tree()?, command)
    }

    fn request(&self, of: Checked, command: &str, tasks: Vec<TaskId>) -> CheckRequest {
        let (command, revision) = (command.to_owned(), self.revision.clone());
        CheckRequest { command, revision, of, tasks, is_rerun: self.failures > 0 }
    }
}

mirror!(struct Trial = stored::Trial { of, command, subject, base });
mirror!(struct Runs = stored::Runs { revision, passed, failures, output });
mirror!(struct RedBase = stored::RedBase { base, output });
