//! The wires between the engine and the repository, and the invariants of delivery that are on them.

use std::time::Duration;

use fastrand::Rng;
use reveille_api::{Command, Subject};
use reveille_core::errand::{Checked, Purpose};
use reveille_core::settings::{Land, QueueSpec, Repo};
use reveille_core::task::Decision;
use reveille_core::time::{MINUTE, SECOND};
use reveille_core::{Event, Kind, QueueName, TaskId, TaskState};
use reveille_engine::Input;

use crate::World;
use crate::breach::{Result, ensure};
use crate::repository::Moment;
use crate::runners::Job;

/// A third of the storms land their work in git, and a sixth verify work that is not in git. A
/// quarter have a breaker that trips easily.
pub(crate) fn vary(queue: &mut QueueSpec, seed: u64, rng: &mut Rng) {
    if seed % 4 == 2 {
        queue.hold_after_failures = 2;
    }
    if seed.is_multiple_of(3) {
        let repo = Repo { push: Some("origin".to_owned()), shared: true, ..Repo::default() };
        (queue.repo, queue.land) = (Some(repo), Land::Merge);
    } else if seed % 6 != 1 {
        return;
    }
    queue.verify = (rng.u8(..8) > 0).then(|| "verify".to_owned());
    queue.on_done = (rng.u8(..3) == 0).then(|| "announce".to_owned());
    queue.batch = rng.choice([1, 2, 3, 8, 8, 8]).unwrap();
    queue.checks = rng.choice([None, None, Some(1), Some(2)]).unwrap();
    queue.reruns = rng.u32(..3);
    queue.max_fixes = rng.u32(..4);
    queue.wait_for_base = rng.u8(..5) > 0;
    queue.review = rng.u8(..3) == 0;
    // The same workers write and review.
    queue.reviewer = (queue.repo.is_some() && seed % 9 == 6).then(QueueName::default);
}

impl World {
    /// A daemon that `has_loaded` its state asks again for errands that it chose long before.
    pub(crate) fn begin_errand(&mut self, job: Job, has_loaded: bool) -> Result {
        let (task, purpose) = (job.errand.task, job.errand.purpose.clone());
        let takes = self.time_for(&purpose);
        if self.runners.begin(job, self.now, takes)?
            && !has_loaded
            && let Purpose::Check(request) = purpose
            && let Some(revision) = request.revision
        {
            let last_pass = self.read().last_pass(&revision.tree, &request.command).unwrap();
            // A base is run again before an attempt is charged, and while it is then found to fail.
            ensure(last_pass.is_none() || request.of == Checked::Base, || {
                format!("a tree that has passed is checked again for task {task}")
            })?;
        }
        Ok(())
    }

    /// The merge queue's checks are slow, and more so where tasks are few, so that tasks meet there.
    fn time_for(&mut self, purpose: &Purpose) -> Duration {
        let longest = match purpose {
            Purpose::Check(request) if request.of == Checked::Candidate => {
                MINUTE * 15 * self.weather.stretch.min(6)
            }
            Purpose::Check(_) => MINUTE * 4,
            _ => SECOND * 20,
        };
        Duration::from_millis(self.rng.u64(1..longest.as_millis() as u64))
    }

    pub(crate) fn finish_errands(&mut self) -> Result {
        let (now, is_stormy) = (self.now, self.weather.is_stormy());
        let mut moment = Moment { now, is_stormy, rng: &mut self.rng, reports: &self.reports };
        for (host, input) in
            self.runners.finish(now, |job| self.repository.run(job, &mut moment))?
        {
            self.hosts[host].inputs.push(input);
        }
        Ok(())
    }

    pub(crate) fn check_running_checks(&self, host: usize) -> Result {
        let wanted = self.runners.checks_wanted(host);
        ensure(self.repository.rules.checks.is_none_or(|most| wanted <= most as usize), || {
            format!("host {host} wants {wanted} checks at once")
        })
    }

    /// An approval that is about to reach a host is for the commit that is in review at that moment.
    pub(crate) fn note_approvals(&mut self, host: usize) {
        let approved = |input: &Input| {
            let Input::Order { order, .. } = input else { return None };
            let Command::Decide { subject: Subject::Task(id), decision: Decision::Approve } =
                &order.command
            else {
                return None;
            };
            Some(*id)
        };
        let ids: Vec<TaskId> = self.hosts[host].inputs.iter().filter_map(approved).collect();
        for id in ids {
            let task = self.read().task(id).unwrap();
            let in_review = task.filter(|task| task.is_open_to_review());
            let commit = in_review.and_then(|task| task.work?.commit);
            self.repository.approved.extend(commit.map(|commit| (id, commit)));
        }
    }

    /// Checks what the log says of a task's work against the repository.
    pub(crate) fn check_delivery(&mut self, event: &Event) -> Result {
        let (Some(id), message) = (event.task, &event.message) else { return Ok(()) };
        let is_blamed = match event.kind {
            Kind::TaskSentBack => {
                let blameless =
                    ["the base fails too", "have gone", "mend or explain", "reviewer objects"];
                !blameless.iter().any(|why| message.contains(why))
            }
            Kind::TaskAttemptFailed | Kind::TaskFailed => is_for_corrections(event),
            Kind::TaskParked => {
                self.ledger.summary.red_base_waits +=
                    u64::from(message.starts_with("held as red-base"));
                false
            }
            Kind::TaskLanded => {
                let task = self.read().task(id).unwrap().unwrap();
                let start = task.work.and_then(|work| work.site.start).unwrap();
                for lower in task.terms.after {
                    let state = self.read().task_state(lower).unwrap();
                    ensure(state.is_none_or(|state| state == TaskState::Done), || {
                        format!("task {id} lands before task {lower}, which it comes after")
                    })?;
                    ensure(self.repository.has_work_of(lower, &start), || {
                        format!("task {id} lands, and was never put on the work of task {lower}")
                    })?;
                }
                false
            }
            Kind::TaskDone if event.details.contains_key("review_of") => {
                let subject = self.read().task(id).unwrap().and_then(|task| task.terms.review_of);
                let approved = subject.filter(|_| !message.starts_with("it objects"));
                self.repository.endorsed.extend(approved.map(|subject| subject.commit));
                self.ledger.summary.reviews += 1;
                false
            }
            Kind::TaskDone => {
                let work = self.read().task(id).unwrap().and_then(|task| task.work);
                return self.repository.confirm_done(id, work.is_some_and(|work| work.landed));
            }
            _ => false,
        };
        let repository = &mut self.repository;
        ensure(!is_blamed || repository.blame.take_grounds(id, &repository.rules), || {
            format!("task {id} was blamed, and its work was not at fault: {message}")
        })
    }
}

/// Whether an attempt failed because its work was sent back too often.
pub(crate) fn is_for_corrections(event: &Event) -> bool {
    event.message.contains(" correction")
}
