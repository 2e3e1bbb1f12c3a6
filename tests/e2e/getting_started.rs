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
    assert_says(&story, &["All 11 tasks are done, and doctor says: healthy.", "needs git"]);
    assert_eq!((fleet.processes().len(), fleet.model.requests().len()), (0, 0));
    assert_eq!(std::fs::read_dir(fleet.path("../tmp")).unwrap().count(), 0);
    assert!(!fleet.state.exists());
}

#[test]
fn with_git_the_demo_ends_on_a_morning_that_has_something_of_each_kind() {
    let story = sandbox().ok(&["demo"]);

    let morning = story.split_once("`reveille report` says").unwrap().1;
    let kinds = [
        "[assumed]",
        "asks:",
        "[secret]",
        "[tests-bent]",
        "2 tasks",
        "[protected]",
        "proposed by",
        "reveille diff",
    ];
    let places =
        kinds.map(|kind| morning.find(kind).unwrap_or_else(|| panic!("{kind}: {morning}")));
    assert!(places.is_sorted(), "{morning}");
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
fn a_shell_completes_commands_ids_and_names_and_nothing_that_is_hidden() {
    let fleet = shell("count = 2");
    fleet.done(&fleet.add("true"));
    fleet.write("completions", fleet.ok(&["completions", "bash"]));
    let complete = |words: &str| {
        let set_up =
            format!("COMP_WORDS=(reveille {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let function = "$(complete -p reveille | grep -o '_[a-z_]*reveille')";
        let call = format!("{function} reveille \"${{COMP_WORDS[-1]}}\"");
        let without_flags = "printf '%s\\n' ${COMPREPLY[@]} | grep -v ^- | xargs";
        fleet
            .sh(&format!("set +e; . ./completions; {set_up}; {call} 2> /dev/null; {without_flags}"))
    };

    assert_eq!(complete("doc"), "doctor");
    assert_eq!(["hold", "guard"].map(complete), ["", ""]);
    assert_eq!(complete("cancel ''"), "1");
    assert_eq!(complete("logs ''"), "1 w-1 w-2");
    assert_eq!(complete("tasks --project ''"), "work");
}

#[test]
fn init_writes_a_config_that_lands_only_what_passes_the_repositorys_own_tests() {
    let fleet = with_repo(with_api_key());
    fleet.write("repo/Makefile", "test:\n\ttest ! -e bug\n");
    in_repo(&fleet, "git branch -m trunk; git add .; git commit -qm tests");

    assert_says(&fleet.ok_in("repo", &["init"]), &["merged into trunk", "verify  make test"]);

    fleet.ok_in(
        "repo",
        &["run", "[[sh echo > bug; echo > feature]] [[done]] [[sh rm bug]] [[done]]"],
    );
    assert_eq!(files(&fleet, "repo", "trunk"), "Makefile feature shared");
    let idle = fleet.ok_in("repo", &["add", "[[done I did it all.]]"]);
    assert_eq!(fleet.await_task(&idle, "needs-human")["concerns"][0]["kind"], "no-change");
}

#[test]
fn check_refuses_a_config_that_could_not_do_its_work() {
    let fleet = sandbox().with_agent("codex", false);
    fleet.sh("rm ~/.codex/config.toml");
    let check = |config: &str| {
        fleet.write("reveille.toml", config);
        fleet.run(&["check"])
    };

    check(&format!("{SHELL}[notify]\ncommand = ['./page.sh']"))
        .fails(2, &["work/page.sh", "nobody would be told"]);
    check("[queue.default]").fails(2, &["there is no worker"]);
    check("[worker.w]\nagent = 'codex'").fails(2, &["could only read", "sandbox_mode"]);
    check("[worker.w]\nagent = 'codex'\nargs = ['-c', 'sandbox_mode=read-only']").ok();
}

#[test]
fn each_state_directory_has_a_service_of_its_own_which_can_be_removed() {
    let mut fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let service = |fleet: &Sandbox, action| {
        std::path::PathBuf::from(text(
            &fleet.json(&["service", action, "--manager", "systemd"])["path"],
        ))
    };
    let first = service(&fleet, "install");
    let written = std::fs::read(&first).unwrap();

    fleet.state.set_file_name("second");
    let second = service(&fleet, "install");

    assert_says(&std::fs::read_to_string(&second).unwrap(), &["/second"]);
    assert_eq!([service(&fleet, "install"), service(&fleet, "uninstall")], [&*second, &*second]);
    assert_says(
        &fleet.ok(&["service", "uninstall", "--manager", "systemd"]),
        &["no service is installed"],
    );
    assert_eq!((second.exists(), std::fs::read(&first).unwrap()), (false, written));
}
