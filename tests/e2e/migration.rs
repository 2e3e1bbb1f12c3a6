//! Bringing the store of release 0.1.0 to the newest format.

use std::collections::BTreeSet;
use std::path::Path;

use reveille_testkit::{Backend, Fleet, Postgres, Ran, Recorded, release};
use serde_json::json;

use crate::*;

#[test]
fn a_kill_at_any_write_of_a_migration_leaves_sqlite_whole() {
    let (Fleet { sandbox: fleet, .. }, then) = &frozen(Backend::Sqlite);
    fleet.sh("cp ../state/reveille.db original");
    let format = || -> u32 {
        let store = rusqlite::Connection::open(fleet.state.join("reveille.db")).unwrap();
        store.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
    };
    let (mut kills_by_format, mut judged) = ([0; 2], BTreeSet::new());

    for call in ["pwrite64", "fsync", "ftruncate", "/^rename", "/^unlink"] {
        for count in 1.. {
            fleet.sh("rm -f ../state/reveille.db*; cp original ../state/reveille.db");
            if !is_killed_at(fleet, call, count) {
                break;
            }
            // Most kills come while the backup is written, and leave the store itself as others have.
            let bytes = ["reveille.db", "reveille.db-wal"]
                .map(|name| std::fs::read(fleet.state.join(name)).ok());
            let is_new = judged.insert(bytes);
            if is_new {
                assert_whole(fleet, then);
            }
            kills_by_format[format() as usize - 1] += 1;

            // Those differ only in how many pages the backup has, so one in eight is carried on from.
            if is_new || call != "pwrite64" || count % 8 == 0 {
                fleet.ok(&["post", "Again."]);
                assert_eq!((format(), tasks(fleet)), (2, tasks_in_backup(fleet)), "{call} {count}");
            }
        }
    }

    println!("kills that left format 1, and format 2: {kills_by_format:?}");
    assert!(kills_by_format[0] > 50 && kills_by_format[1] > 0, "{kills_by_format:?}");
    assert_release_opens_the_backup(fleet, then);
}

#[test]
fn a_kill_at_any_message_of_a_migration_leaves_postgres_whole() {
    let (Fleet { sandbox: fleet, postgres, .. }, then) = &frozen(Backend::Postgres);
    let is_migrated = || postgres.as_ref().unwrap().sql("SELECT to_regclass('waits')") == "waits";
    let mut kills = 0;

    while !is_migrated() {
        kills += 1;
        assert!(is_killed_at(fleet, "sendto", kills));
        assert_whole(fleet, then);
    }

    println!("kills: {kills}");
    assert!(kills > 20, "{kills}");
    fleet.ok(&["post", "Again."]);
    assert_eq!(postgres.as_ref().unwrap().sql("SELECT format FROM format"), "2");
    assert_release_opens_the_backup(fleet, then);
}

#[test]
fn a_shared_store_is_migrated_only_once_no_other_host_runs_the_release() {
    let postgres = Postgres::start();
    let [mut a, mut b] = ["a", "b"].map(|name| {
        let mut host = sandbox();
        host.set("PGPASSWORD", Postgres::PASSWORD).install(release("0.1.0"));
        let worker = SHELL.replace("worker.w", &format!("worker.{name}"));
        host.up(&format!("host = '{name}'\n[store]\nurl = '{}'\n{worker}", postgres.url()));
        host
    });
    let id = a.ok(&["add", WAITS, "--worker=a"]);
    let tool = a.await_process("tool");
    a.install(program());

    a.run(&["daemon", "restart"]).fails(1, &["an older Reveille is using it on b", "not replaced"]);
    b.done(&b.ok(&["add", "true", "--worker=b"]));
    b.ok(&["down"]);
    a.ok(&["daemon", "restart"]);

    assert!(tool.is_alive());
    b.run(&["up"]).fails(1, &["format 2", "upgrade"]);
    b.install(program());
    b.ok(&["up"]);
    a.write("go", "");
    b.done(&id);
}

fn frozen(backend: Backend) -> (Fleet, Recorded) {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/0.1.0/fleet");
    let fleet = Fleet::new(sandbox(), backend);
    let then = fleet.thaw(&dir.join(backend.name()));
    (fleet, then)
}

/// Runs a command that migrates the store, and has it killed as it makes a system call for the
/// `count`th time. Returns false if it finished first.
fn is_killed_at(fleet: &Sandbox, call: &str, count: usize) -> bool {
    let mut strace = fleet.program_command("strace");
    strace.args(["--follow-forks", "--output=/dev/null", &format!("--trace={call}")]);
    strace.arg(format!("--inject={call}:signal=KILL:when={count}"));
    let ran = Ran::of(strace.arg(&fleet.program).args(["post", "Migrated."]), b"");
    assert!([0, 128].contains(&ran.code), "{ran:?}");
    ran.code != 0
}

/// What no passing of time changes about each task, in the fields that the release has.
fn outline(tasks: &[Value]) -> Vec<Value> {
    let outline = |task: &Value| {
        let work = ["repo", "branch", "commit", "saved", "landed"].map(|name| &task["work"][name]);
        json!([task["id"], task["state"], task["text"], task["result"], work])
    };
    tasks.iter().map(outline).collect()
}

fn tasks(fleet: &Sandbox) -> Vec<Value> {
    outline(fleet.json(&["tasks"]).as_array().unwrap())
}

fn assert_whole(fleet: &Sandbox, then: &Recorded) {
    let now = Recorded::of(fleet);
    assert_eq!(outline(&now.tasks), outline(&then.tasks));
    assert_eq!(now.events[..then.events.len()], then.events);
}

/// As release 0.1.0 reads them.
fn tasks_in_backup(fleet: &Sandbox) -> Vec<Value> {
    fleet.sh("rm -rf old; mkdir -m 700 old; cp ../state/reveille.db.format-1 old/reveille.db");
    let mut old = fleet.program_command(release("0.1.0"));
    old.args(["tasks", "--json"]).env("REVEILLE_HOME", fleet.path("old")).current_dir("/");
    outline(&serde_json::from_str::<Vec<Value>>(&Ran::of(&mut old, b"").ok()).unwrap())
}

fn assert_release_opens_the_backup(fleet: &Sandbox, then: &Recorded) {
    assert_eq!(tasks_in_backup(fleet), outline(&then.tasks));
}
