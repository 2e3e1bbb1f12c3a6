//! A scripted stand-in for Claude Code, for the demo and the benchmarks. It calls no model.
//!
//! It speaks as much of stream-json as Reveille uses. A task's text may hold `(takes DURATION)`,
//! `(asks QUESTION)` and `(logs MARK)`. Faults come from files beside the working directory, named below.
//! It also knows how to do each of the [shop's tasks](super::shop), and with `--reviewer` approves any work.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use reveille_core::Timestamp;
use reveille_core::observation::Report;
use reveille_core::task::Assumption;
use reveille_core::time::parse_span;
use serde_json::{Value, json};

use super::shop::{self, Ending};
use crate::exit::Result;
use crate::fleet::Fleet;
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
    is_reviewer: bool,
}

pub(crate) fn run(args: &[String]) -> Result {
    let resumed = args.iter().find_map(|arg| arg.strip_prefix("--resume="));
    let conversation =
        resumed.map_or_else(|| format!("scripted-{}", std::process::id()), str::to_owned);
    let memories =
        resumed.into_iter().flat_map(|id| shop_memory(id).into_iter().chain([MEMORY.into()]));
    let task =
        memories.filter_map(|file| std::fs::read_to_string(file).ok()).next().unwrap_or_default();
    let is_reviewer = args.iter().any(|arg| arg == "--reviewer");
    let mut agent =
        Agent { started: print::now(), conversation, cleared: 0, cost: 0.0, task, is_reviewer };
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

/// Where a conversation about one of the shop's tasks is kept. Its workspace is no place for that.
fn shop_memory(conversation: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("CLAUDE_CONFIG_DIR")?).join(conversation))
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
            match shop::TASKS.iter().find(|task| self.task.contains(task.text)) {
                _ if self.is_reviewer => {
                    self.cost += DOLLARS_A_SECOND;
                    report(Report::Done("It does what its task asks. (scripted)".to_owned()));
                }
                Some(task) => self.work_in_shop(task, text),
                None => self.work(text),
            }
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
        let ending = match cue("asks").filter(|_| !prompt.contains("<answer>")) {
            Some(question) => Report::Ask(question.to_owned()),
            None => Report::Done(cue("logs").unwrap_or("finished by a scripted agent").to_owned()),
        };
        if let Some(mark) = cue("logs") {
            let ledger = std::fs::File::options().append(true).create(true).open(LEDGER);
            ledger.and_then(|mut file| file.write_all(format!("{mark}\n").as_bytes())).ok();
        }
        report(ending);
    }

    /// It cannot understand a person, so it only writes down what they say.
    fn work_in_shop(&mut self, task: &shop::Task, prompt: &str) {
        shop_memory(&self.conversation).and_then(|file| std::fs::write(file, &self.task).ok());
        self.cost += task.text.len() as f64 * DOLLARS_A_SECOND;
        if let Some((answer, _)) =
            prompt.split_once("<answer>").and_then(|(_, rest)| rest.split_once("</answer>"))
        {
            let notes = std::fs::File::options().append(true).create(true).open("NOTES.md");
            notes.and_then(|mut file| file.write_all(answer.trim_start().as_bytes())).ok();
            return report(Report::Done(
                "I am scripted, so I have only put your words in `NOTES.md`.".to_owned(),
            ));
        }
        // It leaves its work as it is, if that is sent back for a concern.
        if let Some(Err(error)) =
            (!prompt.contains("<output>")).then(|| shop::run(task.work, ".".as_ref()))
        {
            return report(Report::Fail(error.to_string()));
        }
        let done = || Report::Done("Done, and the check passes.".to_owned());
        report(match task.ending {
            Ending::Done(summary) => Report::Done(summary.to_owned()),
            Ending::Fails(why) => Report::Fail(why.to_owned()),
            Ending::Asks(question) => Report::Ask(question.to_owned()),
            Ending::Assumes(question, choice) => {
                report(Report::Assume(Assumption {
                    question: question.to_owned(),
                    choice: choice.to_owned(),
                }));
                done()
            }
            Ending::Proposes(text) => {
                let propose = |home| {
                    crate::commands::agent::propose(
                        &mut Fleet::new(home, None),
                        text.to_owned(),
                        Vec::new(),
                        None,
                    )
                    .ok()
                };
                crate::identity::home().ok().and_then(propose);
                done()
            }
        });
    }
}

/// Like a real agent, it carries on if its report is refused.
fn report(report: Report) {
    crate::commands::report(&report).ok();
}
