//! The edges of faults, gates and their remedies.

use std::time::Duration;

use reveille_core::action::Grounds;
use reveille_core::observation::{Exit, Fault, Obstacle, Outcome, Remains, Vitals};
use reveille_core::remedy::{Reason, Wake};
use reveille_core::task::Note;
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::worker::Duty;
use reveille_core::{Action, Kind, Log, Observation, TaskState, Worker, WorkerState};

use crate::solo::{SWEPT, Solo, in_a_pane, now, obstructed, resident, usual};

#[test]
fn a_turn_that_nobody_of_ours_stopped_is_a_fault_unless_a_person_shares_the_agent() {
    assert_eq!(
        Solo::working(usual).end_turn(Outcome::Interrupted).held_for(),
        Some(Reason::Overloaded)
    );
    let interrupted = Note::Interrupted { by: "it was interrupted".into() };
    assert_eq!(
        Solo::working(in_a_pane).end_turn(Outcome::Interrupted).said().unwrap().notes,
        [interrupted]
    );
    assert_eq!(Solo::idle(in_a_pane).reply().end_turn(Outcome::Interrupted).said(), None);
}

#[test]
fn an_obstacle_keeps_its_start_and_gives_way_to_an_order_unless_it_may_hide_work() {
    let mut solo = Solo::working(in_a_pane);
    let since = |solo: &mut Solo, obstacle| {
        solo.wait(SECOND)
            .see(obstructed(obstacle))
            .worker
            .hold()
            .unwrap()
            .since
            .since(now())
            .as_secs()
    };
    assert_eq!(
        [Obstacle::Dialog, Obstacle::Dialog, Obstacle::Person]
            .map(|obstacle| since(&mut solo, obstacle)),
        [1, 1, 3]
    );

    let restart: fn(&mut Worker, &mut Log) = |worker, log| worker.restart(false, log);
    for order in [restart, |worker, _| worker.stop(false)] {
        let mut solo = Solo::working(in_a_pane);
        let grounds = solo.see(obstructed(Obstacle::Dialog)).order(order).kills().unwrap();
        assert!(!solo.retires() && solo.logged(Kind::AgentKilled).is_some());
        assert_eq!(grounds.is_for_good(), solo.worker.duty() == Duty::Stop);
        assert_eq!(solo.wait(SECOND * 10).kills(), Some(Grounds::WouldNotExit));

        assert!(Solo::idle(in_a_pane).see(obstructed(Obstacle::Unreadable)).order(order).retires());
        assert!(
            !Solo::working(in_a_pane).see(obstructed(Obstacle::Unreadable)).order(order).retires()
        );
    }
}

#[test]
fn a_pane_shows_what_is_left_of_its_agent() {
    for (remains, state) in [
        (Remains::Shell, WorkerState::DeadShell),
        (Remains::Nothing, WorkerState::Absent),
        (Remains::DeadPane, WorkerState::Dead),
    ] {
        assert_eq!(
            Solo::working(in_a_pane).replace_agent().exit(Exit::Left(remains)).worker.state(),
            state
        );
    }
}

#[test]
fn a_clock_that_is_set_back_costs_a_task_nothing_and_delays_no_remedy() {
    let skip_back = |solo: &mut Solo| {
        let then = std::mem::replace(&mut solo.now, now() - HOUR);
        solo.order(|worker, log| worker.skip_time(then, log.now())).alarm
    };
    let mut solo = Solo::working(usual);
    solo.queue.max_time = Some(MINUTE * 3);
    assert_eq!(skip_back(solo.wait(MINUTE)), Some(now() - HOUR + MINUTE * 2));
    skip_back(solo.meet(Fault::Overloaded));
    assert!(solo.said().is_none(), "the clock has not moved");
    solo.now = now();
    skip_back(&mut solo);
    assert!(solo.said().is_some());
    assert_eq!(
        skip_back(Solo::idle(usual).see([1, 0].map(Observation::Background))),
        Some(now() - HOUR + SECOND * 2)
    );
}

#[test]
fn a_tenth_of_a_core_is_not_work() {
    for (cpu, stalled) in [(30_000, true), (30_001, false)] {
        let vitals =
            |ms| [Observation::Vitals(Vitals { cpu: Duration::from_millis(ms), suspended: false })];
        let mut solo = Solo::working(in_a_pane);
        solo.wait_for_alarm().see(vitals(0)).wait_for_alarm().see(vitals(cpu));
        assert_eq!(solo.actions.contains(&Action::Interrupt), stalled);
        let by = if stalled { "it made no progress for too long" } else { "it was interrupted" };
        assert_eq!(
            solo.end_turn(Outcome::Interrupted).said().unwrap().notes,
            [Note::Interrupted { by: by.into() }]
        );
    }
}

#[test]
fn a_suspended_command_is_killed_at_its_first_stall() {
    let vitals = || [Observation::Vitals(Vitals { cpu: Duration::ZERO, suspended: true })];
    let mut solo = Solo::working(|spec| spec.one_shot = true);
    solo.wait_for_alarm().see(vitals()).wait_for_alarm().see(vitals());
    assert!(
        solo.kills().is_some()
            && solo.logged(Kind::WorkerRemedy).unwrap().message.starts_with("relaunching")
    );
}

#[test]
fn a_conversation_that_went_on_after_compacting_is_compacted_again() {
    for (replies, compacts) in [(19, false), (20, true)] {
        let mut solo = Solo::working(usual);
        solo.meet(Fault::ContextFull).complete().see(vec![Observation::Replied; replies]);
        assert_eq!(solo.meet(Fault::ContextFull).actions.contains(&Action::Compact), compacts);
    }
}

#[test]
fn an_answer_ends_the_backoff_of_an_overload_and_not_of_another_error() {
    for (fault, wait, since) in [(Fault::Overloaded, 2, 2), (Fault::Other, 4, 2)] {
        let mut solo = Solo::working(usual);
        let hold =
            solo.meet(fault).wait_for_alarm().reply().meet(fault).worker.hold().unwrap().clone();
        assert_eq!(
            (hold.wake, hold.since),
            (Wake::At(solo.now + SECOND * wait), now() + SECOND * since)
        );
    }
}

#[test]
fn a_task_that_has_not_begun_is_not_kept_through_a_long_wait() {
    for (seconds, state) in [(5, TaskState::Running), (6, TaskState::Queued)] {
        let mut solo = Solo::idle(|spec| spec.heal.backoff = SECOND * seconds);
        assert_eq!(solo.add_task().meet(Fault::Overloaded).task().state(), state);
    }
}

#[test]
fn an_agent_that_cannot_clear_is_replaced_and_no_person_is_said_to_have_asked() {
    let mut solo = Solo::working(usual);
    solo.finish().see(SWEPT).end_turn(Outcome::Failed { reason: String::new() });
    assert!(solo.retires() && !solo.worker.is_restarting());
    let retired = solo.logged(Kind::AgentRetired).unwrap();
    assert_eq!(retired.message, "it could not clear its conversation");
}

#[test]
fn a_gate_says_who_tries_and_whether_credentials_could_open_it() {
    for (fault, credentials) in
        [(Fault::NoCredit, true), (Fault::UsageLimit { resets_at: None }, false)]
    {
        let mut solo = Solo::working(usual);
        let open = solo.account.clone();
        assert!(
            !solo.see([Observation::Spent(1.0.into())]).account.gate_differs(&open)
                && !open.is_closed()
        );
        let closed = solo.meet(fault).account.clone();
        assert_eq!(
            (closed.is_closed(), closed.awaits_credentials(), closed.canary()),
            (true, credentials, None)
        );
        solo.account.try_now(now());
        assert_eq!(solo.wait(Duration::ZERO).account.canary(), Some(&"a".into()));
        assert!(closed.gate_differs(&open) && solo.account.gate_differs(&closed));
    }
}

#[test]
fn a_reset_within_six_hours_is_not_told_at_once() {
    for (ahead, told_in) in
        [(HOUR * 6, HOUR * 6 + MINUTE * 30), (HOUR * 6 + SECOND, Duration::ZERO)]
    {
        let mut solo = Solo::working(usual);
        solo.meet(Fault::UsageLimit { resets_at: Some(now() + ahead) });
        assert_eq!(solo.worker.hold().unwrap().escalates_at, now() + told_in);
    }
}

#[test]
fn a_warning_is_logged_again_once_its_window_has_reset() {
    let mut solo = Solo::working(usual);
    let warned = [0, 1, 60].map(|minutes| {
        let warning = Observation::NearLimit { used_percent: None, resets_at: Some(now() + HOUR) };
        solo.now = now() + MINUTE * minutes;
        solo.see([warning]).logged(Kind::AccountWarning).is_some()
    });
    assert_eq!(warned, [true, false, true]);
}

#[test]
fn a_warnings_reset_is_believed_within_reason() {
    for (stated, taken) in [(HOUR * 5, HOUR * 5), (HOUR * 24 * 40, HOUR)] {
        let warning =
            Observation::NearLimit { used_percent: None, resets_at: Some(now() + stated) };
        assert_eq!(
            Solo::working(usual).see([warning]).account.warning.unwrap().resets_at,
            now() + taken
        );
    }
}

#[test]
fn a_worker_that_mends_its_login_waits_for_a_limit_that_another_has_met() {
    let mut solo = Solo::working(usual);
    assert!(
        solo.meet(Fault::StaleLogin).worker.awaits_credentials()
            && !Solo::idle(usual).worker.awaits_credentials()
    );
    let mut other = solo.colleague();
    other.add_task().meet(Fault::UsageLimit { resets_at: Some(now() + HOUR) });
    solo.account = other.account;
    assert_eq!(solo.replace_agent().said(), None);
}

#[test]
fn logins_are_mended_one_at_a_time() {
    let mut solo = Solo::working(usual);
    let mut other = solo.meet(Fault::StaleLogin).colleague();
    assert_eq!(other.add_task().meet(Fault::StaleLogin).kills(), None);
    assert!(
        other
            .worker
            .hold()
            .unwrap()
            .detail
            .ends_with("another worker of its account is trying first")
    );
}

#[test]
fn a_canary_that_is_paused_stands_down() {
    for fault in [Fault::NoCredit, Fault::StaleLogin] {
        let mut solo = Solo::idle(resident);
        solo.tell("Go.").meet(fault).account.try_now(now());
        assert!(solo.wait(SECOND).account.canary().is_some());
        assert_eq!(
            solo.order(Worker::pause).exit(Exit::Signal(15)).account.canary(),
            None,
            "{fault:?}"
        );
    }
}

#[test]
fn a_conversation_with_no_name_cannot_be_compacted() {
    let mut solo = Solo::idle(usual);
    assert!(
        solo.add_task()
            .meet(Fault::ContextFull)
            .logged(Kind::WorkerRemedy)
            .unwrap()
            .message
            .starts_with("starting a fresh")
    );
}

#[test]
fn a_hold_never_names_a_time_that_has_passed() {
    assert_eq!(Solo::starting(usual).worker.hold().unwrap().wake, Wake::At(now() + SECOND * 10));
    let mut solo = Solo::working(|spec| spec.heal.max_relaunches = 0);
    assert_eq!(solo.exit(Exit::Lost).worker.hold().unwrap().wake, Wake::At(now() + MINUTE * 15));
    let mut solo = Solo::working(usual);
    solo.meet(Fault::Overloaded).see([Observation::TurnStarted]);
    assert_eq!(
        [1, 1].map(|seconds| solo.wait(SECOND * seconds).worker.hold().unwrap().wake),
        [Wake::At(now() + SECOND * 2), Wake::OnEvent]
    );
}

#[test]
fn a_death_between_turns_is_the_tasks_only_if_its_background_work_was_running() {
    for (background, state) in [(0, TaskState::Running), (1, TaskState::Failed)] {
        let mut solo = Solo::working(usual);
        solo.queue.max_attempts = 1;
        solo.see([Observation::Background(background)])
            .meet(Fault::Overloaded)
            .exit(Exit::Signal(9));
        assert_eq!(solo.task().state(), state);
    }
}

#[test]
fn a_task_pays_for_the_time_to_its_agents_death_unless_nobody_knows_when_that_was() {
    for (exit, left) in [(Exit::Signal(9), 1), (Exit::Lost, 3)] {
        let mut solo = Solo::working(usual);
        (solo.queue.max_time, solo.now) = (Some(MINUTE * 3), now() + MINUTE * 2);
        assert_eq!(
            solo.exit(exit).see([Observation::Ready]).alarm,
            Some(now() + MINUTE * (2 + left))
        );
    }
}

#[test]
fn a_worker_that_shows_its_fault_keeps_the_deadlines_for_its_agents_start_and_exit() {
    let mut solo = Solo::working(usual);
    solo.meet(Fault::StaleLogin).exit(Exit::Signal(15));
    assert_eq!(solo.held_for(), Some(Reason::StaleLogin));
    assert_eq!(solo.alarm, Some(now() + SECOND * 10), "it never says that it is ready");

    let mut solo = Solo::working(usual);
    solo.meet(Fault::Overloaded);
    solo.now = solo.alarm.unwrap();
    assert!(solo.order(|worker, log| worker.restart(false, log)).retires());
    assert_eq!(solo.held_for(), Some(Reason::Overloaded));
    assert_eq!(solo.wait_for_alarm().kills(), Some(Grounds::WouldNotExit));
}
