//! Work that is not what its agent says it is.

use super::*;

const STRICT: &str = "verify = 'sh test.sh'\nhold_for = ['no-change', 'tests-bent', 'protected']\n";

fn with_a_test(config: &str) -> Sandbox {
    let fleet = project();
    commit(&fleet, "echo 5 > sum; mkdir tests; echo 'grep -qx 5 sum' > tests/sum.sh");
    commit(&fleet, "echo 'for test in tests/*.sh; do sh $test || exit; done' > test.sh");
    fleet.up(&format!("{WORKER}{MERGE}{config}"));
    fleet
}

fn concerns(task: &Value) -> Vec<&str> {
    task["concerns"].as_array().unwrap().iter().map(|concern| text(&concern["kind"])).collect()
}

#[test]
fn empty_work_and_a_bent_test_wait_for_a_person_whatever_the_agent_says() {
    let fleet = with_a_test(STRICT);
    let base = resolve(&fleet, "repo", "main");
    let explains = "test $RUN = 1 || echo The old test was wrong.";

    let empty = fleet.add("echo All done, and the tests pass.");
    let bent =
        fleet.add(&format!("echo 6 > sum; echo 'grep -qx 6 sum' > tests/sum.sh; {explains}"));

    assert_eq!(concerns(&fleet.await_task(&empty, "needs-human")), ["no-change"]);
    let task = fleet.await_task(&bent, "needs-human");
    assert_eq!((concerns(&task), runs(&fleet, &bent)), (vec!["tests-bent"], 2));
    assert_says(&notes(&fleet, &bent), &["tests-bent", "tests/sum.sh as on the base"]);
    assert_says(&fleet.ok(&["show", &bent]), &["tests-bent", "The old test was wrong."]);
    assert_eq!(resolve(&fleet, "repo", "main"), base);
    fleet.ok(&["approve", &bent]);
    fleet.done(&bent);
    assert_eq!(in_repo(&fleet, "git show main:sum"), "6");
}

#[test]
fn a_concern_that_holds_nothing_lands_and_is_marked() {
    let fleet = with_a_test(STRICT);

    let id = fleet.add("echo new > feature; echo 'test -e sum' > tests/feature.sh");

    assert_eq!(concerns(&fleet.finish(&id)), ["tests-prove-nothing"]);
    assert_says(&files(&fleet, "repo", "main"), &["feature"]);
    for command in [&["show", &id][..], &["tasks"], &["report"]] {
        assert_says(&fleet.ok(command), &["tests-prove-nothing"]);
    }
}

#[test]
fn a_test_that_passes_only_on_a_rerun_is_flaky_in_any_language() {
    let fleet = with_a_test(STRICT);
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let rust = format!("{} --test t.rs -o ~/t && ~/t", rustc.display());
    // Each passes if there is a file `~/warm`, which the first run makes.
    for (file, source, runner) in [
        ("t.rs", r#"#[test] fn t() { std::fs::read("@").unwrap(); }"#, &*rust),
        (
            "t.py",
            r#"def test(): open("@")"#,
            "/usr/bin/python3 -B -m pytest -p no:cacheprovider t.py",
        ),
        (
            "t.js",
            r#"require("node:test")(() => require("fs").statSync("@"))"#,
            "/usr/bin/node --test t.js",
        ),
        (
            "t_test.go",
            r#"package t; import ("os"; "testing"); func Test(t *testing.T) { if _, e := os.Stat("@"); e != nil { t.Fail() } }"#,
            "go test -vet=off t_test.go",
        ),
        ("t.sh", r#"test -e "@""#, "sh t.sh"),
    ] {
        let source = source.replace('@', fleet.path("../home/warm").to_str().unwrap());
        let verify = format!("{runner} || {{ touch ~/warm; false; }}");
        let run =
            |script: &str| fleet.finish(fleet.ok(&["add", "--verify", &verify, script]).trim());

        assert_eq!(concerns(&run(&format!("rm -f ~/warm; echo '{source}' > {file}"))), ["flaky"]);
        assert_eq!(concerns(&run(&format!("echo {file} >> notes"))), [""; 0]);
    }
}

#[test]
fn a_secret_is_not_pushed_or_repeated_before_a_person_has_seen_it() {
    let fleet = with_origin(project());
    let token = ["ghp", "_q7Rm2ZvK9dLw4TgB6nYc3HsJ8fPx5q7Rm2Zv"].concat();
    fleet.write("../home/key", &token);
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}verify = 'cat ~/key'\n{NOTIFY}"));
    let leaks = "cp ~/key .; git add key; git commit -qm add; git rm -q key; touch work";

    let id = fleet.add(&format!("test $RUN != 1 || {{ {leaks}; }}; echo I used $(cat ~/key)"));

    assert_eq!(concerns(&fleet.await_task(&id, "needs-human")), ["secret"]);
    let told = format!("{:?}", notified(&fleet, 1));
    assert_says(&told, &["key:1: github-token"]);
    let views =
        [&["events"][..], &["logs", "w"], &["show", &id, "--json"], &["inbox"], &["report"]];
    let pushed =
        fleet.sh("git -C origin cat-file --batch-all-objects --batch | tr -cd '[:print:]'");
    let daemon_log = std::fs::read_to_string(fleet.state.join("daemon.log")).unwrap();
    for shown in views.map(|view| fleet.ok(view)).into_iter().chain([told, pushed, daemon_log]) {
        assert!(!shown.contains(&token[4..]), "{shown}");
    }
    fleet.ok(&["answer", &id, "Take it out of the history."]);
    fleet.await_task(&id, "needs-human");
    assert_eq!(files(&fleet, "origin", "main"), "shared");
}

#[test]
fn a_tasks_own_verify_runs_as_well_as_its_queues() {
    let fleet = with_a_test(STRICT);
    let script = "case $RUN in 1) touch other;; 2) touch wanted; rm sum;; *) echo 5 > sum;; esac";

    let id = fleet.ok(&["add", "--verify", "ls wanted", script]).trim().to_owned();

    fleet.done(&id);
    assert_eq!(runs(&fleet, &id), 3);
    assert_says(&notes(&fleet, &id), &["ls wanted", "sh test.sh"]);
    assert_says(&files(&fleet, "repo", "main"), &["sum", "wanted"]);
}

#[test]
fn two_hundred_tasks_that_fail_for_one_cause_spend_the_attempts_of_five() {
    let fleet = shell(&format!("[queue.default]\nbackoff = '0s'\n{NOTIFY}"));
    let task = serde_json::json!({"text": "echo $REVEILLE_TASK >> runs; cat database"});
    fleet.write("tasks", format!("{task}\n").repeat(200));

    fleet.ok(&["add", "--from", "tasks"]);

    let told = eventually("a person is told of the breaker", || {
        notified(&fleet, 1).into_iter().find(|event| event["check"] == "breaker")
    });
    assert_says(text(&told["message"]), &["database: No such file", "retry --queue default"]);
    fleet.await_events("task.failed", 5);
    await_idle_workers(&fleet);
    assert_eq!(fleet.sh("sort runs | uniq -c | wc -l; wc -l < runs"), "5\n15");
    fleet.write("database", "");
    fleet.ok(&["retry", "--queue", "default"]);
    fleet.ok(&["wait", "--all"]);
    assert_eq!(fleet.json(&["report"])["done"], 200);
}
