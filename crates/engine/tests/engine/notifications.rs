//! What reaches a person.

use reveille_api::view::Report as Summary;
use reveille_api::{Command, Query, Subject};
use reveille_core::observation::Report;
use reveille_core::task::Decision;
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{Kind, TaskState};
use reveille_holder::protocol::Exit;

use crate::rig::{Rig, task};

fn inbox(rig: &mut Rig) -> Vec<String> {
    rig.inbox().into_iter().map(|item| item.subject).collect()
}

#[test]
fn a_notification_whose_first_try_is_under_way_outlives_its_daemon() {
    let mut rig = Rig::new();
    rig.route_answers = false;
    rig.add(&[]);
    rig.report("w", Report::Ask("Which?".into()));
    assert_eq!((rig.events(Kind::IncidentOpened).len(), rig.told.len()), (1, 0));

    rig.route_answers = true;
    rig.restart();

    assert!(rig.told_of("needs-human")[0].contains("Which?"));
}

#[test]
fn each_of_two_failures_is_told_and_stays_in_the_inbox_until_it_is_retried() {
    let mut rig = Rig::new();
    let [first, _] = [(); 2].map(|()| rig.add(&[]));
    rig.report("w", Report::Fail("the first reason".into()));
    rig.report("w", Report::Fail("the second reason".into()));
    rig.wait(SECOND);

    let [one, two] = rig.told_of("failed")[..] else { panic!("{:?}", rig.told) };
    assert!(
        one.contains("task 1 failed: the first reason")
            && two.contains("task 2 failed: the second reason")
    );
    assert_eq!(inbox(&mut rig), ["task 1", "task 2"]);
    rig.order(Command::Retry(first)).unwrap();
    assert_eq!(inbox(&mut rig), ["task 2"]);
}

#[test]
fn many_failures_are_gathered_and_each_is_counted_once_across_a_restart() {
    let mut rig = Rig::with(&["w"], |settings| {
        settings.queues.values_mut().for_each(|queue| queue.hold_after_failures = 0)
    });
    rig.add_all(vec![task(); 200]);
    for _ in 0..200 {
        rig.exit("w", None, Exit::Code(1));
        rig.wait(SECOND);
    }
    rig.restart();
    rig.wait(MINUTE * 10);

    let count =
        |message: &&str| message.split(" tasks failed").next()?.rsplit(' ').next()?.parse().ok();
    let counts: Vec<u32> =
        rig.told_of("failed").iter().map(|message| count(message).unwrap_or(1)).collect();
    assert!(counts.len() < 12 && counts.iter().sum::<u32>() == 200, "{counts:?}");
    assert_eq!(inbox(&mut rig).len(), 200);
}

#[test]
fn what_a_person_ordered_pages_nobody_and_hides_no_real_failure() {
    let mut rig = Rig::new();
    let real = rig.add(&[]);
    rig.report("w", Report::Fail("real".into()));
    rig.wait(HOUR);
    let head = rig.add(&[]);
    let last = (0..50).fold(head, |earlier, _| rig.add(&[earlier]));
    rig.order(Command::Cancel(head)).unwrap();
    let late = rig.add(&[last]);
    rig.wait(HOUR);

    assert_eq!([last, late].map(|id| rig.state(id)), [TaskState::Failed; 2]);
    assert_eq!((rig.told.len(), inbox(&mut rig)), (1, vec![format!("task {real}")]));
    assert!(
        rig.finding("failed").unwrap().problem.contains("real") && rig.finding("failing").is_none()
    );
    rig.add(&[]);
    rig.report("w", Report::Fail("the next".into()));
    assert!(rig.told_of("failed")[1].contains("the next"));
}

#[test]
fn work_that_a_person_rejects_pages_nobody() {
    let mut rig = Rig::with(&["w"], |settings| {
        settings.queues.values_mut().for_each(|queue| queue.review = true)
    });
    let id = rig.add(&[]);
    rig.report("w", Report::Done("done".into()));
    let decision = Decision::Reject("no".into());
    rig.order(Command::Decide { subject: Subject::Task(id), decision }).unwrap();
    rig.wait(HOUR);
    assert_eq!(
        (rig.state(id), rig.told_of("failed").len(), inbox(&mut rig).len()),
        (TaskState::Failed, 0, 0)
    );
}

#[test]
fn questions_past_every_bound_are_all_in_the_inbox_and_all_counted() {
    const QUESTIONS: usize = 1020;
    let mut rig = Rig::with_many(60);
    rig.add_all(vec![task(); QUESTIONS]);
    (0..QUESTIONS / 60).for_each(|_| rig.report_from_all(&Report::Ask("Which?".into())));
    rig.wait(MINUTE * 10);

    assert_eq!(inbox(&mut rig).len(), QUESTIONS);
    let (told, all) = (rig.told_of("needs-human"), format!("{QUESTIONS} wait for a person"));
    assert!(
        (101..120).contains(&told.len()) && told.last().unwrap().contains(&all),
        "{:?}",
        told.last()
    );
    let summary: Summary = rig.query(Query::Report { since: rig.now });
    assert!(summary.needs_person.iter().any(|finding| finding.problem.contains(&all)));
}
