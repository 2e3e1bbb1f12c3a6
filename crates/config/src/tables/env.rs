//! The keys that give variables to a worker, an account, a source or a forge.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::CORRECT_THE_PATH;
use crate::document::Place;
use crate::program::Variables;
use crate::{MissingPaths, Result, env_file};

#[derive(Deserialize, JsonSchema)]
pub(super) struct EnvKeys {
    /// Variables that are added to the daemon's environment. They win over those of `env_file`.
    #[serde(default)]
    #[schemars(title = "a table, such as { NAME = \"value\" }")]
    env: BTreeMap<String, String>,
    /// A file of NAME=value lines, which is read again each time that they are needed.
    env_file: Option<String>,
    /// Several such files, in place of `env_file`. A later one wins.
    env_files: Option<Vec<String>>,
}

impl EnvKeys {
    pub(super) fn build(&self, table: &Place, missing: MissingPaths) -> Result<Variables> {
        if let Some(name) = self.env.keys().find(|name| !env_file::is_name(name)) {
            let message = format!("`{name}` is not a variable's name");
            let help = "write it as NAME = \"value\", with letters, digits and underscores";
            return Err(table.at("env").at(name).key_error(message).help(help));
        }
        let (key, written) = match (&self.env_file, &self.env_files) {
            (one, None) => ("env_file", one.as_slice()),
            (None, Some(many)) => ("env_files", many.as_slice()),
            (Some(_), Some(_)) => {
                let error = table.at("env_files").error("there is an `env_file` as well");
                return Err(error.help("list them all in `env_files`, where a later one wins"));
            }
        };
        let mut files: Vec<_> = written.iter().map(|path| table.resolve(path)).collect();
        for path in files.iter().filter(|_| missing == MissingPaths::Refuse) {
            if !path.exists() {
                let message = format!("the env file {} does not exist", path.display());
                return Err(table.at(key).error(message).help(CORRECT_THE_PATH));
            }
            env_file::read(path)?;
        }
        let (file, inline) = (files.pop(), self.env.clone().into_iter().collect());
        Ok(Variables { earlier_files: files, file, inline })
    }
}
