//! Pairing Claude Code's tool calls with their results. Its stream and its transcript give them alike.

use std::collections::BTreeMap;

use reveille_core::Observation;
use reveille_core::text::quote;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::read::call;
use super::records::{Row, rows};
use crate::ended_call::StartedCall;
use crate::{TRACKED, list, text};

/// These look at a background job, or wait for one.
const POLLING_TOOLS: [&str; 4] = ["TaskOutput", "BashOutput", "McpTaskCheck", "Sleep"];

/// The calls that have no result yet, by their ids.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenCalls(BTreeMap<String, StartedCall>);

impl OpenCalls {
    /// Takes in one line of a transcript. Returns its rows, and the calls that it ends.
    pub fn read_line(&mut self, line: &str) -> (Vec<Row>, Vec<Observation>) {
        let message = serde_json::from_str(line).unwrap_or_default();
        (rows(&message), self.read(&message))
    }

    pub(super) fn read(&mut self, message: &Value) -> Vec<Observation> {
        let mut ended = Vec::new();
        for block in list(&message["message"]["content"]) {
            if block["type"] == "tool_use" {
                // A call that was cut short may never get a result, and must not take up room for ever.
                if self.0.len() >= TRACKED {
                    self.0.pop_first();
                }
                let subagent = text(&message["parent_tool_use_id"]);
                self.0.insert(quote(text(&block["id"])), start(block, subagent));
            } else if let Some(started) = self.0.remove(text(&block["tool_use_id"])) {
                ended.push(started.end(&result(&block["content"])));
            }
        }
        ended
    }
}

fn start(block: &Value, subagent: &str) -> StartedCall {
    let (tool, input) = (text(&block["name"]), &block["input"]);
    // The output of a background command is polled by reading its file.
    let reads_job = tool == "Read" && text(&input["file_path"]).ends_with(".output");
    match tool {
        _ if reads_job || POLLING_TOOLS.contains(&tool) => StartedCall::Wait,
        "Bash" => StartedCall::command(&call(tool, input), subagent),
        _ => StartedCall::new(&call(tool, input), subagent),
    }
}

/// A part that is not text, such as a screenshot, counts with all of its data.
fn result(content: &Value) -> String {
    let words =
        |part: &Value| part["text"].as_str().map_or_else(|| part.to_string(), str::to_owned);
    let parts: Vec<String> = list(content).iter().map(words).collect();
    content.as_str().map_or_else(|| parts.join("\n"), str::to_owned)
}
