//! The clock, and the wires between the engine and everything else.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use reveille_api::{Caller, Command, Order};
use reveille_core::action::Grounds;
use reveille_core::health::Host;
use reveille_core::settings::{AgentKind, Context, Route, WorkerSpec};
use reveille_core::time::{DAY, SECOND};
use reveille_core::{Settings, TaskId, Timestamp, WorkerName};
use reveille_engine::{Effect, Engine, Input};
use reveille_holder::protocol::Position;
use reveille_store::{Error, Read, Sqlite, Store, Write};

use crate::agent::{Surroundings, Vendor};
use crate::check::Ledger;
use crate::holder::Holder;

pub(crate) const WORKERS: usize = 5;
pub(crate) const ACCOUNTS: [&str; 2] = ["main", "spare"];
/// Any more steps than this at one moment, and the fleet is spinning.
const STEPS_AT_ONCE: u32 = 2000;

/// A store that can refuse to begin a write. One that fails later is a crash before the commit.
pub(crate) struct Disk {
    sqlite: Sqlite,
    pub(crate) full: bool,
}

impl Store for Disk {
    fn read(&mut self) -> reveille_store::Result<Box<dyn Read + '_>> {
        self.sqlite.read()
    }

    fn write(&mut self) -> reveille_store::Result<Box<dyn Write + '_>> {
        if self.full { Err(Error::Full) } else { self.sqlite.write() }
    }
}

pub struct World {
    pub(crate) now: Timestamp,
    pub(crate) rng: Rng,
    pub(crate) stormy: bool,
    pub(crate) settings: Settings,
    pub(crate) engine: Engine<Disk>,
    /// While there is no daemon: when the next starts, and whether by `up`.
    pub(crate) start_at: Option<(Timestamp, bool)>,
    pub(crate) disk_frees_at: Option<Timestamp>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) holders: BTreeMap<WorkerName, Holder>,
    pub(crate) vendors: [Vendor; ACCOUNTS.len()],
    /// Orders that have had no answer, which a client sends again.
    pub(crate) unanswered: BTreeMap<u64, Order>,
    pub(crate) ordered: BTreeSet<Grounds>,
    pub(crate) ledger: Ledger,
    pub(crate) read: BTreeSet<u64>,
    pub(crate) calls: u64,
    pub(crate) serial: u64,
}

/// What one run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Summed over workers, and counting only the storm.
    pub worker_time: Duration,
    pub tasks: u64,
    pub events: u64,
    pub kills: u64,
    pub daemon_starts: u64,
}

impl World {
    /// An `Err` names the breach and the seed, and ends with the last of the log.
    pub fn run(seed: u64, storm: Duration) -> Result<Summary, String> {
        let mut world = Self::new(seed);
        let outcome = world.live(storm).and_then(|()| {
            world.calm();
            world.live(DAY * 4)?;
            world.check_at_rest()
        });
        let (summary, now) = (world.ledger.summary, world.now);
        outcome
            .map(|()| Summary { worker_time: storm * WORKERS as u32, ..summary })
            .map_err(|breach| format!("seed {seed}, at {now}: {breach}\n{}", world.timeline()))
    }

    fn new(seed: u64) -> Self {
        let (mut rng, now) = (Rng::with_seed(seed), Timestamp::from_millis(1_800_000_000_000));
        let mut settings = Settings { routes: vec![Route::Command], ..Settings::default() };
        settings.accounts.extend(ACCOUNTS.map(|name| (name.into(), Default::default())));
        for number in 0..WORKERS {
            let mut spec = WorkerSpec {
                account: ACCOUNTS[usize::from(number > 2)].into(),
                workdir: number.to_string(),
                ..WorkerSpec::new(AgentKind::Claude)
            };
            spec.context = if rng.u8(..4) == 0 { Context::Keep } else { Context::Fresh };
            spec.queues.truncate(usize::from(number > 0 || rng.bool()));
            settings.workers.insert(format!("w{number}").as_str().into(), spec);
        }
        Self {
            now,
            engine: Engine::new(
                Disk { sqlite: Sqlite::in_memory().unwrap(), full: false },
                String::new(),
                rng.u64(..),
            ),
            rng,
            stormy: true,
            holders: settings
                .workers
                .keys()
                .map(|name| (name.clone(), Holder::default()))
                .collect(),
            settings,
            start_at: Some((now, true)),
            disk_frees_at: None,
            inputs: Vec::new(),
            vendors: Default::default(),
            unanswered: BTreeMap::new(),
            ordered: BTreeSet::new(),
            ledger: Ledger::default(),
            read: BTreeSet::new(),
            calls: 0,
            serial: 0,
        }
    }

    /// Goes from each thing that is due to the next.
    pub(crate) fn live(&mut self, span: Duration) -> Result<(), String> {
        let (end, mut next_turn_of_fate) = (self.now + span, self.now);
        while self.now < end {
            if self.now >= next_turn_of_fate {
                next_turn_of_fate = self.now + self.fate();
            }
            self.settle()?;
            self.check()?;
            let holders = self.holders.values().flat_map(|holder| {
                [holder.attach_at, holder.agent.as_ref().and_then(|agent| agent.wake_at())]
            });
            let daemon = self.start_at.map(|(time, _)| time).or_else(|| self.engine.wake_at());
            let due = holders
                .chain([daemon, self.disk_frees_at])
                .flatten()
                .fold(end.min(next_turn_of_fate), Ord::min);
            self.now = due.max(self.now + Duration::from_millis(1));
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<(), String> {
        let now = self.now;
        if self.disk_frees_at.take_if(|time| *time <= now).is_some() {
            self.engine.store().full = false;
        }
        if let Some((_, up)) = self.start_at.take_if(|(time, _)| *time <= now) {
            self.inputs =
                vec![Input::Start { ticket: 0, settings: Box::new(self.settings.clone()), up }];
            self.inputs.push(Input::Host(Host {
                daemon_running: true,
                service: true,
                ..Host::default()
            }));
            self.inputs.extend(
                self.unanswered
                    .clone()
                    .into_iter()
                    .map(|(ticket, order)| Input::Order { ticket, order }),
            );
        }
        for _ in 0..STEPS_AT_ONCE {
            self.run_holders();
            if self.start_at.is_some()
                || self.inputs.is_empty() && self.engine.wake_at().is_none_or(|time| time > now)
            {
                return Ok(());
            }
            let inputs = std::mem::take(&mut self.inputs);
            let starting = inputs.iter().find_map(|input| {
                if let Input::Start { up, .. } = input { Some(*up) } else { None }
            });
            let mut effects = self.engine.step(now, inputs);
            let crashed = self.stormy && self.rng.u32(..300) == 0;
            if crashed {
                effects.truncate(self.rng.usize(..=effects.len()));
            }
            effects.into_iter().try_for_each(|effect| self.carry_out(effect))?;
            match starting.filter(|_| self.engine.outage().is_some()) {
                Some(up) => self.end_daemon(SECOND * 5, up),
                None if self.engine.is_down() => self.end_daemon(SECOND * 60, true),
                None if crashed => self.end_daemon(SECOND, false),
                None => {}
            }
        }
        Err("the fleet is spinning".to_owned())
    }

    pub(crate) fn end_daemon(&mut self, absence: Duration, up: bool) {
        let placeholder = Disk { sqlite: Sqlite::in_memory().unwrap(), full: false };
        let disk = std::mem::replace(self.engine.store(), placeholder);
        self.engine = Engine::new(disk, String::new(), self.rng.u64(..));
        self.start_at = Some((self.now + absence, up || self.start_at.is_some_and(|(_, up)| up)));
        self.inputs.clear();
        self.holders.values_mut().for_each(|holder| (holder.sent, holder.attach_at) = (None, None));
    }

    fn run_holders(&mut self) {
        for name in self.holders.keys().cloned().collect::<Vec<_>>() {
            self.with_holder(&name, |holder, around| {
                if let Some(agent) = holder
                    .agent
                    .as_mut()
                    .filter(|agent| agent.wake_at().is_some_and(|time| time <= around.now))
                {
                    agent.run(around);
                    holder.take_acts(around);
                }
            });
            let holder = self.holders.get_mut(&name).unwrap();
            if holder.attach_at.take_if(|time| *time <= self.now).is_some() {
                holder.sent = Some(Position::default());
                self.inputs.push(Input::Attached { worker: name.clone(), end: holder.end });
            }
            if let Some(sent) = holder.sent {
                // A few at a time, so that a batch can end anywhere.
                let unsent: Vec<_> = holder
                    .journal
                    .iter()
                    .filter(|record| record.at > sent)
                    .take(self.rng.usize(1..12))
                    .cloned()
                    .collect();
                holder.sent = Some(unsent.last().map_or(sent, |record| record.at));
                self.inputs.extend(
                    unsent.into_iter().map(|record| Input::Record { worker: name.clone(), record }),
                );
            }
        }
    }

    fn with_holder<T>(
        &mut self,
        name: &WorkerName,
        act: impl FnOnce(&mut Holder, &mut Surroundings) -> T,
    ) -> T {
        let holder = self.holders.get_mut(name).unwrap();
        let (now, stormy, has_lease, vendor) =
            (self.now, self.stormy, holder.lease.is_some(), &self.vendors[holder.account]);
        act(
            holder,
            &mut Surroundings {
                now,
                rng: &mut self.rng,
                vendor,
                stormy,
                has_lease,
                read: &mut self.read,
                calls: &mut self.calls,
                out: Vec::new(),
            },
        )
    }

    fn carry_out(&mut self, effect: Effect) -> Result<(), String> {
        match effect {
            Effect::Attach(worker) | Effect::Dismiss(worker)
                if !self.holders.contains_key(&worker) =>
            {
                return Err(format!("{worker} is nobody"));
            }
            Effect::Attach(worker) => self.reconnect(&worker, Duration::ZERO),
            Effect::Dismiss(worker) if self.holders[&worker].agent.is_some() => {
                return Err(format!("{worker} stopped, and left its agent"));
            }
            Effect::Dismiss(worker) => {
                self.holders
                    .entry(worker)
                    .and_modify(|holder| (holder.sent, holder.attach_at) = (None, None))
                    .or_default()
                    .lease = None
            }
            // What is sent on a connection that has broken is lost.
            Effect::Order { worker, .. } | Effect::Acknowledge { worker, .. }
                if self.holders[&worker].sent.is_none() => {}
            Effect::Order { worker, launch, number, order } => {
                let (ordered, repeats) =
                    (self.ordered.clone(), 1 + usize::from(self.stormy && self.rng.u8(..20) == 0));
                if let (reveille_engine::Order::Spawn { .. }, Some(spec)) =
                    (&order, self.settings.workers.get(&worker))
                {
                    self.holders.get_mut(&worker).unwrap().account =
                        usize::from(spec.account.as_str() == ACCOUNTS[1]);
                }
                for order in std::iter::repeat_n(order, repeats) {
                    self.with_holder(&worker, |holder, around| {
                        holder.obey(
                            (launch.0, number),
                            order,
                            |grounds| ordered.contains(&grounds),
                            around,
                        )
                    })
                    .map_err(|breach| format!("{worker}: {breach}"))?;
                }
            }
            // So that a holder always has something to send again.
            Effect::Acknowledge { .. } if self.stormy && self.rng.u8(..20) > 0 => {}
            Effect::Acknowledge { worker, position } => {
                self.holders.get_mut(&worker).unwrap().journal.retain(|record| record.at > position)
            }
            Effect::Reply { ticket, reply } => self.answered(ticket, reply),
            Effect::Notify { notice, .. } => {
                let result = if self.stormy && self.rng.u8(..5) == 0 {
                    Err("no answer".to_owned())
                } else {
                    Ok(())
                };
                self.inputs.push(Input::Delivered { notice, result });
            }
            Effect::Changed => {}
        }
        Ok(())
    }

    pub(crate) fn reconnect(&mut self, worker: &WorkerName, after: Duration) {
        let holder = self.holders.get_mut(worker).unwrap();
        (holder.sent, holder.attach_at) = (None, Some(self.now + after));
    }

    pub(crate) fn order(&mut self, command: Command) {
        self.serial += 1;
        let order = Order {
            id: self.serial.to_string(),
            caller: Caller::Person { name: "someone".to_owned() },
            command,
        };
        self.inputs.push(Input::Order { ticket: self.serial, order: order.clone() });
        self.unanswered.insert(self.serial, order);
    }

    fn answered(&mut self, ticket: u64, reply: reveille_api::Reply) {
        match (self.unanswered.remove(&ticket).map(|order| order.command), reply) {
            (Some(Command::Add(_)), Ok(ids)) => {
                self.ledger.acknowledged.extend(serde_json::from_value::<Vec<TaskId>>(ids).unwrap())
            }
            (Some(Command::Tell { .. }), Ok(_)) => self.ledger.told.extend([ticket]),
            (_, _) => {}
        }
    }
}
