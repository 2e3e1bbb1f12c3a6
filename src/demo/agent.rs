//! A scripted stand-in for Claude Code, for the demo and the benchmarks. It calls no model.
//!
//! It speaks as much of stream-json as Reveille uses. A task's text may hold `(takes DURATION)`,
//! `(asks QUESTION)` and `(logs MARK)`. Faults come from files beside the working directory, named below.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use reveille_core::Timestamp;
use reveille_core::observation::Report;
use reveille_core::time::parse_span;
use serde_json::{Value, json};

use crate::exit::Result;
use crate::print;

/// Holds the time, in milliseconds, until which every turn meets a usage limit.
pub(super) const LIMIT_FILE: &str = "limited-until";
/// Holds a time. An agent that started before it has a stale login.
pub(super) const LOGIN_FILE: &str = "logins-stale-before";

/// Gets the mark of each task that has one. The mark is also that task's result.
const LEDGER: &str = "../ledger";
/// Keeps such a task for an agent that resumes it.
const MEMORY: &str = "task";
/// Made up, so that the dashboards have a cost to show.
const DOLLARS_A_SECOND: f64 = 0.01;

struct Agent {
    started: Timestamp,
    conversation: String,
    cleared: u64,
    /// Of this conversation.
    cost: f64,
    /// The last task that it was given, which a fault may have kept it from.
    task: String,
}

pub(crate) fn run(args: &[String]) -> Result {
    let resumed = args.iter().find_map(|arg| arg.strip_prefix("--resume="));
    let conversation =
        resumed.map_or_else(|| format!("scripted-{}", std::process::id()), str::to_owned);
    let task = resumed.and_then(|_| std::fs::read_to_string(MEMORY).ok()).unwrap_or_default();
    let mut agent = Agent { started: print::now(), conversation, cleared: 0, cost: 0.0, task };
    for line in io::stdin().lock().lines() {
        let message: Value = serde_json::from_str(&line?).unwrap_or_default();
        match message["message"]["content"].as_str() {
            Some(text) => agent.turn(text, &message["uuid"]),
            None => print::json(
                &json!({"type": "control_response", "response": {"request_id": message["request_id"]}}),
            ),
        }
    }
    Ok(())
}

impl Agent {
    fn turn(&mut self, text: &str, id: &Value) {
        let mut result =
            json!({"type": "result", "subtype": "success", "user_message_uuids": [id]});
        if text == "/clear" {
            (self.cleared, self.cost) = (self.cleared + 1, 0.0);
            self.conversation = format!("scripted-{}-{}", std::process::id(), self.cleared);
            print::json(&json!({"type": "conversation_reset"}));
            return print::json(&result);
        }
        print::json(&json!({"type": "system", "subtype": "init", "session_id": self.conversation}));
        if text.contains("<task>") {
            text.clone_into(&mut self.task);
            if text.contains("(logs ") {
                std::fs::write(MEMORY, text).ok();
            }
        }
        let (words, mut reply) = self.fault().unwrap_or(("Working on it. (scripted)", json!({})));
        reply["type"] = "assistant".into();
        reply["message"] = json!({"content": [{"type": "text", "text": words}]});
        print::json(&reply);
        let (failed, began) = (reply["error"].is_string(), std::time::Instant::now());
        if !failed
            && !text.starts_with(reveille_agents::PROBE)
            && !text.starts_with("A message from")
        {
            self.work(text);
            self.cost += began.elapsed().as_secs() as f64 * DOLLARS_A_SECOND;
            result["total_cost_usd"] = self.cost.into();
        }
        (result["is_error"], result["result"]) = (failed.into(), words.into());
        print::json(&result);
    }

    fn fault(&self) -> Option<(&'static str, Value)> {
        let time = |file| {
            std::fs::read_to_string(std::path::Path::new("..").join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
                .map(Timestamp::from_millis)
        };
        if let Some(reset) = time(LIMIT_FILE).filter(|reset| *reset > print::now()) {
            let info =
                json!({"rate_limit_info": {"resetsAt": reset.as_millis() as f64 / 1000.0 + 0.001}});
            return Some((
                "You've hit your usage limit (scripted)",
                json!({"error": "rate_limit", "api_error_params": info}),
            ));
        }
        let stale = time(LOGIN_FILE).is_some_and(|cutoff| self.started < cutoff);
        stale.then(|| {
            (
                "API Error: 403 Request not allowed (scripted)",
                json!({"error": "authentication_failed"}),
            )
        })
    }

    fn work(&mut self, prompt: &str) {
        let cue =
            |name: &str| Some(self.task.split_once(&format!("({name} "))?.1.split_once(')')?.0);
        std::thread::sleep(
            cue("takes").and_then(|span| parse_span(span).ok()).unwrap_or(Duration::ZERO),
        );
        let report = match cue("asks").filter(|_| !prompt.contains("<answer>")) {
            Some(question) => Report::Ask(question.to_owned()),
            None => Report::Done(cue("logs").unwrap_or("finished by a scripted agent").to_owned()),
        };
        if let Some(mark) = cue("logs") {
            let ledger = std::fs::File::options().append(true).create(true).open(LEDGER);
            ledger.and_then(|mut file| file.write_all(format!("{mark}\n").as_bytes())).ok();
        }
        // Like a real agent, it carries on if its report is refused.
        crate::commands::report(&report).ok();
    }
}
