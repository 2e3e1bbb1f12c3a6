//! Turning the sandbox on, trying it, and doing without what it needs.

use super::*;

/// As bubblewrap fails where it may make no namespace.
const REFUSED: &str = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";

#[test]
fn where_there_can_be_no_sandbox_nothing_runs_until_there_can() {
    let fleet = sandbox();
    fleet.write_script("../bin/bwrap", REFUSED);
    fleet.up(&format!("{WALLED}max_relaunches = 0"));
    let id = fleet.add("echo ran > ran");

    let hold = fleet.await_worker("w", "gave-up")["hold"].take();
    assert_says(text(&hold["reason"]), &["the sandbox cannot be had", "uid map", "AppArmor"]);
    assert_says(&fleet.run(&["doctor"]).out, &["NOT healthy", "user namespaces"]);
    inside(&fleet, "true").fails(1, &["the sandbox cannot be had"]);
    assert_eq!(fleet.read("ran"), "");

    fleet.sh("rm ../bin/bwrap");
    fleet.done(&id);
    assert_eq!(fleet.read("ran"), "ran\n");
}

#[test]
fn init_turns_it_on_only_where_it_works() {
    let fleet = sandbox().with_claude();
    let writes_it = |dir| {
        let said = fleet.ok_in(dir, &["init"]);
        let config = fleet.sh(&format!("cd {dir}; cat reveille.toml; rm reveille.toml"));
        (config.contains("\nsandbox = true\n"), said)
    };
    assert!(writes_it(".").0);

    let (is_on, said) = writes_it("../home");
    assert!(!is_on && said.contains("would be free to write anywhere in"), "{said}");
    fleet.write_script("../bin/bwrap", REFUSED);
    let (is_on, said) = writes_it(".");
    assert!(!is_on && said.contains("with no sandbox: bwrap: setting up uid map"), "{said}");
}

#[test]
fn a_command_is_run_as_the_worker_would_and_doctor_tries_the_walls() {
    let fleet = sandbox();
    fleet.sh("mkdir ~/.aws ~/notes ~/out; echo opened > ~/.aws/config; echo private > ~/notes/a");
    let table = "sandbox = { readable = ['~/.aws'], hidden = ['~/notes'], writable = ['~/out'] }";
    let config = format!("{SHELL}env.OWN_TOKEN = 'own'\n{table}");
    fleet.up(&config);

    let ran = inside(
        &fleet,
        "echo $OWN_TOKEN $(cat ~/.aws/config) $(ls ~/notes) > ~/out/a; reveille done",
    );
    assert_eq!((ran.code, fleet.read("../home/out/a").as_str()), (2, "own opened\n"));
    assert_eq!(fleet.sh("echo piped | ../state/bin/reveille sandbox w -- cat"), "piped");
    fleet.run(&["sandbox", "w", "--", "no-such-program"]).fails(127, &["no-such-program"]);
    fleet.run(&["sandbox", "v", "--", "true"]).fails(2, &["there is no worker v"]);
    assert_says(&fleet.ok(&["doctor"]), &["worker w: its sandbox holds"]);

    fleet.write("reveille.toml", config.replace("~/out", "~"));
    fleet.ok(&["reload"]);
    assert_says(
        text(&fleet.finding("sandbox").unwrap()["problem"]),
        &["could write to your home directory"],
    );
    assert_eq!(fleet.sh("ls ../state/sandboxes/launches"), "");
}

#[test]
fn a_sandbox_that_stops_working_costs_no_task_an_attempt() {
    let fleet = sandbox();
    fleet.up(&format!("{WALLED}max_relaunches = 0"));
    fleet.done(&fleet.add("true"));
    fleet.write_script("../bin/bwrap", REFUSED);

    let id = fleet.add("true");

    assert_says(text(&fleet.await_worker("w", "gave-up")["hold"]["reason"]), &["uid map"]);
    fleet.sh("rm ../bin/bwrap");
    fleet.ok(&["resume", "w"]);
    fleet.done(&id);
}
