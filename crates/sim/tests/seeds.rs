//! A slice of the simulator. `examples/soak.rs` runs as many seeds as it is given.

use reveille_sim::{Climate, World};

fn survive(seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        let summary = World::run(seed, Climate::Storm).unwrap_or_else(|breach| panic!("{breach}"));
        assert!(
            summary.tasks > 0 && summary.notifications > 0 && summary.daemon_starts > 1,
            "seed {seed} was no storm: {summary:?}"
        );
    }
}

#[test]
fn no_storm_breaks_an_invariant_or_leaves_a_hold_without_an_end() {
    survive(0..21);
}

#[test]
fn some_storms_have_hosts_that_are_given_up_while_they_land_work() {
    let storm = World::run(9, Climate::Storm).unwrap_or_else(|breach| panic!("{breach}"));
    assert!(storm.hosts_given_up > 0 && storm.landings > 0, "{storm:?}");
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
fn an_everyday_month_is_spent_working() {
    let month = World::run(0, Climate::Everyday).unwrap_or_else(|breach| panic!("{breach}"));
    assert!(month.working_time.div_duration_f64(month.usable_time) > 0.999, "{month:?}");
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(World::run(99, Climate::Storm), World::run(99, Climate::Storm));
}
