//! Scores the screen reader on a folder of labelled screens.
//!
//!     cargo run -p reveille-agents --example score_screens -- FOLDER [--misses]
//!
//! A screen is `FOLDER/AGENT/STATE.NAME.txt`, where `STATE` is what it should be read as. Only
//! totals are printed unless `--misses` is given, so that a held-out set can be scored unseen.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use reveille_agents::screen::{Manifests, PaneState, Reading};
use reveille_core::Timestamp;

struct Scored {
    path: PathBuf,
    label: PaneState,
    reading: Reading,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (folder, shows_misses) = match args.as_slice() {
        [folder] => (folder, false),
        [folder, flag] if flag == "--misses" => (folder, true),
        _ => return Err("usage: score_screens FOLDER [--misses]".into()),
    };
    let screens = score(Path::new(folder))?;
    if screens.is_empty() {
        return Err(format!("{folder} has no screens; name each AGENT/STATE.NAME.txt").into());
    }
    for Scored { path, label, reading } in &screens {
        if shows_misses && reading.state != *label {
            let Reading { state, rule, line, .. } = reading;
            println!("{}: {state}, by {rule}: {line:.100}", path.display());
        }
    }
    print_totals(&screens);
    Ok(())
}

fn score(folder: &Path) -> Result<Vec<Scored>, Box<dyn Error>> {
    let (manifests, mut screens) = (Manifests::default(), Vec::new());
    for agent in entries(folder)?.iter().filter(|path| path.is_dir()) {
        let reader = manifests.reader(&name_of(agent))?;
        for path in entries(agent)? {
            let Some(Ok(label)) = name_of(&path).split('.').next().map(str::parse) else {
                eprintln!("{} is left out: its name begins with no state", path.display());
                continue;
            };
            let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
            let reading = reader.read(&text, Timestamp::default(), || TimeZone::UTC);
            screens.push(Scored { path, label, reading });
        }
    }
    Ok(screens)
}

fn print_totals(screens: &[Scored]) {
    let count = |counts: &dyn Fn(PaneState, PaneState) -> bool| {
        screens.iter().filter(|screen| counts(screen.label, screen.reading.state)).count()
    };
    for state in PaneState::ALL.iter().filter(|state| count(&|label, _| label == **state) > 0) {
        let right = count(&|label, read| label == *state && read == label);
        println!("{state}: {right} of {}", count(&|label, _| label == *state));
    }
    let is_fault = |state| Reading::new(state, "", "").fault().is_some();
    let is_stopped = |state| is_fault(state) || state == PaneState::NeedsInput;
    println!("read rightly: {} of {}", count(&|label, read| label == read), screens.len());
    println!(
        "faults and dialogs read as idle: {} of {}",
        count(&|label, read| is_stopped(label) && read == PaneState::Idle),
        count(&|label, _| is_stopped(label))
    );
    println!(
        "other screens read as a fault: {} of {}",
        count(&|label, read| !is_fault(label) && is_fault(read)),
        count(&|label, _| !is_fault(label))
    );
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let listing = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths = listing.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
