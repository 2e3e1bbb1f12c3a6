//! What the daemon does by the clock: showing that it lives, and looking at the machine.
//!
//! In an idle fleet these share one tick, and none of them touches the store.

use std::fs::File;
use std::time::{Duration, Instant, SystemTime};

use reveille_core::health::Host;
use reveille_core::{AccountName, Kind, Timestamp, WorkerName};
use reveille_engine::Input;
use reveille_os::{Lock, Signal};

use super::{Daemon, Inbox, Message};
use crate::awake::Awake;
use crate::mending::{self, LOOK_EVERY, Watches};
use crate::{Options, Supervisor, guardian, host, notify, now};

pub(crate) const TICK: Duration = Duration::from_secs(10);
const TICKS_BETWEEN_LOOKS: u32 = 6;
/// A daemon signs in at each look, so one that has missed two was not there.
const ABSENCE: Duration = TICK.saturating_mul(TICKS_BETWEEN_LOOKS * 2);
/// The wall clock may part from the steady one by this much before it has jumped.
const SKIP: Duration = Duration::from_secs(5);

pub(super) struct Chores {
    pub(super) host: Host,
    ticks: u32,
    /// Both clocks when the loop last went to sleep.
    asleep: (Instant, Timestamp),
    guardian_check: Option<Instant>,
    looked_for_shortage: Instant,
    credentials: Watches<AccountName>,
    programs: Watches<WorkerName>,
    last_heartbeat: Option<Instant>,
    heartbeat_under_way: bool,
    awake: Awake,
}

/// On a thread, because the runtime's timer wheel wakes several times on the way to a long deadline.
pub(super) fn start_ticking(inbox: Inbox) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(TICK);
            if inbox.blocking_send(Message::Tick).is_err() {
                return;
            }
        }
    });
}

impl Chores {
    pub(super) fn new(host: Host) -> Self {
        Self {
            host,
            ticks: 0,
            asleep: (Instant::now(), now()),
            guardian_check: None,
            looked_for_shortage: Instant::now(),
            credentials: Watches::new(),
            programs: Watches::new(),
            last_heartbeat: None,
            heartbeat_under_way: false,
            awake: Awake::default(),
        }
    }

    /// Its socket closes a moment before its lock is free.
    pub(super) fn look_for_guardian_soon(&mut self) {
        self.guardian_check = Some(Instant::now() + Duration::from_millis(50));
    }
}

impl Daemon<'_> {
    /// How long the loop may sleep, if not simply until the next message.
    pub(super) fn rest(&mut self) -> Option<Duration> {
        let (steady, wall) = (Instant::now(), now());
        self.chores.asleep = (steady, wall);
        let until = |time: Instant| time.saturating_duration_since(steady);
        let waits = [
            (!self.inputs.is_empty()).then_some(Duration::ZERO),
            self.engine.wake_at().map(|time| time.since(wall)),
            self.next_unrecorded_limit().map(|time| time.since(wall)),
            self.chores.guardian_check.map(until),
            self.heartbeat_due().map(until),
            (!self.engine.awaiting_credentials().is_empty()).then_some(LOOK_EVERY),
            (!self.engine.awaiting_programs().is_empty()).then_some(LOOK_EVERY),
        ];
        waits.into_iter().flatten().min()
    }

    pub(super) fn do_chores(&mut self) {
        let (steady, wall) = (Instant::now(), now());
        // The steady clock stands still while the machine sleeps, and runs on while this process is suspended.
        let expected = self.chores.asleep.1 + (steady - self.chores.asleep.0).min(TICK);
        if wall.since(expected).max(expected.since(wall)) > SKIP {
            self.inputs.insert(0, Input::TimeSkipped { from: expected });
            self.brake.with_stops(|stops| stops.skip_time(expected, wall));
            self.sign_in();
        }
        if self.chores.guardian_check.take_if(|time| *time <= steady).is_some() {
            self.tend_guardian();
        }
        self.watch_for_shortage();
        self.watch_projects();
        self.watch_for_mending();
        self.send_heartbeat();
    }

    pub(super) fn tick(&mut self) {
        self.answer_pulses();
        sd_notify::notify(&[sd_notify::NotifyState::Watchdog]).ok();
        self.tend_guardian();
        self.check_files();
        self.chores.ticks = self.chores.ticks.wrapping_add(1);
        if self.chores.ticks.is_multiple_of(TICKS_BETWEEN_LOOKS) {
            self.look_at_host();
            self.sign_in();
        }
    }

    /// A daemon that dies or sleeps records nothing, so it leaves the time on a file to be missed by.
    pub(super) fn sign_in(&mut self) {
        let path = self.options.home.last_seen();
        let away = path
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|seen| seen.elapsed().ok());
        self.inputs.extend(
            away.filter(|away| *away > ABSENCE).map(|away| Input::Absent { since: now() - away }),
        );
        File::create(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
    }

    /// Nothing else would tell an idle daemon that its socket or its database has been deleted.
    pub(super) fn check_files(&mut self) {
        if let Err(error) = self.engine.store().check_in_place() {
            self.engine.store_failed(error, now());
        }
        if self.listener.as_ref().is_some_and(|listener| !listener.is_in_place())
            && self.listen().is_ok()
        {
            let message = "the daemon's socket had been deleted, so it has made another";
            tracing::warn!(message);
            self.inputs.push(Input::Note(Kind::WorkerRemedy, message.to_owned()));
        }
    }

    /// Passes on whether the store works: to queries, to the brake, and to a person.
    pub(super) fn follow_store_health(&mut self) {
        let error = self.engine.outage().map(|outage| host::describe(&outage.error));
        self.brake.set_store_failing(error.is_some());
        if error.is_some() {
            self.brake.enforce(now());
        }
        if self.observer.borrow().store_error != error {
            self.observer.send_modify(|observer| observer.store_error = error);
            self.changes.send_modify(|count| *count += 1);
        }
        self.outage_notices.follow(&self.engine, &self.config);
    }

    /// The next `max_time` that the brake must enforce, because the engine cannot.
    fn next_unrecorded_limit(&self) -> Option<Timestamp> {
        self.engine.outage().and_then(|_| self.brake.with_stops(|stops| stops.next_time_limit()))
    }

    pub(super) fn look_at_host(&mut self) {
        // The engine knows better than this whether its own store works.
        let host = Host { store_error: None, ..self.observer.borrow().look() };
        if host != self.chores.host {
            self.chores.host = host.clone();
            self.inputs.push(Input::Host(host));
        }
    }

    /// It looks only when the loop is awake anyway, and tells the engine ahead of any new task.
    fn watch_for_shortage(&mut self) {
        if self.chores.looked_for_shortage.elapsed() < LOOK_EVERY {
            return;
        }
        self.chores.looked_for_shortage = Instant::now();
        let shortage = host::shortage(&self.options.home);
        if std::mem::replace(&mut self.chores.host.shortage, shortage) != shortage {
            self.inputs.push(Input::Host(self.chores.host.clone()));
        }
    }

    pub(super) fn watch_for_mending(&mut self) {
        let (chores, config) = (&mut self.chores, &self.config);
        let accounts = chores.credentials.changed(self.engine.awaiting_credentials(), |account| {
            mending::credentials(account, config)
        });
        self.inputs.extend(accounts.into_iter().map(Input::CredentialsChanged));
        let workers = chores
            .programs
            .changed(self.engine.awaiting_programs(), |worker| mending::program(worker, config));
        self.inputs.extend(workers.into_iter().map(Input::ProgramChanged));
    }

    pub(super) fn keep_awake(&mut self) {
        if let Err(error) = self.chores.awake.follow(self.engine.has_night_work()) {
            let message = format!("the machine cannot be kept awake tonight, because {error}");
            self.inputs.push(Input::Note(Kind::WorkerRemedy, message));
        }
    }

    fn tend_guardian(&mut self) {
        if self.options.supervisor != Supervisor::Guardian || self.is_down() {
            return;
        }
        match Lock::owner(&self.options.home.guardian_lock()) {
            Some(guardian) if guardian.is_suspended() => {
                guardian.signal(Signal::CONT);
            }
            Some(_) => {}
            None => match guardian::spawn(&Options { replacing: true, ..self.options.clone() }) {
                Ok(mut child) => {
                    std::thread::spawn(move || child.wait());
                    self.inputs.push(Input::Note(
                        Kind::GuardianReplaced,
                        "the guardian had gone, so another was started".to_owned(),
                    ));
                }
                Err(error) => tracing::error!(%error, "no guardian is running"),
            },
        }
    }

    /// Silence is the alarm, so nothing is due unless the fleet is healthy.
    fn heartbeat_due(&self) -> Option<Instant> {
        let (_, every) = self
            .config
            .notify
            .heartbeat
            .as_ref()
            .filter(|_| self.engine.is_healthy() && !self.chores.heartbeat_under_way)?;
        let due = self.chores.last_heartbeat.map_or(self.chores.asleep.0, |last| last + *every);
        // A slow heartbeat waits for the tick, and adds no wake-up of its own.
        (*every < TICK || due <= Instant::now()).then_some(due)
    }

    fn send_heartbeat(&mut self) {
        let is_due = self.heartbeat_due().is_some_and(|due| due <= Instant::now());
        if let Some((url, _)) = self.config.notify.heartbeat.clone().filter(|_| is_due) {
            (self.chores.last_heartbeat, self.chores.heartbeat_under_way) =
                (Some(Instant::now()), true);
            let inbox = self.inbox.clone();
            tokio::spawn(async move {
                inbox.send(Message::Heartbeat(notify::heartbeat(url).await)).await.ok()
            });
        }
    }

    pub(super) fn heartbeat_ended(&mut self, result: Result<(), notify::Error>) {
        self.chores.heartbeat_under_way = false;
        self.observer.send_modify(|observer| {
            observer.heartbeat_error = result.err().map(|error| error.to_string())
        });
    }
}
