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
    commit: &CommitId,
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
    if !target.is_on(&base, commit)? {
        return Err(Error::MergeMissing { commit: commit.clone(), base: into.to_owned() });
    }
    let tip = plan.brief.commit.as_ref().unwrap_or(head);
    job.obtain(&site.branch, tip)?;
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

/// Whether the merge has all of `tip`. Gitea shows a commit that was pushed just after a merge as
/// that pull request's `head`, so the files are compared too.
fn is_whole(job: &Job, merge: &CommitId, head: &CommitId, tip: &CommitId) -> Result<bool> {
    let (repository, git) = (&job.repository, &job.repository.git);
    let start = job.site.start.as_ref().unwrap_or(tip);
    if !git.has_all([tip, start].into_iter())? {
        return Ok(head == tip);
    }
    let was_pushed = job.plan.brief.published.as_ref().is_some_and(|its| its.pushed == *tip);
    let is_built_on =
        head != tip && if git.has(head)? { git.contains(head, tip)? } else { was_pushed };
    if is_built_on || repository.is_on(merge, tip)? {
        return Ok(true);
    }
    let again = git.merge(&job.history()?.scratch, std::slice::from_ref(start), merge, tip)?;
    Ok(matches!(again, Merged::Clean(tree) if tree == git.revision(merge.as_str())?.tree))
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
