//! Processes by parentage and by inherited marker, and ending a set of them for certain.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::{Process, Sample, Signal, table};

/// The living processes of this machine at one moment.
#[derive(Debug)]
pub struct Table(Vec<Sample>);

impl Table {
    pub fn read() -> Self {
        Self(table::all().into_iter().filter(|sample| !sample.zombie).collect())
    }

    /// The children of this process.
    pub fn own_children() -> Vec<Process> {
        let samples = match table::children(std::process::id()) {
            Some(pids) => pids.into_iter().filter_map(table::sample).collect(),
            None => table::all(),
        };
        let mine = samples
            .into_iter()
            .filter(|sample| sample.parent == std::process::id() && !sample.zombie);
        mine.map(|sample| sample.process).collect()
    }

    /// Those whose environment had this variable, with exactly this value, when they started.
    pub fn marked(&self, name: &str, value: &str) -> Vec<Process> {
        let others = self
            .0
            .iter()
            .map(|sample| sample.process)
            .filter(|process| process.pid != std::process::id());
        others
            .filter(|process| process.variable(name).is_some_and(|found| found == value))
            .collect()
    }

    /// Those of `roots` that are alive, and all that descend from them.
    pub fn family(&self, roots: &[Process]) -> Vec<Sample> {
        let mut children: BTreeMap<u32, Vec<Sample>> = BTreeMap::new();
        let mut family = Vec::new();
        for sample in &self.0 {
            if roots.contains(&sample.process) {
                family.push(*sample);
            } else {
                children.entry(sample.parent).or_default().push(*sample);
            }
        }
        let mut next = 0;
        while let Some(member) = family.get(next) {
            family.extend(children.remove(&member.process.pid).unwrap_or_default());
            next += 1;
        }
        family
    }
}

/// Ends the processes that `roots` finds and their descendants, and returns how many there were.
///
/// They are asked first, and killed after `grace`. The search is repeated until it finds nothing,
/// because any of them may start another meanwhile. One that may not be signalled is left.
pub fn end_all(grace: Duration, roots: impl FnMut(&Table) -> Vec<Process>) -> usize {
    end_all_except(grace, roots, |_| false)
}

/// As [`end_all`], but a process that `is_spared` is left, with all that descend from it.
pub fn end_all_except(
    grace: Duration,
    mut roots: impl FnMut(&Table) -> Vec<Process>,
    is_spared: impl Fn(Process) -> bool,
) -> usize {
    let deadline = Instant::now() + grace;
    let (mut asked, mut unkillable) = (BTreeSet::new(), BTreeSet::new());
    let mut pause = Duration::from_millis(1);
    loop {
        let table = Table::read();
        // Once its parent has died, a process no longer descends from a root. So any that was
        // found before counts as a root too.
        let known: Vec<Process> = roots(&table).into_iter().chain(asked.iter().copied()).collect();
        let mut targets: Vec<Process> =
            table.family(&known).iter().map(|sample| sample.process).collect();
        let spared: Vec<Process> =
            targets.iter().copied().filter(|each| is_spared(*each)).collect();
        let spared: BTreeSet<Process> =
            table.family(&spared).iter().map(|sample| sample.process).collect();
        targets.retain(|process| !unkillable.contains(process) && !spared.contains(process));
        if targets.is_empty() {
            return asked.len();
        }
        for process in targets {
            let first = asked.insert(process);
            if Instant::now() >= deadline {
                if !process.signal(Signal::KILL) {
                    unkillable.insert(process);
                }
            } else if first {
                process.signal(Signal::TERM);
                process.signal(Signal::CONT);
            }
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}
