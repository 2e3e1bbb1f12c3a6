//! One file for each purpose of an errand that works in git.

pub(crate) mod announce;
pub(crate) mod check;
pub(crate) mod combine;
pub(crate) mod commit;
mod foundation;
pub(crate) mod inspect;
pub(crate) mod move_base;
pub(crate) mod prepare;
pub(crate) mod rehearse;
pub(crate) mod restack;
pub(crate) mod review;
pub(crate) mod shelve;
pub(crate) mod throwaway;

use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::{Branch, Landing, Site};

use crate::Plan;
use crate::error::Result;
use crate::git::{Git, twice};
use crate::history::{History, Others, OwnWork};
use crate::repository::task_refs::Position;
use crate::repository::{Repository, local_base, remote, share};
use crate::shell::{CommandFailure, Shell};
use crate::workspace::{self, Workspace, save};

/// An errand, with its repository open.
pub(crate) struct Job<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) site: &'a Site,
    pub(crate) repository: Repository,
}

impl<'a> Job<'a> {
    pub(crate) fn new(plan: &'a Plan, site: &'a Site) -> Result<Self> {
        Ok(Self { plan, site, repository: Repository::open(&site.repo, &plan.worktrees)? })
    }

    fn dir(&self) -> PathBuf {
        workspace::dir_of(&self.repository, &self.plan.runner)
    }

    fn workspace(&self) -> Result<Workspace<'_>> {
        Workspace::open(&self.repository, &self.dir())
    }

    fn shell(&self) -> Shell<'_> {
        Shell::in_workspace(self.plan, self.dir(), &self.repository)
    }

    fn set_up(&self) -> Result<Result<(), CommandFailure>> {
        let Some(script) = &self.site.repo.setup else { return Ok(Ok(())) };
        Ok(self.shell().run(script)?.map(drop))
    }

    /// For making commits in the user's repository.
    fn history(&self) -> Result<History<'_>> {
        let (git, scratch) = (&self.repository.git, self.dir().with_added_extension("merge"));
        Ok(History { git, config: self.repository.config()?, scratch })
    }

    /// The task's own commits up to `tip`.
    fn own_work(
        &self,
        start: Option<&CommitId>,
        tip: &CommitId,
        base: &CommitId,
    ) -> Result<OwnWork> {
        let mut others = Others::new(start, base);
        others.foreign.extend(self.site.start.iter().cloned().chain(self.plan.brief.others()));
        OwnWork::find(&self.history()?, tip, &others)
    }

    /// Puts a commit in the runner's workspace, for a command or a hook to run on. Also returns a
    /// sentence for each submodule that could not be fetched.
    fn workspace_at(
        &self,
        branch: &Branch,
        commit: &CommitId,
    ) -> Result<(Workspace<'_>, Vec<String>)> {
        let mut workspace = self.workspace()?;
        save::keep_work(&mut workspace, Some(self.site))?;
        let position = Position { start: None, tip: commit.clone(), saved: None };
        let missing =
            workspace::move_in(&mut workspace, branch, &position, &self.repository.known_base()?)?;
        Ok((workspace, missing))
    }

    /// After a landing on the remote, the user's own branch follows only if it can.
    fn follow(&self, landing: &Landing) {
        if self.repository.remote().is_some() {
            twice(|| local_base::follow(&self.repository, &landing.new)).ok();
        }
    }

    /// Whether the user's repository has a task's commit, after looking for it everywhere.
    fn obtain(&self, branch: &Branch, commit: &CommitId) -> Result<bool> {
        if self.obtain_locally(commit)? {
            return Ok(true);
        }
        share::fetch_all(&self.repository, branch)?;
        self.repository.git.has(commit)
    }

    /// The same for the errand's own task. Work that was shared by another host may build on a base
    /// that this one has not seen.
    fn obtain_with_base(&self, commit: &CommitId) -> Result<bool> {
        let repository = &self.repository;
        Ok(self.obtain(&self.site.branch, commit)?
            || remote::fetch_base(repository, &[]).and_then(|_| repository.git.has(commit))?)
    }

    /// A workspace still has its commits after the user's repository has been cloned again.
    fn obtain_locally(&self, commit: &CommitId) -> Result<bool> {
        let git = &self.repository.git;
        if git.has(commit)? {
            return Ok(true);
        }
        // A workspace that is damaged is passed over, as it has nothing to give.
        let gives = |dir: &PathBuf| {
            twice(|| Git::at(dir).has(commit)).unwrap_or(false)
                && twice(|| git.import(&dir.join(".git"), &[commit])).is_ok()
        };
        Ok(workspace::all_dirs(&self.repository).iter().any(gives))
    }
}
