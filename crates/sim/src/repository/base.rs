//! The remote's base branch: candidates on top of it, and its moves.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::errand::{Entry, Feedback, Landing, Outcome, Placement};
use reveille_core::{CommitId, TaskId, Timestamp};

use super::Moment;
use super::blame::Blame;
use super::commits::{Commit, Commits};
use super::tree::{Piece, Tree};
use crate::breach::{Result, ensure};

pub(crate) struct Base {
    tip: CommitId,
    /// What the trailers of its commits would show.
    landed: BTreeMap<TaskId, Landing>,
    /// Each task's work, when it was last offered.
    offered: BTreeMap<TaskId, Vec<Piece>>,
    /// When the person who broke it mends it.
    mended_at: Option<Timestamp>,
    /// Until then a person has changes in their checkout.
    pub(super) obstructed_until: Timestamp,
    /// The commits of candidates that have another on top. Only a split uses one alone.
    lower_layers: BTreeSet<CommitId>,
    /// How many moves landed more than one task.
    pub(crate) batches: u64,
    pub(crate) splits: u64,
}

impl Base {
    pub(super) fn new(commits: &mut Commits) -> Self {
        Self {
            tip: commits.add(Commit::default()),
            landed: BTreeMap::new(),
            offered: BTreeMap::new(),
            mended_at: None,
            obstructed_until: Timestamp::default(),
            lower_layers: BTreeSet::new(),
            batches: 0,
            splits: 0,
        }
    }

    pub(super) fn tip(&self) -> &CommitId {
        &self.tip
    }

    pub(super) fn landing_of(&self, task: TaskId) -> Option<&Landing> {
        self.landed.get(&task)
    }

    pub(super) fn offered_by(&self, task: TaskId) -> &[Piece] {
        self.offered.get(&task).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_all_of(&self, task: TaskId, commits: &Commits) -> bool {
        let tree = &commits[&self.tip].tree;
        self.offered.get(&task).is_some_and(|pieces| tree.with(pieces.clone()) == *tree)
    }

    /// A person's commit, which is broken if there is a time at which it is mended.
    pub(super) fn add_commit(
        &mut self,
        serial: u64,
        mended_at: Option<Timestamp>,
        commits: &mut Commits,
    ) {
        let piece = mended_at.map_or(Piece::Sound { serial }, |_| Piece::Broken { serial });
        self.mended_at = self.mended_at.max(mended_at);
        self.commit_by_hand(commits[&self.tip].tree.with([piece]), commits);
    }

    /// Nobody sees the base but through an errand, so this needs no timer.
    pub(super) fn mend_if_due(&mut self, moment: &Moment, commits: &mut Commits) {
        if self.mended_at.take_if(|time| *time <= moment.now || !moment.is_stormy).is_some() {
            self.commit_by_hand(commits[&self.tip].tree.mended(), commits);
        }
    }

    fn commit_by_hand(&mut self, tree: Tree, commits: &mut Commits) {
        self.tip =
            commits.add(Commit { tree, parent: Some(self.tip.clone()), ..Commit::default() });
    }

    pub(super) fn note_check(&mut self, commit: &CommitId) {
        self.splits += u64::from(self.lower_layers.remove(commit));
    }

    /// `changed` gives the commit that someone has put on top of a branch's tip.
    pub(super) fn combine(
        &mut self,
        entries: &[Entry],
        host: usize,
        changed: impl Fn(&CommitId) -> Option<CommitId>,
        commits: &mut Commits,
        blame: &mut Blame,
    ) -> Result<Outcome> {
        let (mut top, mut placements) = (self.tip.clone(), Vec::new());
        for Entry { task, start, tip, .. } in entries {
            let start = start.as_ref().unwrap();
            ensure(start == tip || commits[tip].parent.as_ref() == Some(start), || {
                format!("task {task} offers commits that are not its own")
            })?;
            let (pieces, under) = (commits.between(start, tip), &commits[&top].tree);
            let tree = under.with(pieces.clone());
            placements.push(if let Some(landing) = self.landed.get(task) {
                Placement::AlreadyLanded(landing.clone())
            } else if let Some(tip) = changed(tip) {
                Placement::Changed(tip)
            } else if under.conflicts_with(&pieces, &commits[start].tree) {
                // A conflict with work that may never land is not yet its fault.
                blame.at_fault.extend((top == self.tip).then_some(*task));
                let (onto, start) = (top.clone(), Some(start.clone()));
                Placement::Refused(Feedback::Conflict { onto, start, files: "a file".to_owned() })
            } else if tree == *under {
                Placement::Empty
            } else {
                blame.note_layer(*task, &tree, under);
                self.lower_layers.extend((top != self.tip).then(|| top.clone()));
                top = commits.add(Commit {
                    tree,
                    parent: Some(top),
                    task: Some(*task),
                    only_on: Some(host),
                    copy_of: Some(tip.clone()),
                });
                Placement::Applied(commits.revision(&top))
            });
            self.offered.insert(*task, pieces);
        }
        Ok(Outcome::Combined { base: commits.revision(&self.tip), placements })
    }

    pub(super) fn move_to(
        &mut self,
        landings: &[(Entry, Landing)],
        now: Timestamp,
        commits: &mut Commits,
        blame: &mut Blame,
    ) -> Result<Outcome> {
        let (old, new) = (&landings[0].1.old, &landings[landings.len() - 1].1.new);
        self.splits += u64::from(self.lower_layers.remove(new));
        if landings.iter().all(|(entry, landing)| self.landing_of(entry.task) == Some(landing)) {
            return Ok(Outcome::Landed);
        }
        if *old != self.tip {
            return Ok(Outcome::BaseMoved);
        }
        for (entry, Landing { old, new }) in landings {
            let pieces = commits.between(old, new);
            if pieces.iter().any(|piece| matches!(piece, Piece::Forbidden { .. })) {
                blame.at_fault.insert(entry.task);
                return Ok(Outcome::Refused(Feedback::PushRefused("a hook declined".to_owned())));
            }
            let is_obstructed = |piece: &Piece| matches!(piece, Piece::Obstructed { .. });
            if now < self.obstructed_until && pieces.iter().any(is_obstructed) {
                return Ok(Outcome::Obstructed("a person's changes are in the way".to_owned()));
            }
        }
        for (Entry { task, .. }, landing) in landings {
            let commit = &commits[&landing.new];
            ensure(
                commit.task == Some(*task) && commit.parent.as_ref() == Some(&self.tip),
                || format!("task {task} lands commits that are not its own"),
            )?;
            ensure(self.landed.insert(*task, landing.clone()).is_none(), || {
                format!("task {task} landed twice")
            })?;
            self.tip = landing.new.clone();
            commits.push(&self.tip);
        }
        self.batches += u64::from(landings.len() > 1);
        Ok(Outcome::Landed)
    }
}
