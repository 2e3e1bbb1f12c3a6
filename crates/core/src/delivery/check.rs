//! One run of `verify`, as it is stored.

use std::time::Duration;

use crate::errand::{Checked, Errand, Outcome, Purpose};
use crate::record::{self, delivery as stored, mirror};
use crate::time::span_in_words;
use crate::{CommitId, Kind, Log, TaskId, Timestamp, TreeId, words};

words! {
    pub enum CheckVerdict {
        Pass = "pass",
        Fail = "fail",
    }
}

/// The checks that have been run on any host, for any task.
pub trait CheckHistory {
    /// When the tree last passed. `None` also if that cannot be told, which costs one more run.
    fn last_pass(&self, tree: &TreeId, command: &str) -> Option<Timestamp>;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub command: String,
    pub of: Checked,
    /// These two are `None` for work that is not in git.
    pub commit: Option<CommitId>,
    pub tree: Option<TreeId>,
    pub verdict: CheckVerdict,
    /// Whether it passed on a tree that had just failed.
    pub flaky: bool,
    pub ended_at: Timestamp,
    pub took: Duration,
    /// The end of what it printed.
    pub output: String,
}

impl Check {
    /// The check that an errand ran, if it ran one, with the tasks that it was for.
    pub fn of(errand: &Errand, outcome: &Outcome, now: Timestamp) -> Option<(Self, Vec<TaskId>)> {
        match (&errand.purpose, outcome) {
            (Purpose::Check(request), Outcome::Checked { passed, output, took }) => {
                let revision = request.revision.as_ref();
                let check = Self {
                    command: request.command.clone(),
                    of: request.of,
                    commit: revision.map(|revision| revision.commit.clone()),
                    tree: revision.map(|revision| revision.tree.clone()),
                    verdict: if *passed { CheckVerdict::Pass } else { CheckVerdict::Fail },
                    flaky: *passed && request.is_rerun,
                    ended_at: now,
                    took: *took,
                    output: output.clone(),
                };
                Some((check, request.tasks.clone()))
            }
            // A check that release 0.1.0 began. It kept neither the output nor the time.
            (Purpose::Verify { command }, Outcome::Verified { commit, tree }) => {
                let check = Self {
                    command: command.clone()?,
                    of: Checked::Work,
                    commit: commit.clone(),
                    tree: Some(tree.clone()?),
                    verdict: CheckVerdict::Pass,
                    flaky: false,
                    ended_at: now,
                    took: Duration::ZERO,
                    output: String::new(),
                };
                Some((check, vec![errand.task]))
            }
            (_, _) => None,
        }
    }

    /// Logs it if it was a flake, which nothing else would show.
    pub fn log_flake(&self, task: TaskId, log: &mut Log) {
        if self.flaky {
            let took = span_in_words(self.took);
            let message =
                format!("verify is flaky: it failed, and then passed in {took} on the same files");
            log.record(Kind::TaskVerifying, message).task(task).with("flaky", true);
        }
    }

    pub fn to_record(&self) -> Result<String, record::Error> {
        record::encode(&stored::Check::from(self.clone()))
    }

    pub fn from_record(text: &str) -> Result<Self, record::Error> {
        record::decode::<stored::Check>(text).map(Self::from)
    }
}

mirror!(struct Check = stored::Check {
    command, of, commit, tree, verdict, flaky, ended_at, took, output
});
