//! A name that one process holds at a time. The system frees it when that process dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::{Process, table};

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// `None` if another process has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = crate::private_file().open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Records this process as the owner, for [`Lock::owner`].
    pub fn sign(&self) -> io::Result<()> {
        let me = Process::current()
            .ok_or_else(|| io::Error::other("the process table cannot be read"))?;
        // Overwriting in place at a fixed width needs no new block, so it works on a full disk.
        self.0.write_all_at(format!("{:>10} {:>20}\n", me.pid, me.started).as_bytes(), 0)
    }

    /// The living process that last signed the lock.
    pub fn owner(path: &Path) -> Option<Process> {
        let text = fs::read_to_string(path).ok()?;
        let (pid, started) = text.trim().split_once(' ')?;
        let owner = Process { pid: pid.parse().ok()?, started: started.trim().parse().ok()? };
        if owner.is_alive() {
            return Some(owner);
        }
        table::legacy_signer(owner, path.metadata().ok()?.modified().ok()?)
    }

    /// Whether its file has been deleted, as when someone removes the state directory.
    pub fn is_deleted(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_has_one_owner_and_knows_when_it_is_deleted() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let lock = Lock::try_take(&path).unwrap().unwrap();
        assert_eq!(Lock::owner(&path), None);
        lock.sign().unwrap();
        assert!(Lock::try_take(&path).unwrap().is_none());
        assert_eq!(Lock::owner(&path), Process::current());
        assert!(!lock.is_deleted());
        fs::remove_file(&path).unwrap();
        assert!(lock.is_deleted());
    }
}
