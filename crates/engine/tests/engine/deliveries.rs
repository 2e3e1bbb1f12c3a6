//! Work on its way to the base, with each errand's outcome given by the test.

use reveille_api::Command;
use reveille_core::TaskId;
use reveille_core::TaskState::{Done, Verifying};
use reveille_core::delivery::CheckVerdict;
use reveille_core::errand::{Checked, Landing, Outcome, Purpose};
use reveille_core::time::{MINUTE, SECOND};

use crate::rig::Rig;
use crate::work::{combined, merging, passed};

/// A task whose tree, `own tree`, has passed, and which is being put on the base.
fn in_the_merge_queue() -> (Rig, TaskId) {
    let mut rig = Rig::with(&["w"], |settings| _ = merging(settings));
    let id = rig.add(&[]);
    rig.submit("own", "done", &[]);
    assert!(matches!(rig.errand(), Purpose::Combine { .. }));
    (rig, id)
}

#[track_caller]
fn land(rig: &mut Rig, id: TaskId) {
    assert!(matches!(rig.errand(), Purpose::MoveBase { .. }), "{:?}", rig.errand());
    rig.finish_errand(Outcome::Landed);
    rig.finish_errand(Outcome::Announced);
    assert_eq!(rig.state(id), Done);
}

#[test]
fn a_stored_check_is_shown_and_saves_a_second_run_of_its_tree() {
    let (mut rig, id) = in_the_merge_queue();
    rig.restart();

    rig.finish_errand(combined("own tree"));

    land(&mut rig, id);
    let [check] = &rig.task(id).checks[..] else { panic!("there should be one check") };
    assert_eq!((check.of, check.verdict), (Checked::Work, CheckVerdict::Pass));
    assert_eq!((&*check.command, check.tree.as_deref()), ("make test", Some("own tree")));
    assert_eq!((&*check.output, check.took_secs), ("12 tests passed", 3.0));
}

#[test]
fn a_dispatcher_that_cannot_be_read_loses_no_delivery() {
    let (mut rig, id) = in_the_merge_queue();
    rig.finish_errand(combined("own tree"));
    rig.tamper("UPDATE facts SET value = '[oops' WHERE name LIKE 'dispatcher%'");
    rig.now = rig.now + SECOND;

    rig.restart();

    // The move that was under way may have taken effect, so it is looked for.
    let landing = Landing { old: "base".into(), new: "candidate".into() };
    let Purpose::Combine { entries } = rig.errand() else { panic!("{:?}", rig.errand()) };
    assert_eq!(entries[0].attempted, [landing]);
    rig.finish_errand(combined("own tree"));
    land(&mut rig, id);
    rig.wait(MINUTE);
    assert!(rig.told_of("bad-record")[0].contains("dispatcher"));
}

#[test]
fn down_finishes_a_landing() {
    let (mut rig, id) = in_the_merge_queue();

    rig.order(Command::Down { now: false }).unwrap();

    rig.finish_errand(combined("new tree"));
    rig.finish_errand(passed());
    assert!(!rig.engine.is_down());
    land(&mut rig, id);
    assert!(rig.engine.is_down());
}

#[test]
fn down_now_stops_a_check_and_up_goes_on_with_its_task() {
    let (mut rig, id) = in_the_merge_queue();
    rig.finish_errand(combined("new tree"));
    assert!(matches!(rig.errand(), Purpose::Check(_)));

    rig.order(Command::Down { now: true }).unwrap();

    assert_eq!((rig.errand(), rig.engine.is_down()), (Purpose::Stop, false));
    rig.finish_errand(Outcome::Stopped);
    assert_eq!((rig.state(id), rig.engine.is_down()), (Verifying, true));

    rig.restart();
    rig.finish_errand(combined("new tree"));
    rig.finish_errand(passed());
    land(&mut rig, id);
}
