//! Processes, files, locks and sockets. All that differs between operating systems is in `table`.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! It knows nothing of agents or tasks. It never finds a process by name: one is known by
//! its id and start time, by its parentage, or by a marker that it inherited.

mod file;
mod lock;
#[cfg(all(test, target_os = "linux"))]
#[path = "table/macos.rs"]
mod macos_table;
mod process;
mod run;
pub mod socket;
#[cfg_attr(target_os = "linux", path = "table/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "table/macos.rs")]
mod table;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

pub use file::{
    Room, create_private_dir, create_private_subdir, disk_room, disk_used, free_bytes,
    make_writable, open_without_waiting, private_file, remove_tree, replace_file, sync_parent,
};
pub use lock::Lock;
pub use process::{Process, Program, Sample, Signal};
pub use run::{Finished, RunError, run, run_bytes};
pub use table::{adopt_orphans, memory_room};
pub use tree::{Table, end_all, end_all_except};

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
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

/// Leaves the caller's session, so that its terminal's signals do not reach this process.
pub fn detach() {
    // This fails only for a process that leads its group, such as one started by a shell.
    rustix::process::setsid().ok();
}
