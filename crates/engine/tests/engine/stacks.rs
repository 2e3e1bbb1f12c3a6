//! A task that starts on work which waits for a person.

use reveille_api::Command;
use reveille_api::view::ConcernKind;
use reveille_core::TaskId;
use reveille_core::TaskState::{Blocked, Done, Failed, NeedsHuman, Running, Verifying};
use reveille_core::errand::{Feedback, Outcome, Purpose};
use reveille_core::remedy::Reason;
use reveille_core::task::Decision;
use reveille_core::time::HOUR;

use crate::rig::Rig;
use crate::work::{inspected, merging, passed, revision};

fn chain(stack: bool) -> (Rig, TaskId, TaskId) {
    let mut rig = Rig::with(&["w"], |settings| {
        let queue = merging(settings);
        (queue.review, queue.stack) = (true, stack);
    });
    let lower = rig.add(&[]);
    let upper = rig.add(&[lower]);
    (rig, lower, upper)
}

/// Both wait for a person, at the commits `low` and `up`.
fn stacked() -> (Rig, TaskId, TaskId) {
    let (mut rig, lower, upper) = chain(true);
    rig.submit("low", "done", &[]);
    rig.submit("up", "done", &[]);
    assert_eq!([lower, upper].map(|id| rig.state(id)), [NeedsHuman; 2]);
    (rig, lower, upper)
}

/// Has the lower task changed to `low 2`, so that the upper one is being moved onto that.
fn change_lower(rig: &mut Rig, lower: TaskId) {
    rig.decide(lower, Decision::Answer("Change it".into()));
    rig.submit("low 2", "done", &[]);
    assert_eq!(rig.errand(), Purpose::Restack { tip: "up".into(), below: vec!["low 2".into()] });
}

#[test]
fn it_starts_only_in_a_queue_that_stacks_and_never_on_work_that_is_held_for_a_secret() {
    let (mut rig, _, upper) = chain(false);
    rig.submit("low", "done", &[]);
    assert_eq!(rig.state(upper), Blocked);
    merging(&mut rig.settings).stack = true;
    rig.restart();
    assert_eq!(rig.state(upper), Running);

    let (mut rig, lower, upper) = chain(true);
    rig.submit("low", "done", &[ConcernKind::Secret]);
    rig.commit("low", "It is no secret");
    assert_eq!([lower, upper].map(|id| rig.state(id)), [NeedsHuman, Blocked]);
}

#[test]
fn approved_work_waits_for_what_is_below_it_however_long_and_that_is_no_fault() {
    let (mut rig, lower, upper) = stacked();

    rig.decide(upper, Decision::Approve);
    rig.wait(HOUR * 30);

    let task = rig.task(upper);
    assert_eq!((task.hold.unwrap().kind, task.stands_on), (Reason::Stack, vec![lower]));
    assert!(!rig.has_errand() && rig.told.iter().all(|told| told["check"] == "needs-human"));
    rig.decide(lower, Decision::Approve);
    rig.merge("low");
    rig.merge("up");
    assert_eq!(rig.state(upper), Done);
}

#[test]
fn when_the_lower_changes_it_is_moved_and_verified_again_and_keeps_its_approval() {
    let (mut rig, lower, upper) = stacked();
    rig.decide(upper, Decision::Approve);
    change_lower(&mut rig, lower);
    rig.restart();

    let (start, tip) = (revision("low 2", "low 2 tree"), revision("up 2", "up 2 tree"));
    rig.finish_errand(Outcome::Committed { start, tip: tip.clone(), is_shared: false });

    assert!(matches!(rig.errand(), Purpose::Check(check) if check.revision == Some(tip)));
    rig.finish_errand(passed());
    rig.finish_errand(inspected(&[], Vec::new()));
    assert_eq!(rig.state(upper), Verifying);
    rig.decide(lower, Decision::Approve);
    rig.merge("low 2");
    rig.merge("up 2");
}

#[test]
fn a_conflict_with_the_changed_work_goes_to_its_agent() {
    let (mut rig, lower, upper) = stacked();
    change_lower(&mut rig, lower);

    let (onto, start, files) = ("low 2".into(), Some("low".into()), "a.rs".into());
    rig.finish_errand(Outcome::Refused(Feedback::Conflict { onto, start, files }));

    rig.prepare();
    assert_eq!(rig.running("w"), Some(upper));
    assert!(rig.notes("w").contains("git rebase --onto low 2 low`"), "{}", rig.notes("w"));
}

#[test]
fn even_approved_work_goes_to_a_person_if_the_lower_is_rejected_and_on_by_itself_if_that_is_retried()
 {
    let (mut rig, lower, upper) = stacked();
    rig.decide(upper, Decision::Approve);

    rig.decide(lower, Decision::Reject("No".into()));

    assert!(rig.question(upper).contains("built on task 1, which will not be done"));
    assert_eq!(rig.task(upper).work.unwrap().commit, Some("up".into()));
    rig.order(Command::Retry(lower)).unwrap();
    assert_eq!(rig.task(upper).hold.unwrap().kind, Reason::Stack);
}

#[test]
fn work_that_waits_for_what_is_below_it_can_still_be_sent_back_or_rejected() {
    for (decision, state) in
        [(Decision::Answer("More".into()), Running), (Decision::Reject("No".into()), Failed)]
    {
        let (mut rig, _, upper) = stacked();
        rig.decide(upper, Decision::Approve);
        rig.decide(upper, decision);
        assert_eq!(rig.state(upper), state);
    }
}

#[test]
fn an_agent_that_goes_on_without_rejected_work_is_told_to_keep_that_out() {
    let (mut rig, lower, upper) = stacked();
    rig.decide(lower, Decision::Reject("No".into()));

    rig.decide(upper, Decision::Answer("Do without it".into()));

    rig.prepare();
    assert!(rig.notes("w").contains("task 1, which will not be done"), "{}", rig.notes("w"));
}
