//! Reports, nudges, questions and permissions.

use crate::*;

/// No tool is allowed but Reveille's own.
const STRICT: &str = "[worker.w]\nagent = \"claude\"\n";

fn strict(more: &str) -> reveille_testkit::Sandbox {
    let fleet = with_api_key();
    fleet.up(&format!("{STRICT}{more}"));
    fleet
}

#[test]
fn reporting_needs_no_permission_as_a_tool_or_as_a_command() {
    let fleet = strict("permissions = \"deny\"");
    assert_eq!(fleet.done(&fleet.add("[[done by tool]]")), "by tool");
    assert_eq!(fleet.done(&fleet.add("[[sh reveille done 'by command']]")), "by command");
}

#[test]
fn a_turn_without_a_report_is_nudged_twice_and_then_goes_to_a_person() {
    let fleet = claude(NOTIFY);
    let id = fleet.add("[[say one]] [[say two]] [[say Shall I go on?]] [[done went on]]");

    let task = fleet.await_task(&id, "needs-human");

    assert_eq!(
        (text(&task["question"]["kind"]), text(&task["question"]["text"])),
        ("no-report", "Shall I go on?")
    );
    assert_eq!(fleet.events("task.nudged").len(), 2);
    assert_says(
        text(&notified(&fleet, 1)[0]["message"]),
        &["Shall I go on?", "ops", "reveille answer 1"],
    );
    fleet.ok(&["answer", &id, "Yes."]);
    assert_eq!(fleet.done(&id), "went on");
}

#[test]
fn a_person_can_call_an_unreported_task_done() {
    let fleet = claude("");
    let id = fleet.add("[[say a]] [[say b]] [[say It is all finished.]]");
    fleet.await_task(&id, "needs-human");
    fleet.ok(&["approve", &id]);
    assert_eq!(fleet.done(&id), "It is all finished.");
}

#[test]
fn with_finish_turn_only_a_clean_turn_ends_the_task() {
    let fleet = strict("finish = \"turn\"\npermissions = \"deny\"");
    assert_eq!(fleet.done(&fleet.add("[[say forty-two]]")), "forty-two");
    assert!(fleet.events("task.nudged").is_empty());

    assert_eq!(
        fleet.done(&fleet.add("[[sh touch denied]] [[say blocked]] [[say found another way]]")),
        "found another way"
    );
    assert!(!fleet.path("denied").exists());
}

#[test]
fn a_tool_that_the_agent_denies_silently_is_an_event() {
    let fleet = strict("finish = \"turn\"\nargs = [\"--permission-mode\", \"dontAsk\"]");
    assert_eq!(
        fleet.done(&fleet.add("[[sh touch denied]] [[say blocked]] [[say second]]")),
        "second"
    );
    assert_says(
        text(&fleet.events("agent.permission-denied")[0]["message"]),
        &["own rules denied Bash"],
    );
}

#[test]
fn a_failed_attempt_is_retried_and_told_why() {
    let fleet = claude("[queue.default]\nmax_attempts = 2\nbackoff = \"50ms\"");
    let task = fleet.finish(&fleet.add("[[fail the tests are red]]"));

    assert_eq!(
        (text(&task["state"]), &task["attempts"], text(&task["result"])),
        ("failed", &2.into(), "the tests are red")
    );
    assert!(fleet.model.heard("It ended like this:\nthe tests are red"));
}

#[test]
fn a_question_is_answered_in_the_same_conversation_and_process() {
    let fleet = claude("");
    let (id, agent) = (fleet.add("[[ask Red or blue?]] [[done painted]]"), fleet.agent("w"));
    assert_eq!(fleet.await_task(&id, "needs-human")["question"]["text"], "Red or blue?");
    assert_says(text(&fleet.await_worker("w", "needs-input")["hold"]["reason"]), &["Red or blue?"]);

    fleet.ok(&["answer", &id, "Blue."]);

    assert_eq!(fleet.done(&id), "painted");
    assert!(fleet.model.heard("<answer>\nBlue.\n</answer>") && agent.is_alive());
    fleet.run(&["answer", &id, "Red."]).fails(1, &["is done, and asks nothing"]);
}

#[test]
fn an_unanswered_question_is_parked_and_returns_to_its_own_worker() {
    let fleet = claude("count = 2\nworkdir = \"{name}\"\npark_after = \"100ms\"");
    fleet.ok(&["pause", "w-1"]);
    let id = fleet.add("[[sh echo once >> ledger]] [[ask Red or blue?]] [[done painted]]");
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(fleet.json(&["show", &id])["state"], "needs-human");
    fleet.ok(&["resume", "w-1"]);

    fleet.ok(&["answer", &id, "Blue."]);

    assert_eq!(fleet.done(&id), "painted");
    assert_eq!(
        (fleet.read("w-2/ledger").as_str(), &fleet.json(&["show", &id])["worker"]),
        ("once\n", &"w-2".into())
    );
    assert!(fleet.events("agent.killed").is_empty());
}

#[test]
fn a_parked_task_moves_with_its_conversation_if_its_worker_cannot_take_it_back() {
    let fleet = claude("count = 2\nworkdir = \"{name}\"\npark_after = \"0s\"");
    let id = fleet.add("[[sh echo once >> ledger]] [[ask Well?]] [[done]]");
    fleet.await_events("task.parked", 1);
    fleet.ok(&["pause", "w-1"]);

    fleet.ok(&["answer", &id, "Yes."]);

    fleet.done(&id);
    assert_eq!([fleet.read("w-1/ledger"), fleet.read("w-2/ledger")], ["once\n", ""]);
    assert!(fleet.model.heard(&format!("still in {}", fleet.path("w-1").display())));
}

#[test]
fn a_worker_that_keeps_its_conversation_waits_for_the_answer() {
    let fleet = claude("context = \"keep\"\npark_after = \"0s\"");
    let (first, second) = (fleet.add("[[ask Well?]] [[done]]"), fleet.add("[[done]]"));
    fleet.await_worker("w", "needs-input");
    assert_eq!(fleet.json(&["show", &second])["state"], "queued");
    fleet.ok(&["restart", "w"]);
    assert_eq!(fleet.worker("w")["state"], "needs-input");
    fleet.ok(&["answer", &first, "Yes."]);
    fleet.ok(&["wait", "--all"]);
    assert!(fleet.events("task.parked").is_empty());
}

#[test]
fn a_permission_request_waits_for_approve_or_reject_even_across_a_restart() {
    let fleet = strict("");
    let id = fleet.add("[[sh touch yes]] [[sh touch no]] [[done]]");
    assert_eq!(fleet.await_task(&id, "needs-human")["question"]["text"], "Bash: touch yes");
    assert!(!fleet.path("yes").exists());

    fleet.ok(&["daemon", "restart"]);
    fleet.ok(&["approve", &id]);
    fleet.await_events("task.needs-human", 2);
    fleet.ok(&["reject", &id, "Not that one."]);

    fleet.done(&id);
    assert!(fleet.path("yes").exists() && !fleet.path("no").exists());
    assert!(fleet.model.heard("A person declined this tool call. Not that one."));
}

#[test]
fn approving_a_parked_request_allows_that_one_call_on_its_return() {
    let fleet = strict("park_after = \"100ms\"");
    let id = fleet.add(&format!("{} [[done]]", "[[sh echo x >> ledger]]".repeat(3)));
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(fleet.read("ledger"), "");

    fleet.ok(&["approve", &id]);

    fleet.await_events("task.parked", 2);
    assert_eq!(fleet.read("ledger"), "x\n");
    fleet.ok(&["reject", &id]);
    fleet.done(&id);
    assert_eq!(fleet.read("ledger"), "x\n");
}

#[test]
fn permissions_allow_works_even_for_root() {
    let fleet = strict("permissions = \"allow\"");
    fleet.done(&fleet.add("[[sh touch made]] [[done]]"));
    assert!(fleet.path("made").exists());
}

#[test]
fn a_command_can_ask_and_is_run_again_with_the_answer() {
    let fleet = shell("");
    let id = fleet.add(
        "test -n \"$REVEILLE_ANSWER\" && echo \"got $REVEILLE_ANSWER\" || reveille ask Which?",
    );
    fleet.await_task(&id, "needs-human");
    fleet.ok(&["answer", &id, "that"]);
    assert_eq!(fleet.done(&id), "got that\n");
}

#[test]
fn a_report_ends_the_turn_with_no_further_call_and_the_users_stop_hook_still_runs() {
    let fleet = with_api_key();
    let hook = serde_json::json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo >> stopped"}]}]}});
    fleet.write_home(".claude/settings.json", &hook.to_string());
    fleet.up(CLAUDE);

    fleet.done(&fleet.add("[[done]]"));

    assert_eq!((fleet.model.requests().len(), fleet.read("stopped").as_str()), (1, "\n"));
}
