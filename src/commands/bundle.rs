//! `doctor --bundle`: what a bug report needs, and nothing that its sender would mind sharing.
//!
//! Everything is picked by name. Messages, reasons, results, instructions and commands are left out
//! whole, because any of them may quote a task or a secret. Names of workers, queues and accounts stay.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use reveille_api::{EventQuery, Query};
use reveille_config::{Config, MissingPaths};
use serde_json::{Map, Value, json};

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, say};

const EVENTS: usize = 2000;
const TASKS: usize = 200;
const LOG_LINES: usize = 1000;

/// The fields that are kept, at any depth. Each holds a number, a time, a name or a word of ours.
const KEPT: &str = "account accounts added_at after agent agent_age_secs agent_pid at attempts by_order canary cause \
    check cost_today_usd cost_usd daemon down escalates_at events expected findings from_since guardian_pid healthy \
    heard_at hold hosts id in_pane kind landed lease messages_waiting name near_limit outcome paused pid priority \
    project question queue queued_since queues resets_at restarting route seq severity silent since state task tasks try_at \
    unrecognised_messages used_percent version wakes_at warrant work worker workers";

pub(super) fn write(fleet: &mut Fleet, file: Option<&Path>) -> Result {
    let mut ask = |query| match fleet.query::<Value>(query) {
        Ok(answer) => keep_named(answer),
        Err(error) => json!({"unanswered": error.kind}),
    };
    let bundle = json!({
        "at": print::now(),
        "version": env!("CARGO_PKG_VERSION"),
        "system": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        "kernel": rustix::system::uname().release().to_string_lossy(),
        "git": version_of("git", "--version"),
        "tmux": version_of("tmux", "-V"),
        "doctor": ask(Query::Doctor),
        "status": ask(Query::Status),
        "tasks": ask(Query::Latest { count: TASKS }),
        "events": ask(Query::Events(EventQuery { last: Some(EVENTS), ..EventQuery::default() })),
        "store_bytes": fleet.home.database().metadata().ok().map(|file| file.len()),
        "config": super::lifecycle::config_path(fleet).ok().map(|path| outline(&path)),
        "log": reveille_daemon::log::last_lines(&fleet.home, LOG_LINES),
    });
    let Some(file) = file else {
        say(format!("{bundle:#}"));
        return Ok(());
    };
    let written = std::fs::File::create_new(file)
        .and_then(|new| Ok(serde_json::to_writer_pretty(new, &bundle)?));
    written.map_err(|error| {
        Exit::usage(format!("{} cannot be written: {error}; name a new file", file.display()))
    })?;
    say(format!("wrote {}", file.display()));
    Ok(())
}

fn keep_named(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(keep_named).collect(),
        Value::Object(fields) => {
            // A queue's counts are by the names of states.
            let is_kept = |name: &str, value: &Value| {
                value.is_number() || KEPT.split_whitespace().any(|kept| kept == name)
            };
            let kept = fields.into_iter().filter(|(name, value)| is_kept(name, value));
            kept.map(|(name, value)| (name, keep_named(value))).collect::<Map<_, _>>().into()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => value,
    }
}

/// The config's numbers and switches, and which of its texts are set.
fn outline(path: &Path) -> Value {
    fn without_text(value: Value) -> Value {
        match value {
            Value::String(text) => (if text.is_empty() { "" } else { "(set)" }).into(),
            Value::Array(items) => items.into_iter().map(without_text).collect(),
            Value::Object(fields) => {
                let keep = |(name, value): (String, Value)| match name.as_str() {
                    "agent" | "context" | "finish" | "land" | "permissions" | "routes" => {
                        (name, value)
                    }
                    _ => (name, without_text(value)),
                };
                // A digest is made from secrets too.
                fields
                    .into_iter()
                    .filter(|(name, _)| name != "digest")
                    .map(keep)
                    .collect::<Map<_, _>>()
                    .into()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => value,
        }
    }
    match Config::load(path, MissingPaths::Allow) {
        Ok(config) => {
            json!({"shared_store": config.store.is_some(), "settings": without_text(json!(config.settings))})
        }
        Err(_) => "it cannot be read; `reveille check` says why".into(),
    }
}

fn version_of(program: &str, flag: &str) -> Option<String> {
    let ran = reveille_os::run(Command::new(program).arg(flag), "", Duration::from_secs(5)).ok()?;
    Some(ran.stdout.trim().to_owned())
}
