//! The sandbox, and the bound on memory. All that is tried is tried on what the test has made.

mod agents;
mod builds;
mod forbidden;
mod git;
mod memory;
mod setting_up;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::*;

/// A sandboxed worker whose tasks are shell scripts. It ends in the worker's table.
const WALLED: &str = "[worker.w]\nagent = 'command'\ncommand = ['bash']\nsandbox = true\n";
const MERGE: &str = "[queue.default]\nrepo = 'repo'\nland = 'merge'\nbackoff = '0s'\n";

/// If this test does not yet run as an ordinary user, runs it as one, which must pass. Its files
/// are then not under `/tmp`, so that more than the sandbox's own `/tmp` must hide them.
fn is_ordinary_user() -> bool {
    // That user may be unable to reach the checkout, so only `target` is put back in its place.
    const AS_NOBODY: &str = r#"mount --bind "$1/target" /mnt; mount -t tmpfs -o mode=755 none "$2"
        mkdir -p "$1/target" "$1/crates/testkit"; mount --bind /mnt "$1/target"
        mount -t tmpfs none /mnt; shift 2; cd /
        TMPDIR=/mnt exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@""#;
    let mut launcher = Command::new("env");
    if reveille_os::user_id() == 0 {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
        let is_closed = |dir: &&Path| dir.metadata().unwrap().permissions().mode() & 1 == 0;
        let covered = checkout.ancestors().filter(is_closed).last().unwrap_or(checkout);
        launcher
            .args(["unshare", "--mount", "sh", "-ec", AS_NOBODY, "sh"])
            .args([checkout, covered]);
    } else {
        launcher.env("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
    }
    let is_inside = runs_again_under(launcher);
    assert!(!is_inside || reveille_os::user_id() != 0);
    is_inside
}

/// Runs a script in the sandbox of the worker `w`.
fn inside(fleet: &Sandbox, script: &str) -> reveille_testkit::Ran {
    fleet.run(&["sandbox", "w", "--", "bash", "-ec", script])
}

#[track_caller]
fn leaves_nothing(fleet: &Sandbox) {
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
}
