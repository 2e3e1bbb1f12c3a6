//! Reading `reveille.toml`, and the files that it names.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! A config is accepted whole or not at all. What decisions depend on goes into the core's
//! [`Settings`]; what may be secret stays in [`Program`] and [`Notify`], and never reaches the store.
//!
//! A config is read in four steps:
//!
//! 1. [`text_file`] turns its bytes into text.
//! 2. `document` parses the TOML, and remembers where each key is.
//! 3. `decode` fills the structs in `tables`, one for each kind of table.
//! 4. Each of those checks its keys against one another, and adds its part to the [`Config`].
//!
//! To add a key, add a field with a doc comment to its table's struct. Its type, its entry in the
//! [`schema`] and the errors for a wrong or misspelt one all follow from that field.

mod decode;
pub mod defects;
mod document;
mod env_file;
mod error;
mod forge;
pub mod git;
pub mod harness;
mod notify;
mod paths;
mod program;
mod projects;
pub mod schema;
pub mod stop_hook;
mod store;
mod tables;
pub mod template;
#[cfg(test)]
mod tests;
pub mod text_file;
pub mod toolchain;
mod tracker;
mod value;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use reveille_core::{QueueName, Settings, SourceName, WorkerName};
use serde::{Deserialize, Serialize};

use crate::document::Document;
pub use crate::error::Error;
use crate::error::Result;
pub use crate::forge::{Forge, ForgeKind};
pub use crate::notify::{Notify, WebhookFormat};
pub use crate::paths::{
    FILE_NAME, VARIABLE, config_home, config_in, locate, named_config, user_dir,
};
pub use crate::program::{Program, ProgramError, Sandbox};
pub use crate::projects::ProjectError;
pub use crate::store::SharedStore;
use crate::tables::ConfigFile;
pub use crate::tracker::{Tracker, TrackerKind};
pub use crate::warnings::has_known_cost;

/// Its JSON is a format: a daemon saves it, and one of another release may run from that copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub path: PathBuf,
    pub settings: Settings,
    pub programs: BTreeMap<WorkerName, Program>,
    pub trackers: BTreeMap<SourceName, Tracker>,
    /// Those of the queues that open pull requests.
    pub forges: BTreeMap<QueueName, Forge>,
    pub notify: Notify,
    /// With none, the store is SQLite in the state directory.
    pub store: Option<SharedStore>,
    /// For a sandbox to hide, whether or not a worker has the account. It is empty if none has a sandbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub account_env_files: Vec<PathBuf>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

/// What to do with a config that names a program, directory or env file which does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingPaths {
    Refuse,
    /// For a command that reads the config and launches nothing.
    Allow,
}

impl Config {
    /// The file by itself. [`Self::serving`] adds the fleet's projects.
    pub fn load(path: &Path, missing: MissingPaths) -> Result<Self> {
        Self::parse(&paths::normalize(path), &read(path)?, missing)
    }

    /// A config whose queues, sources and schedules are for the workers of `fleet`.
    pub fn load_as_project(path: &Path, fleet: &Self) -> Result<Self> {
        let (path, text) = (paths::normalize(path), read(path)?);
        let document = Document::parse(&path, &text)?;
        decode::decode::<ConfigFile>(&document)?.build_project(&document, fleet)
    }

    fn parse(path: &Path, text: &str, missing: MissingPaths) -> Result<Self> {
        let document = Document::parse(path, text)?;
        decode::decode::<ConfigFile>(&document)?.build(&document, missing)
    }

    /// The variables that could hold a token for one of its forges. No agent inherits them.
    pub fn forge_variables(&self) -> BTreeSet<&'static str> {
        self.forges.values().flat_map(|forge| forge.kind.token_variables()).copied().collect()
    }

    /// The files that may hold a secret: each config, and all that those take variables from.
    pub fn secret_files(&self) -> BTreeSet<PathBuf> {
        let of_projects = self.settings.projects.all.iter().filter_map(|it| it.config.as_ref());
        let named = (self.programs.values().flat_map(Program::env_files))
            .chain(self.forges.values().flat_map(|forge| forge.env.files()))
            .chain(self.trackers.values().flat_map(|tracker| tracker.env.files()))
            .chain(self.store.iter().filter_map(|store| store.password_file.as_deref()))
            .chain(self.account_env_files.iter().map(PathBuf::as_path))
            .chain(of_projects.map(Path::new));
        // If this config is the one there, its workers' scripts may be too.
        let users = user_dir().filter(|dir| dir != self.dir());
        named.map(Path::to_owned).chain([self.path.clone()]).chain(users).collect()
    }

    /// The directory that its relative paths start from.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }
}

fn read(path: &Path) -> Result<String> {
    let help = "name another with --config, or write one with `reveille init`";
    text_file::read(path).map_err(|error| Error::unreadable(path, error, help))
}
