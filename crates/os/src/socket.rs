//! Unix sockets at paths of any length.

use std::io::{self, BufRead, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

/// A socket's address holds 104 bytes on macOS and 108 on Linux.
const ADDRESS_BYTES: usize = 100;

/// Replaces any socket that a dead process left. The caller must hold the lock that goes with it.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    std::fs::remove_file(path).ok();
    with_short_path(path, |path| UnixListener::bind(path))
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    with_short_path(path, |path| UnixStream::connect(path))
}

/// Reads one line of at most `limit` bytes. The peer's leaving, even in mid-line, is an error.
pub fn read_line(reader: &mut impl BufRead, limit: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(limit as u64).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn with_short_path<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(dir), Some(name)) if path.as_os_str().len() > ADDRESS_BYTES => {
            with_alias(dir, |alias| open(&alias.join(name)))
        }
        (_, _) => open(path),
    }
}

#[cfg(target_os = "linux")]
fn with_alias<T>(dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let dir = std::fs::File::open(dir)?;
    open(Path::new(&format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&dir))))
}

#[cfg(not(target_os = "linux"))]
fn with_alias<T>(dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let alias = std::env::temp_dir().join(format!(
        "rv{}-{:?}",
        std::process::id(),
        std::thread::current().id()
    ));
    std::os::unix::fs::symlink(dir, &alias)?;
    let opened = open(&alias);
    std::fs::remove_file(alias).ok();
    opened
}
