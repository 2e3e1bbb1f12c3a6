//! A worker's worktree, and moving tasks in and out of it without losing anything.
//!
//! Marker files beside the worktree say what state it is in, so that any step can be killed:
//!
//! - `NAME.task` names the branch whose work is in it. It is written only when all of that work has
//!   been restored, and removed only when all of it has been saved.
//! - `NAME.unmade` exists while the worktree is being created.
//! - `NAME.trial` exists while a check or a rebase runs, whose changes to files are not work.

use std::fs;
use std::path::{Path, PathBuf};

use reveille_core::WorkerName;
use reveille_core::errand::{Branch, Outcome, Site};

use crate::error::{Error, Result};
use crate::git::Git;
use crate::landing_mark::LandingMark;
use crate::repository::Repository;
use crate::shell::Shell;

pub(crate) struct Worktree {
    pub(crate) repository: Repository,
    pub(crate) git: Git,
    pub(crate) site: Site,
}

/// A state that the agent has left its worktree in, and must put right.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CannotCommit {
    #[error("a rebase or a merge is unfinished; finish it or abort it")]
    MidOperation,
    #[error("the worktree has left branch {0}; go back to it, with all of the work")]
    LeftBranch(String),
}

impl Worktree {
    pub(crate) fn open(site: &Site, worktrees: &Path, worker: &WorkerName) -> Result<Self> {
        let repository = Repository::open(&site.repo, worktrees)?;
        let git = Git(worktrees.join(worker.as_str()).join(&repository.slug));
        Ok(Self { repository, git, site: site.clone() })
    }

    pub(crate) fn branch_ref(&self) -> String {
        full_name(&self.site.branch)
    }

    pub(crate) fn prepare(
        &self,
        dependencies: &[String],
        mark: Option<&LandingMark>,
        shell: &Shell,
    ) -> Result<Outcome> {
        let (lock, git) = (self.repository.lock()?, &self.git);
        // Work can begin without the remote. Only landing needs it.
        let remote_answers = self.repository.fetch_base().is_ok();
        let base = self.repository.base_commit()?;
        if let Some(landed) = mark.map_or(Ok(None), |mark| mark.find(&base, remote_answers))? {
            return Ok(landed);
        }
        // Another worker may not yet have saved what it did for this task.
        let workers = fs::read_dir(&self.repository.worktrees).into_iter().flatten().flatten();
        let others = workers.map(|worker| Git(worker.path().join(&self.repository.slug)));
        others
            .filter(|other| current_branch(other).as_ref() == Some(&self.site.branch))
            .try_for_each(|other| save_and_clear(&other))?;
        self.create(&base)?;
        save_and_clear(git)?;
        remove_locks(git, &own_refs(&self.site.branch))?;
        self.fetch_shared()?;

        let (saved, mut caveats) = (git.commit(&self.site.branch.saved_ref()), Vec::new());
        let tip = git
            .commit(&self.branch_ref())
            .filter(|tip| saved.is_some() || !git.contains(&base, tip));
        git.run(&["checkout", "--force", "--detach", tip.as_ref().unwrap_or(&base)])?;
        match (&tip, saved) {
            (Some(tip), Some(saved)) if git.commit(&format!("{saved}^")).as_ref() == Some(tip) => {
                git.run(&["read-tree", "-u", "--reset", &saved])?;
                git.run(&["reset", "--quiet"])?;
            }
            (_, Some(saved)) => {
                caveats.push(format!(
                    "Earlier changes that do not fit on this branch are in {}.",
                    keep_stray(git, &saved)?
                ));
                git.run(&["update-ref", "-d", &self.site.branch.saved_ref()])?;
            }
            (None, None) => caveats.extend(
                dependencies.iter().filter_map(|commit| self.merge_dependency(commit, &base)),
            ),
            (Some(_), None) => {}
        }
        let (head, marker) = (git.head()?, marker_file(git, "task"));
        // This refuses a branch that a person has checked out.
        git.run(&["branch", "--force", "--", &self.site.branch.name(), &head])?;
        reveille_os::replace_file(
            &marker,
            &serde_json::to_vec(&self.site.branch).unwrap_or_default(),
        )
        .map_err(Error::in_file(&marker))?;
        git.run(&["symbolic-ref", "HEAD", &self.branch_ref()])?;
        self.share(false)?;
        drop(lock);

        match shell.run(self.site.repo.setup.as_deref())? {
            Ok(()) => {}
            Err(failure) if tip.is_none() && head == base => {
                return discard_changes(git).and(Err(Error::SetupFailsOnBase(failure)));
            }
            Err(failure) => caveats.push(format!(
                "Setting this branch up failed, perhaps because of the work on it: {failure}"
            )),
        }
        Ok(Outcome::Prepared { dir: git.0.display().to_string(), caveats })
    }

    /// Creates the worktree if need be. One that a kill left half made has never held work, so it is
    /// deleted and created again.
    fn create(&self, base: &str) -> Result<()> {
        let (dir, marker) = (&self.git.0, marker_file(&self.git, "unmade"));
        if marker.exists() {
            fs::remove_dir_all(dir).ok();
        } else if dir.join(".git").exists() {
            return Ok(());
        } else if dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::NotAWorktree { dir: dir.clone() });
        }
        fs::remove_file(marker_file(&self.git, "task")).ok();
        reveille_os::create_private_subdir(dir, 1)
            .and_then(|()| fs::write(&marker, ""))
            .map_err(Error::in_file(&marker))?;
        // With `--force` twice, git reuses a path that it has on record as missing or as locked.
        let add = [
            "worktree",
            "add",
            "--force",
            "--force",
            "--detach",
            "--",
            &dir.to_string_lossy(),
            base,
        ];
        self.repository.git.run(&add).and_then(|_| remove_marker(&marker))
    }

    /// Merges a dependency's work. Returns what the agent must be told if that cannot be done.
    fn merge_dependency(&self, commit: &str, base: &str) -> Option<String> {
        let git = &self.git;
        let fetched = || {
            self.repository
                .fetch(commit, "refs/reveille/fetched")
                .ok()
                .and_then(|()| git.commit(commit))
        };
        let Some(commit) = git.commit(commit).or_else(fetched) else {
            return Some(format!(
                "This task comes after one whose commit {commit} is not in this repository."
            ));
        };
        git.run_as_author(&["merge", "--ff", "--no-edit", "--no-verify", &commit], "").err()?;
        let is_first = git.head().is_ok_and(|head| head == base);
        // Its conflict with the base can wait until this task lands.
        let reset = git.run(&["reset", "--hard", if is_first { &commit } else { "HEAD" }]);
        (!is_first || reset.is_err()).then(|| {
            format!("This task comes after one whose work conflicts with this branch. First run `git merge {commit}`, and resolve that.")
        })
    }

    pub(crate) fn shelve(&self, landed: bool) -> Result<Outcome> {
        let (_lock, repository) = (self.repository.lock()?, &self.repository.git);
        save_and_clear(&self.git)?;
        let (commit, saved) = (
            repository.commit(&self.branch_ref()),
            repository.commit(&self.site.branch.saved_ref()),
        );
        let is_in_base = |tip: &String| {
            self.repository.base_commit().is_ok_and(|base| repository.contains(&base, tip))
        };
        if landed && commit.as_ref().is_some_and(is_in_base) {
            repository.run(&["branch", "-D", "--", &self.site.branch.name()])?;
            self.unshare().ok();
        } else {
            self.share(true)?;
        }
        Ok(Outcome::Shelved { commit, dirty: saved.is_some() })
    }

    pub(crate) fn push_branch(&self) -> Result<()> {
        let Some(remote) = &self.repository.remote else { return Ok(()) };
        self.repository
            .git
            .run(&["push", "--", remote, &format!("+{0}:{0}", self.branch_ref())])
            .map(drop)
    }

    /// Commits all that is uncommitted, and returns the branch's tip.
    pub(crate) fn commit_all(&self, message: &str) -> Result<Result<String, CannotCommit>> {
        let git = &self.git;
        self.check_holds_task()?;
        recover(git)?;
        if is_in_mid_operation(git)? {
            return Ok(Err(CannotCommit::MidOperation));
        }
        let (head, branch) = (git.head()?, self.branch_ref());
        if git.commit(&branch).is_some_and(|tip| !git.contains(&head, &tip)) {
            return Ok(Err(CannotCommit::LeftBranch(self.site.branch.name())));
        }
        let commit = snapshot(git, message)?.unwrap_or(head);
        git.run(&["update-ref", &branch, &commit])?;
        git.run(&["symbolic-ref", "HEAD", &branch])?;
        git.run(&["update-ref", "-d", &self.site.branch.saved_ref()])?;
        Ok(Ok(commit))
    }

    /// Runs a check or a rebase on committed work, and then discards the files that it left behind.
    pub(crate) fn run_and_clean<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check_holds_task()?;
        recover(&self.git)?;
        if let Some(unverified) = snapshot(&self.git, "Changes made after the work was verified")? {
            keep_stray(&self.git, &unverified).and_then(|_| discard_changes(&self.git))?;
        }
        let marker = marker_file(&self.git, "trial");
        fs::write(&marker, "").map_err(Error::in_file(&marker))?;
        let outcome = action();
        recover(&self.git).and(outcome)
    }

    fn check_holds_task(&self) -> Result<()> {
        let is_here = self.git.0.join(".git").exists()
            && current_branch(&self.git).as_ref() == Some(&self.site.branch);
        is_here.then_some(()).ok_or_else(|| Error::WorktreeGone { dir: self.git.0.clone() })
    }
}

fn full_name(branch: &Branch) -> String {
    format!("refs/heads/{}", branch.name())
}

fn own_refs(branch: &Branch) -> [String; 2] {
    [full_name(branch), branch.saved_ref()]
}

fn marker_file(tree: &Git, kind: &str) -> PathBuf {
    tree.0.with_added_extension(kind)
}

fn remove_marker(marker: &Path) -> Result<()> {
    fs::remove_file(marker)
        .and_then(|()| reveille_os::sync_parent(marker))
        .map_err(Error::in_file(marker))
}

fn current_branch(tree: &Git) -> Option<Branch> {
    serde_json::from_slice(&fs::read(marker_file(tree, "task")).ok()?).ok()
}

/// Saves whatever a worktree holds, and leaves it clean and on no branch. Ignored files stay.
fn save_and_clear(tree: &Git) -> Result<()> {
    if !tree.0.join(".git").exists() {
        fs::remove_file(marker_file(tree, "task")).ok();
        return Ok(());
    }
    recover(tree)?;
    let (head, snapshot) = (tree.head()?, snapshot(tree, "Uncommitted changes")?);
    if let Some(branch) = current_branch(tree) {
        let name = full_name(&branch);
        let follows = tree.commit(&name).is_none_or(|tip| tree.contains(&head, &tip));
        if follows {
            tree.run(&["update-ref", &name, &head])?;
        }
        match snapshot.as_ref().or((!follows).then_some(&head)) {
            Some(commit) => tree.run(&["update-ref", &branch.saved_ref(), commit])?,
            None => tree.run(&["update-ref", "-d", &branch.saved_ref()])?,
        };
        let marker = marker_file(tree, "task");
        remove_marker(&marker)?;
    } else if snapshot.is_some()
        || tree.run(&["for-each-ref", "--count=1", "--contains", &head])?.is_empty()
    {
        keep_stray(tree, snapshot.as_ref().unwrap_or(&head))?;
    }
    if is_in_mid_operation(tree)? {
        tree.run(&["rebase", "--quit"]).ok();
    }
    tree.run(&["update-ref", "--no-deref", "HEAD", &head])?;
    discard_changes(tree)
}

/// Undoes what a killed git or an unfinished check has left. No agent may be working in the tree.
fn recover(tree: &Git) -> Result<()> {
    let refs = current_branch(tree).into_iter().flat_map(|branch| own_refs(&branch));
    remove_locks(tree, &refs.chain(["index", "HEAD"].map(str::to_owned)).collect::<Vec<_>>())?;
    let marker = marker_file(tree, "trial");
    if marker.exists() {
        if is_in_mid_operation(tree)? {
            tree.run(&["rebase", "--abort"]).ok();
        }
        discard_changes(tree)?;
        remove_marker(&marker)?;
    }
    Ok(())
}

/// Removes the locks that a killed git left. Name only what Reveille alone uses, as a lock on
/// anything else may belong to a person's running git.
pub(crate) fn remove_locks(tree: &Git, names: &[String]) -> Result<()> {
    let locks: Vec<String> = names.iter().map(|name| format!("{name}.lock")).collect();
    git_paths(tree, &locks)?.iter().for_each(|lock| drop(fs::remove_file(lock)));
    Ok(())
}

fn is_in_mid_operation(tree: &Git) -> Result<bool> {
    Ok(git_paths(tree, &["rebase-merge", "rebase-apply", "MERGE_HEAD"])?
        .iter()
        .any(|path| path.exists()))
}

fn git_paths(tree: &Git, names: &[impl AsRef<str>]) -> Result<Vec<PathBuf>> {
    let flags = names.iter().flat_map(|name| ["--git-path", name.as_ref()]);
    let paths = tree.run(&["rev-parse"].into_iter().chain(flags).collect::<Vec<_>>())?;
    Ok(paths.lines().map(|path| tree.0.join(path)).collect())
}

/// A commit of all that differs from `HEAD`, if anything does. No ref moves, and no hook runs.
fn snapshot(tree: &Git, message: &str) -> Result<Option<String>> {
    tree.run(&["add", "--all"])?;
    let content = tree.run(&["write-tree"])?;
    let differs = content != tree.run(&["rev-parse", "HEAD^{tree}"])?;
    differs
        .then(|| tree.run_as_author(&["commit-tree", "-p", "HEAD", &content], message))
        .transpose()
}

pub(crate) fn keep_stray(tree: &Git, commit: &str) -> Result<String> {
    let name = format!("refs/reveille/stray/{commit:.12}");
    tree.run(&["update-ref", &name, commit]).map(|_| name)
}

fn discard_changes(tree: &Git) -> Result<()> {
    tree.run(&["reset", "--hard", "--quiet"])
        .and_then(|_| tree.run(&["clean", "-d", "--force", "--quiet"]))
        .map(drop)
}
