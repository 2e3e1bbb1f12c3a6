//! A JSON Schema for the config. It is a record of what the parser asks for, so the two cannot part.

use std::cell::RefCell;
use std::path::Path;

use serde_json::{Value, json};

use crate::section::Source;
use crate::{Error, Presence, parse};

const ONE_OF_EACH: &str = r#"
    worker.w = { agent = "claude" }
    account.a = {}
    queue.q = {}
    group.g = {}
    source.b = { kind = "beads", all = true }
    source.g = { kind = "github", all = true, repo = "owner/name" }
    schedule.s = { cron = "@daily", zone = "UTC", text = "x" }
"#;

pub fn schema() -> Result<Value, Error> {
    let schema = RefCell::new(
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": crate::FILE_NAME}),
    );
    put(&mut schema.borrow_mut(), "", &table());
    let source =
        Source { path: Path::new(crate::FILE_NAME), text: ONE_OF_EACH, schema: Some(&schema) };
    parse::config(&source, Presence::Ignored).map(|_| schema.take())
}

pub(crate) fn table() -> Value {
    json!({"type": "object", "additionalProperties": false})
}

/// Adds the fields of `shape` to what is at `pointer`, making the way there.
pub(crate) fn put(schema: &mut Value, pointer: &str, shape: &Value) {
    let place = pointer.split('/').skip(1).fold(schema, |place, step| &mut place[step]);
    if !place.is_object() {
        *place = json!({});
    }
    shape.as_object().into_iter().flatten().for_each(|(field, value)| place[field] = value.clone());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(schema: &Value) -> Vec<String> {
        let own = schema["properties"].as_object().into_iter().flatten();
        let named = Some(&schema["additionalProperties"]).filter(|each| each.is_object()).map(keys);
        own.flat_map(|(key, value)| keys(value).into_iter().chain([key.clone()]))
            .chain(named.unwrap_or_default())
            .collect()
    }

    #[test]
    fn the_schema_has_each_keys_type_and_the_manual_has_each_key() {
        let schema = schema().unwrap();
        let worker = &schema["properties"]["worker"]["additionalProperties"];
        assert_eq!(
            worker["properties"]["finish"],
            json!({"enum": ["report", "turn"], "type": "string"})
        );
        assert_eq!(
            (&worker["additionalProperties"], &worker["properties"]["count"]["maximum"]),
            (&false.into(), &10_000.into())
        );
        let page = |name| {
            std::fs::read_to_string(format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR")))
                .unwrap()
        };
        let manual = page("config") + &page("panes");
        for key in keys(&schema) {
            assert!(
                [format!("`{key}"), format!("[{key}"), format!(" {key} =")]
                    .iter()
                    .any(|spelling| manual.contains(spelling)),
                "{key}"
            );
        }
    }
}
