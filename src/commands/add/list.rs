//! `add --from`: all of a list of tasks, or none.

use std::io;
use std::path::Path;

use reveille_api::{Command, NewTask};
use reveille_config::text_file;
use reveille_core::TaskId;
use reveille_core::text::counted;
use reveille_lists::{Entry, List};
use serde_json::{Value, json};

use crate::commands::{place, present};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside, say};

/// A list that has been read, with what the flags give where it is silent.
pub(in crate::commands) struct Batch {
    /// What to call it in an error.
    source: String,
    lines: Vec<usize>,
    tasks: Vec<NewTask>,
    ticked: usize,
    /// What its author may not expect.
    notes: Vec<String>,
}

impl Batch {
    pub(in crate::commands) fn parse(
        fleet: &mut Fleet,
        source: &str,
        text: &str,
        flags: &NewTask,
    ) -> Result<Self> {
        let List { entries, ticked, doubtful } = reveille_lists::parse(text)
            .map_err(|error| bad_line(source, error.line, &error.problem))?;
        let (lines, mut tasks): (_, Vec<_>) = entries
            .into_iter()
            .map(|Entry { line, task }| (line, with_flags(task, flags.clone())))
            .unzip();
        let left_out = doubtful.iter().map(|line| {
            format!("{source}:{line}: this is in no task, as it is ticked, or is code that is not indented under an item")
        });
        let notes = place::assign(fleet, &mut tasks)?.into_iter().chain(left_out).collect();
        Ok(Self { source: source.to_owned(), lines, tasks, ticked, notes })
    }

    pub(in crate::commands) fn add(&self, fleet: &mut Fleet) -> Result<super::Added> {
        let mut added =
            super::submit_all(fleet, &self.tasks).map_err(|error| self.locate(error))?;
        added.notes.extend(self.notes.clone());
        Ok(added)
    }

    /// The tasks in the order in which they would be added. Each names by their lines those that it comes after.
    pub(in crate::commands) fn try_out(&self, fleet: &mut Fleet) -> Result<Vec<Value>> {
        let order: Vec<usize> = fleet
            .order(Command::CheckAdd(self.tasks.clone()))
            .map_err(|error| self.locate(error))?;
        let show = |at: usize| {
            let task = &self.tasks[at];
            let mut shown = json!(NewTask { after_entries: Vec::new(), ..task.clone() });
            shown["line"] = self.lines[at].into();
            shown["after_lines"] =
                task.after_entries.iter().map(|entry| self.lines[*entry]).collect();
            shown
        };
        Ok(order.into_iter().map(show).collect())
    }

    fn locate(&self, error: reveille_api::Error) -> Exit {
        match error.item.and_then(|item| self.lines.get(item)) {
            Some(line) => bad_line(&self.source, *line, &error.message),
            None => error.into(),
        }
    }
}

fn bad_line(source: &str, line: usize, why: &dyn std::fmt::Display) -> Exit {
    Exit::usage(format!("{source}:{line}: line {line}: {why}\nNothing was added."))
}

fn with_flags(task: NewTask, flags: NewTask) -> NewTask {
    NewTask {
        project: task.project.or(flags.project),
        queue: task.queue.or(flags.queue),
        priority: task.priority.or(flags.priority),
        worker: task.worker.or(flags.worker),
        verify: task.verify.or(flags.verify),
        model: task.model.or(flags.model),
        base: task.base.or(flags.base),
        after: [task.after, flags.after].concat(),
        ..task
    }
}

pub(in crate::commands) fn from_file(
    fleet: &mut Fleet,
    file: &Path,
    flags: &NewTask,
    dry_run: bool,
    json: bool,
) -> Result {
    let text = if file == Path::new("-") {
        text_file::read_from(io::stdin())
    } else {
        text_file::read(file)
    };
    let text = text.map_err(|error| Exit::usage(format!("{}: {error}", file.display())))?;
    let batch = Batch::parse(fleet, &file.display().to_string(), &text, flags)?;
    let left_out = format!("{} left out", counted(batch.ticked, "ticked item"));
    if dry_run {
        present(&batch.try_out(fleet)?, json, |tasks| {
            tasks.iter().for_each(describe);
            say(format!(
                "{} to add, and {left_out}. Nothing was added.",
                counted(tasks.len(), "task")
            ));
        });
        batch.notes.iter().for_each(|note| aside(format!("note: {note}")));
        return Ok(());
    }
    let added = batch.add(fleet)?;
    let objects: Vec<Value> = added.ids.iter().map(|id| json!({"id": id})).collect();
    present(&objects, json, |_| added.ids.iter().map(TaskId::to_string).for_each(say));
    if added.ids.is_empty() && batch.ticked > 0 {
        aside(format!("note: nothing was added, and {left_out}"));
    }
    added.mention(fleet);
    Ok(())
}

fn describe(task: &Value) {
    let list = |field: &str| task[field].as_array().into_iter().flatten();
    let after = list("after").map(|id| format!("task {}", id.as_str().unwrap_or_default()));
    let after: Vec<String> =
        after.chain(list("after_lines").map(|line| format!("line {line}"))).collect();
    let mut heading = vec![format!("line {}", task["line"])];
    heading.extend((!after.is_empty()).then(|| format!("after {}", after.join(" and "))));
    for field in ["queue", "priority", "model", "base", "verify"] {
        let value = Some(&task[field]).filter(|value| !value.is_null());
        heading.extend(value.map(|value| {
            format!("{field} {}", value.as_str().map_or(value.to_string(), str::to_owned))
        }));
    }
    say(format!(
        "{}\n    {}\n",
        heading.join(", "),
        print::hanging(task["text"].as_str().unwrap_or_default(), 4)
    ));
}
