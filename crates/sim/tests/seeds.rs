//! A slice of the simulator. `examples/soak.rs` runs as many seeds as it is given.

use reveille_core::time::DAY;
use reveille_sim::World;

fn survive(seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        let summary = World::run(seed, DAY).unwrap_or_else(|breach| panic!("{breach}"));
        assert!(
            summary.tasks > 0 && summary.daemon_starts > 1,
            "seed {seed} was no storm: {summary:?}"
        );
    }
}

#[test]
fn no_storm_breaks_an_invariant_or_leaves_a_hold_without_an_end() {
    survive(0..8);
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(World::run(99, DAY / 4), World::run(99, DAY / 4));
}
