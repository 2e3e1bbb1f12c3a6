//! Reading a holder's journal.

use std::time::Duration;

use reveille_agents::Out;
use reveille_core::observation::{Exit, Report, Vitals};
use reveille_core::{Kind, LaunchId, Observation, WorkerName};
use reveille_holder::protocol::{self, Entry, Position, Record, Stream};
use reveille_store::Result;

use super::Batch;
use crate::fleet::Contact;

/// Output that changes nothing is still acknowledged this often, so that the journal never fills.
const SAVE_EVERY_BYTES: usize = 64 * 1024;
/// What a record takes in the journal besides its text.
const RECORD_BYTES: usize = 128;

impl Batch<'_> {
    pub(super) fn attached(&mut self, name: &WorkerName, end: Position) -> Result<()> {
        self.detached(name);
        let Some(seat) =
            self.fleet.seats.get_mut(name).filter(|seat| seat.contact == Contact::Sought)
        else {
            return Ok(());
        };
        seat.contact = Contact::CatchingUp { end };
        // The acknowledgement that would let a full journal move may have been lost with the connection.
        seat.acknowledged = Position::default();
        self.unsaved.insert(name.clone());
        self.catch_up(name)
    }

    pub(super) fn detached(&mut self, name: &WorkerName) {
        let Some(seat) = self.fleet.seats.get_mut(name) else { return };
        if matches!(seat.contact, Contact::CatchingUp { .. } | Contact::Live) {
            seat.contact = Contact::Sought;
            seat.worker.lose_contact(self.now);
            self.stir(name);
        }
    }

    fn catch_up(&mut self, name: &WorkerName) -> Result<()> {
        let Some(seat) = self.fleet.seats.get_mut(name) else { return Ok(()) };
        let Contact::CatchingUp { end } = seat.contact else { return Ok(()) };
        if seat.link.read < end {
            return Ok(());
        }
        seat.contact = Contact::Live;
        seat.worker.regain_contact(self.now);
        // A power loss can take a whole launch out of the journal.
        let forgotten = seat.link.run.as_mut().is_some_and(|run| {
            run.sent = 0;
            end.launch < run.launch.0 && run.applied > 0
        });
        self.unsaved.insert(name.clone());
        self.stir(name);
        if forgotten { self.decode(name, Entry::Exited(protocol::Exit::Lost)) } else { Ok(()) }
    }

    pub(super) fn record(
        &mut self,
        name: &WorkerName,
        Record { at, applied, entry }: Record,
    ) -> Result<()> {
        let Some(seat) = self.fleet.seats.get_mut(name) else { return Ok(()) };
        // Without a greeting first, this may be from the middle of a stream whose start was dropped.
        if !matches!(seat.contact, Contact::CatchingUp { .. } | Contact::Live) {
            return Ok(());
        }
        seat.unsaved_bytes +=
            RECORD_BYTES + if let Entry::Output { text, .. } = &entry { text.len() } else { 0 };
        if seat.unsaved_bytes >= SAVE_EVERY_BYTES {
            seat.acknowledged = Position::default();
            self.unsaved.insert(name.clone());
        }
        if at <= seat.link.read {
            return Ok(());
        }
        seat.link.read = at;
        let run = seat.link.run.as_mut().filter(|run| run.launch.0 == at.launch);
        match (run, entry) {
            (_, Entry::StaleReport { report }) => {
                seat.worker.refuse_report(None, &read_report(report), &mut self.log);
                self.unsaved.insert(name.clone());
            }
            (Some(run), entry) => {
                run.confirm(applied);
                self.decode(name, entry)?;
            }
            (None, _) => {}
        }
        self.catch_up(name)
    }

    pub(super) fn unlaunchable(
        &mut self,
        name: &WorkerName,
        launch: LaunchId,
        why: String,
    ) -> Result<()> {
        let is_current =
            self.fleet.seats.get(name).is_some_and(|seat| seat.worker.launch() == Some(launch));
        if is_current {
            self.decode(name, Entry::Exited(protocol::Exit::NotStarted(why)))
        } else {
            Ok(())
        }
    }

    fn decode(&mut self, name: &WorkerName, entry: Entry) -> Result<()> {
        let Some(seat) = self.fleet.seats.get_mut(name) else { return Ok(()) };
        let Some(codec) = seat.link.run.as_mut().map(|run| run.session.codec()) else {
            return Ok(());
        };
        let task = seat.worker.lease().map(|lease| lease.task);
        let mut out = Out::default();
        match entry {
            Entry::Checkpoint(_) | Entry::Applied | Entry::StaleReport { .. } => return Ok(()),
            Entry::Started(process) => codec.started(process.pid, &mut out),
            Entry::Output { stream, text, cut } => {
                match stream {
                    Stream::Stdout => {
                        text.split_inclusive('\n').for_each(|line| codec.stdout(line, &mut out))
                    }
                    Stream::Stderr => codec.stderr(&text, &mut out),
                }
                if cut {
                    let message = format!(
                        "a line of output was over {} MiB, and was cut",
                        protocol::LINE_BYTES >> 20
                    );
                    self.log.record(Kind::OutputCut, message).worker(name).task(task);
                }
            }
            Entry::Report { lease, report } => {
                let lease = lease.and_then(|lease| serde_json::from_value(lease).ok());
                out.observations.push(Observation::Reported { lease, report: read_report(report) });
            }
            Entry::Vitals { cpu_ms, suspended } => {
                out.observations.push(Observation::Vitals(Vitals {
                    cpu: Duration::from_millis(cpu_ms),
                    suspended,
                }));
            }
            Entry::Swept { ended } => out.observations.push(Observation::Swept { ended }),
            Entry::Exited(exit) => {
                self.unsaved.insert(name.clone());
                codec.exited(read_exit(exit), &mut out);
            }
        }
        self.keep_output(name, task, &mut out)?;
        self.visited.insert(name.clone());
        if !out.observations.is_empty() {
            self.step(name, None, |worker, step| {
                out.observations.into_iter().for_each(|seen| worker.observe(seen, step))
            })?;
            self.stir(name);
        }
        Ok(())
    }
}

/// A report that this version cannot read must not pass for success.
fn read_report(report: serde_json::Value) -> Report {
    serde_json::from_value(report)
        .unwrap_or_else(|error| Report::Fail(format!("the report could not be read: {error}")))
}

fn read_exit(exit: protocol::Exit) -> Exit {
    match exit {
        protocol::Exit::Code(code) => Exit::Code(code),
        protocol::Exit::Signal(signal) => Exit::Signal(signal),
        protocol::Exit::Lost => Exit::Lost,
        protocol::Exit::NotStarted(why) => Exit::NotStarted(why),
    }
}
