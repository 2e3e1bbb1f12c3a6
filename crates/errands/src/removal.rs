//! Deleting the workspaces of a worker that has left the config, or of a person who has handed a task back.

use std::path::Path;

use reveille_core::errand::Runner;
use reveille_core::settings::Repo;

use crate::error::Result;
use crate::repository::Repository;
use crate::workspace::{self, Workspace, save};
use crate::{Walls, disk};

/// Saves what the runner's workspace of `repo` holds, and deletes it. Returns where changes that
/// belong to no task were kept.
pub fn remove_workspace(
    repo: &Repo,
    runner: &Runner,
    worktrees: &Path,
    walls: &Walls,
) -> Result<Vec<String>> {
    walls.around(worktrees, || save_and_remove(repo, runner, worktrees))
}

fn save_and_remove(repo: &Repo, runner: &Runner, worktrees: &Path) -> Result<Vec<String>> {
    let own = worktrees.join(runner.to_string());
    if !disk::is_dir(&own) {
        return Ok(Vec::new());
    }
    let repository = Repository::open(repo, worktrees)?;
    let dir = workspace::dir_of(&repository, runner);
    let mut workspace = Workspace::open(&repository, &dir)?;
    save::keep_work(&mut workspace, None)?;
    disk::remove(&dir)?;
    ["json", "look", "lock"]
        .iter()
        .try_for_each(|kind| disk::remove(&dir.with_added_extension(kind)))?;
    // This fails, as it should, while the worker has a workspace of another repository.
    std::fs::remove_dir(own).ok();
    Ok(workspace.state.strays)
}
