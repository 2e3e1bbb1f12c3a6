//! What each agent looks like and how it is run, as data. `docs/screens.md` describes the format.

use regex_lite::Regex;
use reveille_core::text::suggest;
use serde::Deserialize;

use super::rule::{Place, Rule, WrittenRule};
use super::text::without_glyph;

const COMMON: &str = include_str!("rules/common.toml");
const BUILT_IN: [&str; 5] = [
    include_str!("rules/claude.toml"),
    include_str!("rules/codex.toml"),
    include_str!("rules/gemini.toml"),
    include_str!("rules/opencode.toml"),
    include_str!("rules/agy.toml"),
];

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    #[error("it has no `name`; add one, such as name = \"claude\"")]
    Unnamed,
    #[error("the pattern {pattern:?} is wrong: {source}")]
    Pattern { pattern: String, source: regex_lite::Error },
    #[error("there are no rules for agent {name:?}; {suggestion}")]
    UnknownAgent { name: String, suggestion: String },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    /// What its process is called.
    pub programs: Vec<String>,
    /// Parts of the path of its executable or script, for when the process is called something else.
    pub paths: Vec<String>,
    /// Text that tells its screen from the other agents'.
    signatures: Vec<String>,
    /// The arguments that resume `{conversation}`.
    pub resume: Vec<String>,
    pub clear: String,
    pub compact: String,
    /// The keys that stop a turn.
    pub interrupt: Vec<String>,

    inputs: Vec<String>,
    loose_inputs: Vec<String>,
    placeholders: Vec<String>,
    prompts: Vec<String>,
    replies: Vec<String>,
    notices: Vec<String>,
    asides: Vec<String>,
    calls: Vec<String>,
    errors: Vec<String>,
    not_errors: Vec<String>,
    after_errors: Vec<String>,
    limited_models: Vec<String>,
    pub(super) replies_pass_for_banners: bool,
    pub(super) wraps_to_margin: bool,
    #[serde(rename = "rule")]
    rules: Vec<WrittenRule>,
}

/// A manifest with its patterns compiled.
#[derive(Debug)]
pub struct Reader {
    pub manifest: Manifest,
    pub(super) inputs: Vec<Regex>,
    pub(super) loose_inputs: Vec<Regex>,
    pub(super) placeholder: Regex,
    pub(super) prompt: Regex,
    pub(super) reply: Regex,
    pub(super) notice: Regex,
    pub(super) aside: Regex,
    pub(super) call: Regex,
    pub(super) error: Regex,
    pub(super) not_error: Regex,
    pub(super) after_error: Regex,
    pub(super) limited_models: Vec<Regex>,
    pub(super) rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct Manifests {
    agents: Vec<Manifest>,
    common: Manifest,
}

impl Default for Manifests {
    fn default() -> Self {
        let parse = |text| toml::from_str(text).expect("the built-in manifests are tested");
        Self { agents: BUILT_IN.map(parse).into(), common: parse(COMMON) }
    }
}

impl Manifests {
    /// Adds a user's manifest. One with a known name goes ahead of what is built in.
    pub fn extend(&mut self, text: &str) -> Result<(), ManifestError> {
        let added: Manifest = toml::from_str(text)?;
        let name = added.name.clone();
        match self.agents.iter_mut().find(|known| known.name == name) {
            _ if name.is_empty() => return Err(ManifestError::Unnamed),
            Some(known) => *known = added.over(known.clone()),
            None => self.agents.push(added),
        }
        self.reader(&name).map(drop)
    }

    pub fn reader(&self, agent: &str) -> Result<Reader, ManifestError> {
        let unknown = || ManifestError::UnknownAgent {
            name: agent.to_owned(),
            suggestion: suggest(agent, self.agents.iter().map(|each| each.name.as_str())),
        };
        let manifest = self.agents.iter().find(|known| known.name == agent).ok_or_else(unknown)?;
        manifest.clone().over(self.common.clone()).compile()
    }

    /// The agent that a process is, from its name or from the path of what it runs.
    pub fn by_program(&self, name: &str, paths: &[&str]) -> Option<&str> {
        let in_paths = |part: &String| {
            paths.iter().any(|path| format!("{path}\n").contains(part.replace('$', "\n").as_str()))
        };
        let is_it = |agent: &&Manifest| {
            agent.programs.iter().any(|program| program == name) || agent.paths.iter().any(in_paths)
        };
        self.agents.iter().find(is_it).map(|agent| agent.name.as_str())
    }

    /// Whether a process of this name runs scripts, one of which may be an agent.
    pub fn is_runtime(&self, name: &str) -> bool {
        self.common.programs.iter().any(|program| program == name)
    }

    /// The agent whose signature is lowest on the screen, where what was only quoted is not.
    pub fn by_screen(&self, capture: &str) -> &str {
        let text: String =
            super::text::lines(capture).iter().map(|line| format!("\n{}", line.text)).collect();
        let lowest = |agent: &Manifest| {
            agent.signatures.iter().filter_map(|signature| text.rfind(signature)).max()
        };
        let signed = self
            .agents
            .iter()
            .filter_map(|agent| Some((lowest(agent)?, agent.name.as_str())))
            .max();
        signed.map_or(&self.agents[0].name, |(_, name)| name)
    }
}

impl Manifest {
    fn over(self, base: Self) -> Self {
        let either = |own: String, base: String| if own.is_empty() { base } else { own };
        let whole = |own: Vec<String>, base: Vec<String>| if own.is_empty() { base } else { own };
        Self {
            name: self.name,
            programs: [self.programs, base.programs].concat(),
            paths: [self.paths, base.paths].concat(),
            signatures: [self.signatures, base.signatures].concat(),
            resume: whole(self.resume, base.resume),
            clear: either(self.clear, base.clear),
            compact: either(self.compact, base.compact),
            interrupt: whole(self.interrupt, base.interrupt),
            inputs: [self.inputs, base.inputs].concat(),
            loose_inputs: [self.loose_inputs, base.loose_inputs].concat(),
            placeholders: [self.placeholders, base.placeholders].concat(),
            prompts: [self.prompts, base.prompts].concat(),
            replies: [self.replies, base.replies].concat(),
            notices: [self.notices, base.notices].concat(),
            asides: [self.asides, base.asides].concat(),
            calls: [self.calls, base.calls].concat(),
            errors: [self.errors, base.errors].concat(),
            not_errors: [self.not_errors, base.not_errors].concat(),
            after_errors: [self.after_errors, base.after_errors].concat(),
            limited_models: [self.limited_models, base.limited_models].concat(),
            replies_pass_for_banners: self.replies_pass_for_banners
                || base.replies_pass_for_banners,
            wraps_to_margin: self.wraps_to_margin || base.wraps_to_margin,
            rules: [self.rules, base.rules].concat(),
        }
    }

    fn compile(self) -> Result<Reader, ManifestError> {
        let each = |patterns: &[String]| {
            patterns
                .iter()
                .map(|pattern| compile(&format!("(?m){pattern}")))
                .collect::<Result<Vec<_>, _>>()
        };
        // With no alternatives, it is a pattern that nothing matches.
        let any = |patterns: &[String]| {
            compile(
                &patterns
                    .iter()
                    .fold(r"\A\b\B".to_owned(), |all, pattern| format!("{all}|(?:{pattern})")),
            )
        };
        Ok(Reader {
            inputs: each(&self.inputs)?,
            loose_inputs: each(&self.loose_inputs)?,
            placeholder: any(&self.placeholders)?,
            prompt: any(&self.prompts)?,
            reply: any(&self.replies)?,
            notice: any(&self.notices)?,
            aside: any(&self.asides)?,
            call: any(&self.calls)?,
            error: any(&self.errors)?,
            not_error: any(&self.not_errors)?,
            after_error: any(&self.after_errors)?,
            limited_models: each(&self.limited_models)?,
            rules: self.rules.iter().map(WrittenRule::compile).collect::<Result<_, _>>()?,
            manifest: self,
        })
    }
}

pub(super) fn compile(pattern: &str) -> Result<Regex, ManifestError> {
    Regex::new(pattern)
        .map_err(|source| ManifestError::Pattern { pattern: pattern.to_owned(), source })
}

impl Reader {
    pub(super) fn opens_turn(&self, line: &str) -> bool {
        self.prompt.is_match(line) && !self.aside.is_match(line)
    }

    /// Where replies are told by their indent alone, a dialog's or a footer's line could pass for one.
    pub(super) fn opens_reply_at_margin(&self, line: &str) -> bool {
        !line.starts_with(' ') && self.reply.is_match(line) && !self.aside.is_match(line)
    }

    pub(super) fn is_of_a_dialog(&self, line: &str) -> bool {
        self.rules.iter().any(|rule| rule.place == Place::Dialog && rule.matches(line))
    }

    pub(super) fn is_drawn_as_error(&self, line: &str) -> bool {
        self.error.is_match(line) && !self.not_error.is_match(line)
    }

    /// Whether this line is a notice of the agent's own, with a banner's words.
    pub(super) fn is_a_banner(&self, line: &str) -> bool {
        let has_words =
            |rule: &Rule| rule.place == Place::Banner && rule.matches(without_glyph(line));
        self.notice.is_match(line) && self.rules.iter().any(has_words)
    }

    pub fn rule_ids(&self) -> Vec<String> {
        self.rules.iter().map(|rule| rule.id.clone()).collect()
    }

    /// For checking that each rule is needed.
    pub fn remove_rule(&mut self, id: &str) {
        self.rules.retain(|rule| rule.id != id);
    }
}
