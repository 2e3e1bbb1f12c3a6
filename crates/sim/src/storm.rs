//! What befalls the fleet, and what people do to it.

use std::time::Duration;

use reveille_api::{Command, NewTask, Subject};
use reveille_core::action::Grounds;
use reveille_core::task::Decision;
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{TaskId, TaskState, WorkerName};
use reveille_engine::Input;
use reveille_holder::protocol::Exit;
use reveille_store::Store;
use serde_json::json;

use crate::World;
use crate::world::{ACCOUNTS, WORKERS};

impl World {
    /// Makes one thing happen, and returns how long it is until the next.
    pub(crate) fn fate(&mut self) -> Duration {
        if !self.stormy {
            self.attend();
            return MINUTE * 30;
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
            SECOND * self.rng.u32(1..600)
        }
    }

    /// The faults stop. People undo their pauses, and nothing else: the rest must heal by itself.
    pub(crate) fn calm(&mut self) {
        self.stormy = false;
        self.holders
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|worker| self.unpause(worker));
    }

    fn unpause(&mut self, worker: WorkerName) {
        let workers = self.engine.store().read().unwrap().workers().unwrap();
        if workers.iter().any(|(each, _)| *each.name() == worker && each.is_paused()) {
            self.order(Command::Resume(worker));
        }
    }

    fn add_task(&mut self) {
        let after = Vec::from_iter(
            self.ledger.acknowledged.last().copied().filter(|_| self.rng.u8(..8) == 0),
        );
        let priority = Some(self.rng.i32(-1..=1));
        self.order(Command::Add(vec![NewTask {
            text: "work".to_owned(),
            after,
            priority,
            ..NewTask::default()
        }]));
    }

    /// Someone settles whatever has been put to them.
    fn attend(&mut self) {
        let read = self.engine.store().read().unwrap();
        let tasks = read
            .tasks(Some(TaskState::NeedsHuman), TaskId(0), 100)
            .unwrap()
            .into_iter()
            .map(|task| Subject::Task(task.id));
        let asking =
            read.workers().unwrap().into_iter().filter(|(worker, _)| worker.question().is_some());
        let subjects: Vec<Subject> =
            tasks.chain(asking.map(|(worker, _)| Subject::Worker(worker.name().clone()))).collect();
        drop(read);
        for subject in subjects {
            let decision = self
                .rng
                .choice([
                    Decision::Answer("Yes.".to_owned()),
                    Decision::Approve,
                    Decision::Reject(String::new()),
                ])
                .unwrap();
            self.order(Command::Decide { subject, decision });
        }
        if !self.stormy {
            self.calm();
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
        let (command, grounds) = match self.rng.u32(..25) {
            ..3 => (Command::Cancel(task), Some(Grounds::Cancelled)),
            3..6 => (Command::Retry(task), Some(Grounds::Cancelled)),
            6..12 => (Command::Tell { worker, text: format!("note-{}", self.serial + 1) }, None),
            12..14 => (Command::Pause(worker), None),
            14..19 => (Command::Resume(worker), None),
            19..21 => (Command::Restart { worker, now }, now.then_some(Grounds::RestartNow)),
            21 => (Command::Down { now }, now.then_some(Grounds::DownNow)),
            22.. => return self.reload(&worker),
        };
        self.ordered.extend(grounds);
        self.order(command);
    }

    fn reload(&mut self, worker: &WorkerName) {
        let spec = self.settings.workers.get_mut(worker).unwrap();
        spec.digest += 1;
        self.inputs.push(Input::Reload { ticket: 0, settings: Box::new(self.settings.clone()) });
    }

    fn vendor_fault(&mut self) {
        let (now, lasts) = (self.now, SECOND * self.rng.u32(1..7200));
        // The stated reset is right, early, past, absurd or missing.
        let reset = self
            .rng
            .choice([
                Some(now + lasts),
                Some(now + lasts / 2),
                Some(now - HOUR),
                Some(now + HOUR * 9999),
                None,
            ])
            .unwrap();
        let limit =
            json!({"rate_limit_info": {"resetsAt": reset.map(|time| time.as_millis() / 1000 + 1)}});
        let vendor = &mut self.vendors[self.rng.usize(..ACCOUNTS.len())];
        let fields = match self.rng.u32(..12) {
            ..3 => return vendor.logins_from = now,
            3..6 => json!({"error": "rate_limit", "api_error_params": limit}),
            6 => json!({"error": "server_error"}),
            7 => json!({"error": "authentication_failed"}),
            8 => json!({"error": "authentication_failed", "api_error": "no_credential"}),
            9 => json!({"error": "billing_error"}),
            10 => json!({"error": "unknown"}),
            11.. => json!({"error": "model_not_found"}),
        };
        vendor.outage = Some((fields, now + lasts));
    }

    fn machine_fault(&mut self, worker: &WorkerName) {
        let (now, span) = (self.now, SECOND * self.rng.u32(1..1800));
        match self.rng.u32(..16) {
            ..5 => self.holders.get_mut(worker).unwrap().end_agent(Exit::Signal(9)),
            5..7 => {
                self.holders.get_mut(worker).unwrap().end_agent(Exit::Lost);
                self.break_connection(worker, SECOND);
            }
            7..10 => self.break_connection(worker, span / 10),
            10..12 => self.end_daemon(span / 10, false),
            12 => {
                self.holders.values_mut().for_each(|holder| holder.end_agent(Exit::Lost));
                self.end_daemon(span, true);
            }
            13 => (self.engine.store().full, self.disk_frees_at) = (true, Some(now + span / 30)),
            14.. => {
                self.now = if self.rng.u8(..4) == 0 { now - span } else { now + span * 4 };
                self.inputs.insert(0, Input::TimeSkipped { from: now });
            }
        }
    }

    fn break_connection(&mut self, worker: &WorkerName, span: Duration) {
        if self.holders[worker].sent.is_some() {
            self.inputs.push(Input::Detached { worker: worker.clone() });
            self.reconnect(worker, span);
        }
    }
}
