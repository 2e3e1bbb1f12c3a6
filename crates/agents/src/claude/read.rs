//! Reading Claude Code's output. A message of an unknown type is ignored.

use reveille_core::Observation;
use reveille_core::limits::RESULT_BYTES;
use reveille_core::observation::{Call, Fault, Outcome, Request};
use reveille_core::text::{clip, quote};
use reveille_core::transcript::Speaker;
use reveille_core::usage::{FIVE_HOURS, Reading, WEEK};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{COST, COST_SO_FAR, Claude, INITIALIZE, SET_MODEL, SETTINGS, fault, respond};
use crate::{Out, TRACKED, is_own_tool, list, text};

/// These run a model of their own, whose silence is no different from the agent's.
const SUBAGENT_TOOLS: [&str; 2] = ["Agent", "Task"];
const OWN_PREFIX: &str = "mcp__reveille__";

impl Claude {
    pub(super) fn read(&mut self, message: &Value, out: &mut Out) {
        out.observations.extend(self.open_calls.read(message));
        match text(&message["type"]) {
            "system" => self.system(message, out),
            "assistant" => self.assistant(message, out),
            "user" => self.tool_results(message, out),
            "result" => self.result(message, out),
            "command_lifecycle" => self.lifecycle(message, out),
            "rate_limit_event" => self.rate_limit(message, out),
            "control_request" => {
                self.request(text(&message["request_id"]), &message["request"], out)
            }
            "control_response" => self.response(&message["response"], out),
            "control_cancel_request" => {
                let id = text(&message["request_id"]).to_owned();
                self.requests.remove(&id);
                out.observe(Observation::PermissionWithdrawn { id });
            }
            "conversation_reset" => {
                self.spending.reset();
                self.took_effect("clear");
            }
            "tool_progress" => out.observe(Observation::Activity),
            "keep_alive" => {}
            _ => out.observe(Observation::Unrecognised),
        }
    }

    fn system(&mut self, message: &Value, out: &mut Out) {
        match text(&message["subtype"]) {
            "init" => {
                self.begin_turn(out);
                out.observations.extend(
                    message["session_id"].as_str().map(|id| Observation::Conversation(id.into())),
                );
                let version = message["claude_code_version"].as_str();
                out.observations
                    .extend(version.map(|version| Observation::Version(version.to_owned())));
            }
            // The result has gone missing, but the agent says that the turn is over.
            "session_state_changed"
                if message["state"] == "idle"
                    && self.turn.is_some()
                    && self.unanswered.is_empty() =>
            {
                self.result(&json!({}), out);
            }
            "background_tasks_changed" => {
                let work = list(&message["tasks"])
                    .iter()
                    .filter(|task| task["ambient"] != true)
                    .take(TRACKED);
                self.background = work.map(|task| quote(text(&task["task_id"]))).collect();
                out.observe(Observation::Background(self.background.len() as u32));
            }
            "compact_boundary" => {
                self.took_effect("compact");
                out.show(Speaker::System, "the conversation was compacted");
            }
            "permission_denied" => {
                out.observe(Observation::ToolDenied { tool: quote(text(&message["tool_name"])) })
            }
            "model_fallback" => {
                let [from, to] =
                    ["original_model", "fallback_model"].map(|field| quote(text(&message[field])));
                out.show(Speaker::System, &format!("switched from {from} to {to}"));
                out.observe(Observation::ModelFallback { from, to });
            }
            "api_retry" => {
                let (attempt, error) = (&message["attempt"], text(&message["error"]));
                out.show(
                    Speaker::System,
                    &format!("the API failed ({error}); the agent's own retry {attempt}"),
                );
                out.observe(Observation::Activity);
            }
            "status" | "task_started" | "task_progress" | "task_notification"
            | "thinking_tokens" => {
                out.observe(Observation::Activity);
            }
            _ => {}
        }
    }

    fn begin_turn(&mut self, out: &mut Out) {
        if self.turn.is_none() {
            self.turn = Some(super::Turn::default());
            out.observe(Observation::TurnStarted);
        }
    }

    fn took_effect(&mut self, name: &str) {
        if let Some((_, done)) = self.command.as_mut().filter(|(command, _)| command == name) {
            *done = true;
        }
    }

    fn assistant(&mut self, message: &Value, out: &mut Out) {
        out.observe(Observation::Activity);
        let main = message["parent_tool_use_id"].is_null();
        // A background subagent speaks between turns, and starts none.
        if main && self.command.is_none() {
            self.begin_turn(out);
        }
        let is_error = message["is_api_error_message"] == true || message["error"].is_string();
        let from_model = !is_error
            && message["message"]["model"] != "<synthetic>"
            && message["local_command_run"].is_null();
        let mut turn = self.turn.as_mut();
        for block in list(&message["message"]["content"]) {
            match text(&block["type"]) {
                "text" => {
                    out.show(
                        if from_model { Speaker::Agent } else { Speaker::System },
                        text(&block["text"]),
                    );
                    if let Some(turn) = turn.as_mut().filter(|_| main) {
                        turn.last_words = quote(text(&block["text"]));
                    }
                }
                "tool_use" => {
                    let name = text(&block["name"]);
                    out.show(Speaker::Tool, &call(name, &block["input"]).to_string());
                    if let Some(turn) = turn.as_mut() {
                        turn.calls_tool |= !is_own_tool(name, OWN_PREFIX);
                    }
                    if let Some(turn) = turn.as_mut().filter(|turn| {
                        turn.tools.len() < TRACKED && !SUBAGENT_TOOLS.contains(&name)
                    }) {
                        turn.tools.insert(quote(text(&block["id"])));
                        out.observe(Observation::ToolsRunning(true));
                    }
                }
                _ => {}
            }
        }
        if let Some(turn) = turn.filter(|_| main) {
            if is_error {
                turn.fault = Some(fault::classify(message));
            } else if from_model {
                (turn.replied, turn.fault) = (true, None);
                out.observe(Observation::Replied);
            }
        }
    }

    fn tool_results(&mut self, message: &Value, out: &mut Out) {
        for block in list(&message["message"]["content"])
            .iter()
            .filter(|block| block["type"] == "tool_result")
        {
            let parts: Vec<&str> =
                list(&block["content"]).iter().map(|part| text(&part["text"])).collect();
            out.show(Speaker::Output, block["content"].as_str().unwrap_or(&parts.join("\n")));
            out.observe(Observation::Activity);
            if let Some(turn) = &mut self.turn {
                turn.tools.remove(text(&block["tool_use_id"]));
                out.observe(Observation::ToolsRunning(!turn.tools.is_empty()));
            }
            // Nothing marks the end of a subagent's replies, so they are counted after its tools.
            let is_subagents = !message["parent_tool_use_id"].is_null();
            if self.spending.metered || is_subagents && self.spending.is_worth_asking() {
                self.ask_cost(COST, out);
            }
        }
    }

    fn rate_limit(&mut self, event: &Value, out: &mut Out) {
        let (info, at) =
            (&event["rate_limit_info"], Deserialize::deserialize(&event["written_at"]).ok());
        let resets_at = fault::resets_at(info);
        // It says this again whenever a window has moved by a whole percent.
        let reading = |(name, length): (&str, _)| {
            let window = &info["unifiedWindows"][name];
            let used_percent = percent(&window["utilization"])?;
            Some(Reading { length, used_percent, resets_at: fault::resets_at(window), at })
        };
        let windows = [("five_hour", FIVE_HOURS), ("seven_day", WEEK)];
        out.observe_usage(windows.into_iter().filter_map(reading).collect());
        match (text(&info["status"]), &mut self.turn) {
            ("rejected", Some(turn)) => turn.resets_at = resets_at,
            ("allowed_warning", _) => {
                let used_percent = percent(&info["utilization"]);
                out.observe(Observation::NearLimit { used_percent, resets_at });
            }
            (_, _) => {}
        }
    }

    fn request(&mut self, id: &str, request: &Value, out: &mut Out) {
        let tool = text(&request["tool_name"]);
        if request["subtype"] != "can_use_tool" || self.requests.len() >= TRACKED {
            // Left unanswered, it would wait for ever.
            let response = json!({"subtype": "error", "request_id": id, "error": "Reveille cannot answer this"});
            out.write(&json!({"type": "control_response", "response": response}));
        } else if is_own_tool(tool, OWN_PREFIX) {
            respond(id, json!({"behavior": "allow", "updatedInput": request["input"]}), out);
        } else {
            self.requests.insert(id.to_owned(), request["input"].clone());
            let call = call(tool, &request["input"]);
            out.observe(Observation::PermissionAsked(Request { id: id.to_owned(), call }));
        }
    }

    fn response(&mut self, response: &Value, out: &mut Out) {
        let body = &response["response"];
        match text(&response["request_id"]).split(':').next() {
            Some(INITIALIZE) => out.observe(Observation::Ready),
            // What a resumed conversation has cost so far has been counted already.
            Some(COST_SO_FAR) => self.spending.read_answer(body, &mut Out::default()),
            Some(SETTINGS) => self.model.begin(body["applied"]["model"].as_str()),
            Some(SET_MODEL) => self.model_set(response, out),
            Some(COST) => self.spending.read_answer(body, out),
            _ => out.observations.extend(
                body["version"].as_str().map(|version| Observation::Version(version.to_owned())),
            ),
        }
    }

    fn model_set(&mut self, response: &Value, out: &mut Out) {
        let Some(texts) = self.held_back.take() else { return };
        let outcome = if response["subtype"] != "success" {
            let fault = fault::of_model_change(response);
            Outcome::Fault { fault, detail: quote(text(&response["error"])) }
        } else {
            self.model.changed();
            if !texts.is_empty() {
                return texts.iter().for_each(|text| self.user(text, out));
            }
            Outcome::Interrupted
        };
        out.observe(Observation::TurnEnded { outcome, more: false });
    }

    /// A message can be closed without ever getting a result.
    fn lifecycle(&mut self, message: &Value, out: &mut Out) {
        let is_started =
            |id: &mut String| message["state"] == "started" && message["command_uuid"] == **id;
        out.observations.extend(self.unread.take_if(is_started).map(|_| Observation::InputRead));
        let closed = !matches!(text(&message["state"]), "queued" | "started");
        if closed
            && self.unanswered.remove(text(&message["command_uuid"]))
            && self.unanswered.is_empty()
            && self.turn.is_none()
        {
            let detail = "the agent dropped its input without running a turn".to_owned();
            self.command = None;
            out.observe(Observation::TurnEnded {
                outcome: Outcome::Fault { fault: Fault::Other, detail },
                more: false,
            });
        }
    }

    fn result(&mut self, result: &Value, out: &mut Out) {
        let errors: Vec<&str> = list(&result["errors"]).iter().map(text).collect();
        if result["startup_failure_reason"] == "resume_target_not_found" {
            return out.observe(Observation::ResumeRefused);
        }
        if result["startup_failure_reason"].is_string() {
            return self.stderr.push(&errors.join("\n"));
        }
        self.spending.count(&result["total_cost_usd"], &result["modelUsage"], out);
        self.requests.clear();

        // One result can answer several messages, or none if the agent began the turn itself.
        match result["user_message_uuids"].as_array() {
            Some(ids) => self.unanswered.retain(|sent| !ids.iter().any(|id| id == sent)),
            None if result["origin"].is_null() => self.unanswered.clear(),
            None => {}
        }
        let more = !self.unanswered.is_empty();
        let turn = self.turn.take().unwrap_or_default();
        let words =
            result["result"].as_str().filter(|words| !words.is_empty()).unwrap_or(&turn.last_words);
        let detail = quote(if words.is_empty() {
            errors.first().unwrap_or(&"the turn produced nothing")
        } else {
            words
        });
        let outcome = match (self.command.take_if(|_| !more), text(&result["terminal_reason"])) {
            (_, "aborted_tools" | "aborted_streaming") => Outcome::Interrupted,
            (Some((_, true)), _) => Outcome::Completed { last_words: String::new() },
            (Some((_, false)), _) if turn.fault.is_none_or(|fault| fault == Fault::ContextFull) => {
                Outcome::Failed { reason: detail }
            }
            (_, reason @ ("max_turns" | "budget_exhausted")) => {
                Outcome::Failed { reason: format!("the agent stopped at its own limit: {reason}") }
            }
            // An API fault has the subtype "success", so that field is not read at all.
            (_, _) if result["is_error"] == true || turn.fault.is_some() => {
                let fault = match (fault::classify(result), turn.fault) {
                    (fault @ (Fault::ContextFull | Fault::Refused), _)
                    | (fault, None)
                    | (_, Some(fault)) => fault,
                };
                Outcome::Fault { fault: fault.or_reset(|| turn.resets_at), detail }
            }
            (_, _)
                if !turn.replied
                    && text(&result["result"]).is_empty()
                    && result["origin"].is_null() =>
            {
                Outcome::Fault { fault: Fault::Other, detail }
            }
            (_, _) => Outcome::Completed { last_words: clip(words, RESULT_BYTES).into_owned() },
        };
        out.observe(Observation::TurnEnded { outcome, more });
    }
}

fn percent(share: &Value) -> Option<u8> {
    share.as_f64().map(|share| (share * 100.0).round() as u8)
}

/// Leaves out the description, which a model words differently each time that it makes a call.
pub(super) fn call(tool: &str, input: &Value) -> Call {
    let mut fields = input.as_object().cloned().unwrap_or_default();
    fields.retain(|name, value| {
        *value != false && (tool != "Bash" || !matches!(name.as_str(), "description" | "timeout"))
    });
    fields.sort_keys();
    let input = match fields.get("command").and_then(Value::as_str) {
        Some(command) if fields.len() == 1 => command.to_owned(),
        Some(_) | None => Value::Object(fields).to_string(),
    };
    Call { tool: quote(tool), input }
}
