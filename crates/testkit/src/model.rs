//! A model API on loopback that follows scripts, fails on demand, and remembers what it was asked.
//!
//! It also takes webhooks, at any path under `/hook`.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use serde_json::Value;

use crate::script::Reply;
use crate::{anthropic, bedrock, gemini, http, openai, script};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unauthorized,
    Forbidden,
    /// A subscription's limit, with its reset in seconds since the epoch.
    UsageLimit {
        reset: Option<u64>,
    },
    /// A good reply, with a warning.
    NearLimit {
        reset: u64,
    },
    TooManyRequests,
    Overloaded,
    NoCredit,
    ContextFull,
    UnknownModel,
    BadRequest,
    /// No answer, until the client gives up.
    Hang,
    Disconnect,
    Scripted(&'static Answer),
}

/// What the API sends, to the letter.
#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: u16,
    pub kind: &'static str,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Fault {
    /// The HTTP status and the message, if it is an error.
    pub(crate) fn status(self) -> Option<(u16, &'static str)> {
        Some(match self {
            Self::NearLimit { .. } | Self::Hang | Self::Disconnect | Self::Scripted(_) => {
                return None;
            }
            Self::Unauthorized => (401, "invalid x-api-key"),
            Self::Forbidden => (403, "Request not allowed"),
            Self::UsageLimit { .. } | Self::TooManyRequests => (429, "Rate limited"),
            Self::Overloaded => (529, "Overloaded"),
            Self::NoCredit => (400, "Your credit balance is too low to access the Anthropic API."),
            Self::ContextFull => (400, "prompt is too long: 250000 tokens > 200000 maximum"),
            Self::BadRequest => (400, "Something that no client has heard of"),
            Self::UnknownModel => (404, "model: unknown"),
        })
    }
}

/// How much of one of a subscription's windows is used.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub used_percent: u8,
    /// In seconds since the epoch.
    pub reset: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub five_hour: Window,
    pub weekly: Window,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub at: SystemTime,
    /// The API key or bearer token.
    pub key: String,
    /// Which says whose API it is.
    pub path: String,
    pub model: String,
    pub system: String,
    /// The whole conversation.
    pub text: String,
    /// The names of the tools that the model is offered.
    pub tools: Vec<String>,
    pub fault: Option<Fault>,
    /// What its answer said of the subscription.
    pub usage: Option<Usage>,
}

impl Request {
    pub fn asks_for_title(&self) -> bool {
        script::TITLE_REQUESTS.iter().any(|request| self.text.contains(request))
    }

    pub fn asks_for_summary(&self) -> bool {
        script::SUMMARY_REQUESTS.iter().any(|request| self.text.contains(request))
    }
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;
type Script = Arc<dyn Fn(&Request, &Value) -> Option<Reply> + Send + Sync>;
type Meter = Box<dyn FnMut(&Request) -> Usage + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    meter: Option<Meter>,
    script: Option<Script>,
    requests: Vec<Request>,
    hooks: Vec<(String, String)>,
    hooks_fail: bool,
}

pub struct Model {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Model {
    pub fn start() -> Self {
        let state = Arc::default();
        Self { address: http::listen(&state, serve), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// From now on, each request meets the fault that `rule` gives it.
    pub fn fail_when(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.state().rule = Some(Box::new(rule));
    }

    pub fn fail(&self, fault: Fault) {
        self.fail_when(move |_| Some(fault));
    }

    pub fn recover(&self) {
        self.state().rule = None;
    }

    /// From now on, each good answer of Anthropic's or OpenAI's has the usage that `meter` gives.
    pub fn meter(&self, meter: impl FnMut(&Request) -> Usage + Send + 'static) {
        self.state().meter = Some(Box::new(meter));
    }

    /// From now on, each answer is what `script` makes of the request and its body, if it makes any.
    pub fn follow(
        &self,
        script: impl Fn(&Request, &Value) -> Option<Reply> + Send + Sync + 'static,
    ) {
        self.state().script = Some(Arc::new(script));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// Whether any request has held this text.
    pub fn heard(&self, text: &str) -> bool {
        self.state().requests.iter().any(|request| request.text.contains(text))
    }

    /// The bodies of the webhooks that were accepted at `/hook/NAME`.
    pub fn hooks(&self, name: &str) -> Vec<String> {
        self.state()
            .hooks
            .iter()
            .filter(|(path, _)| *path == format!("/hook/{name}"))
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn refuse_hooks(&self, refuse: bool) {
        self.state().hooks_fail = refuse;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

#[derive(Clone, Copy)]
enum Api {
    Anthropic,
    OpenAi,
    Gemini,
    BedrockInvoke,
    BedrockConverse,
}

impl Api {
    fn at(path: &str) -> Option<Self> {
        // Vertex AI has Anthropic's API and Gemini's, under paths of its own.
        let apis = [
            ("/v1/messages", Self::Anthropic),
            ("/publishers/anthropic/", Self::Anthropic),
            ("/v1/responses", Self::OpenAi),
            ("/models/", Self::Gemini),
            ("/invoke-with-response-stream", Self::BedrockInvoke),
            ("/invoke", Self::Anthropic),
            ("/converse-stream", Self::BedrockConverse),
        ];
        apis.into_iter().find_map(|(part, api)| path.contains(part).then_some(api))
    }
}

/// Gemini's API groups tools under `functionDeclarations`, and OpenAI's in namespaces.
fn tool_names(tools: &Value) -> Vec<String> {
    let names = |tool: &Value| {
        let name = tool["name"].as_str().or(tool["type"].as_str());
        let members = tool_names(&tool["tools"]);
        match name {
            None => tool_names(&tool["functionDeclarations"]),
            Some("functions") => members,
            Some(name) if members.is_empty() => vec![name.to_owned()],
            Some(name) => members.iter().map(|member| format!("{name}.{member}")).collect(),
        }
    };
    tools.as_array().into_iter().flatten().flat_map(names).collect()
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let http::Incoming { path, headers, body, .. } = http::read(stream)?;
    let at = SystemTime::now();
    if path.starts_with("/hook") {
        let mut state = state.lock().unwrap();
        let accepted = !state.hooks_fail;
        state.hooks.extend(accepted.then(|| (path, String::from_utf8_lossy(&body).into_owned())));
        return http::respond(stream, if accepted { 200 } else { 503 }, "text/plain", &[]);
    }
    if path.contains("/count_tokens") {
        return http::respond(stream, 200, "application/json", &[])
            .and_then(|()| stream.write_all(br#"{"input_tokens":1000}"#));
    }
    let Some(api) = Api::at(&path) else { return http::respond(stream, 404, "text/plain", &[]) };
    // Codex first tries a WebSocket at the same path, and this is how it is told to do without.
    if headers.contains_key("upgrade") {
        return http::respond(stream, 426, "text/plain", &[]);
    }
    let body: Value = serde_json::from_slice(&body)?;
    let conversation = match api {
        Api::Anthropic | Api::BedrockInvoke | Api::BedrockConverse => {
            anthropic::conversation(&body)
        }
        Api::OpenAi => openai::conversation(&body),
        Api::Gemini => gemini::conversation(&body),
    };
    let key = headers
        .get("x-api-key")
        .or(headers.get("authorization"))
        .or(headers.get("x-goog-api-key"))
        .map_or("", |key| key.trim_start_matches("Bearer "));
    let mut request = Request {
        at,
        key: key.to_owned(),
        path: path.clone(),
        model: body["model"].as_str().or(gemini::model_in(&path)).unwrap_or_default().to_owned(),
        system: [&body["system"], &body["instructions"], &body["systemInstruction"]["parts"]]
            .map(anthropic::flatten)
            .concat(),
        text: conversation.iter().map(|said| said.text.as_str()).collect(),
        tools: [&body["tools"], &body["input"][0]["tools"]].map(tool_names).concat(),
        fault: None,
        usage: None,
    };
    let own_script = state.lock().unwrap().script.clone();
    let own_reply = own_script.and_then(|script| script(&request, &body));
    let mut reply = own_reply.unwrap_or_else(|| script::next(&conversation, &request.tools));
    let (fault, usage, id) = {
        let mut state = state.lock().unwrap();
        request.fault = state.rule.as_mut().and_then(|rule| rule(&request));
        request.usage = state.meter.as_mut().map(|meter| meter(&request));
        let &mut Request { fault, usage, .. } = state.requests.push_mut(request);
        (fault, usage, state.requests.len())
    };
    // Only a Claude Code that we start has our tools in a pane. Others would be sent the call without end.
    let in_pane =
        conversation.iter().any(|said| said.text.contains("tools are shell commands here"));
    if in_pane
        && !body["tools"].to_string().contains("mcp__reveille__done")
        && reply.report().is_some()
    {
        reply.tool = None;
    }
    match (fault, api) {
        (Some(Fault::Hang), _) => stream.read(&mut [0]).map(drop),
        (Some(Fault::Disconnect), _) => Ok(()),
        (Some(Fault::Scripted(Answer { status, kind, headers, body })), _) => {
            http::respond(stream, *status, kind, headers)?;
            stream.write_all(body.as_bytes())
        }
        (_, Api::BedrockInvoke) => bedrock::invoke(stream, &body, id, &reply),
        (_, Api::BedrockConverse) => bedrock::converse(stream, &reply),
        (_, Api::Anthropic) => anthropic::answer(stream, &body, id, fault, usage, &reply),
        (_, Api::OpenAi) => openai::answer(stream, id, fault, usage, &reply),
        (_, Api::Gemini) => gemini::answer(stream, path.contains("stream"), fault, &reply),
    }
}
