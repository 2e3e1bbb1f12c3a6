//! A simulated agent's side of two protocols: Claude Code's stream-json, and a pane's bridge.

use reveille_agents::pane::{FromBridge, ToBridge};
use reveille_core::Observation;
use reveille_core::observation::{Fault, Outcome, Vitals};
use serde_json::{Value, json};

use crate::agent::{Cue, Ending, Sign};

const DOLLARS_A_TURN: f64 = 0.25;

pub(crate) fn hear_stream(line: &str) -> Cue {
    let input: Value = serde_json::from_str(line).unwrap();
    let ruling = &input["response"]["response"];
    match (input["message"]["content"].as_str(), input["request"]["subtype"].as_str()) {
        (Some(text), _) => Cue::Message { id: input["uuid"].clone(), text: text.to_owned() },
        (None, Some("interrupt")) => Cue::Interrupt,
        (None, Some("stop_task")) => Cue::StopBackground,
        (None, Some(_)) => Cue::Query(Sign::Answer(input["request_id"].clone())),
        (None, None) if ruling["interrupt"] == true => Cue::Interrupt,
        (None, None) => Cue::Ruling,
    }
}

pub(crate) fn print_stream(sign: Sign) -> String {
    let system = |subtype: &str, mut fields: Value| {
        (fields["type"], fields["subtype"]) = ("system".into(), subtype.into());
        fields
    };
    let block = |role: &str, block: Value| json!({"type": role, "message": {"content": [block]}});
    let message = match sign {
        Sign::Answer(id) => {
            json!({"type": "control_response", "response": {"subtype": "success", "request_id": id}})
        }
        Sign::Seen(_) => unreachable!("only a bridge echoes observations"),
        Sign::ResumeRefused => {
            json!({"type": "result", "startup_failure_reason": "resume_target_not_found"})
        }
        Sign::Began { conversation } => system("init", json!({"session_id": conversation})),
        Sign::Cleared => json!({"type": "conversation_reset"}),
        Sign::Compacted => system("compact_boundary", json!({})),
        Sign::ToolStarted => {
            block("assistant", json!({"type": "tool_use", "id": "t", "name": "Bash"}))
        }
        Sign::ToolEnded => block("user", json!({"type": "tool_result", "tool_use_id": "t"})),
        Sign::WantsPermission => {
            let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "input": {}});
            json!({"type": "control_request", "request_id": "r", "request": request})
        }
        Sign::Background(running) => {
            let tasks = Vec::from_iter(running.then(|| json!({"task_id": "b"})));
            system("background_tasks_changed", json!({"tasks": tasks}))
        }
        Sign::Usage { used_percent, resets_at, at } => {
            let window = json!({"utilization": f64::from(used_percent) / 100.0, "resetsAt": resets_at.as_millis() / 1000});
            let info = json!({"status": "allowed", "unifiedWindows": {"seven_day": window}});
            json!({"type": "rate_limit_event", "rate_limit_info": info, "written_at": at})
        }
        Sign::Noise(which) => match which % 5 {
            0 => system("model_fallback", json!({})),
            1 => system("permission_denied", json!({})),
            2 => system("api_retry", json!({})),
            3 => {
                json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning"}})
            }
            _ => return "{\"type\": \"result\", \"is_err\n".to_owned(),
        },
        Sign::Ended { id, ending, turns } => return result(id, ending, turns),
    };
    format!("{message}\n")
}

fn result(id: Option<Value>, ending: Ending, turns: u32) -> String {
    let cost = f64::from(turns) * DOLLARS_A_TURN;
    let mut result = json!({"type": "result", "result": "OK", "total_cost_usd": cost});
    match &id {
        Some(id) => result["user_message_uuids"] = json!([id]),
        None => result["origin"] = json!({"kind": "task-notification"}),
    }
    let mut before = String::new();
    match ending {
        Ending::Good | Ending::Misread(_) => {}
        Ending::ResultLost => {
            let closed =
                json!({"type": "command_lifecycle", "command_uuid": id, "state": "completed"});
            before = format!("{closed}\n");
            result = json!({"type": "system", "subtype": "session_state_changed", "state": "idle"});
        }
        Ending::Interrupted => result["terminal_reason"] = "aborted_tools".into(),
        Ending::Fault(fault) => {
            before = format!("{}\n", api_error(fault));
            (result["is_error"], result["result"]) = (true.into(), "API Error".into());
        }
    }
    format!("{before}{result}\n")
}

fn api_error(fault: Fault) -> Value {
    let (error, detail, resets_at) = match fault {
        Fault::StaleLogin => ("authentication_failed", "", None),
        Fault::NoCredential => ("authentication_failed", "no_credential", None),
        Fault::NoCredit => ("billing_error", "", None),
        Fault::UsageLimit { resets_at } => ("rate_limit", "", resets_at),
        Fault::ModelLimit { resets_at } => ("rate_limit", "usage_limit_reached", resets_at),
        Fault::Refused => {
            return json!({"type": "assistant", "error": "", "stop_reason": "refusal"});
        }
        Fault::Overloaded => ("server_error", "", None),
        Fault::ContextFull => ("invalid_request", "prompt_too_long", None),
        Fault::UnknownModel => ("model_not_found", "", None),
        Fault::Other => ("unknown", "", None),
    };
    let limit = json!({"resetsAt": resets_at.map(|time| time.as_millis() / 1000 + 1)});
    json!({"type": "assistant", "error": error, "api_error": detail, "api_error_params": {"rate_limit_info": limit, "limit_kind": "model"}})
}

/// A bridge numbers the inputs that it is given.
#[derive(Default)]
pub(crate) struct Bridge {
    given: u64,
    taken: u64,
}

impl Bridge {
    pub(crate) fn hear(&mut self, told: ToBridge) -> Cue {
        let text = match told {
            ToBridge::Start(_) => return Cue::Query(Sign::Seen(Observation::Ready)),
            ToBridge::Say(text) => text,
            ToBridge::Clear => "/clear".to_owned(),
            ToBridge::Compact => "/compact".to_owned(),
            ToBridge::Interrupt => return Cue::Interrupt,
            ToBridge::Measure => {
                let vitals = Vitals { cpu: Default::default(), suspended: false };
                return Cue::Query(Sign::Seen(Observation::Vitals(vitals)));
            }
            ToBridge::Echo(seen) => return Cue::Query(Sign::Seen(seen)),
            ToBridge::End { .. } => return Cue::Close,
        };
        self.given += 1;
        Cue::Message { id: self.given.into(), text }
    }

    pub(crate) fn print(&mut self, sign: Sign) -> String {
        let seen = match sign {
            Sign::Seen(seen) => vec![seen],
            Sign::ResumeRefused => vec![Observation::ResumeRefused],
            Sign::Began { conversation } => {
                vec![
                    Observation::TurnStarted,
                    Observation::Conversation(conversation.as_str().into()),
                ]
            }
            Sign::ToolStarted => vec![Observation::Replied, Observation::ToolsRunning(true)],
            Sign::ToolEnded => vec![Observation::Activity, Observation::ToolsRunning(false)],
            Sign::Ended { id, ending, .. } => {
                self.taken = id.and_then(|id| id.as_u64()).unwrap_or(self.taken);
                let outcome = match ending {
                    Ending::Good | Ending::ResultLost => {
                        Outcome::Completed { last_words: "OK".to_owned() }
                    }
                    Ending::Interrupted => Outcome::Interrupted,
                    Ending::Fault(fault) | Ending::Misread(fault) => {
                        Outcome::Fault { fault, detail: "a banner".to_owned() }
                    }
                };
                return line(&FromBridge::TurnEnded { outcome, taken: self.taken });
            }
            Sign::Answer(_)
            | Sign::Cleared
            | Sign::Compacted
            | Sign::WantsPermission
            | Sign::Background(_)
            | Sign::Usage { .. }
            | Sign::Noise(_) => Vec::new(),
        };
        seen.into_iter().map(|seen| line(&FromBridge::Seen(seen))).collect()
    }
}

fn line(heard: &FromBridge) -> String {
    format!("{}\n", json!(heard))
}
