//! The daemon's loop: gather what has happened, step the engine once, carry out its effects.
//!
//! A step blocks on the store, so the loop has the main thread to itself. The socket, the holders'
//! connections and the notifications are tasks on the runtime's own thread, and go on meanwhile.

mod chores;
mod requests;
mod store_watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reveille_api::{Caller, Command, Error, ErrorKind, Order, Reply, Request, view};
use reveille_config::{Config, MissingPaths};
use reveille_core::{Kind, LaunchId, WorkerName};
use reveille_engine::{Effect, Engine, Failure, Input, Instruction, Ticket};
use reveille_holder::protocol::ToHolder;
use reveille_os::Lock;
use reveille_store::{News, Postgres};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};

pub(crate) use self::chores::TICK;
use self::store_watch::OutageNotices;
use crate::brake::Brake;
use crate::errands::{self, Errands};
use crate::forges::Forges;
use crate::holders::Holders;
use crate::host::Observer;
use crate::projects::{self, Record};
use crate::server::{self, Listener, Server};
use crate::store::{self, Location, Writer, last_id};
use crate::trackers::Trackers;
use crate::{Ending, Options, Supervisor, applied, fingerprint, launch, limits, notify, now};

/// The most inputs that wait, and so the most in one transaction. Senders wait when it is full.
const BATCH: usize = 128;

pub(crate) type Inbox = mpsc::Sender<Message>;

#[derive(Debug)]
pub(crate) enum Message {
    Input(Input),
    Request(Box<Request>, oneshot::Sender<Reply>),
    Heartbeat(Result<(), notify::Error>),
    /// Another connection has found the store damaged or gone.
    StoreFailed(reveille_store::Error),
    /// The brake has made a stop, which the next step must record.
    Braked,
    GuardianLeft,
    Tick,
    /// The program on disk has passed its checks, and may take over.
    Replace(oneshot::Sender<Reply>),
}

struct Daemon<'a> {
    options: &'a Options,
    engine: Engine<Writer>,
    identity: view::Daemon,
    config: Arc<Config>,
    holders: Holders,
    errands: Errands,
    forges: Forges,
    trackers: Trackers,
    brake: Brake,
    inbox: Inbox,
    /// What the next step takes.
    inputs: Vec<Input>,
    /// Each step begins with this, until one has been committed.
    start: Option<Input>,
    waiting: BTreeMap<Ticket, requests::Waiting>,
    last_ticket: Ticket,
    pulses: Vec<oneshot::Sender<Reply>>,
    /// The launch of each worker that never reached its holder, so that its instructions must not either.
    failed_launches: BTreeMap<WorkerName, (LaunchId, Failure)>,
    changes: watch::Sender<u64>,
    observer: watch::Sender<Observer>,
    listener: Option<Listener>,
    /// The newest config that the engine has been given, if it has yet to answer.
    next_config: Option<Arc<Config>>,
    chores: chores::Chores,
    outage_notices: OutageNotices,
    ending: Option<Ending>,
}

pub(crate) async fn run(options: &Options, lock: &Lock) -> Result<Ending, Error> {
    let (inbox, mut messages) = mpsc::channel(BATCH);
    let continued = SignalKind::from_raw(Signal::CONT.as_raw());
    let [mut terminate, mut interrupt, mut hang_up, mut continued] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), continued]
            .map(|kind| signal(kind).expect("these signals can be handled"));
    chores::start_ticking(inbox.clone());
    let mut daemon = Daemon::start(options, inbox)?;
    let mut received = Vec::new();
    loop {
        if daemon.is_down() {
            daemon.holders.dismiss_all().await;
            daemon.outage_notices.finish().await;
            daemon.answer_pulses();
            // A fleet that was told to stop is not missed.
            std::fs::remove_file(options.home.last_seen()).ok();
            daemon.ending = Some(Ending::Down);
        }
        if daemon.engine.is_refused() {
            return Err(Error::refused("another daemon has taken this host's name or its workers"));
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
            // A command that cannot find the socket sends this.
            _ = continued.recv() => daemon.check_files(),
        }
        received.drain(..).for_each(|message| daemon.receive(message));
        daemon.do_chores();
        if !daemon.is_down() || daemon.engine.is_down() {
            daemon.step();
        }
    }
}

impl<'a> Daemon<'a> {
    fn start(options: &'a Options, inbox: Inbox) -> Result<Self, Error> {
        let home = &options.home;
        let applied = applied::load(home);
        let (config, refusal) = choose_config(options, applied.clone())?;
        limits::allow_files_for(config.programs.len()).map_err(Error::refused)?;
        store::check_nothing_left_behind(home, &config)?;
        let location = Location::of(home, &config)?;
        // With nobody there to read an error, it is better to run, notify and wait for the store.
        let waits_for_store = options.replacing || options.supervisor == Supervisor::Service;
        let is_fatal = |error: &Error| !waits_for_store || error.kind != ErrorKind::Unavailable;
        let mut writer = Writer::new(location.clone(), !options.replacing);
        let record = match writer.open().map_err(store::failure) {
            Ok(store) => Record::read(store, &location.membership().host, applied.as_ref()),
            Err(error) if is_fatal(&error) => return Err(error),
            Err(_) => Record::of(applied.as_ref()),
        };
        let config = match config.settings.projects.own {
            Some(_) => config,
            None => projects::serve(home, config, record.without_idle()),
        };
        let program = launch::link_program(home)
            .map_err(|error| Error::unavailable(format!("{}: {error}", home.bin().display())))?;
        applied::save(home, &config)?;

        let engine = Engine::new(
            writer,
            location.membership(),
            program.display().to_string(),
            fastrand::u64(..),
        );
        let mut daemon = Self::new(options, engine.after_id(last_id::read(home)), config, inbox);
        let (sender, mut started) = oneshot::channel();
        let (ticket, settings) =
            (daemon.ticket(sender, None), Box::new(daemon.config.settings.clone()));
        daemon.start = Some(Input::Start { ticket, settings, up: !options.replacing });
        daemon.inputs.push(Input::Host(daemon.chores.host.clone()));
        daemon.sign_in();
        daemon.inputs.extend(refusal.map(|why| Input::Note(Kind::ConfigRefused, why)));
        daemon.step();
        if let Some(error) = started.try_recv().map_err(Error::unavailable)?.err().filter(is_fatal)
        {
            return Err(Error { message: format!("the daemon cannot start: {error}"), ..error });
        }
        daemon.listen_to_hosts(&location);
        daemon.listen()?;
        store_watch::audit(location, daemon.inbox.clone());
        sd_notify::notify(&[sd_notify::NotifyState::Ready]).ok();
        let (version, workers) = (env!("CARGO_PKG_VERSION"), daemon.config.programs.len());
        tracing::info!(version, pid = std::process::id(), workers, "the daemon has started");
        Ok(daemon)
    }

    fn new(options: &'a Options, engine: Engine<Writer>, config: Config, inbox: Inbox) -> Self {
        let (home, config, errands) = (&options.home, Arc::new(config), Errands::default());
        let brake = Brake::new(home, errands.clone(), config.store.is_some(), !options.replacing);
        let observer = Observer::new(home.clone(), config.clone(), Some(options.supervisor));
        Self {
            options,
            engine,
            identity: view::Daemon {
                pid: Some(std::process::id()),
                guardian_pid: None,
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
                since: Some(now()),
                config: Some(config.path.clone()),
            },
            config,
            holders: Holders::new(home.clone(), inbox.clone(), brake.clone()),
            errands,
            forges: Forges::default(),
            trackers: Trackers::default(),
            brake,
            inbox,
            inputs: Vec::new(),
            start: None,
            waiting: BTreeMap::new(),
            last_ticket: 0,
            pulses: Vec::new(),
            failed_launches: BTreeMap::new(),
            // No value that a client has from an earlier daemon can pass for a current one.
            changes: watch::Sender::new(now().as_millis().unsigned_abs() << 10),
            chores: chores::Chores::new(observer.look()),
            observer: watch::Sender::new(observer),
            listener: None,
            next_config: None,
            outage_notices: OutageNotices::default(),
            ending: None,
        }
    }

    fn listen(&mut self) -> Result<(), Error> {
        let home = &self.options.home;
        let server = Server {
            home: home.clone(),
            inbox: self.inbox.clone(),
            brake: self.brake.clone(),
            changes: self.changes.subscribe(),
            observer: self.observer.subscribe(),
            daemon: self.identity.clone(),
            readers: Default::default(),
        };
        let listener = server
            .listen()
            .map_err(|error| Error::unavailable(format!("{}: {error}", home.socket().display())))?;
        self.listener = Some(listener);
        Ok(())
    }

    fn listen_to_hosts(&self, location: &Location) {
        let Some((address, host)) = location.shared().cloned() else { return };
        let (inbox, changes) = (self.inbox.clone(), self.changes.clone());
        std::thread::spawn(move || {
            Postgres::listen(&address, &host, |news| {
                changes.send_modify(|count| *count += 1);
                news < News::Urgent || inbox.blocking_send(Message::Input(Input::News)).is_ok()
            })
        });
    }

    /// Whether every worker has stopped on a `down`, with or without the store's knowledge.
    fn is_down(&self) -> bool {
        self.engine.is_down()
            || self.brake.has_brought_fleet_down() && self.engine.outage().is_some()
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Input(input) => self.inputs.push(input),
            Message::Request(request, sender) => self.request(*request, sender),
            Message::Heartbeat(result) => self.heartbeat_ended(result),
            Message::StoreFailed(error) => self.store_failed(error),
            // Any input makes a step, and each step begins with the brake's stops.
            Message::Braked => self.inputs.push(Input::News),
            Message::Tick => self.tick(),
            Message::GuardianLeft => self.chores.look_for_guardian_soon(),
            Message::Replace(sender) => self.replace(sender),
        }
    }

    fn store_failed(&mut self, error: reveille_store::Error) {
        // A reader's files are the writer's too, and only the writer can rescue what they held.
        let error = match error {
            reveille_store::Error::Lost { .. } => self.engine.store().check_in_place().err(),
            error => Some(error),
        };
        error.into_iter().for_each(|error| self.engine.store_failed(error, now()));
    }

    /// Ctrl-C is `down`, and a second one `down --now`.
    fn interrupted(&mut self) {
        let now = self.engine.is_going_down() || self.engine.outage().is_some();
        if !now {
            eprintln!("letting turns finish; press Ctrl-C again to end them now");
        }
        let order = Order::new(Caller::Person { name: "Ctrl-C".to_owned() }, Command::Down { now });
        let (inbox, brake) = (self.inbox.clone(), self.brake.clone());
        tokio::spawn(async move { server::submit(order, &inbox, &brake).await });
    }

    fn step(&mut self) {
        let (now, started) = (now(), Instant::now());
        if !self.inputs.is_empty() || self.engine.wake_at().is_some_and(|time| time <= now) {
            let (count, given) = (self.inputs.len(), self.engine.last_id());
            let effects = self.brake.record_with(|mut inputs| {
                inputs.extend(self.start.clone().into_iter().chain(self.inputs.drain(..)));
                (self.engine.step(now, inputs), self.engine.outage().is_none())
            });
            tracing::trace!(inputs = count, effects = effects.len(), took = ?started.elapsed(), "step");
            self.start.take_if(|_| self.engine.outage().is_none());
            if let Some(id) = self.engine.last_id().filter(|id| Some(*id) != given) {
                last_id::write(&self.options.home, id);
            }
            // A reload's reply swaps the config, and the launches of the same step need the new one.
            let (replies, others): (Vec<_>, _) =
                effects.into_iter().partition(|effect| matches!(effect, Effect::Reply { .. }));
            replies.into_iter().chain(others).for_each(|effect| self.carry_out(effect));
            // A hold that has just begun needs the credentials as they are now, to tell a change by.
            self.watch_for_mending();
        }
        self.follow_store_health();
        self.keep_awake();
    }

    fn carry_out(&mut self, effect: Effect) {
        let (config, inbox) = (|| self.config.clone(), || self.inbox.clone());
        match effect {
            Effect::Attach(worker) => self.holders.attach(worker),
            Effect::Dismiss(worker) => self.holders.dismiss(&worker),
            Effect::Reset(worker) => self.brake.end_processes(&worker),
            Effect::Assigned { worker, assignment } => {
                self.brake.with_stops(|stops| stops.assign(worker, assignment))
            }
            Effect::Instruct { worker, launch, number, instruction } => {
                self.instruct(worker, launch, number, instruction)
            }
            Effect::Acknowledge { worker, position } => {
                self.holders.send(&worker, ToHolder::Acknowledge(position))
            }
            Effect::Errand { runner, environment_of, errand, brief } => {
                let (worker, home) = (environment_of.as_ref(), &self.options.home);
                let plan = errands::plan(runner, worker, *errand, brief, &self.config, home);
                let rests = self.trackers.rests();
                self.errands.start(plan, environment_of, rests, config(), home.clone(), inbox())
            }
            Effect::Fingerprint { worker, id, dir } => {
                let state = self.options.home.path().to_owned();
                fingerprint::start(worker, id, dir.into(), state, inbox())
            }
            Effect::Removed(worker) => {
                errands::remove_workspaces(worker, config(), &self.options.home, inbox())
            }
            Effect::Sync { source, upkeep } => {
                self.trackers.sync(source, upkeep, config(), inbox())
            }
            Effect::PollForge { queue, requests, is_regular } => {
                self.forges.poll(queue, requests, is_regular, config(), inbox())
            }
            Effect::Reply { ticket, reply } => self.reply(ticket, reply),
            Effect::Notify { notice, route, payload } => {
                let (inbox, config) = (inbox(), config());
                tokio::spawn(async move {
                    let outcome = notify::try_notice(notice, route, payload, config).await;
                    inbox.send(Message::Input(outcome)).await.ok();
                });
            }
            Effect::Changed => self.changes.send_modify(|count| *count += 1),
        }
    }

    fn instruct(
        &mut self,
        worker: WorkerName,
        launch: LaunchId,
        number: u64,
        instruction: Instruction,
    ) {
        let translated = match self.failed_launches.get(&worker) {
            // It is said again, in case the step that heard it first was not committed.
            Some((failed, why)) if *failed == launch => Err(why.clone()),
            Some(_) | None => {
                launch::translate(instruction, &worker, &self.config, &self.options.home)
                    .map_err(|error| Arc::new(error) as Failure)
            }
        };
        match translated {
            Ok(instruction) => self
                .holders
                .send(&worker, ToHolder::Instruction { launch: launch.0, number, instruction }),
            Err(why) => {
                self.failed_launches.insert(worker.clone(), (launch, why.clone()));
                self.inputs.push(Input::Unlaunchable { worker, launch, why });
            }
        }
    }
}

/// Returns the config to run, which has its projects only if it is the applied one, and why the file was passed over if it was.
fn choose_config(
    options: &Options,
    applied: Option<Config>,
) -> Result<(Config, Option<String>), Error> {
    let applied = applied.filter(|applied| applied.path == options.config);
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
