//! Putting the own commits of several tasks on the base's tip, one task on top of another.

use reveille_core::errand::{Entry, Feedback, Landing, Outcome, Placement, Revision};

use super::{Job, find_merge};
use crate::error::Result;
use crate::git::{COMMIT_HOOKS, NewCommit, Refs, Refusal};
use crate::history::{Others, OwnWork, Replayed, Style};
use crate::repository::landing_mark::LandingMark;
use crate::repository::remote::{self, Base};
use crate::repository::task_refs::{branch_ref, pending_ref};
use crate::{disk, walls};

pub(crate) fn find_base(job: &Job) -> Result<Outcome> {
    let base = remote::fetch_base(&job.repository, &[])?;
    job.repository.git.revision(base.tip.as_str()).map(Outcome::FoundBase)
}

pub(crate) fn run(job: &Job, entries: &[Entry]) -> Result<Outcome> {
    let repository = &job.repository;
    let mark = |entry: &Entry| LandingMark::of(entry.task, entry.added_at);
    let patterns: Vec<String> = entries.iter().map(|entry| mark(entry).pattern()).collect();
    let base = remote::fetch_base(repository, &patterns)?;
    let names = entries.iter().flat_map(|entry| {
        let branch = &entry.branch;
        [mark(entry).prefix, branch_ref(branch), pending_ref(branch), branch.start_ref()]
    });
    let refs = repository.git.refs(&names.collect::<Vec<_>>())?;
    let bottom = repository.git.revision(base.tip.as_str())?;
    let (mut top, mut placements) = (bottom.clone(), Vec::new());
    for entry in entries {
        let placement = match earlier_landing(job, entry, &refs, &base)? {
            Some(landing) => {
                job.follow(&landing);
                Placement::AlreadyLanded(landing)
            }
            None => place(job, entry, &refs, &base, &top)?,
        };
        if let Placement::Applied(revision) = &placement {
            top = revision.clone();
        }
        placements.push(placement);
    }
    Ok(Outcome::Combined { base: bottom, placements })
}

fn earlier_landing(job: &Job, entry: &Entry, refs: &Refs, base: &Base) -> Result<Option<Landing>> {
    let mark = LandingMark::of(entry.task, entry.added_at);
    if let Some(landing) = mark.find(&job.repository, refs, base)? {
        return Ok(Some(landing));
    }
    for landing in entry.attempted.iter().filter(|landing| landing.old != landing.new) {
        if job.repository.is_on(&base.tip, &landing.new)? {
            return Ok(Some(landing.clone()));
        }
    }
    find_merge::unrecorded(job, &entry.tip, &base.tip)
}

fn place(job: &Job, entry: &Entry, refs: &Refs, base: &Base, onto: &Revision) -> Result<Placement> {
    let (Entry { branch, tip, .. }, history) = (entry, job.history()?);
    let current = refs.get(&pending_ref(branch)).or(refs.get(&branch_ref(branch)));
    if current != Some(tip) {
        // A start that joins two histories is not an ancestor of the tip, and is fetched apart.
        if let Some(start) = &entry.start {
            job.obtain(branch, start)?;
        }
        if !job.obtain(branch, tip)? {
            return Ok(Placement::Refused(Feedback::WorkLost));
        }
    }
    if let Some(moved) = current.filter(|current| *current != tip)
        && history.git.contains(moved, tip)?
    {
        return Ok(Placement::Changed(moved.clone()));
    }
    let start = entry.start.as_ref().or(refs.get(&branch.start_ref()));
    let own = OwnWork::find(&history, tip, &Others::new(start, &base.tip))?;
    let style = Style { squash: entry.squash, trailer: Some(entry.task) };
    let last = match own.replay(&history, onto, style)? {
        Replayed::Copied(last) => last,
        Replayed::Squashed(last) => match through_hooks(job, entry, last, onto)? {
            Ok(last) => last,
            Err(Refusal(words)) => return Ok(Placement::Refused(Feedback::CommitRefused(words))),
        },
        Replayed::Conflict(files) => {
            return job.conflict(&own, &onto.commit, &files).map(Placement::Refused);
        }
    };
    Ok(if last.tree == onto.tree { Placement::Empty } else { Placement::Applied(last) })
}

/// Makes a commit again as a person would, since no hook has seen its message or its whole change.
fn through_hooks(
    job: &Job,
    entry: &Entry,
    made: Revision,
    onto: &Revision,
) -> Result<Result<Revision, Refusal>> {
    let repository = &job.repository;
    if !repository.may_have_hook(&COMMIT_HOOKS)? {
        return Ok(Ok(made));
    }
    let (workspace, _) = job.workspace_at(&entry.branch, &made.commit)?;
    // A hook may need what `setup` installs. If that fails, so will the check.
    job.set_up()?.ok();
    workspace.git.reset_index(&made.commit)?;
    workspace.attach(&entry.branch, &onto.commit)?;
    let read = repository.git.read_commits([&made.commit])?;
    let (original, config) = (read.first(), repository.config()?);
    let message = original.map_or(&[][..], |commit| &commit.message);
    if let Err(refusal) =
        workspace.git.commit(&NewCommit { message, original, config }, job.plan.errand.timeout)?
    {
        return disk::check_space(&job.plan.worktrees).map(|()| Err(refusal));
    }
    let last = workspace.git.revision("HEAD")?.commit;
    repository.import(&workspace.git_dir(), &[&last])?;
    if !walls::are_up() {
        return repository.git.revision(last.as_str()).map(Ok);
    }
    // The work's own code has just run, after all who judged it. So only the message is taken.
    let message =
        repository.git.read_commits([&last])?.pop().map(|it| it.message).unwrap_or_default();
    let new = NewCommit { message: &message, original, config };
    repository.git.make_commit(&made.tree, &[&onto.commit], &new).map(Ok)
}
