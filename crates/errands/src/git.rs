//! The user's own `git`, run in one directory so that it never waits for a person.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::Result;

const WITHIN: Duration = Duration::from_secs(600);
/// What would point git at another repository, if the daemon was started from a hook.
const LOCATORS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
/// The user's settings that would move other branches, stash, or leave a process behind.
const OVERRIDES: [&str; 7] = [
    "rebase.updateRefs=false",
    "rebase.autoStash=false",
    "rebase.autoSquash=false",
    "merge.autoStash=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsmonitor=false",
];

#[derive(Clone, Debug)]
pub(crate) struct Git(pub(crate) PathBuf);

impl Git {
    /// Returns its output, trimmed.
    pub(crate) fn run(&self, args: &[&str]) -> Result<String> {
        self.finish(self.command(), args, "")
    }

    /// For a command that makes commits, which a machine with no `user.name` must be able to.
    pub(crate) fn author(&self, args: &[&str], input: &str) -> Result<String> {
        let mut command = self.command();
        if self.run(&["var", "GIT_COMMITTER_IDENT"]).is_err() {
            command.args(["-c", "user.name=Reveille", "-c", "user.email=reveille@localhost"]);
        }
        self.finish(command, args, input)
    }

    /// The commit that a full ref or an id names.
    pub(crate) fn commit(&self, name: &str) -> Option<String> {
        self.run(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
        .ok()
    }

    pub(crate) fn head(&self) -> Result<String> {
        self.run(&["rev-parse", "--verify", "HEAD"])
    }

    pub(crate) fn contains(&self, descendant: &str, ancestor: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", ancestor, descendant]).is_ok()
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.0).args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]));
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_EDITOR", "true"), ("LANGUAGE", "en")]);
        for variable in LOCATORS {
            command.env_remove(variable);
        }
        command
    }

    fn finish(&self, mut command: Command, args: &[&str], input: &str) -> Result<String> {
        let ran = reveille_os::run(command.args(args), input, WITHIN)
            .map_err(|error| format!("git cannot be run: {error}"))?;
        ran.into_result(&format!("git {} in {}", args[0], self.0.display()))
            .map_err(|error| error.to_string())
            .map(|output| output.trim().to_owned())
    }
}
