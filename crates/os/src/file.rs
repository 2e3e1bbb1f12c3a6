//! Files that only their owner can read, and that survive a power loss.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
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

/// Opens a file to read it, and does not wait if it turns out to be a pipe.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    File::options().read(true).custom_flags(flags).open(path)
}

/// Removes whatever is there, if anything is. No link is followed.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let removed = if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        })
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        removed => removed,
    }
}

/// Lets the owner change every directory under `dir`, as some build tools leave them read-only.
pub fn make_writable(dir: &Path) {
    let Some(metadata) = dir.symlink_metadata().ok().filter(fs::Metadata::is_dir) else { return };
    let mode = metadata.permissions().mode() | 0o700;
    fs::set_permissions(dir, fs::Permissions::from_mode(mode)).ok();
    fs::read_dir(dir).into_iter().flatten().flatten().for_each(|it| make_writable(&it.path()));
}

/// The bytes of a disk, or of the machine's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    pub free: u64,
    pub total: u64,
}

/// That of the disk that holds `path`.
pub fn disk_room(path: &Path) -> io::Result<Room> {
    let disk = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    Ok(Room { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
}

/// How much more can be written to the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    disk_room(path).map(|room| room.free)
}

/// How much of the disk a directory takes. No link is followed, and what cannot be read counts as nothing.
pub fn disk_used(dir: &Path) -> u64 {
    const BLOCK_BYTES: u64 = 512;
    let files = walkdir::WalkDir::new(dir).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks() * BLOCK_BYTES).sum()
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
