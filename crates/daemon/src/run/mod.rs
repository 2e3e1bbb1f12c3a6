//! The daemon's loop: gather what has happened, step the engine once, carry out its effects.

mod chores;
mod requests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reveille_api::{Caller, Command, Error, Order, Reply, Request, view};
use reveille_config::{Config, MissingPaths};
use reveille_core::{Kind, LaunchId, WorkerName};
use reveille_engine::{Effect, Engine, Input, Ticket};
use reveille_holder::protocol::ToHolder;
use reveille_os::Lock;
use reveille_store::{Database, News, Postgres};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};

pub(crate) use self::chores::TICK;
use crate::holders::Holders;
use crate::host::Observer;
use crate::server::Server;
use crate::{Ending, Options, Supervisor, applied, errands, launch, notify, now, store};

/// The most inputs that wait, and so the most in one transaction. Senders wait when it is full.
const BATCH: usize = 128;

pub(crate) type Inbox = mpsc::Sender<Message>;

#[derive(Debug)]
pub(crate) enum Message {
    Input(Input),
    Request(Box<Request>, oneshot::Sender<Reply>),
    Heartbeat(Result<(), String>),
    GuardianLeft,
    Tick,
    /// The program on disk has passed its checks, and may take over.
    Replace(oneshot::Sender<Reply>),
}

struct Daemon<'a> {
    options: &'a Options,
    engine: Engine<Database>,
    identity: view::Daemon,
    config: Arc<Config>,
    holders: Holders,
    /// Only the latest of each worker is seen through, or an older one would be started again.
    errands: BTreeMap<WorkerName, Arc<()>>,
    inbox: Inbox,
    /// What the next step takes.
    inputs: Vec<Input>,
    waiting: BTreeMap<Ticket, requests::Waiting>,
    last_ticket: Ticket,
    pulses: Vec<oneshot::Sender<Reply>>,
    /// The launch of each worker that never reached its holder, so that its orders must not either.
    stillborn: BTreeMap<WorkerName, LaunchId>,
    changes: watch::Sender<u64>,
    observer: watch::Sender<Observer>,
    chores: chores::Chores,
    ending: Option<Ending>,
}

pub(crate) async fn run(options: &Options, lock: &Lock) -> Result<Ending, Error> {
    let (inbox, mut messages) = mpsc::channel(BATCH);
    let [mut terminate, mut interrupt, mut hang_up] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()]
            .map(|kind| signal(kind).expect("these signals can be handled"));
    chores::start_ticking(inbox.clone());
    let mut daemon = Daemon::start(options, inbox)?;
    let mut received = Vec::new();
    loop {
        if daemon.engine.is_down() {
            daemon.holders.await_dismissed().await;
            daemon.answer_pulses();
            // A fleet that was told to stop is not missed.
            std::fs::remove_file(options.home.last_seen()).ok();
            daemon.ending = Some(Ending::Down);
        }
        if let Some(ending) = daemon.ending.or(lock.is_deleted().then_some(Ending::Down)) {
            // Lets the last replies reach their sockets.
            tokio::time::sleep(Duration::from_millis(5)).await;
            return Ok(ending);
        }
        let rest = daemon.rest();
        tokio::select! {
            _ = messages.recv_many(&mut received, BATCH) => {}
            () = tokio::time::sleep(rest.unwrap_or_default()), if rest.is_some() => {}
            _ = terminate.recv() => daemon.ending = Some(Ending::Terminated),
            _ = hang_up.recv() => daemon.ending = Some(Ending::Terminated),
            _ = interrupt.recv() => daemon.interrupted(),
        }
        received.drain(..).for_each(|message| daemon.receive(message));
        daemon.do_chores();
        daemon.step();
    }
}

impl<'a> Daemon<'a> {
    fn start(options: &'a Options, inbox: Inbox) -> Result<Self, Error> {
        let home = &options.home;
        let (config, refusal) = choose_config(options)?;
        store::check_nothing_left_behind(home, &config)?;
        let (store, membership) =
            (store::for_writing(home, &config)?, store::membership(home, &config));
        let program = launch::link_program(home)
            .map_err(|error| Error::unavailable(format!("{}: {error}", home.bin().display())))?;
        applied::save(home, &config)?;
        let config = Arc::new(config);
        let supervisor = Some(options.supervisor);
        let observer = Observer {
            home: home.clone(),
            config: config.clone(),
            supervisor,
            store_error: None,
            heartbeat_error: None,
        };
        let mut daemon = Self {
            options,
            engine: Engine::new(
                store,
                membership,
                program.display().to_string(),
                fastrand::u64(..),
            ),
            identity: view::Daemon {
                pid: Some(std::process::id()),
                guardian_pid: None,
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
                since: Some(now()),
                config: Some(config.path.clone()),
            },
            holders: Holders::new(home.clone(), inbox.clone()),
            inbox,
            inputs: Vec::new(),
            waiting: BTreeMap::new(),
            last_ticket: 0,
            pulses: Vec::new(),
            errands: BTreeMap::new(),
            stillborn: BTreeMap::new(),
            // No value that a client has from an earlier daemon can pass for a current one.
            changes: watch::Sender::new(now().as_millis().unsigned_abs() << 10),
            chores: chores::Chores::new(observer.look()),
            observer: watch::Sender::new(observer),
            config,
            ending: None,
        };
        allow_descriptors(daemon.config.programs.len());
        let settings = Box::new(daemon.config.settings.clone());
        let (sender, mut started) = oneshot::channel();
        let ticket = daemon.ticket(sender, None);
        daemon.inputs.push(Input::Start { ticket, settings, up: !options.replacing });
        daemon.inputs.push(Input::Host(daemon.chores.host.clone()));
        daemon.sign_in();
        daemon.inputs.extend(refusal.map(|why| Input::Note(Kind::ConfigRefused, why)));
        daemon.step();
        started.try_recv().map_err(Error::unavailable)?.map_err(|error| Error {
            message: format!("the daemon cannot start: {error}"),
            ..error
        })?;
        daemon.listen_to_hosts()?;

        let server = Server {
            home: home.clone(),
            inbox: daemon.inbox.clone(),
            changes: daemon.changes.subscribe(),
            observer: daemon.observer.subscribe(),
            daemon: daemon.identity.clone(),
            readers: Default::default(),
        };
        server
            .listen()
            .map_err(|error| Error::unavailable(format!("{}: {error}", home.socket().display())))?;
        sd_notify::notify(&[sd_notify::NotifyState::Ready]).ok();
        Ok(daemon)
    }

    fn listen_to_hosts(&self) -> Result<(), Error> {
        let Some(address) = self.config.store.as_ref().map(store::address).transpose()? else {
            return Ok(());
        };
        let (host, inbox, changes) =
            (self.config.settings.host.clone(), self.inbox.clone(), self.changes.clone());
        std::thread::spawn(move || {
            Postgres::listen(&address, &host, |news| {
                changes.send_modify(|count| *count += 1);
                news < News::Urgent || inbox.blocking_send(Message::Input(Input::News)).is_ok()
            })
        });
        Ok(())
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Input(input) => self.inputs.push(input),
            Message::Request(request, sender) => self.request(*request, sender),
            Message::Heartbeat(result) => self.heartbeat_ended(result),
            Message::Tick => self.tick(),
            Message::GuardianLeft => self.chores.look_for_guardian_soon(),
            Message::Replace(sender) => self.replace(sender),
        }
    }

    /// Ctrl-C is `down`, and a second one `down --now`.
    fn interrupted(&mut self) {
        let now = self.engine.is_going_down();
        if !now {
            eprintln!("letting turns finish; press Ctrl-C again to end them now");
        }
        let order = Order::new(Caller::Person { name: "Ctrl-C".to_owned() }, Command::Down { now });
        self.inputs.push(Input::Order { ticket: 0, order });
    }

    fn step(&mut self) {
        let now = now();
        if self.inputs.is_empty() && self.engine.wake_at().is_none_or(|time| time > now) {
            return;
        }
        let effects = self.engine.step(now, std::mem::take(&mut self.inputs));
        // A reload's reply swaps the config, and the launches of the same step need the new one.
        let (replies, others): (Vec<_>, _) =
            effects.into_iter().partition(|effect| matches!(effect, Effect::Reply { .. }));
        replies.into_iter().chain(others).for_each(|effect| self.carry_out(effect));
        self.after_step();
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Attach(worker) => self.holders.attach(worker),
            Effect::Dismiss(worker) => self.holders.dismiss(&worker),
            Effect::Order { worker, launch, .. }
                if self.stillborn.get(&worker) == Some(&launch) =>
            {
                // Said again, in case the step that heard it first was not committed.
                self.inputs.push(Input::Unlaunchable {
                    worker,
                    launch,
                    why: "it could not be prepared".to_owned(),
                });
            }
            Effect::Order { worker, launch, number, order } => {
                match launch::translate(order, &worker, &self.config, &self.options.home) {
                    Ok(order) => self
                        .holders
                        .send(&worker, ToHolder::Order { launch: launch.0, number, order }),
                    Err(why) => {
                        self.stillborn.insert(worker.clone(), launch);
                        self.inputs.push(Input::Unlaunchable { worker, launch, why });
                    }
                }
            }
            Effect::Acknowledge { worker, position } => {
                self.holders.send(&worker, ToHolder::Acknowledge(position))
            }
            Effect::Errand { worker, errand, brief } => {
                let (config, home, inbox) =
                    (self.config.clone(), self.options.home.clone(), self.inbox.clone());
                self.errands.insert(
                    worker.clone(),
                    errands::start(worker, *errand, brief, config, home, inbox),
                );
            }
            Effect::Sync { source, settlements } => {
                errands::sync(source, settlements, self.config.clone(), self.inbox.clone())
            }
            Effect::Reply { ticket, reply } => self.reply(ticket, reply),
            Effect::Notify { notice, route, payload } => {
                let (inbox, config) = (self.inbox.clone(), self.config.clone());
                tokio::spawn(async move {
                    let result = notify::deliver(route, payload, config).await;
                    inbox.send(Message::Input(Input::Delivered { notice, result })).await.ok();
                });
            }
            Effect::Changed => self.changes.send_modify(|count| *count += 1),
        }
    }
}

/// Returns the config to run, and why the file was passed over if it was.
fn choose_config(options: &Options) -> Result<(Config, Option<String>), Error> {
    let applied = applied::load(&options.home).filter(|applied| applied.path == options.config);
    match (applied, Config::load(&options.config, MissingPaths::Refuse)) {
        (Some(applied), _) if options.replacing => Ok((applied, None)),
        (_, Ok(file)) => Ok((file, None)),
        // Nobody is there to read the error when a service manager restarts the daemon.
        (Some(applied), Err(error)) if options.supervisor == Supervisor::Service => Ok((
            applied,
            Some(format!("running the config that was last applied, because {error}")),
        )),
        (Some(_) | None, Err(error)) => Err(Error::invalid(error)),
    }
}

/// Each worker needs a connection, and the usual soft limit is 1024 or fewer.
fn allow_descriptors(workers: usize) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let (limit, needed) = (getrlimit(Resource::Nofile), workers as u64 + 256);
    if limit.current.is_some_and(|current| current < needed) {
        let current = Some(limit.maximum.map_or(needed * 2, |maximum| maximum.min(needed * 2)));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}
