//! A runner's workspace: a private clone of the user's repository, which borrows its objects.
//!
//! The user's stash, refs and locks are out of an agent's reach there, and all of the clone's own
//! state is made afresh whenever work moves in. Ignored files stay, which keeps builds warm.

mod checkout;
mod clone;
mod copies;
mod legacy;
mod move_in;
pub(crate) mod repair;
pub(crate) mod save;
mod state;
mod submodules;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub(crate) use clone::unfinished_operation;
pub(crate) use move_in::move_in;
use reveille_core::errand::{Branch, Runner, Site};
use reveille_core::{CommitId, Timestamp};
pub(crate) use state::{Held, Phase, Stage};
pub(crate) use submodules::Gitlink;

use self::clone::{PrivateClone, Source};
use self::state::State;
use self::submodules::Parent;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Git, Index, RefUpdate, Refs, Status, read_reflog};
use crate::history::{History, Others, OwnWork};
use crate::repository::Repository;
use crate::repository::task_refs::{TaskRefs, branch_ref, short_name};

/// While it lives, no other errand touches the workspace.
pub(crate) struct Workspace<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) git: Git,
    pub(crate) state: State,
    _lock: File,
}

/// What an agent has left in a workspace.
pub(crate) struct Survey {
    pub(crate) status: Status,
    pub(crate) gitlinks: Vec<Gitlink>,
    index: Index,
}

pub(crate) fn dir_of(repository: &Repository, runner: &Runner) -> PathBuf {
    repository.worktrees.join(runner.to_string()).join(&repository.slug)
}

/// Every runner's workspace of this repository.
pub(crate) fn all_dirs(repository: &Repository) -> Vec<PathBuf> {
    let runners = disk::entries(&repository.worktrees).into_iter();
    runners.map(|runner| runner.join(&repository.slug)).filter(|dir| disk::is_dir(dir)).collect()
}

/// The workspace in which an agent or a person may be changing this branch's work.
pub(crate) fn at_work_on(repository: &Repository, branch: &Branch) -> Option<PathBuf> {
    let is_at_work =
        |state: State| state.held(branch).is_some_and(|held| held.stage != Stage::Checking);
    all_dirs(repository).into_iter().find(|dir| State::read(dir).is_some_and(is_at_work))
}

/// Whether one of a runner's directories is a workspace, and not one of those beside it.
pub fn is_workspace(dir: &Path) -> bool {
    disk::exists(&dir.with_added_extension("lock")) || disk::exists(&dir.join(".git"))
}

/// Where things are kept that are moved out of this workspace, or any other of its repository.
pub fn kept_beside(workspace: &Path) -> Option<PathBuf> {
    let slug = workspace.file_name()?.to_str()?;
    Some(crate::repository::shared_file(workspace.parent()?.parent()?, slug, "kept"))
}

/// The directories that have what was moved aside when a task left a workspace.
pub(crate) fn kept_dirs(repository: &Repository, branch: &Branch) -> Vec<PathBuf> {
    let prefix = format!("{}-", short_name(branch));
    let mut dirs = disk::entries(&repository.shared_file("kept"));
    dirs.retain(|dir| {
        dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
    });
    dirs.sort();
    dirs
}

impl<'a> Workspace<'a> {
    pub(crate) fn open(repository: &'a Repository, dir: &Path) -> Result<Self> {
        let (lock, path) = lock_of(dir)?;
        lock.lock().map_err(Error::in_file(&path))?;
        Self::locked(repository, dir, lock)
    }

    /// Another runner's workspace, if it has this task's work. It is waited for only while it does.
    pub(crate) fn open_if_holding(
        repository: &'a Repository,
        dir: &Path,
        branch: &Branch,
    ) -> Result<Option<Self>> {
        let holds = || match State::read(dir) {
            Some(state) => state.held(branch).is_some(),
            None => legacy::task(dir).as_ref() == Some(branch),
        };
        while holds() {
            let (lock, path) = lock_of(dir)?;
            match lock.try_lock() {
                Ok(()) if holds() => return Self::locked(repository, dir, lock).map(Some),
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(Error::in_file(&path)(error)),
            }
        }
        Ok(None)
    }

    fn locked(repository: &'a Repository, dir: &Path, lock: File) -> Result<Self> {
        let state = match State::read(dir) {
            Some(state) => state,
            None => {
                let state = State { phase: legacy::phase(repository, dir)?, ..State::default() };
                state.write(dir).map(|()| state)?
            }
        };
        let mut workspace = Self { repository, git: Git::at(dir), state, _lock: lock };
        legacy::convert(&workspace)?;
        repair::recover(&mut workspace).map(|()| workspace)
    }

    pub(crate) fn dir(&self) -> &Path {
        self.git.dir()
    }

    pub(crate) fn git_dir(&self) -> PathBuf {
        self.dir().join(".git")
    }

    /// Records the phase, along with any other change to the state.
    pub(crate) fn enter(&mut self, phase: Phase) -> Result<()> {
        self.state.phase = phase;
        self.record()
    }

    pub(crate) fn record(&self) -> Result<()> {
        let is_recorded = State::read(self.dir()).as_ref() == Some(&self.state);
        if is_recorded { Ok(()) } else { self.state.write(self.dir()) }
    }

    /// Takes the task that has moved in as this workspace's, with any settings that `setup` added.
    pub(crate) fn hold(&mut self, held: Held) -> Result<()> {
        let clone = self.private_clone()?;
        if fs::read(self.git_dir().join("config")).ok() != Some(clone.config_file(&[])) {
            let (given, mut now) = (clone.settings(), self.git.local_config()?.settings().to_vec());
            now.retain(|setting| !given.contains(setting));
            self.state.settings = now;
        }
        self.enter(Phase::Holding(held))
    }

    /// Shows the agent where the base is now, and changes nothing else.
    pub(crate) fn update_base(&mut self, base: &CommitId) -> Result<()> {
        if self.state.bases.last() == Some(base) {
            return Ok(());
        }
        let (mut names, local) = (self.repository.base_refs(), self.repository.base_ref());
        let refs = self.git.refs(&[&local])?;
        // The agent may be on its copy of the base, or have committed to it.
        let has_own_commits = refs.get(&local).is_some_and(|tip| !self.state.bases.contains(tip));
        if refs.checkout(&local).is_some() || has_own_commits && !self.state.bases.is_empty() {
            names.retain(|name| *name != local);
        }
        self.git
            .update_refs(&Vec::from_iter(names.iter().map(|name| RefUpdate::set(name, base))))?;
        self.state.bases.push(base.clone());
        self.record()
    }

    /// Looks at the files, after undoing whatever hides a change or would pass for one.
    pub(crate) fn survey(&self) -> Result<Survey> {
        let index = self.git.index()?;
        self.git.unhide(&index)?;
        let (gitlinks, mut status) = (submodules::list(&self.git, &index)?, self.git.status()?);
        // A rebase leaves submodules as they were, and staging one would undo the base's change.
        let (mut behind, mut dropped) = (Vec::new(), Vec::new());
        for gitlink in gitlinks.iter().filter(|link| status.unstaged.contains(&link.path)) {
            behind.extend(gitlink.is_left_behind()?.then_some(gitlink));
        }
        for dir in status.nested.iter().map(|path| self.dir().join(path)) {
            dropped.extend(submodules::is_untouched(&dir)?.then_some(dir));
        }
        if !behind.is_empty() || !dropped.is_empty() {
            dropped.iter().try_for_each(|dir| disk::remove(dir))?;
            self.check_out_submodules(&behind)?;
            status = self.git.status()?;
        }
        Ok(Survey { status, gitlinks, index })
    }

    pub(crate) fn unfinished_operation(&self) -> Option<&'static str> {
        clone::unfinished_operation(&self.git_dir())
    }

    /// The paths of `copy` that a task which began at `start` must not commit.
    pub(crate) fn private_paths(&self, start: Option<&CommitId>) -> Result<Vec<PathBuf>> {
        let top = &self.repository.layout.top;
        copies::expand(&self.git, top, &self.state.copy, &Vec::from_iter(start))
    }

    /// The tip of the user's branch, if someone else has put commits there that `tip` lacks.
    pub(crate) fn added_by_others(
        &self,
        held: &Held,
        refs: &TaskRefs,
        tip: &CommitId,
    ) -> Result<Option<CommitId>> {
        match refs.tip().filter(|theirs| held.published.as_ref() != Some(*theirs)) {
            Some(theirs) if !self.git.contains(tip, theirs)? => Ok(Some(theirs.clone())),
            Some(_) | None => Ok(None),
        }
    }

    /// Tells the task's commits from those of any base that its agent could have seen.
    pub(crate) fn own_work(
        &self,
        site: &Site,
        refs: &TaskRefs,
        tip: &CommitId,
        dependencies: &[CommitId],
    ) -> Result<OwnWork> {
        let repository = self.repository;
        let start = refs.start().or(site.start.as_ref());
        let mut others = Others::new(start, &repository.base_among(&refs.all)?);
        others.foreign.extend(site.start.iter().chain(dependencies).cloned());
        others.former_bases.extend(self.state.bases.iter().cloned());
        for name in repository.base_refs() {
            others.former_bases.extend(read_reflog(&repository.layout.common, &name));
        }
        if let Some(name) = repository.tracking_ref(&repository.base) {
            others.former_bases.extend(read_reflog(&self.git_dir(), &name));
        }
        others.earlier_tip = self.state.held(&site.branch).and_then(|held| held.published.clone());
        OwnWork::find(&self.history()?, tip, &others)
    }

    /// Puts `HEAD` on the task's branch at a commit, and changes no file.
    pub(crate) fn attach(&self, branch: &Branch, commit: &CommitId) -> Result<()> {
        let name = branch_ref(branch);
        self.git.update_refs(&[RefUpdate::set(&name, commit)])?;
        disk::write(&self.git_dir().join("HEAD"), format!("ref: {name}\n"))
    }

    /// Whether it is on the branch at this commit, with nothing changed.
    pub(crate) fn is_exactly_at(&self, branch: &Branch, commit: &CommitId) -> Result<bool> {
        let Status { head, branch: current, is_dirty, .. } = self.git.status_with_submodules()?;
        let is_there = head.as_ref() == Some(commit) && current == Some(branch.name());
        Ok(is_there && !is_dirty && self.unfinished_operation().is_none())
    }

    /// Goes back to the work as it was committed.
    fn discard_changes(&self, held: &Held) -> Result<()> {
        let Some(commit) = &held.published else { return Ok(()) };
        if self.is_exactly_at(&held.branch, commit)? {
            return Ok(());
        }
        clone::abandon_operations(&self.git_dir())?;
        self.attach(&held.branch, commit).and_then(|()| self.restore_files(commit))
    }

    /// Makes the files those of a commit. What `setup` made and git ignores stays.
    pub(crate) fn restore_files(&self, commit: &CommitId) -> Result<()> {
        self.git.check_out(commit)?;
        // An untracked `.gitignore` hides files from the round that removes it.
        if checkout::clean(&self.git, false)? {
            checkout::clean(&self.git, false)?;
        }
        let gitlinks = submodules::list(&self.git, &self.git.index()?)?;
        let mut changed = Vec::new();
        for gitlink in &gitlinks {
            let is_changed = gitlink.has_changes()? || gitlink.current()? != gitlink.commit;
            changed.extend(is_changed.then_some(gitlink));
        }
        self.check_out_submodules(&changed).map(drop)
    }

    fn history(&self) -> Result<History<'_>> {
        let scratch = self.dir().with_added_extension("merge");
        Ok(History { git: &self.git, config: self.repository.config()?, scratch })
    }

    fn check_out_submodules(&self, gitlinks: &[&Gitlink]) -> Result<Vec<String>> {
        let clone = self.private_clone()?;
        let origin =
            clone.settings().into_iter().find(|setting| setting.key == "remote.origin.url");
        let url = origin.map_or_else(
            || self.repository.layout.top.display().to_string(),
            |origin| String::from_utf8_lossy(&origin.value).into_owned(),
        );
        let parent = Parent { git: &self.git, source: clone.source, url: &url, depth: 0 };
        submodules::check_out(parent, gitlinks)
    }

    /// The user's tags and remote branches, any of their refs named in `more`, and the base.
    fn given_refs(&self, base: &CommitId, mut more: Vec<String>) -> Result<Refs> {
        more.extend(["refs/tags", "refs/remotes"].map(str::to_owned));
        let mut refs = self.repository.git.refs(&more)?;
        refs.insert(self.repository.base_ref(), base);
        Ok(refs)
    }

    fn private_clone(&self) -> Result<PrivateClone<'_>> {
        let source = Source { layout: &self.repository.layout, config: self.repository.config()? };
        Ok(PrivateClone { top: self.dir(), git_dir: self.git_dir(), source: Some(source) })
    }

    /// A `.git` that is made beside the workspace, so that a half-made one is never in it.
    fn draft(&self) -> Result<PrivateClone<'_>> {
        let git_dir = self.dir().with_added_extension("draft");
        disk::remove(&git_dir)?;
        Ok(PrivateClone { git_dir, ..self.private_clone()? })
    }

    fn install(&self, draft: &Path) -> Result<()> {
        disk::remove(&self.git_dir())?;
        disk::rename(draft, &self.git_dir()).and_then(|()| self.record())
    }

    fn new_kept_dir(&self) -> PathBuf {
        let owner = match &self.state.phase {
            Phase::Holding(held) => short_name(&held.branch),
            Phase::Scratch | Phase::Idle(_) => "stray".to_owned(),
        };
        let now = Timestamp::from(SystemTime::now()).as_millis();
        self.repository.shared_file("kept").join(format!("{owner}-{now}"))
    }

    pub(crate) fn note_strays(&mut self, places: impl IntoIterator<Item = String>) -> Result<()> {
        self.state.strays.extend(places);
        self.record()
    }
}

fn lock_of(dir: &Path) -> Result<(File, PathBuf)> {
    let path = dir.with_added_extension("lock");
    let runner = dir.parent().unwrap_or(dir);
    reveille_os::create_private_subdir(runner, 0).map_err(Error::in_file(runner))?;
    Ok((disk::lock_file(&path)?, path))
}
