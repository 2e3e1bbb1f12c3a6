//! The one log. Each state change, refusal and remedy is an event.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{AccountName, TaskId, Timestamp, WorkerName, words};

words! {
    pub enum Kind {
        DaemonStarted = "daemon.started",
        DaemonStopping = "daemon.stopping",
        ClockJumped = "daemon.clock-jumped",
        DaemonAbsent = "daemon.absent",
        StoreRecovered = "daemon.store-recovered",
        GuardianReplaced = "daemon.guardian-replaced",
        HostSilent = "host.silent",
        HostBack = "host.back",
        HostForgotten = "host.forgotten",
        ConfigApplied = "config.applied",
        ConfigRefused = "config.refused",
        NightBegan = "night.began",
        NightReport = "night.report",
        NightEnded = "night.ended",
        RequestRefused = "request.refused",

        TaskAdded = "task.added",
        TaskQueued = "task.queued",
        TaskBlocked = "task.blocked",
        TaskClaimed = "task.claimed",
        TaskReleased = "task.released",
        TaskNudged = "task.nudged",
        TaskPrepared = "task.prepared",
        TaskVerifying = "task.verifying",
        TaskSentBack = "task.sent-back",
        TaskPullRequest = "task.pull-request",
        TaskLanding = "task.landing",
        TaskLanded = "task.landed",
        TaskSaved = "task.saved",
        TaskNeedsHuman = "task.needs-human",
        TaskParked = "task.parked",
        TaskSettled = "task.settled",
        TaskAttemptFailed = "task.attempt-failed",
        TaskDone = "task.done",
        TaskFailed = "task.failed",
        TaskCancelled = "task.cancelled",
        ReportRefused = "report.refused",

        WorkerState = "worker.state",
        WorkerOrdered = "worker.ordered",
        WorkerReported = "worker.reported",
        WorkerFault = "worker.fault",
        WorkerRemedy = "worker.remedy",
        WorkerHealed = "worker.healed",
        WorkerGaveUp = "worker.gave-up",
        AgentStarted = "agent.started",
        AgentRetired = "agent.retired",
        AgentKilled = "agent.killed",
        AgentExited = "agent.exited",
        LeftoversEnded = "agent.leftovers-ended",
        OverMemory = "agent.over-memory",
        OutputCut = "agent.output-cut",
        ModelFallback = "agent.model-fallback",
        PermissionDenied = "agent.permission-denied",
        TurnEnded = "turn.ended",

        AccountWarning = "account.warning",
        AccountClosed = "account.closed",
        AccountCanary = "account.canary",
        AccountOpened = "account.opened",

        MessageStored = "message.stored",
        MessageDelayed = "message.delayed",
        MessageDelivered = "message.delivered",
        MessageRefused = "message.refused",
        Post = "post",
        SourceDown = "source.down",
        SourceBack = "source.back",
        SourceSettled = "source.settled",
        ScheduleSkipped = "schedule.skipped",

        IncidentOpened = "incident.opened",
        IncidentCleared = "incident.cleared",
        NotificationSent = "notification.sent",
        NotificationFailed = "notification.failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    pub kind: Kind,
    pub worker: Option<WorkerName>,
    pub task: Option<TaskId>,
    pub message: String,
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Event {
    pub fn worker(&mut self, name: &WorkerName) -> &mut Self {
        self.worker = Some(name.clone());
        self
    }

    pub fn task(&mut self, id: impl Into<Option<TaskId>>) -> &mut Self {
        self.task = id.into();
        self
    }

    pub fn account(&mut self, name: &AccountName) -> &mut Self {
        self.with("account", name)
    }

    pub fn with(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        self.details.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub fn detail<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        T::deserialize(self.details.get(key)?).ok()
    }
}

/// The events of one step, which are committed together with its changes.
#[derive(Debug)]
pub struct Log {
    now: Timestamp,
    events: Vec<Event>,
}

impl Log {
    pub fn at(now: Timestamp) -> Self {
        Self { now, events: Vec::new() }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn record(&mut self, kind: Kind, message: impl Into<String>) -> &mut Event {
        let (message, details) = (message.into(), Map::new());
        self.events.push_mut(Event {
            at: self.now,
            kind,
            worker: None,
            task: None,
            message,
            details,
        })
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn take(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}
