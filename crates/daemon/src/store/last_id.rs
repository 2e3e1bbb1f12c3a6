//! The greatest id that has been given to a task, kept beside the store. A store that is behind it
//! has been restored or replaced.

use std::os::unix::fs::FileExt;

use reveille_api::Home;
use reveille_core::TaskId;

pub(crate) fn read(home: &Home) -> Option<TaskId> {
    std::fs::read_to_string(home.last_id()).ok()?.trim().parse().ok()
}

/// It is overwritten in place, which works on a full disk. It is not synced, as it matters only to
/// a store that goes back in time, and a power loss does not do that.
pub(crate) fn write(home: &Home, id: TaskId) {
    let line = format!("{:>20}\n", id.0);
    let written = reveille_os::private_file()
        .open(home.last_id())
        .and_then(|file| file.write_all_at(line.as_bytes(), 0));
    if let Err(error) = written {
        tracing::warn!(%error, "the last task's id could not be noted beside the store");
    }
}
