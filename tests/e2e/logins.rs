//! Logins that go stale, and logins that are gone.

use reveille_testkit::{Fault, Sandbox, Signal, until};

use crate::*;

/// A fleet whose key comes from an env file, and whose API refuses the key `stale`.
fn with_key(key: &str, more: &str) -> Sandbox {
    let fleet = sandbox().with_claude();
    set_key(&fleet, key);
    fleet.up(&format!("{CLAUDE}{more}\n[account.claude]\nenv_file = \"main.env\"\n{NOTIFY}"));
    fleet
}

fn set_key(fleet: &Sandbox, key: &str) {
    fleet.write("main.env", format!("ANTHROPIC_API_KEY={key}\n"));
}

fn refuse_stale(fleet: &Sandbox, fault: Fault) {
    fleet.model.fail_when(move |request| (request.key == "stale").then_some(fault));
}

#[test]
fn a_login_that_a_relaunch_cures_is_healed_with_the_conversation_intact() {
    for fault in [Fault::Forbidden, Fault::Unauthorized] {
        let fleet = with_key("stale", "");
        let id = fleet.add(&format!("[[sh echo once >> ledger; {WAITS}]] [[done]]"));
        fleet.await_file("tool");
        let old = fleet.agent("w");
        set_key(&fleet, "good");
        refuse_stale(&fleet, fault);

        fleet.write("go", "");

        fleet.done(&id);
        assert_eq!(fleet.read("ledger"), "once\n");
        assert!(!old.is_alive());
        let log = fleet.ok(&["events"]);
        let steps = [
            "worker.fault",
            "agent.killed",
            "agent.exited",
            "agent.started",
            "turn.ended",
            "worker.healed",
        ];
        assert!(steps.map(|kind| log.rfind(kind).unwrap()).is_sorted(), "{log}");
        assert!(fleet.events("worker.fault")[0]["agent_age_secs"].is_u64());
        assert_eq!(fleet.events("agent.killed")[0]["warrant"], "stale-login");
        assert!(fleet.events("incident.opened").is_empty());
    }
}

#[test]
fn a_process_that_has_started_is_not_yet_healed() {
    let fleet = with_key("stale", "");
    set_key(&fleet, "good");
    fleet.model.fail_when(|request| {
        Some(if request.key == "stale" { Fault::Forbidden } else { Fault::Hang })
    });
    fleet.add("[[done]]");

    until("the new agent is in its turn", || {
        fleet.model.requests().iter().any(|request| request.key == "good")
    });

    assert_eq!(fleet.worker("w")["state"], "auth-dead");
    assert!(fleet.events("worker.healed").is_empty());
}

#[test]
fn a_login_that_is_gone_is_given_up_on_told_once_and_picked_up_when_mended() {
    let fleet = with_key("stale", "cooldown = \"0s\"\nmax_relaunches = 2");
    refuse_stale(&fleet, Fault::Forbidden);
    let id = fleet.add("[[done]]");

    fleet.await_worker("w", "gave-up");

    assert_eq!(fleet.events("agent.started").len(), 3);
    let told = notified(&fleet, 1);
    assert_eq!(told[0]["owner"], "ops");
    assert_says(
        text(&told[0]["message"]),
        &["403", "/login", "setup-token", "API key", "main.env"],
    );
    assert_eq!(
        (fleet.run(&["doctor"]).code, &fleet.json(&["doctor"])["healthy"]),
        (1, &false.into())
    );
    fleet.ok(&["daemon", "restart"]);
    assert_eq!(fleet.json(&["show", &id])["state"], "queued");

    set_key(&fleet, "mended");

    fleet.done(&id);
    let kinds: Vec<Value> =
        notified(&fleet, 2).iter().map(|notice| notice["kind"].clone()).collect();
    assert_eq!(kinds, ["incident.opened", "incident.cleared"]);
    fleet.ok(&["doctor"]);
}

#[test]
fn after_giving_up_a_rare_probe_or_resume_picks_the_work_up() {
    for (probe_every, forced) in [("1s", false), ("1h", true)] {
        let fleet =
            with_key("stale", &format!("max_relaunches = 1\nprobe_every = {probe_every:?}"));
        refuse_stale(&fleet, Fault::Forbidden);
        let id = fleet.add("[[done]]");
        fleet.await_worker("w", "gave-up");
        fleet.model.recover();
        if forced {
            fleet.ok(&["resume", "w"]);
        }
        fleet.done(&id);
        assert_eq!(fleet.events("incident.opened").len(), 1);
    }
}

#[test]
fn relaunches_are_counted_across_a_daemon_crash_and_forgotten_after_a_good_turn() {
    let fleet = with_key("stale", "cooldown = \"1h\"\nmax_relaunches = 2");
    refuse_stale(&fleet, Fault::Forbidden);
    let id = fleet.add("[[done]]");
    fleet.await_events("account.closed", 1);
    fleet.owner("daemon.lock").signal(Signal::KILL);
    fleet.await_events("daemon.started", 2);
    until("it cools down", || {
        fleet.worker("w")["hold"]["reason"]
            .as_str()
            .is_some_and(|why| why.contains("after 1 relaunch)"))
    });

    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    fleet.done(&id);
    set_key(&fleet, "good");
    refuse_stale(&fleet, Fault::Forbidden);
    fleet.done(&fleet.add("[[done]]"));

    assert_eq!(remedies(&fleet), ["relaunch 1 of 2", "relaunch 2 of 2", "relaunch 1 of 2"]);
}

#[test]
fn workers_that_share_a_login_relaunch_one_at_a_time_and_are_one_incident() {
    let fleet = with_key("stale", "count = 4\ncooldown = \"0s\"\nmax_relaunches = 2");
    let ids: Vec<String> =
        (1..=4).map(|n| fleet.add(&format!("[[sh echo > at-{n}; {WAITS}]] [[done]]"))).collect();
    (1..=4).for_each(|n| drop(fleet.await_file(&format!("at-{n}"))));
    refuse_stale(&fleet, Fault::Forbidden);
    fleet.write("go", "");

    notified(&fleet, 1);

    let mut states: Vec<String> =
        fleet.workers().iter().map(|worker| text(&worker["state"]).to_owned()).collect();
    states.sort();
    assert_eq!(states, ["auth-dead", "auth-dead", "auth-dead", "gave-up"]);
    assert_eq!(fleet.events("agent.started").len(), 4 + 2);
    assert!(fleet.json(&["status"])["accounts"][0]["hold"].is_object());
    set_key(&fleet, "mended");
    ids.iter().for_each(|id| drop(fleet.done(id)));
    notified(&fleet, 2);
    assert_eq!(
        fleet.events("incident.opened").iter().filter(|event| event["severity"] == "error").count(),
        1
    );
    assert_eq!(fleet.events("incident.opened").len(), 1);
}

#[test]
fn a_login_fault_that_keeps_coming_back_is_a_finding_though_each_was_healed() {
    let fleet = with_key("key-0", "");
    for round in 0..3 {
        assert_eq!(fleet.finding("recurring-login"), None);
        set_key(&fleet, &format!("key-{}", round + 1));
        fleet.model.fail_when(move |request| {
            (request.key == format!("key-{round}")).then_some(Fault::Forbidden)
        });
        fleet.done(&fleet.add("[[done]]"));
    }

    let finding = fleet.finding("recurring-login").unwrap();

    assert_says(text(&finding["problem"]), &["3 times"]);
    assert_eq!(
        (text(&finding["severity"]), text(&notified(&fleet, 1)[0]["check"])),
        ("warning", "recurring-login")
    );
}

#[test]
fn no_credential_is_told_at_once_and_never_relaunched_for() {
    let fleet = sandbox().with_claude();
    fleet.write("main.env", "");
    fleet.up(&format!("{CLAUDE}count = 2\n[account.claude]\nenv_file = \"main.env\"\n{NOTIFY}"));
    let id = fleet.add("[[done]]");

    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["no credential", "main.env"]);
    fleet.await_worker("w-2", "auth-dead");
    assert_eq!(fleet.events("agent.started").len(), 2);

    set_key(&fleet, "at-last");
    fleet.done(&id);
    fleet.done(&fleet.ok(&["add", "[[done]]", "--worker", "w-2"]));
    assert_eq!(
        fleet.events("account.closed").len(),
        1,
        "every agent must get the new credentials, not the canary alone"
    );
}

#[test]
fn a_login_that_is_mended_while_the_fleet_is_down_is_tried_at_up() {
    let fleet = sandbox().with_claude();
    fleet.write("main.env", "");
    fleet.up(&format!("{CLAUDE}[account.claude]\nenv_file = \"main.env\""));
    let id = fleet.add("[[done]]");
    fleet.await_worker("w", "auth-dead");
    fleet.ok(&["down"]);

    set_key(&fleet, "at-last");
    fleet.ok(&["up"]);
    fleet.done(&id);
}

#[test]
fn a_subscription_that_is_logged_out_is_a_stale_login_too() {
    let fleet = with_subscription();
    fleet.up(&format!("{CLAUDE}max_relaunches = 1"));
    fleet.model.fail(Fault::Unauthorized);
    fleet.add("[[done]]");
    fleet.await_worker("w", "gave-up");
    assert_eq!(fleet.events("worker.gave-up")[0]["cause"], "login");
}
