//! One codec for each agent's protocol: its output in, [`Observation`]s out.
//!
//! Codecs do no I/O and decide nothing. Their state is stored beside the journal position that it
//! reflects, so a new daemon carries on in mid-turn. Faults are read only from an agent's reports
//! of errors, so that nothing a model or a tool prints can pass for one.
//!
//! This crate is internal to Reveille, and is not offered as a library.

mod acp;
mod api_error;
mod claude;
mod codex;
mod command;
mod ended_call;
mod model_choice;
pub mod own_files;
pub mod pane;
mod prompt;
mod pull_request;
mod registry;
pub mod review;
mod rpc;
pub mod screen;

pub use claude::records;
pub use prompt::{PROBE, states_task, trial};
pub use registry::{AGENTS, Profile, Reopening, Session, UnknownAgent, profile};
use reveille_core::action::Prompt;
use reveille_core::observation::{Exit, Outcome};
use reveille_core::settings::WorkerSpec;
use reveille_core::text::{clip, tail};
use reveille_core::transcript::{LINE_BYTES, Line, Speaker};
use reveille_core::usage::Reading;
use reveille_core::{ConversationId, ModelName, Observation, Task, Warrant, WorkerName};
use serde::{Deserialize, Serialize};

/// The most tool calls, requests or background jobs that a codec tracks at once.
const TRACKED: usize = 256;

/// The tools of our own MCP server, which need no permission.
pub const OWN_TOOLS: [&str; 4] = ["done", "fail", "ask", "propose"];
/// Set for an agent whose turn those tools may end for it, as it reports.
pub const ENDS_TURN_VARIABLE: &str = "REVEILLE_REPORT_ENDS_TURN";

/// Whether a tool is one of those, given what its agent puts before their names. The whole name must
/// match, since the name of a user's server may begin as ours does.
fn is_own_tool(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|tool| OWN_TOOLS.contains(&tool))
}

/// Whether a variable tells a program that it runs inside an agent. One that inherits it may hang.
pub fn marks_parent_agent(variable: &str) -> bool {
    claude::PARENT_VARIABLES.contains(&variable)
}

pub trait Codec {
    /// What to add to the agent's command line and environment.
    fn launch(&mut self, launch: &Launch, out: &mut Out) -> Invocation;
    fn send(&mut self, input: Input, out: &mut Out);
    /// Returns whether the codec has carried it out. If not, the holder must.
    fn act_on_process(&mut self, _action: ProcessAction, _out: &mut Out) -> bool {
        false
    }
    fn started(&mut self, pid: u32, out: &mut Out) {
        out.observe(Observation::Started { pid });
    }
    /// One line, with its newline if it had one.
    fn stdout(&mut self, line: &str, out: &mut Out);
    fn stderr(&mut self, text: &str, out: &mut Out);
    /// Must end by observing [`Observation::Exited`].
    fn exited(&mut self, exit: Exit, out: &mut Out);
}

pub struct Launch<'a> {
    pub worker: &'a WorkerName,
    pub spec: &'a WorkerSpec,
    pub workdir: &'a str,
    /// The path of this program, which serves the agent's MCP tools.
    pub reveille: &'a str,
    /// What those tools report under.
    pub token: &'a str,
    pub resume: Option<&'a ConversationId>,
    pub model: Option<&'a ModelName>,
    /// All the input that a one-shot agent gets.
    pub speech: Option<Speech<'a>>,
}

impl Launch<'_> {
    /// For an agent that does not pass its own environment on to MCP servers.
    fn tool_variables(&self) -> [(&'static str, &str); 2] {
        [("REVEILLE_WORKER", self.worker.as_str()), ("REVEILLE_TOKEN", self.token)]
    }
}

/// A prompt, with the task that it is about and that task's text.
#[derive(Clone, Copy)]
pub struct Speech<'a> {
    pub prompt: &'a Prompt,
    pub task: Option<(&'a Task, &'a str)>,
    /// For a hand-over, the end of the earlier conversation.
    pub trail: &'a [Line],
}

/// What is done to an agent's processes, rather than said to it.
#[derive(Clone, Copy, Debug)]
pub enum ProcessAction {
    Measure,
    Sweep,
    Retire { for_good: bool },
    Kill(Warrant),
}

pub enum Input<'a> {
    Say(Speech<'a>),
    Allow { request: &'a str },
    Deny { request: &'a str, why: &'a str, stop: bool },
    Interrupt,
    Clear,
    Compact,
    StopBackground,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// What a codec makes of one input or output.
#[derive(Debug, Default)]
pub struct Out {
    pub observations: Vec<Observation>,
    pub transcript: Vec<(Speaker, String)>,
    /// To be written to the agent.
    pub written: String,
    pub close_input: bool,
}

impl Out {
    fn observe(&mut self, observation: Observation) {
        if observation != Observation::Activity || self.observations.last() != Some(&observation) {
            self.observations.push(observation);
        }
    }

    fn observe_usage(&mut self, readings: Vec<Reading>) {
        self.observations.extend((!readings.is_empty()).then_some(Observation::Usage(readings)));
    }

    fn write(&mut self, message: &serde_json::Value) {
        self.written.push_str(&message.to_string());
        self.written.push('\n');
    }

    /// Ends a turn that asked nothing of the model.
    fn end_turn_quietly(&mut self) {
        let outcome = Outcome::Completed { last_words: String::new() };
        self.observe(Observation::TurnEnded { outcome, more: false });
    }

    /// Lines that come together from one speaker are one utterance, so that a flood stays small.
    fn show(&mut self, speaker: Speaker, text: &str) {
        match self.transcript.last_mut() {
            Some((last, said)) if *last == speaker && said.ends_with('\n') => {
                if said.len() < LINE_BYTES {
                    said.push_str(&clip(text, LINE_BYTES));
                }
            }
            Some(_) | None if text.trim().is_empty() => {}
            Some(_) | None => self.transcript.push((speaker, clip(text, LINE_BYTES).into_owned())),
        }
    }
}

/// The end of a stream, which is where a dying program explains itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tail(String);

impl Tail {
    const BYTES: usize = 1024;

    fn push(&mut self, text: &str) {
        self.0.push_str(tail(text, Self::BYTES));
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(Self::BYTES)));
    }

    fn text(&self) -> &str {
        self.0.trim()
    }
}

fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
impl Out {
    /// How each turn ended, and whether another followed.
    fn endings(&self) -> Vec<(Outcome, bool)> {
        let ending = |each: &Observation| {
            if let Observation::TurnEnded { outcome, more } = each {
                Some((outcome.clone(), *more))
            } else {
                None
            }
        };
        self.observations.iter().filter_map(ending).collect()
    }
}
