//! An account's gate. Limits and logins belong to the account, so one fault holds all of its
//! workers, and one of them, the canary, tries for all.

use std::time::Duration;

use crate::record::{self, account as stored, mirror};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{AccountSpec, Heal};
use crate::text::quote;
use crate::time::{DAY, HOUR, backoff, span_in_words};
use crate::usage::Usage;
use crate::{AccountName, Kind, Log, Timestamp, Usd, WorkerName};

/// No vendor's window is longer than a month, so a later reset is a mistake.
const ABSURD_RESET: Duration = DAY.saturating_mul(32);
/// A person is notified at once of a reset that is later than this, as it costs a night's work.
const DISTANT_RESET: Duration = HOUR.saturating_mul(6);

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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct ClosedGate {
    barrier: Barrier,
    detail: String,
    since: Timestamp,
    try_at: Timestamp,
    failed_tries: u32,
    escalates_at: Timestamp,
}

/// What closes a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Barrier {
    UsageLimit { resets_at: Option<Timestamp> },
    LoginLost,
    NoCredential,
    NoCredit,
}

impl Barrier {
    fn reason(self) -> Reason {
        match self {
            Self::UsageLimit { .. } => Reason::UsageLimit,
            Self::LoginLost => Reason::LoginLost,
            Self::NoCredential => Reason::NoCredential,
            Self::NoCredit => Reason::NoCredit,
        }
    }

    fn is_about_credentials(self) -> bool {
        !matches!(self, Self::UsageLimit { .. })
    }
}

/// The vendor's notice that a limit is near.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    pub used_percent: Option<u8>,
    pub resets_at: Timestamp,
}

impl Account {
    pub fn new(name: AccountName) -> Self {
        let (usage, spent, opened_at) = Default::default();
        Self {
            name,
            closed: None,
            canary: None,
            credentials: 0,
            warning: None,
            usage,
            spent,
            opened_at,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_some()
    }

    pub fn canary(&self) -> Option<&WorkerName> {
        self.canary.as_ref()
    }

    pub fn resets_at(&self) -> Option<Timestamp> {
        if let Barrier::UsageLimit { resets_at } = self.closed.as_ref()?.barrier {
            resets_at
        } else {
            None
        }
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
            || self.usage.differs(&earlier.usage)
    }

    pub fn hold(&self, spec: &AccountSpec, now: Timestamp) -> Option<Hold> {
        self.over_budget(spec, now).or_else(|| {
            let ClosedGate { barrier, detail, since, try_at, escalates_at, .. } =
                self.closed.as_ref()?;
            let next = match (&self.canary, self.resets_at()) {
                (Some(canary), _) => format!("{canary} is trying for all"),
                (None, Some(reset)) if reset == *try_at => {
                    format!("it resets at {}, and one canary tries then", reset.in_words())
                }
                (None, Some(reset)) => format!(
                    "it resets at {}; one canary tries at {}",
                    reset.in_words(),
                    try_at.in_words()
                ),
                (None, None) => format!("one canary tries at {}", try_at.in_words()),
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
        let now = log.now();
        let barrier = match barrier {
            Barrier::UsageLimit { resets_at } => Barrier::UsageLimit {
                resets_at: resets_at.filter(|reset| {
                    (now + Duration::from_millis(1)..now + ABSURD_RESET).contains(reset)
                }),
            },
            Barrier::LoginLost | Barrier::NoCredential | Barrier::NoCredit => barrier,
        };
        let earlier =
            self.closed.as_ref().filter(|closed| closed.barrier.reason() == barrier.reason());
        // Turns that were under way when the gate closed fail too. Only the canary's is a new try.
        if earlier.is_some() && !self.is_canary(by) {
            return;
        }
        let (since, failed_tries) = earlier
            .map_or((now, 0), |closed| (closed.since, closed.failed_tries.saturating_add(1)));
        let probe = now + heal.probe_every;
        let (try_at, escalates_at) = match barrier {
            Barrier::UsageLimit { resets_at: Some(reset) } if reset > now + DISTANT_RESET => {
                (probe.min(reset), since)
            }
            Barrier::UsageLimit { resets_at: Some(reset) } => {
                (probe.min(reset), reset + heal.escalate_after)
            }
            Barrier::UsageLimit { resets_at: None } => (
                now + backoff(heal.backoff, failed_tries, heal.probe_every, noise),
                since + heal.escalate_after,
            ),
            Barrier::LoginLost => (probe, since + heal.escalate_after),
            Barrier::NoCredential | Barrier::NoCredit => (probe, since),
        };
        // A reset that keeps moving must not keep a person from being told.
        let latest = escalates_at.max(now + heal.escalate_after);
        let escalates_at = earlier.map_or(escalates_at, |closed| closed.escalates_at.min(latest));
        // Tries before a known reset are expected to fail, and must not lengthen the backoff after it.
        let failed_tries = if matches!(barrier, Barrier::UsageLimit { resets_at: Some(_) }) {
            0
        } else {
            failed_tries
        };
        self.closed = Some(ClosedGate {
            barrier,
            detail: quote(detail),
            since,
            try_at,
            failed_tries,
            escalates_at,
        });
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

    /// A model answered `worker`. If that is the canary, everyone may follow.
    pub(crate) fn replied(&mut self, worker: &WorkerName, log: &mut Log) {
        if self.canary.take_if(|canary| canary == worker).is_some()
            && let Some(closed) = self.closed.take()
        {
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
    name, closed?, canary, credentials, warning?, usage, spent, opened_at
});
mirror!(struct ClosedGate = stored::ClosedGate {
    barrier, detail, since, try_at, failed_tries, escalates_at
});
mirror!(enum Barrier = stored::Barrier { UsageLimit { resets_at }, LoginLost, NoCredential, NoCredit });
mirror!(struct Warning = stored::Warning { used_percent, resets_at });
