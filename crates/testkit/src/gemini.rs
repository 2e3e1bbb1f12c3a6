//! The Gemini API, as far as Gemini CLI uses it.

use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::http::respond;
use crate::model::Fault;
use crate::script::{Reply, Said};

pub(crate) fn conversation(body: &Value) -> Vec<Said> {
    let part = |part: &Value| {
        part["text"].as_str().map_or_else(|| part["functionResponse"].to_string(), str::to_owned)
    };
    let said = |content: &Value| Said {
        by_model: content["role"] == "model",
        text: content["parts"]
            .as_array()
            .into_iter()
            .flatten()
            .map(part)
            .collect::<Vec<_>>()
            .join("\n"),
    };
    body["contents"].as_array().into_iter().flatten().map(said).collect()
}

pub(crate) fn answer(
    mut stream: &TcpStream,
    streaming: bool,
    fault: Option<Fault>,
    reply: &Reply,
) -> io::Result<()> {
    if let Some((code, message)) = fault.and_then(Fault::status) {
        let mut error = json!({"code": code, "message": message});
        if let Some(Fault::UsageLimit { .. }) = fault {
            let violation = json!({"quotaId": "GenerateRequestsPerDayPerProjectPerModel"});
            error["details"] = json!([{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}]);
        }
        if fault == Some(Fault::ContextFull) {
            error["message"] = "The input token count (1250000) exceeds the maximum number of tokens allowed (1048576).".into();
        }
        return respond(stream, code, "application/json", &[])
            .and_then(|()| write!(stream, "{}", json!({"error": error})));
    }
    let part = match (reply.shell_command(), reply.report()) {
        (None, Some((name, input))) => {
            json!({"functionCall": {"name": format!("mcp_reveille_{name}"), "args": input}})
        }
        (Some(command), _) => {
            json!({"functionCall": {"name": "run_shell_command", "args": {"command": command, "is_background": reply.is_background()}}})
        }
        (None, None) => match &reply.tool {
            Some((name, input)) => json!({"functionCall": {"name": name, "args": input}}),
            None => json!({"text": reply.texts.concat()}),
        },
    };
    let response = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 10, "totalTokenCount": 1010},
    });
    respond(stream, 200, if streaming { "text/event-stream" } else { "application/json" }, &[])?;
    if streaming { write!(stream, "data: {response}\n\n") } else { write!(stream, "{response}") }
}

/// This API names the model in the path, and not in the body.
pub(crate) fn model_in(path: &str) -> Option<&str> {
    Some(path.split_once("/models/")?.1.split_once(':')?.0)
}
