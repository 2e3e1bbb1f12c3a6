//! The work in a workspace whose agent may be running, as commits in the user's repository.

use reveille_core::CommitId;
use reveille_core::errand::Branch;

use crate::error::Result;
use crate::git::Git;
use crate::repository::Repository;
use crate::repository::task_refs::branch_ref;
use crate::{disk, workspace};

/// Its last commit, and one on top of that for what is uncommitted. `None` if no workspace has the task.
pub(super) fn of(
    repository: &Repository,
    branch: &Branch,
) -> Result<Option<(CommitId, Option<CommitId>)>> {
    let Some(dir) = workspace::at_work_on(repository, branch) else { return Ok(None) };
    let (git, git_dir) = (Git::at(&dir), dir.join(".git"));
    // Half way through a rebase or a merge, the files hold others' work, and may lack some of its own.
    let is_half_done = workspace::unfinished_operation(&git_dir).is_some();
    let name = if is_half_done { branch_ref(branch) } else { "HEAD".to_owned() };
    let Some(head) = git.resolve(&name)? else { return Ok(None) };
    // The agent's own index is never locked, so no command of its can fail for this. A copy spares
    // reading every file.
    let beside = dir.with_added_extension("look");
    let index = beside.join(uuid::Uuid::new_v4().to_string());
    disk::make_dir(&beside)?;
    let tree =
        disk::mirror(&git_dir.join("index"), &index).and_then(|()| git.tree_of_files(&index));
    disk::remove(&index)?;
    let tree = Some(tree?).filter(|tree| *tree != head.tree && !is_half_done);
    let record = |tree| git.fixed_commit(&tree, &head.commit, "Uncommitted changes");
    let uncommitted = tree.map(record).transpose()?;
    let newest = uncommitted.as_ref().unwrap_or(&head.commit);
    if !repository.git.has(newest)? {
        repository.git.import(&git_dir, &[newest])?;
    }
    Ok(Some((head.commit, uncommitted)))
}
