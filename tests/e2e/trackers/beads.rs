//! A live beads tracker. The real `bd` makes each item, and judges what has become of it.

use reveille_testkit::{Beads, Signal, eventually, until};
use serde_json::json;

use super::TITLES;
use crate::*;

/// Each call of `bd` costs a tenth of a second, so it is listed no more often than a test needs.
const BEADS: &str =
    "[source.backlog]\nkind = 'beads'\ncommand = ['./bd']\nlabel = 'approved'\nevery = '2s'\n";
const APPROVED: &str = "--labels=approved";

/// Runs the `bd` command that `doctor` gives as the fix for a finding.
fn follow_advice(fleet: &Sandbox, finding: &Value) {
    fleet.sh(&format!("./{}", text(&finding["fix"]).split_once(": ").unwrap().1));
}

#[test]
fn a_tracker_is_drained_through_kills_and_no_claim_is_left_wedged() {
    let fleet = with_repo(with_api_key());
    let beads = Beads::new(&fleet);
    // The scripted model does not repeat a tool that a kill cut short, so each says that it ran.
    let work =
        |n| format!("[[sh touch file-{n} {}/file-{n}]] [[done]]", fleet.path("ran").display());
    fleet.sh("mkdir ran");
    let mut last = beads.create(&work(0), &[APPROVED]);
    for n in 1..12 {
        let needs = format!("--deps={last}");
        last = beads.create(&work(n), &[APPROVED, &needs][..if n % 4 == 0 { 2 } else { 1 }]);
    }
    let old = beads.create("Nobody approved this", &[]);
    // The first claim and the first close each take effect, and then stay to be killed with their callers.
    let stays_once = "./bd \"$@\" || exit
        case \"$*\" in *--claim*) step=claim ;; close*) step=close ;; *) exit ;; esac
        mkdir $step 2>/dev/null || exit 0
        echo $PPID > $step/caller; echo $$ > $step/call; exec sleep 600";
    fleet.write_script("slow-bd", stays_once);
    let patient = "[heal]\ncooldown = '0s'\nmax_relaunches = 99\n[queue.default]\nrepo = 'repo'\nland = 'merge'\nmax_attempts = 99\n";
    fleet.up(&format!("{CLAUDE}count = 2\n{patient}{}", BEADS.replace("./bd", "./slow-bd")));

    for step in ["claim", "close"] {
        let [caller, call] =
            ["caller", "call"].map(|name| fleet.await_process(&format!("{step}/{name}")));
        assert!(caller.signal(Signal::KILL));
        call.signal(Signal::KILL);
    }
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
    fleet.await_events("task.done", 12);
    until("every item is closed", || beads.items("closed").len() == 12);
    let mut landed = 0;
    for item in beads.items("closed") {
        let evidence = text(&item["title"]).split([' ', ']']).nth(3).unwrap();
        let is_landed = text(&item["close_reason"]).contains("landed as");
        assert!(text(&item["assignee"]).starts_with("w-"), "{item}");
        assert!(is_landed || !std::path::Path::new(evidence).exists(), "{item}");
        landed += usize::from(is_landed);
    }
    assert_eq!((beads.items("in_progress").len(), &beads.items("open")[0]["id"]), (0, &old.into()));
    assert_eq!(["task.added", "task.landed"].map(|kind| fleet.events(kind).len()), [12, landed]);
    in_repo(&fleet, "ls $(basename -a ../ran/*)");
}

#[test]
fn an_item_that_an_agent_makes_under_an_approved_parent_runs_only_when_a_person_approves_it() {
    let fleet = sandbox();
    let beads = Beads::new(&fleet);
    let makes_two = "child=$(./bd create --silent --parent=$(cat id) --title='touch child'); \
        ./bd create --parent=$child --title='touch grandchild'";
    let parent = beads.create(makes_two, &[APPROVED]);
    fleet.write("id", &parent);
    fleet.up(&format!("{TITLES}{BEADS}"));

    fleet.await_events("source.settled", 1);
    let made = beads.items("open");
    assert!(made.len() == 2 && made.iter().all(|item| item["labels"] == json!(["approved"])));
    beads.run(&["label", "remove", &parent, "approved"]);
    assert_eq!(fleet.events("task.added").len(), 1);

    let findings = fleet.json(&["doctor"])["findings"].as_array().unwrap().clone();
    let subject = format!("item {parent}.1 of backlog");
    follow_advice(&fleet, findings.iter().find(|finding| finding["subject"] == subject).unwrap());
    let heir = beads.create("touch heir", &[&format!("--parent={parent}.1")]);
    fleet.await_events("source.settled", 2);

    let open = beads.items("open");
    let heir = open.iter().find(|item| item["id"] == heir).unwrap();
    assert_eq!(heir["labels"], json!(["approved", format!("approved:{parent}.1")]));
    let ran = ["child", "grandchild", "heir"].map(|name| fleet.path(name).exists());
    assert_eq!((ran, fleet.events("task.added").len()), ([true, false, false], 2));
}

#[test]
fn a_claim_follows_its_task_and_an_item_that_is_reopened_runs_again() {
    let fleet = sandbox();
    let beads = Beads::new(&fleet);
    let asks = "test -n \"$REVEILLE_ANSWER\" || reveille ask Which; ls mended";
    let id = beads.create(asks, &[APPROVED]);
    fleet.up(&format!(
        "{TITLES}count = 2\npark_after = '0s'\n[queue.default]\nmax_attempts = 1\n{BEADS}"
    ));
    let first = text(&fleet.await_events("task.parked", 1)[0]["worker"]).to_owned();
    assert_eq!(beads.items("in_progress")[0]["assignee"], first);
    fleet.ok(&["pause", &first]);
    fleet.ok(&["answer", "1", "This."]);
    assert_eq!(fleet.finish("1")["state"], "failed");
    let released = eventually("it is released", || beads.items("open").pop());
    assert!(
        released["assignee"].is_null() && text(&released["notes"]).contains("task 1 is failed")
    );

    // It is ready again, and waits for a person while another comes and goes.
    beads.create("true --reason=$(echo title)", &[APPROVED]);
    until("the other is closed", || beads.items("closed").len() == 1);
    assert_eq!(fleet.json(&["show", "1"])["attempts"], 1);
    fleet.write("mended", "");
    fleet.ok(&["retry", "1"]);
    fleet.await_events("task.parked", 2);
    fleet.ok(&["answer", "1", "This."]);
    until("it is closed", || beads.items("closed").len() == 2);
    beads.run(&["reopen", "--", &id]);
    fleet.await_events("task.added", 3);
    assert_eq!(fleet.events("source.down"), Vec::<Value>::new());
}

#[test]
fn only_what_is_approved_ready_and_unclaimed_is_run_and_as_it_now_reads() {
    let fleet = sandbox();
    let beads = Beads::new(&fleet);
    beads.create(&format!("./bd create --title=invented; {WAITS}"), &[APPROVED, "--priority=0"]);
    let [revoked, taken, edited] =
        ["touch revoked", "touch taken", "touch old"].map(|title| beads.create(title, &[APPROVED]));
    fleet.up(&format!("{TITLES}{BEADS}stale_after = '10ms'"));
    fleet.await_file("tool");
    beads.run(&["update", "--remove-label=approved", "--", &revoked]);
    beads.run(&["update", "--claim", "--actor=run-4711", "--", &taken]);
    beads.run(&["update", "--title=touch new", "--priority=1", "--", &edited]);
    let followed = &fleet.await_events("task.settled", 1)[0];
    assert_says(text(&followed["message"]), &["text and priority"]);
    fleet.write("go", "");
    until("the two are withdrawn", || {
        fleet.json(&["wait", "--all"]) == json!({"done": 2, "cancelled": 2})
    });
    let ran = ["revoked", "taken", "old", "new"].map(|name| fleet.path(name).exists());
    assert_eq!(ran, [false, false, false, true]);
    assert_eq!(fleet.events("task.claimed")[1]["task"], followed["task"]);

    let stale = eventually("the claim is stale", || fleet.finding("stale-claim"));
    assert_says(text(&stale["problem"]), &["run-4711"]);
    follow_advice(&fleet, &stale);
    until("the released item is run", || fleet.path("taken").exists());
    assert_eq!(fleet.events("task.added").len(), 4);

    fleet.write("reveille.toml", format!("{TITLES}{}", BEADS.replace("label = 'approved'", "")));
    fleet.run(&["check"]).fails(2, &["which items are approved", "all = true"]);
}

#[test]
fn a_tracker_that_is_down_is_a_hold_that_ends_by_itself_and_a_close_that_it_refuses_is_none() {
    let fleet = sandbox();
    let beads = Beads::new(&fleet);
    let first = beads.create(WAITS, &[APPROVED, "--priority=0"]);
    beads.create("true", &[APPROVED]);
    fleet.up(&format!("{TITLES}backoff = '50ms'\n{BEADS}escalate_after = '10ms'\n{NOTIFY}"));
    fleet.await_file("tool");
    let blocker = beads.create("Found on the way", &[&format!("--deps=blocks:{first}")]);
    fleet.write("down", "");
    fleet.write("go", "");
    assert_eq!(fleet.await_worker("w", "retrying")["hold"]["kind"], "tracker-down");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["source backlog", "unreachable"]);
    assert_eq!(fleet.run(&["doctor"]).code, 1);

    std::fs::remove_file(fleet.path("down")).unwrap();
    let refused = eventually("its close is refused", || fleet.finding("item-not-settled"));
    assert_says(text(&refused["problem"]), &["blocked by", &blocker]);
    assert_eq!(notified(&fleet, 2)[1]["kind"], "incident.cleared");
    assert_eq!(fleet.finding("tracker-down"), None);

    beads.run(&["close", "--", &blocker]);
    until("all are closed", || beads.items("closed").len() == 3);
}

#[test]
fn under_the_rules_of_version_1_3_a_claim_is_renewed_handed_on_and_closed_after_its_child() {
    let fleet = sandbox();
    let beads = Beads::like_version_1_3(&fleet);
    let id = beads.create("test -n \"$REVEILLE_ANSWER\" || reveille ask Which", &[APPROVED]);
    let child = beads.create("A part", &[&format!("--parent={id}")]);
    fleet.up(&format!(
        "{TITLES}count = 2\npark_after = '0s'\n{BEADS}env = {{ BD_JSON_ENVELOPE = '1' }}"
    ));
    let first = text(&fleet.await_events("task.parked", 1)[0]["worker"]).to_owned();
    assert_says(&fleet.await_file("heartbeats"), &[&format!("{id} {first}")]);

    // This is what `bd reclaim` does to a claim whose lease has run out.
    fleet.crash();
    beads.run(&["update", &format!("--actor={first}"), "--status=open", "--assignee=", "--", &id]);
    fleet.ok(&["up"]);
    until("it is claimed again", || beads.items("in_progress").len() == 1);

    fleet.ok(&["pause", &first]);
    fleet.ok(&["answer", "1", "This."]);
    let refused = eventually("its close is refused", || fleet.finding("item-not-settled"));
    assert_says(text(&refused["problem"]), &["1 open child"]);
    assert_ne!(beads.items("in_progress")[0]["assignee"], first);

    beads.run(&["close", "--", &child]);
    until("it is closed", || beads.items("closed").len() == 2);
    assert_eq!(["task.added", "source.down"].map(|kind| fleet.events(kind).len()), [1, 0]);
}
