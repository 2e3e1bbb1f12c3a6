//! Work that stands on other tasks' work which has not landed: keeping it on top of that, and
//! keeping it from landing first.

use super::{Case, Gate, Verdict};
use crate::errand::{Branch, Purpose};
use crate::record::{delivery as stored, mirror};
use crate::task::Question;
use crate::{CommitId, TaskId};

/// How many of the commits that its agent has been told to rebase onto are remembered.
const TARGETS_KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// The tasks that it comes after, as they now are.
    below: Vec<Lower>,
    /// The tips of theirs that its branch is built on.
    built_on: Vec<CommitId>,
    /// Commits that its agent has been told to rebase onto, none of which is its own.
    targets: Vec<CommitId>,
    /// Whether it was waiting for a person's approval when the work below it changed.
    pub(crate) owes_review: bool,
    /// Whether it is to open no pull request on top of the work below, as that would add nothing.
    pub(super) waits_for_base: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lower {
    pub task: TaskId,
    pub standing: Standing,
    /// The last commit of its branch that could be built on, if its work is in the same repository.
    pub tip: Option<CommitId>,
    pub has_landed: bool,
    /// Its number and its branch, if it is open with exactly `tip`.
    pub pull_request: Option<(u64, Branch)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    /// It has work still to do, or has been sent back.
    Changing,
    /// Its work is verified, and has yet to be delivered.
    Verified,
    Done,
    /// It has failed, or a person has rejected or cancelled it.
    Abandoned,
}

impl Stack {
    pub fn below(&self) -> &[Lower] {
        &self.below
    }

    /// A task that is changing keeps the tip that it last had. Returns whether any tip has changed.
    pub(crate) fn set_below(&mut self, mut below: Vec<Lower>) -> bool {
        let tips = self.tips();
        for lower in
            below.iter_mut().filter(|lower| lower.tip.is_none() && lower.standing != Standing::Done)
        {
            let earlier = self.below.iter().find(|earlier| earlier.task == lower.task);
            lower.tip = earlier.and_then(|earlier| earlier.tip.clone());
        }
        self.below = below;
        self.tips() != tips
    }

    /// The first task below it that is so.
    pub fn first(&self, standing: Standing) -> Option<TaskId> {
        self.below.iter().find(|lower| lower.standing == standing).map(|lower| lower.task)
    }

    /// Whether all that is below it is verified or done.
    pub(crate) fn is_firm(&self) -> bool {
        self.first(Standing::Changing).or(self.first(Standing::Abandoned)).is_none()
    }

    /// The tasks below it that are not done.
    pub fn unfinished(&self) -> impl Iterator<Item = TaskId> {
        self.below.iter().filter(|lower| lower.standing != Standing::Done).map(|lower| lower.task)
    }

    pub(crate) fn is_all_done(&self) -> bool {
        self.unfinished().next().is_none()
    }

    fn tips(&self) -> Vec<CommitId> {
        self.below.iter().filter_map(|lower| lower.tip.clone()).collect()
    }

    /// Whether the work below it has changed since its own was built on that.
    pub(crate) fn is_outdated(&self) -> bool {
        self.built_on != self.tips()
    }

    pub(crate) fn mark_built(&mut self) {
        self.built_on = self.tips();
    }

    /// The tips below it that the base does not have.
    pub fn unlanded_tips(&self) -> Vec<CommitId> {
        let unlanded = self.below.iter().filter(|lower| !lower.has_landed);
        unlanded.filter_map(|lower| lower.tip.clone()).collect()
    }

    /// Commits that its branch may have in its history, and that are not its own.
    pub fn foreign_commits(&self) -> Vec<CommitId> {
        [&self.tips()[..], &self.built_on, &self.targets].concat()
    }

    pub(super) fn note_target(&mut self, commit: &CommitId) {
        self.targets.push(commit.clone());
        self.targets.drain(..self.targets.len().saturating_sub(TARGETS_KEPT));
    }

    /// The task that keeps work at this gate from going on, if one does.
    pub(crate) fn awaited_at(&self, gate: &Gate) -> Option<TaskId> {
        let changing = self.first(Standing::Changing).filter(|_| gate.depends_on_stack());
        let needs_the_base = match gate {
            Gate::Stack | Gate::PullRequest => self.pull_request_below().is_none(),
            gate => matches!(gate, Gate::Verify(verifying) if verifying.needs_the_base()),
        };
        changing
            .or(self.first(Standing::Verified).filter(|_| !self.is_outdated() && needs_the_base))
    }

    /// The pull request that its own can be opened on top of. That can be only one.
    pub(crate) fn pull_request_below(&self) -> Option<&(u64, Branch)> {
        let [lower] = &self.below[..] else { return None };
        lower.pull_request.as_ref().filter(|_| !self.waits_for_base)
    }
}

impl Gate {
    /// Whether what is found at this gate holds only for the work that was below at the time. At the
    /// others, the work is not yet committed, or all that was below is done.
    pub(crate) fn depends_on_stack(&self) -> bool {
        match self {
            Self::Verify(_)
            | Self::Inspect(_)
            | Self::Reviewer(_)
            | Self::Review
            | Self::Stack
            | Self::PullRequest => true,
            Self::Revert(_) | Self::Commit | Self::Land(_) | Self::Merged | Self::Announce => false,
        }
    }
}

/// What the stack calls for, before the gate itself has its say.
pub(super) fn judge(gate: &Gate, case: &Case) -> Option<Verdict> {
    let stack = case.stack.as_deref().filter(|_| gate.depends_on_stack())?;
    if let Some(lower) = stack.first(Standing::Abandoned) {
        return Some(Verdict::Ask(Question::Stranded(lower)));
    }
    if stack.awaited_at(gate).is_some() {
        return Some(Verdict::Wait);
    }
    let tip = case.work.as_ref()?.commit.clone().filter(|_| stack.is_outdated())?;
    Some(Verdict::Run(Purpose::Restack { tip, below: stack.tips() }))
}

/// Takes in that the work is now on the tips `below`.
pub(super) fn restacked(below: &[CommitId], case: &mut Case) {
    case.stack.iter_mut().for_each(|stack| stack.built_on = below.to_vec());
}

impl From<Stack> for stored::Stack {
    fn from(Stack { below, built_on, targets, owes_review, waits_for_base }: Stack) -> Self {
        Self {
            below: below.into_iter().map(Into::into).collect(),
            built_on,
            targets,
            owes_review,
            waits_for_base,
        }
    }
}

impl From<stored::Stack> for Stack {
    fn from(
        stored::Stack { below, built_on, targets, owes_review, waits_for_base }: stored::Stack,
    ) -> Self {
        Self {
            below: below.into_iter().map(Into::into).collect(),
            built_on,
            targets,
            owes_review,
            waits_for_base,
        }
    }
}

mirror!(struct Lower = stored::Lower { task, standing, tip, has_landed, pull_request });
mirror!(enum Standing = stored::Standing { Changing, Verified, Done, Abandoned });
