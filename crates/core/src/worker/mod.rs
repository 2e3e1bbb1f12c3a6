//! A worker's state machine.
//!
//! It has two halves. [`Worker::observe`] records what happened. [`Worker::advance`] looks at the
//! recorded facts alone and does what they call for, so calling it again, late or after a crash is
//! always safe. Every path through `advance` ends in a [`Standing`], and the only way to wait is
//! the one that carries a [`Hold`].

mod agent;
mod decide;
mod errands;
mod fault;
mod heal;
mod inbox;
mod job;
mod observe;
mod orders;
mod permission;
mod speak;
mod stall;
mod standing;
mod tidy;
mod turn;

use serde::{Deserialize, Serialize};

use agent::Agent;
use errands::Errands;
pub use heal::Cause;
use heal::{Tries, Trouble};
use inbox::Inbox;
pub use inbox::Message;
use job::Job;
use standing::Standing;
pub use standing::WorkerState;

use crate::action::Grounds;
use crate::remedy::Hold;
use crate::settings::{AccountSpec, QueueSpec, WorkerSpec};
use crate::task::Question;
use crate::{
    Account, AccountName, Action, Alarm, ConversationId, Event, Kind, LaunchId, Lease, Log, Task,
    Timestamp, WorkerName,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Worker {
    name: WorkerName,
    /// Empty unless the store is shared.
    pub host: String,
    duty: Duty,
    paused: bool,
    /// A person has stopped it, and only `start` ends that.
    off: bool,
    /// Its agent was let go for being idle, and the next is started only when there is something to say.
    dormant: bool,
    /// A person wants the agent replaced once its turn has ended.
    restart: bool,
    /// A person wants the agent ended now.
    kill_order: Option<Grounds>,
    /// Since when nothing can be told about the agent. Each daemon finds that out for itself.
    #[serde(skip)]
    unreachable_since: Option<Timestamp>,
    last_launch: LaunchId,
    agent: Option<Agent>,
    version: Option<String>,
    /// How many messages of unknown kinds its agents have sent.
    unrecognised: u64,
    job: Option<Job>,
    errands: Errands,
    chat: Chat,
    inbox: Inbox,
    trouble: Option<Trouble>,
    tries: Tries,
    state: WorkerState,
    since: Timestamp,
    hold: Option<Hold>,
    /// When it last came out of a hold that a person had been told of.
    recovered_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    Serve,
    /// The fleet is going down, or a person has stopped this worker.
    Stop,
    /// It has left the config, and is forgotten once it has stopped.
    Leave,
}

/// The conversation that belongs to the worker rather than to a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Chat {
    conversation: Option<ConversationId>,
    /// What cut its last turn short, if the agent has yet to be told to go on.
    interrupted_by: Option<String>,
    last_turn: Timestamp,
    /// What the agent asked outside any task, and when.
    question: Option<(Question, Timestamp)>,
}

/// All that one step of one worker may read and change, besides the worker itself.
#[derive(Debug)]
pub struct Step<'a> {
    pub spec: &'a WorkerSpec,
    pub account: &'a mut Account,
    pub account_spec: &'a AccountSpec,
    /// The task of [`Worker::lease`], or for [`Worker::offer`] the one to claim.
    pub task: Option<&'a mut Task>,
    /// The rules of that task's queue.
    pub queue: &'a QueueSpec,
    /// Whether an idle worker on another account could take that task over.
    pub relief: bool,
    /// Whether no other task of its repository is landing.
    pub may_land: bool,
    /// Whether a worker on another host has yet to push its work on that task.
    pub awaits_push: bool,
    pub log: &'a mut Log,
    pub alarm: Alarm,
    /// Jitter for backoffs.
    pub noise: u8,
    pub actions: Vec<Action>,
}

impl Step<'_> {
    fn now(&self) -> Timestamp {
        self.alarm.now()
    }
}

/// What the caller of [`Worker::advance`] must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Next {
    /// Nothing, until an observation, an order, a change to the account, or the alarm.
    Rest,
    /// Call [`Worker::offer`] with the best task that it may take, or with none.
    Offer,
}

impl Worker {
    pub fn new(name: WorkerName, now: Timestamp) -> Self {
        Self {
            name,
            host: String::new(),
            duty: Duty::Serve,
            paused: false,
            off: false,
            dormant: false,
            restart: false,
            kill_order: None,
            unreachable_since: None,
            last_launch: LaunchId::default(),
            agent: None,
            version: None,
            unrecognised: 0,
            job: None,
            errands: Errands::default(),
            chat: Chat::default(),
            inbox: Inbox::default(),
            trouble: None,
            tries: Tries::default(),
            state: WorkerState::Starting,
            since: now,
            hold: Some(standing::starting(now)),
            recovered_at: Timestamp::default(),
        }
    }

    /// Does whatever the facts now call for.
    pub fn advance(&mut self, step: &mut Step) -> Next {
        self.follow_task(step);
        match self.decide(step) {
            Some(standing) => self.show(standing, step),
            None => return Next::Offer,
        }
        Next::Rest
    }

    /// Answers [`Next::Offer`]. Given no task, it always rests.
    pub fn offer(&mut self, step: &mut Step) -> Next {
        if step.task.is_some() {
            self.claim(step);
            return self.advance(step);
        }
        let standing = self.without_task(step);
        self.show(standing, step);
        Next::Rest
    }

    pub fn name(&self) -> &WorkerName {
        &self.name
    }

    pub fn state(&self) -> WorkerState {
        self.state
    }

    pub fn since(&self) -> Timestamp {
        self.since
    }

    pub fn hold(&self) -> Option<&Hold> {
        self.hold.as_ref()
    }

    pub(crate) fn recovered_at(&self) -> Timestamp {
        self.recovered_at
    }

    pub fn duty(&self) -> Duty {
        self.duty
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    pub fn lease(&self) -> Option<Lease> {
        self.job.as_ref().map(|job| job.lease)
    }

    pub fn launch(&self) -> Option<LaunchId> {
        self.agent.as_ref().map(|agent| agent.launch)
    }

    pub fn agent_pid(&self) -> Option<u32> {
        self.agent.as_ref()?.pid
    }

    pub fn unrecognised(&self) -> u64 {
        self.unrecognised
    }

    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// A running agent stays on the account that it was launched with, whatever the config now says.
    pub fn account<'a>(&'a self, spec: &'a WorkerSpec) -> &'a AccountName {
        self.agent.as_ref().map_or(&spec.account, |agent| &agent.account)
    }

    /// What it asks of a person outside any task.
    pub fn question(&self) -> Option<&Question> {
        self.chat.question.as_ref().map(|(question, _)| question)
    }

    /// Whether a task that waits for this worker in particular can expect it to come.
    pub fn is_dependable(&self) -> bool {
        self.duty != Duty::Leave
            && !self.paused
            && !self.off
            && !self.is_out_of_touch()
            && self.gave_up_on().is_none()
    }

    fn record<'l>(
        &self,
        kind: Kind,
        message: impl Into<String>,
        log: &'l mut Log,
    ) -> &'l mut Event {
        log.record(kind, message).worker(&self.name).task(self.lease().map(|lease| lease.task))
    }
}
