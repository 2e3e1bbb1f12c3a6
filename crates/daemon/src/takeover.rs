//! The errands of a person who takes a task over. They run for a command, with or without a daemon.

use std::path::PathBuf;

use reveille_api::view::TakenWork;
use reveille_api::{Error, Home};
use reveille_core::errand::{Errand, Feedback, Outcome, Purpose, Runner};
use reveille_core::task::Committed;
use reveille_core::{LaunchId, TaskId};
use reveille_errands::ErrandDir;

use crate::{applied, errands, launch};

pub struct Workspace<'a> {
    pub home: &'a Home,
    pub task: TaskId,
    pub work: &'a TakenWork,
}

impl Workspace<'_> {
    /// Returns the directory, and what the person should know of it. One that has the work is left as it is.
    pub fn prepare(&self) -> Result<(PathBuf, Vec<String>), Error> {
        if let (None, Some(dir)) = (&self.work.site, &self.work.workdir) {
            return Ok((dir.clone(), Vec::new()));
        }
        match self.run(Purpose::Prepare)? {
            Outcome::Prepared { dir, caveats, strays, .. } => {
                Ok((dir.into(), caveats.into_iter().chain(strays.iter().map(kept_in)).collect()))
            }
            other => Err(unexpected(&other)),
        }
    }

    /// Commits what is uncommitted, under the repository's hooks. `None` for work that is not in git.
    pub fn commit(&self) -> Result<Option<Committed>, Error> {
        if self.work.site.is_none() {
            return Ok(None);
        }
        match self.run(Purpose::Commit)? {
            Outcome::Committed { start, tip, is_shared } => {
                Ok(Some(Committed { start, tip, is_shared }))
            }
            Outcome::Refused(Feedback::WorkLost) => Err(Error::refused(format!(
                "your directory for task {0} has gone; put it back, or have `reveille takeover {0}` make another from what was saved",
                self.task
            ))),
            Outcome::Refused(Feedback::CommitRefused(why)) => Err(Error::refused(format!(
                "the work cannot be committed as it is, so task {} is still yours: {why}",
                self.task
            ))),
            other => Err(unexpected(&other)),
        }
    }

    /// Saves all that is there, committed or not, where the next worker will find it.
    pub fn save(&self) -> Result<(), Error> {
        self.run(Purpose::Shelve { landed: false }).map(drop)
    }

    /// Returns where what belongs on no branch has been kept, such as a stash.
    pub fn remove(&self) -> Result<Vec<String>, Error> {
        let (runner, worktrees) = (Runner::Person(self.task), self.home.worktrees());
        let config = applied::load(self.home).unwrap_or_default();
        let walls = |repo| crate::walls::for_workspace(repo, &config, self.home);
        let remove =
            |repo| reveille_errands::remove_workspace(repo, &runner, &worktrees, &walls(repo));
        let strays = self.work.site.as_ref().map(|site| remove(&site.repo)).transpose();
        std::fs::remove_dir_all(self.home.runner(&runner)).ok();
        Ok(strays.map_err(Error::unavailable)?.iter().flatten().map(kept_in).collect())
    }

    fn run(&self, purpose: Purpose) -> Result<Outcome, Error> {
        let (Self { home, task, work }, runner) = (self, Runner::Person(self.task));
        let (config, worker) = (applied::load(home).unwrap_or_default(), work.worker.as_ref());
        // No store numbers these, and each must be later than the last.
        let micros = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let id = LaunchId(micros.try_into().unwrap_or(u64::MAX));
        let errand =
            Errand { id, task: *task, site: work.site.clone(), purpose, timeout: work.timeout };
        let plan = errands::plan(runner.clone(), worker, errand, work.brief.clone(), &config, home);
        let command = || launch::errand_command(&runner, worker, &config, home);
        match ErrandDir(home.runner(&runner)).run_to_end(&plan, || true, command) {
            Some(Outcome::Hindered(why) | Outcome::Impossible(why)) => Err(Error::refused(why)),
            outcome => Ok(outcome.unwrap_or(Outcome::Stopped)),
        }
    }
}

fn kept_in(place: &String) -> String {
    format!("what was there, and not on the task's branch, is kept in {place}")
}

fn unexpected(outcome: &Outcome) -> Error {
    Error::refused(match outcome {
        Outcome::AlreadyLanded(landing) => {
            format!("its work has already landed, as {}", landing.new)
        }
        _ => "its directory could not be made ready; try again".to_owned(),
    })
}
