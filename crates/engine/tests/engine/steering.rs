//! Editing tasks, sending them messages, and taking them over.

use reveille_api::view::Takeover;
use reveille_api::{Changes, Command, Query, Reply};
use reveille_core::TaskId;
use reveille_core::TaskState::{Blocked, Done, Failed, NeedsHuman, Queued, Running, Verifying};
use reveille_core::errand::Purpose;
use reveille_core::observation::Report;
use reveille_core::task::Committed;

use crate::rig::{Rig, task};
use crate::work::{inspected, merging, passed, revision};

fn edit(rig: &mut Rig, task: TaskId, changes: Changes) -> Reply {
    rig.order(Command::Edit { task, changes })
}

fn after(ids: &[TaskId]) -> Changes {
    Changes { after: Some(ids.to_vec()), ..Changes::default() }
}

fn finish(rig: &mut Rig) -> TaskId {
    let running = rig.running("w").unwrap();
    rig.report("w", Report::Done("done".into()));
    running
}

#[test]
fn an_edit_changes_the_order_in_which_tasks_run() {
    let mut rig = Rig::new();
    let [a, b, c, d] = rig.add_all(vec![task(); 4])[..] else { panic!() };

    edit(&mut rig, b, after(&[c])).unwrap();
    edit(&mut rig, d, Changes { priority: Some(1), ..Changes::default() }).unwrap();

    assert_eq!(rig.state(b), Blocked);
    assert_eq!([(); 4].map(|()| finish(&mut rig)), [a, d, c, b]);
}

#[test]
fn an_edit_frees_tasks_that_failed_with_one_that_they_came_after() {
    let mut rig = Rig::new();
    let broken = rig.add(&[]);
    let next = rig.add(&[broken]);
    let last = rig.add(&[next]);
    rig.report("w", Report::Fail("no".into()));
    assert_eq!(rig.state(last), Failed);

    edit(&mut rig, next, after(&[])).unwrap();

    assert_eq!([(); 2].map(|()| finish(&mut rig)), [next, last]);
}

#[test]
fn an_edit_that_is_refused_changes_nothing() {
    let mut rig = Rig::new();
    let [running, first] = rig.add_all(vec![task(); 2])[..] else { panic!() };
    let second = rig.add(&[first]);
    let third = rig.add(&[second]);

    for (task, changes, words) in [
        (first, after(&[third]), "a cycle"),
        (first, after(&[first]), "after itself"),
        (first, after(&[TaskId(9)]), "no task 9"),
        (first, Changes { queue: Some("defualt".into()), ..after(&[]) }, "did you mean"),
        (first, Changes { model: Some("--help".into()), ..after(&[]) }, "model"),
        (running, after(&[]), "has started"),
    ] {
        let refusal =
            edit(&mut rig, task, Changes { text: Some("new".into()), ..changes }).unwrap_err();

        assert!(refusal.message.contains(words), "{refusal}");
        assert_eq!(rig.task(task).text, "work");
    }
    assert_eq!(rig.state(first), Queued);
}

#[test]
fn a_message_waits_with_its_task_through_a_restart_and_goes_to_no_other() {
    let mut rig = Rig::new();
    let [_, _, third] = rig.add_all(vec![task(); 3])[..] else { panic!() };
    let tell = |task| Command::TellTask { task, text: "mind the gap".into() };
    rig.order(tell(third)).unwrap();
    rig.restart();

    let heard = [(); 3].map(|()| {
        let heard = rig.notes("w").contains("mind the gap");
        finish(&mut rig);
        heard
    });

    assert_eq!(heard, [false, false, true]);
    assert!(rig.order(tell(third)).unwrap_err().message.contains("no agent will read that"));
}

#[test]
fn a_message_that_its_task_never_read_waits_for_a_retry() {
    let mut rig = Rig::new();
    let waiting = rig.add_all(vec![task(); 2])[1];
    rig.order(Command::TellTask { task: waiting, text: "mind the gap".into() }).unwrap();

    rig.order(Command::Cancel(waiting)).unwrap();
    rig.order(Command::Retry(waiting)).unwrap();

    finish(&mut rig);
    assert!(rig.notes("w").contains("mind the gap"));
}

fn merging_rig() -> (Rig, TaskId) {
    let mut rig = Rig::with(&["w"], |settings| _ = merging(settings));
    let id = rig.add(&[]);
    rig.prepare();
    (rig, id)
}

fn hand_back(task: TaskId) -> Command {
    let (start, tip) = (revision("base", "base tree"), revision("by hand", "by hand tree"));
    Command::HandBack { task, committed: Some(Committed { start, tip, is_shared: false }) }
}

#[test]
fn a_takeover_waits_for_the_turn_and_comes_before_its_report() {
    let (mut rig, task) = merging_rig();

    rig.order(Command::TakeOver { task, now: false }).unwrap();
    rig.restart();
    assert!(matches!(rig.query(Query::Takeover(task)), Takeover::AwaitingTurn));
    assert_eq!((rig.state(task), rig.running("w")), (Running, Some(task)));
    assert!(rig.order(hand_back(task)).is_err());
    rig.report("w", Report::Done("nearly".into()));

    assert!(matches!(rig.query(Query::Takeover(task)), Takeover::Ready(_)));
    assert_eq!((rig.state(task), rig.has_errand()), (NeedsHuman, false));
}

#[test]
fn work_that_is_handed_back_passes_every_gate_with_no_agent() {
    let (mut rig, task) = merging_rig();
    rig.order(Command::TakeOver { task, now: true }).unwrap();
    rig.finish_shelving();

    rig.order(hand_back(task)).unwrap();

    assert_eq!((rig.state(task), rig.running("w")), (Verifying, None));
    rig.finish_errand(passed());
    assert!(matches!(rig.errand(), Purpose::Inspect(_)));
    rig.finish_errand(inspected(&[], Vec::new()));
    rig.merge("by hand");
    assert_eq!(rig.state(task), Done);
}

#[test]
fn work_that_is_taken_in_mid_check_does_not_land_under_the_person() {
    let (mut rig, task) = merging_rig();
    rig.commit("by agent", "done");

    rig.order(Command::TakeOver { task, now: true }).unwrap();
    rig.finish_errand(passed());

    assert_eq!((rig.state(task), rig.has_errand()), (NeedsHuman, false));
}
