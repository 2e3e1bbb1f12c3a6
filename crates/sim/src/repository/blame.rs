//! What each check found, and so which tasks may fairly be blamed.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::errand::{CheckRequest, Checked};
use reveille_core::settings::QueueSpec;
use reveille_core::{CommitId, TaskId, TreeId};

use super::commits::Commits;
use super::tree::Tree;

#[derive(Default)]
pub(crate) struct Blame {
    passed: BTreeSet<TreeId>,
    failures: BTreeMap<TreeId, u32>,
    /// The tasks whose work has failed or been refused for its own fault, since they were last blamed.
    pub(super) at_fault: BTreeSet<TaskId>,
    /// Failures that were not the work's fault, each with the tree that failed and the one under it.
    unlucky: BTreeMap<TaskId, Vec<(TreeId, TreeId)>>,
}

impl Blame {
    pub(super) fn has_passed(&self, tree: &Tree) -> bool {
        self.passed.contains(&tree.id())
    }

    /// A failure counts only against the task whose commit is on top.
    pub(super) fn note_check(
        &mut self,
        request: &CheckRequest,
        id: &CommitId,
        passed: bool,
        commits: &Commits,
    ) {
        let (commit, tree) = (&commits[id], commits[id].tree.id());
        if passed {
            self.passed.insert(tree);
            return;
        }
        *self.failures.entry(tree).or_default() += 1;
        let Some(&task) = request.tasks.last().filter(|_| request.of != Checked::Base) else {
            return;
        };
        let parent = commit.parent.as_ref().filter(|_| commit.task == Some(task));
        let under = &commits[parent.unwrap_or(id)].tree;
        self.note_layer(task, &commit.tree, under);
    }

    /// The task's work makes `tree` out of `under`. That tree may have failed with the same work in
    /// another order, which counts as well.
    pub(super) fn note_layer(&mut self, task: TaskId, tree: &Tree, under: &Tree) {
        if !self.failures.contains_key(&tree.id()) {
            return;
        }
        if under.is_sound() && !tree.is_sound() {
            self.at_fault.insert(task);
        } else {
            self.unlucky.entry(task).or_default().push((tree.id(), under.id()));
        }
    }

    /// Whether there are grounds to blame the task, which this uses up.
    ///
    /// Sound work cannot be told from faulty work if it fails every rerun on a base that has passed.
    /// A flake can do that, and so can an environment that broke after the base's pass.
    pub(crate) fn take_grounds(&mut self, task: TaskId, rules: &QueueSpec) -> bool {
        let looks_faulty = |(tree, under): &(TreeId, TreeId)| {
            self.failures[tree] > rules.reruns
                && (!rules.wait_for_base || self.passed.contains(under))
        };
        let unlucky = self.unlucky.remove(&task).unwrap_or_default();
        unlucky.iter().any(looks_faulty) | self.at_fault.remove(&task)
    }
}
