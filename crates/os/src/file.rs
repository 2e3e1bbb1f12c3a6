//! Files that only their owner can read, and that survive a power loss.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes `path` and at most `parents` of the directories above it. The one above those must exist.
///
/// Deleting the state directory ends a fleet, so making a directory in it must never bring it back.
pub fn create_private_subdir(path: &Path, parents: usize) -> io::Result<()> {
    if let Some(parent) = path.parent().filter(|_| parents > 0) {
        create_private_subdir(parent, parents - 1)?;
    }
    let created = fs::DirBuilder::new().mode(0o700).create(path);
    if path.is_dir() { Ok(()) } else { created }
}

/// Options for a file that only its owner can read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.mode(0o600).read(true).write(true).create(true).truncate(false);
    options
}

/// Replaces a file so that, even after a power loss, it is either the old one or the new one.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<File> {
    let draft = path.with_extension("new");
    let mut file = private_file().truncate(true).open(&draft)?;
    if let Err(error) = file.write_all(contents).and_then(|()| file.sync_all()) {
        fs::remove_file(&draft).ok();
        return Err(error);
    }
    fs::rename(&draft, path)?;
    sync_parent(path)?;
    Ok(file)
}

/// Makes a new file's name as durable as its contents.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |dir| File::open(dir)?.sync_all())
}

/// How much more can be written to the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subdirectory_is_made_with_its_own_parents_and_no_others() {
        let temporary = tempfile::tempdir().unwrap();
        let state = temporary.path().join("state");
        let worker = state.join("workers/w");

        let refused = create_private_subdir(&worker, 1).unwrap_err();
        assert_eq!((refused.kind(), state.exists()), (io::ErrorKind::NotFound, false));

        fs::create_dir(&state).unwrap();
        for _ in 0..2 {
            create_private_subdir(&worker, 1).unwrap();
            assert!(worker.is_dir());
        }
    }
}
