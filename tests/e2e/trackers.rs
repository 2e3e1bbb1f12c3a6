//! Queues that are fed from beads and from GitHub.

use reveille_testkit::{Beads, GitHub, Ran, Signal, eventually, until};
use serde_json::json;

use crate::*;

const BEADS: &str =
    "[source.backlog]\nkind = 'beads'\ncommand = ['./bd']\nlabel = 'approved'\nevery = '200ms'\n";
/// Runs the first line of its task, which is the item's title.
const TITLES: &str =
    "[worker.w]\nagent = 'command'\ncommand = ['bash', '-c', 'read -r title; eval \"$title\"']\n";

fn create(fleet: &Sandbox, title: &str, more: &[&str]) -> String {
    Beads::run(fleet, &[&["create", "--silent", &format!("--title={title}")], more].concat())
}

fn approved(fleet: &Sandbox, title: &str) -> String {
    create(fleet, title, &["--labels=approved"])
}

fn items(fleet: &Sandbox, status: &str) -> Vec<Value> {
    serde_json::from_str(&Beads::run(
        fleet,
        &["list", "--json", "--limit=0", &format!("--status={status}")],
    ))
    .unwrap()
}

#[test]
fn a_tracker_is_drained_through_kills_and_no_claim_is_left_wedged() {
    let fleet = with_repo(with_api_key());
    let _beads = Beads::new(&fleet);
    // The scripted model does not repeat a tool that a kill cut short, so each says that it ran.
    let work =
        |n| format!("[[sh touch file-{n} {}/file-{n}]] [[done]]", fleet.path("ran").display());
    sh(&fleet, "mkdir ran");
    let mut last = approved(&fleet, &work(0));
    for n in 1..12 {
        let needs = format!("--deps={last}");
        let flags =
            if n % 4 == 0 { &["--labels=approved", &needs][..] } else { &["--labels=approved"] };
        last = create(&fleet, &work(n), flags);
    }
    let old = create(&fleet, "Nobody approved this", &[]);
    let patient = "[heal]\ncooldown = '0s'\nmax_relaunches = 99\n[queue.default]\nrepo = 'repo'\nland = 'merge'\nmax_attempts = 99\n";
    fleet.up(&format!("{CLAUDE}count = 2\n{patient}{BEADS}"));

    for round in 0..9 {
        fleet.await_events("task.claimed", round + 2);
        match round % 3 {
            0 => _ = fleet.agent(["w-1", "w-2"][round % 2]).signal(Signal::KILL),
            1 => _ = fleet.owner("daemon.lock").signal(Signal::KILL),
            _ => {
                fleet.crash();
                fleet.owner("workers/w-1/lock").signal(Signal::KILL);
                fleet.ok(&["up"]);
            }
        }
    }
    until("every item is closed", || items(&fleet, "closed").len() == 12);
    let mut landed = 0;
    for item in items(&fleet, "closed") {
        let evidence = text(&item["title"]).split([' ', ']']).nth(3).unwrap();
        let is_landed = text(&item["close_reason"]).contains("landed as");
        assert!(text(&item["assignee"]).starts_with("w-"), "{item}");
        assert!(is_landed || !std::path::Path::new(evidence).exists(), "{item}");
        landed += usize::from(is_landed);
    }
    assert_eq!(
        (items(&fleet, "in_progress").len(), &items(&fleet, "open")[0]["id"]),
        (0, &old.into())
    );
    assert_eq!(["task.added", "task.landed"].map(|kind| fleet.events(kind).len()), [12, landed]);
    in_repo(&fleet, "ls $(basename -a ../ran/*)");
}

#[test]
fn a_claim_follows_its_task_and_every_flag_is_one_that_the_real_bd_knows() {
    let fleet = sandbox();
    let beads = Beads::new(&fleet);
    let id = approved(&fleet, "test -n \"$REVEILLE_ANSWER\" || reveille ask Which; ls mended");
    fleet.up(&format!(
        "{TITLES}count = 2\npark_after = '0s'\n[queue.default]\nmax_attempts = 1\n{BEADS}"
    ));
    let first = text(&fleet.await_events("task.parked", 1)[0]["worker"]).to_owned();
    assert_eq!(items(&fleet, "in_progress")[0]["assignee"], first);
    fleet.ok(&["pause", &first]);
    fleet.ok(&["answer", "1", "This."]);
    assert_eq!(fleet.finish("1")["state"], "failed");
    let released = eventually("it is released", || items(&fleet, "open").pop());
    assert!(
        released["assignee"].is_null() && text(&released["notes"]).contains("task 1 is failed")
    );

    // It is ready again, and waits for a person while another comes and goes.
    approved(&fleet, "true --reason=$(echo title)");
    until("the other is closed", || items(&fleet, "closed").len() == 1);
    assert_eq!(fleet.json(&["show", "1"])["attempts"], 1);
    fleet.write("mended", "");
    fleet.ok(&["retry", "1"]);
    fleet.await_events("task.parked", 2);
    fleet.ok(&["answer", "1", "This."]);
    until("it is closed", || items(&fleet, "closed").len() == 2);
    Beads::run(&fleet, &["update", "--status=open", "--assignee=", "--", &id]);
    fleet.await_events("task.added", 3);

    // With no tracker, the real program still reads its flags first.
    let real = |args: &[String]| {
        Ran::of(
            fleet
                .program_command(concat!(env!("CARGO_MANIFEST_DIR"), "/target/beads/bin/bd"))
                .args(args),
            b"",
        )
    };
    assert_says(&real(&["ready", "--made-up"].map(str::to_owned)).err, &["unknown flag"]);
    for call in beads.calls().iter().filter(|call| call[0] != "init") {
        let ran = real(call);
        assert_says(&(ran.err + &ran.out), &["no beads database found"]);
    }
}

#[test]
fn only_what_is_approved_ready_and_unclaimed_is_run() {
    let fleet = sandbox();
    let _beads = Beads::new(&fleet);
    create(
        &fleet,
        &format!("./bd create --title=invented; {WAITS}"),
        &["--labels=approved", "--priority=0"],
    );
    let [revoked, taken] = ["touch revoked", "touch taken"].map(|title| approved(&fleet, title));
    fleet.up(&format!("{TITLES}{BEADS}stale_after = '10ms'"));
    fleet.await_file("tool");
    Beads::run(&fleet, &["update", "--remove-label=approved", "--", &revoked]);
    Beads::run(&fleet, &["update", "--claim", "--actor=run-4711", "--", &taken]);
    fleet.write("go", "");
    until("the two are withdrawn", || {
        fleet.json(&["wait", "--all"]) == json!({"done": 1, "cancelled": 2})
    });
    assert!(!fleet.path("revoked").exists() && !fleet.path("taken").exists());

    let stale = eventually("the claim is stale", || fleet.finding("stale-claim"));
    assert_says(text(&stale["problem"]), &["run-4711"]);
    sh(&fleet, &format!("./{}", text(&stale["fix"]).split_once(": ").unwrap().1));
    until("the released item is run", || fleet.path("taken").exists());
    assert_eq!(fleet.events("task.added").len(), 3);

    fleet.write("reveille.toml", format!("{TITLES}{}", BEADS.replace("label = 'approved'", "")));
    fleet.run(&["check"]).fails(2, &["which items are approved", "all = true"]);
}

#[test]
fn a_tracker_that_is_down_is_a_hold_that_ends_by_itself() {
    let fleet = sandbox();
    let _beads = Beads::new(&fleet);
    create(&fleet, WAITS, &["--labels=approved", "--priority=0"]);
    approved(&fleet, "true");
    fleet.up(&format!("{TITLES}backoff = '50ms'\n{BEADS}escalate_after = '10ms'\n{NOTIFY}"));
    fleet.await_file("tool");
    fleet.write("down", "");
    fleet.write("go", "");
    assert_eq!(fleet.await_worker("w", "retrying")["hold"]["kind"], "tracker-down");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["source backlog", "unreachable"]);
    assert_eq!(fleet.run(&["doctor"]).code, 1);
    std::fs::remove_file(fleet.path("down")).unwrap();
    until("both are closed", || items(&fleet, "closed").len() == 2);
    assert_eq!(notified(&fleet, 2)[1]["kind"], "incident.cleared");
}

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
    let issue = |number: usize| github.state().issues[number - 1].clone();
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
