//! Errands on real git. Each test starts its own program again, as the errand's process.
#![allow(clippy::unwrap_used)]

mod bench;
mod changes;
mod commit;
mod failures;
mod inspect;
mod landing;
mod languages;
mod legacy;
mod publishing;
mod rehearsal;
mod reverts;
mod review;
mod secrets;
mod stacks;
mod stop;
mod submodules;
mod workspace;

/// Fails unless `text` has each of `phrases` in it.
#[track_caller]
fn assert_says(text: impl std::fmt::Debug, phrases: &[&str]) {
    let text = format!("{text:?}");
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in {text}");
    }
}
