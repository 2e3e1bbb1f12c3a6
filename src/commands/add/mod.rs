//! `add`: one task, or a list of them.

mod list;

use std::fmt::Display;
use std::io;
use std::path::Path;

use reveille_api::{Command, NewTask};
use reveille_config::text_file;
use reveille_core::TaskId;
use serde_json::{Value, json};

use crate::cli::Terms;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;

pub(super) fn new_task(text: String, terms: &Terms) -> NewTask {
    let (queue, worker) =
        (terms.queue.as_deref().map(Into::into), terms.worker.as_deref().map(Into::into));
    NewTask {
        text,
        queue,
        key: terms.key.clone(),
        priority: terms.priority,
        after: terms.after.clone(),
        worker,
        verify: terms.verify.clone(),
    }
}

pub(super) fn submit(fleet: &mut Fleet, task: NewTask) -> Result<TaskId> {
    let [id] = fleet.order(Command::Add(vec![task]))?;
    Ok(id)
}

pub(super) fn one(fleet: &mut Fleet, task: NewTask, json: bool) -> Result {
    let id = submit(fleet, task)?;
    super::present(&json!({"id": id}), json, |_| print::say(id.to_string()));
    mention_if_down(fleet);
    Ok(())
}

/// Adds every task of a list, or none.
pub(super) fn many(fleet: &mut Fleet, file: &Path, terms: &Terms, json: bool) -> Result {
    let text = if file == Path::new("-") {
        text_file::read_from(io::stdin())
    } else {
        text_file::read(file)
    };
    let text = text.map_err(|error| Exit::usage(format!("{}: {error}", file.display())))?;
    let bad_line = |number: usize, why: &dyn Display| {
        Exit::usage(format!(
            "{}:{number}: line {number}: {why}\nNothing was added.",
            file.display()
        ))
    };
    let (mut numbers, mut tasks) = (Vec::new(), Vec::new());
    for (number, task) in list::parse(&text) {
        tasks.push(with_flags(task.map_err(|error| bad_line(number, &error))?, terms));
        numbers.push(number);
    }
    let ids: Vec<TaskId> = fleet.order(Command::Add(tasks)).map_err(|error| {
        match error.item.and_then(|item| numbers.get(item)) {
            Some(number) => bad_line(*number, &error.message),
            None => error.into(),
        }
    })?;
    let objects: Vec<Value> = ids.iter().map(|id| json!({"id": id})).collect();
    super::present(&objects, json, |_| ids.iter().for_each(|id| print::say(id.to_string())));
    mention_if_down(fleet);
    Ok(())
}

/// Flags give what a line leaves out.
fn with_flags(task: NewTask, terms: &Terms) -> NewTask {
    let flags = new_task(String::new(), terms);
    NewTask {
        queue: task.queue.or(flags.queue),
        priority: task.priority.or(flags.priority),
        worker: task.worker.or(flags.worker),
        verify: task.verify.or(flags.verify),
        after: [task.after, flags.after].concat(),
        ..task
    }
}

/// Only on a terminal, because a script may treat anything on stderr as a failure.
fn mention_if_down(fleet: &Fleet) {
    if print::columns(io::stderr()).is_some() && !fleet.is_up() {
        print::aside("note: the daemon is not running; `reveille up` starts the work");
    }
}
