//! Keeping what a sandboxed agent has written from running, or leading anywhere, outside.
//!
//! An agent can write all of its workspace, `.git` included, and may still be running. So each git
//! there runs in a sandbox, and each change that an errand makes to a file there is fenced. Both
//! follow from the path alone, so no step can forget them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use reveille_core::observation::{NO_SANDBOX, had_no_sandbox};
use reveille_sandbox::{Access, Confinement, Policy};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// What is made beside a workspace, under its name, for a git that runs there.
const BESIDE: [&str; 3] = ["merge", "draft", "look"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Walls {
    /// It lacks only the directory in which a command runs.
    pub policy: Option<Policy>,
    /// In bytes, for each of a queue's commands.
    pub memory: Option<u64>,
}

struct Raised {
    walls: Walls,
    /// The directory of all workspaces, as it was given and with its links followed.
    worktrees: [PathBuf; 2],
}

thread_local! {
    static RAISED: RefCell<Option<Raised>> = const { RefCell::new(None) };
}

impl Walls {
    /// They stand for all that `work` does on this thread.
    pub(crate) fn around<T>(&self, worktrees: &Path, work: impl FnOnce() -> T) -> T {
        let above = worktrees.parent().and_then(|state| state.canonicalize().ok());
        let real =
            worktrees.canonicalize().ok().or_else(|| Some(above?.join(worktrees.file_name()?)));
        let worktrees = [worktrees.to_owned(), real.unwrap_or_else(|| worktrees.to_owned())];
        let earlier = RAISED.replace(Some(Raised { walls: self.clone(), worktrees }));
        let done = work();
        RAISED.set(earlier);
        done
    }
}

fn current() -> Walls {
    RAISED.with_borrow(|raised| raised.as_ref().map(|it| it.walls.clone())).unwrap_or_default()
}

pub(crate) fn are_up() -> bool {
    RAISED.with_borrow(|raised| raised.as_ref().is_some_and(|it| it.walls.policy.is_some()))
}

/// The workspace that `path` is in, going by its name. `None` too if the walls are not up.
pub(crate) fn workspace_of(path: &Path) -> Option<PathBuf> {
    let find = |top: &PathBuf| {
        let mut below = path.strip_prefix(top).ok()?.components();
        let (runner, name) = (below.next()?.as_os_str(), below.next()?);
        // What all runners share has a name that begins with a dot. Of that, only what has been
        // moved out of a workspace is an agent's.
        let runner_name = runner.as_encoded_bytes();
        (!runner_name.starts_with(b".") || runner_name.ends_with(b".kept"))
            .then(|| top.join(runner).join(name))
    };
    let found = RAISED.with_borrow(|raised| raised.as_ref()?.worktrees.iter().find_map(find));
    found.filter(|_| are_up())
}

/// A git, or a hook, for this workspace.
pub(crate) fn confine_git(command: &Command, workspace: &Path) -> Result<Command> {
    let mut policy = current().policy;
    let beside = BESIDE.map(|kind| workspace.with_added_extension(kind));
    policy
        .iter_mut()
        .for_each(|it| it.set(Access::Write, beside.iter().chain([&workspace.into()])));
    let mut confined = wrap(Confinement { policy, ..Confinement::default() }, command)?;
    confined.current_dir(command.get_current_dir().unwrap_or(Path::new("/")));
    Ok(confined)
}

/// A queue's command, which runs in `dir`.
pub(crate) fn confine(command: Command, dir: &Path) -> Result<Command> {
    let Walls { mut policy, memory } = current();
    match (&mut policy, workspace_of(dir)) {
        (None, _) if memory.is_none() => return Ok(command),
        (None, _) => {}
        (Some(policy), Some(workspace)) => policy.set(Access::Write, [workspace]),
        (Some(policy), None) => policy.share(dir).map_err(unavailable)?,
    }
    wrap(Confinement { policy, memory, ..Confinement::default() }, &command)
}

fn wrap(confinement: Confinement, command: &Command) -> Result<Command> {
    let reveille = reveille_os::own_path().map_err(|error| unavailable(error.into()))?;
    confinement.around(&reveille, command).map_err(unavailable)
}

/// A command that never ran has not failed.
pub(crate) fn check_ran(status: Option<ExitStatus>, stderr: &[u8]) -> Result<()> {
    let said = String::from_utf8_lossy(stderr);
    match are_up() && had_no_sandbox(status.and_then(|it| it.code()), &said) {
        true => Err(Error::NoSandbox(said.trim().replace("error: ", ""))),
        false => Ok(()),
    }
}

pub(crate) fn unavailable(why: reveille_sandbox::Error) -> Error {
    Error::NoSandbox(format!("{NO_SANDBOX}: {why}"))
}

/// Does work on files so that no link in a workspace can lead it out of that. It may also read
/// `source`, and change the directory that has any of `changed` which is in no workspace.
pub(crate) fn fenced<T: Send>(
    source: Option<&Path>,
    changed: &[&Path],
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let below_top = |path: &Path| workspace_of(path).filter(|workspace| workspace != path);
    let Some(inner) = source.iter().chain(changed).find(|path| below_top(path).is_some()) else {
        return work();
    };
    let nearest =
        |path: &Path| path.ancestors().skip(1).find(|dir| dir.is_dir()).map(Path::to_owned);
    let root = |path: &Path| below_top(path).filter(|top| top.is_dir()).or_else(|| nearest(path));
    let readable = source.map(|path| below_top(path).unwrap_or_else(|| path.to_owned()));
    let writable = Vec::from_iter(changed.iter().filter_map(|path| root(path)));
    let writable = Vec::from_iter(writable.iter().map(PathBuf::as_path));
    reveille_sandbox::fenced(readable.as_deref().as_slice(), &writable, work)
        .map_err(Error::in_file(inner))?
}
