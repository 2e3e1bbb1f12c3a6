//! Claude Code over stream-json: one process for many turns. This file writes; `read` reads.

mod calls;
mod fault;
mod read;
pub mod records;
mod spending;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::observation::{Exit, Fault};
use reveille_core::transcript::Speaker;
use reveille_core::{Observation, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::calls::OpenCalls;
use self::spending::Spending;
use crate::model_choice::ModelChoice;
use crate::{Codec, Input, Invocation, Launch, Out, Profile, Reopening, Session, Tail, prompt};

pub(crate) const PROFILE: Profile = Profile {
    package: Some("@anthropic-ai/claude-code"),
    tested_version: Some("2.1.358"),
    unattended_args: &["--permission-mode", "acceptEdits", "--allowedTools", "Bash", "Read"],
    own_files: &crate::own_files::CLAUDE,
    login_file: Some(["CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"]),
    login_advice: Some(
        "log in again (claude, then /login). For a lasting fix, put a long-lived token (claude setup-token, as \
         CLAUDE_CODE_OAUTH_TOKEN) or an API key (ANTHROPIC_API_KEY)",
    ),
    reports_cost: true,
    reports_usage: true,
    api_key_variable: Some("ANTHROPIC_API_KEY"),
    reopening: Some(Reopening::ById(&["--append-system-prompt", TAKEN_OVER, "--resume"])),
    tool_invocation: tools::invocation,
    ..Profile::new("claude", |seed| Session::Claude(Claude::new(seed)))
};

const TAKEN_OVER: &str = "A person has taken this task over, and is talking to you. The work has moved to the \
    current directory, so use no path of the earlier one. The reveille tools are gone, and no report is needed.";

/// What Claude Code sets for the tools that it runs, as against what a user sets for it.
pub(crate) const PARENT_VARIABLES: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claude {
    seed: u64,
    /// Counts what has been sent. Claude Code drops a repeated id even if it never answered it, so
    /// a retry must never reuse one; the holder is what stops a resend from arriving twice.
    sent: u64,
    /// The messages that no result has answered yet.
    unanswered: BTreeSet<String>,
    /// The latest of those, until it has joined the conversation.
    unread: Option<String>,
    open_calls: OpenCalls,
    /// The slash command under way, and whether it has taken effect.
    command: Option<(String, bool)>,
    turn: Option<Turn>,
    /// The input of each tool call that awaits permission, which an approval must repeat.
    requests: BTreeMap<String, Value>,
    background: Vec<String>,
    #[serde(flatten)]
    spending: Spending,
    model: ModelChoice,
    /// What is to be said once the model has been changed. It is `Some` while that is under way.
    held_back: Option<Vec<String>>,
    stderr: Tail,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    replied: bool,
    last_words: String,
    tools: BTreeSet<String>,
    /// Whether the reply that is arriving calls a tool other than ours, which may take long.
    calls_tool: bool,
    fault: Option<Fault>,
    /// From a rejection that came as an event of its own, ahead of the error.
    resets_at: Option<Timestamp>,
}

/// The requests whose responses are read.
const INITIALIZE: &str = "initialize";
const COST_SO_FAR: &str = "baseline";
const COST: &str = "cost";
const SETTINGS: &str = "settings";
const SET_MODEL: &str = "model";

impl Claude {
    pub(crate) fn new(seed: u64) -> Self {
        let mut claude = Self { seed, ..Self::default() };
        claude.spending.reset();
        claude
    }

    fn user(&mut self, text: &str, out: &mut Out) {
        self.sent += 1;
        let (high, low) = (self.seed >> 32, self.seed & 0xffff_ffff);
        let id =
            format!("{high:08x}-{:04x}-4000-8{:03x}-{:012x}", low >> 16, low & 0xfff, self.sent);
        let mut message =
            json!({"type": "user", "uuid": id, "message": {"role": "user", "content": text}});
        // Otherwise `@path` pulls that file in. The flag also delays some context, so it is not always set.
        if text.contains('@') {
            message["client_composed"] = true.into();
        }
        self.unread = Some(id.clone());
        self.unanswered.insert(id);
        out.write(&message);
    }

    /// The agent tries a model before it changes to it, and would run a prompt on the old one if that failed.
    fn say(&mut self, text: String, out: &mut Out) {
        if self.held_back.is_none() && self.model.must_change() {
            self.held_back = Some(Vec::new());
            let request = json!({"subtype": "set_model", "model": self.model.target()});
            self.control(SET_MODEL, request, out);
        }
        match &mut self.held_back {
            Some(texts) => texts.push(text),
            None => self.user(&text, out),
        }
    }

    fn slash(&mut self, name: &str, out: &mut Out) {
        self.command = Some((name.to_owned(), false));
        self.user(&format!("/{name}"), out);
    }

    fn control(&mut self, purpose: &str, request: Value, out: &mut Out) {
        self.sent += 1;
        let id = format!("{purpose}:{}", self.sent);
        out.write(&json!({"type": "control_request", "request_id": id, "request": request}));
    }

    fn ask_cost(&mut self, purpose: &str, out: &mut Out) {
        self.control(purpose, json!({"subtype": "get_usage", "skip_behaviors": true}), out);
    }
}

impl Codec for Claude {
    fn launch(&mut self, launch: &Launch, out: &mut Out) -> Invocation {
        let protocol = "-p --verbose --input-format stream-json --output-format stream-json --permission-prompt-tool stdio";
        let Invocation { args: tool_args, mut env } =
            tools::invocation(launch.spec, launch.reveille);
        let mut args: Vec<String> =
            protocol.split(' ').map(str::to_owned).chain(tool_args).collect();
        // Without this a slow reply is as silent as a hung one.
        args.push("--include-partial-messages".to_owned());
        args.extend(launch.resume.map(|id| format!("--resume={id}")));

        // The agent prints nothing until it is asked something. This asks without calling a model,
        // and keeps the instructions off the command line.
        let role = prompt::role(launch.worker, launch.spec);
        self.control(INITIALIZE, json!({"subtype": "initialize", "appendSystemPrompt": role, "systemPromptSnapshot": false}), out);
        self.control("version", json!({"subtype": "get_binary_version"}), out);
        self.control(SETTINGS, json!({"subtype": "get_settings"}), out);
        if launch.resume.is_some() {
            self.ask_cost(COST_SO_FAR, out);
        }
        env.push(("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS".to_owned(), "1".to_owned()));
        Invocation { args, env }
    }

    fn send(&mut self, input: Input, out: &mut Out) {
        match input {
            Input::Say(speech) => {
                let text = prompt::render(speech);
                let was_metered = self.spending.metered && !self.unanswered.is_empty();
                self.spending.metered = speech.prompt.metered || was_metered;
                out.show(Speaker::Prompt, &text);
                self.model.follow(speech.prompt);
                self.say(text, out);
            }
            Input::Allow { request } => {
                let input = self.requests.remove(request).unwrap_or_default();
                respond(request, json!({"behavior": "allow", "updatedInput": input}), out);
            }
            Input::Deny { request, why, stop } => {
                self.requests.remove(request);
                respond(
                    request,
                    json!({"behavior": "deny", "message": why, "interrupt": stop}),
                    out,
                );
            }
            Input::Interrupt => match &mut self.held_back {
                Some(texts) => texts.clear(),
                None => self.control("interrupt", json!({"subtype": "interrupt"}), out),
            },
            Input::Clear => self.slash("clear", out),
            Input::Compact => self.slash("compact", out),
            Input::StopBackground => {
                for task in self.background.clone() {
                    self.control("stop", json!({"subtype": "stop_task", "task_id": task}), out);
                }
            }
        }
    }

    fn stdout(&mut self, line: &str, out: &mut Out) {
        if let Some(event) = stream_event(line) {
            let turn = self.turn.as_mut().filter(|_| event == StreamEvent::MessageStop);
            let tool_follows = turn.is_some_and(|turn| std::mem::take(&mut turn.calls_tool));
            if tool_follows && self.spending.is_worth_asking() {
                self.ask_cost(COST, out);
            }
            return out.observe(Observation::Activity);
        }
        match serde_json::from_str::<Value>(line) {
            Ok(message) if message["type"].is_string() => self.read(&message, out),
            Ok(_) | Err(_) => self.stderr(line, out),
        }
    }

    fn stderr(&mut self, text: &str, out: &mut Out) {
        self.stderr.push(text);
        out.show(Speaker::System, text);
    }

    fn exited(&mut self, exit: Exit, out: &mut Out) {
        out.observe(Observation::Exited { exit, last_words: self.stderr.text().to_owned() });
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum StreamEvent {
    /// A reply is whole, and has been added to the cost.
    MessageStop,
    #[default]
    #[serde(other)]
    Fragment,
}

/// Most lines are fragments of a reply that will come again whole, so this reads little more than a
/// line's type.
fn stream_event(line: &str) -> Option<StreamEvent> {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Kind {
        StreamEvent,
    }
    #[derive(Deserialize)]
    struct Envelope {
        r#type: Kind,
        #[serde(default)]
        event: StreamEvent,
    }
    serde_json::from_str(line).ok().map(|Envelope { r#type: Kind::StreamEvent, event }| event)
}

fn respond(request: &str, response: Value, out: &mut Out) {
    let response = json!({"subtype": "success", "request_id": request, "response": response});
    out.write(&json!({"type": "control_response", "response": response}));
}
