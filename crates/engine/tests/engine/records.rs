//! Records that cannot be read, and a store that has gone back in time.

use reveille_api::view::Status;
use reveille_api::{Command, Query};
use reveille_core::observation::Report;
use reveille_core::time::{HOUR, MINUTE};
use reveille_core::{Kind, TaskId, TaskState};
use reveille_engine::Input;
use reveille_store::Store;

use crate::rig::Rig;

fn done() -> Report {
    Report::Done("done".into())
}

#[track_caller]
fn assert_reported_once(rig: &mut Rig, subject: &str) {
    rig.wait(MINUTE);
    let [message] = rig.told_of("bad-record")[..] else { panic!("{:?}", rig.told) };
    assert!(message.contains("1 record") && message.contains(subject), "{message}");
}

#[test]
fn a_queued_task_that_cannot_be_read_is_set_aside_and_can_be_retried() {
    let mut rig = Rig::new();
    let [_, bad, good] = [(); 3].map(|()| rig.add(&[]));
    let after_bad = rig.add(&[bad]);
    rig.tamper("UPDATE tasks SET record = '{torn' WHERE id = 2");

    rig.report("w", done());

    assert_eq!(rig.running("w"), Some(good));
    assert_eq!([bad, after_bad].map(|id| rig.state(id)), [TaskState::Failed; 2]);
    assert_eq!(rig.query::<Status>(Query::Status).queues[0].tasks[&TaskState::Queued], 0);
    assert_eq!(rig.inbox()[0].subject, "task 2");
    assert_reported_once(&mut rig, "task 2");
    // This fails unless the record is kept as it was found.
    rig.tamper("CREATE TABLE kept (count CHECK (count = 1)); INSERT INTO kept SELECT count(*) FROM set_aside WHERE record = '{torn'");

    rig.order(Command::Retry(bad)).unwrap();
    (0..3).for_each(|_| rig.report("w", done()));
    assert_eq!([bad, after_bad].map(|id| rig.state(id)), [TaskState::Done; 2]);
}

#[test]
fn a_task_that_was_done_stays_done_and_what_waited_for_it_runs() {
    let mut rig = Rig::new();
    let first = rig.add(&[]);
    rig.report("w", done());
    rig.tamper("UPDATE tasks SET record = ''");

    let second = rig.add(&[first]);

    assert_eq!((rig.state(first), rig.running("w")), (TaskState::Done, Some(second)));
}

#[test]
fn an_audit_finds_a_bad_record_that_no_work_has_reached() {
    let mut rig = Rig::new();
    let [_, bad] = [(); 2].map(|()| rig.add(&[]));
    rig.tamper("UPDATE tasks SET record = 'x' WHERE id = 2");

    let found = reveille_engine::audit(rig.engine.store()).unwrap();
    rig.send([Input::Unreadable(found.clone()), Input::Unreadable(found)]);

    assert_reported_once(&mut rig, &format!("task {bad}"));
}

#[test]
fn a_worker_that_cannot_be_read_is_replaced_and_its_task_runs_once_more_at_no_cost() {
    for column in ["record", "link"] {
        let mut rig = Rig::with(&["bad", "good"], |_| {});
        let [first, second] = [(); 2].map(|()| rig.add(&[]));
        assert_eq!([rig.running("bad"), rig.running("good")], [Some(first), Some(second)]);
        rig.tamper(&format!("UPDATE workers SET {column} = 'x' WHERE name = 'bad'"));

        rig.restart();

        assert_eq!(rig.reset, ["bad".into()]);
        assert_eq!([rig.running("bad"), rig.running("good")], [Some(first), Some(second)]);
        assert_eq!((rig.task(first).attempts, rig.events(Kind::TaskClaimed).len()), (1, 3));
        assert_reported_once(&mut rig, "worker bad");
    }
}

#[test]
fn a_record_that_the_daemon_has_in_memory_is_written_again_and_no_turn_is_ended() {
    for (damage, subject) in [
        ("UPDATE workers SET record = 'x'", "worker w"),
        ("UPDATE facts SET value = 'x' WHERE name = 'settings '", "settings"),
        ("INSERT INTO accounts VALUES ('command', 'x')", "account command"),
    ] {
        let mut rig = Rig::new();
        let id = rig.add(&[]);
        rig.tamper(damage);
        rig.wait(MINUTE);

        assert_reported_once(&mut rig, subject);
        assert_eq!(rig.query::<Status>(Query::Status).workers[0].task, Some(id));
        assert_eq!((rig.running("w"), rig.reset.len()), (Some(id), 0));
    }
}

#[test]
fn no_fact_that_cannot_be_read_stops_a_daemon() {
    let mut rig = Rig::new();
    rig.add(&[]);
    rig.report("w", Report::Fail("so that there are incidents".into()));
    rig.tamper(
        "INSERT OR IGNORE INTO facts VALUES ('incidents', ''), ('schedules', ''), ('sources', ''), ('rollback', '');
         UPDATE facts SET value = '[oops'",
    );

    rig.restart();
    let id = rig.add(&[]);
    rig.report("w", done());
    rig.wait(HOUR);

    assert_eq!(rig.state(id), TaskState::Done);
    let problem = rig.finding("bad-record").unwrap().problem;
    assert!(problem.starts_with("8 records"), "{problem}");
    assert!(
        rig.engine
            .store()
            .read()
            .unwrap()
            .facts("")
            .unwrap()
            .iter()
            .all(|(_, value)| value != "[oops")
    );
}

#[test]
fn a_store_that_has_lost_its_newest_tasks_gives_none_of_their_ids_again() {
    let mut rig = Rig::with(&[], |_| {});
    (0..3).for_each(|_| _ = rig.add(&[]));
    rig.tamper("DELETE FROM tasks WHERE id > 1; DELETE FROM texts WHERE id > 1");

    rig.restart();
    rig.restart();

    assert_eq!(rig.add(&[]), TaskId(4));
    let [message] = rig.told_of("store-rolled-back")[..] else { panic!("{:?}", rig.told) };
    assert!(message.contains("tasks 2 to 3 are missing"), "{message}");
}
