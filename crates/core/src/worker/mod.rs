//! A worker's state machine.
//!
//! It has two halves. [`Worker::observe`] records what happened. [`Worker::advance`] looks at the
//! recorded facts alone and does what they call for, so calling it again, late or after a crash is
//! always safe. Every path through `advance` ends in a status, and the only status that waits is
//! the one that carries a [`Hold`].
//!
//! All of a worker's state is in its parts. Each keeps its fields to itself, and knows no other part.
//!
//! | Part | What it owns |
//! |---|---|
//! | `orders` | What people have ordered: stop, pause, restart. |
//! | `agent` | The present launch: its turn, its memory and its background jobs. |
//! | `job` | The lease on a task, the agent's report, and the task's clock. |
//! | `errands` | Its workspace, the errands that run there, and claims in a tracker. |
//! | `chat` | The conversation and the questions that belong to no task. |
//! | `inbox` | Messages for the agent. |
//! | `healing` | The present fault, and the remedies spent on it. |
//! | `loops` | The agent's latest tool calls, and whether they are a loop. |
//! | `status` | The state that people see. |
//!
//! [`Worker`] carries news from one part to another. Start at `decide`, which is `advance`, and
//! which has `speak` start each turn. `observe` is the other half. Both use `recover` to apply
//! remedies, `model` to keep to a model's limit, and `wind_down` to end a turn, an agent or a lease.

mod agent;
mod chat;
mod decide;
mod errands;
mod healing;
mod inbox;
mod job;
mod loops;
mod model;
mod observe;
mod orders;
mod recover;
mod speak;
mod status;
mod step;
mod wind_down;

use agent::AgentSlot;
use chat::Chat;
use errands::Errands;
pub use healing::Cause;
use healing::{Deaths, Healing};
pub use inbox::Message;
use inbox::{Inbox, MessageBudget};
use job::Job;
use loops::LoopWatch;
pub use orders::Duty;
use orders::{Orders, Restart};
use status::ShownStatus;
pub use status::WorkerState;
use step::Owner;
pub use step::{Next, Step};

use crate::errand::Errand;
use crate::record::{self, worker as stored};
use crate::remedy::{Hold, Reason};
use crate::settings::{QueueSpec, WorkerSpec};
use crate::task::{Decision, Question};
use crate::text::quote;
use crate::{
    AccountName, Event, Kind, LaunchId, Lease, Log, Refusal, Task, TaskId, Timestamp, WorkerName,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Worker {
    name: WorkerName,
    /// Empty unless the store is shared.
    pub host: String,
    /// Launches and errands are numbered in one series.
    last_launch: LaunchId,
    orders: Orders,
    slot: AgentSlot,
    job: Option<Job>,
    errands: Errands,
    chat: Chat,
    inbox: Inbox,
    budget: MessageBudget,
    healing: Healing,
    loops: LoopWatch,
    status: ShownStatus,
}

impl Worker {
    pub fn new(name: WorkerName, now: Timestamp) -> Self {
        Self {
            name,
            host: String::new(),
            last_launch: LaunchId::default(),
            orders: Orders::default(),
            slot: AgentSlot::default(),
            job: None,
            errands: Errands::default(),
            chat: Chat::default(),
            inbox: Inbox::default(),
            budget: MessageBudget::default(),
            healing: Healing::default(),
            loops: LoopWatch::default(),
            status: ShownStatus::new(now),
        }
    }

    fn owner(&self) -> Owner {
        Owner { name: self.name.clone(), task: self.lease().map(|lease| lease.task) }
    }

    fn record<'l>(
        &self,
        kind: Kind,
        message: impl Into<String>,
        log: &'l mut Log,
    ) -> &'l mut Event {
        self.owner().record(kind, message, log)
    }

    /// A step's task, unless the worker has let go of it during the step.
    fn leased<'t>(&self, task: &'t mut Option<&mut Task>) -> Option<&'t mut Task> {
        task.as_deref_mut().filter(|_| self.job.is_some())
    }
}

/// What can be asked of a worker.
impl Worker {
    pub fn name(&self) -> &WorkerName {
        &self.name
    }

    pub fn state(&self) -> WorkerState {
        self.status.state()
    }

    /// When it entered its state.
    pub fn since(&self) -> Timestamp {
        self.status.since()
    }

    /// An agent that was launched before the config gave it a sandbox has none until it is replaced.
    pub fn is_sandboxed(&self, spec: &WorkerSpec) -> bool {
        spec.is_sandboxed && self.slot.agent().is_none_or(|it| it.launch().digest == spec.digest)
    }

    pub fn hold(&self) -> Option<&Hold> {
        self.status.hold()
    }

    pub(crate) fn recovered_at(&self) -> Timestamp {
        self.status.recovered_at()
    }

    /// When its account's rest ends, if it is held for that.
    pub fn rests_until(&self) -> Option<Timestamp> {
        self.hold().filter(|hold| hold.kind.is_rest()).map(|hold| hold.wakes_at(hold.since))
    }

    /// Whether another host has found this worker's host silent.
    pub fn is_out_of_touch(&self) -> bool {
        self.hold().is_some_and(|hold| hold.kind == Reason::HostSilent)
    }

    pub fn duty(&self) -> Duty {
        self.orders.duty()
    }

    pub fn is_paused(&self) -> bool {
        self.orders.is_paused()
    }

    /// Whether a person has stopped this worker in particular.
    pub(crate) fn is_off(&self) -> bool {
        self.orders.is_off()
    }

    /// Whether a restart has been ordered, and the old agent is still there.
    pub fn is_restarting(&self) -> bool {
        self.orders.wants_restart()
    }

    /// Whether a task that waits for this worker in particular can expect it to come.
    pub fn is_dependable(&self) -> bool {
        self.duty() != Duty::Leave
            && !self.is_paused()
            && !self.is_off()
            && !self.is_out_of_touch()
            && self.gave_up_on().is_none()
    }

    pub fn lease(&self) -> Option<Lease> {
        self.job.as_ref().map(Job::lease)
    }

    /// When the task in hand passes its queue's `max_time`, if its clock is running.
    pub fn time_limit(&self, task: &Task, queue: &QueueSpec) -> Option<Timestamp> {
        self.job.as_ref()?.time_limit(task, queue)
    }

    pub fn launch(&self) -> Option<LaunchId> {
        self.slot.launch()
    }

    pub fn agent_pid(&self) -> Option<u32> {
        self.slot.agent()?.pid()
    }

    /// How many messages of unknown kinds its agents have sent.
    pub fn unrecognised(&self) -> u64 {
        self.slot.unrecognised()
    }

    /// The version that its agent last gave.
    pub fn version(&self) -> Option<&str> {
        self.slot.version()
    }

    /// A running agent stays on the account that it was launched with, whatever the config now says.
    pub fn account<'a>(&'a self, spec: &'a WorkerSpec) -> &'a AccountName {
        self.slot.agent().map_or(&spec.account, |agent| &agent.launch().account)
    }

    pub fn errand(&self) -> Option<&Errand> {
        self.errands.running()
    }

    /// Whether the workspace is ready for the task in hand.
    pub fn is_prepared(&self) -> bool {
        self.errands.is_prepared()
    }

    /// Why that workspace could not be made ready, if it is waiting to try again.
    pub fn workspace_obstacle(&self) -> Option<&str> {
        self.errands.obstacle()
    }

    /// Whether it has work on this task that it has yet to save.
    pub fn has_unsaved(&self, task: TaskId) -> bool {
        !self.is_out_of_touch() && self.errands.unsaved_task() == Some(task)
    }

    /// Whether it may still change this task's work, or has yet to save it.
    pub fn is_busy_with(&self, task: TaskId) -> bool {
        let is_winding_down = self.slot.is_tidying() && self.lease().is_none();
        self.lease().is_some_and(|lease| lease.task == task)
            || self.has_unsaved(task)
            || is_winding_down
    }

    /// What it asks of a person outside any task.
    pub fn question(&self) -> Option<&Question> {
        self.chat.question().map(|(question, _)| question)
    }

    pub fn question_with_time(&self) -> Option<(&Question, Timestamp)> {
        self.chat.question()
    }

    pub fn messages_waiting(&self) -> usize {
        self.inbox.unsent()
    }

    pub fn gave_up_on(&self) -> Option<Cause> {
        self.healing.gave_up_on()
    }

    /// Whether new credentials could end its fault.
    pub fn awaits_credentials(&self) -> bool {
        self.healing.cause() == Some(Cause::Login)
    }

    /// Whether it waits to launch again an agent that died, so that a new program could end its wait.
    pub fn awaits_program(&self) -> bool {
        let is_waiting =
            |hold: &Hold| matches!(hold.kind, Reason::Crashed | Reason::DeadShell | Reason::GaveUp);
        self.healing.cause() == Some(Cause::Crash) && self.hold().is_some_and(is_waiting)
    }

    /// How often it has been relaunched since its last good turn.
    pub fn relaunches(&self) -> u32 {
        self.healing.relaunches()
    }

    pub(crate) fn deaths(&self) -> Deaths {
        self.healing.deaths()
    }
}

/// What a worker can be ordered to do. The next [`Worker::advance`] carries it out.
impl Worker {
    /// It finishes the task in hand, and takes no other.
    pub fn pause(&mut self, log: &mut Log) {
        self.orders.set_paused(true);
        self.record(Kind::WorkerOrdered, "pause", log);
    }

    /// Ends a pause, and tries at once whatever remedy is waiting.
    pub fn resume(&mut self, log: &mut Log) {
        self.orders.set_paused(false);
        self.try_now(log.now());
        self.record(Kind::WorkerOrdered, "resume", log);
    }

    /// Replaces the agent when its turn has ended, or `now`.
    pub fn restart(&mut self, now: bool, log: &mut Log) {
        self.orders.restart(if now { Restart::Now } else { Restart::AfterTurn });
        self.try_now(log.now());
        self.record(Kind::WorkerOrdered, if now { "restart --now" } else { "restart" }, log);
    }

    /// The fleet is going down. The agent is ended when its turn has ended, or `now`.
    pub fn stop(&mut self, now: bool) {
        self.orders.stop(now);
    }

    /// It is no longer in the config.
    pub fn leave(&mut self) {
        self.orders.leave();
    }

    /// Starts or stops this worker alone. While the fleet is `down`, a start waits for `up`.
    pub fn switch(&mut self, on: bool, down: bool, log: &mut Log) {
        if self.orders.switch(on) {
            self.record(Kind::WorkerOrdered, if on { "start" } else { "stop" }, log);
            if !down {
                self.serve(log);
            }
        }
    }

    /// The fleet is up, and this worker is in its config.
    pub fn serve(&mut self, log: &mut Log) {
        self.orders.serve();
        if self.orders.is_serving() && self.state() == WorkerState::Stopped {
            self.status.show_starting(&self.owner(), log);
            // A stopped worker has no holder, so the time without one is no loss of contact.
            self.slot.regain_contact(log.now());
            self.try_now(log.now());
        }
    }

    /// Cuts short any wait for a remedy, because a person says so or the cause may have gone.
    pub fn try_now(&mut self, now: Timestamp) {
        self.errands.try_now(now);
        self.healing.try_now(now);
    }

    /// Whether [`Worker::tell`] would take `message`.
    pub fn can_tell(&self, message: &Message) -> Result<(), Refusal> {
        let full = || Refusal::InboxFull { worker: self.name.clone() };
        self.inbox.has_room_for(message).then_some(()).ok_or_else(full)
    }

    /// A message also counts as the answer to what the agent asked outside any task.
    pub fn tell(&mut self, message: Message, log: &mut Log) -> Result<(), Refusal> {
        self.can_tell(&message)?;
        log.record(Kind::MessageStored, quote(&message.text))
            .worker(&self.name)
            .with("from", &message.from);
        self.inbox.push(message);
        self.chat.close_question(|question| {
            matches!(question, Question::Asked(_) | Question::Looping(_) | Question::Refused(_))
        });
        Ok(())
    }

    /// Counts a message that the agent sends against its hourly budget.
    pub fn spend_budget(&mut self, budget: u32, now: Timestamp) -> Result<(), Refusal> {
        if self.budget.try_spend(budget, now) {
            return Ok(());
        }
        let (worker, renews_at) = (self.name.clone(), self.budget.renews_at());
        Err(Refusal::MessageBudgetSpent { worker, budget, renews_at })
    }

    /// Settles what the agent asked outside any task.
    pub fn decide_for(
        &mut self,
        decision: Decision,
        from: &str,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        match self.question() {
            None => Err(Refusal::WorkerAsksNothing { worker: self.name.clone() }),
            Some(Question::Permission(_)) => {
                self.chat.rule(decision, &self.owner(), log);
                Ok(())
            }
            Some(
                Question::Asked(_)
                | Question::Unreported(_)
                | Question::Review(_)
                | Question::Unannounced(_)
                | Question::Looping(_)
                | Question::Stranded(_)
                | Question::OutOfRounds(_)
                | Question::CiFails(_)
                | Question::Refused(_)
                | Question::TakenOver,
            ) => self.tell(Message::new(from, decision.into_answer()), log),
        }
    }
}

/// Storing a worker.
impl Worker {
    pub fn to_record(&self) -> Result<String, record::Error> {
        let Self {
            name,
            host,
            last_launch,
            orders,
            slot,
            job,
            errands,
            chat,
            inbox,
            budget,
            healing,
            loops,
            status,
        } = self.clone();
        record::encode(&stored::Worker {
            name,
            host,
            last_launch,
            orders: orders.into(),
            slot: slot.into(),
            job: job.map(Into::into),
            errands: errands.into(),
            chat: chat.into(),
            inbox: inbox.into(),
            budget: budget.into(),
            healing: healing.into(),
            loops: (loops != LoopWatch::default()).then(|| loops.into()),
            status: status.into(),
        })
    }

    pub fn from_record(text: &str) -> Result<Self, record::Error> {
        let stored: stored::Worker = record::decode(text)?;
        let worker = Self {
            name: stored.name,
            host: stored.host,
            last_launch: stored.last_launch,
            orders: stored.orders.into(),
            slot: stored.slot.into(),
            job: stored.job.map(Into::into),
            errands: stored.errands.into(),
            chat: stored.chat.into(),
            inbox: stored.inbox.try_into()?,
            budget: stored.budget.into(),
            healing: stored.healing.into(),
            loops: stored.loops.map(Into::into).unwrap_or_default(),
            status: stored.status.into(),
        };
        // An id that was given out twice would let an old warrant end a new agent.
        if worker.launch().max(worker.errand().map(|errand| errand.id)) > Some(worker.last_launch) {
            return Err(record::Error::Inconsistent(
                "it runs something newer than its last launch",
            ));
        }
        Ok(worker)
    }

    /// Whether it has changed since `saved` in a way that must be stored.
    ///
    /// This leaves out whether the holder answers, and the watch for a stall, which changes with
    /// each line of output. Both start afresh in a worker that is loaded, if the caller then passes
    /// through [`Worker::lose_contact`] and [`Worker::regain_contact`].
    pub fn differs_durably(&self, saved: &Self) -> bool {
        let Self {
            name,
            host,
            last_launch,
            orders,
            slot,
            job,
            errands,
            chat,
            inbox,
            budget,
            healing,
            loops,
            status,
        } = self;
        (name, host, last_launch) != (&saved.name, &saved.host, &saved.last_launch)
            || (orders, job, errands) != (&saved.orders, &saved.job, &saved.errands)
            || (chat, inbox, budget) != (&saved.chat, &saved.inbox, &saved.budget)
            || (healing, loops, status) != (&saved.healing, &saved.loops, &saved.status)
            || *slot != saved.slot && slot.durable() != saved.slot.durable()
    }
}
