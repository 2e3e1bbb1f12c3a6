//! `attach`: watching an agent, and talking to it.

use std::io::{self, BufRead};
use std::os::unix::process::CommandExt;

use reveille_api::view::{Status, Task, Worker};
use reveille_api::{Query, Subject};
use reveille_panes::Location;

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::aside;

pub(super) fn attach(fleet: &mut Fleet, subject: Subject, json: bool) -> Result {
    let is_it = |worker: &Worker| match &subject {
        Subject::Task(id) => worker.task == Some(*id),
        Subject::Worker(name) => worker.name == *name,
    };
    let worker = fleet.query::<Status>(Query::Status)?.workers.into_iter().find(is_it);
    if let Some(Worker { name, .. }) = worker.filter(|worker| worker.in_pane) {
        let missing =
            || Exit::failure(format!("{name} has no pane now; `reveille why {name}` says why"));
        let location = Location::load(&fleet.home.worker(&name))
            .filter(Location::has_server)
            .ok_or_else(missing)?;
        let error = location.tmux().command().args(["attach-session", "-t", &location.pane]).exec();
        return Err(Exit::failure(format!("tmux cannot be run: {error}")));
    }
    let whom = match &subject {
        Subject::Task(id) if fleet.query::<Task>(Query::Task(*id))?.state.is_finished() => {
            return Err(Exit::failure(format!(
                "task {id} has finished; `reveille logs {id}` shows what was said"
            )));
        }
        Subject::Task(id) => format!("task {id}"),
        Subject::Worker(name) => {
            fleet.query::<serde_json::Value>(Query::Transcript {
                worker: name.clone(),
                after: None,
                last: 1,
            })?;
            name.to_string()
        }
    };
    aside(format!("Each line that you type is sent to {whom}. Ctrl-D leaves, and it carries on."));
    let (mut follower, followed) = (fleet.again(), subject.clone());
    std::thread::spawn(move || {
        if super::log::transcript(&mut follower, followed, 30, true, json).is_ok() {
            aside(format!("{whom} has finished; Ctrl-D leaves"));
        }
    });
    for line in io::stdin().lock().lines() {
        let text = line?;
        if !text.trim().is_empty()
            && let Err(error) =
                fleet.order::<Option<String>>(super::workers::message(subject.clone(), text))
        {
            aside(format!("error: {error}"));
        }
    }
    Ok(())
}
