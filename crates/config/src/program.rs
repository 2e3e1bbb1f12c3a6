//! How a worker's agent is run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, env_file};

/// Its JSON goes into the worker's digest, so its fields keep their names and positions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    /// The rest of `command`, and then `args`.
    pub args: Vec<String>,
    pub workdir: PathBuf,
    /// A directory that is named after its worker is made for it.
    pub creates_workdir: bool,
    /// For a worker in a pane: the shell command that resumes `{conversation}`.
    pub relaunch: Option<String>,
    /// Whether it is in a pane of the user's, and so is found on that pane's PATH and not ours.
    pub adopted: bool,
    /// The account's, and then the worker's. A later one wins.
    pub(crate) env: Vec<Variables>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// In bytes, for the agent and all that it starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
}

/// Where a worker's sandbox differs from the usual one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sandbox {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

/// Why a program cannot be launched.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("the program {0:?} is not on PATH")]
    NotOnPath(String),
    #[error("the program {0} does not exist, or is not executable")]
    NotExecutable(String),
    #[error("the workdir {} does not exist, or is not a directory", .0.display())]
    NoWorkdir(PathBuf),
}

/// What one table's env files and `env` give.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Variables {
    /// All of its files but the last. With none, a worker keeps the digest that it had in 0.1.0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) earlier_files: Vec<PathBuf>,
    /// The file that wins, and so the one in which a person is told to put a credential.
    pub(crate) file: Option<PathBuf>,
    pub(crate) inline: Vec<(String, String)>,
}

impl Variables {
    pub(crate) fn read(&self) -> Result<BTreeMap<String, String>, Error> {
        let from_files = self.files().map(env_file::read).collect::<Result<Vec<_>, _>>()?;
        Ok(from_files.into_iter().flatten().chain(self.inline.iter().cloned()).collect())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.earlier_files.iter().chain(&self.file).map(PathBuf::as_path)
    }
}

impl Program {
    /// What the config adds to the daemon's environment. Files are read again at each call.
    pub fn variables(&self) -> Result<BTreeMap<String, String>, Error> {
        let mut all = BTreeMap::new();
        for variables in &self.env {
            all.extend(variables.read()?);
        }
        Ok(all)
    }

    /// One variable as the agent would have it, from the config or else from this process.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.variables().ok().and_then(|mut variables| variables.remove(name));
        own.map(OsString::from).or_else(|| std::env::var_os(name))
    }

    pub fn has_variables_of(&self, other: &Self) -> bool {
        self.env == other.env
    }

    pub fn env_files(&self) -> impl Iterator<Item = &Path> {
        self.env.iter().flat_map(Variables::files)
    }

    /// Where the program is, given the worker's [`Program::variables`].
    pub fn find(&self, variables: &BTreeMap<String, String>) -> Result<PathBuf, ProgramError> {
        if self.adopted {
            return Ok(PathBuf::from(&self.name));
        }
        let path = variables
            .get("PATH")
            .map(OsString::from)
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or_default();
        reveille_os::find_program(&self.name, &path, &self.workdir).ok_or_else(|| {
            if self.name.contains('/') {
                ProgramError::NotExecutable(self.name.clone())
            } else {
                ProgramError::NotOnPath(self.name.clone())
            }
        })
    }

    pub fn check_workdir(&self) -> Result<(), ProgramError> {
        let usable = self.workdir.is_dir() || self.creates_workdir && !self.workdir.exists();
        if usable { Ok(()) } else { Err(ProgramError::NoWorkdir(self.workdir.clone())) }
    }
}

/// Whether this process could run `program` in `dir`.
pub(crate) fn is_installed(program: &str, dir: &Path) -> bool {
    reveille_os::find_program(program, &std::env::var_os("PATH").unwrap_or_default(), dir).is_some()
}
