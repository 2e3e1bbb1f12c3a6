//! What a task has cost, set against the calls in the model's own log.

use reveille_testkit::{Process, Signal, until};

use crate::conformance::worker;
use crate::*;

/// A subagent's script, with its brackets escaped so that they are no step of the task's own.
const ASIDE: &str = r"\u005b[sh echo aside]\u005d \u005b[say Seen.]\u005d";

/// Each answer of the model's reads 1,000 tokens.
fn calls(fleet: &Sandbox) -> u64 {
    fleet.model.requests().iter().filter(|request| !request.asks_for_title()).count() as u64
}

fn thousands_read(task: &Value) -> u64 {
    task["tokens"]["input"].as_u64().unwrap() / 1000
}

/// Gemini CLI's first process is only a wrapper. If that alone is killed, its child is asked to stop,
/// and may call the model once more as it goes. So all are stopped first, and the wrapper dies last.
fn kill_outright(agent: Process) {
    let family = agent.family();
    family.iter().for_each(|member| _ = member.process.signal(Signal::STOP));
    family.iter().rev().for_each(|member| _ = member.process.signal(Signal::KILL));
}

fn a_turn_that_is_killed_is_counted(agent: &str) {
    let fleet = sandbox().with_agent(agent, true);
    fleet.up(&worker(&fleet, "w", agent));
    fleet.write("waits", WAITS);
    let id = fleet.add("[[sh echo one]] [[sh sh waits]] [[done]]");
    fleet.await_file("tool");
    if agent == "claude" {
        until("it has said what it has spent", || thousands_read(&fleet.json(&["show", &id])) == 2);
    }
    kill_outright(fleet.agent("w"));
    fleet.await_events("agent.exited", 1);
    fleet.write("go", "");

    assert_eq!(thousands_read(&fleet.finish(&id)), calls(&fleet));
}

#[test]
fn a_turn_of_claude_that_is_killed_is_counted() {
    a_turn_that_is_killed_is_counted("claude");
}

#[test]
fn a_turn_of_gemini_that_is_killed_is_counted() {
    a_turn_that_is_killed_is_counted("gemini");
}

#[test]
fn a_subagent_of_claude_is_counted_once_and_not_again_for_the_next_task() {
    let fleet = claude("");
    let input =
        format!(r#"{{"description": "aside", "prompt": "{ASIDE}", "run_in_background": false}}"#);
    let first = fleet.finish(&fleet.add(&format!("[[call Agent {input}]] [[done]]")));
    assert!(fleet.model.heard("Seen."));
    let so_far = calls(&fleet);
    assert_eq!(thousands_read(&first), so_far);

    let second = fleet.finish(&fleet.add("[[done]]"));
    assert_eq!(thousands_read(&second), calls(&fleet) - so_far);
    let each = |task: &Value| {
        (task["cost_usd"].as_f64().unwrap() / thousands_read(task) as f64 * 1e6).round()
    };
    assert_eq!(each(&first), each(&second));
}

#[test]
fn what_codex_reads_from_its_cache_has_a_price_of_its_own() {
    // Each call reads 600 tokens afresh and 400 from the cache, and writes 10.
    for (cached, of_a_call) in [("", 0.65), (", cached_input = 500", 0.81)] {
        let fleet = sandbox().with_agent("codex", true);
        let price = format!("price = {{ input = 1000, output = 1000{cached} }}");
        fleet.up(&(worker(&fleet, "w", "codex") + &price));
        let task = fleet.finish(&fleet.add("[[done]]"));
        assert_eq!(task["cost_usd"], of_a_call * calls(&fleet) as f64);
    }
}
