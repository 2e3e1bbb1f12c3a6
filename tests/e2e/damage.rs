//! The daemon's own files, damaged or taken from under it.

use std::fs;
use std::os::unix::fs::FileExt;

use reveille_testkit::{Ran, until};

use crate::*;

fn await_notice(fleet: &Sandbox, words: &[&str]) {
    until("a person is told", || fleet.read("notified").contains(words[0]));
    assert_says(&fleet.read("notified"), words);
}

#[test]
fn zeroed_pages_are_named_as_damage_and_a_backup_brings_the_fleet_back() {
    let fleet = shell(NOTIFY);
    let running = fleet.add(WAITS);
    let tool = fleet.await_process("tool");
    fleet.write("many", "{\"text\": \"true\", \"queue\": \"default\"}\n".repeat(2000));
    fleet.ok(&["add", "--from", "many"]);
    fleet.ok(&["backup", "backup.db"]);
    fleet.crash();
    // Closing the last connection moves all that the write-ahead log has into the file.
    let file = fleet.state.join("reveille.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch("SELECT * FROM facts").unwrap();
    let file = fs::File::options().write(true).open(file).unwrap();
    file.write_all_at(&[0; 20 * 4096], file.metadata().unwrap().len() / 8192 * 4096).unwrap();

    fleet.run(&["up"]);

    await_notice(&fleet, &["is damaged", "reveille store restore FILE"]);
    assert_says(text(&fleet.finding("store").unwrap()["problem"]), &["is damaged"]);
    fleet.run(&["add", "true"]).fails(1, &["nothing was stored", "is damaged"]);
    fleet.ok(&["down", "--now"]);
    assert!(!tool.is_alive());

    fleet.ok(&["store", "restore", "backup.db"]);
    fleet.write("go", "");
    fleet.ok(&["up"]);
    fleet.done(&running);
    fleet.done("3");
}

#[test]
fn a_deleted_database_is_named_and_all_that_it_held_is_rescued() {
    let fleet = shell(NOTIFY);
    let [running, queued] = [WAITS, "echo kept"].map(|text| fleet.add(text));
    let tool = fleet.await_process("tool");

    fleet.sh("rm ../state/reveille.db*");

    let refusal = fleet.run(&["add", "true"]);
    refusal.fails(1, &["nothing was stored", "has been deleted"]);
    await_notice(&fleet, &["has been deleted", "store restore"]);
    assert_ne!(fleet.run(&["status"]).code, 0);
    fleet.ok(&["down", "--now"]);
    assert!(!tool.is_alive());
    fleet.run(&["tasks"]).fails(1, &["has been deleted"]);

    let rescued = refusal.err.split("store restore ").nth(1).unwrap().split('`').next().unwrap();
    fleet.ok(&["store", "restore", rescued]);
    fleet.write("go", "");
    fleet.ok(&["up"]);
    fleet.done(&running);
    assert_eq!(fleet.done(&queued), "kept\n");
}

#[test]
fn an_idle_daemon_notices_an_emptied_database_and_a_new_one_gives_no_id_again() {
    let fleet = shell(NOTIFY);
    fleet.done(&fleet.add("true"));

    fs::write(fleet.state.join("reveille.db"), "").unwrap();

    await_notice(&fleet, &["has been deleted, emptied or replaced"]);
    assert_eq!(fleet.json(&["doctor"])["healthy"], false);
    fleet.ok(&["down", "--now"]);
    fleet.ok(&["up"]);
    assert_eq!(fleet.add("true"), "2");
}

#[test]
fn a_deleted_socket_is_made_again_and_no_turn_is_ended() {
    let fleet = shell("");
    fleet.add(WAITS);
    let (tool, daemon) = (fleet.await_process("tool"), fleet.owner("daemon.lock"));
    let delete = || fs::remove_file(reveille_api::Home::at(&fleet.state).socket()).unwrap();

    delete();
    fleet.ok(&["up"]);
    assert_eq!((fleet.owner("daemon.lock"), tool.is_alive()), (daemon, true));
    assert_says(text(&fleet.await_events("worker.remedy", 1)[0]["message"]), &["socket"]);

    delete();
    fleet.ok(&["down", "--now"]);
    assert_eq!(fleet.processes(), []);
}

#[test]
fn too_low_a_limit_on_open_files_is_raised_or_else_named() {
    let fleet = sandbox();
    fleet.write("reveille.toml", format!("{SHELL}count = 40"));
    let up_under = |limit: &str| {
        let mut shell = fleet.program_command("sh");
        Ran::of(
            shell.args(["-c", &format!("ulimit {limit}; exec \"$0\" up")]).arg(&fleet.program),
            b"",
        )
    };

    up_under("-n 40").fails(1, &["40 workers need at least 72 open files", "`ulimit -n 296`"]);

    up_under("-Sn 40").ok();
    until("all are idle", || fleet.workers().iter().all(|worker| worker["state"] == "idle"));
    fleet.done(&fleet.add("true"));
}
