//! What a worker records, what a person orders it to do, and how it passes from task to task.

use std::time::Duration;

use reveille_core::money::Price;
use reveille_core::observation::{Exit, Fault, Outcome, Report};
use reveille_core::settings::{Finish, WorkerSpec};
use reveille_core::task::{Decision, Dependencies, Note};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::worker::Duty;
use reveille_core::{Action, Kind, Log, Observation, TaskState, Tokens, Worker, WorkerState};

use crate::solo::{SWEPT, Solo, completed, in_a_pane, keeping, now, resident, usual};

#[test]
fn what_an_agent_tells_of_itself_is_kept() {
    let mut solo = Solo::starting(|spec| {
        spec.price = Some(Price { input: 1.0.into(), output: 2.0.into(), cached_input: None })
    });
    let (launch, tokens) =
        (solo.worker.launch().unwrap(), Tokens { input: 1_000_000, output: 1_000_000 });
    assert!(matches!(solo.actions[..], [Action::Launch { launch: its, .. }] if its == launch));
    solo.wait(SECOND).see([
        Observation::Started { pid: 7 },
        Observation::Version("2.0".into()),
        Observation::Ready,
    ]);
    solo.add_task().see([
        Observation::Unrecognised,
        Observation::Unrecognised,
        Observation::Used { tokens, cached: 0 },
        Observation::Used { tokens, cached: 0 },
    ]);
    let worker = &solo.worker;
    assert_eq!(
        (worker.agent_pid(), worker.version(), worker.unrecognised(), worker.since()),
        (Some(7), Some("2.0"), 2, solo.now)
    );
    assert_eq!((solo.task().tokens.input, solo.task().cost), (2_000_000, 6.0.into()));
    assert_eq!(solo.complete().logged(Kind::TurnEnded).unwrap().details["cost_usd"], 6.0);
    assert_eq!(
        solo.see([Observation::Swept { ended: 2 }]).logged(Kind::LeftoversEnded).unwrap().message,
        "ended what was left running: 2 programs"
    );
}

#[test]
fn a_stop_outlasts_up_and_a_start_waits_for_it() {
    let mut solo = Solo::idle(usual);
    assert!(solo.order(|worker, log| worker.switch(true, false, log)).events.is_empty());
    solo.order(|worker, log| worker.switch(false, false, log)).exit(Exit::Code(0));
    assert!(!solo.order(Worker::serve).worker.is_dependable());
    assert_eq!(
        solo.order(|worker, log| worker.switch(true, true, log)).worker.state(),
        WorkerState::Stopped
    );
    assert!(solo.worker.is_dependable());
    assert_eq!(solo.order(Worker::serve).worker.state(), WorkerState::Starting);
}

#[test]
fn a_worker_that_has_left_the_config_takes_no_order() {
    let mut solo = Solo::idle(usual);
    assert!(solo.order(|worker, _| worker.leave()).retires());
    solo.order(|worker, log| worker.switch(false, false, log))
        .order(|worker, _| worker.stop(false));
    assert_eq!((solo.worker.duty(), solo.worker.is_dependable()), (Duty::Leave, false));
}

#[test]
fn a_silent_hosts_workers_are_unknown_unless_they_had_stopped() {
    let (mut idle, mut stopped) = (Solo::idle(usual), Solo::idle(usual));
    stopped.order(|worker, _| worker.stop(false)).exit(Exit::Code(0));
    for (solo, state) in [(&mut idle, WorkerState::Unknown), (&mut stopped, WorkerState::Stopped)] {
        solo.worker.fall_silent(&mut Log::at(now()));
        assert_eq!(
            (solo.worker.state(), solo.worker.is_dependable()),
            (state, state == WorkerState::Stopped)
        );
    }
}

#[test]
fn a_worker_with_no_agent_stops_without_its_holder() {
    for (one_shot, state) in [(true, WorkerState::Stopped), (false, WorkerState::Unknown)] {
        let mut solo = Solo::idle(|spec| spec.one_shot = one_shot);
        assert_eq!(
            solo.order(|worker, _| worker.lose_contact(now())).wait(MINUTE).worker.state(),
            WorkerState::Unknown
        );
        assert_eq!(solo.order(|worker, _| worker.stop(false)).worker.state(), state);
    }
}

#[test]
fn a_restart_and_a_reload_wait_for_background_work() {
    let restart: fn(&mut Solo) = |solo| solo.worker.restart(false, &mut Log::at(now()));
    for change in [restart, |solo| solo.spec.digest = 1] {
        let mut solo = Solo::idle(usual);
        change(solo.see([Observation::Background(1)]));
        assert!(!solo.wait(MINUTE).retires() && !solo.see([Observation::Background(0)]).retires());
        assert!(solo.wait(SECOND * 2).retires());
        assert_eq!(solo.worker.is_restarting(), solo.spec.digest == 0);
        assert!(!solo.replace_agent().worker.is_restarting());
    }
}

#[test]
fn an_idle_agent_is_parked_and_woken_on_demand() {
    let parked = |spec: &mut WorkerSpec| spec.heal.idle_timeout = Some(HOUR);
    let mut solo = Solo::idle(parked);
    solo.wait(MINUTE).tell("Hello.").reply().complete();
    assert!(!solo.wait(HOUR - SECOND).retires() && solo.wait(SECOND).retires());
    assert_eq!(
        (solo.exit(Exit::Code(0)).wait(HOUR).worker.state(), solo.worker.launch()),
        (WorkerState::Idle, None)
    );
    let mut unparked = solo.clone();
    unparked.spec.heal.idle_timeout = None;
    assert!(
        unparked.wait(SECOND).worker.launch().is_some()
            && solo.add_task().worker.launch().is_some()
    );

    assert!(!Solo::idle(parked).see([Observation::Background(1)]).wait(HOUR).retires());
    assert!(
        !Solo::idle(|spec| [parked, in_a_pane].iter().for_each(|change| change(spec)))
            .wait(HOUR)
            .retires()
    );
}

#[test]
fn only_a_resident_is_told_to_continue() {
    let mut solo = Solo::idle(resident);
    solo.tell("Begin.").reply().complete().spec.heal.continue_after = Some(HOUR);
    assert_eq!(solo.wait(HOUR - SECOND).said(), None);
    assert_eq!(solo.wait(SECOND).said().unwrap().notes, [Note::Continue]);
    assert_eq!(Solo::idle(|spec| spec.heal.continue_after = Some(HOUR)).wait(HOUR).said(), None);
}

#[test]
fn a_turn_with_another_behind_it_finishes_nothing() {
    let mut solo = Solo::working(|spec| spec.finish = Finish::Turn);
    solo.see([Observation::TurnEnded { outcome: completed(), more: true }]).meet(Fault::Overloaded);
    assert_eq!(solo.task().state(), TaskState::Running);
}

#[test]
fn a_report_with_no_text_has_the_whole_of_the_last_words() {
    let (mut solo, last_words) = (Solo::working(usual), "x".repeat(9000));
    solo.report(Report::Done(String::new())).end_turn(Outcome::Completed { last_words });
    assert_eq!(solo.task().result().unwrap().len(), 9000);
}

#[test]
fn a_conversation_stays_with_its_account() {
    let mut solo = Solo::working(usual);
    solo.order(|worker, _| worker.stop(true)).exit(Exit::Signal(15)).spec.account = "other".into();
    assert!(solo.order(Worker::serve).see([Observation::Ready]).said().unwrap().brief);
}

#[test]
fn background_work_is_waited_for_so_long_and_then_stopped() {
    let mut solo = Solo::working(usual);
    solo.see([Observation::Background(1)]).complete();
    assert_eq!(
        solo.clone()
            .tell("Hello.")
            .said()
            .map(|prompt| (prompt.notes.len(), prompt.messages.len())),
        Some((0, 1))
    );
    assert_eq!(solo.wait(HOUR - SECOND).said(), None);
    assert_eq!(solo.wait(SECOND).said().unwrap().notes, [Note::Nudge]);

    assert_eq!(solo.finish().wait(SECOND * 5).actions, [Action::StopBackground]);
    assert_eq!(solo.alarm, Some(solo.now + SECOND * 5));
    assert!(solo.wait_for_alarm().retires());
}

#[test]
fn leftovers_have_a_grace_unless_their_task_was_taken_away() {
    let sweep = |grace| Action::Sweep { grace };
    assert_eq!(Solo::working(usual).finish().actions, [Action::Lease(None), sweep(SECOND * 5)]);
    let mut solo = Solo::working(usual);
    solo.task.as_mut().unwrap().cancel(&mut Log::at(now())).unwrap();
    assert!(solo.end_turn(Outcome::Interrupted).actions.contains(&sweep(Duration::ZERO)));
}

#[test]
fn a_kept_conversation_takes_its_task_back_after_a_down() {
    let mut solo = Solo::working(keeping);
    solo.order(|worker, _| worker.stop(true)).exit(Exit::Signal(15));
    assert!(!solo.order(Worker::serve).see([Observation::Ready]).said().unwrap().brief);
}

#[test]
fn limits_run_from_the_first_word_to_the_report() {
    let mut solo = Solo::idle(usual);
    (solo.queue.max_time, solo.queue.max_cost) = (Some(MINUTE), Some(1.0.into()));
    assert_eq!(solo.add_task().alarm, Some(now() + MINUTE));
    solo.report(Report::Done("built".into())).see([Observation::Spent(2.0.into())]).wait(HOUR);
    assert_eq!(solo.complete().task().state(), TaskState::Done);
}

#[test]
fn a_worker_that_has_started_is_not_started_again() {
    let mut solo = Solo::working(usual);
    assert!(solo.order(Worker::serve).events.is_empty());
}

#[test]
fn only_the_end_of_background_work_is_followed_by_a_calm() {
    for (counts, state) in
        [([0, 0], WorkerState::Idle), ([2, 1], WorkerState::Idle), ([1, 0], WorkerState::Working)]
    {
        assert_eq!(
            Solo::idle(usual).see(counts.map(Observation::Background)).worker.state(),
            state
        );
    }
}

#[test]
fn a_conversation_that_an_agent_names_between_turns_is_not_its_tasks() {
    let mut solo = Solo::idle(usual);
    solo.add_task().meet(Fault::Overloaded).see([Observation::Conversation("other".into())]);
    assert_eq!(solo.task().conversation, None);
}

#[test]
fn a_late_reply_does_not_pass_for_the_next_attempts() {
    let mut solo = Solo::idle(keeping);
    let (task, mut log) = (solo.add_task().task.as_mut().unwrap(), Log::at(now()));
    task.cancel(&mut log).and(task.retry(Dependencies::Done, &mut log)).unwrap();
    solo.see([Observation::Replied]).end_turn(Outcome::Interrupted).see(SWEPT).complete();
    assert!(matches!(solo.said().unwrap().notes[..], [Note::Retry { .. }]));
}

#[test]
fn a_task_that_comes_back_is_not_taken_up_in_another_conversation() {
    let mut solo = Solo::working(usual);
    solo.report(Report::Ask("Which?".into())).complete().wait_for_alarm().see(SWEPT).complete();
    solo.tell("Hello.").see([Observation::Conversation("other".into())]).complete();
    let task = solo.task.as_mut().unwrap();
    task.decide(Decision::Approve, Dependencies::Done, &mut Log::at(now())).unwrap();
    assert!(solo.wait(SECOND).retires());
}

#[test]
fn launches_are_numbered_from_the_clock_and_a_warrant_names_its_own() {
    let mut solo = Solo::idle(usual);
    let launch = solo.replace_agent().worker.launch().unwrap();
    assert_eq!(launch.0, now().as_millis() as u64 + 1);
    solo.order(|worker, log| worker.restart(true, log));
    assert!(matches!(solo.actions[..], [Action::Kill(warrant)] if warrant.launch() == launch));
}
