//! Stopping work while the store takes no writes. Each stop is recorded once the store is back.

use reveille_testkit::{Cable, Postgres, Process, until};

use crate::*;

/// A task that would never end, and that ignores being asked to.
const RUNAWAY: &str = "trap '' INT; echo $$ > task-$REVEILLE_TASK; while :; do sleep 0.05; done";

/// A way for the store to fail.
trait Outage {
    fn set(&mut self, fleet: &Sandbox, failing: bool);
}

struct FullDisk;

impl Outage for FullDisk {
    fn set(&mut self, fleet: &Sandbox, failing: bool) {
        let filler = fleet.state.join("filler");
        if !failing {
            return std::fs::remove_file(filler).unwrap();
        }
        // The write-ahead log has room of its own, which only more writing uses up.
        until("nothing more can be stored", || {
            assert!(std::fs::write(&filler, vec![0; 8 << 20]).is_err());
            fleet.run(&["post", "x"]).err.contains("nothing was stored")
        });
    }
}

impl Outage for Postgres {
    fn set(&mut self, _: &Sandbox, failing: bool) {
        if failing { self.stop() } else { self.resume() }
    }
}

impl Outage for Cable {
    fn set(&mut self, _: &Sandbox, failing: bool) {
        self.cut(failing);
    }
}

#[test]
fn a_person_can_stop_work_while_the_state_disk_is_full() {
    if !has_own_mounts() {
        return;
    }
    let fleet = sandbox();
    mount_state(&fleet, 8);
    each_stop_works_and_is_recorded(&fleet, "", &mut FullDisk);
    unmount_state(&fleet);
}

#[test]
fn a_person_can_stop_work_while_postgres_is_down() {
    let mut postgres = Postgres::start();
    let (fleet, store) = on_postgres(&postgres.url());
    each_stop_works_and_is_recorded(&fleet, &store, &mut postgres);
}

#[test]
fn a_person_can_stop_work_while_postgres_does_not_answer() {
    let postgres = Postgres::start();
    let mut cable = Cable::to(&postgres);
    let (fleet, store) = on_postgres(&cable.url());
    each_stop_works_and_is_recorded(&fleet, &store, &mut cable);
}

#[test]
fn a_task_ends_at_its_time_limit_while_postgres_is_down() {
    let mut postgres = Postgres::start();
    let (fleet, store) = on_postgres(&postgres.url());
    fleet.up(&format!("{store}{SHELL}[queue.default]\nmax_time = '5s'\nmax_attempts = 1"));
    let (id, process) = run_away(&fleet);

    postgres.stop();
    until("the task has ended", || !process.is_alive());
    postgres.resume();

    assert_says(text(&fleet.finish(&id)["result"]), &["max_time"]);
    assert_eq!(fleet.events("worker.fault"), [] as [Value; 0]);
}

fn on_postgres(url: &str) -> (Sandbox, String) {
    let mut fleet = sandbox();
    fleet.set("PGPASSWORD", Postgres::PASSWORD);
    (fleet, format!("[store]\nurl = '{url}'\n"))
}

fn run_away(fleet: &Sandbox) -> (String, Process) {
    let id = fleet.add(RUNAWAY);
    let process = fleet.await_process(&format!("task-{id}"));
    (id, process)
}

fn each_stop_works_and_is_recorded(fleet: &Sandbox, store: &str, outage: &mut dyn Outage) {
    fleet.up(&format!("{store}{SHELL}count = 3"));
    let [(cancelled, first), (restarted, second), (left, third)] =
        [(); 3].map(|()| run_away(fleet));
    let worker = fleet.json(&["show", &restarted])["worker"].clone();
    let alive = || [first, second, third].map(|process| process.is_alive());
    outage.set(fleet, true);

    let ran = fleet.run(&["cancel", &cancelled]);
    assert_says(&ran.out, &["will be recorded"]);
    assert_eq!((ran.code, alive()), (0, [false, true, true]));
    fleet.ok(&["restart", "--now", text(&worker)]);
    assert_eq!(alive(), [false, false, true]);
    fleet.ok(&["down", "--now"]);
    assert_eq!(fleet.processes(), []);

    outage.set(fleet, false);
    fleet.sh("rm task-*");
    fleet.ok(&["up"]);

    // What was only interrupted runs again, and is charged no attempt.
    for id in [&restarted, &left] {
        fleet.await_file(&format!("task-{id}"));
        assert_eq!(fleet.json(&["show", id])["attempts"], 1);
    }
    assert_eq!(fleet.json(&["show", &cancelled])["state"], "cancelled");
    assert_eq!(fleet.read(&format!("task-{cancelled}")), "");
    assert_eq!(fleet.events("worker.fault"), [] as [Value; 0]);
    fleet.ok(&["down", "--now"]);
}
