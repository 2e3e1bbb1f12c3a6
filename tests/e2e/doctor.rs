//! Green means that work is finishing.

use reveille_testkit::{Fault, Signal};

use crate::*;

#[test]
fn a_fleet_that_runs_and_finishes_nothing_is_not_healthy_and_says_so_unasked() {
    let fleet = shell(&format!("{NOTIFY}[queue.default]\nprogress_within = \"500ms\""));
    let id = fleet.add(WAITS);

    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["queue default", "none has finished"]);
    assert_eq!((fleet.run(&["doctor"]).code, &fleet.worker("w")["state"]), (1, &"working".into()));
    fleet.write("go", "");
    fleet.done(&id);
    assert_eq!(notified(&fleet, 2)[1]["kind"], "incident.cleared");
    fleet.ok(&["doctor"]);
}

#[test]
fn no_route_and_no_service_are_warnings_but_no_daemon_is_ill_health() {
    let fleet = shell("");
    let doctor = fleet.json(&["doctor"]);
    let checks: Vec<&str> = doctor["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| text(&finding["check"]))
        .collect();
    assert!(
        checks.contains(&"no-route")
            && checks.contains(&"unsupervised")
            && doctor["healthy"] == true
    );

    fleet.crash();

    assert_eq!(
        (fleet.run(&["doctor"]).code, &fleet.finding("daemon-down").unwrap()["fix"]),
        (1, &"reveille up".into())
    );
}

#[test]
fn a_queue_that_no_worker_serves_is_found_and_explained() {
    let fleet = shell(&format!("{NOTIFY}[queue.orphans]"));
    let first = fleet.ok(&["add", "true", "--queue", "orphans"]);
    let second = fleet.ok(&["add", "true", "--after", &first]);

    assert_says(text(&fleet.finding("unserved").unwrap()["fix"]), &["\"orphans\""]);
    let chain = fleet.json(&["why", &second]);
    let subjects: Vec<&str> =
        chain["chain"].as_array().unwrap().iter().map(|link| text(&link["subject"])).collect();
    assert_eq!(subjects, ["task 2", "task 1", "queue orphans"]);
    assert_eq!(notified(&fleet, 1)[0]["check"], "unserved");
}

#[test]
fn work_that_waits_on_a_pause_is_not_healthy() {
    let fleet = shell("count = 2");
    fleet.ok(&["pause", "w-1"]);
    fleet.ok(&["doctor"]);
    let id = fleet.ok(&["add", "true", "--worker", "w-1"]);
    assert_eq!(fleet.finding("pinned").unwrap()["severity"], "error");
    assert_says(&fleet.ok(&["why", &id]), &["worker w-1 (paused)", "reveille resume w-1"]);
    fleet.ok(&["cancel", &id]);

    fleet.ok(&["pause", "w-2"]);
    fleet.add("true");
    assert_says(
        text(&fleet.finding("no-progress").unwrap()["problem"]),
        &["no worker can work", "paused"],
    );
}

#[test]
fn tasks_that_all_fail_are_not_progress() {
    let fleet = shell(&format!("{NOTIFY}[queue.default]\nmax_attempts = 1"));
    for round in 1..=5 {
        fleet.finish(&fleet.add("false"));
        assert_eq!(fleet.run(&["doctor"]).code, i32::from(round == 5));
    }
    // Later failures are gathered, and how many notices they take depends on how fast they come.
    let mut checks = reveille_testkit::eventually("a person is told that all fail", || {
        let check = |notice: Value| text(&notice["check"]).to_owned();
        let checks: Vec<String> = notified(&fleet, 2).into_iter().map(check).collect();
        checks.iter().any(|check| check == "failing").then_some(checks)
    });
    assert_eq!(checks[0], "failed");
    checks.retain(|check| check != "failed");
    assert_eq!(checks, ["failing"]);
    fleet.done(&fleet.add("true"));
    fleet.ok(&["doctor"]);
}

#[test]
fn the_config_is_compared_with_what_runs_and_what_exists() {
    let fleet = sandbox();
    std::fs::create_dir(fleet.path("repo")).unwrap();
    fleet.up(&format!("{SHELL}workdir = \"repo\""));
    fleet.write("reveille.toml", format!("# Only a comment.\n{SHELL}workdir = \"repo\""));
    assert_eq!(fleet.finding("config-drift"), None);

    fleet.write("reveille.toml", format!("{SHELL}count = 15"));
    std::fs::remove_dir(fleet.path("repo")).unwrap();

    assert_says(
        text(&fleet.finding("config-drift").unwrap()["problem"]),
        &["declares 15 workers, and 1 run"],
    );
    assert_says(
        text(&fleet.finding("config-missing").unwrap()["problem"]),
        &["repo does not exist"],
    );
    fleet.ok(&["reload"]);
    assert_eq!((fleet.finding("config-drift"), fleet.finding("config-missing")), (None, None));
}

#[test]
fn an_agent_version_that_was_not_tested_is_a_warning() {
    let fleet = claude("");
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(
        fleet.finding("untested-version"),
        None,
        "the pinned version and the tested one must agree"
    );

    fleet.write_script("newer", r#"claude "$@" | sed -u 's/version":"2\./version":"9./'"#);
    fleet.write("reveille.toml", format!("{CLAUDE}command = [\"./newer\"]"));
    fleet.ok(&["reload"]);
    fleet.done(&fleet.add("[[done]]"));
    assert_says(
        text(&fleet.finding("untested-version").unwrap()["problem"]),
        &["version 9.", "newer than"],
    );
}

#[test]
fn idle_means_no_work_and_every_other_wait_has_its_own_state_and_remedy() {
    let fleet = with_subscription();
    let worker = |name: &str, more: &str| format!("[worker.{name}]\nagent = \"claude\"\n{more}\n");
    let limited = worker(
        "limited",
        "account = \"b\"\n[account.b]\nenv = { CLAUDE_CODE_OAUTH_TOKEN = \"limited\" }",
    );
    fleet.up(&[worker("asking", ""), worker("dead", ""), worker("idle", ""), limited].concat());
    let limit = Fault::UsageLimit { reset: Some(epoch_in(600)) };
    fleet.model.fail_when(move |request| (request.key == "limited").then_some(limit));
    fleet.ok(&["add", "[[ask Well?]]", "--worker", "asking"]);
    fleet.ok(&["add", "[[done]]", "--worker", "limited"]);
    for launches in [4, 5] {
        fleet.await_events("agent.started", launches);
        fleet.agent("dead").signal(Signal::KILL);
    }

    for (name, state) in [("asking", "needs-input"), ("dead", "dead"), ("limited", "rate-limited")]
    {
        let hold = &fleet.await_worker(name, state)["hold"];
        assert!(
            time(&hold["wakes_at"]) > SystemTime::now() && hold["escalates_at"].is_string(),
            "{hold}"
        );
        assert_says(&fleet.ok(&["why", name]), &[text(&hold["ended_by"])]);
    }
    assert_eq!(fleet.await_worker("idle", "idle")["hold"], Value::Null);
}

#[test]
fn the_report_sums_up_the_night() {
    let fleet = claude("park_after = \"200ms\"\n[queue.default]\nmax_attempts = 1");
    let ids = [
        "Port it [[done ported]]",
        "Fix it [[fail cannot]]",
        "Name it [[ask Which name?]]",
        "Test it [[done tested]]",
    ]
    .map(|text| fleet.add(text));
    fleet.done(&ids[3]);

    let report = fleet.json(&["report"]);

    assert_eq!([&report["done"], &report["failed"], &report["open"]], [2, 1, 0]);
    let costs = fleet
        .json(&["tasks"])
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["cost_usd"].as_f64().unwrap())
        .sum::<f64>();
    assert!(costs > 0.0 && (report["cost_usd"].as_f64().unwrap() - costs).abs() < 1e-5);
    assert!(report["lost_secs"]["needs-input"].as_f64().unwrap() >= 0.2);
    assert_says(
        &fleet.ok(&["report"]),
        &[
            "2 done, 1 failed",
            "Needs you",
            "Which name?",
            "reveille answer 3",
            "ported",
            "lost: needs-input",
        ],
    );
    assert_eq!(fleet.json(&["report", "--since", "0s"])["done"], 0);
}

#[test]
fn a_git_that_is_too_old_is_named_before_any_task_meets_it() {
    let fleet = with_repo(sandbox());
    let install = |version: &str| {
        let script = format!(
            "test \"$*\" = version || exec /usr/bin/git \"$@\"; echo 'git version {version}'"
        );
        fleet.write_script("../bin/git", &script);
    };
    let words = [
        "queue default",
        "bin/git is version 2.9.5, which is too old",
        "install git 2.30 or later",
    ];
    install("2.9.5 (Apple Git-1)");
    fleet.write("reveille.toml", SHELL);
    fleet.ok(&["check"]);
    fleet.write("reveille.toml", format!("{SHELL}[queue.default]\nrepo = 'repo'"));

    fleet.run(&["check"]).fails(2, &words);
    assert_says(&fleet.run(&["up"]).err, &words);
    assert_says(text(&fleet.finding("config-missing").unwrap()["problem"]), &words);

    install("2.30.0");
    assert_eq!(fleet.finding("config-missing"), None);
}
