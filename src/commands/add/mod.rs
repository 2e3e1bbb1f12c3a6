//! `add`.

use std::io;
use std::path::Path;

use reveille_api::{Command, NewTask};
use reveille_config::text_file;
use reveille_core::TaskId;
use reveille_core::text::suggest;
use serde_json::{Value, json};

use crate::cli::Terms;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;

const FIELDS: [(&str, &str); 6] = [
    ("text", "a string"),
    ("queue", "a string"),
    ("key", "a string"),
    ("priority", "a whole number"),
    ("after", "a list of ids, each a string"),
    ("worker", "a string"),
];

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

/// Flags give what a line leaves out.
pub(super) fn many(fleet: &mut Fleet, file: &Path, terms: &Terms, json: bool) -> Result {
    let text = if file == Path::new("-") {
        text_file::read_from(io::stdin())
    } else {
        text_file::read(file)
    };
    let text = text.map_err(|why| Exit::usage(format!("{}: {why}", file.display())))?;
    let mistake = |number: usize, why: &str| {
        Exit::usage(format!(
            "{}:{number}: line {number}: {why}\nNothing was added.",
            file.display()
        ))
    };
    let (mut numbers, mut tasks) = (Vec::new(), Vec::new());
    // Files that were joined end to end each bring their own byte order mark.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    for (line, number) in lines.zip(1..).filter(|(line, _)| !line.is_empty()) {
        let (task, flags) =
            (parse(line).map_err(|why| mistake(number, &why))?, new_task(String::new(), terms));
        let (queue, priority, worker) = (
            task.queue.or(flags.queue),
            task.priority.or(flags.priority),
            task.worker.or(flags.worker),
        );
        tasks.push(NewTask {
            queue,
            priority,
            worker,
            after: [task.after, flags.after].concat(),
            ..task
        });
        numbers.push(number);
    }
    let ids: Vec<TaskId> = fleet.order(Command::Add(tasks)).map_err(|error| {
        match error.item.and_then(|item| numbers.get(item)) {
            Some(number) => mistake(*number, &error.message),
            None => error.into(),
        }
    })?;
    let objects: Vec<Value> = ids.iter().map(|id| json!({"id": id})).collect();
    super::present(&objects, json, |_| ids.iter().for_each(|id| print::say(id.to_string())));
    mention_if_down(fleet);
    Ok(())
}

fn parse(line: &str) -> std::result::Result<NewTask, String> {
    const SHAPE: &str = r#"write each task on one line, like {"text": "…"}"#;
    let value: Value = serde_json::from_str(line)
        .map_err(|error| format!("this is not JSON, at column {}; {SHAPE}", error.column()))?;
    let fields = value.as_object().ok_or(format!("this is not an object; {SHAPE}"))?;
    for (name, value) in fields {
        let known = FIELDS.iter().find(|(field, _)| field == name);
        let (_, wanted) = known.ok_or_else(|| {
            format!("unknown field {name:?}; {}", suggest(name, FIELDS.map(|(field, _)| field)))
        })?;
        let alone: Value = [("text", &json!("")), (name, value)]
            .into_iter()
            .map(|(name, value)| (name, value.clone()))
            .collect();
        serde_json::from_value::<NewTask>(alone)
            .map_err(|_| format!("`{name}` must be {wanted}"))?;
    }
    serde_json::from_value(value).map_err(|_| format!("there is no `text`; {SHAPE}"))
}

/// Scripts take the id from stdout, and may treat anything on stderr as trouble.
fn mention_if_down(fleet: &Fleet) {
    if print::columns(io::stderr()).is_some() && !fleet.is_up() {
        print::aside("note: the daemon is not running; `reveille up` starts the work");
    }
}
