//! Cases that the real CLI shows only by a race, or not at all. The rest are in `tests/`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reveille_core::action::Prompt;
use reveille_core::observation::Outcome;

use super::*;
use crate::Speech;

/// Says something, and returns the id that it went under.
fn say(claude: &mut Claude) -> Value {
    let mut out = Out::default();
    claude
        .send(Input::Say(Speech { prompt: &Prompt::default(), task: None, trail: &[] }), &mut out);
    serde_json::from_str::<Value>(&out.written).unwrap()["uuid"].clone()
}

fn endings(claude: &mut Claude, lines: &[Value]) -> Vec<(Outcome, bool)> {
    let mut out = Out::default();
    lines.iter().for_each(|line| claude.stdout(&line.to_string(), &mut out));
    out.endings()
}

fn init() -> Value {
    json!({"type": "system", "subtype": "init", "session_id": "s"})
}

fn reply(text: &str) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
}

fn completed(words: &str) -> Outcome {
    Outcome::Completed { last_words: words.to_owned() }
}

#[test]
fn no_two_messages_share_an_id_within_a_launch_or_across_launches() {
    let (mut first, mut second) = (Claude::new(1), Claude::new(2));
    let ids = [say(&mut first), say(&mut first), say(&mut second)].map(|id| id.to_string());
    assert_eq!(BTreeSet::from(ids).len(), 3);
}

#[test]
fn a_result_that_crosses_a_new_message_leaves_the_agent_busy() {
    let mut claude = Claude::new(1);
    let (first, second) = (say(&mut claude), say(&mut claude));
    let result = |id| json!({"type": "result", "result": "hi", "user_message_uuids": [id]});
    let lines = [init(), reply("hi"), result(first), init(), reply("hi"), result(second)];
    assert_eq!(endings(&mut claude, &lines), [(completed("hi"), true), (completed("hi"), false)]);
}

#[test]
fn a_turn_that_the_agent_began_itself_answers_no_message() {
    let mut claude = Claude::new(1);
    say(&mut claude);
    let result = json!({"type": "result", "result": "hi", "origin": {"kind": "task-notification"}});
    assert_eq!(endings(&mut claude, &[init(), reply("hi"), result]), [(completed("hi"), true)]);
}

#[test]
fn a_message_that_is_completed_without_a_turn_is_a_fault() {
    let mut claude = Claude::new(1);
    let dropped = json!({"type": "command_lifecycle", "state": "completed", "command_uuid": say(&mut claude)});
    assert!(matches!(
        endings(&mut claude, &[dropped])[..],
        [(Outcome::Fault { fault: Fault::Other, .. }, false)]
    ));
}

#[test]
fn an_empty_turn_is_not_a_good_turn() {
    let mut claude = Claude::new(1);
    let result = json!({"type": "result", "subtype": "success", "result": "", "user_message_uuids": [say(&mut claude)]});
    assert!(matches!(
        endings(&mut claude, &[init(), result])[..],
        [(Outcome::Fault { fault: Fault::Other, .. }, false)]
    ));
}

#[test]
fn a_missing_result_is_made_up_from_the_session_state() {
    let mut claude = Claude::new(1);
    let closed = json!({"type": "command_lifecycle", "state": "completed", "command_uuid": say(&mut claude)});
    let idle = json!({"type": "system", "subtype": "session_state_changed", "state": "idle"});
    assert_eq!(
        endings(&mut claude, &[init(), reply("hi"), closed, idle]),
        [(completed("hi"), false)]
    );
}

#[test]
fn a_subagents_fault_is_not_the_turns() {
    let mut claude = Claude::new(1);
    let fault = json!({"type": "assistant", "parent_tool_use_id": "t", "error": "rate_limit", "is_api_error_message": true});
    let result =
        json!({"type": "result", "result": "hi", "user_message_uuids": [say(&mut claude)]});
    assert_eq!(
        endings(&mut claude, &[init(), reply("hi"), fault, result]),
        [(completed("hi"), false)]
    );
}

#[test]
fn a_line_that_is_not_json_is_shown_and_changes_nothing() {
    let mut out = Out::default();
    Claude::new(1).stdout("Error parsing streaming input line\n", &mut out);
    assert_eq!((out.observations.len(), out.transcript.len()), (0, 1));
}

#[test]
fn a_fragment_of_a_reply_is_activity_however_its_json_is_laid_out() {
    let observed = |line| {
        let mut out = Out::default();
        Claude::new(1).stdout(line, &mut out);
        out.observations
    };
    for line in [
        r#"{"type":"stream_event","event":{"type":"ping"}}"#,
        r#"{"event":{"type":"ping"},"type":"stream_event"}"#,
        r#"{ "type": "stream_event" }"#,
    ] {
        assert_eq!(observed(line), [Observation::Activity], "{line}");
    }
    assert_eq!(observed(r#"{"event":{"type":"stream_event"},"type":"keep_alive"}"#), []);
}

fn any_message() -> impl Strategy<Value = Value> {
    let words = "type|system|assistant|user|result|init|subtype|message|content|text|tool_use|tool_result|tasks|error|\
                 control_request|request|can_use_tool|control_response|response|rate_limit_event|rate_limit_info|\
                 resetsAt|status|rejected|total_cost_usd|user_message_uuids|is_error";
    let leaf = prop_oneof![
        words.prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from)
    ];
    let tree = leaf.prop_recursive(4, 32, 5, move |inner| {
        let object = prop::collection::vec((words, inner.clone()), 0..5).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
    });
    (words, prop::collection::vec((words, tree), 0..6)).prop_map(|(kind, fields)| {
        fields.into_iter().chain([("type".to_owned(), kind.into())]).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_output_reads_the_same_after_the_codec_is_stored_and_loaded(messages in prop::collection::vec(any_message(), 1..12)) {
        let (mut kept, mut stored) = (Claude::new(1), Claude::new(1));
        for line in messages.iter().map(Value::to_string) {
            let (mut expected, mut got) = (Out::default(), Out::default());
            kept.stdout(&line, &mut expected);
            stored.stdout(&line, &mut got);
            stored = serde_json::from_str(&serde_json::to_string(&stored).unwrap()).unwrap();
            prop_assert_eq!(got.observations, expected.observations);
        }
    }

    #[test]
    fn no_text_from_a_model_is_a_fault(text in "(Not logged in|API Error: 403|rate_limit|\\PC){1,9}") {
        let mut claude = Claude::new(1);
        let result = json!({"type": "result", "result": text, "user_message_uuids": [say(&mut claude)]});
        prop_assert_eq!(endings(&mut claude, &[init(), reply(&text), result]), [(completed(&text), false)]);
    }
}

#[test]
fn the_cost_is_asked_for_before_each_tool_unless_that_calls_the_vendor() {
    for (calls_vendor, tool, asks) in
        [(false, "Bash", true), (true, "Bash", false), (false, "mcp__reveille__done", false)]
    {
        let answer =
            json!({"request_id": "cost:1", "response": {"rate_limits_available": calls_vendor}});
        let lines = [
            json!({"type": "control_response", "response": answer}),
            json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": tool}]}}),
            json!({"type": "stream_event", "event": {"type": "message_stop"}}),
        ];
        let (mut claude, mut out) = (Claude::new(1), Out::default());
        lines.iter().for_each(|line| claude.stdout(&line.to_string(), &mut out));
        assert_eq!(out.written.contains("get_usage"), asks, "{calls_vendor} {tool}");
    }
}

#[test]
fn a_release_that_kept_no_total_of_tokens_has_none_counted_twice() {
    let mut claude: Claude = serde_json::from_value(json!({"cost": 2.0})).unwrap();
    let counted = [(3.0, 5000), (4.0, 6000)].map(|(cost, input)| {
        let result = json!({"type": "result", "total_cost_usd": cost, "modelUsage": {"m": {"inputTokens": input}}});
        let mut out = Out::default();
        claude.stdout(&result.to_string(), &mut out);
        out.observations.pop();
        out.observations
    });
    let (spent, tokens) =
        (Observation::Spent(1.0.into()), reveille_core::Tokens { input: 1000, output: 0 });
    assert_eq!(
        counted,
        [vec![spent.clone()], vec![spent, Observation::Used { tokens, cached: 0 }]]
    );
}
