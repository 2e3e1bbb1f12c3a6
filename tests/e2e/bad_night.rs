//! A short night of `scripts/bench night`, which has every one of its troubles and mishaps.

use reveille_night_bench::tools::Reveille;
use reveille_night_bench::{Night, Score, play};

#[test]
fn all_that_can_land_does_and_nothing_else_lands_or_is_called_done() {
    let night = Night::new(0, 14);

    let score = play(&night, &mut Reveille::new(crate::program(), None));

    let Score { model_calls, time, .. } = score;
    let (good_landed, mishaps_met) = (night.can_land(), Night::MISHAPS);
    assert_eq!(score, Score { good_landed, mishaps_met, model_calls, time, ..Score::default() });
}
