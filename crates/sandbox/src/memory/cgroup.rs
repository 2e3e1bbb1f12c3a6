//! A cgroup of version 2 for one launch, under one that has been delegated to the user.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::scratch::abandoned;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "reveille-launch-";

pub(super) struct Cgroup(PathBuf);

impl Cgroup {
    /// Moves this process into a new one. `None` if there is nowhere to make it.
    pub(super) fn enter(limit: u64) -> Option<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let parent = delegated(Path::new(MOUNT), Path::new(own))?;
        // A keeper cannot remove the one that it is in. One that still has a process stays.
        abandoned(&parent, PREFIX).iter().for_each(|dir| _ = fs::remove_dir(dir));
        let (pid, dir) = (std::process::id(), |pid| parent.join(format!("{PREFIX}{pid}")));
        fs::create_dir(dir(pid)).ok()?;
        // Above this the kernel slows them to a crawl. The watch acts at the limit itself.
        fs::write(dir(pid).join("memory.high"), limit.saturating_add(limit / 8).to_string())
            .ok()?;
        fs::write(dir(pid).join("cgroup.procs"), pid.to_string()).ok()?;
        Some(Self(dir(pid)))
    }

    /// Without the cache of files, which the kernel gives back by itself.
    pub(super) fn used(&self) -> Option<u64> {
        let read = |name| fs::read_to_string(self.0.join(name)).ok();
        let stat = read("memory.stat")?;
        let counts = stat.lines().filter_map(|line| line.split_once(' '));
        let counts = counts.filter(|(name, _)| matches!(*name, "anon" | "shmem")).map(|(_, it)| it);
        let swapped = read("memory.swap.current");
        Some(counts.chain(swapped.as_deref()).filter_map(|it| it.trim().parse::<u64>().ok()).sum())
    }
}

/// The nearest cgroup above `own` that is the user's to divide, and whose children count memory.
/// It is never above one that limits memory, which moving there would escape.
fn delegated(mount: &Path, own: &Path) -> Option<PathBuf> {
    let says = |dir: &Path, file: &str| fs::read_to_string(dir.join(file)).unwrap_or_default();
    let is_free = |dir: &Path| {
        ["memory.max", "memory.high"]
            .iter()
            .all(|file| matches!(says(dir, file).trim(), "max" | ""))
    };
    let counts = |dir: &PathBuf| {
        says(dir, "cgroup.subtree_control").split_whitespace().any(|it| it == "memory")
    };
    let left =
        own.ancestors().map(|dir| mount.join(dir)).take_while(|dir| dir != mount && is_free(dir));
    left.filter_map(|dir| Some(dir.parent()?.to_owned())).find(counts).filter(|dir| is_ours(dir))
}

/// Root owns them all, so only systemd's mark tells that one is meant for it.
fn is_ours(dir: &Path) -> bool {
    match reveille_os::user_id() {
        0 => rustix::fs::getxattr(dir, "user.delegate", &mut [0u8; 1]).is_ok(),
        user => dir.metadata().is_ok_and(|found| found.uid() == user),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_delegated_cgroup_that_counts_memory_is_used_and_no_limit_is_escaped() {
        let mount = tempfile::tempdir().unwrap();
        let (apps, own) = (mount.path().join("user/apps"), Path::new("user/apps/unit"));
        let found = || delegated(mount.path(), own);
        fs::create_dir_all(mount.path().join(own)).unwrap();
        rustix::fs::setxattr(&apps, "user.delegate", b"1", rustix::fs::XattrFlags::empty())
            .unwrap();
        fs::write(apps.join("cgroup.subtree_control"), "cpu pids\n").unwrap();
        assert_eq!(found(), None);

        fs::write(apps.join("cgroup.subtree_control"), "cpu memory pids\n").unwrap();
        assert_eq!(found(), Some(apps.clone()));

        fs::write(apps.join("unit/memory.max"), "1073741824\n").unwrap();
        assert_eq!(found(), None);
    }
}
