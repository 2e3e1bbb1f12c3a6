//! The one place where agents are registered.

use std::time::Duration;

use reveille_core::settings::WorkerSpec;
use reveille_core::text::suggest;
use reveille_core::time::SECOND;
use serde::{Deserialize, Serialize};

use crate::own_files::{self, OwnFiles};
use crate::{Codec, Invocation, acp, claude, codex, command, pane};

/// In the order in which `init` and `run` look for them.
pub const AGENTS: &[&Profile] = &[
    &claude::PROFILE,
    &codex::PROFILE,
    &acp::GEMINI,
    &acp::OPENCODE,
    &acp::ANY,
    &command::PROFILE,
];

sessions! {
    Claude(claude::Claude),
    Codex(codex::Codex),
    Acp(acp::Acp),
    Command(command::Command),
    Pane(pane::Pane),
}

/// All that the rest of Reveille knows of a kind of agent.
#[derive(Debug)]
pub struct Profile {
    /// Its name in the config.
    pub name: &'static str,
    /// The npm package of an agent whose program has that name too. Any other needs a `command`.
    pub package: Option<&'static str>,
    /// The version that the tests run against.
    pub tested_version: Option<&'static str>,
    /// What lets it edit files and run commands unasked.
    pub unattended_args: &'static [&'static str],
    /// A variable without which it ignores those, in any folder that nobody has told it to trust.
    pub trust_variable: Option<&'static str>,
    /// Where a login is written: a variable that names the directory, the directory under `HOME`
    /// otherwise, and the file in it.
    pub login_file: Option<[&'static str; 3]>,
    pub own_files: &'static OwnFiles,
    pub(crate) login_advice: Option<&'static str>,
    pub speaks_acp: bool,
    pub reports_cost: bool,
    /// Whether it says how much of a subscription's windows is used, when it is not in a pane.
    pub reports_usage: bool,
    /// A variable that has it use an API key, which has no such windows, in place of its login.
    pub api_key_variable: Option<&'static str>,
    /// A variable, and a second name that its value gets if the config sets it. It is not copied if inherited.
    pub copied_variable: Option<[&'static str; 2]>,
    /// `None` if it has no interactive program.
    pub reopening: Option<Reopening>,
    /// What sets up its tools, headless or in a pane, given the path of this program.
    pub(crate) tool_invocation: fn(&WorkerSpec, &str) -> Invocation,
    pub(crate) pane_flags: &'static [&'static str],
    pub(crate) one_shot: bool,
    pub(crate) exit_within: Duration,
    /// Takes a seed that makes this launch's message ids differ from any other's.
    pub(crate) session: fn(u64) -> Session,
}

/// How a person opens one of an agent's conversations in its interactive program, in another directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reopening {
    /// With these arguments, and then its id.
    ById(&'static [&'static str]),
    /// With this flag, and then the file that Gemini CLI keeps it in.
    ByFile(&'static str),
    /// A conversation would go on working in the directory where it began.
    Never,
}

impl Profile {
    pub(crate) const fn new(name: &'static str, session: fn(u64) -> Session) -> Self {
        Self {
            name,
            package: None,
            tested_version: None,
            unattended_args: &[],
            trust_variable: None,
            login_file: None,
            own_files: &own_files::NONE,
            login_advice: None,
            speaks_acp: false,
            reports_cost: false,
            reports_usage: false,
            api_key_variable: None,
            copied_variable: None,
            reopening: None,
            tool_invocation: |_, _| Invocation::default(),
            pane_flags: &[],
            one_shot: false,
            exit_within: SECOND.saturating_mul(10),
            session,
        }
    }

    /// A worker of this kind, with every default.
    pub fn worker(&self, in_pane: bool) -> WorkerSpec {
        let base = WorkerSpec::new(self.name);
        WorkerSpec {
            one_shot: self.one_shot,
            exit_within: if in_pane { base.exit_within } else { self.exit_within },
            login_advice: self.login_advice.map_or(base.login_advice.clone(), str::to_owned),
            ..base
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no agent {name:?}; {suggestion}")]
pub struct UnknownAgent {
    pub name: String,
    /// What may have been meant.
    pub suggestion: String,
}

pub fn profile(name: &str) -> Result<&'static Profile, UnknownAgent> {
    AGENTS.iter().copied().find(|agent| agent.name == name).ok_or_else(|| UnknownAgent {
        name: name.to_owned(),
        suggestion: suggest(name, AGENTS.iter().map(|agent| agent.name)),
    })
}

impl Session {
    pub fn new(spec: &WorkerSpec, seed: u64) -> Self {
        match spec.pane {
            Some(_) => Self::Pane(pane::Pane::default()),
            // An agent that this version does not know has no program in its config, and is never run.
            None => (profile(spec.agent.as_str()).unwrap_or(&command::PROFILE).session)(seed),
        }
    }
}

macro_rules! sessions {
    ($($name:ident($codec:ty),)+) => {
        /// A codec's state.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Session {
            $($name($codec),)+
        }

        impl Session {
            pub fn codec(&mut self) -> &mut dyn Codec {
                match self {
                    $(Self::$name(codec) => codec,)+
                }
            }
        }
    };
}
use sessions;
