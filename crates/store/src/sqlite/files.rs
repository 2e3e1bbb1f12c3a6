//! Noticing that a database's files have been taken from under it.
//!
//! SQLite goes on writing to a file that has been deleted, and reports each commit as durable.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The files that a connection opened, by device and inode.
#[derive(Debug)]
pub(super) struct Files {
    pub(super) path: PathBuf,
    log_path: PathBuf,
    database: Option<(u64, u64)>,
    log: Option<(u64, u64)>,
}

impl Files {
    /// The connection must have read the database, which is when it opens the write-ahead log.
    pub(super) fn at(path: &Path) -> Self {
        // SQLite keeps its log beside the file that a link leads to.
        let mut log_path = path.canonicalize().unwrap_or_else(|_| path.to_owned()).into_os_string();
        log_path.push("-wal");
        let log_path = PathBuf::from(log_path);
        Self {
            database: identity(path, 1),
            log: identity(&log_path, 0),
            path: path.into(),
            log_path,
        }
    }

    pub(super) fn are_in_place(&self) -> bool {
        identity(&self.path, 1) == self.database
            && self.log.is_none_or(|log| identity(&self.log_path, 0) == Some(log))
    }
}

fn identity(path: &Path, least_bytes: u64) -> Option<(u64, u64)> {
    let file = path.metadata().ok().filter(|file| file.len() >= least_bytes)?;
    Some((file.dev(), file.ino()))
}
