//! The parts of a git repository that are not plain text: its objects, with its refs, and its indexes.

use std::collections::BTreeMap;

use crate::{Ran, Sandbox};

/// The names of those in the sandbox's working directory. A bare one's name ends in `.git`.
pub(super) fn repositories(sandbox: &Sandbox) -> Vec<String> {
    let entries = sandbox.path("").read_dir().unwrap().map(|entry| entry.unwrap());
    entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .filter(|name| is_bare(name) || sandbox.path(name).join(".git").exists())
        .collect()
}

/// Each commit keeps its id on the way through, so nothing in these may be rewritten.
pub(super) fn export(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let stream = |name: &str| git(sandbox, &["-C", name, "fast-export", "--all"], "");
    repositories(sandbox).into_iter().map(|name| (name.clone(), stream(&name))).collect()
}

pub(super) fn import(sandbox: &Sandbox, streams: BTreeMap<String, String>) {
    for (name, stream) in streams {
        git(sandbox, &["init", if is_bare(&name) { "--bare" } else { "--no-bare" }, &name], "");
        git(sandbox, &["-C", &name, "fast-import"], &stream);
    }
}

/// What was staged is left as an unstaged change.
pub(super) fn rebuild_indexes(sandbox: &Sandbox) {
    for name in repositories(sandbox).iter().filter(|name| !is_bare(name)) {
        let listing = git(sandbox, &["-C", name, "worktree", "list", "--porcelain"], "");
        for worktree in listing.lines().filter_map(|line| line.strip_prefix("worktree ")) {
            git(sandbox, &["-C", worktree, "reset", "--quiet"], "");
        }
    }
}

fn is_bare(name: &str) -> bool {
    name.ends_with(".git")
}

fn git(sandbox: &Sandbox, args: &[&str], input: &str) -> String {
    Ran::of(sandbox.program_command("git").args(args), input.as_bytes()).ok()
}
