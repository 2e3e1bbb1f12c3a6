//! The figures in `docs/benchmarks.md`. `scripts/bench` runs them; words after it pick groups by name.

#![allow(clippy::unwrap_used)]

mod landing;
mod large;
mod latency;
mod morning;
mod peers;
mod polling;
mod sandbox;
mod scale;
mod sizes;

use std::time::{Duration, Instant};

use reveille_api::{Caller, Client, Command, Home, NewTask, Order, Request};
use reveille_testkit::{PATIENCE, Process, Sandbox};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/release/reveille");
const CLAUDE: &str = "[worker.w]\nagent = \"claude\"\n";

const GROUPS: [(&str, fn()); 18] = [
    ("dispatch", || {
        let (fsync, dispatch) = (
            spread("one 4 KiB write and fsync", latency::fsyncs()),
            spread("add to bytes at an idle agent", latency::dispatches()),
        );
        println!("    p99 over one fsync: {:.2?}", dispatch.1.saturating_sub(fsync.0));
    }),
    ("heals", || {
        spread("stale login to a confirmed good turn", latency::login_heals());
        spread("limit reset to work running", latency::limit_heals());
    }),
    ("panes", || {
        spread("pane state, on a real Claude Code", latency::pane_states());
        println!("watching 100 idle panes: {:.2}% of a core", latency::watching_share() * 100.0);
    }),
    ("rest", || {
        println!("shortest rest of an idle daemon: {:.1?}", latency::idle_gaps().into_iter().min())
    }),
    ("warm", peers::first_request),
    ("commands", peers::commands),
    ("supervisord", peers::idle_workers),
    ("turns", scale::turns),
    ("million", scale::million_tasks),
    ("edges", scale::edges),
    ("landing", landing::tasks),
    ("large", large::one_file),
    ("sizes", sizes::inputs),
    ("sandbox", sandbox::costs),
    ("polling", polling::pull_requests),
    ("page", scale::page),
    ("morning", morning::search_and_diffs),
    ("postgres", scale::postgres),
];

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    match words.first().map(String::as_str) {
        Some("tap") => return latency::tap(),
        Some("arrive") => return latency::arrive(),
        Some(_) | None => {}
    }
    for (name, run) in
        GROUPS.iter().filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name))
    {
        println!("\n[{name}]");
        run();
    }
}

/// Prints and returns the median and the 99th percentile.
fn spread(name: &str, mut samples: Vec<Duration>) -> (Duration, Duration) {
    samples.sort();
    let [median, p99] = [50, 99].map(|share| samples[samples.len() * share / 100]);
    println!("{name}: median {median:.2?}, p99 {p99:.2?}, of {}", samples.len());
    (median, p99)
}

fn timed(run: impl FnOnce()) -> Duration {
    let started = Instant::now();
    run();
    started.elapsed()
}

/// From the start of the program to its exit.
fn runs(name: &str, count: usize, command: &mut std::process::Command) -> Duration {
    spread(
        name,
        (0..count)
            .map(|_| timed(|| assert!(!command.output().unwrap().stdout.is_empty())))
            .collect(),
    )
    .0
}

fn rate(name: &str, count: usize, run: impl FnOnce()) -> f64 {
    let rate = count as f64 / timed(run).as_secs_f64();
    println!("{name}: {rate:.0} a second, over {count}");
    rate
}

/// Prints the median and the range of what `round` gives, which is a ratio of two rates.
fn ratios(name: &str, round: impl FnMut() -> f64) {
    let mut ratios = Vec::from_iter(std::iter::repeat_with(round).take(5));
    ratios.sort_by(f64::total_cmp);
    println!("    {:.2} {name} ({:.2} to {:.2})", ratios[2], ratios[0], ratios[4]);
}

/// Makes the directory in which commands run a repository, with one commit of what `files` writes.
fn new_repository(fleet: &Sandbox, files: &str) {
    let identity =
        "git config user.name bench; git config user.email bench@localhost; git config gc.auto 0";
    fleet.sh(&format!(
        "git init -qb main; {identity}\n{files}\ngit add -A; git commit -q --allow-empty -m first"
    ));
}

/// Adds so many tasks with one text, over a connection that is kept.
fn adder(fleet: &Sandbox) -> impl FnMut(&str, usize) + use<> {
    let mut client = Client::connect(&Home::at(&fleet.state)).unwrap();
    move |text, count| {
        let add =
            Command::Add(vec![NewTask { text: text.to_owned(), ..NewTask::default() }; count]);
        client
            .call(
                &Request::Command(Order::new(Caller::Person { name: "bench".to_owned() }, add)),
                PATIENCE,
            )
            .unwrap()
            .unwrap();
    }
}

fn scripted(count: usize) -> String {
    format!("{CLAUDE}count = {count}\ncommand = [{PROGRAM:?}, \"scripted-agent\"]\n")
}

/// The share of a core that each set of processes uses. The scheduler's count is exact, but omits
/// children that have exited, so the greater of that and the kernel's ticks is taken.
fn cpu_over<const N: usize>(window: Duration, sets: [Vec<Process>; N]) -> [f64; N] {
    let scheduled = |process: &Process| {
        let threads = std::fs::read_dir(format!("/proc/{}/task", process.pid))
            .into_iter()
            .flatten()
            .flatten();
        threads
            .filter_map(|thread| {
                std::fs::read_to_string(thread.path().join("schedstat"))
                    .ok()?
                    .split(' ')
                    .next()?
                    .parse::<u64>()
                    .ok()
            })
            .sum::<u64>()
    };
    let used = |set: &Vec<Process>| {
        (
            Duration::from_nanos(set.iter().map(scheduled).sum()),
            set.iter()
                .filter_map(|process| process.sample())
                .map(|sample| sample.cpu)
                .sum::<Duration>(),
        )
    };
    let before = sets.each_ref().map(used);
    std::thread::sleep(window);
    let after = sets.each_ref().map(used);
    std::array::from_fn(|n| {
        after[n]
            .0
            .saturating_sub(before[n].0)
            .max(after[n].1.saturating_sub(before[n].1))
            .div_duration_f64(window)
    })
}
