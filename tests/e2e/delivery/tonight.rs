//! `doctor --tonight`, and the `night` that depends on it.

use reveille_testkit::{Fault, Usage, Window};

use super::*;

/// All that a check could leave in the repository, its remote, or a temporary directory. Claude Code's
/// own records are not among them.
fn traces(fleet: &Sandbox) -> String {
    let of_git = "for it in repo origin; do git -C $it for-each-ref; git -C $it reflog --all; done";
    let of_files = "git -C repo status --porcelain --ignored; find .. -name 'reveille-*'";
    fleet.sh(&format!("{of_git}; {of_files}; ls -A . ../state 2>&1 || true"))
}

#[test]
fn each_thing_that_would_spoil_the_night_is_named_with_its_fix() {
    let fleet = with_origin(with_repo(with_api_key()));
    fleet.model.fail_when(|request| (request.key == "revoked").then_some(Fault::Unauthorized));
    fleet.model.refuse_hooks(true);
    fleet.write_script("origin/hooks/pre-receive", "echo 'main is protected' >&2; exit 1");
    let workers = "[worker.timid]\nagent = 'claude'\nargs = ['--permission-mode', 'acceptEdits']\n\
                   [worker.out]\nagent = 'claude'\naccount = 'lapsed'\n\
                   [account.lapsed]\nenv = {ANTHROPIC_API_KEY = 'revoked'}\n[queue.docs]\n";
    let webhook = format!("[notify]\nwebhook = '{}/hook/dead'", fleet.model.url());
    let queue = format!("{MERGE}{PUSH}verify = 'echo 2 tests fail; false'\n");
    fleet.write("reveille.toml", format!("{workers}{queue}{webhook}"));
    fleet.add("[[done]]");
    let unserved = fleet.ok(&["add", "--queue", "docs", "[[done]]"]);

    let ran = fleet.run(&["--json", "night", "--until", "8h"]);

    ran.fails(1, &["are not set", "--no-check"]);
    let findings = serde_json::from_str::<Value>(&ran.out).unwrap()["doctor"]["findings"].take();
    let errors = Vec::from_iter(
        findings.as_array().unwrap().iter().filter(|its| its["severity"] == "error"),
    );
    let expected = [
        ("probe", "account lapsed", "out could not run a turn", "ANTHROPIC_API_KEY"),
        ("permissions", "worker timid", "may not run commands", "--allowedTools"),
        ("red-base", "queue default", "2 tests fail", "mend main"),
        ("push", "queue default", "main is protected", "get the right to push"),
        ("notify-failing", "notify.webhook", "503", "correct webhook"),
        ("cannot-run", &format!("task {unserved}"), "no worker serves queue docs", "add \"docs\""),
    ];
    for (check, subject, problem, fix) in expected {
        let found = errors.iter().find(|its| its["check"] == check && its["subject"] == subject);
        let found = found.unwrap_or_else(|| panic!("no {check} of {subject} in {errors:#?}"));
        assert_says(text(&found["problem"]), &[problem]);
        assert_says(text(&found["fix"]), &[fix]);
    }
    assert_eq!(errors.len(), expected.len(), "{errors:#?}");
    assert_eq!((fleet.processes(), fleet.events("night.began")), (Vec::new(), Vec::new()));
}

#[test]
fn a_sound_fleet_passes_and_is_left_as_it_was_and_its_night_starts_nothing_within_the_reserve() {
    let fleet = with_origin(with_repo(with_subscription()));
    let window = |used_percent| Window { used_percent, reset: epoch_in(17_000) };
    fleet.model.meter(move |_| Usage { five_hour: window(10), weekly: window(70) });
    let worker = "[worker.w]\nagent = 'claude'\nargs = ['--permission-mode', 'acceptEdits', '--allowedTools', 'Bash']\n";
    let webhook = format!("[notify]\nwebhook = '{}/hook/live'", fleet.model.url());
    let queue = format!("{MERGE}{PUSH}setup = 'touch built'\nverify = 'test -e built'\n");
    fleet.write("reveille.toml", format!("{worker}{queue}{webhook}"));
    in_repo(&fleet, "git fetch -q origin");
    let before = traces(&fleet);

    let said = fleet.ok(&["doctor", "--tonight"]);

    let passes = [
        "may edit files and run commands",
        "setup works on main",
        "verify passes on main",
        "origin would take a push to main",
        "GiB are free",
        "weekly 70% used",
        "\nready for the night",
    ];
    assert_says(&said, &passes);
    assert_eq!((traces(&fleet), fleet.processes()), (before, Vec::new()));
    assert_eq!(fleet.model.hooks("live").len(), 1);

    // What the check has read is all that the fleet knows of the account.
    fleet.ok(&["night", "--until", "1h", "--leave", "40%"]);
    let id = fleet.add("[[done too early]]");
    assert_eq!(fleet.await_worker("w", "paused")["hold"]["kind"], "reserve");
    assert_eq!(fleet.json(&["show", &id])["attempts"], 0);
    assert!(!fleet.model.heard("too early"));
}

#[test]
fn a_running_fleet_is_checked_as_it_runs_and_a_longer_night_keeps_its_other_terms() {
    let mut fleet = sandbox();
    fleet
        .set("LOGIN", "stale")
        .up(&format!("{SHELL}[notify]\ncommand = ['sh', '-c', 'test $LOGIN = good']"));
    fleet.set("LOGIN", "good");

    let ran = fleet.run(&["doctor", "--tonight"]);

    assert_says(&ran.out, &["a test could not be sent", "`down` and `up`", "NOT ready"]);
    fleet.ok(&["down"]);
    fleet.ok(&["night", "--until", "1h", "--spend", "20"]);
    assert_eq!(fleet.json(&["night", "--until", "2h"])["night"]["spend_usd"], 20.0);
    fleet.write("reveille.toml", format!("{SHELL}[account.command]\nhours = '22:00-07:30'"));
    assert_says(&fleet.run(&["night", "--until", "3h"]).out, &["reveille reload", "NOT ready"]);
}
