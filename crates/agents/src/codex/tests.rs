//! Cases that the real CLI shows only by a race, or with a real account. The rest are in `tests/`.

use reveille_core::action::Prompt;
use reveille_core::observation::Outcome;

use super::*;
use crate::Speech;

fn hear(codex: &mut Codex, messages: &[Value]) -> Out {
    let mut out = Out::default();
    messages.iter().for_each(|message| codex.stdout(&message.to_string(), &mut out));
    out
}

fn say(codex: &mut Codex) {
    let speech = Speech { prompt: &Prompt::default(), task: None, trail: &[] };
    codex.send(Input::Say(speech), &mut Out::default());
}

/// In turn `t`, which call 1 started.
fn working() -> Codex {
    let mut codex = Codex { thread: Some("ours".to_owned()), ..Codex::default() };
    say(&mut codex);
    hear(&mut codex, &[json!({"id": 1, "result": {"turn": {"id": "t"}}})]);
    codex
}

fn note(method: &str, params: Value) -> Value {
    json!({"method": method, "params": params})
}

fn reply() -> Value {
    note("item/started", json!({"item": {"type": "agentMessage"}}))
}

fn completed() -> Value {
    note("turn/completed", json!({"turn": {"id": "t", "status": "completed"}}))
}

fn faults(out: &Out) -> Vec<Option<Fault>> {
    let fault =
        |(outcome, _)| if let Outcome::Fault { fault, .. } = outcome { Some(fault) } else { None };
    out.endings().into_iter().map(fault).collect()
}

#[test]
fn a_limit_that_promises_a_retry_ends_the_turn_at_once() {
    let error =
        json!({"codexErrorInfo": "usageLimitExceeded", "message": "You’ve hit your usage limit."});
    let error = note("error", json!({"turnId": "t", "willRetry": true, "error": error}));
    let out = hear(&mut working(), &[reply(), error, completed()]);
    assert_eq!(faults(&out), [Some(Fault::UsageLimit { resets_at: None })]);
    assert!(out.written.contains("turn/interrupt"));
}

#[test]
fn an_error_that_its_own_retry_gets_past_is_no_fault() {
    let error =
        json!({"turnId": "t", "willRetry": true, "error": {"codexErrorInfo": "serverOverloaded"}});
    assert_eq!(
        faults(&hear(&mut working(), &[note("error", error), reply(), completed()])),
        [None]
    );
}

#[test]
fn a_turn_that_completes_with_nothing_is_not_a_good_turn() {
    assert_eq!(faults(&hear(&mut working(), &[completed()])), [Some(Fault::Other)]);

    let limits = json!({"primary": {"usedPercent": 100, "resetsAt": 7}, "secondary": {"usedPercent": 40, "resetsAt": 9}});
    let out = hear(
        &mut working(),
        &[note("account/rateLimits/updated", json!({"rateLimits": limits})), completed()],
    );
    assert_eq!(
        faults(&out),
        [Some(Fault::UsageLimit { resets_at: Some(Timestamp::from_millis(7000)) })]
    );
}

#[test]
fn a_window_is_known_by_its_length_and_one_models_own_limit_is_not_the_accounts() {
    let usage = |id: &str| {
        let limits =
            json!({"limitId": id, "primary": {"usedPercent": 30, "windowDurationMins": 10_080}});
        let update = note("account/rateLimits/updated", json!({"rateLimits": limits}));
        hear(&mut working(), &[update]).observations.into_iter().find_map(|seen| match seen {
            Observation::Usage(readings) => Some((readings[0].length, readings[0].used_percent)),
            _ => None,
        })
    };
    assert_eq!(["codex", "codex_other"].map(usage), [Some((reveille_core::usage::WEEK, 30)), None]);
}

#[test]
fn an_unknown_error_or_status_is_never_success() {
    for turn in [
        json!({"id": "t", "status": "failed", "error": {"codexErrorInfo": {"somethingNew": {}}}}),
        json!({"id": "t", "status": "somethingNew"}),
    ] {
        let out = hear(&mut working(), &[reply(), note("turn/completed", json!({"turn": turn}))]);
        assert_eq!(faults(&out), [Some(Fault::Other)]);
    }
}

#[test]
fn an_unknown_message_is_counted_and_an_unknown_request_is_declined() {
    let out = hear(
        &mut working(),
        &[note("new/thing", json!({})), json!({"id": "r", "method": "new/request"})],
    );
    assert_eq!(out.observations, [Observation::Unrecognised, Observation::Unrecognised]);
    assert!(out.written.contains(r#""id":"r""#) && out.written.contains("-32601"));
}

#[test]
fn a_subagents_turn_does_not_end_ours() {
    let theirs = json!({"threadId": "theirs", "turn": {"id": "t", "status": "completed"}});
    assert_eq!(faults(&hear(&mut working(), &[note("turn/completed", theirs)])), []);
}

#[test]
fn a_message_that_just_misses_the_turn_gets_one_of_its_own() {
    let mut codex = working();
    say(&mut codex);
    let out = hear(
        &mut codex,
        &[reply(), completed(), json!({"id": 2, "result": {"turn": {"id": "next"}}})],
    );
    assert!(matches!(out.endings()[..], [(Outcome::Completed { .. }, true)]));
    assert!(out.observations.contains(&Observation::TurnStarted));
}

#[test]
fn a_late_answer_about_one_turn_does_not_end_the_next() {
    let mut codex = working();
    let quiet = note("thread/status/changed", json!({"status": {"type": "idle"}}));
    let out = hear(&mut codex, &[reply(), quiet, completed()]);
    assert!(out.written.contains("thread/turns/list"));

    say(&mut codex);
    let begun = json!({"id": 3, "result": {"turn": {"id": "next"}}});
    let listed = json!({"id": 2, "result": {"data": [{"id": "next", "status": "interrupted"}]}});
    assert_eq!(hear(&mut codex, &[begun, listed]).observations[0], Observation::TurnStarted);
    let ended = note("turn/completed", json!({"turn": {"id": "next", "status": "completed"}}));
    assert_eq!(faults(&hear(&mut codex, &[reply(), ended])), [None]);
}

#[test]
fn a_subagent_is_counted_after_the_turn_that_started_it_has_ended() {
    let started = note("turn/started", json!({"threadId": "theirs", "turn": {"id": "s"}}));
    let usage = json!({"threadId": "theirs", "tokenUsage": {"last": {"inputTokens": 7}}});
    let usage = note("thread/tokenUsage/updated", usage);
    let is_counted = |messages: &[Value]| {
        let seen = hear(&mut working(), messages).observations;
        seen.iter().any(|seen| matches!(seen, Observation::Used { .. }))
    };
    assert!(is_counted(&[reply(), started, completed(), usage.clone()]));
    assert!(!is_counted(&[reply(), completed(), usage]));
}

#[test]
fn a_refusal_is_not_left_to_its_own_retries() {
    let cause = "stream disconnected before completion: Incomplete response returned, reason: content_filter";
    let error = json!({"message": "Reconnecting... 1/5", "additionalDetails": cause});
    let error = note("error", json!({"turnId": "t", "willRetry": true, "error": error}));
    assert_eq!(faults(&hear(&mut working(), &[error])), [Some(Fault::Refused)]);
}
