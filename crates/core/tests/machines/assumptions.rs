//! A question that its agent answers for itself.

use reveille_core::concern::ConcernKind;
use reveille_core::observation::Report;
use reveille_core::task::{Assumption, Decision, Dependencies, Note};
use reveille_core::{Log, TaskState};

use crate::solo::{SWEPT, Solo, keeping};

fn assumption(number: usize) -> Assumption {
    Assumption { question: format!("Which of {number}?"), choice: "The first".into() }
}

fn assuming() -> Solo {
    let mut solo = Solo::working(keeping);
    solo.report(Report::Assume(assumption(1)));
    assert_eq!((solo.task().state(), &solo.actions[..]), (TaskState::Running, &[][..]));
    solo
}

fn correction() -> Note {
    Note::Correction { assumptions: vec![assumption(1)], answer: "The last".into() }
}

#[test]
fn finished_work_has_the_concern_and_goes_back_only_with_a_persons_correction() {
    let mut solo = assuming();

    solo.finish();

    assert_eq!((solo.task().state(), solo.said()), (TaskState::Verifying, None));
    assert_eq!(solo.task().assessment.concerns()[0].kind, ConcernKind::Assumed);
    solo.see(SWEPT).decide(Decision::Answer("The last".into())).see(SWEPT);
    assert_eq!(solo.said().unwrap().notes, [correction()]);
    assert_eq!(solo.reply().finish().task().state(), TaskState::Done);
}

#[test]
fn one_that_is_confirmed_while_its_agent_works_holds_nothing() {
    let mut solo = assuming();
    assert_eq!(solo.decide(Decision::Approve).said(), None);
    assert_eq!(solo.finish().task().state(), TaskState::Done);
}

#[test]
fn a_rejection_fails_the_task_even_while_its_agent_works() {
    let mut solo = assuming();
    assert_eq!(solo.decide(Decision::Reject(String::new())).task().state(), TaskState::Failed);
}

#[test]
fn a_task_is_not_done_until_its_agent_has_read_the_correction_that_crossed_its_report() {
    let mut solo = assuming();
    solo.report(Report::Done("built".into()));

    let (task, answer) = (solo.task.as_mut().unwrap(), Decision::Answer("The last".into()));
    task.decide(answer, Dependencies::Done, &mut Log::at(solo.now)).unwrap();
    solo.complete();

    assert_eq!(solo.task().state(), TaskState::Running);
    assert_eq!(solo.said().unwrap().notes, [correction()]);
}

#[test]
fn one_that_is_said_again_counts_once_and_too_many_are_said_to_be() {
    let mut solo = assuming();
    for number in [1].into_iter().chain(1..30) {
        solo.report(Report::Assume(assumption(number)));
    }
    let kept = solo.task().assessment.assumptions();
    assert_eq!(kept[..10], Vec::from_iter((1..=10).map(assumption)));
    assert!(matches!(&kept[10..], [last] if last.question.contains("more than 10")));
}
