//! How a queue's forge is reached.

use std::collections::BTreeMap;

use reveille_core::words;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::program::Variables;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forge {
    pub kind: ForgeKind,
    pub api: String,
    /// As `owner/name`.
    pub repo: String,
    pub(crate) env: Variables,
}

words! {
    pub enum ForgeKind {
        GitHub = "github",
        /// Forgejo too, which has the same API.
        Gitea = "gitea",
    }
}

impl ForgeKind {
    /// The first that is set has the token.
    pub fn token_variables(self) -> &'static [&'static str] {
        match self {
            Self::GitHub => &["GH_TOKEN", "GITHUB_TOKEN"],
            Self::Gitea => &["GITEA_TOKEN"],
        }
    }

    /// One that a table gives wins over this process's own.
    pub fn token_among(self, given: &BTreeMap<String, String>) -> Option<String> {
        let names = || self.token_variables().iter();
        let given = names().filter_map(|name| given.get(*name).cloned());
        given
            .chain(names().filter_map(|name| std::env::var(name).ok()))
            .find(|token| !token.trim().is_empty())
    }
}

impl Forge {
    /// The env file is read again at each call.
    pub fn token(&self) -> Result<Option<String>> {
        Ok(self.kind.token_among(&self.env.read()?))
    }

    /// Where a person is to put a token, as in "put one in …".
    pub fn token_place(&self) -> String {
        let name = self.kind.token_variables().last().unwrap_or(&"");
        match &self.env.file {
            Some(file) => format!("{} as {name}", file.display()),
            None => format!(
                "a file as {name}, name that as the `env_file` of the queue's forge, and reload"
            ),
        }
    }
}
