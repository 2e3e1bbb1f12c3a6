//! The engine's own records, as release 0.1.0 wrote them.
//!
//! Most have a default for each field, so a renamed field would be read without complaint and its
//! value lost. This test fails instead.

use std::path::Path;

use reveille_core::Settings;
use reveille_core::record::{self, Record};
use serde_json::Value;

use crate::fleet::{StoredLink, Uptime};
use crate::health::{Incidents, Outbox};
use crate::hosts::Presence;
use crate::schedules::AllProgress;
use crate::sources::Conditions;

/// `within` is where the record's upgrades put what it held.
fn assert_kept<R: Record>(text: &str, within: &str) {
    let again = record::encode(&record::decode::<R>(text).unwrap()).unwrap();
    let (old, new): (Value, Value) = (text.parse().unwrap(), again.parse().unwrap());
    assert_holds(new.pointer(within).unwrap(), &old, std::any::type_name::<R>());
}

fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, old)| assert_holds(&new[name], old, &format!("{path}.{name}"))),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, old)| assert_holds(&new[index], old, path))
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn no_value_of_a_released_record_is_lost_in_reading_it() {
    let dump = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/frozen/0.1.0/fleet/sqlite/store.sql");
    let store = rusqlite::Connection::open_in_memory().unwrap();
    store.execute_batch(&std::fs::read_to_string(dump).unwrap()).unwrap();
    let texts = |sql: &str| {
        let found: Vec<String> = store
            .prepare(sql)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .flatten()
            .collect();
        assert!(!found.is_empty(), "{sql}");
        found
    };
    let fact = |name: &str| {
        texts(&format!("SELECT value FROM facts WHERE trim(name) = '{name}'")).remove(0)
    };

    assert_kept::<Settings>(&fact("settings"), "");
    assert_kept::<Uptime>(&fact("standing"), "");
    assert_kept::<Outbox>(&fact("alerts"), "");
    assert_kept::<Incidents>(&fact("incidents"), "/open");
    assert_kept::<AllProgress>(&fact("schedules"), "/schedules");
    assert_kept::<Conditions>(
        r#"{"v":{"down":["2026-01-01T00:00:00.000Z","why"],"stale":[]}}"#,
        "/sources",
    );
    assert_kept::<Presence>(
        r#"{"heard_at":"2026-01-01T00:00:00.000Z","lease":{"secs":6,"nanos":0},"place":"p","silent":true,"down":true,
            "mail":[{"stir":"w"},{"order":{"from":"p","command":{"pause":"w"}}}]}"#,
        "",
    );
    texts("SELECT link FROM workers").iter().for_each(|link| assert_kept::<StoredLink>(link, ""));
}
