//! What differs between two commits, for a person to read. No setting of the user's changes an answer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::Landing;
use reveille_core::text::digest;

use super::Git;
use super::call::{path_of, records, split_once, text_of};
use crate::error::Result;

/// The diff of a larger file could be more than the output of a git is kept up to.
const LARGEST_FILE_BYTES: u64 = 16 << 20;
const DIFF: [&str; 5] = ["diff-tree", "-r", "-M", "--no-ext-diff", "--ignore-submodules=none"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    pub path: PathBuf,
    pub how: How,
    /// How many lines are added, and how many removed. `None` if it is not text.
    pub lines: Option<(u64, u64)>,
    /// Its old and its new mode, in octal, if those differ.
    pub modes: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum How {
    Added,
    Changed,
    Deleted,
    RenamedFrom(PathBuf),
}

impl ChangedFile {
    /// Its path, and then any that it had before.
    pub fn paths(&self) -> Vec<PathBuf> {
        let old = if let How::RenamedFrom(old) = &self.how { Some(old) } else { None };
        [&self.path].into_iter().chain(old).cloned().collect()
    }
}

impl Git {
    pub(crate) fn changes_with_counts(
        &self,
        old: &CommitId,
        new: &CommitId,
    ) -> Result<Vec<ChangedFile>> {
        let call = self.call(&DIFF).args(["-z", "--raw", "--numstat", old.as_str(), new.as_str()]);
        let output = call.args(["--"]).bytes()?;
        parse_changes(&output).ok_or_else(|| self.garbled("diff-tree", text_of(&output)))
    }

    /// That of the lines which a commit adds and removes, wherever in their files they are.
    pub(crate) fn digest_of_change(&self, commit: &CommitId) -> Result<u64> {
        let patch =
            self.call(&DIFF).args(["--root", "-p", "-U0", commit.as_str(), "--"]).bytes()?;
        let lines = patch.split_inclusive(|byte| *byte == b'\n');
        Ok(digest(&Vec::from_iter(lines.filter(|line| b"+-".contains(&line[0]))).concat()))
    }

    /// `None` if a file at one of these paths is too large.
    pub(crate) fn patch(
        &self,
        old: &CommitId,
        new: &CommitId,
        paths: &[PathBuf],
        is_whole: bool,
    ) -> Result<Option<String>> {
        for commit in [old, new] {
            let entries =
                self.call(&["ls-tree", "-l", "-z", commit.as_str()]).paths(paths).bytes()?;
            let size =
                |entry| text_of(split_once(entry, b'\t')?.0).rsplit(' ').next()?.parse().ok();
            if records(&entries).filter_map(size).any(|bytes: u64| bytes > LARGEST_FILE_BYTES) {
                return Ok(None);
            }
        }
        let context = if is_whole { "-U100000000" } else { "-U3" };
        let call = self.call(&DIFF).setting("diff.suppressBlankEmpty=false");
        let call = call.args(["-p", context, old.as_str(), new.as_str()]).paths(paths);
        Ok(Some(String::from_utf8_lossy(&call.bytes()?).into_owned()))
    }

    /// The files that each changes, by its last commit. One whose commits are missing is left out.
    pub(crate) fn paths_changed_by(
        &self,
        all: &[&Landing],
    ) -> Result<BTreeMap<CommitId, Vec<PathBuf>>> {
        let here = self.existing(all.iter().flat_map(|its| [&its.old, &its.new]))?;
        let present = all.iter().filter(|its| here.contains(&its.old) && here.contains(&its.new));
        let input: String = present.map(|Landing { old, new }| format!("{new} {old}\n")).collect();
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for (commit, change) in self.changes_of_lines(input)? {
            changed.entry(commit).or_default().push(change.path);
        }
        Ok(changed)
    }
}

/// The output has a record of modes for each file, and then one of counts for each.
fn parse_changes(output: &[u8]) -> Option<Vec<ChangedFile>> {
    let (mut records, mut files) = (records(output).peekable(), Vec::new());
    while let Some(record) = records.next_if(|record| record.starts_with(b":")) {
        let fields = text_of(&record[1..]);
        let [old, new, _, _, status] = fields.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let how = match status.chars().next()? {
            'A' => How::Added,
            'D' => How::Deleted,
            'R' => How::RenamedFrom(path_of(records.next()?)),
            _ => How::Changed,
        };
        let has_both = !matches!(how, How::Added | How::Deleted);
        let modes = (has_both && old != new).then(|| (old.to_owned(), new.to_owned()));
        files.push(ChangedFile { path: path_of(records.next()?), how, lines: None, modes });
    }
    for file in &mut files {
        let (added, rest) = split_once(records.next()?, b'\t')?;
        let (removed, path) = split_once(rest, b'\t')?;
        file.lines = text_of(added).parse().ok().zip(text_of(removed).parse().ok());
        // The two paths of a rename are records of their own.
        if path.is_empty() {
            records.nth(1)?;
        }
    }
    Some(files)
}
