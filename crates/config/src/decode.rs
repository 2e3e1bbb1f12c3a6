//! Filling a struct from a document, with errors that are fit to show.
//!
//! serde's own errors are not. They quote the wrong value, which may be a secret, suggest nothing
//! for a misspelt key, and have no position inside a flattened struct. So the document is first
//! compared with the struct's schema, which knows every key and its type. All that serde can then
//! refuse is the content of a value, with the [`Invalid`] that the value's own type gives.

use reveille_core::text::suggest;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value as Schema;
use toml::de::DeValue;

use crate::document::{self, Document, Place};
use crate::value::Invalid;
use crate::{Error, Result, schema};

/// Every key of `T` must be optional, so that each can be tried without the others.
pub(crate) fn decode<T: DeserializeOwned + JsonSchema>(document: &Document) -> Result<T> {
    check_table(&document.root(), &schema::of::<T>())?;
    document.deserialize().map_err(|error| find_invalid::<T>(&document.root()).unwrap_or(error))
}

fn check_table(table: &Place, schema: &Schema) -> Result<()> {
    // In a table such as `[worker]` or `env`, the user chooses the keys.
    let any_key = Some(&schema["additionalProperties"]).filter(|each| each.is_object());
    for entry in table.entries() {
        let Some(wanted) = schema["properties"].get(entry.key()).or(any_key) else {
            return Err(unknown_key(table, &entry, schema));
        };
        if !entry.value().is_some_and(|value| has_type(value, wanted)) {
            return Err(match any_key {
                Some(each) if each["type"] == "object" => no_name(table, &entry),
                _ => wrong_type(table, &entry, wanted),
            });
        }
        check_choice(&entry, wanted)?;
        check_table(&entry, wanted)?;
    }
    Ok(())
}

fn has_type(value: &DeValue, schema: &Schema) -> bool {
    let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |all| all);
    kinds.iter().any(|kind| match (kind.as_str().unwrap_or_default(), value) {
        // Most strings become an argument, a variable or a path, and none of those can hold a NUL.
        ("string", DeValue::String(text)) => !text.contains('\0'),
        ("integer", DeValue::Integer(_)) => document::deserialize(value.clone())
            .is_ok_and(|number: i64| range(schema).contains(&number)),
        ("array", DeValue::Array(items)) => {
            items.iter().all(|item| has_type(item.get_ref(), &schema["items"]))
        }
        ("number", DeValue::Integer(_) | DeValue::Float(_))
        | ("boolean", DeValue::Boolean(_))
        | ("object", DeValue::Table(_)) => true,
        (_, _) => false,
    })
}

fn range(schema: &Schema) -> std::ops::RangeInclusive<i64> {
    schema["minimum"].as_i64().unwrap_or(i64::MIN)..=schema["maximum"].as_i64().unwrap_or(i64::MAX)
}

fn check_choice(entry: &Place, schema: &Schema) -> Result<()> {
    let (values, schema, verb) = match entry.value() {
        Some(DeValue::Array(items)) => {
            (items.iter().map(|item| item.get_ref()).collect(), &schema["items"], "have")
        }
        value => (Vec::from_iter(value), schema, "be"),
    };
    let Some(choices) = schema["enum"].as_array() else { return Ok(()) };
    let mut words = values.into_iter().filter_map(DeValue::as_str);
    match words.find(|word| !choices.iter().any(|choice| choice == word)) {
        Some(word) => Err(entry
            .error(format!("`{}` cannot {verb} {word:?}", entry.key()))
            .help(suggest(word, choices.iter().filter_map(Schema::as_str)))),
        None => Ok(()),
    }
}

/// Finds the value that serde refuses, by giving it one at a time.
fn find_invalid<T: DeserializeOwned>(table: &Place) -> Option<Error> {
    table.entries().iter().find_map(|entry| {
        if entry.value()?.is_table() {
            return find_invalid::<T>(entry);
        }
        let refusal = entry.deserialize_alone::<T>().err()?;
        let error = |problem| entry.error(format!("`{}` in {table} {problem}", entry.key()));
        Some(match Invalid::from_message(refusal.message()) {
            Some(Invalid { problem, help }) => error(problem).help(help),
            None => error("has a wrong value".to_owned()).caused_by(refusal),
        })
    })
}

fn unknown_key(table: &Place, entry: &Place, schema: &Schema) -> Error {
    let known = schema["properties"].as_object().into_iter().flat_map(|known| known.keys());
    entry
        .key_error(format!("unknown key {:?} in {table}", entry.key()))
        .help(suggest(entry.key(), known.map(String::as_str)))
}

/// For `[worker]` where `[worker.NAME]` belongs.
fn no_name(table: &Place, entry: &Place) -> Error {
    let kind = table.key();
    entry
        .key_error(format!("`{}` is directly under {table}", entry.key()))
        .help(format!("each {kind} has a table with its name, such as [{kind}.main]"))
}

fn wrong_type(table: &Place, entry: &Place, schema: &Schema) -> Error {
    let wanted = match (schema["title"].as_str(), schema["type"].as_str().unwrap_or_default()) {
        (Some(title), _) => title.to_owned(),
        (None, "object") => format!("a table, such as {entry}"),
        (None, "array") => "a list of strings, such as [\"one\", \"two\"]".to_owned(),
        (None, "boolean") => "true or false, without quotes".to_owned(),
        (None, "integer") => {
            let (least, most) = range(schema).into_inner();
            format!("a whole number from {least} to {most}, without quotes")
        }
        (None, "number") => "a number, without quotes".to_owned(),
        (None, _) => "a string, in quotes".to_owned(),
    };
    entry
        .error(format!("`{}` in {table} has a wrong value", entry.key()))
        .help(format!("it must be {wanted}"))
}
