//! Reading `reveille.toml`, and the files that it names.
//!
//! A config is accepted whole or not at all. What decisions depend on goes into the core's
//! [`Settings`]; what may be secret stays in [`Program`] and [`Notify`], and never reaches the store.

mod env_file;
mod error;
pub mod harness;
mod parse;
mod program;
mod queue;
mod schedule;
pub mod schema;
mod section;
mod source;
pub mod stop_hook;
mod store;
pub mod template;
#[cfg(test)]
mod tests;
pub mod text_file;
mod worker;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use error::Error;
pub use program::Program;
use reveille_core::{Settings, SourceName, WorkerName, words};
use serde::{Deserialize, Serialize};
pub use source::{Tracker, TrackerKind};
pub use store::SharedStore;

pub const FILE_NAME: &str = "reveille.toml";
pub const VARIABLE: &str = "REVEILLE_CONFIG";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub path: PathBuf,
    pub settings: Settings,
    pub programs: BTreeMap<WorkerName, Program>,
    pub trackers: BTreeMap<SourceName, Tracker>,
    pub notify: Notify,
    /// With none, the store is SQLite in the state directory.
    pub store: Option<SharedStore>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notify {
    pub command: Option<Vec<String>>,
    pub webhook: Option<(String, WebhookFormat)>,
    /// The URL, and how often to ping it.
    pub heartbeat: Option<(String, Duration)>,
}

words! {
    pub enum WebhookFormat {
        Json = "json",
        Text = "text",
    }
}

/// Whether programs and directories must exist for a config to be accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Ignored,
}

impl Config {
    pub fn load(path: &Path, presence: Presence) -> Result<Self, Error> {
        let unreadable = |why| {
            Error::in_file(path, why)
                .help("name another with --config, or write one with `reveille init`")
        };
        let text = text_file::read(path).map_err(unreadable)?;
        parse::config(
            &section::Source { path: &resolve(path), text: &text, schema: None },
            presence,
        )
    }

    /// The directory that its relative paths start from.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }
}

/// The config that the user means: the one named, or else the first usual one that exists.
pub fn locate(named: Option<&Path>) -> Option<PathBuf> {
    let usual = [Some(PathBuf::from(FILE_NAME)), user_dir().map(|dir| dir.join(FILE_NAME))];
    let found = named
        .map(Path::to_owned)
        .or_else(|| path_in(VARIABLE))
        .or_else(|| usual.into_iter().flatten().find(|path| path.exists()));
    found.map(|path| resolve(&path))
}

/// Reveille's own directory among the user's configs.
pub fn user_dir() -> Option<PathBuf> {
    Some(config_home()?.join("reveille"))
}

/// Where all of the user's programs keep their configs.
pub fn config_home() -> Option<PathBuf> {
    path_in("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// One spelling for each config. The file itself may be a link, and stays relative to where it is.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    resolved().unwrap_or(path)
}
