//! How a store that hosts share is reached.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, text_file};

/// A PostgreSQL database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedStore {
    pub url: String,
    pub ca_file: Option<PathBuf>,
    pub(crate) password_file: Option<PathBuf>,
}

impl SharedStore {
    pub const PASSWORD_VARIABLE: &str = "PGPASSWORD";

    pub fn password(&self) -> Result<Option<String>> {
        let Some(path) = &self.password_file else {
            return Ok(std::env::var(Self::PASSWORD_VARIABLE).ok());
        };
        let help = "create it, or correct store.password_file";
        let text = text_file::read(path).map_err(|error| Error::unreadable(path, error, help))?;
        Ok(Some(text.trim_matches('\n').to_owned()))
    }
}
