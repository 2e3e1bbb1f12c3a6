//! A whole fleet as each release left it in a power cut, which every later build must carry on.
//!
//! The fleets are in `tests/frozen/VERSION/fleet`, and a released one is never changed. `FREEZE_FLEET=1`
//! adds those of this version.

mod scenario;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reveille_testkit::{Backend, Fleet, Recorded, until};

use crate::*;

/// These follow from the time of asking.
const OF_THE_MOMENT: [&str; 2] = ["wakes_at", "cost_today_usd"];

#[test]
fn the_fleet_of_each_release_is_carried_on_from_sqlite() {
    carry_on_each(Backend::Sqlite);
}

#[test]
fn the_fleet_of_each_release_is_carried_on_from_postgres() {
    carry_on_each(Backend::Postgres);
}

fn carry_on_each(backend: Backend) {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen");
    let dir_in = |release: PathBuf| release.join("fleet").join(backend.name());
    if std::env::var_os("FREEZE_FLEET").is_some() {
        let fleet = fleet_of(with_repo(sandbox()), backend);
        scenario::play(&fleet);
        fleet.freeze(&dir_in(frozen.join(env!("CARGO_PKG_VERSION"))));
    }
    let dirs: Vec<_> =
        frozen.read_dir().unwrap().map(|each| dir_in(each.unwrap().path())).collect();
    assert!(!dirs.is_empty());
    for dir in dirs {
        let fleet = fleet_of(sandbox(), backend);
        let mut then = fleet.thaw(&dir);
        // A task's version is a digest, which covers the times and paths that a thaw changes.
        then.tasks
            .iter_mut()
            .for_each(|task| drop(task.as_object_mut().unwrap().remove("version")));
        reads_the_same(&fleet.sandbox, &then);
        fleet.sandbox.ok(&["up"]);
        keeps_its_holds(&fleet.sandbox, &then);
        see_to_everything(&fleet.sandbox, &then);
        each_task_is_done_once(&fleet, &then);
        what_was_pending_arrives(&fleet, &then);
        assert_eq!(fleet.sandbox.finding("bad-record"), None);
    }
}

fn fleet_of(sandbox: Sandbox, backend: Backend) -> Fleet {
    let agents = ["claude", "codex", "opencode"];
    let mut sandbox = agents.iter().fold(sandbox, |sandbox, agent| sandbox.with_agent(agent, true));
    sandbox.install(program());
    Fleet::new(sandbox, backend)
}

fn reads_the_same(fleet: &Sandbox, then: &Recorded) {
    let now = Recorded::of(fleet);
    assert_keeps("tasks", &then.tasks.clone().into(), &now.tasks.into());
    assert_keeps("status", &then.status, &now.status);
    assert_keeps("events", &then.events.clone().into(), &now.events.into());
}

fn keeps_its_holds(fleet: &Sandbox, then: &Recorded) {
    // A start has a try at what a fault holds, but leaves what a person has ordered.
    for held in ["paused", "stopped"] {
        fleet.await_worker(held, held);
    }
    // The schedule remembers its last task, and adds no other while that one waits.
    let skipped = then.events.iter().filter(|event| event["kind"] == "schedule.skipped").count();
    fleet.await_events("schedule.skipped", skipped + 1);

    let now = Recorded::of(fleet);
    assert_eq!(now.tasks.len(), then.tasks.len());
    assert_keeps("events", &then.events.clone().into(), &now.events[..then.events.len()].into());
    for (then, now) in then.tasks.iter().zip(&now.tasks) {
        // A request for permission lapses with the agent that made it.
        let waits = ["backoff", "dependency", "proposed", "needs-human"]
            .contains(&then["hold"]["kind"].as_str().unwrap_or_default());
        if waits && then["key"] != "permission" {
            assert_keeps("a task that waits", then, now);
        }
    }
}

/// Does what a person would, until every task has finished.
fn see_to_everything(fleet: &Sandbox, then: &Recorded) {
    git_between_landings(fleet, &["checkout", "-q", "shared"]);
    fleet.ok(&["start", "stopped"]);
    for worker in fleet.workers().iter().filter(|worker| worker["hold"].is_object()) {
        fleet.ok(&["resume", text(&worker["name"])]);
    }
    until("every task has finished", || {
        let tasks = fleet.json(&["tasks"]);
        let tasks = &tasks.as_array().unwrap()[..then.tasks.len()];
        for task in tasks {
            let id = text(&task["id"]);
            match (task["hold"]["kind"].as_str(), task["question"]["kind"].as_str()) {
                (_, Some("question")) => drop(fleet.ok(&["answer", id, "This one."])),
                // It may lapse first, and then the approval is refused.
                (_, Some("permission")) => drop(fleet.run(&["approve", id])),
                (_, Some("no-report")) if task["key"] != "no-report" => panic!("{task}"),
                (_, Some(_)) | (Some("proposed"), _) => drop(fleet.ok(&["approve", id])),
                (Some("backoff"), _) => drop(fleet.ok(&["retry", id])),
                (_, None) => {}
            }
        }
        tasks.iter().all(is_finished)
    });
}

fn each_task_is_done_once(Fleet { sandbox: fleet, .. }: &Fleet, then: &Recorded) {
    let ledger = fleet.read("../home/ledger");
    for (then, now) in then.tasks.iter().zip(Recorded::of(fleet).tasks) {
        if is_finished(then) {
            assert_keeps("a finished task", then, &now);
        } else {
            assert_eq!(now["state"], "done", "{now}");
        }
        let Some(name) = name_of_work(&now) else { continue };
        let runs = ledger.lines().filter(|line| *line == name).count();
        assert_eq!(runs, usize::from(now["state"] == "done"), "{now}\n{ledger}");
        if let Some(repo) = now["work"]["repo"].as_str().filter(|_| runs == 1) {
            let git = |args: String| fleet.sh(&format!("git -C {repo} {args}"));
            assert_eq!(git(format!("show main:{name}")), name);
            assert_eq!(git(format!("log --format=%H main -- {name}")), now["work"]["commit"]);
            assert_eq!(now["work"]["landed"], true);
        }
    }
    assert_eq!(fleet.sh("git -C origin.git show main:landing"), "landing");
    assert_eq!(in_repo(fleet, "git ls-files unwanted left-behind draft broken"), "");
    let saved = then.tasks.iter().find(|task| task["key"] == "failed").unwrap();
    let saved = text(&saved["work"]["saved"]);
    assert_eq!(in_repo(fleet, &format!("git show {saved}:left-behind")), "draft");
}

fn what_was_pending_arrives(Fleet { sandbox: fleet, github, .. }: &Fleet, then: &Recorded) {
    assert_says(&fleet.read("../home/heard"), &["A message for a paused worker."]);
    until("the message is read", || fleet.model.heard("A message for a limited worker."));
    until("the item is closed", || github.state().issues[1]["state"] == "closed");

    let seqs = |events: &[Value], kind: &str, field: &str| -> BTreeSet<u64> {
        let of_kind = events.iter().filter(|event| event["kind"] == kind);
        of_kind.map(|event| event[field].as_u64().unwrap()).collect()
    };
    let due = seqs(&then.events, "incident.opened", "seq");
    assert!(due.len() > seqs(&then.events, "notification.sent", "about").len());
    until("each incident has been notified", || {
        let notified = fleet.read("../home/notified");
        let notified: Vec<Value> = notified.lines().flat_map(serde_json::from_str).collect();
        due.is_subset(&seqs(&notified, "incident.opened", "seq"))
    });
    // Only what was remembered as open or closed can be cleared or opened.
    for (kind, field, value) in [
        ("incident.cleared", "check", "gave-up"),
        ("account.opened", "account", "limited"),
        ("account.opened", "account", "revoked"),
    ] {
        until(&format!("{kind} is logged for {value}"), || {
            fleet.events(kind).iter().any(|event| event[field] == value)
        });
    }
}

fn is_finished(task: &Value) -> bool {
    ["done", "failed", "cancelled"].contains(&text(&task["state"]))
}

/// The argument of its `sh ~/work`. A reviewer's task only quotes that of the work that it judges.
fn name_of_work(task: &Value) -> Option<String> {
    let (_, rest) =
        text(&task["text"]).rsplit_once("~/work ").filter(|_| task["review"].is_null())?;
    let name = rest.split([' ', ';', ']', '\n']).next()?;
    Some(name.replace("$REVEILLE_TASK", text(&task["id"])))
}

/// Asserts that `now` has every value that `then` had. It may have more fields.
#[track_caller]
fn assert_keeps(path: &str, then: &Value, now: &Value) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (name, value) in then.iter().filter(|(name, _)| !OF_THE_MOMENT.contains(&&***name))
            {
                let kept = now.get(name).unwrap_or_else(|| panic!("{path}.{name} has gone"));
                assert_keeps(&format!("{path}.{name}"), value, kept);
            }
        }
        (Value::Array(then), Value::Array(now)) => {
            assert_eq!(then.len(), now.len(), "the length of {path}");
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                assert_keeps(&format!("{path}[{index}]"), then, now);
            }
        }
        _ => assert_eq!(then, now, "{path}"),
    }
}
