//! Making the remote's branch and the task's the same, for a pull request.
//!
//! A tip on the remote that is not the one which Reveille last left there is someone else's. It is
//! taken into the work, and from then on no push may lose it. Every push is conditional on the tip
//! that has just been seen, so the same holds for a commit that arrives meanwhile.

use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::{Feedback, Occasion, Outcome, Published, Revision};
use reveille_core::limits::TEMPLATE_BYTES;
use reveille_core::text::clip;

use super::prepare::collect_from_others;
use super::{Job, take_in};
use crate::error::{Error, Result};
use crate::git::{Git, twice};
use crate::history::{OwnWork, Replayed};
use crate::repository::remote;
use crate::repository::task_refs::{Position, TaskRefs, branch_ref};

/// Where the forges look for a template, with the likeliest first.
const TEMPLATE_DIRS: [&str; 5] = [".github/", ".gitea/", ".forgejo/", "", "docs/"];
const TEMPLATE_NAMES: [&str; 2] = ["pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"];

pub(crate) fn run(job: &Job, tip: &CommitId, occasion: &Occasion) -> Result<Outcome> {
    let (Job { plan, site, repository }, git) = (job, &job.repository.git);
    let (name, published) = (branch_ref(&site.branch), plan.brief.published.as_ref());
    collect_from_others(job, &site.branch)?;
    let base = remote::fetch_published_base(repository, std::slice::from_ref(&name))?;
    let there = base.listing.get(&name);
    if let Some((there, remote)) = there.zip(repository.remote())
        && !git.has(there)?
    {
        twice(|| git.fetch_objects(remote, &[&name]))?;
        if !git.has(there)? {
            return Err(Error::RemoteUnsettled(remote.to_owned()));
        }
    }
    if let Some(start) = &site.start {
        job.obtain(&site.branch, start)?;
    }
    if !job.obtain(&site.branch, tip)? {
        return Ok(Outcome::Refused(Feedback::WorkLost));
    }
    let known = published.map(|its| &its.pushed);
    let new = there.filter(|there| Some(*there) != known);
    let kept = new.or(published.and_then(|its| its.kept.as_ref()));
    let refs = TaskRefs::read(repository, &site.branch)?;
    let (taken_in, theirs) = match (refs.tip(), new, kept) {
        (Some(local), _, _) if local != tip && git.contains(local, tip)? => {
            (Some(Ok(git.revision(local.as_str())?)), None)
        }
        (_, Some(theirs), _) => (take_in::new_commits(job, tip, known, theirs, &base.tip)?, new),
        (_, None, Some(kept)) => (take_in::by_merge(job, tip, kept, None)?, None),
        (_, None, None) => (None, None),
    };
    match taken_in {
        Some(Ok(tip)) => {
            let own = job.own_work(site.start.as_ref(), &tip.commit, &base.tip)?;
            let start = git.revision(own.start.as_str())?;
            let is_shared = move_branch(job, &refs, &start, &tip)?;
            return Ok(Outcome::TookIn { theirs: theirs.cloned(), start, tip, is_shared });
        }
        Some(Err(feedback)) => return Ok(Outcome::Refused(feedback)),
        None => {}
    }
    let own = job.own_work(site.start.as_ref(), tip, &base.tip)?;
    if let Some(outcome) = meet_the_base(job, &refs, &own, &base.tip, occasion)? {
        return Ok(outcome);
    }
    let is_opening = *occasion == Occasion::Opening;
    if is_opening && git.revision(own.start.as_str())?.tree == git.revision(tip.as_str())?.tree {
        return Ok(Outcome::NothingToPublish);
    }
    // A branch that has been deleted under its pull request is not brought back for a mere look.
    if there != Some(tip) && (there.is_some() || is_opening || *occasion == Occasion::NewWork) {
        let (workspace, _) = job.workspace_at(&site.branch, tip)?;
        if repository.may_have_hook(&["pre-push"])? {
            job.set_up()?.ok();
        }
        if let Err(feedback) = job.push_branch(&workspace, tip, Some(there))? {
            return Ok(Outcome::Refused(feedback));
        }
    }
    Ok(Outcome::Published {
        branch: Published { pushed: tip.clone(), kept: kept.cloned() },
        base: repository.base.clone(),
        template: template(git, &base.tip)?,
    })
}

/// Returns an outcome if the work conflicts with the base, or has had that merged into it.
fn meet_the_base(
    job: &Job,
    refs: &TaskRefs,
    own: &OwnWork,
    base: &CommitId,
    occasion: &Occasion,
) -> Result<Option<Outcome>> {
    let git = &job.repository.git;
    let is_asked = matches!(occasion, Occasion::Conflict(_) | Occasion::Behind);
    // Stacked work follows the task below it.
    if !is_asked || job.plan.brief.is_stacked() || git.contains(&own.tip, base)? {
        return Ok(None);
    }
    Ok(match job.history()?.merge(&git.common_ancestors(&own.tip, base)?, &own.tip, base)? {
        Replayed::Conflict(files) => Some(Outcome::Refused(take_in::conflict(base, &files))),
        Replayed::Copied(tip) if *occasion == Occasion::Behind => {
            let start = git.revision(base.as_str())?;
            let is_shared = move_branch(job, refs, &start, &tip)?;
            Some(Outcome::Committed { start, tip, is_shared })
        }
        Replayed::Copied(_) | Replayed::Squashed(_) => None,
    })
}

fn move_branch(job: &Job, refs: &TaskRefs, start: &Revision, tip: &Revision) -> Result<bool> {
    let (start, tip) = (Some(start.commit.clone()), tip.commit.clone());
    job.move_branch(refs, &Position { start, tip, saved: refs.saved().cloned() }, Vec::new())
}

/// It is read from the base, where the agent has had no say in it. Empty if there is none.
fn template(git: &Git, base: &CommitId) -> Result<String> {
    let in_dir = |dir| TEMPLATE_NAMES.map(|name| PathBuf::from(format!("{dir}{name}")));
    let paths = Vec::from_iter(TEMPLATE_DIRS.into_iter().flat_map(in_dir));
    let entries = git.tree_entries(base, &paths)?;
    let Some(path) = paths.iter().find(|path| entries.contains_key(*path)) else {
        return Ok(String::new());
    };
    Ok(clip(&git.file_text(base, path)?, TEMPLATE_BYTES).into_owned())
}
