//! The tool call that a completed item of Codex's stands for.

use reveille_core::Observation;
use reveille_core::observation::Call;
use serde_json::Value;

use super::read::call;
use crate::ended_call::StartedCall;
use crate::text;

/// `subagent` is the thread that made the call, if that is not the main one.
pub(super) fn ended(item: &Value, subagent: &str) -> Option<Observation> {
    let kind = text(&item["type"]);
    if kind == "sleep" || kind == "collabAgentToolCall" && item["tool"] == "wait" {
        return Some(Observation::Waited);
    }
    let call = call(item).map(|(tool, input)| Call { tool: tool.to_owned(), input })?;
    Some(match kind {
        "commandExecution" => {
            let output = text(&item["aggregatedOutput"]);
            StartedCall::command(&call, subagent)
                .end(&format!("exit {} {output}", item["exitCode"]))
        }
        _ => {
            let fields = ["status", "error", "result", "changes"].map(|field| &item[field]);
            let present = fields.into_iter().filter(|value| !value.is_null());
            let result: Vec<String> = present.map(Value::to_string).collect();
            StartedCall::new(&call, subagent).end(&result.join(" "))
        }
    })
}
