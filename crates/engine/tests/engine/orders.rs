//! What people and agents ask for, and ask about.

use reveille_api::view::Why;
use reveille_api::{Command, ErrorKind, NewTask, Query, Subject};
use reveille_core::observation::Report;
use reveille_core::{Kind, TaskState};

use crate::rig::{Rig, task};

fn tell(worker: &str, bytes: usize) -> Command {
    Command::Tell { worker: worker.into(), text: "x".repeat(bytes) }
}

#[test]
fn a_message_that_is_refused_spends_none_of_its_senders_budget() {
    let mut rig = Rig::with(&["a", "full"], |settings| {
        settings.workers.values_mut().for_each(|spec| spec.messages_per_hour = 1)
    });
    rig.add(&[]);
    rig.order(tell("full", 60_000)).unwrap();

    assert!(
        rig.order_from("a", tell("full", 60_000)).unwrap_err().message.contains("inbox is full")
    );
    assert_eq!(rig.order_from("a", tell("nobody", 1)).unwrap_err().kind, ErrorKind::Invalid);

    rig.order_from("a", tell("full", 1)).unwrap();
    assert!(
        rig.order_from("a", tell("full", 1)).unwrap_err().message.contains("messages_per_hour")
    );
}

#[test]
fn tasks_that_all_come_after_the_same_many_are_queued_once_when_the_last_is_done() {
    let mut rig = Rig::new();
    let after = rig.add_all(vec![task(); 20]);
    let waiting = rig.add_all(vec![NewTask { after: after.clone(), ..task() }; 20]);
    (1..20).for_each(|_| rig.report("w", Report::Done("done".into())));
    rig.report("w", Report::Fail("not yet".into()));
    assert!(waiting.iter().all(|id| rig.state(*id) == TaskState::Failed));

    rig.order(Command::Retry(after[19])).unwrap();
    assert!(waiting.iter().all(|id| rig.state(*id) == TaskState::Blocked));
    rig.report("w", Report::Done("done".into()));

    assert_eq!((rig.running("w"), rig.events(Kind::TaskQueued).len()), (Some(waiting[0]), 21));
}

#[test]
fn why_counts_the_tasks_and_workers_that_are_too_many_to_show() {
    let mut rig = Rig::with_many(15);
    let head = rig.add_all(vec![task(); 16])[15];
    let last = (0..20).fold(head, |earlier, _| rig.add(&[earlier]));

    let why: Why = rig.query(Query::Why(Subject::Task(last)));

    let subjects: Vec<&str> = why.chain.iter().map(|link| link.subject.as_str()).collect();
    assert_eq!(subjects[11..15], ["task 25", "8 more tasks", "task 16", "queue default"]);
    assert_eq!(subjects[27], "3 more workers");
}
