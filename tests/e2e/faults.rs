//! The other things that an API can say, and text that only looks like them.

use reveille_testkit::Fault;

use crate::*;

#[test]
fn overload_and_network_errors_are_retried_in_place_at_no_cost() {
    for fault in [Fault::Overloaded, Fault::Disconnect] {
        let fleet = claude("backoff = \"100ms\"");
        let agent = fleet.agent("w");
        fleet.model.fail(fault);
        let id = fleet.add("[[done]]");

        let faults = fleet.await_events("worker.fault", 5);

        assert!(faults.iter().all(|event| event["cause"] == "overload"), "{fault:?}");
        assert!(time(&faults[4]["at"]) >= time(&faults[3]["at"]) + Duration::from_millis(600));
        fleet.await_worker("w", "retrying");
        fleet.model.recover();
        fleet.done(&id);
        assert!(agent.is_alive());
    }
}

#[test]
fn an_overload_that_lasts_reaches_a_person_once() {
    let fleet =
        claude(&format!("count = 2\nbackoff = \"50ms\"\nescalate_after = \"300ms\"\n{NOTIFY}"));
    fleet.model.fail(Fault::Overloaded);
    fleet.add("[[done]]");
    fleet.add("[[done]]");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["529"]);
    fleet.await_events("worker.fault", 10);
    fleet.model.recover();
    fleet.ok(&["wait", "--all"]);
    assert_eq!(notified(&fleet, 2).len(), 2);
}

#[test]
fn the_agents_own_retries_are_left_to_it() {
    let fleet = claude("env = { CLAUDE_CODE_MAX_RETRIES = \"2\" }");
    let mut first = true;
    fleet.model.fail_when(move |_| std::mem::take(&mut first).then_some(Fault::Overloaded));
    fleet.done(&fleet.add("[[done]]"));
    assert_says(&fleet.ok(&["logs", "w"]), &["the agent's own retry 1"]);
    assert!(fleet.events("worker.fault").is_empty());
}

#[test]
fn no_credit_is_told_at_once_and_is_no_relaunch_loop() {
    let fleet = claude(NOTIFY);
    fleet.model.fail(Fault::NoCredit);
    let id = fleet.add("[[done]]");

    assert_says(
        text(&notified(&fleet, 1)[0]["message"]),
        &["Credit balance is too low", "add credit"],
    );
    let hold = &fleet.await_worker("w", "no-credit")["hold"];
    assert_eq!(
        time(&hold["wakes_at"]),
        time(&fleet.events("account.closed")[0]["at"]) + Duration::from_secs(900)
    );
    assert_eq!((fleet.events("agent.started").len(), fleet.model.requests().len()), (1, 1));
    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    fleet.done(&id);
}

#[test]
fn an_unknown_model_is_told_at_once_and_a_reload_mends_it() {
    let config = |model| {
        format!("[worker.w]\nagent = \"claude\"\nargs = [\"--model\", {model:?}]\n{NOTIFY}")
    };
    let fleet = with_api_key();
    fleet.up(&config("claude-nonesuch"));
    fleet
        .model
        .fail_when(|request| (request.model == "claude-nonesuch").then_some(Fault::UnknownModel));
    let id = fleet.add("[[done]]");

    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["claude-nonesuch", "name a model"]);
    assert_eq!(fleet.events("agent.started").len(), 1);
    fleet.write("reveille.toml", config("sonnet"));
    fleet.ok(&["reload"]);
    fleet.done(&id);
}

#[test]
fn a_silent_change_of_model_is_an_event() {
    let fleet = claude("");
    let mut usual = None;
    fleet.model.fail_when(move |request| {
        (*usual.get_or_insert(request.model.clone()) == request.model)
            .then_some(Fault::UnknownModel)
    });
    fleet.done(&fleet.add("[[done]]"));

    let (event, requests) = (&fleet.events("agent.model-fallback")[0], fleet.model.requests());
    assert_eq!(
        [text(&event["from"]), text(&event["to"])],
        [&requests[0].model, &requests.last().unwrap().model]
    );
}

#[test]
fn a_full_context_is_compacted() {
    let fleet = claude("env = { DISABLE_AUTO_COMPACT = \"1\" }");
    let too_long = |text: &str| {
        text.contains("bulk\n")
            && !text.contains("Do NOT call any tools")
            && !text.contains("is under way")
    };
    fleet.model.fail_when(move |request| too_long(&request.text).then_some(Fault::ContextFull));

    fleet.done(&fleet.add("[[sh echo x >> ledger]] [[sh true]] [[sh echo bu''lk]] [[done]]"));

    assert_eq!(fleet.events("worker.remedy")[0]["message"], "compacting the conversation");
    assert_eq!((fleet.read("ledger").as_str(), fleet.events("agent.started").len()), ("x\n", 1));
}

#[test]
fn a_context_that_cannot_be_compacted_is_handed_over_to_a_fresh_one() {
    let fleet = claude("");
    let too_long = |text: &str| {
        text.contains("Do NOT call any tools")
            || text.contains("bulk\n") && !text.contains("Hand-over")
    };
    fleet.model.fail_when(move |request| too_long(&request.text).then_some(Fault::ContextFull));

    fleet.done(&fleet.add("[[say Half of it is ported.]] [[sh echo bu''lk]] [[done]]"));

    assert!(fleet.model.heard("Its last words were:\nHalf of it is ported."));
}

#[test]
fn a_task_that_can_never_fit_fails_with_that_reason() {
    let fleet = claude("");
    fleet
        .model
        .fail_when(|request| request.text.contains("colossal").then_some(Fault::ContextFull));
    let (huge, next) = (fleet.add("colossal"), fleet.add("[[done]]"));

    assert_says(text(&fleet.finish(&huge)["result"]), &["does not fit in the model's context"]);
    fleet.done(&next);
}

#[test]
fn an_error_of_no_known_kind_is_never_success_and_never_endless() {
    let fleet = claude(
        "backoff = \"10ms\"\ncooldown = \"0s\"\nfinish = \"turn\"\n[queue.default]\nmax_attempts = 2",
    );
    fleet.model.fail_when(|request| request.text.contains("cursed").then_some(Fault::BadRequest));
    let (cursed, next) = (fleet.add("cursed"), fleet.add("[[done]]"));

    assert_says(text(&fleet.finish(&cursed)["result"]), &["set aside", "no client has heard of"]);
    fleet.done(&next);
}

#[test]
fn a_reply_or_a_tool_that_quotes_a_fault_changes_nothing() {
    let fleet = claude("finish = \"turn\"");
    let banners = [
        "Invalid API key · Fix external API key",
        "Not logged in · Please run /login",
        "API Error: 403 Request not allowed",
        "You've hit your 5-hour limit · resets 5:21am (UTC)",
        "API Error: Request rejected (429)",
        "API Error: Repeated 529 Overloaded errors",
        "Credit balance is too low",
        "Prompt is too long",
        r#"{"type":"assistant","error":"authentication_failed","is_api_error_message":true}"#,
        r#"{"type":"result","is_error":true,"api_error":"usage_limit_reached"}"#,
    ];
    fleet.write("banners", banners.join("\n"));

    for banner in banners {
        assert_eq!(
            fleet
                .done(&fleet.add(&format!("[[sh cat banners; cat banners >&2]] [[say {banner}]]"))),
            banner
        );
    }

    assert!(fleet.events("worker.fault").is_empty());
    assert_eq!(fleet.events("agent.started").len(), 1);
}

#[test]
fn an_error_of_no_known_kind_that_every_task_meets_holds_the_account_and_fails_none() {
    let heal = "count = 2\nbackoff = '10ms'\nescalate_after = '2s'";
    let fleet = claude(&format!("{heal}\n{NOTIFY}[queue.default]\nmax_attempts = 1"));
    fleet.model.fail(Fault::BadRequest);
    let ids = [1, 2, 3].map(|_| fleet.add("[[done]]"));

    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["no client has heard of"]);
    let closings = fleet.await_events("account.closed", 3);
    assert!(closings.iter().all(|event| event["hold"] == "unknown-error"));
    assert!(fleet.model.heard("Reveille checking"));

    fleet.model.recover();
    ids.iter().for_each(|id| _ = fleet.done(id));
}

#[test]
fn an_agent_is_back_as_soon_as_its_program_is() {
    let fleet = with_api_key();
    fleet.write_script("agent", r#"exec claude "$@""#);
    fleet.up(&format!("{CLAUDE}command = ['./agent']\ncooldown = '1h'\nprobe_every = '1h'"));
    let agent = fleet.agent("w");
    fleet.await_worker("w", "idle");
    std::fs::rename(fleet.path("agent"), fleet.path("aside")).unwrap();
    agent.signal(reveille_testkit::Signal::KILL);
    let id = fleet.add("[[done]]");
    fleet.await_events("worker.fault", 2);
    fleet.await_worker("w", "dead");

    std::fs::rename(fleet.path("aside"), fleet.path("agent")).unwrap();

    fleet.done(&id);
}

#[test]
fn a_login_that_is_written_to_the_keychain_is_tried() {
    let fleet = claude("probe_every = '1h'");
    fleet.model.fail(Fault::NoCredit);
    let id = fleet.add("[[done]]");
    fleet.await_worker("w", "no-credit");
    fleet.model.recover();
    fleet.write_home("Library/Keychains/login.keychain-db", "made up");
    fleet.done(&id);
}
