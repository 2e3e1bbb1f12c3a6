//! What a command needs to know of the checkout that a person is in.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::git::Layout;
use crate::repository::default_branch;

/// The top of the checkout that has `dir` in it.
pub fn top_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// For a directory in a linked worktree, the same one in the checkout that the worktree was made from.
pub fn in_main_checkout(dir: &Path) -> Option<PathBuf> {
    let top = top_of(dir)?;
    let common = Layout::of(top).filter(|layout| layout.own != layout.common)?.common;
    // A bare repository stands for its own main checkout.
    let main = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common);
    Some(main.join(dir.strip_prefix(top).ok()?).components().collect())
}

/// The base that a queue with no `base` would get.
pub fn default_branch_of(top: &Path) -> Result<String> {
    default_branch(&Layout::of(top).ok_or_else(|| Error::NoRepository(top.to_owned()))?.git())
}
