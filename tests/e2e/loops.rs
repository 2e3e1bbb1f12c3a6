//! Real agents that repeat themselves, judged by the model API's log. The rule's edges are tested in `core`.

use crate::*;

const WARNING: &str = "you are in a loop";
const FAILS: &str = "[[sh cat missing]]";

/// Returns how many model calls were made, up to the point at which a person was asked.
#[track_caller]
fn calls_until_stopped(fleet: &Sandbox, id: &str) -> usize {
    let task = fleet.await_task(id, "needs-human");
    assert_eq!((text(&task["hold"]["kind"]), &task["attempts"]), ("looping", &1.into()));
    assert_says(text(&task["question"]["text"]), &["times", "cat missing", "No such file"]);
    assert!(fleet.model.heard(WARNING) && fleet.events("agent.killed").is_empty());
    fleet.model.requests().len()
}

#[test]
fn a_loop_of_one_call_is_stopped_within_30_model_calls_and_its_work_is_kept() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}[queue.default]\nrepo = 'repo'\nland = 'merge'\n{NOTIFY}"));
    let id = fleet.add(&format!("[[sh echo begun > work]]{}", FAILS.repeat(100)));

    let calls = calls_until_stopped(&fleet, &id);

    println!("{calls} model calls");
    assert!(calls <= 30, "{calls} model calls");
    let requests = fleet.model.requests();
    let warned = requests.iter().find(|request| request.text.contains(WARNING)).unwrap();
    assert!(!warned.text.contains("cut short"), "the warning ended its turn");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["loop", "cat missing"]);
    fleet.ok(&["answer", &id, "[[done gave up on that file]]"]);
    fleet.done(&id);
    assert_eq!(in_repo(&fleet, "git show main:work"), "begun");
}

#[test]
fn a_loop_of_two_calls_is_stopped_within_30_model_calls() {
    let fleet = claude("");
    let id = fleet.add(&format!("{FAILS}[[sh ls]]").repeat(50));

    let calls = calls_until_stopped(&fleet, &id);

    println!("{calls} model calls");
    assert!(calls <= 30, "{calls} model calls");
}

#[test]
fn an_agent_that_polls_14_times_or_appends_30_times_finishes_untouched() {
    let fleet = claude("");

    fleet.done(&fleet.add(&"[[sh test -e ready || echo not yet]]".repeat(14)));
    fleet.done(&fleet.add(&"[[sh echo line >> log]]".repeat(30)));

    assert_eq!(fleet.read("log").lines().count(), 30);
    assert!(!fleet.model.heard(WARNING) && remedies(&fleet).is_empty());
}

#[test]
fn claude_code_in_a_pane_is_stopped_in_a_loop() {
    let fleet = sandbox().with_agent("claude", true);
    fleet.up(pane_workers::PANE);
    let calls = calls_until_stopped(&fleet, &fleet.add(&FAILS.repeat(150)));
    println!("{calls} model calls");
}

fn is_stopped(agent: &str) {
    let fleet = sandbox().with_agent(agent, true);
    fleet.up(&conformance::worker(&fleet, "w", agent));
    let calls = calls_until_stopped(&fleet, &fleet.add(&format!("{FAILS}[[sh ls]]").repeat(50)));
    println!("{calls} model calls");
    assert!(calls <= 50, "{calls} model calls");
}

#[test]
fn codex_is_stopped_in_a_loop() {
    is_stopped("codex");
}

#[test]
fn gemini_is_stopped_in_a_loop() {
    is_stopped("gemini");
}

#[test]
fn opencode_is_stopped_in_a_loop() {
    is_stopped("opencode");
}
