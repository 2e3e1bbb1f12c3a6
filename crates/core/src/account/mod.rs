//! An account's gate. Limits and logins belong to the account, so one fault holds all of its
//! workers, and one of them, the canary, tries for all.

mod gate;
mod model_limits;

pub(crate) use gate::Barrier;
use gate::{ABSURD_RESET, ClosedGate};
pub use model_limits::{Model, ModelLimit, ModelLimits};

use crate::record::{self, account as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{AccountSpec, Heal};
use crate::text::quote;
use crate::time::{DAY, HOUR, span_in_words};
use crate::usage::Usage;
use crate::{AccountName, Kind, Log, TaskId, Timestamp, Usd, WorkerName};

/// How many suspects are remembered at once. One that is forgotten costs another probe.
const SUSPECTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub name: AccountName,
    closed: Option<ClosedGate>,
    /// The one worker that is trying a turn, or a new login, on behalf of the rest.
    canary: Option<WorkerName>,
    /// Grows when credentials may have changed. An agent launched before then has the old ones.
    credentials: u32,
    pub warning: Option<Warning>,
    pub usage: Usage,
    /// The start of the last day on which anything was spent, and how much.
    spent: (Timestamp, Usd),
    pub opened_at: Timestamp,
    pub model_limits: ModelLimits,
    /// The tasks whose turns kept meeting an unknown error, unless a probe then met one too. `None`
    /// stands for turns that were about no task.
    suspects: Vec<Option<TaskId>>,
}

/// The vendor's notice that a limit is near.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    pub used_percent: Option<u8>,
    pub resets_at: Timestamp,
}

impl Account {
    pub fn new(name: AccountName) -> Self {
        let (usage, spent, opened_at, model_limits, suspects) = Default::default();
        Self {
            name,
            closed: None,
            canary: None,
            credentials: 0,
            warning: None,
            usage,
            spent,
            opened_at,
            model_limits,
            suspects,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_some()
    }

    pub fn canary(&self) -> Option<&WorkerName> {
        self.canary.as_ref()
    }

    pub fn resets_at(&self) -> Option<Timestamp> {
        self.closed.as_ref()?.resets_at()
    }

    pub(crate) fn next_try(&self) -> Option<Timestamp> {
        self.closed.as_ref().map(|closed| closed.try_at)
    }

    /// Whether new credentials could end its hold.
    pub fn awaits_credentials(&self) -> bool {
        self.closed.as_ref().is_some_and(|closed| closed.barrier.is_about_credentials())
    }

    pub fn spent_today(&self, now: Timestamp) -> Usd {
        if self.spent.0 == now.midnight() { self.spent.1 } else { Usd::ZERO }
    }

    /// Whether its workers would decide anything differently than under `earlier`.
    pub fn gate_differs(&self, earlier: &Self) -> bool {
        (&self.closed, &self.canary) != (&earlier.closed, &earlier.canary)
            || self.model_limits != earlier.model_limits
            || self.usage.differs(&earlier.usage)
    }

    pub fn hold(&self, spec: &AccountSpec, now: Timestamp) -> Option<Hold> {
        self.over_budget(spec, now).or_else(|| {
            let closed = self.closed.as_ref()?;
            let ClosedGate { barrier, detail, since, try_at, escalates_at, .. } = closed;
            let next = match &self.canary {
                Some(canary) => format!("{canary} is trying for all"),
                None => closed.next_try_in_words(),
            };
            Some(Hold {
                kind: barrier.reason(),
                detail: format!("account {}: {detail}; {next}", self.name),
                since: *since,
                wake: if self.canary.is_some() { Wake::OnEvent } else { Wake::At(*try_at) },
                escalates_at: *escalates_at,
            })
        })
    }

    pub(crate) fn over_budget(&self, spec: &AccountSpec, now: Timestamp) -> Option<Hold> {
        let limit = spec.max_daily_cost.filter(|limit| self.spent_today(now) >= *limit)?;
        Some(Hold {
            kind: Reason::DailyCost,
            detail: format!(
                "account {} has spent its daily {limit}; work resumes at midnight UTC",
                self.name
            ),
            since: now.midnight(),
            wake: Wake::At(now.midnight() + DAY),
            escalates_at: now.midnight(),
        })
    }

    /// Whether `worker` may run a turn. The first to ask once a try is due becomes the canary.
    pub(crate) fn admit(&mut self, worker: &WorkerName, log: &mut Log) -> bool {
        let Some(closed) = &self.closed else { return true };
        let due = closed.try_at <= log.now();
        if due && self.canary.is_none() {
            self.canary = Some(worker.clone());
            log.record(Kind::AccountCanary, "tries one turn for the whole account")
                .worker(worker)
                .account(&self.name);
        }
        // After a lost login the canary need not wait for `try_at`, as its cooldown paces it.
        self.is_canary(worker) && (due || closed.barrier == Barrier::LoginLost)
    }

    pub(crate) fn is_canary(&self, worker: &WorkerName) -> bool {
        self.canary.as_ref() == Some(worker)
    }

    /// Whether `worker` may log in now. Agents that refresh one login at the same time log each
    /// other out, so only the canary may, and the first to ask becomes the canary.
    pub(crate) fn reserve_login(&mut self, worker: &WorkerName) -> bool {
        self.canary.get_or_insert_with(|| worker.clone()) == worker
    }

    /// If `worker` is the canary, lets another worker be.
    pub fn stand_down(&mut self, worker: &WorkerName) {
        self.canary.take_if(|canary| canary == worker);
    }

    pub(crate) fn credentials(&self) -> u32 {
        self.credentials
    }

    pub(crate) fn close(
        &mut self,
        barrier: Barrier,
        detail: &str,
        by: &WorkerName,
        heal: &Heal,
        noise: u8,
        log: &mut Log,
    ) {
        let earlier =
            self.closed.as_ref().filter(|closed| closed.barrier.reason() == barrier.reason());
        // Turns that were under way when the gate closed fail too. Only the canary's is a new try.
        if earlier.is_some() && !self.is_canary(by) {
            return;
        }
        // The probe has failed as the suspects did, so the error is not theirs.
        if earlier.is_some() && barrier == Barrier::UnknownError {
            self.suspects.clear();
        }
        let closed = ClosedGate::new(barrier, detail, earlier, heal, noise, log.now());
        let try_at = self.closed.insert(closed).try_at;
        self.warning = None;
        if barrier.is_about_credentials() {
            self.credentials = self.credentials.wrapping_add(1);
        }
        if barrier != Barrier::LoginLost {
            self.stand_down(by);
        }
        log.record(
            Kind::AccountClosed,
            format!("account {} is held: {}", self.name, quote(detail)),
        )
        .worker(by)
        .account(&self.name)
        .with("hold", barrier.reason())
        .with("resets_at", self.resets_at())
        .with("try_at", try_at);
    }

    /// Holds the work that needs `model`, whose limit the worker `by` has met.
    pub(crate) fn limit_model(
        &mut self,
        (model, resets_at): (Model, Option<Timestamp>),
        detail: &str,
        by: &WorkerName,
        heal: &Heal,
        noise: u8,
        log: &mut Log,
    ) {
        // The API has got as far as looking at the model, so nothing is wrong with the account itself.
        self.replied(by, log);
        let (barrier, now) = (Barrier::UsageLimit { resets_at }, log.now());
        let gate =
            |earlier: Option<&_>| ClosedGate::new(barrier, detail, earlier, heal, noise, now);
        let Some(limit) = self.model_limits.close(model, by, gate) else { return };
        let (name, model) = (&self.name, limit.model.to_string());
        log.record(
            Kind::AccountClosed,
            format!("account {name} cannot use {model}: {}", quote(detail)),
        )
        .worker(by)
        .account(name)
        .with("hold", Reason::ModelLimit)
        .with("model", model)
        .with("resets_at", limit.resets_at())
        .with("try_at", limit.try_at());
    }

    /// A model answered `worker`. If that is the canary, everyone may follow. So they may after any
    /// answer if the error was an unknown one, since that could be a fault of the canary alone.
    pub(crate) fn replied(&mut self, worker: &WorkerName, log: &mut Log) {
        if !self.is_canary(worker) && !self.has_unknown_error() {
            return;
        }
        self.canary = None;
        if let Some(closed) = self.closed.take() {
            self.opened_at = log.now();
            let held = span_in_words(log.now().since(closed.since));
            log.record(
                Kind::AccountOpened,
                format!("account {} works again, after {held}", self.name),
            )
            .worker(worker)
            .account(&self.name);
        }
    }

    /// Makes the next try due now, with the credentials read again.
    pub fn try_now(&mut self, now: Timestamp) {
        self.usage.doubt();
        self.model_limits.try_now(now);
        if let Some(closed) = &mut self.closed {
            closed.try_at = closed.try_at.min(now);
        }
    }

    pub(crate) fn spend(&mut self, cost: Usd, now: Timestamp) {
        self.spent = (now.midnight(), self.spent_today(now));
        self.spent.1 += cost;
    }

    pub(crate) fn warn(
        &mut self,
        used_percent: Option<u8>,
        resets_at: Option<Timestamp>,
        log: &mut Log,
    ) {
        let now = log.now();
        let known = self.warning.is_some_and(|warning| warning.resets_at > now);
        let resets_at = resets_at
            .filter(|reset| (now..now + ABSURD_RESET).contains(reset))
            .unwrap_or(now + HOUR);
        self.warning = Some(Warning { used_percent, resets_at });
        if !known {
            let used = used_percent.map_or("most".to_owned(), |percent| format!("{percent}%"));
            log.record(
                Kind::AccountWarning,
                format!("account {} has used {used} of its limit", self.name),
            )
            .account(&self.name)
            .with("used_percent", used_percent)
            .with("resets_at", resets_at);
        }
    }
}

/// Telling whose fault an unknown error is. The gate is closed, and a probe is the test: if that
/// works, the error is the task's, and if it fails too, the error is the account's.
impl Account {
    pub fn has_unknown_error(&self) -> bool {
        self.closed.as_ref().is_some_and(|closed| closed.barrier == Barrier::UnknownError)
    }

    /// Does nothing if a probe has already shown that the error is the account's.
    pub(crate) fn suspect(&mut self, task: Option<TaskId>) {
        let is_explained = self.closed.as_ref().is_some_and(|closed| closed.failed_tries > 0);
        if !is_explained && !self.suspects.contains(&task) {
            self.suspects.drain(..self.suspects.len().saturating_sub(SUSPECTS - 1));
            self.suspects.push(task);
        }
    }

    /// Forgets a suspect, and returns whether the account has been seen to work since it became one.
    pub(crate) fn take_suspect(&mut self, task: Option<TaskId>) -> bool {
        self.suspects.extract_if(.., |suspect| *suspect == task).count() > 0 && !self.is_closed()
    }
}

/// Storing an account.
impl Account {
    pub fn to_record(&self) -> Result<String, record::Error> {
        record::encode(&stored::Account::from(self.clone()))
    }

    pub fn from_record(text: &str) -> Result<Self, record::Error> {
        record::decode::<stored::Account>(text).map(Self::from)
    }
}

mirror!(struct Account = stored::Account {
    name, closed?, canary, credentials, warning?, usage, spent, opened_at, model_limits, suspects
});
mirror!(struct Warning = stored::Warning { used_percent, resets_at });
