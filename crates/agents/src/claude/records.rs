//! What an interactive Claude Code writes down about itself: its transcript, and its hooks' input.
//!
//! A model can print a banner, but it cannot set these fields.

use reveille_core::observation::Fault;
use reveille_core::text::quote;
use serde_json::{Value, json};

pub use super::calls::OpenCalls;
use super::fault::classify;

/// The hooks that mark the start and the end of a turn.
pub const HOOKS: [&str; 3] = ["UserPromptSubmit", "Stop", "StopFailure"];

#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    /// Something was said to the agent.
    Prompt(String),
    Reply(String),
    ToolCall(String),
    ToolResult(String),
    Fault(Fault, String),
    Interrupted,
}

/// The rows in one line of a transcript.
pub fn transcript(line: &str) -> Vec<Row> {
    rows(&serde_json::from_str(line).unwrap_or_default())
}

pub(super) fn rows(row: &Value) -> Vec<Row> {
    let content = &row["message"]["content"];
    let text =
        |block: &Value| block.as_str().or(block["text"].as_str()).unwrap_or_default().to_owned();
    let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice).iter();
    match row["type"].as_str().filter(|_| row["isSidechain"] != true && row["isMeta"] != true) {
        Some("assistant") if row["isApiErrorMessage"] == true => {
            let fields = json!({
                "error": row["error"], "api_error": row["apiError"],
                "api_error_status": row["apiErrorStatus"], "api_error_params": row["apiErrorParams"],
                "stop_reason": row["message"]["stop_reason"],
            });
            vec![Row::Fault(classify(&fields), quote(&blocks.map(text).collect::<String>()))]
        }
        Some("assistant") if row["message"]["model"] != "<synthetic>" => {
            let each = |block: &Value| match block["name"].as_str() {
                Some(tool) => Row::ToolCall(super::read::call(tool, &block["input"]).to_string()),
                None => Row::Reply(text(block)),
            };
            blocks.map(each).collect()
        }
        Some("user") => {
            let each = |block: &Value| match text(block) {
                _ if block["type"] == "tool_result" => {
                    Some(Row::ToolResult(text(&block["content"])))
                }
                said if said.starts_with("[Request interrupted") => Some(Row::Interrupted),
                said => (!said.starts_with("<command-name>")
                    && !said.starts_with("<local-command"))
                .then_some(Row::Prompt(said)),
            };
            blocks.filter_map(each).collect()
        }
        Some(_) | None => Vec::new(),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hook {
    Began,
    Ended { background: u32 },
    Failed(Fault, String),
}

/// Only these: a notice that the agent is idle is no question, and a subagent's end is not the turn's.
pub fn hook(line: &str) -> Option<Hook> {
    let input: Value =
        serde_json::from_str(line).ok().filter(|input: &Value| input["agent_id"].is_null())?;
    let text = |field: &str| input[field].as_str().unwrap_or_default().to_owned();
    match input["hook_event_name"].as_str()? {
        "UserPromptSubmit" => Some(Hook::Began),
        "Stop" => Some(Hook::Ended {
            background: input["background_tasks"].as_array().map_or(0, |tasks| tasks.len() as u32),
        }),
        "StopFailure" => {
            Some(Hook::Failed(classify(&input), quote(&text("last_assistant_message"))))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_an_idle_notice_nor_a_subagents_failure_is_the_turns() {
        assert_eq!(
            hook(r#"{"hook_event_name": "Notification", "notification_type": "idle_prompt"}"#),
            None
        );
        assert_eq!(
            hook(r#"{"hook_event_name": "StopFailure", "error": "rate_limit", "agent_id": "a1"}"#),
            None
        );
        assert!(matches!(
            hook(r#"{"hook_event_name": "StopFailure", "error": "billing_error"}"#),
            Some(Hook::Failed(Fault::NoCredit, _))
        ));
    }
}
