//! Listing tasks, and deciding about them.

use std::io;

use reveille_api::view::Task;
use reveille_api::{Command, Error, Query, Subject};
use reveille_core::task::Decision;
use reveille_core::text::counted;
use reveille_core::{ModelName, TaskId, TaskState};
use serde_json::json;

use super::place;
use super::several::{for_each, ids_and_text};
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, say};

pub(super) fn list(
    fleet: &mut Fleet,
    state: Option<TaskState>,
    project: Option<&str>,
    json: bool,
) -> Result {
    let (only, has_many) = (place::filter(fleet, project)?, !json && place::has_many(fleet));
    let room =
        print::columns(io::stdout()).map_or(100, |columns| columns.saturating_sub(50).max(24));
    let mut rows = vec![
        [
            "ID",
            "STATE",
            if has_many { "PROJECT/QUEUE" } else { "QUEUE" },
            "WORKER",
            "SINCE",
            "TEXT",
        ]
        .map(str::to_owned),
    ];
    let (mut after, mut opening) = (TaskId(0), '[');
    loop {
        let page: Vec<Task> = fleet.query(Query::Tasks { state, after, brief: !json })?;
        let Some(last) = page.last() else { break };
        after = last.id;
        for task in
            page.into_iter().filter(|task| only.as_ref().is_none_or(|only| *only == task.project))
        {
            if json {
                // A page at a time, so that a million tasks are never all in memory.
                print::emit(&format!(
                    "{}{}",
                    std::mem::replace(&mut opening, ','),
                    print::to_json(&task)
                ));
            } else {
                let worker = task.worker.as_ref().map_or("-".to_owned(), ToString::to_string);
                let (age, text) = (print::age(task.since), marked(&task, room));
                rows.push([
                    task.id.to_string(),
                    task.state.to_string(),
                    if has_many {
                        format!("{}/{}", task.project, task.queue)
                    } else {
                        task.queue.to_string()
                    },
                    worker,
                    age,
                    text,
                ]);
            }
        }
    }
    match json {
        true => say(if opening == '[' { "[]" } else { "]" }),
        false if rows.len() == 1 => print::aside("no tasks"),
        false => print::table(&rows),
    }
    Ok(())
}

/// One line of a task's text, after the kinds of its concerns. Those are never cut.
fn marked(task: &Task, room: usize) -> String {
    let mut kinds: Vec<&str> = task.concerns.iter().map(|concern| concern.kind.as_str()).collect();
    kinds.dedup();
    kinds.extend(task.plan.is_some().then_some("plan"));
    let mark = if kinds.is_empty() { String::new() } else { format!("[{}] ", kinds.join(", ")) };
    format!("{mark}{}", print::one_line(&task.text, room.saturating_sub(mark.len()).max(24)))
}

pub(super) fn cancel(fleet: &mut Fleet, id: TaskId, json: bool) -> Result {
    fleet.order::<()>(Command::Cancel(id))?;
    if super::present_unrecorded(fleet, &format!("task {id} is stopped"), json) {
        return Ok(());
    }
    present_state(fleet, id, json)
}

/// `words` are ids, and then any note.
pub(super) fn retry(
    fleet: &mut Fleet,
    words: Vec<String>,
    model: Option<&str>,
    json: bool,
) -> Result {
    let ((ids, note), model) = (ids_and_text(words)?, model.map(ModelName::from));
    if ids.is_empty() {
        return Err(Error::invalid("give the id of a task; `reveille tasks` lists them").into());
    }
    for_each(ids, |task| {
        let command = match (note.clone(), model.clone()) {
            (None, None) => Command::Retry(task),
            (note, model) => Command::RetryWith { task, note, model },
        };
        change(fleet, task, command, json)
    })
}

pub(super) fn retry_queue(
    fleet: &mut Fleet,
    queue: &str,
    project: Option<String>,
    json: bool,
) -> Result {
    let full_name = match project {
        _ if queue.contains('/') => queue.to_owned(),
        Some(project) => format!("{project}/{queue}"),
        None => {
            place::current(fleet)?.map_or(queue.to_owned(), |project| format!("{project}/{queue}"))
        }
    };
    let ids: Vec<TaskId> = fleet.order(Command::RetryQueue(full_name[..].into()))?;
    super::present(&json!({"queue": queue, "retried": ids}), json, |_| {
        say(format!("retried {} of queue {queue}", counted(ids.len(), "failed task")))
    });
    Ok(())
}

pub(super) fn approve_commit(
    fleet: &mut Fleet,
    subjects: &[String],
    commit: String,
    json: bool,
) -> Result {
    let [task] = subjects else {
        return Err(Error::invalid("--commit names the work of one task; give one id").into());
    };
    let task = task.parse().map_err(Error::invalid)?;
    change(fleet, task, Command::ApproveCommit { task, commit }, json)
}

pub(super) fn change(fleet: &mut Fleet, id: TaskId, command: Command, json: bool) -> Result {
    fleet.order::<()>(command)?;
    present_state(fleet, id, json)
}

pub(super) fn present_state(fleet: &mut Fleet, id: TaskId, json: bool) -> Result {
    super::present(&fleet.query(Query::Task(id))?, json, |task: &Task| {
        // What was decided about a plan that is done was decided about its tasks.
        let planned = task.plan.iter().flatten().filter(|_| task.state == TaskState::Done);
        for Task { id, state, .. } in [task].into_iter().chain(planned) {
            say(format!("task {id} is {state}"));
        }
    });
    Ok(())
}

pub(super) fn decide_all(
    fleet: &mut Fleet,
    subjects: Vec<Subject>,
    decision: &Decision,
    json: bool,
) -> Result {
    for_each(subjects, |subject| {
        let command = Command::Decide { subject: subject.clone(), decision: decision.clone() };
        match subject {
            Subject::Task(id) => change(fleet, id, command, json),
            Subject::Worker(name) => super::workers::order(fleet, name, |_| command, json),
        }
    })
}
