//! Bringing commits from a workspace into the user's repository.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use super::Repository;
use crate::error::{Error, Result};
use crate::git::NewCommit;
use crate::{disk, walls};

impl Repository {
    /// No ref moves.
    pub(crate) fn import(&self, git_dir: &Path, commits: &[&CommitId]) -> Result<()> {
        self.git.import(git_dir, commits)?;
        if !walls::are_up() {
            return Ok(());
        }
        // A sandbox cannot write to the user's store of large files, so it has one of its own.
        let (own, users) = (git_dir.join("lfs/objects"), self.large_files()?.join("objects"));
        for file in disk::files_under(&own) {
            let copy = users.join(file.strip_prefix(&own).unwrap_or(Path::new("")));
            if !disk::exists(&copy) {
                keep_large_file(disk::open(&file)?, &copy).map_err(Error::in_file(&copy))?;
            }
        }
        Ok(())
    }

    pub(crate) fn large_files(&self) -> Result<PathBuf> {
        Ok(self.layout.common.join(self.config()?.path("lfs.storage").unwrap_or("lfs".into())))
    }

    /// A sandbox has no key, so what was committed there is signed here, if the repository signs
    /// its commits. `known` is what needs no signing. Returns the commit that stands for `tip`.
    pub(crate) fn sign(&self, tip: &CommitId, known: &[&CommitId]) -> Result<CommitId> {
        let config = self.config()?;
        if !walls::are_up() || !config.is_true("commit.gpgsign") {
            return Ok(tip.clone());
        }
        let (new, mut signed) = (self.git.history(&[tip], known)?, BTreeMap::new());
        for commit in self.git.read_commits(new.iter().map(|node| &node.id))? {
            let parents =
                Vec::from_iter(commit.parents.iter().map(|it| signed.get(it).unwrap_or(it)));
            let same = NewCommit { message: &commit.message, original: Some(&commit), config };
            let copy = self.git.make_commit(&commit.tree, &parents, &same)?.commit;
            signed.insert(commit.id.clone(), copy);
        }
        Ok(signed.remove(tip).unwrap_or_else(|| tip.clone()))
    }
}

fn keep_large_file(mut source: File, copy: &Path) -> io::Result<()> {
    let draft = copy.with_added_extension(std::process::id().to_string());
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    io::copy(&mut source, &mut File::create(&draft)?)?;
    fs::rename(draft, copy)
}
