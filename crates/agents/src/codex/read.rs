//! Reading what the app server sends.

use jiff::tz::TimeZone;
use reveille_core::limits::RESULT_BYTES;
use reveille_core::observation::{self, Fault, Outcome, Request};
use reveille_core::text::{clip, quote};
use reveille_core::time::MINUTE;
use reveille_core::transcript::Speaker;
use reveille_core::usage::{FIVE_HOURS, Reading, WEEK};
use reveille_core::{Observation, Timestamp, Tokens};
use serde_json::{Value, json};

use super::{Call, Codex, Turn, calls, fault};
use crate::rpc::{self, Incoming};
use crate::screen::reset;
use crate::{Out, TRACKED, list, text};

/// The families of notification that are known, and that change nothing here.
const OF_NO_CONCERN: [&str; 12] = [
    "account/",
    "app/",
    "configWarning",
    "deprecationNotice",
    "hook/",
    "mcpServer/",
    "model/",
    "modelProvider/",
    "remoteControl/",
    "skills/",
    "thread/",
    "turn/",
];
const NEAR_LIMIT_PERCENT: u8 = 90;

impl Codex {
    pub(super) fn read(&mut self, message: Incoming<Call>, out: &mut Out) {
        match message {
            Incoming::Response(call, result) => self.response(call, result, out),
            Incoming::Request { id, method, params } => self.request(id, &method, &params, out),
            Incoming::Notification { method, params } => self.notification(&method, &params, out),
            Incoming::Stray => out.observe(Observation::Unrecognised),
        }
    }

    fn response(&mut self, call: Call, result: Result<Value, Value>, out: &mut Out) {
        match (call, result) {
            (Call::Initialize, result) => {
                let agent = result.unwrap_or_default();
                let version = text(&agent["userAgent"]).split(['/', ' ']).nth(1);
                out.observations
                    .extend(version.map(|version| Observation::Version(version.to_owned())));
                rpc::notify("initialized", json!({}), out);
                self.calls.make(Call::Account, "account/read", json!({}), out);
            }
            // A login comes before a key, which costs money and may be meant for the project itself.
            (Call::Account, Ok(found))
                if found["requiresOpenaiAuth"] == true && found["account"].is_null() =>
            {
                self.calls.make(Call::Config, "config/read", json!({}), out)
            }
            // A provider of the user's own may want that login too, and must not be passed by.
            (Call::Config, Ok(found))
                if found["config"]["model_provider"].as_str().is_none_or(|id| id == "openai") =>
            {
                self.use_api_key(&found["config"]);
                self.open(out);
            }
            (Call::Account | Call::Config, _) => self.open(out),
            (Call::Open, Ok(opened)) => {
                self.thread = Some(text(&opened["thread"]["id"]).to_owned());
                self.model.begin(opened["model"].as_str());
                out.observe(Observation::Ready);
                self.send_pending(out);
            }
            (Call::Open, Err(error)) if self.resume.is_some() => {
                self.stderr.push(text(&error["message"]));
                out.observe(Observation::ResumeRefused);
                out.close_input = true;
            }
            // Each later input tries again, so that the worker's remedies apply.
            (Call::Open, Err(error)) => {
                self.pending.clear();
                out.observe(Observation::Ready);
                self.refused(&error, out);
            }
            (Call::Turn, Ok(started)) if started["turn"].is_object() => {
                self.model.changed();
                self.begin_turn(&started["turn"], out)
            }
            (Call::Turn, Err(error)) if self.turn.is_none() => self.refused(&error, out),
            (Call::Reconcile, Ok(page)) => {
                list(&page["data"]).iter().for_each(|turn| self.reconcile(turn.clone(), out))
            }
            (Call::Turn | Call::Reconcile | Call::Ignored, _) => {}
        }
    }

    fn refused(&mut self, error: &Value, out: &mut Out) {
        (self.compacting, self.stopping) = (false, false);
        let outcome =
            Outcome::Fault { fault: Fault::Other, detail: quote(text(&error["message"])) };
        out.observe(Observation::TurnEnded { outcome, more: false });
    }

    fn notification(&mut self, method: &str, params: &Value, out: &mut Out) {
        let is_ours =
            params["threadId"].as_str().is_none_or(|id| Some(id) == self.thread.as_deref());
        match method {
            // With no turn under way, it only repeats what a resumed thread last used.
            "thread/tokenUsage/updated" if self.turn.is_some() || !self.subagents.is_empty() => {
                let count = |field: &str| params["tokenUsage"]["last"][field].as_u64().unwrap_or(0);
                let tokens = Tokens { input: count("inputTokens"), output: count("outputTokens") };
                out.observe(Observation::Used { tokens, cached: count("cachedInputTokens") });
            }
            "serverRequest/resolved" => {
                let id = params["requestId"].to_string();
                if self.requests.remove(&id).is_some() {
                    out.observe(Observation::PermissionWithdrawn { id });
                }
            }
            // A subagent has a thread of its own.
            _ if !is_ours => self.follow_subagent(method, params, out),
            "turn/started" => self.begin_turn(&params["turn"], out),
            "turn/completed" => self.end_turn(&params["turn"], out),
            "item/started" => self.item_started(&params["item"], params, out),
            "item/completed" => self.item_completed(&params["item"], out),
            // This is how it polls a command that is still running.
            "item/commandExecution/terminalInteraction" => {
                out.observations.extend([Observation::Activity, Observation::Waited])
            }
            "error" => self.error(params, out),
            "account/rateLimits/updated" => self.rate_limits(&params["rateLimits"], out),
            "model/rerouted" => {
                let [from, to] = ["fromModel", "toModel"].map(|field| quote(text(&params[field])));
                out.observe(Observation::ModelFallback { from, to });
            }
            // `turn/completed` should follow, and is sometimes missed.
            "thread/status/changed"
                if params["status"]["type"] != "active" && self.turn.is_some() =>
            {
                let last_turn = json!({"threadId": self.thread, "limit": 1});
                self.calls.make(Call::Reconcile, "thread/turns/list", last_turn, out);
            }
            "warning" => out.show(Speaker::System, text(&params["message"])),
            _ if method.starts_with("item/") => out.observe(Observation::Activity),
            _ if OF_NO_CONCERN.iter().any(|family| method.starts_with(family)) => {}
            _ => out.observe(Observation::Unrecognised),
        }
    }

    fn follow_subagent(&mut self, method: &str, params: &Value, out: &mut Out) {
        let (thread, before) = (text(&params["threadId"]), self.subagents.len());
        if method == "turn/started" && before < TRACKED {
            self.subagents.insert(quote(thread), quote(text(&params["turn"]["id"])));
        } else if method == "turn/completed" || method == "thread/closed" {
            self.subagents.remove(thread);
        } else if method == "item/completed" {
            out.observations.extend(calls::ended(&params["item"], thread));
        }
        out.observe(Observation::Activity);
        if self.subagents.len() != before {
            self.report_background(out);
        }
    }

    /// Both a response and a notification name a turn, and input during a turn joins it.
    fn begin_turn(&mut self, turn: &Value, out: &mut Out) {
        let id = text(&turn["id"]);
        if self.turn.is_some() {
            return;
        }
        if id == self.ended {
            // Input joined the turn just as that ended.
            if !self.calls.any(|call| *call == Call::Turn) {
                out.end_turn_quietly();
            }
            return;
        }
        self.turn = Some(Turn { id: id.to_owned(), ..Turn::default() });
        out.observe(Observation::TurnStarted);
        out.observations
            .extend(self.thread.as_deref().map(|id| Observation::Conversation(id.into())));
        if self.stopping {
            self.interrupt(out);
        }
    }

    fn item_started(&mut self, item: &Value, params: &Value, out: &mut Out) {
        if let Some(now) = params["startedAtMs"].as_i64() {
            self.now = Timestamp::from_millis(now);
        }
        out.observations.extend((item["type"] == "userMessage").then_some(Observation::InputRead));
        let Some(turn) = self.turn.as_mut().filter(|_| item["type"] != "userMessage") else {
            return;
        };
        out.observe(Observation::Activity);
        let call = call(item);
        if call.is_some() || item["type"] == "agentMessage" || item["type"] == "reasoning" {
            (turn.replied, turn.fault) = (true, None);
            out.observe(Observation::Replied);
        }
        if let Some((tool, input)) = call.filter(|_| turn.tools.len() < TRACKED) {
            out.show(Speaker::Tool, &format!("{tool}: {input}"));
            turn.tools.insert(quote(text(&item["id"])), (tool.to_owned(), quote(&input)));
            out.observe(Observation::ToolsRunning(true));
        }
    }

    fn item_completed(&mut self, item: &Value, out: &mut Out) {
        let id = text(&item["id"]);
        if self.background.remove(id) {
            self.report_background(out);
        }
        let Some(turn) = self.turn.as_mut().filter(|_| item["type"] != "userMessage") else {
            return;
        };
        out.observe(Observation::Activity);
        out.observations.extend(calls::ended(item, ""));
        if item["type"] == "agentMessage" {
            out.show(Speaker::Agent, text(&item["text"]));
            turn.last_words = clip(text(&item["text"]), RESULT_BYTES).into_owned();
        }
        if turn.tools.remove(id).is_some() {
            let parts = list(&item["result"]["content"]).iter().map(|part| &part["text"]);
            for output in parts.chain([&item["aggregatedOutput"], &item["error"]["message"]]) {
                out.show(Speaker::Output, text(output));
            }
            out.observe(Observation::ToolsRunning(!turn.tools.is_empty()));
        }
    }

    fn error(&mut self, params: &Value, out: &mut Out) {
        let (fault, detail) = self.fault(&params["error"]);
        out.show(Speaker::System, &detail);
        let Some(turn) = self.turn.as_mut().filter(|turn| params["turnId"] == *turn.id) else {
            return;
        };
        let ended = json!({"id": turn.id, "status": "failed"});
        turn.fault = Some((fault, detail));
        out.observe(Observation::Activity);
        if params["willRetry"] == true && fault::outlasts_retries(&params["error"], fault) {
            self.interrupt(out);
            self.end_turn(&ended, out);
        }
    }

    fn fault(&self, error: &Value) -> (Fault, String) {
        let words = fault::words(error);
        // Without the API's headers, the reset is only in the words, and in local time.
        let reset = || {
            let told = self.resets_at.filter(|reset| *reset > self.now);
            told.or_else(|| reset::find(words, self.now, TimeZone::system))
        };
        (fault::classify(error).or_reset(reset), quote(words))
    }

    fn rate_limits(&mut self, limits: &Value, out: &mut Out) {
        let window = |name: &str| {
            let reset = limits[name]["resetsAt"]
                .as_i64()
                .map(|secs| Timestamp::from_millis(secs.saturating_mul(1000)));
            Some((limits[name]["usedPercent"].as_f64()?.min(100.0) as u8, reset))
        };
        let at = Some(self.now).filter(|now| *now != Timestamp::default());
        let reading = |(name, usual): (&str, _)| {
            let minutes =
                limits[name]["windowDurationMins"].as_u64().filter(|minutes| *minutes > 0);
            let length = minutes.and_then(|minutes| MINUTE.checked_mul(minutes.try_into().ok()?));
            let (used_percent, resets_at) = window(name)?;
            Some(Reading { length: length.unwrap_or(usual), used_percent, resets_at, at })
        };
        // Any other id is that of one model's own limit.
        let is_accounts = limits["limitId"].as_str().is_none_or(|id| id == "codex");
        if is_accounts {
            let windows = [("primary", FIVE_HOURS), ("secondary", WEEK)];
            out.observe_usage(windows.into_iter().filter_map(reading).collect());
        }
        let Some((used, resets_at)) = window("primary").max(window("secondary")) else { return };
        self.resets_at = resets_at.filter(|_| used == 100);
        if is_accounts && (NEAR_LIMIT_PERCENT..100).contains(&used) {
            out.observe(Observation::NearLimit { used_percent: Some(used), resets_at });
        }
    }

    /// A turn whose end has yet to be written down is listed as interrupted.
    fn reconcile(&mut self, mut listed: Value, out: &mut Out) {
        if let Some(turn) =
            self.turn.as_ref().filter(|turn| listed["status"] == "interrupted" && !turn.interrupted)
        {
            listed["status"] = if turn.fault.is_some() { "failed" } else { "completed" }.into();
        }
        self.end_turn(&listed, out);
    }

    fn end_turn(&mut self, ended: &Value, out: &mut Out) {
        let is_over = |turn: &mut Turn| ended["id"] == *turn.id && ended["status"] != "inProgress";
        let Some(Turn { id, replied, last_words, tools, fault, .. }) = self.turn.take_if(is_over)
        else {
            return;
        };
        (self.ended, self.stopping) = (id, false);
        self.requests.clear();
        // An answer that comes now may list the next turn, which reads as interrupted while it starts.
        for call in self.calls.purposes_mut().filter(|call| **call == Call::Reconcile) {
            *call = Call::Ignored;
        }
        let running = tools.into_iter().filter(|(_, (tool, _))| tool == SHELL).map(|(id, _)| id);
        self.background.extend(running.take(TRACKED - self.background.len()));
        self.report_background(out);

        let compacted = std::mem::take(&mut self.compacting);
        let fault = Some(&ended["error"])
            .filter(|error| error.is_object())
            .map(|error| self.fault(error))
            .or(fault);
        let outcome = match (text(&ended["status"]), fault) {
            ("interrupted", _) => Outcome::Interrupted,
            ("completed", _) if replied || compacted => Outcome::Completed { last_words },
            (_, Some((Fault::ContextFull, reason))) if compacted => Outcome::Failed { reason },
            (_, Some((fault, detail))) => Outcome::Fault { fault, detail },
            (_, None) => {
                let resets_at = self.resets_at.filter(|reset| *reset > self.now);
                let fault = if resets_at.is_some() {
                    Fault::UsageLimit { resets_at }
                } else {
                    Fault::Other
                };
                Outcome::Fault { fault, detail: "the turn produced nothing".to_owned() }
            }
        };
        out.observe(Observation::TurnEnded {
            outcome,
            more: self.calls.any(|call| *call == Call::Turn),
        });
    }

    fn request(&mut self, id: String, method: &str, params: &Value, out: &mut Out) {
        let item = self.turn.as_ref().and_then(|turn| turn.tools.get(text(&params["itemId"])));
        let decisions = || ["accept", "decline"].map(|decision| json!({"decision": decision}));
        let (tool, input, answers) = match method {
            _ if self.requests.len() >= TRACKED => return rpc::decline(&id, out),
            "item/commandExecution/requestApproval" => {
                let input = params["command"]
                    .as_str()
                    .map_or_else(|| params["networkApprovalContext"].to_string(), str::to_owned);
                (SHELL, input, decisions())
            }
            "item/fileChange/requestApproval" => {
                ("edit", item.map(|(_, paths)| paths.clone()).unwrap_or_default(), decisions())
            }
            "item/permissions/requestApproval" => {
                let grants = [&params["permissions"], &json!({})]
                    .map(|granted| json!({"permissions": granted, "scope": "turn"}));
                ("permissions", params["permissions"].to_string(), grants)
            }
            // This is how it asks about a tool of one of the user's own MCP servers.
            "mcpServer/elicitation/request"
                if params["_meta"]["codex_approval_kind"].is_string() =>
            {
                let input =
                    format!("{} {}", text(&params["message"]), params["_meta"]["tool_params"]);
                (
                    "mcp",
                    input,
                    ["accept", "decline"].map(|action| json!({"action": action, "content": {}})),
                )
            }
            _ => {
                out.observe(Observation::Unrecognised);
                return rpc::decline(&id, out);
            }
        };
        self.requests.insert(id.clone(), answers);
        let call = observation::Call { tool: tool.to_owned(), input };
        out.observe(Observation::PermissionAsked(Request { id, call }));
    }
}

const SHELL: &str = "shell";

/// The tool and its input, if the item is a call. A subagent's silence is the agent's own, so it is none.
pub(super) fn call(item: &Value) -> Option<(&'static str, String)> {
    Some(match text(&item["type"]) {
        "commandExecution" => (SHELL, text(&item["command"]).to_owned()),
        "fileChange" => {
            let paths: Vec<&str> =
                list(&item["changes"]).iter().map(|change| text(&change["path"])).collect();
            ("edit", paths.join(", "))
        }
        "mcpToolCall" => (
            "mcp",
            format!("{} {} {}", text(&item["server"]), text(&item["tool"]), item["arguments"]),
        ),
        "webSearch" => ("search", text(&item["query"]).to_owned()),
        "sleep" => ("sleep", item["durationMs"].to_string()),
        _ => return None,
    })
}
