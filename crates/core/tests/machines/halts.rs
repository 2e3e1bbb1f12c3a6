//! An agent that was ended while the store took no writes, and the record that is made of it later.

use reveille_core::action::Grounds;
use reveille_core::observation::{Exit, Report};
use reveille_core::time::{HOUR, MINUTE};
use reveille_core::{Kind, Log, Observation, TaskState, Worker, WorkerState};

use crate::solo::{Solo, completed, now, usual};

/// An hour later the store is back, and one step takes in `journal`, the halt and the exit.
fn halt(solo: &mut Solo, grounds: Grounds, journal: Vec<Observation>) {
    let warrant = solo.worker.warrant_to_halt(grounds).unwrap();
    solo.now = solo.now + HOUR;
    solo.make(|worker, step| {
        journal.into_iter().for_each(|each| worker.observe(each, step));
        worker.halted(warrant, step);
        worker.observe(Observation::Exited { exit: Exit::Lost, last_words: String::new() }, step);
    });
    let kills = solo.events.iter().filter(|event| event.kind == Kind::AgentKilled);
    assert_eq!(Vec::from_iter(kills.map(|kill| kill.detail("warrant"))), [Some(grounds)]);
    assert_eq!((solo.logged(Kind::WorkerFault), solo.worker.relaunches()), (None, 0));
}

/// One death would set its task aside, and the task has a minute.
fn at_work(one_shot: bool) -> Solo {
    let mut solo = Solo::working(|spec| spec.one_shot = one_shot);
    (solo.queue.max_attempts, solo.queue.max_time) = (1, Some(MINUTE));
    solo
}

#[test]
fn a_halt_for_an_order_is_a_kill_that_costs_the_task_nothing() {
    for one_shot in [false, true] {
        let mut solo = at_work(one_shot);
        solo.task.as_mut().unwrap().cancel(&mut Log::at(now())).unwrap();
        halt(&mut solo, Grounds::Cancelled, Vec::new());
        assert_eq!((solo.task().state(), solo.worker.lease()), (TaskState::Cancelled, None));

        let mut solo = at_work(one_shot);
        solo.worker.restart(true, &mut Log::at(now()));
        halt(&mut solo, Grounds::RestartNow, Vec::new());
        assert_eq!((solo.task().state(), solo.task().attempts), (TaskState::Running, 1));
        assert_eq!((solo.worker.launch().is_some(), solo.kills()), (true, None));

        let mut solo = at_work(one_shot);
        solo.worker.stop(true);
        halt(&mut solo, Grounds::DownNow, Vec::new());
        assert_eq!(solo.task().state(), TaskState::Queued);
        assert_eq!(solo.worker.state(), WorkerState::Stopped);
    }
}

#[test]
fn a_halt_for_time_fails_the_task_unless_its_agent_had_finished() {
    let mut solo = at_work(false);
    halt(&mut solo, Grounds::TimeLimit, Vec::new());
    assert_eq!(solo.task().result(), Some("it ran past its queue's max_time of 1m"));

    let mut solo = at_work(false);
    let (lease, report) = (solo.worker.lease(), Report::Done("built".into()));
    halt(&mut solo, Grounds::TimeLimit, vec![Observation::Reported { lease, report }]);
    assert_eq!(solo.task().state(), TaskState::Done);

    let mut solo = at_work(false);
    let ended = Observation::TurnEnded { outcome: completed(), more: false };
    halt(&mut solo, Grounds::TimeLimit, vec![ended]);
    assert_eq!(solo.task().state(), TaskState::Running);
}

#[test]
fn a_warrant_is_for_one_launch() {
    assert_eq!(Worker::new("w".into(), now()).warrant_to_halt(Grounds::DownNow), None);
    let mut solo = Solo::working(usual);
    let warrant = solo.worker.warrant_to_halt(Grounds::RestartNow).unwrap();
    solo.replace_agent().make(|worker, step| worker.halted(warrant, step));
    assert_eq!(solo.events, []);
}

#[test]
fn a_time_limit_is_known_while_the_clock_runs() {
    let limit = |solo: &Solo| solo.worker.time_limit(solo.task(), &solo.queue);
    let mut solo = at_work(false);
    assert_eq!(limit(&solo), Some(now() + MINUTE));
    assert_eq!(limit(solo.clone().report(Report::Done("built".into()))), None);
    assert_eq!(limit(solo.report(Report::Ask("Which?".into())).complete()), None);
}
