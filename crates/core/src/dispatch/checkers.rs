//! A host's checkers: the runners that have a workspace and no agent.

use serde::{Deserialize, Serialize};

use super::{Base, Round};
use crate::errand::{Errand, Purpose, Runner, Site};
use crate::{LaunchId, TaskId, WorkerName};

/// Deliveries may use as many checkers at once as the host has workers, and at least this many.
const FEWEST: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Checkers {
    last_id: LaunchId,
    /// The first that is free is used, so that few workspaces are made and those stay warm.
    slots: Vec<Option<Assignment>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assignment {
    pub errand: Errand,
    /// The worker whose environment its commands get.
    pub worker: Option<WorkerName>,
    client: Client,
}

/// Who waits for an errand's outcome.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Client {
    Task(TaskId),
    Queue(Base),
    Watch(Base),
    Nobody,
}

pub(super) struct Wanted {
    pub(super) client: Client,
    pub(super) purpose: Purpose,
    /// The place in the round of the task whose rules it runs under.
    pub(super) task: usize,
}

impl Checkers {
    pub(super) fn busy(&self) -> impl Iterator<Item = (Runner, &Assignment)> {
        let numbered = self.slots.iter().zip(1..);
        numbered.filter_map(|(slot, number)| Some((Runner::Checker(number), slot.as_ref()?)))
    }

    pub(super) fn get(&self, runner: &Runner) -> Option<&Assignment> {
        self.busy().find(|(each, _)| each == runner).map(|(_, assignment)| assignment)
    }

    pub(super) fn checks_running(&self) -> usize {
        self.busy().filter(|(_, each)| matches!(each.errand.purpose, Purpose::Check(_))).count()
    }

    /// Frees the checker, and returns what it was doing, if that was the errand `id`.
    pub(super) fn end(&mut self, runner: &Runner, id: LaunchId) -> Option<(Client, Purpose)> {
        let Runner::Checker(number) = runner else { return None };
        let slot = self.slots.get_mut(number.checked_sub(1)?)?;
        slot.take_if(|each| each.errand.id == id).map(|each| (each.client, each.errand.purpose))
    }

    /// Ends the errands that are not `wanted`, and starts the others, in order, as there is room.
    /// Returns the checkers that have a new errand.
    pub(super) fn follow(&mut self, mut wanted: Vec<Wanted>, round: &Round) -> Vec<Runner> {
        let (now, mut changed) = (round.alarm.now(), Vec::new());
        for (slot, number) in self.slots.iter_mut().zip(1..) {
            let Some(Assignment { errand, client, .. }) = slot else { continue };
            let is_running =
                |each: &Wanted| each.client == *client && each.purpose == errand.purpose;
            if let Some(index) = wanted.iter().position(is_running) {
                wanted.remove(index);
            } else if *client != Client::Nobody {
                (errand.id, errand.purpose) = (self.last_id.advance(now), Purpose::Stop);
                *client = Client::Nobody;
                changed.push(Runner::Checker(number));
            }
        }
        for each in wanted {
            if self.has_room_for(&each, round) {
                changed.push(self.start(each, round));
            }
        }
        changed
    }

    fn has_room_for(&self, wanted: &Wanted, round: &Round) -> bool {
        let is_of_task = |client: &Client| matches!(client, Client::Task(_));
        let of_tasks = self.busy().filter(|(_, each)| is_of_task(&each.client)).count();
        let checks = self.checks_running() + round.checks_by_workers;
        // A merge queue always gets a checker, since all else waits for it in the end.
        (!is_of_task(&wanted.client) || of_tasks < round.settings.workers.len().max(FEWEST))
            && (!matches!(wanted.purpose, Purpose::Check(_))
                || round.rules(wanted.task).allows_check(checks))
    }

    fn start(&mut self, Wanted { client, purpose, task: index }: Wanted, round: &Round) -> Runner {
        let (task, rules) = (&round.tasks[index], round.rules(index));
        // The repository is the queue's as it is now, since each host may have its own path to it.
        let site = task.work.as_ref().map(|work| {
            let repo = rules.repo.as_ref().unwrap_or(&work.site.repo).clone();
            Site { repo, ..work.site.clone() }
        });
        let (id, timeout) = (self.last_id.advance(round.alarm.now()), rules.verify_timeout);
        let errand = Errand { id, task: task.id, site, purpose, timeout };
        let free = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        self.slots.resize(self.slots.len().max(free + 1), None);
        self.slots[free] =
            Some(Assignment { errand, worker: round.worker(index).cloned(), client });
        Runner::Checker(free + 1)
    }
}
