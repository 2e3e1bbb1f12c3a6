//! Looking at a task's own commits for concerns. It needs no workspace, and moves no ref.

use std::collections::BTreeMap;

use reveille_concerns::{
    Change, Content, Edit, Mixture, Version, Work, is_recipe_file, reading_order,
};
use reveille_core::CommitId;
use reveille_core::concern::{Experiment, Inspection};
use reveille_core::errand::{Feedback, Outcome};

use super::Job;
use crate::error::Result;
use crate::git::{Git, Sizes, TreeChange, TreeEntry};
use crate::history::{Others, OwnWork, secrets};
use crate::repository::task_refs::TaskRefs;

/// A larger file is judged by its name and size alone. Secrets are searched for apart from this.
const LARGEST_TEXT_BYTES: u64 = 1 << 20;
/// So are the files that are left once this much has been read.
const ALL_TEXT_BYTES: u64 = 16 << 20;

pub(crate) fn run(job: &Job, rules: &Inspection) -> Result<Outcome> {
    let (git, tip) = (&job.repository.git, &rules.tip);
    if !job.obtain_with_base(tip)? {
        return Ok(Outcome::Refused(Feedback::WorkLost));
    }
    let OwnWork { start, commits, .. } = own_work(job, tip)?;
    let commits: Vec<CommitId> = commits.into_iter().map(|node| node.id).collect();
    let changes = git.tree_changes(&start, tip)?;
    let leaks = if rules.squash {
        secrets::in_squashed(git, &start, &commits, &changes)?
    } else {
        secrets::in_commits(git, &start, &commits)?
    };
    let found = reveille_concerns::inspect(&read_work(git, &start, &changes)?, rules);
    let experiments = found.experiments.into_iter().map(|it| build(job, tip, &changes, it));
    Ok(Outcome::Inspected {
        concerns: leaks.into_concern().into_iter().chain(found.concerns).collect(),
        experiments: experiments.collect::<Result<_>>()?,
    })
}

/// The same commits that would be put on the base.
fn own_work(job: &Job, tip: &CommitId) -> Result<OwnWork> {
    let Job { plan, site, repository } = job;
    let refs = TaskRefs::read(repository, &site.branch)?;
    let start = site.start.as_ref().or(refs.start());
    let mut others = Others::new(start, &repository.base_among(&refs.all)?);
    match start {
        // A start that joins two histories is not an ancestor of the tip, and is fetched apart.
        Some(start) if refs.start() != Some(start) => drop(job.obtain(&site.branch, start)?),
        Some(_) => {}
        None => others.foreign.clone_from(&plan.brief.dependencies),
    }
    OwnWork::find(&job.history()?, tip, &others)
}

fn read_work(git: &Git, start: &CommitId, changes: &[TreeChange]) -> Result<Work> {
    if changes.is_empty() {
        return Ok(Work::default());
    }
    let tree = git.tree(start)?.into_iter();
    let tree: Vec<_> = tree.map(|(path, it)| (path.to_string_lossy().into_owned(), it)).collect();
    let recipes = tree.iter().filter(|(path, _)| is_recipe_file(path));
    let paths: Vec<_> = changes.iter().map(|change| change.path.to_string_lossy()).collect();

    let mut wanted: Vec<(&str, &TreeEntry)> = (paths.iter().zip(changes))
        .flat_map(|(path, change)| change.old.iter().chain(&change.new).map(|it| (&**path, it)))
        .chain(recipes.clone().map(|(path, entry)| (path.as_str(), entry)))
        .collect();
    wanted.sort_by_cached_key(|(path, _)| reading_order(path));
    let sizes = git.blob_sizes(wanted.iter().filter_map(|(_, entry)| entry.blob()))?;
    let (mut chosen, mut names, mut room) = (Sizes::new(), BTreeMap::new(), ALL_TEXT_BYTES);
    for (path, TreeEntry { id, .. }) in wanted {
        if let Some(size) = sizes.get(id).filter(|size| **size <= room.min(LARGEST_TEXT_BYTES))
            && names.insert(id, path).is_none()
        {
            chosen.insert(id.clone(), *size);
            room -= size;
        }
    }
    let mut contents = BTreeMap::new();
    git.read_blobs(&chosen, |id, bytes| {
        contents.insert(id.clone(), Content::of(names.get(id).unwrap_or(&""), bytes));
    })?;

    let version = |TreeEntry { id, .. }: &TreeEntry| Version {
        id: id.as_str().to_owned(),
        bytes: sizes.get(id).copied().unwrap_or(0),
        content: contents.get(id).cloned().unwrap_or(Content::Unread),
    };
    let change =
        |(path, TreeChange { old, new, .. }): (&std::borrow::Cow<str>, &TreeChange)| Change {
            path: path.to_string(),
            old: old.as_ref().map(version),
            new: new.as_ref().map(version),
        };
    let recipes = recipes.filter_map(|(path, entry)| match contents.get(&entry.id)? {
        Content::Text(text) => Some((path.clone(), text.clone())),
        Content::Program | Content::Binary | Content::Unread => None,
    });
    Ok(Work {
        changes: paths.iter().zip(changes).map(change).collect(),
        recipes: recipes.collect(),
        start_paths: tree.iter().map(|(path, _)| path.clone()).collect(),
    })
}

/// Like a candidate, its commit is in the user's repository with no ref, where any checker finds it.
fn build(
    job: &Job,
    tip: &CommitId,
    changes: &[TreeChange],
    mixture: Mixture,
) -> Result<Experiment> {
    let (git, Mixture { of, edits, files }) = (&job.repository.git, mixture);
    let mut entries = Vec::new();
    for (index, TreeChange { path, old, new }) in changes.iter().enumerate() {
        let entry = match (edits.get(&index), new) {
            (Some(Edit::Revert), _) => old.clone(),
            (Some(Edit::Write(text)), Some(new)) => {
                Some(TreeEntry { mode: new.mode.clone(), id: git.write_blob(text.as_bytes())? })
            }
            (Some(Edit::Write(_)), None) | (None, _) => continue,
        };
        entries.push((path.as_path(), entry));
    }
    let index = job.repository.shared_file(&format!("{}.index", job.plan.runner));
    let revision = git.derive_commit(&index, tip, &entries, &format!("An experiment: {of}"))?;
    Ok(Experiment { of, revision, files })
}
