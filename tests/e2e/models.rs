//! A limit on one model of an account.

use reveille_testkit::{Answer, Fault};

use crate::*;

fn limit_opus(fleet: &Sandbox, reset: u64) {
    let limit = |(name, value): (&str, &str)| {
        (format!("anthropic-ratelimit-unified-{name}"), value.to_owned())
    };
    let fields = [
        ("status", "rejected"),
        ("reset", &reset.to_string()),
        ("representative-claim", "seven_day_opus"),
    ];
    let body = r#"{"type": "error", "error": {"type": "rate_limit_error", "message": "Limited"}}"#;
    let headers = fields.map(limit).into();
    let answer = Answer { status: 429, kind: "application/json", headers, body: body.into() };
    let fault = Fault::Scripted(Box::leak(Box::new(answer)));
    fleet.model.fail_when(move |request| request.model.contains("opus").then_some(fault));
}

fn refused(fleet: &Sandbox) -> usize {
    fleet.model.requests().iter().filter(|request| request.fault.is_some()).count()
}

#[test]
fn with_opus_at_its_weekly_limit_sonnets_tasks_on_that_account_finish() {
    let fleet = with_subscription();
    fleet.up(&format!("{CLAUDE}{NOTIFY}[queue.default]\nmax_attempts = 1\nmodel = 'opus'"));
    let steps = format!("[[sh echo once >> ledger]] [[sh {WAITS}]] [[done]]");
    let (begun, waiting) = (fleet.add(&steps), fleet.add("[[done]]"));
    saved_tool(&fleet);
    let of_sonnet = [1, 2].map(|_| fleet.ok(&["add", "[[done]]", "--model", "sonnet"]));
    let reset = epoch_in(3 * 86_400);
    limit_opus(&fleet, reset);
    fleet.write("go", "");

    of_sonnet.iter().for_each(|id| _ = fleet.done(id));

    assert_eq!(fleet.await_worker("w", "rate-limited")["hold"]["kind"], "model-limit");
    let account = fleet.json(&["status"])["accounts"][0].take();
    let limit = &account["model_limits"][0];
    assert_eq!((text(&limit["model"]), time(&limit["resets_at"])), ("opus", at_epoch(reset)));
    assert_eq!((&account["hold"], refused(&fleet)), (&Value::Null, 1));
    assert_says(&fleet.ok(&["status"]), &["opus is at its limit until"]);
    assert_says(&fleet.ok(&["why", &waiting]), &["Opus limit"]);
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["Opus limit", "--model"]);

    // The limit outlives the daemon, and still holds only its own tasks.
    fleet.ok(&["daemon", "restart"]);
    fleet.ok(&["edit", &waiting, "--model", "sonnet"]);
    fleet.done(&waiting);
    assert_eq!(refused(&fleet), 1);

    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    fleet.done(&begun);
    assert_eq!(fleet.read("ledger"), "once\n");
    assert!(fleet.model.requests().last().unwrap().model.contains("opus"));
}

#[test]
fn a_worker_whose_arguments_choose_sonnet_goes_on_beside_one_whose_arguments_choose_opus() {
    let fleet = with_subscription();
    let table =
        |model| format!("[worker.{model}]\nagent = 'claude'\nargs = ['--model', '{model}']\n");
    limit_opus(&fleet, epoch_in(3600));
    fleet.up(&(["opus", "sonnet"].map(table).concat() + "[queue.default]\nprefer = ['opus']"));

    for id in [1, 2, 3].map(|_| fleet.add("[[done]]")) {
        fleet.done(&id);
        assert_eq!(fleet.json(&["show", &id])["worker"], "sonnet");
    }
}
