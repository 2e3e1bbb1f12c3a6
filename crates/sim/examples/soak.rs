//! Runs a range of seeds: `cargo run --release -p reveille-sim --example soak -- FIRST COUNT`.

use std::process::ExitCode;

use reveille_core::time::DAY;
use reveille_sim::World;

fn main() -> ExitCode {
    let number = |index, default| {
        std::env::args().nth(index).and_then(|word| word.parse().ok()).unwrap_or(default)
    };
    let (first, count): (u64, u64) = (number(1, 0), number(2, 100));
    let (runs, breaches): (Vec<_>, Vec<_>) =
        (first..first + count).map(|seed| World::run(seed, DAY)).partition(Result::is_ok);
    for (index, breach) in breaches.iter().filter_map(|run| run.as_ref().err()).enumerate() {
        println!("{}", if index == 0 { breach } else { breach.lines().next().unwrap_or_default() });
    }
    let sum =
        |part: fn(&reveille_sim::Summary) -> u64| runs.iter().flatten().map(part).sum::<u64>();
    let years = sum(|run| run.worker_time.as_secs()) as f64 / (DAY * 365).as_secs_f64();
    let (tasks, kills, starts) =
        (sum(|run| run.tasks), sum(|run| run.kills), sum(|run| run.daemon_starts));
    println!(
        "{years:.1} worker-years, {tasks} tasks, {kills} kills, {starts} daemon starts, {} breaches",
        breaches.len()
    );
    if breaches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
