//! An order names what its person saw, and only what would work is offered.

use reveille_api::view::{Details, Verb};
use reveille_api::{Changes, Command, NewTask, Query, Reply, Subject};
use reveille_core::TaskId;
use reveille_core::TaskState::{Blocked, NeedsHuman, Proposed, Verifying};
use reveille_core::errand::Outcome;
use reveille_core::observation::Report;
use reveille_core::task::Decision;
use reveille_core::time::SECOND;

use crate::rig::{Rig, task};
use crate::work::merging;

fn approve(rig: &mut Rig, id: TaskId, version: &str) -> Reply {
    let approval = Command::Decide { subject: Subject::Task(id), decision: Decision::Approve };
    rig.order(approval.if_unchanged(Subject::Task(id), version.to_owned()))
}

fn labels(rig: &mut Rig, id: TaskId) -> Vec<(Verb, String)> {
    let Details { choices, .. } = rig.query(Query::Details(id));
    choices.into_iter().map(|choice| (choice.verb, choice.label)).collect()
}

fn with_proposal(origin: NewTask, text: &str) -> (Rig, TaskId) {
    let mut rig = Rig::new();
    rig.add_all(vec![origin]);
    rig.order_from("w", Command::Add(vec![NewTask { text: text.into(), after: vec![], ..task() }]))
        .unwrap();
    rig.report("w", Report::Done("proposed".into()));
    (rig, TaskId(2))
}

#[test]
fn work_that_has_changed_since_it_was_read_is_not_approved() {
    let mut rig = Rig::with(&["w"], |settings| merging(settings).review = true);
    let id = rig.add(&[]);
    rig.submit("first", "done", &[]);
    let read = rig.task(id).version;
    rig.wait(SECOND);
    rig.restart();
    assert_eq!(rig.task(id).version, read);

    rig.decide(id, Decision::Answer("again".into()));
    rig.submit("second", "done", &[]);
    assert!(
        approve(&mut rig, id, &read).unwrap_err().message.contains("has changed since you read it")
    );
    let Details { task, sent_back, .. } = rig.query(Query::Details(id));
    assert_eq!((task.state, sent_back.unwrap().new.as_str()), (NeedsHuman, "first"));

    approve(&mut rig, id, &task.version).unwrap();
    assert_eq!(rig.state(id), Verifying);
}

#[test]
fn an_answer_is_not_taken_for_that_of_the_next_question_though_it_is_worded_alike() {
    let mut rig = Rig::new();
    let id = rig.add(&[]);
    rig.report("w", Report::Ask("Go on?".into()));
    let read = rig.task(id).version;
    approve(&mut rig, id, &read).unwrap();
    rig.wait(SECOND);
    rig.report("w", Report::Ask("Go on?".into()));

    assert!(approve(&mut rig, id, &read).is_err());
}

#[test]
fn nor_is_a_proposal_or_a_plan_approved_once_a_task_of_it_has_been_edited() {
    for is_plan in [false, true] {
        let (mut rig, proposal) = with_proposal(NewTask { is_plan, ..task() }, "an idea");
        let subject = if is_plan { TaskId(1) } else { proposal };
        let read = rig.task(subject).version;

        let changes = Changes { text: Some("another idea".into()), ..Changes::default() };
        rig.order(Command::Edit { task: proposal, changes }).unwrap();

        assert!(approve(&mut rig, subject, &read).is_err());
        assert_eq!(rig.state(proposal), Proposed);
    }
}

#[test]
fn words_that_go_with_a_yes_reach_the_agent() {
    let mut rig = Rig::new();
    let id = rig.add(&[]);
    rig.report("w", Report::Ask("May I drop the tables?".into()));

    let text = "only the logs table".to_owned();
    rig.order(Command::ApproveWith { subject: Subject::Task(id), text }).unwrap();

    assert!(rig.notes("w").contains("Yes, approved. only the logs table"), "{}", rig.notes("w"));
}

#[test]
fn a_rejected_proposal_is_only_proposed_again_by_a_retry() {
    let (mut rig, id) = with_proposal(task(), "an idea");
    rig.decide(id, Decision::Reject(String::new()));
    assert!(labels(&mut rig, id).contains(&(Verb::Retry, "Propose it again".into())));

    rig.order(Command::Retry(id)).unwrap();

    assert_eq!((rig.state(id), rig.running("w")), (Proposed, None));
}

#[test]
fn each_choice_says_what_it_does_and_none_would_be_refused() {
    let mut rig = Rig::with(&["w"], |settings| {
        settings.queues.values_mut().for_each(|queue| queue.on_done = Some("announce".into()))
    });
    let id = rig.add(&[]);
    let blocked = rig.add(&[id]);
    rig.report("w", Report::Done("done".into()));
    rig.finish_errand(Outcome::CommandFailed("no network".into()));

    let offered = labels(&mut rig, id);
    let expected = [
        (Verb::Approve, "Run on_done again".into()),
        (Verb::Reject, "Finish without on_done".into()),
    ];
    assert_eq!(offered[..2], expected);
    let verbs = Vec::from_iter(labels(&mut rig, blocked).into_iter().map(|(verb, _)| verb));
    assert_eq!((rig.state(blocked), verbs), (Blocked, vec![Verb::Tell, Verb::Edit, Verb::Cancel]));
}

#[test]
fn the_inbox_says_where_it_cuts_and_the_details_cut_nothing() {
    let long = format!("{} and then delete it all", "Tidy up. ".repeat(400));
    let (mut rig, proposal) = with_proposal(task(), &long);
    let asking = rig.add(&[]);
    rig.report("w", Report::Ask(long.clone()));

    let inbox = rig.inbox();
    let [proposed, asked] = [proposal, asking].map(|id| rig.query::<Details>(Query::Details(id)));

    assert!(inbox.len() == 2 && inbox.iter().all(|item| item.text.contains("[The rest is cut")));
    assert_eq!([&*proposed.task.text, asked.asked().unwrap()], [&long; 2]);
}
