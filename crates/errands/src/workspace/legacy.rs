//! The linked worktrees of release 0.1.0, which become private clones where they stand.
//!
//! That release kept three files beside a worktree. `NAME.task` named the branch whose work was in
//! it, `NAME.unmade` existed while it was being made, and `NAME.trial` while a check or a rebase ran.

use std::fs;
use std::path::{Path, PathBuf};

use reveille_core::errand::Branch;

use super::Workspace;
use super::clone::is_ours;
use super::state::{Held, Phase, Stage};
use crate::disk;
use crate::error::Result;
use crate::git::{Layout, Setting, read_id};
use crate::repository::Repository;
use crate::repository::task_refs::{TaskRefs, branch_ref};

/// The parts of git's record of a worktree that only link it to the user's repository.
const LINKS: [&str; 4] = ["commondir", "gitdir", "locked", "config.worktree"];

pub(super) fn task(dir: &Path) -> Option<Branch> {
    serde_json::from_slice(&fs::read(dir.with_added_extension("task")).ok()?).ok()
}

/// What the files are of a workspace that has no state of this release.
pub(super) fn phase(repository: &Repository, dir: &Path) -> Result<Phase> {
    let is_marked = |kind| dir.with_added_extension(kind).exists();
    if is_marked("unmade") || disk::entries(dir).is_empty() {
        return Ok(Phase::Scratch);
    }
    let Some(branch) = task(dir) else { return Ok(Phase::Idle(None)) };
    let published = TaskRefs::read(repository, &branch)?.tip().cloned();
    let stage = if is_marked("trial") { Stage::Checking } else { Stage::Working };
    Ok(Phase::Holding(Held { branch, published, stage }))
}

/// Gives a linked worktree a `.git` of its own, with its index and any half-done operation, and
/// removes git's record of it. No other file changes.
pub(super) fn convert(workspace: &Workspace) -> Result<()> {
    let dir = workspace.dir();
    for kind in ["task", "trial", "unmade"] {
        disk::remove(&dir.with_added_extension(kind))?;
    }
    let Some(record) = record_of(&workspace.repository.layout, dir) else { return Ok(()) };
    let held = match &workspace.state.phase {
        Phase::Holding(held) => Some(branch_ref(&held.branch)),
        Phase::Idle(_) => None,
        Phase::Scratch => return disk::remove(&record),
    };
    let (repository, git_dir) = (workspace.repository, dir.join(".git"));
    if !is_ours(&git_dir) && !disk::entries(dir).is_empty() {
        let head = fs::read_to_string(record.join("HEAD")).unwrap_or_default();
        let on_branch = head.strip_prefix("ref: ").map(|name| name.trim().to_owned());
        let base = repository.known_base()?;
        let refs = workspace.given_refs(&base, held.into_iter().chain(on_branch).collect())?;
        let draft = workspace.draft()?;
        draft.reset(&read_id(&record, "HEAD").unwrap_or(base), None, &refs, &[])?;
        for entry in disk::entries(&record) {
            let name = entry.file_name().unwrap_or_default();
            if !LINKS.iter().any(|link| name == *link) {
                disk::mirror(&entry, &draft.git_dir.join(name))?;
            }
        }
        workspace.install(&draft.git_dir)?;
    }
    if is_ours(&git_dir) {
        relink_submodules(&record.join("modules"), &git_dir.join("modules"))?;
    }
    disk::remove(&record)
}

fn record_of(layout: &Layout, dir: &Path) -> Option<PathBuf> {
    let real = dir.parent()?.canonicalize().ok()?.join(dir.file_name()?);
    layout.worktree_records().into_iter().find(|record| {
        let link = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
        let Some(top) = Path::new(link.trim_end()).parent() else { return false };
        top == dir || top == real || record.join(top).canonicalize().is_ok_and(|top| top == real)
    })
}

/// A submodule's files and its repository name each other by relative paths, which the move breaks.
fn relink_submodules(old: &Path, new: &Path) -> Result<()> {
    for module in disk::entries(old).into_iter().filter(|path| disk::is_dir(path)) {
        let copy = new.join(module.file_name().unwrap_or_default());
        let Ok(config) = fs::read_to_string(module.join("config")) else {
            // A submodule's name can have slashes in it.
            relink_submodules(&module, &copy)?;
            continue;
        };
        let top = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "));
        if let Some(top) =
            top.and_then(|top| module.join(top.trim_matches('"')).canonicalize().ok())
        {
            let setting = Setting::new("core.worktree", top.to_string_lossy().as_bytes());
            disk::write(&copy.join("config"), [config.as_bytes(), &setting.to_bytes()].concat())?;
            if top.join(".git").is_file() {
                disk::write(&top.join(".git"), format!("gitdir: {}\n", copy.display()))?;
            }
        }
        relink_submodules(&module.join("modules"), &copy.join("modules"))?;
    }
    Ok(())
}
