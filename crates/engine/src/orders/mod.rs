//! What people and agents may ask for, and carrying it out.
//!
//! Nothing is changed before an order's last check has passed, so a refusal needs no undoing.

mod admission;
mod configs;
mod edits;
mod plans;
mod proposals;
mod retries;
mod reverts;
mod terms;

use reveille_api::{Caller, Command, Error, Order, Reply, Subject, reply};
use reveille_core::limits::{MESSAGE_BYTES, RESULT_BYTES};
use reveille_core::project::Project;
use reveille_core::task::{Decision, Dependencies};
use reveille_core::text::{clip, quote};
use reveille_core::worker::Message;
use reveille_core::{
    Kind, Log, ModelName, Refusal, Settings, Task, TaskId, TaskState, Worker, WorkerName,
};
use serde_json::Value;

use self::configs::Configs;
use crate::fleet::{Fleet, deliveries, dependencies, lifecycle, night, reviews, stacks};
use crate::hosts::{self, Mail};
use crate::transaction::Transaction;
use crate::view::{no_task, no_worker};
use crate::{RequestError, version};

type Result<T> = std::result::Result<T, RequestError>;

/// Who is asking, once an agent's token has been checked.
struct Sender {
    name: String,
    /// `None` for a person.
    worker: Option<WorkerName>,
}

impl Sender {
    fn message(&self, text: String) -> std::result::Result<Message, Error> {
        check_size("message", &text, MESSAGE_BYTES).map(|()| Message::new(&self.name, text))
    }
}

pub(crate) struct Orders<'a, 'tx> {
    fleet: &'a mut Fleet,
    configs: Configs<'a>,
    tx: &'a mut Transaction<'tx>,
}

impl<'a, 'tx> Orders<'a, 'tx> {
    pub(crate) fn new(
        fleet: &'a mut Fleet,
        draft: Option<&'a Settings>,
        tx: &'a mut Transaction<'tx>,
    ) -> Self {
        Self { configs: Configs::new(fleet.config.settings().clone(), draft), fleet, tx }
    }

    /// An order that has been carried out before gets the reply that it got then.
    pub(crate) fn take(
        mut self,
        Order { id, caller, command }: Order,
    ) -> reveille_store::Result<Reply> {
        if let Some(earlier) = self.tx.store.reply(&id)? {
            return Ok(Ok(serde_json::from_str(&earlier).unwrap_or_default()));
        }
        let sender = self.identify(caller);
        let worker = sender.as_ref().ok().and_then(|sender| sender.worker.clone());
        let outcome = sender.and_then(|sender| self.obey(command, &sender));
        let reply = self.log_refusal(outcome, worker)?;
        reply.iter().try_for_each(|value| self.tx.store.remember_reply(&id, &value.to_string()))?;
        Ok(reply)
    }

    /// For an order that another host has checked, answered and passed on.
    pub(crate) fn take_forwarded(
        mut self,
        from: String,
        command: Command,
    ) -> reveille_store::Result<()> {
        let outcome = self.obey(command, &Sender { name: from, worker: None });
        self.log_refusal(outcome, None).map(drop)
    }

    fn log_refusal(
        &mut self,
        outcome: Result<Value>,
        worker: Option<WorkerName>,
    ) -> reveille_store::Result<Reply> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(RequestError::Store(error)) => Err(error),
            Err(RequestError::Refused(error)) => {
                self.tx.log.record(Kind::RequestRefused, &error.message).worker = worker;
                Ok(Err(error))
            }
        }
    }

    fn identify(&self, caller: Caller) -> Result<Sender> {
        match caller {
            Caller::Person { name } => {
                Ok(Sender { name: clip(&name, 64).into_owned(), worker: None })
            }
            Caller::Agent { token } => {
                let name = self.fleet.workers.with_token(&token).ok_or_else(|| {
                    Error::refused("this agent's launch has ended, so its token is refused")
                })?;
                Ok(Sender { name: format!("worker {name}"), worker: Some(name.clone()) })
            }
        }
    }

    fn obey(&mut self, command: Command, sender: &Sender) -> Result<Value> {
        let is_for_agents_too = matches!(
            command,
            Command::Add(_)
                | Command::Tell { .. }
                | Command::TellTask { .. }
                | Command::Post { .. }
                | Command::NoteRefusal { .. }
        );
        if sender.worker.is_some() && !is_for_agents_too {
            let why = "only a person may do that; an agent can put it to one with `reveille ask`";
            return Err(Error::refused(why).into());
        }
        if let Some(name) = command.worker()
            && let Some(host) = self.fleet.other_host_of(&name, self.tx)?
        {
            return self.forward(command, name, &host, sender);
        }
        match command {
            Command::Add(tasks) => {
                let ids = admission::add(
                    &tasks,
                    sender.worker.as_ref(),
                    &self.configs,
                    self.fleet,
                    self.tx,
                )?;
                return Ok(reply(ids)?);
            }
            Command::CheckAdd(tasks) => {
                return Ok(reply(admission::check(&tasks, None, &self.configs, self.tx)?.order)?);
            }
            Command::Edit { task, changes } => {
                edits::edit(task, changes, &self.configs, self.fleet, self.tx)?
            }
            Command::TellTask { task, text } => self.tell_task(task, text, sender)?,
            Command::RetryWith { task, note, model } => {
                terms::check_model(model.as_ref())?;
                let note = note.map(|text| sender.message(text)).transpose()?;
                self.retry(task, note, model)?
            }
            Command::TakeOver { task, now } => self.take_over(task, now)?,
            Command::HandBack { task, committed } => {
                self.change_task(task, |task, _, log| task.hand_back(committed, log))?
            }
            Command::HandBackToAgent { task, note } => {
                let note = note.map(|text| sender.message(text)).transpose()?;
                self.change_task(task, |task, _, log| task.hand_back_to_agent(note, log))?
            }
            Command::Switch { name, on, only } => return Ok(reply(self.switch(&name, on, only)?)?),
            Command::Tell { worker, text } => self.tell(&worker, text, sender)?,
            Command::Post { text } => {
                check_size("post", &text, MESSAGE_BYTES)?;
                self.spend_budget(sender)?;
                let event = self.tx.log.record(Kind::Post, text).with("from", &sender.name);
                event.worker.clone_from(&sender.worker);
            }
            Command::NoteRefusal { target, state, evidence } => {
                let from = &sender.name;
                let message = format!(
                    "a message from {from} to pane {target} was refused, because it is {state}: {evidence}"
                );
                self.tx
                    .log
                    .record(Kind::MessageRefused, quote(&message))
                    .with("pane", quote(&target))
                    .with("state", quote(&state))
                    .with("from", from);
            }
            Command::Cancel(id) => self.change_task(id, |task, _, log| task.cancel(log))?,
            Command::Retry(id) => self.retry(id, None, None)?,
            Command::RetryQueue(queue) => {
                return Ok(reply(retries::whole_queue(
                    &queue,
                    &self.configs,
                    self.fleet,
                    self.tx,
                )?)?);
            }
            Command::Decide { subject, decision } => self.decide(subject, decision, sender)?,
            Command::ApproveCommit { task, commit } => {
                self.change_task(task, |task, _, log| task.approve_commit(&commit, log))?
            }
            Command::ApproveWith { subject, text } => self.approve_with(subject, text, sender)?,
            Command::Revert(id) => {
                return Ok(reply(reverts::add(
                    self.find(id)?,
                    &self.configs,
                    self.fleet,
                    self.tx,
                )?)?);
            }
            Command::IfUnchanged { subject, version, command } => {
                self.check_version(&subject, &version)?;
                return self.obey(*command, sender);
            }
            Command::Pause(name) => self.change_worker(&name, Worker::pause)?,
            Command::Resume(name) => {
                self.change_worker(&name, Worker::resume)?;
                if let Some(account) = self.fleet.account_of(&name).cloned() {
                    lifecycle::try_now(self.fleet, &name, &account, self.tx.now());
                }
                deliveries::try_now(self.fleet, self.tx)?;
                self.fleet.queue.try_now();
            }
            Command::Restart { worker, now } => {
                self.change_worker(&worker, |worker, log| worker.restart(now, log))?
            }
            Command::ForgetHost(host) => {
                hosts::forget(&host, self.tx)?;
                self.fleet.queue.reconsider();
            }
            Command::BeginNight { terms, usage } => {
                night::begin(self.fleet, terms, &usage, self.tx)?
            }
            Command::EndNight => return Ok(reply(night::lift(self.fleet, self.tx)?)?),
            Command::Down { now } => lifecycle::go_down(self.fleet, now, self.tx),
        }
        Ok(Value::Null)
    }

    /// Leaves an order for the host of the worker that it is about.
    fn forward(
        &mut self,
        command: Command,
        name: WorkerName,
        host: &str,
        sender: &Sender,
    ) -> Result<Value> {
        hosts::check_room_for_order(host, self.tx)?;
        let answer = if let Command::Tell { text, .. } = &command {
            check_size("message", text, MESSAGE_BYTES)?;
            self.spend_budget(sender)?;
            reply(host)
        } else {
            reply(matches!(command, Command::Switch { .. }).then_some([name]))
        };
        hosts::send_mail(host, Mail::Order { from: sender.name.clone(), command }, self.tx)?;
        Ok(answer?)
    }

    fn tell(&mut self, name: &WorkerName, text: String, sender: &Sender) -> Result<()> {
        let message = sender.message(text)?;
        self.configs.worker(name)?;
        self.fleet.workers.get(name).map_or(Ok(()), |worker| worker.can_tell(&message))?;
        self.spend_budget(sender)?;
        Ok(self.change_worker(name, |worker, log| worker.tell(message, log))??)
    }

    fn tell_task(&mut self, id: TaskId, text: String, sender: &Sender) -> Result<()> {
        let (message, task) = (sender.message(text)?, self.find(id)?);
        task.can_tell(&message)?;
        let spec = task.worker.as_ref().and_then(|name| self.configs.worker(name).ok());
        if task.state() == TaskState::Running && spec.is_some_and(|spec| spec.one_shot) {
            let why = format!(
                "task {id} is being run by a command, which reads nothing once it has started; `reveille followup {id} TEXT` asks for more when it has finished"
            );
            return Err(Error::refused(why).into());
        }
        self.spend_budget(sender)?;
        self.change_task(id, |task, _, log| task.tell(message, log))
    }

    fn take_over(&mut self, id: TaskId, now: bool) -> Result<()> {
        let (task, host) = (self.find(id)?, self.tx.host());
        let queue = &task.terms.queue;
        if let Some((why, fix)) =
            self.configs.projects().of(queue.as_str()).and_then(Project::obstacle)
        {
            return Err(Error::refused(format!("{why}; {fix}")).into());
        }
        let rules = task.rules_under(self.configs.newest()).into_owned();
        self.change_task(id, |task, dependencies, log| {
            task.take_over(now, host, &rules, dependencies, log)
        })
    }

    /// Counts a message against the hourly budget of the agent that sends it.
    fn spend_budget(&mut self, sender: &Sender) -> Result<()> {
        let Some(name) = &sender.worker else { return Ok(()) };
        let budget = self.configs.worker(name)?.messages_per_hour;
        Ok(self.change_worker(name, |worker, log| worker.spend_budget(budget, log.now()))??)
    }

    fn decide(&mut self, subject: Subject, decision: Decision, sender: &Sender) -> Result<()> {
        match &decision {
            Decision::Answer(text) => check_size("answer", text, RESULT_BYTES)?,
            Decision::Reject(why) if !why.trim().is_empty() => {
                check_size("reason", why, RESULT_BYTES)?
            }
            Decision::Reject(_) | Decision::Approve => {}
        }
        let id = match subject {
            Subject::Task(id) => id,
            Subject::Worker(name) => match self.fleet.workers.get(&name).and_then(Worker::lease) {
                Some(lease) => lease.task,
                None => {
                    let decide = |worker: &mut Worker, log: &mut Log| {
                        worker.decide_for(decision, &sender.name, log)
                    };
                    return Ok(self.change_worker(&name, decide)??);
                }
            },
        };
        let task = self.find(id)?;
        if task.terms.is_plan && task.state() == TaskState::Done {
            return plans::decide(id, decision, self.fleet, self.tx);
        }
        if let Some(freed) = stacks::freed_by(&decision, &task, self.tx.read())? {
            self.tx.store.edit_task(&task, &freed.terms, None)?;
            self.tx.store.save_task(&freed)?;
        }
        self.change_task(id, |task, dependencies, log| task.decide(decision, dependencies, log))
    }

    /// Words that no agent will read are put in the log.
    fn approve_with(&mut self, subject: Subject, text: String, sender: &Sender) -> Result<()> {
        check_size("note", &text, MESSAGE_BYTES)?;
        let (task, worker) = match &subject {
            Subject::Task(id) => (Some(*id), None),
            Subject::Worker(name) => {
                let worker = self.fleet.workers.get(name);
                (worker.and_then(Worker::lease).map(|lease| lease.task), worker)
            }
        };
        let found = task.map(|id| self.find(id)).transpose()?;
        let question = found.as_ref().map_or_else(|| worker?.question(), Task::question);
        let (decision, note) = Decision::approval_with(text, question);
        self.decide(subject, decision, sender)?;
        if let Some(note) = note {
            self.tx.log.record(Kind::Post, note).task(task).with("from", &sender.name);
        }
        Ok(())
    }

    fn check_version(&self, subject: &Subject, seen: &str) -> Result<()> {
        let store = self.tx.read();
        let (name, state, version) = match subject {
            Subject::Task(id) => {
                let (task, text) = (self.find(*id)?, store.task_text(*id, usize::MAX)?);
                (
                    format!("task {id}"),
                    task.state().as_str(),
                    version::of_task(&task, &text, store)?,
                )
            }
            Subject::Worker(name) => {
                let worker =
                    store.worker(name)?.ok_or_else(|| no_worker(name, self.configs.newest()))?;
                (name.to_string(), worker.state().as_str(), version::of_worker(&worker))
            }
        };
        let why =
            format!("{name} has changed since you read it, and is now {state}; read it again");
        if version == seen { Ok(()) } else { Err(Error::refused(why).into()) }
    }

    /// Starts or stops a group or a worker, and with `only` stops every other. Returns those named.
    fn switch(&mut self, name: &str, on: bool, only: bool) -> Result<Vec<WorkerName>> {
        let named = self.configs.group_or_worker(name)?;
        let others =
            self.configs.newest().workers.keys().filter(|worker| only && !named.contains(worker));
        let switches: Vec<(WorkerName, bool)> = named
            .iter()
            .map(|worker| (worker.clone(), on))
            .chain(others.map(|worker| (worker.clone(), false)))
            .collect();
        let down = self.fleet.config.is_down();
        for (name, on) in switches {
            self.change_worker(&name, |worker, log| worker.switch(on, down, log))?;
        }
        Ok(named)
    }

    fn find(&self, id: TaskId) -> Result<Task> {
        Ok(self.tx.store.task(id)?.ok_or_else(|| no_task(id))?)
    }

    fn retry(&mut self, id: TaskId, note: Option<Message>, model: Option<ModelName>) -> Result<()> {
        if let Some(other) = reverts::renew(&self.find(id)?, self.fleet, self.tx)? {
            return Err(
                Error::refused(format!("task {other} already takes the same work back")).into()
            );
        }
        self.change_task(id, |task, dependencies, log| {
            task.retry_with(note, model, dependencies, log)
        })
    }

    fn change_task(
        &mut self,
        id: TaskId,
        change: impl FnOnce(&mut Task, Dependencies, &mut Log) -> std::result::Result<(), Refusal>,
    ) -> Result<()> {
        let mut task = self.find(id)?;
        let dependencies = dependencies(self.tx.read(), &task.terms.after)?;
        let review = task.awaited_review();
        change(&mut task, dependencies, &mut self.tx.log)?;
        self.fleet.save_and_tell_worker(&task, self.tx)?;
        Ok(reviews::drop_unwanted(self.fleet, review, &task, self.tx)?)
    }

    fn change_worker<T>(
        &mut self,
        name: &WorkerName,
        change: impl FnOnce(&mut Worker, &mut Log) -> T,
    ) -> Result<T> {
        // With no daemon, a worker may be in the config and yet never have run.
        let autostart = self.configs.worker(name)?.autostart;
        self.fleet.queue.reconsider();
        Ok(change(self.fleet.workers.ensure(name, autostart, self.tx), &mut self.tx.log))
    }
}

fn check_size(what: &str, text: &str, limit: usize) -> std::result::Result<(), Error> {
    reveille_core::limits::check(what, text, limit).map_err(Error::invalid)
}
