//! A repository and a tracker, as the outcomes of errands.
//!
//! A commit and its tree have one name, which is their history: `b+1+2` is the first base with the
//! work of tasks 1 and 2 on it. A person's commit adds `p`, or `!` if it breaks `verify`, or `m` if it
//! mends that. A task's work ends in `x` if it is broken, or in `s` if it has a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use reveille_core::concern::{Concern, ConcernKind, Experiment};
use reveille_core::delivery::CheckHistory;
use reveille_core::errand::{
    CheckRequest, Checked, Entry, Errand, Feedback, Landing, Outcome, Placement, Purpose, Revision,
};
use reveille_core::settings::QueueSpec;
use reveille_core::{CommitId, TaskId, Timestamp, TreeId};

/// What befalls one errand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Setback {
    /// If it is a check, and this befalls it once, that is a flake.
    CommandFails,
    /// What is committed fails each check, until its agent has another go.
    WorkIsBroken,
    /// What is committed has a secret, until its agent has another go.
    WorkLeaks,
    /// The diff calls for both experiments.
    TouchesTests,
    HookRefuses,
    WorkIsLost,
    Conflicts,
    ChangesNothing,
    BranchMoves,
    BaseMoves,
    BaseIsRed,
    /// Every check fails, for a reason that is outside the repository.
    ServiceIsDown,
    RemoteRefuses,
    IsHindered,
    CannotCommit,
    CannotLand,
    /// It has its effect, and says that it had none.
    SeemsHindered,
    ItemIsWithdrawn,
    FindsChanges,
}

impl Setback {
    pub(crate) const LASTING: [Self; 6] = [
        Self::IsHindered,
        Self::CannotCommit,
        Self::CannotLand,
        Self::CommandFails,
        Self::BaseIsRed,
        Self::RemoteRefuses,
    ];
    pub(crate) const PASSING: [Self; 15] = [
        Self::WorkLeaks,
        Self::TouchesTests,
        Self::CommandFails,
        Self::WorkIsBroken,
        Self::HookRefuses,
        Self::WorkIsLost,
        Self::Conflicts,
        Self::ChangesNothing,
        Self::BranchMoves,
        Self::BaseMoves,
        Self::RemoteRefuses,
        Self::IsHindered,
        Self::SeemsHindered,
        Self::ItemIsWithdrawn,
        Self::FindsChanges,
    ];

    pub(crate) fn can_befall(self, purpose: &Purpose) -> bool {
        use Setback::*;
        match (self, purpose) {
            (CommandFails, Purpose::Announce { command, .. }) => command.is_some(),
            (CommandFails, Purpose::Check(request)) => request.of != Checked::Base,
            (
                WorkIsBroken | WorkLeaks | HookRefuses | WorkIsLost | CannotCommit,
                Purpose::Commit,
            )
            | (TouchesTests, Purpose::Inspect(_))
            | (Conflicts | ChangesNothing | BranchMoves, Purpose::Combine { .. })
            | (BaseMoves | RemoteRefuses | CannotLand | SeemsHindered, Purpose::MoveBase { .. })
            | (ServiceIsDown, Purpose::Check(_))
            | (IsHindered, _)
            | (ItemIsWithdrawn, Purpose::Claim { .. })
            | (FindsChanges, Purpose::Prepare | Purpose::Shelve { .. }) => true,
            (_, _) => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Repository {
    base: String,
    /// Whether the work of tasks 1 and 2 fails when it is put together.
    has_clash: bool,
    starts: BTreeMap<TaskId, String>,
    needs_review: bool,
    needs_reviewer: bool,
    inspected: BTreeSet<String>,
    /// The commits that a person was shown and approved, and those that a reviewer approved.
    pub(crate) approved: BTreeSet<String>,
    pub(crate) endorsed: BTreeSet<String>,
    pub(crate) empty: BTreeSet<TaskId>,
    pub(crate) passed: Passed,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Passed(BTreeMap<TreeId, Timestamp>);

impl CheckHistory for Passed {
    fn last_pass(&self, tree: &TreeId, _command: &str) -> Option<Timestamp> {
        self.0.get(tree).copied()
    }
}

pub(crate) fn revision(name: &str) -> Revision {
    Revision { commit: name.into(), tree: name.into() }
}

/// Whether the last task's own work in a commit has a secret.
fn leaks(tip: &CommitId) -> bool {
    tip.as_str().rsplit('+').next().unwrap().contains('s')
}

fn hindered() -> Outcome {
    Outcome::Hindered("something is in the way".to_owned())
}

impl Repository {
    pub(crate) fn new(has_clash: bool, rules: &QueueSpec) -> Self {
        let (starts, empty, passed, inspected, approved, endorsed) = Default::default();
        Self {
            base: "b".to_owned(),
            has_clash,
            starts,
            needs_review: rules.review,
            needs_reviewer: rules.reviewer.is_some(),
            inspected,
            approved,
            endorsed,
            empty,
            passed,
        }
    }

    pub(crate) fn has_landed(&self, task: TaskId) -> bool {
        self.base.contains(&format!("+{task}"))
    }

    pub(crate) fn set_red(&mut self, red: bool) {
        self.base.push(if red { '!' } else { 'm' });
    }

    /// An `Err` is a breach.
    pub(crate) fn run(
        &mut self,
        errand: &Errand,
        dir: &str,
        setback: Option<Setback>,
        now: Timestamp,
    ) -> Result<Outcome, String> {
        use Setback::*;
        let (task, setback) =
            (errand.task, setback.filter(|setback| setback.can_befall(&errand.purpose)));
        self.base.extend((setback == Some(BaseMoves)).then_some('p'));
        let outcome = match (&errand.purpose, setback) {
            (_, Some(IsHindered | CannotCommit)) => hindered(),
            (_, Some(CannotLand)) => Outcome::Obstructed("something is in the way".to_owned()),
            (_, Some(HookRefuses)) => Outcome::Refused(Feedback::CommitRefused("no tabs".into())),
            (_, Some(RemoteRefuses)) => Outcome::Refused(Feedback::PushRefused("no tabs".into())),
            (_, Some(WorkIsLost)) => Outcome::Refused(Feedback::WorkLost),
            (_, Some(ItemIsWithdrawn)) => Outcome::Withdrawn("it was closed".to_owned()),
            (Purpose::Claim { .. }, _) => Outcome::Claimed,
            (Purpose::Prepare, _) => {
                self.starts.insert(task, self.base.clone());
                Outcome::Prepared {
                    dir: dir.to_owned(),
                    caveats: Vec::from_iter(setback.map(|_| "It has changes.".to_owned())),
                    start: Some(self.base.as_str().into()),
                    is_new: false,
                    strays: Vec::new(),
                    followed_diff: None,
                }
            }
            (Purpose::Commit, _) => {
                let flaw = setback.map_or("", |its| if its == WorkLeaks { "s" } else { "x" });
                let start = &self.starts[&task];
                let is_shared = errand.site.as_ref().is_some_and(|site| site.repo.shared);
                let tip = revision(&format!("{start}+{task}{flaw}"));
                Outcome::Committed { start: revision(start), tip, is_shared }
            }
            (Purpose::Check(request), _) => self.check(request, setback.is_some(), now),
            (Purpose::FindBase, _) => Outcome::FoundBase(revision(&self.base)),
            (Purpose::Combine { entries }, _) => self.combine(entries, setback),
            (Purpose::MoveBase { landings }, _) => self.move_base(landings)?,
            (Purpose::Announce { landed, .. }, _) if *landed != self.has_landed(task) => {
                return Err(format!("task {task} is announced as what it is not"));
            }
            (Purpose::Announce { .. }, Some(_)) => Outcome::CommandFailed("2 tests fail".into()),
            (Purpose::Announce { .. }, None) => Outcome::Announced,
            (Purpose::Shelve { .. }, _) => {
                let commit =
                    self.starts.get(&task).map(|start| format!("{start}+{task}").as_str().into());
                Outcome::Shelved { commit, dirty: setback.is_some() }
            }
            (Purpose::Inspect(inspection), _) => self.inspect(&inspection.tip, setback.is_some()),
            (Purpose::Diff { tip }, _) if leaks(tip) && !self.approved.contains(tip.as_str()) => {
                return Err(format!("{tip} goes to a reviewer with a secret that nobody has seen"));
            }
            (Purpose::Diff { tip }, _) => Outcome::Diffed(format!("the diff of {tip}")),
            (Purpose::Restack { .. } | Purpose::Rehearse { .. }, _) => {
                return Err(format!("task {task}, which is in no stack, has {:?}", errand.purpose));
            }
            (Purpose::Publish { .. } | Purpose::FindMerge { .. }, _) => {
                return Err(format!("task {task}, which has no forge, has {:?}", errand.purpose));
            }
            (Purpose::Revert(_), _) => return Err(format!("task {task} is no revert")),
            (Purpose::Stop, _) => Outcome::Stopped,
            (Purpose::Verify { .. } | Purpose::Rebase { .. } | Purpose::Land { .. }, _) => {
                return Err("an errand of release 0.1.0 was asked for".to_owned());
            }
        };
        Ok(if setback == Some(SeemsHindered) { hindered() } else { outcome })
    }

    fn inspect(&mut self, tip: &CommitId, touches_tests: bool) -> Outcome {
        self.inspected.insert(tip.to_string());
        let secret = Concern { kind: ConcernKind::Secret, detail: "a key at .env:1".to_owned() };
        let experiment = |(of, mark)| Experiment {
            of,
            revision: revision(&format!("{tip}{mark}")),
            files: "test.sh".to_owned(),
        };
        let both = [(Checked::OldTests, '<'), (Checked::NewTests, '>')].map(experiment);
        Outcome::Inspected {
            concerns: Vec::from_iter(leaks(tip).then_some(secret)),
            experiments: both.into_iter().filter(|_| touches_tests).collect(),
        }
    }

    fn check(&mut self, request: &CheckRequest, fails: bool, now: Timestamp) -> Outcome {
        let tree = request.revision.as_ref().map(|revision| &revision.tree);
        let name = tree.map_or("", TreeId::as_str);
        let clashes = self.has_clash && name.contains("+1") && name.contains("+2");
        let output = if name.matches('!').count() > name.matches('m').count() {
            "the base is broken"
        } else if fails || clashes || name.contains('x') {
            "2 tests fail"
        } else {
            self.passed.0.extend(tree.map(|tree| (tree.clone(), now)));
            ""
        };
        Outcome::Checked { passed: output.is_empty(), output: output.into(), took: Duration::ZERO }
    }

    /// A setback befalls the last entry.
    fn combine(&mut self, entries: &[Entry], setback: Option<Setback>) -> Outcome {
        let (mut tip, mut placements) = (self.base.clone(), Vec::new());
        for entry in entries {
            let is_on_base = |landing: &&Landing| self.base.starts_with(landing.new.as_str());
            let setback = setback.filter(|_| Some(entry) == entries.last());
            placements.push(match (entry.attempted.iter().find(is_on_base), setback) {
                (Some(landing), _) => Placement::AlreadyLanded(landing.clone()),
                (None, Some(Setback::Conflicts)) => Placement::Refused(Feedback::Conflict {
                    onto: self.base.as_str().into(),
                    start: entry.start.clone(),
                    files: "main.rs".to_owned(),
                }),
                (None, Some(Setback::ChangesNothing)) => {
                    self.empty.insert(entry.task);
                    Placement::Empty
                }
                (None, Some(_)) => Placement::Changed(format!("{}'", entry.tip).as_str().into()),
                (None, None) => {
                    let own = entry.tip.as_str().rsplit('+').next().unwrap();
                    tip = format!("{tip}+{own}");
                    Placement::Applied(revision(&tip))
                }
            });
        }
        Outcome::Combined { base: revision(&self.base), placements }
    }

    fn move_base(&mut self, landings: &[(Entry, Landing)]) -> Result<Outcome, String> {
        let (old, new) = (&landings[0].1.old, &landings[landings.len() - 1].1.new);
        if self.base.starts_with(new.as_str()) {
            return Ok(Outcome::Landed);
        }
        if self.base != old.as_str() {
            return Ok(Outcome::BaseMoved);
        }
        if !self.passed.0.contains_key(new.as_str()) {
            return Err(format!("the base is moved to {new}, which has not passed"));
        }
        for (Entry { task, tip, .. }, _) in landings {
            if self.has_landed(*task) {
                return Err(format!("task {task} lands twice"));
            }
            if !self.inspected.contains(tip.as_str()) {
                return Err(format!("{tip} lands, and has not been inspected"));
            }
            let is_unreviewed = self.needs_reviewer && !self.endorsed.contains(tip.as_str());
            if (self.needs_review || leaks(tip) || is_unreviewed)
                && !self.approved.contains(tip.as_str())
            {
                return Err(format!("{tip} lands, and nobody has approved it"));
            }
        }
        self.base = new.to_string();
        Ok(Outcome::Landed)
    }
}
