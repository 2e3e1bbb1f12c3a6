//! Finding, reading and making commits.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use reveille_core::errand::Revision;
use reveille_core::{CommitId, TreeId};

use super::call::{Call, is_id, split_once, text_of};
use super::objects::next_object;
use super::{Config, Git};
use crate::error::{Error, Result};

/// A signing program that takes longer is waiting for a passphrase.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(60);

/// A commit's place in history.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) id: CommitId,
    pub(crate) parents: Vec<CommitId>,
}

impl Node {
    /// The commits that these are built on: their parents that are not among them.
    pub(crate) fn edges(nodes: &[Self]) -> Vec<CommitId> {
        let inside: BTreeSet<&CommitId> = nodes.iter().map(|node| &node.id).collect();
        let parents: BTreeSet<&CommitId> = nodes.iter().flat_map(|node| &node.parents).collect();
        parents.difference(&inside).copied().cloned().collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Commit {
    pub(crate) id: CommitId,
    pub(crate) tree: TreeId,
    pub(crate) parents: Vec<CommitId>,
    /// `NAME <EMAIL> TIME ZONE`.
    pub(crate) author: Vec<u8>,
    /// In the same form.
    pub(crate) committer: Vec<u8>,
    pub(crate) is_signed: bool,
    pub(crate) encoding: Option<String>,
    pub(crate) message: Vec<u8>,
}

impl Commit {
    pub(crate) fn subject(&self) -> String {
        text_of(&self.message).lines().next().unwrap_or_default().to_owned()
    }
}

pub(crate) struct NewCommit<'a> {
    pub(crate) message: &'a [u8],
    /// The commit whose author and encoding it keeps.
    pub(crate) original: Option<&'a Commit>,
    pub(crate) config: &'a Config,
}

impl NewCommit<'_> {
    pub(super) fn describe(&self, call: Call) -> Call {
        let call = self.config.missing_identity().into_iter().fold(call, Call::setting);
        let call = call.input(self.message);
        let Some(original) = self.original else { return call };
        let (name, rest) = split_once(&original.author, b'<').unwrap_or_default();
        let (email, date) = split_once(rest, b'>').unwrap_or_default();
        let name = Some(name.trim_ascii()).filter(|name| !name.is_empty()).unwrap_or(b"unknown");
        let encoding = original.encoding.as_deref().unwrap_or("UTF-8");
        call.setting(&format!("i18n.commitEncoding={encoding}"))
            .env("GIT_AUTHOR_NAME", OsStr::from_bytes(name))
            .env("GIT_AUTHOR_EMAIL", OsStr::from_bytes(email))
            .env("GIT_AUTHOR_DATE", format!("@{}", text_of(date)))
    }
}

impl Git {
    /// `None` means that there is no such commit.
    pub(crate) fn resolve(&self, name: &str) -> Result<Option<Revision>> {
        let said = self
            .call(&["cat-file", "--batch-check=%(objectname)"])
            .input(format!("{name}^{{commit}}\n{name}^{{tree}}\n"))
            .text()?;
        match said.split_once('\n') {
            Some((commit, _)) if commit.ends_with(" missing") => Ok(None),
            Some((commit, tree)) if !tree.contains(' ') => {
                Ok(Some(Revision { commit: commit.into(), tree: tree.into() }))
            }
            Some(_) | None => Err(self.garbled("cat-file", said)),
        }
    }

    pub(crate) fn has(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.resolve(commit.as_str())?.is_some())
    }

    pub(crate) fn has_all<'a>(&self, commits: impl Iterator<Item = &'a CommitId>) -> Result<bool> {
        let input: String = commits.map(|commit| format!("{commit}\n")).collect();
        let said = self.call(&["cat-file", "--batch-check=%(objecttype)"]).input(input).text()?;
        Ok(said.lines().all(|kind| kind == "commit"))
    }

    /// Those of these that exist.
    pub(crate) fn existing<'a>(
        &self,
        commits: impl Iterator<Item = &'a CommitId>,
    ) -> Result<BTreeSet<CommitId>> {
        let input: String = commits.map(|commit| format!("{commit}\n")).collect();
        let said = self.call(&["cat-file", "--batch-check=%(objectname)"]).input(input).text()?;
        Ok(said.lines().filter(|line| is_id(line)).map(CommitId::from).collect())
    }

    /// For a commit that is known to exist.
    pub(crate) fn revision(&self, name: &str) -> Result<Revision> {
        self.resolve(name)?.ok_or_else(|| self.garbled("cat-file", format!("{name} is missing")))
    }

    /// Both commits must exist.
    pub(crate) fn contains(&self, descendant: &CommitId, ancestor: &CommitId) -> Result<bool> {
        let list = ["rev-list", "-1", ancestor.as_str(), "--not", descendant.as_str(), "--"];
        Ok(descendant == ancestor || self.call(&list).text()?.is_empty())
    }

    /// The history of `tips` less that of `excluded`, parents first. Missing commits are ignored.
    pub(crate) fn history(&self, tips: &[&CommitId], excluded: &[&CommitId]) -> Result<Vec<Node>> {
        self.walk(tips, excluded, &[])
    }

    /// The same, by each commit's first parent alone.
    pub(crate) fn first_parents(&self, tip: &CommitId, excluded: &CommitId) -> Result<Vec<Node>> {
        self.walk(&[tip], &[excluded], &["--first-parent"])
    }

    /// Those of `tips` that neither `excluded` nor a ref of the repository whose objects this one
    /// borrows has in its history.
    pub(crate) fn private_among(
        &self,
        tips: &[&CommitId],
        excluded: &[&CommitId],
    ) -> Result<Vec<CommitId>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let nodes = self.walk(tips, excluded, &["--not", "--alternate-refs"])?;
        Ok(nodes.into_iter().map(|node| node.id).filter(|id| tips.contains(&id)).collect())
    }

    /// Whether `tip` has a commit that is in the history of no remote branch, nor of `known`.
    pub(crate) fn is_unpublished(&self, tip: &CommitId, known: &[&CommitId]) -> Result<bool> {
        Ok(!self.has(tip)? || !self.walk(&[tip], known, &["--not", "--remotes"])?.is_empty())
    }

    /// The same, for all that a ref or the stash holds.
    pub(crate) fn has_unpublished(&self, known: &[&CommitId]) -> Result<bool> {
        Ok(!self.walk(&[], known, &["--all", "--not", "--remotes", "--tags"])?.is_empty())
    }

    fn walk(&self, tips: &[&CommitId], excluded: &[&CommitId], more: &[&str]) -> Result<Vec<Node>> {
        let lines = tips.iter().map(|tip| format!("{tip}\n"));
        let input: String = lines.chain(excluded.iter().map(|id| format!("^{id}\n"))).collect();
        let list = ["rev-list", "--ignore-missing", "--topo-order", "--reverse", "--parents"];
        let said = self.call(&list).args(["--stdin"]).args(more).input(input).text()?;
        let node = |line: &str| {
            let mut ids = line.split(' ').map(CommitId::from);
            Some(Node { id: ids.next()?, parents: ids.collect() })
        };
        Ok(said.lines().filter_map(node).collect())
    }

    /// Those of `commits` that are not in the history of another.
    pub(crate) fn newest_among(&self, commits: &[CommitId]) -> Result<Vec<CommitId>> {
        if commits.len() < 2 {
            return Ok(commits.to_vec());
        }
        let ids = commits.iter().map(CommitId::as_str);
        let said = self.call(&["merge-base", "--independent"]).args(ids).text()?;
        Ok(said.lines().map(CommitId::from).collect())
    }

    /// The commits of `tip` that make the same change as one that only `other` has.
    pub(crate) fn copies(&self, other: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let range = format!("{other}...{tip}");
        let said =
            self.call(&["rev-list", "--cherry-mark", "--right-only", &range, "--"]).text()?;
        Ok(said.lines().filter_map(|line| line.strip_prefix('=')).map(CommitId::from).collect())
    }

    /// Whether any commit of `start..tip` changes one of these paths.
    pub(crate) fn touches(
        &self,
        start: &CommitId,
        tip: &CommitId,
        paths: &[PathBuf],
    ) -> Result<bool> {
        let list = ["rev-list", "-1", "--full-history", &format!("{start}..{tip}")];
        Ok(!paths.is_empty() && !self.call(&list).paths(paths).text()?.is_empty())
    }

    pub(crate) fn read_commits<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a CommitId>,
    ) -> Result<Vec<Commit>> {
        let ids: Vec<&CommitId> = ids.into_iter().collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let output = self.call(&["cat-file", "--batch=%(objectsize)"]).input(input).bytes()?;
        let mut rest = output.as_slice();
        let mut next = |id: &CommitId| parse_commit(id, next_object(&mut rest)?);
        let unreadable = |id| self.garbled("cat-file", format!("{id} is not a commit"));
        ids.into_iter().map(|id| next(id).ok_or_else(|| unreadable(id))).collect()
    }

    /// Makes a commit for Reveille's own records, which is never signed. No ref moves.
    pub(crate) fn record_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        commit: &NewCommit,
    ) -> Result<CommitId> {
        commit.describe(self.commit_tree(tree, parents, "--no-gpg-sign")).id()
    }

    /// Makes a commit that is signed if the repository signs its commits. No ref moves.
    pub(crate) fn make_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        commit: &NewCommit,
    ) -> Result<Revision> {
        let signing = if commit.config.is_true("commit.gpgsign") { "-S" } else { "--no-gpg-sign" };
        let call = self.commit_tree(tree, parents, signing).within(SIGNING_TIMEOUT);
        Ok(Revision { commit: commit.describe(call).id()?, tree: tree.clone() })
    }

    /// Who commits here, as `NAME <EMAIL>`.
    pub(crate) fn committer(&self, config: &Config) -> Result<Vec<u8>> {
        let call = self.call(&["var", "GIT_COMMITTER_IDENT"]);
        let said = config.missing_identity().into_iter().fold(call, Call::setting).bytes()?;
        Ok(said.split_inclusive(|byte| *byte == b'>').next().unwrap_or_default().to_owned())
    }

    fn commit_tree(&self, tree: &TreeId, parents: &[&CommitId], signing: &str) -> Call {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        self.call(&["commit-tree", signing]).args(parents).args([tree.as_str()])
    }

    /// Fails if the index, a ref, or an object that only this repository has cannot be read.
    pub(crate) fn check_integrity(&self) -> Result<()> {
        let objects = ["--verify-objects", "--quiet", "--all", "--indexed-objects"];
        self.call(&["rev-list"]).args(objects).args(["--not", "--alternate-refs"]).run()
    }

    /// The changes from where the histories of `start` and `tip` meet, if `from_fork`, and
    /// otherwise from `start` itself.
    pub(crate) fn diff(&self, start: &CommitId, tip: &CommitId, from_fork: bool) -> Result<String> {
        let range = format!("{start}{}{tip}", if from_fork { "..." } else { ".." });
        self.call(&["diff", "--no-color", "--no-ext-diff", "--no-textconv", &range, "--"]).text()
    }

    pub(super) fn garbled(&self, command: &str, said: String) -> Error {
        Error::Garbled { what: format!("git {command} in {}", self.dir.display()), said }
    }
}

fn parse_commit(id: &CommitId, object: &[u8]) -> Option<Commit> {
    let end = object.windows(2).position(|pair| pair == b"\n\n").unwrap_or(object.len());
    let values = |name: &'static [u8]| {
        object[..end].split(|byte| *byte == b'\n').filter_map(move |line| line.strip_prefix(name))
    };
    Some(Commit {
        id: id.clone(),
        tree: text_of(values(b"tree ").next()?).as_str().into(),
        parents: values(b"parent ").map(|id| text_of(id).as_str().into()).collect(),
        author: values(b"author ").next()?.to_owned(),
        committer: values(b"committer ").next().unwrap_or_default().to_owned(),
        is_signed: values(b"gpgsig").next().is_some(),
        encoding: values(b"encoding ").next().map(text_of),
        message: object.get(end + 2..).unwrap_or_default().to_owned(),
    })
}
