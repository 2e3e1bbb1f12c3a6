//! `[store]`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::Place;
use crate::value::{Invalid, Span};
use crate::{Config, Result, SharedStore};

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct StoreTable {
    /// A PostgreSQL database. Without one, the store is SQLite in the state directory.
    url: Option<PostgresUrl>,
    /// A file that holds the database's password. Without one, PGPASSWORD is used.
    password_file: Option<String>,
    /// The certificate authorities to trust, in place of the system's. The server's name is then always checked.
    ca_file: Option<String>,
    /// How long this host may be silent before others take its tasks.
    lease: Option<Span<2000>>,
}

impl StoreTable {
    pub(super) fn add(&self, table: &Place, config: &mut Config) -> Result<()> {
        config.settings.lease = self.lease.map_or(config.settings.lease, Into::into);
        let Some(PostgresUrl(url)) = &self.url else { return Ok(()) };
        if config.settings.host.trim().is_empty() {
            let error = table.at("url").error("a host that shares a store needs a name");
            return Err(error.help("set `host` at the top of the config"));
        }
        config.store = Some(SharedStore {
            url: url.clone(),
            ca_file: self.ca_file.as_ref().map(|path| table.resolve(path)),
            password_file: self.password_file.as_ref().map(|path| table.resolve(path)),
        });
        Ok(())
    }
}

/// It has no password, so it is safe to show.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct PostgresUrl(String);

impl TryFrom<String> for PostgresUrl {
    type Error = Invalid;

    fn try_from(url: String) -> Result<Self, Invalid> {
        let Some(rest) = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"))
        else {
            let help = "write it like \"postgres://user@host/database\"";
            return Err(Invalid::new("is not a PostgreSQL URL", help));
        };
        let after_user = rest.split_once('@').is_some_and(|(user, _)| user.contains(':'));
        if after_user || rest.contains("password=") {
            let help = "put that in PGPASSWORD, or in a password_file";
            return Err(Invalid::new("has a password in it", help));
        }
        Ok(Self(url))
    }
}
