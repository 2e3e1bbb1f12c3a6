//! The process table on macOS, from `sysinfo`. It is tested on Linux too, against `/proc`.
#![cfg_attr(target_os = "linux", allow(dead_code, unreachable_pub))]

use std::ffi::OsStr;
use std::io;
use std::process::Command;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::{Process, Program, Room, Sample};

/// There is no subreaper here. Orphans are found by the marker in their environment.
pub fn adopt_orphans(_adopt: bool) -> io::Result<()> {
    Ok(())
}

pub(crate) fn sample(pid: u32) -> Option<Sample> {
    read_one(pid, ProcessRefreshKind::nothing().with_cpu(), to_sample)?
}

pub(crate) fn all() -> Vec<Sample> {
    let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cpu());
    system.iter().flat_map(|system| system.processes().values()).filter_map(to_sample).collect()
}

/// They cannot be listed without reading the whole table.
pub(crate) fn children(_pid: u32) -> Option<Vec<u32>> {
    None
}

pub(crate) fn program(pid: u32) -> Program {
    let wanted =
        ProcessRefreshKind::nothing().with_exe(UpdateKind::Always).with_cmd(UpdateKind::Always);
    let program = read_one(pid, wanted, |process| Program {
        name: text(process.name()),
        executable: process.exe().map(text).unwrap_or_default(),
        args: process.cmd().iter().map(text).collect(),
    });
    program.unwrap_or_default()
}

pub(crate) fn environment(pid: u32) -> Vec<String> {
    read_one(pid, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |process| {
        process.environ().iter().map(text).collect()
    })
    .unwrap_or_default()
}

pub(crate) fn memory(pid: u32) -> Option<u64> {
    read_one(pid, ProcessRefreshKind::nothing().with_memory(), sysinfo::Process::memory)
}

/// The system does not say which pages are shared.
pub(crate) fn share_of_memory(_pid: u32) -> Option<u64> {
    None
}

pub fn memory_room() -> Option<Room> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    Some(Room { free: system.available_memory(), total: system.total_memory() })
}

/// `sysinfo` knows nothing of terminals, so this asks `ps`, which marks the state with a `+`.
pub(crate) fn is_foreground(pid: u32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
    state.is_ok_and(|state| state.stdout.contains(&b'+'))
}

pub(crate) fn signal(pid: Pid, signal: Signal, is_intended: impl Fn() -> bool) -> bool {
    is_intended() && rustix::process::kill_process(pid, signal).is_ok()
}

/// The living process that signed a lock at `signed_at`, if release 0.1.0 wrote the `signature`.
///
/// That release wrote a hash in place of the start time, which no other build can check. But the
/// signer started before it signed, and any later process with its id started after that.
pub(crate) fn legacy_signer(signature: Process, signed_at: SystemTime) -> Option<Process> {
    let signed_at = signed_at.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs();
    let is_hash = signature.started > signed_at;
    let process = sample(signature.pid).filter(|sample| !sample.zombie)?.process;
    (is_hash && process.started <= signed_at).then_some(process)
}

/// `None` for a process of another user, of which the system gives only the name.
fn to_sample(process: &sysinfo::Process) -> Option<Sample> {
    let started = Some(process.start_time()).filter(|seconds| *seconds > 0)?;
    Some(Sample {
        process: Process { pid: process.pid().as_u32(), started },
        parent: process.parent().map_or(0, sysinfo::Pid::as_u32),
        zombie: process.status() == ProcessStatus::Zombie,
        suspended: process.status() == ProcessStatus::Stop,
        cpu: Duration::from_millis(process.accumulated_cpu_time()),
    })
}

fn read_one<T>(
    pid: u32,
    wanted: ProcessRefreshKind,
    take: impl FnOnce(&sysinfo::Process) -> T,
) -> Option<T> {
    let pid = sysinfo::Pid::from_u32(pid);
    read(ProcessesToUpdate::Some(&[pid]), wanted)?.process(pid).map(take)
}

/// A new `System` each time, because one that is refreshed keeps a process's first status.
fn read(which: ProcessesToUpdate, wanted: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, wanted.without_tasks());
    Some(system)
}

fn text(bytes: impl AsRef<OsStr>) -> String {
    bytes.as_ref().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_process_is_known_by_the_second_at_which_it_started() {
        let me = sample(std::process::id()).unwrap();
        let started = SystemTime::UNIX_EPOCH + Duration::from_secs(me.process.started);
        assert!(started.elapsed().unwrap() < HOUR);
        assert_eq!(me.parent, std::os::unix::process::parent_id());
        assert!(all().iter().any(|sample| sample.process == me.process));
    }

    #[test]
    fn a_stopped_child_reads_as_it_does_in_the_native_table() {
        let mut child = Command::new("sh")
            .args(["-c", "echo ready; read -r _", "two words"])
            .env("MARKER", "a b=c")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let (pid, native) = (child.id(), Process::with_pid(child.id()).unwrap());
        let running = sample(pid).unwrap();
        assert!(native.signal(Signal::STOP));
        let stop = rustix::process::WaitOptions::UNTRACED;
        rustix::process::waitpid(Some(Pid::from_child(&child)), stop).unwrap();
        let seen = (sample(pid).unwrap(), program(pid), environment(pid));
        let expected = (native.sample().unwrap(), native.program());
        child.kill().unwrap();
        child.wait().unwrap();

        assert!(!running.suspended && seen.0.suspended && seen.0.process == running.process);
        assert_eq!((seen.0.parent, &seen.1), (expected.0.parent, &expected.1));
        assert!(seen.1.args[3] == "two words" && seen.2.contains(&"MARKER=a b=c".to_owned()));
        assert_eq!(sample(pid), None);
    }

    #[test]
    fn a_lock_of_the_first_release_belongs_to_a_process_that_is_older_than_it() {
        let (me, now) = (sample(std::process::id()).unwrap().process, SystemTime::now());
        let hashed = Process { started: 0x9e37_79b9_7f4a_7c15, ..me };
        assert_eq!(legacy_signer(hashed, now), Some(me));
        assert_eq!(legacy_signer(hashed, now - HOUR), None);
        assert_eq!(legacy_signer(Process { started: me.started - 1, ..me }, now), None);
    }
}
