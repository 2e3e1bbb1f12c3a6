//! Making the files of a clone exactly those of a commit, but for what that commit ignores.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use crate::disk;
use crate::error::Result;
use crate::git::{Git, IndexEntry, twice};

/// Each round of cleaning can remove a `.gitignore` that hid more files from it.
const CLEANINGS: usize = 16;

/// Nothing in the clone may be work. Returns the index.
pub(super) fn force(git: &Git, commit: &CommitId) -> Result<Vec<IndexEntry>> {
    if twice(|| git.check_out(commit)).is_err() {
        // Without an index every file is written again, so this is the last resort.
        disk::make_writable(git.dir());
        disk::remove(&git.dir().join(".git/index"))?;
        git.check_out(commit)?;
    }
    let index = git.index()?;
    if index.iter().any(|entry| entry.is_skipped || entry.is_assumed_unchanged) {
        git.unhide(&index).and_then(|()| git.check_out(commit))?;
    }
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
pub(super) fn embedded_git_dirs(top: &Path, index: &[IndexEntry]) -> Vec<PathBuf> {
    let dirs: BTreeSet<&Path> =
        index.iter().flat_map(|entry| entry.path.ancestors().skip(1)).collect();
    let inner = dirs.into_iter().filter(|dir| !dir.as_os_str().is_empty());
    let real = inner.filter(|dir| dir.ancestors().all(|above| disk::is_dir(&top.join(above))));
    real.map(|dir| dir.join(".git")).filter(|path| disk::exists(&top.join(path))).collect()
}
