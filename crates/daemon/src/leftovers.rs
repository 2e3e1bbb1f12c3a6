//! What the fleet has left on the disk, and removing a piece of it. It does not know what may go.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reveille_api::{Error, Home};
use reveille_config::Config;
use reveille_core::errand::Runner;
use reveille_core::settings::Repo;
use reveille_errands::{KeptRefs, remove_workspace};

use crate::{applied, walls};

#[derive(Clone, Debug)]
pub struct Directory {
    pub path: PathBuf,
    pub kind: DirectoryKind,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub enum DirectoryKind {
    /// `repo` is `None` if no queue has that repository any more.
    Workspace { runner: Runner, repo: Option<Repo> },
    /// What git could not save, and was moved out of a workspace.
    SetAside,
    /// What the builds in one account's sandboxes have downloaded.
    Cache,
}

pub struct Leftovers<'a> {
    home: &'a Home,
    config: Config,
}

impl<'a> Leftovers<'a> {
    /// `draft` is the config to go by if none has been applied.
    pub fn of(home: &'a Home, draft: Option<&Path>) -> Self {
        Self { home, config: applied::or_draft(home, draft) }
    }

    /// Each repository once.
    pub fn repos(&self) -> Vec<&Repo> {
        let all = self.config.settings.queues.values().filter_map(|queue| queue.repo.as_ref());
        BTreeMap::from_iter(all.rev().map(|repo| (&repo.path, repo))).into_values().collect()
    }

    pub fn refs_in(&self, repo: &Repo) -> Result<KeptRefs, Error> {
        KeptRefs::open(repo, &self.home.worktrees()).map_err(Error::refused)
    }

    pub fn directories(&self) -> Vec<Directory> {
        let named = |repo: &'_ Repo| {
            Some((self.refs_in(repo).ok()?.workspace_name().to_owned(), repo.clone()))
        };
        let repos = BTreeMap::from_iter(self.repos().into_iter().filter_map(named));
        let mut all = Vec::new();
        for (name, dir) in subdirectories(&self.home.worktrees()) {
            for (inner, path) in subdirectories(&dir) {
                let kind = match Runner::with_name(&name) {
                    Some(runner) if reveille_errands::is_workspace(&path) => {
                        DirectoryKind::Workspace { runner, repo: repos.get(&inner).cloned() }
                    }
                    None if name.ends_with(".kept") => DirectoryKind::SetAside,
                    Some(_) | None => continue,
                };
                all.push((path, kind));
            }
        }
        let caches = subdirectories(&walls::accounts_dir(self.home))
            .into_values()
            .map(|dir| dir.join(walls::CACHE));
        all.extend(caches.filter(|dir| dir.is_dir()).map(|dir| (dir, DirectoryKind::Cache)));
        let measure = |(path, kind): (PathBuf, _)| Directory {
            bytes: reveille_os::disk_used(&path),
            path,
            kind,
        };
        all.into_iter().map(measure).collect()
    }

    /// Any work in a workspace is saved first. Returns where that is, if it belongs to no task.
    pub fn remove(&self, Directory { path, kind, .. }: &Directory) -> Result<Vec<String>, Error> {
        if let DirectoryKind::Workspace { runner, repo: Some(repo) } = kind {
            let walls = walls::for_workspace(repo, &self.config, self.home);
            return remove_workspace(repo, runner, &self.home.worktrees(), &walls)
                .map_err(Error::refused);
        }
        let failed =
            |error| Error::refused(format!("{} cannot be removed: {error}", path.display()));
        reveille_os::remove_tree(path).map(|()| Vec::new()).map_err(failed)
    }
}

/// By name. No link is followed.
fn subdirectories(dir: &Path) -> BTreeMap<String, PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    dirs.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect()
}
