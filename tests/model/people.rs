//! What people do to the repositories while the fleet works, and what they expect to find after.

use std::fs;
use std::io::Write;
use std::path::Path;

use reveille_testkit::Ran;

use crate::judge::Problem;
use crate::scenario::Act;
use crate::world::{SCRIPTS, World};

const EDIT: &str = "the user's edit\n";

/// The owner of the checkout.
pub(crate) struct User<'a> {
    world: &'a World<'a>,
    /// The files that hold an uncommitted [`EDIT`].
    edited: Vec<&'static str>,
    belongings: Vec<(&'static str, Option<String>)>,
    problems: Vec<Problem>,
}

impl<'a> User<'a> {
    pub(crate) fn new(world: &'a World) -> Self {
        Self { world, edited: Vec::new(), belongings: belongings(world), problems: Vec::new() }
    }

    pub(crate) fn move_base(&mut self, act: Act) {
        if act == Act::RewindBase {
            // Git would refuse to take landed changes out of a file that has an edit.
            self.clear_the_way();
        }
        let mut command = self.world.sandbox.program_command("sh");
        command.arg(format!("{SCRIPTS}/person.sh")).arg(format!("{act:?}"));
        Ran::of(command.current_dir(&self.world.base_repo), b"").ok();
    }

    /// The edit to `shared` is in the way of some tasks. That to `notes` is in the way of none.
    pub(crate) fn dirty_checkout(&mut self) {
        self.edited = vec!["notes", "shared"];
        for name in &self.edited {
            let mut file = fs::File::options();
            let mut file = file.append(true).create(true).open(self.world.checkout.join(name));
            file.as_mut().unwrap().write_all(EDIT.as_bytes()).unwrap();
        }
    }

    pub(crate) fn is_in_the_way(&self) -> bool {
        self.edited.contains(&"shared")
    }

    pub(crate) fn clear_the_way(&mut self) {
        if self.is_in_the_way() {
            self.check_edits();
            self.edited.retain(|name| *name != "shared");
            let text = self.world.sandbox.read("repo/shared");
            self.world.sandbox.write("repo/shared", text.replace(EDIT, ""));
        }
    }

    /// After a power cut, removes the locks that Reveille must leave because they could be a
    /// person's: those on the base and the checkout, and any on the remote.
    pub(crate) fn remove_own_locks(&self) {
        for name in ["index", "HEAD", "ORIG_HEAD", "refs/heads/main"] {
            fs::remove_file(self.world.checkout.join(format!(".git/{name}.lock"))).ok();
        }
        if self.world.scenario.remote {
            remove_locks(&self.world.base_repo);
        }
    }

    /// What the user finds wrong at the end.
    pub(crate) fn complaints(mut self) -> Vec<Problem> {
        self.check_edits();
        for (before, after) in self.belongings.iter().zip(belongings(self.world)) {
            if *before != after {
                let detail = format!("{} was {:?}, and is {:?}", before.0, before.1, after.1);
                self.problems.push(Problem::new("user's repository changed", detail));
            }
        }
        // A power cut can stop git halfway through an update of the checkout.
        if !self.world.scenario.plans(Act::CutPower) {
            let args = ["status", "--porcelain", "--untracked-files", "--ignore-submodules"];
            let status = self.world.git(&self.world.checkout, &args);
            if !status.lines().eq(self.edited.iter().map(|name| format!(" M {name}"))) {
                self.problems.push(Problem::new("checkout disturbed", format!("{status:?}")));
            }
        }
        self.problems
    }

    fn check_edits(&mut self) {
        for name in &self.edited {
            if !self.world.sandbox.read(&format!("repo/{name}")).ends_with(EDIT) {
                self.problems.push(Problem::new("user's edit lost", name));
            }
        }
    }
}

/// The parts of the user's `.git` that nothing may change.
fn belongings(world: &World) -> Vec<(&'static str, Option<String>)> {
    let read = |name| fs::read_to_string(world.checkout.join(".git").join(name)).ok();
    let names = ["HEAD", "logs/refs/stash", "config", "hooks/pre-commit", "info/exclude"];
    names.map(|name| (name, read(name))).into()
}

fn remove_locks(dir: &Path) {
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            remove_locks(&path);
        } else if path.extension().is_some_and(|extension| extension == "lock") {
            fs::remove_file(path).unwrap();
        }
    }
}
