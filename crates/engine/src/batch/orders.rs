//! What people and agents may ask for, and carrying it out.

use reveille_api::{Caller, Command, Error, Order, Reply, Subject, reply};
use reveille_core::limits::{MESSAGE_BYTES, RESULT_BYTES};
use reveille_core::task::{Decision, Dependencies};
use reveille_core::text::{clip, quote, suggest};
use reveille_core::worker::Message;
use reveille_core::{Kind, Log, Refusal, Settings, Task, TaskId, Worker, WorkerName};

use super::Batch;
use crate::presence::Mail;
use crate::view::{no_task, no_worker};

/// A refusal is an answer, and the batch goes on. A failure of the store ends it.
pub(super) enum Stop {
    Refused(Error),
    Store(reveille_store::Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<reveille_store::Error> for Stop {
    fn from(error: reveille_store::Error) -> Self {
        Self::Store(error)
    }
}

pub(super) type Result<T> = std::result::Result<T, Stop>;

/// Who is asking, once an agent's token has been checked.
pub(super) struct Sender {
    pub(super) name: String,
    pub(super) worker: Option<WorkerName>,
}

impl Batch<'_> {
    /// Nothing is changed before the last check has passed, so a refusal needs no undoing.
    pub(super) fn order(
        &mut self,
        Order { id, caller, command }: Order,
    ) -> reveille_store::Result<Reply> {
        if let Some(earlier) = self.store.reply(&id)? {
            return Ok(Ok(serde_json::from_str(&earlier)?));
        }
        let sender = self.identify(caller);
        let worker = sender.as_ref().ok().and_then(|sender| sender.worker.clone());
        match sender.and_then(|sender| self.obey(command, &sender)) {
            Ok(value) => self.store.remember_reply(&id, &value.to_string()).map(|()| Ok(value)),
            Err(Stop::Store(error)) => Err(error),
            Err(Stop::Refused(error)) => {
                self.log.record(Kind::RequestRefused, &error.message).worker = worker;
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
                let mut seats = self.fleet.seats.iter();
                let (name, _) = seats
                    .find(|(_, seat)| seat.link.run.as_ref().is_some_and(|run| run.token == token))
                    .ok_or_else(|| {
                        Error::refused("this agent's launch has ended, so its token is refused")
                    })?;
                Ok(Sender { name: format!("worker {name}"), worker: Some(name.clone()) })
            }
        }
    }

    pub(super) fn obey(&mut self, command: Command, sender: &Sender) -> Result<serde_json::Value> {
        if let Some(name) = command
            .worker()
            .filter(|_| sender.worker.is_none() || matches!(command, Command::Tell { .. }))
            && let Some(host) = self.other_host_of(&name)?
        {
            let answer = if let Command::Tell { text, .. } = &command {
                check_size("message", text, MESSAGE_BYTES)?;
                self.charge(sender)?;
                reply(&host)
            } else {
                reply(matches!(command, Command::Switch { .. }).then_some([name]))
            };
            self.mail(&host, Mail::Order { from: sender.name.clone(), command })?;
            return Ok(answer?);
        }
        match command {
            Command::Add(tasks) => return Ok(reply(self.add(tasks, sender)?)?),
            Command::Tell { worker, text } => {
                check_size("message", &text, MESSAGE_BYTES)?;
                self.known_worker(&worker)?;
                self.charge(sender)?;
                self.command_worker(&worker, |worker, log| {
                    worker.tell(Message { from: sender.name.clone(), text }, log)
                })?;
            }
            Command::Post { text } => {
                check_size("post", &text, MESSAGE_BYTES)?;
                self.charge(sender)?;
                self.log
                    .record(Kind::Post, text)
                    .with("from", &sender.name)
                    .worker
                    .clone_from(&sender.worker);
            }
            Command::NoteRefusal { target, state, evidence } => {
                let message = quote(&format!(
                    "a message from {} to pane {target} was refused, because it is {state}: {evidence}",
                    sender.name
                ));
                self.log
                    .record(Kind::MessageRefused, message)
                    .with("pane", quote(&target))
                    .with("state", quote(&state))
                    .with("from", &sender.name);
            }
            _ if sender.worker.is_some() => {
                return Err(Error::refused(
                    "only a person may do that; an agent can put it to one with `reveille ask`",
                )
                .into());
            }
            Command::Cancel(id) => self.command_task(id, |task, _, log| task.cancel(log))?,
            Command::Retry(id) => self.command_task(id, Task::retry)?,
            Command::Decide { subject, decision } => self.decide(subject, decision, sender)?,
            Command::Pause(name) => self.command_worker(&name, always(Worker::pause))?,
            Command::Resume(name) => {
                self.command_worker(&name, always(Worker::resume))?;
                if let Some(account) = self.fleet.account_of(&self.fleet.seats[&name].worker) {
                    self.try_now(&name, &account);
                }
            }
            Command::Restart { worker, now } => {
                self.command_worker(&worker, always(|worker, log| worker.restart(now, log)))?
            }
            Command::Switch { name, on, only } => return Ok(reply(self.switch(&name, on, only)?)?),
            Command::ForgetHost(host) => self.forget_host(&host)?,
            Command::Down { now } => self.go_down(now)?,
        }
        Ok(serde_json::Value::Null)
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
            Subject::Worker(name) => {
                match self.fleet.seats.get(&name).and_then(|seat| seat.worker.lease()) {
                    Some(lease) => lease.task,
                    None => {
                        return self.command_worker(&name, |worker, log| {
                            worker.decide_for(decision, &sender.name, log)
                        });
                    }
                }
            }
        };
        self.command_task(id, |task, dependencies, log| task.decide(decision, dependencies, log))
    }

    fn command_task(
        &mut self,
        id: TaskId,
        change: impl FnOnce(&mut Task, Dependencies, &mut Log) -> std::result::Result<(), Refusal>,
    ) -> Result<()> {
        let mut task = self.store.task(id)?.ok_or_else(|| no_task(id))?;
        let (was, dependencies) = (task.state(), self.dependencies(&task.terms.after)?);
        change(&mut task, dependencies, &mut self.log).map_err(Error::refused)?;
        if let Some(name) = &task.worker {
            self.stir(name);
            self.other_host_of(name)?
                .map(|host| self.mail(&host, Mail::Stir(name.clone())))
                .transpose()?;
        }
        Ok(self.save_task(&task, Some(was))?)
    }

    fn command_worker(
        &mut self,
        name: &WorkerName,
        change: impl FnOnce(&mut Worker, &mut Log) -> std::result::Result<(), Refusal>,
    ) -> Result<()> {
        let autostart = self.known_worker(name)?.autostart;
        // With no daemon, a worker may be in the config and yet never have run.
        self.seat(name, autostart);
        if let Some(seat) = self.fleet.seats.get_mut(name) {
            change(&mut seat.worker, &mut self.log).map_err(Error::refused)?;
        }
        self.stir(name);
        self.offers.reconsider();
        self.unsaved.insert(name.clone());
        Ok(())
    }

    fn charge(&mut self, sender: &Sender) -> Result<()> {
        let Some(name) = &sender.worker else { return Ok(()) };
        let budget = self.known_worker(name)?.messages_per_hour;
        self.command_worker(name, |worker, log| worker.spend_budget(budget, log.now()))
    }

    /// A group's name wins over a worker's.
    fn switch(&mut self, name: &str, on: bool, only: bool) -> Result<Vec<WorkerName>> {
        let group = self.configs().find_map(|settings| settings.groups.get(name)).cloned();
        let named = group
            .map_or_else(|| self.known_worker(&name.into()).map(|_| vec![name.into()]), Ok)
            .map_err(|_| {
                let known = self.configs().take(1).flat_map(|all| {
                    all.groups
                        .keys()
                        .map(String::as_str)
                        .chain(all.workers.keys().map(WorkerName::as_str))
                });
                Error::invalid(format!(
                    "there is no group or worker {:?}; {}",
                    clip(name, 64),
                    suggest(name, known)
                ))
            })?;
        let others = self
            .configs()
            .take(1)
            .flat_map(|settings| settings.workers.keys())
            .filter(|worker| only && !named.contains(worker));
        let orders: Vec<_> = named
            .iter()
            .map(|worker| (worker.clone(), on))
            .chain(others.map(|worker| (worker.clone(), false)))
            .collect();
        let down = self.fleet.standing.down;
        for (name, on) in orders {
            self.command_worker(&name, always(|worker, log| worker.switch(on, down, log)))?;
        }
        Ok(named)
    }

    pub(super) fn known_worker(
        &self,
        name: &WorkerName,
    ) -> std::result::Result<&reveille_core::settings::WorkerSpec, Error> {
        let newest = self.around.draft.as_ref().unwrap_or(&self.fleet.settings);
        self.configs()
            .find_map(|settings| settings.workers.get(name))
            .ok_or_else(|| no_worker(name, newest))
    }

    /// With no daemon, the config file counts as well as what was last applied.
    pub(super) fn configs(&self) -> impl Iterator<Item = &Settings> {
        self.around.draft.iter().chain([&*self.fleet.settings])
    }
}

fn always(
    change: impl FnOnce(&mut Worker, &mut Log),
) -> impl FnOnce(&mut Worker, &mut Log) -> std::result::Result<(), Refusal> {
    |worker, log| {
        change(worker, log);
        Ok(())
    }
}

pub(super) fn check_size(what: &str, text: &str, limit: usize) -> std::result::Result<(), Error> {
    reveille_core::limits::check(what, text, limit).map_err(Error::invalid)
}
