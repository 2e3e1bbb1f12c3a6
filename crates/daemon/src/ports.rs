//! A range of ports for each workspace, so that two checks or two dev servers never bind the same.
//!
//! A range is claimed by making a link, named for its number, that points at its runner's name. That
//! is atomic, and it lasts, so a worker's agent and its errands agree through any restart.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use reveille_api::Home;
use reveille_core::errand::Runner;
use reveille_core::text::digest;

/// All of them are below 32768, where the system's own choice of ports begins.
const FIRST: u64 = 10_000;
const EACH: u64 = 20;
const RANGES: u64 = 1_100;

/// `REVEILLE_PORT` and `REVEILLE_PORTS`. Nothing, if no range is left or the disk is full.
pub(crate) fn variables(runner: &Runner, home: &Home) -> Vec<(String, String)> {
    // A range is never given back, and there is no bound on how many tasks are taken over.
    if let Runner::Person(_) = runner {
        return Vec::new();
    }
    let Some(first) = claim(runner, home).map(|range| FIRST + range * EACH) else {
        tracing::warn!(%runner, "no range of ports could be claimed");
        return Vec::new();
    };
    vec![
        ("REVEILLE_PORT".to_owned(), first.to_string()),
        ("REVEILLE_PORTS".to_owned(), format!("{first}-{}", first + EACH - 1)),
    ]
}

fn claim(runner: &Runner, home: &Home) -> Option<u64> {
    let (dir, name) = (home.ports(), runner.to_string());
    reveille_os::create_private_subdir(&dir, 0).ok()?;
    // Two fleets on one machine start from different places, and so seldom meet.
    let start = digest(home.path().join(&name).as_os_str().as_bytes()) % RANGES;
    (0..RANGES).map(|step| (start + step) % RANGES).find(|range| {
        let link = dir.join(range.to_string());
        std::os::unix::fs::symlink(&name, &link).is_ok()
            || fs::read_link(&link).is_ok_and(|owner| owner == Path::new(&name))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_runner_keeps_a_range_that_no_other_has() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        let claim_all = || {
            Vec::from_iter((1..=300).map(|number| claim(&Runner::Checker(number), &home).unwrap()))
        };
        let ranges = claim_all();
        assert_eq!((BTreeSet::from_iter(&ranges).len(), &claim_all()), (300, &ranges));
    }
}
