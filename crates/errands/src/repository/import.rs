//! Bringing commits from a workspace into the user's repository, and doing for them what a
//! sandbox has no key for.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use reveille_core::CommitId;
use sha2::{Digest, Sha256};

use super::{Repository, remote};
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
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let Some((first, second)) = name.get(..2).zip(name.get(2..4)) else { continue };
            let is_id = name.bytes().all(|byte| byte.is_ascii_hexdigit());
            let copy = users.join(first).join(second).join(&*name);
            if is_id && !disk::exists(&copy) {
                keep_large_file(disk::open(&file)?, &name, &copy).map_err(Error::in_file(&copy))?;
            }
        }
        Ok(())
    }

    /// Gets those of a commit that the user lacks, as a sandbox has no credentials to. If this
    /// fails, the checkout says why.
    pub(crate) fn fetch_large_files(&self, commit: &CommitId) -> Result<()> {
        if walls::are_up() && self.large_files()?.join("objects").is_dir() && !remote::is_away(self)
        {
            self.git.fetch_large_files(self.remote().unwrap_or("origin"), commit).ok();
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
        let us = self.git.committer(config)?;
        for commit in self.git.read_commits(new.iter().map(|node| &node.id))? {
            let parents =
                Vec::from_iter(commit.parents.iter().map(|it| signed.get(it).unwrap_or(it)));
            // One that a person has pushed to the branch must stay the commit that it is.
            let is_theirs = commit.is_signed || !commit.committer.starts_with(&us);
            if is_theirs && parents.iter().copied().eq(&commit.parents) {
                continue;
            }
            let same = NewCommit { message: &commit.message, original: Some(&commit), config };
            let copy = self.git.make_commit(&commit.tree, &parents, &same)?.commit;
            signed.insert(commit.id.clone(), copy);
        }
        Ok(signed.remove(tip).unwrap_or_else(|| tip.clone()))
    }
}

/// Only if it has the content that `id` stands for, since LFS trusts what is in its store.
fn keep_large_file(mut source: File, id: &str, copy: &Path) -> io::Result<()> {
    let draft = copy.with_added_extension(std::process::id().to_string());
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    let (mut file, mut digest, mut chunk) =
        (File::create(&draft)?, Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = source.read(&mut chunk)? {
        digest.update(&chunk[..length]);
        file.write_all(&chunk[..length])?;
    }
    let found: String = digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    if found == id { fs::rename(draft, copy) } else { fs::remove_file(draft) }
}
