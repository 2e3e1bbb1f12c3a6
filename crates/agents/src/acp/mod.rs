//! The Agent Client Protocol: a session is a conversation. This file writes; `read` reads.
//!
//! The protocol takes one prompt at a time, so a message that comes in mid-turn waits for the turn's end.

mod calls;
mod fault;
mod log;
mod read;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AuthenticateRequest, CancelNotification, CloseSessionRequest, EnvVariable, Implementation,
    InitializeRequest, LoadSessionRequest, McpServer, McpServerStdio, NewSessionRequest,
    PromptRequest, RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
};
use reveille_core::observation::{Exit, Fault};
use reveille_core::time::SECOND;
use reveille_core::transcript::Speaker;
use reveille_core::{Observation, Usd};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::calls::ToolCalls;
use crate::Reopening;
use crate::model_choice::ModelChoice;
use crate::rpc::{self, Calls, Pending};
use crate::{Codec, Input, Invocation, Launch, Out, Profile, Session, Tail, prompt};

pub(crate) const ANY: Profile =
    Profile { speaks_acp: true, ..Profile::new("acp", |_| Preset::None.session()) };

pub(crate) const GEMINI: Profile = Profile {
    package: Some("@google/gemini-cli"),
    tested_version: Some("0.72.0"),
    unattended_args: &["--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command"],
    trust_variable: Some("GEMINI_CLI_TRUST_WORKSPACE"),
    own_files: &crate::own_files::GEMINI,
    login_file: Some(["GEMINI_CLI_HOME", "", ".gemini/oauth_creds.json"]),
    login_advice: Some(
        "log in again (gemini, then /auth). For a lasting fix, put an API key (GEMINI_API_KEY)",
    ),
    // While it has an MCP server, it does not exit at all.
    exit_within: SECOND,
    reopening: Some(Reopening::ByFile("--session-file")),
    speaks_acp: true,
    ..Profile::new("gemini", |_| Preset::Gemini.session())
};

pub(crate) const OPENCODE: Profile = Profile {
    package: Some("opencode-ai"),
    tested_version: Some("1.19.5"),
    own_files: &crate::own_files::OPENCODE,
    login_file: Some(["XDG_DATA_HOME", ".local/share", "opencode/auth.json"]),
    login_advice: Some(
        "log in again (opencode auth login). For a lasting fix, put your provider's API key",
    ),
    reports_cost: true,
    reopening: Some(Reopening::Never),
    speaks_acp: true,
    ..Profile::new("opencode", |_| Preset::Opencode.session())
};

/// A session that cannot be closed keeps its MCP servers, so the process is replaced after this many.
const UNCLOSED_SESSIONS: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Preset {
    #[default]
    None,
    Gemini,
    Opencode,
}

impl Preset {
    fn session(self) -> Session {
        Session::Acp(Acp { preset: self, ..Acp::default() })
    }

    fn args(self) -> &'static [&'static str] {
        match self {
            Self::None => &[],
            // Were it to ask about our tools, it could not report while the daemon is away.
            Self::Gemini => &["--acp", "--allowed-tools", "mcp_reveille_*"],
            // Its log is the only place where it mentions a limit or an overload.
            Self::Opencode => &["acp", "--print-logs", "--log-level", "INFO"],
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Acp {
    preset: Preset,
    calls: Calls<Call>,
    workdir: String,
    tools: Vec<McpServer>,
    /// The protocol has no dependable system prompt, so the role opens the first prompt of each
    /// session and of each process, each that states a task, and the first after a compaction.
    role: String,
    knows_role: bool,
    /// The size of the context as last reported. It falls when the agent compacts it unasked.
    context_tokens: u64,
    /// The way of logging in that the config names, until the agent has taken it.
    auth_method: Option<String>,
    /// The ids of those that it offers.
    auth_methods: Vec<String>,
    cannot_load: bool,
    can_close: bool,
    can_compact: bool,
    unclosed: u32,
    /// Whether it has moved a command to the background. Only its own end ends that.
    left_running: bool,
    /// The session to open when there is none, if not a new one.
    resume: Option<String>,
    session: Option<String>,
    /// What waits for a session to open, or for the turn to end.
    #[serde(rename = "wishes")]
    pending: Vec<Pending>,
    turn: Option<Turn>,
    /// The options of each open request: the one that allows it once, and the one that denies it.
    requests: BTreeMap<String, [Option<String>; 2]>,
    /// The session's cost as last reported, which is unknown for a while after it is loaded.
    cost: Option<Usd>,
    model: ModelChoice,
    /// The id of the option that sets the model. An agent with none may have the older `session/set_model`.
    model_option: Option<String>,
    stderr: Tail,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    compacting: bool,
    replied: bool,
    cancelled: bool,
    left_running: bool,
    /// The message now arriving in chunks, and the last whole one.
    words: String,
    last_words: String,
    /// The calls that have been announced, and those among them that have been shown.
    tools: BTreeSet<String>,
    shown: BTreeSet<String>,
    tool_calls: ToolCalls,
    /// What Gemini CLI's replies have read and written, which it reports whole only if the turn ends well.
    tokens_so_far: u64,
    #[serde(flatten)]
    failures: log::Failures,
    /// The fault that the turn was cancelled for.
    fault: Option<(Fault, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    Initialize,
    Authenticate,
    Open,
    SetModel,
    Prompt,
    /// Stands for something that the agent cannot do. Any response brings that news back.
    Impossible,
    Ignored,
}

impl Acp {
    fn enqueue(&mut self, input: Pending, out: &mut Out) {
        self.pending.push(input);
        self.send_pending(out);
    }

    fn send_pending(&mut self, out: &mut Out) {
        let Some(session) = self.session.clone() else { return self.open(out) };
        if self.turn.is_some() || self.calls.any(|call| *call == Call::SetModel) {
            return;
        }
        if self.pending.iter().any(|input| matches!(input, Pending::Say(_)))
            && let Some(model) = self.model.target().filter(|_| self.model.must_change())
        {
            let (method, params) = match &self.model_option {
                Some(id) => (
                    "session/set_config_option",
                    json!({"sessionId": session, "configId": id, "value": model}),
                ),
                None => ("session/set_model", json!({"sessionId": session, "modelId": model})),
            };
            return self.calls.make(Call::SetModel, method, params, out);
        }
        let (mut parts, mut compacting) = (Vec::new(), false);
        for input in std::mem::take(&mut self.pending) {
            match input {
                Pending::Say(text) => parts.push(text),
                Pending::Compact if self.can_compact => compacting = true,
                Pending::Compact => self.report_unsupported(out),
                Pending::Clear => out.end_turn_quietly(),
            }
        }
        if compacting {
            parts = vec!["/compact".to_owned()];
        } else if parts.is_empty() {
            return;
        } else if !self.knows_role || parts.iter().any(|part| prompt::states_task(part)) {
            parts.insert(0, self.role.clone());
        }
        self.turn = Some(Turn { compacting, ..Turn::default() });
        let request = PromptRequest::new(session, vec![parts.join("\n\n").into()]);
        self.calls.make(Call::Prompt, "session/prompt", request, out);
        out.observe(Observation::InputRead);
    }

    fn open(&mut self, out: &mut Out) {
        if self.calls.any(|call| matches!(call, Call::Initialize | Call::Authenticate | Call::Open))
        {
            return;
        }
        // No method is ever guessed: one could open a browser, drop the user's login, or cost money.
        if let Some(method) = self.auth_method.clone() {
            let request = AuthenticateRequest::new(method);
            return self.calls.make(Call::Authenticate, "authenticate", request, out);
        }
        self.context_tokens = 0;
        (self.knows_role, self.cost) = (false, self.resume.is_none().then_some(Usd::ZERO));
        match self.resume.clone() {
            Some(_) if self.cannot_load => self.refuse_resume(out),
            Some(session) => {
                let request =
                    LoadSessionRequest::new(session, &self.workdir).mcp_servers(self.tools.clone());
                self.calls.make(Call::Open, "session/load", request, out);
            }
            None => {
                let request = NewSessionRequest::new(&self.workdir).mcp_servers(self.tools.clone());
                self.calls.make(Call::Open, "session/new", request, out);
            }
        }
    }

    fn refuse_resume(&mut self, out: &mut Out) {
        out.observe(Observation::ResumeRefused);
        out.close_input = true;
    }

    fn report_unsupported(&mut self, out: &mut Out) {
        self.calls.make(Call::Impossible, "_reveille/nothing", serde_json::Map::new(), out);
    }

    fn clear(&mut self, out: &mut Out) {
        self.unclosed += u32::from(!self.can_close);
        if self.unclosed >= UNCLOSED_SESSIONS || self.left_running {
            return self.report_unsupported(out);
        }
        if let Some(session) = self.session.take().filter(|_| self.can_close) {
            self.calls.make(Call::Ignored, "session/close", CloseSessionRequest::new(session), out);
        }
        self.resume = None;
        self.enqueue(Pending::Clear, out);
    }

    fn cancel(&mut self, out: &mut Out) {
        if self.calls.any(|call| *call == Call::SetModel) {
            self.pending.clear();
        }
        if let (Some(turn), Some(session)) = (&mut self.turn, &self.session) {
            turn.cancelled = true;
            rpc::notify("session/cancel", CancelNotification::new(session.clone()), out);
        }
        for request in std::mem::take(&mut self.requests).keys() {
            choose(request, None, out);
        }
    }
}

/// With no option, the request is answered as cancelled.
fn choose(request: &str, option: Option<String>, out: &mut Out) {
    let selected =
        |option| RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option));
    let outcome = option.map_or(RequestPermissionOutcome::Cancelled, selected);
    rpc::respond(request, RequestPermissionResponse::new(outcome), out);
}

impl Codec for Acp {
    fn launch(&mut self, launch: &Launch, out: &mut Out) -> Invocation {
        let variables = launch.tool_variables().map(|(name, value)| EnvVariable::new(name, value));
        let tools = McpServerStdio::new("reveille", launch.reveille)
            .args(vec!["mcp".to_owned()])
            .env(variables.into());
        (self.tools, self.workdir) = (vec![McpServer::Stdio(tools)], launch.workdir.to_owned());
        self.role = prompt::role(launch.worker, launch.spec);
        self.resume = launch.resume.map(ToString::to_string);
        self.auth_method.clone_from(&launch.spec.auth_method);
        // It has the command, and does not list it.
        self.can_compact = self.preset == Preset::Opencode;
        let client = Implementation::new("reveille", env!("CARGO_PKG_VERSION"));
        self.calls.make(
            Call::Initialize,
            "initialize",
            InitializeRequest::new(ProtocolVersion::V1).client_info(client),
            out,
        );
        Invocation {
            args: self.preset.args().iter().map(ToString::to_string).collect(),
            env: Vec::new(),
        }
    }

    fn send(&mut self, input: Input, out: &mut Out) {
        match input {
            Input::Say(speech) => {
                let text = prompt::render(speech);
                out.show(Speaker::Prompt, &text);
                self.model.follow(speech.prompt);
                self.enqueue(Pending::Say(text), out);
            }
            Input::Allow { request } => self
                .requests
                .remove(request)
                .into_iter()
                .for_each(|[allow, _]| choose(request, allow, out)),
            Input::Deny { stop: true, .. } | Input::Interrupt => self.cancel(out),
            Input::Deny { request, why, stop: false } => {
                self.requests
                    .remove(request)
                    .into_iter()
                    .for_each(|[_, deny]| choose(request, deny, out));
                // The refusal can carry no reason, so that follows as a message.
                self.enqueue(
                    Pending::Say(format!("About the tool call that was declined: {why}")),
                    out,
                );
            }
            Input::Clear => self.clear(out),
            Input::Compact => self.enqueue(Pending::Compact, out),
            // The protocol does not report any.
            Input::StopBackground => {}
        }
    }

    fn stdout(&mut self, line: &str, out: &mut Out) {
        match self.calls.read(line) {
            Some(message) => self.read(message, out),
            None => {
                self.stderr.push(line);
                out.show(Speaker::System, line);
            }
        }
    }

    fn stderr(&mut self, text: &str, out: &mut Out) {
        for line in text.split_inclusive('\n') {
            if self.preset == Preset::Opencode {
                self.read_log(line, out);
            }
            if !log::is_routine(line) {
                self.stderr.push(line);
                out.show(Speaker::System, line);
            }
        }
    }

    fn exited(&mut self, exit: Exit, out: &mut Out) {
        self.turn.iter().for_each(|turn| turn.count_tokens(None, out));
        out.observe(Observation::Exited { exit, last_words: self.stderr.text().to_owned() });
    }
}
