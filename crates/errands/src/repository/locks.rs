//! Telling the locks that our own killed git left in the user's repository from a person's.
//!
//! Before git runs, a file records which locks it may take, none of which exists then. If that
//! record is still there when the next runner comes, git was cut short, and those of the locks that
//! were made while it could have been running are removed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use reveille_core::errand::Landing;
use serde::{Deserialize, Serialize};

use super::{Repository, local_base};
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Git, STEP_VARIABLE};
use crate::runner::TERM_GRACE;

/// How long a person's git, or their editor's, is given to let go of a lock.
const PATIENCE: Duration = Duration::from_secs(1);
/// Our git is stopped after this long, so a lock that was made any later is someone else's.
const LONGEST_RUN: Duration = Duration::from_secs(600);

/// While it lives, no other runner makes the same kind of change.
pub(super) struct Guard {
    record: PathBuf,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Record {
    locks: Vec<PathBuf>,
    /// The checkout that is being fast-forwarded, and how.
    checkout: Option<(PathBuf, Landing)>,
}

impl Guard {
    pub(super) fn take(repository: &Repository, kind: &str) -> Result<Self> {
        let path = repository.shared_file(&format!("{kind}-guard"));
        let lock = disk::lock_file(&path)?;
        lock.lock().map_err(Error::in_file(&path))?;
        let guard = Self { record: repository.shared_file(&format!("{kind}-moving")), _lock: lock };
        guard.recover().map(|()| guard)
    }

    pub(super) fn run(
        &self,
        git: &Git,
        locks: Vec<PathBuf>,
        checkout: Option<(PathBuf, Landing)>,
        change: impl FnOnce(&Git) -> Result<()>,
    ) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while let Some(lock) = locks.iter().find(|lock| disk::exists(lock)) {
            if Instant::now() >= deadline {
                return Err(Error::Locked(lock.clone()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let mut record = Record { locks, checkout };
        self.write(&record)?;
        let Err(error) = change(&git.in_step(&self.record)) else {
            return disk::remove(&self.record);
        };
        if local_base::is_obstruction(&error) {
            disk::remove(&self.record)?;
        } else if let Some(began) = modified(&self.record) {
            // A lock that git has complained of was taken by someone else in the meantime.
            if error.says(&["file exists"]) {
                record.locks.clear();
            }
            self.undo(&record, began)?;
        }
        Err(error)
    }

    fn write(&self, record: &Record) -> Result<()> {
        let json = serde_json::to_vec(record).map_err(std::io::Error::from);
        disk::write(&self.record, json.map_err(Error::in_file(&self.record))?)
    }

    fn recover(&self) -> Result<()> {
        let Some(began) = modified(&self.record) else { return Ok(()) };
        // The runner's process is dead, or this one would not have the guard. Its git may not be.
        let step = self.record.to_string_lossy();
        reveille_os::end_all(TERM_GRACE, |table| table.marked(STEP_VARIABLE, &step));
        let json = fs::read(&self.record).map_err(Error::in_file(&self.record))?;
        match serde_json::from_slice(&json) {
            Ok(record) => self.undo(&record, began),
            Err(_) => disk::remove(&self.record),
        }
    }

    fn undo(&self, record: &Record, began: SystemTime) -> Result<()> {
        for lock in &record.locks {
            if modified(lock).is_some_and(|made| (began..began + LONGEST_RUN).contains(&made)) {
                disk::remove(lock)?;
            }
        }
        if let Some((checkout, landing)) = &record.checkout {
            local_base::roll_back(&Git::at(checkout).in_step(&self.record), landing, began)?;
        }
        disk::remove(&self.record)
    }
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
