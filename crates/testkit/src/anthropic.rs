//! The Anthropic Messages API, as far as Claude Code uses it.

use std::io::{self, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::http::{respond, send_event};
use crate::model::{Fault, Usage};
use crate::script::{Reply, Said};

pub(crate) fn conversation(body: &Value) -> Vec<Said> {
    let messages = body["messages"].as_array().into_iter().flatten();
    messages
        .map(|message| Said {
            by_model: message["role"] == "assistant",
            text: flatten(&message["content"]),
        })
        .collect()
}

pub(crate) fn flatten(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks
            .iter()
            .map(|block| flatten(&block["text"]) + &flatten(&block["content"]) + "\n")
            .collect(),
        _ => String::new(),
    }
}

fn limit_headers(status: &str, reset: Option<u64>, used: &str) -> Vec<(String, String)> {
    let mut fields = vec![
        ("status", status),
        ("5h-status", status),
        ("5h-utilization", used),
        ("representative-claim", "five_hour"),
    ];
    let reset = reset.map(|reset| reset.to_string());
    fields.extend(
        reset.iter().flat_map(|reset| [("reset", reset.as_str()), ("5h-reset", reset.as_str())]),
    );
    fields.extend((status == "allowed_warning").then_some(("5h-surpassed-threshold", "0.9")));
    fields.into_iter().map(|(name, value)| limit_header(name, value)).collect()
}

fn usage_headers(Usage { five_hour, weekly }: Usage) -> Vec<(String, String)> {
    let mut headers = vec![
        limit_header("status", "allowed"),
        limit_header("reset", five_hour.reset),
        limit_header("representative-claim", "five_hour"),
    ];
    for (name, window) in [("5h", five_hour), ("7d", weekly)] {
        headers.extend([
            limit_header(&format!("{name}-status"), "allowed"),
            limit_header(&format!("{name}-utilization"), f64::from(window.used_percent) / 100.0),
            limit_header(&format!("{name}-reset"), window.reset),
        ]);
    }
    headers
}

fn limit_header(name: &str, value: impl ToString) -> (String, String) {
    (format!("anthropic-ratelimit-unified-{name}"), value.to_string())
}

/// Sends the fault's error, or else the reply.
pub(crate) fn answer(
    mut stream: &TcpStream,
    body: &Value,
    id: usize,
    fault: Option<Fault>,
    usage: Option<Usage>,
    reply: &Reply,
) -> io::Result<()> {
    let Some((status, message)) = fault.and_then(Fault::status) else {
        let headers = if let Some(Fault::NearLimit { reset }) = fault {
            limit_headers("allowed_warning", Some(reset), "0.92")
        } else {
            usage.map(usage_headers).unwrap_or_default()
        };
        return send_reply(stream, body, id, reply, &headers);
    };
    let kind = match status {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "invalid_request_error",
    };
    let mut headers = Vec::new();
    if let Some(Fault::UsageLimit { reset }) = fault {
        headers = limit_headers("rejected", reset, "1.0");
        headers.push(("x-should-retry".to_owned(), "false".to_owned()));
    }
    respond(stream, status, "application/json", &headers)?;
    write!(stream, "{}", json!({"type": "error", "error": {"type": kind, "message": message}}))
}

fn send_reply(
    mut stream: &TcpStream,
    body: &Value,
    id: usize,
    reply: &Reply,
    headers: &[(String, String)],
) -> io::Result<()> {
    if body["stream"] == true {
        respond(stream, 200, "text/event-stream", headers)?;
        return stream_reply(body, id, reply, |kind, data| send_event(stream, kind, data));
    }
    let (mut message, blocks, stop_reason) = message(body, id, reply);
    (message["content"], message["stop_reason"]) = (blocks.into(), stop_reason.into());
    respond(stream, 200, "application/json", headers)?;
    write!(stream, "{message}")
}

/// The message while it is empty, its blocks, and why it stops.
fn message(body: &Value, id: usize, reply: &Reply) -> (Value, Vec<Value>, &'static str) {
    let mut blocks: Vec<Value> =
        reply.texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    // opencode speaks this API too, and has its own names for tools.
    let is_opencode =
        body["tools"].as_array().into_iter().flatten().any(|tool| tool["name"] == "bash");
    let call = |(name, input): &(String, Value)| {
        let name = if is_opencode {
            name.to_lowercase().replace("mcp__reveille__", "reveille_")
        } else {
            name.clone()
        };
        json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input})
    };
    blocks.extend(reply.tool.as_ref().map(call));
    let stop_reason = if reply.tool.is_some() { "tool_use" } else { "end_turn" };
    let usage = json!({"input_tokens": 1000, "output_tokens": 10});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage});
    (message, blocks, stop_reason)
}

pub(crate) fn stream_reply(
    body: &Value,
    id: usize,
    reply: &Reply,
    event: impl Fn(&str, Value) -> io::Result<()>,
) -> io::Result<()> {
    let (message, blocks, stop_reason) = message(body, id, reply);
    event("message_start", json!({"message": message}))?;
    for (index, mut block) in blocks.into_iter().enumerate() {
        let delta = match block["type"] == "text" {
            true => {
                json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
            }
            false => {
                json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string()})
            }
        };
        event("content_block_start", json!({"index": index, "content_block": block}))?;
        event("content_block_delta", json!({"index": index, "delta": delta}))?;
        for _ in 0..reply.seconds * 5 * u64::from(index == 0) {
            std::thread::sleep(Duration::from_millis(200));
            event(
                "content_block_delta",
                json!({"index": index, "delta": {"type": "text_delta", "text": "."}}),
            )?;
        }
        event("content_block_stop", json!({"index": index}))?;
    }
    event(
        "message_delta",
        json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}),
    )?;
    event("message_stop", json!({}))
}
