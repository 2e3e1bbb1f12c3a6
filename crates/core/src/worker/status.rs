//! What a worker is doing after a step, and the state that people are shown.

use std::ops::ControlFlow;

use super::agent::starting_hold;
use super::step::Owner;
use super::{Duty, Step};
use crate::health::Shortage;
use crate::record::{mirror, worker as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::{Kind, Log, Timestamp, words};

words! {
    pub enum WorkerState {
        Starting = "starting",
        /// No work, and nothing else.
        Idle = "idle",
        Working = "working",
        NeedsInput = "needs-input",
        RateLimited = "rate-limited",
        OverBudget = "over-budget",
        NoCredit = "no-credit",
        AuthDead = "auth-dead",
        Retrying = "retrying",
        /// Something in a repository is in the way.
        Blocked = "blocked",
        ContextFull = "context-full",
        Stalled = "stalled",
        Dead = "dead",
        DeadShell = "dead-shell",
        Absent = "absent",
        Unknown = "unknown",
        Paused = "paused",
        GaveUp = "gave-up",
        Stopping = "stopping",
        Stopped = "stopped",
    }
}

impl WorkerState {
    /// Whether work that waits for this worker is getting nearer to done.
    pub fn is_available(self) -> bool {
        matches!(self, Self::Starting | Self::Idle | Self::Working)
    }

    fn under(reason: Reason, duty: Duty) -> Self {
        match reason {
            Reason::Replacing if duty != Duty::Serve => Self::Stopping,
            Reason::Starting | Reason::Replacing => Self::Starting,
            Reason::Crashed => Self::Dead,
            Reason::StaleLogin | Reason::LoginLost | Reason::NoCredential => Self::AuthDead,
            Reason::Overloaded | Reason::UnknownError | Reason::TrackerDown => Self::Retrying,
            Reason::Worktree | Reason::MachineShort => Self::Blocked,
            Reason::ContextFull => Self::ContextFull,
            Reason::Stalled => Self::Stalled,
            Reason::GaveUp => Self::GaveUp,
            Reason::Question | Reason::Dialog | Reason::InUse => Self::NeedsInput,
            Reason::DeadShell => Self::DeadShell,
            Reason::Absent => Self::Absent,
            Reason::Paused | Reason::Reserve | Reason::OffHours | Reason::NightCost => Self::Paused,
            Reason::Unreachable | Reason::Unreadable | Reason::HostSilent => Self::Unknown,
            Reason::Stopped => Self::Stopped,
            Reason::UsageLimit | Reason::ModelLimit => Self::RateLimited,
            Reason::NoCredit => Self::NoCredit,
            Reason::DailyCost => Self::OverBudget,
            Reason::Proposed
            | Reason::Dependency
            | Reason::Backoff
            | Reason::Queued
            | Reason::Night
            | Reason::NeedsHuman
            | Reason::Breaker
            | Reason::Project
            | Reason::TakenOver
            | Reason::Looping
            | Reason::Check
            | Reason::Reviewer
            | Reason::Stack
            | Reason::MergeQueue
            | Reason::PullRequest
            | Reason::CiSilent
            | Reason::ForgeDown
            | Reason::RedBase
            | Reason::CannotLand => {
                unreachable!("{reason} holds tasks, not workers")
            }
        }
    }
}

/// What a step leaves a worker doing. The only way to wait is with a [`Hold`].
#[derive(Debug)]
#[must_use]
pub(crate) enum Status {
    Idle,
    Working,
    Held(Hold),
    /// It has been out of contact for too short a time for anything new to be said.
    Unchanged,
}

/// A check either settles the worker's status, or lets the next check run.
pub(crate) type Check = ControlFlow<Status>;

/// The status that people see, which changes only with an event in the log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ShownStatus {
    state: WorkerState,
    since: Timestamp,
    hold: Option<Hold>,
    /// When it last came out of a rest, or of a hold that a person had been notified of.
    recovered_at: Timestamp,
}

impl ShownStatus {
    pub(super) fn new(now: Timestamp) -> Self {
        let (state, hold) = (WorkerState::Starting, Some(starting_hold(now)));
        Self { state, since: now, hold, recovered_at: Timestamp::default() }
    }

    pub(super) fn state(&self) -> WorkerState {
        self.state
    }

    pub(super) fn since(&self) -> Timestamp {
        self.since
    }

    pub(super) fn hold(&self) -> Option<&Hold> {
        self.hold.as_ref()
    }

    pub(super) fn recovered_at(&self) -> Timestamp {
        self.recovered_at
    }

    /// Shows `status`, and sets the alarm for the time that its hold names.
    pub(super) fn update(&mut self, status: Status, duty: Duty, owner: &Owner, step: &mut Step) {
        let (state, hold) = match status {
            Status::Idle => (WorkerState::Idle, None),
            Status::Working => (WorkerState::Working, None),
            Status::Held(hold) => (WorkerState::under(hold.kind, duty), Some(hold)),
            Status::Unchanged => return,
        };
        if let Some(Hold { wake: Wake::At(time), .. }) = hold {
            step.alarm.set(time);
        }
        let earlier = std::mem::replace(&mut self.hold, hold);
        if state.is_available()
            && !self.state.is_available()
            && earlier.is_some_and(|hold| hold.escalates_at <= step.now() || hold.kind.is_rest())
        {
            self.recovered_at = step.now();
        }
        if state != self.state {
            self.enter(state, owner, step.log);
        }
    }

    pub(super) fn show_starting(&mut self, owner: &Owner, log: &mut Log) {
        self.hold = Some(starting_hold(log.now()));
        self.enter(WorkerState::Starting, owner, log);
    }

    pub(super) fn show_host_silent(&mut self, host: &str, owner: &Owner, log: &mut Log) {
        self.hold = Some(Hold {
            kind: Reason::HostSilent,
            detail: format!("host {host} is silent"),
            since: log.now(),
            wake: Wake::OnEvent,
            escalates_at: log.now(),
        });
        self.enter(WorkerState::Unknown, owner, log);
    }

    /// A hold of a kind that is already shown keeps the time at which it began.
    fn began(&self, kind: Reason, now: Timestamp) -> Timestamp {
        self.hold.as_ref().filter(|hold| hold.kind == kind).map_or(now, |hold| hold.since)
    }

    pub(super) fn resting(&self, hold: Hold) -> Status {
        Status::Held(Hold { since: self.began(hold.kind, hold.since), ..hold })
    }

    pub(super) fn held_by_shortage(&self, shortage: Shortage, step: &Step) -> Status {
        let (kind, detail) = (Reason::MachineShort, format!("{shortage}, so no task is taken"));
        let since = self.began(kind, step.now());
        let escalates_at = since + step.spec.heal.escalate_after;
        Status::Held(Hold { kind, detail, since, wake: Wake::OnEvent, escalates_at })
    }

    /// A hold that a person placed, and that only a person ends.
    pub(super) fn held_by_order(&self, kind: Reason, detail: String, step: &Step) -> Status {
        let since = self.began(kind, step.now());
        let escalates_at = since + step.queue.progress_within;
        Status::Held(Hold { kind, detail, since, wake: Wake::OnEvent, escalates_at })
    }

    fn enter(&mut self, state: WorkerState, owner: &Owner, log: &mut Log) {
        let message = match &self.hold {
            Some(hold) => format!("{state}: {}", hold.detail),
            None => state.to_string(),
        };
        owner
            .record(Kind::WorkerState, message, log)
            .with("state", state)
            .with("from", self.state)
            .with("from_since", self.since)
            .with("hold", self.hold.as_ref().map(|hold| hold.kind))
            .with("hold_since", self.hold.as_ref().map(|hold| hold.since));
        (self.state, self.since) = (state, log.now());
    }
}

mirror!(struct ShownStatus = stored::Status { state, since, hold?, recovered_at });
mirror!(struct Hold = stored::Hold { kind, detail, since, wake, escalates_at });
mirror!(enum Wake = stored::Wake { At(time), OnEvent });
