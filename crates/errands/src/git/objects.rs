//! Reading and writing trees and blobs as they are stored.
//!
//! Only ids and bytes are asked for, so no attribute, filter or diff setting changes an answer.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use reveille_core::errand::Revision;
use reveille_core::{CommitId, TreeId};

use super::Git;
use super::call::{Call, is_id, path_of, records, split_once, text_of};
use super::files::GITLINK_MODE;
use crate::disk;
use crate::error::Result;

/// No more than this is asked of one git, unless it is one blob.
const BATCH_BYTES: u64 = 16 << 20;
/// The output of a git is only kept whole up to a bound, and this is well within it.
const LARGEST_BLOB_BYTES: u64 = 48 << 20;
const RAW_DIFF: [&str; 7] =
    ["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"];
const ABSENT_MODE: &str = "000000";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectId(String);

impl From<&str> for ObjectId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl ObjectId {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

/// What a tree has at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TreeEntry {
    pub(crate) mode: String,
    pub(crate) id: ObjectId,
}

impl TreeEntry {
    fn new(mode: &str, id: &str) -> Option<Self> {
        (mode != ABSENT_MODE).then(|| Self { mode: mode.to_owned(), id: id.into() })
    }

    /// `None` for a submodule, whose commit is in another repository.
    pub(crate) fn blob(&self) -> Option<&ObjectId> {
        (self.mode != GITLINK_MODE).then_some(&self.id)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TreeChange {
    pub(crate) path: PathBuf,
    pub(crate) old: Option<TreeEntry>,
    pub(crate) new: Option<TreeEntry>,
}

/// The size of each of some blobs.
pub(crate) type Sizes = BTreeMap<ObjectId, u64>;

impl Git {
    pub(crate) fn tree(&self, commit: &CommitId) -> Result<Vec<(PathBuf, TreeEntry)>> {
        let output = self.call(&["ls-tree", "-r", "-z", "--full-tree", commit.as_str()]).bytes()?;
        let entry = |record| {
            let (fields, path) = split_once(record, b'\t')?;
            let fields = text_of(fields);
            let [mode, _, id] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((path_of(path), TreeEntry::new(mode, id)?))
        };
        records(&output)
            .map(|it| entry(it).ok_or_else(|| self.garbled("ls-tree", text_of(it))))
            .collect()
    }

    pub(crate) fn tree_changes(&self, old: &CommitId, new: &CommitId) -> Result<Vec<TreeChange>> {
        let output = self.call(&RAW_DIFF).args([old.as_str(), new.as_str(), "--"]).bytes()?;
        Ok(self.parse_changes(&output, new)?.into_iter().map(|(_, change)| change).collect())
    }

    /// The files in which each commit differs from all of its parents. `old` is the first parent's.
    pub(crate) fn commit_changes(
        &self,
        commits: &[CommitId],
    ) -> Result<Vec<(CommitId, TreeChange)>> {
        self.changes_of_lines(commits.iter().map(|id| format!("{id}\n")).collect())
    }

    /// Each line is a commit, and then any that is to be taken for its parent.
    pub(super) fn changes_of_lines(&self, input: String) -> Result<Vec<(CommitId, TreeChange)>> {
        let Some(first) = input.split_whitespace().next().map(CommitId::from) else {
            return Ok(Vec::new());
        };
        let output = self.call(&RAW_DIFF).args(["-c", "--root", "--stdin"]).input(input).bytes()?;
        self.parse_changes(&output, &first)
    }

    /// How much of the disk the objects take that `tip` has and `base` lacks.
    pub(crate) fn bytes_beyond(&self, tip: &CommitId, base: &CommitId) -> Result<u64> {
        let list =
            ["rev-list", "--objects", "--no-object-names", tip.as_str(), "--not", base.as_str()];
        let ids = self.call(&list).args(["--"]).bytes()?;
        let sizes =
            self.call(&["cat-file", "--batch-check=%(objectsize:disk)"]).input(ids).text()?;
        Ok(sizes.lines().filter_map(|size| size.parse::<u64>().ok()).sum())
    }

    /// The changes are those of `first` until the output names another commit.
    fn parse_changes(
        &self,
        output: &[u8],
        first: &CommitId,
    ) -> Result<Vec<(CommitId, TreeChange)>> {
        let (mut records, mut commit, mut changes) = (records(output), first.clone(), Vec::new());
        while let Some(record) = records.next().map(text_of) {
            if is_id(&record) {
                commit = record.as_str().into();
            } else {
                let change = records.next().and_then(|path| parse_change(&record, path));
                changes.push((
                    commit.clone(),
                    change.ok_or_else(|| self.garbled("diff-tree", record))?,
                ));
            }
        }
        Ok(changes)
    }

    pub(crate) fn blob_sizes<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<Sizes> {
        let ids: BTreeSet<&ObjectId> = ids.into_iter().collect();
        if ids.is_empty() {
            return Ok(Sizes::new());
        }
        let call = self.call(&["cat-file", "--batch-check=%(objectsize)"]);
        let said = call.input(id_lines(ids.iter().copied())).text()?;
        let mut sizes = said.lines().map(str::parse);
        let sized = |id: &ObjectId| match sizes.next() {
            Some(Ok(size)) => Ok((id.clone(), size)),
            Some(Err(_)) | None => Err(self.garbled("cat-file", format!("{} is missing", id.0))),
        };
        ids.into_iter().map(sized).collect()
    }

    /// Reads them a batch at a time, so that few are in memory at once. One that is larger than
    /// [`LARGEST_BLOB_BYTES`] is passed over.
    pub(crate) fn read_blobs(
        &self,
        blobs: &Sizes,
        mut read: impl FnMut(&ObjectId, &[u8]),
    ) -> Result<()> {
        let mut blobs = blobs.iter().filter(|(_, size)| **size <= LARGEST_BLOB_BYTES).peekable();
        while let Some((first, size)) = blobs.next() {
            let (mut batch, mut bytes) = (vec![first], *size);
            while let Some((id, size)) = blobs.next_if(|(_, size)| bytes + **size <= BATCH_BYTES) {
                batch.push(id);
                bytes += size;
            }
            let call = self.call(&["cat-file", "--batch=%(objectsize)"]);
            let output = call.input(id_lines(batch.iter().copied())).bytes()?;
            let mut rest = output.as_slice();
            for id in batch {
                let unreadable = || self.garbled("cat-file", format!("{} cannot be read", id.0));
                read(id, next_object(&mut rest).ok_or_else(unreadable)?);
            }
        }
        Ok(())
    }

    /// For a file that the commit is known to have.
    pub(crate) fn file_text(&self, commit: &CommitId, path: &Path) -> Result<String> {
        self.call(&["cat-file", "blob", &format!("{commit}:{}", path.display())]).text()
    }

    pub(crate) fn write_blob(&self, bytes: &[u8]) -> Result<ObjectId> {
        self.call(&["hash-object", "-w", "--no-filters", "--stdin"]).input(bytes).id()
    }

    /// Makes a child of `parent` that has these entries in the place of its own, where `None`
    /// deletes. It is a [`Self::fixed_commit`]. `index` is a file that nothing else is using.
    pub(crate) fn derive_commit(
        &self,
        index: &Path,
        parent: &CommitId,
        entries: &[(&Path, Option<TreeEntry>)],
        message: &str,
    ) -> Result<Revision> {
        let call = |args: &[&str]| {
            let settings =
                ["core.sparseCheckout=false", "core.splitIndex=false", "core.ignoreCase=false"];
            settings.into_iter().fold(self.call(args), Call::setting).env("GIT_INDEX_FILE", index)
        };
        let no_id = "0".repeat(parent.as_str().len());
        let record = |(path, entry): &(&Path, Option<TreeEntry>)| {
            let (mode, id) = entry.as_ref().map_or(("0", &no_id), |it| (&it.mode, &it.id.0));
            [format!("{mode} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        disk::remove(&index.with_added_extension("lock"))?;
        disk::remove(index)?;
        call(&["read-tree", parent.as_str()]).run()?;
        let records: Vec<u8> = entries.iter().flat_map(record).collect();
        call(&["update-index", "-z", "--replace", "--index-info"]).input(records).run()?;
        let tree: TreeId = call(&["write-tree"]).id()?;
        disk::remove(index)?;
        Ok(Revision { commit: self.fixed_commit(&tree, parent, message)?, tree })
    }

    /// The same arguments always give the same commit. It is not signed, and no ref moves.
    pub(crate) fn fixed_commit(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        message: &str,
    ) -> Result<CommitId> {
        let person = "Reveille <reveille@localhost> 946684800 +0000";
        let object = format!(
            "tree {tree}\nparent {parent}\nauthor {person}\ncommitter {person}\n\n{message}\n"
        );
        self.call(&["hash-object", "-t", "commit", "-w", "--stdin"]).input(object).id()
    }
}

/// Takes one object from the output of `cat-file --batch=%(objectsize)`.
pub(super) fn next_object<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, after) = split_once(output, b'\n')?;
    let (object, after) = after.split_at_checked(text_of(size).parse().ok()?)?;
    *output = after.get(1..)?;
    Some(object)
}

/// `fields` has a colon for each parent, then the mode of each side, their ids, and a status.
fn parse_change(fields: &str, path: &[u8]) -> Option<TreeChange> {
    let parents = fields.bytes().take_while(|byte| *byte == b':').count();
    let fields: Vec<&str> = fields[parents..].split(' ').collect();
    let (modes, ids) = fields.split_at_checked(parents + 1).filter(|_| parents > 0)?;
    let side =
        |index: usize| Some(TreeEntry::new(modes[index], ids.get(index).filter(|id| is_id(id))?));
    Some(TreeChange { path: path_of(path), old: side(0)?, new: side(parents)? })
}

fn id_lines<'a>(ids: impl Iterator<Item = &'a ObjectId>) -> String {
    ids.flat_map(|id| [id.as_str(), "\n"]).collect()
}
