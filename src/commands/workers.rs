//! Orders and messages for workers.

use reveille_api::view::{Status, Worker};
use reveille_api::{Command, Query};
use reveille_core::{WorkerName, WorkerState};
use serde_json::json;

use super::wait::Pace;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{aside, say};
use crate::progress::Progress;

fn find(fleet: &mut Fleet, name: &WorkerName) -> Result<Option<Worker>> {
    Ok(fleet
        .query::<Status>(Query::Status)?
        .workers
        .into_iter()
        .find(|worker| worker.name == *name))
}

fn present(fleet: &mut Fleet, name: &WorkerName, json: bool) -> Result {
    super::present(&find(fleet, name)?, json, |worker| match worker {
        Some(worker) if worker.paused && worker.state != WorkerState::Paused => {
            say(format!("{name} is {}, and will then pause", worker.state))
        }
        Some(worker) => say(format!("{name} is {}", worker.state)),
        None => say(format!("stored, for when {name} starts")),
    });
    Ok(())
}

pub(super) fn order(
    fleet: &mut Fleet,
    name: WorkerName,
    command: impl FnOnce(WorkerName) -> Command,
    json: bool,
) -> Result {
    fleet.order::<()>(command(name.clone()))?;
    present(fleet, &name, json)
}

pub(super) fn restart(fleet: &mut Fleet, name: WorkerName, now: bool, json: bool) -> Result {
    fleet.order::<()>(Command::Restart { worker: name.clone(), now })?;
    if now && super::present_unrecorded(fleet, &format!("the agent of {name} is ended"), json) {
        return Ok(());
    }
    let (mut pace, mut line) = (Pace::new(None), Progress::default());
    let under_way = |worker: Worker| worker.restarting || worker.state == WorkerState::Starting;
    while pace.next(fleet) && fleet.is_up() && find(fleet, &name)?.is_some_and(under_way) {
        line.show(|| format!("{} · waiting for {name}; --now would end its turn", pace.elapsed()));
    }
    line.clear();
    present(fleet, &name, json)
}

pub(super) fn tell(fleet: &mut Fleet, name: WorkerName, text: String, json: bool) -> Result {
    let passed_on: Option<String> = fleet.order(Command::Tell { worker: name.clone(), text })?;
    let waiting =
        passed_on.is_some() || find(fleet, &name)?.is_none_or(|worker| worker.messages_waiting > 0);
    super::present(&json!({"worker": name, "delivered": !waiting}), json, |_| {
        if waiting {
            aside(format!("stored; {name} gets it when it can take it"));
        }
    });
    Ok(())
}

pub(super) fn post(fleet: &mut Fleet, text: String, json: bool) -> Result {
    fleet.order::<()>(Command::Post { text })?;
    super::present(&json!({"posted": true}), json, |_| {});
    Ok(())
}

/// Returns once the workers have started, or stopped.
pub(super) fn switch(fleet: &mut Fleet, name: String, on: bool, only: bool, json: bool) -> Result {
    let names: Vec<WorkerName> = fleet.order(Command::Switch { name, on, only })?;
    let (mut pace, mut workers) = (Pace::new(None), Vec::new());
    let under_way = |worker: &Worker| {
        if on {
            worker.state == WorkerState::Starting
        } else {
            worker.state != WorkerState::Stopped
        }
    };
    while pace.next(fleet) {
        workers = fleet.query::<Status>(Query::Status)?.workers;
        workers.retain(|worker| names.contains(&worker.name));
        if !fleet.is_up() || !workers.iter().any(under_way) {
            break;
        }
    }
    super::present(&workers, json, |workers| {
        workers.iter().for_each(|worker| say(format!("{} is {}", worker.name, worker.state)))
    });
    Ok(())
}
