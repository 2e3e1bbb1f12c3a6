//! Giving a workspace the files of a task, or of a commit to check, and a fresh `.git`.

use reveille_core::CommitId;
use reveille_core::errand::Branch;

use super::{Phase, Workspace, checkout, clone, copies, repair, submodules};
use crate::disk;
use crate::error::Result;
use crate::repository::task_refs::{Position, branch_ref};

/// Starts afresh at `position`. Whatever work was here must have been saved, and `unchanged_at` is
/// what saving it returned. Returns a sentence for each submodule that could not be fetched.
pub(crate) fn move_in(
    workspace: &mut Workspace,
    mut unchanged_at: Option<CommitId>,
    branch: &Branch,
    position: &Position,
    base: &CommitId,
) -> Result<Vec<String>> {
    let (Position { start, tip, saved }, name) = (position, branch_ref(branch));
    workspace.state.is_new |= !disk::is_dir(workspace.dir());
    workspace.state.bases = vec![base.clone()];
    workspace.state.settings.clear();
    workspace.enter(Phase::Scratch)?;
    if !clone::is_ours(&workspace.git_dir()) {
        crate::git::check_version()?;
    } else if clone::is_bloated(&workspace.git_dir()) {
        disk::remove(&workspace.git_dir().join("objects"))?;
    }
    disk::make_dir(workspace.dir())?;
    let mut refs = workspace.given_refs(base, Vec::new())?;
    refs.insert(&name, tip);
    let files = saved.as_ref().unwrap_or(tip);
    workspace.repository.fetch_large_files(files)?;
    let gitlinks = repair::retrying(workspace, |workspace| {
        workspace.private_clone()?.reset(tip, Some(&name), &refs, &[])?;
        // A second try follows a repair, after which nothing is known of the files.
        let index = match unchanged_at.take() {
            Some(from) => checkout::switch(&workspace.git, &from, files)?,
            None => checkout::force(&workspace.git, files)?,
        };
        submodules::list(&workspace.git, &index)
    })?;
    // Where the hooks are depends on the files that have just been checked out.
    workspace.private_clone()?.write_config(&[])?;
    let missing = workspace.check_out_submodules(&Vec::from_iter(&gitlinks))?;
    if saved.is_some() {
        let changed = workspace.git.changed_files(tip, files)?;
        workspace
            .git
            .reset_paths(tip, &Vec::from_iter(changed.into_iter().map(|(path, _)| path)))?;
    }
    let commits: Vec<&CommitId> = start.iter().chain([files]).collect();
    let (top, copy) = (&workspace.repository.layout.top, &workspace.repository.spec.copy);
    if workspace.state.copy != *copy {
        copies::remove(
            workspace.dir(),
            &copies::expand(&workspace.git, top, &workspace.state.copy, &commits)?,
        )?;
        workspace.state.copy.clone_from(copy);
        workspace.record()?;
    }
    copies::bring(top, workspace.dir(), &copies::expand(&workspace.git, top, copy, &commits)?)?;
    Ok(missing)
}
