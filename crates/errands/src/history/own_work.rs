//! Which commits of a branch are the task's own.
//!
//! They are `start..tip` until the agent rebases or merges. Then the start has to move, so that it
//! stays true that the start's history is all that is not the task's, and that the task's whole
//! change is the difference from the start's tree. A commit that is purged from the base later is
//! then still known not to be the task's.

use std::collections::BTreeSet;

use reveille_core::CommitId;

use super::History;
use crate::error::Result;
use crate::git::{Commit, Merged, Node};

const START_MESSAGE: &str = "What a task's work builds on\n";

/// What is known about the commits that are not the task's.
pub(crate) struct Others {
    pub(crate) start: Option<CommitId>,
    pub(crate) base: CommitId,
    /// More commits whose history is not the task's, such as its dependencies.
    pub(crate) foreign: Vec<CommitId>,
    /// Where the base has been. These need not exist.
    pub(crate) former_bases: Vec<CommitId>,
    /// An earlier tip. Its commits stay the task's even if a person has had them on the base for a
    /// while, to try them.
    pub(crate) earlier_tip: Option<CommitId>,
}

impl Others {
    pub(crate) fn new(start: Option<&CommitId>, base: &CommitId) -> Self {
        let (start, base) = (start.cloned(), base.clone());
        Self { start, base, foreign: Vec::new(), former_bases: Vec::new(), earlier_tip: None }
    }
}

pub(crate) struct OwnWork {
    pub(crate) start: CommitId,
    pub(crate) tip: CommitId,
    /// Parents come first.
    pub(crate) commits: Vec<Node>,
    /// Those that are rewritten from a commit of the base, as by an amend, and no longer make exactly
    /// its change. It cannot be told which part of one is the task's.
    pub(crate) doubtful: Vec<CommitId>,
}

impl OwnWork {
    /// `tip` must exist.
    pub(crate) fn find(history: &History, tip: &CommitId, others: &Others) -> Result<Self> {
        let git = history.git;
        let (mut commits, purged) = unexplained(history, tip, others)?;
        let edges = |commits: &[Node]| match commits {
            [] => vec![tip.clone()],
            commits => Node::edges(commits),
        };
        if let Some(start) = others.start.clone().filter(|start| edges(&commits) == [start.clone()])
        {
            return Ok(Self { start, tip: tip.clone(), commits, doubtful: Vec::new() });
        }
        let old_start = match &others.start {
            Some(start) if git.has(start)? => Some(start),
            Some(_) | None => None,
        };
        let (copies, doubtful) = carried_along(history, tip, &commits, old_start, &purged)?;
        // A rebase puts its copies of other people's commits first, and the start can pass those.
        let mut own: BTreeSet<CommitId> = BTreeSet::new();
        commits.retain(|Node { id, parents }| {
            let stays = !copies.contains(id) || parents.iter().any(|parent| own.contains(parent));
            stays && own.insert(id.clone())
        });
        let mut newest = git.newest_among(&edges(&commits))?.into_iter();
        let first = newest.next().unwrap_or_else(|| old_start.unwrap_or(&others.base).clone());
        let mut start = newest.try_fold(first, |start, next| join(history, &start, &next))?;
        if commits.iter().any(|commit| copies.contains(&commit.id)) {
            // The remaining copies can only be recognised while the start has their originals.
            let originals = old_start.into_iter().chain(&purged).filter(|other| **other != start);
            let parents: Vec<&CommitId> = [&start].into_iter().chain(originals).collect();
            let tree = git.revision(start.as_str())?.tree;
            start = git.record_tree(&tree, &parents, &history.describe(START_MESSAGE))?;
            commits.retain(|commit| !copies.contains(&commit.id));
        }
        Ok(Self { start, tip: tip.clone(), commits, doubtful })
    }

    /// Whether `base` has a copy of each of them.
    pub(crate) fn is_copied_to(&self, history: &History, base: &CommitId) -> Result<bool> {
        if self.commits.is_empty() {
            return Ok(true);
        }
        let (git, copies) = (history.git, history.git.copies(base, &self.tip)?);
        if !self.commits.iter().all(|commit| copies.contains(&commit.id)) {
            return Ok(false);
        }
        // Git overlooks whitespace in finding copies, and in many a file that is the whole meaning.
        let theirs = git.copies(&self.tip, base)?;
        let theirs: Vec<u64> =
            theirs.iter().map(|id| git.digest_of_change(id)).collect::<Result<_>>()?;
        for commit in &self.commits {
            if !theirs.contains(&git.digest_of_change(&commit.id)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn has_merges(&self) -> bool {
        self.commits.iter().any(|commit| commit.parents.len() > 1)
    }
}

/// The commits of `tip` that nothing in `others` accounts for, and the former tips of the base that
/// it no longer has.
fn unexplained(
    history: &History,
    tip: &CommitId,
    others: &Others,
) -> Result<(Vec<Node>, Vec<CommitId>)> {
    let Others { start, base, foreign, former_bases, earlier_tip } = others;
    let tips: Vec<&CommitId> = [tip].into_iter().chain(former_bases).chain(earlier_tip).collect();
    let excluded: Vec<&CommitId> = [base].into_iter().chain(start).chain(foreign).collect();
    let mut nodes = history.git.history(&tips, &excluded)?;
    let mut with_own_work = ancestors(&nodes, earlier_tip);
    for Node { id, parents } in &nodes {
        if parents.iter().any(|parent| with_own_work.contains(parent)) {
            with_own_work.insert(id.clone());
        }
    }
    let lost = ancestors(&nodes, former_bases.iter().filter(|id| !with_own_work.contains(*id)));
    let has_child =
        |id| nodes.iter().any(|node| lost.contains(&node.id) && node.parents.contains(id));
    let purged = lost.iter().filter(|id| !has_child(*id)).cloned().collect();
    let reached = ancestors(&nodes, [tip]);
    nodes.retain(|node| reached.contains(&node.id) && !lost.contains(&node.id));
    Ok((nodes, purged))
}

/// Those of `nodes` that are in the history of one of `tips`.
fn ancestors<'a>(
    nodes: &[Node],
    tips: impl IntoIterator<Item = &'a CommitId>,
) -> BTreeSet<CommitId> {
    let (mut wanted, mut found) =
        (tips.into_iter().cloned().collect::<BTreeSet<_>>(), BTreeSet::new());
    for Node { id, parents } in nodes.iter().rev() {
        if wanted.contains(id) {
            found.insert(id.clone());
            wanted.extend(parents.iter().cloned());
        }
    }
    found
}

/// Those of `commits` that a rebase has made from other people's: the exact copies, and the rest.
fn carried_along(
    history: &History,
    tip: &CommitId,
    commits: &[Node],
    start: Option<&CommitId>,
    purged: &[CommitId],
) -> Result<(Vec<CommitId>, Vec<CommitId>)> {
    let git = history.git;
    let sources: Vec<&CommitId> = start.into_iter().chain(purged).collect();
    if commits.is_empty() || sources.is_empty() {
        return Ok(Default::default());
    }
    let mut copies = start.map_or(Ok(Vec::new()), |start| git.copies(start, tip))?;
    // One that the base still has counts too, as it may be purged before the task lands.
    let gone = git.history(&sources, &[tip])?;
    if gone.is_empty() {
        return Ok((copies, Vec::new()));
    }
    let gone = git.read_commits(gone.iter().map(|node| &node.id))?;
    let is_rewritten = |own: &Commit| {
        gone.iter().any(|other| other.author == own.author && other.message == own.message)
    };
    let own = git.read_commits(commits.iter().map(|node| &node.id))?;
    let mut rewritten: Vec<CommitId> =
        own.into_iter().filter(is_rewritten).map(|own| own.id).collect();
    rewritten.retain(|id| !copies.contains(id));
    for source in purged {
        if !rewritten.is_empty() {
            let exact = git.copies(source, tip)?;
            copies.extend(rewritten.extract_if(.., |id| exact.contains(id)));
        }
    }
    Ok((copies, rewritten))
}

/// A start for work that builds on two commits. Where they conflict, its tree has the markers, so
/// the agent's resolution lands only if it agrees with the base.
fn join(history: &History, one: &CommitId, two: &CommitId) -> Result<CommitId> {
    let git = history.git;
    let (Merged::Clean(tree) | Merged::Conflicted { tree, .. }) =
        git.merge(&history.scratch, &git.common_ancestors(one, two)?, one, two)?;
    git.record_tree(&tree, &[one, two], &history.describe(START_MESSAGE))
}
