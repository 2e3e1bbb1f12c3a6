//! Runs a range of seeds: `cargo run --release -p reveille-sim --example soak -- FIRST COUNT [busy|everyday]`.

use std::process::ExitCode;
use std::time::Duration;

use reveille_core::time::DAY;
use reveille_sim::{Climate, Summary, World};

fn main() -> ExitCode {
    let word = |index| std::env::args().nth(index);
    let number = |index, default| word(index).and_then(|word| word.parse().ok()).unwrap_or(default);
    let (first, count): (u64, u64) = (number(1, 0), number(2, 100));
    let climate = match word(3).as_deref() {
        Some("everyday") => Climate::Everyday,
        Some("busy") => Climate::BusyStorm,
        Some(_) | None => Climate::Storm,
    };

    let (mut runs, mut breaches) = (Vec::new(), 0);
    for seed in first..first + count {
        match World::run(seed, climate) {
            Ok(summary) => runs.push(summary),
            Err(breach) => {
                let breach = breach.to_string();
                breaches += 1;
                println!(
                    "{}",
                    if breaches == 1 { &breach } else { breach.lines().next().unwrap_or_default() }
                );
            }
        }
    }
    let sum = |part: fn(&Summary) -> u64| runs.iter().map(part).sum::<u64>();
    let years = |part: fn(&Summary) -> Duration| {
        runs.iter().map(part).sum::<Duration>().div_duration_f64(DAY * 365)
    };
    println!(
        "{:.1} worker-years, {} tasks, {} faults, {} kills, {} daemon starts, {} hosts given up, {} landings, {} batches, {} splits, {} waits for a red base, {} take-overs, {} reviews, {} held queues, {} nights, {} rests at a reserve, {} restacks, {breaches} breaches",
        years(|run| run.worker_time),
        sum(|run| run.tasks),
        sum(|run| run.faults),
        sum(|run| run.kills),
        sum(|run| run.daemon_starts),
        sum(|run| run.hosts_given_up),
        sum(|run| run.landings),
        sum(|run| run.batches),
        sum(|run| run.splits),
        sum(|run| run.red_base_waits),
        sum(|run| run.take_overs),
        sum(|run| run.reviews),
        sum(|run| run.breaker_trips),
        sum(|run| run.nights),
        sum(|run| run.reserves),
        sum(|run| run.restacks),
    );
    let on_tasks = years(|run| run.working_time);
    println!(
        "{:.0} task-hours, which is {:.1}% of all time, and {:.3}% of that in which an account was usable",
        on_tasks * 365.0 * 24.0,
        on_tasks / years(|run| run.worker_time) * 100.0,
        on_tasks / years(|run| run.usable_time) * 100.0,
    );
    if breaches == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
