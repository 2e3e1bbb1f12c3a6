//! The config's JSON Schema, for editors. It is derived from the structs that a config is read into.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::tables::ConfigFile;

pub fn schema() -> Value {
    of::<ConfigFile>()
}

/// With no `$ref`, so that the schema of `a.b` is always at `properties.a.properties.b`.
pub(crate) fn of<T: JsonSchema>() -> Value {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(forbid_null))
        .into_generator()
        .into_root_schema_for::<T>()
        .into()
}

/// The schema of an `Option` allows null. TOML has none: an optional key is left out.
fn forbid_null(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|each| each != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".to_owned(), only);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each key at any depth, with its schema.
    fn keys(schema: &Value) -> Vec<(&String, &Value)> {
        let own = schema["properties"].as_object().into_iter().flatten();
        let named = schema.get("additionalProperties").map(keys);
        own.flat_map(|(key, value)| keys(value).into_iter().chain([(key, value)]))
            .chain(named.unwrap_or_default())
            .collect()
    }

    #[test]
    fn the_schema_has_each_keys_type_choices_and_range() {
        let schema = schema();
        let worker = &schema["properties"]["worker"]["additionalProperties"];
        let key = |name: &str| &worker["properties"][name];
        assert_eq!(worker["additionalProperties"], false);
        assert_eq!(key("finish")["type"], "string");
        assert_eq!(key("finish")["enum"], json!(["report", "turn"]));
        assert_eq!(key("count")["maximum"], 10_000);
        assert_eq!(key("cooldown")["examples"][0], "30s");
        assert_eq!(key("price")["properties"]["input"]["type"], "number");
    }

    #[test]
    fn each_key_is_optional_described_and_in_the_manual() {
        let page = |name| {
            std::fs::read_to_string(format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR")))
                .unwrap()
        };
        let (schema, manual) = (schema(), page("config") + &page("panes"));
        assert!(keys(&schema).len() > 100);
        assert!(!schema.to_string().contains("\"required\":"));
        for (key, schema) in keys(&schema) {
            let has_type =
                schema["type"].is_string() || schema["type"] == json!(["boolean", "object"]);
            assert!(has_type && schema["description"].is_string(), "{key}");
            let spellings = [format!("`{key}"), format!("[{key}"), format!(" {key} =")];
            assert!(spellings.iter().any(|spelling| manual.contains(spelling)), "{key}");
        }
    }

    #[test]
    fn each_whole_number_has_a_range_for_its_error_to_name() {
        let schema = schema();
        let numbers: Vec<_> =
            keys(&schema).into_iter().filter(|(_, schema)| schema["type"] == "integer").collect();
        assert!(!numbers.is_empty());
        for (key, schema) in numbers {
            assert!(schema["minimum"].is_i64() && schema["maximum"].is_i64(), "{key}");
        }
    }
}
