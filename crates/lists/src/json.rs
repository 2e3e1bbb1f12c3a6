//! Tasks as JSON objects. One may come after another of the same list, by that one's key.

use std::collections::BTreeMap;

use reveille_api::NewTask;
use reveille_core::TaskId;
use reveille_core::text::{clip, suggest};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::{Entry, Error, LIST_LINES, Problem};

/// Each field of a task, and what its value must be.
pub(crate) const FIELDS: [(&str, &str); 10] = [
    ("text", "a string"),
    ("queue", "a string"),
    ("key", "a string"),
    ("priority", "a whole number"),
    ("after", "a list of ids or keys, each a string"),
    ("worker", "a string"),
    ("verify", "a string"),
    ("model", "a string"),
    ("project", "a string"),
    ("base", "a string"),
];

/// Which is meant by a name in `after` that is both an id and a key.
#[derive(Clone, Copy, PartialEq)]
enum Prefer {
    Id,
    Key,
}

pub(crate) fn lines(text: &str) -> Result<Vec<Entry>, Error> {
    // Files that were joined end to end each bring their own byte order mark.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    let filled = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
    // In release 0.1.0, this form could name only ids.
    entries(filled.map(|(number, line)| (number, serde_json::from_str(line))), Prefer::Id)
}

pub(crate) fn array(text: &str) -> Result<Vec<Entry>, Error> {
    let items: Vec<&RawValue> = serde_json::from_str(text)
        .map_err(|error| Error { line: error.line(), problem: Problem::NotJson(error) })?;
    if items.len() > LIST_LINES {
        return Err(Problem::TooLong.at(1));
    }
    let (mut line, mut counted) = (1, 0);
    let locate = |item: &RawValue| {
        let offset = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, offset)..offset].matches('\n').count();
        let as_object =
            |value: Value| if value.is_string() { json!({"text": value}) } else { value };
        (line, serde_json::from_str(item.get()).map(as_object))
    };
    entries(items.into_iter().map(locate), Prefer::Key)
}

fn entries(
    values: impl Iterator<Item = (usize, serde_json::Result<Value>)>,
    prefer: Prefer,
) -> Result<Vec<Entry>, Error> {
    let (mut entries, mut afters) = (Vec::new(), Vec::new());
    for (line, value) in values {
        let (task, after) =
            value.map_err(Problem::NotJson).and_then(task).map_err(|why| why.at(line))?;
        entries.push(Entry { line, task });
        afters.push(after);
    }
    // Two entries with one key are one task, which is the first.
    let keyed = entries
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(at, entry)| Some((entry.task.key.clone()?, at)));
    let keys: BTreeMap<String, usize> = keyed.collect();
    for (Entry { line, task }, after) in entries.iter_mut().zip(afters) {
        for name in after {
            match (name.parse::<TaskId>().ok(), keys.get(&name), prefer) {
                (Some(id), None, _) | (Some(id), Some(_), Prefer::Id) => task.after.push(id),
                (None, Some(at), _) | (Some(_), Some(at), Prefer::Key) => {
                    task.after_entries.push(*at)
                }
                (None, None, _) => {
                    let hint = suggest(&name, keys.keys().map(String::as_str));
                    return Err(
                        Problem::UnknownKey { name: clip(&name, 64).into_owned(), hint }.at(*line)
                    );
                }
            }
        }
    }
    Ok(entries)
}

/// The task, and apart from it what it comes after.
fn task(mut value: Value) -> Result<(NewTask, Vec<String>), Problem> {
    let fields = value.as_object_mut().ok_or(Problem::NotAnObject)?;
    fields.iter().try_for_each(|(name, value)| check_field(name, value))?;
    let after = fields.remove("after").and_then(|names| serde_json::from_value(names).ok());
    Ok((serde_json::from_value(value).map_err(|_| Problem::NoText)?, after.unwrap_or_default()))
}

/// serde does not say which field it refuses, so each is tried alone.
fn check_field(name: &str, value: &Value) -> Result<(), Problem> {
    let known = FIELDS.into_iter().find(|(field, _)| *field == name);
    let (field, wanted) = known.ok_or_else(|| Problem::UnknownField(name.to_owned()))?;
    let is_right = match field {
        "after" => serde_json::from_value::<Vec<String>>(value.clone()).is_ok(),
        _ => serde_json::from_value::<NewTask>(json!({"text": "", field: value})).is_ok(),
    };
    is_right.then_some(()).ok_or(Problem::WrongType { field, wanted })
}
