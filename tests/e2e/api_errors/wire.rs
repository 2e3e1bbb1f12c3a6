//! How each vendor's API sends a row of its table.

use reveille_testkit::{Answer, Vendor};
use serde_json::{Value, json};

use super::{Row, Stream};
use crate::epoch_in;

pub(super) fn answer(vendor: Vendor, row: &Row) -> Answer {
    let (headers, body) = match vendor {
        Vendor::Anthropic => anthropic(row),
        Vendor::OpenAi => openai(row),
        Vendor::Google | Vendor::Vertex => (Vec::new(), google(row)),
        Vendor::Bedrock => (
            vec![header("x-amzn-errortype", &row.code)],
            json!({"message": row.message}).to_string(),
        ),
    };
    let kind = if row.stream.is_some() { "text/event-stream" } else { "application/json" };
    Answer { status: row.status.unwrap_or(200), kind, headers, body }
}

fn header(name: &str, value: impl ToString) -> (String, String) {
    (name.to_owned(), value.to_string())
}

fn event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}

fn anthropic(row: &Row) -> (Vec<(String, String)>, String) {
    let error = json!({"type": row.code, "message": row.message, "details": row.details});
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let id = format!("msg_{}", fastrand::u64(..));
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    let start = event("message_start", json!({"message": message}));
    let body = match row.stream {
        None => json!({"type": "error", "error": error}).to_string(),
        Some(Stream::Cut) => start,
        Some(Stream::Error) => start + &event("error", json!({"error": error})),
        Some(Stream::Stop) => {
            let delta = json!({"delta": {"stop_reason": row.code}, "usage": usage});
            start + &event("message_delta", delta) + &event("message_stop", json!({}))
        }
    };
    let limit = |claim| {
        vec![
            header("x-should-retry", false),
            header("anthropic-ratelimit-unified-status", "rejected"),
            header("anthropic-ratelimit-unified-reset", epoch_in(600)),
            header("anthropic-ratelimit-unified-representative-claim", claim),
        ]
    };
    (row.claim.as_ref().map(limit).unwrap_or_default(), body)
}

fn openai(row: &Row) -> (Vec<(String, String)>, String) {
    let kind = row.r#type.as_ref().unwrap_or(&row.code);
    let error = json!({"type": kind, "code": row.code, "message": row.message});
    let start =
        event("response.created", json!({"response": {"id": "r", "created_at": 1, "model": "m"}}));
    let body = match row.stream {
        None => json!({"error": error}).to_string(),
        Some(Stream::Cut) => start,
        Some(Stream::Error) => {
            let failed = json!({"sequence_number": 1, "response": {"id": "r", "error": error}});
            start + &event("response.failed", failed)
        }
        Some(Stream::Stop) => {
            let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
            let response =
                json!({"id": "r", "incomplete_details": {"reason": row.code}, "usage": usage});
            start + &event("response.incomplete", json!({"response": response}))
        }
    };
    let limit = |claim: &String| {
        let name = format!("x-{}-limit-name", claim.replace('_', "-"));
        vec![header("x-codex-active-limit", claim), header(&name, "gpt-other")]
    };
    (row.claim.as_ref().map(limit).unwrap_or_default(), body)
}

fn google(row: &Row) -> String {
    let details = row.details.clone().unwrap_or(json!([]));
    let error =
        json!({"code": row.status, "message": row.message, "status": row.code, "details": details});
    match row.stream {
        None => json!({"error": error}).to_string(),
        Some(Stream::Cut) => String::new(),
        Some(Stream::Error) => format!("data: {}\n\n", json!({"error": error})),
        Some(Stream::Stop) => {
            format!("data: {}\n\n", json!({"candidates": [{"finishReason": row.code}]}))
        }
    }
}
