//! Making a workspace usable again, with nothing lost that still exists.

use std::fs;

use reveille_core::CommitId;

use super::state::{Held, Phase, Stage};
use super::{Workspace, clone};
use crate::disk;
use crate::error::Result;
use crate::git::{Git, read_id, twice};
use crate::repository::task_refs::{TaskRefs, branch_ref};

/// Puts right what can be seen to be wrong without running git in it.
pub(super) fn recover(workspace: &mut Workspace) -> Result<()> {
    let (dir, git_dir) = (workspace.dir().to_owned(), workspace.git_dir());
    if workspace.state.phase == Phase::Scratch {
        return Ok(());
    }
    if !disk::is_dir(&dir) || disk::entries(&dir).is_empty() {
        return workspace.enter(Phase::Scratch);
    }
    let head = fs::read_to_string(git_dir.join("HEAD")).unwrap_or_default();
    let has_head = head.starts_with("ref: refs/") || read_id(&git_dir, "HEAD").is_some();
    if clone::is_ours(&git_dir) && has_head {
        workspace.private_clone()?.refresh(&workspace.state.settings)?;
    } else {
        rebuild(workspace)?;
    }
    if let Phase::Holding(held @ Held { stage: Stage::Checking, .. }) =
        workspace.state.phase.clone()
    {
        retrying(workspace, |workspace| workspace.discard_changes(&held))?;
        workspace.enter(Phase::Holding(Held { stage: Stage::Committed, ..held }))?;
    }
    Ok(())
}

/// If `step` fails because the workspace's `.git` is damaged, rebuilds that and runs it again.
pub(crate) fn retrying<'a, T>(
    workspace: &mut Workspace<'a>,
    mut step: impl FnMut(&mut Workspace<'a>) -> Result<T>,
) -> Result<T> {
    match step(workspace) {
        Err(error) if error.is_from_git() && is_damaged(workspace)? => {
            rebuild(workspace).and_then(|()| step(workspace))
        }
        done => done,
    }
}

/// One failure proves nothing, and nor does a failure that the user's repository shares.
pub(crate) fn is_damaged(workspace: &Workspace) -> Result<bool> {
    let git = &workspace.git;
    match twice(|| git.check_integrity().and_then(|()| git.status())) {
        Err(error) if error.is_from_git() => {
            disk::check_space(&workspace.repository.worktrees)?;
            workspace.repository.git.revision(workspace.repository.known_base()?.as_str())?;
            Ok(true)
        }
        checked => checked.map(|_| false),
    }
}

/// Puts a new `.git` among the files, with those commits of the old one that can still be read.
/// The old one is kept.
pub(crate) fn rebuild(workspace: &mut Workspace) -> Result<()> {
    let (repository, old) = (workspace.repository, workspace.git_dir());
    let base = repository.known_base()?;
    let (held, left_at) = match workspace.state.phase.clone() {
        Phase::Scratch => return disk::remove(&old),
        Phase::Idle(at) => (None, at),
        Phase::Holding(held) => (Some(held.branch), held.published),
    };
    let is_ours = clone::is_ours(&old);
    let head = fs::read_to_string(old.join("HEAD")).unwrap_or_default();
    let head = read_id(&old, head.strip_prefix("ref: ").map_or("HEAD", str::trim));
    let name = held.as_ref().map(branch_ref);
    let tip = name.as_ref().and_then(|name| read_id(&old, name));
    if is_ours {
        // Git reads nothing from a repository whose `HEAD` or list of refs it cannot read.
        disk::write(&old.join("HEAD"), format!("{}\n", head.as_ref().unwrap_or(&base)))?;
        workspace.private_clone()?.refresh(&[])?;
    }
    let salvage = |commit: Option<CommitId>| {
        commit.filter(|commit| is_ours && twice(|| repository.import(&old, &[commit])).is_ok())
    };
    let (head, mut tip) = (salvage(head), salvage(tip));
    let in_repository = match &held {
        Some(branch) => TaskRefs::read(repository, branch)?.tip().cloned(),
        None => None,
    };
    for commit in left_at.into_iter().chain(in_repository) {
        if tip.is_none() && repository.git.has(&commit)? {
            tip = Some(commit);
        }
    }
    let Some(head) = head.or(tip.clone()).or_else(|| held.is_none().then(|| base.clone())) else {
        // Compared with any other commit, the files would seem to undo other people's work.
        return workspace.enter(Phase::Idle(None)).and_then(|()| rebuild(workspace));
    };
    let mut refs = workspace.given_refs(&base, Vec::new())?;
    if let Some(name) = &name {
        refs.insert(name, tip.as_ref().unwrap_or(&head));
    }
    let on_branch = name.filter(|name| refs.get(name) == Some(&head));
    let draft = workspace.draft()?;
    draft.reset(&head, on_branch.as_deref(), &refs, &workspace.state.settings)?;
    Git::at(workspace.dir()).with_git_dir(&draft.git_dir).reset_index(&head)?;
    let draft = draft.git_dir;
    if disk::is_dir(&old) {
        let kept = workspace.new_kept_dir();
        disk::rename(&old, &kept.join("damaged.git"))?;
        workspace.note_strays([kept.display().to_string()])?;
    }
    workspace.state.bases.push(base);
    workspace.install(&draft)
}
