//! The user's repository, and its base.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use reveille_core::settings::Repo;
use reveille_core::task::Work;
use reveille_core::text::{clip, digest};
use reveille_os::RunError;

use crate::error::{Error, Result};
use crate::git::Git;

pub(crate) struct Repository {
    pub(crate) git: Git,
    pub(crate) base: String,
    pub(crate) remote: Option<String>,
    /// The name of each worker's worktree of it.
    pub(crate) slug: String,
    pub(crate) worktrees: PathBuf,
}

impl Repository {
    pub(crate) fn open(repo: &Repo, worktrees: &Path) -> Result<Self> {
        let git = Git(PathBuf::from(&repo.path));
        let name = git.0.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let slug = format!("{name}-{:06x}", digest(repo.path.as_bytes()) >> 40);
        reveille_os::create_private_subdir(worktrees, 0).map_err(Error::in_file(worktrees))?;
        let remembered = worktrees.join(format!(".{slug}.base"));
        let base = match repo.base.clone().or_else(|| fs::read_to_string(&remembered).ok()) {
            Some(base) => base,
            None => {
                let base = default_branch(&git)?;
                // Two workers may find this out together, and each writes the same.
                let draft = remembered.with_extension(std::process::id().to_string());
                fs::write(&draft, &base)
                    .and_then(|()| fs::rename(draft, &remembered))
                    .map_err(Error::in_file(&remembered))?;
                base
            }
        };
        Ok(Self { git, base, remote: repo.push.clone(), slug, worktrees: worktrees.to_owned() })
    }

    /// Until this is dropped, no other errand fetches, or moves a task in or out of a worktree.
    pub(crate) fn lock(&self) -> Result<File> {
        let path = self.worktrees.join(format!(".{}.lock", self.slug));
        let file = reveille_os::private_file().open(&path).map_err(Error::in_file(&path))?;
        file.lock().map(|()| file).map_err(Error::in_file(&path))
    }

    pub(crate) fn base_ref(&self) -> String {
        format!("refs/heads/{}", self.base)
    }

    /// A ref that the remote does not have is no error.
    pub(crate) fn fetch(&self, theirs: &str, ours: &str) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        match self.git.run(&[
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            "--",
            remote,
            &format!("+{theirs}:{ours}"),
        ]) {
            Err(Error::Git(RunError::Failed { output, .. }))
                if output.contains("couldn't find remote ref") =>
            {
                Ok(())
            }
            fetched => fetched.map(drop),
        }
    }

    pub(crate) fn fetch_base(&self) -> Result<()> {
        self.tracking_ref().map_or(Ok(()), |ours| self.fetch(&self.base_ref(), &ours))
    }

    /// As of the last fetch, if there is a remote.
    pub(crate) fn base_commit(&self) -> Result<String> {
        let found = self
            .tracking_ref()
            .into_iter()
            .chain([self.base_ref()])
            .find_map(|name| self.git.commit(&name));
        found.ok_or_else(|| Error::NoBase { repo: self.git.0.clone(), base: self.base.clone() })
    }

    fn tracking_ref(&self) -> Option<String> {
        Some(format!("refs/remotes/{}/{}", self.remote.as_ref()?, self.base))
    }
}

/// What a task has committed: what it landed, or else what its branch adds to the base.
pub fn diff(work: &Work, worktrees: &Path) -> Result<String> {
    const SHOWN_BYTES: usize = 1 << 20;
    let repository = Repository::open(&work.site.repo, worktrees)?;
    let branch = repository
        .git
        .commit(&format!("refs/heads/{}", work.site.branch.name()))
        .filter(|_| !work.landed);
    let Some(tip) = branch.or(work.commit.clone()) else { return Ok(String::new()) };
    let base = work.landed_on.clone().map_or_else(|| repository.base_commit(), Ok)?;
    let diff = repository.git.run(&[
        "diff",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
        &format!("{base}...{tip}"),
        "--",
    ])?;
    Ok(clip(&diff, SHOWN_BYTES).into_owned())
}

/// The branch that happens to be checked out is the last resort.
fn default_branch(git: &Git) -> Result<String> {
    git.run(&["rev-parse", "--git-dir"])?;
    let named_by = |name, prefix| {
        Some(git.run(&["symbolic-ref", name]).ok()?.strip_prefix(prefix)?.to_owned())
    };
    let candidates = [
        named_by("refs/remotes/origin/HEAD", "refs/remotes/origin/"),
        Some("main".to_owned()),
        Some("master".to_owned()),
        named_by("HEAD", "refs/heads/"),
    ];
    let found = candidates
        .into_iter()
        .flatten()
        .find(|name| git.commit(&format!("refs/heads/{name}")).is_some());
    found.ok_or_else(|| Error::NoDefaultBranch { repo: git.0.clone() })
}
