//! The parts of a git repository that are not plain text: its objects and its indexes.

use std::collections::BTreeMap;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Ran, Sandbox};

/// The user's repositories and the workspaces' clones, from the sandbox's root.
const GIT_DIRS: &str = "find state work -type d -name '*.git' -prune";

/// The names of those in the sandbox's working directory. A bare one's name ends in `.git`.
pub(super) fn repositories(sandbox: &Sandbox) -> Vec<String> {
    let entries = sandbox.path("").read_dir().unwrap().map(|entry| entry.unwrap());
    entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .filter(|name| is_bare(name) || sandbox.path(name).join(".git").exists())
        .collect()
}

/// A pack for each git directory, in base64. It has the objects that no ref names too, such as a candidate's.
pub(super) fn pack(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let pack = |dir: &str| {
        let list = "git cat-file --batch-all-objects --batch-check='%(objectname)'";
        let pack = "git pack-objects --quiet --local --stdout | base64 --wrap=0";
        sh(sandbox, &format!("set -o pipefail; export GIT_DIR={dir}; {list} | {pack}"), b"")
    };
    sh(sandbox, GIT_DIRS, b"").lines().map(|dir| (dir.to_owned(), pack(dir))).collect()
}

/// The plain files must be there already.
pub(super) fn unpack(sandbox: &Sandbox, packs: BTreeMap<String, String>) {
    for dir in packs.keys().flat_map(|dir| ["objects", "refs"].map(|name| format!("{dir}/{name}")))
    {
        fs::create_dir_all(sandbox.root().join(dir)).unwrap();
    }
    for (dir, pack) in packs {
        let pack = BASE64_STANDARD.decode(pack).unwrap();
        sh(sandbox, &format!("GIT_DIR={dir} git unpack-objects -q"), &pack);
    }
}

/// Release 0.1.0's repositories are frozen as streams, which have their refs too.
pub(super) fn import(sandbox: &Sandbox, streams: BTreeMap<String, String>) {
    for (name, stream) in streams {
        let bare = if is_bare(&name) { "--bare" } else { "--no-bare" };
        sh(
            sandbox,
            &format!("git init {bare} work/{name}; git -C work/{name} fast-import"),
            stream.as_bytes(),
        );
    }
}

/// What was staged is left as an unstaged change.
pub(super) fn rebuild_indexes(sandbox: &Sandbox) {
    sh(
        sandbox,
        "for it in $(find state work -name .git -prune); do git -C ${it%/.git} reset --quiet; done",
        b"",
    );
}

fn is_bare(name: &str) -> bool {
    name.ends_with(".git")
}

fn sh(sandbox: &Sandbox, script: &str, input: &[u8]) -> String {
    Ran::of(
        sandbox.program_command("bash").args(["-ec", script]).current_dir(sandbox.root()),
        input,
    )
    .ok()
}
