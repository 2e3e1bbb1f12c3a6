//! Processes, locks and sockets. All that differs between operating systems is in `table`.
//!
//! This crate knows nothing of agents or tasks. It never finds a process by name: one is known by
//! its id and start time, by its parentage, or by a marker that it inherited.

mod lock;
mod process;
mod run;
pub mod socket;
#[cfg_attr(target_os = "linux", path = "table/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "table/ps.rs")]
mod table;
#[cfg(all(test, target_os = "linux"))]
#[path = "table/ps.rs"]
mod table_by_ps;
mod tree;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use lock::Lock;
pub use process::{Process, Program, Sample, Signal};
pub use run::{Finished, run};
pub use table::adopt_orphans;
pub use tree::{Table, end_all};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Where this program is installed. If it has been replaced there, this names the new one.
pub fn own_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or(path.clone(), PathBuf::from))
}

/// Finds `program` as a shell would, given its `PATH` and working directory.
pub fn find_program(program: &str, path: &OsStr, workdir: &Path) -> Option<PathBuf> {
    let runnable = |file: &PathBuf| {
        file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    };
    if program.contains('/') {
        return Some(workdir.join(program)).filter(runnable);
    }
    std::env::split_paths(path).map(|dir| workdir.join(dir).join(program)).find(runnable)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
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

/// Leaves the caller's session, so that its terminal's signals do not reach this process.
pub fn detach() {
    // This fails only for a process that leads its group, such as one started by a shell.
    rustix::process::setsid().ok();
}
