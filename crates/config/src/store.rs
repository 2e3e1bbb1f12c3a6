//! The `[store]` and `[retention]` tables.

use std::path::PathBuf;

use reveille_core::Settings;
use reveille_core::settings::Retention;
use reveille_core::time::SECOND;
use serde::{Deserialize, Serialize};

use crate::section::{Result, Section};
use crate::{Error, text_file};

/// A PostgreSQL database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedStore {
    pub url: String,
    pub ca_file: Option<PathBuf>,
    password_file: Option<PathBuf>,
}

impl SharedStore {
    pub const PASSWORD_VARIABLE: &str = "PGPASSWORD";

    pub fn password(&self) -> Result<Option<String>> {
        let Some(path) = &self.password_file else {
            return Ok(std::env::var(Self::PASSWORD_VARIABLE).ok());
        };
        let text = text_file::read(path).map_err(|why| {
            Error::in_file(path, why).help("create it, or correct store.password_file")
        })?;
        Ok(Some(text.trim_matches('\n').to_owned()))
    }
}

pub(crate) fn read(mut section: Section, settings: &mut Settings) -> Result<Option<SharedStore>> {
    let (source, url) = (section.source, section.string("url")?);
    let [password_file, ca_file] = [section.string("password_file")?, section.string("ca_file")?]
        .map(|path| Some(source.resolve(&path?)));
    settings.lease = section.span("lease", SECOND * 2)?.unwrap_or(settings.lease);
    section.finish()?;
    let Some(url) = url else { return Ok(None) };
    let Some(rest) =
        ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme))
    else {
        return Err(section
            .error("url", "this is not a PostgreSQL URL")
            .help("write it like \"postgres://user@host/database\""));
    };
    if rest.split_once('@').is_some_and(|(user, _)| user.contains(':'))
        || rest.contains("password=")
    {
        return Err(section
            .error("url", "the URL has a password in it")
            .help("put that in PGPASSWORD, or in a password_file"));
    }
    if settings.host.trim().is_empty() {
        return Err(section
            .error("url", "a host that shares a store needs a name")
            .help("set `host` at the top of the config"));
    }
    Ok(Some(SharedStore { url, ca_file, password_file }))
}

pub(crate) fn retention(mut section: Section) -> Result<Retention> {
    let base = Retention::default();
    let retention = Retention {
        events: section.span("events", SECOND)?.unwrap_or(base.events),
        max_events: section.number("max_events", 100..=u32::MAX)?.unwrap_or(base.max_events),
        transcripts: section.span("transcripts", SECOND)?.unwrap_or(base.transcripts),
        tasks: section.span("tasks", SECOND)?.unwrap_or(base.tasks),
    };
    section.finish().map(|()| retention)
}
