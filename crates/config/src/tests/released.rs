//! A config means what it meant to each release.
//!
//! `VERSION.toml` sets the keys that were new in that release. `VERSION.json` is the [`Config`] that
//! the release made of it, as a daemon saves it. Neither is ever edited. `FREEZE=1` writes this version's JSON.

use serde_json::Value;

use super::*;

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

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
fn every_key_and_every_digest_keeps_its_value_and_what_was_saved_is_read_whole() {
    for release in RELEASES {
        let file = |kind| format!("{}/src/tests/{release}.{kind}", env!("CARGO_MANIFEST_DIR"));
        let now = serde_json::to_value(parse(&fs::read_to_string(file("toml")).unwrap()).unwrap())
            .unwrap();
        if std::env::var_os("FREEZE").is_some() && release == env!("CARGO_PKG_VERSION") {
            fs::write(file("json"), format!("{now:#}\n")).unwrap();
        }
        let saved: Value = fs::read_to_string(file("json")).unwrap().parse().unwrap();
        let read =
            serde_json::to_value(serde_json::from_value::<Config>(saved.clone()).unwrap()).unwrap();

        assert_has_all_of(&saved, &now, release);
        assert_has_all_of(&saved, &read, release);
    }
}
