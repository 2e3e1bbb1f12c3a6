//! A model of git and of `verify`: what each errand does, and what is true whatever Reveille says.

mod base;
mod blame;
mod branches;
mod commits;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use reveille_core::concern::{Concern, ConcernKind, Inspection};
use reveille_core::errand::{CheckRequest, Outcome, Purpose};
use reveille_core::settings::QueueSpec;
use reveille_core::{CommitId, TaskId, Timestamp};

use self::base::Base;
use self::blame::Blame;
use self::branches::Branches;
use self::commits::Commits;
use crate::breach::{Breach, Result, ensure};
use crate::runners::Job;
use crate::weather::Odds;

pub(crate) struct Repository {
    pub(crate) rules: QueueSpec,
    commits: Commits,
    pub(crate) base: Base,
    branches: Branches,
    pub(crate) blame: Blame,
    /// The commits that a person was shown when they said yes.
    pub(crate) approved: BTreeSet<(TaskId, CommitId)>,
    /// The commits that have been inspected, each with whether it has a secret.
    inspected: BTreeMap<CommitId, bool>,
    /// Those that a review approved.
    pub(crate) endorsed: BTreeSet<CommitId>,
    /// For each commit that a restack has made, the one that it was made from.
    pub(crate) rebased_from: BTreeMap<CommitId, CommitId>,
    /// The tasks for which `on_done` has run.
    announced: BTreeSet<TaskId>,
    /// Until then every check fails, because of something outside the repository.
    environment_broken_until: Timestamp,
}

/// The moment at which an errand has its effect.
pub(crate) struct Moment<'a> {
    pub(crate) now: Timestamp,
    pub(crate) is_stormy: bool,
    pub(crate) rng: &'a mut Rng,
    /// How often the agents of each task have reported it done.
    pub(crate) reports: &'a BTreeMap<TaskId, usize>,
}

impl Moment<'_> {
    /// Nothing goes wrong by chance in the calm.
    fn one_in(&mut self, odds: u32) -> bool {
        self.is_stormy && Odds::strike(odds, self.rng)
    }
}

impl Repository {
    pub(crate) fn new(rules: QueueSpec) -> Self {
        let mut commits = Commits::default();
        Self {
            rules,
            base: Base::new(&mut commits),
            commits,
            branches: Branches::default(),
            blame: Blame::default(),
            approved: BTreeSet::new(),
            inspected: BTreeMap::new(),
            endorsed: BTreeSet::new(),
            rebased_from: BTreeMap::new(),
            announced: BTreeSet::new(),
            environment_broken_until: Timestamp::default(),
        }
    }

    /// Does one thing that people and machines do to a repository. Any harm ends at `until`.
    pub(crate) fn disturb(&mut self, until: Timestamp, rng: &mut Rng) {
        match rng.u8(..10) {
            ..4 => self.base.add_commit(rng.u64(..), None, &mut self.commits),
            4..7 => self.base.add_commit(rng.u64(..), Some(until), &mut self.commits),
            7 => self.environment_broken_until = until,
            8.. => self.base.obstructed_until = until,
        }
    }

    /// An errand that is hindered may have had its effect all the same.
    pub(crate) fn run(&mut self, job: &Job, moment: &mut Moment) -> Result<Outcome> {
        let hindered = Outcome::Hindered("in the way".to_owned());
        if moment.one_in(30) {
            return Ok(hindered);
        }
        let outcome = self.carry_out(job, moment)?;
        let odds = if outcome == Outcome::Landed { 10 } else { 30 };
        Ok(if moment.one_in(odds) { hindered } else { outcome })
    }

    fn carry_out(&mut self, job: &Job, moment: &mut Moment) -> Result<Outcome> {
        let Self { commits, base, branches, blame, .. } = self;
        let task = job.errand.task;
        base.mend_if_due(moment, commits);
        Ok(match &job.errand.purpose {
            Purpose::Claim { .. } => Outcome::Claimed,
            Purpose::Prepare
                if job.errand.site.as_ref().is_some_and(|site| site.review_of.is_some()) =>
            {
                branches.check_out(job, commits)
            }
            Purpose::Prepare => match base.landing_of(task).filter(|_| !job.brief.landed) {
                Some(landing) => Outcome::AlreadyLanded(landing.clone()),
                None => branches.prepare(job, &foundation(job, base, commits)?, commits),
            },
            Purpose::Commit => branches.commit(job, moment, commits, blame)?,
            Purpose::Restack { tip, .. } => {
                let outcome =
                    branches.restack(job, tip, &foundation(job, base, commits)?, commits, blame);
                if let Outcome::Committed { tip: new, .. } = &outcome
                    && new.commit > *tip
                {
                    // Work that adds nothing ends up at a commit of the task below it.
                    self.rebased_from.entry(new.commit.clone()).or_insert(tip.clone());
                }
                outcome
            }
            Purpose::Shelve { .. } => branches.shelve(job),
            Purpose::Check(request) => self.check(request, job, moment)?,
            Purpose::FindBase => Outcome::FoundBase(commits.revision(base.tip())),
            Purpose::Combine { entries } => {
                for entry in entries {
                    ensure(commits.is_on(&entry.tip, job.host), || {
                        format!("task {} is with a host that cannot reach its work", entry.task)
                    })?;
                    if moment.one_in(40) {
                        branches.add_by_hand(job.host, entry, moment.rng.u64(..), commits);
                    }
                }
                let changed = |tip: &CommitId| branches.added_to(job.host, tip);
                base.combine(entries, job.host, changed, commits, blame)?
            }
            Purpose::MoveBase { landings } => {
                for (entry, landing) in landings {
                    let tip = commits[&landing.new].copy_of.clone().unwrap();
                    let Some(&leaks) = self.inspected.get(&tip) else {
                        return Breach::of(format!(
                            "task {} lands a commit that was not inspected",
                            entry.task
                        ));
                    };
                    let forms =
                        || std::iter::successors(Some(&tip), |tip| self.rebased_from.get(*tip));
                    let is_unreviewed = self.rules.reviewer.is_some()
                        && !forms().any(|tip| self.endorsed.contains(tip));
                    ensure(
                        !(self.rules.review || leaks || is_unreviewed)
                            || forms()
                                .any(|tip| self.approved.contains(&(entry.task, tip.clone()))),
                        || format!("task {} lands a commit that nobody approved", entry.task),
                    )?;
                }
                let tree = &commits[&landings.last().unwrap().1.new].tree;
                ensure(self.rules.verify.is_none() || blame.has_passed(tree), || {
                    format!("task {task} moves the base to a tree that has not passed")
                })?;
                base.move_to(landings, moment.now, commits, blame)?
            }
            Purpose::Announce { command, landed } => {
                self.confirm_landed(task, *landed)?;
                if command.is_some() && moment.one_in(12) {
                    self.announced.insert(task);
                    return Ok(Outcome::CommandFailed("exit status 1".to_owned()));
                }
                self.announced.extend(command.is_some().then_some(task));
                Outcome::Announced
            }
            Purpose::Inspect(Inspection { tip, .. }) => {
                let leaks = *self.inspected.entry(tip.clone()).or_insert(moment.one_in(10));
                let secret = Concern { kind: ConcernKind::Secret, detail: "a key".to_owned() };
                Outcome::Inspected {
                    concerns: Vec::from_iter(leaks.then_some(secret)),
                    experiments: Vec::new(),
                }
            }
            Purpose::Diff { .. } => Outcome::Diffed("a diff".to_owned()),
            Purpose::Stop => Outcome::Stopped,
            Purpose::Publish { .. } | Purpose::FindMerge { .. } => {
                return Breach::of("a queue with no forge has an errand for a pull request");
            }
            Purpose::Revert(_) => return Breach::of("nobody has asked for a revert"),
            Purpose::Rehearse { .. } => return Breach::of("the engine asked for a rehearsal"),
            Purpose::Verify { .. } | Purpose::Rebase { .. } | Purpose::Land { .. } => {
                return Breach::of("an errand of release 0.1.0 was asked for");
            }
        })
    }

    fn check(&mut self, request: &CheckRequest, job: &Job, moment: &mut Moment) -> Result<Outcome> {
        let passed = if let Some(revision) = &request.revision {
            ensure(self.commits.is_on(&revision.commit, job.host), || {
                format!("task {} is checked on a host that cannot reach it", job.errand.task)
            })?;
            let passed = self.commits[&revision.commit].tree.is_sound()
                && moment.now >= self.environment_broken_until
                && !moment.one_in(15);
            self.blame.note_check(request, &revision.commit, passed, &self.commits);
            self.base.note_check(&revision.commit);
            passed
        } else {
            // Work outside git has no tree, so any failure is its own.
            let failed = moment.one_in(3);
            self.blame.at_fault.extend(failed.then_some(job.errand.task));
            !failed
        };
        Ok(Outcome::Checked { passed, output: "its output".to_owned(), took: Duration::ZERO })
    }

    /// Whether `commit` has all that the task last offered, but for what a person has mended since.
    pub(crate) fn has_work_of(&self, task: TaskId, commit: &CommitId) -> bool {
        let tree = self.commits[commit].tree.mended();
        tree.with(self.base.offered_by(task).iter().copied()).mended() == tree
    }

    /// Checks a task that Reveille calls done, with or without having `landed`.
    pub(crate) fn confirm_done(&self, task: TaskId, landed: bool) -> Result {
        ensure(self.rules.on_done.is_none() || self.announced.contains(&task), || {
            format!("task {task} is done, and on_done has not run")
        })?;
        self.confirm_landed(task, landed)
    }

    fn confirm_landed(&self, task: TaskId, landed: bool) -> Result {
        ensure(landed == self.base.landing_of(task).is_some(), || {
            format!("task {task} has `landed` {landed}, and the base says otherwise")
        })?;
        ensure(
            landed || self.rules.repo.is_none() || self.base.has_all_of(task, &self.commits),
            || format!("task {task} ends with work that is not on the base"),
        )
    }
}

/// What a task's own work goes on. No task here comes after more than one other.
fn foundation(job: &Job, base: &Base, commits: &Commits) -> Result<CommitId> {
    let commit =
        job.brief.dependencies.first().filter(|_| job.brief.stands_on_one).unwrap_or(base.tip());
    ensure(commits.is_on(commit, job.host), || {
        format!("task {} is stacked on work that its host cannot reach", job.errand.task)
    })?;
    Ok(commit.clone())
}
