//! Having the pull requests for one base take turns at `auto_merge`.

use std::cmp::Reverse;

use super::{Base, Round};

/// By priority, and then the oldest. Returns whether any task has been given its turn.
pub(super) fn give_turns(round: &mut Round) -> bool {
    let all = 0..round.tasks.len();
    let mut wanting: Vec<usize> = all
        .clone()
        .filter(|at| round.is_ours(*at) && round.tasks[*at].wants_turn_to_merge())
        .collect();
    wanting.sort_by_key(|at| (Reverse(round.tasks[*at].terms.priority), round.tasks[*at].id));
    let mut busy: Vec<Option<Base>> =
        all.filter(|at| round.tasks[*at].has_turn_to_merge()).map(|at| round.base(at)).collect();
    let busy_before = busy.len();
    for index in wanting {
        let base = round.base(index);
        if !busy.contains(&base) {
            busy.push(base);
            round.tasks[index]
                .pull_request_mut()
                .into_iter()
                .for_each(|pull| pull.take_turn_to_merge());
        }
    }
    busy.len() > busy_before
}
