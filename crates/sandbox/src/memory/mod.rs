//! Keeping a program and all that it starts within a bound on their memory.
//!
//! The kernel's own killer would name nothing and tell nobody, so the choice is made here. A
//! cgroup, where there is one, counts exactly and slows whatever is about to outrun the watch.

mod cgroup;

use std::time::Duration;

use reveille_os::{Process, Signal};

use self::cgroup::Cgroup;
use crate::Orphans;

/// How fast memory can be filled. The next look comes before that could use up what is left.
const BYTES_A_SECOND: f64 = 4e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const GONE_WITHIN: Duration = Duration::from_secs(5);
/// How much of a process's command line names it.
const NAME_CHARS: usize = 120;

pub(crate) struct Bound {
    bytes: u64,
    cgroup: Option<Cgroup>,
}

pub(crate) struct Watch {
    bound: Bound,
    main: Process,
    /// All that descend from this are the program's, but for the keeper.
    root: Option<Process>,
}

/// The order in which processes are given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// Every agent runs its tools in a process group of their own.
    Tool,
    /// In the program's group: a server of its own, or a command of a script.
    Companion,
    Main,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct User<P> {
    process: P,
    role: Role,
    bytes: u64,
}

impl Bound {
    /// This comes before the program starts, so that it is born in the cgroup.
    pub(crate) fn around_this_process(bytes: u64) -> Self {
        Self { bytes, cgroup: Cgroup::enter(bytes) }
    }
}

impl Watch {
    pub(crate) fn new(bound: Bound, main: Process, orphans: Orphans) -> Self {
        let above = usize::from(orphans == Orphans::Parent);
        Self { bound, main, root: Process::current().and_then(|own| own.lineage().nth(above)) }
    }

    /// Returns when the program has ended. `tell` is called before each process is killed.
    pub(crate) fn run(&self, tell: impl Fn(&str)) {
        while self.main.is_alive() {
            let limit = self.bound.bytes;
            // The quick count has shared pages many times over, so it only says when to look closely.
            let mut used = self.used(Process::memory);
            if used > limit {
                used = self.used(Process::share_of_memory);
            }
            if used > limit {
                self.end_largest(used, &tell);
            }
            let pause = Duration::from_secs_f64(limit.saturating_sub(used) as f64 / BYTES_A_SECOND);
            std::thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    fn used(&self, measure: fn(Process) -> u64) -> u64 {
        let counted = self.bound.cgroup.as_ref().and_then(Cgroup::used);
        counted.unwrap_or_else(|| self.processes().into_iter().map(measure).sum())
    }

    fn processes(&self) -> Vec<Process> {
        let family = self.root.into_iter().flat_map(Process::family).skip(1);
        let all = family.map(|sample| sample.process);
        all.filter(|process| process.pid != std::process::id()).collect()
    }

    fn end_largest(&self, used: u64, tell: impl Fn(&str)) {
        let role = |process: Process| match process.group() == self.main.group() {
            _ if process == self.main => Role::Main,
            true => Role::Companion,
            false => Role::Tool,
        };
        let user =
            |process| User { process, role: role(process), bytes: process.share_of_memory() };
        let users = Vec::from_iter(self.processes().into_iter().map(user));
        let Some(User { process, bytes, .. }) = choose(&users, used - self.bound.bytes) else {
            return;
        };
        // They have grown since they were counted.
        let used = used.max(users.iter().map(|user| user.bytes).sum());
        let family = process.family();
        // They must not grow while the news is written down, which comes first so that it is ahead
        // of whatever the program makes of their death.
        family.iter().for_each(|member| _ = member.process.signal(Signal::STOP));
        let command = reveille_secrets::redact(&process.program().args.join(" ")).into_owned();
        let name: String = command
            .chars()
            .take(NAME_CHARS)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let [bytes, used, limit] = [bytes, used, self.bound.bytes].map(|bytes| bytes >> 20);
        tell(&format!(
            "`{name}` (process {}) was ended because it took {bytes} MiB of memory. That made {used} MiB \
             in all, and this worker's `memory` allows {limit} MiB.",
            process.pid
        ));
        family.iter().for_each(|member| _ = member.process.signal(Signal::KILL));
        let deadline = std::time::Instant::now() + GONE_WITHIN;
        while process.is_alive() && std::time::Instant::now() < deadline {
            std::thread::sleep(SHORTEST_PAUSE);
        }
    }
}

/// The largest tool, unless even ending all the tools would not free `excess`.
fn choose<P: Copy>(users: &[User<P>], excess: u64) -> Option<User<P>> {
    let up_to = |role| users.iter().filter(move |user| user.role <= role);
    let is_enough = |role: &Role| up_to(*role).map(|user| user.bytes).sum::<u64>() >= excess;
    // If none is, the memory is in files of a tmpfs, and no death would free it.
    let role = [Role::Tool, Role::Companion, Role::Main].into_iter().find(is_enough)?;
    up_to(role).max_by_key(|user| user.bytes).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_tool_goes_first_and_the_agent_only_if_nothing_else_is_enough() {
        let users = [
            ("agent", Role::Main, 500),
            ("server", Role::Companion, 300),
            ("compiler", Role::Tool, 100),
            ("shell", Role::Tool, 5),
        ];
        let users = users.map(|(process, role, bytes)| User { process, role, bytes });
        let chosen = [1, 105, 106, 406, 906].map(|excess| Some(choose(&users, excess)?.process));
        assert_eq!(
            chosen,
            [Some("compiler"), Some("compiler"), Some("server"), Some("agent"), None]
        );
    }
}
