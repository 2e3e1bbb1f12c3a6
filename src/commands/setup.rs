//! Writing and checking the files that a fleet runs from.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use reveille_agents::{AGENTS, Profile};
use reveille_config::{Config, FILE_NAME, MissingPaths, template};
use reveille_core::text::counted;
use reveille_daemon::service::{LAUNCHD_LABEL, Manager};
use serde_json::json;

use super::lifecycle::config_path;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{aside, say};

const PERMISSIONS: &str = "\
It has permissions fit for unattended work: it may read, edit files
in its directory, and run any shell command as you. Any other tool call waits for your approval.
The file says how to narrow that, and how to be notified.

Next: reveille up, then reveille add \"a task\"";

/// The first agent that is installed. If none is, the first that Reveille knows, so that the error
/// for its missing program says how to install it.
pub(super) fn usual_agent() -> &'static Profile {
    template::installed().first().copied().unwrap_or(AGENTS[0])
}

pub(super) fn init(named: Option<&Path>, agent: Option<&str>, json: bool) -> Result {
    let agent = match agent.map(reveille_agents::profile) {
        None => usual_agent(),
        Some(Ok(agent)) if agent.package.is_some() => agent,
        Some(Ok(agent)) => {
            return Err(Exit::usage(format!(
                "{} needs a `command`; run `reveille init`, and edit the file",
                agent.name
            )));
        }
        Some(Err(unknown)) => return Err(Exit::usage(unknown)),
    };
    let mut others = template::installed();
    let installed: Vec<&str> = others.iter().map(|each| each.name).collect();
    others.retain(|other| other.name != agent.name);
    let from_env = std::env::var_os(reveille_config::VARIABLE).filter(|path| !path.is_empty());
    let path = named.or(from_env.as_deref().map(Path::new)).unwrap_or(Path::new(FILE_NAME));
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create_new(path));
    written
        .and_then(|mut file| file.write_all(template::starter(agent, &others).as_bytes()))
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Exit::usage(format!(
                "{} already exists; edit it, or move it away first",
                path.display()
            )),
            _ => Exit::failure(format!("{} cannot be written: {error}", path.display())),
        })?;
    super::present(
        &json!({"config": path, "agent": agent.name, "installed": installed}),
        json,
        |_| {
            let found = if installed.is_empty() { "none".to_owned() } else { installed.join(", ") };
            say(format!(
                "Wrote {}, with one {} worker. Agents found: {found}.\n\n{PERMISSIONS}",
                path.display(),
                agent.name
            ))
        },
    );
    Ok(())
}

pub(super) fn check(fleet: &Fleet, json: bool) -> Result {
    let Config { path, settings, warnings, .. } =
        Config::load(&config_path(fleet)?, MissingPaths::Refuse)?;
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

pub(super) fn install_service(fleet: &Fleet, manager: Manager, print: bool, json: bool) -> Result {
    let config = Config::load(&config_path(fleet)?, MissingPaths::Refuse)?;
    let (text, path) = (manager.render(&fleet.home, &config.path)?, manager.path()?);
    if print {
        super::present(&json!({"path": path, "text": text}), json, |_| say(text.trim_end()));
        return Ok(());
    }
    fleet.home.create()?;
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
    written
        .map_err(|error| Exit::failure(format!("{} cannot be written: {error}", path.display())))?;
    let start = match manager {
        Manager::Systemd => "  systemctl --user daemon-reload\n  systemctl --user enable --now reveille\n  loginctl enable-linger\n\n\
             Without lingering, systemd stops your services when you log out, and starts none at boot."
            .to_owned(),
        Manager::Launchd => format!(
            "  launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{LAUNCHD_LABEL}.plist\n\n\
             It runs while you are logged in, and starts again when you next log in."
        ),
    };
    let stop = if fleet.is_up() { "  reveille down\n" } else { "" };
    super::present(&json!({"path": path}), json, |_| {
        say(format!("Wrote {}. To start it:\n\n{stop}{start}", path.display()));
        say(
            "A service gets your PATH but no other variable of this shell, so keep credentials in an env_file.",
        );
    });
    Ok(())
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
