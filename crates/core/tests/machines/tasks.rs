//! What people, dependencies and trackers can do to a task.

use reveille_core::errand::{Feedback, Outcome, Purpose};
use reveille_core::observation::{Exit, Report};
use reveille_core::remedy::Reason;
use reveille_core::settings::{Land, QueueSpec, Repo};
use reveille_core::task::{Decision, Dependencies, Note, Terms};
use reveille_core::time::SECOND;
use reveille_core::{Kind, Log, Task, TaskId, TaskState, Timestamp, Worker};

use crate::solo::{SWEPT, Solo, checked, committed, keeping, prepared, usual};

fn log() -> Log {
    Log::at(Timestamp::default())
}

/// Its branch is being prepared.
fn in_a_repository() -> Solo {
    let mut solo = Solo::idle(|spec| spec.one_shot = true);
    (solo.queue.repo, solo.queue.land) = (Some(Repo::default()), Land::Merge);
    solo.add_task();
    solo
}

fn commit(solo: &mut Solo) -> &mut Solo {
    solo.finish().exit(Exit::Code(0)).end_errand(committed("work"))
}

#[test]
fn a_task_follows_what_it_comes_after_until_it_is_queued() {
    use Dependencies::{Broken, Done, Pending};
    assert_eq!(
        Task::add(TaskId(1), Terms::default(), Pending, &mut log()).state(),
        TaskState::Queued
    );
    let mut task = Task::add(
        TaskId(2),
        Terms { after: vec![TaskId(1)], ..Terms::default() },
        Pending,
        &mut log(),
    );
    let steps = [
        (Pending, TaskState::Blocked, 0),
        (Broken { id: TaskId(1), by_order: false }, TaskState::Failed, 1),
        (Broken { id: TaskId(1), by_order: false }, TaskState::Failed, 0),
        (Pending, TaskState::Blocked, 1),
        (Done, TaskState::Queued, 1),
        (Broken { id: TaskId(1), by_order: false }, TaskState::Queued, 0),
    ];
    for (dependencies, state, events) in steps {
        let mut log = log();
        task.follow(dependencies, &mut log);
        assert_eq!((task.state(), log.events().len()), (state, events), "{dependencies:?}");
    }
}

#[test]
fn a_task_that_never_ran_is_retried_as_new() {
    let mut solo = Solo::idle(usual);
    let task = solo.order(Worker::pause).add_task().task.as_mut().unwrap();
    task.cancel(&mut log()).and(task.retry(Dependencies::Done, &mut log())).unwrap();
    assert_eq!(solo.order(Worker::resume).said().unwrap().notes, []);
}

#[test]
fn a_withdrawn_task_returns_with_its_item_and_a_cancelled_one_does_not() {
    let mut task = Solo::claiming().end_errand(Outcome::Withdrawn(String::new())).task().clone();
    task.reinstate(&mut log());
    assert_eq!(task.state(), TaskState::Queued);
    task.cancel(&mut log()).unwrap();
    task.reinstate(&mut log());
    assert_eq!(task.state(), TaskState::Cancelled);
}

#[test]
fn the_wait_between_attempts_doubles() {
    let mut solo = Solo::working(keeping);
    for wait in [2, 4] {
        solo.report(Report::Fail("no".into())).complete().see(SWEPT);
        assert_eq!(solo.task().not_before(), Some(solo.now + SECOND * wait));
        solo.wait(SECOND * wait).reply();
    }
}

#[test]
fn a_yes_and_a_no_are_answers_too() {
    for (decision, answer) in
        [(Decision::Approve, "Yes, approved."), (Decision::Reject("Later.".into()), "No. Later.")]
    {
        let mut solo = Solo::working(usual);
        let task = solo.report(Report::Ask("Now?".into())).complete().task.as_mut().unwrap();
        task.decide(decision, Dependencies::Done, &mut log()).unwrap();
        assert_eq!(solo.wait(SECOND).said().unwrap().notes, [Note::Answer(answer.into())]);
    }
}

#[test]
fn approved_work_needs_no_worker_and_unverified_work_outside_git_waits_for_its_own() {
    let approved = |repo: Option<Repo>, review: bool| {
        let mut solo = Solo::idle(|spec| spec.heal.park_after = Default::default());
        (solo.queue.repo, solo.queue.review, solo.queue.verify) =
            (repo, review, Some("test".into()));
        if solo.add_task().worker.errand().is_some() {
            solo.end_errand(prepared()).replace_agent();
        }
        if review {
            solo.reply().finish().see(SWEPT).end_errand(checked(true));
        } else {
            solo.reply().complete().complete().complete();
        }
        let task = solo.task.as_mut().unwrap();
        task.decide(Decision::Approve, Dependencies::Done, &mut log()).unwrap();
        (task.state(), task.reserved_for().is_some())
    };
    assert_eq!(
        [approved(None, false), approved(None, true), approved(Some(Repo::default()), false)],
        [(TaskState::Queued, true), (TaskState::Verifying, false), (TaskState::Queued, false)]
    );
}

#[test]
fn a_workspace_waits_for_another_hosts_push_and_a_check_with_no_room_frees_its_worker() {
    let mut solo = Solo::idle(|spec| spec.one_shot = true);
    (solo.queue.repo, solo.queue.verify) = (Some(Repo::default()), Some("test".into()));
    (solo.awaits_push, solo.may_check) = (true, false);
    assert_eq!(solo.add_task().worker.errand(), None);
    solo.awaits_push = false;
    assert!(!solo.wait(SECOND).worker.is_prepared());
    solo.awaits_push = true;
    assert!(solo.end_errand(prepared()).worker.is_prepared());
    assert_eq!(commit(&mut solo).worker.lease(), None);
    assert_eq!(solo.task().hold(&solo.queue).unwrap().kind, Reason::Check);
}

#[test]
fn a_task_keeps_its_rules_only_if_its_queue_has_lost_them() {
    let solo = in_a_repository();
    let edited = QueueSpec { verify: Some("new".into()), ..solo.queue.clone() };
    assert_eq!(*solo.task().rules(&edited), edited);
    assert_eq!(*solo.task().rules(&QueueSpec::default()), solo.queue);
}

#[test]
fn an_agent_whose_directory_has_been_made_again_is_started_again_in_it() {
    for was_deleted in [false, true] {
        let mut solo = Solo::idle(usual);
        solo.queue.repo = Some(Repo::default());
        solo.add_task().end_errand(prepared()).replace_agent().reply().finish().see(SWEPT);
        solo.end_errand(Outcome::Refused(Feedback::WorkLost));
        assert_eq!(solo.worker.errand().unwrap().purpose, Purpose::Prepare);
        let mut again = prepared();
        if let Outcome::Prepared { is_new, .. } = &mut again {
            *is_new = was_deleted;
        }
        assert_eq!(solo.end_errand(again).retires(), was_deleted);
    }
}

#[test]
fn work_is_unsaved_until_it_has_been_shelved_or_its_host_is_given_up() {
    let mut solo = in_a_repository();
    let unsaved = |solo: &Solo| [1, 2].map(|id| solo.worker.has_unsaved(TaskId(id)));
    assert_eq!(unsaved(&solo), [true, false]);
    let mut silent = solo.clone();
    silent.worker.fall_silent(&mut log());
    assert_eq!(unsaved(&silent), [false, false]);

    solo.task.as_mut().unwrap().cancel(&mut log()).unwrap();
    assert_eq!(
        solo.wait(SECOND).worker.errand().unwrap().purpose,
        Purpose::Shelve { landed: false }
    );
    assert_eq!(unsaved(&solo), [true, false]);
    assert_eq!(
        unsaved(solo.end_errand(Outcome::Shelved { commit: None, dirty: false })),
        [false, false]
    );
}

#[test]
fn what_an_earlier_worker_shelves_never_replaces_newer_work() {
    let takes = |solo: &Solo, commit: Option<&str>| {
        let (mut task, mut log) = (solo.task().clone(), log());
        task.shelved(commit.map(Into::into), true, &mut log);
        assert_eq!(
            log.events().iter().any(|event| event.kind == Kind::TaskSaved),
            task != *solo.task()
        );
        task != *solo.task()
    };
    let mut solo = in_a_repository();
    assert!(!takes(&solo, Some("old")), "it is leased");
    let mut reviewed = solo.clone();
    reviewed.queue.review = true;
    assert!(!takes(commit(reviewed.end_errand(prepared())), Some("old")), "it has been verified");
    solo.task.as_mut().unwrap().cancel(&mut log()).unwrap();
    assert!(takes(&solo, Some("old")) && !takes(&solo, None));
}

#[test]
fn a_worktree_in_which_nothing_starts_is_prepared_again() {
    let mut solo = in_a_repository();
    solo.end_errand(prepared()).exit(Exit::NotStarted(String::new()));
    assert_eq!(solo.worker.errand().unwrap().purpose, Purpose::Prepare);
}

#[test]
fn what_is_no_mistake_of_the_agents_has_a_larger_allowance_than_failures() {
    let mut solo = in_a_repository();
    let sent_back = (0..).take_while(|_| {
        solo.end_errand(prepared()).finish().exit(Exit::Code(0));
        solo.end_errand(Outcome::Refused(Feedback::WorkLost)).logged(Kind::TaskSentBack).is_some()
    });
    assert_eq!(sent_back.take(20).count(), 10);
}

#[test]
fn a_failure_says_whether_a_person_ordered_it() {
    let by_order = |log: &Log| log.events().last().unwrap().detail::<bool>("by_order");
    let mut failed = Solo::working(usual);
    failed.queue.max_attempts = 1;
    failed.report(Report::Fail("rejected by a person".into())).complete();
    assert_eq!(failed.logged(Kind::TaskFailed).unwrap().details["by_order"], false);
    assert!(!failed.task().ended_by_order());

    let mut task = Solo::working(usual).complete().complete().complete().task().clone();
    let (mut cancelled, mut log) = (task.clone(), log());
    task.decide(Decision::Reject(String::new()), Dependencies::Done, &mut log).unwrap();
    assert_eq!((task.ended_by_order(), by_order(&log)), (true, Some(true)));
    assert!(!cancelled.ended_by_order());
    cancelled.cancel(&mut log).unwrap();
    assert!(cancelled.ended_by_order());

    for ordered in [true, false] {
        let terms = Terms { after: vec![TaskId(1)], ..Terms::default() };
        let broken = Dependencies::Broken { id: TaskId(1), by_order: ordered };
        let next = Task::add(TaskId(2), terms, broken, &mut log);
        assert_eq!((next.ended_by_order(), by_order(&log)), (ordered, Some(ordered)));
    }
}
