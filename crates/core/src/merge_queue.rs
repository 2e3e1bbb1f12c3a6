//! For one base: which tasks to try together, and whom to blame when they fail.
//!
//! Ready tasks are put on the base's tip, one on another, and the result is checked once. If it
//! passes, they all land in one move. If it fails, the first half is tried alone, and then the rest,
//! until the culprit stands alone. So the base only ever moves to a tree that has passed, and two
//! tasks that break only together never both land.
//!
//! It knows a task only as an [`Entry`], and says what becomes of each in a [`Ruling`].

use serde::{Deserialize, Serialize};

use crate::delivery::{Finding, Precedents, RedBase, Trial};
use crate::errand::{Checked, Entry, Feedback, Landing, Outcome, Placement, Purpose, Revision};
use crate::settings::QueueSpec;
use crate::{CommitId, TaskId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct MergeQueue {
    batch: Option<Batch>,
    search: Option<Search>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Batch {
    Combining(Vec<Entry>),
    Checking(Candidate, Box<Trial>),
    Landing(Candidate),
}

/// The base's tip with one entry or more on it, each with its last commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Candidate {
    base: Revision,
    layers: Vec<(Entry, Revision)>,
}

/// The search for the culprit in a batch that has failed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Search {
    /// No other task joins a batch while any of these is ready.
    suspects: Vec<TaskId>,
    /// Once the first half has landed, the rest make the same tree again, which is known to fail.
    failed: Option<Box<Trial>>,
}

/// What becomes of a task, which leaves its batch with that. One that leaves with no ruling waits
/// for the next batch.
pub(crate) enum Ruling {
    Landed(Landing),
    /// The base has all that it would add.
    NothingToLand,
    /// Its branch has moved on to this commit, which has passed no gate.
    Changed(CommitId),
    /// Its batch passed only on a rerun, and this is the evidence.
    Flaky(String),
    SentBack(Feedback),
    /// It fails on the base's tip, with this output, and the base passes without it.
    Faulty(String),
    RedBase(RedBase),
    /// Nothing can land for now.
    Hindered(String),
    /// This task cannot land for now, though others may.
    Obstructed(String),
}

pub(crate) type Rulings = Vec<(TaskId, Ruling)>;

impl MergeQueue {
    /// The entries of the batch that is under way.
    pub(crate) fn entries(&self) -> Vec<&Entry> {
        match &self.batch {
            None => Vec::new(),
            Some(Batch::Combining(entries)) => entries.iter().collect(),
            Some(Batch::Checking(candidate, _) | Batch::Landing(candidate)) => {
                candidate.layers.iter().map(|(entry, _)| entry).collect()
            }
        }
    }

    /// What each task adds to the base, if that is being moved.
    pub(crate) fn landings(&self) -> Vec<(Entry, Landing)> {
        if let Some(Batch::Landing(candidate)) = &self.batch {
            candidate.landings()
        } else {
            Vec::new()
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.batch.is_none()
    }

    /// The tasks that the next batch must be chosen from, if any of them is ready.
    pub(crate) fn suspects(&self) -> &[TaskId] {
        self.search.as_ref().map_or(&[], |search| &search.suspects)
    }

    pub(crate) fn begin(&mut self, entries: Vec<Entry>) {
        if !entries.iter().any(|entry| self.suspects().contains(&entry.task)) {
            self.search = None;
        }
        self.batch = Some(Batch::Combining(entries));
    }

    /// Gives up the batch. Its tasks wait for the next.
    pub(crate) fn abandon(&mut self) {
        self.batch = None;
    }

    /// The errand that the batch needs next. `None` if it has ended, as `rulings` then says.
    pub(crate) fn advance(
        &mut self,
        rules: &QueueSpec,
        precedents: Precedents,
        rulings: &mut Rulings,
    ) -> Option<Purpose> {
        loop {
            let (candidate, trial) = match self.batch.as_mut()? {
                Batch::Combining(entries) => {
                    return Some(Purpose::Combine { entries: entries.clone() });
                }
                Batch::Landing(candidate) => {
                    return Some(Purpose::MoveBase { landings: candidate.landings() });
                }
                Batch::Checking(candidate, trial) => (candidate.clone(), trial),
            };
            let tasks = candidate.tasks();
            let finding = trial.judge(tasks.clone(), rules, precedents);
            // Splitting runs the same tree again in the end, so a batch needs no rerun of its own.
            let must_split = tasks.len() > 1 && trial.has_failed_on(&candidate.tip().tree);
            match finding {
                Finding::Passed => match trial.flake() {
                    None => self.batch = Some(Batch::Landing(candidate)),
                    // The pass is kept, so those that this does not hold land in the next batch.
                    Some(evidence) => tasks.into_iter().for_each(|task| {
                        self.blame(task, Ruling::Flaky(evidence.clone()), rulings)
                    }),
                },
                Finding::Open(_) | Finding::Faulty(_) | Finding::RedBase(_) if must_split => {
                    let failed = Some(trial.clone());
                    self.split(candidate, failed);
                }
                Finding::Open(request) => return Some(Purpose::Check(request)),
                Finding::Faulty(output) => self.blame(tasks[0], Ruling::Faulty(output), rulings),
                Finding::RedBase(red) => self.blame(tasks[0], Ruling::RedBase(red), rulings),
            }
        }
    }

    /// Takes in the outcome of the errand that [`Self::advance`] last asked for.
    pub(crate) fn hear(&mut self, purpose: &Purpose, outcome: Outcome, rulings: &mut Rulings) {
        let tasks: Vec<TaskId> = self.entries().iter().map(|entry| entry.task).collect();
        match (self.batch.take(), purpose, outcome) {
            (Some(_), _, Outcome::Hindered(why)) => {
                rulings.extend(tasks.into_iter().map(|task| (task, Ruling::Hindered(why.clone()))));
            }
            (Some(Batch::Combining(entries)), _, Outcome::Combined { base, placements }) => {
                self.combined(base, entries.into_iter().zip(placements), rulings);
            }
            (
                Some(Batch::Checking(candidate, mut trial)),
                Purpose::Check(request),
                Outcome::Checked { passed, output, .. },
            ) => {
                trial.hear(request, passed, output);
                self.batch = Some(Batch::Checking(candidate, trial));
            }
            (Some(Batch::Landing(candidate)), _, Outcome::Landed) => {
                let landed = |(entry, landing): (Entry, _)| (entry.task, Ruling::Landed(landing));
                rulings.extend(candidate.landings().into_iter().map(landed));
            }
            (Some(Batch::Landing(candidate)), _, Outcome::Refused(_) | Outcome::Obstructed(_))
                if tasks.len() > 1 =>
            {
                self.split(candidate, None);
            }
            (Some(Batch::Landing(_)), _, Outcome::Refused(feedback)) => {
                self.blame(tasks[0], Ruling::SentBack(feedback), rulings);
            }
            (Some(Batch::Landing(_)), _, Outcome::Obstructed(why)) => {
                self.blame(tasks[0], Ruling::Obstructed(why), rulings);
            }
            // The base has moved, or the candidate's commits have gone. A new batch begins afresh.
            (Some(Batch::Combining(_) | Batch::Checking(..) | Batch::Landing(_)) | None, _, _) => {}
        }
    }

    fn combined(
        &mut self,
        base: Revision,
        placed: impl Iterator<Item = (Entry, Placement)>,
        rulings: &mut Rulings,
    ) {
        let mut layers = Vec::new();
        for (entry, placement) in placed {
            let ruling = match placement {
                Placement::Applied(revision) => {
                    layers.push((entry, revision));
                    continue;
                }
                // This may be because of an entry under it that will not land. It is tried again
                // once that is known.
                Placement::Empty | Placement::Refused(_) if !layers.is_empty() => continue,
                Placement::Empty => Ruling::NothingToLand,
                Placement::Refused(feedback) => Ruling::SentBack(feedback),
                Placement::AlreadyLanded(landing) => Ruling::Landed(landing),
                Placement::Changed(tip) => Ruling::Changed(tip),
            };
            rulings.push((entry.task, ruling));
        }
        if !layers.is_empty() {
            self.check(Candidate { base, layers });
        }
    }

    fn check(&mut self, candidate: Candidate) {
        let tip = candidate.tip();
        let mut trial = Trial::new(Checked::Candidate, tip.clone(), candidate.base.clone());
        let failed = self.search.as_ref().and_then(|search| search.failed.as_deref());
        if let Some(earlier) = failed.filter(|earlier| earlier.has_failed_on(&tip.tree)) {
            trial.go_on_from(earlier);
        }
        self.batch = Some(Batch::Checking(candidate, Box::new(trial)));
    }

    fn split(&mut self, mut candidate: Candidate, failed: Option<Box<Trial>>) {
        self.search = Some(Search { suspects: candidate.tasks(), failed });
        candidate.layers.truncate(candidate.layers.len() / 2);
        self.check(candidate);
    }

    fn blame(&mut self, task: TaskId, ruling: Ruling, rulings: &mut Rulings) {
        (self.batch, self.search) = (None, None);
        rulings.push((task, ruling));
    }
}

impl Candidate {
    fn tip(&self) -> &Revision {
        self.layers.last().map_or(&self.base, |(_, revision)| revision)
    }

    fn tasks(&self) -> Vec<TaskId> {
        self.layers.iter().map(|(entry, _)| entry.task).collect()
    }

    fn landings(&self) -> Vec<(Entry, Landing)> {
        let mut under = self.base.commit.clone();
        let landing = |(entry, Revision { commit, .. }): &(Entry, Revision)| {
            let old = std::mem::replace(&mut under, commit.clone());
            (entry.clone(), Landing { old, new: commit.clone() })
        };
        self.layers.iter().map(landing).collect()
    }
}
