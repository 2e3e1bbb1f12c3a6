//! A list of tasks, as `add --from` takes it: one JSON object on each line.

use reveille_api::NewTask;
use reveille_core::text::suggest;
use serde_json::{Value, json};

/// Each field of a task, and what its value must be.
const FIELDS: [(&str, &str); 7] = [
    ("text", "a string"),
    ("queue", "a string"),
    ("key", "a string"),
    ("priority", "a whole number"),
    ("after", "a list of ids, each a string"),
    ("worker", "a string"),
    ("verify", "a string"),
];

const SHAPE: &str = r#"write each task on one line, like {"text": "…"}"#;

#[derive(Debug, thiserror::Error)]
pub(super) enum LineError {
    #[error("this is not JSON, at column {}; {SHAPE}", .0.column())]
    NotJson(#[source] serde_json::Error),
    #[error("this is not an object; {SHAPE}")]
    NotAnObject,
    #[error("this is a JSON array, and not an object; {SHAPE}, as `jq -c '.[]'` does")]
    Array,
    #[error("unknown field {0:?}; {help}", help = suggest(.0, FIELDS.map(|(field, _)| field)))]
    UnknownField(String),
    #[error("`{field}` must be {wanted}")]
    WrongType { field: &'static str, wanted: &'static str, source: serde_json::Error },
    #[error("there is no `text`; {SHAPE}")]
    NoText(#[source] serde_json::Error),
}

/// The task on each line that is not blank, with that line's number.
pub(super) fn parse(text: &str) -> impl Iterator<Item = (usize, Result<NewTask, LineError>)> {
    // Files that were joined end to end each bring their own byte order mark.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty()).map(|(number, line)| (number, task(line)))
}

fn task(line: &str) -> Result<NewTask, LineError> {
    // The first line of an array that runs over several is not JSON by itself.
    if line.starts_with('[') {
        return Err(LineError::Array);
    }
    let value: Value = serde_json::from_str(line).map_err(LineError::NotJson)?;
    for (name, value) in value.as_object().ok_or(LineError::NotAnObject)? {
        check_field(name, value)?;
    }
    serde_json::from_value(value).map_err(LineError::NoText)
}

/// serde does not say which field it refuses, so each is tried alone.
fn check_field(name: &str, value: &Value) -> Result<(), LineError> {
    let known = FIELDS.into_iter().find(|(field, _)| *field == name);
    let (field, wanted) = known.ok_or_else(|| LineError::UnknownField(name.to_owned()))?;
    let mut alone = json!({"text": ""});
    alone[field] = value.clone();
    serde_json::from_value::<NewTask>(alone).map(drop).map_err(|source| LineError::WrongType {
        field,
        wanted,
        source,
    })
}

#[cfg(test)]
mod tests {
    use reveille_config::text_file;

    use super::*;

    #[test]
    fn a_bad_line_has_its_number_and_says_what_is_wrong() {
        for (line, complaint) in [
            ("not json", "not JSON, at column 2"),
            ("1", "not an object"),
            ("[1]", "not an object"),
            ("[", "a JSON array"),
            (r#"{"txet": "x"}"#, "did you mean \"text\"?"),
            (r#"{"key": "x"}"#, "no `text`"),
            (r#"{"text": 1}"#, "`text` must be a string"),
            (r#"{"text": "x", "priority": "high"}"#, "`priority` must be a whole number"),
        ] {
            let text = format!("{{\"text\": \"good\"}}\n\n{line}\n");
            let (number, task) = parse(&text).last().unwrap();
            let error = task.unwrap_err().to_string();
            assert!(number == 3 && error.contains(complaint), "{number}: {error}");
        }
    }

    #[test]
    fn a_list_reads_the_same_however_it_is_saved() {
        let text =
            "\u{feff}{\"text\": \"café\"}\r\n\r\n\u{feff}{\"text\": \"b\", \"priority\": 2}\r\n";
        let forms: [Vec<u8>; 3] = [
            text.into(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in forms {
            let tasks: Vec<_> = parse(&text_file::read_from(&bytes[..]).unwrap())
                .map(|(number, task)| (number, task.unwrap()))
                .map(|(number, task)| (number, task.text, task.priority))
                .collect();
            assert_eq!(tasks, [(1, "café".to_owned(), None), (3, "b".to_owned(), Some(2))]);
        }
    }
}
