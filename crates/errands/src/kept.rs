//! The branches and other refs that Reveille has left in a repository, and deleting them.

use std::path::Path;

use reveille_core::errand::Branch;
use reveille_core::settings::Repo;
use reveille_core::{CommitId, TaskId, Timestamp};

use crate::change::with_history;
use crate::error::Result;
use crate::git::{Merged, Refs};
use crate::history::{History, Others, OwnWork};
use crate::repository::Repository;
use crate::repository::landing_mark::LandingMark;
use crate::repository::task_refs::{TaskRefs, pending_ref};

const BRANCHES: &str = "refs/heads/reveille/";
const SAVED: &str = "refs/reveille/saved/";
const STRAYS: &str = "refs/reveille/stray/";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptRef {
    /// In full.
    pub name: String,
    pub kind: RefKind,
    pub commit: CommitId,
    /// What its objects take that the base does not have.
    pub bytes: u64,
    pub is_checked_out: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RefKind {
    Branch(Branch),
    /// What was never committed on this branch.
    Saved(Branch),
    /// Work that belongs to no task.
    Stray,
}

/// How much of a ref's work the base has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnBase {
    All,
    NotAll,
    /// It has no work.
    Empty,
}

pub struct KeptRefs {
    repository: Repository,
}

impl KeptRefs {
    pub fn open(repo: &Repo, worktrees: &Path) -> Result<Self> {
        Ok(Self { repository: Repository::open(repo, worktrees)? })
    }

    /// The name of each runner's workspace of this repository.
    pub fn workspace_name(&self) -> &str {
        &self.repository.slug
    }

    /// A branch of the user's own whose name only begins like ours is left out.
    pub fn list(&self) -> Result<Vec<KeptRef>> {
        let (git, base) = (&self.repository.git, self.repository.known_base()?);
        let (refs, mut kept) = (git.refs(&[BRANCHES, SAVED, STRAYS])?, Vec::new());
        for (name, commit) in refs.iter() {
            let branch_under = |prefix| Branch::from_short_name(name.strip_prefix(prefix)?);
            let kind = (branch_under(BRANCHES).map(RefKind::Branch))
                .or(branch_under(SAVED).map(RefKind::Saved))
                .or(name.starts_with(STRAYS).then_some(RefKind::Stray));
            let Some(kind) = kind else { continue };
            kept.push(KeptRef {
                name: name.to_owned(),
                kind,
                commit: commit.clone(),
                bytes: git.bytes_beyond(commit, &base)?,
                is_checked_out: refs.checkout(name).is_some(),
            });
        }
        Ok(kept)
    }

    /// Work that a person has merged, rebased or squashed onto the base counts too. `task` is the
    /// ref's, with the time of its adding, if that is known.
    pub fn on_base(&self, kept: &KeptRef, task: Option<(TaskId, Timestamp)>) -> Result<OnBase> {
        let (repository, base) = (&self.repository, self.repository.known_base()?);
        let refs = kept.kind.branch().map(|its| TaskRefs::read(repository, its)).transpose()?;
        let start = refs.as_ref().and_then(TaskRefs::start);
        let tip = match (&kept.kind, &refs) {
            // While a branch was checked out, its newest commit went to another ref.
            (RefKind::Branch(_), Some(refs)) => refs.tip().unwrap_or(&kept.commit),
            (_, _) => &kept.commit,
        };
        if Some(tip) == start && *tip == kept.commit {
            return Ok(OnBase::Empty);
        }
        let landed = match task.map(|(id, added_at)| LandingMark::of(id, added_at)) {
            Some(mark) => {
                mark.landed_tip(repository, &repository.git.refs(&[&mark.prefix])?, &base)?
            }
            None => None,
        };
        let has = |history: &History, tip| -> Result<bool> {
            Ok(landed.as_ref() == Some(tip) || has_all_of(history, &base, start, tip)?)
        };
        let has_both = |history: &History| {
            Ok(has(history, tip)? && (*tip == kept.commit || has(history, &kept.commit)?))
        };
        Ok(if with_history(repository, has_both)? { OnBase::All } else { OnBase::NotAll })
    }

    /// It fails if the ref has moved since it was listed. With a branch go the refs that only describe it.
    pub fn delete(&self, kept: &KeptRef) -> Result<()> {
        let mut listed = Refs::default();
        listed.insert(&kept.name, &kept.commit);
        let mut updates = Vec::from_iter(listed.update(&kept.name, None));
        if let RefKind::Branch(branch) = &kept.kind {
            let names = [pending_ref(branch), branch.start_ref(), branch.shared_refs()];
            let others = self.repository.git.refs(&names)?;
            updates.extend(others.iter().filter_map(|(name, _)| others.update(name, None)));
        }
        self.repository.update_refs(&updates)
    }
}

impl RefKind {
    pub fn branch(&self) -> Option<&Branch> {
        match self {
            Self::Branch(branch) | Self::Saved(branch) => Some(branch),
            Self::Stray => None,
        }
    }
}

/// Whether the base has a copy of each commit, or merging them would change nothing.
fn has_all_of(
    history: &History,
    base: &CommitId,
    start: Option<&CommitId>,
    tip: &CommitId,
) -> Result<bool> {
    let (git, own) = (history.git, OwnWork::find(history, tip, &Others::new(start, base))?);
    if own.is_copied_to(history, base)? {
        return Ok(true);
    }
    let [before, after, now] = [&own.start, tip, base].map(|commit| git.revision(commit.as_str()));
    // Commits that cancel out would pass for merged, and may hold something all the same.
    if before?.tree == after?.tree {
        return Ok(false);
    }
    let (now, merged) = (now?, git.merge(&history.scratch, &[own.start], base, tip)?);
    Ok(matches!(merged, Merged::Clean(tree) if tree == now.tree))
}
