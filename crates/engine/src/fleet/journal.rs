//! Reading a holder's journal, and giving its worker what that shows.

use std::time::Duration;

use reveille_agents::Out;
use reveille_core::action::Grounds;
use reveille_core::observation::{Exit, OverMemory, Report, Vitals};
use reveille_core::{Kind, LaunchId, Observation, Timestamp, WorkerName};
use reveille_holder::protocol::{self, Entry, Position, Record, Stream};
use reveille_store::Result;
use serde::Deserialize;

use super::Fleet;
use super::link::CaughtUp;
use crate::transaction::Transaction;

pub(crate) fn attached(
    fleet: &mut Fleet,
    name: &WorkerName,
    end: Position,
    tx: &mut Transaction,
) -> Result<()> {
    detached(fleet, name, tx.now());
    let is_wanted =
        fleet.workers.edit_from_journal(name).is_some_and(|member| member.link.attached(end));
    if is_wanted { catch_up(fleet, name, tx) } else { Ok(()) }
}

pub(crate) fn detached(fleet: &mut Fleet, name: &WorkerName, now: Timestamp) {
    if let Some(member) = fleet.workers.edit_from_journal(name)
        && member.link.detached()
    {
        member.worker.lose_contact(now);
        fleet.workers.schedule_advance(name);
    }
}

pub(crate) fn read(
    fleet: &mut Fleet,
    name: &WorkerName,
    record: Record,
    tx: &mut Transaction,
) -> Result<()> {
    if let Some(entry) =
        fleet.workers.edit_from_journal(name).and_then(|member| member.link.read(record))
    {
        observe(fleet, name, entry, tx)?;
    }
    catch_up(fleet, name, tx)
}

pub(crate) fn unlaunchable(
    fleet: &mut Fleet,
    name: &WorkerName,
    launch: LaunchId,
    why: String,
    tx: &mut Transaction,
) -> Result<()> {
    if fleet.workers.get(name).is_some_and(|worker| worker.launch() == Some(launch)) {
        observe(fleet, name, Entry::Exited(protocol::Exit::NotStarted(why)), tx)?;
    }
    Ok(())
}

/// The agent may have reported or ended its turn before it was halted, so the worker is told of
/// the halt only when the journal reaches the agent's exit.
pub(crate) fn expect_halt(fleet: &mut Fleet, name: &WorkerName, grounds: Grounds) {
    if let Some(member) = fleet.workers.edit(name) {
        member.link.expect_halt(member.worker.warrant_to_halt(grounds));
    }
}

fn catch_up(fleet: &mut Fleet, name: &WorkerName, tx: &mut Transaction) -> Result<()> {
    let Some(found) =
        fleet.workers.edit_from_journal(name).and_then(|member| member.link.catch_up())
    else {
        return Ok(());
    };
    fleet.workers.edit(name).into_iter().for_each(|member| member.worker.regain_contact(tx.now()));
    match found {
        CaughtUp::Known => Ok(()),
        CaughtUp::LaunchIsLost => observe(fleet, name, Entry::Exited(protocol::Exit::Lost), tx),
    }
}

fn observe(fleet: &mut Fleet, name: &WorkerName, entry: Entry, tx: &mut Transaction) -> Result<()> {
    if let Entry::StaleReport { report } = entry {
        let refuse = |worker: &reveille_core::Worker| {
            worker.refuse_report(None, &read_report(report), &mut tx.log)
        };
        fleet.workers.edit(name).map(|member| &member.worker).map(refuse);
        return Ok(());
    }
    let Some(member) = fleet.workers.edit_from_journal(name) else { return Ok(()) };
    let task = member.worker.lease().map(|lease| lease.task);
    let halted = member.link.halted_under();
    let Some(codec) = member.link.codec() else { return Ok(()) };
    let mut out = Out::default();
    match entry {
        Entry::Checkpoint(Some(_)) | Entry::Applied | Entry::StaleReport { .. } => return Ok(()),
        // The launch has exited, and that record has been trimmed. Only a restored store can miss it.
        Entry::Checkpoint(None) => codec.exited(Exit::Lost, &mut out),
        Entry::Started(process) => codec.started(process.pid, &mut out),
        Entry::Output { stream, text, cut } => {
            match stream {
                Stream::Stdout => {
                    text.split_inclusive('\n').for_each(|line| codec.stdout(line, &mut out))
                }
                Stream::Stderr => codec.stderr(&text, &mut out),
            }
            if cut {
                let mib = protocol::LINE_BYTES >> 20;
                let message = format!("a line of output was over {mib} MiB, and was cut");
                tx.log.record(Kind::OutputCut, message).worker(name).task(task);
            }
        }
        Entry::Report { lease, report } => {
            let lease = lease.and_then(|lease| serde_json::from_value(lease).ok());
            out.observations.push(match OverMemory::deserialize(&report) {
                Ok(OverMemory { over_memory }) => Observation::OverMemory(over_memory),
                Err(_) => Observation::Reported { lease, report: read_report(report) },
            });
        }
        Entry::Vitals { cpu_ms, suspended } => {
            let cpu = Duration::from_millis(cpu_ms);
            out.observations.push(Observation::Vitals(Vitals { cpu, suspended }));
        }
        Entry::Swept { ended } => out.observations.push(Observation::Swept { ended }),
        Entry::Exited(exit) => codec.exited(read_exit(exit), &mut out),
    }
    member.link.keep_output(&mut out, name, task, tx)?;
    if out.observations.is_empty() {
        return Ok(());
    }
    fleet.step(name, None, tx, |worker, step| {
        for mut observation in out.observations {
            if step.queue.repo.is_some() {
                crate::secrets::remove_from_summary(&mut observation);
            }
            if let (Observation::Exited { .. }, Some(warrant)) = (&observation, halted) {
                worker.halted(warrant, step);
            }
            worker.observe(observation, step);
        }
    })?;
    fleet.workers.schedule_advance(name);
    Ok(())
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
