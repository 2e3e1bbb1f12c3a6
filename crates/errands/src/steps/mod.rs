//! One file for each purpose of an errand that works in git.

pub(crate) mod announce;
pub(crate) mod check;
pub(crate) mod combine;
pub(crate) mod commit;
pub(crate) mod find_merge;
mod foundation;
pub(crate) mod inspect;
pub(crate) mod move_base;
pub(crate) mod prepare;
pub(crate) mod publish;
mod push;
pub(crate) mod rehearse;
pub(crate) mod restack;
pub(crate) mod revert;
pub(crate) mod review;
pub(crate) mod shelve;
mod take_in;
pub(crate) mod throwaway;

use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::{Branch, Feedback, Landing, Revision, Site};

use crate::error::Result;
use crate::git::{Git, Push, Pushed, RefUpdate, twice};
use crate::history::{History, Others, OwnWork, Replayed, Style};
use crate::repository::task_refs::{Position, TaskRefs, branch_ref};
use crate::repository::{Repository, local_base, remote, share};
use crate::shell::{CommandFailure, Shell};
use crate::workspace::{self, Workspace, save};
use crate::{Plan, disk, walls};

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

    /// Whether work is put on `onto` by a merge, and not by a rebase. Once it is on a pull request,
    /// it is rebased only to be rid of what was under it, and only if nobody else has pushed to it.
    fn must_merge(&self, own: &OwnWork, onto: &CommitId) -> Result<bool> {
        let Some(published) = &self.plan.brief.published else { return Ok(false) };
        Ok(published.kept.is_some() || self.repository.git.contains(onto, &own.start)?)
    }

    /// The task's work on top of another commit. No ref moves.
    fn move_onto(&self, own: &OwnWork, onto: &Revision) -> Result<Result<Revision, Feedback>> {
        let history = self.history()?;
        let moved = match self.must_merge(own, &onto.commit)? {
            true => history.merge(std::slice::from_ref(&own.start), &own.tip, &onto.commit)?,
            false => own.replay(&history, onto, Style { squash: false, trailer: None })?,
        };
        Ok(match moved {
            Replayed::Copied(last) | Replayed::Squashed(last) => Ok(last),
            Replayed::Conflict(files) => Err(self.conflict(own, &onto.commit, &files)?),
        })
    }

    /// What its agent is told, if the work cannot be put on `onto`.
    fn conflict(&self, own: &OwnWork, onto: &CommitId, files: &[PathBuf]) -> Result<Feedback> {
        let (onto, files) = (onto.clone(), disk::list(files));
        Ok(match self.must_merge(own, &onto)? {
            true => Feedback::MergeConflict { with: onto, files },
            false => Feedback::Conflict { onto, start: Some(own.start.clone()), files },
        })
    }

    /// Moves the task's branch, and returns whether other hosts can fetch it.
    fn move_branch(
        &self,
        refs: &TaskRefs,
        position: &Position,
        more: Vec<RefUpdate>,
    ) -> Result<bool> {
        let Self { site, repository, .. } = self;
        let updates =
            [more, refs.updates(repository, position)?, share::updates(repository, site, position)];
        repository.update_refs(&updates.concat())?;
        Ok(share::push_if_possible(repository, site, position))
    }

    /// Pushes the task's branch from a workspace that is at its tip, with the user's `pre-push`.
    /// With `lease`, it may replace what the remote has, but only if that is exactly this.
    fn push_branch(
        &self,
        workspace: &Workspace,
        tip: &CommitId,
        lease: Option<Option<&CommitId>>,
    ) -> Result<Result<(), Feedback>> {
        let (Self { plan, site, repository }, name) = (self, branch_ref(&self.site.branch));
        let Some(remote) = repository.remote() else { return Ok(Ok(())) };
        remote::list(repository, remote, std::slice::from_ref(&name))?;
        // `setup` has run the work's own code, which may have moved the branch.
        workspace.attach(&site.branch, tip)?;
        let source = if walls::are_up() { tip.as_str() } else { &name };
        let (refspecs, hook_time) = (vec![format!("{source}:{name}")], Some(plan.errand.timeout));
        let lease = lease.map(|there| (name.as_str(), there));
        match self.push(workspace, &Push { remote, refspecs, lease, hook_time })? {
            Pushed::Accepted => remote::note_pushed(repository, &site.branch.name(), tip).map(Ok),
            Pushed::RefusedHere(words) | Pushed::RefusedThere(words) => {
                Ok(Err(Feedback::PushRefused(words)))
            }
            Pushed::Declined(error) => Err(error),
        }
    }

    /// Puts a commit in the runner's workspace, for a command or a hook to run on. Also returns a
    /// sentence for each submodule that could not be fetched.
    fn workspace_at(
        &self,
        branch: &Branch,
        commit: &CommitId,
    ) -> Result<(Workspace<'_>, Vec<String>)> {
        let mut workspace = self.workspace()?;
        let unchanged_at = save::keep_work(&mut workspace, Some(self.site))?;
        let position = Position { start: None, tip: commit.clone(), saved: None };
        let base = self.repository.known_base()?;
        let missing = workspace::move_in(&mut workspace, unchanged_at, branch, &position, &base)?;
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
                && twice(|| self.repository.import(&dir.join(".git"), &[commit])).is_ok()
        };
        Ok(workspace::all_dirs(&self.repository).iter().any(gives))
    }
}
