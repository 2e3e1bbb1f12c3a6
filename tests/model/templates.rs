//! Repositories that are made once and copied for each seed, which is far cheaper than running git.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use reveille_testkit::{Ran, Sandbox};

use crate::scenario::Scenario;
use crate::world::{SCRIPTS, sandbox};

pub(crate) struct Templates {
    sandbox: Mutex<Sandbox>,
}

impl Templates {
    pub(crate) fn new() -> Self {
        Self { sandbox: Mutex::new(sandbox()) }
    }

    /// Puts `repo` in `dir`, and `origin` if the scenario has a remote. Returns the commit that the
    /// submodule can be bumped to.
    pub(crate) fn copy(&self, scenario: &Scenario, dir: &Path) -> String {
        let (template, library) = self.make(scenario);
        copy_dir(&template, dir);
        fs::read_to_string(library.join(".git/refs/tags/v2")).unwrap().trim().to_owned()
    }

    fn make(&self, scenario: &Scenario) -> (PathBuf, PathBuf) {
        let sandbox = self.sandbox.lock().unwrap();
        let flags = [scenario.submodule, scenario.remote, scenario.stash].map(|on| on.to_string());
        let (template, library) = (sandbox.path(&flags.join("-")), sandbox.path("library"));
        if !template.exists() {
            fs::create_dir(&template).unwrap();
            let mut command = sandbox.program_command("sh");
            command.arg(format!("{SCRIPTS}/template.sh")).arg(&library).args(flags);
            Ran::of(command.current_dir(&template), b"").ok();
        }
        (template, library)
    }
}

fn copy_dir(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy_dir(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}
