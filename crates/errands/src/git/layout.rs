//! Where a repository keeps its files, and what can be read there even when git cannot run.

use std::fs;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use super::Git;
use super::call::{file_of, is_id, path_of};
use crate::disk;

/// How many of a ref's latest moves are looked at.
const REFLOG_ENTRIES: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// The top of the checkout, or the repository itself if it is bare.
    pub(crate) top: PathBuf,
    /// What belongs to this checkout alone, such as `HEAD` and the index.
    pub(crate) own: PathBuf,
    /// What all its checkouts share, such as objects, refs and hooks.
    pub(crate) common: PathBuf,
}

impl Layout {
    /// `None` unless `top` is itself the top of a checkout, or a bare repository.
    pub(crate) fn of(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let own = match fs::read(&dot_git) {
            Ok(link) => top.join(path_of(link.strip_prefix(b"gitdir:")?.trim_ascii())),
            Err(_) if dot_git.is_dir() => dot_git,
            Err(_) => top.to_owned(),
        };
        let common = fs::read(own.join("commondir"))
            .map_or_else(|_| own.clone(), |path| own.join(path_of(path.trim_ascii())));
        let layout = Self {
            top: top.canonicalize().ok()?,
            own: own.canonicalize().ok()?,
            common: common.canonicalize().ok()?,
        };
        (own.join("HEAD").is_file() && common.join("objects").is_dir()).then_some(layout)
    }

    pub(crate) fn git(&self) -> Git {
        let git = Git::at(&self.top);
        if self.top == self.own { git.with_git_dir(&self.own) } else { git }
    }

    /// The directories in which git keeps its record of each linked worktree.
    pub(crate) fn worktree_records(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.common.join("worktrees")).into_iter().flatten();
        entries.flatten().map(|entry| entry.path()).collect()
    }
}

/// The commit that a ref or a file such as `MERGE_HEAD` holds. This follows no symbolic ref.
pub(crate) fn read_id(git_dir: &Path, name: &str) -> Option<CommitId> {
    let line = read_text(git_dir, name).or_else(|| {
        let packed = read_text(git_dir, "packed-refs")?;
        packed.lines().find(|line| line.split(' ').nth(1) == Some(name)).map(str::to_owned)
    })?;
    line.split_whitespace().next().filter(|word| is_id(word)).map(CommitId::from)
}

/// `name` may have come from a workspace's `HEAD`, and so be any text.
fn read_text(git_dir: &Path, name: &str) -> Option<String> {
    let bytes = disk::read(&git_dir.join(file_of(name.as_bytes()))).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The commits that a ref has lately been at. Some may no longer exist.
pub(crate) fn read_reflog(git_dir: &Path, name: &str) -> Vec<CommitId> {
    let log = read_text(git_dir, &format!("logs/{name}")).unwrap_or_default();
    let ids = log.lines().rev().take(REFLOG_ENTRIES).flat_map(|line| line.split(' ').take(2));
    let mut ids: Vec<CommitId> = ids
        .filter(|id| is_id(id) && id.bytes().any(|digit| digit != b'0'))
        .map(CommitId::from)
        .collect();
    ids.sort();
    ids.dedup();
    ids
}
