//! The commands that add tasks: `add`, `plan` and `followup`.

mod files;
pub(super) mod list;

use std::io;
use std::path::PathBuf;

use reveille_api::view::Task;
use reveille_api::{Command, Error, NewTask, Query};
use reveille_core::{TaskId, TaskState};
use serde_json::json;

use super::place;
use crate::cli::Terms;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside};

pub(super) fn new_task(text: String, terms: Terms) -> NewTask {
    let Terms { project, queue, key, priority, after, worker, verify, model, base } = terms;
    let (queue, worker, model) = (
        queue.as_deref().map(Into::into),
        worker.as_deref().map(Into::into),
        model.as_deref().map(Into::into),
    );
    NewTask {
        text,
        project,
        queue,
        key,
        priority,
        after,
        worker,
        verify,
        model,
        base,
        ..NewTask::default()
    }
}

pub(super) struct Added {
    pub(super) ids: Vec<TaskId>,
    /// What was not done as it was asked.
    pub(super) notes: Vec<String>,
}

impl Added {
    fn mention(&self, fleet: &Fleet) {
        self.notes.iter().for_each(|note| aside(format!("note: {note}")));
        // Only on a terminal, because a script may treat anything on stderr as a failure.
        if print::columns(io::stderr()).is_some() && !fleet.is_up() {
            aside("note: the daemon is not running; `reveille up` starts the work");
        }
    }
}

fn submit_all(fleet: &mut Fleet, tasks: &[NewTask]) -> std::result::Result<Added, Error> {
    let has_keys = tasks.iter().any(|task| task.key.is_some());
    let latest =
        has_keys.then(|| fleet.query::<Vec<Task>>(Query::Latest { count: 1 }).ok()).flatten();
    let mut newest = latest.and_then(|mut tasks| tasks.pop()).map(|task| task.id);
    let (ids, mut notes): (Vec<TaskId>, _) =
        (fleet.order(Command::Add(tasks.to_vec()))?, Vec::new());
    for (task, &id) in tasks.iter().zip(&ids) {
        let may_be_old = newest.is_some_and(|newest| id <= newest);
        if task.key.is_some() && may_be_old || task.follows.is_some() {
            // The tasks are stored, so a failure here must not be taken for a refusal.
            notes.extend(
                fleet.query(Query::Task(id)).ok().and_then(|stored| surprise(task, &stored)),
            );
        }
        newest = newest.max(Some(id));
    }
    Ok(Added { ids, notes })
}

fn surprise(asked: &NewTask, stored: &Task) -> Option<String> {
    let id = stored.id;
    if stored.text != asked.text {
        return Some(format!(
            "task {id} has that key already, so the new text was ignored; `reveille edit {id}` changes a task that has not started"
        ));
    }
    let earlier = stored.follows.as_ref().filter(|follows| follows.resumed == Some(false))?.task;
    Some(format!(
        "task {earlier} has no conversation that can be resumed, so the agent will be given its text, its result and its diff"
    ))
}

/// A task that names no project is for that of the current directory.
pub(super) fn submit(fleet: &mut Fleet, task: NewTask) -> Result<(TaskId, Added)> {
    let mut tasks = [task];
    let note = place::assign(fleet, &mut tasks)?;
    let mut added = submit_all(fleet, &tasks)?;
    added.notes.extend(note);
    Ok((*added.ids.first().ok_or(Exit::failure("the daemon gave no id"))?, added))
}

pub(super) fn one(fleet: &mut Fleet, task: NewTask, json: bool) -> Result {
    let (id, added) = submit(fleet, task)?;
    super::present(&json!({"id": id}), json, |_| print::say(id.to_string()));
    added.mention(fleet);
    Ok(())
}

pub(super) fn with_files(
    fleet: &mut Fleet,
    text: Option<String>,
    files: &[PathBuf],
    terms: Terms,
    json: bool,
) -> Result {
    let text = files::with_files(text, files, &fleet.home)?;
    one(fleet, new_task(text, terms), json)
}

/// With `wait`, it shows the plan once that is done.
pub(super) fn plan(fleet: &mut Fleet, goal: NewTask, wait: bool, json: bool) -> Result {
    let goal = NewTask { is_plan: true, ..goal };
    if !wait {
        return one(fleet, goal, json);
    }
    let (id, added) = submit(fleet, goal)?;
    added.mention(fleet);
    let is_done = super::run::follow(fleet, id, None)?.state == TaskState::Done;
    super::show::show(fleet, id, json)?;
    if is_done { Ok(()) } else { Err(Exit::FAILED) }
}
