//! What is unusual in a checkout's index. A large repository has too many entries to keep them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use super::Git;
use super::call::{file_of, is_id, records, split_once, text_of};
use super::files::GITLINK_MODE;
use crate::error::Result;

#[derive(Debug, Default)]
pub(crate) struct Index {
    /// Each with the commit that it names.
    pub(crate) gitlinks: Vec<(PathBuf, CommitId)>,
    /// Every directory below the top that has a tracked file, at any depth.
    pub(crate) dirs: BTreeSet<PathBuf>,
    assumed_unchanged: Vec<PathBuf>,
    skipped: Vec<PathBuf>,
}

impl Index {
    /// Whether git has been told to overlook any file.
    pub(crate) fn hides_files(&self) -> bool {
        !self.assumed_unchanged.is_empty() || !self.skipped.is_empty()
    }
}

impl Git {
    pub(crate) fn index(&self) -> Result<Index> {
        let output = self.call(&["ls-files", "-z", "-v", "--stage"]).bytes()?;
        let (mut index, mut last_dir) = (Index::default(), &[][..]);
        for (fields, path) in records(&output).filter_map(|record| split_once(record, b'\t')) {
            let mut fields = fields.split(|byte| *byte == b' ');
            let (Some([tag]), Some(mode), Some(id)) = (fields.next(), fields.next(), fields.next())
            else {
                continue;
            };
            if mode == GITLINK_MODE.as_bytes() && is_id(&text_of(id)) {
                index.gitlinks.push((file_of(path), text_of(id).as_str().into()));
            }
            index.assumed_unchanged.extend(tag.is_ascii_lowercase().then(|| file_of(path)));
            index.skipped.extend(tag.eq_ignore_ascii_case(&b's').then(|| file_of(path)));
            // The entries are sorted, so most are in the same directory as the one before.
            let dir = &path[..path.iter().rposition(|byte| *byte == b'/').unwrap_or(0)];
            if std::mem::replace(&mut last_dir, dir) != dir {
                index.dirs.extend(file_of(dir).ancestors().map(Path::to_owned));
            }
        }
        index.dirs.remove(Path::new(""));
        Ok(index)
    }

    /// Makes git look again at files that it was told to overlook. Those that a sparse checkout
    /// left out are brought back, so that they are not taken for deleted.
    pub(crate) fn unhide(&self, index: &Index) -> Result<()> {
        let is_absent = |path: &&PathBuf| self.dir.join(path).symlink_metadata().is_err();
        // The files come back first. If this were killed in between, the other order would leave
        // them deleted.
        let absent = Vec::from_iter(index.skipped.iter().filter(is_absent));
        if !absent.is_empty() {
            let bare_index = ["checkout-index", "--force", "-z", "--stdin"];
            let newer = self.call(&["checkout-index", "--force", "--ignore-skip-worktree-bits"]);
            match newer.args(["-z", "--stdin"]).input_paths(&absent).run() {
                // Before git 2.36 the option does not exist, and is not needed.
                Err(error) if error.says(&["unknown option"]) => {
                    self.call(&bare_index).input_paths(&absent).run()?;
                }
                restored => restored?,
            }
        }
        for (option, paths) in [
            ("--no-skip-worktree", &index.skipped),
            ("--no-assume-unchanged", &index.assumed_unchanged),
        ] {
            if !paths.is_empty() {
                self.call(&["update-index", option, "-z", "--stdin"]).input_paths(paths).run()?;
            }
        }
        Ok(())
    }
}
