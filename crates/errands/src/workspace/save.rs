//! Saving all that a workspace holds, in the user's repository. No hook runs, and nothing is signed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::Site;

use super::state::{Held, Phase, Stage};
use super::{Survey, Workspace, checkout, clone, repair};
use crate::disk;
use crate::error::Result;
use crate::git::{RefUpdate, Refs, Status, read_id, read_reflog};
use crate::repository::share;
use crate::repository::task_refs::{Position, TaskRefs, branch_ref, stray};

/// Where a half-done operation keeps commits that no branch may have.
const OPERATION_HEADS: [&str; 7] = [
    "MERGE_HEAD",
    "MERGE_AUTOSTASH",
    "CHERRY_PICK_HEAD",
    "rebase-merge/orig-head",
    "rebase-merge/autostash",
    "rebase-apply/orig-head",
    "rebase-apply/autostash",
];

/// What a workspace held, now that it is saved.
struct Saved {
    /// The commit that its files can be left at.
    resting_place: Option<CommitId>,
    is_dirty: bool,
}

/// Afterwards nothing in the workspace is work. `site` is that of the errand's own task, if it has one.
/// Returns the commit whose files the workspace has, if it was seen to have exactly those.
pub(crate) fn keep_work(
    workspace: &mut Workspace,
    site: Option<&Site>,
) -> Result<Option<CommitId>> {
    let saved = repair::retrying(workspace, |workspace| save(workspace, site))?;
    Ok(saved.resting_place.filter(|_| !saved.is_dirty))
}

/// Saves the work, and leaves the workspace clean and on no branch. Ignored files stay.
pub(crate) fn release(workspace: &mut Workspace, site: &Site) -> Result<()> {
    let saved = repair::retrying(workspace, |workspace| save(workspace, Some(site)))?;
    let Some(commit) = saved.resting_place else { return Ok(()) };
    // If this fails, the work is safe all the same, and the next task cleans up.
    let cleared = clone::abandon_operations(&workspace.git_dir()).and_then(|()| {
        disk::write(&workspace.git_dir().join("HEAD"), format!("{commit}\n"))?;
        if saved.is_dirty { workspace.restore_files(&commit) } else { Ok(()) }
    });
    if cleared.is_ok() { workspace.enter(Phase::Idle(Some(commit))) } else { Ok(()) }
}

fn save(workspace: &mut Workspace, site: Option<&Site>) -> Result<Saved> {
    let (held, left_at) = match workspace.state.phase.clone() {
        Phase::Scratch => return Ok(Saved { resting_place: None, is_dirty: false }),
        Phase::Idle(at) => (None, at),
        Phase::Holding(held) => (Some(held), None),
    };
    let (repository, survey) = (workspace.repository, workspace.survey()?);
    let has_moved_any = move_repositories_aside(workspace, &survey)?;
    let status = if has_moved_any { workspace.git.status()? } else { survey.status };
    let refs = held.as_ref().map(|held| TaskRefs::read(repository, &held.branch)).transpose()?;
    let start = refs.as_ref().and_then(TaskRefs::start).or(workspace.state.bases.first()).cloned();
    let private = workspace.private_paths(start.as_ref().or(status.head.as_ref()))?;
    let snapshot = snapshot(workspace, &status, &private)?;
    let has_own_tags = !disk::entries(&workspace.git_dir().join("refs/tags")).is_empty();
    let local =
        workspace.git.refs(&["refs/heads", "refs/tags"][..1 + usize::from(has_own_tags)])?;

    let (mut updates, mut wanted, mut kept) = (Vec::new(), Vec::new(), Vec::from_iter(left_at));
    let mut resting_place = status.head.clone();
    if let Some((held, refs)) = held.as_ref().zip(refs.as_ref()) {
        let site = site.filter(|site| site.branch == held.branch);
        let here = position_here(workspace, held, &local, &status, snapshot.clone())?;
        resting_place = here.as_ref().map(|here| here.tip.clone()).or(resting_place);
        kept.extend(held.published.clone());
        if let Some(position) = reconcile(workspace, held, refs, here, site)? {
            updates = refs.updates(repository, &position)?;
            // What is private to the user's checkout must not reach the remote.
            let is_private = |start| workspace.git.touches(start, &position.tip, &private);
            if let Some(site) = site
                && !position.start.as_ref().map_or(Ok(false), is_private)?
            {
                updates.extend(share::updates(repository, site, &position));
                workspace.state.unshared = Some(held.branch.clone());
            }
            wanted
                .extend([Some(position.tip), position.saved, position.start].into_iter().flatten());
        }
    }
    kept.extend(wanted.iter().chain(&workspace.state.bases).cloned());
    let strays = strays(workspace, &local, [snapshot, status.head.clone()], &kept)?;
    if !updates.is_empty() || !strays.is_empty() {
        repository.import(&workspace.git_dir(), &Vec::from_iter(wanted.iter().chain(&strays)))?;
    }
    let strays: Vec<RefUpdate> = strays.iter().map(stray).collect();
    repository.update_refs(&[&strays[..], &updates].concat())?;
    workspace.state.strays.extend(strays.into_iter().map(|update| update.name));
    workspace.enter(Phase::Scratch)?;
    let is_dirty = has_moved_any || status.is_dirty || resting_place != status.head;
    Ok(Saved { resting_place, is_dirty })
}

/// Where the task's work stands in the workspace. If the agent has left the branch without its
/// work, as it has in the middle of a rebase, the branch stays and the rest counts as uncommitted.
fn position_here(
    workspace: &Workspace,
    held: &Held,
    local: &Refs,
    status: &Status,
    snapshot: Option<CommitId>,
) -> Result<Option<Position>> {
    let tip = local.get(&branch_ref(&held.branch)).or(held.published.as_ref());
    Ok(match (&status.head, tip) {
        (Some(head), Some(tip)) if !workspace.git.contains(head, tip)? => {
            Some(Position { start: None, tip: tip.clone(), saved: snapshot.or(Some(head.clone())) })
        }
        (Some(tip), _) | (None, Some(tip)) => {
            Some(Position { start: None, tip: tip.clone(), saved: snapshot })
        }
        (None, None) => None,
    })
}

/// Where the task's refs are to be in the user's repository, or `None` to leave them.
fn reconcile(
    workspace: &Workspace,
    held: &Held,
    refs: &TaskRefs,
    here: Option<Position>,
    site: Option<&Site>,
) -> Result<Option<Position>> {
    let Some(Position { tip, saved, .. }) = here else { return Ok(None) };
    let has_moved = held.published.as_ref() != Some(&tip);
    // Work that has been handed over may be landing, and its branch may have been deleted for that.
    if held.stage != Stage::Working && (refs.tip().is_none() || !has_moved && saved.is_none()) {
        return Ok(None);
    }
    let start = refs.start().or(site.and_then(|site| site.start.as_ref())).cloned();
    if let Some(theirs) = workspace.added_by_others(held, refs, &tip)? {
        return Ok(Some(Position {
            start,
            tip: theirs,
            saved: saved.or(has_moved.then_some(tip)),
        }));
    }
    let start = match site.filter(|_| has_moved) {
        // What is in doubt is settled when the work is committed, which needs the start as it was.
        Some(site) => Some(workspace.own_work(site, refs, &tip, &[])?)
            .filter(|own| own.doubtful.is_empty())
            .map(|own| own.start)
            .or(start),
        None => start,
    };
    Ok(Some(Position { start, tip, saved }))
}

/// A commit of all that differs from `HEAD`, if anything does.
fn snapshot(
    workspace: &mut Workspace,
    status: &Status,
    private: &[PathBuf],
) -> Result<Option<CommitId>> {
    if !status.is_dirty {
        return Ok(None);
    }
    if let Err(error) = workspace.git.stage_all(status) {
        disk::check_space(workspace.dir())?;
        // Git will not have some of the files, such as one that cannot be read.
        let mut refused = workspace.git.status()?.unstaged;
        refused.retain(|path| disk::exists(&workspace.dir().join(path)));
        if refused.is_empty() || !error.is_from_git() {
            return Err(error);
        }
        move_aside(workspace, &refused)?;
    }
    let (git, history) = (&workspace.git, workspace.history()?);
    if let Some(commit) = status.head.as_ref().or(workspace.state.bases.first()) {
        git.reset_paths(commit, private)?;
    }
    let tree = git.write_tree()?;
    if let Some(head) = &status.head
        && git.revision(head.as_str())?.tree == tree
    {
        return Ok(None);
    }
    // Without its second parent, a half-done merge would pass other people's changes off as the task's.
    let merging = read_id(&workspace.git_dir(), "MERGE_HEAD");
    let parents: Vec<&CommitId> = status.head.iter().chain(&merging).collect();
    git.record_tree(&tree, &parents, &history.describe("Uncommitted changes\n")).map(Some)
}

/// The tips of side branches, stash entries and the like that `kept` does not account for.
fn strays(
    workspace: &Workspace,
    local: &Refs,
    heads: [Option<CommitId>; 2],
    kept: &[CommitId],
) -> Result<Vec<CommitId>> {
    let (git, git_dir) = (&workspace.git, workspace.git_dir());
    let mut tips: BTreeSet<CommitId> = local.iter().map(|(_, id)| id.clone()).collect();
    tips.extend(heads.into_iter().flatten().chain(read_reflog(&git_dir, "refs/stash")));
    tips.extend(OPERATION_HEADS.iter().filter_map(|name| read_id(&git_dir, name)));
    tips.extend(
        disk::entries(&git_dir.join("worktrees")).iter().filter_map(|dir| read_id(dir, "HEAD")),
    );
    let unknown: Vec<&CommitId> = tips.iter().filter(|tip| !kept.contains(tip)).collect();
    git.newest_among(&git.private_among(&unknown, &Vec::from_iter(kept))?)
}

/// A commit cannot hold another repository, nor what has changed inside a submodule.
fn move_repositories_aside(workspace: &mut Workspace, survey: &Survey) -> Result<bool> {
    let mut with_work = Vec::new();
    for gitlink in &survey.gitlinks {
        if gitlink.holds_work()? {
            with_work.push(gitlink);
        }
    }
    let mut paths = checkout::embedded_git_dirs(workspace.dir(), &survey.index);
    paths.extend(
        survey.status.nested.iter().chain(with_work.iter().map(|link| &link.path)).cloned(),
    );
    if paths.is_empty() {
        return Ok(false);
    }
    move_aside(workspace, &paths)?;
    with_work.iter().try_for_each(|gitlink| gitlink.empty()).map(|()| true)
}

fn move_aside(workspace: &mut Workspace, paths: &[PathBuf]) -> Result<()> {
    let kept = workspace.new_kept_dir();
    // A submodule that the agent added has its repository here, and finds it by a relative path.
    disk::make_dir(&kept)?;
    disk::mirror(&workspace.git_dir().join("modules"), &kept.join(".git/modules"))?;
    workspace.note_strays([kept.display().to_string()])?;
    disk::make_writable(workspace.dir());
    paths.iter().try_for_each(|path| disk::rename(&workspace.dir().join(path), &kept.join(path)))
}
