//! A task's life: from added, through leases, to done, failed or cancelled.

mod assumption;
mod attempt;
mod choices;
mod delivery;
mod dispatched;
mod edit;
mod followup;
mod item;
mod left;
mod lost;
mod messages;
mod note;
mod person;
mod pull_request;
mod question;
mod revert;
mod review;
mod rut;
mod stacking;
mod storage;
pub(crate) mod summary;
mod takeover;
mod way_back;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use assumption::Assumption;
use attempt::Attempt;
pub use choices::{Choice, TextUse, Verb};
pub(crate) use delivery::{AtHand, Conditions};
pub use followup::{FollowUp, Recap};
pub use note::Note;
use note::Notes;
pub use question::{Decision, Question};
pub use revert::RevertOf;
pub use review::ReviewOf;
pub use takeover::Committed;

use crate::delivery::{Assessment, Delivery, PullRequest, Stack, Work};
use crate::observation::Call;
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::QueueSpec;
use crate::source::{Item, Version};
use crate::text::quote;
use crate::{
    AccountName, ConversationId, Event, Kind, Lease, Log, ModelName, QueueName, TaskId, Timestamp,
    Tokens, Usd, WorkerName, words,
};

words! {
    pub enum TaskState {
        Proposed = "proposed",
        Blocked = "blocked",
        Queued = "queued",
        Running = "running",
        NeedsHuman = "needs-human",
        Verifying = "verifying",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl TaskState {
    /// Whether it has ended without being done.
    pub fn is_abandoned(self) -> bool {
        self.is_finished() && self != Self::Done
    }

    pub fn is_finished(self) -> bool {
        match self {
            Self::Done | Self::Failed | Self::Cancelled => true,
            Self::Proposed
            | Self::Blocked
            | Self::Queued
            | Self::Running
            | Self::NeedsHuman
            | Self::Verifying => false,
        }
    }
}

/// A state, with what exists only in that state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Proposed,
    Blocked,
    /// A night had no time for it.
    Left {
        why: String,
    },
    Queued {
        not_before: Option<Timestamp>,
    },
    Running,
    /// Its agent is finished with it, and its [`Delivery`] is using its worker's workspace.
    Verifying,
    /// Its delivery goes on with no worker, under this host's dispatcher.
    Delivering {
        host: String,
    },
    /// Its worker keeps the lease until the task is `parked`.
    NeedsHuman {
        question: Question,
        parked: bool,
    },
    Done {
        result: String,
    },
    /// It is a review, and its verdict is against the work. That is a job well done.
    Objected {
        objection: String,
    },
    Failed {
        reason: String,
        cause: Failure,
    },
    Cancelled,
    /// Its item is no longer ready in its tracker. It returns if the item does.
    Withdrawn,
}

/// What made a task fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Failure {
    /// It ran, and used up its attempts or passed a limit.
    Own,
    /// A person rejected its work.
    Rejected,
    /// It never ran, because a task that it comes after was not done. It comes back if that one does.
    Dependency { by_order: bool },
}

/// What a task is given as it is added, and can be [edited](Task::edit) until it starts. Its text stays in the store, as no decision reads it.
///
/// It can be serialized because a schedule in [`Settings`](crate::Settings) has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    pub queue: QueueName,
    pub priority: i32,
    pub after: Vec<TaskId>,
    /// The only worker that may take it.
    pub pinned_to: Option<WorkerName>,
    /// The worker whose agent filed it, if a person did not.
    pub proposed_by: Option<WorkerName>,
    /// The task that that agent was working on.
    pub proposed_in: Option<TaskId>,
    /// How many proposals lie between it and a person's own task.
    pub depth: u32,
    pub item: Option<Item>,
    pub schedule: Option<String>,
    /// Its own test of done, which must pass as well as its queue's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    /// No schedule sets this, or any that follows.
    #[serde(skip)]
    pub review_of: Option<ReviewOf>,
    #[serde(skip)]
    pub revert_of: Option<RevertOf>,
    /// It wins over those of its queue and its worker.
    #[serde(skip)]
    pub model: Option<ModelName>,
    /// The branch that it starts from and lands on, in place of its queue's.
    #[serde(skip)]
    pub base: Option<String>,
    /// Whether its text is a goal, for which its agent is to propose tasks and change nothing.
    #[serde(skip)]
    pub is_plan: bool,
}

/// How far the tasks that a task comes after have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependencies {
    Done,
    Pending,
    /// One of them will not be done. `by_order` is its [`Task::ended_by_order`].
    Broken {
        id: TaskId,
        by_order: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conversation {
    pub id: ConversationId,
    pub account: AccountName,
    /// Whether the model has answered in it, and so has certainly read the task.
    pub briefed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub id: TaskId,
    pub terms: Terms,
    pub added_at: Timestamp,
    stage: Stage,
    /// When it entered its state.
    pub since: Timestamp,
    /// Since when it has waited only for the fleet, and not for a person or a dependency.
    pub due_since: Timestamp,
    /// Who holds it, or last did.
    pub worker: Option<WorkerName>,
    pub workdir: Option<String>,
    host: String,
    /// The fencing token of its latest lease.
    token: u64,
    pub attempts: u32,
    /// The attempt that the next claim continues. With none, that claim begins one.
    attempt: Option<Attempt>,
    /// What has been used of its limits since it was added or a person retried it.
    used: Used,
    pub cost: Usd,
    pub tokens: Tokens,
    pub conversation: Option<Conversation>,
    /// What its agent has still to be told.
    pub(crate) notes: Notes,
    /// The one call that a person has allowed.
    approved: Option<Call>,
    pub last_words: String,
    /// What its agent reported before the work was sent back.
    earlier_summaries: String,
    pub work: Option<Work>,
    pub delivery: Option<Delivery>,
    pub assessment: Assessment,
    /// Its queue's rules when it was last claimed, if they had steps between its agent's `done` and its own.
    rules: Option<Box<QueueSpec>>,
    /// The workers under whose names its item may be claimed.
    pub claimants: Vec<WorkerName>,
    /// What its item said when the task was last brought into line with it. Release 0.1.0 did not record it.
    pub item_version: Option<Version>,
    /// What it or its queue chose when it was last claimed. With none, it has its worker's.
    pub model: Option<ModelName>,
    pub follow_up: Option<FollowUp>,
    /// Whether a person waits to take it over when its agent's turn ends.
    is_wanted_by_person: bool,
    /// Set if it starts before all that it comes after is done.
    pub stack: Option<Stack>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Used {
    failures: u32,
    deaths: u32,
    /// How often in this attempt its work has been sent back.
    fixes: u32,
    conflicts: u32,
    rut: Option<rut::Rut>,
    time: Duration,
    cost: Usd,
}

impl Task {
    pub fn add(id: TaskId, terms: Terms, dependencies: Dependencies, log: &mut Log) -> Self {
        let now = log.now();
        let (stage, message) = match &terms.proposed_by {
            Some(worker) => {
                (Stage::Proposed, format!("proposed by {worker} for queue {}", terms.queue))
            }
            None if terms.after.is_empty() => {
                (Stage::Queued { not_before: None }, format!("added to queue {}", terms.queue))
            }
            None => (Stage::Blocked, format!("added to queue {}", terms.queue)),
        };
        let mut task = Self {
            id,
            terms,
            added_at: now,
            stage,
            since: now,
            due_since: now,
            worker: None,
            workdir: None,
            host: String::new(),
            token: 0,
            attempts: 0,
            attempt: None,
            used: Used::default(),
            cost: Usd::ZERO,
            tokens: Tokens::default(),
            conversation: None,
            notes: Notes::default(),
            earlier_summaries: String::new(),
            approved: None,
            last_words: String::new(),
            work: None,
            delivery: None,
            assessment: Assessment::default(),
            rules: None,
            claimants: Vec::new(),
            item_version: None,
            model: None,
            follow_up: None,
            is_wanted_by_person: false,
            stack: None,
        };
        task.record(Kind::TaskAdded, message, log);
        task.follow(dependencies, log);
        task
    }

    pub fn state(&self) -> TaskState {
        match self.stage {
            Stage::Proposed => TaskState::Proposed,
            Stage::Blocked | Stage::Left { .. } => TaskState::Blocked,
            Stage::Queued { .. } => TaskState::Queued,
            Stage::Running => TaskState::Running,
            Stage::Verifying | Stage::Delivering { .. } => TaskState::Verifying,
            Stage::NeedsHuman { .. } => TaskState::NeedsHuman,
            Stage::Done { .. } | Stage::Objected { .. } => TaskState::Done,
            Stage::Failed { .. } => TaskState::Failed,
            Stage::Cancelled | Stage::Withdrawn => TaskState::Cancelled,
        }
    }

    /// The live lease. There is at most one, because it is derived from the state.
    pub fn lease(&self) -> Option<Lease> {
        matches!(
            self.stage,
            Stage::Running | Stage::Verifying | Stage::NeedsHuman { parked: false, .. }
        )
        .then_some(Lease { task: self.id, token: self.token })
    }

    pub fn question(&self) -> Option<&Question> {
        if let Stage::NeedsHuman { question, .. } = &self.stage { Some(question) } else { None }
    }

    /// Whether its work is finished, and waits for a person to approve it.
    pub fn is_in_review(&self) -> bool {
        matches!(self.question(), Some(Question::Review(_)))
    }

    /// What it produced, or why it failed.
    pub fn result(&self) -> Option<&str> {
        if let Stage::Done { result }
        | Stage::Objected { objection: result }
        | Stage::Failed { reason: result, .. } = &self.stage
        {
            Some(result)
        } else {
            None
        }
    }

    /// Whether a person's order ended it: it was cancelled or rejected, or it comes after a task
    /// that was. Nobody needs to be notified of what they ordered themselves.
    pub fn ended_by_order(&self) -> bool {
        match self.stage {
            Stage::Cancelled | Stage::Failed { cause: Failure::Rejected, .. } => true,
            Stage::Failed { cause: Failure::Dependency { by_order }, .. } => by_order,
            Stage::Failed { cause: Failure::Own, .. }
            | Stage::Proposed
            | Stage::Blocked
            | Stage::Left { .. }
            | Stage::Queued { .. }
            | Stage::Running
            | Stage::Verifying
            | Stage::Delivering { .. }
            | Stage::NeedsHuman { .. }
            | Stage::Done { .. }
            | Stage::Objected { .. }
            | Stage::Withdrawn => false,
        }
    }

    /// Whether it failed without running, because a task that it comes after was not done.
    pub fn failed_with_dependency(&self) -> bool {
        matches!(self.stage, Stage::Failed { cause: Failure::Dependency { .. }, .. })
    }

    /// The end of its backoff, if it is in one.
    pub fn not_before(&self) -> Option<Timestamp> {
        if let Stage::Queued { not_before } = self.stage { not_before } else { None }
    }

    /// The only worker that may claim it, if there is just one.
    pub fn only_for(&self) -> Option<&WorkerName> {
        self.terms.pinned_to.as_ref().or(self.reserved_for())
    }

    pub fn reserved_for(&self) -> Option<&WorkerName> {
        self.worker.as_ref().filter(|_| self.attempt.is_some_and(|attempt| attempt.reserved))
    }

    /// Why it is waiting. A running task waits only if its worker does.
    pub fn hold(&self, queue: &QueueSpec) -> Option<Hold> {
        let slow = self.due_since + queue.progress_within;
        let (kind, detail, wake, escalates_at) = match &self.stage {
            Stage::Proposed => {
                (Reason::Proposed, "it waits for approval".to_owned(), Wake::OnEvent, self.since)
            }
            Stage::Blocked => {
                let ids: Vec<String> = self.terms.after.iter().map(TaskId::to_string).collect();
                (
                    Reason::Dependency,
                    format!("it comes after task {}", ids.join(", ")),
                    Wake::OnEvent,
                    slow,
                )
            }
            Stage::Left { why } => {
                let fix = format!(
                    "after the night, `reveille retry {}` starts it, and `reveille up` all that were left",
                    self.id
                );
                (Reason::Night, format!("{why}; {fix}"), Wake::OnEvent, Timestamp::NEVER)
            }
            Stage::Queued { not_before: Some(time) } => (
                Reason::Backoff,
                format!("attempt {} failed", self.attempts),
                Wake::At(*time),
                slow,
            ),
            Stage::Queued { not_before: None } => {
                let whom = self
                    .only_for()
                    .map_or(format!("a worker of queue {}", self.terms.queue), |w| w.to_string());
                (Reason::Queued, format!("it waits for {whom}"), Wake::OnEvent, slow)
            }
            Stage::NeedsHuman { question, .. } => {
                (question.reason(), quote(&question.to_string()), Wake::OnEvent, self.since)
            }
            Stage::Delivering { .. } => {
                return self
                    .hold_for_stack()
                    .or_else(|| self.obstacle())
                    .or_else(|| self.hold_for_pull_request())
                    .or_else(|| self.delivery.as_ref()?.hold(self.since, slow));
            }
            Stage::Running
            | Stage::Verifying
            | Stage::Done { .. }
            | Stage::Objected { .. }
            | Stage::Failed { .. }
            | Stage::Cancelled
            | Stage::Withdrawn => {
                return None;
            }
        };
        Some(Hold { kind, detail, since: self.since, wake, escalates_at })
    }

    /// Queues, fails or revives a task that comes after others, as their states call for.
    pub fn follow(&mut self, dependencies: Dependencies, log: &mut Log) {
        let blocked = self.stage == Stage::Blocked;
        if !blocked && !self.failed_with_dependency() {
            return;
        }
        match dependencies {
            Dependencies::Done => self.enqueue("nothing that it comes after is unfinished", log),
            Dependencies::Pending if !blocked => {
                self.enter(
                    Stage::Blocked,
                    Kind::TaskBlocked,
                    "the task that it comes after was retried",
                    log,
                );
            }
            Dependencies::Broken { id, by_order } if blocked => {
                let reason = format!(
                    "it comes after task {id}, which was not done; retrying that brings this back"
                );
                self.fail_for(Failure::Dependency { by_order }, reason, log);
            }
            Dependencies::Pending | Dependencies::Broken { .. } => {}
        }
    }

    /// Ends a backoff that has run its time.
    pub fn end_backoff(&mut self, now: Timestamp) {
        if self.not_before().is_some_and(|time| time <= now) {
            self.stage = Stage::Queued { not_before: None };
        }
    }

    /// Lets any worker take it, because the one that it waited for cannot.
    pub fn unreserve(&mut self, log: &mut Log) {
        if self.reserved_for().is_some() {
            self.set_reserved(false);
            self.record(
                Kind::TaskReleased,
                "its worker cannot take it back, so any other may",
                log,
            );
        }
    }

    fn close_attempt(&mut self, reason: &str) {
        self.attempt = None;
        self.conversation = None;
        self.approved = None;
        self.is_wanted_by_person = false;
        self.notes.keep_only_messages();
        (self.used.fixes, self.used.conflicts) = (0, 0);
        self.assessment.close_attempt();
        self.pull_request_mut().into_iter().for_each(PullRequest::close_attempt);
        // What has landed is not done again.
        if !self.has_landed() {
            self.delivery = None;
        }
        if self.attempts > 0 {
            self.notes.add(Note::Retry { reason: quote(reason), workdir: self.workdir.clone() });
        }
    }

    fn enqueue(&mut self, why: &str, log: &mut Log) {
        self.due_since = log.now();
        self.enter(Stage::Queued { not_before: None }, Kind::TaskQueued, why, log);
    }

    fn enter(&mut self, stage: Stage, kind: Kind, message: impl Into<String>, log: &mut Log) {
        self.stage = stage;
        self.since = log.now();
        self.record(kind, message, log);
    }

    fn record(&self, kind: Kind, message: impl Into<String>, log: &mut Log) {
        self.event(kind, message, log);
    }

    fn event<'l>(&self, kind: Kind, message: impl Into<String>, log: &'l mut Log) -> &'l mut Event {
        let event = log.record(kind, message).task(self.id).with("state", self.state());
        event.worker.clone_from(&self.worker);
        if let Some(lease) = self.lease() {
            event.with("lease", lease.token);
        }
        if let Some(subject) = &self.terms.review_of {
            event.with("review_of", subject.task);
        }
        if kind == Kind::TaskDone && !self.assessment.concerns().is_empty() {
            event.with(
                "concerns",
                Vec::from_iter(self.assessment.concerns().iter().map(|its| its.kind)),
            );
        }
        if kind == Kind::TaskFailed {
            event.with("by_order", self.ended_by_order());
        }
        event
    }
}
