//! Taking landed work back.

use reveille_api::view::{ConcernKind, Details, LaterTask, ReportItem, Verb};
use reveille_api::{Command, Query};
use reveille_core::TaskState::{Cancelled, Done, Failed, NeedsHuman, Queued, Verifying};
use reveille_core::errand::{Feedback, Landing, Outcome, Purpose};
use reveille_core::task::Decision;
use reveille_core::{TaskId, Timestamp};

use crate::rig::Rig;
use crate::work::{combined, failed, inspected, merging, passed, revision};

const LANDED: TaskId = TaskId(1);

/// Its queue has every task reviewed by a person, and holds bent tests.
fn landed() -> Rig {
    let mut rig = Rig::with(&["w"], |settings| {
        let queue = merging(settings);
        (queue.review, queue.reruns, queue.hold_for) = (true, 0, vec![ConcernKind::TestsBent]);
    });
    rig.add(&[]);
    rig.submit("c1", "done", &[]);
    rig.decide(LANDED, Decision::Approve);
    rig.merge("c1");
    rig
}

#[track_caller]
fn revert(rig: &mut Rig) -> TaskId {
    serde_json::from_value(rig.order(Command::Revert(LANDED)).unwrap()).unwrap()
}

#[track_caller]
fn make_commit(rig: &mut Rig) {
    assert_eq!(
        rig.errand(),
        Purpose::Revert(Landing { old: "base".into(), new: "candidate".into() })
    );
    let (start, tip) = (revision("candidate", "c1 tree"), revision("undo", "undo tree"));
    rig.finish_errand(Outcome::Committed { start, tip, is_shared: false });
}

#[test]
fn a_revert_is_verified_and_lands_with_no_worker_no_reviewer_and_no_second_approval() {
    let mut rig = landed();
    rig.order(Command::Pause("w".into())).unwrap();
    rig.settings.queues.values_mut().for_each(|queue| queue.reviewer = Some("reviews".into()));
    rig.restart();

    let id = revert(&mut rig);
    rig.restart();
    make_commit(&mut rig);
    assert!(matches!(rig.errand(), Purpose::Check(check) if check.command == "make test"));
    rig.finish_errand(passed());
    rig.merge("undo");

    let task = rig.task(id);
    assert_eq!((task.state, task.attempts, task.reverts), (Done, 0, Some(LANDED)));
    assert_eq!((rig.task(LANDED).reverted_in, revert(&mut rig)), (Some(id), id));
    let Details { choices, .. } = rig.query(Query::Details(LANDED));
    assert!(choices.iter().all(|choice| choice.verb != Verb::Revert));
}

#[test]
fn a_conflict_goes_to_an_agent_whose_work_passes_every_gate() {
    let mut rig = landed();
    let id = revert(&mut rig);

    let conflict = Feedback::Conflict {
        onto: "tip".into(),
        start: Some("candidate".into()),
        files: "a.rs".into(),
    };
    rig.finish_errand(Outcome::Refused(conflict));
    rig.prepare();
    assert!(rig.notes("w").contains("git rebase --onto tip candidate"), "{}", rig.notes("w"));
    rig.commit("resolved", "resolved");
    rig.finish_errand(passed());
    rig.finish_errand(inspected(&[], Vec::new()));

    assert_eq!(rig.state(id), NeedsHuman);
}

#[test]
fn a_revert_that_fails_its_check_does_not_land() {
    let mut rig = landed();
    rig.order(Command::Pause("w".into())).unwrap();
    let id = revert(&mut rig);
    make_commit(&mut rig);

    rig.finish_errand(failed("later work needs it"));

    assert_eq!((rig.state(id), rig.has_errand()), (Queued, false));
}

#[test]
fn one_that_has_ended_is_retried_with_no_agent_or_gives_way_to_another() {
    let mut rig = landed();
    let id = revert(&mut rig);
    rig.finish_errand(Outcome::Impossible("its commits have gone".into()));
    assert_eq!((rig.state(id), rig.task(LANDED).reverted_in), (Failed, None));

    rig.order(Command::Retry(id)).unwrap();
    assert!(matches!(rig.errand(), Purpose::Revert(_)) && rig.state(id) == Verifying);
    rig.order(Command::Cancel(id)).unwrap();

    assert_eq!((rig.state(id), revert(&mut rig)), (Cancelled, TaskId(3)));
    let refusal = rig.order(Command::Retry(id)).unwrap_err().message;
    assert!(refusal.contains("task 3 already takes the same work back"), "{refusal}");
    [Command::Cancel(TaskId(3)), Command::Retry(id)]
        .into_iter()
        .for_each(|it| drop(rig.order(it).unwrap()));
    assert_eq!(rig.task(LANDED).reverted_in, Some(id));
}

#[test]
fn work_is_said_to_be_taken_back_only_while_it_is_off_the_base() {
    let mut rig = landed();
    let line = |rig: &mut Rig| {
        let items: Vec<ReportItem> =
            rig.query(Query::ReportItems { since: Timestamp::default(), project: None });
        items.into_iter().find(|item| item.subject == "task 1").unwrap().text
    };
    let land = |rig: &mut Rig| {
        make_commit(rig);
        rig.finish_errand(passed());
        rig.merge("undo");
    };

    let id = revert(&mut rig);
    assert_eq!(line(&mut rig), "is still on the base; task 2 is to take it back");
    land(&mut rig);
    assert_eq!(line(&mut rig), "taken back in task 2");
    rig.order(Command::Revert(id)).unwrap();
    land(&mut rig);

    assert_eq!((line(&mut rig), revert(&mut rig)), ("done".to_owned(), TaskId(4)));
}

#[test]
fn one_that_has_landed_is_not_made_again_by_a_retry_of_its_on_done() {
    let mut rig = landed();
    let id = revert(&mut rig);
    make_commit(&mut rig);
    [passed(), combined("undo tree"), Outcome::Landed]
        .into_iter()
        .for_each(|it| rig.finish_errand(it));
    rig.finish_errand(Outcome::CommandFailed("no network".into()));

    rig.order(Command::Retry(id)).unwrap();

    assert!(matches!(rig.errand(), Purpose::Announce { .. }), "{:?}", rig.errand());
}

#[test]
fn only_what_has_landed_can_be_reverted() {
    let mut rig = landed();
    let running = rig.add(&[]);
    let refusal = rig.order(Command::Revert(running)).unwrap_err().message;
    assert!(refusal.contains("has not landed; `reveille cancel 2`"), "{refusal}");
}

#[test]
fn the_tasks_that_come_after_it_are_named_at_any_remove() {
    let mut rig = landed();
    rig.order(Command::Pause("w".into())).unwrap();
    let [next, _unrelated] = [&[LANDED][..], &[]].map(|after| rig.add(after));
    let [last, dropped] = [(); 2].map(|()| rig.add(&[next]));
    rig.order(Command::Cancel(dropped)).unwrap();

    let later: Vec<LaterTask> = rig.query(Query::LaterTasks(LANDED));

    assert_eq!(Vec::from_iter(later.iter().map(|task| task.id)), [next, last]);
}
