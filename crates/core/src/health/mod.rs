//! Whether work is finishing. `doctor` prints these findings, and the daemon notifies from them.

mod deliveries;
mod holds;
mod host;
mod progress;
mod projects;
mod recurrence;
mod sources;
mod store;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use holds::{login_advice, no_usage, unlisted_questions};
pub use host::{Host, Shortage, StoreError};
pub use store::{Rollback, SetAside};

use crate::breaker::Trip;
use crate::night::Night;
use crate::source::Condition;
use crate::time::{DAY, HOUR};
use crate::{
    Account, Alarm, Event, QueueName, Settings, SourceName, Task, TaskState, Timestamp, Worker,
    WorkerName, words,
};

/// How far back a fault counts towards one that recurs.
pub const RECURRENCE_WINDOW: Duration = DAY.saturating_mul(7);
/// How long it stays a finding that the store has lost something.
pub const LOSS_WINDOW: Duration = DAY.saturating_mul(3);
/// How long a failed task stays a finding, and in the inbox.
pub const FAILURE_WINDOW: Duration = HOUR.saturating_mul(12);
/// This many tasks that fail in a row are ill health.
pub const FAILURES_IN_A_ROW: usize = 5;

words! {
    pub enum Severity {
        /// The fleet is not healthy.
        Error = "error",
        Warning = "warning",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    /// The check that found it. With `subject`, this is the identity of an incident.
    pub check: String,
    pub subject: String,
    pub problem: String,
    pub fix: String,
    #[serde(skip)]
    pub alert: Alert,
    /// Whether it is about the host that found it, and not the whole fleet.
    #[serde(skip)]
    pub local: bool,
    /// Tells it from an earlier one with the same check and subject, such as a task's last question.
    #[serde(skip)]
    arose_at: Option<Timestamp>,
}

/// Whether a person is notified of a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    /// Not, or not yet.
    #[default]
    None,
    /// When it is found. It fades with time, which is no news.
    Once,
    /// When it is found, and again when it clears.
    Incident,
}

impl Finding {
    pub fn new(
        severity: Severity,
        check: &str,
        subject: impl Into<String>,
        problem: impl Into<String>,
    ) -> Self {
        let (check, subject, problem) = (check.to_owned(), subject.into(), problem.into());
        Self {
            severity,
            check,
            subject,
            problem,
            fix: String::new(),
            alert: Alert::None,
            local: false,
            arose_at: None,
        }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    fn alert(self, alert: Alert) -> Self {
        Self { alert, ..self }
    }

    pub fn key(&self) -> String {
        format!("{} {} {}", self.check, self.subject, self.arose_at.unwrap_or_default().as_millis())
    }
}

/// All that health is judged from. Its size does not grow with the number of tasks queued or finished.
#[derive(Debug, Default)]
pub struct Survey {
    pub settings: Settings,
    pub workers: Vec<Worker>,
    pub accounts: Vec<Account>,
    pub night: Option<Night>,
    pub queues: Vec<QueueSurvey>,
    /// The oldest of the tasks that wait for a person.
    pub waiting: Vec<Task>,
    /// The tasks whose deliveries have an [obstacle](Task::obstacle).
    pub obstructed: Vec<Task>,
    /// Those whose pull requests [wait for a person](Task::awaited_merge).
    pub unmerged: Vec<Task>,
    /// The workers that some queued task must have.
    pub awaited: Vec<WorkerName>,
    /// The `worker.healed` events within [`RECURRENCE_WINDOW`].
    pub heals: Vec<Event>,
    /// The `message.refused` events within it.
    pub refusals: Vec<Event>,
    /// The last error of each route whose notifications are not getting through.
    pub failing_routes: Vec<(String, String)>,
    pub silent_hosts: Vec<String>,
    pub sources: BTreeMap<SourceName, Condition>,
    /// The records that were set aside within [`LOSS_WINDOW`], oldest first.
    pub set_aside: Vec<SetAside>,
    pub rollback: Option<Rollback>,
    /// When the fleet last came up after a `down`.
    pub up_at: Timestamp,
    pub host: Host,
}

impl Survey {
    /// How many tasks wait for a person beyond those in `waiting`.
    pub fn unlisted_questions(&self) -> u64 {
        let all: u64 = self.queues.iter().map(|queue| queue.count(TaskState::NeedsHuman)).sum();
        all.saturating_sub(self.waiting.len() as u64)
    }
}

#[derive(Clone, Debug, Default)]
pub struct QueueSurvey {
    pub name: QueueName,
    pub counts: BTreeMap<TaskState, u64>,
    /// The earliest `due_since` of its queued, running and verifying tasks. One that
    /// [awaits another task](Task::awaits_another_task) is late only if that one is, and one that is
    /// [with its forge](Task::is_with_forge) never is.
    pub due_since: Option<Timestamp>,
    pub last_done: Option<Timestamp>,
    /// Its latest failures, newest first, but for those that a person ordered.
    pub failures: Vec<Task>,
    /// Its breaker, if that keeps any task waiting.
    pub trip: Option<Trip>,
}

impl QueueSurvey {
    pub fn count(&self, state: TaskState) -> u64 {
        self.counts.get(&state).copied().unwrap_or(0)
    }
}

/// Errors first. The alarm is left at the next time at which the findings could change by themselves.
pub fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut findings: Vec<_> = host::examine(survey)
        .into_iter()
        .map(|finding| Finding { local: true, ..finding })
        .collect();
    if survey.host.daemon_running {
        findings.extend(holds::examine(survey, alarm));
        findings.extend(deliveries::examine(survey, alarm));
        findings.extend(projects::examine(survey));
        findings.extend(progress::examine(survey, alarm));
        findings.extend(sources::examine(survey, alarm));
    }
    findings.extend(store::examine(survey, alarm));
    findings.extend(recurrence::examine(survey, alarm));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

pub fn is_healthy(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.severity != Severity::Error)
}
