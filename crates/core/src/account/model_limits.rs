//! The limits that an account has on single models. Work on its other models goes on.
//!
//! A limit is kept under the name by which its model was asked for. So Reveille needs no list of any
//! vendor's aliases, and two names for one model cost one refused call each.

use std::fmt;
use std::time::Duration;

use super::gate::ClosedGate;
use crate::record::{account as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{Heal, WorkerSpec};
use crate::time::{HOUR, span_in_words};
use crate::{AccountName, Kind, Log, ModelName, Settings, Task, Timestamp, WorkerName};

/// The model that a turn would run on, as far as Reveille can tell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Model {
    Named(ModelName),
    /// Whichever this worker's agent chooses, given the arguments that have this digest.
    ChoiceOf {
        worker: WorkerName,
        digest: u64,
    },
}

impl Model {
    /// `of_task` is the one that a task or its queue has chosen.
    pub fn of(of_task: Option<ModelName>, worker: &WorkerName, spec: &WorkerSpec) -> Self {
        let named = of_task.filter(|_| !spec.is_adopted()).or_else(|| spec.model.clone());
        let own_choice = || Self::ChoiceOf { worker: worker.clone(), digest: spec.digest };
        named.map_or_else(own_choice, Self::Named)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "{name}"),
            Self::ChoiceOf { worker, .. } => write!(f, "the usual model of {worker}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModelLimit {
    pub model: Model,
    gate: ClosedGate,
    /// The worker that is trying it. Should that try never end, another is due at the gate's time.
    canary: Option<WorkerName>,
}

impl ModelLimit {
    pub fn resets_at(&self) -> Option<Timestamp> {
        self.gate.resets_at()
    }

    pub fn try_at(&self) -> Timestamp {
        self.gate.try_at
    }

    /// Whether it has lasted longer than `span`, or is known to.
    pub fn is_longer_than(&self, span: Duration, now: Timestamp) -> bool {
        self.resets_at().unwrap_or(now) > self.gate.since + span
    }

    /// From then on, nothing is known against the model.
    fn lapses_at(&self) -> Timestamp {
        self.resets_at().map_or(self.gate.try_at, |reset| reset.max(self.gate.try_at))
    }

    pub fn hold(&self, account: &AccountName) -> Hold {
        let ClosedGate { detail, since, try_at, escalates_at, .. } = &self.gate;
        let next = match &self.canary {
            Some(canary) => format!("{canary} is trying for all"),
            None => self.gate.next_try_in_words(),
        };
        Hold {
            kind: Reason::ModelLimit,
            detail: format!("account {account}, for {}: {detail}; {next}", self.model),
            since: *since,
            wake: Wake::At(*try_at),
            escalates_at: *escalates_at,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModelLimits(Vec<ModelLimit>);

impl ModelLimits {
    /// The limit that keeps `worker` from running a turn on `model` now.
    pub fn against(
        &self,
        model: &Model,
        worker: &WorkerName,
        now: Timestamp,
    ) -> Option<&ModelLimit> {
        let limit = self.0.iter().find(|limit| limit.model == *model)?;
        (now < limit.gate.try_at && limit.canary.as_ref() != Some(worker)).then_some(limit)
    }

    /// The same for a task that `worker` could claim.
    pub fn against_task(
        &self,
        task: &Task,
        worker: &WorkerName,
        settings: &Settings,
        now: Timestamp,
    ) -> Option<&ModelLimit> {
        // A delivery needs no model.
        if self.is_empty() || task.delivery.is_some() {
            return None;
        }
        let named = task.model_when_claimed(&task.rules_under(settings));
        self.against(&Model::of(named, worker, settings.workers.get(worker)?), worker, now)
    }

    /// A model is tried only when there is work for it, so a limit can lapse untried.
    pub fn in_force(&self, now: Timestamp) -> impl Iterator<Item = &ModelLimit> {
        self.0.iter().filter(move |limit| now < limit.lapses_at())
    }

    /// `worker` is about to use `model`. If a try is due, it is the one that makes it.
    pub(crate) fn begin_try(
        &mut self,
        model: &Model,
        worker: &WorkerName,
        heal: &Heal,
        now: Timestamp,
    ) {
        self.0.retain(|limit| now < limit.lapses_at() + HOUR);
        let is_due = |limit: &&mut ModelLimit| limit.model == *model && limit.gate.try_at <= now;
        if let Some(limit) = self.0.iter_mut().find(is_due) {
            (limit.canary, limit.gate.try_at) = (Some(worker.clone()), now + heal.probe_every);
        }
    }

    /// Takes in a limit that `by` has met, and returns it unless it is no news.
    pub(super) fn close(
        &mut self,
        model: Model,
        by: &WorkerName,
        gate: impl FnOnce(Option<&ClosedGate>) -> ClosedGate,
    ) -> Option<&ModelLimit> {
        let earlier = self.0.iter().position(|limit| limit.model == model);
        // Turns that were under way when it was first met fail too. Only the canary's is a new try.
        if earlier.is_some_and(|index| self.0[index].canary.as_ref() != Some(by)) {
            return None;
        }
        let earlier = earlier.map(|index| self.0.remove(index).gate);
        Some(self.0.push_mut(ModelLimit { model, gate: gate(earlier.as_ref()), canary: None }))
    }

    /// `model` answered `worker`. If that was trying it, everyone may follow.
    pub(crate) fn replied(
        &mut self,
        model: &Model,
        worker: &WorkerName,
        account: &AccountName,
        log: &mut Log,
    ) {
        let was_tried =
            |limit: &mut ModelLimit| limit.model == *model && limit.canary.as_ref() == Some(worker);
        for limit in self.0.extract_if(.., was_tried) {
            let held = span_in_words(log.now().since(limit.gate.since));
            let message = format!("account {account} can use {model} again, after {held}");
            log.record(Kind::AccountOpened, message)
                .worker(worker)
                .account(account)
                .with("model", model.to_string());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn try_now(&mut self, now: Timestamp) {
        self.0.iter_mut().for_each(|limit| limit.gate.try_at = limit.gate.try_at.min(now));
    }
}

impl From<ModelLimits> for Vec<stored::ModelLimit> {
    fn from(limits: ModelLimits) -> Self {
        limits.0.into_iter().map(Into::into).collect()
    }
}

impl From<Vec<stored::ModelLimit>> for ModelLimits {
    fn from(limits: Vec<stored::ModelLimit>) -> Self {
        Self(limits.into_iter().map(Into::into).collect())
    }
}

mirror!(struct ModelLimit = stored::ModelLimit { model, gate, canary });
mirror!(enum Model = stored::Model { Named(name), ChoiceOf { worker, digest } });
