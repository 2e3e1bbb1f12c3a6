//! A slice of the simulator. `examples/soak.rs` runs as many seeds as it is given.

use reveille_sim::{Climate, Summary, World};

fn survive(seeds: impl IntoIterator<Item = u64>) -> Vec<Summary> {
    let run = |seed| {
        let summary = World::run(seed, Climate::Storm).unwrap_or_else(|breach| panic!("{breach}"));
        assert!(
            summary.tasks > 0 && summary.notifications > 0 && summary.daemon_starts > 1,
            "seed {seed} was no storm: {summary:?}"
        );
        summary
    };
    seeds.into_iter().map(run).collect()
}

#[test]
fn no_storm_breaks_an_invariant_or_leaves_a_hold_without_an_end() {
    // Every third seed has a repository, and takes several times as long.
    let storms = survive((0..21).filter(|seed| seed % 3 != 0));
    assert!(storms.iter().any(|storm| storm.nights > 0 && storm.reserves > 0));
}

#[test]
fn a_queue_that_is_held_goes_on() {
    assert!(survive([106])[0].breaker_trips > 0);
}

#[test]
fn only_work_that_passed_lands_through_batches_splits_and_a_red_base() {
    let storm = survive([3])[0];
    assert!(storm.batches > 0 && storm.splits > 0 && storm.red_base_waits > 0, "{storm:?}");
}

#[test]
fn only_work_that_a_reviewer_or_a_person_approved_lands() {
    let storm = survive([6])[0];
    assert!(storm.reviews > 0 && storm.landings > 0, "{storm:?}");
}

#[test]
fn nothing_in_a_stack_lands_before_what_it_stands_on() {
    let storm = survive([39])[0];
    assert!(storm.restacks > 0 && storm.landings > 0, "{storm:?}");
}

#[test]
fn the_deliveries_of_a_host_that_is_given_up_are_taken_over() {
    let storm = survive([21])[0];
    assert!(storm.hosts_given_up > 0 && storm.take_overs > 0 && storm.landings > 0, "{storm:?}");
}

#[test]
fn a_restart_spares_the_turn_that_an_agent_starts_about_its_background_work() {
    survive([95]);
}

#[test]
fn an_order_that_was_stored_is_not_refused_when_it_is_sent_again_to_a_full_disk() {
    survive([196]);
}

#[test]
fn a_busy_storm_meets_agents_at_work() {
    let storm = World::run(1, Climate::BusyStorm).unwrap_or_else(|breach| panic!("{breach}"));
    // With no backlog, this storm would have them at work for about a quarter of the time.
    assert!(storm.working_time > storm.worker_time / 3 && storm.kills > 0, "{storm:?}");
}

#[test]
fn an_everyday_month_is_spent_working() {
    let month = World::run(0, Climate::Everyday).unwrap_or_else(|breach| panic!("{breach}"));
    assert!(month.working_time.div_duration_f64(month.usable_time) > 0.999, "{month:?}");
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(survive([0]), survive([0]));
}
