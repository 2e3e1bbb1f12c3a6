//! Every sequence of events, with up to `DISTURBANCES` faults and orders at any point among them.
//!
//! States are the production types, whole and with their real times, so nothing is abstracted away.

use std::collections::HashSet;
use std::sync::Mutex;

use reveille_core::concern::ConcernKind;
use reveille_core::settings::{Context, QueueSpec, Repo};
use reveille_core::{QueueName, TaskId};
use stateright::{Checker, Model, Property};

use crate::fleet::{Fleet, Setup};
use crate::moves::{Mishap, Move, Trouble};

struct Search {
    setup: Setup,
    disturbances: u8,
    is_tried: fn(&Move) -> bool,
    /// The hashes of the workers, tasks and accounts whose records have been checked.
    stored: Mutex<HashSet<u64>>,
}

impl Model for Search {
    type State = Fleet;
    /// With whether it is a disturbance.
    type Action = (Move, bool);

    fn init_states(&self) -> Vec<Fleet> {
        vec![Fleet::start(&self.setup, self.disturbances).fleet]
    }

    fn actions(&self, fleet: &Fleet, actions: &mut Vec<(Move, bool)>) {
        fleet.assert_records_survive(|hash| self.stored.lock().unwrap().insert(hash));
        actions.extend(fleet.free_moves().into_iter().map(|next| (next, false)));
        if fleet.budget > 0 {
            actions.extend(
                fleet.disturbances().into_iter().filter(self.is_tried).map(|next| (next, true)),
            );
        }
    }

    fn next_state(&self, fleet: &Fleet, (next, disturbs): (Move, bool)) -> Option<Fleet> {
        Some(Fleet {
            budget: fleet.budget - u8::from(disturbs),
            ..fleet.after(&next, &self.setup).fleet
        })
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("no breach", |_, fleet: &Fleet| fleet.breach.is_none())]
    }
}

fn search(name: &str, setup: Setup) {
    search_among(|_| true, name, setup);
}

/// With several deliveries under way there are too many orders of events to try every disturbance.
/// Those of an agent, and faults that last, are left to the searches that have one task.
fn concerns_delivery(next: &Move) -> bool {
    matches!(
        next,
        Move::Botch(..)
            | Move::Cancel(_)
            | Move::Retry(_)
            | Move::GiveUp(_)
            | Move::Begin(Trouble::Down { .. })
    )
}

fn search_among(is_tried: fn(&Move) -> bool, name: &str, setup: Setup) {
    // With one worker and one task there are far fewer sequences of events, so the search can go deeper.
    let deeper = u8::from(setup.settings.workers.len() == 1 && setup.tasks.len() == 1);
    let disturbances =
        std::env::var("DISTURBANCES").map_or(1, |count| count.parse().unwrap()) + deeper;
    let checker = Search { setup: setup.clone(), disturbances, is_tried, stored: Mutex::default() }
        .checker()
        .spawn_dfs()
        .join();
    println!("{name}, {disturbances} disturbances: {} states", checker.unique_state_count());
    if let Some(path) = checker.discovery("no breach") {
        let breach = path.last_state().breach.clone().unwrap();
        let moves = path.into_actions().into_iter().map(|(next, _)| next);
        panic!("{breach}\n{}", crate::teller::replay(&setup, moves));
    }
}

#[test]
fn one_worker_has_no_dead_end() {
    search("one worker", Setup::of(&["claude"], 1));
}

#[test]
fn two_workers_on_one_account_have_no_dead_end() {
    search("two workers", Setup::of(&["claude", "claude"], 2));
}

#[test]
fn a_kept_conversation_beside_a_resident_has_no_dead_end() {
    let setup = Setup::of(&["claude", "claude"], 2).with(|setup| {
        setup.worker("a").context = Context::Keep;
        setup.worker("b").queues.clear();
    });
    search("kept and resident", setup);
}

#[test]
fn a_command_and_an_agent_with_dependent_tasks_have_no_dead_end() {
    let setup =
        Setup::of(&["command", "claude"], 2).with(|setup| setup.tasks[1].after = vec![TaskId(1)]);
    search("command and dependency", setup);
}

#[test]
fn two_workers_that_land_in_one_repository_have_no_dead_end() {
    search_among(concerns_delivery, "landing", Setup::of(&["command", "command"], 2).landing());
}

#[test]
fn work_from_a_tracker_that_is_reviewed_has_no_dead_end() {
    let setup = Setup::of(&["claude", "command"], 1).landing().tracked();
    search("tracker and review", setup.with_queue(|queue| queue.review = true));
}

#[test]
fn work_that_has_a_reviewer_has_no_dead_end() {
    let strict = |queue: &mut QueueSpec| {
        (queue.reviewer, queue.max_objections, queue.on_done) =
            (Some(QueueName::default()), 1, None);
        queue.hold_for = ConcernKind::ALL.to_vec();
    };
    let is_tried = |next: &Move| {
        let ends_badly = [Mishap::Dies, Mishap::Fails, Mishap::DoesNotReport];
        concerns_delivery(next)
            || matches!(next, Move::Suffer(_, mishap) if ends_badly.contains(mishap))
    };
    search_among(is_tried, "reviewer", Setup::of(&["command"], 1).landing().with_queue(strict));
}

#[test]
fn three_tasks_of_which_two_break_together_share_one_check_and_have_no_dead_end() {
    let setup = Setup::of(&["command"], 3).landing();
    let setup = setup.with(|setup| (setup.clash, setup.inspects_at_once) = (true, true));
    let strict = |queue: &mut QueueSpec| {
        (queue.checks, queue.on_done, queue.max_fixes, queue.max_attempts) = (Some(1), None, 0, 1)
    };
    search_among(concerns_delivery, "batches", setup.with_queue(strict));
}

#[test]
fn two_hosts_that_land_on_one_remote_have_no_dead_end() {
    let setup = Setup::of(&["command", "command"], 1).landing().with(|setup| setup.hosts = true);
    let shared = Repo { push: Some("origin".to_owned()), shared: true, ..Repo::default() };
    search("two hosts", setup.with_queue(|queue| queue.repo = Some(shared)));
}
