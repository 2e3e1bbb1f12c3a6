//! Orders and messages for workers.

use std::collections::BTreeSet;

use reveille_api::view::{Status, Task, Worker};
use reveille_api::{Command, Query, Subject};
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

/// The name of a table with `count` stands for all of its workers.
pub(super) fn named(fleet: &mut Fleet, names: &[String]) -> Vec<WorkerName> {
    // An order that stops work must get through even if the store cannot be read.
    let known = reveille_daemon::applied::load(&fleet.home).unwrap_or_default().settings.workers;
    let shown = fleet.poll::<Status>(Query::Status).ok().flatten().map(|status| status.workers);
    let all = BTreeSet::from_iter(
        known.into_keys().chain(shown.into_iter().flatten().map(|its| its.name)),
    );
    let meant = |name: &String| {
        let numbered =
            Vec::from_iter(all.iter().filter(|worker| worker.is_meant_by(name)).cloned());
        if numbered.is_empty() || all.contains(name.as_str()) {
            vec![name.as_str().into()]
        } else {
            numbered
        }
    };
    names.iter().flat_map(meant).collect()
}

pub(super) fn message(subject: Subject, text: String) -> Command {
    match subject {
        Subject::Task(task) => Command::TellTask { task, text },
        Subject::Worker(worker) => Command::Tell { worker, text },
    }
}

pub(super) fn tell(fleet: &mut Fleet, subject: Subject, text: String, json: bool) -> Result {
    let passed_on: Option<String> = fleet.order(message(subject.clone(), text))?;
    let (mut answer, waits) = match subject {
        Subject::Task(id) => {
            let is_waiting = fleet.query::<Task>(Query::Task(id))?.messages_waiting > 0;
            (
                json!({"task": id}),
                is_waiting.then(|| format!("task {id} gets it when its agent can take it")),
            )
        }
        Subject::Worker(name) => {
            let worker = if passed_on.is_some() { None } else { find(fleet, &name)? };
            let when = match &worker {
                Some(worker) if worker.messages_waiting == 0 => None,
                Some(worker) if worker.agent.as_str() == "command" && !worker.queues.is_empty() => {
                    Some(
                        "with its next task, whichever that is; `reveille tell ID` is for one task",
                    )
                }
                Some(_) | None => Some("when it can take it"),
            };
            (json!({"worker": name}), when.map(|when| format!("{name} gets it {when}")))
        }
    };
    answer["delivered"] = waits.is_none().into();
    super::present(&answer, json, |_| {
        waits.iter().for_each(|waits| aside(format!("stored; {waits}")))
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
