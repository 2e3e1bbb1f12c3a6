//! How a worker stands after a step, and the state that people see.

use super::agent::READY_WITHIN;
use super::{Duty, Step, Worker};
use crate::remedy::{Hold, Reason, Wake};
use crate::time::MINUTE;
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
}

#[derive(Debug)]
#[must_use]
pub(super) enum Standing {
    Idle,
    Working,
    Held(Hold),
    /// Out of contact for too short a time to say anything new.
    Unchanged,
}

pub(super) fn starting(since: Timestamp) -> Hold {
    let (detail, wake) = ("the agent is starting".to_owned(), Wake::At(since + READY_WITHIN));
    Hold { kind: Reason::Starting, detail, since, wake, escalates_at: since + MINUTE }
}

impl Worker {
    pub(super) fn show(&mut self, standing: Standing, step: &mut Step) {
        self.run_clock(matches!(standing, Standing::Working | Standing::Unchanged), step);
        let (state, hold) = match self.unless_unhealed(standing, step) {
            Standing::Idle => (WorkerState::Idle, None),
            Standing::Working => (WorkerState::Working, None),
            Standing::Held(hold) => (self.state_under(hold.kind), Some(hold)),
            Standing::Unchanged => return,
        };
        if let Some(Hold { wake: Wake::At(time), .. }) = hold {
            step.alarm.reached(time);
        }
        let earlier = std::mem::replace(&mut self.hold, hold);
        if state.is_available()
            && !self.state.is_available()
            && earlier.is_some_and(|hold| hold.escalates_at <= step.now())
        {
            self.recovered_at = step.now();
        }
        if state != self.state {
            self.enter(state, step.log);
        }
        self.note_delay(step);
    }

    /// Another host's word for it. Its own takes that back at its next step.
    pub fn fall_silent(&mut self, log: &mut Log) {
        let (since, detail) = (log.now(), format!("host {} is silent", self.host));
        if self.state != WorkerState::Stopped {
            self.hold = Some(Hold {
                kind: Reason::HostSilent,
                detail,
                since,
                wake: Wake::OnEvent,
                escalates_at: since,
            });
            self.enter(WorkerState::Unknown, log);
        }
    }

    pub fn is_out_of_touch(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| hold.kind == Reason::HostSilent)
    }

    pub(super) fn enter(&mut self, state: WorkerState, log: &mut Log) {
        let message = self
            .hold
            .as_ref()
            .map_or(state.to_string(), |hold| format!("{state}: {}", hold.detail));
        self.record(Kind::WorkerState, message, log)
            .with("state", state)
            .with("from", self.state)
            .with("from_since", self.since)
            .with("hold", self.hold.as_ref().map(|hold| hold.kind));
        (self.state, self.since) = (state, log.now());
    }

    fn state_under(&self, reason: Reason) -> WorkerState {
        match reason {
            Reason::Replacing if self.duty != Duty::Serve => WorkerState::Stopping,
            Reason::Starting | Reason::Replacing => WorkerState::Starting,
            Reason::Crashed => WorkerState::Dead,
            Reason::StaleLogin | Reason::LoginLost | Reason::NoCredential => WorkerState::AuthDead,
            Reason::Overloaded | Reason::TrackerDown => WorkerState::Retrying,
            Reason::Worktree | Reason::CannotLand => WorkerState::Blocked,
            Reason::ContextFull => WorkerState::ContextFull,
            Reason::Stalled => WorkerState::Stalled,
            Reason::GaveUp => WorkerState::GaveUp,
            Reason::Question | Reason::Dialog | Reason::InUse => WorkerState::NeedsInput,
            Reason::DeadShell => WorkerState::DeadShell,
            Reason::Absent => WorkerState::Absent,
            Reason::Paused => WorkerState::Paused,
            Reason::Unreachable | Reason::Unreadable | Reason::HostSilent => WorkerState::Unknown,
            Reason::Stopped => WorkerState::Stopped,
            Reason::UsageLimit => WorkerState::RateLimited,
            Reason::NoCredit => WorkerState::NoCredit,
            Reason::DailyCost => WorkerState::OverBudget,
            Reason::Proposed
            | Reason::Dependency
            | Reason::Backoff
            | Reason::Queued
            | Reason::NeedsHuman => {
                unreachable!("{reason} holds tasks, not workers")
            }
        }
    }

    /// A hold that a person placed, and only a person ends.
    pub(super) fn held_by_order(&self, kind: Reason, detail: &str, step: &Step) -> Standing {
        let since = self
            .hold
            .as_ref()
            .filter(|hold| hold.kind == kind)
            .map_or(step.now(), |hold| hold.since);
        let escalates_at = since + step.queue.progress_within;
        Standing::Held(Hold {
            kind,
            detail: detail.to_owned(),
            since,
            wake: Wake::OnEvent,
            escalates_at,
        })
    }
}
