//! Reading an interactive agent's screen.
//!
//! A screen is first divided by its shape: the input box, what is below or instead of it, and the
//! blocks of the last turn's output. Each rule then looks in one of those parts, so the same words
//! are a fault in the agent's error and nothing in a tool's output. Even so a model can print a
//! banner exactly, so a fault is only a suspicion unless [`Reading::certain`] says otherwise.

mod blocks;
mod input;
mod layout;
mod manifest;
mod menu;
pub(crate) mod reset;
mod rule;
mod text;

use blocks::Source;
use jiff::tz::TimeZone;
use layout::Layout;
pub use manifest::{Manifest, ManifestError, Manifests, Reader};
use menu::Step;
use reveille_core::Timestamp;
use reveille_core::observation::Fault;
use rule::{Evidence, Place};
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

/// The `rule` of a reading whose last turn has ended in an error that no rule knows.
pub const UNKNOWN_ERROR: &str = "unknown-error";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reading {
    pub state: PaneState,
    /// The rule that decided, and the line that it decided on.
    pub rule: String,
    pub line: String,
    pub resets_at: Option<Timestamp>,
    /// The family of models that a limit names, in lower case. `None` if it is the whole account's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited_model: Option<String>,
    /// What is in the input box. `None` if no box is to be seen, so that nothing may be typed.
    pub typed: Option<String>,
    /// Whether the evidence is of a kind that no model or tool can print.
    pub certain: bool,
    /// The next key to press, by its tmux name, to leave this menu or countdown without buying or
    /// changing anything. It holds for this very screen only, so read again before pressing another.
    #[serde(skip)]
    pub dismiss: Vec<String>,
    /// The last turn's output, less what moves by itself.
    #[serde(skip)]
    pub output: String,
    /// Whether any of that is the model's own words.
    #[serde(skip)]
    pub replied: bool,
}

impl Reading {
    pub fn new(state: PaneState, rule: &str, line: impl Into<String>) -> Self {
        let (dismiss, output) = Default::default();
        Self {
            state,
            rule: rule.to_owned(),
            line: line.into(),
            resets_at: None,
            limited_model: None,
            typed: None,
            certain: false,
            dismiss,
            output,
            replied: false,
        }
    }

    /// Whether the last turn has ended in an error that no rule knows. The state is then `unknown`,
    /// but the agent is at its input box, and waiting for the screen to change would be in vain.
    pub fn is_at_unknown_error(&self) -> bool {
        self.state == PaneState::Unknown && self.typed.is_some()
    }

    pub fn fault(&self) -> Option<Fault> {
        match self.state {
            PaneState::RateLimited if self.limited_model.is_some() => {
                Some(Fault::ModelLimit { resets_at: self.resets_at })
            }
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
        let mut found: Vec<Evidence> =
            self.rules.iter().filter_map(|rule| rule.look(&layout, self)).collect();
        let banners = found.iter().filter(|evidence| evidence.rank.0 == Place::Banner);
        let bannered: Vec<PaneState> = banners.map(|evidence| evidence.rule.state).collect();
        found.retain(|Evidence { rule, .. }| !rule.needs_banner || bannered.contains(&rule.state));
        found.sort_by_key(|evidence| evidence.rank);
        let mut reading = match found.first() {
            Some(evidence) => by_rule(evidence, &layout),
            None => self.by_no_rule(&layout),
        };
        if reading.state == PaneState::RateLimited {
            // A menu or a countdown may leave the time and the model to the banner above it.
            let limits = found.iter().filter(|each| each.rule.state == PaneState::RateLimited);
            let mut said: Vec<&str> = limits.map(|evidence| evidence.line).collect();
            reading.limited_model = said.iter().find_map(|line| self.model_named_in(line));
            said.extend(layout.dialog.iter().filter(|line| self.is_of_a_dialog(line)));
            reading.resets_at = said.iter().find_map(|line| reset::find(line, now, &zone));
        }
        reading.output =
            layout.blocks.iter().map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n");
        reading.replied = layout.blocks.iter().any(|block| block.source == Source::Model);
        // A dialog's text field can look like the input box.
        reading.typed = layout.typed.filter(|_| reading.state != PaneState::NeedsInput);
        reading
    }

    /// An agent is idle only if it shows its input box, and no error stands above that.
    fn by_no_rule(&self, layout: &Layout) -> Reading {
        match (layout.possible_faults(self).find(|block| block.is_error), &layout.typed) {
            (Some(error), _) => Reading::new(PaneState::Unknown, UNKNOWN_ERROR, &error.text),
            (None, Some(_)) => Reading::new(PaneState::Idle, "input-box", ""),
            (None, None) => {
                Reading::new(PaneState::Unknown, "no-rule", "nothing on the screen is recognised")
            }
        }
    }

    fn model_named_in(&self, limit: &str) -> Option<String> {
        let found = self.limited_models.iter().find_map(|pattern| pattern.captures(limit))?;
        Some(found.name("model")?.as_str().to_lowercase())
    }
}

fn by_rule(Evidence { rule, line, .. }: &Evidence, layout: &Layout) -> Reading {
    let mut reading = Reading::new(rule.state, &rule.id, *line);
    reading.certain = matches!(rule.place, Place::Dialog | Place::Footer | Place::NoBox);
    match rule.way_out.next_step(&layout.dialog) {
        Step::Nothing => {}
        Step::Press(key) => reading.dismiss = vec![key.tmux_name().to_owned()],
        Step::AskAPerson => reading.state = PaneState::NeedsInput,
    }
    reading
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = r#"
        name = "own"
        programs = ["own"]
        paths = ["/own/cli.js$"]
        inputs = ['^\[(?<typed>.*)\]$']
        loose_inputs = ['^> (?<typed>.*)$']
        replies = ['^\* ']
        prompts = ['^┃ You:']
        replies_pass_for_banners = true
        rule = [
            { id = "menu", state = "needs-input", place = "dialog", pattern = "Choose", dismiss = ["Escape"] },
            { id = "full", state = "context-full", place = "footer", pattern = "full" },
            { id = "gone", state = "auth-dead", place = "banner", pattern = "gone", max_chars = 9 },
        ]
    "#;

    fn manifests() -> Manifests {
        let mut manifests = Manifests::default();
        manifests.extend(RULES).unwrap();
        manifests
    }

    fn read(screen: &str) -> Reading {
        manifests().reader("own").unwrap().read(screen, Timestamp::default(), || TimeZone::UTC)
    }

    #[test]
    fn a_dialog_is_certain_and_a_banner_is_not() {
        let (menu, banner) = (read("Choose\n> one"), read("gone\n[]"));
        assert_eq!(
            (menu.certain, menu.dismiss, menu.typed),
            (true, vec!["Escape".to_owned()], None)
        );
        assert_eq!((banner.state, banner.certain), (PaneState::AuthDead, false));
        assert_eq!(read("gone\n> one").typed.as_deref(), Some("one"));
    }

    #[test]
    fn a_block_takes_its_indented_lines_and_only_a_reply_runs_over_a_gap() {
        assert_eq!(read("a\n b\nc\n\n d\n* e\n\n f\ng\n[]").output, "a b\nc\nd\ne f\ng");
    }

    #[test]
    fn a_prompt_in_a_frame_is_no_output_and_no_reply() {
        let asked = "gone\n┃ You:\n┃ gone\n┃\n┃ gone\n\n";
        let [waiting, refused, answered] =
            ["[]", "┃ gone\n[]", "* yes\n[]"].map(|rest| read(&format!("{asked}{rest}")));
        assert_eq!(
            (waiting.state, waiting.output.as_str(), waiting.replied),
            (PaneState::Idle, "", false)
        );
        assert_eq!((refused.state, refused.replied), (PaneState::AuthDead, false));
        assert_eq!((answered.output.as_str(), answered.replied), ("yes", true));
    }

    #[test]
    fn the_footer_begins_below_the_input_box() {
        assert_eq!(
            ["[]\nfull", "[full]", "full\n[]"].map(|screen| read(screen).state),
            [PaneState::ContextFull, PaneState::Idle, PaneState::Idle]
        );
    }

    #[test]
    fn a_reply_is_as_long_as_all_of_its_lines() {
        assert_eq!(
            ["* gone\n  1234\n[]", "* gone\n  12345\n[]"].map(|screen| read(screen).state),
            [PaneState::AuthDead, PaneState::Idle]
        );
    }

    #[test]
    fn a_rule_can_be_taken_out_alone() {
        let mut reader = manifests().reader("own").unwrap();
        reader.remove_rule("menu");
        assert_eq!(
            ["menu", "gone"].map(|id| reader.rule_ids().contains(&id.to_owned())),
            [false, true]
        );
    }

    #[test]
    fn an_agent_is_known_by_its_name_or_its_path() {
        let mut manifests = manifests();
        assert_eq!(manifests.by_program("own", &[]), Some("own"));
        assert_eq!(manifests.by_program("node", &["/own/cli.js"]), Some("own"));
        assert_eq!(manifests.by_program("node", &["/own/cli.json"]), None);
        assert!(manifests.is_runtime("node") && !manifests.is_runtime("own"));
        assert!(matches!(manifests.extend("programs = ['x']"), Err(ManifestError::Unnamed)));
    }

    #[test]
    fn each_state_has_the_exit_code_that_scripts_expect() {
        let codes: Vec<u8> = PaneState::ALL.iter().map(|state| state.exit_code()).collect();
        assert_eq!(codes, [0, 0, 4, 5, 6, 7, 8, 9, 11, 125]);
    }
}
