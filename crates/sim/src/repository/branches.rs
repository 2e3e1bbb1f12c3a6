//! Tasks' branches on each host and on the remote, and the workspaces in which agents change them.

use std::collections::BTreeMap;

use reveille_core::errand::{Entry, Feedback, Outcome, Runner};
use reveille_core::{CommitId, TaskId};

use super::Moment;
use super::blame::Blame;
use super::commits::{Commit, Commits};
use super::tree::Piece;
use crate::breach::{Breach, Result};
use crate::runners::Job;

#[derive(Default)]
pub(super) struct Branches {
    /// By host, or under `None` for the remote.
    copies: BTreeMap<(Option<usize>, TaskId), Branch>,
    workspaces: BTreeMap<Runner, (TaskId, Branch)>,
    /// For a host and a tip, the commit that a person has put on top of it there.
    additions: BTreeMap<(usize, CommitId), CommitId>,
}

#[derive(Clone)]
struct Branch {
    start: CommitId,
    tip: CommitId,
    /// That of the lease under which it was last prepared.
    token: u64,
    /// How many reports its task had when it was last committed, if it has been.
    reports: Option<usize>,
}

impl Branch {
    fn put(&mut self, pieces: Vec<Piece>, task: TaskId, host: usize, commits: &mut Commits) {
        let commit = Commit {
            tree: commits[&self.start].tree.with(pieces.clone()),
            parent: Some(self.start.clone()),
            task: Some(task),
            only_on: Some(host),
            copy_of: None,
        };
        self.tip = if pieces.is_empty() { self.start.clone() } else { commits.add(commit) };
    }
}

impl Branches {
    pub(super) fn prepare(&mut self, job: &Job, base: &CommitId, commits: &mut Commits) -> Outcome {
        let (task, token) = (job.errand.task, job.errand.site.as_ref().unwrap().token);
        let copies = [None, Some(job.host)].map(|place| self.copies.get(&(place, task)));
        let fresh = Branch { start: base.clone(), tip: base.clone(), token, reports: None };
        let newest = copies.into_iter().flatten().max_by_key(|branch| branch.token);
        let mut branch = Branch { token, ..newest.cloned().unwrap_or(fresh) };
        let pieces = commits.between(&branch.start, &branch.tip);
        if job.brief.is_behind
            && !commits[base].tree.conflicts_with(&pieces, &commits[&branch.start].tree)
        {
            branch.start = base.clone();
            branch.put(pieces, task, job.host, commits);
        }
        let start = Some(branch.start.clone());
        self.copies.insert((Some(job.host), task), branch.clone());
        let is_new = self.workspaces.insert(job.runner.clone(), (task, branch)).is_none();
        let (dir, caveats, strays) = (job.runner.to_string(), Vec::new(), Vec::new());
        Outcome::Prepared { dir, caveats, start, is_new, strays, followed_diff: None }
    }

    /// For a review. Its workspace holds no task's work.
    pub(super) fn check_out(&mut self, job: &Job, commits: &Commits) -> Outcome {
        let start = job.errand.site.as_ref().unwrap().start.clone();
        if !commits.is_on(start.as_ref().unwrap(), job.host) {
            return Outcome::Refused(Feedback::WorkLost);
        }
        let is_new = self.workspaces.remove(&job.runner).is_none();
        let (dir, caveats, strays) = (job.runner.to_string(), Vec::new(), Vec::new());
        Outcome::Prepared { dir, caveats, start, is_new, strays, followed_diff: None }
    }

    /// What an agent did is decided here. After each report its work may be new, and else is the same.
    pub(super) fn commit(
        &mut self,
        job: &Job,
        moment: &mut Moment,
        commits: &mut Commits,
        blame: &mut Blame,
    ) -> Result<Outcome> {
        let task = job.errand.task;
        if moment.one_in(40) {
            self.workspaces.remove(&job.runner);
        }
        let branch = match self.workspaces.get_mut(&job.runner) {
            Some((prepared, branch)) if *prepared == task => branch,
            Some(_) => return Breach::of(format!("task {task} commits another task's workspace")),
            None => return Ok(Outcome::Refused(Feedback::WorkLost)),
        };
        if moment.one_in(40) {
            blame.at_fault.insert(task);
            return Ok(Outcome::Refused(Feedback::CommitRefused("a hook declined".to_owned())));
        }
        let reports = moment.reports.get(&task).copied().unwrap_or(0);
        let earlier = branch.reports.replace(reports);
        if earlier.is_none_or(|earlier| earlier != reports && !moment.one_in(3)) {
            let serial = moment.rng.u64(..);
            let piece = if moment.is_stormy {
                Piece::random(task, serial, moment.rng)
            } else {
                Some(Piece::Sound { serial })
            };
            branch.put(Vec::from_iter(piece), task, job.host, commits);
        }
        self.copies.insert((Some(job.host), task), branch.clone());
        let is_shared = !moment.one_in(6);
        if is_shared {
            commits.push(&branch.tip);
            let remote = self.copies.entry((None, task)).or_insert_with(|| branch.clone());
            if remote.token <= branch.token {
                *remote = branch.clone();
            }
        }
        let [start, tip] = [&branch.start, &branch.tip].map(|id| commits.revision(id));
        Ok(Outcome::Committed { start, tip, is_shared })
    }

    pub(super) fn restack(
        &mut self,
        job: &Job,
        tip: &CommitId,
        onto: &CommitId,
        commits: &mut Commits,
        blame: &mut Blame,
    ) -> Outcome {
        let (task, site) = (job.errand.task, job.errand.site.as_ref().unwrap());
        let start = site.start.clone().unwrap();
        let pieces = commits.between(&start, tip);
        if commits[onto].tree.conflicts_with(&pieces, &commits[&start].tree) {
            blame.at_fault.insert(task);
            let (onto, start, files) = (onto.clone(), Some(start), "a file".to_owned());
            return Outcome::Refused(Feedback::Conflict { onto, start, files });
        }
        let mut branch =
            Branch { start: onto.clone(), tip: tip.clone(), token: site.token, reports: Some(0) };
        if start != *onto {
            branch.put(pieces, task, job.host, commits);
        }
        commits.push(&branch.tip);
        self.copies.extend([None, Some(job.host)].map(|place| ((place, task), branch.clone())));
        let [start, tip] = [&branch.start, &branch.tip].map(|id| commits.revision(id));
        Outcome::Committed { start, tip, is_shared: true }
    }

    pub(super) fn shelve(&self, job: &Job) -> Outcome {
        let held = self.workspaces.get(&job.runner).filter(|(task, _)| *task == job.errand.task);
        Outcome::Shelved { commit: held.map(|(_, branch)| branch.tip.clone()), dirty: false }
    }

    /// A person commits to a task's branch on one host, if that has it.
    pub(super) fn add_by_hand(
        &mut self,
        host: usize,
        entry: &Entry,
        serial: u64,
        commits: &mut Commits,
    ) {
        let branch = self.copies.get_mut(&(Some(host), entry.task));
        let is_entry = |branch: &&mut Branch| branch.tip == entry.tip && branch.tip != branch.start;
        let Some(branch) = branch.filter(is_entry) else { return };
        let mut pieces = commits.between(&branch.start, &branch.tip);
        pieces.push(Piece::Sound { serial });
        branch.put(pieces, entry.task, host, commits);
        self.additions.insert((host, entry.tip.clone()), branch.tip.clone());
    }

    pub(super) fn added_to(&self, host: usize, tip: &CommitId) -> Option<CommitId> {
        self.additions.get(&(host, tip.clone())).cloned()
    }
}
