//! Reading a task's own change, for a person. No ref moves, and no workspace is locked or changed.

mod snapshot;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use reveille_core::CommitId;
use reveille_core::errand::{Change, Landing, Site};
use reveille_core::settings::Repo;
use tempfile::TempDir;

use crate::Walls;
use crate::error::{Error, Result};
use crate::git::{ChangedFile, Merged};
use crate::history::{History, Others, OwnWork};
use crate::repository::task_refs::TaskRefs;
use crate::repository::{Repository, remote, share};

/// The most of a change that is given as one text.
const TEXT_BYTES: usize = 1 << 20;

pub struct ChangeReader {
    repository: Repository,
}

/// Where a task's change was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub commits: Landing,
    /// Whether the last of them only stands for changes that have not been committed.
    pub has_uncommitted: bool,
}

impl ChangeReader {
    pub fn open(repo: &Repo, worktrees: &Path) -> Result<Self> {
        Ok(Self { repository: Repository::open(repo, worktrees)? })
    }

    /// `None` if the task has no work so far. `walls` are for a workspace that has the work.
    pub fn find(&self, change: &Change, walls: &Walls) -> Result<Option<Found>> {
        let repository = &self.repository;
        let (git, Change { site, start, commit, is_final, .. }) = (&repository.git, change);
        if let (true, Some(old), Some(new)) = (is_final, start, commit) {
            let commits = Landing { old: old.clone(), new: new.clone() };
            self.obtain(site, &commits)?;
            return Ok(Some(Found { commits, has_uncommitted: false }));
        }
        let refs = TaskRefs::read(repository, &site.branch)?;
        let look = || snapshot::of(repository, &site.branch);
        let in_hand = (!is_final).then(|| walls.around(&repository.worktrees, look)).transpose()?;
        let (tip, uncommitted) = match (in_hand.flatten(), refs.tip().or(commit.as_ref())) {
            (Some(found), _) => found,
            (None, Some(tip)) if git.has(tip)? => match refs.saved() {
                // What was saved half way through a rebase is not on top of its commits.
                Some(saved) if git.contains(saved, tip)? => (tip.clone(), Some(saved.clone())),
                Some(_) | None => (tip.clone(), None),
            },
            (None, _) => return Ok(None),
        };
        // Its agent may have rebased or merged, and what came in that way is not its own.
        let others =
            Others::new(refs.start().or(start.as_ref()), &repository.base_among(&refs.all)?);
        let old = self.with_history(|history| OwnWork::find(history, &tip, &others))?.start;
        if *is_final && others.start.is_none() && old == tip {
            return Err(Error::StartUnknown(tip));
        }
        let has_uncommitted = uncommitted.is_some();
        Ok(Some(Found {
            commits: Landing { old, new: uncommitted.unwrap_or(tip) },
            has_uncommitted,
        }))
    }

    /// The commits may have been made on another host.
    fn obtain(&self, site: &Site, Landing { old, new }: &Landing) -> Result<()> {
        let are_here = || self.repository.git.has_all([old, new].into_iter());
        if are_here()? {
            return Ok(());
        }
        remote::fetch_base_if_possible(&self.repository, &[])?;
        share::fetch_all(&self.repository, &site.branch)?;
        if are_here()? { Ok(()) } else { Err(Error::CommitMissing(new.clone())) }
    }

    /// What a task's work has changed between two of its versions, less whatever the base has
    /// changed under it. `None` if the earlier one no longer exists.
    pub fn between(&self, earlier: &Landing, now: &Landing) -> Result<Option<Landing>> {
        let git = &self.repository.git;
        if !git.has_all([&earlier.old, &earlier.new].into_iter())? {
            return Ok(None);
        }
        let old = if earlier.old == now.old {
            earlier.new.clone()
        } else {
            let start = std::slice::from_ref(&earlier.old);
            let merge =
                |history: &History| git.merge(&history.scratch, start, &now.old, &earlier.new);
            let (Merged::Clean(tree) | Merged::Conflicted { tree, .. }) =
                self.with_history(merge)?;
            git.fixed_commit(&tree, &now.old, "An earlier version, on the same base")?
        };
        Ok(Some(Landing { old, new: now.new.clone() }))
    }

    pub fn files(&self, Landing { old, new }: &Landing) -> Result<Vec<ChangedFile>> {
        self.repository.git.changes_with_counts(old, new)
    }

    /// The unified diff of one file, at its one path or its two. With `is_whole`, every line of the
    /// file is in it. `None` if the file is too large to read.
    pub fn patch(
        &self,
        commits: &Landing,
        paths: &[PathBuf],
        is_whole: bool,
    ) -> Result<Option<String>> {
        self.repository.git.patch(&commits.old, &commits.new, paths, is_whole)
    }

    /// All of it as one unified diff. If that is too long, it ends by naming the files that are cut.
    pub fn text(&self, commits: &Landing) -> Result<String> {
        let mut text = self.repository.git.diff(&commits.old, &commits.new, false)?;
        if text.len() <= TEXT_BYTES {
            return Ok(text);
        }
        let files = self.files(commits)?;
        // The start of an output that is longer than git's runner keeps has been dropped.
        let kept = if text.starts_with("diff --git ") { TEXT_BYTES } else { 0 };
        text.truncate(text[..text.floor_char_boundary(kept)].rfind('\n').unwrap_or(0));
        let whole = text.matches("\ndiff --git ").count();
        text.push_str("\n[The rest is cut, and `reveille diff` shows it. It is in these files:");
        text.extend(files.iter().skip(whole).map(|file| format!("\n  {}", file.path.display())));
        Ok(text + "]")
    }

    /// Git as the user would run it: with their pager, colours and other settings.
    pub fn users_git(&self) -> Command {
        self.repository.git.for_person()
    }

    pub fn users_diff(&self, Landing { old, new }: &Landing, options: &[&str]) -> Command {
        let mut command = self.users_git();
        command.arg("diff").args(options).args([old.as_str(), new.as_str(), "--"]);
        command
    }

    /// For each of `others`, the files that both it and `landing` change. One whose commits are not
    /// here has none.
    pub fn shared_files(&self, landing: &Landing, others: &[Landing]) -> Result<Vec<Vec<PathBuf>>> {
        let all = Vec::from_iter([landing].into_iter().chain(others));
        let mut changed = self.repository.git.paths_changed_by(&all)?;
        let own: BTreeSet<PathBuf> = changed.remove(&landing.new).into_iter().flatten().collect();
        let shared = |other: &Landing| {
            let theirs = changed.remove(&other.new).into_iter().flatten();
            theirs.filter(|path| own.contains(path)).collect()
        };
        Ok(others.iter().map(shared).collect())
    }

    /// The first line of each commit's message, oldest first.
    pub fn subjects(&self, Landing { old, new }: &Landing) -> Result<Vec<(CommitId, String)>> {
        let git = &self.repository.git;
        let commits = git.read_commits(git.history(&[new], &[old])?.iter().map(|node| &node.id))?;
        Ok(commits.into_iter().map(|commit| (commit.id.clone(), commit.subject())).collect())
    }

    fn with_history<T>(&self, work: impl FnOnce(&History) -> Result<T>) -> Result<T> {
        with_history(&self.repository, work)
    }
}

/// For merges in the user's repository that are no runner's, and so have no directory to be made in.
pub(crate) fn with_history<T>(
    repository: &Repository,
    work: impl FnOnce(&History) -> Result<T>,
) -> Result<T> {
    let dir = TempDir::with_prefix_in(".merge-", &repository.worktrees)
        .map_err(Error::in_file(&repository.worktrees))?;
    let scratch = dir.path().join("merge");
    work(&History { git: &repository.git, config: repository.config()?, scratch })
}
