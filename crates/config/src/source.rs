//! A `[source.NAME]` table: a tracker that feeds a queue.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reveille_core::settings::SourceSpec;
use serde::{Deserialize, Serialize};

use crate::parse::{self, BRIEFEST};
use crate::program::Variables;
use crate::section::{Result, Section};
use crate::{Config, Presence};

/// How a tracker is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracker {
    pub kind: TrackerKind,
    /// What marks an item as approved. With none, all are.
    pub label: Option<String>,
    env: Variables,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackerKind {
    Beads { command: Vec<String>, dir: PathBuf },
    GitHub { api: String, repo: String },
}

impl Tracker {
    pub fn variables(&self) -> Result<BTreeMap<String, String>> {
        self.env.read()
    }
}

pub(crate) fn add(
    name: &str,
    mut section: Section,
    presence: Presence,
    config: &mut Config,
) -> Result<()> {
    section.choices("kind", &["beads", "github"]);
    let kind = match section.string("kind")?.as_deref() {
        Some("beads") => beads(&mut section, presence)?,
        Some("github") => github(&mut section)?,
        Some(_) | None => {
            return Err(section
                .error("kind", format!("source {name} is of no known `kind`"))
                .help("add kind = \"beads\" or kind = \"github\""));
        }
    };
    let base = SourceSpec::default();
    let spec = SourceSpec {
        queue: parse::fed_queue(&mut section, &config.settings)?,
        every: section.span("every", BRIEFEST)?.unwrap_or(base.every),
        stale_after: section.span("stale_after", BRIEFEST)?.unwrap_or(base.stale_after),
        escalate_after: section.span("escalate_after", BRIEFEST)?.unwrap_or(base.escalate_after),
    };
    let (label, all) = (section.string("label")?, section.boolean("all")? == Some(true));
    let env = parse::variables(&mut section, presence)?;
    section.finish()?;
    if label.is_some() == all
        || label.as_ref().is_some_and(|label| label.trim().is_empty() || label.contains(','))
    {
        let error = section
            .error("label", format!("source {name} must say which items are approved to run"));
        return Err(
            error.help("give one label, as in label = \"approved\", or say all = true; not both")
        );
    }
    config.settings.sources.insert(name.into(), spec);
    config.trackers.insert(name.into(), Tracker { kind, label, env });
    Ok(())
}

fn beads(section: &mut Section, presence: Presence) -> Result<TrackerKind> {
    let command = section.command("command")?.unwrap_or_else(|| vec!["bd".to_owned()]);
    let dir = section.string("dir")?.unwrap_or_default();
    let (dir, path) = (section.source.resolve(&dir), std::env::var_os("PATH").unwrap_or_default());
    if presence == Presence::Required && !dir.is_dir() {
        return Err(section
            .error("dir", format!("{} is not a directory", dir.display()))
            .help("the path is relative to the config"));
    }
    if presence == Presence::Required
        && reveille_os::find_program(&command[0], &path, &dir).is_none()
    {
        return Err(section
            .error("command", format!("{:?} is not on PATH", command[0]))
            .help("install beads, or give its path in `command`"));
    }
    Ok(TrackerKind::Beads { command, dir })
}

fn github(section: &mut Section) -> Result<TrackerKind> {
    let api = parse::url(section, "api")?.unwrap_or_else(|| "https://api.github.com".to_owned());
    let is_part = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let repo = section.string("repo")?.filter(|repo| {
        repo.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
    });
    let repo = repo.ok_or_else(|| {
        section
            .error("repo", "a GitHub source needs its repository")
            .help("write it like repo = \"owner/name\"")
    })?;
    Ok(TrackerKind::GitHub { api, repo })
}
