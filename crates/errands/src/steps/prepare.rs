//! Putting a task's work so far in its worker's workspace.

use reveille_core::CommitId;
use reveille_core::errand::{Branch, Brief, Outcome, Revision, Runner};

use super::Job;
use super::foundation::Foundation;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::Merged;
use crate::history::OwnWork;
use crate::repository::landing_mark::LandingMark;
use crate::repository::task_refs::{Position, TaskRefs, stray};
use crate::repository::{remote, share};
use crate::workspace::{self, Held, Stage, Workspace, repair, save};

const STACKED: &str = "This branch begins with another task's commits, which have not landed. Build on them, and do not amend or squash them.";

pub(crate) fn run(job: &Job) -> Result<Outcome> {
    let (Job { plan, site, repository }, branch) = (job, &job.site.branch);
    disk::check_space(&plan.worktrees)?;
    let added_at = plan.brief.added_at.filter(|_| !plan.brief.landed);
    let mark = added_at.map(|added_at| LandingMark::of(plan.errand.task, added_at));
    let shared = share::pattern(repository, branch).filter(|_| site.token > 1);
    let patterns: Vec<String> = mark.iter().map(LandingMark::pattern).chain(shared).collect();
    // Work can begin without the remote. Only landing needs it.
    let base = remote::fetch_base_if_possible(repository, &patterns)?;
    if let Some(mark) = &mark
        && let Some(landing) =
            mark.find(repository, &repository.git.refs(&[&mark.prefix])?, &base)?
    {
        job.follow(&landing);
        return Ok(Outcome::AlreadyLanded(landing));
    }
    collect_from_others(job, branch)?;
    let refs = TaskRefs::read(repository, branch)?;
    let newer = share::fetch_newer(repository, branch, &refs, &base.listing)?;
    let followed_diff = super::review::followed_diff(job)?;
    let mut workspace = job.workspace()?;
    let mut preparation = Preparation { job, base: base.tip, caveats: Vec::new() };
    let resumed = if newer.is_none() { preparation.resume(&mut workspace)? } else { None };
    let (start, published) = match resumed {
        Some(resumed) => resumed,
        None => preparation.move_in(&mut workspace, refs, newer)?,
    };
    let state = &mut workspace.state;
    let (is_new, strays) = (std::mem::take(&mut state.is_new), std::mem::take(&mut state.strays));
    let held = Held { branch: branch.clone(), published, stage: Stage::Working };
    if workspace.state.held(branch).is_some() {
        workspace.enter(workspace::Phase::Holding(held))?;
    } else {
        workspace.hold(held)?;
    }
    let (dir, caveats) = (workspace.dir().display().to_string(), preparation.caveats);
    Ok(Outcome::Prepared { dir, caveats, start: Some(start), is_new, strays, followed_diff })
}

/// Another worker, or a person, may have work on this branch that is not yet saved.
pub(super) fn collect_from_others(job: &Job, branch: &Branch) -> Result<()> {
    for dir in workspace::all_dirs(&job.repository).into_iter().filter(|dir| *dir != job.dir()) {
        if let Some(mut other) = Workspace::open_if_holding(&job.repository, &dir, branch)? {
            save::release(&mut other, job.site)?;
        }
    }
    Ok(())
}

struct Preparation<'a> {
    job: &'a Job<'a>,
    base: CommitId,
    caveats: Vec<String>,
}

/// The task's start, and where the workspace last agreed with its branch.
type Prepared = (CommitId, Option<CommitId>);

impl Preparation<'_> {
    /// Goes on with a workspace that still has the task, and leaves its files as they are.
    fn resume(&self, workspace: &mut Workspace) -> Result<Option<Prepared>> {
        let (Job { plan, site, repository }, branch) = (self.job, &self.job.site.branch);
        if workspace.state.held(branch).is_some() && repair::is_damaged(workspace)? {
            repair::rebuild(workspace)?;
        }
        let Some(held) = workspace.state.held(branch).cloned() else { return Ok(None) };
        let refs = TaskRefs::read(repository, branch)?;
        let (Some(tip), Some(published)) = (refs.tip(), &held.published) else { return Ok(None) };
        let is_to_move = plan.brief.is_behind && workspace.unfinished_operation().is_none();
        if is_to_move || tip != published && workspace.is_exactly_at(branch, published)? {
            return Ok(None);
        }
        workspace.update_base(&self.base)?;
        let start = match refs.start() {
            Some(start) => start.clone(),
            None => self.own_work(site.start.as_ref(), published)?.start,
        };
        let position =
            Position { start: Some(start.clone()), tip: tip.clone(), saved: refs.saved().cloned() };
        let updates =
            [refs.updates(repository, &position)?, share::updates(repository, site, &position)];
        repository.update_refs(&updates.concat())?;
        Ok(Some((start, held.published)))
    }

    fn move_in(
        &mut self,
        workspace: &mut Workspace,
        mut refs: TaskRefs,
        newer: Option<Position>,
    ) -> Result<Prepared> {
        let (Job { plan, site, repository }, branch) = (self.job, &self.job.site.branch);
        let held = workspace.state.held(branch).cloned();
        let is_back = held.is_some();
        if let Some(held) = held {
            // The task has come back, so its branch is wanted even if it has been deleted.
            workspace.enter(workspace::Phase::Holding(Held { stage: Stage::Working, ..held }))?;
        }
        let unchanged_at = save::keep_work(workspace, Some(site))?;
        if is_back {
            refs = TaskRefs::read(repository, branch)?;
        }
        let mut replaced = Vec::new();
        if let Some(newer) = &newer {
            for ours in refs.tip().into_iter().chain(refs.saved()) {
                if !repository.git.contains(newer.saved.as_ref().unwrap_or(&newer.tip), ours)? {
                    replaced.push(ours.clone());
                }
            }
        }
        let earlier = match newer.or(refs.position()) {
            Some(position) => Some(position),
            None => match self.inherited(&refs)? {
                Some(position) => Some(position),
                None => self.without_branch(&refs)?,
            },
        };
        let mut position = self.continue_from(earlier, &mut replaced)?;
        if plan.brief.is_behind {
            position = self.onto_base(&position)?.unwrap_or(position);
        }
        let strays: Vec<_> = replaced.iter().map(stray).collect();
        let moves = refs.updates(repository, &position)?;
        let shared = share::updates(repository, site, &position);
        repository.update_refs(&[&strays[..], &moves, &shared].concat())?;
        workspace.state.strays.extend(strays.into_iter().map(|update| update.name));

        let missing = workspace::move_in(workspace, unchanged_at, branch, &position, &self.base)?;
        self.caveats.extend(missing);
        self.caveats.extend(workspace::kept_dirs(repository, branch).iter().map(|dir| {
            format!("What git could not save of this task's earlier work is in {}.", dir.display())
        }));
        self.caveats.extend(plan.brief.is_stacked().then(|| STACKED.to_owned()));
        if let Err(failure) = self.job.set_up()? {
            disk::check_space(&plan.worktrees)?;
            // A person can do without it, or mend it.
            let is_for_agent = !matches!(plan.runner, Runner::Person(_));
            if is_for_agent && position.tip == self.base && position.saved.is_none() {
                return Err(Error::SetupFailsOnBase(failure));
            }
            self.caveats.push(format!(
                "Setting this branch up failed, perhaps because of the work on it: {failure}"
            ));
        }
        Ok((position.start.unwrap_or_else(|| self.base.clone()), Some(position.tip)))
    }

    /// For a follow-up that has yet to start, all of the work that it takes over, committed or not.
    fn inherited(&self, own: &TaskRefs) -> Result<Option<Position>> {
        let Job { plan, repository, .. } = self.job;
        let is_new = own.start().is_none() && own.saved().is_none() && !plan.brief.landed;
        let Some(branch) = plan.brief.inherited.as_ref().filter(|_| is_new) else {
            return Ok(None);
        };
        collect_from_others(self.job, branch)?;
        Ok(TaskRefs::read(repository, branch)?.position())
    }

    /// What is left of work whose branch has gone from the user's repository.
    fn without_branch(&mut self, refs: &TaskRefs) -> Result<Option<Position>> {
        let (Job { plan, repository, .. }, saved) = (self.job, refs.saved().cloned());
        let mut tip = plan.brief.commit.clone().filter(|_| !plan.brief.landed);
        if let Some(commit) = &tip
            && !self.job.obtain_locally(commit)?
        {
            self.caveats.push(format!("This task's earlier commit {commit} no longer exists."));
            tip = None;
        }
        if tip.is_none() {
            tip = repository
                .git
                .read_commits(&saved)?
                .pop()
                .and_then(|mut saved| saved.parents.pop());
        }
        let tip = tip.or(saved.as_ref().map(|_| self.base.clone()));
        Ok(tip.map(|tip| Position { start: refs.start().cloned(), tip, saved }))
    }

    /// Adds to `replaced` what is saved and cannot be restored.
    fn continue_from(
        &mut self,
        earlier: Option<Position>,
        replaced: &mut Vec<CommitId>,
    ) -> Result<Position> {
        if let Some(Position { start, tip, mut saved }) = earlier {
            let read = self.job.repository.git.read_commits(&saved)?;
            if let Some(misfit) = read.into_iter().find(|saved| saved.parents != [tip.clone()]) {
                let (name, commit) = (stray(&misfit.id).name, misfit.id);
                self.caveats.push(format!(
                    "Earlier changes that do not fit on this branch are in commit {commit} ({name})."
                ));
                replaced.push(commit);
                saved = None;
            }
            let start = start.or(self.job.site.start.clone());
            let own = self.own_work(start.as_ref(), &tip)?;
            if !own.commits.is_empty() || saved.is_some() {
                let start = if own.doubtful.is_empty() { Some(own.start) } else { start };
                return Ok(Position { start, tip, saved });
            }
        }
        let start = self.base_with_dependencies()?;
        Ok(Position { start: Some(start.clone()), tip: start, saved: None })
    }

    /// The same work on the base's tip, if all of it goes there cleanly.
    fn onto_base(&mut self, position: &Position) -> Result<Option<Position>> {
        let (Position { start, tip, saved }, history) = (position, self.job.history()?);
        let (git, own) = (history.git, self.own_work(start.as_ref(), tip)?);
        let Brief { dependencies, stands_on_one, .. } = &self.job.plan.brief;
        let is_there = match &dependencies[..] {
            [] => own.start == self.base,
            [lower] if *stands_on_one => own.start == *lower,
            _ => git.contains(&own.start, &self.base)?,
        };
        if is_there || !own.doubtful.is_empty() {
            return Ok(None);
        }
        let onto = git.revision(self.base_with_dependencies()?.as_str())?;
        let Ok(Revision { commit: moved, .. }) = self.job.move_onto(&own, &onto)? else {
            return Ok(None);
        };
        let merge = |saved| git.merge(&history.scratch, std::slice::from_ref(tip), &moved, saved);
        let saved = match saved.as_ref().map(merge).transpose()? {
            Some(Merged::Clean(tree)) => Some(git.record_tree(
                &tree,
                &[&moved],
                &history.describe("Uncommitted changes\n"),
            )?),
            Some(Merged::Conflicted { .. }) => return Ok(None),
            None => None,
        };
        Ok(Some(Position { start: Some(onto.commit), tip: moved, saved }))
    }

    fn base_with_dependencies(&mut self) -> Result<CommitId> {
        let Foundation { commit, missing, conflicting } = Foundation::of(self.job, &self.base)?;
        self.caveats.extend(missing.iter().map(|commit| {
            format!("This task comes after one whose commit {commit} is not in this repository.")
        }));
        self.caveats.extend(conflicting.iter().map(|commit| {
            format!("This task comes after one whose work conflicts with this branch. First run `git merge {commit}`, and resolve that.")
        }));
        Ok(commit)
    }

    fn own_work(&self, start: Option<&CommitId>, tip: &CommitId) -> Result<OwnWork> {
        self.job.own_work(start, tip, &self.base)
    }
}
