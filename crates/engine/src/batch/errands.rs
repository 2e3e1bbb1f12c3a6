//! A worker's errands, and the lane in which a repository's tasks land one at a time.

use reveille_core::errand::{Brief, Outcome, Purpose};
use reveille_core::task::Milestone;
use reveille_core::{LaunchId, Task, TaskId, TaskState, WorkerName, WorkerState};
use reveille_store::{News, Result};

use super::Batch;
use crate::Effect;

const TITLE_CHARS: usize = 200;

impl Batch<'_> {
    pub(super) fn send_errand(&mut self, name: &WorkerName) -> Result<()> {
        let Some(errand) =
            self.fleet.seats.get(name).and_then(|seat| seat.worker.errand()).cloned()
        else {
            return Ok(());
        };
        let text = self.store.task_text(errand.task, TITLE_CHARS)?;
        let mut brief = Brief {
            title: text.trim().lines().next().unwrap_or_default().to_owned(),
            ..Brief::default()
        };
        if let Some(task) = self.store.task(errand.task)? {
            // A host that comes back must not act under a lease that has gone to another.
            let lease = self.fleet.seats[name].worker.lease();
            if !matches!(errand.purpose, Purpose::Shelve { .. })
                && (lease.is_none() || task.lease() != lease)
            {
                return Ok(());
            }
            for id in &task.terms.after {
                let earlier =
                    self.store.task(*id)?.filter(|earlier| self.share_a_repository(&task, earlier));
                brief.dependencies.extend(
                    earlier.and_then(|earlier| earlier.work.filter(|work| !work.landed)?.commit),
                );
            }
            brief.result = task.delivery.map(|delivery| delivery.result).unwrap_or_default();
        }
        self.effects.push(Effect::Errand { worker: name.clone(), errand: Box::new(errand), brief });
        Ok(())
    }

    pub(super) fn errand_ended(
        &mut self,
        name: &WorkerName,
        id: LaunchId,
        outcome: Outcome,
    ) -> Result<()> {
        let errand = self
            .fleet
            .seats
            .get(name)
            .and_then(|seat| seat.worker.errand())
            .filter(|errand| errand.id == id);
        let Some(task) = errand.map(|errand| errand.task) else { return Ok(()) };
        if let (Outcome::Shelved { commit, dirty }, Some(mut task)) =
            (&outcome, self.store.task(task)?)
        {
            task.shelved(commit.clone(), *dirty, &mut self.log);
            self.save_task(&task, Some(task.state()))?;
        }
        self.announce(News::Urgent);
        self.step(name, None, |worker, step| worker.errand_ended(id, outcome, step))?;
        self.unsaved.insert(name.clone());
        self.stir(name);
        Ok(())
    }

    /// First come, first served, among those whose workers are not held.
    pub(super) fn may_land(&self, task: &Task) -> Result<bool> {
        for other in self.store.tasks(Some(TaskState::Verifying), TaskId(0), u32::MAX as usize)? {
            let is_ahead = match (other.milestone(), &other.worker) {
                (Some(Milestone::AwaitLane), Some(name))
                    if (other.since, other.id) < (task.since, task.id) =>
                {
                    self.state_of(name)? == Some(WorkerState::Working)
                }
                (milestone, _) => milestone.is_some_and(Milestone::holds_lane),
            };
            if is_ahead && self.share_a_repository(task, &other) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The store's record of one of this host's own workers may be behind.
    fn state_of(&self, name: &WorkerName) -> Result<Option<WorkerState>> {
        match self.fleet.seats.get(name) {
            Some(seat) => Ok(Some(seat.worker.state())),
            None => Ok(self.store.worker(name)?.map(|worker| worker.state())),
        }
    }

    /// On one host, a worker saves another's worktree itself.
    pub(super) fn awaits_push(&self, task: &Task) -> Result<bool> {
        if !task.work.as_ref().is_some_and(|work| work.site.repo.shared)
            || task.lease().is_some_and(|lease| lease.token == 1)
        {
            return Ok(false);
        }
        Ok(self.store.workers()?.iter().any(|worker| {
            worker.host != self.around.membership.host && worker.has_unsaved(task.id)
        }))
    }

    pub(super) fn stir_landers(&mut self) {
        std::mem::take(&mut self.fleet.landers).iter().for_each(|name| self.stir(name));
    }

    fn share_a_repository(&self, one: &Task, other: &Task) -> bool {
        let path = |task: &Task| {
            Some(&self.fleet.settings.queues.get(&task.terms.queue)?.repo.as_ref()?.path)
        };
        one.terms.queue == other.terms.queue || path(one).is_some() && path(one) == path(other)
    }
}
