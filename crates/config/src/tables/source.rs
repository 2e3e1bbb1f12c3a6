//! `[source.NAME]`: a tracker that feeds a queue.

use reveille_core::settings::SourceSpec;
use reveille_core::{Settings, words};
use schemars::JsonSchema;
use serde::Deserialize;

use super::env::EnvKeys;
use super::forge::{GITHUB_API, is_repo_name};
use super::references;
use crate::document::Place;
use crate::tracker::GITHUB_LABEL_CHARS;
use crate::value::{CommandLine, OneOf, Span, Url};
use crate::{MissingPaths, Result, Tracker, TrackerKind};

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct SourceTable {
    /// The kind of tracker. Required.
    #[schemars(with = "Option<OneOf<Kind>>")]
    kind: Option<Kind>,
    /// The label that marks an item as approved to run. Either this or `all` is required.
    label: Option<String>,
    /// Whether every item is approved to run.
    #[serde(default)]
    all: bool,
    /// The queue that its items are added to.
    queue: Option<String>,
    /// How often the tracker is listed.
    every: Option<Span>,
    /// How long another's claim may be untouched before it is pointed out.
    stale_after: Option<Span>,
    /// How long the tracker may be down before a person is told.
    escalate_after: Option<Span>,
    /// For beads: the program and its first arguments. By default, ["bd"].
    command: Option<CommandLine>,
    /// For beads: where it is run. By default, the config's directory.
    dir: Option<String>,
    /// For GitHub: the repository, as "owner/name". Required.
    repo: Option<String>,
    /// For GitHub: the address of its API.
    api: Option<Url>,
    #[serde(flatten)]
    env: EnvKeys,
}

words! {
    pub enum Kind {
        Beads = "beads",
        GitHub = "github",
    }
}

impl SourceTable {
    pub(super) fn build(
        &self,
        table: &Place,
        settings: &Settings,
        missing: MissingPaths,
    ) -> Result<(SourceSpec, Tracker)> {
        let kind = match self.kind {
            Some(Kind::Beads) => self.beads(table, missing)?,
            Some(Kind::GitHub) => self.github(table)?,
            None => {
                let error = table.key_error(format!("source {} has no `kind`", table.key()));
                return Err(error.help("add kind = \"beads\" or kind = \"github\""));
            }
        };
        let base = SourceSpec::default();
        let spec = SourceSpec {
            queue: references::queue(&table.at("queue"), self.queue.as_deref(), settings)?,
            every: self.every.map_or(base.every, Into::into),
            stale_after: self.stale_after.map_or(base.stale_after, Into::into),
            escalate_after: self.escalate_after.map_or(base.escalate_after, Into::into),
        };
        let env = self.env.build(table, missing)?;
        Ok((spec, Tracker { kind, label: self.label(table)?, env }))
    }

    fn label(&self, table: &Place) -> Result<Option<String>> {
        match (&self.label, self.all) {
            (None, true) => Ok(None),
            // Both trackers would read a label with a comma as two.
            (Some(label), false) if !label.trim().is_empty() && !label.contains(',') => {
                Ok(Some(label.clone()))
            }
            (_, _) => Err(table
                .at("label")
                .error(format!("source {} must say which items are approved to run", table.key()))
                .help("give one label, as in label = \"approved\", or say all = true; not both")),
        }
    }

    fn beads(&self, table: &Place, missing: MissingPaths) -> Result<TrackerKind> {
        refuse_keys_of(Kind::GitHub, ["repo", "api"], table)?;
        let command = self.command.as_ref().unwrap_or(&CommandLine::named("bd")).words(table);
        let dir = table.resolve(self.dir.as_deref().unwrap_or_default());
        if missing == MissingPaths::Refuse {
            if !dir.is_dir() {
                let error = table.at("dir").error(format!("{} is not a directory", dir.display()));
                return Err(error.help("the path is relative to the config"));
            }
            if !crate::program::is_installed(&command[0], &dir) {
                let error = table.at("command").error(format!("{:?} is not on PATH", command[0]));
                return Err(error.help("install beads, or give its path in `command`"));
            }
        }
        Ok(TrackerKind::Beads { command, dir })
    }

    fn github(&self, table: &Place) -> Result<TrackerKind> {
        refuse_keys_of(Kind::Beads, ["command", "dir"], table)?;
        let Some(repo) = self.repo.clone().filter(|repo| is_repo_name(repo)) else {
            let error = table.at("repo").error("a GitHub source needs its repository");
            return Err(error.help("write it like repo = \"owner/name\""));
        };
        if self.label.as_ref().is_some_and(|label| label.chars().count() > GITHUB_LABEL_CHARS) {
            let problem = format!("a label on GitHub has at most {GITHUB_LABEL_CHARS} characters");
            return Err(table.at("label").error(problem).help("choose a shorter one"));
        }
        let api = self.api.as_ref().map_or(GITHUB_API, |Url(url)| url).to_owned();
        Ok(TrackerKind::GitHub { api, repo })
    }
}

fn refuse_keys_of(other: Kind, keys: [&'static str; 2], table: &Place) -> Result<()> {
    match keys.into_iter().map(|key| table.at(key)).find(|place| place.value().is_some()) {
        Some(place) => Err(place
            .key_error(format!("`{}` in {table} is for another kind of source", place.key()))
            .help(format!("remove it, or say kind = \"{other}\""))),
        None => Ok(()),
    }
}
