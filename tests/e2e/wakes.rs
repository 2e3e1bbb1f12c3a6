//! A wake is never a kill.

use reveille_testkit::{Signal, until};

use crate::*;

#[test]
fn three_workers_finish_thirty_tasks_once_each_without_a_relaunch() {
    let fleet = claude("count = 3");
    let agents = || {
        fleet
            .workers()
            .iter()
            .map(|worker| worker["agent_pid"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    let before = agents();
    let ids: Vec<String> = (1..=30)
        .map(|n| fleet.add(&format!("[[sh echo {n} >> ledger]] [[done did {n}]]")))
        .collect();

    fleet.ok(&["wait", "--all"]);

    let mut ledger: Vec<u32> =
        fleet.read("ledger").lines().map(|line| line.parse().unwrap()).collect();
    ledger.sort();
    assert_eq!(ledger, Vec::from_iter(1..=30));
    ids.iter().zip(1..).for_each(|(id, n)| assert_eq!(fleet.done(id), format!("did {n}")));
    assert_eq!(agents(), before);
    assert_eq!(fleet.events("agent.started").len(), 3);
    assert_eq!(fleet.ok(&["doctor"]).lines().next(), Some("healthy"));
}

#[test]
fn nothing_that_wakes_a_fleet_interrupts_a_running_turn() {
    let fleet = claude("");
    let long = fleet.add(&format!("[[sh {WAITS}; echo once >> ledger]] [[done survived]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));

    (1..=20).for_each(|n| drop(fleet.add(&format!("[[done {n}]]"))));
    fleet.ok(&["tell", "w", "mind the gap"]);
    fleet.write("reveille.toml", format!("{CLAUDE}instructions = \"Be brief.\""));
    assert_says(&fleet.ok(&["reload"]), &["changed w"]);
    let first = fleet.owner("daemon.lock");
    fleet.ok(&["daemon", "restart"]);
    assert!(!first.is_alive());
    fleet.owner("daemon.lock").signal(Signal::KILL);
    fleet.await_events("daemon.started", 3);

    assert!(tool.is_alive() && agent.is_alive());
    assert_eq!(
        fleet.json(&["status"])["queues"][0]["tasks"]["queued"],
        20,
        "a claimed task is not a queued one"
    );
    fleet.write("go", "");
    assert_eq!(fleet.done(&long), "survived");
    fleet.ok(&["wait", "--all"]);
    assert_eq!(fleet.read("ledger"), "once\n");
    assert_eq!(fleet.events("task.done").len(), 21);
    assert_eq!(fleet.events("agent.killed"), Vec::<Value>::new());
    assert!(fleet.model.heard("mind the gap"));
    assert_says(&fleet.model.requests().last().unwrap().system, &["Be brief."]);
}

#[test]
fn a_result_that_comes_while_the_daemon_is_down_is_recorded_once() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done while you were out]]"));
    fleet.await_file("tool");
    let agent = fleet.agent("w");

    fleet.crash();
    fleet.write("go", "");
    until("the report is accepted", || holds_a_report(&fleet));
    assert_eq!(fleet.json(&["show", &id])["state"], "running");
    fleet.ok(&["up"]);

    assert_eq!(fleet.done(&id), "while you were out");
    assert_eq!(fleet.agent("w"), agent);
    fleet.ok(&["daemon", "restart"]);
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(fleet.events("task.done").iter().filter(|event| event["task"] == id).count(), 1);
}

#[test]
fn an_idle_fleet_makes_no_model_call() {
    let fleet = claude(
        "count = 2\n[worker.resident]\nagent = \"claude\"\nqueues = []\ninstructions = \"Keep watch.\"",
    );
    fleet.done(&fleet.add("[[done]]"));
    until("all are idle", || fleet.workers().iter().all(|worker| worker["state"] == "idle"));
    let calls = fleet.model.requests().len();

    fleet.ok(&["reload"]);
    fleet.ok(&["daemon", "restart"]);
    fleet.ok(&["restart", "w-1"]);
    fleet.ok(&["down"]);
    fleet.ok(&["up"]);
    fleet.ok(&["down"]);

    assert_eq!((calls, fleet.model.requests().len()), (1, 1));
}

#[test]
fn down_lets_the_turn_finish_leaves_no_process_and_up_carries_on() {
    let fleet = claude("");
    let (first, second) =
        (fleet.add(&format!("[[sh {WAITS}]] [[done first]]")), fleet.add("[[done second]]"));
    fleet.await_file("tool");
    let everything = fleet.processes();

    let mut down = fleet.command(&["down"]).spawn().unwrap();
    fleet.await_events("daemon.stopping", 1);
    fleet.run(&["up"]).fails(1, &["going down"]);
    fleet.write("go", "");
    assert!(down.wait().unwrap().success());

    assert!(!everything.iter().any(|process| process.is_alive()));
    assert_eq!(fleet.processes(), []);
    assert_eq!(fleet.done(&first), "first");
    assert_eq!(fleet.json(&["show", &second])["state"], "queued");
    let third = fleet.add("[[done third]]");
    fleet.ok(&["up"]);
    assert_eq!([fleet.done(&second), fleet.done(&third)], ["second", "third"]);
}

#[test]
fn down_now_ends_the_turn_and_up_resumes_its_conversation() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh echo once >> ledger]] [[sh {WAITS}]] [[done resumed]]"));
    saved_tool(&fleet);

    fleet.ok(&["down", "--now"]);
    assert_eq!(fleet.processes(), []);
    assert_eq!(fleet.events("agent.killed")[0]["warrant"], "down-now");
    fleet.ok(&["up"]);

    assert_eq!(fleet.done(&id), "resumed");
    assert_eq!(fleet.read("ledger"), "once\n");
}

#[test]
fn down_ends_the_holders_of_a_daemon_that_has_died() {
    let fleet = shell("count = 2");
    fleet.add(WAITS);
    fleet.await_file("tool");
    fleet.crash();

    fleet.ok(&["down", "--now"]);

    assert_eq!(fleet.processes(), []);
}

#[test]
fn restart_waits_for_the_turn_unless_told_not_to() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]]"));
    let (tool, first) = (fleet.await_process("tool"), fleet.agent("w"));

    let mut restart = fleet.command(&["restart", "w"]).spawn().unwrap();
    until("the restart is ordered", || fleet.worker("w")["restarting"] == true);
    assert!(tool.is_alive());
    fleet.write("go", "");
    assert!(restart.wait().unwrap().success());
    fleet.done(&id);
    let second = fleet.agent("w");
    assert!(!first.is_alive() && fleet.events("agent.killed").is_empty());

    let id = fleet.add("[[sh test -e next && exit; echo $$ > next; sleep 600]] [[done]]");
    let tool = fleet.await_process("next");
    fleet.ok(&["restart", "--now", "w"]);
    assert!(!tool.is_alive() && !second.is_alive());
    fleet.done(&id);
}

#[test]
fn a_worker_that_leaves_the_config_finishes_its_turn_first() {
    let fleet = shell("");
    let id = fleet.add(&format!("{WAITS}; echo finished"));
    fleet.await_file("tool");
    let holder = fleet.owner("workers/w/lock");

    fleet.write("reveille.toml", SHELL.replace("worker.w", "worker.other"));
    assert_says(&fleet.ok(&["reload"]), &["added other", "removed w"]);
    fleet.write("go", "");

    assert_eq!(fleet.done(&id), "finished\n");
    until("it is forgotten", || fleet.workers().len() == 1 && !holder.is_alive());
}

#[test]
fn a_daemon_in_the_foreground_restarts_in_place_and_stops_at_ctrl_c() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let terminal = reveille_testkit::Terminal::run(&fleet, &["daemon"]);
    let id = fleet.add(WAITS);
    fleet.await_file("tool");
    assert_says(text(&fleet.finding("unsupervised").unwrap()["problem"]), &["nothing restarts it"]);

    fleet.ok(&["daemon", "restart"]);
    terminal.press("C-c");
    terminal.await_text("letting turns finish");
    fleet.write("go", "");

    terminal.await_text("exit 0");
    fleet.done(&id);
}

#[test]
fn an_idle_agent_is_parked_and_is_woken_by_a_task_or_a_message() {
    let fleet = claude("idle_timeout = '200ms'\ncontext = 'keep'");
    let parked = |times: usize| {
        fleet.await_events("agent.exited", times);
        assert!(fleet.await_worker("w", "idle")["agent_pid"].is_null());
    };
    parked(1);
    fleet.done(&fleet.add("[[done first]]"));
    parked(2);
    fleet.ok(&["tell", "w", "Wake up."]);
    parked(3);
    assert!(
        fleet
            .model
            .requests()
            .last()
            .is_some_and(|last| last.text.contains("done first") && last.text.contains("Wake up."))
    );
    assert_eq!(
        ["agent.started", "agent.killed", "worker.fault"].map(|kind| fleet.events(kind).len()),
        [3, 0, 0]
    );
}
