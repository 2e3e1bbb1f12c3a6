//! Searching commits for the secrets that they add.

use std::collections::BTreeMap;

use reveille_concerns::{Leaks, Origin};
use reveille_core::CommitId;

use crate::error::Result;
use crate::git::{Git, TreeChange};

/// The start's other files are searched only to excuse a secret, and only up to this size each.
const LARGEST_EXCUSE_BYTES: u64 = 1 << 20;

/// What pushing these commits would give away, that `start` does not have already.
pub(crate) fn in_commits(git: &Git, start: &CommitId, commits: &[CommitId]) -> Result<Leaks> {
    search(git, start, commits, &git.commit_changes(commits)?)
}

/// The same for commits that are to be squashed, which keeps their messages and their net change.
pub(crate) fn in_squashed(
    git: &Git,
    start: &CommitId,
    commits: &[CommitId],
    changes: &[TreeChange],
) -> Result<Leaks> {
    let Some(last) = commits.last() else { return Ok(Leaks::default()) };
    let changes: Vec<_> = changes.iter().map(|change| (last.clone(), change.clone())).collect();
    search(git, start, commits, &changes)
}

fn search(
    git: &Git,
    start: &CommitId,
    commits: &[CommitId],
    changes: &[(CommitId, TreeChange)],
) -> Result<Leaks> {
    let mut leaks = Leaks::default();
    let mut blobs = BTreeMap::new();
    for (order, (commit, TreeChange { path, old, new })) in changes.iter().enumerate() {
        let (path, Some(new)) = (path.to_string_lossy(), new) else { continue };
        if old.is_none() {
            leaks.search(order, Origin::FileName { commit, path: &path }, path.as_bytes());
        }
        if let Some(blob) = new.blob() {
            blobs.entry(blob).or_insert((order, commit, path));
        }
    }
    git.read_blobs(&git.blob_sizes(blobs.keys().copied())?, |blob, bytes| {
        if let Some((order, commit, path)) = blobs.get(blob) {
            leaks.search(*order, Origin::File { commit, path }, bytes);
        }
    })?;
    for commit in git.read_commits(commits)? {
        leaks.search(changes.len(), Origin::Message { commit: &commit.id }, &commit.message);
    }
    if !leaks.is_empty() {
        excuse_known(git, start, changes, &mut leaks)?;
    }
    Ok(leaks)
}

/// A secret that is not new is most often in a file that the work has changed, so those come first.
fn excuse_known(
    git: &Git,
    start: &CommitId,
    changes: &[(CommitId, TreeChange)],
    leaks: &mut Leaks,
) -> Result<()> {
    let tree: BTreeMap<_, _> = git.tree(start)?.into_iter().collect();
    let changed = changes.iter().filter_map(|(_, change)| tree.get(&change.path)?.blob());
    git.read_blobs(&git.blob_sizes(changed)?, |_, bytes| leaks.excuse(bytes))?;
    if leaks.is_empty() {
        return Ok(());
    }
    let mut all = git.blob_sizes(tree.values().filter_map(|entry| entry.blob()))?;
    all.retain(|_, size| *size <= LARGEST_EXCUSE_BYTES);
    git.read_blobs(&all, |_, bytes| leaks.excuse(bytes))
}
