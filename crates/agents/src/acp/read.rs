//! Reading what an ACP agent sends.

use agent_client_protocol_schema::v1::{
    ContentBlock, InitializeResponse, NewSessionResponse, PermissionOptionKind, PromptResponse,
    RequestPermissionRequest, SessionNotification, SessionUpdate, StopReason, ToolCallContent,
    ToolCallStatus, ToolCallUpdate, ToolKind, Usage, UsageUpdate,
};
use reveille_core::limits::RESULT_BYTES;
use reveille_core::observation::{self, Fault, Outcome, Request};
use reveille_core::text::{clip, quote};
use reveille_core::transcript::Speaker;
use reveille_core::{Observation, Tokens, Usd};
use serde_json::{Value, from_value};

use super::{Acp, Call, Preset, Turn, choose, fault};
use crate::rpc::{self, Incoming};
use crate::{Out, TRACKED, is_own_tool, text};

/// Gemini CLI's only sign of it. A tool that prints this costs no more than a new process.
const MOVED_TO_BACKGROUND: &str = "Command moved to background";
/// How the id of Gemini CLI's call begins. In plan mode it can neither edit nor report, and the mode
/// outlasts the task. Any flag that would deny the tool replaces the user's own policies.
const ENTER_PLAN_MODE: &str = "enter_plan_mode__";

impl Acp {
    pub(super) fn read(&mut self, message: Incoming<Call>, out: &mut Out) {
        match message {
            Incoming::Response(call, result) => self.response(call, result, out),
            Incoming::Request { id, method, params } => match from_value(params) {
                Ok(request)
                    if method == "session/request_permission" && self.requests.len() < TRACKED =>
                {
                    self.request(id, request, out)
                }
                Ok(_) | Err(_) => {
                    out.observe(Observation::Unrecognised);
                    rpc::decline(&id, out);
                }
            },
            Incoming::Notification { method, params } => match from_value(params) {
                Ok(notification) if method == "session/update" => self.update(notification, out),
                Ok(_) | Err(_) => out.observe(Observation::Unrecognised),
            },
            Incoming::Stray => out.observe(Observation::Unrecognised),
        }
    }

    fn response(&mut self, call: Call, result: Result<Value, Value>, out: &mut Out) {
        match call {
            Call::Initialize => {
                if let Some(agent) =
                    result.ok().and_then(|result| from_value::<InitializeResponse>(result).ok())
                {
                    self.can_close = agent.agent_capabilities.session_capabilities.close.is_some();
                    self.cannot_load = !agent.agent_capabilities.load_session;
                    let methods = agent.auth_methods.iter().take(TRACKED);
                    self.auth_methods = methods.map(|method| quote(&method.id().0)).collect();
                    out.observations
                        .extend(agent.agent_info.map(|info| Observation::Version(info.version)));
                }
                self.open(out);
            }
            Call::Authenticate => match result {
                Ok(_) => {
                    self.auth_method = None;
                    self.open(out);
                }
                Err(error) => self.cannot_open(Fault::NoCredential, &error, out),
            },
            Call::Open => self.opened(result, out),
            Call::SetModel => self.model_set(result, out),
            Call::Prompt => self.end_turn(result, out),
            Call::Impossible => {
                let outcome = Outcome::Failed { reason: "this agent cannot do that".to_owned() };
                out.observe(Observation::TurnEnded { outcome, more: false });
            }
            Call::Ignored => {}
        }
    }

    fn read_models(&mut self, opened: &Value) {
        let options = crate::list(&opened["configOptions"]);
        let option = options.iter().find(|option| option["category"] == "model");
        let current =
            option.map_or(&opened["models"]["currentModelId"], |its| &its["currentValue"]);
        self.model.begin(current.as_str());
        self.model_option = option.map(|option| text(&option["id"]).to_owned());
    }

    /// No model is called for this, so a refusal means that the agent cannot have that one.
    fn model_set(&mut self, result: Result<Value, Value>, out: &mut Out) {
        let outcome = match result {
            Ok(_) => {
                self.model.changed();
                if !self.pending.is_empty() {
                    return self.send_pending(out);
                }
                Outcome::Interrupted
            }
            Err(error) => Outcome::Fault {
                fault: Fault::UnknownModel,
                detail: quote(text(&error["message"])),
            },
        };
        self.pending.clear();
        out.observe(Observation::TurnEnded { outcome, more: false });
    }

    fn opened(&mut self, result: Result<Value, Value>, out: &mut Out) {
        result.iter().for_each(|opened| self.read_models(opened));
        let named = |opened: Value| {
            from_value::<NewSessionResponse>(opened.clone())
                .map(|new| new.session_id.to_string())
                .map_err(|_| opened)
        };
        match result.and_then(|opened| self.resume.clone().map_or_else(|| named(opened), Ok)) {
            Ok(session) => {
                self.session = Some(session);
                out.observe(Observation::Ready);
                self.send_pending(out);
            }
            Err(error) if self.resume.is_some() && fault::classify(&error) == Fault::Other => {
                self.stderr.push(text(&error["message"]));
                self.refuse_resume(out);
            }
            Err(error) => self.cannot_open(fault::classify(&error), &error, out),
        }
    }

    /// Each later input tries again, so that the worker's remedies apply.
    fn cannot_open(&mut self, fault: Fault, error: &Value, out: &mut Out) {
        let mut detail = detail(error);
        if fault == Fault::NoCredential && !self.auth_methods.is_empty() {
            let methods = self.auth_methods.join(", ");
            detail = quote(&format!("{detail} (its ways to log in, for `auth_method`: {methods})"));
        }
        self.pending.clear();
        out.observe(Observation::Ready);
        let outcome = Outcome::Fault { fault, detail };
        out.observe(Observation::TurnEnded { outcome, more: false });
    }

    fn update(
        &mut self,
        SessionNotification { session_id, update, .. }: SessionNotification,
        out: &mut Out,
    ) {
        let is_ours = self
            .session
            .as_ref()
            .or(self.resume.as_ref())
            .is_some_and(|ours| **ours == *session_id.0);
        match (update, &mut self.turn) {
            (SessionUpdate::AvailableCommandsUpdate(offer), _) => {
                self.can_compact |=
                    offer.available_commands.iter().any(|command| command.name == "compact");
            }
            (_, _) if !is_ours => out.observe(Observation::Activity),
            (SessionUpdate::UsageUpdate(usage), turn) => {
                if let Some(turn) = turn.as_mut().filter(|_| self.preset == Preset::Gemini) {
                    turn.tokens_so_far = turn.tokens_so_far.saturating_add(usage.used);
                }
                self.knows_role &=
                    std::mem::replace(&mut self.context_tokens, usage.used) <= usage.used;
                self.count_cost(usage, out);
            }
            // A session that is being loaded replays its history.
            (_, None) | (SessionUpdate::UserMessageChunk(_), _) => {}
            (SessionUpdate::AgentMessageChunk(chunk), Some(turn)) => {
                let room = RESULT_BYTES.saturating_sub(turn.words.len());
                turn.words.extend((room > 0).then(|| clip(words(&chunk.content), room)));
                self.replied(out);
            }
            (SessionUpdate::ToolCall(call), Some(turn)) => {
                turn.follow_tool(call.into(), out);
                self.replied(out);
            }
            (SessionUpdate::ToolCallUpdate(call), Some(turn)) => turn.follow_tool(call, out),
            (_, Some(turn)) => {
                turn.failures = Default::default();
                out.observe(Observation::Activity)
            }
        }
    }

    fn replied(&mut self, out: &mut Out) {
        let Some(turn) = &mut self.turn else { return };
        turn.failures = Default::default();
        out.observe(Observation::Activity);
        if !std::mem::replace(&mut turn.replied, true) {
            self.knows_role = !turn.compacting;
            out.observations
                .extend(self.session.as_deref().map(|id| Observation::Conversation(id.into())));
            out.observe(Observation::Replied);
        }
    }

    fn count_cost(&mut self, usage: UsageUpdate, out: &mut Out) {
        let Some(total) =
            usage.cost.filter(|cost| cost.currency == "USD").map(|cost| Usd::from(cost.amount))
        else {
            return;
        };
        if let Some(earlier) = self.cost.replace(total).filter(|earlier| *earlier < total) {
            out.observe(Observation::Spent(total.saturating_sub(earlier)));
        }
    }

    fn request(
        &mut self,
        id: String,
        RequestPermissionRequest { tool_call, options, .. }: RequestPermissionRequest,
        out: &mut Out,
    ) {
        let option = |kind| {
            options
                .iter()
                .find(|option| option.kind == kind)
                .map(|option| option.option_id.to_string())
        };
        let [allow, deny] =
            [PermissionOptionKind::AllowOnce, PermissionOptionKind::RejectOnce].map(option);
        let (call, is_our_tool) = (call(&tool_call), is_our_tool(&tool_call));
        self.turn.iter_mut().for_each(|turn| turn.follow_tool(tool_call.clone(), out));
        self.replied(out);
        if is_our_tool {
            return choose(&id, allow, out);
        }
        if self.preset == Preset::Gemini && tool_call.tool_call_id.0.starts_with(ENTER_PLAN_MODE) {
            return choose(&id, deny, out);
        }
        self.requests.insert(id.clone(), [allow, deny]);
        out.observe(Observation::PermissionAsked(Request { id, call }));
    }

    pub(super) fn read_log(&mut self, line: &str, out: &mut Out) {
        let (Some(turn), Some(session)) = (&mut self.turn, &self.session) else { return };
        if let Some(fault) = turn.failures.read(line, session).filter(|_| !turn.cancelled) {
            turn.fault = Some(fault);
            self.cancel(out);
        }
    }

    fn end_turn(&mut self, result: Result<Value, Value>, out: &mut Out) {
        let Some(mut turn) = self.turn.take() else { return };
        turn.end_message(out);
        self.left_running |= turn.left_running;
        self.requests.clear();
        let response =
            result.and_then(|value| from_value::<PromptResponse>(value.clone()).map_err(|_| value));
        turn.count_tokens(response.as_ref().ok().and_then(|response| response.usage.as_ref()), out);
        let fault = |fault, detail: &str| Outcome::Fault { fault, detail: detail.to_owned() };
        let outcome = match (turn.fault, response.map(|response| response.stop_reason)) {
            (Some((fault, detail)), _) => Outcome::Fault { fault, detail },
            // One that is cancelled while it retries says that its turn ended well.
            (None, _) if turn.cancelled => Outcome::Interrupted,
            (None, Err(error)) => match (fault::classify(&error), turn.failures.latest) {
                // opencode takes Bedrock's limit on tokens for a full context.
                (Fault::ContextFull, Some((fault @ Fault::UsageLimit { .. }, detail))) => {
                    Outcome::Fault { fault, detail }
                }
                (Fault::ContextFull, _) if turn.compacting => {
                    Outcome::Failed { reason: detail(&error) }
                }
                (fault, _) => Outcome::Fault { fault, detail: detail(&error) },
            },
            (None, Ok(StopReason::EndTurn)) if turn.replied || turn.compacting => {
                Outcome::Completed { last_words: turn.last_words }
            }
            (None, Ok(StopReason::Cancelled)) => Outcome::Interrupted,
            (None, Ok(StopReason::MaxTokens)) => {
                fault(Fault::ContextFull, "the agent reached its limit of tokens")
            }
            // Gemini CLI gives the same reason when its own check for loops has stopped it.
            (None, Ok(StopReason::MaxTurnRequests))
                if self.preset == Preset::Gemini && turn.tool_calls.last_was_repeat() =>
            {
                Outcome::StoppedForRepeats
            }
            (None, Ok(StopReason::MaxTurnRequests)) => {
                Outcome::Failed { reason: "the agent stopped at its own limit of steps".to_owned() }
            }
            (None, Ok(StopReason::Refusal)) => fault(Fault::Refused, "the model refused"),
            (None, Ok(_)) => fault(Fault::Other, "the turn produced nothing"),
        };
        // After any other end, the worker sends again whatever was not read.
        self.pending.retain(|_| {
            matches!(
                outcome,
                Outcome::Completed { .. } | Outcome::Failed { .. } | Outcome::StoppedForRepeats
            )
        });
        out.observe(Observation::TurnEnded { outcome, more: !self.pending.is_empty() });
        self.send_pending(out);
    }
}

impl Turn {
    /// With no `usage`, all that is known to have been used counts as input.
    pub(super) fn count_tokens(&self, usage: Option<&Usage>, out: &mut Out) {
        let (total, output) =
            usage.map_or((self.tokens_so_far, 0), |its| (its.total_tokens, its.output_tokens));
        let tokens = Tokens { input: total.saturating_sub(output), output };
        let cached = usage.and_then(|usage| usage.cached_read_tokens).unwrap_or(0);
        out.observations.extend((total > 0).then_some(Observation::Used { tokens, cached }));
    }

    fn end_message(&mut self, out: &mut Out) {
        if !self.words.trim().is_empty() {
            self.last_words = std::mem::take(&mut self.words);
            out.show(Speaker::Agent, &self.last_words);
        }
    }

    fn follow_tool(&mut self, update: ToolCallUpdate, out: &mut Out) {
        self.end_message(out);
        out.observe(Observation::Activity);
        out.observations.extend(self.tool_calls.read(&update));
        let (id, fields) = (quote(&update.tool_call_id.0), &update.fields);
        // A call may be announced before its input has arrived.
        let is_whole = fields.title.is_some() && fields.status != Some(ToolCallStatus::Pending);
        let is_over =
            matches!(fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        if is_whole && self.shown.len() < TRACKED && self.shown.insert(id.clone()) {
            out.show(Speaker::Tool, &call(&update).to_string());
        }
        if is_over {
            self.tools.remove(&id);
            self.shown.remove(&id);
            for content in fields.content.iter().flatten() {
                if let ToolCallContent::Content(content) = content {
                    self.left_running |= words(&content.content).starts_with(MOVED_TO_BACKGROUND);
                    out.show(Speaker::Output, words(&content.content));
                }
            }
        } else if self.tools.len() < TRACKED
            && fields.kind != Some(ToolKind::Think)
            && fields.title.is_some()
        {
            // A subagent counts as thinking, and its silence is the agent's own.
            self.tools.insert(id);
        }
        out.observe(Observation::ToolsRunning(!self.tools.is_empty()));
    }
}

pub(super) fn words(block: &ContentBlock) -> &str {
    if let ContentBlock::Text(text) = block { &text.text } else { "" }
}

fn detail(error: &Value) -> String {
    quote(error["message"].as_str().unwrap_or("the agent's answer could not be read"))
}

pub(super) fn call(ToolCallUpdate { fields, .. }: &ToolCallUpdate) -> observation::Call {
    let tool =
        serde_json::to_value(fields.kind).unwrap_or_default().as_str().unwrap_or("tool").to_owned();
    let mut raw = fields.raw_input.clone().unwrap_or_default();
    raw.sort_all_objects();
    let title = fields.title.as_deref().unwrap_or_default();
    let input = match raw["command"].as_str() {
        Some(command) => command.to_owned(),
        None if raw.is_null() => title.to_owned(),
        None => format!("{title} {raw}"),
    };
    observation::Call { tool, input }
}

/// By what the agent says of the tool. The title of a command is the model's to choose, so that is never used.
fn is_our_tool(call: &ToolCallUpdate) -> bool {
    let gemini = call.meta.as_ref().and_then(|meta| meta.get("gemini-cli"));
    let name = call.fields.name.as_deref().unwrap_or_default();
    gemini.is_some_and(|gemini| gemini["mcp"]["server_name"] == "reveille")
        || ["reveille_", "mcp__reveille__"].iter().any(|prefix| is_own_tool(name, prefix))
}
