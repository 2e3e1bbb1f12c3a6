//! The queue, and the `command` agent.

use reveille_testkit::{Ran, Signal, until};

use crate::*;

#[test]
fn a_command_gets_exactly_the_text_and_its_output_is_the_result() {
    let fleet = sandbox();
    fleet.up("[worker.w]\nagent = \"command\"\ncommand = [\"sh\", \"-c\", 'cat; echo \" $REVEILLE_TASK $REVEILLE_ATTEMPT $REVEILLE_WORKER\"']");
    let text = "  $(exactly)\r\n\n\"this\"";
    assert_eq!(fleet.done(&fleet.add(text)), format!("{text} 1 1 w\n"));
}

#[test]
fn higher_priority_goes_first_and_then_the_older_across_a_workers_queues() {
    let fleet = sandbox();
    fleet.write("reveille.toml", format!("{SHELL}queues = [\"default\", \"other\"]"));
    for (name, queue, priority) in
        [("d", "default", "-1"), ("b", "other", "0"), ("c", "default", "0"), ("a", "other", "5")]
    {
        fleet.ok(&[
            "add",
            &format!("printf {name} >> order"),
            "--queue",
            queue,
            "--priority",
            priority,
        ]);
    }
    fleet.ok(&["up"]);
    fleet.ok(&["wait", "--all"]);
    assert_eq!(fleet.read("order"), "abcd");
}

#[test]
fn a_task_goes_only_to_its_queue_or_its_worker() {
    let fleet = shell(
        "count = 2\n[worker.docs]\nagent = \"command\"\ncommand = [\"bash\"]\nqueues = [\"docs\"]",
    );
    let ran_by =
        |flag, value| fleet.done(&fleet.ok(&["add", "printf $REVEILLE_WORKER", flag, value]));
    assert_eq!(
        [ran_by("--queue", "docs"), ran_by("--worker", "w-2"), ran_by("--worker", "docs")],
        ["docs", "w-2", "docs"]
    );
    fleet.run(&["add", "x", "--queue", "dcos"]).fails(2, &["did you mean \"docs\"?"]);
    fleet.run(&["add", "x", "--worker", "w-3"]).fails(2, &["no worker \"w-3\""]);
    fleet.run(&["add", "x", "--worker", "w-1", "--queue", "docs"]).fails(2, &["does not serve"]);
}

#[test]
fn one_key_is_one_task_with_or_without_a_daemon() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let add = || fleet.ok(&["add", "echo x >> ledger", "--key", "nightly"]);
    let ids: Vec<String> = std::thread::scope(|scope| {
        let adders: Vec<_> = (0..8).map(|_| scope.spawn(add)).collect();
        fleet.ok(&["up"]);
        adders.into_iter().map(|adder| adder.join().unwrap()).collect()
    });
    fleet.done(&ids[0]);
    assert_eq!(ids, vec![add(); 8]);
    assert_eq!(fleet.read("ledger"), "x\n");
}

#[test]
fn adds_that_race_a_dying_daemon_are_each_stored_once() {
    let fleet = shell("");
    std::thread::scope(|scope| {
        let adder = scope.spawn(|| (0..60).for_each(|n| drop(fleet.add(&format!("echo {n}")))));
        for round in 2..6 {
            fleet.owner("daemon.lock").signal(Signal::KILL);
            fleet.await_events("daemon.started", round);
        }
        adder.join().unwrap();
    });
    fleet.ok(&["wait", "--all"]);
    let results: Vec<String> = fleet
        .json(&["tasks"])
        .as_array()
        .unwrap()
        .iter()
        .map(|task| text(&task["result"]).to_owned())
        .collect();
    assert_eq!(results, (0..60).map(|n| format!("{n}\n")).collect::<Vec<_>>());
}

#[test]
fn a_dependent_waits_fails_with_its_dependency_and_returns_with_it() {
    let fleet = shell("count = 2\n[queue.default]\nmax_attempts = 1");
    let first = fleet.add(&format!("{WAITS}; test -e mended"));
    let second = fleet.ok(&["add", "true", "--after", &first]);
    let third = fleet.ok(&["add", "true", "--after", &first, "--after", &second]);
    assert_eq!(fleet.json(&["tasks", "--state", "blocked"]).as_array().unwrap().len(), 2);
    assert_says(
        &fleet.ok(&["why", &third]),
        &["task 3 (blocked)", "task 1 (running)", "worker w-1 (working)"],
    );

    fleet.write("go", "");
    assert_eq!(fleet.run(&["wait", "--all"]).code, 1);
    assert_says(text(&fleet.json(&["show", &third])["result"]), &["comes after task 1"]);
    fleet.run(&["retry", &third]).fails(1, &["retry that first"]);

    fleet.write("mended", "");
    fleet.ok(&["retry", &first]);
    fleet.ok(&["wait", "--all"]);
    let order: Vec<Value> =
        fleet.events("task.done").iter().map(|event| event["task"].clone()).collect();
    assert_eq!(order, [first, second, third]);
    fleet.run(&["add", "x", "--after", "99"]).fails(2, &["no task 99"]);
}

#[test]
fn attempts_are_bounded_and_back_off() {
    let fleet = shell("[queue.default]\nbackoff = \"200ms\"");
    let task = fleet.finish(&fleet.add("echo \"attempt $REVEILLE_ATTEMPT broke\" >&2; exit 7"));

    assert_eq!((text(&task["state"]), &task["attempts"]), ("failed", &3.into()));
    assert_eq!(task["result"], "the command exited with status 7: attempt 3 broke");
    let (failures, claims) = (fleet.events("task.attempt-failed"), fleet.events("task.claimed"));
    for (index, least) in [(0, 150), (1, 300)] {
        assert!(
            time(&claims[index + 1]["at"])
                >= time(&failures[index]["at"]) + Duration::from_millis(least)
        );
    }
    assert_eq!(
        claims.iter().map(|claim| claim["lease"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1, 2, 3]
    );
}

#[test]
fn a_cancelled_command_is_ended_and_can_be_retried() {
    let fleet = shell("");
    let id = fleet.add(WAITS);
    let tool = fleet.await_process("tool");
    fleet.run(&["retry", &id]).fails(1, &["is running"]);

    fleet.ok(&["cancel", &id]);
    until("it has ended", || !tool.is_alive());
    fleet.write("go", "");
    fleet.ok(&["retry", &id]);

    assert_eq!(fleet.finish(&id)["state"], "done");
    assert_eq!(fleet.events("agent.killed")[0]["warrant"], "cancelled");
    fleet.run(&["cancel", &id]).fails(1, &["already done"]);
}

#[test]
fn a_paused_worker_finishes_its_task_and_takes_no_other() {
    let fleet = shell("");
    let (first, second) = (fleet.add(WAITS), fleet.add("true"));
    fleet.await_file("tool");
    assert_says(&fleet.ok(&["pause", "w"]), &["will then pause"]);
    fleet.write("go", "");
    fleet.done(&first);
    fleet.await_worker("w", "paused");

    fleet.run(&["wait", &second, "--timeout", "200ms"]).fails(3, &["time ran out"]);
    fleet.ok(&["resume", "w"]);
    fleet.done(&second);
}

#[test]
fn wait_and_a_follower_outlast_the_daemon() {
    let fleet = shell("");
    let id = fleet.add(WAITS);
    fleet.await_file("tool");
    let mut wait = fleet.command(&["wait", &id]).spawn().unwrap();
    let followed = std::fs::File::create(fleet.path("followed")).unwrap();
    let mut follower = fleet.command(&["events", "-f", "--json"]).stdout(followed).spawn().unwrap();

    fleet.crash();
    fleet.run(&["status"]).fails(1, &["not running"]);
    fleet.write("go", "");
    fleet.ok(&["up"]);

    assert!(wait.wait().unwrap().success());
    until("the follower has every event once", || {
        fleet.read("followed") == fleet.run(&["events", "--json"]).out
    });
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn a_file_of_tasks_is_added_whole_however_it_was_saved() {
    let fleet = shell("");
    let lines = "\u{feff}{\"text\": \"echo a\", \"key\": \"k\"}\r\n\r\n  {\"text\": \"echo b\", \"priority\": 2}\r\n{\"text\": \"echo c\", \"key\": \"k\"}";
    fleet.write("tasks.jsonl", lines);

    assert_eq!(fleet.ok(&["add", "--from", "tasks.jsonl"]), "1\n2\n1");
    assert_eq!(
        Ran::of(&mut fleet.command(&["add", "--from", "-"]), lines.as_bytes()).out,
        "1\n3\n1\n"
    );
    assert_eq!([fleet.done("1"), fleet.done("2")], ["a\n", "b\n"]);
}

#[test]
fn json_has_the_fields_that_scripts_rely_on() {
    let fleet = shell("");
    fleet.done(&fleet.add("true"));
    fleet.ok(&["pause", "w"]);
    let (status, doctor) = (fleet.json(&["status"]), fleet.json(&["doctor"]));
    let shapes = [
        (&status, "daemon workers queues accounts"),
        (&status["daemon"], "pid"),
        (&status["workers"][0], "name state since task agent_pid account hold"),
        (&status["workers"][0]["hold"], "reason ended_by wakes_at escalates_at"),
        (&fleet.json(&["tasks"])[0], "id state text queue worker attempts result"),
        (&fleet.events("task.done")[0], "seq at kind worker task"),
        (&doctor, "healthy findings"),
        (&doctor["findings"][0], "severity subject problem fix"),
    ];
    for (value, fields) in shapes {
        fields
            .split(' ')
            .for_each(|field| assert!(value.get(field).is_some(), "{field} is not in {value}"));
    }
    assert_eq!(fleet.json(&["show", "1"])["id"], "1");
}
