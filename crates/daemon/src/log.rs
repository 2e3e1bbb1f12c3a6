//! The program's own log, for finding faults in Reveille. What the fleet does is in the store's events.
//!
//! `doctor --bundle` gathers these lines, so none may hold a secret, or the text of a task or an agent.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use reveille_api::Home;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::{BoxMakeWriter, MakeWriterExt};
use tracing_subscriber::layer::SubscriberExt;

pub const VARIABLE: &str = "REVEILLE_LOG";
const FILE_BYTES: usize = 4 << 20;
const OLDER_FILES: usize = 3;

/// Where a process writes its log.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// For a command, which says nothing unless a level is set.
    Stderr,
    /// For a process in the background, whose stderr is that file anyway.
    File(&'a Home),
    Both(&'a Home),
}

#[derive(Debug, thiserror::Error)]
#[error("{VARIABLE} is {0:?}, which is not a level; use off, error, warn, info, debug or trace")]
pub struct UnknownLevel(String);

/// A level that is not known is ignored, and returned for the caller to warn of.
pub fn start(destination: Destination) -> Result<(), UnknownLevel> {
    let named = std::env::var(VARIABLE).ok().filter(|name| !name.is_empty());
    let level = named.map(|name| name.parse().map_err(|_| UnknownLevel(name))).transpose();
    let file = |home: &Home| {
        let path = home.log();
        move || open(&path)
    };
    let (writer, usual) = match destination {
        Destination::Stderr => (BoxMakeWriter::new(io::stderr), LevelFilter::OFF),
        Destination::File(home) => (BoxMakeWriter::new(file(home)), LevelFilter::INFO),
        Destination::Both(home) => {
            (BoxMakeWriter::new(file(home).and(io::stderr)), LevelFilter::INFO)
        }
    };
    let chosen = level.as_ref().ok().copied().flatten().unwrap_or(usual);
    if chosen != LevelFilter::OFF {
        // The libraries that we use log whole messages, which may hold anything.
        let only_ours = Targets::new().with_target("reveille", chosen);
        let lines = tracing_subscriber::fmt().with_max_level(chosen).with_writer(writer);
        let subscriber = lines.log_internal_errors(false).finish().with(only_ours);
        tracing::subscriber::set_global_default(subscriber).ok();
    }
    level.map(drop)
}

/// Opened for each line, because several processes write it, and any of them may rotate it.
fn open(path: &Path) -> Box<dyn Write> {
    // The state directory must not be made again once someone has deleted it.
    if !path.parent().is_some_and(Path::is_dir) {
        return Box::new(io::sink());
    }
    let mut options = reveille_os::private_file();
    options.append(true);
    let (names, limit) = (AppendCount::new(OLDER_FILES), ContentLimit::BytesSurpassed(FILE_BYTES));
    Box::new(FileRotate::new(path, names, limit, Compression::None, Some(options)))
}

/// The last of the lines that were written through this module, oldest first. Whatever else a
/// process has printed to the file is left out.
pub fn last_lines(home: &Home, count: usize) -> Vec<String> {
    let files: [PathBuf; 2] = [home.log().with_added_extension("1"), home.log()];
    let text = files
        .map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned())
        .concat();
    let is_ours = |line: &&str| {
        line.split_whitespace().nth(2).is_some_and(|target| target.starts_with("reveille_"))
    };
    let mut lines: Vec<String> =
        text.lines().rev().filter(is_ours).take(count).map(str::to_owned).collect();
    lines.reverse();
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_a_bounded_number_of_bounded_files_and_its_newest_lines() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        for number in 0..30 {
            let line = format!("time INFO reveille_daemon: {number} {}\n", "x".repeat(1 << 20));
            open(&home.log()).write_all(line.as_bytes()).unwrap();
            open(&home.log()).write_all(b"something that an errand printed\n").unwrap();
        }
        let sizes: Vec<u64> = dir
            .path()
            .read_dir()
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .collect();
        assert_eq!(sizes.len(), 1 + OLDER_FILES);
        assert!(sizes.iter().all(|size| *size < 5 << 20), "{sizes:?}");
        let numbers: Vec<String> =
            last_lines(&home, 3).iter().map(|line| line[27..29].to_owned()).collect();
        assert_eq!(numbers, ["27", "28", "29"]);
    }
}
