//! Messages between people and workers, and residents.

use reveille_testkit::{Signal, until};

use crate::*;

#[test]
fn a_message_joins_the_running_turn_without_interrupting_it() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}; echo whole > ledger]] [[done]]"));
    fleet.await_file("tool");

    assert_eq!(fleet.json(&["tell", "w", "/clear the table"])["delivered"], true);
    fleet.write("go", "");

    fleet.done(&id);
    assert_eq!(fleet.read("ledger"), "whole\n");
    assert!(fleet.model.heard("A message from tester:\n\n<message>\n/clear the table\n</message>"));
    fleet.await_worker("w", "idle");
    assert_eq!(fleet.events("message.delivered").len(), 1);
}

#[test]
fn a_message_that_must_wait_is_in_the_shared_log_and_survives_until_it_is_read() {
    let fleet = claude("");
    fleet.ok(&["pause", "w"]);
    fleet.ok(&["tell", "w", "while paused"]);
    assert_says(text(&fleet.events("message.delayed")[0]["message"]), &["paused"]);
    fleet.ok(&["down"]);
    fleet.ok(&["tell", "w", "while down"]);
    fleet.ok(&["up"]);
    assert_eq!(
        (fleet.model.requests().len(), &fleet.worker("w")["messages_waiting"]),
        (0, &2.into())
    );

    fleet.ok(&["resume", "w"]);

    until("both are read", || fleet.model.heard("while paused") && fleet.model.heard("while down"));
}

#[test]
fn a_resident_takes_no_task_and_is_told_to_continue_after_a_heal() {
    let fleet = claude("queues = []\ninstructions = \"Keep watch.\"");
    let id = fleet.add("not for residents");
    fleet.ok(&[
        "tell",
        "w",
        &format!("[[sh echo once >> ledger]] [[sh {WAITS}]] [[sh echo > continued]]"),
    ]);
    saved_tool(&fleet);

    fleet.agent("w").signal(Signal::KILL);

    fleet.await_file("continued");
    fleet.await_events("worker.healed", 1);
    assert_eq!(fleet.read("ledger"), "once\n");
    assert_says(&fleet.model.requests().pop().unwrap().system, &["Keep watch."]);
    assert_eq!(fleet.json(&["show", &id])["state"], "queued");
}

#[test]
fn a_resident_can_be_told_to_continue_at_intervals() {
    let fleet = claude("queues = []\ncontinue_after = \"200ms\"");
    until("it is told twice", || {
        fleet
            .model
            .requests()
            .iter()
            .any(|request| request.text.matches("standing instructions").count() >= 2)
    });
}

#[test]
fn a_residents_question_and_permission_request_are_settled_by_its_name() {
    let fleet = with_api_key();
    fleet.up(&format!("[worker.w]\nagent = \"claude\"\nqueues = []\n{NOTIFY}"));
    fleet.ok(&["tell", "w", "[[ask May I?]]"]);
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["May I?", "reveille answer w"]);
    fleet.await_worker("w", "needs-input");

    fleet.ok(&["answer", "w", "[[sh echo > made]]"]);
    assert_says(text(&notified(&fleet, 2)[1]["message"]), &["reveille approve w"]);
    fleet.ok(&["approve", "w"]);

    fleet.await_file("made");
}

#[test]
fn agents_write_to_each_other_within_a_budget() {
    let fleet = shell(
        "messages_per_hour = 2\n[worker.peer]\nagent = \"command\"\ncommand = [\"sh\", \"-c\", \"echo $REVEILLE_MESSAGES > mail\"]\nqueues = []",
    );
    let result =
        fleet
            .done(&fleet.add(
                "reveille tell peer hello; reveille post news; reveille post more 2>&1; true",
            ));

    assert_says(&result, &["may send 2 messages an hour"]);
    assert_eq!(fleet.await_file("mail"), "worker w: hello");
    let posts = fleet.events("post");
    assert_eq!(
        (posts.len(), text(&posts[0]["message"]), text(&posts[0]["worker"])),
        (1, "news", "w")
    );
    assert_eq!(fleet.events("request.refused")[0]["worker"], "w");
}

#[test]
fn an_agent_can_propose_but_not_decide() {
    let fleet = shell("");
    let script = "id=$(reveille add 'echo mine'); for c in \"approve $id\" down reload 'pause w'; do reveille $c; done 2>&1; true";
    assert_eq!(fleet.done(&fleet.add(script)).matches("only a person").count(), 4);

    let task = fleet.json(&["show", "2"]);
    assert_eq!((text(&task["state"]), text(&task["proposed_by"])), ("proposed", "w"));
    fleet.ok(&["wait", "--all"]);
    fleet.ok(&["approve", "2"]);
    assert_eq!(fleet.done("2"), "mine\n");
}
