//! A landing that cannot go on waits by itself, and holds no worker.

use std::time::Instant;

use super::*;

/// Far above the time that a hold should take, and far below that of a git that is left to hang.
const PROMPTLY: Duration = Duration::from_secs(60);

#[test]
fn the_users_edits_hold_the_landings_that_they_are_in_the_way_of_and_no_worker() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{NOTIFY}"));
    in_repo(&fleet, "echo mine >> shared; echo mine > loose");

    let held = ["echo changed > shared", "echo changed > loose"].map(|script| fleet.add(script));
    for (id, file) in held.iter().zip(["shared", "loose"]) {
        assert_says(text(&await_hold(&fleet, id, "cannot-land")["reason"]), &[file]);
    }
    await_idle_workers(&fleet);
    await_error(&fleet, "cannot-land");
    notified(&fleet, 1);
    fleet.done(&fleet.add("touch other"));
    assert_eq!(files(&fleet, "repo", "main"), "other shared");
    assert_eq!(in_repo(&fleet, "cat shared loose"), "first\nmine\nmine");

    git_between_landings(&fleet, &["checkout", "-qB", "mine"]);

    for id in &held {
        fleet.done(id);
        assert_eq!(runs(&fleet, id), 1);
    }
    assert_eq!(in_repo(&fleet, "git show main:shared main:loose"), "changed\nchanged");
    assert_eq!(in_repo(&fleet, "cat shared loose"), "first\nmine\nmine");
    assert_told_once_and_then_cleared(&fleet, "cannot-land");
}

#[test]
fn a_remote_that_cannot_be_reached_holds_the_landing_until_it_is_back() {
    outage_holds_the_landing(project(), "echo 'No route to the remote.' >&2; exit 128");
}

#[test]
fn a_remote_that_hangs_holds_the_landing_promptly() {
    outage_holds_the_landing(project(), "exec sleep 600");
}

#[test]
fn a_remote_that_wants_a_password_holds_the_landing_promptly() {
    let mut fleet = project();
    fleet.write_script("askpass", "exec sleep 600");
    let askpass = fleet.path("askpass");
    fleet.set("GIT_ASKPASS", askpass);
    // This is how git's own transports ask for a password, and it uses no network.
    let asks = "printf 'protocol=https\\nhost=remote.invalid\\n\\n' | git credential fill";
    outage_holds_the_landing(fleet, &format!("{asks} > /dev/null; exit 128"));
}

/// While the outage lasts, `misbehaves` is run in place of each connection to the remote.
fn outage_holds_the_landing(fleet: Sandbox, misbehaves: &str) {
    let fleet = with_origin(fleet);
    let transport = format!(
        "if test -e ~/outage; then echo $$ >> ~/connections; {misbehaves}; fi
        exec git remote-ext \"$1\" \"git %s $2\""
    );
    fleet.write_script("../bin/git-remote-unsteady", &transport);
    in_repo(&fleet, "git remote set-url origin unsteady::$(realpath ../origin)");
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}{NOTIFY}"));

    let id = add_and_interpose(&fleet, "touch work", |_| fleet.write("../home/outage", ""));
    let began = Instant::now();
    await_hold(&fleet, &id, "cannot-land");
    assert!(began.elapsed() < PROMPTLY, "the hold took {:?}", began.elapsed());
    let first = home(&fleet, "connections").lines().next().unwrap().parse().unwrap();
    until("the first connection has been ended", || {
        !Process::with_pid(first).is_some_and(|process| process.is_alive())
    });
    await_idle_workers(&fleet);
    await_error(&fleet, "cannot-land");
    notified(&fleet, 1);

    fleet.sh("rm ~/outage");

    fleet.done(&id);
    assert_eq!((files(&fleet, "origin", "main").as_str(), runs(&fleet, &id)), ("shared work", 1));
    assert_told_once_and_then_cleared(&fleet, "cannot-land");
}
