//! One run of git: its environment, its time limit and its output.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use reveille_os::{Finished, RunError};
use reveille_secrets::redact;

use super::Git;
use crate::error::{Error, Result};
use crate::walls;

pub(crate) const STEP_VARIABLE: &str = "REVEILLE_GIT_STEP";
const TIMEOUT: Duration = Duration::from_secs(600);
/// These would point git at another repository or at a terminal, if the daemon was started from a
/// git hook or from a shell.
const REMOVED_VARIABLES: [&str; 11] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
    "GIT_TRACE2_PARENT_SID",
    "GPG_TTY",
];
const VARIABLES: [(&str, &str); 8] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    // An empty value also stops git from using `core.askPass` and `SSH_ASKPASS`.
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "true"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("LANGUAGE", "en"),
];
/// Turns off any settings of the user's that would use the stash, reach into submodules, or leave
/// a process behind.
const OVERRIDES: [&str; 5] = [
    "merge.autoStash=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsmonitor=",
];

pub(super) struct Call {
    /// So far it has only the options that come before the subcommand.
    command: Command,
    args: Vec<OsString>,
    what: String,
    input: Vec<u8>,
    within: Duration,
    runs_hooks: bool,
    walled_in: Option<PathBuf>,
}

impl Call {
    pub(super) fn new(git: &Git, args: &[&str]) -> Self {
        let mut command = in_repository(git);
        command.args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]));
        command.envs(VARIABLES).envs(git.step.iter().map(|step| (STEP_VARIABLE, step)));
        Self {
            command,
            what: format!("git {} in {}", args.first().unwrap_or(&""), git.dir.display()),
            args: args.iter().map(OsString::from).collect(),
            input: Vec::new(),
            within: TIMEOUT,
            runs_hooks: false,
            walled_in: git.walled_in.clone(),
        }
    }

    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Ends the arguments with paths, in which no character is special.
    pub(super) fn paths(self, paths: &[PathBuf]) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1").args(["--"]).args(paths)
    }

    pub(super) fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(super) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Gives paths as input, for a command with `-z --stdin`.
    pub(super) fn input_paths(self, paths: &[impl AsRef<Path>]) -> Self {
        let ended = paths.iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"]);
        self.input(ended.flatten().copied().collect::<Vec<u8>>())
    }

    pub(super) fn within(self, within: Duration) -> Self {
        Self { within, ..self }
    }

    /// Where there is a sandbox, hooks run only in it. One may run any file that has landed.
    pub(super) fn with_hooks(self) -> Self {
        Self { runs_hooks: self.walled_in.is_some() || !walls::are_up(), ..self }
    }

    pub(super) fn bytes(mut self) -> Result<Vec<u8>> {
        if !self.runs_hooks {
            self.command.args(["-c", "core.hooksPath=/dev/null"]);
        }
        self.command.args(&self.args);
        if let Some(workspace) = &self.walled_in {
            self.command = walls::confine_git(&self.command, workspace)?;
        }
        let Finished { status, stdout, stderr } =
            reveille_os::run_bytes(&mut self.command, &self.input, self.within)
                .map_err(Error::GitNotStarted)?;
        walls::check_ran(status, &stderr)?;
        let what = self.what;
        match status {
            Some(status) if status.success() => Ok(stdout),
            Some(status) => {
                let said = format!("{}\n{}", text_of(&stderr), text_of(&stdout));
                let said = redact(&said);
                let output =
                    if said.trim().is_empty() { status.to_string() } else { said.trim().into() };
                Err(RunError::Failed { what, status, output }.into())
            }
            None => Err(RunError::TimedOut { what }.into()),
        }
    }

    /// Its output, trimmed.
    pub(super) fn text(self) -> Result<String> {
        self.bytes().map(|bytes| text_of(&bytes))
    }

    pub(super) fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Its output, which must be the id of one object.
    pub(super) fn id<Id: for<'a> From<&'a str>>(self) -> Result<Id> {
        let (what, said) = (self.what.clone(), self.text()?);
        if is_id(&said) { Ok(said.as_str().into()) } else { Err(Error::Garbled { what, said }) }
    }
}

/// A git that can find no other repository than this one.
pub(super) fn in_repository(git: &Git) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(&git.dir);
    for variable in REMOVED_VARIABLES {
        command.env_remove(variable);
    }
    // Naming the repository would pass `GIT_DIR` on to its hooks, so a ceiling is preferred. A
    // ceiling cannot have a colon in it.
    let ceiling = git.dir.parent().filter(|dir| !dir.as_os_str().as_bytes().contains(&b':'));
    match (&git.git_dir, ceiling) {
        (Some(git_dir), _) => command.arg("--git-dir").arg(git_dir),
        (None, Some(ceiling)) => command.env("GIT_CEILING_DIRECTORIES", ceiling),
        (None, None) => command.arg("--git-dir=.git"),
    };
    command
}

pub(super) fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The path of one of a checkout's files. An index can be written by hand, so whatever would lead
/// out of the checkout is dropped from it.
pub(super) fn file_of(bytes: &[u8]) -> PathBuf {
    path_of(bytes).components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// The records that a command with `-z` printed.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

pub(super) fn split_once(bytes: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    bytes.iter().position(|byte| *byte == at).map(|index| (&bytes[..index], &bytes[index + 1..]))
}
