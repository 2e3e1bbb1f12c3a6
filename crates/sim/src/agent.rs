//! A Claude Code that exists only as the lines that it would print.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use reveille_core::Timestamp;
use reveille_core::observation::Report;
use reveille_core::time::{MINUTE, SECOND};
use serde_json::{Value, json};

/// How an account's API stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vendor {
    /// A fault that every turn meets, as the fields of its error, and when it ends.
    pub(crate) outage: Option<(Value, Timestamp)>,
    /// Agents that started before this have a stale login.
    pub(crate) logins_from: Timestamp,
}

pub(crate) struct Agent {
    started: Timestamp,
    conversation: String,
    inputs: VecDeque<(Value, String)>,
    turn: Option<Turn>,
    pub(crate) closing: bool,
    /// It has hung, and whether so badly that it hears nothing.
    pub(crate) hung: Option<bool>,
    pub(crate) refused_login: bool,
    pub(crate) erred: bool,
}

struct Turn {
    id: Value,
    /// `None` while it waits for a permission.
    ends_at: Option<Timestamp>,
    on_task: bool,
}

/// What an agent can touch.
pub(crate) struct Surroundings<'a> {
    pub(crate) now: Timestamp,
    pub(crate) rng: &'a mut Rng,
    pub(crate) vendor: &'a Vendor,
    pub(crate) stormy: bool,
    pub(crate) has_lease: bool,
    /// The messages that a model has read.
    pub(crate) read: &'a mut BTreeSet<u64>,
    pub(crate) calls: &'a mut u64,
    pub(crate) out: Vec<Act>,
}

pub(crate) enum Act {
    Print(Value),
    Report(Report),
    Exit(i32),
}

impl Surroundings<'_> {
    fn print(&mut self, line: Value) {
        self.out.push(Act::Print(line));
    }

    /// One time in `odds`, and never in the calm.
    fn mishap(&mut self, odds: u32) -> bool {
        self.stormy && self.rng.u32(..odds) == 0
    }
}

impl Agent {
    pub(crate) fn start(args: &[String], around: &mut Surroundings) -> Self {
        let resumed = args.iter().find_map(|arg| arg.strip_prefix("--resume="));
        if resumed.is_some() && around.mishap(10) {
            around.print(
                json!({"type": "result", "startup_failure_reason": "resume_target_not_found"}),
            );
            around.out.push(Act::Exit(1));
        }
        let conversation = resumed.map_or_else(|| around.rng.u64(..).to_string(), str::to_owned);
        let (inputs, turn, hung) = Default::default();
        Self {
            started: around.now,
            conversation,
            inputs,
            turn,
            closing: false,
            hung,
            refused_login: false,
            erred: false,
        }
    }

    pub(crate) fn is_in_turn(&self) -> bool {
        self.turn.is_some()
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.turn.as_ref().filter(|_| self.hung.is_none())?.ends_at
    }

    pub(crate) fn hear(&mut self, text: &str, around: &mut Surroundings) {
        for line in text.lines().filter(|_| self.hung != Some(true)).collect::<Vec<_>>() {
            let input: Value = serde_json::from_str(line).unwrap();
            let answer = &input["response"]["response"];
            if let Some(text) = input["message"]["content"].as_str() {
                self.inputs.push_back((input["uuid"].clone(), text.to_owned()));
            } else if input["request"]["subtype"] == "interrupt" || answer["interrupt"] == true {
                self.hung = None;
                self.end_turn(
                    json!({"is_error": true, "terminal_reason": "aborted_tools"}),
                    around,
                );
            } else if let Some(turn) = self.turn.as_mut().filter(|_| answer.is_object()) {
                turn.ends_at.get_or_insert(around.now + MINUTE);
            } else {
                around.print(json!({"type": "control_response", "response": {"request_id": input["request_id"]}}));
            }
        }
        self.run(around);
    }

    pub(crate) fn run(&mut self, around: &mut Surroundings) {
        if self.wake_at().is_some_and(|time| time <= around.now) {
            self.finish_work(around);
        }
        while self.turn.is_none()
            && let Some((id, text)) = self.inputs.pop_front()
        {
            self.begin_turn(id, &text, around);
        }
        if self.closing && self.turn.is_none() && self.hung.is_none() {
            if around.mishap(20) { self.hung = Some(true) } else { around.out.push(Act::Exit(0)) }
        }
    }

    fn begin_turn(&mut self, id: Value, text: &str, around: &mut Surroundings) {
        let on_task = around.has_lease && !text.starts_with("A message");
        self.turn = Some(Turn { id, ends_at: Some(around.now), on_task });
        if text == "/clear" {
            self.conversation = around.rng.u64(..).to_string();
            around.print(json!({"type": "conversation_reset"}));
            return self.end_turn(json!({}), around);
        }
        around.print(json!({"type": "system", "subtype": "init", "session_id": self.conversation}));
        *around.calls += 1;
        if text == "/compact" {
            if !around.mishap(3) {
                around.print(json!({"type": "system", "subtype": "compact_boundary"}));
            }
            return self.end_turn(json!({}), around);
        }
        if self.meets_fault(around) {
            return;
        }
        around.read.extend(
            text.split("note-")
                .skip(1)
                .filter_map(|rest| rest.split_whitespace().next()?.parse::<u64>().ok()),
        );
        around.print(json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "t", "name": "Bash"}]}}));
        let ends_at = around.now + if on_task { SECOND * around.rng.u32(1..2400) } else { SECOND };
        let asks = around.mishap(30);
        if asks {
            let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "make"}});
            around.print(json!({"type": "control_request", "request_id": "r", "request": request}));
        }
        self.turn.iter_mut().for_each(|turn| turn.ends_at = (!asks).then_some(ends_at));
    }

    /// Whether the API has ended the turn, or will never answer.
    fn meets_fault(&mut self, around: &mut Surroundings) -> bool {
        let outage = around
            .vendor
            .outage
            .as_ref()
            .filter(|(_, until)| around.now < *until)
            .map(|(fields, _)| fields.clone());
        let mut fields = match outage {
            Some(fields) => fields,
            None if self.started < around.vendor.logins_from => {
                json!({"error": "authentication_failed"})
            }
            None if around.mishap(60) => {
                json!({"error": "invalid_request", "api_error": "prompt_too_long"})
            }
            None if around.mishap(100) => json!({"error": "unknown"}),
            None => {
                self.hung = around.mishap(80).then(|| around.rng.bool());
                return self.hung.is_some();
            }
        };
        self.refused_login |= fields["error"] == "authentication_failed";
        self.erred |= fields["error"] == "unknown";
        fields["type"] = "assistant".into();
        around.print(fields);
        self.end_turn(json!({"is_error": true, "result": "API Error"}), around);
        true
    }

    fn finish_work(&mut self, around: &mut Surroundings) {
        around.print(json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t"}]}}));
        if self.meets_fault(around) {
            return;
        }
        let text = "said the agent".to_owned();
        if self.turn.as_ref().is_some_and(|turn| turn.on_task) && !around.mishap(10) {
            let report = if around.mishap(20) {
                Report::Fail(text)
            } else if around.mishap(20) {
                Report::Ask(text)
            } else {
                Report::Done(text)
            };
            around.out.push(Act::Report(report));
        }
        self.end_turn(json!({"result": "OK"}), around);
    }

    fn end_turn(&mut self, mut result: Value, around: &mut Surroundings) {
        if let Some(Turn { id, .. }) = self.turn.take() {
            (result["type"], result["user_message_uuids"]) = ("result".into(), json!([id]));
            around.print(result);
        }
    }
}
