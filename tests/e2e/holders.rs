//! A holder whose files are damaged or deleted.

use std::fs;

use reveille_testkit::{Process, Sandbox, Signal, until};

use crate::*;

/// A task that records in `overlaps` each earlier copy of itself that is still running.
const WATCHFUL: &str =
    "for p in $(cat copies); do grep -qs ') [RSD]' /proc/$p/stat && echo $p; done >> overlaps
                        echo $$ >> copies";

fn file(fleet: &Sandbox, name: &str) -> std::path::PathBuf {
    fleet.state.join("workers/w").join(name)
}

/// Starts a task that ends with `last` once there is a file `go`, and returns its id and its process.
fn under_way(fleet: &Sandbox, last: &str) -> (String, Process) {
    let id = fleet.add(&format!("{WATCHFUL}\necho begun\n{WAITS}\n{last}"));
    let task = fleet.await_process("tool");
    until("its output is read", || fleet.ok(&["logs", "w"]).contains("agent  begun"));
    (id, task)
}

/// Overwrites the start of each line of the journal that contains `words`.
fn damage(fleet: &Sandbox, words: &str) {
    let journal = fs::read_to_string(file(fleet, "journal")).unwrap();
    assert_says(&journal, &[words]);
    let line = |line: &str| match line.contains(words) {
        true => format!("\0\0\0\0{}", &line[4..]),
        false => line.to_owned(),
    };
    fs::write(file(fleet, "journal"), journal.split_inclusive('\n').map(line).collect::<String>())
        .unwrap();
}

fn runs_once_at_a_time_after(harm: impl Fn(&Sandbox)) {
    let fleet = shell("");
    let (id, first) = under_way(&fleet, "true");
    let holder = fleet.owner("workers/w/lock");
    holder.signal(Signal::STOP);
    harm(&fleet);

    holder.signal(Signal::KILL);

    until("the task is run again", || fleet.read("copies").lines().count() == 2);
    assert_eq!((fleet.read("overlaps").as_str(), first.is_alive()), ("", false));
    fleet.write("go", "");
    assert_eq!(fleet.finish(&id)["state"], "done");
}

#[test]
fn a_launch_whose_first_record_is_damaged_is_ended_before_the_next() {
    runs_once_at_a_time_after(|fleet| damage(fleet, "checkpoint"));
}

#[test]
fn a_launch_whose_journal_is_emptied_is_ended_before_the_next() {
    runs_once_at_a_time_after(|fleet| fs::write(file(fleet, "journal"), "").unwrap());
}

#[test]
fn a_launch_whose_directory_is_deleted_is_ended_before_the_next() {
    runs_once_at_a_time_after(|fleet| fs::remove_dir_all(file(fleet, "")).unwrap());
}

#[test]
fn a_report_that_follows_a_damaged_record_still_finishes_its_task() {
    let fleet = shell("");
    let (id, _) = under_way(&fleet, "reveille done kept; echo > reported; sleep 600");
    let holder = fleet.owner("workers/w/lock");
    fleet.crash();
    fleet.write("go", "");
    fleet.await_file("reported");
    holder.signal(Signal::KILL);
    until("it is dead", || !holder.is_alive());
    damage(&fleet, "begun");

    fleet.ok(&["up"]);

    assert_eq!(fleet.done(&id), "kept");
    assert_eq!(fleet.read("copies").lines().count(), 1);
}

#[test]
fn a_journal_that_is_damaged_under_a_live_holder_does_not_lock_the_daemon_out() {
    let fleet = shell("");
    let (id, _) = under_way(&fleet, "echo unread; until test -e on; do sleep 0.05; done");
    fleet.crash();
    fleet.write("go", "");
    until("it is journalled", || {
        fs::read_to_string(file(&fleet, "journal")).unwrap().contains("unread")
    });
    fs::write(file(&fleet, "journal"), "").unwrap();

    fleet.ok(&["up"]);

    fleet.write("on", "");
    fleet.done(&id);
    assert_eq!(fleet.read("copies").lines().count(), 1);
}

#[test]
fn a_holder_puts_back_deleted_files_and_keeps_its_agent() {
    for names in [&["socket"][..], &["lock"], &["socket", "lock", "journal"]] {
        let fleet = shell("");
        let (id, _) = under_way(&fleet, "reveille done delivered");
        let holder = fleet.owner("workers/w/lock");
        names.iter().for_each(|name| fs::remove_file(file(&fleet, name)).unwrap());

        fleet.ok(&["daemon", "restart"]);

        fleet.write("go", "");
        assert_eq!(fleet.done(&id), "delivered");
        assert_eq!(fleet.read("copies").lines().count(), 1);
        assert_eq!(fleet.owner("workers/w/lock"), holder);
        assert!(names.iter().all(|name| file(&fleet, name).exists()));
    }
}

#[test]
fn a_report_is_delivered_just_after_the_holders_directory_is_deleted() {
    let fleet = shell("");
    let id = fleet.add("rm -r \"$REVEILLE_HOLDER\"; reveille done delivered");
    assert_eq!(fleet.done(&id), "delivered");
}

#[test]
fn a_new_holder_spares_a_daemon_and_an_errand_that_carry_an_agents_variables() {
    let fleet = with_repo(sandbox());
    let verify = waits_here(&fleet);
    fleet.write(
        "reveille.toml",
        format!("{SHELL}[queue.default]\nrepo = 'repo'\nverify = '{verify}'"),
    );
    let id = fleet.add("echo work > file");
    let mut daemon = fleet.command(&["daemon"]);
    daemon.env("REVEILLE_HOLDER", fleet.state.join("workers/w")).env("REVEILLE_TOKEN", "inherited");
    let mut daemon = daemon.spawn().unwrap();
    let (check, first) = (fleet.await_process("tool"), fleet.owner("workers/w/lock"));
    let spared = [fleet.owner("daemon.lock"), fleet.owner("workers/w/errand.lock"), check];

    first.signal(Signal::KILL);

    until("another holder has taken over", || {
        let journal = fs::read_to_string(file(&fleet, "journal")).unwrap();
        journal.lines().last().is_some_and(|last| last.contains(r#""entry":"applied""#))
    });
    assert!(spared.iter().all(|process| process.is_alive()));
    fleet.write("go", "");
    fleet.done(&id);
    fleet.ok(&["down"]);
    daemon.wait().unwrap();
}
