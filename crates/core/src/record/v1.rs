//! The upgrades from version 1, which release 0.1.0 wrote, to version 2.
//!
//! They work on JSON alone, so that no later change to a type can alter them. They report no
//! errors: a damaged record comes out damaged or incomplete, and is refused when it is decoded.

use serde_json::{Map, Value, json};

pub(super) type Fields = Map<String, Value>;

pub(super) fn upgrade_task(task: &mut Fields) {
    let attempt = gather(task, &["begun", "reserved"]);
    let attempt = match take(task, "attempt_open") {
        Value::Bool(true) => attempt.into(),
        Value::Bool(false) if attempt.values().all(Value::is_boolean) => Value::Null,
        _ => return,
    };
    set(task, "attempt", attempt);
    rename(task, "checked", "needs_delivery");
    set(task, "earlier_summaries", "");
    // Version 1 dropped every note at the model's next reply. That is what becomes of a sent note,
    // and one that was in fact unsent is still put in the next prompt.
    if let Some(Value::Array(notes)) = task.get_mut("notes") {
        notes.iter_mut().for_each(|note| *note = json!({ "note": note, "progress": "sent" }));
    }
    if let Some(failed) = object(task, "stage").and_then(|stage| object(stage, "failed")) {
        let reason = failed.get("reason").and_then(Value::as_str).unwrap_or_default();
        let rejected = reason.starts_with("rejected by a person");
        let cause = match take(failed, "by_dependency") {
            // Version 1 did not record why the dependency was broken.
            Value::Bool(true) => json!({ "dependency": { "by_order": false } }),
            Value::Bool(false) => json!(if rejected { "rejected" } else { "own" }),
            _ => return,
        };
        set(failed, "cause", cause);
    }
}

pub(super) fn upgrade_worker(worker: &mut Fields) {
    let orders = orders(worker);
    set(worker, "orders", orders);

    if let Some(agent) = object(worker, "agent") {
        upgrade_agent(agent);
    }
    group(worker, "slot", &["agent", "dormant", "version", "unrecognised"]);

    if let Some(errands) = object(worker, "errands") {
        rename(errands, "snag", "retry");
        name_items(errands, "unshelved", &["task", "site", "landed"]);
    }

    let mut moved = object(worker, "inbox")
        .map(|inbox| gather(inbox, &["ruling", "written"]))
        .unwrap_or_default();
    name_items(&mut moved, "written", &["since", "used"]);
    set(worker, "budget", take(&mut moved, "written"));
    if let Some(chat) = object(worker, "chat") {
        name_items(chat, "question", &["question", "since"]);
        let inquiry = match (take(chat, "question"), take(&mut moved, "ruling")) {
            (Value::Null, Value::Null) => Value::Null,
            (Value::Null, ruling) if ruling == json!({ "Ok": null }) => json!({ "ruled": "allow" }),
            (Value::Null, ruling) => json!({ "ruled": { "deny": { "why": ruling["Err"] } } }),
            // A ruling beside an open question was on an earlier one, and would never be read.
            (open, _) => json!({ "open": open }),
        };
        set(chat, "inquiry", inquiry);
    }

    if let Some(tries) = object(worker, "tries") {
        set(tries, "deaths", json!({ "count": 0, "expire_at": "1970-01-01T00:00:00.000Z" }));
    }
    group(worker, "healing", &["trouble", "tries"]);
    group(worker, "status", &["state", "since", "hold", "recovered_at"]);
}

fn orders(worker: &mut Fields) -> Value {
    let old = Value::from(gather(worker, &["duty", "off", "paused", "restart", "kill_order"]));
    let service = match (old["duty"].as_str(), old["off"].as_bool()) {
        (Some("serve"), Some(false)) => json!("serving"),
        (Some("stop"), Some(false)) => json!("down"),
        (Some("serve" | "stop"), Some(true)) => json!("off"),
        (Some("leave"), off) => json!({ "leaving": { "off": off } }),
        _ => Value::Null,
    };
    let (restart, stop_now) = match (&old["kill_order"], old["restart"].as_bool()) {
        (kill, Some(_)) if kill == "restart-now" => (Some("now"), false),
        (kill, Some(restart)) if kill == "down-now" || kill.is_null() => {
            (restart.then_some("after_turn"), !kill.is_null())
        }
        _ => return Value::Null,
    };
    json!({ "service": service, "paused": old["paused"], "restart": restart, "stop_now": stop_now })
}

fn upgrade_agent(agent: &mut Fields) {
    rename(agent, "launch", "id");
    let launch =
        ["id", "one_shot", "exit_within", "account", "place", "shared", "digest", "credentials"];
    group(agent, "launch", &launch);
    // Whether it knows its task was not recorded, so it is reminded once.
    let memory = json!({ "loaded": take(agent, "loaded"), "knows": null, "cannot_clear": false });
    set(agent, "memory", memory);
    rename(agent, "background", "jobs");
    group(agent, "background", &["jobs", "calm_at", "leftovers"]);
    rename(agent, "obstacle", "obstruction");
    name_items(agent, "obstruction", &["obstacle", "detail", "since"]);
    if let Some(turn) = object(agent, "phase").and_then(|phase| object(phase, "busy")) {
        upgrade_turn(turn);
    }
}

fn upgrade_turn(turn: &mut Fields) {
    let mut waiting = take(turn, "requests");
    let asked = match (take(turn, "asked"), waiting.as_array_mut()) {
        (Value::Bool(true), Some(all)) if !all.is_empty() => all.remove(0),
        (Value::Bool(_), Some(_)) => Value::Null,
        _ => return,
    };
    name_items(turn, "interrupted", &["since", "grounds"]);
    let course = match take(turn, "interrupted") {
        Value::Null => json!({ "running": { "asked": asked, "waiting": waiting } }),
        interrupted => json!({ "interrupted": interrupted }),
    };
    set(turn, "course", course);
    if let Some(watch) = object(turn, "watch") {
        let state = match (take(watch, "confirmed").as_bool(), take(watch, "measuring").as_bool()) {
            (Some(true), Some(_)) => "stalled",
            (Some(false), Some(true)) => "measuring",
            (Some(false), Some(false)) => "listening",
            (None, _) | (_, None) => return,
        };
        set(watch, "state", state);
    }
}

pub(super) fn object<'a>(fields: &'a mut Fields, name: &str) -> Option<&'a mut Fields> {
    fields.get_mut(name)?.as_object_mut()
}

pub(super) fn take(fields: &mut Fields, name: &str) -> Value {
    fields.remove(name).unwrap_or_default()
}

pub(super) fn set(fields: &mut Fields, name: &str, value: impl Into<Value>) {
    fields.insert(name.to_owned(), value.into());
}

fn rename(fields: &mut Fields, old: &str, new: &str) {
    let value = take(fields, old);
    set(fields, new, value);
}

fn gather(fields: &mut Fields, names: &[&str]) -> Fields {
    names.iter().map(|name| ((*name).to_owned(), take(fields, name))).collect()
}

/// Moves some fields into a new object, called `name`.
fn group(fields: &mut Fields, name: &str, members: &[&str]) {
    let members = gather(fields, members);
    set(fields, name, members);
}

/// Turns a field that holds a tuple into one that holds an object.
fn name_items(fields: &mut Fields, field: &str, names: &[&str]) {
    if let Some(Value::Array(items)) = fields.get_mut(field) {
        let named: Fields =
            names.iter().map(|name| (*name).to_owned()).zip(items.drain(..)).collect();
        set(fields, field, named);
    }
}
