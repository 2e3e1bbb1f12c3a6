//! A rule: a pattern, the part of the screen that it is looked for in, and the state that it means.

use regex_lite::Regex;
use serde::Deserialize;

use super::blocks::Block;
use super::layout::Layout;
use super::manifest::{ManifestError, compile};
use super::menu::WayOut;
use super::{PaneState, Reader};

/// A rule as a manifest has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenRule {
    id: String,
    state: PaneState,
    place: Place,
    pattern: String,
    unless: Option<String>,
    #[serde(default = "usual_length")]
    max_chars: usize,
    #[serde(default)]
    needs_banner: bool,
    #[serde(default)]
    dismiss: Vec<String>,
    #[serde(default)]
    harmless: Vec<String>,
}

fn usual_length() -> usize {
    100
}

#[derive(Debug)]
pub(super) struct Rule {
    pub(super) id: String,
    pub(super) state: PaneState,
    pub(super) place: Place,
    pub(super) way_out: WayOut,
    /// Whether it counts only if a banner or an error of the same state stands too.
    pub(super) needs_banner: bool,
    pattern: Regex,
    unless: Option<Regex>,
    max_chars: usize,
}

/// In the order in which they are looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    /// Any line in place of the input box, or below it.
    Dialog,
    /// Any line at all. This is for a dialog that is drawn over the rest.
    Screen,
    /// Any line below the input box.
    Footer,
    /// Any of the last turn's last lines.
    Status,
    /// Any line in place of the input box. This is for shapes that a footer can have too.
    NoBox,
    /// The start of a block of the last turn's output with no reply after it, or of a footer's item.
    Banner,
    /// Anywhere in such a block, if it is drawn as an error. It ranks with a banner.
    Error,
}

/// What a rule has found.
pub(super) struct Evidence<'a> {
    pub(super) rule: &'a Rule,
    pub(super) line: &'a str,
    /// The least decides. After the place comes how many blocks were printed since.
    pub(super) rank: (Place, usize),
}

impl WrittenRule {
    pub(super) fn compile(&self) -> Result<Rule, ManifestError> {
        let pattern = match self.place {
            Place::Dialog | Place::Screen | Place::Footer | Place::Status | Place::NoBox => {
                self.pattern.clone()
            }
            Place::Banner => format!("(?i)^(?:{})", self.pattern),
            Place::Error => format!("(?i){}", self.pattern),
        };
        Ok(Rule {
            id: self.id.clone(),
            state: self.state,
            place: self.place,
            way_out: WayOut::new(&self.dismiss, self.harmless.clone()),
            needs_banner: self.needs_banner,
            pattern: compile(&pattern)?,
            unless: self.unless.as_deref().map(compile).transpose()?,
            max_chars: self.max_chars,
        })
    }
}

impl Rule {
    pub(super) fn matches(&self, text: &str) -> bool {
        self.pattern.is_match(text) && !self.is_ruled_out(text)
    }

    fn is_ruled_out(&self, text: &str) -> bool {
        self.unless.as_ref().is_some_and(|not| not.is_match(text))
    }

    /// A hint or a menu right below a notice is joined to it, so its first line is also tried alone.
    fn is_banner(&self, block: &Block) -> bool {
        let first_line: String = block.text.chars().take(block.length).collect();
        block.length <= self.max_chars
            && (self.pattern.is_match(&block.text) || self.pattern.is_match(&first_line))
            && !self.is_ruled_out(&block.text)
    }

    pub(super) fn look<'a>(&'a self, layout: &'a Layout, reader: &Reader) -> Option<Evidence<'a>> {
        let among = |lines: &[&'a str]| {
            let line = lines.iter().find(|line| self.matches(line))?.trim();
            Some(Evidence { rule: self, line, rank: (self.place, 0) })
        };
        let as_banner = |age, line| Evidence { rule: self, line, rank: (Place::Banner, age) };
        let mut blocks = layout.possible_faults(reader).enumerate();
        match self.place {
            Place::Dialog => among(&layout.dialog),
            Place::Screen => among(&layout.screen),
            Place::Footer => among(&layout.footer),
            Place::Status if self.state == PaneState::Working => among(&layout.since_last_output),
            Place::Status => among(&layout.status),
            Place::NoBox => among(&layout.dialog).filter(|_| layout.typed.is_none()),
            Place::Banner => blocks
                .find(|(_, block)| self.is_banner(block))
                .map(|(age, block)| as_banner(age, &block.text))
                .or_else(|| Some(as_banner(usize::MAX, among(&layout.notes)?.line))),
            Place::Error => blocks
                .find(|(_, block)| block.is_error && self.matches(&block.text))
                .map(|(age, block)| as_banner(age, &block.text)),
        }
    }
}
