//! An interactive agent in tmux, by way of a bridge.
//!
//! The holder runs the bridge as it would any agent, and the bridge watches the pane. So a pane gets
//! the journal, the numbered instructions and the fencing of any other worker. This is their protocol.

use std::path::PathBuf;
use std::time::Duration;

use reveille_core::action::Grounds;
use reveille_core::observation::{Exit, Outcome};
use reveille_core::settings::PaneSpec;
use reveille_core::text::shell_word;
use reveille_core::transcript::Speaker;
use reveille_core::{AgentName, ConversationId, Observation, WorkerName};
use serde::{Deserialize, Serialize};

use crate::{Codec, Input, Invocation, Launch, Out, ProcessAction, Tail, profile, prompt};

/// To the bridge.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToBridge {
    Start(Box<Setup>),
    Say(String),
    Clear,
    Compact,
    Interrupt,
    Measure,
    Echo(Observation),
    /// End the agent, and then watch its pane for another. With `for_good`, the bridge exits, and an
    /// adopted agent is left running.
    End {
        for_good: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub worker: WorkerName,
    pub agent: AgentName,
    pub pane: PaneSpec,
    pub resume: Option<ConversationId>,
    pub confirm_after: Duration,
    pub reveille: String,
    /// The standing role.
    pub role: String,
    /// The same role, for an agent that can only be told it, and has our tools only as commands.
    pub spoken_role: String,
    /// What gives an agent our tools and its model, and takes away those of its own tools that are harmful.
    pub tool_args: Vec<String>,
    #[serde(default)]
    pub tool_env: Vec<(String, String)>,
    /// Flags that it needs in a pane, each added unless the user's arguments have it.
    #[serde(default)]
    pub flags: Vec<String>,
}

/// How the agent is started. It comes from the daemon by the bridge's environment, and is not stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launcher {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub relaunch: Option<String>,
    /// The names of the variables that the config sets.
    pub variables: Vec<String>,
    /// The names of those that the agent must not get from tmux, or from its pane's shell.
    #[serde(default)]
    pub withheld: Vec<String>,
    /// What its keeper is told, if it has a sandbox or a bound on its memory.
    #[serde(default)]
    pub confinement: Option<String>,
    /// Whether an agent that is found outside a sandbox must not be used.
    #[serde(default)]
    pub needs_sandbox: bool,
}

impl Launcher {
    pub const VARIABLE: &str = "REVEILLE_LAUNCHER";
}

/// From the bridge.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromBridge {
    Seen(Observation),
    Said(Speaker, String),
    /// `taken` is how many inputs it has dealt with so far.
    TurnEnded {
        outcome: Outcome,
        taken: u64,
    },
    /// Its last line.
    Gone(Exit),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pane {
    sent: u64,
    exit: Option<Exit>,
    stderr: Tail,
}

fn send_to_bridge(message: &ToBridge, out: &mut Out) {
    out.written.extend(serde_json::to_string(message));
    out.written.push('\n');
}

impl Codec for Pane {
    fn launch(
        &mut self,
        &Launch { worker, spec, reveille, resume, model, .. }: &Launch,
        out: &mut Out,
    ) -> Invocation {
        let role = prompt::role(worker, spec);
        let agent = profile(spec.agent.as_str()).ok();
        let tools = agent.map(|agent| (agent.tool_invocation)(spec, reveille)).unwrap_or_default();
        let setup = Setup {
            worker: worker.clone(),
            agent: spec.agent.clone(),
            pane: spec.pane.clone().unwrap_or_default(),
            resume: resume.cloned(),
            confirm_after: spec.heal.confirm_after,
            reveille: reveille.to_owned(),
            tool_args: tools
                .args
                .into_iter()
                .chain(model.map(|name| format!("--model={name}")))
                .collect(),
            tool_env: tools.env,
            flags: agent
                .iter()
                .flat_map(|agent| agent.pane_flags)
                .map(ToString::to_string)
                .collect(),
            spoken_role: format!("{role}\n\n{}", prompt::tools_as_commands(&shell_word(reveille))),
            role,
        };
        send_to_bridge(&ToBridge::Start(Box::new(setup)), out);
        Invocation::default()
    }

    fn send(&mut self, input: Input, out: &mut Out) {
        let message = match input {
            Input::Say(speech) => {
                let text = prompt::render(speech);
                out.show(Speaker::Prompt, &text);
                ToBridge::Say(text)
            }
            Input::Clear => ToBridge::Clear,
            Input::Compact => ToBridge::Compact,
            Input::Interrupt => return send_to_bridge(&ToBridge::Interrupt, out),
            // Whatever runs on in a pane may be a person's, so it is left alone.
            Input::StopBackground => return echo(Observation::Background(0), out),
            Input::Allow { .. } | Input::Deny { .. } => return,
        };
        self.sent += 1;
        send_to_bridge(&message, out);
    }

    fn act_on_process(&mut self, action: ProcessAction, out: &mut Out) -> bool {
        match action {
            ProcessAction::Measure => send_to_bridge(&ToBridge::Measure, out),
            ProcessAction::Sweep => echo(Observation::Swept { ended: 0 }, out),
            ProcessAction::Retire { for_good } => send_to_bridge(&ToBridge::End { for_good }, out),
            // It is the bridge that has not gone.
            ProcessAction::Kill(warrant) if warrant.grounds() == Grounds::WouldNotExit => {
                return false;
            }
            ProcessAction::Kill(warrant) => {
                send_to_bridge(&ToBridge::End { for_good: warrant.grounds().is_for_good() }, out)
            }
        }
        true
    }

    /// That is the bridge, which will say when there is an agent.
    fn started(&mut self, _pid: u32, _out: &mut Out) {}

    fn stdout(&mut self, line: &str, out: &mut Out) {
        match serde_json::from_str(line) {
            Ok(FromBridge::Seen(observation)) => out.observe(observation),
            Ok(FromBridge::Said(speaker, text)) => out.show(speaker, &text),
            Ok(FromBridge::TurnEnded { outcome, taken }) => {
                out.observe(Observation::TurnEnded { outcome, more: taken < self.sent })
            }
            Ok(FromBridge::Gone(exit)) => self.exit = Some(exit),
            Err(_) => self.stderr(line, out),
        }
    }

    fn stderr(&mut self, text: &str, out: &mut Out) {
        self.stderr.push(text);
        out.show(Speaker::System, text);
    }

    /// A bridge that dies without a word has lost its agent, which the next one may find alive.
    fn exited(&mut self, exit: Exit, out: &mut Out) {
        let exit = self.exit.take().unwrap_or(if let Exit::NotStarted(_) = exit {
            exit
        } else {
            Exit::Lost
        });
        out.observe(Observation::Exited { exit, last_words: self.stderr.text().to_owned() });
    }
}

/// Observations come only from the journal, so even a foregone one makes the round trip.
fn echo(observation: Observation, out: &mut Out) {
    send_to_bridge(&ToBridge::Echo(observation), out);
}
