//! A queue whose tasks fail alike.

use reveille_api::{Command, Query, view};
use reveille_core::TaskState::{Done, Failed, Queued};
use reveille_core::observation::Report;
use reveille_core::remedy::Reason;
use reveille_core::settings::QueueSpec;
use reveille_core::time::SECOND;
use reveille_core::{TaskId, TaskState};
use reveille_holder::protocol::Exit;

use crate::rig::{Rig, task};

const WORKERS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

fn with_backlog(workers: usize, tasks: usize, change: impl Fn(&mut QueueSpec)) -> Rig {
    let mut rig = Rig::with(&WORKERS[..workers], |settings| {
        for queue in settings.queues.values_mut() {
            queue.max_attempts = 3;
            change(queue);
        }
    });
    rig.add_all(vec![task(); tasks]);
    rig
}

fn no_database(id: TaskId) -> Report {
    Report::Fail(format!("task {id} cannot reach the database at port 5{id}: connection refused"))
}

/// Lets time pass, and ends each run as `report` says. Returns how many runs there were.
fn work(rig: &mut Rig, seconds: u32, report: impl Fn(TaskId) -> Report) -> usize {
    let mut runs = 0;
    for _ in 0..seconds.div_ceil(10) {
        rig.wait(SECOND * 10);
        while let Some((worker, id)) =
            WORKERS.iter().find_map(|name| Some((name, rig.running(name)?)))
        {
            rig.report(worker, report(id));
            runs += 1;
        }
    }
    runs
}

fn count(rig: &mut Rig, state: TaskState) -> u64 {
    let progress: view::Progress = rig.query(Query::Progress { ids: Vec::new() });
    progress.get(&state).copied().unwrap_or(0)
}

fn charged(rig: &mut Rig) -> usize {
    (1..=200).filter(|id| rig.task(TaskId(*id)).attempts > 0).count()
}

#[test]
fn two_hundred_tasks_that_fail_for_one_cause_spend_the_attempts_of_five() {
    for workers in [1, 8] {
        let mut rig = with_backlog(workers, 200, |_| {});

        let runs = work(&mut rig, 3600, no_database);

        assert_eq!(
            (count(&mut rig, Failed), count(&mut rig, Queued), charged(&mut rig)),
            (5, 195, 5)
        );
        // Five tasks have three runs each, some were under way already, and the rest are tries.
        assert!((15 + 4..=15 + workers + 7).contains(&runs), "{runs} runs");
        let [told] = &rig.told[..] else { panic!("{:#?}", rig.told) };
        let message = told["message"].as_str().unwrap();
        for words in ["connection refused", "hold_after_failures", "retry --queue default"] {
            assert!(message.contains(words), "{message}");
        }
        assert_eq!(rig.task(TaskId(200)).hold.unwrap().kind, Reason::Breaker);
        assert!(!rig.engine.is_healthy());
    }
}

#[test]
fn the_hold_outlasts_a_restart_and_ends_by_itself_with_its_cause() {
    let mut rig = with_backlog(2, 200, |_| {});
    work(&mut rig, 600, no_database);

    rig.restart();
    assert_eq!((rig.running("a"), rig.running("b")), (None, None));
    work(&mut rig, 900, |_| Report::Done("ok".into()));

    assert_eq!((count(&mut rig, Done), count(&mut rig, Failed)), (195, 5));
    assert!(rig.told_of("breaker")[1].contains("cleared"));
}

#[test]
fn retrying_the_queue_ends_the_hold_and_takes_every_failed_task() {
    let mut rig = with_backlog(1, 8, |_| {});
    let dependent = rig.add(&[TaskId(1)]);
    work(&mut rig, 40, no_database);
    assert_eq!(count(&mut rig, Failed), 6);

    let retried = rig.order(Command::RetryQueue("default".into())).unwrap();
    work(&mut rig, 1, |_| Report::Done("ok".into()));

    assert_eq!(retried, serde_json::json!(["1", "2", "3", "4", "5", dependent]));
    assert_eq!(count(&mut rig, Done), 9);
    let refusal = rig.order(Command::RetryQueue("defualt".into())).unwrap_err();
    assert!(refusal.message.contains("did you mean \"default\""));
}

#[test]
fn tasks_that_are_each_at_fault_cannot_hold_the_rest_for_ever() {
    let mut rig = with_backlog(1, 20, |_| {});

    work(&mut rig, 900, |id| if id.0 <= 7 { no_database(id) } else { Report::Done("ok".into()) });

    assert_eq!((count(&mut rig, Done), count(&mut rig, Failed)), (13, 7));
}

#[test]
fn failures_that_differ_or_have_successes_between_them_hold_nothing() {
    let reasons = [
        "no such file",
        "tests hang",
        "the API changed",
        "unclear task",
        "needs a design",
        "too big",
    ];
    let mut rig = with_backlog(1, 24, |queue| queue.max_attempts = 1);
    work(&mut rig, 1, |id| Report::Fail(reasons[id.0 as usize % reasons.len()].into()));
    assert_eq!(count(&mut rig, Failed), 24);

    let mut rig = with_backlog(1, 25, |queue| queue.max_attempts = 1);
    work(&mut rig, 1, |id| if id.0 % 5 == 0 { Report::Done("ok".into()) } else { no_database(id) });
    assert_eq!((count(&mut rig, Failed), rig.told_of("breaker").len()), (20, 0));
}

#[test]
fn a_queue_with_no_backlog_or_with_its_breaker_off_fails_its_tasks() {
    let mut rig = with_backlog(1, 5, |_| {});
    work(&mut rig, 60, no_database);
    rig.add(&[]);
    work(&mut rig, 60, no_database);
    assert_eq!((count(&mut rig, Failed), rig.told_of("breaker").len()), (6, 0));

    let mut rig = with_backlog(1, 30, |queue| queue.hold_after_failures = 0);
    work(&mut rig, 60, no_database);
    assert_eq!(count(&mut rig, Failed), 30);
}

#[test]
fn resume_has_a_task_tried_at_once() {
    let mut rig = with_backlog(1, 10, |_| {});
    work(&mut rig, 300, no_database);
    assert_eq!(rig.running("a"), None);

    rig.order(Command::Resume("a".into())).unwrap();

    assert!(rig.running("a").is_some());
}

#[test]
fn once_tasks_have_been_set_aside_alike_no_other_is() {
    let mut rig = Rig::with(&["a"], |settings| {
        settings.workers.values_mut().for_each(|spec| spec.heal.max_relaunches = 1000);
    });
    rig.add_all(vec![task(); 10]);
    let mut deaths = 0;
    for _ in 0..200 {
        rig.wait(SECOND * 10);
        if rig.running("a").is_some() {
            rig.exit("a", None, Exit::Signal(9));
            deaths += 1;
        }
    }
    assert!(deaths > 7, "{deaths}");
    assert_eq!((count(&mut rig, Failed), count(&mut rig, Queued)), (5, 5));
}
