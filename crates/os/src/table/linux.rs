//! The process table on Linux, from `/proc`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal};

use crate::{Process, Program, Room, Sample};

/// Start times count from boot, so a process of an earlier boot could share one. This part of the
/// boot's id goes into their high bits, to tell them apart.
static BOOT: LazyLock<u64> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..6).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0) << 40
});

/// Sets whether this process becomes the parent of any descendant whose own parent exits.
pub fn adopt_orphans(adopt: bool) -> io::Result<()> {
    Ok(process::set_child_subreaper(adopt.then(process::getpid))?)
}

pub(crate) fn sample(pid: u32) -> Option<Sample> {
    with_stat(pid, |stat| {
        let ticks: u64 = (14..=17).filter_map(|field| stat.number(field)).sum();
        let state = stat.word(3)?;
        Some(Sample {
            process: Process { pid, started: *BOOT | stat.number(22)? },
            parent: stat.number(4)?.try_into().ok()?,
            // The first thread can exit before the rest, which still hold the process's files.
            zombie: matches!(state, "Z" | "X") && stat.number(20)? <= 1,
            suspended: state == "T",
            cpu: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
        })
    })
}

/// Its process group is the one that its terminal has in the foreground.
pub(crate) fn is_foreground(pid: u32) -> bool {
    with_stat(pid, |stat| Some(stat.number(5)? == stat.number(8)?)).unwrap_or(false)
}

pub(crate) fn memory(pid: u32) -> Option<u64> {
    sum_of(&format!("/proc/{pid}/status"), &["RssAnon", "RssShmem", "VmSwap"])
}

pub(crate) fn share_of_memory(pid: u32) -> Option<u64> {
    sum_of(&format!("/proc/{pid}/smaps_rollup"), &["Pss_Anon", "Pss_Shmem", "SwapPss"])
}

/// What is free counts the caches that the kernel would give up, and no swap.
pub fn memory_room() -> Option<Room> {
    let bytes = |name| sum_of("/proc/meminfo", &[name]);
    Some(Room { free: bytes("MemAvailable")?, total: bytes("MemTotal")? })
}

/// In bytes, of lines such as `RssAnon:  120 kB`. `None` if the file has none of them.
fn sum_of(file: &str, names: &[&str]) -> Option<u64> {
    let text = fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&text);
    let lines = text.lines().filter_map(|line| line.split_once(':'));
    let wanted = lines.filter(|(name, _)| names.contains(name));
    let sizes = wanted.filter_map(|(_, size)| size.trim_end_matches("kB").trim().parse().ok());
    sizes.map(|size: u64| size << 10).reduce(u64::saturating_add)
}

/// The fields of `/proc/PID/stat` that follow the name, numbered as in proc_pid_stat(5).
struct Stat<'a>(Vec<&'a str>);

impl Stat<'_> {
    fn word(&self, field: usize) -> Option<&str> {
        self.0.get(field - 3).copied()
    }

    fn number(&self, field: usize) -> Option<u64> {
        self.word(field)?.parse().ok()
    }
}

fn with_stat<T>(pid: u32, take: impl FnOnce(Stat) -> Option<T>) -> Option<T> {
    // The kernel gives the line whole, and `fs::read` would take six calls to find that out.
    let mut buffer = [0; 1024];
    let length =
        File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut buffer)).ok()?;
    let stat = &buffer[..length];
    // The name comes first, and may hold spaces, brackets and bytes that are not text.
    let after_name =
        str::from_utf8(&stat[stat.iter().rposition(|byte| *byte == b')')? + 1..]).ok()?;
    take(Stat(after_name.split_ascii_whitespace().collect()))
}

pub(crate) fn all() -> Vec<Sample> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| sample(entry.file_name().to_str()?.parse().ok()?)).collect()
}

/// Without reading the whole table. `None` if this kernel does not list them.
pub(crate) fn children(pid: u32) -> Option<Vec<u32>> {
    static LISTED: LazyLock<bool> =
        LazyLock::new(|| fs::exists("/proc/thread-self/children").unwrap_or(false));
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    LISTED.then(|| lists.split_ascii_whitespace().filter_map(|pid| pid.parse().ok()).collect())
}

pub(crate) fn program(pid: u32) -> Program {
    let executable =
        fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default().display().to_string();
    Program {
        name: strings(pid, "comm").concat().trim_end().to_owned(),
        executable: executable.trim_end_matches(" (deleted)").to_owned(),
        args: strings(pid, "cmdline"),
    }
}

pub(crate) fn environment(pid: u32) -> Vec<String> {
    strings(pid, "environ")
}

fn strings(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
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

/// Every release has signed a lock in the same way here.
pub(crate) fn legacy_signer(_signature: Process, _signed_at: SystemTime) -> Option<Process> {
    None
}
