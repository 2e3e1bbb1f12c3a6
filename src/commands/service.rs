//! `service install` and `uninstall`.

use std::fs;

use reveille_config::{Config, MissingPaths};
use reveille_daemon::service::Manager;
use serde_json::json;

use super::lifecycle::config_path;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::say;

pub(super) fn install(fleet: &mut Fleet, manager: Manager, print: bool, json: bool) -> Result {
    let config = Config::load(&config_path(fleet)?, MissingPaths::Refuse)?;
    let (text, path) = (manager.render(&fleet.home, &config.path)?, manager.path(&fleet.home)?);
    if print {
        super::present(&json!({"path": path, "text": text}), json, |_| say(text.trim_end()));
        return Ok(());
    }
    fleet.home.create()?;
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
    written
        .map_err(|error| Exit::failure(format!("{} cannot be written: {error}", path.display())))?;
    let name = manager.name(&fleet.home)?;
    let start = match manager {
        Manager::Systemd => format!(
            "  systemctl --user daemon-reload\n  systemctl --user enable --now {name}\n  loginctl enable-linger\n\n\
             Without lingering, systemd stops your services when you log out, and starts none at boot."
        ),
        Manager::Launchd => format!(
            "  launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{name}.plist\n\n\
             It runs while you are logged in, and starts again when you next log in."
        ),
    };
    let stop = if fleet.is_up() { "  reveille down\n" } else { "" };
    super::present(&json!({"path": path}), json, |_| {
        say(format!("Wrote {}. To start it:\n\n{stop}{start}", path.display()));
        say(
            "A service gets your PATH, SSL_CERT_FILE and SSL_CERT_DIR but no other variable of this shell, so keep credentials in an env_file.",
        );
    });
    Ok(())
}

/// A fleet that is running goes on, and nothing starts it again.
pub(super) fn uninstall(fleet: &Fleet, manager: Manager, json: bool) -> Result {
    let (path, link, name) = (
        manager.path(&fleet.home)?,
        manager.enabling_path(&fleet.home)?,
        manager.name(&fleet.home)?,
    );
    let was_installed = path.exists();
    for file in
        [&link, &path].into_iter().filter(|file| was_installed && file.symlink_metadata().is_ok())
    {
        fs::remove_file(file).map_err(|error| {
            Exit::failure(format!("{} cannot be removed: {error}", file.display()))
        })?;
    }
    let forget = match manager {
        Manager::Systemd => "systemctl --user daemon-reload".to_owned(),
        Manager::Launchd => format!("launchctl bootout gui/$(id -u)/{name}"),
    };
    super::present(
        &json!({"path": was_installed.then_some(&path)}),
        json,
        |_| match was_installed {
            true => say(format!(
                "Removed {}. To stop the fleet, and have {manager} forget it:\n\n  reveille down\n  {forget}",
                path.display()
            )),
            false => say(format!("no service is installed for {}", fleet.home.path().display())),
        },
    );
    Ok(())
}
