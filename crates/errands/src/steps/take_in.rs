//! Making what other people have pushed to a task's branch part of its work. No ref moves here.

use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::{Feedback, Revision};

use super::Job;
use crate::disk;
use crate::error::Result;
use crate::git::{Merged, NewCommit};
use crate::history::{OwnWork, Replayed, Style, message};

/// The work with their commits in it, or why its agent must do that. `None` if it has them already.
pub(super) type TakenIn = Option<Result<Revision, Feedback>>;

/// The remote's branch has gone from `known` to `theirs`, while the work has gone to `tip`.
pub(super) fn new_commits(
    job: &Job,
    tip: &CommitId,
    known: Option<&CommitId>,
    theirs: &CommitId,
    base: &CommitId,
) -> Result<TakenIn> {
    let git = &job.repository.git;
    let known = match known {
        Some(known) if git.has(known)? => known,
        Some(_) | None => return by_merge(job, tip, theirs, None),
    };
    let (ours_follows, theirs_follows) = (git.contains(tip, known)?, git.contains(theirs, known)?);
    // If they have rewritten the branch, work that still has the old commits would push those back.
    if git.contains(tip, theirs)? && (theirs_follows || !ours_follows) {
        return Ok(None);
    }
    let commits = git.history(&[tip], &[known, theirs])?;
    let unpushed =
        OwnWork { start: known.clone(), tip: tip.clone(), commits, doubtful: Vec::new() };
    let moved = if ours_follows && !unpushed.has_merges() {
        unpushed.replay(
            &job.history()?,
            &git.revision(theirs.as_str())?,
            Style { squash: false, trailer: None },
        )?
    } else if theirs_follows {
        // If the agent has rewritten its work, what it has undone must not come back with theirs.
        return by_merge(job, tip, theirs, Some(known).filter(|_| !ours_follows));
    } else {
        as_one_commit(job, &unpushed, theirs, base)?
    };
    Ok(Some(match moved {
        Replayed::Copied(last) | Replayed::Squashed(last) => Ok(last),
        Replayed::Conflict(files) if theirs_follows => Err(conflict(theirs, &files)),
        Replayed::Conflict(files) => Err(Feedback::Conflict {
            onto: theirs.clone(),
            start: Some(known.clone()),
            files: disk::list(&files),
        }),
    }))
}

/// Keeps the history of both. With `since`, only what they have changed after that commit is brought in.
pub(super) fn by_merge(
    job: &Job,
    tip: &CommitId,
    theirs: &CommitId,
    since: Option<&CommitId>,
) -> Result<TakenIn> {
    let git = &job.repository.git;
    if !git.has(theirs)? || git.contains(tip, theirs)? {
        return Ok(None);
    }
    if since.is_none() && git.contains(theirs, tip)? {
        return Ok(Some(Ok(git.revision(theirs.as_str())?)));
    }
    let ancestors =
        since.map_or_else(|| git.common_ancestors(tip, theirs), |since| Ok(vec![since.clone()]))?;
    Ok(Some(match job.history()?.merge(&ancestors, tip, theirs)? {
        Replayed::Copied(last) | Replayed::Squashed(last) => Ok(last),
        Replayed::Conflict(files) => Err(conflict(theirs, &files)),
    }))
}

/// All that is unpushed, on top of a branch that has been rewritten, and with none of its old history.
fn as_one_commit(
    job: &Job,
    unpushed: &OwnWork,
    theirs: &CommitId,
    base: &CommitId,
) -> Result<Replayed> {
    let (history, git) = (job.history()?, &job.repository.git);
    let tree = match git.merge(
        &history.scratch,
        std::slice::from_ref(&unpushed.start),
        theirs,
        &unpushed.tip,
    )? {
        Merged::Clean(tree) => tree,
        Merged::Conflicted { files, .. } => return Ok(Replayed::Conflict(files)),
    };
    // What the work has merged of the base must still count as merged.
    let bases = git.common_ancestors(&unpushed.tip, base)?;
    let mut parents = vec![theirs];
    for merged in &bases {
        parents.extend((!git.contains(theirs, merged)?).then_some(merged));
    }
    let own = git.history(&[&unpushed.tip], &[&unpushed.start, theirs, base])?;
    let own = git.read_commits(own.iter().map(|node| &node.id))?;
    let new = NewCommit {
        message: &message::combined(&own),
        original: own.first(),
        config: history.config,
    };
    git.make_commit(&tree, &parents, &new).map(Replayed::Squashed)
}

pub(super) fn conflict(with: &CommitId, files: &[PathBuf]) -> Feedback {
    Feedback::MergeConflict { with: with.clone(), files: disk::list(files) }
}
