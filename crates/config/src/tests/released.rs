//! A config means what it meant to release 0.1.0.
//!
//! `0.1.0.toml` sets every key of that release. `0.1.0.json` is the [`Config`] that the release
//! made of it, as a daemon saves it. Neither is ever edited.

use serde_json::Value;

use super::*;

const CONFIG: &str = include_str!("0.1.0.toml");
const SAVED: &str = include_str!("0.1.0.json");

/// Messages, whose wording is free to change.
const PROSE: [&str; 2] = ["login_advice", "warnings"];

/// `new` may have more fields, which the release ignores.
fn assert_has_all_of(old: &Value, new: &Value, path: &str) {
    let Value::Object(fields) = old else { return assert_eq!(new, old, "{path}") };
    for (name, old) in fields {
        let path = format!("{path}.{name}");
        let new = new.get(name).unwrap_or_else(|| panic!("{path} is missing"));
        if !PROSE.contains(&name.as_str()) {
            assert_has_all_of(old, new, &path);
        }
    }
}

#[test]
fn every_key_and_every_digest_keeps_its_value() {
    let now = serde_json::to_value(parse(CONFIG).unwrap()).unwrap();
    assert_has_all_of(&serde_json::from_str(SAVED).unwrap(), &now, "config");
}

#[test]
fn a_config_that_the_release_saved_is_read_whole() {
    let read = serde_json::to_value(serde_json::from_str::<Config>(SAVED).unwrap()).unwrap();
    assert_has_all_of(&serde_json::from_str(SAVED).unwrap(), &read, "config");
}
