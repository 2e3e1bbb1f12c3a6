//! Codex over `codex app-server`: a thread is a conversation. This file writes; `read` reads.

mod calls;
mod fault;
mod read;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::observation::{Exit, Fault};
use reveille_core::transcript::Speaker;
use reveille_core::{Observation, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Reopening;
use crate::model_choice::ModelChoice;
use crate::rpc::{self, Calls, Pending};
use crate::{Codec, Input, Invocation, Launch, Out, Profile, Session, Tail, prompt};

pub(crate) const PROFILE: Profile = Profile {
    package: Some("@openai/codex"),
    tested_version: Some("0.177.3"),
    unattended_args: &["-c", "sandbox_mode=danger-full-access"],
    own_files: &crate::own_files::CODEX,
    login_file: Some(["CODEX_HOME", ".codex", "auth.json"]),
    login_advice: Some(
        "log in again (codex login). For a lasting fix, log out (codex logout), and put an API key \
         (OPENAI_API_KEY, or your provider's own)",
    ),
    reports_usage: true,
    copied_variable: Some(["OPENAI_API_KEY", CONFIGURED_KEY]),
    tool_invocation: |_, _| Invocation {
        args: DENY_TOOLS.map(str::to_owned).into(),
        env: Vec::new(),
    },
    // The thread itself stays locked for a while by the worker's process, which may be on another
    // task. With no `--cd`, it would offer to go back to the directory that the conversation began in.
    reopening: Some(Reopening::ById(&["fork", "--cd", "."])),
    // Its shared background server has one set of features for all clients, and outlives the pane.
    pane_flags: &["--no-daemon"],
    ..Profile::new("codex", |_| Session::Codex(Codex::default()))
};

/// A key that is only in the daemon's environment may be meant for something else, and must not be spent.
const CONFIGURED_KEY: &str = "REVEILLE_OPENAI_API_KEY";

const DENY_TOOLS: [&str; 4] = [
    // A goal makes Codex start turns by itself, after the task has ended and outside its limits.
    "-c",
    "features.goals=false",
    // In a terminal, a server of this name lets it start other threads, in worktrees of their own.
    "-c",
    r#"mcp_servers.codex_tui={command="true",enabled=false}"#,
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Codex {
    calls: Calls<Call>,
    /// What every thread is opened with.
    settings: Value,
    /// The thread to open when there is none, if not a new one.
    resume: Option<String>,
    thread: Option<String>,
    /// What waits for a thread to open.
    #[serde(rename = "wishes")]
    pending: Vec<Pending>,
    turn: Option<Turn>,
    /// The last turn that is over, as far as the worker knows. What it still says is ignored.
    ended: String,
    /// Whether the turn is to be interrupted as soon as it has an id.
    stopping: bool,
    compacting: bool,
    model: ModelChoice,
    /// What to answer each open request with: to allow it, and to deny it.
    requests: BTreeMap<String, [Value; 2]>,
    /// The commands that have outlived their turn.
    background: BTreeSet<String>,
    /// The thread of each subagent that is at work, and its turn.
    subagents: BTreeMap<String, String>,
    /// When the fullest window of the account's limit resets, if it is known to be full.
    resets_at: Option<Timestamp>,
    /// The agent's own clock, from its last notification.
    now: Timestamp,
    stderr: Tail,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    id: String,
    replied: bool,
    interrupted: bool,
    last_words: String,
    /// The items under way, each as the call that it makes.
    tools: BTreeMap<String, (String, String)>,
    fault: Option<(Fault, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    Initialize,
    /// These two find out whether it needs to be told to use an API key.
    Account,
    Config,
    Open,
    Turn,
    /// Asks how the last turn ended, as the thread has gone quiet.
    Reconcile,
    Ignored,
}

impl Codex {
    fn enqueue(&mut self, input: Pending, out: &mut Out) {
        self.pending.push(input);
        self.send_pending(out);
    }

    fn send_pending(&mut self, out: &mut Out) {
        let Some(thread) = self.thread.clone() else { return self.open(out) };
        for input in std::mem::take(&mut self.pending) {
            let (method, params) = match input {
                Pending::Say(text) => {
                    let input = json!([{"type": "text", "text": text}]);
                    let mut params = json!({"threadId": thread, "input": input});
                    // The thread keeps a model for its later turns too.
                    if self.model.must_change() {
                        params["model"] = self.model.target().into();
                    }
                    ("turn/start", params)
                }
                Pending::Compact => {
                    self.compacting = true;
                    ("thread/compact/start", json!({"threadId": thread}))
                }
                Pending::Clear => {
                    out.end_turn_quietly();
                    continue;
                }
            };
            self.calls.make(Call::Turn, method, params, out);
        }
    }

    fn open(&mut self, out: &mut Out) {
        if self.calls.any(|call| {
            matches!(call, Call::Initialize | Call::Account | Call::Config | Call::Open)
        }) {
            return;
        }
        let mut params = self.settings.clone();
        if let Some(thread) = &self.resume {
            (params["threadId"], params["excludeTurns"]) = (thread.as_str().into(), true.into());
        }
        let method = if self.resume.is_some() { "thread/resume" } else { "thread/start" };
        self.calls.make(Call::Open, method, params, out);
    }

    /// The app server ignores `OPENAI_API_KEY`, unless a provider names it. Logging in with the key
    /// would store it, both in Codex's home and among our instructions.
    fn use_api_key(&mut self, config: &Value) {
        let provider = json!({
            "name": "OpenAI",
            "env_key": CONFIGURED_KEY,
            "env_key_instructions": "Codex has no login, and the config gives it no OPENAI_API_KEY.",
            "base_url": config["openai_base_url"].as_str().unwrap_or("https://api.openai.com/v1"),
        });
        self.settings["modelProvider"] = "reveille_api_key".into();
        self.settings["config"]["model_providers.reveille_api_key"] = provider;
    }

    fn interrupt(&mut self, out: &mut Out) {
        self.stopping = self.turn.is_none();
        if let Some(turn) = &mut self.turn {
            turn.interrupted = true;
            let params = json!({"threadId": self.thread, "turnId": turn.id});
            self.calls.make(Call::Ignored, "turn/interrupt", params, out);
        }
    }

    /// A subagent works on after the turn that started it, as a command can.
    fn report_background(&self, out: &mut Out) {
        let count = self.background.len() + self.subagents.len();
        out.observe(Observation::Background(count as u32));
    }

    fn stop_background(&mut self, out: &mut Out) {
        for (thread, turn) in &self.subagents {
            let params = json!({"threadId": thread, "turnId": turn});
            self.calls.make(Call::Ignored, "turn/interrupt", params, out);
        }
        for thread in self.thread.iter().chain(self.subagents.keys()) {
            let params = json!({"threadId": thread});
            self.calls.make(Call::Ignored, "thread/backgroundTerminals/clean", params, out);
        }
    }

    fn answer_request(&mut self, request: &str, allowed: bool, out: &mut Out) {
        if let Some([allow, deny]) = self.requests.remove(request) {
            rpc::respond(request, if allowed { allow } else { deny }, out);
        }
    }
}

impl Codec for Codex {
    fn launch(&mut self, launch: &Launch, out: &mut Out) -> Invocation {
        let tools = json!({
            "command": launch.reveille,
            "args": ["mcp"],
            "env": BTreeMap::from(launch.tool_variables()),
            "required": true,
            "default_tools_approval_mode": "approve",
        });
        let role = prompt::role(launch.worker, launch.spec);
        // A login shell would set PATH anew, without `reveille` on it.
        let config = json!({"mcp_servers.reveille": tools, "allow_login_shell": false});
        self.settings = json!({"developerInstructions": role, "config": config});
        self.resume = launch.resume.map(ToString::to_string);
        let client = json!({"name": "reveille", "version": env!("CARGO_PKG_VERSION")});
        // Stopping background commands is an experimental method.
        let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        self.calls.make(Call::Initialize, "initialize", params, out);
        let args = DENY_TOOLS.into_iter().chain(["app-server"]).map(str::to_owned).collect();
        Invocation { args, env: Vec::new() }
    }

    fn send(&mut self, input: Input, out: &mut Out) {
        match input {
            Input::Say(speech) => {
                let text = prompt::render(speech);
                out.show(Speaker::Prompt, &text);
                self.model.follow(speech.prompt);
                self.enqueue(Pending::Say(text), out);
            }
            Input::Allow { request } => self.answer_request(request, true, out),
            Input::Deny { request, why, stop } => {
                // The refusal itself can carry no reason.
                if !stop && let Some(turn) = &self.turn {
                    let input = json!([{"type": "text", "text": why}]);
                    let params =
                        json!({"threadId": self.thread, "expectedTurnId": turn.id, "input": input});
                    self.calls.make(Call::Ignored, "turn/steer", params, out);
                }
                if let Some([_, deny]) = self
                    .requests
                    .get_mut(request)
                    .filter(|[_, deny]| stop && deny["decision"].is_string())
                {
                    deny["decision"] = "cancel".into();
                }
                self.answer_request(request, false, out);
                if stop {
                    self.interrupt(out);
                }
            }
            Input::Interrupt => self.interrupt(out),
            Input::Clear => {
                if let Some(thread) = self.thread.take() {
                    self.calls.make(
                        Call::Ignored,
                        "thread/unsubscribe",
                        json!({"threadId": thread}),
                        out,
                    );
                }
                self.resume = None;
                self.enqueue(Pending::Clear, out);
            }
            Input::Compact => self.enqueue(Pending::Compact, out),
            Input::StopBackground => self.stop_background(out),
        }
    }

    fn stdout(&mut self, line: &str, out: &mut Out) {
        match self.calls.read(line) {
            Some(message) => self.read(message, out),
            None => self.stderr(line, out),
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
