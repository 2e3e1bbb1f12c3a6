//! Making the files of a clone exactly those of a commit, but for what that commit ignores.

use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use crate::disk;
use crate::error::Result;
use crate::git::{Git, Index, twice};

/// Each round of cleaning can remove a `.gitignore` that hid more files from it.
const CLEANINGS: usize = 16;

/// Nothing in the clone may be work. Returns the index.
pub(super) fn force(git: &Git, commit: &CommitId) -> Result<Index> {
    if twice(|| git.check_out(commit)).is_err() {
        // Without an index every file is written again, so this is the last resort.
        disk::make_writable(git.dir());
        disk::remove(&git.dir().join(".git/index"))?;
        git.check_out(commit)?;
    }
    let index = git.index()?;
    if index.hides_files() {
        git.unhide(&index).and_then(|()| git.check_out(commit))?;
    }
    remove_untracked(git, index)
}

/// The same, with no look at the tracked files that the two commits share.
pub(super) fn switch(git: &Git, from: &CommitId, to: &CommitId) -> Result<Index> {
    match git.check_out_from(from, to) {
        Ok(()) => remove_untracked(git, git.index()?),
        Err(_) => force(git, to),
    }
}

fn remove_untracked(git: &Git, index: Index) -> Result<Index> {
    embedded_git_dirs(git.dir(), &index)
        .iter()
        .try_for_each(|dir| disk::remove(&git.dir().join(dir)))?;
    for _ in 0..CLEANINGS {
        if !clean(git, true)? {
            break;
        }
    }
    Ok(index)
}

pub(super) fn clean(git: &Git, and_ignore_files: bool) -> Result<bool> {
    git.clean(and_ignore_files).or_else(|_| {
        disk::make_writable(git.dir());
        git.clean(and_ignore_files).map(|_| true)
    })
}

/// Each `.git` in a directory that has tracked files. Git neither lists nor cleans those.
pub(super) fn embedded_git_dirs(top: &Path, index: &Index) -> Vec<PathBuf> {
    let is_real = |dir: &&PathBuf| dir.ancestors().all(|above| disk::is_dir(&top.join(above)));
    let real = index.dirs.iter().filter(is_real);
    real.map(|dir| dir.join(".git")).filter(|path| disk::exists(&top.join(path))).collect()
}
