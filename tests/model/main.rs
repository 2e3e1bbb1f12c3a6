//! Delivery on real git, under seeded agents, people and faults, judged by git alone.
//!
//! `cargo test --test model -- --nocapture` runs a few seeds. These variables change that:
//!
//! - `SEEDS=0..2000` runs that range, and goes on past failures. `SEEDS=7` runs one seed, and prints
//!   its events and its agents' output if it fails.
//! - `JOBS=4` is how many run at once. The default is one more than the number of cores.
//! - `ONLY='HalfMerge,!CutPower'` keeps the seeds whose printed scenario has each of those words, and
//!   none of those after a `!`.
//! - `MODEL_PROGRAM=path` tests another build of the program.
//!
//! Nearly all the time goes to the program and its git, so for many seeds name a release build, and
//! set `TMPDIR=/dev/shm`.
//!
//! A seed fixes the scenario but not how processes interleave, so a failure may need a few tries.
#![allow(clippy::unwrap_used)]

mod driver;
mod fleet;
mod history;
mod judge;
mod people;
mod scenario;
mod tally;
mod templates;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{env, thread};

use judge::Problem;
use scenario::Scenario;
use tally::Tally;
use templates::Templates;
use world::World;

const DEFAULT_SEEDS: [u64; 6] = [4, 63, 128, 149, 165, 394];
/// The default seeds are chosen so that these happen.
const DEFAULT_EVENTS: [&str; 5] = ["Landing", "GitFails", "CutPower", "Ask", "FailedCheck"];
/// So many seeds make everything happen that can.
const SEEDS_FOR_EVERYTHING: usize = 500;

#[test]
fn only_a_tasks_own_verified_work_lands_and_nothing_is_lost() {
    let chosen = chosen_seeds();
    let filter = env::var("ONLY").unwrap_or_default();
    let mut seeds = chosen.clone().unwrap_or(DEFAULT_SEEDS.into());
    seeds.retain(|seed| matches_filter(&Scenario::of(*seed), &filter));
    assert!(!seeds.is_empty(), "SEEDS and ONLY leave no seed to run");

    let tally = run_all(&seeds);
    println!("{tally}");
    assert!(tally.failures.is_empty(), "the seeds above failed; run one again with SEEDS=N");
    if filter.is_empty() && seeds.len() >= SEEDS_FOR_EVERYTHING {
        assert_eq!(tally.missing(), [""; 0], "these never happened");
    } else if filter.is_empty() && chosen.is_none() {
        DEFAULT_EVENTS.iter().for_each(|event| assert!(tally.saw(event), "{event} never happened"));
    }
}

fn chosen_seeds() -> Option<Vec<u64>> {
    let text = env::var("SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or FROM..TO");
    Some(match text.split_once("..") {
        Some((from, to)) => (number(from)..number(to)).collect(),
        None => vec![number(&text)],
    })
}

fn matches_filter(scenario: &Scenario, filter: &str) -> bool {
    let text = format!("{scenario:?}");
    filter.split(',').all(|word| match word.strip_prefix('!') {
        Some(unwanted) => !text.contains(unwanted),
        None => text.contains(word),
    })
}

fn run_all(seeds: &[u64]) -> Tally {
    let jobs = env::var("JOBS").map_or_else(
        |_| thread::available_parallelism().map_or(1, usize::from) + 1,
        |jobs| jobs.parse().expect("JOBS is a number"),
    );
    let (templates, tally) = (Templates::new(), Mutex::default());
    let (waiting, tells_story) = (Mutex::new(seeds.iter()), seeds.len() <= DEFAULT_SEEDS.len());
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..jobs.max(1) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    run_seed(*seed, &templates, &tally, tells_story);
                }
            });
        }
    });
    tally.into_inner().unwrap()
}

fn run_seed(seed: u64, templates: &Templates, tally: &Mutex<Tally>, tells_story: bool) {
    let scenario = Scenario::of(seed);
    let world = World::new(&scenario, templates);
    let problems =
        catch_unwind(AssertUnwindSafe(|| driver::play(&world))).unwrap_or_else(|panic| {
            vec![Problem::new(
                "panic",
                panic.downcast_ref::<String>().map_or("see above", |text| text),
            )]
        });
    if !problems.is_empty() {
        let mut report = format!("seed {seed} failed: {scenario:?}\n");
        report.extend(problems.iter().map(|each| format!("  {}: {}\n", each.kind, each.detail)));
        report.extend(world.recorded("call").iter().map(|call| format!("  (call {call})\n")));
        report.extend(tells_story.then(|| world.story()));
        println!("{report}");
    }
    tally.lock().unwrap().add_events(&world);
    tally.lock().unwrap().add_verdict(seed, &problems);
    world.close();
}
