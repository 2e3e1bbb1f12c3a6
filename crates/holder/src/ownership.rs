//! Being the only holder of a worker's directory, and staying reachable there.
//!
//! A lock file stops nobody once it is deleted, so the directory itself is locked too. The file is
//! how others learn the holder's process id.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use reveille_os::Lock;

use crate::Dir;

pub(crate) struct Ownership {
    dir: Dir,
    directory: File,
    lock: Lock,
}

impl Ownership {
    /// `None` if the directory has another holder.
    pub(crate) fn take(dir: &Dir) -> io::Result<Option<Self>> {
        let Some(directory) = lock_directory(dir)? else { return Ok(None) };
        Ok(sign_lock(dir)?.map(|lock| Self { dir: dir.clone(), directory, lock }))
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.dir
    }

    pub(crate) fn listen(&self) -> io::Result<UnixListener> {
        let listener = reveille_os::socket::listen(&self.dir.socket())?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    pub(crate) fn lacks_a_file(&self) -> bool {
        self.lock.is_deleted() || !self.dir.socket().exists()
    }

    /// Whether the directory has been deleted, even if another has been made in its place.
    pub(crate) fn lacks_directory(&self) -> bool {
        self.lock.is_deleted() && !is_at(&self.directory, &self.dir.0)
    }

    /// Puts back whichever of the directory, the socket and the lock file has been deleted.
    pub(crate) fn restore(&mut self, listener: &mut UnixListener) -> io::Result<()> {
        let taken = || io::Error::other("another holder has the directory");
        if self.lacks_directory() {
            self.dir.create()?;
            self.directory = lock_directory(&self.dir)?.ok_or_else(taken)?;
        }
        // The socket comes first because it needs no free disk.
        if !self.dir.socket().exists() {
            *listener = self.listen()?;
        }
        if self.lock.is_deleted() {
            self.lock = sign_lock(&self.dir)?.ok_or_else(taken)?;
        }
        Ok(())
    }

    /// Removes the socket, which tells the next holder that this one left nothing running.
    pub(crate) fn release(self) {
        if is_at(&self.directory, &self.dir.0) {
            fs::remove_file(self.dir.socket()).ok();
        }
    }
}

fn lock_directory(dir: &Dir) -> io::Result<Option<File>> {
    let directory = File::open(&dir.0)?;
    Ok(match directory.try_lock() {
        Err(TryLockError::WouldBlock) => None,
        // NFS cannot lock a directory. There the lock file has to be enough.
        Ok(()) | Err(TryLockError::Error(_)) => Some(directory),
    })
}

fn sign_lock(dir: &Dir) -> io::Result<Option<Lock>> {
    Lock::try_take(&dir.lock())?.map(|lock| lock.sign().map(|()| lock)).transpose()
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    matches!((file.metadata().map(identity), path.metadata().map(identity)), (Ok(a), Ok(b)) if a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_whose_lock_file_is_deleted_gets_no_second_holder() {
        let temporary = tempfile::tempdir().unwrap();
        let dir = Dir(temporary.path().to_owned());
        let first = Ownership::take(&dir).unwrap().unwrap();
        fs::remove_file(dir.lock()).unwrap();

        assert!(Ownership::take(&dir).unwrap().is_none());
        drop(first);
        assert!(Ownership::take(&dir).unwrap().is_some());
    }

    #[test]
    fn a_deleted_state_directory_is_not_made_again() {
        let temporary = tempfile::tempdir().unwrap();
        let state = temporary.path().join("state");
        let dir = Dir(state.join("workers/w"));
        fs::create_dir_all(&dir.0).unwrap();
        let mut ownership = Ownership::take(&dir).unwrap().unwrap();
        let mut listener = ownership.listen().unwrap();
        fs::remove_dir_all(&state).unwrap();

        assert!(ownership.restore(&mut listener).is_err());
        assert!(ownership.lacks_directory() && !state.exists());
    }
}
