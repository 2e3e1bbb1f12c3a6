//! Silence: when it is a stall, and when it is not.

use reveille_testkit::{Fault, Sandbox, Signal, until};

use crate::*;

/// The real agent behind a filter, for what it cannot be made to do by itself.
fn behind(script: &str, more: &str) -> Sandbox {
    let fleet = with_api_key();
    fleet.write_script("agent", script);
    fleet.up(&format!("{CLAUDE}command = [\"./agent\"]\n{more}"));
    fleet
}

#[test]
fn a_long_silent_tool_and_a_slow_reply_are_not_stalls() {
    let fleet = claude("stall_after = \"3s\"");
    let id = fleet.add("[[sh sleep 8]] [[slow 8]]");
    assert_eq!(fleet.done(&id), "slowly");
    assert_eq!((remedies(&fleet).len(), fleet.events("task.claimed").len()), (0, 1));
}

#[test]
fn a_silent_command_is_its_own_running_tool() {
    let fleet = shell("stall_after = \"50ms\"");
    fleet.done(&fleet.add("sleep 1"));
    assert!(fleet.events("worker.fault").is_empty());
}

#[test]
fn a_hang_after_a_tool_is_interrupted_and_retried_in_place() {
    let fleet = claude("stall_after = \"2s\"");
    let (agent, mut hung) = (fleet.agent("w"), false);
    fleet.model.fail_when(move |request| {
        (request.text.contains("[step]") && !std::mem::replace(&mut hung, true))
            .then_some(Fault::Hang)
    });

    fleet.done(&fleet.add("[[sh echo x >> ledger]] [[done]]"));

    assert_eq!(remedies(&fleet), ["interrupting the turn, to retry in place"]);
    assert!(agent.is_alive() && fleet.read("ledger") == "x\n");
}

#[test]
fn a_stall_that_lasts_climbs_the_whole_ladder_and_our_own_messages_do_not_put_it_off() {
    let fleet = claude(&format!("stall_after = \"2s\"\n{NOTIFY}"));
    fleet.model.fail(Fault::Hang);
    let id = fleet.add("[[done]]");
    until("it is found stalled while being told things", || {
        fleet.run(&["tell", "w", "any news?"]);
        fleet.worker("w")["state"] == "stalled"
    });

    fleet.await_worker("w", "gave-up");

    let ladder = [
        "interrupting the turn, to retry in place",
        "relaunching, to resume the conversation",
        "relaunching, with a fresh conversation",
    ];
    assert_eq!(remedies(&fleet), ladder);
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["no output"]);
    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    fleet.done(&id);
}

#[test]
fn an_agent_that_is_suspended_in_mid_tool_is_replaced() {
    let fleet = claude("stall_after = \"2s\"");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]]"));
    saved_tool(&fleet);
    let agent = fleet.agent("w");

    agent.signal(Signal::STOP);

    fleet.done(&id);
    assert!(!agent.is_alive());
    assert_eq!(fleet.events("agent.killed")[0]["warrant"], "stall");
}

#[test]
fn a_result_that_never_arrives_does_not_lose_the_report() {
    let fleet = behind(
        "claude \"$@\" | grep --line-buffered -v -e '\"type\":\"result\"' -e session_state -e lifecycle",
        "stall_after = \"2s\"",
    );
    assert_eq!(fleet.done(&fleet.add("[[done reported]]")), "reported");
}

#[test]
fn cpu_alone_buys_only_a_bounded_delay() {
    let spinner = "read -r; echo '{\"type\":\"control_response\",\"response\":{\"request_id\":\"initialize\"}}'; while :; do :; done";
    let fleet = behind(spinner, "stall_after = \"1s\"");
    fleet.add("anything");

    let fault = &fleet.await_events("worker.fault", 1)[0];

    assert_eq!(fault["cause"], "stall");
    assert!(
        time(&fault["at"]) >= time(&fleet.events("task.claimed")[0]["at"]) + Duration::from_secs(3)
    );
}

#[test]
fn an_agent_that_will_not_exit_is_not_waited_for_without_end() {
    let fleet = behind("claude \"$@\"; trap '' TERM; sleep 600", "");
    fleet.done(&fleet.add("[[done]]"));
    fleet.ok(&["down"]);
    assert_eq!(fleet.events("agent.killed")[0]["warrant"], "would-not-exit");
    assert_eq!(fleet.processes(), []);
}

#[test]
fn a_worker_that_cannot_be_seen_is_unknown_never_green_and_never_killed() {
    let fleet = claude("stall_after = \"2s\"");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]]"));
    let tool = fleet.await_process("tool");
    let (socket, hidden) =
        (fleet.state.join("workers/w/socket"), fleet.state.join("workers/w/hidden"));
    // A holder would put back a socket that was only missing, so a plain file takes its place.
    std::fs::hard_link(&socket, &hidden).unwrap();
    fleet.write("plain", "");
    std::fs::rename(fleet.path("plain"), &socket).unwrap();
    fleet.ok(&["daemon", "restart"]);

    let hold = &fleet.await_worker("w", "unknown")["hold"];

    assert!(time(&hold["escalates_at"]) <= SystemTime::now() + Duration::from_secs(60));
    assert_eq!(fleet.finding("unreachable").unwrap()["severity"], "error");
    assert!(tool.is_alive());
    std::fs::rename(hidden, socket).unwrap();
    fleet.write("go", "");
    fleet.done(&id);
    assert!(fleet.events("agent.killed").is_empty());
}

#[test]
fn a_suspended_holder_is_woken_and_its_turn_goes_on() {
    let fleet = claude("");
    let agent = fleet.agent("w");
    fleet.owner("workers/w/lock").signal(Signal::STOP);
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(fleet.agent("w"), agent);
}
