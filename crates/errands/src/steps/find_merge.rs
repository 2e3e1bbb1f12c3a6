//! Finding a pull request's merge in git, so that "landed" is never only the forge's word.

use reveille_core::CommitId;
use reveille_core::errand::{Landing, Outcome};
use reveille_core::settings::Repo;

use super::Job;
use crate::error::{Error, Result};
use crate::git::{Commit, Merged};
use crate::repository::Repository;
use crate::repository::landing_mark::LandingMark;
use crate::repository::remote::{self, Base};

pub(crate) fn run(
    job: &Job,
    commit: Option<&CommitId>,
    (number, head): (u64, &CommitId),
    into: &str,
) -> Result<Outcome> {
    let Job { plan, site, repository } = job;
    // A person may have aimed it at a branch of their own.
    let target = Repo { base: Some(into.to_owned()), ..site.repo.clone() };
    let target = Repository::open(&target, &plan.worktrees)?;
    let own_ref = format!("refs/pull/{number}/head");
    let Base { tip: base, listing } = remote::fetch_base(&target, std::slice::from_ref(&own_ref))?;
    // Gitea shows whatever the branch has gained since the merge. This ref stays, but can be a push behind.
    let pushed = plan.brief.published.as_ref().map(|its| &its.pushed);
    let head = listing.get(&own_ref).filter(|merged| Some(*merged) == pushed).unwrap_or(head);
    let tip = plan.brief.commit.as_ref().unwrap_or(head);
    job.obtain(&site.branch, tip)?;
    let commit = &match commit {
        Some(commit) if target.is_on(&base, commit)? => commit.clone(),
        Some(commit) => {
            return Err(Error::MergeMissing { commit: commit.clone(), base: into.to_owned() });
        }
        None => match search(job, pushed.unwrap_or(head), &base)? {
            Some(commit) => commit,
            None => return Ok(Outcome::NoMerge),
        },
    };
    let landing = Landing { old: before(job, commit, [tip, head])?, new: commit.clone() };
    let is_whole = is_whole(job, commit, head, tip)?;
    if let Some(added_at) = plan.brief.added_at {
        // A squash leaves nothing else to show that the branch has landed, and so can be deleted.
        let landed = if is_whole && repository.git.has(tip)? { tip } else { commit };
        repository
            .update_refs(&LandingMark::of(plan.errand.task, added_at).updates(landed, &landing))?;
    }
    if into == repository.base {
        job.follow(&landing);
    }
    Ok(Outcome::FoundMerge { landing, is_whole, head: head.clone() })
}

/// How `tip` came onto the base, if that is the commit of a pull request which is merged already.
pub(super) fn unrecorded(job: &Job, tip: &CommitId, base: &CommitId) -> Result<Option<Landing>> {
    if job.plan.brief.published.as_ref().is_none_or(|its| its.pushed != *tip) {
        return Ok(None);
    }
    let landing = |new| Ok(Landing { old: before(job, &new, [tip, tip])?, new });
    search(job, tip, base)?.map(landing).transpose()
}

/// The commit on the base's own line that brought it the work up to `tip`, if it has that work.
fn search(job: &Job, tip: &CommitId, base: &CommitId) -> Result<Option<CommitId>> {
    let (Some(start), git) = (&job.site.start, &job.repository.git) else { return Ok(None) };
    let tree = |commit: &CommitId| git.revision(commit.as_str()).map(|its| its.tree);
    // Any base would seem to have work that changes nothing.
    if !git.has_all([tip, start].into_iter())? || tree(start)? == tree(tip)? {
        return Ok(None);
    }
    let line = git.first_parents(base, start)?;
    if line.is_empty() || !has_work(job, base, start, tip)? {
        return Ok(None);
    }
    let (mut low, mut high) = (0, line.len() - 1);
    while low < high {
        let middle = low.midpoint(high);
        if has_work(job, &line[middle].id, start, tip)? { high = middle } else { low = middle + 1 }
    }
    Ok(Some(line[high].id.clone()))
}

/// Whether merging the work from `start` to `tip` would add nothing to this commit.
fn has_work(job: &Job, commit: &CommitId, start: &CommitId, tip: &CommitId) -> Result<bool> {
    let git = &job.repository.git;
    if git.contains(commit, tip)? {
        return Ok(true);
    }
    let again = git.merge(&job.history()?.scratch, std::slice::from_ref(start), commit, tip)?;
    Ok(matches!(again, Merged::Clean(tree) if tree == git.revision(commit.as_str())?.tree))
}

/// Whether the merge has all of `tip`. Gitea shows a commit that was pushed just after a merge as
/// that pull request's `head`, so the files are compared too.
fn is_whole(job: &Job, merge: &CommitId, head: &CommitId, tip: &CommitId) -> Result<bool> {
    let (start, git) = (job.site.start.as_ref().unwrap_or(tip), &job.repository.git);
    if !git.has_all([tip, start].into_iter())? {
        return Ok(head == tip);
    }
    let was_pushed = job.plan.brief.published.as_ref().is_some_and(|its| its.pushed == *tip);
    let is_built_on =
        head != tip && if git.has(head)? { git.contains(head, tip)? } else { was_pushed };
    Ok(is_built_on || has_work(job, merge, start, tip)?)
}

/// Where the base was before the merge. A rebase or a fast-forward adds more than one commit.
fn before(job: &Job, last: &CommitId, tips: [&CommitId; 2]) -> Result<CommitId> {
    let git = &job.repository.git;
    let own = git.history(&tips, &Vec::from_iter(&job.site.start))?;
    let mut own = git.read_commits(own.iter().map(|node| &node.id))?;
    let read = |id: &CommitId| Ok::<_, Error>(git.read_commits([id])?.pop());
    let mut old = last.clone();
    while let Some(commit) = read(&old)? {
        let is_original =
            |own: &Commit| own.author == commit.author && subject(own) == subject(&commit);
        let original = own.iter().position(is_original).map(|index| own.swap_remove(index));
        match commit.parents.first() {
            Some(parent) if original.is_some() || old == *last => old = parent.clone(),
            Some(_) | None => break,
        }
    }
    Ok(old)
}

/// A forge may add trailers to the rest of a message.
fn subject(commit: &Commit) -> Option<&[u8]> {
    commit.message.split(|byte| *byte == b'\n').next()
}
