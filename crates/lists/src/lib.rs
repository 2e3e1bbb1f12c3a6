//! A list of tasks, as `add --from` takes it: Markdown, a JSON array, or a JSON object on each line.
//!
//! This crate reads text, and knows nothing of files or of any fleet. It is internal to Reveille, and
//! is not offered as a library.

mod json;
mod markdown;
#[cfg(test)]
mod tests;

use reveille_api::NewTask;
use reveille_core::text::suggest;

#[derive(Debug, Default)]
pub struct List {
    pub entries: Vec<Entry>,
    /// How many items were left out for being done already.
    pub ticked: usize,
    /// The lines of what is in no task, and may have been meant for one: a block of code that is not
    /// indented under the item before it, or a ticked item with an open box under it.
    pub doubtful: Vec<usize>,
}

#[derive(Debug)]
pub struct Entry {
    /// Where it begins, from 1.
    pub line: usize,
    pub task: NewTask,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Error {
    pub line: usize,
    #[source]
    pub problem: Problem,
}

/// More tasks than this fit in no request, and would take gigabytes to read.
const LIST_LINES: usize = 1_000_000;
const SHAPE: &str = r#"write each task like {"text": "…"}, on one line or in an array"#;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("this is not JSON, at column {}; {SHAPE}", .0.column())]
    NotJson(#[source] serde_json::Error),
    #[error("this is not an object; {SHAPE}")]
    NotAnObject,
    #[error("unknown field {0:?}; {help}", help = suggest(.0, json::FIELDS.map(|(field, _)| field)))]
    UnknownField(String),
    #[error("`{field}` must be {wanted}")]
    WrongType { field: &'static str, wanted: &'static str },
    #[error("there is no `text`; {SHAPE}")]
    NoText,
    #[error(
        "`after` names {name:?}, which is neither a task's id nor the `key` of another entry; {hint}"
    )]
    UnknownKey { name: String, hint: String },
    #[error("this item is empty; write its task, or remove it")]
    EmptyItem,
    #[error("this opens a {0} that is never closed, and would hide all that follows")]
    Unclosed(&'static str),
    #[error(r#"there is no list here; begin each task with "- " or "1. ", or {SHAPE}"#)]
    NoList,
    #[error("a list may have {LIST_LINES} lines or tasks at most; add it in parts")]
    TooLong,
}

impl Problem {
    fn at(self, line: usize) -> Error {
        Error { line, problem: self }
    }
}

/// The lines of `text` must end in `\n`. Its first character says which form it has.
pub fn parse(text: &str) -> Result<List, Error> {
    if text.lines().nth(LIST_LINES).is_some() {
        return Err(Problem::TooLong.at(LIST_LINES + 1));
    }
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    // Markdown may begin with a bracket too, as in a link or a badge.
    let is_array =
        start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '"', ']']));
    let entries = match start.chars().next() {
        Some('[') if is_array => json::array(text)?,
        Some('{') | None => json::lines(text)?,
        Some(_) => return markdown::parse(text),
    };
    Ok(List { entries, ..List::default() })
}
