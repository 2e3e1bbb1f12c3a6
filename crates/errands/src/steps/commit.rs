//! Committing what an agent has left, and putting its branch in the user's repository.

use std::path::PathBuf;

use reveille_core::CommitId;
use reveille_core::errand::{Feedback, Outcome, Revision};
use reveille_core::text::quote;

use super::Job;
use crate::disk;
use crate::error::Result;
use crate::git::{NewCommit, Refusal, Status};
use crate::history::message;
use crate::repository::share;
use crate::repository::task_refs::{Position, TaskRefs, branch_ref};
use crate::workspace::{Gitlink, Held, Phase, Stage, Workspace, repair};

/// What git says of a file that it will not add.
const UNADDABLE: [&str; 4] =
    ["unable to index file", "invalid path", "unable to add", "can only add regular files"];

/// A state that the agent has left its workspace in, and must put right.
#[derive(Debug, thiserror::Error)]
enum CannotCommit {
    #[error("a {0} is unfinished; finish it or abort it")]
    Unfinished(&'static str),
    #[error("these files are unmerged: {}; resolve them, and `git add` them", disk::list(.0))]
    Unmerged(Vec<PathBuf>),
    #[error(
        "these files have conflict markers: {0}; resolve them, or commit them yourself if they are meant"
    )]
    Markers(String),
    #[error("the workspace has left branch {0}; go back to it, with all of the work")]
    LeftBranch(String),
    #[error("someone else has added to this branch; run `git merge {0}`")]
    AddedTo(CommitId),
    #[error(
        "{} is a nested git repository, whose files cannot be committed here; remove its .git and run `git rm --cached` on it if it was added, or ignore it, or make it a submodule",
        disk::list(.0)
    )]
    Nested(Vec<PathBuf>),
    #[error("submodule {} has uncommitted changes; commit and push them there, or discard them", .0.display())]
    DirtySubmodule(PathBuf),
    #[error("submodule {} is at {commit}, which its remote is not known to have; push that commit, or go back to one that it has", path.display())]
    UnpublishedSubmodule { path: PathBuf, commit: CommitId },
    #[error("a commit on this branch has a file that is only copied here and must never be committed ({}); rewrite the branch without it", disk::list(.0))]
    Private(Vec<PathBuf>),
    #[error(
        "commit {commit} is a changed copy of one that is not this task's; drop it from the branch, and commit any work of yours in it anew. If you amended it, `git reset --soft {start}` keeps your changes"
    )]
    CarriedAlong { commit: CommitId, start: CommitId },
    #[error(
        "this branch no longer has commit {0}, up to which the work is another task's and has not landed; `git reset --soft {0}` puts your changes back on top of it"
    )]
    LeftStack(CommitId),
    #[error("{0}")]
    Refused(String),
}

type Attempt<T> = Result<Result<T, CannotCommit>>;

pub(crate) fn run(job: &Job) -> Result<Outcome> {
    let Job { plan, site, repository } = job;
    disk::check_space(&plan.worktrees)?;
    let mut workspace = job.workspace()?;
    let committed = repair::retrying(&mut workspace, |workspace| {
        let held = workspace.state.held(&site.branch).cloned();
        held.map(|held| commit(job, workspace, held)).transpose()
    })?;
    drop(workspace);
    let (start, tip) = match committed {
        Some(Ok(revisions)) => revisions,
        Some(Err(why)) => {
            disk::check_space(&plan.worktrees)?;
            return Ok(Outcome::Refused(Feedback::CommitRefused(why.to_string())));
        }
        None => return Ok(Outcome::Refused(Feedback::WorkLost)),
    };
    let position =
        Position { start: Some(start.commit.clone()), tip: tip.commit.clone(), saved: None };
    let is_shared = share::push_if_possible(repository, site, &position);
    Ok(Outcome::Committed { start, tip, is_shared })
}

/// Returns the task's start and its tip.
fn commit(job: &Job, workspace: &mut Workspace, held: Held) -> Attempt<(Revision, Revision)> {
    let (Job { plan, site, repository }, git) = (job, workspace.git.clone());
    if let Some(operation) = workspace.unfinished_operation() {
        return Ok(Err(CannotCommit::Unfinished(operation)));
    }
    let survey = workspace.survey()?;
    let head = match head_on_branch(workspace, &held, &survey.status)? {
        Ok(head) => head,
        Err(why) => return Ok(Err(why)),
    };
    let refs = TaskRefs::read(repository, &site.branch)?;
    if let Some(theirs) = workspace.added_by_others(&held, &refs, &head)? {
        return Ok(Err(CannotCommit::AddedTo(theirs)));
    }
    let own = workspace.own_work(site, &refs, &head, &plan.brief.others())?;
    if let Some(commit) = own.doubtful.first() {
        let start = refs.start().unwrap_or(&own.start).clone();
        return Ok(Err(CannotCommit::CarriedAlong { commit: commit.clone(), start }));
    }
    if let Some(start) = refs.start()
        && has_left_stack(job, workspace, &refs, start, &own.start)?
    {
        return Ok(Err(CannotCommit::LeftStack(start.clone())));
    }
    let private = workspace.private_paths(Some(&own.start))?;
    if git.touches(&own.start, &head, &private)? {
        return Ok(Err(CannotCommit::Private(private)));
    }
    let mut nested = survey.status.nested.clone();
    nested.retain(|dir| !private.iter().any(|path| dir.starts_with(path)));
    if let Some(why) = check_repositories(workspace, nested, &survey.gitlinks, &own.start)? {
        return Ok(Err(why));
    }
    let mut tip = git.revision(head.as_str())?;
    if survey.status.is_dirty {
        tip = match commit_changes(job, workspace, tip, &survey.status, &private)? {
            Ok(tip) => tip,
            Err(why) => return Ok(Err(why)),
        };
    }
    repository.import(&workspace.git_dir(), &[&tip.commit, &own.start])?;
    let (base, others) = (repository.base_among(&refs.all)?, plan.brief.others());
    let known = [&own.start, &base].into_iter().chain(&others).chain(&held.published);
    let signed = repository.sign(&tip.commit, &Vec::from_iter(known))?;
    if signed != tip.commit {
        workspace.attach(&site.branch, &signed)?;
    }
    // Which tree a commit has is never taken from a workspace, whose git may say anything.
    let tip = repository.git.revision(signed.as_str())?;
    let start = repository.git.revision(own.start.as_str())?;
    let position = Position { start: Some(own.start), tip: tip.commit.clone(), saved: None };
    let updates =
        [refs.updates(repository, &position)?, share::updates(repository, site, &position)];
    repository.update_refs(&updates.concat())?;
    workspace.state.unshared = None;
    let held = Held { published: Some(position.tip), stage: Stage::Committed, ..held };
    workspace.enter(Phase::Holding(held)).map(|()| Ok((start, tip)))
}

/// Whether work that began at `start` now begins further down, as it does once an agent has squashed
/// the work below into its own. That would then land with it, even if it was rejected.
fn has_left_stack(
    job: &Job,
    workspace: &Workspace,
    refs: &TaskRefs,
    start: &CommitId,
    now: &CommitId,
) -> Result<bool> {
    let (brief, git) = (&job.plan.brief, &workspace.git);
    if !brief.is_stacked() || now == start || brief.foreign.contains(now) {
        return Ok(false);
    }
    let base = job.repository.base_among(&refs.all)?;
    Ok(!git.contains(&base, start)? && (git.contains(start, now)? || git.contains(&base, now)?))
}

/// An agent that has gone on from its branch under another name is brought back to it.
fn head_on_branch(workspace: &Workspace, held: &Held, status: &Status) -> Attempt<CommitId> {
    let (git, name) = (&workspace.git, held.branch.name());
    if !status.unmerged.is_empty() {
        return Ok(Err(CannotCommit::Unmerged(status.unmerged.clone())));
    }
    let Some(head) = status.head.clone() else { return Ok(Err(CannotCommit::LeftBranch(name))) };
    if status.branch.as_ref() != Some(&name) {
        let full_name = branch_ref(&held.branch);
        let local = git.refs(&[&full_name])?;
        if let Some(tip) = local.get(&full_name).or(held.published.as_ref())
            && !git.contains(&head, tip)?
        {
            return Ok(Err(CannotCommit::LeftBranch(name)));
        }
        workspace.attach(&held.branch, &head)?;
    }
    Ok(Ok(head))
}

/// A gitlink must lead to a commit that anyone can get. One that the task found there is let be.
fn check_repositories(
    workspace: &Workspace,
    mut nested: Vec<PathBuf>,
    gitlinks: &[Gitlink],
    start: &CommitId,
) -> Result<Option<CannotCommit>> {
    let paths: Vec<PathBuf> = gitlinks.iter().map(|gitlink| gitlink.path.clone()).collect();
    let at_start = workspace.git.tree_entries(start, &paths)?;
    for gitlink in gitlinks.iter().filter(|link| disk::is_dir(&workspace.dir().join(&link.path))) {
        let path = gitlink.path.clone();
        let before = at_start.get(&path).and_then(Option::as_ref);
        if !gitlink.is_submodule() {
            nested.extend(
                (gitlink.is_populated() || before != Some(&gitlink.commit)).then_some(path),
            );
        } else if gitlink.has_changes()? {
            return Ok(Some(CannotCommit::DirtySubmodule(path)));
        } else {
            let commit = gitlink.current()?;
            if before != Some(&commit) && !gitlink.is_published(&commit)? {
                return Ok(Some(CannotCommit::UnpublishedSubmodule { path, commit }));
            }
        }
    }
    Ok((!nested.is_empty()).then_some(CannotCommit::Nested(nested)))
}

fn commit_changes(
    job: &Job,
    workspace: &Workspace,
    head: Revision,
    status: &Status,
    private: &[PathBuf],
) -> Attempt<Revision> {
    let (git, plan) = (&workspace.git, job.plan);
    match git.stage_all(status) {
        Err(error) if error.says(&UNADDABLE) => {
            return Ok(Err(CannotCommit::Refused(quote(&error.to_string()))));
        }
        staged => staged?,
    }
    git.reset_paths(&head.commit, private)?;
    let tree = git.write_tree()?;
    if tree == head.tree {
        return Ok(Ok(head));
    }
    let marked = git.added_conflict_markers(&head.tree, &tree)?;
    if !marked.is_empty() {
        return Ok(Err(CannotCommit::Markers(quote(&marked.join(", ")))));
    }
    let message = message::for_task(plan.errand.task, &plan.brief);
    let new =
        NewCommit { message: message.as_bytes(), original: None, config: job.repository.config()? };
    if let Err(Refusal(words)) = git.commit(&new, plan.errand.timeout)? {
        // Left staged, a file that the agent then ignores would be committed all the same.
        git.reset_index(&head.commit)?;
        return Ok(Err(CannotCommit::Refused(words)));
    }
    let tip = git.revision("HEAD")?;
    // A hook can stage files of its own.
    if git.touches(&head.commit, &tip.commit, private)? {
        return Ok(Err(CannotCommit::Private(private.to_vec())));
    }
    Ok(Ok(tip))
}
