//! `scripts/bench night [SEEDS] [TOOL…]` plays nights, and prints the table in `docs/bad-night.md`.

use std::process::ExitCode;

use reveille_night_bench::tools::{Defence, Peer, Reveille, Tool};
use reveille_night_bench::{Night, Score, play};

const BUILT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/release/reveille");
const USUAL: [&str; 4] = ["reveille", "shell-loop", "ralphy", "ralph-tui"];

fn tool(name: &str) -> Option<Box<dyn Tool>> {
    let program = std::env::var("REVEILLE_TEST_PROGRAM").unwrap_or(BUILT.into());
    Some(match name {
        "reveille" => Box::new(Reveille::new(program, None)),
        "0.1.0" => Box::new(Reveille::first_release()),
        "shell-loop" => Box::new(Peer::shell_loop()),
        "ralphy" => Box::new(Peer::ralphy()),
        "ralph-tui" => Box::new(Peer::ralph_tui()),
        _ => {
            let off = name.strip_prefix("without-")?;
            let (defence, _) = Defence::ALL.into_iter().find(|(_, name)| *name == off)?;
            Box::new(Reveille::new(program, Some(defence)))
        }
    })
}

/// Such as `0..10`.
fn seeds(word: &str) -> Option<std::ops::Range<u64>> {
    let (first, end) = word.split_once("..")?;
    Some(first.parse().ok()?..end.parse().ok()?).filter(|seeds| !seeds.is_empty())
}

fn main() -> ExitCode {
    let mut names = Vec::from_iter(std::env::args().skip(1));
    let given = names.first().and_then(|word| seeds(word));
    names.drain(..usize::from(given.is_some()));
    let defences = Defence::ALL.map(|(_, name)| format!("without-{name}"));
    match &Vec::from_iter(names.iter().map(String::as_str))[..] {
        [] => names = USUAL.map(String::from).into(),
        ["defences"] => names = defences.to_vec(),
        _ => {}
    }
    if let Some(unknown) = names.iter().find(|name| tool(name).is_none()) {
        let known = [USUAL.join(", "), "0.1.0".into(), defences.join(", ")].join(", ");
        eprintln!(
            "{unknown:?} is neither seeds, such as 0..10, nor `defences`, nor one of: {known}"
        );
        return ExitCode::from(2);
    }

    let (mut scores, mut can_land) = (vec![Vec::new(); names.len()], 0);
    // The tools take turns, so that a slow spell of the machine is not all one's.
    for seed in given.unwrap_or(0..10) {
        let night = Night::new(seed, Night::TASKS);
        can_land += night.can_land();
        for (name, scores) in names.iter().zip(&mut scores) {
            scores.extend(tool(name).map(|mut tool| play(&night, &mut *tool)));
            eprintln!("seed {seed}, {name}: {:?}", scores[scores.len() - 1]);
        }
    }
    println!(
        "| | Good tasks landed, of {can_land} | Bad changes landed | Falsely called done | Held for nothing | Model calls a night | Seconds a night |\n{}|",
        "|---".repeat(7)
    );
    names.iter().zip(&scores).for_each(|(name, scores)| print_row(name, scores));
    ExitCode::SUCCESS
}

/// The counts are sums, and the others are means.
fn print_row(name: &str, scores: &[Score]) {
    let sum = |part: fn(&Score) -> usize| scores.iter().map(part).sum::<usize>();
    let mean = |part| sum(part) as f64 / scores.len() as f64;
    println!(
        "| {name} | {} | {} | {} | {} | {:.0} | {:.0} |",
        sum(|score| score.good_landed),
        sum(|score| score.bad_landed),
        sum(|score| score.falsely_done),
        sum(|score| score.held_for_nothing),
        mean(|score| score.model_calls),
        mean(|score| score.time.as_millis() as usize) / 1000.0,
    );
}
