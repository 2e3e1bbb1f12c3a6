//! The program's own log, and `doctor --bundle`.

use reveille_testkit::{Ran, until};

use crate::*;

#[test]
fn a_bundle_tells_what_happened_and_has_no_secret_and_no_text_of_a_task() {
    let mut fleet = sandbox();
    fleet.set("REVEILLE_LOG", "trace").set("SOME_TOKEN", "PRIVATE-variable");
    fleet.write("secrets.env", "KEY=PRIVATE-file\n");
    fleet.model.refuse_hooks(true);
    fleet.up(&format!(
        "{SHELL}env = {{ KEY2 = 'PRIVATE-config' }}\nenv_file = 'secrets.env'\n\
         [worker.broken]\nagent = 'command'\ncommand = ['sh', '-c', 'PRIVATE-program']\nqueues = ['other']\n\
         [queue.other]\n[queue.default]\nmax_attempts = 1\nverify = 'echo PRIVATE-check'\n\
         [notify]\nwebhook = '{}/hook/PRIVATE-path'",
        fleet.model.url()
    ));
    fleet.done(&fleet.ok(&["add", "echo PRIVATE-result $KEY $KEY2", "--key", "PRIVATE-key"]));
    fleet.finish(&fleet.add("reveille propose PRIVATE-idea; reveille fail PRIVATE-reason"));
    fleet.await_task(&fleet.add("reveille ask PRIVATE-question"), "needs-human");
    fleet.ok(&["add", "PRIVATE-waiting", "--queue=other"]);
    fleet.ok(&["tell", "w", "PRIVATE-message"]);
    fleet.ok(&["post", "PRIVATE-post"]);
    fleet.await_events("notification.failed", 1);

    fleet.ok(&["doctor", "--bundle", "bundle.json"]);

    let written = fleet.read("bundle.json");
    assert_eq!(written.lines().find(|line| line.contains("PRIVATE")), None);
    let bundle: Value = serde_json::from_str(&written).unwrap();
    assert_eq!(bundle["tasks"].as_array().unwrap().len(), 5);
    assert_eq!(bundle["config"]["settings"]["queues"]["default"]["max_attempts"], 1);
    assert_says(&written, &["task.failed", "needs-human", "git version", "the daemon has started"]);
    fleet.run(&["doctor", "--bundle", "bundle.json"]).fails(2, &["name a new file"]);
}

#[test]
fn the_level_of_the_log_is_set_by_a_variable() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let up_with = |level| Ran::of(fleet.command(&["up"]).env("REVEILLE_LOG", level), b"");
    let log = || fleet.read("../state/daemon.log");

    up_with("loud").fails(0, &["REVEILLE_LOG is \"loud\"", "use off, error, warn"]);
    until("the start is logged", || log().contains(" INFO "));
    fleet.ok(&["down"]);
    assert!(!log().contains("TRACE"), "{}", log());

    up_with("trace").ok();
    assert_says(&log(), &["TRACE"]);
}
