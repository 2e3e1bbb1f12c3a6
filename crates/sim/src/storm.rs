//! What befalls the fleet, and what people do to it.

use std::time::Duration;

use reveille_api::{Command, NewTask, Subject};
use reveille_core::action::Grounds;
use reveille_core::observation::{Fault, Obstacle};
use reveille_core::task::Decision;
use reveille_core::time::{DAY, HOUR, MINUTE, SECOND};
use reveille_core::{Observation, TaskId, TaskState, WorkerName};
use reveille_engine::Input;
use reveille_holder::protocol::Exit;

use crate::agent::Sign;
use crate::world::{ACCOUNTS, WORKERS};
use crate::{Climate, World};

impl World {
    /// Makes one thing happen, and returns how long it is until the next.
    pub(crate) fn fate(&mut self) -> Duration {
        match self.weather.climate {
            Some(Climate::Storm) => {}
            Some(Climate::BusyStorm) => self.keep_backlog(WORKERS * 2),
            Some(Climate::Everyday) => return self.everyday_round(),
            None => {
                self.attend();
                self.calm();
                return HOUR;
            }
        }
        if self.repository.rules.repo.is_some() && self.rng.u8(..12) == 0 {
            let until = self.now + SECOND * self.rng.u32(1..7200);
            self.repository.disturb(until, &mut self.rng);
        }
        if self.terms.is_some() && self.rng.u8(..8) == 0 {
            self.set_terms();
        }
        let worker: WorkerName = format!("w{}", self.rng.usize(..WORKERS)).as_str().into();
        match self.rng.u32(..100) {
            ..35 => self.add_task(),
            35..50 => self.attend(),
            50..75 => self.meddle(worker),
            75..83 => self.vendor_fault(),
            83.. => self.machine_fault(&worker),
        }
        // Trouble comes in bursts, which is when the rare coincidences are.
        if self.rng.u8(..3) == 0 {
            Duration::from_millis(self.rng.u64(1..3000))
        } else {
            SECOND * self.rng.u32(1..600) * self.weather.stretch
        }
    }

    /// The faults stop. People undo their pauses and terms, and nothing else: the rest must heal by itself.
    pub(crate) fn calm(&mut self) {
        self.weather.calm();
        for host in &mut self.hosts {
            host.cut_until = Default::default();
            // In the longest storms a machine can be off for longer than the calm lasts.
            host.start_at = host.start_at.map(|(time, up)| (time.min(self.now + DAY), up));
        }
        if self.terms.is_some() {
            self.lift_terms();
        }
        let workers = self.read().workers().unwrap();
        for worker in workers.iter().filter(|worker| worker.is_paused()) {
            self.order(Command::Resume(worker.name().clone()));
        }
    }

    fn add_task(&mut self) {
        if self.repository.rules.stack && self.rng.u8(..4) == 0 {
            let link = |index: usize| NewTask {
                text: "work".to_owned(),
                after_entries: Vec::from_iter(index.checked_sub(1)),
                ..NewTask::default()
            };
            return self.order(Command::Add((0..4).map(link).collect()));
        }
        let after = Vec::from_iter(
            self.ledger.acknowledged.last().copied().filter(|_| self.rng.u8(..8) == 0),
        );
        let priority = Some(self.rng.i32(-1..=1));
        let model = (self.rng.u8(..4) == 0).then(|| "other".into());
        let task =
            NewTask { text: "work".to_owned(), after, priority, model, ..NewTask::default() };
        // Tasks that begin together meet in the merge queue, however long the storm is stretched.
        let is_group = self.repository.rules.repo.is_some() && self.rng.u8(..16) == 0;
        self.order(Command::Add(vec![task; if is_group { WORKERS } else { 1 }]));
    }

    /// Someone settles whatever has been put to them.
    pub(crate) fn attend(&mut self) {
        let read = self.read();
        let tasks = read
            .tasks(Some(TaskState::NeedsHuman), TaskId(0), 100)
            .unwrap()
            .into_iter()
            .map(|task| Subject::Task(task.id));
        let asking =
            read.workers().unwrap().into_iter().filter(|worker| worker.question().is_some());
        let subjects: Vec<Subject> =
            tasks.chain(asking.map(|worker| Subject::Worker(worker.name().clone()))).collect();
        drop(read);
        for subject in subjects {
            // A stack grows only on work that is left waiting.
            if self.repository.rules.stack && self.weather.is_stormy() && self.rng.u8(..3) > 0 {
                continue;
            }
            let decision = self
                .rng
                .choice([
                    Decision::Answer("Yes.".to_owned()),
                    Decision::Approve,
                    Decision::Reject(String::new()),
                ])
                .unwrap();
            // Most work that is reviewed is approved, or little of it would land.
            let approves = self.repository.rules.review && self.rng.u8(..3) > 0;
            let decision = if approves { Decision::Approve } else { decision };
            self.order(Command::Decide { subject, decision });
        }
    }

    fn meddle(&mut self, worker: WorkerName) {
        let recent = self
            .ledger
            .acknowledged
            .iter()
            .rev()
            .nth(self.rng.usize(..8))
            .copied()
            .unwrap_or(TaskId(1));
        let task = self.holders[&worker]
            .lease
            .filter(|_| self.rng.bool())
            .map_or(recent, |lease| lease.task);
        let now = self.rng.bool();
        let command = match self.rng.u32(..25) {
            ..3 => Command::Cancel(task),
            3..6 => Command::Retry(task),
            6..12 => Command::Tell { worker, text: format!("note-{}", self.serial + 1) },
            12..14 => Command::Pause(worker),
            14..19 => Command::Resume(worker),
            19..21 => {
                self.holder(&worker).ordered.extend(now.then_some(Grounds::RestartNow));
                Command::Restart { worker, now }
            }
            21 => {
                for holder in self.holders.values_mut() {
                    holder.ordered.extend(now.then_some(Grounds::DownNow));
                }
                Command::Down { now }
            }
            22.. => return self.reload(&worker),
        };
        self.order(command);
    }

    fn reload(&mut self, worker: &WorkerName) {
        let spec = self.settings.workers.get_mut(worker).unwrap();
        spec.digest += 1;
        let index = self.host_index(worker);
        let settings = self.hosts[index].share_of(&self.settings);
        self.hosts[index].inputs.push(Input::Reload { ticket: 0, settings });
    }

    fn vendor_fault(&mut self) {
        let (now, lasts) = (self.now, SECOND * self.rng.u32(1..7200));
        // The stated reset is right, early, past, absurd or missing.
        let resets_at = self
            .rng
            .choice([
                Some(now + lasts),
                Some(now + lasts / 2),
                Some(now - HOUR),
                Some(now + HOUR * 9999),
                None,
            ])
            .unwrap();
        self.ledger.summary.faults += 1;
        let vendor = &mut self.vendors[self.rng.usize(..ACCOUNTS.len())];
        let fault = match self.rng.u32(..12) {
            ..3 => return vendor.logins_from = now,
            3..5 => Fault::UsageLimit { resets_at },
            5 => Fault::ModelLimit { resets_at },
            6 => Fault::Overloaded,
            7 => Fault::StaleLogin,
            8 => Fault::NoCredential,
            9 => Fault::NoCredit,
            10 => Fault::Other,
            11.. => Fault::UnknownModel,
        };
        vendor.outage = Some((fault, now + lasts));
    }

    fn machine_fault(&mut self, worker: &WorkerName) {
        let (now, span) = (self.now, SECOND * self.rng.u32(1..1800));
        self.ledger.summary.faults += 1;
        // Among others, a host may be away for long enough to be given up.
        let (host, shared) = (self.host_index(worker), self.hosts.len() > 1);
        let absence = |alone| if shared { span * self.weather.stretch } else { alone };
        let [brief, long, cut] = [span / 10, span, span / 30].map(absence);
        match self.rng.u32(..22) {
            ..5 => self.holder(worker).end_agent(Exit::Signal(9)),
            5..7 => self.kill_holder(worker),
            7..10 => self.break_connection(worker, span / 10),
            10..12 => self.end_daemon(host, brief, false),
            12 => {
                self.hosts[host]
                    .workers
                    .clone()
                    .iter()
                    .for_each(|worker| self.holder(worker).end_agent(Exit::Lost));
                self.end_daemon(host, long, true);
            }
            13 => self.hosts[host].cut_until = now + cut,
            14..16 => {
                self.now = if self.rng.u8(..4) == 0 { now - span } else { now + span * 4 };
                self.holders.values_mut().for_each(|holder| holder.slow_until = Default::default());
                self.hosts
                    .iter_mut()
                    .for_each(|host| host.inputs.insert(0, Input::TimeSkipped { from: now }));
            }
            // After ten seconds of this the daemon drops the connection, which is another fault here.
            16..20 if self.holders[worker].slow_until + MINUTE < now => {
                self.holder(worker).slow_until = now + span / 225
            }
            16.. => self.garble_screens(span),
        }
    }

    pub(crate) fn kill_holder(&mut self, worker: &WorkerName) {
        self.holder(worker).end_agent(Exit::Lost);
        self.break_connection(worker, SECOND);
    }

    fn break_connection(&mut self, worker: &WorkerName, span: Duration) {
        if self.holders[worker].sent.is_some() {
            self.host_of(worker).inputs.push(Input::Detached { worker: worker.clone() });
            let until = self.now + span;
            self.holder(worker).disconnect(Some(until));
        }
    }

    fn garble_screens(&mut self, span: Duration) {
        let panes = self.holders.values_mut();
        for holder in panes.filter(|holder| holder.bridge.is_some() && holder.agent.is_some()) {
            holder.unreadable_until = Some(self.now + span);
            let obstacle = (Obstacle::Unreadable, "the screen is not recognised".to_owned());
            holder.show(Sign::Seen(Observation::Obstructed(Some(obstacle))));
        }
    }
}
