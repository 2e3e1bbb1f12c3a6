//! Checking a config, and making one from another tool's.

use std::path::{Path, PathBuf};

use reveille_config::{Config, MissingPaths, defects};
use reveille_core::text::counted;
use serde_json::json;

use super::lifecycle::config_path;
use super::place::{Place, Surroundings};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{aside, say};

/// The config of a project that has been added to a fleet is checked against that fleet's workers.
pub(super) fn check(fleet: &mut Fleet, json: bool) -> Result {
    let around = Surroundings::of(fleet);
    let own = around
        .projects
        .iter()
        .find(|project| project.has_workers)
        .and_then(|own| own.config.clone());
    let project: Option<PathBuf> = match around.place {
        Place::Served(project) if project.added && !project.has_workers => project.config,
        Place::Served(_) | Place::Unserved(_) | Place::Nowhere => None,
    };
    let Config { path, settings, warnings, .. } = match project {
        Some(path) => {
            let applied = reveille_daemon::applied::load(&fleet.home);
            let workers =
                own.and_then(|own| Config::load(&own, MissingPaths::Allow).ok()).or(applied);
            Config::load_as_project(&path, &workers.unwrap_or_default())?
        }
        None => refuse_defects(Config::load(&config_path(fleet)?, MissingPaths::Refuse)?)?,
    };
    let (workers, queues, accounts) = (
        Vec::from_iter(settings.workers.keys()),
        Vec::from_iter(settings.queues.keys()),
        Vec::from_iter(settings.accounts.keys()),
    );
    let summary = json!({"config": path, "workers": workers, "queues": queues, "accounts": accounts, "warnings": warnings});
    super::present(&summary, json, |_| {
        warnings.iter().for_each(|warning| aside(format!("warning: {warning}")));
        let counts = [
            counted(workers.len(), "worker"),
            counted(queues.len(), "queue"),
            counted(accounts.len(), "account"),
        ];
        say(format!("{} is valid: {}", path.display(), counts.join(", ")));
    });
    Ok(())
}

fn refuse_defects(config: Config) -> Result<Config> {
    let mut found = defects::find(&config);
    if config.programs.is_empty() && config.store.is_none() {
        found.push("there is no worker; add [worker.NAME] with agent = \"claude\", or have a fleet's workers serve it with `reveille project add`".to_owned());
    }
    match found.is_empty() {
        true => Ok(config),
        false => {
            Err(Exit::usage(format!("{}\n  ┌─ {}", found.join("\nerror: "), config.path.display())))
        }
    }
}

pub(super) fn import_harness(file: &Path, json: bool) -> Result {
    let reveille_config::harness::Import { config, notes } =
        reveille_config::harness::import(file)?;
    super::present(&json!({"config": config, "notes": notes}), json, |_| {
        say(config.trim_end());
        notes.iter().for_each(|note| aside(format!("note: {note}")));
    });
    Ok(())
}
