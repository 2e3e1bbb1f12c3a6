//! The files of a checkout, and staging them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reveille_core::{CommitId, TreeId};

use super::Git;
use super::call::{file_of, is_id, records, split_once, text_of};
use crate::error::Result;

pub(super) const GITLINK_MODE: &str = "160000";
/// Git compares each path that it is given with each that it tracks, so many cost more than they save.
const FEW_FILES: usize = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    /// `None` on a branch that has no commit yet.
    pub(crate) head: Option<CommitId>,
    /// Without `refs/heads/`.
    pub(crate) branch: Option<String>,
    /// Whether anything that is not ignored differs from `head`.
    pub(crate) is_dirty: bool,
    /// The paths whose files differ from the index.
    pub(crate) unstaged: Vec<PathBuf>,
    pub(crate) unmerged: Vec<PathBuf>,
    /// Untracked directories that are repositories themselves.
    pub(crate) nested: Vec<PathBuf>,
}

impl Git {
    /// Of a submodule, this notices only that it is at another commit.
    pub(crate) fn status(&self) -> Result<Status> {
        self.status_with("--ignore-submodules=dirty")
    }

    pub(crate) fn status_with_submodules(&self) -> Result<Status> {
        self.status_with("--ignore-submodules=none")
    }

    fn status_with(&self, submodules: &str) -> Result<Status> {
        let options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
        let output = self.call(&["status", "-uall", submodules]).args(options).bytes()?;
        let mut status = Status::default();
        for record in records(&output) {
            let path_after = |fields: usize| {
                file_of(record.splitn(fields + 1, |byte| *byte == b' ').last().unwrap_or_default())
            };
            if let Some(id) = record.strip_prefix(b"# branch.oid ") {
                status.head = Some(text_of(id)).filter(|id| is_id(id)).map(|id| id.as_str().into());
            } else if let Some(name) = record.strip_prefix(b"# branch.head ") {
                status.branch = Some(text_of(name)).filter(|name| name != "(detached)");
            }
            status.is_dirty |= !record.starts_with(b"#");
            match record {
                [b'?', .., b'/'] => status.nested.push(path_after(1).components().collect()),
                [b'?', ..] => status.unstaged.push(path_after(1)),
                [b'u', ..] => status.unmerged.push(path_after(10)),
                [b'1', _, _, file, ..] if *file != b'.' => status.unstaged.push(path_after(8)),
                _ => {}
            }
        }
        Ok(status)
    }

    /// What a commit has at or under these paths, with the commit of each that is a gitlink.
    pub(crate) fn tree_entries(
        &self,
        commit: &CommitId,
        paths: &[PathBuf],
    ) -> Result<BTreeMap<PathBuf, Option<CommitId>>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let output = self.call(&["ls-tree", "-r", "-z", commit.as_str()]).paths(paths).bytes()?;
        let entry = |record| {
            let (fields, path) = split_once(record, b'\t')?;
            let fields = text_of(fields);
            let id = fields.rsplit(' ').next().filter(|_| fields.starts_with(GITLINK_MODE));
            Some((file_of(path), id.map(CommitId::from)))
        };
        Ok(records(&output).filter_map(entry).collect())
    }

    /// Makes the index and the tracked files those of a commit. Files that need no change keep
    /// their times, and `HEAD` stays where it is.
    pub(crate) fn check_out(&self, commit: &CommitId) -> Result<()> {
        self.call(&["read-tree", "--reset", "-u", commit.as_str()]).run()
    }

    /// The same, for a checkout that is known to be exactly at `from`. It looks only at the files
    /// that differ, and fails if one of those has been changed.
    pub(crate) fn check_out_from(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.call(&["read-tree", "-m", "-u", from.as_str(), to.as_str()]).run()
    }

    /// Makes the index that of a commit, and touches no file.
    pub(crate) fn reset_index(&self, commit: &CommitId) -> Result<()> {
        self.call(&["read-tree", "--reset", commit.as_str()]).run()
    }

    /// Makes the index that of a commit at these paths, and touches no file.
    pub(crate) fn reset_paths(&self, commit: &CommitId, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let from_input = ["--pathspec-from-file=-", "--pathspec-file-nul"];
        let call = self.call(&["reset", "--quiet", commit.as_str()]).args(from_input);
        call.env("GIT_LITERAL_PATHSPECS", "1").input_paths(paths).run()
    }

    /// Writes these files as the index has them.
    pub(crate) fn restore_files(&self, paths: &[PathBuf]) -> Result<()> {
        self.call(&["checkout-index", "--force", "-u", "-z", "--stdin"]).input_paths(paths).run()
    }

    /// Deletes what is neither tracked nor ignored, and returns whether there was any. With
    /// `and_ignore_files`, an untracked `.gitignore` goes even if it ignores itself.
    pub(crate) fn clean(&self, and_ignore_files: bool) -> Result<bool> {
        let unignore = and_ignore_files.then_some("--exclude=!.gitignore");
        Ok(!self.call(&["clean", "-ffd"]).args(unignore).bytes()?.is_empty())
    }

    /// Stages every change that `status` found. If a file cannot be added, the others still are.
    pub(crate) fn stage_all(&self, status: &Status) -> Result<()> {
        let add = || self.call(&["add", "--all", "--ignore-errors"]).setting("core.safecrlf=false");
        // Naming a few files spares git a look at all the others. That fails if one has just gone.
        let are_few =
            (1..=FEW_FILES).contains(&status.unstaged.len()) && status.unmerged.is_empty();
        if are_few && add().paths(&status.unstaged).run().is_ok() {
            return Ok(());
        }
        crate::git::twice(|| add().run())
    }

    /// The tree of all the files that are not ignored and can be read. `index` is used in place of
    /// the checkout's own.
    pub(crate) fn tree_of_files(&self, index: &Path) -> Result<TreeId> {
        let call =
            |args| self.call(args).setting("core.splitIndex=false").env("GIT_INDEX_FILE", index);
        // Files come and go under it, if an agent is at work.
        crate::git::twice(|| {
            call(&["add", "--all", "--ignore-errors"]).setting("core.safecrlf=false").run()
        })
        .or_else(|error| {
            if error.says(&["unable to index", "unable to add"]) { Ok(()) } else { Err(error) }
        })?;
        call(&["write-tree"]).id()
    }

    pub(crate) fn write_tree(&self) -> Result<TreeId> {
        self.call(&["write-tree"]).id()
    }

    /// The files to which `new` adds both ends of a conflict.
    pub(crate) fn added_conflict_markers(&self, old: &TreeId, new: &TreeId) -> Result<Vec<String>> {
        let options = ["-r", "-p", "-U0", "-M", "--no-prefix", "-G^<{7}( |$)"];
        let patch = self.call(&["diff-tree"]).args(options).args([old.as_str(), new.as_str()]);
        let patch = patch.text()?;
        let marked = patch.split("\ndiff --git ").filter_map(|file| {
            let adds = |marker| file.lines().any(|line| line.split(' ').next() == Some(marker));
            let name = file.lines().find_map(|line| line.strip_prefix("+++ "))?;
            (adds("+<<<<<<<") && adds("+>>>>>>>")).then(|| name.trim_end().to_owned())
        });
        Ok(marked.collect())
    }

    /// The files that differ between two commits, each with whether `old` and `new` have it.
    pub(crate) fn changed_files(
        &self,
        old: &CommitId,
        new: &CommitId,
    ) -> Result<Vec<(PathBuf, [bool; 2])>> {
        let options = ["-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=all"];
        let diff = self.call(&["diff-tree"]).args(options).args([old.as_str(), new.as_str()]);
        let output = diff.bytes()?;
        let fields: Vec<&[u8]> = records(&output).collect();
        let file = |&[kind, path]: &[&[u8]; 2]| (file_of(path), [kind != b"A", kind != b"D"]);
        Ok(fields.as_chunks().0.iter().map(file).collect())
    }

    /// A commit's file, as a checkout would write it.
    pub(crate) fn file_content(&self, commit: &CommitId, path: &Path) -> Result<Vec<u8>> {
        let mut name = OsString::from(format!("{commit}:"));
        name.push(path);
        self.call(&["cat-file", "--filters"]).args([name]).bytes()
    }
}
