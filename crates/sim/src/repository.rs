//! A repository, and the errands that work on it. The base is the number of landings so far.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use reveille_core::errand::{Errand, Outcome, Purpose};
use reveille_core::time::SECOND;
use reveille_core::{TaskId, Timestamp, WorkerName};
use reveille_engine::Input;

use crate::breach::{Breach, Result};
use crate::weather::Odds;

#[derive(Default)]
pub(crate) struct Repository {
    dirs: BTreeMap<WorkerName, ErrandDir>,
    pub(crate) landed: BTreeSet<TaskId>,
    /// The tasks whose work has been sent back, which may cost an attempt.
    pub(crate) faulted: BTreeSet<TaskId>,
}

/// An errand outlives the daemon, and so does its outcome.
struct ErrandDir {
    errand: Errand,
    ends_at: Timestamp,
    outcome: Option<Outcome>,
    awaited: bool,
}

impl Repository {
    pub(crate) fn begin(
        &mut self,
        worker: WorkerName,
        errand: Errand,
        now: Timestamp,
        rng: &mut Rng,
    ) -> Result {
        let lands = |errand: &Errand| {
            matches!(errand.purpose, Purpose::Rebase { .. } | Purpose::Land { .. })
        };
        match self.dirs.get_mut(&worker) {
            Some(dir) if dir.errand.id == errand.id => dir.awaited = true,
            Some(dir) if dir.errand.id > errand.id => {
                return Breach::of(format!("{worker} went back to an old errand"));
            }
            Some(_) | None => {
                let ends_at =
                    now + SECOND * if lands(&errand) { rng.u32(..20) } else { rng.u32(..60) };
                self.dirs
                    .insert(worker, ErrandDir { errand, ends_at, outcome: None, awaited: true });
            }
        }
        Ok(())
    }

    pub(crate) fn daemon_ended(&mut self, worker: &WorkerName) {
        self.dirs.get_mut(worker).into_iter().for_each(|dir| dir.awaited = false);
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.dirs.values().filter(|dir| dir.outcome.is_none()).map(|dir| dir.ends_at).min()
    }

    pub(crate) fn run(
        &mut self,
        now: Timestamp,
        stormy: bool,
        rng: &mut Rng,
    ) -> Result<Vec<(WorkerName, Input)>> {
        let mut inputs = Vec::new();
        for (worker, dir) in self.dirs.iter_mut().filter(|(_, dir)| dir.ends_at <= now) {
            if dir.outcome.is_none() {
                let mut one_in = |odds| stormy && Odds::strike(odds, rng);
                let (task, base) = (dir.errand.task, self.landed.len().to_string());
                let outcome = match &dir.errand.purpose {
                    Purpose::Rebase { .. } if self.landed.contains(&task) => {
                        Outcome::AlreadyLanded { old: base, new: String::new() }
                    }
                    Purpose::Verify { .. } | Purpose::Rebase { .. } if one_in(8) => {
                        Outcome::CommandFailed(String::new())
                    }
                    Purpose::Rebase { .. } if one_in(8) => {
                        Outcome::Conflict { onto: base, files: String::new() }
                    }
                    Purpose::Claim { .. } => Outcome::Claimed,
                    Purpose::Prepare => {
                        Outcome::Prepared { dir: worker.to_string(), caveats: Vec::new() }
                    }
                    Purpose::Verify { .. } => Outcome::Verified { commit: None },
                    Purpose::Rebase { .. } => Outcome::Rebased { old: base, new: String::new() },
                    Purpose::Land { .. } if self.landed.contains(&task) => Outcome::Landed,
                    Purpose::Land { old, .. } if *old != base => Outcome::BaseMoved,
                    Purpose::Land { .. } => {
                        self.landed.insert(task);
                        Outcome::Landed
                    }
                    Purpose::Announce { .. } if !self.landed.contains(&task) => {
                        return Breach::of(format!("task {task} is announced, and has not landed"));
                    }
                    Purpose::Announce { .. } => Outcome::Announced,
                    Purpose::Shelve { .. } => Outcome::Shelved { commit: None, dirty: false },
                };
                self.faulted.extend(
                    matches!(outcome, Outcome::CommandFailed(_) | Outcome::Conflict { .. })
                        .then_some(task),
                );
                // It may have had its effect all the same.
                dir.outcome = Some(if one_in(12) {
                    Outcome::Hindered("in the way".to_owned())
                } else {
                    outcome
                });
            }
            if let Some(outcome) = dir.outcome.clone().filter(|_| std::mem::take(&mut dir.awaited))
            {
                inputs.push((
                    worker.clone(),
                    Input::ErrandEnded { worker: worker.clone(), id: dir.errand.id, outcome },
                ));
            }
        }
        Ok(inputs)
    }
}
