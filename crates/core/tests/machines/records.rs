//! What is stored: that it comes back as it was, that it keeps its shape, and that what release
//! 0.1.0 stored still means the same.
//!
//! The files in `v1` are records that the release's own state machines wrote. Never edit them.

use std::collections::BTreeSet;

use reveille_core::action::Grounds;
use reveille_core::dispatch::Dispatcher;
use reveille_core::observation::{Exit, Report};
use reveille_core::record::{self, Error};
use reveille_core::task::{Decision, Dependencies, Note};
use reveille_core::time::SECOND;
use reveille_core::worker::Duty;
use reveille_core::{Account, Action, Log, Observation, Task, TaskState, Worker};
use serde_json::{Value, json};

use crate::fleet::{Fleet, Setup};
use crate::moves::{Move, Trouble};
use crate::repository::Setback;
use crate::solo::{Solo, asks, now, resident, usual};

/// Between them, these use every field that the release used in its own tests.
const WORKERS: &str = include_str!("v1/workers.jsonl");
const TASKS: &str = include_str!("v1/tasks.jsonl");
const ACCOUNTS: &str = include_str!("v1/accounts.jsonl");

/// The stories, the exhaustive search and every test of one worker call these on their states.
pub(crate) fn assert_worker_survives(worker: &Worker) {
    let record = worker.to_record().unwrap();
    let loaded = Worker::from_record(&record).unwrap();
    // Whether its holder answers is the one thing that is not stored.
    let same = loaded == *worker
        || !loaded.differs_durably(worker) && loaded.to_record().unwrap() == record;
    assert!(same, "{worker:#?}\ncame back as\n{loaded:#?}");
}

pub(crate) fn assert_task_survives(task: &Task) {
    assert_eq!(Task::from_record(&task.to_record().unwrap()).unwrap(), *task);
}

pub(crate) fn assert_account_survives(account: &Account) {
    assert_eq!(Account::from_record(&account.to_record().unwrap()).unwrap(), *account);
}

pub(crate) fn assert_dispatcher_survives(dispatcher: &Dispatcher) {
    let loaded: Dispatcher = record::decode(&record::encode(dispatcher).unwrap()).unwrap();
    assert_eq!(loaded, *dispatcher);
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The first of `records` that has `text` in it, with the value at `pointer` replaced.
fn altered(records: &str, text: &str, pointer: &str, value: Value) -> String {
    let mut record = parse(records.lines().find(|line| line.contains(text)).unwrap());
    *record.pointer_mut(pointer).unwrap() = value;
    record.to_string()
}

/// Takes over from the release, given a worker's record and then its task's.
fn taken_over(records: &str) -> Solo {
    let (worker, task) = records.split_once('\n').unwrap();
    let mut solo = Solo::idle(|spec| spec.account = "main".into());
    solo.worker = Worker::from_record(worker).unwrap();
    solo.task = Some(Task::from_record(task).unwrap());
    solo.now = solo.worker.since();
    assert_eq!((solo.wait(SECOND).actions.len(), solo.events.len()), (0, 0), "its turn goes on");
    solo
}

#[test]
fn every_worker_of_the_release_says_what_it_said_then() {
    for line in WORKERS.lines() {
        let (old, worker) = (parse(line), Worker::from_record(line).unwrap());
        let duty = match worker.duty() {
            Duty::Serve => "serve",
            Duty::Stop => "stop",
            Duty::Leave => "leave",
        };
        let told = [
            ("/state", json!(worker.state())),
            ("/duty", json!(duty)),
            ("/paused", json!(worker.is_paused())),
            ("/restart", json!(worker.is_restarting())),
            ("/hold/detail", json!(worker.hold().map(|hold| &hold.detail))),
            ("/job/lease", json!(worker.lease())),
            ("/agent/launch", json!(worker.launch())),
            ("/agent/pid", json!(worker.agent_pid())),
            ("/errands/running", json!(worker.errand())),
            ("/errands/prepared", json!(worker.is_prepared())),
            ("/tries/relaunches", json!(worker.relaunches())),
        ];
        for (pointer, value) in told {
            assert_eq!(old.pointer(pointer).unwrap_or(&Value::Null), &value, "{pointer} of {line}");
        }
        assert_eq!(worker.question().is_some(), !old["chat"]["question"].is_null());
        assert_worker_survives(&worker);
    }
}

#[test]
fn every_task_and_account_of_the_release_says_what_it_said_then() {
    for line in TASKS.lines() {
        let (old, task) = (parse(line), Task::from_record(line).unwrap());
        assert_eq!(task.reserved_for().is_some(), old["reserved"] == true, "{line}");
        assert_eq!(json!(task.not_before()), old["stage"]["queued"]["not_before"], "{line}");
        assert_task_survives(&task);
    }
    for line in ACCOUNTS.lines() {
        let (old, account) = (parse(line), Account::from_record(line).unwrap());
        assert_eq!(account.is_closed(), !old["closure"].is_null(), "{line}");
        assert_account_survives(&account);
    }
}

#[test]
fn a_failure_of_the_release_gets_its_cause() {
    for (reason, by_dependency, by_order, revived) in [
        ("no such target", false, false, TaskState::Failed),
        ("rejected by a person. No.", false, true, TaskState::Failed),
        ("it comes after task 1, which was not done", true, false, TaskState::Queued),
    ] {
        let failed = json!({ "failed": { "reason": reason, "by_dependency": by_dependency } });
        let mut task = Task::from_record(&altered(TASKS, "failed", "/stage", failed)).unwrap();
        assert_eq!((task.result(), task.ended_by_order()), (Some(reason), by_order));
        task.follow(Dependencies::Done, &mut Log::at(now()));
        assert_eq!(task.state(), revived);
    }
}

#[test]
fn a_turn_of_the_release_that_waits_for_a_permission_gets_it_and_finishes() {
    let mut solo = taken_over(include_str!("v1/asking.jsonl"));
    assert_eq!(solo.decide(Decision::Approve).actions, [Action::Allow { request: "r".into() }]);
    let task = solo.finish().task();
    assert_eq!((task.result(), task.attempts), (Some("built"), 1));
}

#[test]
fn a_note_that_the_release_has_sent_is_repeated_only_if_the_agent_dies() {
    let mut solo = taken_over(include_str!("v1/answered.jsonl"));
    solo.see([Observation::Replied]);
    assert_eq!(solo.clone().complete().said().unwrap().notes, [Note::Nudge]);
    assert_eq!(solo.replace_agent().said().unwrap().notes[0], Note::Answer("8080".into()));
}

#[test]
fn orders_and_rulings_that_the_release_had_yet_to_act_on_are_carried_out() {
    let advanced = |record: String| {
        let mut solo = Solo::idle(resident);
        solo.worker = Worker::from_record(&record).unwrap();
        solo.wait(SECOND).clone()
    };
    let ruled =
        |ruling| advanced(altered(WORKERS, r#""ruling":{"#, "/inbox/ruling", ruling)).actions;
    assert!(matches!(&ruled(json!({ "Ok": null }))[..], [Action::Allow { .. }]));
    let denied = ruled(json!({ "Err": "Unsafe." }));
    assert!(matches!(&denied[..], [Action::Deny { why, .. }] if why.ends_with("Unsafe.")));
    for grounds in [Grounds::RestartNow, Grounds::DownNow] {
        let record = altered(WORKERS, r#""ruling":{"#, "/kill_order", json!(grounds));
        assert_eq!(advanced(record).kills(), Some(grounds));
    }
}

#[test]
fn a_record_that_contradicts_itself_is_refused() {
    for (pointer, count) in [
        ("/inbox/sent", 200),
        ("/inbox/opening", 200),
        ("/inbox/delayed", 200),
        ("/last_launch", 0),
    ] {
        let read = Worker::from_record(&altered(WORKERS, "busy", pointer, json!(count)));
        assert!(matches!(read, Err(Error::Inconsistent(_))), "{pointer}: {read:?}");
    }
    for pointer in ["/worker", "/delivery"] {
        let read =
            Task::from_record(&altered(TASKS, r#""stage":"verifying""#, pointer, Value::Null));
        assert!(matches!(read, Err(Error::Inconsistent(_))), "{pointer}: {read:?}");
    }
}

/// Calls `visit` with the JSON pointer of each value within `value`, and that value.
fn walk(value: &Value, pointer: &str, visit: &mut impl FnMut(&str, &Value)) {
    visit(pointer, value);
    for (key, inner) in value.as_object().into_iter().flatten() {
        walk(inner, &format!("{pointer}/{key}"), visit);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        walk(inner, &format!("{pointer}/{index}"), visit);
    }
}

#[test]
fn an_upgrade_refuses_a_damaged_record_and_does_not_panic() {
    let is_read = |text: &str| Worker::from_record(text).is_ok() || Task::from_record(text).is_ok();
    let ruled = WORKERS.lines().filter(|line| line.contains(r#""ruling":{"#));
    let unshelved = WORKERS.lines().filter(|line| line.contains(r#""unshelved":["#));
    let failed = TASKS.lines().filter(|line| line.contains("by_dependency"));
    let in_flight = [include_str!("v1/asking.jsonl"), include_str!("v1/answered.jsonl")];
    let mut damaged = 0;
    for line in ruled
        .take(1)
        .chain(unshelved.take(1))
        .chain(failed)
        .chain(in_flight.into_iter().flat_map(str::lines))
    {
        let record = parse(line);
        walk(&record, "", &mut |pointer, _| {
            // This said whether to delete the task's branch, which a worker no longer does.
            if pointer == "/errands/unshelved/2" {
                return;
            }
            let mut record = record.clone();
            *record.pointer_mut(pointer).unwrap() = json!([-1]);
            assert!(!is_read(&record.to_string()), "{pointer} of {line}");
            damaged += 1;
        });
    }
    assert!(damaged > 400, "{damaged}");
}

#[test]
fn output_alone_is_no_reason_to_store_a_worker() {
    let mut solo = Solo::working(usual);
    let saved = solo.worker.clone();
    solo.wait(SECOND).see([Observation::Activity]).worker.lose_contact(now());
    assert!(solo.worker != saved && !solo.worker.differs_durably(&saved));
    assert!(solo.clone().see([Observation::ToolsRunning(true)]).worker.differs_durably(&saved));
    assert!(solo.report(Report::Done(String::new())).worker.differs_durably(&saved));
}

/// If this fails, stores that exist have records of the old shape: see `reveille_core::record`.
#[test]
fn the_newest_records_keep_their_shape() {
    const VARIANTS_IN: [&str; 17] = [
        "barrier",
        "cause",
        "leftovers",
        "loaded",
        "gate",
        "note",
        "phase",
        "progress",
        "purpose",
        "remains",
        "restart",
        "ruled",
        "service",
        "stage",
        "state",
        "wake",
        "obstacle",
    ];
    let mut shape = BTreeSet::new();
    let mut add = |kind: &str, record: Result<String, Error>| {
        walk(&parse(&record.unwrap()), kind, &mut |pointer, value| {
            let path = pointer.replace(|c: char| c.is_ascii_digit(), "");
            let holds = match value {
                Value::Null | Value::Array(_) | Value::Object(_) => return,
                Value::Bool(_) => "bool".to_owned(),
                Value::Number(version) if path.ends_with("/v") => version.to_string(),
                Value::Number(_) => "number".to_owned(),
                Value::String(_) if VARIANTS_IN.contains(&path.rsplit('/').next().unwrap()) => {
                    value.to_string()
                }
                Value::String(_) => "string".to_owned(),
            };
            shape.insert(format!("{path}: {holds}\n"));
        });
    };
    WORKERS.lines().for_each(|line| add("worker", Worker::from_record(line).unwrap().to_record()));
    TASKS.lines().for_each(|line| add("task", Task::from_record(line).unwrap().to_record()));
    ACCOUNTS
        .lines()
        .for_each(|line| add("account", Account::from_record(line).unwrap().to_record()));

    // These add what none of those has.
    let mut solo = taken_over(include_str!("v1/answered.jsonl"));
    add("task", solo.see([Observation::Replied]).task().to_record());
    add("worker", solo.order(|worker, log| worker.restart(false, log)).worker.to_record());
    add("task", solo.exit(Exit::Lost).task().to_record());
    let mut solo = Solo::working(usual);
    add("worker", solo.see([asks(1), asks(2)]).worker.to_record());
    let (mut task, mut log) = (solo.task().clone(), Log::at(now()));
    task.decide(Decision::Reject(String::new()), Dependencies::Done, &mut log).unwrap();
    (task.terms.proposed_in, task.terms.schedule) = (Some(task.id), Some("nightly".to_owned()));
    add("task", task.to_record());
    solo.queue.max_attempts = 1;
    add("task", solo.exit(Exit::Lost).task().to_record());
    let allowed = altered(WORKERS, r#""ruling":{"#, "/inbox/ruling", json!({ "Ok": null }));
    add("worker", Worker::from_record(&allowed).unwrap().to_record());
    let landing = Setup::of(&["command"], 1).landing();
    for setback in [Setback::BaseIsRed, Setback::CannotLand] {
        let trouble = Move::Begin(Trouble::Errands(setback));
        let mut fleet = Fleet::start(&landing, 0).fleet.after(&trouble, &landing).fleet;
        while let Some(next) = fleet.free_moves().first() {
            fleet = fleet.after(next, &landing).fleet;
            add("task", fleet.tasks[0].to_record());
        }
    }
    insta::assert_snapshot!(String::from_iter(shape));
}
