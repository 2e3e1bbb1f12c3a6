//! Three-way merges that touch no checkout, index or ref.
//!
//! `git merge-tree` can do this only from git 2.38, and with a chosen ancestor only from 2.40. So
//! the merge is given an index of its own and an empty directory, where it writes only the files
//! that it changes.

use std::path::{Path, PathBuf};

use reveille_core::{CommitId, TreeId};

use super::call::{Call, path_of, records, split_once};
use super::{Git, Layout};
use crate::disk;
use crate::error::{Error, Result};

pub(crate) enum Merged {
    Clean(TreeId),
    /// The tree has conflict markers in it.
    Conflicted {
        tree: TreeId,
        files: Vec<PathBuf>,
    },
}

impl Git {
    /// `scratch` is a directory that nothing else is using. It need not exist.
    pub(crate) fn merge(
        &self,
        scratch: &Path,
        ancestors: &[CommitId],
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<Merged> {
        let layout = Layout::of(&self.dir).ok_or_else(|| Error::NoRepository(self.dir.clone()))?;
        let files = scratch.join("files");
        disk::remove(scratch)?;
        reveille_os::create_private_subdir(&files, 2).map_err(Error::in_file(&files))?;
        let git = Self { dir: files.clone(), step: None, ..self.clone() }.with_git_dir(layout.own);
        let call = |args: &[&str]| {
            let settings =
                ["core.sparseCheckout=false", "core.splitIndex=false", "core.bare=false"];
            settings
                .into_iter()
                .fold(git.call(args), Call::setting)
                .env("GIT_WORK_TREE", &files)
                .env("GIT_INDEX_FILE", scratch.join("index"))
                .env("GIT_LFS_SKIP_SMUDGE", "1")
        };
        call(&["read-tree", ours.as_str()]).run()?;
        let merge = call(&["merge-recursive"]).args(ancestors.iter().map(CommitId::as_str));
        let merged = match merge.args(["--", ours.as_str(), theirs.as_str()]).run() {
            Ok(()) => Merged::Clean(call(&["write-tree"]).id()?),
            Err(error) => {
                let unmerged = call(&["ls-files", "-z", "--unmerged"]).bytes()?;
                let mut files: Vec<PathBuf> = records(&unmerged)
                    .filter_map(|record| Some(path_of(split_once(record, b'\t')?.1)))
                    .collect();
                files.dedup();
                // A conflict over a renamed directory can leave no path unmerged.
                if files.is_empty() && !error.says(&["conflict ("]) {
                    return Err(error);
                }
                let stage = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
                let (kept, dropped): (Vec<_>, Vec<_>) =
                    files.iter().partition(|file| !git.dir.join(file).is_dir());
                call(&stage).input_paths(&kept).run()?;
                let unstage = ["update-index", "--force-remove", "-z", "--stdin"];
                call(&unstage).input_paths(&dropped).run()?;
                Merged::Conflicted { tree: call(&["write-tree"]).id()?, files }
            }
        };
        disk::remove(scratch).map(|()| merged)
    }

    /// The newest commits that both have in their history.
    pub(crate) fn common_ancestors(&self, one: &CommitId, two: &CommitId) -> Result<Vec<CommitId>> {
        let only_one = self.history(&[one], &[two])?;
        if only_one.is_empty() {
            return Ok(vec![one.clone()]);
        }
        self.newest_among(&super::Node::edges(&only_one))
    }
}
