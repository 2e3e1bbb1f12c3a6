//! Plain work on files, with errors that name the file.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub(crate) use reveille_os::make_writable;

use crate::error::{Error, Result};
use crate::walls::fenced;

/// With less than this free, what goes wrong is put down to the disk.
const LEAST_FREE_BYTES: u64 = 4 << 20;

pub(crate) fn check_space(dir: &Path) -> Result<()> {
    match reveille_os::free_bytes(dir) {
        Ok(free) if free < LEAST_FREE_BYTES => Err(Error::DiskFull(dir.to_owned())),
        Ok(_) | Err(_) => Ok(()),
    }
}

/// Unlike [`Path::exists`], this is true of a symbolic link that leads nowhere.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether it is a directory, and not a link to one.
pub(crate) fn is_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// What a directory holds. One that cannot be read holds nothing.
pub(crate) fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// All but the directories under `dir`. No link is followed.
pub(crate) fn files_under(dir: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| if is_dir(&path) { files_under(&path) } else { vec![path] };
    entries(dir).into_iter().flat_map(expand).collect()
}

/// Removes whatever is there, if anything is.
pub(crate) fn remove(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(());
    }
    fenced(None, &[path], || reveille_os::remove_tree(path).map_err(Error::in_file(path)))
}

/// It does not wait at a pipe.
pub(crate) fn open(path: &Path) -> Result<File> {
    fenced(Some(path), &[], || {
        reveille_os::open_without_waiting(path).map_err(Error::in_file(path))
    })
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    open(path)?.read_to_end(&mut contents).map_err(Error::in_file(path)).map(|_| contents)
}

/// Makes a directory and those above it, in the place of any file or link of its name.
pub(crate) fn make_dir(dir: &Path) -> Result<()> {
    if is_dir(dir) {
        return Ok(());
    }
    fenced(None, &[dir], || {
        remove(dir)?;
        fs::create_dir_all(dir).map_err(Error::in_file(dir))
    })
}

/// Puts a new file in the place of whatever is there, so that nothing is written through a link.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let contents = contents.as_ref();
    let is_plain = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    if is_plain && fs::read(path).is_ok_and(|found| found == contents) {
        return Ok(());
    }
    let draft = path.with_added_extension("lock");
    path.parent().map_or(Ok(()), make_dir)?;
    fenced(None, &[path], || {
        remove(&draft)?;
        fs::write(&draft, contents).map_err(Error::in_file(path))?;
        if is_dir(path) {
            remove(path)?;
        }
        fs::rename(&draft, path).map_err(Error::in_file(path))
    })
}

pub(crate) fn link(target: &Path, path: &Path) -> Result<()> {
    remove(path)?;
    fenced(None, &[path], || symlink(target, path).map_err(Error::in_file(path)))
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), make_dir)?;
    fenced(None, &[from, to], || fs::rename(from, to).map_err(Error::in_file(from)))
}

/// Makes `to` the same as `from`, links and times included. Files that look the same are left, so
/// that a large directory is cheap to copy again. If `from` is missing, `to` is removed.
pub(crate) fn mirror(from: &Path, to: &Path) -> Result<()> {
    fenced(Some(from), &[to], || copy_changes(from, to))
}

fn copy_changes(from: &Path, to: &Path) -> Result<()> {
    let Ok(source) = from.symlink_metadata() else { return remove(to) };
    if source.is_dir() {
        make_dir(to)?;
        let all = entries(from).into_iter().chain(entries(to));
        let names: std::collections::BTreeSet<_> =
            all.filter_map(|path| Some(path.file_name()?.to_owned())).collect();
        return names.iter().try_for_each(|name| copy_changes(&from.join(name), &to.join(name)));
    }
    let look = |file: &fs::Metadata| (file.len(), file.permissions(), file.modified().ok());
    if to.symlink_metadata().is_ok_and(|copy| source.is_file() && look(&copy) == look(&source)) {
        return Ok(());
    }
    remove(to)?;
    to.parent().map_or(Ok(()), make_dir)?;
    let copied = if source.is_symlink() {
        fs::read_link(from).and_then(|target| symlink(target, to))
    } else if source.is_file() {
        fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(source.modified()?))
    } else {
        Ok(())
    };
    copied.map_err(Error::in_file(from))
}

/// Opens a file that is only ever locked.
pub(crate) fn lock_file(path: &Path) -> Result<File> {
    reveille_os::private_file().open(path).map_err(Error::in_file(path))
}

/// For a message.
pub(crate) fn list(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    reveille_core::text::quote(&names.join(", "))
}
