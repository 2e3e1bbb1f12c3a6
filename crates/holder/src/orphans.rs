//! Ending the processes that a killed holder has left behind.
//!
//! The journal says which they are, but it may be damaged. So they are also found by the variables
//! that every process of a launch inherits.

use std::path::Path;

use reveille_os::{Lock, Process, Table, end_all};

use crate::Dir;
use crate::launch::TERM_GRACE;
use crate::protocol::{DIR_VARIABLE, TOKEN_VARIABLE, Trace};

/// Ends whatever is left of any launch in `dir`. It must not be called while this holder has one.
pub(crate) fn end_orphans(dir: &Dir, trace: Option<&Trace>) {
    end_all(TERM_GRACE, |table| {
        let mut orphans = table.marked(DIR_VARIABLE, &dir.0.to_string_lossy());
        // An errand is told its worker's directory too, but is given no token.
        orphans.retain(|process| process.variable(TOKEN_VARIABLE).is_some());
        if let Some(Trace { token, process }) = trace {
            orphans.extend(table.marked(TOKEN_VARIABLE, token).into_iter().chain(*process));
        }
        let fleet = fleet_processes(dir, table);
        orphans.retain(|process| !fleet.contains(process));
        orphans
    });
}

/// The daemon, the guardian, and this worker's errand with all that it runs. They carry an agent's
/// variables if the fleet was started from that agent's shell.
///
/// The daemon's children are not among them: in a container it may be the parent of every orphan.
fn fleet_processes(dir: &Dir, table: &Table) -> Vec<Process> {
    let errand = table.family(&lock_owners(&dir.0)).into_iter().map(|sample| sample.process);
    errand.chain(dir.state().into_iter().flat_map(lock_owners)).collect()
}

/// The living owners of the `*.lock` files in a directory.
fn lock_owners(dir: &Path) -> Vec<Process> {
    let files = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let locks = files.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
    locks.filter_map(|lock| Lock::owner(&lock)).collect()
}
