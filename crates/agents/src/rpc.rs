//! JSON-RPC, one message to a line, as far as a codec needs it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Out, TRACKED};

const METHOD_NOT_FOUND: i32 = -32601;

/// The calls that have had no response, each with its purpose `P`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calls<P> {
    last: u64,
    open: BTreeMap<u64, P>,
}

impl<P> Default for Calls<P> {
    fn default() -> Self {
        Self { last: 0, open: BTreeMap::new() }
    }
}

/// Input that has to wait for a conversation to open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pending {
    Say(String),
    Compact,
    /// A fresh conversation, and nothing more.
    Clear,
}

pub(crate) enum Incoming<P> {
    /// With the result, or the error.
    Response(P, Result<Value, Value>),
    /// `id` is in JSON, as it may be a number or a string.
    Request {
        id: String,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// A response to nothing that is open.
    Stray,
}

impl<P> Calls<P> {
    pub(crate) fn make(&mut self, purpose: P, method: &str, params: impl Serialize, out: &mut Out) {
        self.last += 1;
        self.open.insert(self.last, purpose);
        if self.open.len() > TRACKED {
            self.open.pop_first();
        }
        out.write(&json!({"jsonrpc": "2.0", "id": self.last, "method": method, "params": params}));
    }

    pub(crate) fn any(&self, test: impl FnMut(&P) -> bool) -> bool {
        self.open.values().any(test)
    }

    pub(crate) fn purposes_mut(&mut self) -> impl Iterator<Item = &mut P> {
        self.open.values_mut()
    }

    /// `None` if the line is not a message at all.
    pub(crate) fn read(&mut self, line: &str) -> Option<Incoming<P>> {
        let mut message: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
        let [id, method, params, result, error] = ["id", "method", "params", "result", "error"]
            .map(|field| message.remove(field).unwrap_or_default());
        Some(match (method, id) {
            (Value::String(method), Value::Null) => Incoming::Notification { method, params },
            (Value::String(method), id) => Incoming::Request { id: id.to_string(), method, params },
            (_, id) => match id.as_u64().and_then(|id| self.open.remove(&id)) {
                Some(purpose) => Incoming::Response(
                    purpose,
                    if error.is_null() { Ok(result) } else { Err(error) },
                ),
                None => Incoming::Stray,
            },
        })
    }
}

pub(crate) fn notify(method: &str, params: impl Serialize, out: &mut Out) {
    out.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
}

pub(crate) fn respond(id: &str, result: impl Serialize, out: &mut Out) {
    out.write(&json!({"jsonrpc": "2.0", "id": id.parse::<Value>().ok(), "result": result}));
}

/// A request that is left unanswered would wait for ever.
pub(crate) fn decline(id: &str, out: &mut Out) {
    let error = json!({"code": METHOD_NOT_FOUND, "message": "Reveille cannot answer this"});
    out.write(&json!({"jsonrpc": "2.0", "id": id.parse::<Value>().ok(), "error": error}));
}
