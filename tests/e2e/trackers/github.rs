//! The wiring of a GitHub source. What it asks of GitHub is tested in `crates/trackers`.

use reveille_testkit::{GitHub, Scripted, until};
use serde_json::json;

use super::TITLES;
use crate::*;

#[test]
fn github_issues_are_taken_by_label_across_pages_and_a_rate_limit() {
    let (fleet, github) = (sandbox(), GitHub::start());
    for _ in 0..100 {
        github.open("touch wrong", "agent ok", &[("pull_request", json!({}))]);
    }
    github.open("touch wrong", "bug", &[]);
    github.open("touch wrong", "agent ok", &[("assignee", json!({"login": "someone"}))]);
    github.open(&format!("{WAITS}; echo @everyone"), "agent ok", &[]);
    github.open("false", "agent ok", &[]);
    fleet.write("github.env", format!("GITHUB_TOKEN={}", GitHub::TOKEN));
    let source = format!(
        "kind = 'github'\nrepo = 'acme/app'\napi = {:?}\nlabel = 'agent ok'\nenv_file = 'github.env'\nevery = '100ms'",
        github.url()
    );
    fleet.up(&format!("{TITLES}[queue.default]\nmax_attempts = 1\n[source.issues]\n{source}"));
    fleet.await_file("tool");
    let issue = |number| github.issue(number);
    assert_says(&issue(103)["labels"].to_string(), &["reveille:by:w"]);

    github.state().limited_until = epoch_in(3);
    assert_says(text(&fleet.await_events("source.down", 1)[0]["message"]), &["rate limit"]);
    fleet.await_events("source.back", 1);
    assert_eq!(github.state().refused, 1, "it asked again before the reset");

    fleet.write("go", "");
    fleet.await_events("source.settled", 2);
    assert_eq!([103, 104].map(|number| issue(number)["state"].clone()), ["closed", "open"]);
    assert!(
        [103, 104].iter().all(|number| issue(*number)["labels"] == json!([{"name": "agent ok"}]))
    );
    assert_says(text(&issue(103)["comments"][0]), &["\n    @everyone"]);
    assert_eq!(fleet.events("task.added").len(), 2);
}

#[test]
fn two_projects_take_and_close_their_own_issues_under_sources_of_one_name() {
    let (fleet, projects) = (sandbox(), [("a", GitHub::start()), ("b", GitHub::start())]);
    for (name, github) in &projects {
        make_repo(&fleet, name);
        github.open(&format!("touch of-{name}"), "ok", &[]);
        let source = format!(
            "kind = 'github'\nrepo = 'acme/app'\napi = {:?}\nlabel = 'ok'\nenv = {{ GITHUB_TOKEN = {:?} }}",
            github.url(),
            GitHub::TOKEN
        );
        let config = format!(
            "{TITLES}[queue.default]\nrepo = '.'\nland = 'merge'\n[source.issues]\n{source}"
        );
        fleet.write(&format!("{name}/reveille.toml"), config);
    }

    fleet.ok_in("a", &["up"]);
    fleet.ok_in("b", &["project", "add"]);

    for (name, github) in &projects {
        until("its issue is closed", || github.state().issues[0]["state"] == "closed");
        assert_eq!(files(&fleet, name, "main"), format!("of-{name} shared"));
    }
}

#[test]
fn an_edit_reaches_a_task_as_it_starts_and_a_claim_waits_out_a_limit() {
    let (fleet, github) = (sandbox(), GitHub::start());
    github.open(WAITS, "ok", &[]);
    github.open("touch old", "ok", &[]);
    let source = format!(
        "kind = 'github'\nrepo = 'acme/app'\napi = {:?}\nlabel = 'ok'\nevery = '1h'\nenv = {{ GITHUB_TOKEN = {:?} }}",
        github.url(),
        GitHub::TOKEN
    );
    fleet.up(&format!("{TITLES}backoff = '50ms'\n[source.issues]\n{source}"));
    fleet.await_file("tool");
    fleet.ok(&["pause", "w"]);
    fleet.write("go", "");
    fleet.await_events("source.settled", 1);

    // No listing is due, so only the claim can notice.
    github.edit(2, "title", "touch new");
    fleet.ok(&["resume", "w"]);
    assert_says(text(&fleet.await_events("task.cancelled", 1)[0]["message"]), &["#2", "edited"]);

    let (request, header) = ("POST".to_owned(), Some(("retry-after", "3600".to_owned())));
    fleet.ok(&["pause", "w"]);
    until("the task has the new text", || {
        fleet.ok(&["reload"]);
        text(&fleet.json(&["show", "2"])["text"]).starts_with("touch new")
    });
    github.state().scripted.push(Scripted { request, status: 403, header, message: "Slow down" });
    fleet.ok(&["resume", "w"]);
    let wake = fleet.await_worker("w", "retrying")["hold"]["wakes_at"].clone();
    until("it has been tried again", || fleet.worker("w")["hold"]["wakes_at"] != wake);
    fleet.ok(&["reload"]);
    assert_says(text(&fleet.await_events("source.down", 1)[0]["message"]), &["Slow down"]);
    assert_eq!(
        github.issue(2)["labels"],
        json!([{"name": "ok"}]),
        "it asked again within the hour"
    );

    fleet.ok(&["daemon", "restart"]);
    fleet.await_task("2", "done");
    assert!(fleet.path("new").exists() && !fleet.path("old").exists());

    let too_long = source.replace("'ok'", &format!("'{}'", "é".repeat(51)));
    fleet.write("reveille.toml", format!("{TITLES}[source.issues]\n{too_long}"));
    fleet.run(&["check"]).fails(2, &["at most 50 characters"]);
}
