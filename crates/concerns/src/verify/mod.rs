//! Which of the changed files a `verify` command names, and so judge the work.
//!
//! What a script runs in its turn is not followed, as that is usually the code under test.

mod command;
mod recipes;

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::concern::Inspection;

use self::command::Command;
use self::recipes::Invocation;
pub use self::recipes::is_recipe_file;
use crate::work::{Change, Work};

/// A recipe can run another, or itself. No more than this many scripts are read for one command.
const MOST_SCRIPTS: usize = 64;

/// A file that has several roles has the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// It is named, and may as well be code as a test.
    Argument,
    /// It is a makefile or the like, and the part of it that the command uses has changed.
    Recipe,
    /// It is run, and its exit status is the verdict.
    Script,
}

pub(crate) struct Judges {
    roles: BTreeMap<String, Role>,
    own_scripts: BTreeSet<String>,
}

impl Judges {
    pub(crate) fn of(work: &Work, rules: &Inspection) -> Self {
        let existed = |path: &String| work.start_paths.contains(path);
        // A file that a command only looks for is one that the work is meant to make.
        let mut roles = Search::run(work, rules.verify.as_deref());
        roles.retain(|path, role| *role != Role::Argument || existed(path));
        let mut own = Search::run(work, rules.own_verify.as_deref());
        own.retain(|path, role| *role != Role::Argument && existed(path));
        Self { roles, own_scripts: own.into_keys().collect() }
    }

    /// What the queue's `verify` does with a changed file.
    pub(crate) fn role_of(&self, path: &str) -> Option<Role> {
        self.roles.get(path).copied()
    }

    pub(crate) fn is_run_by_own_verify(&self, path: &str) -> bool {
        self.own_scripts.contains(path)
    }
}

struct Search<'a> {
    work: &'a Work,
    changes: BTreeMap<&'a str, &'a Change>,
    roles: BTreeMap<String, Role>,
    scripts_read: usize,
}

/// Who wrote a command. The arguments in a recipe are mostly source files, and do not count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Written {
    InVerify,
    InRecipe,
}

impl<'a> Search<'a> {
    fn run(work: &'a Work, verify: Option<&str>) -> BTreeMap<String, Role> {
        let changes = work.changes.iter().map(|change| (change.path.as_str(), change)).collect();
        let mut search = Self { work, changes, roles: BTreeMap::new(), scripts_read: 0 };
        search.read_script(verify.unwrap_or_default(), "", Written::InVerify);
        search.roles
    }

    fn read_script(&mut self, script: &str, dir: &str, written: Written) {
        self.scripts_read += 1;
        if self.scripts_read > MOST_SCRIPTS {
            return;
        }
        // Subshells are not told apart, so a path is looked for in each directory so far.
        let mut dirs = vec![dir.to_owned()];
        for command in command::parse(script) {
            if command.program() == "cd" {
                let (from, to) =
                    (dirs.last().map_or(dir, String::as_str), command.operands(&[]).next());
                dirs.push(join(from, to.unwrap_or_default()));
            } else if let Some(dir) = self.dir_for(&command, &dirs) {
                self.read_command(&command, dir, written);
            }
        }
    }

    /// The latest of `dirs` that has the command's script, or else the latest of all.
    fn dir_for<'d>(&self, command: &Command, dirs: &'d [String]) -> Option<&'d String> {
        let has_script = |dir: &&String| {
            command.script().is_some_and(|path| self.work.start_paths.contains(&join(dir, path)))
        };
        dirs.iter().rfind(has_script).or(dirs.last())
    }

    fn read_command(&mut self, command: &Command, dir: &str, written: Written) {
        if let Some(script) = command.inline_script() {
            return self.read_script(script, dir, written);
        }
        if let Some(invocation) = Invocation::of(command) {
            return self.read_recipe(&invocation, &join(dir, invocation.dir));
        }
        if let Some(script) = command.script().filter(|_| !command.is_observed) {
            self.note(join(dir, script), Role::Script);
        }
        if written == Written::InVerify {
            for word in command.arguments().iter().map(String::as_str).chain(command.script()) {
                // As in `--config=FILE` and `FILE::test_name`.
                let path = word.rsplit('=').next().and_then(|rest| rest.split("::").next());
                self.note(join(dir, path.unwrap_or(word)), Role::Argument);
            }
        }
    }

    fn read_recipe(&mut self, invocation: &Invocation, dir: &str) {
        for path in invocation.files.iter().map(|name| join(dir, name)) {
            let change = self.changes.get(path.as_str()).copied();
            let before = self.work.recipes.get(&path).map(String::as_str);
            let before = before.or(change.and_then(Change::old_text));
            let old = invocation.recipe_in(before.unwrap_or_default());
            let new = change.map(|it| invocation.recipe_in(it.new_text().unwrap_or_default()));
            if new.is_some_and(|new| new != old) {
                self.note(path, Role::Recipe);
            }
            for script in &old.commands {
                self.read_script(script, dir, Written::InRecipe);
            }
        }
    }

    fn note(&mut self, path: String, role: Role) {
        if self.changes.contains_key(path.as_str()) {
            let known = self.roles.entry(path).or_insert(role);
            *known = role.max(*known);
        }
    }
}

/// The path from the top of the repository, for one that is written in `dir`.
fn join(dir: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." | "$PWD" | "${PWD}" => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    if path.starts_with('/') { path.to_owned() } else { parts.join("/") }
}
