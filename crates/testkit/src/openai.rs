//! The OpenAI Responses API, as far as Codex uses it.

use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::anthropic::flatten;
use crate::http::respond;
use crate::model::{Fault, Usage};
use crate::script::{Reply, Said};

pub(crate) fn conversation(body: &Value) -> Vec<Said> {
    let said = |item: &Value| Said {
        by_model: item["role"] == "assistant"
            || item["type"] == "function_call"
            || item["type"] == "custom_tool_call",
        text: [flatten(&item["content"]), flatten(&item["output"]), to_subagent(item)].concat(),
    };
    body["input"].as_array().into_iter().flatten().map(said).collect()
}

/// A message to a subagent is passed on as the model sent it, which the real API encrypts.
fn to_subagent(item: &Value) -> String {
    let parts = item["content"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["encrypted_content"].as_str()).collect()
}

fn usage_headers(Usage { five_hour, weekly }: Usage) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    for (name, minutes, window) in [("primary", 300, five_hour), ("secondary", 10_080, weekly)] {
        let fields = [
            ("used-percent", window.used_percent.into()),
            ("window-minutes", minutes),
            ("reset-at", window.reset),
        ];
        headers.extend(
            fields.map(|(field, value)| (format!("x-codex-{name}-{field}"), value.to_string())),
        );
    }
    headers
}

pub(crate) fn answer(
    mut stream: &TcpStream,
    id: usize,
    fault: Option<Fault>,
    usage: Option<Usage>,
    reply: &Reply,
) -> io::Result<()> {
    let error = match fault {
        Some(Fault::UsageLimit { reset }) => {
            Some(json!({"type": "usage_limit_reached", "resets_at": reset, "plan_type": "plus"}))
        }
        Some(Fault::NoCredit) => {
            let error = json!({"type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your current quota."});
            return respond(stream, 429, "application/json", &[])
                .and_then(|()| write!(stream, "{}", json!({"error": error})));
        }
        Some(Fault::ContextFull) | None => None,
        Some(fault) => {
            fault.status().map(|(_, message)| json!({"type": "error", "message": message}))
        }
    };
    if let Some((error, (status, _))) = error.zip(fault.and_then(Fault::status)) {
        return respond(stream, status, "application/json", &[])
            .and_then(|()| write!(stream, "{}", json!({"error": error})));
    }
    respond(stream, 200, "text/event-stream", &usage.map(usage_headers).unwrap_or_default())?;
    let event = |kind: &str, data| crate::http::send_event(stream, kind, data);
    event("response.created", json!({"response": {"id": format!("resp_{id}")}}))?;
    if fault == Some(Fault::ContextFull) {
        let error = json!({"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."});
        return event("response.failed", json!({"response": {"error": error}}));
    }
    let item = match (reply.shell_command(), reply.report()) {
        (None, Some((name, input))) => {
            json!({"type": "function_call", "call_id": format!("call_{id}"), "namespace": "mcp__reveille", "name": name, "arguments": input.to_string()})
        }
        (Some(command), _) => {
            let arguments = json!({"cmd": command, "yield_time_ms": if reply.is_background() { 250 } else { 30_000 }}).to_string();
            json!({"type": "function_call", "call_id": format!("call_{id}"), "name": "exec_command", "arguments": arguments})
        }
        (None, None) => match &reply.tool {
            // Codex's `exec` takes a program, and not JSON.
            Some((name, Value::String(input))) => {
                json!({"type": "custom_tool_call", "call_id": format!("call_{id}"), "name": name, "input": input})
            }
            Some((name, input)) => {
                let (namespace, name) = name.split_once('.').unwrap_or(("functions", name));
                json!({"type": "function_call", "call_id": format!("call_{id}"), "namespace": namespace, "name": name, "arguments": input.to_string()})
            }
            None => {
                let (name, text) = (format!("msg_{id}"), reply.texts.concat());
                let mut item =
                    json!({"type": "message", "id": name, "role": "assistant", "content": []});
                event("response.output_item.added", json!({"output_index": 0, "item": item}))?;
                event("response.output_text.delta", json!({"item_id": name, "delta": text}))?;
                item["content"] = json!([{"type": "output_text", "text": text}]);
                item
            }
        },
    };
    event("response.output_item.done", json!({"output_index": 0, "item": item}))?;
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 10, "total_tokens": 1010});
    event("response.completed", json!({"response": {"id": format!("resp_{id}"), "usage": usage}}))
}
