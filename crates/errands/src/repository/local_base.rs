//! Moving the base branch of the user's repository, and the checkout that is on it.

use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use reveille_core::CommitId;
use reveille_core::errand::Landing;

use super::Repository;
use super::locks::{Guard, modified};
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Git, Layout, twice};

/// What git says when it will not touch a checkout because of a person's work there.
const OBSTRUCTIONS: [&str; 8] = [
    "would be overwritten",
    "would be removed",
    "would lose untracked",
    "not uptodate",
    "not concluded your",
    "unmerged files",
    "resolve your current index",
    "cannot update submodule",
];

pub(crate) enum Moved {
    Done,
    /// The branch was not at the landing's `old`.
    Elsewhere,
    Obstructed(String),
}

/// Finishes with what a killed move has left, so that the checkout is as its owner had it.
pub(crate) fn recover(repository: &Repository) -> Result<()> {
    Guard::take(repository, "base").map(drop)
}

/// Moves the branch from `old` to `new`, if it is at `old`.
pub(crate) fn advance(repository: &Repository, landing: &Landing) -> Result<Moved> {
    let (guard, name) = (Guard::take(repository, "base")?, repository.base_ref());
    let (refs, Landing { old, new }) = (repository.git.refs(&[&name])?, landing);
    if refs.get(&name) != Some(old) {
        return Ok(Moved::Elsewhere);
    }
    let obstructed = |dir: &Path, why: &dyn std::fmt::Display| {
        let (base, dir) = (&repository.base, dir.display());
        Moved::Obstructed(format!(
            "{base} is checked out in {dir}, with something in the way: {why}"
        ))
    };
    if let Some(dir) = where_rebased(&repository.layout, &name) {
        return Ok(obstructed(&dir, &"a rebase of it is unfinished"));
    }
    let mut locks = vec![repository.layout.common.join(format!("{name}.lock"))];
    let Some(checkout) = refs.checkout(&name).and_then(|dir| Layout::of(dir)) else {
        // A bare repository's `HEAD` is locked along with the branch that it names.
        if repository.layout.top == repository.layout.own {
            locks.push(repository.layout.own.join("HEAD.lock"));
        }
        let moved = guard.run(&repository.git, locks, None, |git| git.move_branch(&name, old, new));
        return moved.map(|()| Moved::Done);
    };
    let own_locks = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"];
    locks.extend(own_locks.map(|lock| checkout.own.join(lock)));
    // Later releases of git take this one as they clear `AUTO_MERGE`.
    locks.push(checkout.common.join("packed-refs.lock"));
    let (git, change) = (checkout.git(), Some((checkout.top.clone(), landing.clone())));
    match guard.run(&git, locks, change, |git| git.fast_forward(new)) {
        Err(error) if is_obstruction(&error) => return Ok(obstructed(&checkout.top, &error)),
        moved => moved?,
    }
    // A fast-forward cannot be made conditional. If the branch was rewound just before it, it has
    // brought back what was taken out, and is undone.
    match crate::git::read_id(&checkout.own, "ORIG_HEAD") {
        Some(found) if found != *old && !twice(|| git.contains(&found, old))? => {
            twice(|| git.rewind(&found)).map(|()| Moved::Elsewhere)
        }
        Some(_) | None => Ok(Moved::Done),
    }
}

/// Brings the branch up to what has been pushed, unless it has commits of its own.
pub(crate) fn follow(repository: &Repository, new: &CommitId) -> Result<()> {
    let name = repository.base_ref();
    match repository.git.refs(&[&name])?.get(&name) {
        Some(old) if old != new && repository.git.contains(new, old)? => {
            advance(repository, &Landing { old: old.clone(), new: new.clone() }).map(drop)
        }
        Some(_) | None => Ok(()),
    }
}

pub(super) fn is_obstruction(error: &Error) -> bool {
    error.says(&OBSTRUCTIONS)
}

/// Git does not count a branch as checked out while it is rebased, yet aborting the rebase would
/// take back whatever had landed on it.
fn where_rebased(layout: &Layout, branch: &str) -> Option<PathBuf> {
    let is_rebasing = |dir: &PathBuf| {
        let names = ["rebase-merge/head-name", "rebase-apply/head-name"];
        names
            .iter()
            .any(|file| fs::read_to_string(dir.join(file)).is_ok_and(|to| to.trim() == branch))
    };
    let dir =
        layout.worktree_records().into_iter().chain([layout.common.clone()]).find(is_rebasing)?;
    let dot_git = fs::read_to_string(dir.join("gitdir")).map_or(dir, |path| path.trim().into());
    dot_git.parent().map(Path::to_owned)
}

/// Undoes a fast-forward that changed some files and never moved the branch. A file is put back
/// only if it is missing, or was written since `began` and holds nothing but what git was writing.
pub(super) fn roll_back(git: &Git, landing: &Landing, began: SystemTime) -> Result<()> {
    let Landing { old, new } = landing;
    let is_still_at_old = Layout::of(git.dir()).is_some()
        && git.resolve("HEAD")?.is_some_and(|head| head.commit == *old);
    if !is_still_at_old || !git.has(new)? {
        return Ok(());
    }
    let (mut ours, mut to_restore) = (Vec::new(), Vec::new());
    for (path, [is_in_old, is_in_new]) in git.changed_files(old, new)? {
        let file = git.dir().join(&path);
        if let Some(written) = modified(&file).filter(|_| !disk::is_dir(&file)) {
            let found = fs::read_link(&file).map(|target| target.into_os_string().into_vec());
            let found = found.or_else(|_| fs::read(&file)).map_err(Error::in_file(&file))?;
            if written < began || !is_in_new || !git.file_content(new, &path)?.starts_with(&found) {
                continue;
            }
            disk::remove(&file)?;
        }
        to_restore.extend(is_in_old.then(|| path.clone()));
        ours.push(path);
    }
    git.reset_paths(old, &ours)?;
    // A directory that still has files in it may be a person's.
    to_restore.retain(|path| disk::files_under(&git.dir().join(path)).is_empty());
    git.restore_files(&to_restore)
}
