//! A worker whose pane is shared with a person.

use reveille_core::observation::{Exit, Fault, Obstacle, Outcome, Remains, Report};
use reveille_core::remedy::Reason;
use reveille_core::time::{HOUR, SECOND};
use reveille_core::worker::Cause;
use reveille_core::{Action, Kind, Observation, TaskState, WorkerState};

use crate::solo::{SWEPT, Solo, completed, in_a_pane, obstructed};

const FOUND: [Observation; 2] = [Observation::Started { pid: 7 }, Observation::Ready];

fn vacated() -> [Observation; 1] {
    [Observation::Vacated { exit: Exit::Left(Remains::Shell), last_words: String::new() }]
}

fn launches(solo: &Solo) -> bool {
    solo.actions.iter().any(|action| matches!(action, Action::Launch { .. }))
}

fn with_no_relaunches() -> Solo {
    Solo::working(|spec| {
        in_a_pane(spec);
        spec.heal.max_relaunches = 0;
    })
}

#[test]
fn a_task_that_could_not_be_typed_goes_back_at_no_cost_and_none_is_claimed_meanwhile() {
    let mut solo = Solo::idle(in_a_pane);
    assert!(solo.add_task().said().is_some());

    solo.see(obstructed(Obstacle::Person)).end_turn(Outcome::Interrupted).wait(HOUR);

    assert_eq!((solo.task().state(), solo.held_for()), (TaskState::Queued, Some(Reason::InUse)));
    assert!(
        solo.see([Observation::Obstructed(None)])
            .see(SWEPT)
            .said()
            .is_some_and(|prompt| prompt.brief)
    );
    assert_eq!(solo.task().attempts, 1);
}

#[test]
fn a_draft_holds_up_no_finished_task_and_takes_away_none_that_has_begun() {
    let mut solo = Solo::working(in_a_pane);
    solo.see(obstructed(Obstacle::Person));
    let mut faulted = solo.clone();

    solo.report(Report::Done("built".into())).end_turn(completed());
    faulted.meet(Fault::StaleLogin);

    assert_eq!((solo.task().state(), solo.held_for()), (TaskState::Done, Some(Reason::InUse)));
    assert_eq!((faulted.task().state(), faulted.kills()), (TaskState::Running, None));
}

#[test]
fn a_pane_in_which_no_agent_has_appeared_is_never_idle() {
    let mut solo = Solo::starting(in_a_pane);
    solo.add_task().wait(HOUR);
    assert_eq!((solo.worker.state(), solo.worker.lease()), (WorkerState::Starting, None));
    assert!(solo.alarm.is_none_or(|alarm| alarm > solo.now));
}

#[test]
fn an_agent_that_is_started_by_hand_is_taken_back_at_once_and_proves_itself() {
    let mut solo = with_no_relaunches();
    assert_eq!(solo.see(vacated()).worker.state(), WorkerState::GaveUp);
    assert!(solo.worker.launch().is_some() && !launches(solo.wait(SECOND)));

    assert!(launches(solo.see([Observation::Reoccupied])));

    assert!(solo.see(FOUND).said().is_some() && solo.worker.lease().is_none());
    assert!(solo.reply().complete().logged(Kind::WorkerHealed).is_some());
}

#[test]
fn mending_a_lost_login_by_hand_neither_hides_it_nor_costs_the_new_agent_its_life() {
    let mut solo = with_no_relaunches();
    let since = solo.meet(Fault::StaleLogin).worker.hold().unwrap().since;
    let is_the_same_incident = |solo: &Solo| {
        let hold = solo.worker.hold().unwrap();
        (hold.kind, hold.since, solo.worker.gave_up_on())
            == (Reason::GaveUp, since, Some(Cause::Login))
            && hold.detail.starts_with("API Error")
    };

    assert!(is_the_same_incident(solo.wait(SECOND).see(obstructed(Obstacle::Person))));
    assert!(is_the_same_incident(solo.see(vacated())) && solo.logged(Kind::WorkerFault).is_none());
    assert!(launches(solo.see([Observation::Reoccupied])));
    assert!(is_the_same_incident(solo.see(obstructed(Obstacle::Dialog))));

    solo.see([Observation::Obstructed(None)]).see(FOUND);
    assert!(solo.said().is_some() && solo.kills().is_none() && !solo.retires());
    assert!(!solo.reply().complete().account.is_closed());
}

#[test]
fn a_script_that_keeps_starting_a_dying_agent_does_not_put_off_giving_up() {
    let mut solo = Solo::idle(in_a_pane);
    solo.see(vacated()).see(FOUND);
    for _ in 1..solo.spec.heal.max_relaunches {
        assert_eq!(solo.see(vacated()).held_for(), Some(Reason::DeadShell));
        solo.see([Observation::Reoccupied]).see(FOUND);
    }
    assert_eq!(solo.see(vacated()).worker.gave_up_on(), Some(Cause::Crash));
}

#[test]
fn a_stop_ends_the_watch_on_a_vacated_pane_and_does_not_wait_for_ever() {
    let mut solo = with_no_relaunches();
    assert!(solo.see(vacated()).order(|worker, _| worker.stop(false)).retires());
    assert!(!solo.wait(SECOND).retires() && solo.worker.state() == WorkerState::Stopping);

    for stopped in [solo.clone().exit(Exit::Code(0)), solo.clone().wait_for_alarm()] {
        assert_eq!((stopped.worker.state(), stopped.worker.launch()), (WorkerState::Stopped, None));
    }
}
