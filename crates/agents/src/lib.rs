//! One codec for each agent's protocol: its output in, [`Observation`]s out.
//!
//! Codecs do no I/O and decide nothing. Their state is stored beside the journal position that it
//! reflects, so a new daemon carries on in mid-turn. Faults are read from typed fields only, so
//! that nothing a model or a tool prints can pass for one.

mod claude;
mod command;
pub mod pane;
mod prompt;
pub mod screen;

pub use claude::records;
pub use prompt::PROBE;
use reveille_core::action::Prompt;
use reveille_core::observation::Exit;
use reveille_core::settings::{AgentKind, WorkerSpec};
use reveille_core::text::clip;
use reveille_core::transcript::{LINE_BYTES, Speaker};
use reveille_core::{ConversationId, Observation, Task, Warrant, WorkerName};
use serde::{Deserialize, Serialize};

/// A codec's state. This is the one place where agents are registered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Session {
    Claude(claude::Claude),
    Command(command::Command),
    Pane(pane::Pane),
}

impl Session {
    /// `seed` makes the ids of this launch's messages differ from any other's.
    pub fn new(spec: &WorkerSpec, seed: u64) -> Self {
        match (spec.agent, &spec.pane) {
            (AgentKind::Claude, None) => Self::Claude(claude::Claude::new(seed)),
            (AgentKind::Command, _) => Self::Command(command::Command::default()),
            (AgentKind::Claude | AgentKind::Codex | AgentKind::Gemini | AgentKind::Opencode, _) => {
                Self::Pane(pane::Pane::default())
            }
        }
    }

    pub fn codec(&mut self) -> &mut dyn Codec {
        match self {
            Self::Claude(codec) => codec,
            Self::Command(codec) => codec,
            Self::Pane(codec) => codec,
        }
    }
}

/// The version of each agent that the tests run against.
pub fn tested_version(kind: AgentKind) -> Option<&'static str> {
    match kind {
        AgentKind::Claude => Some("2.1.358"),
        AgentKind::Codex | AgentKind::Gemini | AgentKind::Opencode | AgentKind::Command => None,
    }
}

/// Whether a variable tells a program that it runs inside an agent. One that inherits it may hang.
pub fn marks_parent_agent(variable: &str) -> bool {
    claude::PARENT_VARIABLES.contains(&variable)
}

pub trait Codec {
    /// What to add to the agent's command line and environment.
    fn launch(&mut self, launch: &Launch, out: &mut Out) -> Invocation;
    fn send(&mut self, input: Input, out: &mut Out);
    /// Returns whether the codec has seen to it. If not, it is the holder's to do.
    fn tend(&mut self, _care: Care, _out: &mut Out) -> bool {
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
    /// The path of this program, which serves the agent's MCP tools.
    pub reveille: &'a str,
    pub resume: Option<&'a ConversationId>,
    /// All the input that a one-shot agent gets.
    pub speech: Option<Speech<'a>>,
}

/// A prompt, with the task that it is about and that task's text.
#[derive(Clone, Copy)]
pub struct Speech<'a> {
    pub prompt: &'a Prompt,
    pub task: Option<(&'a Task, &'a str)>,
}

/// What is done to an agent's processes, rather than said to it.
#[derive(Clone, Copy, Debug)]
pub enum Care {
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
        self.0.push_str(&text[text.ceil_char_boundary(text.len().saturating_sub(Self::BYTES))..]);
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(Self::BYTES)));
    }

    fn text(&self) -> &str {
        self.0.trim()
    }
}
