//! Choosing a merge queue's next batch from the tasks, and keeping the two in step.

use std::cmp::Reverse;

use super::{Base, HostState, Mode, Round};
use crate::delivery::Progress;
use crate::errand::Entry;
use crate::merge_queue::MergeQueue;

/// Gives up a batch that no longer stands, and begins one if there is none.
pub(super) fn choose(queue: &mut MergeQueue, base: &Base, mode: Mode, round: &mut Round) {
    let is_stopped = mode == Mode::Stopping && queue.landings().is_empty();
    if is_stopped || !queue.entries().into_iter().all(|entry| still_stands(entry, round)) {
        queue.abandon();
    }
    if !queue.is_idle() || mode == Mode::Stopping || is_landing_elsewhere(base, round) {
        return;
    }
    let chosen = next_batch(queue, base, mode, round);
    let entries: Vec<Entry> =
        chosen.iter().filter_map(|at| round.tasks[*at].entry(&round.rules(*at))).collect();
    if !entries.is_empty() {
        chosen.into_iter().for_each(|index| round.tasks[index].move_to(round.host));
        queue.begin(entries);
    }
}

/// Its task may have been cancelled, or taken over by another host.
fn still_stands(entry: &Entry, round: &Round) -> bool {
    round.find(entry.task).is_some_and(|index| {
        let task = &round.tasks[index];
        round.is_ours(index)
            && task.landing_progress().is_some_and(|progress| progress != Progress::Waiting)
            && task.work.as_ref().is_some_and(|work| work.commit.as_ref() == Some(&entry.tip))
    })
}

/// Two hosts that tried one base at once would both be safe, but one would waste its check.
fn is_landing_elsewhere(base: &Base, round: &Round) -> bool {
    let is_in_batch = |index: usize| {
        round.host_of(index) == Some(HostState::Up)
            && round.tasks[index].landing_progress().is_some_and(|its| its != Progress::Waiting)
            && round.base(index).as_ref() == Some(base)
    };
    base.remote.is_some() && (0..round.tasks.len()).any(is_in_batch)
}

/// By priority, and then first come, first served, among tasks that are under the same rules.
fn next_batch(queue: &MergeQueue, base: &Base, mode: Mode, round: &Round) -> Vec<usize> {
    let is_ready = |index: &usize| {
        let (task, progress) = (&round.tasks[*index], round.tasks[*index].landing_progress());
        let can_take = mode == Mode::Serving && progress == Some(Progress::Waiting);
        progress.is_some()
            && (round.is_ours(*index) || can_take && round.can_reach(*index))
            && !task.is_delayed()
            && round.base(*index).as_ref() == Some(base)
    };
    let mut ready: Vec<usize> = (0..round.tasks.len()).filter(is_ready).collect();
    let is_suspect = |index: &usize| queue.suspects().contains(&round.tasks[*index].id);
    if ready.iter().any(is_suspect) {
        ready.retain(is_suspect);
    }
    ready.sort_by_key(|index| {
        let task = &round.tasks[*index];
        (Reverse(task.terms.priority), task.since, task.id)
    });
    let Some(&first) = ready.first() else { return ready };
    if round.tasks[first].must_land_alone() {
        return vec![first];
    }
    let rules = round.rules(first);
    ready.retain(|index| {
        let its = round.rules(*index);
        (&its.verify, &its.repo) == (&rules.verify, &rules.repo)
            && !round.tasks[*index].must_land_alone()
    });
    ready.truncate(rules.batch.max(1) as usize);
    ready
}

/// Records on each task how far it has got. A landing is so stored before the base is moved.
pub(super) fn show_progress(queue: &MergeQueue, base: &Base, round: &mut Round) {
    let (entries, landings) = (queue.entries(), queue.landings());
    for index in round.ours_on(base) {
        let task = &mut round.tasks[index];
        if let Some((_, landing)) = landings.iter().find(|(entry, _)| entry.task == task.id) {
            task.begin_landing(landing, round.log);
        } else if entries.iter().any(|entry| entry.task == task.id) {
            task.set_landing_progress(Progress::InBatch);
        } else {
            task.set_landing_progress(Progress::Waiting);
        }
    }
}
