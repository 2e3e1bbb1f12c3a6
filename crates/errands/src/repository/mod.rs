//! The user's repository: its base, its remote, and the refs that Reveille keeps in it.

mod import;
pub(crate) mod landing_mark;
pub(crate) mod local_base;
mod locks;
pub(crate) mod remote;
pub(crate) mod share;
pub(crate) mod task_refs;

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;
use reveille_core::settings::Repo;
use reveille_core::text::digest;

use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Config, Git, Layout, RefUpdate, Refs};

pub(crate) struct Repository {
    pub(crate) spec: Repo,
    pub(crate) git: Git,
    pub(crate) layout: Layout,
    pub(crate) base: String,
    /// The name of each runner's workspace of it.
    pub(crate) slug: String,
    pub(crate) worktrees: PathBuf,
    config: OnceCell<Config>,
}

impl Repository {
    pub(crate) fn open(repo: &Repo, worktrees: &Path) -> Result<Self> {
        let path = Path::new(&repo.path);
        let layout = Layout::of(path).ok_or_else(|| Error::NoRepository(path.to_owned()))?;
        let (git, name) = (layout.git(), path.file_name().unwrap_or_default().to_string_lossy());
        let slug = format!("{name}-{:06x}", digest(repo.path.as_bytes()) >> 40);
        reveille_os::create_private_subdir(worktrees, 0).map_err(Error::in_file(worktrees))?;
        let remembered = worktrees.join(format!(".{slug}.base"));
        let base = match repo.base.clone().or_else(|| fs::read_to_string(&remembered).ok()) {
            Some(base) => base,
            None => {
                let base = default_branch(&git)?;
                // Two runners may find this out together, and each writes the same.
                let draft = remembered.with_extension(std::process::id().to_string());
                fs::write(&draft, &base)
                    .and_then(|()| fs::rename(draft, &remembered))
                    .map_err(Error::in_file(&remembered))?;
                base
            }
        };
        let (spec, worktrees) = (repo.clone(), worktrees.to_owned());
        Ok(Self { spec, git, layout, base, slug, worktrees, config: OnceCell::new() })
    }

    pub(crate) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = self.git.config()?;
        Ok(self.config.get_or_init(|| config))
    }

    /// Whether a workspace could have one of these hooks.
    pub(crate) fn may_have_hook(&self, names: &[&str]) -> Result<bool> {
        let is_there = |name: &&str| self.layout.common.join("hooks").join(name).exists();
        Ok(names.iter().any(is_there) || self.config()?.path("core.hookspath").is_some())
    }

    pub(crate) fn remote(&self) -> Option<&str> {
        self.spec.push.as_deref()
    }

    pub(crate) fn base_ref(&self) -> String {
        format!("refs/heads/{}", self.base)
    }

    /// The ref that follows a branch of the remote.
    pub(crate) fn tracking_ref(&self, branch: &str) -> Option<String> {
        // `push` may also be a path, of which no ref can be made.
        let is_name = |remote: &&str| {
            !remote.contains([':', '~', '\\'])
                && remote.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
        };
        Some(format!("refs/remotes/{}/{branch}", self.remote().filter(is_name)?))
    }

    /// The refs that can say where the base is. The first that exists is right.
    pub(crate) fn base_refs(&self) -> Vec<String> {
        self.tracking_ref(&self.base).into_iter().chain([self.base_ref()]).collect()
    }

    /// As of the last fetch, if there is a remote.
    pub(crate) fn known_base(&self) -> Result<CommitId> {
        self.base_among(&self.git.refs(&self.base_refs())?)
    }

    pub(crate) fn base_among(&self, refs: &Refs) -> Result<CommitId> {
        let found = self.base_refs().iter().find_map(|name| refs.get(name)).cloned();
        let repo = self.git.dir().to_owned();
        found.ok_or_else(|| Error::NoBase { repo, base: self.base.clone() })
    }

    /// Whether a commit, which need not exist, is in the history of `base`.
    pub(crate) fn is_on(&self, base: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(base == commit || self.git.has(commit)? && self.git.contains(base, commit)?)
    }

    /// Moves refs in such a way that a kill leaves no lock in anyone's way.
    pub(crate) fn update_refs(&self, updates: &[RefUpdate]) -> Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        let guard = locks::Guard::take(self, "refs")?;
        let mut locks = Vec::new();
        for RefUpdate { name, new, .. } in updates {
            let lock = self.layout.common.join(format!("{name}.lock"));
            // Only Reveille moves these, and only under the guard, so any lock on one is stale.
            if name.starts_with("refs/reveille/") || name.starts_with("refs/heads/reveille/") {
                disk::remove(&lock)?;
            }
            locks.push(lock);
            if new.is_none() {
                let packed = ["packed-refs.lock", "packed-refs.new"];
                locks.extend(packed.map(|name| self.layout.common.join(name)));
            }
        }
        guard.run(&self.git, locks, None, |git| git.update_refs(updates))
    }

    /// One of the files that all runners share for this repository.
    pub(crate) fn shared_file(&self, kind: &str) -> PathBuf {
        shared_file(&self.worktrees, &self.slug, kind)
    }
}

pub(crate) fn shared_file(worktrees: &Path, slug: &str, kind: &str) -> PathBuf {
    worktrees.join(format!(".{slug}.{kind}"))
}

/// The branch that happens to be checked out is the last resort.
pub(crate) fn default_branch(git: &Git) -> Result<String> {
    const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
    let refs = git.refs(&[ORIGIN_HEAD, "refs/heads"])?;
    let origins = refs.target(ORIGIN_HEAD).and_then(|to| to.strip_prefix("refs/remotes/origin/"));
    let current = git.current_branch()?;
    let mut candidates = origins.into_iter().chain(["main", "master"]).chain(current.as_deref());
    let found = candidates.find(|name| refs.get(&format!("refs/heads/{name}")).is_some());
    found.map(str::to_owned).ok_or_else(|| Error::NoDefaultBranch { repo: git.dir().to_owned() })
}
