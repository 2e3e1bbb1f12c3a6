//! Errands' processes. Each outlives the daemon that began it, and so does its outcome.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::errand::{Brief, Errand, Outcome, Purpose, Runner};
use reveille_core::{TaskId, Timestamp};
use reveille_engine::Input;

use crate::breach::{Breach, Result};

/// An errand, and where it runs.
pub(crate) struct Job {
    pub(crate) host: usize,
    pub(crate) runner: Runner,
    pub(crate) errand: Errand,
    pub(crate) brief: Brief,
}

struct Process {
    job: Job,
    ends_at: Timestamp,
    outcome: Option<Outcome>,
    /// Whether a daemon is waiting to hear of it.
    is_awaited: bool,
}

#[derive(Default)]
pub(crate) struct Runners {
    latest: BTreeMap<(usize, Runner), Process>,
    /// Moves of the base that a newer errand has replaced. They are never cut short.
    replaced: Vec<Process>,
    /// The host on which each task's last errand began.
    hosts: BTreeMap<TaskId, usize>,
    pub(crate) begun: u64,
    /// How often a host's checker has gone on with a task that another host had.
    pub(crate) take_overs: u64,
}

impl Runners {
    /// Returns whether the errand is new to its runner.
    pub(crate) fn begin(&mut self, job: Job, now: Timestamp, takes: Duration) -> Result<bool> {
        let key = (job.host, job.runner.clone());
        match self.latest.get_mut(&key) {
            Some(process) if process.job.errand.id == job.errand.id => {
                process.is_awaited = true;
                return Ok(false);
            }
            Some(process) if process.job.errand.id > job.errand.id => {
                return Breach::of(format!("{} went back to an old errand", job.runner));
            }
            Some(_) | None => {}
        }
        let must_finish = |process: &Process| {
            process.outcome.is_none()
                && matches!(process.job.errand.purpose, Purpose::MoveBase { .. })
        };
        self.replaced.extend(self.latest.remove(&key).filter(must_finish));
        let before =
            self.replaced.iter().filter(|old| (old.job.host, &old.job.runner) == (key.0, &key.1));
        let starts_at = before.map(|old| old.ends_at).fold(now, Ord::max);
        let ends_at = starts_at + takes;
        self.count(&job);
        self.latest.insert(key, Process { job, ends_at, outcome: None, is_awaited: true });
        Ok(true)
    }

    fn count(&mut self, job: &Job) {
        self.begun += 1;
        if !matches!(job.errand.purpose, Purpose::Stop | Purpose::Shelve { .. }) {
            let has_moved =
                self.hosts.insert(job.errand.task, job.host).is_some_and(|last| last != job.host);
            self.take_overs += u64::from(has_moved && matches!(job.runner, Runner::Checker(_)));
        }
    }

    pub(crate) fn daemon_ended(&mut self, host: usize) {
        let its = self.latest.values_mut().filter(|process| process.job.host == host);
        its.for_each(|process| process.is_awaited = false);
    }

    /// How many checks are running on a host for its present daemon.
    pub(crate) fn checks_wanted(&self, host: usize) -> usize {
        let is_wanted = |Process { job, outcome, is_awaited, .. }: &&Process| {
            job.host == host
                && *is_awaited
                && outcome.is_none()
                && matches!(job.errand.purpose, Purpose::Check(_))
        };
        self.latest.values().filter(is_wanted).count()
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let all = self.replaced.iter().chain(self.latest.values());
        all.filter(|process| process.outcome.is_none()).map(|process| process.ends_at).min()
    }

    /// Gives each errand that is due its effect. Returns what each host's daemon hears.
    pub(crate) fn finish(
        &mut self,
        now: Timestamp,
        mut run: impl FnMut(&Job) -> Result<Outcome>,
    ) -> Result<Vec<(usize, Input)>> {
        for process in self.replaced.extract_if(.., |process| process.ends_at <= now) {
            run(&process.job)?;
        }
        let mut inputs = Vec::new();
        for Process { job, ends_at, outcome, is_awaited } in self.latest.values_mut() {
            if outcome.is_none() && *ends_at <= now {
                *outcome = Some(run(job)?);
            }
            if let Some(outcome) = outcome.as_ref().filter(|_| std::mem::take(is_awaited)).cloned()
            {
                let (runner, id) = (job.runner.clone(), job.errand.id);
                inputs.push((job.host, Input::ErrandEnded { runner, id, outcome }));
            }
        }
        Ok(inputs)
    }
}
