//! The files of `copy`, which a workspace gets from the user's checkout and git must never take.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use crate::disk;
use crate::error::Result;
use crate::git::Git;

/// The paths that `copy` stands for. A tracked file is not among them, and a directory that has
/// any is replaced by what else it holds in the user's checkout.
pub(super) fn expand(
    git: &Git,
    checkout: &Path,
    copy: &[String],
    commits: &[&CommitId],
) -> Result<Vec<PathBuf>> {
    let mut pending: Vec<PathBuf> = copy.iter().map(PathBuf::from).collect();
    let mut tracked = BTreeSet::new();
    for commit in commits.iter().collect::<BTreeSet<_>>() {
        tracked.extend(git.tree_entries(commit, &pending)?.into_keys());
    }
    let mut paths = Vec::new();
    while let Some(path) = pending.pop() {
        match tracked.range(path.clone()..).next().filter(|next| next.starts_with(&path)) {
            None => paths.push(path),
            Some(next) if *next == path => {}
            Some(_) => {
                let inside = disk::entries(&checkout.join(&path));
                pending
                    .extend(inside.iter().filter_map(|entry| Some(path.join(entry.file_name()?))));
            }
        }
    }
    Ok(paths)
}

/// Makes each path the same as in the user's checkout, and has git ignore it.
pub(super) fn bring(checkout: &Path, top: &Path, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let exclude = top.join(".git/info/exclude");
    let mut patterns = disk::read(&exclude).unwrap_or_default();
    for path in paths.iter().filter(|path| is_inside(top, path)) {
        let source = checkout.join(path);
        disk::mirror(&source.canonicalize().unwrap_or(source), &top.join(path))?;
        patterns.extend(b"\n/");
        for byte in path.as_os_str().as_bytes() {
            match byte {
                b'\\' | b'*' | b'?' | b'[' | b' ' => patterns.extend([b'\\', *byte]),
                b'\n' => patterns.push(b'?'),
                _ => patterns.push(*byte),
            }
        }
    }
    patterns.push(b'\n');
    disk::write(&exclude, patterns)
}

pub(super) fn remove(top: &Path, paths: &[PathBuf]) -> Result<()> {
    paths
        .iter()
        .filter(|path| is_inside(top, path))
        .try_for_each(|path| disk::remove(&top.join(path)))
}

/// A tracked link on the way to a path could lead out of the workspace.
fn is_inside(top: &Path, path: &Path) -> bool {
    let mut above = path.ancestors().skip(1).map(|dir| top.join(dir));
    above.all(|dir| disk::is_dir(&dir) || !disk::exists(&dir))
}
