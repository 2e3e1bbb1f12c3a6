//! A plan's proposals, which are decided about as one.

use reveille_api::{Changes, Command, NewTask, Reply, Subject};
use reveille_core::TaskId;
use reveille_core::TaskState::{self, Blocked, Cancelled, Proposed, Running};
use reveille_core::observation::Report;
use reveille_core::task::Decision;

use crate::rig::{Rig, task};

const PLAN: TaskId = TaskId(1);

fn propose(rig: &mut Rig, text: &str, after: &[u64]) -> Reply {
    let (after, verify) = (after.iter().copied().map(TaskId).collect(), Some("make test".into()));
    rig.order_from("w", Command::Add(vec![NewTask { text: text.into(), after, verify, ..task() }]))
}

/// Its agent has proposed task 2, and task 3 after it, and has yet to report.
fn planning() -> Rig {
    let mut rig = Rig::with(&["w"], |settings| settings.proposals.per_day = 0);
    rig.add_all(vec![NewTask { is_plan: true, ..task() }]);
    propose(&mut rig, "the lexer", &[]).unwrap();
    propose(&mut rig, "the parser", &[2]).unwrap();
    rig
}

fn planned() -> Rig {
    let mut rig = planning();
    rig.report("w", Report::Done("two tasks".into()));
    rig
}

fn states(rig: &mut Rig) -> [TaskState; 2] {
    [2, 3].map(|id| rig.state(TaskId(id)))
}

fn decide(rig: &mut Rig, id: TaskId, decision: Decision) -> Reply {
    rig.order(Command::Decide { subject: Subject::Task(id), decision })
}

#[test]
fn a_plan_is_one_item_in_the_inbox_once_it_is_whole_and_is_approved_as_one() {
    let mut rig = planning();
    assert!(rig.inbox().is_empty() && decide(&mut rig, PLAN, Decision::Approve).is_err());

    rig.report("w", Report::Done("two tasks".into()));
    assert_eq!((rig.inbox().len(), states(&mut rig)), (1, [Proposed; 2]));
    rig.decide(PLAN, Decision::Approve);

    assert_eq!((rig.inbox().len(), states(&mut rig)), (0, [Running, Blocked]));
    assert_eq!(rig.task(TaskId(3)).verify.as_deref(), Some("make test"));
}

#[test]
fn a_plan_that_is_rejected_or_never_finished_leaves_nothing_to_approve() {
    let (mut rejected, mut failed, mut cancelled) = (planned(), planning(), planning());

    rejected.decide(PLAN, Decision::Reject(String::new()));
    failed.report("w", Report::Fail("I am lost".into()));
    cancelled.order(Command::Cancel(PLAN)).unwrap();

    for mut rig in [rejected, failed, cancelled] {
        assert_eq!(states(&mut rig), [Cancelled; 2]);
    }
}

#[test]
fn a_plan_is_not_approved_with_a_task_that_could_never_run() {
    let mut rig = planned();
    rig.decide(TaskId(2), Decision::Reject(String::new()));

    let refusal = decide(&mut rig, PLAN, Decision::Approve).unwrap_err();

    assert!(refusal.message.contains("reveille edit 3 --after"), "{refusal}");
    let changes = Changes { after: Some(Vec::new()), ..Changes::default() };
    rig.order(Command::Edit { task: TaskId(3), changes }).unwrap();
    rig.decide(PLAN, Decision::Approve);
    assert_eq!(states(&mut rig), [Cancelled, Running]);
}

#[test]
fn a_follow_up_replaces_the_plan_once_it_is_itself_whole() {
    let mut rig = planned();
    let again = rig.add_all(vec![NewTask { follows: Some(PLAN), ..task() }])[0];
    propose(&mut rig, "the lexer", &[]).unwrap();
    assert_eq!(states(&mut rig), [Proposed; 2]);

    rig.report("w", Report::Done("one task".into()));

    assert_eq!(states(&mut rig), [Cancelled; 2]);
    assert_eq!(rig.task(again).plan.unwrap()[0].state, Proposed);
}

#[test]
fn a_plan_has_each_task_once_and_only_so_many() {
    let mut rig = planning();

    assert_eq!(propose(&mut rig, "the lexer", &[]).unwrap(), serde_json::json!(["2"]));

    let mut more = (3..).map(|number| propose(&mut rig, &format!("part {number}"), &[]));
    let refused = more.position(|reply| reply.is_err()).unwrap();
    assert_eq!(2 + refused, reveille_core::limits::PLAN_TASKS);
}

#[test]
fn outside_a_plan_an_agent_cannot_set_a_verify() {
    let mut rig = Rig::new();
    rig.add(&[]);

    assert!(propose(&mut rig, "the lexer", &[]).unwrap_err().message.contains("only a person"));
}
