//! Usage limits, which belong to the account, and limits on time and cost.

use std::sync::{Arc, OnceLock};

use reveille_testkit::{Fault, Signal, until};

use crate::*;

#[test]
fn fourteen_workers_wait_out_one_limit_and_a_canary_brings_them_all_back() {
    let fleet = with_subscription();
    fleet.up(&format!("{CLAUDE}count = 14"));
    let ids: Vec<String> = (0..20).map(|n| fleet.add(&format!("[[sh echo > at-{n}; until test -e go; do sleep 0.3; done; echo {n} >> ledger]] [[done]]"))).collect();
    (0..14).for_each(|n| drop(fleet.await_file(&format!("at-{n}"))));
    // The window opens at the first refusal, however long the fleet took to get there.
    let reset = Arc::new(OnceLock::new());
    let window = reset.clone();
    fleet.model.fail_when(move |request| {
        let reset = *window.get_or_init(|| epoch_in(20));
        (request.at < at_epoch(reset)).then_some(Fault::UsageLimit { reset: Some(reset) })
    });
    fleet.write("go", "");
    until("all are held", || {
        fleet.workers().iter().all(|worker| worker["state"] == "rate-limited")
    });
    let (reset, calls) = (at_epoch(*reset.get().unwrap()), fleet.model.requests().len());
    assert_eq!(time(&fleet.worker("w-9")["hold"]["wakes_at"]), reset);
    assert_eq!(fleet.run(&["doctor"]).code, 1);

    fleet.owner("daemon.lock").signal(Signal::KILL);
    ids.iter().for_each(|id| drop(fleet.done(id)));

    let later = &fleet.model.requests()[calls..];
    let opened = fleet.events("account.opened");
    assert!(later[0].at >= reset, "no call is made before the reset");
    assert!(
        later
            .iter()
            .filter(|request| request.at < time(&opened[0]["at"]))
            .all(|request| request.text.starts_with(&later[0].text))
    );
    assert_eq!(
        (fleet.events("account.closed").len(), fleet.events("account.canary").len(), opened.len()),
        (1, 1, 1)
    );
    let held = |event: &&Value| {
        (time(&fleet.events("account.closed")[0]["at"])..reset).contains(&time(&event["at"]))
    };
    assert_eq!(fleet.events("task.claimed").iter().filter(held).count(), 0);
    assert_eq!(
        (fleet.read("ledger").lines().count(), fleet.events("agent.started").len()),
        (20, 14)
    );
    assert!(fleet.json(&["report"])["lost_secs"]["rate-limited"].as_f64().unwrap() > 14.0);
}

#[test]
fn a_limit_hands_on_the_tasks_that_have_not_begun_and_keeps_those_that_have() {
    let fleet = with_subscription();
    let spare = "[worker.spare]\nagent = \"claude\"\naccount = \"other\"\n[account.other]\nenv = { CLAUDE_CODE_OAUTH_TOKEN = \"other\" }";
    fleet.up(&format!("{CLAUDE}count = 2\n{spare}"));
    fleet.ok(&["pause", "spare"]);
    let begun = fleet.add(&format!("[[sh {WAITS}]] [[done]]"));
    fleet.await_file("tool");
    let limit = Fault::UsageLimit { reset: Some(epoch_in(3600)) };
    fleet.model.fail_when(move |request| (request.key != "other").then_some(limit));
    let new = fleet.add("[[done]]");
    fleet.await_worker("w-2", "rate-limited");
    fleet.write("go", "");
    fleet.await_worker("w-1", "rate-limited");

    fleet.ok(&["resume", "spare"]);

    fleet.done(&new);
    assert_eq!(
        [&fleet.json(&["show", &new])["worker"], &fleet.json(&["show", &begun])["worker"]],
        ["spare", "w-1"]
    );
    let why = fleet.ok(&["why", &begun]);
    assert_says(
        &why,
        &[
            "task 1 (running)",
            "worker w-1 (rate-limited)",
            "account claude (usage-limit)",
            "5-hour limit",
            "one canary",
        ],
    );
}

#[test]
fn a_missing_past_or_absurd_reset_falls_back_to_a_backoff_that_grows() {
    let limit = |reset| Fault::UsageLimit { reset };
    for fault in
        [Fault::TooManyRequests, limit(Some(epoch_in(-600))), limit(Some(epoch_in(400 * 86400)))]
    {
        let fleet =
            if fault == Fault::TooManyRequests { with_api_key() } else { with_subscription() };
        fleet.up(&format!("{CLAUDE}backoff = \"100ms\""));
        fleet.model.fail(fault);
        let id = fleet.add("[[done]]");

        let closures = fleet.await_events("account.closed", 3);

        for (closure, most) in closures.iter().zip([100, 200, 400]) {
            let wait =
                time(&closure["try_at"]).duration_since(time(&closure["at"])).unwrap().as_millis();
            assert!(
                (most * 3 / 4 - 1..=most).contains(&wait) && closure["resets_at"].is_null(),
                "{closure}"
            );
        }
        fleet.model.recover();
        fleet.done(&id);
    }
}

#[test]
fn a_distant_reset_is_told_at_once_and_tried_rarely_by_one_worker() {
    let fleet = with_subscription();
    fleet.up(&format!("{CLAUDE}count = 3\nprobe_every = \"1s\"\nstall_after = \"5s\"\n{NOTIFY}"));
    fleet.model.fail(Fault::UsageLimit { reset: Some(epoch_in(5 * 86400)) });
    let id = fleet.add("[[done]]");

    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["usage limit"]);
    fleet.await_events("account.closed", 7);

    let times: Vec<SystemTime> = fleet.model.requests().iter().map(|request| request.at).collect();
    assert!(times.windows(2).all(|pair| pair[1] >= pair[0] + Duration::from_millis(990)));
    assert!(
        fleet.events("worker.fault").iter().all(|event| event["cause"] == "account"),
        "a held worker has no stall timer"
    );
    fleet.model.recover();
    fleet.done(&id);
    assert_eq!((notified(&fleet, 2).len(), fleet.events("agent.started").len()), (2, 3));
}

#[test]
fn the_early_warning_is_shown_and_holds_nothing() {
    let fleet = with_subscription();
    fleet.up(CLAUDE);
    let reset = epoch_in(3 * 3600);
    fleet.model.fail(Fault::NearLimit { reset });

    fleet.done(&fleet.add("[[done]]"));

    assert_says(&fleet.ok(&["status"]), &["92% of its limit used"]);
    assert_eq!(time(&fleet.json(&["status"])["accounts"][0]["resets_at"]), at_epoch(reset));
    assert_eq!(
        (fleet.events("account.warning").len(), &fleet.finding("near-limit").unwrap()["severity"]),
        (1, &"warning".into())
    );
}

#[test]
fn a_task_that_runs_past_its_time_is_failed_and_its_turn_stopped() {
    let fleet = claude("[queue.default]\nmax_time = \"1s\"");
    let agent = fleet.agent("w");
    assert_says(
        text(&fleet.finish(&fleet.add(&format!("[[sh {WAITS}]]")))["result"]),
        &["max_time of 1s"],
    );
    fleet.await_worker("w", "idle");
    assert!(agent.is_alive());

    let fleet = shell("[queue.default]\nmax_time = \"100ms\"");
    assert_eq!(fleet.finish(&fleet.add(WAITS))["state"], "failed");
    assert_eq!(fleet.events("agent.killed")[0]["warrant"], "time-limit");
}

#[test]
fn a_task_that_costs_too_much_is_stopped_within_its_turn() {
    let fleet = claude("[queue.default]\nmax_cost = 0.01");
    let task = fleet.finish(&fleet.add(&format!("{} [[sh {WAITS}]]", "[[sh true]]".repeat(12))));

    assert_says(text(&task["result"]), &["max_cost of $0.01"]);
    fleet.done(&fleet.add("[[done]]"));
}

#[test]
fn an_account_that_has_spent_its_day_claims_nothing_until_the_limit_is_raised() {
    let config = |limit| format!("{CLAUDE}{NOTIFY}[account.claude]\nmax_daily_cost = {limit}");
    let fleet = with_api_key();
    fleet.up(&config(0.001));
    let (first, second) = (fleet.add("[[done]]"), fleet.add("[[done]]"));
    fleet.done(&first);

    assert!(
        text(&fleet.await_worker("w", "over-budget")["hold"]["wakes_at"])
            .ends_with("T00:00:00.000Z")
    );
    assert_says(text(&notified(&fleet, 1)[0]["fix"]), &["max_daily_cost"]);
    assert_eq!(fleet.json(&["show", &second])["attempts"], 0);
    fleet.write("reveille.toml", config(5.0));
    fleet.ok(&["reload"]);
    fleet.done(&second);
}
