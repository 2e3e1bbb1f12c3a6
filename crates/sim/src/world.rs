//! The clock, and the wires between the engine and everything else.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use reveille_api::{Caller, Command, Order};
use reveille_core::observation::Fingerprint;
use reveille_core::settings::{AccountSpec, Context, PaneSpec, Route, WorkerSpec};
use reveille_core::time::{DAY, MINUTE, SECOND};
use reveille_core::{Settings, TaskId, Timestamp, WorkerName, health};
use reveille_engine::{Effect, Failure, Input};
use reveille_holder::protocol::Position;
use reveille_store::{Read, Sqlite, Store};

use crate::agent::{Surroundings, Vendor};
use crate::breach::{Breach, Result};
use crate::check::Ledger;
use crate::delivery;
use crate::dialect::Bridge;
use crate::holder::Holder;
use crate::host::Host;
use crate::repository::Repository;
use crate::runners::{Job, Runners};
use crate::terms::{self, Meter, TermsLedger};
use crate::weather::{Climate, Weather};

pub(crate) const WORKERS: usize = 5;
pub(crate) const ACCOUNTS: [&str; 2] = ["main", "spare"];
/// Any more steps than this at one moment, and the fleet is spinning.
const STEPS_AT_ONCE: u32 = 2000;

pub struct World {
    pub(crate) now: Timestamp,
    pub(crate) rng: Rng,
    pub(crate) weather: Weather,
    pub(crate) settings: Settings,
    pub(crate) store: Option<Sqlite>,
    pub(crate) hosts: Vec<Host>,
    pub(crate) holders: BTreeMap<WorkerName, Holder>,
    pub(crate) vendors: [Vendor; ACCOUNTS.len()],
    /// Orders that have had no answer, which a client sends again to the same host.
    pub(crate) unanswered: BTreeMap<u64, (usize, Order)>,

    pub(crate) ledger: Ledger,
    /// `None` in a run with no terms.
    pub(crate) terms: Option<TermsLedger>,
    pub(crate) repository: Repository,
    pub(crate) runners: Runners,
    /// How often the agents of each task have reported it done.
    pub(crate) reports: BTreeMap<TaskId, usize>,
    pub(crate) read: BTreeSet<u64>,
    pub(crate) calls: u64,
    pub(crate) serial: u64,
}

/// What one run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// These are summed over workers, and leave out the calm.
    pub worker_time: Duration,
    /// The part of it in which the worker's account would have answered.
    pub usable_time: Duration,
    /// The part of that in which its agent was at work on a task.
    pub working_time: Duration,
    /// Those of vendors and machines. The agents' own mishaps are not counted.
    pub faults: u64,
    pub tasks: u64,
    pub events: u64,
    pub kills: u64,
    pub daemon_starts: u64,
    pub hosts_given_up: u64,
    pub landings: u64,
    /// Moves of the base that landed more than one task.
    pub batches: u64,
    /// How often a part of a batch was tried after the whole had failed.
    pub splits: u64,
    pub red_base_waits: u64,
    pub reviews: u64,
    pub breaker_trips: u64,
    /// How often one host went on with a delivery that another had.
    pub take_overs: u64,
    pub notifications: u64,
    /// Those that ran to their end.
    pub nights: u64,
    /// How often a worker came to rest at a reserve.
    pub reserves: u64,
    /// How often work was moved onto changed work below it.
    pub restacks: u64,
}

impl World {
    /// An `Err` names the breach and the seed, and ends with the last of the log.
    pub fn run(seed: u64, climate: Climate) -> Result<Summary> {
        let mut world = Self::new(seed, Weather::new(climate, seed));
        let span = world.weather.lasts();
        let outcome = world.live(span).and_then(|()| {
            let summary = Summary {
                worker_time: span * WORKERS as u32,
                batches: world.repository.base.batches,
                splits: world.repository.base.splits,
                restacks: world.repository.rebased_from.len() as u64,
                take_overs: world.runners.take_overs,
                ..world.ledger.summary
            };
            world.calm();
            world.live(DAY * 4)?;
            world.check_at_rest().map(|()| summary)
        });
        let now = world.now;
        outcome.map_err(|Breach(breach)| {
            Breach(format!("seed {seed}, at {now}: {breach}\n{}", world.timeline()))
        })
    }

    fn new(seed: u64, mut weather: Weather) -> Self {
        let (mut rng, now) = (Rng::with_seed(seed), Timestamp::from_millis(1_800_000_000_000));
        let mut settings = settings(weather.is_stormy(), &mut rng);
        let queue = settings.queues.values_mut().next().unwrap();
        if weather.is_stormy() {
            delivery::vary(queue, seed, &mut rng);
        }
        let has_terms = weather.is_stormy() && terms::are_in(seed);
        if has_terms {
            terms::vary(&mut settings, &mut rng);
            weather.odds.assumes = 10;
        }
        let repository = Repository::new(settings.queue(&Default::default()));
        let count = if weather.is_stormy() && seed % 4 == 1 { 3 } else { 1 };
        settings.lease = MINUTE * 10 * weather.stretch;
        let host = |number: usize| {
            let workers = settings.workers.keys().skip(number).step_by(count).cloned().collect();
            Host::new(
                if count == 1 { String::new() } else { format!("host-{number}") },
                workers,
                now,
                rng.u64(..),
            )
        };
        let hosts = (0..count).map(host).collect();
        let holder = |(name, spec): (&WorkerName, &WorkerSpec)| {
            let mut holder = Holder::default();
            holder.account = usize::from(spec.account.as_str() == ACCOUNTS[1]);
            holder.bridge = spec.pane.as_ref().map(|_| Bridge::default());
            (name.clone(), holder)
        };
        Self {
            now,
            store: Some(Sqlite::in_memory().unwrap()),
            hosts,
            rng,
            weather,
            holders: settings.workers.iter().map(holder).collect(),
            settings,
            vendors: ACCOUNTS
                .map(|_| Vendor { meter: has_terms.then(Meter::default), ..Vendor::default() }),
            unanswered: BTreeMap::new(),

            ledger: Ledger::default(),
            terms: has_terms.then(TermsLedger::default),
            repository,
            runners: Runners::default(),
            reports: BTreeMap::new(),
            read: BTreeSet::new(),
            calls: 0,
            serial: 0,
        }
    }

    /// Goes from each thing that is due to the next.
    pub(crate) fn live(&mut self, span: Duration) -> Result {
        let (end, mut next_turn_of_fate) = (self.now + span, self.now);
        while self.now < end {
            if self.now >= next_turn_of_fate {
                next_turn_of_fate = self.now + self.fate();
            }
            self.settle()?;
            self.check()?;
            let holders = self.holders.values().map(|holder| holder.wake_at(self.now));
            let due = holders
                .chain(self.hosts.iter().map(Host::wake_at))
                .chain([self.runners.wake_at()])
                .flatten()
                .fold(end.min(next_turn_of_fate), Ord::min);
            let due = due.max(self.now + Duration::from_millis(1));
            self.spend_time(due);
            self.now = due;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result {
        let now = self.now;
        for (index, host) in self.hosts.iter_mut().enumerate() {
            if let Some((_, up)) = host.start_at.take_if(|(time, _)| *time <= now) {
                let machine =
                    health::Host { daemon_running: true, service: true, ..Default::default() };
                host.inputs = vec![
                    Input::Start { ticket: 0, settings: host.share_of(&self.settings), up },
                    Input::Host(machine),
                ];
                let repeated =
                    self.unanswered.clone().into_iter().filter(|(_, (to, _))| *to == index);
                host.inputs
                    .extend(repeated.map(|(ticket, (_, order))| Input::Order { ticket, order }));
            }
        }
        for _ in 0..STEPS_AT_ONCE {
            self.run_holders()?;
            self.finish_errands()?;
            let has_work = |host: &Host| {
                host.start_at.is_none()
                    && (!host.inputs.is_empty() || host.wake_at().is_some_and(|time| time <= now))
            };
            let ready: Vec<usize> =
                (0..self.hosts.len()).filter(|index| has_work(&self.hosts[*index])).collect();
            let Some(index) =
                (if ready.len() > 1 { self.rng.choice(ready) } else { ready.first().copied() })
            else {
                return Ok(());
            };
            self.step(index)?;
        }
        Breach::of("the fleet is spinning")
    }

    fn step(&mut self, index: usize) -> Result {
        self.note_approvals(index);
        let host = &mut self.hosts[index];
        let starting = host
            .inputs
            .iter()
            .find_map(|input| if let Input::Start { up, .. } = input { Some(*up) } else { None });
        let loads = starting.is_some() || host.engine.outage().is_some();
        let mut effects = host.step(self.now, &mut self.store);
        self.check_terms()?;
        // Few steps notify, and a crash between the commit and the notification is worth meeting often.
        let notifies = effects.iter().any(|effect| matches!(effect, Effect::Notify { .. }));
        let crashed =
            self.weather.is_stormy() && self.rng.u32(..if notifies { 10 } else { 300 }) == 0;
        if crashed {
            self.ledger.unchecked = true;
            effects.truncate(self.rng.usize(..=effects.len()));
        }
        effects.into_iter().try_for_each(|effect| self.carry_out(index, effect, loads))?;
        if !crashed {
            self.check_running_checks(index)?;
        }
        let engine = &self.hosts[index].engine;
        match starting.filter(|_| engine.outage().is_some()) {
            Some(up) => self.end_daemon(index, SECOND * 5, up),
            None if engine.is_down() => self.end_daemon(index, SECOND * 60, true),
            None if crashed => self.end_daemon(index, SECOND, false),
            None => {}
        }
        Ok(())
    }

    pub(crate) fn end_daemon(&mut self, index: usize, absence: Duration, up: bool) {
        self.hosts[index].end_daemon(self.now + absence, up, self.rng.u64(..));
        for worker in self.hosts[index].workers.clone() {
            self.holder(&worker).disconnect(None);
        }
        self.runners.daemon_ended(index);
    }

    pub(crate) fn read(&mut self) -> Box<dyn Read + '_> {
        self.store.as_mut().unwrap().read().unwrap()
    }

    pub(crate) fn host_index(&self, worker: &WorkerName) -> usize {
        self.hosts.iter().position(|host| host.workers.contains(worker)).unwrap()
    }

    pub(crate) fn host_of(&mut self, worker: &WorkerName) -> &mut Host {
        let index = self.host_index(worker);
        &mut self.hosts[index]
    }

    fn run_holders(&mut self) -> Result {
        for (name, holder) in &mut self.holders {
            let inputs =
                &mut self.hosts.iter_mut().find(|host| host.workers.contains(name)).unwrap().inputs;
            let mut around = Surroundings {
                now: self.now,
                rng: &mut self.rng,
                worker: name,
                vendor: &mut self.vendors[holder.account],
                odds: &self.weather.odds,
                has_lease: holder.lease.is_some(),
                read: &mut self.read,
                calls: &mut self.calls,
                reports: &mut self.reports,
                out: Vec::new(),
            };
            holder
                .run(&mut around)
                .map_err(|Breach(breach)| Breach(format!("{name}: {breach}")))?;
            if holder.attach_at.take_if(|time| *time <= self.now).is_some() {
                holder.sent = Some(Position::default());
                inputs.push(Input::Attached { worker: name.clone(), end: holder.end });
            }
            if let Some(sent) = holder.sent.filter(|_| holder.slow_until <= self.now) {
                // A few at a time, so that a batch can end anywhere.
                let unsent = holder.journal.iter().filter(|record| record.at > sent);
                for record in unsent.take(self.rng.usize(1..12)).cloned() {
                    holder.sent = Some(record.at);
                    inputs.push(Input::Record { worker: name.clone(), record });
                }
            }
        }
        Ok(())
    }

    pub(crate) fn holder(&mut self, name: &WorkerName) -> &mut Holder {
        self.holders.get_mut(name).unwrap()
    }

    fn carry_out(&mut self, from: usize, effect: Effect, has_loaded: bool) -> Result {
        match effect {
            Effect::Attach(worker) | Effect::Dismiss(worker)
                if !self.holders.contains_key(&worker) =>
            {
                return Breach::of(format!("{worker} is nobody"));
            }
            Effect::Attach(worker) => {
                let now = self.now;
                self.holder(&worker).disconnect(Some(now));
            }
            Effect::Dismiss(worker) if self.holders[&worker].agent.is_some() => {
                return Breach::of(format!("{worker} stopped, and left its agent"));
            }
            Effect::Dismiss(worker) => self.holder(&worker).disconnect(None),
            // What is sent on a connection that has broken is lost.
            Effect::Instruct { worker, .. } | Effect::Acknowledge { worker, .. }
                if self.holders[&worker].sent.is_none() => {}
            Effect::Instruct { worker, launch, number, instruction } => {
                let repeats = 1 + usize::from(self.weather.is_stormy() && self.rng.u8(..20) == 0);
                self.holder(&worker)
                    .post
                    .extend(std::iter::repeat_n((launch.0, number, instruction), repeats));
            }
            // So that a holder always has something to send again.
            Effect::Acknowledge { .. } if self.weather.is_stormy() && self.rng.u8(..20) > 0 => {}
            Effect::Acknowledge { worker, position } => {
                self.holder(&worker).journal.retain(|record| record.at > position)
            }
            Effect::Reply { ticket, reply } => self.answered(ticket, reply),
            Effect::Notify { notice, payload, .. } => {
                let result = if self.weather.is_stormy() && self.rng.u8(..5) == 0 {
                    Err(Arc::new(io::Error::from(io::ErrorKind::TimedOut)) as Failure)
                } else {
                    self.ledger.notified.extend(payload["seq"].as_u64());
                    Ok(())
                };
                self.hosts[from].inputs.push(Input::Delivered { notice, result });
            }
            Effect::Reset(worker) => {
                return Breach::of(format!("the record of {worker} could not be read"));
            }
            Effect::Assigned { .. } | Effect::Removed(_) => {}
            Effect::Errand { runner, errand, brief, .. } => {
                self.begin_errand(Job { host: from, runner, errand: *errand, brief }, has_loaded)?
            }
            // No simulated agent changes a file while it repeats a call.
            Effect::Fingerprint { worker, id, .. } => {
                let found = Some(Fingerprint(0));
                self.hosts[from].inputs.push(Input::Fingerprinted { worker, id, found });
            }
            Effect::Sync { source, .. } => {
                return Breach::of(format!("there is no source {source}"));
            }
            Effect::PollForge { queue, .. } => {
                return Breach::of(format!("queue {queue} has no forge"));
            }
            Effect::Changed => {
                self.ledger.unchecked = true;
                for (_, other) in
                    self.hosts.iter_mut().enumerate().filter(|(index, _)| *index != from)
                {
                    other.inputs.extend(
                        (!self.weather.is_stormy() || self.rng.u8(..10) > 0).then_some(Input::News),
                    );
                }
            }
        }
        Ok(())
    }

    pub(crate) fn order(&mut self, command: Command) {
        self.serial += 1;
        let order = Order {
            id: self.serial.to_string(),
            caller: Caller::Person { name: "someone".to_owned() },
            command,
        };
        let index = self.serial as usize % self.hosts.len();
        self.hosts[index].inputs.push(Input::Order { ticket: self.serial, order: order.clone() });
        self.unanswered.insert(self.serial, (index, order));
    }

    fn answered(&mut self, ticket: u64, reply: reveille_api::Reply) {
        match (self.unanswered.remove(&ticket).map(|(_, order)| order.command), reply) {
            (Some(Command::Add(_)), Ok(ids)) => {
                self.ledger.acknowledged.extend(serde_json::from_value::<Vec<TaskId>>(ids).unwrap())
            }
            (Some(Command::Tell { .. }), Ok(_)) => self.ledger.told.extend([ticket]),
            (_, _) => {}
        }
    }
}

/// Five workers on two accounts. For a storm, their kinds and limits vary with the seed.
fn settings(varied: bool, rng: &mut Rng) -> Settings {
    let mut one_in = |odds| varied && rng.u8(..odds) == 0;
    let mut settings = Settings { routes: vec![Route::Command], ..Settings::default() };
    for name in ACCOUNTS {
        let max_daily_cost = one_in(6).then(|| 20.0.into());
        settings.accounts.insert(name.into(), AccountSpec { max_daily_cost, ..Default::default() });
    }
    for queue in settings.queues.values_mut() {
        queue.max_time = one_in(4).then_some(MINUTE * 45);
        queue.prefer.extend(one_in(4).then(|| "w1".into()));
        queue.max_cost = one_in(4).then(|| 0.8.into());
    }
    for number in 0..WORKERS {
        let mut spec = WorkerSpec::new("claude");
        (spec.account, spec.workdir) =
            (ACCOUNTS[usize::from(number > 2)].into(), number.to_string());
        spec.pane = (number == 2 && one_in(2)).then(PaneSpec::default);
        if spec.pane.is_some() || one_in(4) {
            spec.context = Context::Keep;
        }
        if number == 0 && one_in(2) {
            spec.queues.clear();
        }
        settings.workers.insert(format!("w{number}").as_str().into(), spec);
    }
    settings
}
