//! Reaching a person.

use reveille_testkit::{Webhook, eventually, until};

use crate::*;

#[test]
fn a_notification_is_retried_across_a_crash_and_its_failure_is_a_finding() {
    let fleet = sandbox();
    fleet.up(&format!("{SHELL}[notify]\nwebhook = \"{}/hook/secret-path\"", fleet.model.url()));
    fleet.model.refuse_hooks(true);
    fleet.add("reveille ask 'Ping <!channel> & go?'");

    let finding = eventually("the failure is found", || fleet.finding("notify-failing"));
    assert_eq!(finding["severity"], "error");
    assert_says(text(&finding["problem"]), &["503"]);
    fleet.crash();
    fleet.model.refuse_hooks(false);
    fleet.ok(&["up"]);

    fleet.await_events("notification.sent", 1);
    let [body] = &fleet.model.hooks("secret-path")[..] else { panic!("it must arrive once") };
    let body: Value = serde_json::from_str(body).unwrap();
    assert_says(text(&body["text"]), &["Ping &lt;!channel&gt; &amp; go?", "reveille answer 1"]);
    assert_eq!((&body["task"], fleet.finding("notify-failing")), (&"1".into(), None));
    assert!(!fleet.ok(&["events"]).contains("secret-path"));
}

#[test]
fn every_route_is_told_in_its_own_form() {
    let fleet = sandbox();
    fleet.write_script("../bin/notify-send", "printf '%s\\n' \"$@\" > desktop");
    fleet.up(&format!(
        "{SHELL}{NOTIFY}desktop = true\nwebhook = \"{}/hook/topic\"\nwebhook_format = \"text\"",
        fleet.model.url()
    ));
    fleet.add("reveille ask '$(touch hacked) <b>'");

    let event = &notified(&fleet, 3)[0];

    assert_eq!(
        (text(&event["kind"]), text(&event["owner"]), &event["seq"]),
        ("incident.opened", "ops", &fleet.events("incident.opened")[0]["seq"])
    );
    assert!(fleet.model.hooks("topic")[0].starts_with("Reveille on "));
    assert_says(&fleet.read("desktop"), &["\n--\n", "$(touch hacked) &lt;b&gt;"]);
    assert!(!fleet.path("hacked").exists());
}

#[test]
fn a_command_that_fails_is_named_with_its_complaint() {
    let fleet = shell("[notify]\ncommand = [\"sh\", \"-c\", \"echo no pager >&2; exit 3\"]");
    fleet.add("reveille ask Well?");
    assert_says(
        text(&fleet.await_events("notification.failed", 1)[0]["message"]),
        &["no pager", "will be retried"],
    );
}

#[test]
fn the_heartbeat_stops_while_the_fleet_is_unhealthy() {
    let fleet = sandbox();
    fleet.up(&format!("{SHELL}{NOTIFY}heartbeat_url = \"{}/hook/beat\"\nheartbeat_every = \"20ms\"\n[queue.orphans]", fleet.model.url()));
    let beats = || fleet.model.hooks("beat").len();
    until("it beats", || beats() >= 3);

    let id = fleet.ok(&["add", "true", "--queue", "orphans"]);
    notified(&fleet, 1);
    let before = beats();
    // As long as many beats would take. One may have been under way.
    fleet.done(&fleet.add("sleep 1"));
    assert!(beats() <= before + 1);

    fleet.ok(&["cancel", &id]);
    until("it beats again", || beats() >= before + 4);
}

#[test]
fn a_rate_limit_is_waited_out_quietly_and_a_redirect_is_a_failure() {
    let (fleet, discord) = (sandbox(), Webhook::start());
    discord.answer(429, &[("retry-after", "2")], "");
    discord.answer(301, &[("location", "/elsewhere")], "");
    let url = discord.url();
    fleet
        .up(&format!("{SHELL}[notify]\nwebhook = '{url}/secret-path'\nwebhook_format = 'discord'"));
    fleet.add("reveille ask Well?");

    fleet.await_events("notification.sent", 1);

    let [limited, redirected, taken, ..] = &discord.received()[..] else { panic!("too few") };
    assert!((redirected.at - limited.at).as_millis() >= 1990);
    assert_eq!((taken.method.as_str(), taken.path.as_str()), ("POST", "/secret-path?wait=true"));
    assert_says(&taken.body, &["\"content\":", "Well?"]);
    let [failure] = &fleet.events("notification.failed")[..] else {
        panic!("only one is a failure")
    };
    assert_says(text(&failure["message"]), &["301, a redirect"]);
    assert!(!(fleet.ok(&["events"]) + &fleet.read("../state/daemon.log")).contains("secret-path"));
}

#[test]
fn an_authority_is_trusted_once_either_variable_names_it() {
    let (mut fleet, server) = (sandbox(), Webhook::with_tls());
    let (file, url) = (server.ca_file(), server.url());
    fleet.set("SSL_CERT_FILE", "/no/such.crt");
    fleet.up(&format!("{SHELL}[notify]\nwebhook = '{url}/hook'\nheartbeat_url = '{url}/beat'\nheartbeat_every = '1s'"));
    let id = fleet.add("reveille ask Well?");
    let failure = &fleet.await_events("notification.failed", 1)[0];
    assert_says(
        text(&failure["message"]),
        &["UnknownIssuer", "/no/such.crt, which cannot be read"],
    );
    assert!(server.received().is_empty());
    let has_had = |path: &str| server.received().iter().any(|request| request.path == path);

    fleet.crash();
    fleet.set("SSL_CERT_DIR", file.parent().unwrap()).ok(&["up"]);
    until("the notification arrives", || has_had("/hook"));

    fleet.ok(&["cancel", &id]);
    fleet.crash();
    let before = server.received().len();
    fleet.set("SSL_CERT_DIR", "").set("SSL_CERT_FILE", &file).ok(&["up"]);
    until("it beats", || server.received()[before..].iter().any(|request| request.path == "/beat"));
}

#[test]
fn a_tracker_or_a_forge_trusts_the_same_authorities() {
    let (mut fleet, server) = (sandbox(), Webhook::with_tls());
    fleet.set("SSL_CERT_FILE", server.ca_file()).set("GITHUB_TOKEN", "made-up");
    let source = format!("kind = 'github'\nrepo = 'a/b'\nall = true\napi = '{}'", server.url());
    fleet.up(&format!("{SHELL}[source.issues]\n{source}"));
    until("it is listed", || {
        server.received().iter().any(|its| its.path.starts_with("/repos/a/b"))
    });
}
