//! Backing up, restoring and copying the store, and dropping a host from it.

use std::path::Path;

use reveille_api::Command;
use reveille_config::{Config, MissingPaths};
use reveille_daemon::store;
use serde_json::json;

use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{aside, say};

pub(super) fn backup(fleet: &Fleet, file: &Path, json: bool) -> Result {
    store::backup(&fleet.home, file)?;
    super::present(&json!({"file": file}), json, |_| say(format!("wrote {}", file.display())));
    Ok(())
}

pub(super) fn restore(fleet: &Fleet, file: &Path, json: bool) -> Result {
    let replaced = store::restore(&fleet.home, file)?;
    super::present(&json!({"file": file, "replaced": replaced}), json, |_| {
        say(format!("restored {}; `reveille up` goes on from there", file.display()));
        replaced.iter().for_each(|kept| {
            aside(format!("the store that it replaces is kept as {}", kept.display()))
        });
    });
    if store::is_shared(&fleet.home) {
        aside(
            "this fleet's store is PostgreSQL; `reveille store copy` puts the backup into an empty database there",
        );
    }
    Ok(())
}

pub(super) fn copy(fleet: &mut Fleet, json: bool) -> Result {
    let config = Config::load(&super::lifecycle::config_path(fleet)?, MissingPaths::Refuse)?;
    store::copy(&fleet.home, &config)?;
    let host = &config.settings.host;
    super::present(&json!({"host": host}), json, |_| {
        say(format!("copied, as host {host}; `reveille up` starts it there"))
    });
    Ok(())
}

pub(super) fn forget(fleet: &mut Fleet, host: String, json: bool) -> Result {
    fleet.order::<()>(Command::ForgetHost(host.clone()))?;
    super::present(&json!({"host": host}), json, |_| say(format!("host {host} is forgotten")));
    Ok(())
}
