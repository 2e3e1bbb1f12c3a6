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

    /// The authorities that libpq trusts when a URL names none, if the user has that file.
    pub fn default_root_file() -> Option<PathBuf> {
        Some(std::env::home_dir()?.join(".postgresql/root.crt")).filter(|path| path.exists())
    }

    /// `sslmode=require` sounds safe, and by itself lets anyone pass for the server.
    pub(crate) fn warning(&self) -> Option<String> {
        let is_unchecked = self.url.contains("sslmode=require")
            && !self.url.contains("sslrootcert=")
            && self.ca_file.is_none()
            && Self::default_root_file().is_none();
        is_unchecked.then(|| {
            "sslmode=require in store.url does not ask who the server is, and whoever can pass for it can run \
             commands here; use sslmode=verify-full"
                .to_owned()
        })
    }

    pub fn password(&self) -> Result<Option<String>> {
        let Some(path) = &self.password_file else {
            return Ok(std::env::var(Self::PASSWORD_VARIABLE).ok());
        };
        let help = "create it, or correct store.password_file";
        let text = text_file::read(path).map_err(|error| Error::unreadable(path, error, help))?;
        Ok(Some(text.trim_matches('\n').to_owned()))
    }
}
