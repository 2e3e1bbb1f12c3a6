//! A program that was written against a release's `reveille-api` still compiles, and is served.

use reveille_testkit::until;

use crate::*;

// They are never edited, so no later style or lint applies to them.
#[rustfmt::skip]
#[allow(warnings, clippy::all)]
#[path = "../frozen/0.1.0/client.rs"]
mod of_0_1_0;
#[rustfmt::skip]
#[allow(warnings, clippy::all)]
#[path = "../frozen/0.2.0/client.rs"]
mod of_0_2_0;

#[test]
fn a_program_written_against_release_0_1_0_drives_the_fleet() {
    let fleet = with_repo(sandbox());
    fleet.up("[worker.w]\nagent = 'command'\ncommand = ['sh']\n[queue.default]\nrepo = 'repo'\nland = 'merge'\nmax_attempts = 1");

    of_0_1_0::main(&fleet.state);

    assert_eq!(in_repo(&fleet, "git show main:file"), "blue");
    until("the fleet is down", || fleet.processes().is_empty());
}

#[test]
fn a_program_written_against_release_0_2_0_drives_the_fleet() {
    let fleet = with_repo(sandbox());
    fleet.up("[worker.w]\nagent = 'command'\ncommand = ['sh']\n[queue.default]\nrepo = 'repo'\nland = 'merge'\nreview = true");

    of_0_2_0::main(&fleet.state);

    assert_eq!(in_repo(&fleet, "git show main~:colour"), "blue");
    assert_eq!(files(&fleet, "repo", "main"), "shared");
}
