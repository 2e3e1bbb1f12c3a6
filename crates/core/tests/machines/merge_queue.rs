//! What the merge queue does with many tasks, which the search is too small to show.

use reveille_core::errand::{Checked, Purpose};
use reveille_core::settings::QueueSpec;
use reveille_core::{TaskId, TaskState};

use crate::fleet::{Fleet, Setup};
use crate::hosts::Who;
use crate::moves::Move;
use crate::repository::Setback;

/// Nine tasks, which all wait to land before a checker's first errand ends.
fn nine_tasks(change: impl FnOnce(&mut QueueSpec)) -> Setup {
    let setup = Setup::of(&["command"], 9).landing().with(|setup| setup.inspects_at_once = true);
    setup.with_queue(|queue| (queue.max_fixes, queue.max_attempts) = (0, 1)).with_queue(change)
}

/// Runs it to its end. Returns the candidates that were checked, and the tasks that did not land.
fn land(
    setup: &Setup,
    setback: impl Fn(&Purpose) -> Option<Setback>,
) -> (Vec<String>, Vec<TaskId>) {
    let (mut fleet, mut checked) = (Fleet::start(setup, 0).fleet, Vec::new());
    while let Some(mut next) = fleet.free_moves().into_iter().next() {
        if let Move::Errand(who @ Who::Checker(..)) = &next {
            let purpose =
                &fleet.errands().into_iter().find(|(each, _)| each == who).unwrap().1.purpose;
            if let Purpose::Check(request) = purpose.clone()
                && request.of == Checked::Candidate
            {
                checked.push(request.revision.unwrap().tree.to_string());
            }
            next =
                setback(purpose).map_or(next.clone(), |setback| Move::Botch(who.clone(), setback));
        }
        fleet = fleet.after(&next, setup).fleet;
        assert_eq!(fleet.breach, None);
    }
    let unlanded = fleet.tasks.iter().filter(|task| task.state() != TaskState::Done);
    (checked, unlanded.map(|task| task.id).collect())
}

#[test]
fn a_tree_that_has_passed_lands_unchecked_and_the_rest_share_one_check_for_each_batch() {
    assert_eq!(land(&nine_tasks(|_| {}), |_| None), (vec!["b+1+2+3+4+5+6+7+8+9".into()], vec![]));
    let (checked, _) = land(&nine_tasks(|queue| queue.batch = 5), |_| None);
    assert_eq!(checked, ["b+1+2+3+4+5+6", "b+1+2+3+4+5+6+7+8+9"]);
}

#[test]
fn a_failure_is_split_until_the_culprit_stands_alone() {
    let (checked, unlanded) = land(&nine_tasks(|_| {}).with(|setup| setup.clash = true), |_| None);
    let halves = ["b+1+2+3+4+5+6+7+8+9", "b+1+2+3+4+5", "b+1+2+3", "b+1+2", "b+1+2"];
    assert_eq!(checked, [&halves[..], &["b+1+3+4+5+6+7+8+9"]].concat());
    assert_eq!(unlanded, [TaskId(2)]);
}

#[test]
fn what_is_left_of_a_failed_batch_is_split_again_without_being_checked_again() {
    let fails_with_9 = |purpose: &Purpose| {
        let has_9 =
            matches!(purpose, Purpose::Check(request) if request.tasks.contains(&TaskId(9)));
        has_9.then_some(Setback::CommandFails)
    };
    let (checked, unlanded) = land(&nine_tasks(|_| {}), fails_with_9);
    let tips: Vec<&str> = checked.iter().map(|tree| &tree[tree.len() - 1..]).collect();
    assert_eq!((tips, unlanded), (vec!["9", "5", "7", "8", "9"], vec![TaskId(9)]));
}

#[test]
fn a_push_that_is_refused_is_split_too_and_the_others_land_past_it() {
    let refuses_4 = |purpose: &Purpose| {
        let Purpose::MoveBase { landings } = purpose else { return None };
        landings.iter().any(|(entry, _)| entry.task == TaskId(4)).then_some(Setback::RemoteRefuses)
    };
    assert_eq!(land(&nine_tasks(|_| {}), refuses_4).1, [TaskId(4)]);
}
