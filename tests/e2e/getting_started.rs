//! What a new user runs first.

use reveille_testkit::Terminal;

use crate::*;

#[test]
fn the_demo_works_and_heals_with_no_agent_installed_and_cleans_up() {
    let mut fleet = sandbox();
    fleet.set("PATH", "/nowhere");
    let story = fleet.ok(&["demo"]);

    let scenes = [
        "SCRIPTED",
        "asks: May the old name go?",
        "tries one turn",
        "works again",
        "a real turn succeeded",
        "new daemon",
    ];
    assert_says(&story, &scenes);
    assert_says(&story, &["All 11 tasks are done, and doctor says: healthy."]);
    assert_eq!((fleet.processes().len(), fleet.model.requests().len()), (0, 0));
    assert_eq!(std::fs::read_dir(fleet.path("../tmp")).unwrap().count(), 0);
    assert!(!fleet.state.exists());
}

#[test]
fn the_demo_cleans_up_when_it_is_interrupted() {
    let fleet = sandbox();
    let terminal = Terminal::run(&fleet, &["demo"]);
    terminal.await_text("takes task 1");
    terminal.press("C-c");
    terminal.await_text("exit 1");
    assert_eq!(std::fs::read_dir(fleet.path("../tmp")).unwrap().count(), 0);
}

#[test]
fn init_writes_a_config_that_works_unattended_and_explains_it() {
    let fleet = with_api_key();
    assert_says(&fleet.ok(&["init"]), &["any shell command"]);
    fleet.run(&["init"]).fails(2, &["already exists"]);
    assert_says(&fleet.ok(&["check"]), &["valid: 1 worker"]);

    assert_eq!(fleet.ok(&["run", "[[sh echo > made]] [[done unasked]]"]), "unasked");
    assert!(fleet.path("made").exists());
}

#[test]
fn run_needs_no_config_and_works_where_it_is_run() {
    let fleet = with_api_key();
    assert_eq!(fleet.ok(&["run", "[[sh echo > here]] [[done 42]]"]), "42");
    std::fs::create_dir(fleet.path("other")).unwrap();
    let elsewhere = |text| {
        reveille_testkit::Ran::of(
            fleet.command(&["run", text]).current_dir(fleet.path("other")),
            b"",
        )
    };
    assert_eq!(elsewhere("[[sh echo > there]] [[done 43]]").out, "43\n");
    assert!(fleet.path("here").exists() && fleet.path("other/there").exists());

    let asking = fleet.add("[[ask Well?]]");
    fleet.await_task(&asking, "needs-human");
    fleet.run(&["run", "x"]).fails(2, &["unfinished tasks for", "other"]);
}

#[test]
fn run_ends_as_its_task_does() {
    let fleet = shell("[queue.default]\nmax_attempts = 1\n[queue.orphans]");
    fleet.run(&["run", "echo broke >&2; false"]).fails(1, &["task 1 failed", "broke"]);
    fleet.run(&["run", WAITS, "--timeout", "100ms"]).fails(3, &["reveille wait 2"]);
    fleet
        .run(&["run", "true", "--queue", "orphans"])
        .fails(1, &["no worker that may take the task"]);
}

#[test]
fn run_says_what_only_a_person_can_mend() {
    let fleet = sandbox().with_claude();
    let terminal = Terminal::run(&fleet, &["run", "anything"]);
    terminal.await_text("Not logged in");
}

#[test]
fn run_shows_progress_and_asks_at_the_terminal() {
    let fleet = with_api_key();
    fleet.write("reveille.toml", "[worker.w]\nagent = \"claude\"");
    let terminal = Terminal::run(
        &fleet,
        &["run", &format!("[[ask Red or blue?]] [[sh {WAITS}]] [[done painted]]")],
    );

    terminal.await_text("The agent asks: Red or blue?");
    terminal.type_line("Blue.");
    terminal.await_text("Allow it? [y/n]");
    terminal.type_line("y");
    terminal.await_text("task 1 running · w: Bash: echo");
    fleet.write("go", "");

    assert_says(&terminal.await_text("exit 0"), &["\npainted"]);
    assert!(fleet.model.heard("<answer>\nBlue."));
}

#[test]
fn wait_shows_progress_on_a_terminal_and_not_in_a_pipe() {
    let fleet = shell("");
    fleet.add(WAITS);
    fleet.add("true");
    let terminal = Terminal::run(&fleet, &["wait", "--all"]);
    terminal.await_text("1 queued, 1 running");
    fleet.write("go", "");
    assert!(terminal.await_text("exit 0").starts_with("2 done"));
    assert_eq!(fleet.run(&["wait", "--all"]).err, "");
}

#[test]
fn completions_load_in_a_shell() {
    let fleet = sandbox();
    fleet.write("completions", fleet.ok(&["completions", "bash"]));
    let script = ". ./completions; COMP_WORDS=(reveille doc); COMP_CWORD=1; _reveille reveille doc reveille; echo $COMPREPLY";
    assert_eq!(
        reveille_testkit::Ran::of(fleet.program_command("bash").args(["-c", script]), b"").out,
        "doctor\n"
    );
}
