//! One process, known by more than an id that the system may reuse.

use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, WaitOptions};
use serde::{Deserialize, Serialize};

use crate::table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Process {
    /// When it started, as this system counts time. It is stored, so every build must give the
    /// same number. It is comparable only with others from this machine.
    pub(crate) started: u64,
    pub pid: u32,
}

/// A process as it was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub process: Process,
    pub parent: u32,
    /// It has exited, and waits only to be reaped.
    pub zombie: bool,
    pub suspended: bool,
    /// Its own CPU time, and that of the children that it has reaped.
    pub cpu: Duration,
}

/// What a process runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// The kernel's short name for it, which is not taken from its arguments.
    pub name: String,
    pub executable: String,
    pub args: Vec<String>,
}

impl Process {
    /// The process that has this id now.
    pub fn with_pid(pid: u32) -> Option<Self> {
        table::sample(pid).map(|sample| sample.process)
    }

    pub fn current() -> Option<Self> {
        Self::with_pid(std::process::id())
    }

    /// `None` once it has exited.
    pub fn sample(self) -> Option<Sample> {
        table::sample(self.pid).filter(|sample| sample.process == self && !sample.zombie)
    }

    pub fn is_alive(self) -> bool {
        self.sample().is_some()
    }

    pub fn is_suspended(self) -> bool {
        self.sample().is_some_and(|sample| sample.suspended)
    }

    /// Whether what is typed at its terminal goes to it.
    pub fn is_foreground(self) -> bool {
        table::is_foreground(self.pid)
    }

    /// The id of its process group.
    pub fn group(self) -> Option<i32> {
        Some(rustix::process::getpgid(Some(self.system_pid()?)).ok()?.as_raw_pid())
    }

    /// The bytes that it holds which no file backs, with all of those that it shares.
    pub fn memory(self) -> u64 {
        table::memory(self.pid).unwrap_or(0)
    }

    /// The same, with only its own part of what it shares. This is much slower to find.
    pub fn share_of_memory(self) -> u64 {
        table::share_of_memory(self.pid).unwrap_or_else(|| self.memory())
    }

    pub fn program(self) -> Program {
        table::program(self.pid)
    }

    /// The one that it started with. It is empty if that cannot be read.
    pub fn environment(self) -> Vec<(String, String)> {
        let split =
            |entry: &String| entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
        table::environment(self.pid).iter().filter_map(split).collect()
    }

    pub fn variable(self, name: &str) -> Option<String> {
        let value = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        table::environment(self.pid).iter().find_map(value)
    }

    /// It and all that descend from it, parents first.
    pub fn family(self) -> Vec<Sample> {
        let (mut family, mut next) = (Vec::from_iter(self.sample()), 0);
        while let Some(member) = family.get(next) {
            let Some(children) = table::children(member.process.pid) else {
                return crate::Table::read().family(&[self]);
            };
            family.extend(
                children.into_iter().filter_map(table::sample).filter(|child| !child.zombie),
            );
            next += 1;
        }
        family
    }

    /// It, its parent, and so on up, as far as they can be seen.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        let parent = |sample: &Sample| table::sample(sample.parent).filter(|_| sample.parent > 1);
        std::iter::successors(self.sample(), parent).map(|sample| sample.process)
    }

    /// Returns whether the signal was sent. It never reaches a later process with the same id.
    pub fn signal(self, signal: Signal) -> bool {
        self.system_pid().is_some_and(|pid| table::signal(pid, signal, || self.is_alive()))
    }

    /// Returns whether it has exited in time. If it was a child of this process, it is reaped.
    pub fn wait(self, timeout: Duration) -> bool {
        let (deadline, mut pause) = (Instant::now() + timeout, Duration::from_millis(1));
        while self.is_alive() {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
        // macOS does not describe a zombie, so one may be there though the id shows nothing.
        let is_reused = Self::with_pid(self.pid).is_some_and(|owner| owner != self);
        if let Some(pid) = self.system_pid().filter(|_| !is_reused) {
            rustix::process::waitpid(Some(pid), WaitOptions::NOHANG).ok();
        }
        true
    }

    fn system_pid(self) -> Option<Pid> {
        Pid::from_raw(self.pid.try_into().ok()?)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_signal_misses_another_process_with_the_same_id() {
        let mut child = Command::new("sleep").arg("20").spawn().unwrap();
        let process = Process::with_pid(child.id()).unwrap();
        let earlier_owner = Process { started: process.started ^ 1, ..process };
        let missed = !earlier_owner.signal(Signal::KILL) && process.is_alive();
        assert!(process.signal(Signal::KILL));
        child.wait().unwrap();
        assert!(missed);
        assert!(!process.is_alive());
    }
}
