//! A directory that lasts for one launch, and is named after its keeper.

use std::fs;
use std::path::{Path, PathBuf};

use reveille_os::Process;

use crate::Error;

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    /// Also removes any that a killed keeper has left.
    pub(crate) fn new(launches: &Path) -> Result<Self, Error> {
        abandoned(launches, "").iter().for_each(|dir| remove(dir));
        let scratch = Self(launches.join(std::process::id().to_string()));
        let temporary = scratch.temporary();
        reveille_os::create_private_subdir(&temporary, 3).map_err(Error::in_file(&temporary))?;
        Ok(scratch)
    }

    /// The program can read this, and write only to [`Self::temporary`].
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn temporary(&self) -> PathBuf {
        self.0.join("tmp")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// What is in `dir` under a name of `prefix` and the id of a keeper that has gone. One with this
/// keeper's id is of an earlier one.
pub(crate) fn abandoned(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let is_abandoned = |entry: &fs::DirEntry| {
        let pid =
            entry.file_name().to_str().and_then(|name| name.strip_prefix(prefix)?.parse().ok());
        pid.is_some_and(|pid| pid == std::process::id() || Process::with_pid(pid).is_none())
    };
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(is_abandoned).map(|entry| entry.path()).collect()
}

/// If this fails, the next launch tries again.
fn remove(dir: &Path) {
    reveille_os::remove_tree(dir).ok();
}
