//! The process table on macOS, from `ps`. Its reader is tested on Linux, against `/proc`.
#![cfg_attr(target_os = "linux", allow(dead_code, unreachable_pub))]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal};

use crate::{Process, Program, Sample};

/// There is no subreaper here. Orphans are found by the marker in their environment.
pub fn adopt_orphans(_adopt: bool) -> io::Result<()> {
    Ok(())
}

pub(crate) fn sample(pid: u32) -> Option<Sample> {
    list(&["-p", &pid.to_string()]).pop()
}

pub(crate) fn all() -> Vec<Sample> {
    list(&["-A"])
}

pub(crate) fn children(_pid: u32) -> Option<Vec<u32>> {
    None
}

pub(crate) fn program(pid: u32) -> Program {
    let column = |name| ps(&["-ww", "-o", name, "-p", &pid.to_string()]).trim().to_owned();
    Program {
        name: column("ucomm="),
        executable: column("comm="),
        args: column("args=").split(' ').map(str::to_owned).collect(),
    }
}

pub(crate) fn variable(pid: u32, name: &str) -> Option<String> {
    let words = ps(&["-E", "-ww", "-o", "command=", "-p", &pid.to_string()]);
    words
        .split_whitespace()
        .rev()
        .find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

pub(crate) fn signal(pid: Pid, signal: Signal, is_intended: impl Fn() -> bool) -> bool {
    is_intended() && rustix::process::kill_process(pid, signal).is_ok()
}

fn list(selection: &[&str]) -> Vec<Sample> {
    let columns = ["-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "time=", "-o", "lstart="];
    ps(&[selection, &columns].concat()).lines().filter_map(parse).collect()
}

fn ps(args: &[&str]) -> String {
    let output = Command::new("ps").args(args).env("LC_ALL", "C").env("TZ", "UTC").output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

fn parse(line: &str) -> Option<Sample> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [pid, parent, state, time, started @ ..] = words.as_slice() else { return None };
    let seconds = time.split(':').fold(0.0, |sum, part| sum * 60.0 + part.parse().unwrap_or(0.0));
    let mut digest = DefaultHasher::new();
    started.hash(&mut digest);
    Some(Sample {
        process: Process { pid: pid.parse().ok()?, started: digest.finish() },
        parent: parent.parse().ok()?,
        zombie: state.starts_with('Z'),
        suspended: state.starts_with('T'),
        foreground: state.contains('+'),
        cpu: Duration::try_from_secs_f64(seconds).ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ps_finds_this_process_and_its_parent() {
        let me = sample(std::process::id()).unwrap();
        assert_eq!(me.parent, std::os::unix::process::parent_id());
        assert!(all().iter().any(|sample| sample.process == me.process));
    }

    #[test]
    fn a_line_in_the_form_of_macos_is_read() {
        let sample = parse("  501     1 T+     1:02.50 Fri Dec 25 05:00:00 2026").unwrap();
        assert_eq!(
            (sample.process.pid, sample.suspended, sample.cpu),
            (501, true, Duration::from_millis(62_500))
        );
    }
}
