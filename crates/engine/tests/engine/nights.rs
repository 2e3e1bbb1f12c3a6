//! A night from its terms to its report, and a rest that pages nobody.

use std::time::Duration;

use reveille_api::view::{Doctor, Status};
use reveille_api::{Command, NewTask, Query};
use reveille_core::TaskState::{Blocked, Done, Queued, Running};
use reveille_core::hours::Hours;
use reveille_core::night::NightTerms;
use reveille_core::observation::Report;
use reveille_core::remedy::Reason;
use reveille_core::schedule::ScheduleSpec;
use reveille_core::settings::AccountSpec;
use reveille_core::task::Terms;
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{Kind, Settings, TaskId};

use crate::rig::{Rig, task};

fn terms(rig: &Rig, length: Duration) -> Command {
    let terms = NightTerms { until: rig.now + length, leave: None, spend: None };
    Command::BeginNight { terms, usage: Default::default() }
}

fn begin(rig: &mut Rig, length: Duration) {
    rig.order(terms(rig, length)).unwrap();
}

fn finish_after(rig: &mut Rig, span: Duration) {
    rig.wait(span);
    rig.report("w", Report::Done("built".into()));
}

/// The rig's clock begins at 08:00.
fn working_only(hours: &str, settings: &mut Settings) {
    let hours = Hours::new(hours, Some("UTC")).ok();
    settings.accounts.insert("command".into(), AccountSpec { hours, ..AccountSpec::default() });
}

#[test]
fn near_the_end_only_a_task_that_its_queues_history_has_time_for_starts() {
    let mut rig = Rig::with(&["w"], |settings| {
        settings.queues.insert("quick".into(), Default::default());
        settings.workers.get_mut("w").unwrap().queues.push("quick".into());
    });
    begin(&mut rig, MINUTE * 25);
    let [_, _, late] = [(); 3].map(|()| rig.add(&[]));
    let untried = rig.add_all(vec![NewTask { queue: Some("quick".into()), ..task() }])[0];

    finish_after(&mut rig, MINUTE * 10);
    finish_after(&mut rig, MINUTE * 10);

    let hold = rig.task(late).hold.unwrap();
    assert_eq!((hold.kind, rig.running("w")), (Reason::Night, Some(untried)));
    assert!(hold.reason.contains("had 5m left") && hold.reason.contains("takes 10m"), "{hold:?}");
}

#[test]
fn the_end_kills_no_turn_and_leaves_what_waited_until_a_person_takes_it_up() {
    let mut rig = Rig::new();
    begin(&mut rig, MINUTE * 5);
    let (running, queued) = (rig.add(&[]), rig.add(&[]));
    let blocked = rig.add(&[running]);
    rig.restart();

    rig.wait(MINUTE * 5 + SECOND);

    assert_eq!(rig.state(running), Running);
    let [report] = rig.told_of("night")[..] else { panic!("{:?}", rig.told) };
    assert!(report.starts_with("The night has ended") && report.contains("2 tasks left for later"));
    assert!(rig.engine.has_night_work());
    finish_after(&mut rig, MINUTE);
    rig.wait(HOUR * 30);
    assert!(rig.told_of("night")[1].starts_with("The night's last work is over: 1 done"));
    assert_eq!([running, queued, blocked].map(|id| rig.state(id)), [Done, Blocked, Blocked]);
    assert_eq!(
        (rig.query::<Doctor>(Query::Doctor).healthy, rig.told.len(), rig.engine.has_night_work()),
        (true, 2, false)
    );
    let added = rig.add(&[]);
    assert_eq!(rig.running("w"), Some(added));
    rig.order(Command::EndNight).unwrap();
    assert_eq!([queued, blocked].map(|id| rig.state(id)), [Queued; 2]);
}

#[test]
fn a_task_that_fails_after_the_end_has_its_next_attempt_left_for_later() {
    let mut rig = Rig::with(&["w"], |settings| {
        settings.queues.values_mut().for_each(|queue| queue.max_attempts = 3)
    });
    begin(&mut rig, MINUTE);
    let id = rig.add(&[]);
    rig.wait(MINUTE * 2);

    rig.report("w", Report::Fail("no luck".into()));
    rig.wait(MINUTE);

    assert_eq!((rig.state(id), rig.running("w")), (Blocked, None));
    rig.order(Command::Retry(id)).unwrap();
    assert_eq!(rig.running("w"), Some(id));
}

#[test]
fn a_schedules_task_is_not_left_to_hold_up_its_later_runs() {
    let mut rig = Rig::with(&["w"], |settings| {
        working_only("10:00-20:00", settings);
        let (cron, text, zone) = ("@hourly".into(), "work".into(), Some("UTC".into()));
        let terms = Terms { schedule: Some("hourly".into()), ..Terms::default() };
        settings.schedules.insert("hourly".into(), ScheduleSpec { cron, zone, text, terms });
    });
    begin(&mut rig, MINUTE * 90);

    rig.wait(HOUR * 2 + MINUTE);

    assert_eq!(rig.running("w"), Some(TaskId(1)));
}

#[test]
fn a_night_that_ends_while_no_daemon_runs_starts_nothing_afterwards() {
    let mut rig = Rig::with(&["w"], |settings| working_only("10:00-20:00", settings));
    begin(&mut rig, HOUR * 3);
    let id = rig.add(&[]);

    rig.now = rig.now + HOUR * 4;
    rig.restart();

    assert_eq!((rig.state(id), rig.told_of("night").len()), (Blocked, 1));
}

#[test]
fn the_report_goes_once_nothing_can_run_and_again_only_if_more_has() {
    let mut rig = Rig::with(&["w"], |settings| working_only("09:00-20:00", settings));
    rig.add(&[]);
    begin(&mut rig, HOUR * 8);
    rig.wait(HOUR);
    assert!(rig.told.is_empty() && rig.engine.has_night_work(), "{:?}", rig.told);

    finish_after(&mut rig, MINUTE);
    rig.wait(MINUTE);

    assert!(rig.told_of("night")[0].starts_with("Nothing is left that can run tonight: 1 done"));
    assert!(!rig.engine.has_night_work() && rig.query::<Status>(Query::Status).night.is_some());
    rig.add(&[]);
    finish_after(&mut rig, MINUTE);
    rig.restart();
    rig.wait(HOUR * 8);
    assert!(matches!(rig.told_of("night")[..], [_, last] if last.contains(": 2 done")));
    assert_eq!(rig.events(Kind::NightEnded).len(), 1);
}

#[test]
fn a_queue_that_waits_all_day_for_its_hours_is_healthy_before_and_after_they_begin() {
    let mut rig = Rig::with(&["w"], |settings| working_only("22:00-07:30", settings));
    let (first, _) = (rig.add(&[]), rig.add(&[]));

    rig.wait(HOUR * 14 - SECOND);
    assert_eq!((rig.running("w"), rig.query::<Doctor>(Query::Doctor).healthy), (None, true));
    rig.wait(MINUTE * 2);

    assert_eq!((rig.running("w"), &rig.told[..]), (Some(first), &[][..]));
}

#[test]
fn an_agent_can_neither_set_terms_nor_lift_them() {
    let mut rig = Rig::new();
    begin(&mut rig, HOUR);
    rig.add(&[]);
    for command in [terms(&rig, HOUR * 9), Command::EndNight] {
        assert!(rig.order_from("w", command).is_err());
    }
    assert_eq!(rig.query::<Status>(Query::Status).night.unwrap().until, rig.now + HOUR);
}
