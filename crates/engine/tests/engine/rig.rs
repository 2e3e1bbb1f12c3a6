//! A daemon with no processes. Its workers are `command` workers, whose tasks end when the test says.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use reveille_api::{Caller, Command, NewTask, Order, Query, Reply, view};
use reveille_core::errand::{Errand, Outcome, Purpose, Runner};
use reveille_core::observation::Report;
use reveille_core::settings::{Route, WorkerSpec};
use reveille_core::{
    Event, Kind, Lease, Settings, TaskId, TaskState, Timestamp, WorkerName, health,
};
use reveille_engine::{Effect, Engine, Input, Instruction, Membership};
use reveille_holder::protocol::{Entry, Exit, Position, Record};
use reveille_store::{Error, Page, Read, Sqlite, Store, Write};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::forge::Forge;
use crate::sources::Tracker;

/// A store that fails when it is told to.
pub(crate) struct Disk {
    sqlite: Sqlite,
    pub(crate) failure: Option<fn() -> Error>,
}

impl Store for Disk {
    fn read(&mut self) -> reveille_store::Result<Box<dyn Read + '_>> {
        self.sqlite.read()
    }

    fn write(&mut self) -> reveille_store::Result<Box<dyn Write + '_>> {
        self.failure.map_or_else(|| self.sqlite.write(), |failure| Err(failure()))
    }
}

#[derive(Default)]
struct Holder {
    journal: Vec<Record>,
    end: Position,
    applied: u64,
    /// The token and the lease of the command that is running.
    running: Option<(String, Option<Lease>)>,
    /// What its last command was told, in `REVEILLE_NOTES`.
    notes: String,
}

pub(crate) struct Rig {
    pub(crate) now: Timestamp,
    pub(crate) settings: Settings,
    pub(crate) engine: Engine<Disk>,
    /// The notifications that have reached a person.
    pub(crate) told: Vec<Value>,
    /// While this is false, a notification that is sent never arrives, and never fails.
    pub(crate) route_answers: bool,
    /// The workers that the engine has asked to have reset.
    pub(crate) reset: Vec<WorkerName>,
    pub(crate) forge: Forge,
    pub(crate) tracker: Tracker,
    holders: BTreeMap<WorkerName, Holder>,
    /// The errand that each runner is on.
    errands: BTreeMap<Runner, Errand>,
    inputs: Vec<Input>,
    replies: Vec<Reply>,
    file: PathBuf,
    _dir: tempfile::TempDir,
}

impl Rig {
    /// A fleet with these workers, whose tasks get one attempt.
    pub(crate) fn with(workers: &[&str], change: impl FnOnce(&mut Settings)) -> Self {
        let mut spec = WorkerSpec { one_shot: true, ..WorkerSpec::new("command") };
        spec.heal.park_after = Duration::ZERO;
        let workers = workers.iter().map(|name| ((*name).into(), spec.clone())).collect();
        let mut settings =
            Settings { routes: vec![Route::Command], workers, ..Settings::default() };
        settings.queues.values_mut().for_each(|queue| queue.max_attempts = 1);
        change(&mut settings);

        // Each commit is synced, which costs nothing in memory.
        let dir = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let (now, file) = (Timestamp::from_millis(1_800_000_000_000), dir.path().join("db"));
        let (told, reset, holders, errands, inputs, replies) = Default::default();
        let engine = engine(&file);
        let mut rig = Self {
            now,
            settings,
            engine,
            told,
            route_answers: true,
            reset,
            forge: Forge::default(),
            tracker: Tracker::default(),
            holders,
            errands,
            inputs,
            replies,
            file,
            _dir: dir,
        };
        rig.start();
        rig
    }

    pub(crate) fn new() -> Self {
        Self::with(&["w"], |_| {})
    }

    pub(crate) fn with_many(count: usize) -> Self {
        let names: Vec<String> = (1..=count).map(|number| format!("w-{number}")).collect();
        Self::with(&names.iter().map(String::as_str).collect::<Vec<_>>(), |_| {})
    }

    /// Replaces the daemon. What it had not committed is lost, and the holders go on.
    pub(crate) fn restart(&mut self) {
        self.engine = engine(&self.file).after_id(self.engine.last_id());
        self.inputs.clear();
        self.start();
    }

    fn start(&mut self) {
        let settings = Box::new(self.settings.clone());
        self.send([Input::Start { ticket: 1, settings, up: true }, Input::Host(machine())]);
    }

    /// Runs statements on the store from outside, as damage or a restore would.
    pub(crate) fn tamper(&self, statements: &str) {
        rusqlite::Connection::open(&self.file).unwrap().execute_batch(statements).unwrap();
    }

    pub(crate) fn fail_store(&mut self, failure: Option<fn() -> Error>) {
        self.engine.store().failure = failure;
    }

    /// Steps until nothing more happens at this moment.
    pub(crate) fn send(&mut self, inputs: impl IntoIterator<Item = Input>) {
        self.inputs.extend(inputs);
        while !self.inputs.is_empty() || self.engine.wake_at().is_some_and(|time| time <= self.now)
        {
            let effects = self.engine.step(self.now, std::mem::take(&mut self.inputs));
            effects.into_iter().for_each(|effect| self.carry_out(effect));
        }
    }

    pub(crate) fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.now = self.engine.wake_at().map_or(end, |time| time.clamp(self.now, end));
            self.send([]);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Attach(worker) => {
                let holder = self.holders.entry(worker.clone()).or_default();
                self.inputs.push(Input::Attached { worker: worker.clone(), end: holder.end });
                let again = holder.journal.iter().cloned();
                self.inputs
                    .extend(again.map(|record| Input::Record { worker: worker.clone(), record }));
            }
            Effect::Instruct { worker, launch, number, instruction } => {
                let holder = self.holders.get_mut(&worker).unwrap();
                holder.applied = number;
                let entry = match instruction {
                    Instruction::Spawn { token, lease, invocation, .. } => {
                        let notes =
                            invocation.env.into_iter().find(|(name, _)| name == "REVEILLE_NOTES");
                        holder.notes = notes.unwrap_or_default().1;
                        (holder.end, holder.running) =
                            (Position { launch: launch.0, seq: 0 }, Some((token, lease)));
                        Entry::Applied
                    }
                    Instruction::Kill(_) if holder.running.take().is_some() => {
                        Entry::Exited(Exit::Signal(15))
                    }
                    Instruction::Measure => Entry::Vitals { cpu_ms: 0, suspended: false },
                    _ => Entry::Applied,
                };
                self.append(&worker, entry);
            }
            Effect::Acknowledge { worker, position } => {
                self.holders.get_mut(&worker).unwrap().journal.retain(|record| record.at > position)
            }
            Effect::Errand { runner, errand, .. } => _ = self.errands.insert(runner, *errand),
            Effect::Reset(worker) => {
                self.holders.get_mut(&worker).unwrap().running = None;
                self.reset.push(worker);
            }
            Effect::Notify { notice, payload, .. } if self.route_answers => {
                self.told.push(payload);
                self.inputs.push(Input::Delivered { notice, result: Ok(()) });
            }
            Effect::PollForge { queue, requests, is_regular } => {
                let answers = self.forge.answer(requests);
                self.inputs.push(Input::ForgeAnswered { queue, answers, is_regular });
            }
            Effect::Sync { source, upkeep } => {
                let synced = self.tracker.sync(upkeep, self.now);
                self.inputs.push(Input::Synced { source, synced });
            }
            Effect::Reply { ticket: 2, reply } => self.replies.push(reply),
            _ => {}
        }
    }

    fn append(&mut self, worker: &WorkerName, entry: Entry) {
        let holder = self.holders.get_mut(worker).unwrap();
        holder.end.seq += 1;
        let record = holder
            .journal
            .push_mut(Record { at: holder.end, applied: holder.applied, entry })
            .clone();
        self.inputs.push(Input::Record { worker: worker.clone(), record });
    }

    /// The task that a worker's command is running.
    pub(crate) fn running(&self, worker: &str) -> Option<TaskId> {
        Some(self.holders.get(worker)?.running.as_ref()?.1?.task)
    }

    pub(crate) fn notes(&self, worker: &str) -> &str {
        &self.holders[worker].notes
    }

    /// A worker's command reports, if it has anything to report, and exits.
    pub(crate) fn exit(&mut self, worker: &str, report: Option<Report>, exit: Exit) {
        self.journal_exit(worker, report, exit);
        self.send([]);
        self.finish_shelving();
    }

    /// Every worker's command reports the same, and one step hears them all.
    pub(crate) fn report_from_all(&mut self, report: &Report) {
        for worker in self.holders.keys().cloned().collect::<Vec<_>>() {
            self.journal_exit(worker.as_str(), Some(report.clone()), Exit::Code(0));
        }
        self.send([]);
    }

    fn journal_exit(&mut self, worker: &str, report: Option<Report>, exit: Exit) {
        let (_, lease) =
            self.holders.get_mut(worker).unwrap().running.take().expect("it is running");
        if let Some(report) = report {
            let (lease, report) =
                (serde_json::to_value(lease).ok(), serde_json::to_value(report).unwrap());
            self.append(&worker.into(), Entry::Report { lease, report });
        }
        self.append(&worker.into(), Entry::Exited(exit));
    }

    pub(crate) fn report(&mut self, worker: &str, report: Report) {
        self.exit(worker, Some(report), Exit::Code(0));
    }

    pub(crate) fn has_errand(&self) -> bool {
        !self.errands.is_empty()
    }

    /// What the one errand that is running is for.
    #[track_caller]
    pub(crate) fn errand(&self) -> Purpose {
        assert_eq!(self.errands.len(), 1, "{:?}", self.errands);
        self.errands.values().next().unwrap().purpose.clone()
    }

    /// Ends the one errand that is running, and then any that only puts a workspace away.
    #[track_caller]
    pub(crate) fn finish_errand(&mut self, outcome: Outcome) {
        self.errand();
        self.finish_errand_that(|_| true, outcome);
    }

    /// The same for the first of several.
    #[track_caller]
    pub(crate) fn finish_errand_that(
        &mut self,
        is_it: impl Fn(&Purpose) -> bool,
        outcome: Outcome,
    ) {
        let found = self.errands.extract_if(.., |_, errand| is_it(&errand.purpose)).next();
        let (runner, Errand { id, .. }) = found.expect("there is such an errand");
        self.send([Input::ErrandEnded { runner, id, outcome }]);
        self.finish_shelving();
    }

    pub(crate) fn finish_shelving(&mut self) {
        let shelves =
            |_: &Runner, errand: &mut Errand| matches!(errand.purpose, Purpose::Shelve { .. });
        let shelved: Vec<_> = self.errands.extract_if(.., shelves).collect();
        self.send(shelved.into_iter().map(|(runner, errand)| Input::ErrandEnded {
            runner,
            id: errand.id,
            outcome: Outcome::Shelved { commit: None, dirty: false },
        }));
    }

    pub(crate) fn order(&mut self, command: Command) -> Reply {
        self.order_as(Caller::Person { name: "tester".to_owned() }, command)
    }

    pub(crate) fn order_from(&mut self, worker: &str, command: Command) -> Reply {
        let (token, _) = self.holders[worker].running.clone().expect("it is running");
        self.order_as(Caller::Agent { token }, command)
    }

    fn order_as(&mut self, caller: Caller, command: Command) -> Reply {
        self.send([Input::Order { ticket: 2, order: Order::new(caller, command) }]);
        self.replies.pop().unwrap()
    }

    pub(crate) fn add_all(&mut self, tasks: Vec<NewTask>) -> Vec<TaskId> {
        serde_json::from_value(self.order(Command::Add(tasks)).unwrap()).unwrap()
    }

    pub(crate) fn add(&mut self, after: &[TaskId]) -> TaskId {
        self.add_all(vec![NewTask { after: after.to_vec(), ..task() }])[0]
    }

    pub(crate) fn query<T: DeserializeOwned>(&mut self, query: Query) -> T {
        let (now, daemon) = (self.now, view::Daemon::default());
        let context = reveille_engine::view::Context {
            now,
            daemon,
            projects: &self.settings.projects,
            host: &machine,
            diff: &|_| Ok(String::new()),
        };
        let answer =
            reveille_engine::view::answer(query, &*self.engine.store().read().unwrap(), &context);
        serde_json::from_value(answer.unwrap()).unwrap()
    }

    pub(crate) fn inbox(&mut self) -> Vec<view::InboxItem> {
        self.query(Query::Inbox)
    }

    pub(crate) fn task(&mut self, id: TaskId) -> view::Task {
        self.query(Query::Task(id))
    }

    pub(crate) fn state(&mut self, id: TaskId) -> TaskState {
        self.task(id).state
    }

    pub(crate) fn finding(&mut self, check: &str) -> Option<health::Finding> {
        self.query::<view::Doctor>(Query::Doctor)
            .findings
            .into_iter()
            .find(|finding| finding.check == check)
    }

    pub(crate) fn events(&mut self, kind: Kind) -> Vec<Event> {
        let all =
            self.engine.store().read().unwrap().events(&Page::Last(usize::MAX).into()).unwrap();
        all.into_iter().map(|(_, event)| event).filter(|event| event.kind == kind).collect()
    }

    /// The messages of the notifications under one check.
    pub(crate) fn told_of(&self, check: &str) -> Vec<&str> {
        let told = self.told.iter().filter(|payload| payload["check"] == check);
        told.map(|payload| payload["message"].as_str().unwrap()).collect()
    }
}

pub(crate) fn task() -> NewTask {
    NewTask { text: "work".to_owned(), ..NewTask::default() }
}

fn engine(file: &std::path::Path) -> Engine<Disk> {
    let disk = Disk { sqlite: Sqlite::open(file).unwrap(), failure: None };
    Engine::new(disk, Membership::default(), String::new(), 0)
}

fn machine() -> health::Host {
    health::Host { daemon_running: true, service: true, ..health::Host::default() }
}
