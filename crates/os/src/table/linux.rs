//! The process table on Linux, from `/proc`.

use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal};

use crate::{Process, Sample};

/// Start times count from boot, so a process of an earlier boot could share one.
static BOOT: LazyLock<u64> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..6).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0) << 40
});

/// Makes this process the parent of any descendant whose own parent exits.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

pub(crate) fn sample(pid: u32) -> Option<Sample> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes first, and may hold spaces, brackets and bytes that are not text.
    let after_name =
        str::from_utf8(&stat[stat.iter().rposition(|byte| *byte == b')')? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let ticks: u64 = (14..=17).filter_map(field).sum();
    let state = *fields.first()?;
    Some(Sample {
        process: Process { pid, started: *BOOT | field(22)? },
        parent: field(4)?.try_into().ok()?,
        // The first thread can exit before the rest, which still hold the process's files.
        zombie: matches!(state, "Z" | "X") && field(20)? <= 1,
        suspended: state == "T",
        cpu: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
    })
}

pub(crate) fn all() -> Vec<Sample> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| sample(entry.file_name().to_str()?.parse().ok()?)).collect()
}

/// The children of this process, which has one thread, without reading the whole table.
pub(crate) fn own_children() -> Option<Vec<u32>> {
    let children = fs::read_to_string("/proc/thread-self/children").ok()?;
    Some(children.split_ascii_whitespace().filter_map(|pid| pid.parse().ok()).collect())
}

pub(crate) fn has_variable(pid: u32, entry: &str) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|each| each == entry.as_bytes())
}

/// The descriptor pins the process, so that it cannot change between the check and the signal.
pub(crate) fn signal(pid: Pid, signal: Signal, is_intended: impl Fn() -> bool) -> bool {
    match process::pidfd_open(pid, PidfdFlags::empty()) {
        Ok(pinned) => is_intended() && process::pidfd_send_signal(pinned, signal).is_ok(),
        Err(Errno::SRCH) => false,
        // An old kernel, or a sandbox that filters the call.
        Err(_) => is_intended() && process::kill_process(pid, signal).is_ok(),
    }
}
