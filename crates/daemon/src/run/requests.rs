//! The requests that go through the daemon's loop.

use std::sync::Arc;
use std::time::Duration;

use reveille_api::{Caller, Error, Reply, Request, reply, view};
use reveille_config::{Config, MissingPaths};
use reveille_core::Kind;
use reveille_engine::{Input, Ticket};
use tokio::sync::oneshot::Sender;

use super::{Daemon, Message};
use crate::projects::{self, Record};
use crate::{Ending, Options, applied, limits, server, store};

const PREFLIGHT_WITHIN: Duration = Duration::from_secs(20);

pub(super) struct Waiting {
    sender: Sender<Reply>,
    /// What to reply in place of the engine's words, if it accepts the config.
    answer: Option<serde_json::Value>,
    /// A config that takes effect if the engine accepts it.
    config: Option<Arc<Config>>,
}

impl Daemon<'_> {
    pub(super) fn request(&mut self, request: Request, sender: Sender<Reply>) {
        match request {
            Request::Command(order) => {
                let ticket = self.ticket(sender, None);
                self.inputs.push(Input::Order { ticket, order });
            }
            Request::Pulse => self.pulses.push(sender),
            Request::Reload { caller: Caller::Agent { .. } }
            | Request::Restart { caller: Caller::Agent { .. } }
            | Request::ChangeProjects { caller: Caller::Agent { .. }, .. } => {
                self.refuse(
                    Kind::RequestRefused,
                    Error::refused(
                        "only a person may reload or restart the daemon, or change its projects",
                    ),
                    sender,
                );
            }
            Request::Reload { .. } => match self.read_config_again() {
                Ok(config) => self.apply(config, sender, None),
                Err(error) => self.refuse(
                    Kind::ConfigRefused,
                    Error::invalid(format!("{error}\nThe fleet is unchanged.")),
                    sender,
                ),
            },
            Request::ChangeProjects { change, .. } => {
                let mut config = self.newest_config().clone();
                let host = self.config.store.as_ref().map_or("", |_| &self.config.settings.host);
                match Record::read(self.engine.store(), host, None).change(&mut config, change) {
                    Ok(name) => self.apply(config, sender, Some(name.as_str().into())),
                    Err(error) => self.refuse(Kind::ConfigRefused, error, sender),
                }
            }
            Request::Restart { .. } => {
                let (options, inbox) = (self.options.clone(), self.inbox.clone());
                tokio::spawn(async move {
                    let message = match preflight(&options).await {
                        Ok(()) => Message::Replace(sender),
                        Err(error) => {
                            sender.send(Err(error.clone())).ok();
                            Message::Input(Input::Note(Kind::RequestRefused, error.message))
                        }
                    };
                    inbox.send(message).await.ok();
                });
            }
            Request::Ping | Request::Query(_) | Request::Watch { .. } => {
                drop(sender.send(self.pong()))
            }
        }
    }

    /// Two changes can come before one step, and the second must not undo the first.
    fn newest_config(&self) -> &Config {
        self.next_config.as_ref().unwrap_or(&self.config)
    }

    fn apply(&mut self, config: Config, sender: Sender<Reply>, answer: Option<serde_json::Value>) {
        let (settings, config) = (Box::new(config.settings.clone()), Arc::new(config));
        self.next_config = Some(config.clone());
        let ticket = self.ticket(sender, Some(config));
        self.waiting.entry(ticket).and_modify(|waiting| waiting.answer = answer);
        self.inputs.push(Input::Reload { ticket, settings });
    }

    /// This comes before each step, so that no worker takes a task whose directory has gone.
    pub(super) fn watch_projects(&mut self) {
        if let Some(config) =
            self.newest_config().following_paths().filter(|_| self.engine.outage().is_none())
        {
            self.apply(config, tokio::sync::oneshot::channel().0, None);
        }
    }

    fn read_config_again(&self) -> Result<Config, Error> {
        let new =
            projects::read_again(&self.options.home, self.newest_config(), MissingPaths::Refuse);
        let new = new.map_err(Error::invalid)?;
        store::check_unchanged(&self.config, &new)?;
        limits::allow_files_for(new.programs.len()).map_err(Error::invalid)?;
        Ok(new)
    }

    /// The next daemon starts from the applied copy, so the file as it is now becomes that.
    pub(super) fn replace(&mut self, sender: Sender<Reply>) {
        let file = projects::read_again(&self.options.home, &self.config, MissingPaths::Refuse);
        // If only the new program can read the file, it must be left no copy to prefer.
        let prepared = match file {
            Ok(config) => applied::save(&self.options.home, &config),
            Err(_) => {
                std::fs::remove_file(self.options.home.applied_config()).map_err(Error::unavailable)
            }
        };
        self.ending = prepared.is_ok().then_some(Ending::Restart);
        sender.send(prepared.and_then(|()| self.pong())).ok();
    }

    pub(super) fn reply(&mut self, ticket: Ticket, mut reply: Reply) {
        let Some(Waiting { sender, answer, config }) = self.waiting.remove(&ticket) else { return };
        self.next_config.take_if(|next| config.as_ref().is_some_and(|its| Arc::ptr_eq(its, next)));
        reply = reply.map(|said| answer.unwrap_or(said));
        if let Some(config) = config.filter(|_| reply.is_ok()) {
            reply = applied::save(&self.options.home, &config).and(reply);
            self.config = config;
            self.observer.send_modify(|observer| observer.config = self.config.clone());
            self.look_at_host();
        }
        sender.send(reply).ok();
    }

    pub(super) fn answer_pulses(&mut self) {
        for sender in std::mem::take(&mut self.pulses) {
            sender.send(self.pong()).ok();
        }
    }

    fn pong(&self) -> Reply {
        let daemon = server::describe(&self.identity, &self.options.home);
        reply(view::Pong { daemon, going_down: self.engine.is_going_down(), down: self.is_down() })
    }

    pub(super) fn ticket(&mut self, sender: Sender<Reply>, config: Option<Arc<Config>>) -> Ticket {
        self.last_ticket += 1;
        self.waiting.insert(self.last_ticket, Waiting { sender, answer: None, config });
        self.last_ticket
    }

    fn refuse(&mut self, kind: Kind, error: Error, sender: Sender<Reply>) {
        self.inputs.push(Input::Note(kind, error.message.clone()));
        sender.send(Err(error)).ok();
    }
}

/// Asks the program that is now on disk whether it could take over.
async fn preflight(options: &Options) -> Result<(), Error> {
    let mut command = tokio::process::Command::from(options.command("preflight")?);
    let refused = |why: String| {
        format!("{}\nThe daemon was not replaced.", why.trim().trim_start_matches("error: "))
    };
    match tokio::time::timeout(PREFLIGHT_WITHIN, command.kill_on_drop(true).output()).await {
        Ok(Ok(output)) if output.status.success() && output.stdout.starts_with(b"ready") => Ok(()),
        Ok(Ok(output)) if output.stderr.is_empty() => {
            Err(Error::refused(refused("the program on disk did not pass its check".to_owned())))
        }
        Ok(Ok(output)) if output.status.code() == Some(2) => {
            Err(Error::invalid(refused(String::from_utf8_lossy(&output.stderr).into())))
        }
        Ok(Ok(output)) => {
            Err(Error::refused(refused(String::from_utf8_lossy(&output.stderr).into())))
        }
        Ok(Err(error)) => {
            Err(Error::refused(refused(format!("the program on disk cannot be run: {error}"))))
        }
        Err(_) => {
            Err(Error::refused(refused("the program on disk did not finish its check".to_owned())))
        }
    }
}
