//! Reading an interactive agent's screen.
//!
//! A banner is recognised by its shape and its place, never by a substring: it must open a block
//! of the last turn's output, with no reply after it. Even so a model can print one exactly, so a
//! fault that is read here is only a suspicion unless [`Reading::certain`] says otherwise.

mod layout;
mod manifest;
pub(crate) mod reset;
mod text;

use jiff::tz::TimeZone;
use layout::Layout;
pub use manifest::{Manifest, Manifests, Reader};
use manifest::{Place, Rule};
use reveille_core::Timestamp;
use reveille_core::observation::Fault;
use serde::Serialize;

reveille_core::words! {
    pub enum PaneState {
        Idle = "idle",
        Working = "working",
        NeedsInput = "needs-input",
        Dead = "dead",
        RateLimited = "rate-limited",
        Absent = "absent",
        DeadShell = "dead-shell",
        AuthDead = "auth-dead",
        ContextFull = "context-full",
        Unknown = "unknown",
    }
}

impl PaneState {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Idle | Self::Working => 0,
            Self::NeedsInput => 4,
            Self::Dead => 5,
            Self::RateLimited => 6,
            Self::Absent => 7,
            Self::DeadShell => 8,
            Self::AuthDead => 9,
            Self::ContextFull => 11,
            Self::Unknown => 125,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reading {
    pub state: PaneState,
    /// The rule that decided, and the line that it decided on.
    pub rule: String,
    pub line: String,
    pub resets_at: Option<Timestamp>,
    /// What is in the input box. `None` if no box is to be seen, so that nothing may be typed.
    pub typed: Option<String>,
    /// Whether the evidence is of a kind that no model or tool can print.
    pub certain: bool,
    /// The keys that leave this menu or countdown without choosing anything.
    #[serde(skip)]
    pub dismiss: Vec<String>,
    /// The last turn's output, less what moves by itself.
    #[serde(skip)]
    pub output: String,
}

impl Reading {
    pub fn new(state: PaneState, rule: &str, line: impl Into<String>) -> Self {
        let (dismiss, output) = Default::default();
        Self {
            state,
            rule: rule.to_owned(),
            line: line.into(),
            resets_at: None,
            typed: None,
            certain: false,
            dismiss,
            output,
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        match self.state {
            PaneState::RateLimited => Some(Fault::UsageLimit { resets_at: self.resets_at }),
            PaneState::AuthDead => Some(Fault::StaleLogin),
            PaneState::ContextFull => Some(Fault::ContextFull),
            PaneState::Idle | PaneState::Working | PaneState::NeedsInput | PaneState::Unknown => {
                None
            }
            PaneState::Dead | PaneState::Absent | PaneState::DeadShell => None,
        }
    }
}

impl Reader {
    /// `capture` may have colours. A reset with no zone of its own is read in `zone`.
    pub fn read(&self, capture: &str, now: Timestamp, zone: impl Fn() -> TimeZone) -> Reading {
        let lines = text::lines(capture);
        let layout = Layout::of(&lines, self);
        let found = self.rules.iter().find_map(|rule| Some((rule, evidence(rule, &layout)?)));
        let mut reading = match (found, &layout.typed) {
            (Some((rule, line)), _) => Reading {
                resets_at: (rule.state == PaneState::RateLimited)
                    .then(|| reset::find(&line, now, zone))
                    .flatten(),
                certain: matches!(rule.place, Place::Dialog | Place::Footer),
                dismiss: rule.dismiss.clone(),
                ..Reading::new(rule.state, &rule.id, line)
            },
            (None, Some(_)) => Reading::new(PaneState::Idle, "input-box", ""),
            (None, None) => {
                Reading::new(PaneState::Unknown, "no-rule", "nothing on the screen is recognised")
            }
        };
        reading.output =
            layout.blocks.iter().map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n");
        reading.typed = layout.typed;
        reading
    }
}

fn evidence(rule: &Rule, layout: &Layout) -> Option<String> {
    let first_of = |lines: &[&str]| {
        lines.iter().find(|line| rule.pattern.is_match(line)).map(|line| line.trim().to_owned())
    };
    match rule.place {
        Place::Dialog => first_of(&layout.dialog),
        Place::Footer => first_of(&layout.footer),
        Place::Status => first_of(&layout.status),
        Place::Banner => {
            let fits = |block: &&layout::Block| {
                block.length <= rule.max_chars && rule.pattern.is_match(&block.text)
            };
            layout
                .current_blocks()
                .iter()
                .filter(|block| !block.is_reply || layout.replies_pass_for_banners)
                .find(fits)
                .map(|block| block.text.clone())
        }
    }
}
